"""Which side of a table has the genes, and which of its rows and columns are not counts."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue.counts.matrix import Counts
from tissue.counts.spool import Spool

TIME = re.compile(r"(time|hour|day)s?|time[ _.-]?points?|time[ _.-]?[(\[]?(h|hours?)[)\]]?", re.I)
_OF_CELLS = re.compile(
    rf"{TIME.pattern}|pseudotime|stimulus|(cell[ _.-]?)?(type|label)s?|(seurat_)?clusters?|leiden"
    r"|louvain|batch|sample|replicate|clone|window|stemness|n_counts|n_genes|total_counts"
    r"|n(count|feature)_rna|percent[._]mt",
    re.I,
)
_OF_GENES = re.compile(r"length|start|end|chr|chromosome|strand", re.I)
CORNERS = {
    "rows": re.compile(r"(gene|feature|symbol|ensembl|entrez)s?([ _.-]?(id|name|symbol)s?)?", re.I),
    "columns": re.compile(r"(cell|barcode)s?([ _.-]?(id|name|barcode)s?)?", re.I),
}
_CELL_NAME = re.compile(r".*[ACGT]{10,}.*|(cell|sample|c|v|x)[ _.-]?\d+|\d+", re.I)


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


def is_annotation(label: str) -> bool:
    return bool(_OF_CELLS.fullmatch(label) or _OF_GENES.fullmatch(label))


def oriented(sheet: Sheet, genes_in: str | None, known: Collection[str]) -> Counts:
    rows, columns = (x.set_axis(_names(x.index)) for x in (sheet.rows, sheet.columns))
    if (genes_in or _side_of_genes(sheet, rows, columns, known)) == "rows":
        cells, genes, matrix = columns, rows, _by_rows(sheet.matrix, transposed=True)
    else:
        cells, genes, matrix = rows, columns, _by_rows(sheet.matrix, transposed=False)
    return Counts(sheet.source, matrix, genes.index, cells, _other_names(genes))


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

    def cell_like(side: pd.DataFrame) -> bool:
        return sum(not _CELL_NAME.fullmatch(x) for x in side.index[:200]) < min(len(side), 200) / 10

    signs = [
        lambda side, genes, cells: shared(genes) > 2 * shared(cells),
        lambda side, genes, cells: any(_OF_CELLS.fullmatch(str(x)) for x in cells),
        lambda side, genes, cells: sheet.layer is not None and side == sheet.usual,
        lambda side, genes, cells: bool(CORNERS[side].fullmatch(sheet.corner)),
        lambda side, genes, cells: cell_like(cells),
        lambda side, genes, cells: genes.index.str.match(r"ENS[A-Z]*G\d{6}").any(),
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
