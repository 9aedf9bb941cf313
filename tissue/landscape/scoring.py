"""Fate coordinates of measured cells (scTOP: Yampolskaya and others, doi:10.1242/dev.201873)."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from tissue.counts import Counts, read_counts
from tissue.counts.names import find_genes, kind_of_names
from tissue.landscape.basis import checked_basis, read_basis
from tissue.landscape.ranks import Projector
from tissue.transcriptome import Basis

# Shares of the basis's genes. With fewer, ranks among the genes at hand are on another scale.
_FEWEST_SHARED, _FEW_SHARED = 0.2, 0.5
_LEAST_OWN = 0.02  # of a profile's length must lie off the others; noise grows as one over it


def score(counts: Any, basis: pd.DataFrame | str | Path) -> pd.DataFrame:
    """Cells × types: the coordinates in which each type's own profile is 1, and the others' 0.

    A cell's genes are ranked, the ranks become z-scores, and those of the genes that the basis
    shares are projected on it. An empty cell gets NaN.

    Parameters
    ----------
    counts
        Whatever `read_counts` takes or gives. Normalising or taking logarithms keeps the ranks, and
        so the scores.
    basis
        Genes × types, or its file: from `make_basis`, or from either generation of sctop.

    >>> import numpy as np, tissue as ts
    >>> basis = ts.synthetic_basis(["club", "ciliated"])
    >>> ts.score(np.exp(basis.T), basis).idxmax(axis=1).tolist()
    ['club', 'ciliated']
    """
    table = read_basis(basis) if isinstance(basis, str | Path) else basis
    if isinstance(table, pd.DataFrame) and table.shape[0] < table.shape[1]:
        table = table.T
    stored = checked_basis(table, None, simulated=False)
    _require_z_scores(stored)
    counts = read_counts(counts, known_genes=stored.genes)
    projection = _projection(counts, stored)
    project, shared = Projector(projection), np.asarray(projection.any(axis=1))

    scores = np.empty((len(counts.cells), len(stored.types)))
    for cells, block in counts.blocks():
        scores[cells] = project(block)
        scores[cells][_empty(block, shared)] = np.nan
    if (empty := np.isnan(scores[:, 0])).any():
        warnings.warn(
            f"{empty.sum():,} cell(s) of {counts.source}, such as "
            f"{counts.cells.index[empty.argmax()]!r}, are empty in the basis's genes, and have no "
            "scores (NaN)",
            stacklevel=2,
        )
    return pd.DataFrame(scores, counts.cells.index.rename("cell"), list(stored.types), copy=False)


def _empty(block: Any, shared: np.ndarray) -> np.ndarray:
    filled = np.flatnonzero(np.diff(block.indptr))
    firsts = block.indptr[filled]
    empty = np.ones(block.shape[0], dtype=bool)
    empty[filled] = ~shared[block.indices[firsts]] | (block.data[firsts] == 0)
    empty[empty] = block[empty] @ shared.astype(float) == 0  # only where the first count left doubt
    return empty


def _require_z_scores(basis: Basis) -> None:
    sizes = np.sqrt(np.mean(basis.profiles**2, axis=0))
    unsigned = basis.profiles.min(axis=0) >= 0
    for k in np.flatnonzero(unsigned | (sizes < 0.3) | (sizes > 3)):
        found = "has no negative value" if unsigned[k] else f"has a typical size of {sizes[k]:.2g}"
        raise ValueError(
            f"the basis's {basis.types[k]!r} {found}, so it is not in z-scores of ranks, and "
            "scores on it would have no meaning. Make it with tissue.make_basis, or take sctop's "
            "with all its genes"
        )


def _projection(counts: Counts, basis: Basis) -> np.ndarray:
    """The counts' genes × types, with zeros for genes that the basis lacks."""
    places = find_genes(counts, basis.genes)
    profiles, n_shared = basis.profiles[places >= 0], np.sum(places >= 0)
    finding = f"{counts.source} shares only {n_shared:,} of the basis's {len(basis.genes):,} genes"
    if n_shared < max(_FEWEST_SHARED * len(basis.genes), len(basis.types)):
        raise ValueError(
            f"{finding}, which is too few. It has {len(counts.genes):,} "
            f"{kind_of_names(counts.genes)}, and the basis has {kind_of_names(basis.genes)}. Give "
            "both the same kind of name, and score before choosing genes; for a small panel, make "
            "a basis from that panel"
        )
    if n_shared < _FEW_SHARED * len(basis.genes):
        warnings.warn(f"{finding}, so its scores may be shifted", stacklevel=3)

    overlaps = profiles.T @ profiles
    inverse = linalg.pinvh(
        overlaps + 1e-10 * np.trace(overlaps) / len(overlaps) * np.eye(len(overlaps))
    )
    own = 1 / np.sqrt(np.maximum(np.diag(inverse) * np.diag(overlaps), 1e-300))
    if (alike := (own < _LEAST_OWN) | (np.diag(overlaps) == 0)).any():
        names = ", ".join(np.array(basis.types)[alike][:8])
        raise ValueError(
            f"on the {n_shared:,} shared genes, {names} are nearly dependent: each is within "
            f"{_LEAST_OWN:.0%} of a mixture of the other types, so noise would decide their "
            "scores. Merge them, or leave one out"
        )
    projection = np.zeros((len(counts.genes), len(basis.types)))
    projection[places[places >= 0]] = profiles @ inverse
    return projection
