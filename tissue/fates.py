"""Fates that users name, each by a test of a cell's levels."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from tissue import checks

Tests = Mapping[str, Callable[[Any], Any]]


def checked(tests: Any) -> Tests:
    if not isinstance(tests, Mapping) or not all(map(callable, tests.values())):
        raise TypeError("fates must map names to tests, as {'on': lambda x: x.gene > 0.5} does")
    return dict(tests)


def codes(tests: Tests, rows: Mapping[str, int], state: np.ndarray) -> np.ndarray:
    """From variables × any shape: 1 plus the place of the first test that passes, or else 0."""
    result = np.zeros(state.shape[1:], dtype=np.int16)
    for code, test in reversed(list(enumerate(tests.values(), 1))):
        with np.errstate(all="ignore"):
            np.copyto(result, code, where=np.asarray(_passes(test, rows, state), dtype=bool))
    return result


def _passes(test: Callable[[Any], Any], rows: Mapping[str, int], state: np.ndarray) -> Any:
    levels = _Levels(rows, state)
    with suppress(TypeError, ValueError):
        passed = test(levels)
        if np.shape(passed) == state.shape[1:] or not levels._read:
            return passed
    # It is written for one cell: with `and` or `if`, or with a mean that pooled all cells.
    cells = state.reshape(len(state), -1).T
    return np.reshape([test(_Levels(rows, x)) for x in cells], state.shape[1:])


class _Levels:
    """The `x` that a test sees: ``x.name``, or ``x["name"]``."""

    __slots__ = ("_read", "_rows", "_state")

    def __init__(self, rows: Mapping[str, int], state: np.ndarray) -> None:
        self._rows, self._state, self._read = rows, state, False

    def __getattr__(self, name: str) -> Any:
        if name not in self._rows:
            raise AttributeError(f"in a fate's test: {checks.unknown('gene', name, self._rows)}")
        self._read = True
        return self._state[self._rows[name]]

    __getitem__ = __getattr__
