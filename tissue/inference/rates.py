"""The decay rates of each gene's mRNA and protein, from a table of rates or of half-lives."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks, tables
from tissue.bursting.network import HALF_LIVES, STIMULUS
from tissue.counts.orientation import CORNERS

_COLUMNS = [f"{kind}_{form}" for kind in HALF_LIVES for form in ("decay", "half_life")]
_ALIASES = {"d0": "mrna_decay", "d1": "protein_decay"}
_FORMS = {
    "decay": "decay|degradation|decayrate|degradationrate|rate",
    "half_life": "halfli(fe|ves)",
}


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


def _column(heading: str) -> str | None:
    bare = re.sub(r"[\W_]+", "", re.sub(r"[(\[](1/|per )?(h|hours?)[)\]]", "", heading.casefold()))
    found = (
        f"{kind}_{form}"
        for kind in HALF_LIVES
        for form, words in _FORMS.items()
        if re.fullmatch(f"{kind}({words})(h|hours)?|({words}){kind}", bare)
    )
    return next(found, _ALIASES.get(bare))


def _rows(given: Any, known: Sequence[str]) -> list[tuple[str, list[str]]]:
    """The header and the rows under it as text, each with where it is."""
    if not isinstance(given, str | Path):
        if not isinstance(given, pd.DataFrame | dict):
            raise TypeError(
                f"rates are a DataFrame of genes × {_COLUMNS}, or its file, not {given!r}"
            )
        table = (
            given
            if isinstance(given, pd.DataFrame)
            else pd.DataFrame(given, None if any(map(np.iterable, given.values())) else known)
        )
        table = (
            table
            if isinstance(table.index, pd.RangeIndex)
            else table.rename_axis("gene").reset_index()
        )
        texts = table.astype(str).to_numpy().tolist()
        return [("the rates", row) for row in [list(map(str, table.columns)), *texts]]
    rows = [(f"{given}, line {line}", fields) for line, fields in tables.read_rows(given)]
    if rows and all(len(x) == 2 and all(map(tables.NUMBER.fullmatch, x)) for _, x in rows):
        if len(rows) != len(known) + 1:
            raise ValueError(
                f"{given} has {len(rows)} rows without names. As CARDAMOM writes them, there are "
                f"{len(known) + 1}: the stimulus, then each gene. Or add a header: gene, d0, d1"
            )
        named = [(place, [gene, *x]) for gene, (place, x) in zip(known, rows[1:], strict=True)]
        return [(str(given), ["gene", "d0", "d1"]), *named]
    return rows


def _half_lives(given: Any, known: Sequence[str]) -> pd.DataFrame:
    rows = _rows(given, known)
    start = next((k for k, (_, x) in enumerate(rows) if len(x) > 1 and any(map(_column, x))), None)
    if start is None or start == len(rows) - 1:
        raise ValueError(
            f"{given if isinstance(given, str | Path) else 'the table of rates'} needs a column of "
            f"genes, and rows under some of these headings, in hours: {', '.join(_COLUMNS)}"
        )
    (place, headings), *rows = rows[start:]
    headings = [""] * (
        max(len(x) for _, x in rows) == len(headings) + 1 and bool(_column(headings[0]))
    ) + headings
    columns = {k: name for k, name in enumerate(map(_column, headings)) if name}
    naming = next((k for k, x in enumerate(headings) if CORNERS["rows"].fullmatch(x)), 0)
    for k, heading in enumerate(headings):
        if k not in columns and re.search("mrna|protein|half|decay", heading, re.I) and k != naming:
            raise ValueError(f"{place}: {checks.unknown('column', heading, _COLUMNS)}, in hours")
    if len({name.partition("_")[0] for name in columns.values()}) < len(columns):
        raise ValueError(f"{place}: give one rate or half-life for mRNA, and one for protein")

    spellings = {gene.casefold(): gene for gene in known} | {gene: gene for gene in known}
    found: dict[str, dict[str, float]] = {}
    for place, fields in rows:
        if len(fields) > len(headings):
            raise ValueError(
                f"{place} has {len(fields)} fields, but the header has {len(headings)}"
            )
        fields = fields + [""] * (len(headings) - len(fields))
        gene = spellings.get(fields[naming], spellings.get(fields[naming].casefold()))
        if gene is None and fields[naming].casefold() != STIMULUS:
            raise ValueError(
                f"{place}: {checks.unknown('gene', fields[naming], known)}; the counts lack it"
            )
        if gene in found:
            raise ValueError(f"{place}: {gene!r} is listed twice")
        own = found[gene or STIMULUS] = {}
        for k, name in (
            (k, x) for k, x in columns.items() if not tables.MISSING.fullmatch(fields[k])
        ):
            value = checks.number(
                f"{place}: {name} of {gene!r}", tables.number(place, fields[k]), above=0
            )
            own[name.partition("_")[0]] = value if name.endswith("life") else np.log(2) / value
    return pd.DataFrame.from_dict(found, orient="index")
