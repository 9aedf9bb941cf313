"""Finds the header of a table of numbers, whose names could be anything, under any titles."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tissue.tables.fields import Row
from tissue.tables.labels import GENES, heads_names
from tissue.tables.lines import error_at
from tissue.tables.numbers import NUMBER, is_value


def find_header(path: str | Path, top: Sequence[Row]) -> Row:
    """The header among the first rows, with an empty heading where R leaves the first one out."""
    numeric = list(filter(_has_values, top))
    if not numeric:
        raise ValueError(
            f"{path} has no row of a label and numbers, separated by commas, tabs, semicolons or "
            "spaces" + (f"; line {top[-1].line} has {str(top[-1].fields)[:80]}" if top else "")
        )
    widths = Counter(len(row.fields) for row in numeric)
    width = max(widths, key=lambda each: (widths[each], each))
    first = next(row for row in numeric if len(row.fields) == width)
    above = [row for row in top[: top.index(first)] if len(row.fields) >= width - 1]
    header = above.pop() if above else first
    # A faulty first row must not pass for the header, with the real one as its title.
    while above and _heads(above[-1], header, width):
        header = above.pop()

    corner, *names = header.fields
    short = len(header.fields) < width
    numbered = bool(names) and all(map(NUMBER.fullmatch, names))
    if numbered and not (NUMBER.fullmatch(corner) if short else heads_names(corner)):
        raise error_at(
            path,
            header.line,
            2,
            f"a header that names the {width - 1} column(s) is needed above this row; if these "
            "numbers are the names, leave the first cell empty",
        )
    # Where the labels have their heading, it is another name that a short header lacks.
    if short and not (heads_names(corner) and is_value(first.fields[1])):
        return Row(header.line, ["", *header.fields])
    return header


def _has_values(row: Row) -> bool:
    return any(map(is_value, row.fields[1:]))


def _heads(upper: Row, lower: Row, width: int) -> bool:
    """Whether `upper` is likelier the header of `lower` than a title over it."""
    corner = lower.fields[0]
    if GENES.fullmatch(corner) or corner.casefold() == "name":
        return False
    if _has_values(lower) and len(upper.fields) <= width:
        return bool(corner)
    return (
        upper.line + 1 == lower.line
        and len(lower.fields) <= len(upper.fields) <= width
        and not upper.fields[0].startswith("#")
    )
