"""Finds the formula of a user's function, by calling it with stand-ins for numbers."""

import builtins
import math
import threading
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from tissue.engine.rewriting import names_in, users_function
from tissue.landscape import formulas
from tissue.landscape.formulas import Formula, Terms

Caller = Callable[[Callable[..., Any], Sequence[Any]], Any]  # passes a function its variables
MAX_BRANCHES = 100
_NUMPY_NAMES = {"pow": "power", "atan2": "arctan2"}
_NUMPY_NAMES |= {f"a{x}{h}": f"arc{x}{h}" for x in ("sin", "cos", "tan") for h in ("", "h")}
# The functions of `math` take nothing but plain numbers, so NumPy's are put in their place.
_MATH: dict[str, Any] = {
    name: getattr(np, _NUMPY_NAMES.get(name, name))
    for name in vars(math)
    if _NUMPY_NAMES.get(name, name) in formulas.FUNCTIONS
}
_MATH |= {
    "log": lambda u, base=math.e: np.log(u) / np.log(base),
    "hypot": lambda *sides: np.sqrt(sum(x * x for x in sides)),
    "dist": lambda p, q: _MATH["hypot"](*(u - v for u, v in zip(p, q, strict=True))),
    "fsum": sum,
}
_TRACING = threading.Lock()


def _extreme(plain: Any, name: str, *values: Any, **options: Any) -> Any:
    """`max` or `min` as one formula. As an ``if``, a tie would take the slope of one side."""
    items = list(values[0] if len(values) == 1 else values)
    if options or not any(isinstance(x, Formula) for x in items):
        return plain(items, **options)
    return reduce(partial(formulas.elementwise, name), items)


def _import(name: str, *others: Any, **options: Any) -> Any:
    return _with_numpy(__import__(name, *others, **options), {})


_BUILTINS = vars(builtins) | {
    "max": partial(_extreme, max, "maximum"),
    "min": partial(_extreme, min, "minimum"),
    "__import__": _import,
}


def trace(function: Callable[..., Any], variables: Sequence[str], call: Caller) -> Terms:
    """Each ``if`` on a variable is taken both ways, and the outcomes are joined."""
    function, n_calls = _with_numpy(function, {}), 0

    def outcome(decided: dict[Terms, bool]) -> Terms:
        nonlocal n_calls
        if (n_calls := n_calls + 1) > 2 * MAX_BRANCHES:
            raise ValueError(f"it has over {MAX_BRANCHES} ways through its ifs; use np.where")

        def decide(test: Terms) -> bool:
            if formulas.value_of(test) is None and test not in decided:
                raise _Undecided(test)
            return decided.get(test, bool(formulas.value_of(test)))

        Formula.decide = staticmethod(decide)
        try:
            return formulas.terms_of(call(function, [Formula(formulas.atom(x)) for x in variables]))
        except _Undecided as fork:
            test = fork.args[0]
        return formulas.call("where", test, *(outcome(decided | {test: x}) for x in (True, False)))

    with _TRACING:
        return outcome({})


class _Undecided(BaseException):
    """Not an Exception, so that a user's ``except`` lets it through."""


def _with_numpy(value: Any, done: dict[Any, Any]) -> Any:
    if value is math:
        return SimpleNamespace(**vars(math) | _MATH)
    for name in (name for name in _MATH if value is getattr(math, name)):
        return _MATH[name]
    if isinstance(value, MethodType):
        return MethodType(_with_numpy(value.__func__, done), value.__self__)
    if isinstance(value, partial):
        return partial(_with_numpy(value.func, done), *value.args, **value.keywords)
    function = users_function(value)
    if function is None or function in done:
        return done.get(function, value)
    names, cells = function.__globals__ | {"__builtins__": _BUILTINS}, function.__closure__ or ()
    closure = tuple(CellType() for _ in cells)
    copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__, done[function] = function.__kwdefaults__, copy
    for own, cell in zip(closure, cells, strict=True):
        own.cell_contents = _with_numpy(cell.cell_contents, done)
    names.update({x: _with_numpy(names[x], done) for x in names_in(copy.__code__) if x in names})
    return copy
