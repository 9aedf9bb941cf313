"""Lineages from tables: one of transitions, and one of genes × stages."""

from pathlib import Path

import pandas as pd

from tissue import tables
from tissue.agrn.lineage import Lineage, Transition

_HEADINGS = {"from": "source", "to": "target"}
_COLUMNS = ("source", "target", "trigger", "matrix")
_NO_TRIGGER = ("", "0", "-", "na", "nan", "none")


def from_tables(
    transitions: pd.DataFrame | str | Path, expression: pd.DataFrame | str | Path | None
) -> Lineage:
    if isinstance(transitions, pd.DataFrame):
        texts = transitions.convert_dtypes().astype("string").fillna("").to_numpy().tolist()
        rows = [("the table", list(map(str, transitions.columns)))]
        rows += [(f"row {label!r}", x) for label, x in zip(transitions.index, texts, strict=True)]
    else:
        rows = [(f"{transitions}, line {line}", x) for line, x in tables.read_rows(transitions)]
    top = next((k for k, (_, x) in enumerate(rows) if set(_COLUMNS[:2]) <= set(_headings(x))), None)
    if top is None:
        where = "the table" if isinstance(transitions, pd.DataFrame) else transitions
        raise ValueError(f"{where} needs a header with the columns source and target")
    headings = _headings(rows[top][1])
    parsed = [_transition(place, headings, x) for place, x in rows[top + 1 :] if any(x)]
    if expression is None:
        return Lineage(list(dict.fromkeys(x for row in parsed for x in row[:2])), parsed)
    if not isinstance(expression, pd.DataFrame):
        expression = tables.read_table(expression)
    return Lineage(expression, parsed)


def _headings(fields: list[str]) -> list[str]:
    return [_HEADINGS.get(name, name) for name in (x.strip().casefold() for x in fields)]


def _transition(place: str, headings: list[str], fields: list[str]) -> Transition:
    if len(fields) > len(headings):
        raise ValueError(f"{place} has {len(fields)} fields, but the header has {len(headings)}")
    given = dict(zip(headings, fields, strict=False))
    source, target, trigger, matrix = (given.get(name, "").strip() for name in _COLUMNS)
    if not source or not target:
        raise ValueError(f"{place} needs both a source and a target")
    if matrix and not matrix.isdecimal():
        raise ValueError(f"{place}: the matrix must be a whole number from 0, not {matrix!r}")
    # The topology of a model file marks the two branches of a fork like this.
    untriggered = trigger.casefold() in _NO_TRIGGER or trigger.startswith("F-")
    name = None if untriggered else trigger.removeprefix("F+")
    return Transition(source, target, name, int(matrix or 0))
