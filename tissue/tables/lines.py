"""From a file to its lines of text, within limits on its size."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

MAX_BYTES = 250_000_000  # also after decompression; 18,000 genes × 300 types take 40 to 110 MB
MAX_LINES = 2_000_000
MAX_LINE_LENGTH = 5_000_000
MAX_EXPANSION = 600  # gzip packs sparse counts about 50-fold, and mere repetition 1,000-fold
_CHUNK = 1 << 20
_PROBE = 1 << 15

# NUL is valid UTF-8, but only UTF-16 and binary files have it. Other bytes arrive as surrogates.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_WORKBOOKS = ("PK\3\4", "\udcd0\udccf\x11\udce0")


def place(path: str | Path, line: int, column: int) -> str:
    return f"{path}, line {line}, column {column}"


def error_at(path: str | Path, line: int, column: int, cause: str) -> ValueError:
    return ValueError(f"{place(path, line, column)}: {cause}")


def read_lines(path: str | Path, allowance: int = 1) -> list[str]:
    return list(each_line(path, allowance))


def each_line(path: str | Path, allowance: int = 1) -> Iterator[str]:
    """Without their line ends. `allowance` multiplies the limits on bytes and on lines."""
    # Each line takes time even if it is empty, so that limit rises no more than fivefold.
    n_lines, most, rest = 0, MAX_LINES * min(allowance, 5), ""
    for chunk in _chunks(path, MAX_BYTES * allowance):
        *lines, rest = (rest + chunk).split("\n")
        if n_lines + len(lines) > most:
            raise ValueError(f"{path} has more than the limit of {most:,} lines")
        for number, line in enumerate(lines, n_lines + 1):
            yield _checked(path, number, line)
        n_lines += len(lines)
        _checked(path, n_lines + 1, rest)  # a line that never ends must not fill the memory
    if rest:
        yield _checked(path, n_lines + 1, rest)


def _chunks(path: str | Path, limit: int) -> Iterator[str]:
    file = Path(path).expanduser()
    opened: Any = gzip.open if file.suffix.lower() == ".gz" else open
    too_large = ValueError(f"{path} holds more than the limit of {limit / 1e6:,g} MB of text")
    try:
        if opened is gzip.open:
            _require_modest_expansion(file)
        elif file.stat().st_size > limit:
            raise too_large
        with opened(file, "rt", encoding="utf-8-sig", errors="surrogateescape") as stream:
            while chunk := stream.read(_CHUNK):
                if (limit := limit - len(chunk)) < 0:
                    raise too_large
                yield chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def _require_modest_expansion(file: Path) -> None:
    """Parsing up to the limit on bytes could take many minutes, and the start tells at once."""
    with file.open("rb") as stream, suppress(EOFError):
        most = MAX_EXPANSION * _PROBE
        if len(gzip.GzipFile(fileobj=io.BytesIO(stream.read(_PROBE))).read(most)) == most:
            raise ValueError(
                f"{file} unpacks to over {MAX_EXPANSION} times its size, the limit; if it is a "
                "table, unpack it first"
            )


def _checked(path: str | Path, number: int, line: str) -> str:
    if len(line) > MAX_LINE_LENGTH:
        raise ValueError(f"{path}, line {number} is over {MAX_LINE_LENGTH:,} characters, the limit")
    if line.isascii() and "\0" not in line:
        return line
    if number == 1 and line.startswith(_WORKBOOKS):
        raise ValueError(f"{path} is an Excel workbook or an archive; save the table as CSV UTF-8")
    if fault := _NOT_TEXT.search(line):
        raise ValueError(
            f"{path}, line {number}, byte {len(line[: fault.start()].encode()) + 1}: this is not "
            "UTF-8 text; save the table as CSV UTF-8, and if it is gzipped, end its name with .gz"
        )
    # Joined files have a byte-order mark each, and macOS may write é as e and an accent.
    return unicodedata.normalize("NFC", line.removeprefix("\ufeff"))
