"""From fields to numbers. What a point or a comma means is decided for a whole table."""

import re
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

NUMBER = re.compile(r"[-+−]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+−]?[0-9]+)?")
MISSING = re.compile(r"|-|na|<na>|#?n/a|#nv|nan|null|none", re.IGNORECASE)
_FAILED = re.compile(r"[-+]?inf|#+|#[A-Z/0]+[!?]", re.IGNORECASE)  # as with #DIV/0!
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[-+−]?\d{1,3}(?:[.,'\s]\d{3})+(?:[.,]\d+)?")
_REMEDY = "save the numbers with one decimal mark and no thousands separator"


def is_value(field: str) -> bool:
    """Whether this is a number, or what a program writes in the place of one."""
    return bool(field) and any(x.fullmatch(field) for x in (NUMBER, MISSING, _FAILED))


def mostly_words(fields: Sequence[str]) -> bool:
    given = [x for x in fields if not MISSING.fullmatch(x)]
    return 2 * sum(is_value(x) or bool(_GROUPED.fullmatch(x)) for x in given) < len(given)


class Numbers:
    """Reads the numbers of one table. On leaving the ``with``, refuses a mark that is in doubt.

    1,200 alone could be either of two numbers, but not if the table also has 0,5. A point is in
    such doubt only where semicolons suggest decimal commas, or among `counts`, which are whole.
    """

    def __init__(self, separator: str = "", *, counts: bool = False) -> None:
        self._counts = counts
        self._doubtful = ",." if counts or separator == ";" else ","
        self._first: tuple[str, str, str] | None = None  # the mark, its place and its field
        self._is_decimal = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error or self._is_decimal or not self._first:
            return
        mark, place, field = self._first
        if mark in self._doubtful:
            raise ValueError(
                f"{place}: {mark!r} in {field!r} could mark decimals or thousands; save the "
                "numbers with no thousands separator, and with more or fewer than three decimals"
            )

    def one(self, field: str, place: str) -> float:
        return float(self.read([field], lambda _: place)[0])

    def read(self, fields: Sequence[str], place_of: Callable[[int], str]) -> np.ndarray:
        """Finite numbers. `place_of` says where one of the fields is, for a message."""
        text, values = "\0".join(fields), np.empty(len(fields))
        # NumPy, like Python, would read 1_25 as 125.
        plain = text.replace(",", ".").replace("−", "-").replace("_", "?").split("\0")
        try:
            values[:] = plain[: len(fields)]
        except ValueError:
            values[:] = [x if NUMBER.fullmatch(x) else "nan" for x in plain[: len(fields)]]
        if not np.isfinite(values).all():
            k = int(np.isfinite(values).argmin())
            raise ValueError(f"{place_of(k)}: {self._complaint(fields[k])}")
        for mark in ".,":
            if mark in text:
                self._note(mark, fields, place_of)
        return values

    def _complaint(self, field: str) -> str:
        found = repr(field[:40]) if field else "an empty cell"
        cause = f"{found} is {'no count' if self._counts else 'not a finite number'}"
        if _GROUPED.fullmatch(field):
            return f"{cause}; {_REMEDY}"
        return f"{cause}; write 0 where nothing was counted" if self._counts else cause

    def _note(self, mark: str, fields: Sequence[str], place_of: Callable[[int], str]) -> None:
        if not self._first or self._first[0] != mark:
            k = next(k for k, field in enumerate(fields) if mark in field)
            if self._first:
                _, place, earlier = self._first
                raise ValueError(
                    f"{place_of(k)}: {fields[k]!r} is at odds with {earlier!r} ({place}); {_REMEDY}"
                )
            self._first = mark, place_of(k), fields[k]
        self._is_decimal = self._is_decimal or not all(
            _THOUSANDS.fullmatch(field) for field in fields if mark in field
        )
