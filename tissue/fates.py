"""Fates that users name, each by a test of a cell's levels."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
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

    def levels_of(name: str) -> np.ndarray:
        if name not in rows:
            raise AttributeError(f"in a fate's test: {checks.unknown('gene', name, rows)}")
        return state[rows[name]]

    result = np.zeros(state.shape[1:], dtype=np.int16)
    if result.size == 1:  # as in a loop over cells
        with np.errstate(all="ignore"):
            x = _Levels(lambda name: levels_of(name).flat[0])
            result += next((k for k, test in enumerate(tests.values(), 1) if test(x)), 0)
        return result
    for code, test in reversed(list(enumerate(tests.values(), 1))):
        np.copyto(result, code, where=passing(test, levels_of, result.shape))
    return result


@np.errstate(all="ignore")
def passing(
    test: Callable[[Any], Any], levels_of: Callable[[str], np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    """Whether each cell passes a test that is written for one."""
    levels_of = cache(levels_of)
    with suppress(TypeError, ValueError, AttributeError):
        passed = test(_Levels(lambda name: _EachCell(levels_of(name))))
        values = passed._values if isinstance(passed, _EachCell) else bool(passed)
        return np.broadcast_to(np.asarray(values, dtype=bool), shape)
    # It has `and` or `if`, or a sum that would pool all cells.
    cells = (_Levels(lambda name, cell=cell: levels_of(name)[cell]) for cell in np.ndindex(shape))  # type: ignore[misc]
    return np.array([test(x) for x in cells], dtype=bool).reshape(shape)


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

    __slots__ = ("_read",)

    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read = read

    def __getattr__(self, name: str) -> Any:
        return self._read(name)

    __getitem__ = __getattr__
