"""The clock: takes a population to a given time, in pieces short enough to interrupt.

The trajectory is a whole number of steps. A time between two steps is reached by a short step to
the side, which is taken back when the run goes on; so where a run is stopped or observed cannot
change it. Only an edit makes the side step final, and the rest of that step then starts from it.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Hashable, Mapping
from time import perf_counter
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from tissue import checks
from tissue.engine import scheduler, threads
from tissue.engine.assembly import Assembly
from tissue.engine.failures import diagnose
from tissue.engine.methods import METHODS, Method
from tissue.engine.program import Workspace
from tissue.engine.scheduler import Span
from tissue.population import GENE, Change, Population

if TYPE_CHECKING:
    from tissue.signals import Signal

_PIECE_SECONDS = 0.1
_MAX_STEPS = 2**43  # the random streams tell this many steps apart
_MANY_SUB_STEPS = 5000
_ADVICE = (
    "a step near t = %g takes thousands of sub-steps: a rule is very stiff, or keeps switching at "
    "a threshold. For a switch, method='euler' with a small dt is much quicker"
)

Snapshot = tuple[list[np.ndarray], int]


def tidy(time: float) -> float:
    """A time without its rounding errors: 0.3 for 0.1 + 0.2."""
    return float(f"{time:.14g}")


class Stepper:
    def __init__(
        self,
        population: Population,
        signals: Mapping[str, Signal],
        dt: float | None,
        method: str | None,
        seed: int,
    ) -> None:
        self._population, self._signals = population, signals
        if method is not None:
            checks.require_known("method", [method], METHODS)
        self._method = method
        population.pack()
        self._chooses_step = dt is None
        self.dt = self._default_step() if dt is None else checks.number("dt", dt, above=0)
        self.reseed(seed)
        self._step = 0
        self._begin = 0.0  # the fraction of this step that an edit has made final
        self._restarts = 0  # how often that has happened within this step
        self._reached = 0.0  # the fraction of this step at which the state stands
        self._before_side_step: Snapshot | None = None
        self._failure: str | None = None
        self._advised = False
        self._piece = 1  # steps between two looks at the wall clock
        self._revisions: list[Hashable] = []
        self._n_threads = 0  # none, until there is an assembly
        self._level = 0  # how often error control halves the step, until there is an assembly
        self._assembly: Assembly
        self.prepare()

    def __getstate__(self) -> dict[str, Any]:
        """Without the assembly, whose addresses would make a copy step the original's cells."""
        state = vars(self) | {"_n_threads": 0, "_revisions": [], "_level": self._current_level()}
        state.pop("_assembly", None)
        return state

    def reseed(self, seed: int) -> None:
        self._key = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])

    def _current_level(self) -> int:
        return self._assembly.plan.cursor["level"][0] if self._n_threads else self._level

    @property
    def method(self) -> Method:
        return self._assembly.method

    def _default_step(self) -> float:
        steps = (each.regulator.default_step(each.settings()) for each in self._population.groups)
        return min(*steps, self._holding_step())

    def _holding_step(self) -> float:
        """Fields, and cells that step themselves, have no error control."""
        population = self._population
        groups = [each for each in population.groups if each.regulator.steps_itself]
        parts = [part for signal in self._signals.values() for part in signal.walk()]
        longest = min((part.longest_step for part in parts), default=math.inf)
        clamped = dict(population.clamped(GENE))
        if not groups or (all(part.steady for part in parts) and not clamped):
            return longest
        steps = (x.regulator.holding_step(population.in_effect(x), clamped) for x in groups)
        return min(longest, *(part.holding_step for part in parts), *steps)

    def _refine_step(self) -> None:
        """Divide a step of our own choosing that an edit has made too long."""
        parts = math.ceil(self.dt / self._holding_step() - 1e-9)
        if self._chooses_step and parts > 1:
            time = (self._step + self._reached) * self.dt
            self.dt /= parts
            self._step, self._reached = self.place(time)
            # No step number is used twice, unless this one is still under way.
            self._begin, self._restarts = self._reached, self._restarts + 1 if self._reached else 0
            self._before_side_step = None

    def _detail(self) -> float:
        parts = (part for signal in self._signals.values() for part in signal.walk())
        return min((part.detail for part in parts), default=math.inf)

    def _choose_method(self) -> Method:
        if self._method is not None:
            return METHODS[self._method]
        integrated = [each for each in self._population.groups if not each.regulator.steps_itself]
        limits = [
            each.regulator.euler_step(self._population.in_effect(each)) for each in integrated
        ]
        simple = not limits or self.dt <= min(*limits, self._detail()) * (1 + 1e-9)
        return METHODS["euler" if simple else "adaptive"]

    def prepare(self) -> None:
        """Take account of all edits since the last time."""
        if self._failure:
            raise RuntimeError(f"this tissue cannot go on, since {self._failure}")
        population = self._population
        population.pack()
        weight = sum(group.size * group.regulator.weight for group in population.groups)
        n_threads = threads.count(weight, len(population.layout.blocks))
        revisions = [group.regulator.revision() for group in population.groups]
        if self._revisions and revisions != self._revisions:
            population.touch(Change.SETTINGS)
        if (
            n_threads != self._n_threads
            or population.changed >= Change.SETTINGS
            or (population.changed == Change.OCCUPANTS and self._assembly.workspace.rigid)
        ):
            self._assemble(n_threads)
            self._revisions, self._n_threads = revisions, n_threads
        elif not population.changed:
            return
        elif population.changed == Change.OCCUPANTS:
            self._assembly.workspace.refresh()
        if population.changed and self._before_side_step:
            self._before_side_step = None
            self._begin, self._restarts = self._reached, self._restarts + 1
        self._sweep(scheduler.PUBLISH)
        population.changed = Change.NONE

    def _assemble(self, n_threads: int) -> None:
        population = self._population
        for group in population.groups:
            for name in group.regulator.inputs:
                if name not in self._signals and name not in group.regulator.input_defaults:
                    raise ValueError(
                        f"input {name!r} of {group.regulator.name} has no signal; give it one "
                        f"in signals, where a plain number is a constant: {{{name!r}: 0}}"
                    )
        self._refine_step()
        level = self._current_level()
        workspace = Workspace(population, population.layout, n_threads, self.dt)
        self._assembly = Assembly(workspace, self._signals, self._choose_method())
        self._assembly.plan.cursor["level"] = level
        self._piece = 1  # nothing is known yet of what a step costs
        self._coarsest = min(20, math.ceil(math.log2(max(1.0, self.dt / self._detail()))))
        self._set_key()

    def _set_key(self) -> None:
        self._assembly.plan.workers["key"] = (self._key + self._restarts) % 2**64

    def listen(self) -> list[np.ndarray]:
        """`inputs`, after any edits."""
        self.prepare()
        return self.inputs()

    def inputs(self) -> list[np.ndarray]:
        """For each group, inputs × cells: the signals as they are now. Good until the next call."""
        self._sweep(scheduler.OBSERVE)
        pairs = zip(self._assembly.observed, self._population.groups, strict=True)
        return [observed[:, : group.size] for observed, group in pairs]

    def _sweep(self, program: int) -> None:
        span = Span(self._step, 1, 0.0, 1.0, self.dt)
        with self._assembly.crew:
            fine = scheduler.run_program(
                self._assembly.plan, program, span, self._step, self._reached
            )
        if not fine:
            self._fail()

    def place(self, time: float) -> tuple[int, float]:
        """The step in which a time lies, and the fraction of that step."""
        steps = time / self.dt
        if steps > _MAX_STEPS:
            raise ValueError(f"t = {time:g} is {steps:.1e} steps of {self.dt:g}: too many to take")
        if abs(steps - round(steps)) < 1e-9 + 1e-13 * steps:
            return round(steps), 0.0
        return math.floor(steps), steps % 1

    def advance(self, time: float, stop: Callable[[], bool]) -> bool:
        """Go on to `time`, asking `stop` now and then. Says whether it got there."""
        step, fraction = self.place(time)
        stood, shown, before = (
            (self._step, self._reached),
            self._population.time,
            self._before_side_step,
        )
        if (step, fraction) <= stood:
            self._population.time = time
            return True
        after = self._snapshot() if before else None
        # This stands if an exception from outside, as of a second Ctrl-C, leaves the clock behind.
        self._failure = "it was interrupted in the middle of a step"
        try:
            if arrived := self._go(step, fraction, stop):
                self._population.time = time
            self._failure = None
        finally:
            # Stopped short of the side step that was taken back, so the clock would go backward.
            if after and not self._failure and (self._step, self._reached) < stood:
                self._restore(after, stood[1])
                self._before_side_step, self._population.time = before, shown
        return arrived

    def _go(self, step: int, fraction: float, stop: Callable[[], bool]) -> bool:
        if before := self._before_side_step:
            self._before_side_step = None
            self._restore(before)
        while self._step < step:
            if stop() or not self._take_whole(step - self._step, stop):
                return False
        if fraction > self._begin:
            snapshot = self._snapshot()
            if not self._take(1, fraction, stop):
                return False
            self._before_side_step = snapshot
        return True

    def _take_whole(self, count: int, stop: Callable[[], bool]) -> bool:
        """Take up to `count` steps to their ends. Diffusing signals move on after each."""
        workspace, cursor = self._assembly.workspace, self._assembly.plan.cursor
        if not workspace.after_step:
            return self._take(1 if self._begin else count, 1.0, stop)

        def published() -> Callable[[Signal], np.ndarray]:
            parity = cursor["parity"][0]
            return {x: workspace.in_places(x, parity) for x in workspace.published}.__getitem__

        before = published()
        if arrived := self._take(1, 1.0, stop):
            for spread in workspace.after_step.values():
                spread(before, published(), self._population.time)
            workspace.refresh()
        return arrived

    def _take(self, count: int, end: float, stop: Callable[[], bool]) -> bool:
        """Take up to `count` steps, each as far as the fraction `end`, unless stopped in one."""
        assembly, done = self._assembly, 0
        plan, adaptive = assembly.plan, bool(assembly.method.embedded)
        if self._restarts:
            self._set_key()
        snapshot = self._snapshot() if adaptive else None
        # Under error control a piece can end within a step, and then that step is finished too.
        while done == 0 or (adaptive and plan.cursor["attempts"][0]):
            piece, started = self._piece, perf_counter()
            wanted = min(count, piece) if done == 0 else 1
            span = Span(self._step + done, wanted, self._begin, end, self.dt)
            arguments = plan, assembly.cycle, assembly.nodes, span
            with assembly.crew:
                if adaptive:
                    more = self._coarsest, assembly.mixed, piece
                    taken, fine = scheduler.run_adaptive(*arguments, *more)
                else:
                    taken, fine = scheduler.run_fixed(*arguments)
            done += taken
            if not fine and not (assembly.raised and not adaptive):
                self._fail(snapshot)
            if count >= piece or taken < wanted:
                pace = _PIECE_SECONDS / (perf_counter() - started)
                self._piece = max(1, int(piece * min(pace, 8)))
            if not fine:
                break
            if adaptive and plan.cursor["attempts"][0] > _MANY_SUB_STEPS and not self._advised:
                self._advised = True
                logging.getLogger("tissue").warning(_ADVICE, self._population.time)
            if snapshot and plan.cursor["attempts"][0] and stop():
                self._restore(snapshot)
                return False
        if done and end < 1:
            self._reached = end
        elif done:
            self._step, self._begin, self._reached = self._step + done, 0.0, 0.0
            if self._restarts:
                self._restarts = 0
                self._set_key()
        self._show_time()
        if assembly.raised:
            self._fail()
        return True

    def _show_time(self) -> None:
        self._population.time = tidy((self._step + self._reached) * self.dt)

    def _snapshot(self) -> Snapshot:
        states = [group.storage.copy() for group in self._population.groups]
        return states, self._current_level()

    def _restore(self, snapshot: Snapshot, reached: float | None = None) -> None:
        for group, state in zip(self._population.groups, snapshot[0], strict=True):
            group.storage[...] = state
        self._assembly.plan.cursor[0] = 0, snapshot[1], 0, 0
        self._reached = self._begin if reached is None else reached
        self._show_time()
        self._sweep(scheduler.PUBLISH)

    def _fail(self, snapshot: Snapshot | None = None) -> NoReturn:
        assembly = self._assembly
        if assembly.raised:  # by a function of time, before any cell moved on
            raised, assembly.raised = assembly.raised, None
            if snapshot:
                self._restore(snapshot)
            self._failure = None
            raise raised
        error = diagnose(assembly)
        self._failure = str(error)
        raise error
