"""The decay rates of each gene's mRNA and protein, from a table of rates or of half-lives."""

import re
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.bursting.network import HALF_LIVES, STIMULUS
from tissue.counts.folders import GENE_LIST, project_genes
from tissue.tables.fields import rows_of
from tissue.tables.labels import GENES
from tissue.tables.numbers import MISSING, NUMBER, mostly_words
from tissue.tables.records import Records, records_of

_COLUMNS = [f"{kind}_{form}" for kind in HALF_LIVES for form in ("decay", "half_life")]
_ALIASES = {"d0": "mrna_decay", "d1": "protein_decay"}
_FORMS = {
    "decay": "decay|degradation|decayrate|degradationrate|rate",
    "half_life": "halfli(fe|ves)",
}
_LARGEST = 1e30
_IN_HOURS = r"(1/|per )?(h|hr|hours?)"


def rates_of(
    given: Any, genes: Sequence[str], known: Sequence[str], cell_cycle: float | None
) -> np.ndarray:
    """(mRNA, protein) × genes, per hour. `known` are all genes of the counts.

    A gene without a value gets the mean half-life of the others, or the usual one if none has any.
    Division dilutes proteins, so their half-life is at most the cell cycle.
    """
    half_lives = pd.DataFrame(np.nan, list(genes), list(HALF_LIVES))
    if given is not None:
        half_lives = _half_lives(given, known).reindex(index=genes, columns=list(HALF_LIVES))
    half_lives = half_lives.fillna(half_lives.mean()).fillna(HALF_LIVES)
    if cell_cycle is not None:
        longest = checks.number("cell_cycle", cell_cycle, above=0)
        half_lives["protein"] = half_lives["protein"].clip(upper=longest)
    return np.log(2) / half_lives.to_numpy(dtype=float).T


def _half_lives(given: Any, known: Sequence[str]) -> pd.DataFrame:
    """The genes that are listed × mRNA, protein or both, with NaN for gaps."""
    records = _records(given, known)
    columns = _rate_columns(records)
    values = records.numbers(list(columns), gaps=True)
    genes, names = _genes(records, columns, known), list(columns.values())
    for row, column in np.argwhere((values < 1 / _LARGEST) | (values > _LARGEST))[:1]:
        what = f"{records.places[row]}: {names[column]} of {genes[row]!r}"
        value = checks.number(what, values[row, column], above=0)
        raise ValueError(f"{what} is {value:g}, which no cell could have; the unit is hours")
    if np.isnan(values).all():
        raise ValueError(f"{records.place}: there are no rates under this header")
    half_lives = np.where([name.endswith("life") for name in names], values, np.log(2) / values)
    return pd.DataFrame(half_lives, genes, [name.partition("_")[0] for name in names])


def _records(given: Any, known: Sequence[str]) -> Records:
    if isinstance(given, dict):
        given = pd.DataFrame(given, None if any(map(np.iterable, given.values())) else known)
    if isinstance(given, pd.DataFrame):
        if not isinstance(given.index, pd.RangeIndex):
            given = given.reset_index(names="index", allow_duplicates=True)
    elif not isinstance(given, str | Path):
        raise TypeError(f"rates are a DataFrame of genes × {_COLUMNS}, or its file, not {given!r}")
    elif nameless := _of_cardamom(Path(given).expanduser(), known):
        return nameless
    return records_of(
        given,
        lambda fields: len(fields) > 1 and any(map(_column, fields)),
        lambda name, _: (
            f"{name} needs a column of genes, and rows under some of these headings, in hours: "
            f"{', '.join(_COLUMNS)}"
        ),
    )


def _of_cardamom(path: Path, known: Sequence[str]) -> Records | None:
    """Its file has two numbers a row and no names: the stimulus comes first, then each gene."""
    each_row, separator = rows_of(path)
    rows = []
    for row in each_row:
        if len(row.fields) != 2 or not all(map(NUMBER.fullmatch, row.fields)):
            return None
        rows.append(row)
    if not rows:
        return None
    project = path.resolve().parent.parent
    is_listed = (project / GENE_LIST).is_file()
    genes = project_genes(project) if is_listed else known
    if len(rows) != len(genes) + 1:
        raise ValueError(
            f"{path} has {len(rows)} rows without names. As CARDAMOM writes them, there are "
            f"{len(genes) + 1}: the stimulus, then each gene. Or add a header: gene, d0, d1"
        )
    if not is_listed:
        warnings.warn(
            f"{path} names no genes, so its rows are taken for the stimulus, then {genes[0]!r} and "
            "the other genes in the order of the counts",
            stacklevel=2,
        )
    named = [[*row.fields, gene] for row, gene in zip(rows[1:], genes, strict=True)]
    places = [f"{path}, line {row.line}" for row in rows[1:]]
    return Records(str(path), ["d0", "d1", "gene"], places, named, separator)


def _column(heading: str) -> str | None:
    """Which of `_COLUMNS` a heading means, if any."""
    bare = re.sub(r"[\W_]+", "", re.sub(rf"[(\[]{_IN_HOURS}[)\]]", "", heading.casefold()))
    found = (
        f"{kind}_{form}"
        for kind in HALF_LIVES
        for form, words in _FORMS.items()
        if re.fullmatch(f"{kind}({words})(h|hours)?|({words}){kind}", bare)
    )
    return next(found, _ALIASES.get(bare))


def _rate_columns(records: Records) -> dict[int, str]:
    """Those that are used. Another that could change their meaning is refused, not passed over."""
    columns = {k: name for k, name in enumerate(map(_column, records.headings)) if name}
    for k, heading in enumerate(records.headings):
        like_rates = re.search("rna|protein|half|decay|degrad|t1/2", heading, re.I)
        if like_rates and k not in columns and not mostly_words(records.column(k)):
            unknown = checks.unknown("column", heading, _COLUMNS)
            raise ValueError(f"{records.place}: {unknown}, in hours")
        if heading.casefold() in ("unit", "units"):
            for place, unit in zip(records.places, records.column(k), strict=True):
                if not (MISSING.fullmatch(unit) or re.fullmatch(_IN_HOURS, unit, re.I)):
                    raise ValueError(f"{place}: the unit is {unit!r}, but rates must be in hours")
    if len({name.partition("_")[0] for name in columns.values()}) < len(columns):
        raise ValueError(
            f"{records.place}: give one rate or half-life for mRNA, and one for protein"
        )
    return columns


def _genes(records: Records, rates: Collection[int], known: Sequence[str]) -> list[str]:
    """Each row's gene as the counts spell it, from the column that has the most of them."""
    spellings = {gene.casefold(): gene for gene in [STIMULUS, *known]} | {x: x for x in known}

    def spelled(name: str) -> str | None:
        return spellings.get(name, spellings.get(name.casefold()))

    def merit(k: int) -> tuple[int, bool]:
        found = set(map(spelled, records.column(k))) - {None}
        return len(found), bool(GENES.fullmatch(records.headings[k]))

    others = [k for k in range(len(records.headings)) if k not in rates]
    if not others:
        raise ValueError(f"{records.place} needs a column of genes beside the rates")
    genes: dict[str, None] = {}
    for place, name in zip(records.places, records.column(max(others, key=merit)), strict=True):
        if (gene := spelled(name)) is None:
            raise ValueError(f"{place}: {checks.unknown('gene', name, known)}; the counts lack it")
        if gene in genes:
            raise ValueError(f"{place}: {gene!r} is listed twice")
        genes[gene] = None
    return list(genes)
