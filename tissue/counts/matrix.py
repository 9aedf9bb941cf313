"""Counts as cells × genes, which are handed out in sparse blocks and may stay on disk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks

BLOCK = 8_000_000  # stored values


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """What `read_counts` gives.

    Attributes
    ----------
    source
        The file, or what else messages call these counts.
    cells
        A row of annotations for each cell, by its name.
    other_names
        Further names of the genes, such as Ensembl ids beside symbols.
    """

    source: str
    matrix: Any
    genes: pd.Index
    cells: pd.DataFrame
    other_names: Sequence[pd.Index] = field(default_factory=tuple)

    def __post_init__(self) -> None:
        if 0 in self.shape or self.matrix.shape != self.shape:
            raise ValueError(
                f"{self.source} names {len(self.cells):,} cells and {len(self.genes):,} genes, and "
                f"has {self.matrix.shape[0]:,} × {self.matrix.shape[1]:,} counts"
            )

    def __repr__(self) -> str:
        return f"<counts of {len(self.cells):,} cells × {len(self.genes):,} genes: {self.source}>"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.cells), len(self.genes)

    @property
    def path(self) -> Path | None:
        """The file or folder that these came from, if any."""
        return None if self.source.startswith("the ") else Path(self.source)

    def blocks(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        """Consecutive cells and their counts, which are checked, sorted, and not to be changed."""
        for cells in spans(self.matrix, 0):
            try:
                block = _rows(self.matrix, cells)
            except (ValueError, OSError) as error:
                raise ValueError(f"{self.source} is damaged: {error}") from None
            if not block.has_canonical_format:
                block = block.copy()
                block.sum_duplicates()
            if block.nnz and not (block.data.min() >= 0 and block.data.max() < np.inf):
                raise self.complaint(
                    block, cells, ~np.isfinite(block.data) | (block.data < 0), "not scaled values"
                )
            yield cells, block

    def complaint(self, block: Any, cells: slice, wrong: np.ndarray, what: str) -> ValueError:
        """The error for the first of a block's stored values that is `wrong`."""
        place = int(wrong.argmax())
        cell = self.cells.index[cells][np.searchsorted(block.indptr, place, "right") - 1]
        return ValueError(
            f"{self.source} has {block.data[place]:g} for {self.genes[block.indices[place]]!r} in "
            f"cell {cell!r}, which is no count. Give raw counts, {what}; in an AnnData they may "
            "be in a layer or in raw (layer=, or --layer)"
        )

    def rows(self, places: Any) -> sparse.csr_array:
        """The counts of some cells, by their places or by a mask."""
        wanted, back = np.unique(np.arange(len(self.cells))[places], return_inverse=True)
        parts = [
            block[wanted[(wanted >= cells.start) & (wanted < cells.stop)] - cells.start]
            for cells, block in self.blocks()
        ]
        return sparse.vstack(parts, format="csr")[back]

    def table(self, genes: Sequence[str] | None = None) -> pd.DataFrame:
        """Some genes, by default all, as a dense table of cells × genes."""
        names = self.genes if genes is None else pd.Index(checks.name_list(genes))
        checks.require_known("gene", names, self.genes)
        for gene in self.genes[self.genes.duplicated()].intersection(names):
            raise ValueError(f"{self.source} has the gene {gene!r} more than once; rename one")
        checks.require_memory(self.source, 8 * len(self.cells) * len(names), "choose fewer genes")
        columns, values = self.genes.get_indexer_for(names), np.empty((len(self.cells), len(names)))
        for cells, block in self.blocks():
            values[cells] = block[:, columns].toarray()
        return pd.DataFrame(values, self.cells.index, names, copy=False)

    def annotation(self, what: str, given: Any) -> pd.Series:
        """One value for each cell: from the name of a column, by cell names, or in order."""
        if isinstance(given, str):
            by_case = {str(name).casefold(): name for name in self.cells} | {
                x: x for x in self.cells
            }
            if (name := by_case.get(given, by_case.get(given.casefold()))) is None:
                raise ValueError(f"{self.source}: {checks.unknown('column', given, self.cells)}")
            if list(self.cells).count(name) > 1:
                raise ValueError(f"{self.source} has several columns called {name!r}; keep one")
            return self.cells[name]
        names = self.cells.index
        if isinstance(given, pd.Series | Mapping):
            given = pd.Series(given)
            labelled = given.set_axis(given.index.map(str))
            if labelled.index.equals(names):
                return labelled
            # A Series that merely counts from 0 must not be shifted onto cells that count from 1.
            in_order = given.index.equals(pd.RangeIndex(len(names))) and not all(
                names.isin(labelled.index)
            )
            if labelled.index.isin(names).any() and not in_order:
                for name in [
                    *names[names.duplicated()],
                    *labelled.index[labelled.index.duplicated()],
                ]:
                    raise ValueError(f"the cell name {name!r} is repeated; give {what} as a list")
                return labelled.reindex(names)
            if len(given) and not (in_order or isinstance(given.index, pd.RangeIndex)):
                raise ValueError(
                    f"the {what} are for cells such as {labelled.index[0]!r}, but {self.source} "
                    f"has cells such as {names[0]!r}"
                )
        if np.shape(given) != (len(names),):
            raise ValueError(
                f"{self.source} has {len(names):,} cells, but {what} of shape {np.shape(given)}"
            )
        return pd.Series(np.asarray(given), names)


def spans(matrix: Any, axis: int) -> Iterator[slice]:
    """Runs of rows or columns that hold about a block of values each."""
    length, across = matrix.shape[axis], matrix.shape[1 - axis]
    group = getattr(matrix, "group", None)  # of a sparse matrix on disk
    starts = group["indptr"][:] if group is not None else getattr(matrix, "indptr", None)
    starts = np.arange(length + 1) * across if starts is None else starts
    edges = np.unique([0, *np.searchsorted(starts, np.arange(0, starts[-1], BLOCK)), length])
    return map(slice, edges[:-1].tolist(), edges[1:].tolist())


def _rows(matrix: Any, cells: slice) -> sparse.csr_array:
    if sparse.issparse(matrix):  # slicing would copy
        starts = matrix.indptr[cells.start : cells.stop + 1]
        stored = slice(starts[0], starts[-1])
        block = sparse.csr_array((len(starts) - 1, matrix.shape[1]), dtype=matrix.dtype)
        block.data, block.indices = matrix.data[stored], matrix.indices[stored]
        block.indptr = starts - starts[0]
    else:
        part = matrix[cells]
        block = sparse.csr_array(part.astype(np.float32) if part.dtype == np.float16 else part)
    # SciPy and our kernels trust these, and a damaged file could send them outside their arrays.
    block.check_format()
    return block
