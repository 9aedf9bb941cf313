"""Compiles users' plain Python functions, with a few changes on the way to numba.

- exp, log, tanh and powers become those of `vectormath`, so that the loop over cells vectorises.
- A power of whole numbers is a float, and where, clip and heaviside take numbers.
- Plain functions that a function calls are compiled in the same way.
- Lists from outside become arrays, and items of dicts from outside become constants.
- Rates returned as a dict, a list or an array become a tuple.
"""

import math
import operator
import random
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import ir, ir_utils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import overload, register_jitable

from tissue import checks
from tissue.engine.compiling import INLINE
from tissue.engine.vectormath import VECTORISED, log, power

_LIBRARIES = {"numba", "numpy", "scipy", "tissue", *sys.stdlib_module_names}
_WRITE_OUT = "write all rates in the return statement itself"


@register_jitable(**INLINE)
def _power(x: Any, y: Any) -> Any:
    return power(x * 1.0, y)  # to numba, 10 ** -2 is 0


@register_jitable(**INLINE)
def _log(x: float, base: float | None = None) -> float:
    if base is None:
        return log(x)
    return log(x) / log(base)


def _on_numbers(usual: Any, ours: Any) -> Any:
    """A NumPy function that numba has for arrays alone, with our version for plain numbers."""

    def public(*arguments: Any) -> Any:
        return usual(*arguments)

    compiled = register_jitable(**INLINE)(ours)

    @overload(public, jit_options=INLINE, strict=False)
    def choose(*arguments: Any) -> Any:
        numbers = all(
            isinstance(x, types.Number | types.Boolean | types.NoneType) for x in arguments
        )
        chosen = compiled if numbers else usual
        return lambda *arguments: chosen(*arguments)

    return public


def _clip(x: float, low: float | None, high: float | None) -> float:
    if low is not None:
        x = low if x < low else x
    if high is not None:
        x = high if x > high else x
    return x


_REPLACEMENTS = {usual: _power if ours is power else ours for usual, ours in VECTORISED.items()} | {
    math.log: _log,
    np.where: _on_numbers(np.where, lambda test, yes, no: yes if test else no),
    np.clip: _on_numbers(np.clip, _clip),
    np.heaviside: _on_numbers(
        np.heaviside, lambda x, at_zero: at_zero if x == 0 else (np.sign(x) + 1) / 2
    ),
}


class RuleError(ValueError):
    """A mistake on a known line of a user's function."""

    def __init__(self, message: str, location: Any) -> None:
        super().__init__(message)
        self.location = location


def compile_function(
    function: Any, fields: Sequence[tuple[str, Sequence[str]]] = (), genes: Sequence[str] = ()
) -> Any:
    """A numba dispatcher for a user's function.

    For a rule itself, `fields` has the kind and the names of each argument's attributes, and
    `genes` the order of the rates.
    """

    class Pipeline(CompilerBase):
        def define_pipelines(self) -> list[Any]:
            self.state.rule_fields, self.state.rule_genes = fields, genes
            passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
            passes.add_pass_after(_Rewrite, InlineClosureLikes)
            passes.finalize()
            return [passes]

    # Unchecked, an index past the end of a user's table would read other memory without a word.
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "boundscheck": True, **INLINE}
    return numba.njit(pipeline_class=Pipeline, **options)(function)


def users_function(value: Any) -> FunctionType | None:
    function = value.py_func if isinstance(value, Dispatcher) else value
    if isinstance(function, FunctionType) and not _from_library(function.__module__ or ""):
        return function
    return None


def _from_library(module: str) -> bool:
    """Whether a module is a library's, and not a user's script that happens to share its name."""
    root = module.partition(".")[0]
    return root in _LIBRARIES and root not in ("__main__", "test", "code", "signal")


class _Identity:
    """Equal for one and the same object, which it keeps alive so that no other gets its id."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def surroundings(function: Any, seen: frozenset[Any] = frozenset()) -> Hashable:
    """The outside values that compiling would freeze into a function, in a comparable form."""
    names = tuple(dict.fromkeys(names_in(function.__code__)))

    def summary(value: Any, seen: frozenset[Any]) -> Hashable:
        if id(value) in seen:
            return None
        if helper := users_function(value):
            return surroundings(helper, seen | {id(value)})
        if isinstance(value, ModuleType) and not _from_library(value.__name__):
            return tuple(summary(vars(value).get(name), seen | {id(value)}) for name in names)
        if isinstance(value, np.ndarray):
            return value.shape, value.dtype, hash(value.tobytes())
        if isinstance(value, tuple | list):
            fields = getattr(value, "_fields", ())
            return fields, *(summary(each, seen | {id(value)}) for each in value)
        if isinstance(value, dict):
            return tuple((key, summary(x, seen | {id(value)})) for key, x in value.items())
        plain = isinstance(value, int | float | str | np.generic | None)
        return repr(value) if plain else _Identity(value)

    values = [function.__globals__.get(name) for name in names]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    values += function.__defaults__ or ()
    return function.__code__, *(summary(value, seen) for value in values)


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(FunctionPass):
    _name = "tissue_rewrite"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        # All are looked up before any is changed, since a look-up follows earlier statements.
        assignments = [
            (block, statement, _outside_value(code, statement.value))
            for block in code.blocks.values()
            for statement in block.find_insts(ir.Assign)
        ]
        if state.rule_genes:
            for block in code.blocks.values():
                for statement in block.find_insts(ir.SetAttr):
                    problem = f"a rule returns rates, and cannot set {statement.attr!r}"
                    raise RuleError(problem, statement.loc)
                if isinstance(block.terminator, ir.Return):
                    _return_tuple(code, block.terminator.value, state.rule_genes)
        for block, statement, outside in assignments:
            _check_attribute(code, statement, state.rule_fields)
            _replace_container(statement, outside)
            _replace_function(statement, outside, state.func_id.func)
            _replace_power(code, block, statement)
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True


def _definition(code: Any, variable: Any) -> Any:
    return ir_utils.guard(ir_utils.get_definition, code, variable)


def _is(value: Any, *operations: str) -> bool:
    return isinstance(value, ir.Expr) and value.op in operations


def _outside_value(code: Any, value: Any) -> Any:
    """The Python object that a name, an attribute of a module or an item of a dict stands for."""
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.value
    if not _is(value, "getattr", "getitem", "getiter"):
        return None
    owner = _outside_value(code, _definition(code, value.value))
    if isinstance(owner, dict):
        key = _definition(code, value.index) if value.op == "getitem" else None
        if not isinstance(key, ir.Const | ir.Global | ir.FreeVar):
            raise RuleError('read a dict by a key that is written out, as in d["rate"]', value.loc)
        if key.value not in owner:
            raise RuleError(checks.unknown("key", key.value, owner), value.loc)
        return owner[key.value]
    is_attribute = isinstance(owner, ModuleType) and value.op == "getattr"
    return getattr(owner, value.attr, None) if is_attribute else None


def _replace_container(statement: Any, outside: Any) -> None:
    if isinstance(outside, dict):  # only its items are used
        statement.value = ir.Const(None, statement.loc)
    elif isinstance(outside, list) or (outside is not None and _is(statement.value, "getitem")):
        value = np.array(outside) if isinstance(outside, list) else outside
        statement.value = ir.Global(f"${statement.target.name}", value, statement.loc)


def _check_attribute(
    code: Any, statement: Any, fields: Sequence[tuple[str, Sequence[str]]]
) -> None:
    if fields and _is(statement.value, "getattr"):
        owner, name = _definition(code, statement.value.value), statement.value.attr
        if isinstance(owner, ir.Arg) and name not in fields[owner.index][1]:
            kind, names = fields[owner.index]
            raise RuleError(checks.unknown(kind, name, names), statement.loc)


def _replace_function(statement: Any, outside: Any, current: FunctionType) -> None:
    owner = getattr(outside, "__self__", outside)
    generators = np.random.RandomState | np.random.Generator | random.Random
    if outside is np.random or outside is random or isinstance(owner, generators):
        raise RuleError(
            "a rule cannot draw random numbers, since the seed would no longer fix the run; use "
            "noise= in @rule, or random per-cell parameters",
            statement.loc,
        )
    replacement = next((ours for usual, ours in _REPLACEMENTS.items() if usual is outside), None)
    helper = users_function(outside)
    if helper is current:
        raise RuleError("a rule cannot use a function that calls itself", statement.loc)
    if replacement or helper:
        value = replacement or compile_function(helper)
        statement.value = ir.Global(f"${statement.target.name}", value, statement.loc)


def _replace_power(code: Any, block: Any, statement: Any) -> None:
    value, place = statement.value, statement.loc
    if not _is(value, "binop", "inplace_binop") or value.fn not in (operator.pow, operator.ipow):
        return

    def before(expression: Any) -> Any:
        variable = block.scope.redefine("$power", place)
        index = next(k for k, each in enumerate(block.body) if each is statement)
        block.body.insert(index, ir.Assign(expression, variable, place))
        return variable

    exponent = _definition(code, value.rhs)
    constant = exponent.value if isinstance(exponent, ir.Const | ir.Global | ir.FreeVar) else None
    # numba turns a whole exponent that is written out into multiplications.
    if not (isinstance(constant, int) or (isinstance(constant, float) and constant == 2)):
        function = before(ir.Global("power", _power, place))
        statement.value = ir.Expr.call(function, (value.lhs, value.rhs), (), place)
        return
    one, positive = before(ir.Const(1.0, place)), before(ir.Const(abs(constant), place))
    base = before(ir.Expr.binop(operator.mul, value.lhs, one, place))  # a whole one could overflow
    statement.value = raised = ir.Expr.binop(operator.pow, base, positive, place)
    if constant < 0:  # numba's own reciprocal raises at 0, and so does not vectorise
        statement.value = ir.Expr.binop(operator.truediv, one, before(raised), place)


def _return_tuple(code: Any, returned: Any, genes: Sequence[str]) -> None:
    cast = _definition(code, returned)
    value: Any = _definition(code, cast.value) if _is(cast, "cast") else None
    called = _outside_value(code, _definition(code, value.func)) if _is(value, "call") else None
    items = _definition(code, value.args[0]) if called is np.array and value.args else value
    if _is(items, "build_list", "build_map") and not items.items:  # it is filled in later
        raise RuleError(_WRITE_OUT, items.loc)
    if _is(items, "build_list", "build_tuple"):
        rates = list(items.items)
    elif _is(value, "build_map"):
        keys = [getattr(_definition(code, key), "value", None) for key, _ in value.items]
        named = dict(zip(keys, (rate for _, rate in value.items), strict=True))
        rates = in_order(named, genes, value.loc)
    elif called is dict and not value.args:
        rates = in_order(dict(value.kws), genes, value.loc)
    else:
        return
    if len(rates) != len(genes):
        raise RuleError(wrong_count(len(rates), genes), value.loc)
    for block in code.blocks.values():
        for statement in block.find_insts(ir.Assign):
            if statement.value is value or statement.value is items:
                _require_single_use(code, statement)
                statement.value = ir.Expr.build_tuple(rates, value.loc)


def _require_single_use(code: Any, definition: Any) -> None:
    for block in code.blocks.values():
        for statement in block.find_insts((ir.SetItem, ir.StaticSetItem)):
            if statement.target.name == definition.target.name:
                raise RuleError(_WRITE_OUT, statement.loc)


def in_order(rates: Mapping[Any, Any], genes: Sequence[str], location: Any = None) -> list[Any]:
    for name in rates:
        if name not in genes:
            raise RuleError(checks.unknown("gene", name, genes), location)
    for name in genes:
        if name not in rates:
            raise RuleError(f"no rate is returned for {name!r}", location)
    return [rates[name] for name in genes]


def wrong_count(what: object, genes: Sequence[str]) -> str:
    returned = f"{what} rate{'s' * (what != 1)}" if isinstance(what, int) else what
    advice = (
        f"; {_WRITE_OUT}" if isinstance(what, types.Array | types.List | types.DictType) else ""
    )
    return f"it returns {returned}, but needs one number for each of: {', '.join(genes)}{advice}"
