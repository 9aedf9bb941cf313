"""Lineages from tables: one of transitions, and one of genes × stages."""

from pathlib import Path

import pandas as pd

from tissue import tables
from tissue.agrn.lineage import Lineage, Transition
from tissue.tables.numbers import MISSING
from tissue.tables.records import WHOLE


def from_tables(
    transitions: pd.DataFrame | str | Path, expression: pd.DataFrame | str | Path | None
) -> Lineage:
    rows = list(tables.read_records(transitions, ("source", "target"), ("trigger", "matrix")))
    # The topology of a model file marks the two branches of a fork with F+ and F-.
    forks = {row["source"] for _, row in rows if row["trigger"].startswith("F+")}
    parsed = [_transition(place, row["source"] in forks, **row) for place, row in rows]
    if expression is None:
        return Lineage(_stages(parsed), parsed)
    if not isinstance(expression, pd.DataFrame):
        expression = tables.read_table(expression)
    return Lineage(expression, parsed)


def _stages(transitions: list[Transition]) -> list[str]:
    """With no list to check them against, a slip of the shift key must not make a new stage."""
    stages: dict[str, str] = {}
    for stage in (x for row in transitions for x in row[:2]):
        if (other := stages.setdefault(stage.casefold().rstrip("."), stage)) != stage:
            raise ValueError(
                f"the stages {other!r} and {stage!r} look like one; spell them alike or, if they "
                "do differ, give a table of expression too"
            )
    return list(stages.values())


def _transition(
    place: str, marked: bool, source: str, target: str, trigger: str, matrix: str
) -> Transition:
    number = WHOLE.fullmatch("0" if MISSING.fullmatch(matrix) else matrix)
    if not number or int(number[1]) < 0:
        raise ValueError(f"{place}: the matrix must be a whole number from 0, not {matrix!r}")
    untriggered = (
        trigger == "0" or MISSING.fullmatch(trigger) or (marked and trigger.startswith("F-"))
    )
    name = None if untriggered else trigger.removeprefix("F+")
    return Transition(source, target, name, int(number[1]))
