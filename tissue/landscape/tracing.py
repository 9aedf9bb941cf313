"""Finds the formula of a user's function, by calling it with stand-ins for numbers."""

import math
import threading
from collections.abc import Callable, Sequence
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from tissue.engine.rewriting import names_in, users_function
from tissue.landscape import formulas
from tissue.landscape.formulas import Formula, Terms

MAX_BRANCHES = 100
_NUMPY_NAMES = {"pow": "power", "atan": "arctan", "atan2": "arctan2"}
# The functions of `math` take nothing but plain numbers, so NumPy's are put in their place.
_MATH = {
    name: getattr(np, _NUMPY_NAMES.get(name, name))
    for name in vars(math)
    if _NUMPY_NAMES.get(name, name) in formulas.FUNCTIONS
}
_TRACING = threading.Lock()


def trace(function: Callable[..., Any], variables: Sequence[str]) -> Terms:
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
            return formulas.terms_of(function(*(Formula(formulas.atom(x)) for x in variables)))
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
    function = users_function(value)
    if function is None or function in done:
        return done.get(function, value)
    names, cells = dict(function.__globals__), function.__closure__ or ()
    closure = tuple(CellType() for _ in cells)
    copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__, done[function] = function.__kwdefaults__, copy
    for own, cell in zip(closure, cells, strict=True):
        own.cell_contents = _with_numpy(cell.cell_contents, done)
    names.update({x: _with_numpy(names[x], done) for x in names_in(copy.__code__) if x in names})
    return copy
