"""Fates that users name, each by a test of a cell's levels."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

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
    with suppress(TypeError, ValueError, AttributeError):
        passed = test(_Levels(rows, state))
        return passed._values if isinstance(passed, _EachCell) else bool(passed)
    # It is written for one cell: with `and` or `if`, or with a sum that would pool all cells.
    cells = state.reshape(len(state), -1).T
    return np.reshape([test(_Levels(rows, x)) for x in cells], state.shape[1:])


class _EachCell(NDArrayOperatorsMixin):
    """A level in many cells. It allows only what means the same for each of them alone."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = values

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = [x._values if isinstance(x, _EachCell) else np.reshape(x, ()) for x in inputs]
        if method != "__call__" or options or ufunc.signature or ufunc.nout > 1:
            return NotImplemented
        return _EachCell(ufunc(*plain))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("this is not one cell's level")

    __bool__ = __array__


class _Levels:
    """The `x` that a test sees: ``x.name``, or ``x["name"]``."""

    __slots__ = ("_rows", "_state")

    def __init__(self, rows: Mapping[str, int], state: np.ndarray) -> None:
        self._rows, self._state = rows, state

    def __getattr__(self, name: str) -> Any:
        if name not in self._rows:
            raise AttributeError(f"in a fate's test: {checks.unknown('gene', name, self._rows)}")
        level = self._state[self._rows[name]]
        return _EachCell(level) if np.ndim(level) else level

    __getitem__ = __getattr__
