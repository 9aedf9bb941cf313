"""Formulas that can be differentiated, and written out as straight-line code.

SymPy does this too, but importing it would add a third of a second and 40 MB to every landscape.
A formula is a sum of products of atoms. Products of sums are not multiplied out, which could
cancel digits that the user's form keeps.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache, reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

# Functions that can be infinite at a finite point, and ones with points where they are not smooth.
_UNBOUNDED = {"reciprocal", "power", "log"}
ROUGH = {"sqrt", "cbrt", "power", "absolute", "sign", "where", "maximum", "minimum", "arctan2"}


class Atom(NamedTuple):
    """A variable, or a function of formulas. "sum" is a pair of brackets; see also `times`."""

    name: str
    arguments: tuple[Terms, ...] = ()


Product = tuple[tuple[Atom, int], ...]
Terms = tuple[tuple[Product, float], ...]  # sorted, so that equal formulas give equal bits


def constant(value: float) -> Terms:
    return (((), float(value)),) if value else ()


def atom(name: str, *arguments: Terms) -> Terms:
    return ((((Atom(name, arguments), 1),), 1.0),)


def value_of(terms: Terms) -> float | None:
    """The number that a formula is, if it has no variables."""
    return None if any(product for product, _ in terms) else sum(factor for _, factor in terms)


def add(*summands: Terms) -> Terms:
    factors: dict[Product, float] = defaultdict(float)
    for product, factor in (term for terms in summands for term in terms):
        factors[product] += factor
    return tuple(sorted(term for term in factors.items() if term[1]))


def multiply(a: Terms, b: Terms) -> Terms:
    if value_of(a) is None and value_of(b) is None:
        a, b = (atom("sum", each) if len(each) > 1 else each for each in (a, b))
    return add(
        [  # type: ignore[arg-type]
            (tuple(sorted((Counter(dict(left)) + Counter(dict(right))).items())), u * v)
            for left, u in a
            for right, v in b
        ]
    )


def times(a: Terms, b: Terms) -> Terms:
    """A product for the chain rule, which is 0 where a factor is, even if the other is infinite.

    Cells start exactly on such points: √(x² + y²) at the origin, or a steep sigmoid's overflow.
    """
    plain = value_of(a) is not None or value_of(b) is not None
    return multiply(a, b) if plain or not uses(a + b, _UNBOUNDED) else atom("times", a, b)


def uses(terms: Terms, functions: Collection[str]) -> bool:
    """Whether any of the functions occurs in a formula."""
    return any(not _functions_in(each).isdisjoint(functions) for x, _ in terms for each, _ in x)


@lru_cache(maxsize=4096)
def _functions_in(each: Atom) -> frozenset[str]:
    inner = (x for terms in each.arguments for product, _ in terms for x, _ in product)
    return frozenset([each.name] if each.arguments else []).union(*map(_functions_in, inner))


def power(base: Terms, exponent: Terms) -> Terms:
    number = value_of(exponent)
    if number is None or not float(number).is_integer() or abs(number) > 32:
        return call("sqrt", base) if number == 0.5 else call("power", base, exponent)
    if number < 0:
        return power(call("reciprocal", base), constant(-number))
    return multiply(base, power(base, constant(number - 1))) if number else constant(1)


def call(name: str, *arguments: Terms) -> Terms:
    """One of NumPy's functions of formulas."""
    values = [value_of(each) for each in arguments]
    if name == "where" and (values[0] is not None or arguments[1] == arguments[2]):
        return arguments[1 if values[0] else 2]
    if None in values:
        return atom(name, *arguments)
    with np.errstate(all="ignore"):
        return constant(getattr(np, name)(*np.array(values, dtype=float)))


class Formula:
    """Stands in for a number in arithmetic and in NumPy's functions, and keeps what is done."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if options:
            raise TypeError("an array of numbers is changed in place; write v = v + x for v += x")
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return elementwise(name, *inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _known(function.__name__)(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        """NumPy applies a function to an array of objects by calling their method of that name."""
        if name not in FUNCTIONS:
            raise AttributeError(f"a number has no attribute {name!r}")
        return lambda *others: FUNCTIONS[name](self, *others)

    def __float__(self) -> float:
        raise TypeError(
            "a variable is made a plain number here; use NumPy's functions on it, and compute "
            "with it outside arrays of floats"
        )

    def __bool__(self) -> bool:
        return self.decide(self.terms)

    decide: Callable[[Terms], bool]  # set while a function is traced


def _known(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise TypeError(f"{name} is not among the functions that it can use")
    return FUNCTIONS[name]


def elementwise(name: str, *inputs: Any) -> Any:
    """One of `FUNCTIONS`, on formulas, numbers or arrays of them."""
    return _broadcast(_known(name), *inputs)


def _broadcast(function: Callable[..., Any], *inputs: Any) -> Any:
    return np.frompyfunc(function, len(inputs), 1)(*(np.array(x, dtype=object) for x in inputs))


def terms_of(value: Any) -> Terms:
    value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    if not isinstance(value, Formula | Real | np.bool_):
        raise TypeError(f"a number is needed, not a {type(value).__name__}")
    return value.terms if isinstance(value, Formula) else constant(value)  # type: ignore[arg-type]


def _lifted(function: Callable[..., Terms], *first: str) -> Callable[..., Any]:
    return lambda *values: Formula(function(*first, *map(terms_of, values)))


def _clip(u: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, bound in zip([np.maximum, np.minimum] * 2, (a_min, a_max, min, max), strict=True):
        u = u if bound is None else limit(u, bound)
    return u


def _step(u: Any) -> Any:
    """A half at 0, so that the slope on a kink is the mean of the two sides', as that of abs is."""
    return (1 + np.sign(u)) / 2


_times = _lifted(times)


# The derivative of each function by each of its arguments. Those with none are steps.
_SLOPES: dict[str, Callable[..., Sequence[Any]]] = {
    "sum": lambda u: [1],
    "reciprocal": lambda u: [-(u**-2)],
    "power": lambda u, v: [_times(v, u ** (v - 1)), _times(u**v, np.log(u))],
    "times": lambda u, v: [v, u],
    "cbrt": lambda u: [np.cbrt(u) ** -2 / 3],
    "sqrt": lambda u: [0.5 / np.sqrt(u)],
    "exp": lambda u: [np.exp(u)],
    "expm1": lambda u: [np.exp(u)],
    "log": lambda u: [1 / u],
    "log1p": lambda u: [1 / (1 + u)],
    "tanh": lambda u: [1 - np.tanh(u) ** 2],
    "sinh": lambda u: [np.cosh(u)],
    "cosh": lambda u: [np.sinh(u)],
    "sin": lambda u: [np.cos(u)],
    "cos": lambda u: [-np.sin(u)],
    "arcsin": lambda u: [1 / np.sqrt(1 - u**2)],
    "arcsinh": lambda u: [1 / np.sqrt(1 + u**2)],
    "arccosh": lambda u: [1 / np.sqrt(u**2 - 1)],
    "arctanh": lambda u: [1 / (1 - u**2)],
    "arctan": lambda u: [1 / (1 + u**2)],
    "arctan2": lambda u, v: [v / (u**2 + v**2), -u / (u**2 + v**2)],
    "absolute": lambda u: [np.sign(u)],
    "maximum": lambda u, v: [_step(u - v), _step(v - u)],
    "minimum": lambda u, v: [_step(v - u), _step(u - v)],
    "logaddexp": lambda u, v: [FUNCTIONS["expit"](u - v), FUNCTIONS["expit"](v - u)],
}
_COMPARISONS = {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}
_COMPARISONS |= {"equal": "eq", "not_equal": "ne"}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _lifted(call, name) for name in [*_SLOPES, *_COMPARISONS, "sign"]},
    "where": lambda *values: _broadcast(_lifted(call, "where"), *values),
    "add": _lifted(add),
    "multiply": _lifted(multiply),
    "power": _lifted(power),
    "sum": lambda u: u,
    "mean": lambda u: u,
    "positive": lambda u: u,
    "conjugate": lambda u: u,
    "negative": lambda u: -1 * u,
    "subtract": lambda u, v: FUNCTIONS["add"](u, -1 * v),
    "divide": lambda u, v: FUNCTIONS["multiply"](u, FUNCTIONS["reciprocal"](v)),
    "square": lambda u: u * u,
    "tan": lambda u: np.sin(u) / np.cos(u),
    "arccos": lambda u: np.pi / 2 - np.arcsin(u),
    "exp2": lambda u: 2**u,
    "log2": lambda u: np.log(u) / np.log(2),
    "log10": lambda u: np.log(u) / np.log(10),
    "hypot": lambda u, v: np.sqrt(u * u + v * v),
    "expit": lambda u: (1 + np.tanh(u / 2)) / 2,
    "clip": _clip,
    "polyval": lambda factors, u: reduce(lambda total, x: total * u + x, factors, 0),
    "heaviside": lambda u, at_zero: (u > 0) + (u == 0) * at_zero,
    "copysign": lambda u, v: FUNCTIONS["where"](v < 0, -abs(u), abs(u)),
    "invert": lambda u: u == 0,
    "bitwise_and": operator.mul,
    "bitwise_or": lambda u, v: u + v - u * v,
}
_ALIASES = {"fabs": "absolute", "float_power": "power", "fmax": "maximum", "fmin": "minimum"}
_ALIASES |= {"logical_and": "bitwise_and", "logical_or": "bitwise_or", "logical_not": "invert"}
FUNCTIONS |= {alias: FUNCTIONS[name] for alias, name in _ALIASES.items()}


def _define_operators() -> None:
    binary = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv"}
    binary |= {"power": "pow", "bitwise_and": "and", "bitwise_or": "or"}
    unary = {"negative": "neg", "positive": "pos", "absolute": "abs", "invert": "invert"}
    for name, method in (binary | unary | _COMPARISONS).items():
        ufunc = getattr(np, name)
        setattr(Formula, f"__{method}__", lambda *values, ufunc=ufunc: ufunc(*values))
        if name in binary:
            setattr(Formula, f"__r{method}__", lambda u, v, ufunc=ufunc: ufunc(v, u))


_define_operators()


@lru_cache(maxsize=4096)
def derivative(terms: Terms, variable: str) -> Terms:
    parts = []
    for product, factor in terms:
        for each, exponent in product:
            rest = _without(product, each), factor * exponent
            parts.append(times((rest,), _atom_derivative(each, variable)))
    return add(*parts)


def _without(product: Product, removed: Atom) -> Product:
    lowered = ((each, exponent - (each == removed)) for each, exponent in product)
    return tuple(pair for pair in lowered if pair[1])


def _atom_derivative(each: Atom, variable: str) -> Terms:
    if not each.arguments:
        return constant(each.name == variable)
    inner = [derivative(argument, variable) for argument in each.arguments]
    if each.name == "where":
        return call("where", each.arguments[0], *inner[1:])
    if each.name not in _SLOPES:
        return ()
    outer = _SLOPES[each.name](*map(Formula, each.arguments))
    return add(*map(times, map(terms_of, outer), inner))


def source(formulas: Iterable[Terms], variables: Sequence[str]) -> str:
    """A function ``evaluate`` of the variables that returns the formulas, by Horner's scheme.

    Functions are called by their NumPy names, and nothing of the user's text is in it.
    """
    names = {Atom(name): f"a{place}" for place, name in enumerate(variables)}
    lines = [f"def evaluate({', '.join(names.values())}):"]

    def named(each: Atom) -> str:
        if each not in names:
            arguments = list(map(written, each.arguments))
            text = f"{each.name}({', '.join(arguments)})".removeprefix("sum")
            if each.name == "times":
                lines.append(f"u, v = {', '.join(arguments)}")
                text = "where((u == 0) | (v == 0), 0.0, u * v)"
            names[each] = f"a{len(names)}"
            lines.append(f"{names[each]} = {text}{' * 1.0' * (each.name in _COMPARISONS)}")
        return names[each]

    def written(terms: Terms) -> str:
        counts = Counter(each for product, _ in terms for each, _ in product)
        if not counts:
            return repr(float(value_of(terms) or 0))
        common = max(counts, key=counts.__getitem__)
        having = tuple(term for term in terms if common in dict(term[0]))
        degree = 2 if all(dict(product)[common] > 1 for product, _ in having) else 1
        inner = having
        for _ in range(degree):  # a square is worked out once, wherever it stands
            inner = tuple((_without(product, common), factor) for product, factor in inner)
        text = f"({' * '.join([named(common)] * degree)})"
        text += "" if inner == constant(1) else f" * ({written(inner)})"
        rest = tuple(term for term in terms if term not in having)
        return f"{text} + ({written(rest)})" if rest else text

    results = "".join(f"{written(terms)}, " for terms in formulas)
    return "\n    ".join([*lines, f"return ({results})"])


def function(text: str, **replacements: Any) -> Callable[..., tuple[Any, ...]]:
    """What `source` wrote, with NumPy's functions or replacements for them."""
    names: dict[str, Any] = {x: getattr(np, x, None) for x in [*FUNCTIONS, "inf", "nan"]}
    names |= replacements | {"__name__": __name__}
    exec(text, names)
    return names["evaluate"]
