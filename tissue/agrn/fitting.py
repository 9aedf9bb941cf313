"""The lengths of phases, and decay rates that give wanted ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.agrn import ensembles, tiles
from tissue.agrn.correlations import REACHED, stage_times
from tissue.agrn.decay import STEP, decay_rates, highest_rates
from tissue.agrn.findings import Finding
from tissue.agrn.lineage import Lineage
from tissue.agrn.regulator import AGRN
from tissue.agrn.script import Action

TOLERANCE = 0.02
_MAX_LOG = 7.0  # of a factor on a rate
_FRAMES = (500, 5000)  # of coarse and of fine trial runs
_HOPELESS = 0.05  # half the sum of squares of a coarse fit that is not worth refining
_MAX_GROUPS = 16  # of shared genes that get a rate of their own
_MARGIN = 0.002  # by which a fitted stage should pass the threshold
_ROUNDS = 2  # the first round of a cycle starts from rest, and so is not typical
_Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class PhaseLengths(Finding):
    """`table` has ``entry`` and ``length`` by stage, in the order of their first visits."""

    table: pd.DataFrame
    lineage: Lineage = field(repr=False)
    _chart = "phases"


@dataclass(frozen=True, eq=False)
class DecayFit(Finding):
    """`agrn` has the fitted rates.

    `table` has by stage the length ``before``, the ``wanted`` and the ``achieved`` one, and the
    relative ``error``.
    """

    table: pd.DataFrame
    agrn: AGRN
    _chart = "fit"

    @property
    def decay(self) -> pd.Series:
        return self.agrn.decay


def phase_lengths(agrn: AGRN, *, duration: float | None = None) -> PhaseLengths:
    """The time from the entry into each stage to the entry into the next.

    A cell enters a stage when that becomes the best-correlated one with r ≥ 0.95. Of a stage that
    is completed several times, the second visit counts. A stage that is never left has no length.
    By default the run lasts until the cell rests or has been round a cycle twice.
    """
    ensembles.require_uniform(agrn)
    if duration is None:
        duration = _duration(agrn)
    r, _ = _trace(agrn, checks.number("duration", duration, above=0), 1, agrn.lineage.stages)
    visits = pd.DataFrame(stage_times(r)["visits"], columns=["stage", "entry"])
    visits["length"] = visits["entry"].astype(float).diff().shift(-1).round(9)
    typical = _typical(list(visits["stage"]))
    return PhaseLengths(visits.iloc[list(typical.values())].set_index("stage"), agrn.lineage)


def fit_decay(agrn: AGRN, lengths: Mapping[str, float] | pd.Series) -> DecayFit:
    """Decay rates under which `phase_lengths` are within 2% of `lengths`.

    The rates of the markers and pulses around these stages are fitted by least squares, and those
    of shared genes as far as that is needed. The lengths of stages that are not named may change.

    Raises
    ------
    ValueError
        If no such rates are found, with the stage at fault and the nearest result.
    """
    ensembles.require_uniform(agrn)
    wanted = _wanted(agrn, lengths)
    before = phase_lengths(agrn).table["length"]
    problem, nearest = _Problem(agrn, wanted, before), (math.inf, before)
    for fitted in problem.solutions():
        achieved = phase_lengths(fitted).table["length"]
        error = achieved.reindex(wanted.index) / wanted - 1
        worst = error.abs().fillna(1e6).max() + len(before.index.difference(achieved.index))
        if worst <= TOLERANCE:
            columns = {"before": before, "wanted": wanted, "achieved": achieved, "error": error}
            return DecayFit(pd.DataFrame(columns, achieved.index), fitted)
        nearest = min(nearest, (worst, achieved), key=lambda pair: pair[0])
    raise ValueError(_failure(agrn, problem.visits, wanted, before, nearest[1]))


def _wanted(agrn: AGRN, lengths: Any) -> pd.Series:
    if not isinstance(lengths, Mapping | pd.Series) or not len(lengths):
        raise TypeError(f"lengths must map stages to times, as {{'G1': 40}} does; not {lengths!r}")
    checks.require_known("stage", lengths.keys(), agrn.lineage.places)
    script, step = agrn.script, STEP / agrn.parameters["speed"]
    commands = (
        [x for each in (script.timed, *script.timers.values()) for x in each] if script else []
    )
    if any(x.action == Action.SET_HIDDEN and x.place == tiles.DECAYS for x in commands):
        raise ValueError(
            "the model file sets other rates during its run, which would replace the fitted ones; "
            "use replace(script=None)"
        )
    for stage, length in lengths.items():
        checks.number(f"the length of {stage!r}", length, above=0)
        if not 5 * step <= length <= 5e4 * step:
            raise ValueError(
                f"the length of {stage!r} is {length:g}, but with steps of {step:g} it must be "
                f"from {5 * step:g} to {5e4 * step:g}; scale the lengths, or change the speed"
            )
    return pd.Series(dict(lengths.items()), dtype=float)


def _failure(
    agrn: AGRN, visits: list[str], wanted: pd.Series, before: pd.Series, achieved: pd.Series
) -> str:
    start = f"found no decay rates that give these lengths within {TOLERANCE:.0%}: at best, "
    for stage in dict.fromkeys([*wanted.index, *before.index]):
        if stage not in achieved or (stage in wanted and np.isnan(achieved[stage])):
            return (
                f"{start}the cell does not get through {stage!r} at r ≥ {REACHED}. A gene's level "
                "is 1 / its rate, so very unequal rates spoil the correlation"
            )
    stage = (achieved[wanted.index] / wanted - 1).abs().idxmax()
    reason = "Try lengths that are less unequal, or nearer to the present ones"
    if agrn.lineage.default(stage) != visits[_typical(visits)[stage] + 1]:
        reason = "A trigger ends this stage, so change the trigger's time"
    return f"{start}{stage!r} lasts {achieved[stage]:g} and not {wanted[stage]:g}. {reason}"


def _duration(agrn: AGRN) -> float:
    at_least = agrn.script.duration if agrn.script else 0.0
    return ensembles.natural_duration(agrn, _ROUNDS, at_least=at_least) + ensembles.dwell(agrn)


def _trace(
    agrn: AGRN, duration: float, stride: int, stages: Sequence[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Time × r of `stages` at every so many steps, and the place of the leading marker."""
    cell, names = ensembles.uncoupled(agrn, 1), [f"r:{stage}" for stage in stages]
    run = cell.run(duration, every=stride * cell.dt, record=names, progress=False)
    return pd.DataFrame(run.values[:, 0], run.times, list(stages)), run.fate_codes[:, 0] - 1


def _typical(visits: Sequence[Any]) -> dict[Any, int]:
    """For each stage that is left, the place among `visits` of the one that is measured."""
    places: dict[Any, list[int]] = {}
    for place, stage in enumerate(visits[:-1]):
        places.setdefault(stage, []).append(place)
    return {stage: own[:_ROUNDS][-1] for stage, own in places.items()}


def _slopes(function: _Function, x: np.ndarray) -> np.ndarray:
    """SciPy's own differences are too narrow to see past the steps in time."""
    here = function(x)
    return np.transpose([function(y) - here for y in x + 0.01 * np.eye(len(x))]) / 0.01


class _Problem:
    """An unknown is the log of a factor on the rates of a marker, a pulse or some genes."""

    def __init__(self, agrn: AGRN, wanted: pd.Series, before: pd.Series) -> None:
        self._agrn, self._rates, lineage = agrn, agrn.decay.to_numpy(), agrn.lineage
        _, leads = _trace(agrn, _duration(agrn), 5, [])
        visits = [lineage.stages[k] for k in leads[ensembles.changes(leads)]]
        for stage in wanted.index.difference(visits[:-1]):
            reason = "stays in" if stage in visits else "never comes to"
            raise ValueError(
                f"the cell {reason} {stage!r}, so that has no length; its path is "
                f"{' → '.join(dict.fromkeys(visits))}, which triggers or toward() can change"
            )
        self.visits, self._measured = visits, _typical(visits)
        places = [self._measured[stage] for stage in wanted.index]
        ahead = visits[: max(places) + 3]
        self._stages = list(dict.fromkeys(ahead))
        self._places = np.array([lineage.places[stage] for stage in self._stages])
        self._wanted, self._before = (x.reindex(self._stages).to_numpy() for x in (wanted, before))
        self._needed = np.isin(self._stages, [*wanted.index, *before.index, visits[-1]])

        near = [stage for k in places for stage in visits[max(k - 2, 0) : k + 2]]
        ways = {way for k in places for way in pairwise(visits[max(k - 1, 0) : k + 2])}
        pulses = [pulse for row, pulse in agrn.wiring.pulses.items() if row[:2] in ways]
        self._own = np.unique([*(lineage.places[stage] for stage in near), *pulses])
        # A pulse that the user left alone adapts to the markers, unless it is named.
        n_entries = sum(agrn.wiring.on.shape)
        adapted = decay_rates(agrn.wiring, agrn.decay.iloc[:n_entries]) == self._rates
        self._named = (np.arange(len(adapted)) < n_entries) | ~adapted
        self._named[self._own] = True

        longest = np.fmax(self._wanted, self._before)
        spans = np.where(np.isnan(self._wanted), 2 * longest, longest)
        spans = np.nan_to_num(spans, nan=max(ensembles.dwell(agrn), wanted.max()))
        self._duration = 1.3 * sum(spans[self._stages.index(stage)] for stage in ahead)
        n_steps = self._duration * agrn.parameters["speed"] / STEP
        self._coarse, self._fine = (math.ceil(n_steps / n_frames) for n_frames in _FRAMES)

    def solutions(self) -> Iterator[AGRN]:
        """Fits with more and more freedom, and at last the slow one that can follow a threshold."""
        for scales in self._freedoms():
            x, cost = self._fit(self._guess(scales), scales, self._coarse, 1e-2)
            yield self._candidate(x, scales)
            if cost < _HOPELESS:
                x, _ = self._fit(x, scales, self._fine, 1e-3)
                yield self._candidate(x, scales)
        yield self._candidate(self._constrained_fit(x, scales), scales)

    def _freedoms(self) -> Iterator[np.ndarray]:
        """Entries × unknowns: shared genes as they are, scaled together, and scaled in groups."""
        wiring, size = self._agrn.wiring, len(self._rates)
        own, on = np.arange(size)[:, None] == self._own, wiring.on[self._places].T > 0
        yield own.astype(float)
        if not on.any():
            return
        patterns, groups = np.unique(on, axis=0, return_inverse=True)
        if len(patterns) <= _MAX_GROUPS:
            genes = np.eye(len(patterns))[groups.ravel()][:, patterns.any(axis=1)]
        else:  # a gene takes a mean over the stages that it is on in, and that it is last on in
            near = np.isin(self._places, self._own)
            parts = on[:, near], (on & ~np.roll(on, -1, axis=1))[:, near]
            genes = np.hstack([x / np.maximum(x.sum(axis=1, keepdims=True), 1) for x in parts])
        rows = wiring.n_stages, size - sum(wiring.on.shape)
        for each in on.any(axis=1, keepdims=True).astype(float), genes:
            yield np.hstack([own, np.pad(each, (rows, (0, 0)))])

    def _guess(self, scales: np.ndarray) -> np.ndarray:
        """A stage lasts until the marker of the one before it has faded."""
        logs, places = np.zeros(len(scales)), self._agrn.lineage.places
        for stage, ratio in zip(self._stages, self._before / self._wanted, strict=True):
            if np.isfinite(ratio):
                earlier = self.visits[max(self._measured[stage] - 1, 0)]
                logs[places[earlier]] = 0.85 * math.log(ratio)  # its level changes as well
        own = logs[self._own]
        return np.r_[own, np.full(scales.shape[1] - len(own), own.mean())]

    def _candidate(self, x: np.ndarray, scales: np.ndarray) -> AGRN:
        rates = np.minimum(self._rates * np.exp(scales @ x), highest_rates(self._agrn.wiring))
        return self._agrn.replace(decay=pd.Series(rates, self._agrn.variables)[self._named])

    def _errors(self, scales: np.ndarray, stride: int) -> tuple[_Function, _Function]:
        """Of the unknowns: the log of each length over the wanted one, and each margin of r."""

        @lru_cache(scales.shape[1] + 2)
        def both(*x: float) -> tuple[np.ndarray, np.ndarray]:
            lengths, shortfalls = self._trial(self._candidate(np.array(x), scales), stride)
            misses = np.log(np.maximum(lengths, 1e-3) / self._wanted)[np.isfinite(self._wanted)]
            margins = -10 * shortfalls[self._needed]
            return np.nan_to_num(misses, nan=3.0), np.nan_to_num(margins, nan=-3.0)

        return lambda x: both(*x)[0], lambda x: both(*x)[1]

    def _fit(
        self, start: np.ndarray, scales: np.ndarray, stride: int, patience: float
    ) -> tuple[np.ndarray, float]:
        """Least squares, with a penalty for each stage that misses the threshold."""
        from scipy.optimize import least_squares

        misses, margins = self._errors(scales, stride)

        def residuals(x: np.ndarray) -> np.ndarray:
            # The last part keeps rates that do not matter where they were.
            return np.r_[misses(x), np.minimum(margins(x), 0), 1e-3 * x]

        def good_enough(x: np.ndarray) -> np.ndarray:
            values = residuals(x)
            return values * (np.abs(values[: -len(x)]).max() > TOLERANCE / 20)

        found = least_squares(
            good_enough,
            np.clip(start, -_MAX_LOG, _MAX_LOG),
            partial(_slopes, residuals),
            bounds=(-_MAX_LOG, _MAX_LOG),
            max_nfev=25,
            ftol=patience,
            xtol=patience / 10,
        )
        return found.x, found.cost

    def _constrained_fit(self, start: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """A short stage only just reaches the threshold, where `_fit` sticks at a kink."""
        from scipy.optimize import minimize

        misses, margins = self._errors(scales, self._fine)
        return minimize(
            lambda x: misses(x) @ misses(x) / 2,
            start,
            method="SLSQP",
            jac=lambda x: misses(x) @ _slopes(misses, x),
            bounds=[(-_MAX_LOG, _MAX_LOG)] * len(start),
            constraints={"type": "ineq", "fun": margins, "jac": partial(_slopes, margins)},
            options={"maxiter": 25, "ftol": 1e-6},
        ).x

    def _trial(self, agrn: AGRN, stride: int) -> tuple[np.ndarray, np.ndarray]:
        """By stage, its length and how far its r falls short, which is negative if it does not.

        Both are NaN if the cell does not get there. Unlike `phase_lengths`, they are continuous in
        the rates.
        """
        table, leads = _trace(agrn, self._duration, stride, self._stages)
        times, r = table.index.to_numpy(), np.nan_to_num(table.to_numpy())
        starts = [x for x in ensembles.changes(leads) if leads[x] in self._places]
        visits = [self._places.tolist().index(leads[x]) for x in starts]
        entries, peak = [], 0
        lengths, shortfalls = np.full((2, len(self._stages)), np.nan)
        for place, stage in enumerate(visits):
            stop = starts[place + 2] if place + 2 < len(starts) else len(times)
            window = r[peak : max(stop, peak + 1)]
            rivals = np.delete(window, stage, axis=1).max(axis=1, initial=REACHED)
            lead = window[:, stage] - rivals
            level = min(0.0, lead.max() - _MARGIN / 4)
            first = int((lead >= level).argmax())
            near = slice(max(first - 1, 0), first + 1)
            entries.append(np.interp(level, lead[near], times[peak:][near]))
            if stop < len(times) or np.isnan(shortfalls[stage]):
                shortfall = _MARGIN - lead.max() if place else -1.0
                shortfalls[stage] = np.fmax(shortfalls[stage], shortfall)
            peak += first
        for stage, place in _typical(visits).items():
            lengths[stage] = entries[place + 1] - entries[place]
        return lengths, shortfalls
