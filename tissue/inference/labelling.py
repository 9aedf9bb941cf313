"""The types of real cells, and a classifier that gives the same types to simulated ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import vq

from tissue.counts import Counts
from tissue.fates import Tests
from tissue.inference.embedding import principal

MAX_TYPES, _FOLDS = 30, 5
_RIDGE = 0.05  # in squared log counts, so that a nearly silent gene cannot decide a type


def labels_of(counts: Counts, given: Any) -> pd.Series | None:
    """Text for each cell, or NaN. None if nothing is given and no ``cell_type`` can be used."""
    if given is None and "cell_type" not in (str(x).casefold() for x in counts.cells):
        return None
    labels = counts.annotation("labels", "cell_type" if given is None else given).astype(object)
    labels = labels.map(str).where(labels.notna() & (labels != ""))
    if 2 <= labels.nunique() <= MAX_TYPES:
        return labels
    if given is None:
        return None
    raise ValueError(
        f"the labels name {labels.nunique():,} type(s), and fate counts need 2 to {MAX_TYPES}; "
        "give other labels, or none to count clusters"
    )


def clusters(
    counts: np.ndarray, hours: np.ndarray, genes: Sequence[str], n: int, random: np.random.Generator
) -> np.ndarray:
    """A name for each cell, by k-means: the earliest cluster is 1, with the gene that marks it."""
    points = principal(counts, 10)(counts)
    sample = points[random.permutation(len(points))[:2000]]
    centers = vq.kmeans(sample, min(n, len(sample)), 5, seed=random)[0]
    codes, logs = vq.vq(points, centers)[0], np.log1p(counts)
    excess = pd.DataFrame(logs - logs.mean(axis=0), columns=genes).groupby(codes).mean()
    marks = (excess.idxmax(axis=1) + " high").where(excess.max(axis=1) > 0.1, "all low")
    order = pd.Series(hours).groupby(codes).mean().sort_values().index
    names = {code: f"cluster {k} ({marks[code]})" for k, code in enumerate(order, 1)}
    return pd.Series(codes).map(names).to_numpy()


@dataclass(frozen=True)
class Classifier:
    """Linear discriminants of log(1 + counts). Being linear, they also serve as tests of fate."""

    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fitted(cls, counts: np.ndarray, codes: np.ndarray, n_types: int) -> Classifier:
        """Cells with a negative code have no label."""
        logs, codes = np.log1p(counts[codes >= 0], dtype=float), codes[codes >= 0]
        members = np.eye(n_types)[codes]
        sizes = members.sum(axis=0)
        means = members.T @ logs / np.maximum(sizes, 1)[:, None]
        within = logs - means[codes]
        spread = within.T @ within / max(len(logs), 1) + _RIDGE * np.eye(logs.shape[1])
        weights = np.linalg.solve(spread, means.T)
        priors = np.log(sizes, out=np.full(n_types, -np.inf), where=sizes > 0)
        return cls(weights, priors - (means.T * weights).sum(axis=0) / 2)

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        return (np.log1p(counts, dtype=float) @ self.weights + self.offsets).argmax(axis=-1)

    def shares(self, counts: np.ndarray) -> np.ndarray:
        return np.bincount(self(counts), minlength=len(self.offsets)) / len(counts)

    def tests(self, genes: Sequence[str], types: Sequence[str]) -> Tests:
        def wins(k: int, x: Any) -> Any:
            logs = [np.log1p(x[gene]) for gene in genes]
            scores = [
                sum(map(np.multiply, logs, weights), offset)
                for weights, offset in zip(self.weights.T[k:], self.offsets[k:], strict=True)
            ]
            return scores[0] >= reduce(np.maximum, scores)  # earlier types have already lost

        return {name: partial(wins, k) for k, name in enumerate(types)}


def accuracy(counts: np.ndarray, codes: np.ndarray, n_types: int) -> float:
    """The share of labelled cells that get their label from a classifier fitted without them."""
    folds, right = np.arange(len(codes)) % _FOLDS, 0
    for held in (folds == k for k in range(_FOLDS)):
        classify = Classifier.fitted(counts[~held], codes[~held], n_types)
        right += np.sum(classify(counts[held]) == codes[held])
    return float(right / np.sum(codes >= 0))
