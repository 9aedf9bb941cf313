"""``results.csv``: rows are added as runs finish, and put in order once all have."""

from __future__ import annotations

import ast
import csv
import io
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from tissue.drafts import replacing
from tissue.tables import as_text

RUN, REPLICATE, SEED, ERROR = OWN = "run", "replicate", "seed", "error"
MAX_CATEGORIES = 20
_WORDS = {"": None, "None": None, "True": True, "False": False}


def parameter_column(name: str) -> str:
    return f"parameters.{name}" if name in OWN else name


def encode(value: Any) -> str:
    """Text gets an apostrophe if it could pass for a formula, a number or anything else."""
    if not isinstance(value, str | PurePath):
        return repr(value)
    text = str(value)
    safe = as_text(text) == text == decode(text) and not text[:1].isspace()
    return text if safe else f"'{text}"


def decode(cell: str) -> Any:
    if cell in _WORDS:
        return _WORDS[cell]
    if cell[0] == "'":
        return cell[1:]
    for read in (ast.literal_eval,) if cell[0] in "([{" else (int, float):
        try:
            return read(cell)
        except (ValueError, TypeError, SyntaxError):
            pass
    return cell


def _line(cells: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)  # its own line ending makes it quote both \r and \n
    return text.getvalue()[:-2].encode("utf-8", "backslashreplace") + b"\n"


def _next_row(file: BinaryIO) -> list[str] | None:
    """None at the end, or at a row whose writing was cut short."""
    record = file.readline()
    while record.count(b'"') % 2 and (more := file.readline()):
        record += more
    if record.count(b'"') % 2 or not record.endswith(b"\n"):
        return None
    if len(record) > csv.field_size_limit():
        csv.field_size_limit(len(record))
    try:
        return next(csv.reader([record.decode("utf-8-sig")]))
    except (UnicodeDecodeError, csv.Error):
        return []


class Table:
    """The rows in a file, of which it keeps only the places. The latest row of a run counts."""

    def __init__(self, path: Path, parameters: Sequence[str], n_runs: int) -> None:
        self._path = path
        self._leading = [RUN, *map(parameter_column, parameters), REPLICATE, SEED]
        self.columns = [*self._leading, ERROR]
        self._places = np.zeros(n_runs, dtype=np.int64)
        self.failed = np.zeros(n_runs, dtype=bool)
        self._end, self._last, self._in_order = 0, -1, True
        if path.exists():
            self._scan()

    @property
    def done(self) -> np.ndarray:
        return self._places > 0

    @property
    def statistics(self) -> list[str]:
        return self.columns[len(self._leading) : -1]

    def _scan(self) -> None:
        with self._path.open("rb") as file:
            if (header := _next_row(file)) is None:
                return
            self.columns, self._end = [str(decode(cell)) for cell in header], file.tell()
            if [*self.columns[: len(self._leading)], *self.columns[-1:]] != [*self._leading, ERROR]:
                raise self._damaged("its header is not this sweep's")
            while (cells := _next_row(file)) is not None:
                whole = len(cells) == len(header) and cells[0].isdecimal()
                if not whole or int(cells[0]) >= len(self._places):
                    raise self._damaged(f"the row {','.join(cells)[:40]!r} does not fit its header")
                self._note(int(cells[0]), bool(cells[-1]), file.tell() - self._end)

    def _damaged(self, cause: str) -> ValueError:
        return ValueError(
            f"{self._path} has been changed: {cause}. Undo that, or move the file away to have "
            "all runs made again"
        )

    def _note(self, run: int, failed: bool, length: int) -> None:
        self._places[run], self.failed[run] = self._end, failed
        self._in_order &= run > self._last
        self._end, self._last = self._end + length, run

    def _rows(self) -> Iterator[dict[str, str]]:
        """In the order of the runs."""
        if self._end:
            with self._path.open("rb") as file:
                for place in self._places[self.done]:
                    file.seek(place)
                    yield dict(zip(self.columns, _next_row(file) or (), strict=True))

    def error(self, run: int) -> str:
        return decode(next(row for row in self._rows() if int(row[RUN]) == run)[ERROR])

    def varying(self) -> list[str]:
        """The statistics that differ between runs, and are numbers or a few kinds of text."""
        seen: dict[str, set[str]] = {name: set() for name in self.statistics}
        for row in self._rows():
            for name, cells in seen.items():
                if row[name] and len(cells) <= MAX_CATEGORIES:
                    cells.add(row[name])
        numeric = {x for x in seen if all(isinstance(decode(y), int | float) for y in seen[x])}
        few = {x for x, cells in seen.items() if len(cells) <= MAX_CATEGORIES}
        return [x for x, cells in seen.items() if len(cells) > 1 and x in numeric | few]

    def row(self, leading: Sequence[Any], statistics: Mapping[str, Any], error: str) -> dict:
        """The cells of a run, from the values that say which it is and from its outcome."""
        cells = dict(zip(self._leading, map(encode, leading), strict=True))
        cells[ERROR] = error and encode(error)
        for name, value in statistics.items():
            while name in cells:
                name = f"summary.{name}"
            cells[name] = "" if value is None else encode(value)
        return cells

    def add(self, rows: Sequence[Mapping[str, str]]) -> None:
        names = {name for row in rows for name in row}
        if not self._end or not names.issubset(self.columns):
            # Sorted, since the order in which runs finish must not show.
            statistics = names.union(self.columns).difference([*self._leading, ERROR])
            self._rewrite([*self._leading, *sorted(statistics), ERROR])
        lines = [_line(row.get(name, "") for name in self.columns) for row in rows]
        with self._path.open("r+b", buffering=0) as file:
            file.truncate(file.seek(self._end))
            try:
                for row, line in zip(rows, lines, strict=True):
                    written = 0
                    while written < len(line):
                        written += file.write(line[written:])
                    self._note(int(row[RUN]), bool(row[ERROR]), len(line))
            finally:
                with suppress(OSError):  # half a row, if the disk is full
                    file.truncate(self._end)

    def tidy(self) -> None:
        if not self._in_order or self._path.stat().st_size > self._end:
            self._rewrite(self.columns)

    def _rewrite(self, columns: list[str]) -> None:
        lines = (_line(row.get(name, "") for name in columns) for row in self._rows())
        with replacing(self._path) as draft, draft.open("wb") as file:
            file.write(_line(map(encode, columns)))
            file.writelines(lines)
        self._last, self._in_order = -1, True
        self._scan()

    def read(self, columns: Collection[str] | None = None) -> pd.DataFrame:
        names = [x for x in self.columns if columns is None or x in columns or x == RUN]
        values: dict[str, list[Any]] = {name: [] for name in names}
        for row in self._rows():
            for name in names:
                values[name].append(decode(row[name]))
        # pandas would make None among a parameter's numbers NaN, and its whole numbers floats.
        mixed = {x for x in self._leading if len(set(map(type, values.get(x, ())))) > 1}
        table = {x: pd.Series(y, dtype=object if x in mixed else None) for x, y in values.items()}
        return pd.DataFrame(table).set_index(RUN)
