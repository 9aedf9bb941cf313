"""Each gene's distribution of whole counts, in a size that does not grow with the cells."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

MAX_COUNT = 10**7


@dataclass(frozen=True)
class Histograms:
    """`cells` is genes × counts: how many cells have that count. Zeros are not stored."""

    cells: sparse.csr_array
    n_cells: int

    @classmethod
    def of(cls, sample: Any) -> Histograms:
        """From cells × genes, dense or sparse."""
        stored = sparse.coo_array(sample)
        kept = stored.data > 0
        places = stored.col[kept], stored.data[kept].astype(np.int32)
        shape = stored.shape[1], MAX_COUNT + 1
        return cls(sparse.csr_array((np.ones(kept.sum()), places), shape), stored.shape[0])

    def __add__(self, other: Histograms) -> Histograms:
        return Histograms(self.cells + other.cells, self.n_cells + other.n_cells)

    def distances(self, other: Histograms) -> np.ndarray:
        """The Kantorovich (1-D Wasserstein) distance of each gene: the area between two CDFs."""
        # Whole numbers, so that the running sum carries no rounding from one gene to the next.
        gaps = self.cells * other.n_cells - other.cells * self.n_cells
        gaps.sort_indices()
        genes = _genes(gaps)
        running = np.append(0, np.cumsum(gaps.data))
        tails = running[gaps.indptr[1:]][genes] - running[:-1]
        first = np.diff(genes, prepend=-1) > 0
        widths = np.where(first, gaps.indices, np.diff(gaps.indices, prepend=0))
        areas = np.bincount(genes, np.abs(tails) * widths, gaps.shape[0])
        return areas / (self.n_cells * other.n_cells)

    def entropies(self) -> np.ndarray:
        """In nats, with Miller and Madow's correction, since samples may differ in size."""
        zeros = self.n_cells - self.cells.sum(axis=1)
        terms = special.entr(self.cells.data / self.n_cells)
        plain = np.bincount(_genes(self.cells), terms, len(zeros)) + special.entr(
            zeros / self.n_cells
        )
        return plain + (np.diff(self.cells.indptr) + (zeros > 0) - 1) / (2 * self.n_cells)


def _genes(matrix: sparse.csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
