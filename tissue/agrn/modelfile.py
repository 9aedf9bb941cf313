"""The model files of the paper's authors: data, topology and settings. See docs/agrn-files.md."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tissue import checks, tables
from tissue.agrn.lineage import MAX_MATRICES, Lineage, Transition
from tissue.agrn.regulator import AGRN
from tissue.agrn.settings import Settings, Slots, whole_number
from tissue.tables import Row

_SECTIONS = ("data", "topology", "settings")
_KIND = re.compile(r"0|(C|F\+|F-)(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Model:
    """A model file. `outputs` holds ``"state"`` and ``"matrix"`` if the file asks for them."""

    regulator: AGRN
    title: str
    outputs: frozenset[str]


class _LineError(ValueError):
    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")


@contextmanager
def _on_line(line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise _LineError(line, error) from None


def read_model(path: str | Path) -> Model:
    lines = tables.read_lines(path)
    try:
        title, sections = _sections(lines)
        topology, commands = (
            [x for x in sections[name] if not _is_comment(x)] for name in _SECTIONS[1:]
        )
        mentioned = {field for row in topology[1:] + commands for field in row.fields}
        expression = _data(sections["data"], lines, mentioned)
        slots = Slots()
        transitions = _topology(topology, list(expression.columns), slots)
        lineage = _lineage(expression, transitions, slots)
        settings = Settings(lineage, slots)
        for line, fields in commands:
            with _on_line(line):
                settings.read(fields)
        return Model(settings.regulator(), title, frozenset(settings.outputs))
    except ValueError as error:
        raise ValueError(f"{path}{',' if isinstance(error, _LineError) else ':'} {error}") from None


def _is_comment(row: Row) -> bool:
    return row.fields[0].startswith("#")


def _is_numeric(row: Row) -> bool:
    """Whether at least half of what follows the first word is numbers, unlike in a note."""
    numbers = [field for field in row.fields[1:] if field.lstrip("+-")[:1].isdigit()]
    return 2 * len(numbers) >= max(len(row.fields) - 1, 1)


def _sections(lines: list[str]) -> tuple[str, dict[str, list[Row]]]:
    """The first line of the free text, and the rows of each section."""
    sections: dict[str, list[Row]] = {}
    free: list[Row] = []
    rows = free
    for line, text in enumerate(lines, 1):
        fields = text.split()
        name = text.strip().removeprefix("%").strip().casefold()
        if fields and fields[0].startswith("%") and (sections or name in _SECTIONS):
            if name not in _SECTIONS:
                raise _LineError(line, checks.unknown("section", name, _SECTIONS))
            if name in sections:
                raise _LineError(line, f"this is a second '% {name}' section")
            rows = sections[name] = []
        elif fields:
            rows.append(Row(line, fields))
    for name in _SECTIONS[:2]:
        if not sections.get(name):
            raise ValueError(
                f"the section '% {name}' is missing or empty; an AGRN model file has '% data', "
                "'% topology' and '% settings'"
            )
    return " ".join(free[0].fields) if free else "", {"settings": []} | sections


def _data(rows: list[Row], lines: list[str], mentioned: set[str]) -> pd.DataFrame:
    (top, header), *body = rows[next((k for k, x in enumerate(rows) if not _is_comment(x)), 0) :]
    widths = {len(row.fields) for row in body[:1]}
    unnamed = lines[top - 1][0].isspace() and widths == {len(header) + 1}
    stages = (
        header if unnamed or (header[0] in mentioned and len(header) not in widths) else header[1:]
    )
    if not stages or len(set(stages)) < len(stages):
        twice = [stage for stage in stages if stages.count(stage) > 1]
        raise _LineError(
            top, f"stage {twice[0]!r} is named twice" if twice else "the header names no stage"
        )

    genes, values, previous, comment, ended = [], [], top, 0, False
    last = max((x.line for x in body if _is_numeric(x) and not _is_comment(x)), default=top)
    for row in body:
        line, (gene, *fields) = row
        comment = line if _is_comment(row) else comment
        ended, previous = ended or comment > 0 or line > previous + 1, line
        if comment == line or (ended and line > last):
            continue  # the authors' format allows notes after the table
        if comment:
            raise _LineError(
                line,
                f"the '#' on line {comment} ends the table, but this is a row of it; remove one",
            )
        if len(fields) != len(stages):
            raise _LineError(
                line,
                f"gene {gene!r} has {len(fields)} values, but the header on line {top} names "
                f"{len(stages)} stages",
            )
        if not set(fields) <= {"0", "1"}:
            column = next(k for k, x in enumerate(fields) if x not in ("0", "1"))
            cause = f"gene {gene!r} is {fields[column]!r} in {stages[column]!r}, but must be 0 or 1"
            raise _LineError(line, cause)
        genes.append(gene)
        values.append("".join(fields))
    on = np.frombuffer("".join(values).encode(), np.int8).reshape(-1, len(stages)) - ord("0")
    return pd.DataFrame(on, genes, stages)


def _topology(rows: list[Row], stages: list[str], slots: Slots) -> list[tuple[Transition, int]]:
    """Transitions, each with its trigger's slot (or -1)."""
    known = dict.fromkeys(stages)
    has_header = bool(rows) and not any(field in known for field in rows[0].fields[:2])
    found: dict[tuple[str, str, int], tuple[int, str]] = {}  # (source, kind, matrix): line, target
    parsed = []
    for line, fields in rows[has_header:]:
        with _on_line(line):
            source, target, kind, slot, matrix = _transition(fields, known, slots)
            key = (
                source,
                f"C{slot}{target}" if kind == "C" else kind + "=" * (source == target),
                matrix,
            )
            if key in found:
                raise ValueError(
                    f"{source!r} already has such an exit, on line {found[key][0]}; a stage can "
                    "have one fork, one linear exit and different conditionals"
                )
        found[key] = line, target
        parsed.append((line, source, target, kind, slot, matrix))

    transitions = []
    for line, source, target, kind, slot, matrix in parsed:
        rival = source if kind == "C" else None
        if kind.startswith("F"):
            other = "F-" if kind == "F+" else "F+"
            if (source, other, matrix) not in found:
                cause = f"half a fork: {source!r} has no {other} row in matrix {matrix}"
                raise _LineError(line, cause)
            if found[source, other, matrix][1] == target:
                raise _LineError(
                    line, f"both branches of the fork from {source!r} lead to {target!r}"
                )
            rival = found[source, other, matrix][1] if kind == "F+" else None
        transitions.append((Transition(source, target, None, matrix, rival), slot if rival else -1))
    used = {row.matrix for row, _ in transitions}
    for line, *_, matrix in parsed:
        if matrix and matrix - 1 not in used:
            raise _LineError(
                line, f"this row is in matrix {matrix}, but matrix {matrix - 1} has no rows"
            )
    return transitions


def _transition(
    fields: list[str], stages: dict[str, None], slots: Slots
) -> tuple[str, str, str, int, int]:
    if not 2 <= len(fields) <= 4:
        raise ValueError(
            f"a transition is 'from to [kind [matrix]]', but this has {len(fields)} fields"
        )
    source, target, code, number = *fields, *("0", "0")[len(fields) - 2 :]
    checks.require_known("stage", [source, target], stages)
    match = _KIND.fullmatch(code)
    kind = (match[1] or "0").upper() if match else ""
    if not match or (kind in ("C", "F+") and not match[2]):
        raise ValueError(f"the kind {code!r} is none of 0, C<trigger>, F+<trigger> and F-")
    if source == target and kind != "0":
        raise ValueError(f"{code} leads from {source!r} to itself")
    slot = -1 if kind == "0" else slots.claim(match[2])
    return source, target, kind, slot, whole_number("the matrix", number, 0, MAX_MATRICES - 1)


def _lineage(
    expression: pd.DataFrame, transitions: list[tuple[Transition, int]], slots: Slots
) -> Lineage:
    """The format tells entries apart by place, and we by name: a repeated name gets a number."""
    taken = dict.fromkeys(expression.columns, 1)

    def distinct(name: str) -> str:
        while name in taken:
            taken[name] += 1
            name = f"{name}.{taken[name]}"
        taken[name] = 1
        return name

    expression.index = list(map(distinct, expression.index))
    names = {slot: distinct(name) for slot, name in slots.names().items()}
    rows = [row._replace(trigger=names.get(slot)) for row, slot in transitions]
    return Lineage(expression, rows, triggers=names.values(), as_published=True)
