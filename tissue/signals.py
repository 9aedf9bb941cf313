"""Signals: the value of one input, in every cell and at every time. They add and multiply."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import lru_cache
from itertools import combinations
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from tissue import checks, percell
from tissue.engine.kernel import Block, Kernel, Operand, Row

if TYPE_CHECKING:
    from tissue.engine.program import Program
    from tissue.population import Population
    from tissue.regulator import Regulator


@lru_cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind)) if is_dataclass(kind) else ()


class Signal:
    """The base of all signals. A new one is a frozen dataclass that defines `emit`."""

    # Make `array * signal` and `series * signal` come here, and not go element by element.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    steady = False  # whether it never changes, provided that its parts do not

    @property
    def plain_level(self) -> str | None:
        """The gene or variable whose level the signal is, if it is no more than that."""
        return None

    def emit(self, program: Program, out: Operand) -> None:
        """Add the kernel calls that write this signal to the row `out`."""
        raise NotImplementedError(f"{type(self).__name__} must define emit")

    def operand(self, program: Program) -> Operand:
        """A row that holds this signal."""
        out = program.scratch()
        self.emit(program, out)
        return out

    @property
    def detail(self) -> float:
        """A step longer than this could miss something that the signal does."""
        return math.inf

    @property
    def holding_step(self) -> float:
        """Over a step this short, it can be held at one value."""
        # A user's function has no known details, only a resolution at which to look at it.
        return self.detail * (4 if self.moments is None else 0.05)

    @property
    def longest_step(self) -> float:
        """The longest default step of any tissue that has this signal."""
        return math.inf

    @property
    def moments(self) -> tuple[float, ...] | None:
        """The times at which the signal changes course, or None if they are not known."""
        return ()

    def bounds(self, time: float) -> tuple[float, float]:
        """The lowest and highest value in any cell. Only their signs are relied on."""
        return 0.0, 1.0

    def check_effect(
        self,
        regulator: Regulator,
        name: str,
        factors: tuple[Signal, ...],
        times: tuple[float, float],
    ) -> None:
        """Refuse to be wired, times `factors`, to an input that decides between two fates."""

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _field_names(type(self))}  # type: ignore[arg-type]

    def walk(self) -> Iterator[Signal]:
        """This signal and all that it is made of."""
        yield self
        for value in self._fields().values():
            if isinstance(value, Signal):
                yield from value.walk()

    def describe(self, population: Population) -> dict[str, Any]:
        """What a recording keeps."""

        def plain(value: Any) -> Any:
            if isinstance(value, Signal):
                return value.describe(population)
            if isinstance(value, Real):
                return float(value)
            return value if value is None or isinstance(value, str) else repr(value)

        return {"signal": type(self).__name__} | {k: plain(x) for k, x in self._fields().items()}

    def __add__(self, other: Any) -> Signal:
        return Sum(self, as_signal(other))

    def __mul__(self, other: Any) -> Signal:
        return Product(self, as_signal(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Signal:
        return self * -1.0

    def __sub__(self, other: Any) -> Signal:
        return self + -as_signal(other)

    def __rsub__(self, other: Any) -> Signal:
        return -self + other

    def __truediv__(self, divisor: float) -> Signal:
        return self * (1 / checks.number("the divisor of a signal", divisor))


def as_signal(value: Any) -> Signal:
    """A signal from a signal, a number, values per cell, or a function of time."""
    from tissue.schedules import Schedule

    if isinstance(value, Signal):
        return value
    if value is None or isinstance(value, str | type):
        raise TypeError(
            f"{value!r} is not a signal; give a number, values per cell, a function of time, or "
            "a signal such as Ramp(0, 1, start=2, stop=4) or NeighborMean('delta')"
        )
    if callable(value):
        return Schedule(value)
    copied = percell.own_copy("a signal", value)
    return Constant(copied) if isinstance(copied, float) else PerCell(copied)


@dataclass(frozen=True)
class Constant(Signal):
    """The same value everywhere and always. A plain number means this."""

    value: float
    steady = True

    def __post_init__(self) -> None:
        checks.number("a constant signal", self.value)

    def emit(self, program: Program, out: Operand) -> None:
        program.assign(out, self.value)

    def bounds(self, time: float) -> tuple[float, float]:
        return self.value, self.value


@dataclass(frozen=True, eq=False)
class PerCell(Signal):
    """A fixed value for each cell: in the lattice's order, or as a Series or dict over nodes."""

    values: Any
    steady = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", percell.own_copy("a per-cell signal", self.values))

    def _aligned(self, population: Population) -> np.ndarray:
        if self not in population.fields:
            values = percell.aligned("a per-cell signal", self.values, population.lattice)
            population.fields[self] = np.broadcast_to(values, len(population.lattice))
        return population.fields[self]

    def operand(self, program: Program) -> Operand:
        return program.of_cells(self._aligned(program.population))

    def emit(self, program: Program, out: Operand) -> None:
        program.assign(out, self.operand(program))

    def bounds(self, time: float) -> tuple[float, float]:
        return float(np.min(self.values)), float(np.max(self.values))

    def describe(self, population: Population) -> dict[str, Any]:
        return {"signal": "PerCell", "values": self._aligned(population)}


@Kernel
def _add(block: Block, out: Row, left: Row, right: Row) -> None:
    for i in range(block.size):
        out[i] = left[i] + right[i]


@Kernel
def multiply(block: Block, out: Row, left: Row, right: Row) -> None:
    for i in range(block.size):
        out[i] = left[i] * right[i]


@dataclass(frozen=True)
class _Pair(Signal):
    left: Signal
    right: Signal
    steady = True

    @property
    def detail(self) -> float:
        """Two ramps can make a pulse, which is no longer than both together."""
        ramps = {x.moments for x in self.walk() if x.moments and x.detail == math.inf}
        widths = (max(one + other) - min(one + other) for one, other in combinations(ramps, 2))
        return min((width for width in widths if width > 1e-9), default=math.inf)


class Sum(_Pair):
    def emit(self, program: Program, out: Operand) -> None:
        program.call(_add, out, self.left.operand(program), self.right.operand(program))

    def bounds(self, time: float) -> tuple[float, float]:
        (a, b), (c, d) = self.left.bounds(time), self.right.bounds(time)
        return a + c, b + d

    def check_effect(
        self,
        regulator: Regulator,
        name: str,
        factors: tuple[Signal, ...],
        times: tuple[float, float],
    ) -> None:
        self.left.check_effect(regulator, name, factors, times)
        self.right.check_effect(regulator, name, factors, times)


class Product(_Pair):
    def emit(self, program: Program, out: Operand) -> None:
        program.call(multiply, out, self.left.operand(program), self.right.operand(program))

    def bounds(self, time: float) -> tuple[float, float]:
        rights = self.right.bounds(time)
        corners = [left * right for left in self.left.bounds(time) for right in rights]
        return min(corners), max(corners)

    def check_effect(
        self,
        regulator: Regulator,
        name: str,
        factors: tuple[Signal, ...],
        times: tuple[float, float],
    ) -> None:
        self.left.check_effect(regulator, name, (*factors, self.right), times)
        self.right.check_effect(regulator, name, (*factors, self.left), times)
