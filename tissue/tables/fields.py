"""From lines to rows of fields."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tissue.tables.lines import error_at, read_lines

SAMPLE = 200  # so many rows decide the separator and the header
QUOTED = re.compile(r'"[^"]*"')
_WITH_DECIMAL_COMMA = re.compile(r"[-+−]?[0-9]*,[0-9]+(?:[eE][-+−]?[0-9]+)?")


class Row(NamedTuple):
    line: int
    fields: list[str]


def read_rows(path: str | Path) -> list[Row]:
    """Each row that is not empty, with the line on which it starts.

    Fields are separated by tabs, semicolons, commas or spaces, whichever the file uses. They come
    without quotes or surrounding spaces, and empty ones at the end of a row are dropped.
    """
    return list(rows_of(path)[0])


def rows_of(path: str | Path) -> tuple[Iterator[Row], str]:
    """The rows as they are asked for, and the separator."""
    lines = read_lines(path)
    separator = separator_of(lines)
    return split(path, lines, separator), separator


def separator_of(lines: Sequence[str]) -> str:
    """The separator that most lines have. Spaces count last, since titles have them too."""
    sample = list(islice(filter(str.strip, lines), SAMPLE))
    votes: Counter[str] = Counter()
    for line in sample:
        bare = QUOTED.sub("x", line[:1000]).replace(",\t", ",").replace(";\t", ";").strip()
        words = [word for word in bare.split() if "," in word]
        decimal_commas = " " in bare and all(map(_WITH_DECIMAL_COMMA.fullmatch, words))
        votes.update([x for x in ("\t;" if decimal_commas else "\t;,") if x in bare][:1])
    best = max("\t;,", key=votes.__getitem__)
    return best if 3 * votes[best] > len(sample) else " "


def split(path: str | Path, lines: Sequence[str], separator: str, first: int = 1) -> Iterator[Row]:
    """`first` is the number of the first of these lines."""
    tidied = (x.replace("\t", " ") for x in lines) if separator != "\t" else lines
    # Only a quote that is never closed takes in the extra line.
    ended = (x + "\n" for x in chain(tidied, [""]))
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    line = first
    try:
        for raw in reader:
            if raw and reader.line_num > len(lines):
                raise error_at(path, line, len(raw), "the quote that opens here is never closed")
            fields = list(map(str.strip if "".join(raw).isascii() else tidy, raw))
            while fields and not fields[-1]:
                fields.pop()
            if fields:
                yield Row(line, fields)
            line = reader.line_num + first
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}; is a quote left open?") from None


def tidy(field: str) -> str:
    """Pasted text has spaces that look like any other."""
    return field.replace("\xa0", " ").strip()
