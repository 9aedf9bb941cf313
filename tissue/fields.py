"""Signals that fill space: gradients that are given, and substances that diffuse."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks, percell
from tissue.contact_signals import Level
from tissue.engine.kernel import Block, Kernel, Operand, Row
from tissue.regulator import round_step
from tissue.signals import Signal, as_signal
from tissue.sources import source_of

if TYPE_CHECKING:
    from tissue.engine.program import Program
    from tissue.population import Population


@dataclass(frozen=True, eq=False)
class Gradient(Signal):
    """A function of the coordinates, such as ``lambda x, y: np.exp(-x / 10)``. It gets arrays.

    It belongs to places: a cell of a free sheet that is pushed along gets other values.
    """

    function: Callable[..., Any]
    steady = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"a gradient needs a function of x and y, not {self.function!r}")

    def _values(self, population: Population) -> np.ndarray:
        if population.lattice.positions is None:
            raise ValueError("a Gradient needs positions, and this lattice has none")
        values = self.function(*population.lattice.positions.T)
        aligned = percell.aligned("a gradient", values, population.lattice)
        return np.broadcast_to(aligned, len(population.lattice))

    def emit(self, program: Program, out: Operand) -> None:
        program.assign(out, program.of_cells(self._values(program.population)))

    def describe(self, population: Population) -> dict[str, Any]:
        self._values(population)
        return {"signal": "Gradient", "function": source_of(self.function)}


_LEVEL, _SLOPE, _LAST_SLOPE, _DECAY, _FIXED, _TIME = range(6)
_SHORTEST_STEP = 0.01


@Kernel
def _extrapolate(block: Block, out: Row, levels: Row, slopes: Row, since: Row) -> None:
    elapsed = block.time - since[0]
    for i in range(block.size):
        out[i] = max(levels[i] + slopes[i] * elapsed, 0.0)


@dataclass(frozen=True, eq=False)
class Diffusion(Signal):
    """A substance that spreads over the contacts: c' = diffusion·∇²c - decay·c + secretion.

    It is stable at any step. Use one object wherever the same substance is meant.

    Parameters
    ----------
    secretion
        A gene, or any signal that does not read neighbours. Less than 0 counts as 0.
    diffusion
        The rate of exchange over a contact of weight 1.
    decay, initial
        Each a number, or one per cell.
    fixed
        Levels at which some nodes are held, as a dict or Series: fixed sources and sinks.
    """

    secretion: Any = 0.0
    _: KW_ONLY
    diffusion: float
    decay: Any = 0.0
    fixed: Any = None
    initial: Any = 0.0

    def __post_init__(self) -> None:
        source = Level(self.secretion) if isinstance(self.secretion, str) else self.secretion
        object.__setattr__(self, "secretion", as_signal(source))
        checks.number("diffusion", self.diffusion, least=0)
        for name in ("decay", "initial") + ("fixed",) * (self.fixed is not None):
            object.__setattr__(self, name, percell.own_copy(name, getattr(self, name)))
            checks.number(name, float(np.min(np.asarray(getattr(self, name)), initial=0)), least=0)
        if not isinstance(self.fixed, pd.Series | None):
            raise TypeError("fixed maps nodes to levels, as {0: 1.0} does")

    @property
    def longest_step(self) -> float:
        """Short beside its secretion's changes and, down to `_SHORTEST_STEP`, its own."""
        uneven = self.fixed is not None or np.ndim(self.initial) > 0
        rate = float(np.max(self.decay)) + self.diffusion * uneven
        own = max(round_step(0.1 / rate), _SHORTEST_STEP) if rate > 0.1 else math.inf
        return min(own, *(part.holding_step for part in self.secretion.walk()))

    def _rows(self, population: Population) -> np.ndarray:
        """What each site has of it, which daughters on a free sheet inherit."""
        if self not in population.fields:
            lattice, rows = population.lattice, np.zeros((_TIME + 1, len(population.lattice)))
            rows[_LEVEL] = percell.aligned("initial", self.initial, lattice)
            rows[_DECAY], rows[_FIXED] = percell.aligned("decay", self.decay, lattice), np.nan
            if self.fixed is not None:
                held = percell.places("fixed", self.fixed.index, lattice, complete=False)
                rows[_FIXED, held] = rows[_LEVEL, held] = self.fixed
            rows[_TIME] = population.time
            population.fields[self] = rows
        return population.fields[self]

    def emit(self, program: Program, out: Operand) -> None:
        from tissue.medium import Medium

        if program.ahead:
            raise ValueError("a diffusing signal cannot be the source of another signal")
        population, workspace = program.population, program.workspace
        rows = self._rows(population)
        program.published(self.secretion)
        if self not in workspace.after_step:
            medium = Medium(
                population.lattice.adjacency(), self.diffusion, rows[_DECAY], rows[_FIXED]
            )
            workspace.after_step[self] = _Spreading(self.secretion, medium, rows)
        levels, slopes = program.live(rows[_LEVEL]), program.live(rows[_SLOPE])
        program.call(_extrapolate, out, levels, slopes, program.fixed(rows[_TIME]))

    def describe(self, population: Population) -> dict[str, Any]:
        rows = self._rows(population)
        described = {"signal": "Diffusion", "secretion": self.secretion.describe(population)}
        arrays = {"levels": rows[_LEVEL], "decay": rows[_DECAY], "fixed": rows[_FIXED]}
        return described | {"diffusion": self.diffusion} | {k: x.copy() for k, x in arrays.items()}


@dataclass
class _Spreading:
    """Moves a substance on after each step. Within a step, cells extrapolate it."""

    secretion: Signal
    medium: Any
    rows: np.ndarray

    def __call__(self, before: Callable[[Signal], np.ndarray], after: Any, time: float) -> None:
        rows, dt = self.rows, time - self.rows[_TIME, 0]
        secreted = (
            np.maximum(before(self.secretion), 0) + np.maximum(after(self.secretion), 0)
        ) / 2
        levels = self.medium.advance(rows[_LEVEL], secreted, dt)
        slopes, last = (levels - rows[_LEVEL]) / dt, rows[_LAST_SLOPE]
        # The gentler of the last two slopes, so that a jump is not carried on.
        rows[_SLOPE] = np.clip(slopes, np.minimum(last, 0), np.maximum(last, 0))
        rows[_LEVEL], rows[_LAST_SLOPE], rows[_TIME] = levels, slopes, time
