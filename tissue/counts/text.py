"""Tables of counts as text. They are read a line at a time, and only what is not zero is kept."""

import re
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks, tables
from tissue.counts.orientation import CORNERS, Sheet, is_annotation
from tissue.engine.compiling import cached

_TIMES_THE_LIMIT = 80  # 20 GB: 500,000 cells × 20,000 genes
_TOP = 30
_NAMES = re.compile(r"|id|index|names?|unnamed: 0", re.I)
_QUOTED = re.compile(r'"[^"]*"')


def read_sheet(path: Path) -> Sheet:
    lines = (
        (k, x) for k, x in enumerate(tables.each_line(path, _TIMES_THE_LIMIT), 1) if _has_text(x)
    )
    start = list(islice(lines, _TOP))
    separator = tables.separator_of([text for _, text in start])
    top = [row for line, text in start for row in tables.split(path, [text], separator, line)]
    header, width = tables.find_header(path, top, _is_corner)
    headings = [""] * (width - len(header.fields)) + header.fields
    sample = [
        row.fields for row in top if row.line > header.line and not is_annotation(row.fields[0])
    ]
    if not sample:
        raise tables.error_at(path, (header.line, 1), "there are no counts under this header")

    reader = _Reader(path, separator, headings, sample)
    for line, text in chain((x for x in start if x[0] > header.line), lines):
        reader.add(line, text)
    return reader.sheet(header.line)


def _has_text(line: str) -> bool:
    return bool(line[:1].isalnum() or line.strip(' \t\n,;"'))


def _is_corner(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (_NAMES, *CORNERS.values()))


def _mostly_words(fields: Sequence[str]) -> bool:
    given = [x for x in fields if not tables.MISSING.fullmatch(x)]
    numbers = sum(bool(tables.NUMBER.fullmatch(x) or tables.GROUPED.fullmatch(x)) for x in given)
    return 2 * numbers < len(given)


class _Reader:
    def __init__(self, path: Path, separator: str, headings: list[str], sample: list[list[str]]):
        self.path, self.separator, self.headings = path, separator, headings
        sample = [row for row in sample if not _mostly_words(row[-200:][1:])] or sample
        columns = zip(*(row + [""] * len(headings) for row in sample[:9]), strict=False)
        # Which columns hold names and annotations. The first may be a gene like any other.
        self.texts = np.array(
            [
                is_annotation(heading)
                or (not any(map(str.isdigit, fields)) and _mostly_words(fields))
                for heading, fields in zip(headings, columns, strict=False)
            ]
        )
        self.named = _is_corner(headings[0]) or (self.texts[0] and not is_annotation(headings[0]))
        self.texts[0] |= self.named
        self.text_places = np.flatnonzero(self.texts).tolist()
        self.new_places = (np.cumsum(~self.texts) - 1).astype(np.int32)
        self.values, self.ends = np.empty(len(headings)), np.empty(len(headings), dtype=np.int64)
        self.row_notes: list[list[str]] = []
        self.column_notes: dict[str, list[str]] = {}
        self.stored: list[np.ndarray] = []
        self.places: list[np.ndarray] = []
        self.decimals: dict[bool, tuple[tuple[int, int], str]] = {}
        self.n_stored = 0

    def add(self, line: int, text: str) -> None:
        data = self._scanned(line, text.rstrip("\n"))
        values, ends = self.values, self.ends

        def field(k: int) -> str:
            return data[ends[k - 1] + 1 if k else 0 : ends[k]].decode().strip().strip('"').strip()

        label = field(0) if self.named else ""
        if label.casefold() in tables.SUMMARIES:
            cause = f"{label!r} looks like a summary of the data; delete it"
            raise tables.error_at(self.path, (line, 1), cause)
        unread = np.flatnonzero(np.isnan(values) & ~self.texts).tolist()
        is_words = 2 * len(unread) > self.new_places[-1] > 0 and _mostly_words(
            [*map(field, unread[:50])]
        )
        if is_annotation(label) or (is_words and self.named and not self.stored):
            self.column_notes[label] = [field(k) for k in np.flatnonzero(~self.texts).tolist()]
            return
        for k in unread:
            values[k] = self._number((line, k + 1), field(k))
        self.row_notes.append([field(k) for k in self.text_places])
        values[self.text_places] = 0
        places = np.flatnonzero(values != 0)
        self.stored.append(values[places])
        self.places.append(self.new_places[places])
        self.n_stored += len(places)
        if not len(self.stored) % 1000:
            checks.require_memory(str(self.path), 24 * self.n_stored, "convert it to h5ad")

    def _scanned(self, line: int, text: str) -> bytes:
        """Fill `values` and `ends`, and return the bytes that they refer to."""
        data, width = text.encode(), len(self.headings)
        plain = self.separator != " " and not (
            ('"' in text and any(self.separator in x or x == '""' for x in _QUOTED.findall(text)))
            or text.count('"') % 2
        )
        if (
            plain
            and _scan(np.frombuffer(data, np.uint8), ord(self.separator), self.values, self.ends)
            == width
        ):
            return data
        (_, fields), *_ = tables.split(self.path, [text], self.separator, line)
        if len(fields) > width or not self.texts[len(fields) :].all():
            cause = f"the row has {len(fields)} fields, but the header has {width}"
            raise tables.error_at(self.path, (line, min(len(fields), width) + 1), cause)
        data = "\0".join(fields + [""] * (width - len(fields))).encode()
        _scan(np.frombuffer(data, np.uint8), 0, self.values, self.ends)
        return data

    def _number(self, place: tuple[int, int], text: str) -> float:
        if not tables.NUMBER.fullmatch(text):
            found = repr(text[:40]) if text else "an empty cell"
            advice = "write 0 where nothing was counted, and no thousands separator"
            raise tables.error_at(self.path, place, f"{found} is no count; {advice}")
        if "." in text or "," in text:
            self.decimals.setdefault(bool(tables.THOUSANDS.fullmatch(text)), (place, text))
        return float(text.replace(",", ".").replace("−", "-"))

    def sheet(self, header_line: int) -> Sheet:
        if set(self.decimals) == {True}:
            place, text = self.decimals[True]
            cause = (
                f"the mark in {text!r} could be for decimals or thousands; save plain whole numbers"
            )
            raise tables.error_at(self.path, place, cause)
        for k in np.flatnonzero(~self.texts).tolist():
            if not self.headings[k] or self.headings[k].casefold() in tables.SUMMARIES:
                cause = f"{self.headings[k]!r} names no gene or cell; name the column or delete it"
                raise tables.error_at(self.path, (header_line, k + 1), cause)
        if not self.stored:
            raise tables.error_at(
                self.path, (header_line, 1), "there are no counts under this header"
            )
        headings = pd.Index(self.headings, dtype=object)
        rows = _typed(pd.DataFrame(self.row_notes, columns=headings[self.texts]))
        if self.named:
            rows = rows.iloc[:, 1:].set_axis([notes[0] for notes in self.row_notes])
        columns = _typed(pd.DataFrame(self.column_notes, headings[~self.texts]))
        starts = np.cumsum([0, *map(len, self.stored)])
        parts = np.concatenate(self.stored), np.concatenate(self.places), starts
        matrix = sparse.csr_array(parts, (len(rows), len(columns)))
        return Sheet(str(self.path), matrix, rows, columns, corner=self.headings[0])


def _typed(notes: pd.DataFrame) -> pd.DataFrame:
    """Annotations stay text, so that the label 01 is not 1, but an empty one is missing."""
    return notes.mask(notes.isin(["", "NA", "NaN", "nan", "N/A", "#N/A"]))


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
