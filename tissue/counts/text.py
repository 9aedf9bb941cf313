"""Tables of counts as text. They are read a line at a time, and only what is not zero is kept."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks
from tissue.counts.headings import is_annotation
from tissue.counts.orientation import Sheet
from tissue.counts.scanning import Scanner
from tissue.tables.fields import Row, separator_of, split
from tissue.tables.header import find_header
from tissue.tables.labels import fault_of, heads_names
from tissue.tables.lines import each_line, error_at, place
from tissue.tables.numbers import Numbers, mostly_words
from tissue.tables.writing import from_text

_TIMES_THE_LIMIT = 80  # 20 GB: 500,000 cells × 20,000 genes
_TOP_LINES, _TOP_BYTES = 100, 500_000  # enough to show the layout; GEO's titles take 70 lines
_NO_VALUE = ["", "NA", "NaN", "nan", "N/A", "#N/A"]


def read_sheet(path: Path) -> Sheet:
    numbered = enumerate(each_line(path, _TIMES_THE_LIMIT), 1)
    lines = ((line, text) for line, text in numbered if _has_text(text))
    start = _start(lines)
    separator = separator_of([text for _, text in start])
    top = [row for line, text in start for row in split(path, [text], separator, line)]
    header = find_header(path, top)
    sample = [row.fields for row in top if row.line > header.line]

    with Numbers(separator, counts=True) as numbers:
        body = _Body(path, separator, header, sample, numbers)
        for line, text in chain(start, lines):
            if line > header.line:
                body.add(line, text)
    return body.sheet()


def _has_text(line: str) -> bool:
    return bool(line[:1].isalnum() or line.strip(' \t\xa0,;"'))


def _start(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    """The first lines: fewer where they are long, since each is split in full."""
    start, size = [], 0
    for line, text in lines:
        start.append((line, text))
        size += len(text)
        if len(start) == _TOP_LINES or (len(start) >= 20 and size > _TOP_BYTES):
            break
    return start


def _text_columns(headings: Sequence[str], sample: Sequence[Sequence[str]]) -> np.ndarray:
    """Which columns hold names and annotations, by their headings or by their first rows."""
    counted = [
        row for row in sample if not (is_annotation(row[0]) or mostly_words(row[-200:][1:]))
    ] or sample
    filled = ([*row, *[""] * (len(headings) - len(row))] for row in counted[:12])
    columns = zip(*filled, strict=False)
    return np.array(
        [
            is_annotation(heading)
            or (not any(map(str.isdigit, fields)) and mostly_words(fields))
            or (k < 2 and _are_row_numbers(fields))
            for k, (heading, fields) in enumerate(zip(headings, columns, strict=False))
        ],
        dtype=bool,
    )


def _are_row_numbers(fields: Sequence[str]) -> bool:
    runs = (tuple(map(str, range(first, first + 12))) for first in (0, 1))
    return tuple(fields) in runs


class _Body:
    """Gathers the rows under a header: counts, and annotations of the rows and of the columns."""

    def __init__(
        self, path: Path, separator: str, header: Row, sample: list[list[str]], numbers: Numbers
    ) -> None:
        self._path, self._header, self._numbers = path, header, numbers
        if not sample:
            raise self._no_counts()
        headings = header.fields
        is_text = _text_columns(headings, sample)
        # The first column may also be an annotation, or a gene like any other.
        self._named = heads_names(headings[0]) or (is_text[0] and not is_annotation(headings[0]))
        is_text[0] |= self._named
        self._texts, self._counted = np.flatnonzero(is_text), np.flatnonzero(~is_text)
        self._new_places = (np.cumsum(~is_text) - 1).astype(np.int32)
        for k in self._counted.tolist():
            if cause := fault_of(headings[k]):
                raise error_at(path, header.line, k + 1, cause)
        self._scanner = Scanner(path, separator, is_text)
        self._row_notes: list[list[str]] = []
        self._column_notes: dict[str, list[str]] = {}
        self._late_words: tuple[int, str] | None = None
        self._stored: list[np.ndarray] = []
        self._places: list[np.ndarray] = []
        self._n_bytes = 0

    def add(self, line: int, text: str) -> None:
        self._scanner.scan(line, text)
        notes, values = self._scanner.texts(self._texts), self._scanner.values
        values[self._texts] = 0
        unread = np.flatnonzero(np.isnan(values))
        if self._named and self._takes_as_annotation(line, notes[0], unread):
            return
        if self._late_words:  # between rows of counts, it is likelier a cell or a gene that failed
            earlier, label = self._late_words
            cause = f"{label!r} has words for counts; if it is an annotation, move it to the top"
            raise error_at(self._path, earlier, 1, cause)
        if len(unread):
            values[unread] = self._numbers.read(
                self._scanner.fields(unread), lambda k: place(self._path, line, unread[k] + 1)
            )
        places = np.flatnonzero(values != 0)
        self._row_notes.append(notes)
        self._stored.append(values[places])
        self._places.append(self._new_places[places])
        self._n_bytes += 24 * len(places) + 500
        if not len(self._stored) % 1000:
            checks.require_memory(str(self._path), self._n_bytes, "convert it to h5ad")

    def _takes_as_annotation(self, line: int, label: str, unread: np.ndarray) -> bool:
        if cause := fault_of(label):
            raise error_at(self._path, line, 1, cause)
        if not is_annotation(label):
            few = 2 * len(unread) <= len(self._counted)
            if few or not mostly_words(self._scanner.fields(unread[:50])):
                return False
            if self._stored:
                self._late_words = self._late_words or (line, label)
        if label in self._column_notes or label == self._header.fields[0]:
            cause = f"this is a second row called {label!r}; are two tables joined here?"
            raise error_at(self._path, line, 1, cause)
        self._column_notes[label] = self._scanner.texts(self._counted)
        return True

    def _no_counts(self) -> ValueError:
        return error_at(self._path, self._header.line, 1, "there are no counts under this header")

    def sheet(self) -> Sheet:
        if not (self._stored and len(self._counted)):
            raise self._no_counts()
        headings = pd.Index(map(from_text, self._header.fields), dtype=object)
        rows = _with_gaps(pd.DataFrame(self._row_notes, columns=headings[self._texts]))
        if self._named:
            rows = rows.iloc[:, 1:].set_axis([notes[0] for notes in self._row_notes])
        columns = _with_gaps(pd.DataFrame(self._column_notes, headings[self._counted]))
        starts = np.cumsum([0, *map(len, self._stored)])
        parts = np.concatenate(self._stored), np.concatenate(self._places), starts
        matrix = sparse.csr_array(parts, (len(rows), len(columns)))
        corner = headings[0] if self._named else ""
        return Sheet(str(self._path), matrix, rows, columns, corner=corner)


def _with_gaps(notes: pd.DataFrame) -> pd.DataFrame:
    """Annotations stay text, so that the label 01 is not 1, but an empty one is missing."""
    return notes.mask(notes.isin(_NO_VALUE))
