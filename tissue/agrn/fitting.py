"""The lengths of phases, and decay rates that give wanted ones."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tissue import checks
from tissue.agrn import ensembles, tiles
from tissue.agrn.correlations import REACHED, stage_times
from tissue.agrn.decay import DECAY, MAX_DECAY, STEP, decay_rates
from tissue.agrn.findings import Finding
from tissue.agrn.lineage import Lineage
from tissue.agrn.regulator import AGRN
from tissue.agrn.script import Action

TOLERANCE = 0.02
_MIN_DECAY = 1e-3
_MAX_FRAMES = 1500  # of a trial run
_MAX_GROUPS = 16  # of shared genes that get a rate of their own
_MARGIN = 0.004  # by which a fitted stage should pass the threshold
_ROUNDS = 2  # the first round of a cycle starts from rest, and so is not typical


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

    The rates of the markers on the cell's path are fitted by least squares, and those of shared
    genes as far as that is needed. The lengths of stages that are not named may change.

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
    raise ValueError(_failure(agrn, wanted, before, nearest[1]))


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


def _failure(agrn: AGRN, wanted: pd.Series, before: pd.Series, achieved: pd.Series) -> str:
    start = f"found no decay rates that give these lengths within {TOLERANCE:.0%}: at best, "
    for stage in dict.fromkeys([*wanted.index, *before.index]):
        if stage not in achieved or (stage in wanted and np.isnan(achieved[stage])):
            return (
                f"{start}the cell does not get through {stage!r} at r ≥ {REACHED}. A gene's level "
                "is 1 / its rate, so very unequal rates spoil the correlation"
            )
    stage = (achieved[wanted.index] / wanted - 1).abs().idxmax()
    reason = "Try lengths that are less unequal, or nearer to the present ones"
    if agrn.lineage.default(stage) not in achieved:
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


class _Trial(NamedTuple):
    """By stage of the path; NaN where the cell does not get so far."""

    lengths: np.ndarray
    shortfalls: np.ndarray


class _Problem:
    """Log rates, of the markers on the path and of groups of shared genes, against lengths."""

    def __init__(self, agrn: AGRN, wanted: pd.Series, before: pd.Series) -> None:
        self._agrn, lineage = agrn, agrn.lineage
        _, leads = _trace(agrn, _duration(agrn), 5, [])
        visits = [lineage.stages[k] for k in leads[ensembles.changes(leads)]]
        for stage in wanted.index.difference(visits[:-1]):
            reason = "stays in" if stage in visits else "never comes to"
            raise ValueError(
                f"the cell {reason} {stage!r}, so that has no length; its path is "
                f"{' → '.join(dict.fromkeys(visits))}, which triggers or toward() can change"
            )
        self._visits, self._stages = visits, list(dict.fromkeys(visits))
        self._places = np.array([lineage.places[stage] for stage in self._stages])
        self._wanted = wanted.reindex(self._stages).to_numpy()
        self._before = before.reindex(self._stages).to_numpy()
        self._needed = np.isin(self._stages, [*wanted.index, *before.index, visits[-1]])
        self._rates = agrn.decay.to_numpy()

        expected = np.fmax(np.where(np.isnan(self._wanted), 2 * self._before, self._wanted), 0)
        expected[expected == 0] = ensembles.dwell(agrn)
        measured = _typical(visits)
        last = max(measured[stage] for stage in wanted.index)
        ahead = visits[: max(last + 3, len(self._stages))]
        self._duration = 1.3 * sum(expected[self._stages.index(stage)] for stage in ahead)
        step = STEP / agrn.parameters["speed"]
        coarse = min(self._duration / _MAX_FRAMES * 4, wanted.min() / 8)
        self._stride = max(1, int(max(coarse, self._duration / _MAX_FRAMES) / step))

    def solutions(self) -> Iterator[AGRN]:
        """Fits with more and more freedom, from a good guess and then from others."""
        from scipy.optimize import least_squares

        bounds = math.log(_MIN_DECAY), math.log(MAX_DECAY / 2)
        for genes, boldness in self._attempts():
            shape = genes.shape[1]
            guess = np.r_[boldness * self._guess(), np.zeros(shape)]
            guess[len(self._stages) :] = guess[: len(self._stages)].mean()
            base = np.log(np.r_[np.maximum(self._rates[self._places], _MIN_DECAY), [DECAY] * shape])
            # SciPy sizes its first step and its differences by x, so x is kept near 1.
            low, high = (np.subtract(bound, base) for bound in bounds)
            start = np.clip(guess, low + 1e-6, high - 1e-6)
            found = least_squares(
                self._residuals,
                start,
                self._slopes,
                bounds=(low, high),
                args=(genes,),
                max_nfev=25,
                ftol=1e-2,
                xtol=1e-3,
                gtol=1e-5,
            )
            yield self._candidate(found.x, genes)

    def _attempts(self) -> Iterator[tuple[np.ndarray, float]]:
        """Shared genes × the unknowns that scale their rates; and how far to trust the guess."""
        on = self._agrn.wiring.on[self._places].T
        yield np.zeros((len(on), 0)), 1.0
        if on.any():
            patterns, groups = np.unique(on, axis=0, return_inverse=True)
            if len(patterns) <= _MAX_GROUPS:
                genes = np.eye(len(patterns))[groups.ravel()][:, patterns.any(axis=1)]
            else:  # a gene then takes the mean over the stages that it is on in
                genes = on / np.maximum(on.sum(axis=1, keepdims=True), 1)
            yield on.any(axis=1, keepdims=True).astype(float), 1.0
            yield genes, 1.0
            yield genes, 0.0
        else:
            yield np.zeros((len(on), 0)), 0.0

    def _guess(self) -> np.ndarray:
        """A stage lasts until the marker of the one before it has faded."""
        guess = np.zeros(len(self._stages))
        ratios = np.nan_to_num(np.log(self._before / self._wanted))
        for stage, place in _typical(self._visits).items():
            guess[self._stages.index(self._visits[max(place - 1, 0)])] = (
                0.85 * ratios[self._stages.index(stage)]
            )
        return guess

    def _candidate(self, x: np.ndarray, genes: np.ndarray) -> AGRN:
        wiring, rates = self._agrn.wiring, self._rates.copy()
        n_entries = wiring.n_stages + wiring.n_genes
        rates[self._places] *= np.exp(x[: len(self._places)])
        rates[wiring.n_stages : n_entries] *= np.exp(genes @ x[len(self._places) :])
        named = dict(zip(wiring.entries, np.minimum(rates, MAX_DECAY), strict=True))
        # Pulses that the user left alone are not named, so that they adapt to the markers.
        own = dict(zip(wiring.entries[:n_entries], self._rates, strict=False))
        for entry in np.flatnonzero(decay_rates(wiring, own) == self._rates):
            if entry >= n_entries:
                del named[wiring.entries[entry]]
        return self._agrn.replace(decay=named)

    def _residuals(self, x: np.ndarray, genes: np.ndarray) -> np.ndarray:
        lengths, shortfalls = self._trial(self._candidate(x, genes))
        misses = np.log(np.maximum(lengths, 1e-3) / self._wanted)[np.isfinite(self._wanted)]
        penalties = 10 * shortfalls[self._needed]
        return np.nan_to_num(np.r_[misses, penalties, 1e-3 * x], nan=3.0)

    def _slopes(self, x: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Differences that are wide enough to see past the steps in time."""
        here, width = self._residuals(x, genes), 0.02
        moved = [self._residuals(x + width * unit, genes) for unit in np.eye(len(x))]
        return (np.array(moved) - here).T / width

    def _trial(self, agrn: AGRN) -> _Trial:
        """Like `phase_lengths`, but continuous in the rates, also where r falls short."""
        table, leads = _trace(agrn, self._duration, self._stride, self._stages)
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
                shortfall = max(0.0, _MARGIN - lead.max()) if place else 0.0
                shortfalls[stage] = np.fmax(shortfalls[stage], shortfall)
            peak += first
        for stage, place in _typical(visits).items():
            lengths[stage] = entries[place + 1] - entries[place]
        return _Trial(lengths, shortfalls)
