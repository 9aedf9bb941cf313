"""Departures from a lineage's own matrix: for all cells, or for each cell its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tissue import checks
from tissue.agrn.wiring import Wiring

ALL_CELLS = -1


class Edits(NamedTuple):
    """Amounts that are added to entries of matrices. `cell` is a place in the lattice."""

    cell: np.ndarray
    matrix: np.ndarray
    row: np.ndarray
    column: np.ndarray
    amount: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Edits]) -> Edits:
        none = cls(*[np.empty(0, dtype=int)] * 4, np.empty(0))  # type: ignore[call-arg]
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    def taken(self, chosen: np.ndarray) -> Edits:
        return Edits(*(each[chosen] for each in self))

    def by_tile(
        self, cells: np.ndarray, n_cells: int, firsts: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The operands `edits`, `amounts` and `spans` of the sweep.

        `cells` are a group's places among `n_cells`, and `firsts` its rows that begin a tile.
        """
        if len(self.cell) and self.cell.max() >= n_cells:
            raise ValueError(
                f"the matrix of cell {self.cell.max()} is edited, but there are {n_cells} cells"
            )
        rows = np.full(n_cells, -1)
        rows[cells] = np.arange(len(cells))
        shared = np.flatnonzero(self.cell == ALL_CELLS)
        own = np.flatnonzero((self.cell != ALL_CELLS) & (rows[self.cell] >= 0))
        # Without edits of their own, all tiles read the same list.
        n_lists = len(firsts) if len(own) else 1
        own_tiles = np.searchsorted(firsts, rows[self.cell[own]], "right") - 1
        tiles = np.concatenate([np.repeat(np.arange(n_lists), len(shared)), own_tiles])
        lanes = np.concatenate(
            [np.full(n_lists * len(shared), -1), rows[self.cell[own]] - firsts[own_tiles]]
        )
        listed = self.taken(np.concatenate([np.tile(shared, n_lists), own]))
        order = np.lexsort((listed.row, tiles))
        ends = np.searchsorted(tiles[order], np.arange(n_lists + 1))
        spans = np.zeros((2, len(cells)), dtype=np.int32)
        spans[0, firsts], spans[1, firsts] = ends[:-1], ends[1:]
        table = np.column_stack([listed.row, listed.column, lanes, listed.matrix])
        return table[order], listed.amount[order], spans


def differences(wiring: Wiring, given: Any) -> Edits:
    """What turns the lineage's matrices into those given: one, a list, or some by number."""
    n_matrices = len(wiring.coefficients)
    if not isinstance(given, Mapping):
        several = isinstance(given, Sequence) and len(given) > 0 and np.ndim(given[0]) == 2
        given = dict(enumerate(given if several else [given]))
        if len(given) != n_matrices:
            raise ValueError(
                f"the lineage has {n_matrices} matrices, but {len(given)} came; give all, or a "
                "dict by number"
            )
    checks.require_known("matrix", given, range(n_matrices))
    parts = []
    for number, matrix in given.items():
        amounts = _aligned(matrix, wiring.entries)
        amounts[:, wiring.regulators] -= wiring.columns(number)
        rows, columns = np.nonzero(amounts)
        labels = np.full((2, len(rows)), [[ALL_CELLS], [number]])
        parts.append(Edits(labels[0], labels[1], rows, columns, amounts[rows, columns]))
    return Edits.joined(parts)


def _aligned(matrix: Any, entries: Sequence[str]) -> np.ndarray:
    size = len(entries)
    if np.shape(matrix) != (size, size):
        raise ValueError(
            f"the matrix has shape {np.shape(matrix)}, but the lineage's markers, shared genes "
            f"and triggers need ({size}, {size})"
        )
    if isinstance(matrix, pd.DataFrame):
        for axis, labels in ("row", matrix.index), ("column", matrix.columns):
            if not isinstance(labels, pd.RangeIndex):
                checks.require_known(f"{axis} of the matrix", labels, dict.fromkeys(entries))
                if labels.has_duplicates:
                    raise ValueError(
                        f"the matrix has {axis} {labels[labels.duplicated()][0]!r} twice"
                    )
                matrix = matrix.reindex(list(entries), axis="index" if axis == "row" else "columns")
    return checks.numbers("the matrix", matrix)
