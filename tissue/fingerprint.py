"""A digest of an object that is the same in every process, as a pickle's is not."""

from __future__ import annotations

import copyreg
import dis
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from numba.core.dispatcher import Dispatcher

CACHED_FUNCTION: Any = type(cache(int))


class Fingerprint:
    """Follows the functions and classes of the modules `inside` into all that they use.

    Others count by name alone. `modules` gathers their homes, and what the functions import.
    """

    def __init__(
        self, value: Any, inside: frozenset[str] = frozenset(), skipping: Iterable[Any] = ()
    ) -> None:
        self.modules: set[str] = set()
        self._inside = inside
        self._seen: dict[int, tuple[Any, bytes]] = {}  # with each object, so its id stays its own
        self._seen |= {id(each): (each, b"skipped") for each in skipping}
        self.digest = self._of(value).hex()

    def _of(self, value: Any) -> bytes:
        if isinstance(value, int | float | complex | str | None) or value is ...:
            value = repr(value).encode()
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"within itself"
            digests = [self._of(part) for part in self._parts(value)]
            unordered = isinstance(value, set | frozenset)
            self._seen[id(value)] = (
                value,
                self._of(b"".join(sorted(digests) if unordered else digests)),
            )
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        value = value.py_func if isinstance(value, Dispatcher) else value
        value = value.__wrapped__ if isinstance(value, CACHED_FUNCTION) else value
        if isinstance(value, list | tuple | set | frozenset):
            return [type(value).__name__, *value]
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, np.ndarray):
            items = value.tolist() if value.dtype.hasobject else value.tobytes()
            return [value.shape, str(value.dtype), items]
        if isinstance(value, pd.DataFrame | pd.Series):  # whose insides change as they are read
            return [value.to_numpy(), *(axis.to_numpy() for axis in value.axes)]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return [value.__name__]
        if isinstance(value, FunctionType | type):
            if value.__module__ not in self._inside:
                self.modules.add(value.__module__)
                return [value.__module__, value.__qualname__]
            return _of_class(value) if isinstance(value, type) else self._of_function(value)
        if isinstance(value, property | cached_property | staticmethod | classmethod):
            return [getattr(value, name, None) for name in ("fget", "func", "__func__")]
        return _of_instance(value)

    def _of_function(self, function: FunctionType) -> list[Any]:
        steps = _instructions(function.__code__)
        self.modules.update(x.argval for x in steps if x.opname == "IMPORT_NAME")
        names = names_used(function.__code__, "LOAD_", "GLOBAL NAME")
        used = [function.__globals__.get(x) for x in names if x != "__file__"]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                used.append(cell.cell_contents)
        return [function.__code__, function.__defaults__, function.__kwdefaults__, used]


@lru_cache(maxsize=4096)
def names_used(code: CodeType, how: str, outside: str = "GLOBAL NAME DEREF") -> tuple[str, ...]:
    """The variables of these scopes that code reads (``"LOAD_"``) or assigns (``"STORE_"``)."""
    wanted = [how + scope for scope in outside.split()]
    return tuple(dict.fromkeys(x.argval for x in _instructions(code) if x.opname in wanted))


def global_names(code: CodeType) -> list[str]:
    used = (x for how in ("LOAD_", "STORE_") for x in names_used(code, how, "GLOBAL NAME"))
    return list(dict.fromkeys(used))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _of_class(kind: type) -> list[Any]:
    members = vars(kind).items()
    own = [x for x in members if not x[0].startswith("__") or isinstance(x[1], FunctionType)]
    return [kind.__name__, kind.__bases__, *own]


def _of_instance(value: Any) -> list[Any]:
    """What pickling would keep, less what the object has only worked out since it was made."""
    kind = type(value)
    reduce = copyreg.dispatch_table.get(kind, lambda x: object.__reduce_ex__(x, 4))
    try:
        recipe = reduce(value)
    except TypeError:  # if it matters, pickling will say so
        return [kind]
    if isinstance(recipe, str):
        return [recipe]
    parts = [list(x) if isinstance(x, Iterator) else x for x in recipe]
    if len(parts) > 2 and isinstance(state := parts[2], dict):
        cached = [x for x in state if isinstance(getattr(kind, str(x), None), cached_property)]
        parts[2] = {x: each for x, each in state.items() if x not in cached}
    return parts
