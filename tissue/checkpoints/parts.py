"""The kinds of object that a state is made of: how each comes apart, and goes together again.

Code is never among the parts. Functions and classes come from a script that has been run again, and
only the values that they reach are kept.
"""

from __future__ import annotations

import collections
import enum
import random
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property, partial
from pathlib import Path, PurePath
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tissue.checkpoints.foreign import is_graph
from tissue.fingerprint import global_names

Parts = dict[str, Any]


class Kind(NamedTuple):
    """With `fill`, objects change: `make` gives an empty one from the parts that are `first`."""

    split: Callable[[Any], Parts]
    make: Callable[[Parts], Any]
    fill: Callable[[Any, Parts], None] | None = None
    first: tuple[str, ...] = ("class",)


_COLLECTIONS = (list, set, dict, tuple, frozenset, collections.deque, SimpleNamespace)
_COLLECTIONS += (collections.Counter, collections.defaultdict, collections.OrderedDict)  # type: ignore
_GENERATORS = (np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox)
_GENERATORS += (np.random.SFC64,)  # type: ignore[assignment]
# With `GRAPHS`, the only classes from outside this package that a file can name.
BUILT_IN = {x.__name__: x for x in (*_COLLECTIONS, *_GENERATORS, int, float, str, bool, object)}
GRAPHS = {
    f"networkx.classes.{x.lower()}:{x}" for x in ("Graph", "DiGraph", "MultiGraph", "MultiDiGraph")
}
# The modules whose objects are state. Of the engine only the clock is: the rest holds addresses.
# A file can name their classes, so none belongs here that loads code, as sweeps and formulas do.
_STATE_MODULES = """
    cell contact_signals events fates fields group lattice medium pedigree population readonly
    regulator rounds rules scenario schedules selection settings signals simulation transcriptome
    triangulation engine.stepper landscape.regulator bursting.limit bursting.network
    bursting.regulator bursting.thinning agrn.edits agrn.gates agrn.lineage agrn.modelfile
    agrn.regulator agrn.script agrn.settings agrn.tiles agrn.wiring
"""
STATE_MODULES = {f"tissue.{name}" for name in _STATE_MODULES.split()}


@cache
def is_users(module: str | None) -> bool:
    """Whether a module is a script or a notebook, or lies beside one, and is not a library."""
    if (module or "").partition(".")[0] in ("tissue", *sys.builtin_module_names):
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if module == "__main__" or file is None or str(module).startswith("scenario_"):
        return True
    installed = any(part.endswith("-packages") for part in Path(file).parts)
    return not (installed or Path(file).is_relative_to(sysconfig.get_path("stdlib")))


def is_ours(kind: type) -> bool:
    return kind.__module__ in STATE_MODULES


def kind_of(value: Any) -> str | None:
    """None for what is taken as it is, such as a library's function or a recording."""
    if type(value) in _BY_TYPE:
        return _BY_TYPE[type(value)]
    if isinstance(value, np.ndarray):  # a subclass holds more than its items, such as a mask
        return None
    for classes, name in _BY_CLASS:
        if isinstance(value, classes):
            return name
    if isinstance(value, BuiltinMethodType):  # such as the append of a list
        return "method" if kind_of(value.__self__) not in (None, "namespace") else None
    if isinstance(value, FunctionType):
        local = "<locals>" in value.__qualname__ and str(value.__module__).startswith("tissue.")
        return "function" if local or is_users(value.__module__) else None
    if isinstance(value, ModuleType | type):
        own = is_users(value.__name__ if isinstance(value, ModuleType) else value.__module__)
        return "namespace" if own and not isinstance(value, enum.EnumType) else None
    kind = type(value)
    if is_graph(value):
        return None if getattr(value, "frozen", False) else "object"
    plain = kind in (object, SimpleNamespace) or is_ours(kind) or is_users(kind.__module__)
    return "object" if plain else None


def is_harmless(function: Any) -> bool:
    """Whether a file may bind it to an owner or arguments. A library's could run anything."""
    if isinstance(function, partial):
        return is_harmless(function.func)
    if isinstance(function, MethodType | BuiltinMethodType):
        owners = ("items", "dict", "object", "generator", "random state", "random")
        own = kind_of(getattr(function, "__func__", None)) == "function"
        return own or kind_of(function.__self__) in owners
    if isinstance(function, FunctionType | type) and function.__module__ in STATE_MODULES:
        return True
    return callable(function) and kind_of(function) in ("function", "namespace", "object")


def _split_items(value: Any) -> Parts:
    return {"class": type(value), **{str(k): each for k, each in enumerate(value)}}


def _attributes(container: Any) -> Parts:
    """Those of a subclass."""
    return _split_object(container) if hasattr(container, "__dict__") else {}


def _items(parts: Parts) -> list[Any]:
    return [each for name, each in parts.items() if name.isdigit()]


def _fill_items(value: Any, parts: Parts) -> None:
    value.clear()
    if isinstance(value, collections.deque):
        collections.deque.__init__(value, (), parts["maxlen"])
    (value.update if isinstance(value, set) else value.extend)(_items(parts))
    _fill_object(value, parts)


def _split_dict(value: dict) -> Parts:
    parts = {"class": type(value), "factory": getattr(value, "default_factory", None)}
    for k, (key, each) in enumerate(value.items()):
        parts |= {f"[{key}]": each} if type(key) is str else {f"key {k}": key, f"value {k}": each}
    return parts | _attributes(value)


def _fill_dict(value: Any, parts: Parts) -> None:
    base: Any = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
    base.clear(value)
    if parts["factory"] is not None:
        value.default_factory = parts["factory"]
    for name, each in parts.items():
        if name.startswith(("[", "value ")):
            key = name[1:-1] if name[0] == "[" else parts[name.replace("value", "key")]
            base.__setitem__(value, key, each)
    _fill_object(value, parts)


def _split_object(value: Any) -> Parts:
    kind = type(value)
    state = value.__getstate__() if is_ours(kind) else object.__getstate__(value)
    fields: Any = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state or {}
    derived = getattr(kind, "_derived", ())
    kept = (x for x in fields if x not in derived and not _is_cached(kind, x))
    return {"class": kind, **{f".{name}": fields[name] for name in kept}}


def _is_cached(kind: type, name: str) -> bool:
    return isinstance(getattr(kind, name, None), cached_property) and not is_users(kind.__module__)


def _fill_object(value: Any, parts: Parts) -> None:
    kind = type(value)
    for name in [
        x for x in getattr(value, "__dict__", ()) if not is_ours(kind) or _is_cached(kind, x)
    ]:
        del vars(value)[name]
    for name, each in parts.items():
        if name.startswith(".") and not name.startswith(".__class"):
            object.__setattr__(value, name[1:], each)


def _empty(parts: Parts) -> Any:
    kind = parts["class"]
    return next((x for x in kind.__mro__ if x in BUILT_IN.values()), object).__new__(kind)


def _split_function(function: FunctionType) -> Parts:
    outside, names = function.__globals__, global_names(function.__code__)
    used = [x for x in names if x in outside and not x.startswith("__")]
    return {
        "code": function.__code__,
        "closure": function.__closure__,
        "defaults": function.__defaults__,
        "keywords": function.__kwdefaults__,
        "attributes": dict(vars(function)) or None,
        **{f".{name}": outside[name] for name in used if is_users(function.__module__)},
    }


def _fill_function(function: FunctionType, parts: Parts) -> None:
    function.__defaults__, function.__kwdefaults__ = parts["defaults"], parts["keywords"]
    vars(function).update(parts["attributes"] or {})
    usable = global_names(function.__code__)
    function.__globals__.update({x[1:]: parts[x] for x in parts if x[0] == "." and x[1:] in usable})


def _split_cell(cell: CellType) -> Parts:
    with suppress(ValueError):  # the variable has no value yet
        return {"value": cell.cell_contents}
    return {}


def _fill_cell(cell: CellType, parts: Parts) -> None:
    if "value" in parts:
        cell.cell_contents = parts["value"]


def _split_namespace(value: Any) -> Parts:
    members = vars(value).items()
    own = (
        x for x in members if not x[0].startswith(("__", "_abc")) or isinstance(x[1], FunctionType)
    )
    parts = {f".{name}": each for name, each in own}
    # These are never put back, but lead to more of the variables that methods use.
    parts |= {f"base {k}": x for k, x in enumerate(getattr(value, "__bases__", ()))}
    for name, each in members:
        if isinstance(each, staticmethod | classmethod | property | cached_property):
            inner = (x for x in ("__func__", "fget", "fset", "func") if hasattr(each, x))
            parts |= {f"{x} of {name}": getattr(each, x) for x in inner}
    return parts


def _fill_namespace(value: Any, parts: Parts) -> None:
    for name, each in parts.items():
        if name[0] == "." and vars(value).get(name[1:], parts) is not each:
            setattr(value, name[1:], each)


def _method(parts: Parts) -> Any:
    if "function" in parts:
        return MethodType(parts["function"], parts["owner"])
    return getattr(parts["owner"], parts["name"])


def _split_method(value: Any) -> Parts:
    if kind_of(getattr(value, "__func__", None)) == "function":  # its name may be a decorator's
        return {"owner": value.__self__, "function": value.__func__}
    return {"owner": value.__self__, "name": value.__name__}


def _column(values: Any) -> Parts:
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = pd.Categorical(values)
        return {
            "codes": values.codes,
            "categories": values.categories,
            "ordered": bool(values.ordered),
        }
    plain = isinstance(values.dtype, np.dtype)
    return {"values": values.to_numpy(None if plain else object), "dtype": str(values.dtype)}


def _of_column(parts: Parts) -> Any:
    if "codes" in parts:
        return pd.Categorical.from_codes(parts["codes"], parts["categories"], parts["ordered"])
    return pd.Series(parts["values"].copy(), dtype=parts["dtype"]).values


def _split_table(table: pd.DataFrame | pd.Series) -> Parts:
    if isinstance(table, pd.Series):
        return {"series": True, "index": table.index, "name": table.name, **_column(table)}
    parts = {"series": False, "index": table.index, "columns": table.columns}
    if len(kinds := set(table.dtypes)) == 1 and isinstance(kinds.pop(), np.dtype):
        return parts | {"values": table.to_numpy()}
    return parts | {str(k): _column(column) for k, (_, column) in enumerate(table.items())}


def _fill_table(table: Any, parts: Parts) -> None:
    if parts["series"]:
        pd.Series.__init__(table, _of_column(parts), parts["index"], name=parts["name"])
    else:
        columns = dict(enumerate(map(_of_column, _items(parts))))
        whole = pd.DataFrame(parts.get("values", columns), parts["index"], copy=True)
        pd.DataFrame.__init__(table, whole.set_axis(parts["columns"], axis=1))


def _split_index(index: pd.Index) -> Parts:
    return {"names": list(index.names), "nested": index.nlevels > 1, **_column(index)}


def _index(parts: Parts) -> pd.Index:
    values = _of_column(parts)
    if parts["nested"]:
        return pd.MultiIndex.from_tuples(values, names=parts["names"])
    return pd.Index(values, dtype=values.dtype, name=parts["names"][0], tupleize_cols=False)


def _split_generator(value: Any) -> Parts:
    bits = value.bit_generator
    return {"class": type(bits), "state": bits.state, "seed": getattr(bits.seed_seq, "state", None)}


def _generator(parts: Parts) -> np.random.Generator:
    if parts["class"] not in _GENERATORS:
        raise ValueError(f"{parts['class']!r} is none of NumPy's generators")
    return np.random.Generator(parts["class"](0))


def _fill_generator(value: Any, parts: Parts) -> None:
    """What it spawns follows from its seed, and not from its state."""
    if parts["seed"]:
        value.bit_generator.__init__(np.random.SeedSequence(**parts["seed"]))
    value.bit_generator.state = parts["state"]


def _objects(parts: Parts) -> np.ndarray:
    return np.empty(parts["shape"], dtype=object)


def _fill_objects(array: np.ndarray, parts: Parts) -> None:
    for place, each in enumerate(_items(parts) if array.flags.writeable else ()):
        array.flat[place] = each


def _value(make: Callable[..., Any], *names: str) -> Kind:
    return Kind(lambda x: {n: getattr(x, n) for n in names}, lambda p: make(*(p[n] for n in names)))


def _from_code(parts: Parts) -> FunctionType:
    """`home` is added by whoever knows in which module the code stands."""
    return FunctionType(parts["code"], parts["home"], closure=parts["closure"])


def _split_code(code: CodeType) -> Parts:
    return {str(k): x for k, x in enumerate(x for x in code.co_consts if isinstance(x, CodeType))}


def _unmade(_: Parts) -> Any:
    raise ValueError("it names a module, a class or code that the script does not have")


KINDS: dict[str, Kind] = {
    "tuple": Kind(_split_items, lambda p: tuple.__new__(p["class"], _items(p))),
    "frozenset": Kind(_split_items, lambda p: frozenset(_items(p))),
    "items": Kind(
        lambda x: _split_items(x) | _attributes(x) | {"maxlen": getattr(x, "maxlen", None)},
        _empty,
        _fill_items,
    ),
    "dict": Kind(_split_dict, _empty, _fill_dict),
    "object": Kind(_split_object, _empty, _fill_object),
    "function": Kind(_split_function, _from_code, _fill_function, ("code", "closure")),
    "cell": Kind(_split_cell, lambda _: CellType(), _fill_cell),
    "code": Kind(_split_code, _unmade),
    "namespace": Kind(_split_namespace, _unmade, _fill_namespace),
    "method": Kind(_split_method, _method),
    "partial": Kind(
        lambda x: {"function": x.func, "arguments": x.args, "keywords": x.keywords},
        lambda p: partial(p["function"], *p["arguments"], **p["keywords"]),
    ),
    "enum": Kind(lambda x: {"class": type(x), "name": x.name}, lambda p: p["class"][p["name"]]),
    "fraction": _value(Fraction, "numerator", "denominator"),
    "complex": _value(complex, "real", "imag"),
    "range": _value(range, "start", "stop", "step"),
    "slice": _value(slice, "start", "stop", "step"),
    "path": Kind(lambda x: {"text": str(x)}, lambda p: Path(p["text"])),
    "bytes": Kind(lambda x: {"text": x.hex()}, lambda p: bytes.fromhex(p["text"])),
    "number": Kind(
        lambda x: {"dtype": x.dtype.str, "bytes": x.tobytes().hex()},
        lambda p: np.frombuffer(bytes.fromhex(p["bytes"]), p["dtype"])[0],
    ),
    "scalar": Kind(lambda x: {"array": np.array(x)}, lambda p: p["array"][()]),
    "objects": Kind(
        lambda x: _split_items(list(x.flat)) | {"shape": x.shape},
        _objects,
        _fill_objects,
        ("shape",),
    ),
    "sparse": Kind(
        lambda x: {"arrays": (x.data, x.indices, x.indptr), "shape": x.shape},
        lambda p: sparse.csr_array(p["arrays"], p["shape"]),
    ),
    "index": Kind(_split_index, _index),
    "table": Kind(
        _split_table,
        lambda p: pd.Series() if p["series"] else pd.DataFrame(),
        _fill_table,
        ("series",),
    ),
    "generator": Kind(_split_generator, _generator, _fill_generator),
    "random state": Kind(
        lambda x: {"state": x.get_state(legacy=False)},
        lambda _: np.random.RandomState(0),
        lambda x, p: x.set_state(p["state"]),
    ),
    "random": Kind(
        lambda x: {"state": x.getstate()},
        lambda _: random.Random(0),
        lambda x, p: x.setstate(p["state"]),
    ),
}
_BY_TYPE: dict[type, str] = {tuple: "tuple", list: "items", dict: "dict", np.ndarray: "objects"}
_BY_CLASS: list[tuple[Any, str]] = [
    (enum.Enum, "enum"),
    (tuple, "tuple"),
    (frozenset, "frozenset"),
    (list | set | collections.deque, "items"),
    (dict, "dict"),
    (CellType, "cell"),
    (CodeType, "code"),
    (MethodType, "method"),
    (partial, "partial"),
    (Fraction, "fraction"),
    (np.number | np.bool_, "number"),
    (np.generic, "scalar"),
    (complex, "complex"),
    (range, "range"),
    (slice, "slice"),
    (PurePath, "path"),
    (bytes, "bytes"),
    (sparse.csr_array, "sparse"),
    (pd.Index, "index"),
    (pd.DataFrame | pd.Series, "table"),
    (np.random.Generator, "generator"),
    (np.random.RandomState, "random state"),
    (random.Random, "random"),
]
