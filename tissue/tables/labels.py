"""The names of rows and columns, and the signs that one is damaged or names no data."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tissue.tables.lines import error_at

# Headings over names: gene, Geneid, Hugo_Symbol, ensembl_gene_id, cell_barcode.
_SOURCES = "ensembl|entrez|ncbi|hugo|hgnc|mgi|external"
GENES = re.compile(
    rf"(({_SOURCES})[ _.-]?)?(gene|feature|symbol|ensembl|entrez)s?([ _.-]?(id|name|symbol)s?)?",
    re.IGNORECASE,
)
CELLS = re.compile(r"(cell|barcode)s?([ _.-]?(id|name|barcode)s?)?", re.IGNORECASE)
# What pandas, R and readr put over names that had no heading.
UNNAMED = re.compile(r"|id|index|(row[ _.]?)?names?|unnamed: 0(\.\d)?|\.\.\.1", re.IGNORECASE)

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
_SUMMARIES |= {"summe", "gesamt", "gesamtergebnis", "mittelwert"}
_MONTH = "(?:Jan|Feb|Mar|Mär|Mrz|Apr|Jun|Aug|Sep|Oct|Okt|Nov|Dec|Dez)"
_DATE = re.compile(
    rf"\d\d?[-./ ]+(?i:{_MONTH}[a-z]*)\.?(?:[-./ ]+\d+)?"  # 1-Mar
    rf"|{_MONTH}[-. ]+\d\d"  # Mar-01; but sep-1 and Oct-4 are genes
    r"|\d{1,4}([-./])\d\d?\1\d{1,4}(?:[ T][\d:]+)?"  # 2024-03-01
    r"|\d[.,]\d+E\+\d+"  # 2.31E+19, which was 2310009E13
    r"|[34]\d{4}"  # days since 1900
)


def heads_names(heading: str) -> bool:
    return any(pattern.fullmatch(heading) for pattern in (UNNAMED, GENES, CELLS))


def dates_among(labels: Sequence[str]) -> np.ndarray:
    """Which labels a spreadsheet made into dates. Among numbers or dates, one more is no sign."""
    dates = np.array([bool(_DATE.fullmatch(x)) for x in labels], dtype=bool)
    others = dates | np.array([x.isdigit() for x in labels], dtype=bool)
    return dates & (2 * others.sum() <= len(labels))


def fault_of(label: str) -> str | None:
    """Why a row or a column with this label cannot be data."""
    if not label:
        return "the label is empty; fill it in, or delete the row or column"
    if label.casefold() in _SUMMARIES:
        return f"{label!r} looks like a summary of the data; delete it"
    return None


def check_labels(
    path: str | Path, labels: Sequence[str], places: Sequence[tuple[int, int]]
) -> None:
    seen: dict[str, tuple[int, int]] = {}
    for label, place, is_date in zip(labels, places, dates_among(labels), strict=True):
        if cause := fault_of(label):
            raise error_at(path, *place, cause)
        if is_date:
            raise error_at(
                path,
                *place,
                f"{label!r} looks like a gene name that a spreadsheet turned into a date or a "
                "number (March1 into 1-Mar); restore it, and import the names as text",
            )
        if label in seen:
            line, column = seen[label]
            raise error_at(path, *place, f"{label!r} is also at line {line}, column {column}")
        seen[label] = place
