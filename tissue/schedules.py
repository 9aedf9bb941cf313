"""Signals that follow a clock: the tissue's time or, with ``clock="age"``, each cell's age."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tissue import checks
from tissue.engine import scheduler
from tissue.engine.compiling import inline
from tissue.engine.kernel import BLOCK_SIZE, Block, IntRow, Kernel, Operand, Row, Table
from tissue.signals import Signal
from tissue.sources import source_of

if TYPE_CHECKING:
    from tissue.engine.program import Program
    from tissue.population import Population

CLOCKS = ("time", "age")


def _clock(program: Program, clock: str) -> tuple[Operand, bool]:
    """A kernel's arguments `births` and `ahead`."""
    births = program.live(program.population.births) if clock == "age" else program.table([0.0])
    return births, program.ahead


@inline
def _ramp(time: float, initial: float, final: float, start: float, stop: float) -> float:
    share = 1.0 if time >= stop else max(time - start, 0.0) * (1 / max(stop - start, 1e-300))
    return initial * (1 - share) + final * share


@Kernel
def _ramp_block(block: Block, out: Row, births: Row, ahead: int, shape: Row) -> None:
    time = block.next_time if ahead else block.time
    initial, final, start, stop = shape[0], shape[1], shape[2], shape[3]
    for i in range(block.size):
        out[i] = _ramp(time - births[i], initial, final, start, stop)


@Kernel
def _even_ramp_block(block: Block, out: Row, ahead: int, shape: Row, is_scratch: int) -> None:
    """A scratch row is never shared, so it is written, whole, only when the level has changed."""
    level = _ramp(block.next_time if ahead else block.time, shape[0], shape[1], shape[2], shape[3])
    same = np.float64(out[0]).view(np.int64) == np.float64(level).view(np.int64)
    for i in range((0 if same else BLOCK_SIZE) if is_scratch else block.size):
        out[i] = level


@dataclass(frozen=True)
class Ramp(Signal):
    """`initial` until `start`, a straight line to `final` at `stop`, and `final` after that."""

    initial: float
    final: float
    _: KW_ONLY
    start: float
    stop: float
    clock: str = "time"

    def __post_init__(self) -> None:
        for name in ("initial", "final", "start"):
            checks.number(f"a ramp's {name}", getattr(self, name))
        checks.number("a ramp's stop", self.stop, least=self.start)
        checks.require_known("clock", [self.clock], CLOCKS)

    @property
    def _shape(self) -> tuple[float, ...]:
        return self.initial, self.final, self.start, self.stop

    def emit(self, program: Program, out: Operand) -> None:
        if self.clock == "time":
            program.call(
                _even_ramp_block, out, program.ahead, np.array(self._shape), bool(out.per_thread)
            )
        else:
            program.call(_ramp_block, out, *_clock(program, self.clock), np.array(self._shape))

    @property
    def moments(self) -> tuple[float, ...]:
        return self.start, self.stop

    def bounds(self, time: float) -> tuple[float, float]:
        value = _ramp(time, *self._shape)
        return value, value


@inline
def _pulse(since: float, height: float, baseline: float, width: float, period: float) -> float:
    phase = since - period * np.floor(since / period) if period else since
    return height if (since >= 0) & (phase < width) else baseline


@Kernel
def _pulse_block(block: Block, out: Row, births: Row, ahead: int, start: float, shape: Row) -> None:
    time = block.next_time if ahead else block.time
    height, baseline, width, period = shape[0], shape[1], shape[2], shape[3]
    for i in range(block.size):
        out[i] = _pulse(time - births[i] - start, height, baseline, width, period)


@dataclass(frozen=True)
class Pulse(Signal):
    """`height` from `start` until `stop`, else `baseline`; again every `period`, if given."""

    height: float = 1.0
    _: KW_ONLY
    start: float
    stop: float
    period: float | None = None
    baseline: float = 0.0
    clock: str = "time"

    def __post_init__(self) -> None:
        for name in ("height", "baseline", "start"):
            checks.number(f"a pulse's {name}", getattr(self, name))
        checks.number("a pulse's stop", self.stop, above=self.start)
        if self.period is not None:
            checks.number("a pulse's period", self.period, above=self.stop - self.start)
        checks.require_known("clock", [self.clock], CLOCKS)

    @property
    def _shape(self) -> tuple[float, ...]:
        return self.height, self.baseline, self.stop - self.start, self.period or 0.0

    def emit(self, program: Program, out: Operand) -> None:
        clock = _clock(program, self.clock)
        program.call(_pulse_block, out, *clock, self.start, np.array(self._shape))

    @property
    def detail(self) -> float:
        width = self.stop - self.start
        return min(width, (self.period or math.inf) - width)

    @property
    def moments(self) -> tuple[float, ...]:
        return self.start, self.stop, self.stop + self.detail

    def bounds(self, time: float) -> tuple[float, float]:
        value = _pulse(time - self.start, *self._shape)
        return value, value


@Kernel
def _look_up(block: Block, out: Row, values: Table, cohorts: IntRow) -> None:
    now = values[block.sweep]
    if len(now) == 1:
        value = now[0]
        for i in range(block.size):
            out[i] = value
    else:
        for i in range(block.size):
            out[i] = now[cohorts[i]]


@dataclass(frozen=True)
class Schedule(Signal):
    """Any Python function from a time to a number. A plain function means this.

    It is not compiled, and is called once per stage of each step, not once per cell.

    Parameters
    ----------
    resolution
        With the default method, the function is looked at several times within any span this long.
    """

    function: Callable[[float], float]
    _: KW_ONLY
    clock: str = "time"
    resolution: float = 0.025

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"a schedule needs a function of time, not {self.function!r}")
        checks.number("a schedule's resolution", self.resolution, above=0)
        checks.require_known("clock", [self.clock], CLOCKS)

    def __hash__(self) -> int:
        return id(self.function)

    def _at(self, time: float) -> float:
        value = self.function(time)
        if isinstance(value, np.ndarray | np.bool_) and value.size == 1:
            value = value.item()
        if isinstance(value, float | int) and math.isfinite(value):
            return value
        name = getattr(self.function, "__name__", "function")
        return checks.number(f"the value of the signal {name} at t = {time:g}", value)

    def emit(self, program: Program, out: Operand) -> None:
        cohorts: np.ndarray
        births, cohorts = np.zeros(1), np.zeros(1, dtype=np.int32)
        if self.clock == "age":
            program.workspace.rigid = True
            own = program.population.births[program.group.cells]
            births, cohorts = np.unique(own, return_inverse=True)
        values = np.zeros((scheduler.MAX_SWEEPS, len(births)))
        ahead, origins = program.ahead, births.tolist()

        def fill(sweeps: np.ndarray) -> None:
            times = sweeps["time"].tolist()
            for sweep, kind in enumerate(sweeps["program"][:-1].tolist()):
                if ahead or kind >= scheduler.OBSERVE:  # the other programs do not listen
                    time = times[sweep + ahead]
                    values[sweep] = [self._at(time - origin) for origin in origins]

        program.workspace.schedules.append(fill)
        program.call(_look_up, out, values, program.per_cell(cohorts.astype(np.int32)))

    @property
    def detail(self) -> float:
        return self.resolution

    @property
    def moments(self) -> None:
        return None

    def bounds(self, time: float) -> tuple[float, float]:
        value = self._at(time)
        return value, value

    def describe(self, population: Population) -> dict[str, Any]:
        return super().describe(population) | {"function": source_of(self.function)}
