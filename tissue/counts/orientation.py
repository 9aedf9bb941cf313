"""Which side of a table has the genes, and where its names are."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue.counts.headings import OF_CELLS, OF_EITHER, OF_GENES
from tissue.counts.matrix import Counts
from tissue.counts.spool import Spool
from tissue.tables.labels import CELLS, GENES, UNNAMED

_CORNERS = {"rows": GENES, "columns": CELLS}
_CELL_NAME = re.compile(r".*[ACGT]{10,}.*|(cell|sample)[ _.-]?\d+|(gsm|[sed]rr)\d{5,}.*", re.I)
_NUMBERED = re.compile(r"[cvx][ _.-]?\d+", re.I)  # as R calls columns; but genes may be x1 and x2


@dataclass(frozen=True)
class Sheet:
    """Counts as they were saved, with the names and annotations of their rows and columns."""

    source: str
    matrix: Any
    rows: pd.DataFrame
    columns: pd.DataFrame
    usual: str | None = None  # where this kind of source has its genes
    corner: str = ""
    layer: str | None = None
    certain: bool = False  # that the genes are where is usual


def oriented(sheet: Sheet, genes_in: str | None, known: Collection[str]) -> Counts:
    if not (len(sheet.rows) and len(sheet.columns)):
        raise ValueError(f"{sheet.source} has no counts: it lacks cells or genes")
    sheet = _with_names(sheet) if sheet.layer is None else sheet
    rows, columns = (x.set_axis(_names(x.index)) for x in (sheet.rows, sheet.columns))
    if (genes_in or _side_of_genes(sheet, rows, columns, known)) == "rows":
        cells, genes, matrix = columns, rows, _by_rows(sheet.matrix, transposed=True)
    else:
        cells, genes, matrix = rows, columns, _by_rows(sheet.matrix, transposed=False)
    return Counts(sheet.source, matrix, genes.index, cells, _other_names(genes))


def _with_names(sheet: Sheet) -> Sheet:
    """Where rows are merely numbered, as by R and pandas, a column may have their names."""
    if not (UNNAMED.fullmatch(sheet.corner) and _are_row_numbers(_names(sheet.rows.index))):
        return sheet
    headings = list(map(str, sheet.rows.columns))
    columns = [_names(column) for _, column in sheet.rows.items()]
    named = [k for k, x in enumerate(headings) if GENES.fullmatch(x)]
    named += [
        k
        for k, x in enumerate(headings)
        if (CELLS.fullmatch(x) or UNNAMED.fullmatch(x) or x.casefold() in ("x", "sample"))
        and columns[k].is_unique
    ]
    if not named:
        return sheet
    k = min(named, key=lambda k: _are_row_numbers(columns[k]))
    rows = sheet.rows.iloc[:, np.arange(len(headings)) != k].set_axis(columns[k])
    return replace(sheet, rows=rows, corner=headings[k])


def _are_row_numbers(names: pd.Index) -> bool:
    """Perhaps with gaps, where rows were left out. Entrez ids are far larger."""
    return all(x.isdecimal() and len(x) < 10 and int(x) <= 10 * len(names) for x in names)


def _names(labels: Any) -> pd.Index:
    return pd.Index([str(label).strip() for label in labels], dtype=object)


def _other_names(side: pd.DataFrame) -> list[pd.Index]:
    texts = (x for _, x in side.items() if not pd.api.types.is_numeric_dtype(x))
    return [_names(x) for x in texts if x.nunique() > len(side) / 2]


def _side_of_genes(sheet: Sheet, rows: Any, columns: Any, known: Collection[str]) -> str:
    """The strongest sign decides."""
    wanted = {str(name).casefold() for name in known}
    sides = {"rows": (rows, columns), "columns": (columns, rows)}

    def shared(side: pd.DataFrame) -> int:
        lists = [side.index, *_other_names(side)] if wanted else []
        return max((len(wanted.intersection(map(str.casefold, x))) for x in lists), default=0)

    def named_like(pattern: re.Pattern[str], side: pd.DataFrame) -> bool:
        return sum(not pattern.fullmatch(x) for x in side.index[:200]) < min(len(side), 200) / 10

    def has(pattern: re.Pattern[str], side: pd.DataFrame) -> bool:
        return any(pattern.fullmatch(str(heading)) for heading in side)

    # The corner comes late, since it may say what the header holds, and not the first column.
    signs = [
        lambda side, genes, cells: sheet.certain and side == sheet.usual,
        lambda side, genes, cells: shared(genes) > 2 * shared(cells),
        lambda side, genes, cells: has(OF_CELLS, cells),
        lambda side, genes, cells: sheet.layer is not None and side == sheet.usual,
        lambda side, genes, cells: named_like(_CELL_NAME, cells),
        lambda side, genes, cells: genes.index.str.match(r"ENS[A-Z]*G\d{6}").any(),
        lambda side, genes, cells: bool(_CORNERS[side].fullmatch(sheet.corner)),
        lambda side, genes, cells: has(OF_GENES, genes),
        lambda side, genes, cells: named_like(_NUMBERED, cells) or _are_row_numbers(cells.index),
        lambda side, genes, cells: has(OF_EITHER, cells),
        lambda side, genes, cells: side == sheet.usual,
    ]
    for sign in signs:
        fitting = [side for side, pair in sides.items() if sign(side, *pair)]
        if len(fitting) == 1:
            return fitting[0]
    found = f"rows such as {rows.index[0]!r} and columns such as {columns.index[0]!r}"
    if wanted:
        raise ValueError(
            f"{sheet.source} shares too few genes: it has {found}, where names such as "
            f"{next(iter(known))!r} are wanted. Is it another species, or another kind of name?"
        )
    raise ValueError(
        f"{sheet.source} has {found}, and nothing shows which are the genes. Write 'gene' or "
        "'cell' over the first column, or pass genes_in='rows' or 'columns' (--genes-in)"
    )


def _by_rows(matrix: Any, *, transposed: bool) -> Any:
    """Cells × genes, in a form whose rows are quick to get."""
    if sparse.issparse(matrix):
        return sparse.csr_array(matrix.T if transposed else matrix)
    if isinstance(matrix, np.ndarray):
        return np.asarray(matrix).T if transposed else np.asarray(matrix)
    by_columns = getattr(matrix, "format", None) == "csc"
    return Spool(matrix, by_columns, transposed) if by_columns or transposed else matrix
