"""What the analyses share: tissues of uncoupled cells, and whether each cell keeps to a path."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.agrn.correlations import REACHED
from tissue.agrn.decay import DECAY
from tissue.agrn.edits import ALL_CELLS
from tissue.agrn.gates import At
from tissue.agrn.regulator import AGRN
from tissue.lattice import chain
from tissue.simulation import Tissue

EVERY = 0.5  # between looks at a cell, in the network's time
MAX_USUAL = 30  # stages or triggers that are tried if none are named
_PIECE_VALUES = 2**17  # the state of a piece stays in the processor's cache
_PIECE_EDITS = 2**21
_FRAME_VALUES = 2**21
_MAX_DWELLS = 2000


def require_uniform(agrn: AGRN) -> None:
    """An analysis copies one cell, so nothing may differ between cells already."""
    if not isinstance(agrn, AGRN):
        raise TypeError(f"this analyses an AGRN, not a {type(agrn).__name__}; see ts.AGRN")
    varied = [name for name, value in agrn.parameters.items() if np.ndim(value)]
    for name in varied + ["edits"] * bool((agrn._edits.cell != ALL_CELLS).any()):
        raise ValueError(f"this AGRN has {name} per cell, but an analysis needs the same for all")
    if not agrn.parameters["speed"]:
        raise ValueError("this AGRN has a speed of 0, so nothing would happen")


def chosen(kind: str, given: str | Iterable[str] | None, known: Sequence[str]) -> list[str]:
    """The names given, or else the first of those known."""
    if given is None and len(known) > MAX_USUAL:
        message = f"trying {MAX_USUAL} of {len(known):,} {kind}s; choose others with {kind}s="
        warnings.warn(message, stacklevel=3)
    names = list(known[:MAX_USUAL] if given is None else dict.fromkeys(checks.name_list(given)))
    checks.require_known(kind, names, dict.fromkeys(known))
    if not names:
        raise ValueError(f"this needs at least one {kind}, but there is none")
    return names


def standard_error(share: Any, n_cells: int) -> Any:
    return np.sqrt(share * (1 - share) / n_cells)


def uncoupled(agrn: AGRN, n_cells: int, initial: Any = None) -> Tissue:
    """No signal reads the chain's contacts."""
    return Tissue(chain(n_cells), agrn, initial=initial, seed=0)


def pieces(agrn: AGRN, n_cells: int, edits_per_cell: float = 0.0) -> list[np.ndarray]:
    """The cells of an ensemble, in groups that are run one after another."""
    size = min(max(_PIECE_VALUES / len(agrn.variables), 64), _PIECE_EDITS / (edits_per_cell + 1))
    return np.array_split(np.arange(n_cells), min(n_cells, math.ceil(n_cells / size)))


def dwell(agrn: AGRN) -> float:
    """A little more than the longest time that a cell spends in a stage that runs on by itself."""
    rates = agrn.decay.iloc[agrn.wiring.regulators]
    slowest = min(rates[rates > 0], default=DECAY)
    # A marker falls from 1 / δ to about 0.02 before the next stage but one can begin.
    return math.ceil(max(math.log(75 / slowest) / slowest, 2)) / agrn.parameters["speed"]


def changes(codes: np.ndarray) -> np.ndarray:
    """The frames at which visits begin."""
    return np.flatnonzero(np.diff(codes, prepend=-1))


def natural_duration(agrn: AGRN, rounds: int, *, at_least: float = 0.0) -> float:
    """Long enough for a cell to come to rest, or to go round a cycle so many times."""
    speed, step = agrn.parameters["speed"], dwell(agrn)
    timings = [timing for each in agrn.timings.values() for timing in each]
    last_call = max([at_least, *(max(x.times) for x in timings if isinstance(x, At))])
    lags = [x.after for x in timings if not isinstance(x, At)]
    lags += [timer.lag for timer in agrn.script.timers] if agrn.script else []
    patience = 2 * step + max(lags, default=0) / speed
    cell, visits, entered = uncoupled(agrn, 1), [0], 0.0
    while cell.time < max(entered, last_call) + patience:
        run = cell.run(step, every=step / 50, record=[], progress=False)
        for frame in changes(codes := run.fate_codes[:, 0]):
            if codes[frame] != visits[-1]:
                visits, entered = [*visits, codes[frame]], run.times[frame]
                if visits.count(codes[frame]) > rounds and entered >= last_call:
                    return float(entered + step / 2)
        if entered > last_call + _MAX_DWELLS * patience:
            raise ValueError("the cell neither comes to rest nor goes round; give a duration")
    return float(max(entered, last_call) + 2 * step)


def run_length(agrn: AGRN, duration: float | None, rounds: int) -> float:
    """The duration given, or else that of the model file, or else the natural one."""
    checks.whole_number("rounds", rounds, least=1)
    if duration is not None:
        return checks.number("duration", duration, above=0)
    if agrn.script and agrn.script.duration:
        return agrn.script.duration
    return natural_duration(agrn, rounds)


def stage_vectors(agrn: AGRN) -> np.ndarray:
    """Stages × (markers and shared genes)."""
    return np.hstack([np.eye(agrn.wiring.n_stages), agrn.wiring.on])


class Observer:
    """Finds the best-correlated stage, at a fraction of the cost of r for all of them."""

    def __init__(self, agrn: AGRN) -> None:
        vectors = stage_vectors(agrn)
        if vectors.shape[1] < 2:
            raise ValueError("a correlation needs at least two stages or genes")
        vectors -= vectors.mean(axis=1, keepdims=True)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
        self._units, self._names = vectors, agrn.variables[: vectors.shape[1]]
        self._every = EVERY / agrn.parameters["speed"]

    def watch(self, cells: Tissue, until: float) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
        """Run on. For each frame: its time, each cell's stage by r (or -1), and by its markers."""
        span = self._every * max(1, _FRAME_VALUES // (len(cells) * len(self._names)))
        while (left := until - cells.time) > 1e-9:
            run = cells.run(min(span, left), every=self._every, record=self._names, progress=False)
            best = self._best(run.values)
            yield from zip(run.times, best, run.fate_codes - 1, strict=True)

    def _best(self, levels: np.ndarray) -> np.ndarray:
        if levels.shape[1] < levels.shape[2]:  # one product for all frames reads the table once
            scores = np.tensordot(levels, self._units, (2, 1))
        else:
            scores = levels @ self._units.T
        best = scores.argmax(axis=-1)
        top = np.take_along_axis(scores, best[..., None], -1)[..., 0]
        spread = np.einsum("tcg,tcg->tc", levels, levels) - levels.sum(-1) ** 2 / len(self._names)
        return np.where((top > 1e-9) & (top * top >= REACHED**2 * spread), best, -1)


@dataclass(frozen=True)
class Course:
    """What an undisturbed cell does.

    Attributes
    ----------
    visits
        The best-correlated stages with r ≥ 0.95, in turn.
    grazed
        Stages that its markers pass through without r getting there. They count for nothing.
    goes_on
        Whether it is still under way at the end, so that later visits are no fault.
    """

    visits: np.ndarray
    grazed: np.ndarray
    goes_on: bool
    arrival: float
    duration: float
    observer: Observer

    @classmethod
    def of(cls, agrn: AGRN, duration: float) -> Course:
        observer, lineage = Observer(agrn), agrn.lineage
        frames = zip(*observer.watch(uncoupled(agrn, 1), duration), strict=True)
        times, best, fates = map(np.ravel, frames)
        times, best = times[best >= 0], best[best >= 0]
        if not len(best):
            raise ValueError(f"an undisturbed cell reaches no stage at r ≥ {REACHED}")
        visits, arrival = best[changes(best)], float(times[changes(best)[-1]])
        goes_on = visits[-1] != fates[-1] or bool(lineage.default(lineage.stages[visits[-1]]))
        # A cell that is only a little slower must not fail for where the run happens to stop.
        duration = max(duration, 1.25 * arrival) if goes_on else duration
        grazed = np.setdiff1d(fates, visits)
        return cls(visits, grazed, goes_on, arrival, duration, observer)


class Follower:
    """Runs cells, and keeps track of which of them have visited just the stages of a course."""

    def __init__(self, course: Course, cells: Tissue) -> None:
        self._course, self._cells = course, cells
        self._route = np.r_[-1, course.visits, -1]
        self._place = np.zeros(len(cells), dtype=int)
        self._strayed = np.zeros(len(cells), dtype=bool)
        self._arrival = np.full(len(cells), np.nan)

    def run(self, until: float) -> None:
        course, route, place = self._course, self._route, self._place
        for time, best, _ in course.observer.watch(self._cells, until):
            moved = np.flatnonzero((best != route[place]) & (best >= 0) & ~self._strayed)
            if len(course.grazed):
                moved = moved[~np.isin(best[moved], course.grazed)]
            if course.goes_on:
                moved = moved[place[moved] < len(course.visits)]
            onward = best[moved] == route[place[moved] + 1]
            self._strayed[moved[~onward]] = True
            place[moved[onward]] += 1
            self._arrival[moved[place[moved] == len(course.visits)]] = time

    def finish(self) -> np.ndarray:
        """When each cell came to the last stage, or NaN if it did not keep to the course."""
        self.run(self._course.duration)
        return np.where(self._strayed, np.nan, self._arrival)


def write(cells: Tissue, nodes: np.ndarray, entries: np.ndarray, levels: Any, agrn: AGRN) -> None:
    """Set one entry in each of `nodes`, whatever the stage: no gate stands in the way."""
    columns, places = np.unique(entries, return_inverse=True)
    names = [agrn.variables[column] for column in columns]
    table = np.array(cells.expression_of(names))
    table[nodes, places] = levels
    cells.expression = pd.DataFrame(table, columns=names)
