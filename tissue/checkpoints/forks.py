"""Copies of a tissue whose callbacks and rules see copies of the variables that they use."""

from __future__ import annotations

import copy
import io
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from tissue.checkpoints import foreign
from tissue.checkpoints.graph import Beginning, Decoder, Encoder, UnsavableError
from tissue.checkpoints.parts import is_users, kind_of
from tissue.fingerprint import Fingerprint, names_used
from tissue.rules import Rule

if TYPE_CHECKING:
    from tissue.simulation import Tissue

# For each fork, what it still has in common with its parent and could change, by name.
_in_common: WeakKeyDictionary[Tissue, dict[str, Any]] = WeakKeyDictionary()


def copied(tissue: Tissue) -> Tissue:
    encoded = Encoder(tissue)
    if rules := _entangled_rules(encoded):
        encoded = Encoder(tissue, apart=rules)
    memo = {id(each): each for each in (tissue, *foreign.GENERATORS)}
    known, common = [], {}
    for value, called in encoded.shared:
        if kind_of(value) == "namespace":
            common[value.__name__] = value
            if isinstance(value, type) and id(tissue._population) in Beginning(value).addresses:
                raise ValueError(
                    f"{value.__name__} uses the tissue by a name from outside, which in a fork "
                    "would still be the parent; use the tissue that a callback is given"
                )
        known.append(own := _own(value, called, memo))
        if own is value and kind_of(value) is None and foreign.digest_of(value):
            common[called] = value
    if any(is_users(home.get("__name__")) for home in encoded.homes.values()):
        common["a global random generator"] = foreign.GENERATORS
    scopes = {id(home): _scope(home, type(tissue)) for home in encoded.homes.values()}
    homes = {code: scopes[id(home)] for code, home in encoded.homes.items()}
    twin = Decoder(encoded.nodes, encoded.arrays, known, homes, in_place=False).root
    _in_common[twin] = common
    return twin


def _scope(home: dict[str, Any], tissues: type) -> dict[str, Any]:
    """Without other tissues, or each fork made in a loop would keep the last one alive."""
    return {name: each for name, each in home.items() if not isinstance(each, tissues)}


def _own(value: Any, called: str, memo: dict[int, Any]) -> Any:
    """A copy of another library's object, if it has a state and can be copied."""
    if foreign.is_used_up(value) and not isinstance(value, io.IOBase):
        try:
            return copy.copy(value)
        except TypeError:
            raise UnsavableError(
                f"{called} is a {type(value).__name__}, which cannot be copied"
            ) from None
    if foreign.is_stateless(value):
        return value
    try:
        if foreign.is_graph(value):  # of built-in types only, and this is far quicker
            return pickle.loads(pickle.dumps(value))
        return copy.deepcopy(value, memo) if kind_of(value) is None else value
    except Exception:  # such as for a lock
        return value


def _entangled_rules(encoded: Encoder) -> set[int]:
    """The rules that read what a callback can change. The others can be shared."""
    functions = [x for x in encoded.objects.values() if isinstance(x, FunctionType)]
    assigned = {name for x in functions for name in names_used(x.__code__, "STORE_")}

    def can_change(value: Any) -> bool:
        if isinstance(value, FunctionType):
            return not assigned.isdisjoint(names_used(value.__code__, "LOAD_"))
        mutable = isinstance(value, np.ndarray) or kind_of(value) in ("items", "dict", "table")
        return mutable and id(value) in encoded.objects

    return {
        id(rule)
        for rule, _ in encoded.shared
        if isinstance(rule, Rule)
        and any(map(can_change, Beginning([rule.function, *rule._fates.values()]).objects.values()))
    }


@contextmanager
def minding_the_parent(tissue: Tissue) -> Iterator[None]:
    """Tell if a fork's run changes what could not be copied for it."""
    common = _in_common.get(tissue, {})
    beginnings = {name: Beginning(value) for name, value in common.items()}

    def digest(name: str) -> str | None:
        try:
            encoded = Encoder(common[name], beginnings[name])
        except UnsavableError:
            return None
        return Fingerprint([repr(encoded.nodes), encoded.arrays]).digest

    before = {name: digest(name) for name in common}
    yield
    for name in (x for x in before if digest(x) != before[x]):
        logging.getLogger("tissue").warning(
            "a fork has changed the state of %s, which it shares with its parent. Keep state in "
            "tissue.memory, and draw from tissue.random",
            name,
        )
        del common[name]
