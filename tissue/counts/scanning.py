"""Splits a line of counts at speed. Whole numbers never become Python objects."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tissue.engine.compiling import cached
from tissue.tables.fields import QUOTED, split, tidy
from tissue.tables.lines import error_at
from tissue.tables.writing import from_text


class Scanner:
    """Holds one line at a time. `values` has its plain whole numbers, and NaN for other fields.

    A line may end before columns that are `optional`.
    """

    def __init__(self, path: Path, separator: str, optional: np.ndarray) -> None:
        self._path, self._separator, self._optional = path, separator, optional
        self.values = np.empty(len(optional))
        self._ends = np.full(len(optional) + 1, -1)  # a field starts after the end of the last
        self._data = b""

    def scan(self, line: int, text: str) -> None:
        width = len(self.values)
        if self._is_plain(text) and self._fill(text, self._separator) == width:
            return
        fields = next((row.fields for row in split(self._path, [text], self._separator, line)), [])
        if len(fields) > width or not self._optional[len(fields) :].all():
            cause = f"the row has {len(fields)} fields, but the header has {width}"
            raise error_at(self._path, line, min(len(fields), width) + 1, cause)
        self._fill("\0".join(fields + [""] * (width - len(fields))), "\0")

    def fields(self, columns: Sequence[int] | np.ndarray) -> list[str]:
        spans = zip(self._ends[columns].tolist(), self._ends[1:][columns].tolist(), strict=True)
        return [self._data[a + 1 : b].decode().strip().strip('"').strip() for a, b in spans]

    def texts(self, columns: Sequence[int] | np.ndarray) -> list[str]:
        return [from_text(tidy(field)) for field in self.fields(columns)]

    def _is_plain(self, text: str) -> bool:
        """Whether each separator in the line ends a field."""
        if self._separator == " " and (text[0] == " " or "  " in text or "\t" in text):
            return False
        if '"' not in text:
            return True
        quoted = QUOTED.findall(text)
        return not (text.count('"') % 2 or '""' in text or self._separator in "".join(quoted))

    def _fill(self, text: str, separator: str) -> int:
        self._data = text.encode()
        data = np.frombuffer(self._data, np.uint8)
        return _scan(data, ord(separator), self.values, self._ends[1:])


@cached()
def _scan(data: np.ndarray, separator: int, values: np.ndarray, ends: np.ndarray) -> int:
    """The number of fields. Each that is written as 12 or 12.0 gets its value, and others NaN."""
    k, whole, digits, zeros, plain = 0, 0, 0, -1, True
    for place in range(len(data) + 1):
        byte = int(data[place]) if place < len(data) else separator
        if byte == separator:
            if k == len(values):
                return k + 1
            plain = plain and 0 < digits < 16 and (zeros != 3 or whole == 0)
            values[k], ends[k] = whole if plain else np.nan, place
            k, whole, digits, zeros, plain = k + 1, 0, 0, -1, True
        elif zeros >= 0:
            zeros, plain = zeros + 1, plain and byte == 48
        elif 48 <= byte <= 57 and digits < 16:
            whole, digits = 10 * whole + byte - 48, digits + 1
        else:
            zeros, plain = 0, plain and byte == 46
    return k
