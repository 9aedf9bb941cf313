"""Lineages from tables: one of transitions, and one of genes × stages."""

from pathlib import Path

import pandas as pd

from tissue import tables
from tissue.agrn.lineage import Lineage, Transition

_NO_TRIGGER = ("", "0", "-", "na", "nan", "none")


def from_tables(
    transitions: pd.DataFrame | str | Path, expression: pd.DataFrame | str | Path | None
) -> Lineage:
    rows = tables.read_records(transitions, ("source", "target"), ("trigger", "matrix"))
    parsed = [_transition(place, **row) for place, row in rows]
    if expression is None:
        return Lineage(list(dict.fromkeys(x for row in parsed for x in row[:2])), parsed)
    if not isinstance(expression, pd.DataFrame):
        expression = tables.read_table(expression)
    return Lineage(expression, parsed)


def _transition(place: str, source: str, target: str, trigger: str, matrix: str) -> Transition:
    if matrix and not matrix.isdecimal():
        raise ValueError(f"{place}: the matrix must be a whole number from 0, not {matrix!r}")
    # The topology of a model file marks the two branches of a fork like this.
    untriggered = trigger.casefold() in _NO_TRIGGER or trigger.startswith("F-")
    name = None if untriggered else trigger.removeprefix("F+")
    return Transition(source, target, name, int(matrix or 0))
