"""Fate coordinates of sparse counts, in time proportional to the counts that are not zero.

All of a cell's zeros share one rank, and so one z-score. Its coordinates are those of a cell with
that score in every gene, plus a term for each gene that was counted.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numba
import numpy as np
from scipy import sparse, special

from tissue.engine.compiling import cached, inline

_CELLS = 256  # at a time: they share each run of genes while it is in cache
_CACHED_VALUES = 100_000
_TALLIED = 1 << 14  # smaller whole counts are ranked by a tally, and others by sorting


def z_scores(values: np.ndarray) -> np.ndarray:
    """Of each column: Φ⁻¹(rank / (N + 1)), where ties share their mean rank."""
    scores = np.empty(values.shape)
    for column, out in zip(values.T, scores.T, strict=True):
        _, kinds, ties = np.unique(column, return_inverse=True, return_counts=True)
        out[:] = _scores_of_ranks(len(values))[2 * ties.cumsum() - ties + 1][kinds]
    return scores


@lru_cache(maxsize=2)
def _scores_of_ranks(n_genes: int) -> np.ndarray:
    """By twice the rank, which is a whole number."""
    return special.ndtri(np.arange(2 * n_genes + 2) / (2 * n_genes + 2))


class Projector:
    """Gives blocks of counts their z-scores times `projection`, which is genes × types."""

    def __init__(self, projection: np.ndarray) -> None:
        n_genes, self._n_types = projection.shape
        # Whole vectors, in single precision: that errs by under 1e-5, and halves what is read.
        self._rows = np.zeros((n_genes, -(-self._n_types // 16) * 16), dtype=np.float32)
        self._rows[:, : self._n_types] = projection
        self._sums, self._scores = projection.sum(axis=0), _scores_of_ranks(n_genes)

    def __call__(self, block: sparse.csr_array) -> np.ndarray:
        result = np.empty((block.shape[0], self._n_types))

        def project(first: int) -> None:
            starts = block.indptr[first : first + _CELLS + 1].astype(np.int64)
            stored, starts = slice(starts[0], starts[-1]), starts - starts[0]
            leads, zeros = _rank(block.data[stored].astype(float), starts, self._scores)
            sums = _accumulate(leads, block.indices[stored].astype(np.uint32), starts, self._rows)
            result[first : first + _CELLS] = sums[:, : self._n_types] + np.outer(zeros, self._sums)

        with ThreadPoolExecutor(numba.get_num_threads()) as pool:
            list(pool.map(project, range(0, len(result), _CELLS)))
        return result


@cached()
def _rank(
    counts: np.ndarray, starts: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far each stored count's z-score is above that of its cell's zeros, and the latter."""
    n_genes = len(scores) // 2 - 1
    leads, zeros = np.empty(len(counts), np.float32), np.empty(len(starts) - 1)
    levels = np.empty(n_genes, np.uint32)
    tally = np.zeros(max(_TALLIED, n_genes + 1), np.int64)
    of_level = np.empty(len(tally), np.float32)
    for cell in range(len(zeros)):
        own, out = counts[starts[cell] : starts[cell + 1]], leads[starts[cell] : starts[cell + 1]]
        whole, top = True, 0
        for k in range(len(own)):
            levels[k] = min(own[k], _TALLIED - 1)
            whole, top = whole & (levels[k] == own[k]), max(top, int(levels[k]))
        if not whole:
            top, last = 0, 0.0
            for k in np.argsort(own):
                top, last = top + (own[k] > last), own[k]
                levels[k] = top
        tally[0] = n_genes - len(own)
        for k in range(len(own)):
            tally[levels[k]] += 1
        below, zeros[cell] = 0, scores[tally[0] + 1]
        for level in range(top + 1):
            of_level[level] = scores[2 * below + tally[level] + 1] - zeros[cell]
            below, tally[level] = below + tally[level], 0
        for k in range(len(own)):
            out[k] = of_level[levels[k]]
    return leads, zeros


@cached(fastmath={"contract"})
def _accumulate(
    leads: np.ndarray, genes: np.ndarray, starts: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    n_genes, width = rows.shape
    sums, reached = np.zeros((len(starts) - 1, width), np.float32), starts[:-1].copy()
    run = max(_CACHED_VALUES // width, 64)
    for limit in range(run, n_genes + run, run):
        for cell in range(len(sums)):
            k, end = reached[cell], starts[cell + 1]
            while k + 8 <= end and (genes[k] < limit or limit >= n_genes):
                g0, g1, g2, g3, g4, g5, g6, g7 = _eight(genes, k)
                w0, w1, w2, w3, w4, w5, w6, w7 = _eight(leads, k)
                for j in range(width):
                    sums[cell, j] += (
                        w0 * rows[g0, j] + w1 * rows[g1, j] + w2 * rows[g2, j] + w3 * rows[g3, j]
                    ) + (w4 * rows[g4, j] + w5 * rows[g5, j] + w6 * rows[g6, j] + w7 * rows[g7, j])
                k += 8
            reached[cell] = k
    for cell in range(len(sums)):
        for k in range(reached[cell], starts[cell + 1]):
            for j in range(width):
                sums[cell, j] += leads[k] * rows[genes[k], j]
    return sums


@inline
def _eight(values: np.ndarray, k: int) -> tuple:
    return (
        values[k],
        values[k + 1],
        values[k + 2],
        values[k + 3],
        values[k + 4],
        values[k + 5],
        values[k + 6],
        values[k + 7],
    )
