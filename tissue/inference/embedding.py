"""Coordinates that are fitted on real cells, in which simulated cells can then be placed."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tissue import checks

METHODS = ("pca", "umap")
Projection = Callable[[np.ndarray], np.ndarray]


def principal(counts: np.ndarray, n: int) -> Projection:
    """Onto the first `n` principal components of log(1 + counts); those beyond the genes are 0."""
    logs = np.log1p(counts, dtype=float)
    mean = logs.mean(axis=0)
    axes = np.linalg.eigh((logs - mean).T @ (logs - mean))[1][:, ::-1][:, :n]
    axes = np.pad(axes, [(0, 0), (0, n - axes.shape[1])])
    return lambda cells: (np.log1p(cells, dtype=float) - mean) @ axes


def require(method: str) -> None:
    checks.require_known("embedding", [method], METHODS)
    if method == "umap":
        checks.extra("umap", "umap")


def embedded(real: np.ndarray, simulated: np.ndarray, method: str, seed: int) -> np.ndarray:
    """Real and then simulated cells × 2."""
    project = principal(real, 2 if method == "pca" else 20)
    if method == "pca":
        return project(np.concatenate([real, simulated]))
    umap = checks.extra("umap", "umap").UMAP(random_state=seed % 2**32, n_jobs=1)
    return np.concatenate([umap.fit_transform(project(real)), umap.transform(project(simulated))])
