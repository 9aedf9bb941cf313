"""Tables whose columns are known by their headings, from a file or a DataFrame."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue.tables.fields import SAMPLE, Row, rows_of
from tissue.tables.labels import UNNAMED, fault_of, heads_names
from tissue.tables.numbers import MISSING, Numbers
from tissue.tables.writing import from_text

WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:[.,]0{1,2})?")  # pandas writes 1.0 beside gaps
_MAX_FIELDS = 50_000_000  # each takes about 60 bytes of memory
_SYNONYMS = {"from": "source", "regulator": "source", "to": "target", "triggers": "trigger"}


@dataclass(frozen=True)
class Records:
    """Rows of text, each as long as `headings`. `place` is the header's, and `places` theirs."""

    place: str
    headings: list[str]
    places: list[str]
    rows: list[list[str]]
    separator: str = ""

    def column(self, k: int) -> list[str]:
        return [from_text(row[k]) for row in self.rows]

    def numbers(self, columns: Sequence[int], *, gaps: bool = False) -> np.ndarray:
        """Rows × these columns. With `gaps`, a missing value is NaN."""
        fields = [row[k] for row in self.rows for k in columns]
        given = [k for k, x in enumerate(fields) if not (gaps and MISSING.fullmatch(x))]

        def place_of(k: int) -> str:
            row, column = divmod(given[k], len(columns))
            return f"{self.places[row]}, column {columns[column] + 1}"

        values = np.full(len(fields), np.nan)
        with Numbers(self.separator) as numbers:
            values[given] = numbers.read([fields[k] for k in given], place_of)
        return values.reshape(len(self.rows), len(columns))


def records_of(
    table: pd.DataFrame | str | Path,
    is_header: Callable[[Sequence[str]], object],
    missing: Callable[[str, Sequence[str]], str],
) -> Records:
    """What stands under the first row that `is_header`. If none is, `missing` words the error."""
    if isinstance(table, pd.DataFrame):
        records = _of_frame(table)
        if not is_header(records.headings):
            raise ValueError(missing(records.place, records.headings))
        return records
    each_row, separator = rows_of(table)
    rows = _within_limit(table, each_row)
    top = rows[:SAMPLE]
    start = next((k for k, row in enumerate(top) if is_header(row.fields)), None)
    if start is None and len(rows) > 1 and _lacks_corner(rows) and is_header(["", *top[0].fields]):
        start = 0
    if start is None:
        raise ValueError(missing(str(table), max((x.fields for x in top[:5]), key=len, default=[])))
    header, *body = rows[start:]
    headings = [""] * _lacks_corner(rows[start:]) + header.fields
    places = [f"{table}, line {row.line}" for row in body]
    for place, (_, fields) in zip(places, body, strict=True):
        if len(fields) > len(headings):
            raise ValueError(
                f"{place} has {len(fields)} fields, but the header has {len(headings)}"
            )
        fields += [""] * (len(headings) - len(fields))
    rows_of_text = [row.fields for row in body]
    return Records(f"{table}, line {header.line}", headings, places, rows_of_text, separator)


def _within_limit(path: str | Path, rows: Iterator[Row]) -> list[Row]:
    kept, width = [], 0
    for row in rows:
        kept.append(row)
        width = max(width, len(row.fields))  # short rows will be filled up
        if width * len(kept) > _MAX_FIELDS:
            raise ValueError(f"{path} has more than the limit of {_MAX_FIELDS:,} rows × columns")
    return kept


def _lacks_corner(rows: Sequence[Row]) -> bool:
    """R writes no heading over row names. A stray separator in every row can look the same."""
    header, *body = rows
    if not body or any(len(row.fields) != len(header.fields) + 1 for row in body):
        return False
    first = header.fields[0]
    has_names = heads_names(first) or _word(first) in ("source", "target")
    return not has_names or all(row.fields[0].isdigit() for row in body)


def _of_frame(table: pd.DataFrame) -> Records:
    texts = table.convert_dtypes().astype("string").fillna("").to_numpy().tolist()
    rows = [(x, list(map(str.strip, row))) for x, row in zip(table.index, texts, strict=True)]
    places = [f"row {label!r}" for label, row in rows if any(row)]
    headings = [str(heading).strip() for heading in table.columns]
    return Records("the table", headings, places, [row for _, row in rows if any(row)])


def _word(heading: str) -> str:
    return _SYNONYMS.get(heading.casefold(), heading.casefold())


def read_records(
    table: pd.DataFrame | str | Path,
    needed: Sequence[str],
    optional: Sequence[str] = (),
    *,
    numeric: Sequence[str] = (),
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each row, where it is and what it has under some headings: text, unless `numeric`.

    The first of `optional` matters enough that another column must not be mistaken for its absence.
    """
    records = records_of(
        table,
        lambda fields: set(needed) <= set(map(_word, fields)),
        lambda name, _: f"{name} needs a header with the columns {', '.join(needed)}",
    )
    words, wanted = list(map(_word, records.headings)), (*needed, *optional)
    for word in (x for x in wanted if words.count(x) > 1):
        raise ValueError(f"{records.place} has {words.count(word)} columns for {word}; keep one")
    others = [x for x in words if x not in wanted and not UNNAMED.fullmatch(x)]
    if others and optional and optional[0] not in words:
        raise ValueError(
            f"{records.place} has the column {others[0]!r}, and none called {optional[0]!r}; "
            f"rename it if that is what it holds, or else add an empty {optional[0]!r}"
        )
    absent = [""] * len(records.rows)
    columns = {x: records.column(words.index(x)) if x in words else absent for x in wanted}
    for word in (x for x in needed if "" in columns[x]):
        raise ValueError(f"{records.places[columns[word].index('')]} has no {word}")
    values = records.numbers([words.index(x) for x in numeric])
    columns |= zip(numeric, values.T.tolist(), strict=True)
    for k, place in enumerate(records.places):
        yield place, {word: column[k] for word, column in columns.items()}


def read_columns(
    path: str | Path,
    numeric: Callable[[Sequence[str]], list[int]],
    missing: Callable[[str, Sequence[str]], str],
) -> pd.DataFrame:
    """A table whose header is the first row in which `numeric` finds the columns of numbers.

    Other columns hold whole numbers or text. `missing` words the error if there is no such row.
    """
    records = records_of(path, numeric, missing)
    if not records.rows:
        raise ValueError(f"{records.place}: there are no rows under this header")
    for place, row in zip(records.places, records.rows, strict=True):
        if row[0] and (cause := fault_of(row[0])):
            raise ValueError(f"{place}, column 1: {cause}")
    chosen = numeric(records.headings)
    numbers = dict(zip(chosen, records.numbers(chosen).T, strict=True))
    columns = {
        k: numbers[k] if k in numbers else _whole_or_text(records.column(k))
        for k in range(len(records.headings))
    }
    return pd.DataFrame(columns).set_axis(records.headings, axis=1)


def _whole_or_text(fields: Sequence[str]) -> np.ndarray:
    wholes = list(takewhile(bool, map(WHOLE.fullmatch, fields)))
    if len(wholes) == len(fields):
        return np.array([int(match[1]) for match in wholes if match])
    return np.array([field or None for field in fields], dtype=object)
