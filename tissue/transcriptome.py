"""Whole transcriptomes of cells whose stepped state is a few coordinates on a basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Basis:
    """One expression profile per cell type: `profiles` is genes × types."""

    genes: pd.Index
    types: tuple[str, ...]
    profiles: np.ndarray

    @cached_property
    def projection(self) -> np.ndarray:
        """Genes × types: expression times this gives coordinates."""
        return np.linalg.pinv(self.profiles).T

    def matches(self, other: "Basis") -> bool:
        return self is other or (
            self.types == other.types
            and self.genes.equals(other.genes)
            and np.array_equal(self.profiles, other.profiles)
        )


@dataclass(frozen=True, eq=False)
class Transcriptomes:
    """What turns the coordinates of some cells into their expression.

    Expression is x = ξᵀm + x⊥. The part x⊥ off the basis is zero until genes are written, and
    then fades as exp(-t / lifetime). It is kept as the writes themselves, which are sparse.

    Attributes
    ----------
    cells
        The cells' places in the lattice.
    edits
        Cells × genes: what is left of the writes at `edit_time`. None if there were none.
    lifetimes
        One value for all cells, or one each.
    """

    basis: Basis
    cells: np.ndarray
    edits: sparse.csr_array | None
    edit_time: float
    lifetimes: np.ndarray

    def __post_init__(self) -> None:
        if self.edits is not None:
            self.edits.sort_indices()  # sums then run in one order, before and after storing

    def residual(self, genes: np.ndarray) -> np.ndarray:
        """Cells × genes: x⊥ at `edit_time`, for genes given by their place in the basis."""
        assert self.edits is not None
        along = self.edits @ self.basis.projection
        return self.edits[:, genes].toarray() - along @ self.basis.profiles[genes].T

    def express(
        self, coordinates: np.ndarray, time: float | np.ndarray, genes: Sequence[int] | np.ndarray
    ) -> np.ndarray:
        """(Time ×) cells × genes, from (time ×) cells × types."""
        genes = np.asarray(genes, dtype=np.intp)
        # Unlike BLAS or einsum, this gives a level the same bits whatever is asked for with it.
        levels = np.zeros((*coordinates.shape[:-1], len(genes)))
        for kind, profile in enumerate(self.basis.profiles[genes].T.copy()):
            levels += coordinates[..., kind, None] * profile
        if self.edits is not None:
            elapsed = np.asarray(time)[..., None] - self.edit_time
            levels += np.exp(-elapsed / self.lifetimes)[..., None] * self.residual(genes)
        return levels
