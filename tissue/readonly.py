"""Copies that raise on an edit, which would otherwise change the copy alone and vanish."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError(
        "this table is a read-only copy. Edit the tissue with tissue.cells[node].expression[gene] "
        "= value or tissue.expression = table, or take .copy() for a table of your own"
    )


def _guarded_indexer(name: str) -> property:
    plain = type(getattr(pd.Series(), name))
    guarded = type(plain.__name__, (plain,), {"__setitem__": _refuse})
    return property(lambda table: guarded(name, table))


class _ReadOnly:
    __setitem__ = __delitem__ = _update_inplace = _inplace_method = _refuse
    update = insert = isetitem = _refuse
    loc, iloc, at, iat = map(_guarded_indexer, ("loc", "iloc", "at", "iat"))


class ReadOnlySeries(_ReadOnly, pd.Series):
    """A Series that refuses edits. Whatever is computed from it is an ordinary one."""


class ReadOnlyFrame(_ReadOnly, pd.DataFrame):
    """A DataFrame that refuses edits. Whatever is computed from it is an ordinary one."""

    def __init__(self, values: np.ndarray, index: pd.Index, columns: Any) -> None:
        super().__init__(frozen(values), index=index, columns=columns, copy=False)

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        return ReadOnlySeries(part, copy=False) if isinstance(part, pd.Series) else part

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and name in self.columns:
            _refuse()
        super().__setattr__(name, value)


class GraphAttributes(dict):
    """A node's or edge's attributes. Those that the simulation has read cannot be changed."""

    @staticmethod
    def _check(*keys: Any) -> None:
        if "weight" in keys or "pos" in keys:
            raise TypeError(
                "a lattice's weights and positions are fixed; edit graph.copy() and make a new "
                "Tissue from that"
            )

    def __setitem__(self, key: Any, value: Any) -> None:
        self._check(key)
        super().__setitem__(key, value)

    def __delitem__(self, key: Any) -> None:
        self._check(key)
        super().__delitem__(key)

    def update(self, *args: Any, **kwargs: Any) -> None:
        changes = dict(*args, **kwargs)
        self._check(*changes)
        super().update(changes)

    def __ior__(self, changes: Any) -> "GraphAttributes":  # type: ignore[override, misc]
        self.update(changes)
        return self

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: Any, *default: Any) -> Any:
        self._check(key)
        return super().pop(key, *default)

    def popitem(self) -> Any:
        self._check(*self)
        return super().popitem()

    def clear(self) -> None:
        self._check(*self)
        super().clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphAttributes, (dict(self),)
