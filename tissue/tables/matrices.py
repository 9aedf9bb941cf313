"""Tables that are numbers throughout."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from tissue.tables.fields import SAMPLE, Row, rows_of
from tissue.tables.header import find_header
from tissue.tables.labels import GENES, UNNAMED, check_labels
from tissue.tables.lines import error_at, place
from tissue.tables.numbers import Numbers, is_value
from tissue.tables.writing import from_text


def read_table(path: str | Path) -> pd.DataFrame:
    """Finite numbers, labelled by a column of names and the header. Labels are always text."""
    rows, separator = rows_of(path)
    top = list(islice(rows, SAMPLE))
    header = find_header(path, top)
    top = [row for row in top if row.line > header.line]
    if not top:
        raise error_at(path, header.line, 1, "there are no rows under this header")
    headings = header.fields
    naming, kept = _roles(headings, top)
    if not kept:
        raise error_at(path, header.line, len(headings), "this header names no column of numbers")
    columns = [headings[k] for k in kept]
    check_labels(path, columns, [(header.line, k + 1) for k in kept])

    def place_of(line: int, k: int) -> str:
        return place(path, line, kept[k] + 1)

    places, labels, values = [], [], []
    with Numbers(separator) as numbers:
        for line, fields in chain(top, rows):
            if not max(naming, kept[-1]) < len(fields) <= len(headings):
                raise error_at(
                    path,
                    line,
                    min(len(fields), len(headings)) + 1,
                    f"the row has {len(fields) - 1} value(s) after {fields[0][:40]!r}, but the "
                    f"header on line {header.line} names {len(headings) - 1} column(s)",
                )
            places.append((line, naming + 1))
            labels.append(fields[naming])
            values.append(numbers.read([fields[k] for k in kept], partial(place_of, line)))
    check_labels(path, labels, places)
    index = pd.Index(map(from_text, labels), name=headings[naming] or None)
    return pd.DataFrame(np.array(values), index, list(map(from_text, columns)), copy=False)


def _roles(headings: Sequence[str], top: Sequence[Row]) -> tuple[int, list[int]]:
    """The column of names, and those of numbers. Others hold remarks, ids or R's row numbers."""

    def is_text(k: int) -> bool:
        given = [row.fields[k] for row in top if len(row.fields) > k and row.fields[k]]
        words = (x[0].isalpha() and not is_value(x) for x in given)
        return len(top) > 1 and bool(given) and all(words)

    named = [k for k, heading in enumerate(headings) if GENES.fullmatch(heading)]
    naming = named[0] if named and all(is_value(row.fields[0]) for row in top) else 0
    others = {naming, *named, *[0] * bool(UNNAMED.fullmatch(headings[0]))}
    return naming, [k for k in range(len(headings)) if k not in others and not is_text(k)]


def read_numbers(path: str | Path) -> np.ndarray:
    """Rows × columns of finite numbers, from a file without labels."""
    rows, separator = rows_of(path)
    values: list[np.ndarray] = []

    def place_of(line: int, k: int) -> str:
        return place(path, line, k + 1)

    with Numbers(separator) as numbers:
        for line, fields in rows:
            if values and len(fields) != len(values[0]):
                cause = f"the row has {len(fields)} value(s), but the first has {len(values[0])}"
                raise error_at(path, line, len(fields), cause)
            values.append(numbers.read(fields, partial(place_of, line)))
    if not values:
        raise ValueError(f"{path} is empty")
    return np.array(values)
