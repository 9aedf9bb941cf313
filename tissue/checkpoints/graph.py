"""All that a tissue reaches, as plain data and arrays, and back again.

A node is [kind, address, parts]. The address is the path by which the object was first reached when
the run began, or None if it is younger. Running the script again gives the same addresses, so such
an object is given its later content in place, and whatever shares it still does.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from tissue.checkpoints import foreign
from tissue.checkpoints.parts import (
    BUILT_IN,
    GRAPHS,
    KINDS,
    STATE_MODULES,
    Parts,
    is_harmless,
    is_ours,
    kind_of,
)
from tissue.lattice import Lattice
from tissue.regulator import Regulator

_PLAIN = {type(None), bool, int, float, str}
_UNCHANGING = (Regulator, Lattice, CodeType, pd.Index)
_BOUND = ("method", "partial")
_DEEPEST = 150  # decoding takes four of Python's thousand frames for each level


class UnsavableError(TypeError):
    pass


def _is_numbers(value: Any) -> bool:
    return type(value) is np.ndarray and not value.dtype.hasobject


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in KINDS["code"].split(code).values():
        yield from _codes(inner)


class Beginning:
    """The objects that `root` reaches now, by address."""

    def __init__(self, root: Any) -> None:
        self.objects: dict[str, Any] = {}
        self.addresses: dict[int, str] = {}
        self.homes: dict[int, dict[str, Any]] = {}  # the globals of each piece of code
        self.digests: dict[int, str | None] = {}  # of what is not taken apart, and might change
        stack = [("", root)]
        while stack:
            address, value = stack.pop()
            if type(value) in _PLAIN or id(value) in self.addresses:
                continue
            self.objects[address], self.addresses[id(value)] = value, address
            if _is_numbers(value) or isinstance(value, Lattice | pd.Index):
                continue
            if (kind := kind_of(value)) and not foreign.plain_graph_digest(value):
                parts = KINDS[kind].split(value).items()
                stack += reversed(
                    [(f"{address}/{x}", part) for x, part in parts if type(part) not in _PLAIN]
                )
            else:
                self.digests[id(value)] = foreign.digest_of(value)
                stack += [(f"{address}/class", type(value))] if kind else []
            if isinstance(value, FunctionType):
                self.homes |= {id(code): value.__globals__ for code in _codes(value.__code__)}


class Encoder:
    """Without a `beginning`, the nodes are for a copy in memory.

    What that cannot make is in `shared`, each with what it is called. So are the regulators, but
    for those whose ids are in `apart`.
    """

    def __init__(
        self, root: Any, beginning: Beginning | None = None, apart: Collection[int] = ()
    ) -> None:
        self.nodes: list[Any] = []
        self.arrays: list[np.ndarray] = []
        self.shared: list[tuple[Any, str]] = []
        self.homes: dict[int, dict[str, Any]] = {}
        self.objects: dict[int, Any] = {}  # kept, so that each id stays its own
        self._beginning, self._apart, self._depth = beginning, apart, 0
        self._places: dict[int, int] = {}
        self._encode(root, "the tissue")
        self._join_views()

    def _encode(self, value: Any, called: str) -> Any:
        if type(value) in _PLAIN:
            return value
        if id(value) not in self._places:
            if self._depth == _DEEPEST:
                raise UnsavableError(f"{called} holds objects that are nested over {_DEEPEST} deep")
            place = self._places[id(value)] = len(self.nodes)
            self.objects[id(value)] = value
            self.nodes.append(None)
            self._depth += 1
            self.nodes[place] = self._node(value, called)
            self._depth -= 1
        return [self._places[id(value)]]

    def _node(self, value: Any, called: str) -> list[Any]:
        address = self._beginning.addresses.get(id(value)) if self._beginning else None
        if _is_numbers(value):
            return ["array", address, None]
        if isinstance(value, type) and _can_be_named(value):
            return ["class", None, _name(value)]
        kind, unchanging = kind_of(value), isinstance(value, _UNCHANGING)
        if self._beginning is None:
            whole = kind in (None, "namespace") or unchanging or foreign.plain_graph_digest(value)
            if whole and id(value) not in self._apart:
                self.shared.append((value, called))
                return ["shared", None, len(self.shared) - 1]
        elif address is None:
            if kind in ("code", "namespace"):
                raise UnsavableError(f"{called} was defined or imported during the run")
            if kind in _BOUND and not is_harmless(value):
                kind = None
        elif unchanging or self._is_as_it_was(value, self._beginning.digests):
            return ["known", address, None]
        if kind is None:
            what = (value if isinstance(value, type) else type(value)).__name__
            raise UnsavableError(f"{called} holds a {what}, which cannot be saved")
        parts, names = KINDS[kind].split(value), {}
        if isinstance(value, FunctionType):
            self.homes[id(value.__code__)] = value.__globals__
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                self._encode(cell, f"{name!r} of {value.__name__}")
            names = {x: f"{x.lstrip('.')!r} of {value.__name__}" for x in parts}
        elif called == "the tissue" and "._memory" in parts:
            names = {"._memory": "tissue.memory"}
        return [
            kind,
            address,
            {x: self._encode(part, names.get(x, called)) for x, part in parts.items()},
        ]

    @staticmethod
    def _is_as_it_was(value: Any, digests: dict[int, str | None]) -> bool:
        kept = id(value) in digests and not foreign.is_used_up(value)
        return kept and digests[id(value)] == foreign.digest_of(value)

    def _join_views(self) -> None:
        """Store the arrays. Those that share memory must go on doing so."""
        families: dict[int, list[np.ndarray]] = {}
        for array in filter(_is_numbers, self.objects.values()):
            families.setdefault(id(_base(array)), []).append(array)
        for family in families.values():
            base = _base(family[0]) if len(family) > 1 else family[0]
            whole = self._encode(base, "")
            self.nodes[whole[0]][2] = len(self.arrays)
            self.arrays.append(base)
            for view in (x for x in family if x is not base):
                node = self.nodes[self._places[id(view)]]
                start = view.ctypes.data - base.ctypes.data
                node[::2] = "view", [whole, start, view.shape, view.strides]


def _base(array: np.ndarray) -> np.ndarray:
    base: Any = array.base
    usable = _is_numbers(base) and base.flags.forc and base.dtype == array.dtype
    return base if usable and array.flags.writeable and array.size else array


class Decoder:
    """It calls no function that the nodes name, and makes only our and the script's objects."""

    def __init__(
        self, nodes: list[Any], arrays: Any, known: Any, homes: dict[int, Any], *, in_place: bool
    ) -> None:
        self._nodes, self._arrays, self._known, self._homes = nodes, arrays, known, homes
        self._in_place = in_place
        self._made: dict[int, Any] = {}
        self._cells: list[tuple[Any, Parts]] = []
        self.root = self._decode([0])
        for cell, content in self._cells:  # which grows
            KINDS["cell"].fill(cell, self._parts(content))  # type: ignore[misc]
        for each in self._made.values():
            if is_ours(type(each)) and hasattr(each, "_restored"):
                each._restored()

    def _parts(self, content: Parts) -> Parts:
        return {name: self._decode(part) for name, part in content.items()}

    def _decode(self, reference: Any) -> Any:
        if not isinstance(reference, list):
            return reference
        if reference[0] not in self._made:
            value = self._object(reference[0], *self._nodes[reference[0]])
            self._made.setdefault(
                reference[0], value
            )  # a tuple may have been reached within itself
        return self._made[reference[0]]

    def _object(self, place: int, name: str, address: str | None, content: Any) -> Any:
        if name in ("known", "shared"):
            return self._known[content if address is None else address]
        if name == "class":
            return _class(content)
        own = self._known.get(address) if self._in_place else None
        if name == "array":
            return self._array(own, self._arrays[content])
        if name == "view":
            whole, start, shape, strides = content
            base = self._decode(whole)
            view = np.ndarray(shape, base.dtype, base.ravel("K"), start, strides)
            return self._array(own, view) if self._in_place else view
        kind = KINDS[name]
        if kind.fill is None:
            parts = self._parts(content)
            if name in _BOUND and kind_of(own) == name:
                return own
            made = kind.make(parts)
            if name in _BOUND and self._in_place and not is_harmless(made):
                raise ValueError(f"it names {made!r}, which is no part of a tissue")
            return made
        if own is None or kind_of(own) != name:
            first = {x: self._decode(content[x]) for x in kind.first if x in content}
            if place in self._made:  # by way of its class, whose methods may name it
                return self._made[place]
            own = kind.make(first | {"home": self._homes.get(id(first.get("code")))})
            if kind_of(own) != name:
                raise ValueError(f"it names a {type(own).__name__}, which is no part of a tissue")
        self._made[place] = own
        if name == "cell":  # last, since the function that it belongs to is still being made
            self._cells.append((own, content))
        else:
            kind.fill(own, self._parts(content))
        return own

    def _array(self, own: Any, stored: np.ndarray) -> np.ndarray:
        if (
            _is_numbers(own)
            and (own.shape, own.dtype) == (stored.shape, stored.dtype)
            and own.flags.writeable
        ):
            own[...] = stored
            return own
        return stored if self._in_place else stored.copy("K")


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _can_be_named(kind: type) -> bool:
    return is_ours(kind) or kind in BUILT_IN.values() or _name(kind) in GRAPHS


def _class(name: str) -> type:
    module, _, qualified = name.partition(":")
    listed = module in STATE_MODULES or name in GRAPHS
    found = getattr(import_module(module), qualified, None) if listed else BUILT_IN.get(qualified)
    if not isinstance(found, type) or not _can_be_named(found):
        raise ValueError(f"it names the class {name}, which is no part of a tissue")
    return found
