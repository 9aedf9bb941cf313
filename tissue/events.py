"""What happens to a tissue between its steps: experiments, division and death."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tissue import checks, clamps, selection
from tissue.engine.stepper import tidy
from tissue.population import Population
from tissue.rounds import Death, Division, Turnover
from tissue.selection import Selection
from tissue.sources import source_of

if TYPE_CHECKING:
    from tissue.simulation import Tissue

Action = Callable[["Tissue"], Any]
Test = Callable[[Any], Any]

_STEPS_BETWEEN_TESTS, _STEPS_BETWEEN_DRAWS = 10, 50
_CHANCE_PER_DRAW = 0.1
_LONGEST_INTERVAL = 1.0  # by default; exact regulators take steps far longer than is safe here


@dataclass(eq=False)
class _Event:
    """It happens at `start` + k·`every`, up to `stop`. `turn` is the next k."""

    action: Action
    described: dict[str, Any]
    start: float
    every: float = 0.0
    stop: float = math.inf
    turn: int = 0
    until: Callable[[Tissue], Any] | None = None  # a condition, upon which it happens once

    @property
    def due(self) -> float:
        time = tidy(self.start + self.turn * self.every)
        return (
            time if time <= self.stop * (1 + 1e-12) and (self.every or not self.turn) else math.inf
        )


class Events:
    """``tissue.events``. Those of one time happen in the order of their adding, before its frame.

    An action is any function of the tissue. It can do all that a script can between runs.
    """

    __slots__ = ("_events", "_n_drugs", "_population", "_tissue")

    def __init__(self, tissue: Tissue, population: Population) -> None:
        self._tissue, self._population = tissue, population
        self._events: list[_Event] = []
        self._n_drugs = 0

    def __len__(self) -> int:
        return len(self._events)

    def __repr__(self) -> str:
        return f"<{len(self)} events to come: {', '.join(x['event'] for x in self.describe())}>"

    def at(self, time: float, action: Action) -> None:
        """Call ``action(tissue)`` at a time."""
        described = {"event": "at", "action": _source("action", action)}
        self._events.append(_Event(action, described, self._coming("time", time)))

    def every(
        self, interval: float, action: Action, *, start: float | None = None, stop: float = math.inf
    ) -> None:
        """Call ``action(tissue)`` again and again, by default first one `interval` from now."""
        self._repeat(
            action, {"event": "every", "action": _source("action", action)}, interval, start, stop
        )

    def when(self, condition: Action, action: Action, *, every: float | None = None) -> None:
        """Call ``action(tissue)`` once ``condition(tissue)`` holds: it is tested in rounds."""
        described = {
            "condition": _source("condition", condition),
            "action": _source("action", action),
        }
        interval = self._usual_interval(None) if every is None else every
        self._repeat(action, {"event": "when", **described}, interval, self._tissue.time, math.inf)
        self._events[-1].until = condition

    def drug(
        self, levels: Mapping[str, float], *, start: float, stop: float | None = None, **cells: Any
    ) -> None:
        """Clamp inputs, parameters or genes from `start`, and wash the drug out at `stop`.

        It reaches all cells, or those that the further options of `Tissue.select` pick at `start`.
        """
        if not isinstance(levels, Mapping) or not levels:
            raise TypeError(f"a drug maps names to levels, as {{'f': -0.6}} does; not {levels!r}")
        for name, level in levels.items():
            checks.number(f"the level of {name!r}", level)
            clamps.kinds_of(self._population, name, self._population.everyone)
        rehearsal: dict[str, Any] = cells | {"share": None, "count": None, "allow_none": True}
        self._tissue.select(**rehearsal)
        self._n_drugs += 1
        drug, start = _Drug(self._n_drugs, dict(levels), cells), self._coming("start", start)
        stop = None if stop is None else checks.number("stop", stop, above=start)
        self._events.append(_Event(drug.add, {"event": "drug", "levels": dict(levels)}, start))
        if stop is not None:
            self._events.append(_Event(drug.wash_out, {"event": "wash-out"}, stop))

    def divide(
        self,
        rate: float | None = None,
        *,
        fate: str | Iterable[str] | None = None,
        where: Test | None = None,
        leaving: str | None = None,
        split: Mapping[str, float] | None = None,
        then: Callable[[Selection, Selection], Any] | None = None,
        every: float | None = None,
        start: float | None = None,
        stop: float = math.inf,
    ) -> None:
        """Cells divide, if they have room.

        Parameters
        ----------
        rate
            Per cell and unit of time. Without it, all that meet the conditions divide.
        fate, where, leaving
            Conditions: having a fate, passing a test as in `Tissue.select`, or having left a fate.
        split, then
            For asymmetry: as in `Selection.divide`, and a function of what that returns.
        every
            The time between rounds. By default 10 steps, or with a `rate` 50, but at most 1.
        """
        selection.shares_of(self._population, split or {})
        more = {"split": dict(split or {}), "then": then and _source("then", then)}
        division = Division(rate, {"fate": fate, "where": where}, leaving, split or {}, then)
        self._turn_over(division, {"event": "divide", **more}, every, start, stop)

    def die(
        self,
        rate: float | None = None,
        *,
        fate: str | Iterable[str] | None = None,
        where: Test | None = None,
        leaving: str | None = None,
        every: float | None = None,
        start: float | None = None,
        stop: float = math.inf,
    ) -> None:
        """Cells die. The options are those of `divide`."""
        death = Death(rate, {"fate": fate, "where": where}, leaving)
        self._turn_over(death, {"event": "die"}, every, start, stop)

    def clear(self) -> None:
        """Cancel all that is still to come."""
        self._events.clear()

    def _turn_over(
        self,
        rule: Turnover,
        described: dict,
        every: float | None,
        start: float | None,
        stop: float,
    ) -> None:
        rate = rule.rate
        if rate is None and rule.leaving is None and not rule.criteria:
            raise ValueError("give a rate, or a condition: fate, where or leaving")
        if rate is not None:
            rate = checks.number("rate", rate, least=0)
            if rule.leaving is not None:
                raise ValueError("leaving a fate is a moment, so it has no rate; give one of them")
        every = checks.number(
            "every", self._usual_interval(rate) if every is None else every, above=0
        )
        first = None if start is None else self._coming("start", start)
        if rate:  # a round stands for the time before it, so they must fill the span exactly
            first = self._tissue.time if first is None else first
            if stop != math.inf:
                span = checks.number("stop", stop, above=first) - first
                every = span / math.ceil(span / every - 1e-9)
            first += every
        rule.interval = every
        if rate and rule.chance > 1:
            raise ValueError(
                f"at a rate of {rate:g}, every can be at most {math.log(2) / rate:.3g}"
            )
        rule.prepare(self._population)
        where = rule.criteria.get("where")
        described |= {**rule.criteria, "where": where and source_of(where)}
        self._repeat(rule, described | {"rate": rate, "leaving": rule.leaving}, every, first, stop)

    def _usual_interval(self, rate: float | None) -> float:
        dt = self._tissue.dt
        steps = (
            min(_STEPS_BETWEEN_DRAWS, _CHANCE_PER_DRAW / rate / dt)
            if rate
            else _STEPS_BETWEEN_TESTS
        )
        steps = min(steps, _LONGEST_INTERVAL / dt)
        return tidy(dt * (math.floor(steps + 1e-9) or steps))

    def _repeat(
        self, action: Action, described: dict, every: float, start: float | None, stop: float
    ) -> None:
        every = checks.number("the interval", every, above=0)
        start = self._coming("start", self._tissue.time + every if start is None else start)
        stop = stop if stop == math.inf else checks.number("stop", stop, least=tidy(start))
        self._events.append(_Event(action, described, start, every, stop))

    def _coming(self, what: str, time: float) -> float:
        if tidy(checks.number(what, time)) < self._tissue.time:
            raise ValueError(f"{what} is {time:g}, but the tissue is at t = {self._tissue.time:g}")
        return float(time)

    @property
    def next_time(self) -> float:
        return min((event.due for event in self._events), default=math.inf)

    def happen(self) -> None:
        """Let all happen that is due, also what these events add."""
        while event := next((x for x in self._events if x.due <= self._tissue.time), None):
            event.turn += 1  # first, so that an action that fails is not tried again
            holds = event.until is None or event.until(self._tissue)
            if event.due == math.inf or (holds and event.until):
                self._events.remove(event)
            if holds:
                event.action(self._tissue)
            if not self._population.n_living:  # nothing is left for repeated ones to act on
                self._events = [x for x in self._events if not x.every]

    def describe(self) -> list[dict[str, Any]]:
        times = ({"time": x.due, **({"every": x.every} if x.every else {})} for x in self._events)
        return [x.described | when for x, when in zip(self._events, times, strict=True)]


def _source(what: str, function: Any) -> str:
    if not callable(function):
        raise TypeError(f"{what} must be a function, as lambda tissue: ... is; not {function!r}")
    return source_of(function)


@dataclass
class _Drug:
    number: int
    levels: dict[str, float]
    cells: dict[str, Any]

    def add(self, tissue: Tissue) -> None:
        population = tissue._population
        cells = tissue.select(**self.cells)._cells if self.cells else population.everyone
        if len(cells):
            clamps.clamp(population, cells, self.levels, self.number)

    def wash_out(self, tissue: Tissue) -> None:
        clamps.wash_out(tissue._population, self.number)
