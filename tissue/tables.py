"""Delimited text, as people and spreadsheets save it. It is read and written here alone."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tissue.drafts import replacing

MAX_BYTES = 250_000_000  # also after decompression; 18,000 genes × 300 types take 40 to 110 MB
MAX_LINES = 2_000_000
MAX_LINE_LENGTH = 5_000_000
_SAMPLE = 200  # so many rows decide the separator and the header

NUMBER = re.compile(r"[-+−]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+−]?[0-9]+)?")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
MISSING = re.compile(r"|-|na|#?n/a|nan|null|none|[-+]?inf", re.IGNORECASE)
THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SPECIAL = re.compile(r'[,\t"\r\n]')
_FORMULA = re.compile(r"'*[-=+@\t\r]")
_SYNONYMS = {
    "barcode": "cell",
    "cell_type": "label",
    "type": "label",
    "from": "source",
    "regulator": "source",
    "to": "target",
    "triggers": "trigger",
}
_CORNERS = ("", "gene", "genes", "symbol", "name")
SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
GROUPED = re.compile(r"[-+−]?\d{1,3}(?:[.,'\s]\d{3})+(?:[.,]\d+)?")
_MONTH = "(?:Jan|Feb|Mar|Mär|Mrz|Apr|Jun|Aug|Sep|Oct|Okt|Nov|Dec|Dez)"
DATE = re.compile(
    rf"\d\d?[-./ ]+(?i:{_MONTH}[a-z]*)\.?(?:[-./ ]+\d+)?"  # 1-Mar
    rf"|{_MONTH}[-. ]+\d\d"  # Mar-01; but sep-1 and Oct-4 are genes
    r"|\d{1,4}([-./])\d\d?\1\d{1,4}(?:[ T][\d:]+)?"  # 2024-03-01
    r"|\d[.,]\d+E\+\d+"  # 2.31E+19, which was 2310009E13
    r"|[34]\d{4}"  # days since 1900
)


class Row(NamedTuple):
    line: int
    fields: list[str]


def read_rows(path: str | Path) -> list[Row]:
    """Each row that is not empty, with the line on which it starts.

    Fields are separated by tabs, semicolons, commas or spaces, whichever the file uses. They come
    without quotes or surrounding spaces, and empty ones at the end of a row are dropped.
    """
    lines = read_lines(path)
    return list(split(path, lines, separator_of(lines)))


def read_table(path: str | Path) -> pd.DataFrame:
    """Finite numbers, labelled by the first column and the header. Labels are always text."""
    lines = read_lines(path)
    separator = separator_of(lines)
    rows = split(path, lines, separator)
    top = list(islice(rows, _SAMPLE))
    header, width = find_header(path, top)
    corner, *columns = [""] * (width - len(header.fields)) + header.fields
    shift = len(header.fields) - len(columns) + 1
    _check_labels(path, columns, [(header.line, k + shift) for k in range(len(columns))])

    places, labels, texts = [], [], []
    for line, fields in chain(top[top.index(header) + 1 :], rows):
        # One string for a row takes an eighth of the memory of its fields.
        text = "\0".join(fields[1:])
        if len(fields) != width:
            raise error_at(
                path,
                (line, min(len(fields), width) + 1),
                f"the row has {len(fields) - 1} value(s) after {fields[0][:40]!r}, but the header "
                f"on line {header.line} names {len(columns)} column(s)",
            )
        places.append((line, 1))
        labels.append(fields[0])
        texts.append(text)
    if not texts:
        raise error_at(path, (header.line, 1), "there are no rows under this header")
    values = _numbers(path, [line for line, _ in places], texts, separator)
    _check_labels(path, labels, places)
    index = pd.Index(map(from_text, labels), name=corner or None)
    return pd.DataFrame(values, index, list(map(from_text, columns)), copy=False)


def read_records(
    table: pd.DataFrame | str | Path, needed: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[tuple[str, dict[str, str]]]:
    """The text under some headings of a file or a DataFrame: for each row, where it is and what.

    The first of `optional` matters enough that another column must not be mistaken for its absence.
    """
    if isinstance(table, pd.DataFrame):
        name, texts = "the table", table.convert_dtypes().astype("string").fillna("").to_numpy()
        rows = [(name, list(map(str, table.columns)))]
        rows += [
            (f"row {label!r}", x) for label, x in zip(table.index, texts.tolist(), strict=True)
        ]
    else:
        name, rows = str(table), [(f"{table}, line {line}", x) for line, x in read_rows(table)]
    headings: list[str] = []
    for place, fields in rows:
        if not headings:
            words = [_SYNONYMS.get(x, x) for x in (each.strip().casefold() for each in fields)]
            headings = words if set(needed) <= set(words) else []
            others = [x for x in headings if x not in (*needed, *optional, "", "unnamed: 0")]
            if others and optional and optional[0] not in headings:
                raise ValueError(
                    f"{place} has the column {others[0]!r}, and none called {optional[0]!r}; "
                    f"rename it if that is what it holds, or else add an empty {optional[0]!r}"
                )
        elif len(fields) > len(headings):
            raise ValueError(
                f"{place} has {len(fields)} fields, but the header has {len(headings)}"
            )
        elif any(fields):
            given = dict(zip(headings, map(str.strip, fields), strict=False))
            for heading in (x for x in needed if not given.get(x)):
                raise ValueError(f"{place} has no {heading}")
            yield place, {heading: given.get(heading, "") for heading in (*needed, *optional)}
    if not headings:
        raise ValueError(f"{name} needs a header with the columns {', '.join(needed)}")


def read_columns(
    path: str | Path,
    numeric: Callable[[Sequence[str]], list[int]],
    missing: Callable[[str, Sequence[str]], str],
) -> pd.DataFrame:
    """A table whose header is the first row in which `numeric` finds the columns of numbers.

    Other columns hold whole numbers or text. `missing` words the error if there is no such row.
    """
    lines = read_lines(path)
    separator = separator_of(lines)
    rows = list(split(path, lines, separator))
    start = next((k for k, row in enumerate(rows[:_SAMPLE]) if numeric(row.fields)), None)
    if start is None:
        raise ValueError(missing(str(path), max((x.fields for x in rows[:5]), key=len, default=[])))
    header, *rows = rows[start:]
    if not rows:
        raise error_at(path, (header.line, 1), "there are no rows under this header")
    # R writes no heading over the names of rows.
    unnamed = all(len(row.fields) == len(header.fields) + 1 for row in rows)
    headings = [""] * unnamed + header.fields
    for line, fields in rows:
        if len(fields) > len(headings):
            cause = f"the row has {len(fields)} fields, but the header has {len(headings)}"
            raise error_at(path, (line, len(fields)), cause)
        if fields[0].casefold() in SUMMARIES:
            cause = f"{fields[0]!r} looks like a summary of the data; delete it"
            raise error_at(path, (line, 1), cause)
        fields += [""] * (len(headings) - len(fields))
    places, chosen = [row.line for row in rows], numeric(headings)
    columns = []
    for k, texts in enumerate(zip(*(row.fields for row in rows), strict=True)):
        if k in chosen:
            columns.append(_numbers(path, places, texts, separator, first_column=k + 1)[:, 0])
        elif all(map(_WHOLE.fullmatch, texts)):
            columns.append(np.array([int(text) for text in texts]))
        else:
            columns.append(np.array([text or None for text in texts], dtype=object))
    return pd.DataFrame(dict(enumerate(columns))).set_axis(headings, axis=1)


def number(place: str, text: str) -> float:
    """One field, with a decimal point or comma."""
    if not NUMBER.fullmatch(text):
        raise ValueError(f"{place}: {text[:40]!r} is not a finite number")
    if "," in text and THOUSANDS.fullmatch(text):
        raise ValueError(f"{place}: the comma in {text!r} could mark decimals or thousands")
    return float(text.replace(",", ".").replace("−", "-"))


def read_numbers(path: str | Path) -> np.ndarray:
    """Rows × columns of finite numbers, from a file without labels."""
    lines = read_lines(path)
    separator = separator_of(lines)
    rows = list(split(path, lines, separator))
    if not rows:
        raise ValueError(f"{path} is empty")
    for line, fields in (row for row in rows if len(row.fields) != len(rows[0].fields)):
        cause = (
            f"the row has {len(fields)} value(s), but line {rows[0].line} has {len(rows[0].fields)}"
        )
        raise error_at(path, (line, len(fields)), cause)
    texts = ["\0".join(row.fields) for row in rows]
    return _numbers(path, [row.line for row in rows], texts, separator, first_column=1)


def write_table(path: Path, parts: Iterable[pd.DataFrame], *, index: bool = True) -> None:
    """Write consecutive rows, with commas for ``.csv`` and else with tabs."""
    mark = "," if path.suffix == ".csv" else "\t"
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=mark, lineterminator="\n")
        for number, part in enumerate(parts):
            if not number:
                writer.writerow(map(as_text, [part.index.name or ""] * index + list(part.columns)))
            if index and all(kind == np.float64 for kind in part.dtypes):  # 5 times as quick
                numbers = f"{mark}%.8g" * part.shape[1] + "\n"
                for label, row in zip(part.index, part.to_numpy(), strict=True):
                    name = str(_field(label))
                    quoted = '"' + name.replace('"', '""') + '"' if _SPECIAL.search(name) else name
                    file.write(quoted + numbers % tuple(row.tolist()))
            else:
                writer.writerows(map(_field, row) for row in part.itertuples(index, None))


def _field(value: object) -> object:
    return f"{value:.8g}" if isinstance(value, float) else as_text(value)


def as_text(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which reading removes."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_text(field: str) -> str:
    return field.removeprefix("'") if _FORMULA.match(field) else field


def error_at(path: str | Path, place: tuple[int, int], cause: str) -> ValueError:
    return ValueError(f"{path}, line {place[0]}, column {place[1]}: {cause}")


def read_lines(path: str | Path, allowance: int = 1) -> list[str]:
    return list(each_line(path, allowance))


def each_line(path: str | Path, allowance: int = 1) -> Iterator[str]:
    """`allowance` multiplies the limits on bytes and lines."""
    file, n_bytes = Path(path).expanduser(), 0
    opened: Any = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        # As Latin-1 a character is a byte, so lines can be found and measured before decoding.
        with opened(file, "rt", encoding="latin-1") as stream:
            for number, line in enumerate(
                iter(lambda: stream.readline(MAX_LINE_LENGTH + 1), ""), 1
            ):
                n_bytes, line = n_bytes + len(line), line.removesuffix("\n")
                if n_bytes > MAX_BYTES * allowance:
                    limit = f"{MAX_BYTES * allowance / 1e6:,g} MB"
                    raise ValueError(f"{path} holds more than the limit of {limit} of text")
                if number > MAX_LINES * allowance:
                    raise ValueError(f"{path} has more than the limit of {number - 1:,} lines")
                yield _decoded(path, number, line) + "\n"
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def _decoded(path: str | Path, number: int, line: str) -> str:
    if number == 1 and line.startswith(("PK\3\4", "\xd0\xcf\x11\xe0")):
        raise ValueError(f"{path} is an Excel workbook or an archive; save the table as CSV UTF-8")
    if len(line) > MAX_LINE_LENGTH:
        raise ValueError(f"{path}, line {number} is over {MAX_LINE_LENGTH:,} bytes, the limit")
    try:
        # NUL is valid UTF-8, but only UTF-16 and binary files have it.
        return line.replace("\0", "\xff").encode("latin-1").decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path}, line {number}, byte {error.start + 1}: this is not UTF-8 text; save the "
            "table as CSV UTF-8, and if it is gzipped, end its name with .gz"
        ) from None


def separator_of(lines: Sequence[str]) -> str:
    """The separator that most lines have. Spaces count last, since titles have them too."""
    sample = list(islice(filter(str.strip, lines), _SAMPLE))
    votes: Counter[str] = Counter()
    for line in sample:
        bare = re.sub(r'"[^"]*"', "x", line[:1000]).replace(",\t", ",").replace(";\t", ";").strip()
        words = [word for word in bare.split() if "," in word]
        decimal_commas = " " in bare and all(map(NUMBER.fullmatch, words))
        votes.update([x for x in ("\t;" if decimal_commas else "\t;,") if x in bare][:1])
    best = max("\t;,", key=votes.__getitem__)
    return best if 3 * votes[best] > len(sample) else " "


def split(path: str | Path, lines: Sequence[str], separator: str, first: int = 1) -> Iterator[Row]:
    tidied = (x.replace("\t", " ") for x in lines) if separator != "\t" else lines
    # Only a quote that is never closed takes in the extra line.
    reader = csv.reader(chain(tidied, ["\n"]), delimiter=separator, skipinitialspace=True)
    line = first
    try:
        for raw in reader:
            if raw and reader.line_num > len(lines):
                raise error_at(path, (line, len(raw)), "the quote that opens here is never closed")
            fields = list(map(str.strip, raw))
            while fields and not fields[-1]:
                fields.pop()
            if fields:
                yield Row(line, fields)
            line = reader.line_num + first
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}; is a quote left open?") from None


def _has_values(row: Row) -> bool:
    return any(NUMBER.fullmatch(x) or (x and MISSING.fullmatch(x)) for x in row.fields[1:])


def find_header(
    path: str | Path, top: Sequence[Row], is_corner: Callable[[str], bool] = _CORNERS.__contains__
) -> tuple[Row, int]:
    """The header, and the number of fields in each row under it."""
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

    corner, short = header.fields[0].casefold(), len(header.fields) < width
    numbered = all(map(NUMBER.fullmatch, header.fields[1:])) and len(header.fields) > 1
    if numbered and not (NUMBER.fullmatch(corner) if short else is_corner(corner)):
        raise error_at(
            path,
            (header.line, 2),
            f"a header that names the {width - 1} column(s) is needed above this row; if these "
            "numbers are the names, leave the first cell empty",
        )
    if short and is_corner(corner):  # it has the labels' cell, so another name is what it lacks
        return header, width - 1
    return header, max(width, len(header.fields))


def _heads(upper: Row, lower: Row, width: int) -> bool:
    """Whether `upper` is likelier the header of `lower` than a title over it."""
    if _has_values(lower) and len(upper.fields) <= width:
        return lower.fields[0].casefold() not in _CORNERS
    return (
        upper.line + 1 == lower.line
        and len(lower.fields) <= len(upper.fields) <= width
        and not upper.fields[0].startswith("#")
        and lower.fields[0].casefold() not in _CORNERS[1:]
    )


def _numbers(
    path: str | Path,
    lines: Sequence[int],
    texts: Sequence[str],
    separator: str,
    first_column: int = 2,
) -> np.ndarray:
    def fields_with(mark: str) -> Iterator[tuple[tuple[int, int], str]]:
        for line, text in zip(lines, texts, strict=True):
            for column, field in enumerate(text.split("\0") if mark in text else (), first_column):
                if mark in field:
                    yield (line, column), field

    remedy = "save the numbers with one decimal mark and no thousands separator"
    values = np.empty((len(texts), texts[0].count("\0") + 1))
    for line, text, out in zip(lines, texts, values, strict=True):
        plain = text.replace(",", ".").replace("−", "-").replace("_", "?").split("\0")
        try:
            out[:] = plain
        except ValueError:
            out[:] = [x if NUMBER.fullmatch(x) else "nan" for x in plain]
        if not np.isfinite(out).all():
            column = int(np.isfinite(out).argmin())
            field = text.split("\0")[column]
            found = repr(field[:40]) if field else "an empty cell"
            advice = f"; {remedy}" if GROUPED.fullmatch(field) else ""
            raise error_at(
                path, (line, column + first_column), f"{found} is not a finite number{advice}"
            )

    comma, point = next(fields_with(","), None), next(fields_with("."), None)
    if comma and point:
        (line, _), earlier = min(comma, point)
        place, field = max(comma, point)
        raise error_at(
            path, place, f"{field!r} is at odds with {earlier!r} on line {line}; {remedy}"
        )
    # Where decimals have commas, as semicolons suggest, a point separates thousands.
    mark, doubtful = (",", comma) if comma else (".", point if separator == ";" else None)
    if doubtful and all(THOUSANDS.fullmatch(field) for _, field in fields_with(mark)):
        raise error_at(
            path,
            doubtful[0],
            f"{mark!r} in {doubtful[1]!r} could mark decimals or thousands; save the numbers with "
            "no thousands separator, and with more or fewer than three decimals",
        )
    return values


def _check_labels(
    path: str | Path, labels: Sequence[str], places: Sequence[tuple[int, int]]
) -> None:
    # Among numbers or dates, one more is no sign of damage.
    names = 2 * sum(not (DATE.fullmatch(x) or x.isdigit()) for x in labels) >= len(labels)
    seen: dict[str, tuple[int, int]] = {}
    for label, place in zip(labels, places, strict=True):
        if not label:
            raise error_at(
                path, place, "the label is empty; fill it in, or delete the row or column"
            )
        if label.casefold() in SUMMARIES:
            raise error_at(path, place, f"{label!r} looks like a summary of the data; delete it")
        if names and DATE.fullmatch(label):
            raise error_at(
                path,
                place,
                f"{label!r} looks like a gene name that a spreadsheet turned into a date or a "
                "number (March1 into 1-Mar); restore it, and import the names as text",
            )
        if label in seen:
            line, column = seen[label]
            raise error_at(path, place, f"{label!r} is also at line {line}, column {column}")
        seen[label] = place
