"""Potentials V(X, Y; signals) of a decision between two fates: users' own, and three classes.

The classes and their positions are those of Yampolskaya, Ikonomou and Mehta, arXiv:2506.04219.
"""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from tissue import checks
from tissue.landscape import formulas
from tissue.landscape.formulas import Terms
from tissue.landscape.tracing import trace
from tissue.sources import source_of

Point = tuple[float, float]
_ASIDE = 1e-6 * np.array([0.8, 0.6])  # in widths and heights of the fates' triangle


@dataclass(frozen=True, repr=False)
class Potential:
    """What `potential` makes. ``V(x, y, **signals)`` gives its values, for arrays too."""

    name: str = field(compare=False)
    signals: tuple[str, ...]
    terms: Terms
    points: tuple[Point, ...]
    defaults: Mapping[str, float] = field(hash=False)
    source: str = field(compare=False)

    def __repr__(self) -> str:
        return f"<potential {self.name}({', '.join(self.variables)})>"

    def __call__(self, x: Any, y: Any, /, **signals: Any) -> Any:
        return self.derivative()(x, y, **signals)

    @property
    def variables(self) -> tuple[str, ...]:
        return "x", "y", *self.signals

    @property
    def positions(self) -> np.ndarray:
        """(X, Y) × (progenitor, first fate, second fate)."""
        return np.array(self.points).T

    def derivative(self, *variables: str) -> Callable[..., Any]:
        """An exact derivative, such as by ``"x", "k"``, that is called as the potential is."""
        evaluate = self.compiled(variables)

        def values(x: Any, y: Any, /, **signals: Any) -> Any:
            given = [np.asarray(each, dtype=float) for each in (x, y, *self.in_order(signals))]
            with np.errstate(all="ignore"):  # a branch that is not taken is worked out too
                return evaluate(*given)[0] + np.zeros(np.broadcast(*given).shape)

        return values

    def in_order(self, signals: Mapping[str, Any]) -> list[Any]:
        """The value of each signal, from those given and the defaults."""
        checks.require_known("signal", signals, self.signals)
        values = {**self.defaults, **signals}
        for name in (name for name in self.signals if name not in values):
            raise ValueError(f"{self.name} needs a value for its signal {name!r}")
        return [values[name] for name in self.signals]

    def code(self, *derivatives: Sequence[str]) -> str:
        """The source of `compiled`."""
        checks.require_known("variable", (x for each in derivatives for x in each), self.variables)
        wanted = (reduce(formulas.derivative, each, self.terms) for each in derivatives)
        return formulas.source(wanted, self.variables)

    def compiled(self, *derivatives: Sequence[str]) -> Callable[..., tuple[Any, ...]]:
        """A quick, unchecked function of x, y and the signals, for several derivatives at once."""
        return _compiled(self, tuple(map(tuple, derivatives)))

    def leanings(self) -> dict[str, float]:
        """For each signal, how much a rise in it lowers the first fate against the second."""
        rest = dict.fromkeys(self.signals, 0.0) | dict(self.defaults)
        slopes = {x: self.derivative(x)(*self.positions[:, 1:], **rest) for x in self.signals}
        return {name: float(second) - float(first) for name, (first, second) in slopes.items()}


@lru_cache(maxsize=256)
def _compiled(potential: Potential, derivatives: tuple[tuple[str, ...], ...]) -> Any:
    exact = formulas.function(potential.code(*derivatives))
    if all(len(x) < 2 for x in derivatives) or not formulas.uses(potential.terms, formulas.ROUGH):
        return exact
    dx, dy = _ASIDE * np.ptp(potential.positions, axis=1)

    # The chain rule misses the curvature of |x|² or cos √(x² + y²) at 0, where attractors tend to
    # lie. The mean of two points beside it has the limit, and is elsewhere right to about 1e-12.
    def evaluate(x: Any, y: Any, *signals: Any) -> tuple[Any, ...]:
        around = (exact(x + side * dx, y + side * dy, *signals) for side in (-1, 0, 1))
        return tuple(
            at if len(order) < 2 else (before + after) / 2
            for order, before, at, after in zip(derivatives, *around, strict=True)
        )

    return evaluate


def potential(
    *, progenitor: Point, fates: tuple[Point, Point]
) -> Callable[[Callable[..., Any]], Potential]:
    """Make a potential for `Landscape` from ``V(x, y, ...)``. Its gradient is worked out exactly.

    Further arguments are the signals, and one with a default need not be given. V may use
    arithmetic, ``if``, the usual functions of NumPy and `math`, and functions of your own. Values
    from outside are read once, now.

    Parameters
    ----------
    progenitor, fates
        Where the three cell types lie on the plane: at or near their attractors.

    >>> import tissue as ts
    >>> @ts.potential(progenitor=(0, 1), fates=((-1, 0), (1, 0)))
    ... def fork(x, y, bias, slope=1.0):
    ...     return (x**2 - 1) ** 2 + slope * y**2 + bias * x
    >>> float(fork.derivative("x")(2, 0, bias=0.5))
    24.5
    """
    try:
        points = checks.numbers("the positions", [progenitor, *fates]).reshape(3, 2)
    except (TypeError, ValueError):
        raise ValueError(
            "a potential needs progenitor=(x, y) and fates=((x, y), (x, y)), in finite numbers, "
            f"not {progenitor!r} and {fates!r}"
        ) from None
    if np.linalg.matrix_rank(points[1:] - points[0], rtol=1e-6) < 2:
        raise ValueError(f"the three positions {points.tolist()} lie on one line; move one off it")
    return lambda function: _traced(getattr(function, "py_func", function), points)


def _traced(function: Callable[..., Any], points: np.ndarray) -> Potential:
    arguments = list(inspect.signature(function).parameters.values())
    signals = tuple(each.name for each in arguments[2:])
    named = all(each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in arguments)
    n_placed = sum(each.kind <= each.POSITIONAL_OR_KEYWORD for each in arguments)
    if n_placed < 2 or not named or {"x", "y"} & set(signals):
        raise TypeError(
            "a potential is a function of x, y and then its signals, as in V(x, y, f, k=0.1), not "
            f"of {inspect.signature(function)}"
        )
    name = getattr(function, "__name__", "potential").strip("<>")
    defaults = {
        each.name: checks.number(f"the default of {each.name!r}", each.default)
        for each in arguments[2:]
        if each.default is not each.empty
    }
    variables = "x", "y", *signals

    def call(version: Callable[..., Any], values: Sequence[Any]) -> Any:
        keywords = dict(zip(variables[n_placed:], values[n_placed:], strict=True))
        return version(*values[:n_placed], **keywords)

    try:
        terms = trace(function, variables, call)
    except (TypeError, ValueError, AttributeError) as error:
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        own = [x for x in traceback.extract_tb(error.__traceback__) if x.filename == file]
        place = f"\n  {file}, line {own[-1].lineno}\n    {own[-1].line}" if own else ""
        raise ValueError(f"potential {name} cannot be differentiated: {error}{place}") from error
    if not formulas.derivative(terms, "x") and not formulas.derivative(terms, "y"):
        raise ValueError(f"potential {name} is flat: it depends on neither x nor y")
    corners = tuple((x, y) for x, y in points.tolist())
    found = Potential(name, signals, terms, corners, defaults, source_of(function))
    _require_same_values(found, partial(call, function))
    return found


def _require_same_values(found: Potential, function: Callable[[Sequence[Any]], Any]) -> None:
    """A function that tests its arguments' types, or draws random numbers, traces as another."""
    signals = dict.fromkeys(found.signals, 0.37) | dict(found.defaults)
    for shares in (0.61, 0.26, 0.13), (0.17, 0.54, 0.29), (0.11, 0.22, 0.67):
        x, y = found.positions @ shares
        traced = float(found(x, y, **signals))
        for kind in np.float64, float:  # their comparisons differ under ~ and +; either will do
            try:
                with np.errstate(all="ignore"):
                    own = np.asarray(function([kind(v) for v in (x, y, *signals.values())])).item()
            except (ArithmeticError, ValueError):  # not defined at these made-up signals
                break
            if not abs(own - traced) > 1e-6 * (1 + abs(own)):
                break
        else:
            raise ValueError(
                f"potential {found.name} gives {own:.6g} at ({x:.3g}, {y:.3g}), but its formula "
                f"gives {traced:.6g}. It must depend on its arguments' values alone, and not on "
                "their types or on random numbers"
            )


@potential(progenitor=(0, 0.085), fates=((-1.349, -0.911), (1.349, -0.911)))
def double_cusp(x: float, y: float, f: float, k: float) -> float:
    return x**4 + 4 * x**2 * y + y**4 - y**3 + y**2 + f * x - k * y


@potential(progenitor=(0, 0.345), fates=((-0.838, -0.537), (0.838, -0.537)))
def triple_cusp(x: float, y: float, f: float, k: float) -> float:
    return x**6 - x**4 + x**2 + 2 * x**2 * y + 4 * y**4 - y**2 + f * x + k * y


@potential(progenitor=(0, 0.82), fates=((-0.964, -0.877), (0.964, -0.877)))
def heteroclinic_flip(x: float, y: float, f: float, k: float) -> float:
    return x**4 + 2 * x**2 * y + y**4 - y**3 - y**2 + f * x + k * y


POTENTIALS = {each.name: each for each in (double_cusp, triple_cusp, heteroclinic_flip)}


def potential_of(given: Any) -> Potential:
    """From a potential, the name of a class, or a landscape."""
    if isinstance(given, str):
        checks.require_known("decision", [given], POTENTIALS)
        return POTENTIALS[given]
    found = getattr(given, "potential", given)
    if not isinstance(found, Potential):
        raise TypeError(
            f"a decision is one of {', '.join(POTENTIALS)}, or a function under "
            f"@tissue.potential(progenitor=..., fates=...), not {given!r}"
        )
    return found
