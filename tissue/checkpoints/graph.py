"""All that a tissue reaches, as plain data and arrays, and back again.

A node is [kind, address, parts]. The address is the path by which the object was first reached when
the run began, or None if it is younger. Running the script again gives the same addresses, so such
an object is given its later content in place, and whatever shares it still does.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from tissue.checkpoints.parts import BUILT_IN, KINDS, Parts, is_file, is_ours, is_used_up, kind_of
from tissue.fingerprint import Fingerprint
from tissue.lattice import Lattice
from tissue.regulator import Regulator

_PLAIN = {type(None), bool, int, float, str}
_UNCHANGING = (Regulator, Lattice, CodeType, pd.Index)


class UnsavableError(TypeError):
    pass


def _is_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.dtype.hasobject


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
        self.digests: dict[int, str] = {}  # of what cannot be taken apart, and might change
        stack = [("", root)]
        while stack:
            address, value = stack.pop()
            if type(value) in _PLAIN or id(value) in self.addresses:
                continue
            self.objects[address], self.addresses[id(value)] = value, address
            if _is_numbers(value) or isinstance(value, Lattice | pd.Index):
                continue
            if kind := kind_of(value):
                parts = KINDS[kind].split(value).items()
                stack += reversed(
                    [(f"{address}/{x}", part) for x, part in parts if type(part) not in _PLAIN]
                )
            elif hasattr(value, "__setitem__"):
                self.digests[id(value)] = Fingerprint(value).digest
            if isinstance(value, FunctionType):
                self.homes |= {id(code): value.__globals__ for code in _codes(value.__code__)}


class Encoder:
    """Without a `beginning`, the nodes are for a copy in memory, which shares `shared`."""

    def __init__(self, root: Any, beginning: Beginning | None = None) -> None:
        self.nodes: list[Any] = []
        self.arrays: list[np.ndarray] = []
        self.shared: list[Any] = []
        self.homes: dict[int, dict[str, Any]] = {}
        self._beginning = beginning
        self._seen: dict[int, tuple[int, Any]] = {}  # with each object, so its id stays its own
        self._encode(root, "the tissue")

    def _encode(self, value: Any, called: str) -> Any:
        if type(value) in _PLAIN:
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = place, _ = len(self.nodes), value
            self.nodes.append(None)
            self.nodes[place] = self._node(value, called)
        return [self._seen[id(value)][0]]

    def _node(self, value: Any, called: str) -> list[Any]:
        address = self._beginning.addresses.get(id(value)) if self._beginning else None
        if _is_numbers(value):
            self.arrays.append(value)
            return ["array", address, len(self.arrays) - 1]
        if isinstance(value, type) and (is_ours(value) or value in BUILT_IN.values()):
            return ["class", None, f"{value.__module__}:{value.__qualname__}"]
        kind = kind_of(value)
        if self._beginning is None and (
            kind in (None, "namespace") or isinstance(value, _UNCHANGING)
        ):
            self.shared.append(self._for_a_copy(value, called))
            return ["shared", None, len(self.shared) - 1]
        if kind is None or (address is not None and isinstance(value, _UNCHANGING)):
            self._require_unchanged(value, address, called)
            return ["known", address, None]
        if address is None and kind in ("code", "namespace"):
            raise UnsavableError(f"{called} was defined or imported during the run")
        parts, names = KINDS[kind].split(value), {}
        if isinstance(value, FunctionType):
            self.homes[id(value.__code__)] = value.__globals__
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                self._encode(cell, f"{name!r} of {value.__name__}")
            names = {x: f"{x.lstrip('.')!r} of {value.__name__}" for x in parts}
        return [
            kind,
            address,
            {x: self._encode(part, names.get(x, called)) for x, part in parts.items()},
        ]

    def _for_a_copy(self, value: Any, called: str) -> Any:
        if not is_used_up(value) or is_file(value):
            return value
        try:
            return copy.copy(value)
        except TypeError:
            raise UnsavableError(
                f"{called} is a {type(value).__name__}, which cannot be copied"
            ) from None

    def _require_unchanged(self, value: Any, address: str | None, called: str) -> None:
        assert self._beginning is not None
        digest = self._beginning.digests.get(id(value))
        if address is None or is_used_up(value) or (digest and digest != Fingerprint(value).digest):
            raise UnsavableError(f"{called} holds a {type(value).__name__}, which cannot be saved")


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
        kind = KINDS[name]
        if kind.fill is None:
            return kind.make(self._parts(content))
        if own is None or kind_of(own) != name:
            first = {x: self._decode(content[x]) for x in kind.first if x in content}
            if place in self._made:  # by way of its class, whose methods may name it
                return self._made[place]
            own = kind.make(first | {"home": self._homes.get(id(first.get("code")))})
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
        return stored if self._in_place else stored.copy()


def _class(name: str) -> type:
    module, _, qualified = name.partition(":")
    ours = module.startswith("tissue.") and "__" not in module and "scenarios" not in module
    found = getattr(import_module(module), qualified, None) if ours else BUILT_IN.get(qualified)
    if not isinstance(found, type) or not (is_ours(found) or found in BUILT_IN.values()):
        raise ValueError(f"it names the class {name}, which is no part of a tissue")
    return found


def copied(root: Any) -> Any:
    """A copy whose functions see copies of the variables that they use."""
    encoded = Encoder(root)
    scopes = {id(home): dict(home) for home in encoded.homes.values()}
    homes = {code: scopes[id(home)] for code, home in encoded.homes.items()}
    return Decoder(encoded.nodes, encoded.arrays, encoded.shared, homes, in_place=False).root
