"""Finds parameters at which a scenario's statistics have wanted values."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.studies.parcel import Source, pack, scenario_of
from tissue.studies.plan import Between, Run, require_parameters, seed_of, sobol
from tissue.studies.runner import Runner, checked_workers, progress_bar, running

_CLOSE_ENOUGH = 0.2  # of the tolerance, which leaves the rest for fresh seeds
_PATIENCE = 8  # generations without a gain
_FRESH_PER_REPLICATE = 4


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `fit` found.

    Attributes
    ----------
    parameters
        The best values, with the fixed ones: what to call the scenario with.
    reached, message
        Whether every statistic is within its tolerance, and if not, why.
    statistics
        For each: ``wanted``, ``tolerance``, the mean ``fitted`` on the search's seeds, the mean on
        ``fresh`` seeds, and the standard error ``sem`` of that.
    spans
        For each free parameter, the ``low`` and ``high`` ends of the values tried that also met
        the targets. A wide span means that the targets do not pin it down.
    history
        Each point tried, with its means, its ``misfit`` and its first ``error``.
    """

    parameters: dict[str, Any]
    reached: bool
    message: str
    statistics: pd.DataFrame
    spans: pd.DataFrame
    history: pd.DataFrame
    seed: int

    def __repr__(self) -> str:
        spans = (
            f"\nAlso within tolerance:\n{self.spans}" if self.reached and len(self.spans) else ""
        )
        return f"{self.message}\n{self.parameters}\n{self.statistics}{spans}"


def fit(
    scenario: Source,
    parameters: Mapping[str, Any],
    targets: Mapping[str, float],
    *,
    tolerance: float | Mapping[str, float] | None = None,
    replicates: int = 8,
    generations: int = 40,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Fit:
    """Search for parameters at which the means of some statistics meet their targets.

    The search is SciPy's differential evolution, which needs no gradient: a share of cells moves
    in steps. All points get the same seeds, and the best is then checked on fresh ones.

    Parameters
    ----------
    parameters
        For each free parameter a pair ``(low, high)`` or a `Between`; for a fixed one its value.
    targets
        Wanted values, by the names that a sweep's columns have.
    tolerance
        How far a statistic may miss, for all or by name: by default 2% of the target, or 0.01 if
        that is 0. Misses are weighed by it.
    replicates, generations
        The runs at each point, and the most rounds of the search.

    The other arguments are those of `sweep`.
    """
    workers, loaded = checked_workers(workers, executor), scenario_of(scenario)
    require_parameters(loaded, parameters)
    ranges = {
        name: (x if isinstance(x, Between) else Between(*x)).suited(loaded, name)
        for name, x in parameters.items()
        if isinstance(x, Between) or (isinstance(x, tuple | list) and len(x) == 2)
    }
    if not ranges:
        raise ValueError("no parameter is free; give at least one a range, as in (low, high)")
    fixed = {name: x for name, x in parameters.items() if name not in ranges}
    goal = _goal(targets, tolerance)
    checks.whole_number("replicates", replicates, least=1)
    checks.whole_number("generations", generations, least=1)
    seed = checks.seed_or_drawn(seed)
    search = _Search(ranges, fixed, goal, replicates, seed)
    middle = search.point(np.full(len(ranges), 0.5))
    loaded.settings(middle | {"seed": seed})
    parcel = pack(scenario, loaded, fixed.values(), travels=workers != 0)
    with (
        running(loaded, parcel, workers, executor, search.population * replicates) as runner,
        progress_bar(progress) as bar,
    ):
        runner.require_seeding([Run(0, middle, seed_of(seed, 0))], replicated=replicates > 1)
        result = search.run(runner, bar, generations)
    if not result.reached:
        logging.getLogger("tissue").warning("%s", result.message)
    return result


def _goal(targets: Any, tolerance: Any) -> pd.DataFrame:
    if not isinstance(targets, Mapping) or not targets:
        raise TypeError(f"targets must map statistics to wanted values, not be {targets!r}")
    if not isinstance(tolerance, Mapping):
        tolerance = {} if tolerance is None else dict.fromkeys(targets, tolerance)
    checks.require_known("target", tolerance, targets)
    rows = {}
    for name, value in targets.items():
        wanted = checks.number(f"the target of {name}", value)
        allowed = tolerance.get(name, 0.02 * abs(wanted) or 0.01)
        rows[name] = wanted, checks.number(f"the tolerance of {name}", allowed, above=0)
    return pd.DataFrame.from_dict(rows, orient="index", columns=["wanted", "tolerance"])


class _Search:
    """Works in the unit cube, so that all ranges count alike."""

    def __init__(
        self,
        ranges: Mapping[str, Between],
        fixed: Mapping[str, Any],
        goal: pd.DataFrame,
        replicates: int,
        seed: int,
    ) -> None:
        self._ranges, self._fixed, self._goal, self._seed = ranges, dict(fixed), goal, seed
        seeds = [seed_of(seed, k) for k in range((1 + _FRESH_PER_REPLICATE) * replicates)]
        self._common, self._fresh = seeds[:replicates], seeds[replicates:]
        self._names = [str(name).removeprefix("summary.") for name in goal.index]
        self.population = max(12, 8 * len(ranges))
        self._tried: dict[tuple[Any, ...], tuple[np.ndarray, str]] = {}  # means, and an error
        self._known: dict[str, None] = {}

    def point(self, shares: np.ndarray) -> dict[str, Any]:
        return self._named(self._values(shares))

    def _values(self, shares: np.ndarray) -> tuple[Any, ...]:
        return tuple(x.at(shares[k : k + 1])[0] for k, x in enumerate(self._ranges.values()))

    def _named(self, values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self._ranges, values, strict=True)) | self._fixed

    def _measure(
        self, points: Sequence[tuple[Any, ...]], seeds: Sequence[int]
    ) -> tuple[np.ndarray, list[str]]:
        """Points × seeds × statistics, and each point's first error."""
        pairs = [(point, seed) for point in points for seed in seeds]
        runs = [Run(k, self._named(point), seed) for k, (point, seed) in enumerate(pairs)]
        values, errors = np.full((len(runs), len(self._goal)), np.nan), [""] * len(runs)
        with closing(self._runner.outcomes(runs, len(runs))) as outcomes:
            for run, (found, error) in (each for batch in outcomes for each in batch):
                numbers = {x: y for x, y in found.items() if isinstance(y, int | float | None)}
                self._known |= dict.fromkeys(numbers)
                values[run.number] = [numbers.get(name) for name in self._names]
                errors[run.number] = error
                self._bar.update()
        firsts = [
            next(filter(None, errors[k:][: len(seeds)]), "")
            for k in range(0, len(runs), len(seeds))
        ]
        return values.reshape(len(points), len(seeds), len(self._goal)), firsts

    def _misses(self, means: np.ndarray) -> np.ndarray:
        """In tolerances. A point at which any run has no value is out of the question."""
        wanted, tolerance = self._goal.to_numpy().T
        return np.nan_to_num(np.abs(means - wanted) / tolerance, nan=np.inf)

    def _misfits(self, shares: np.ndarray) -> np.ndarray:
        points = [self._values(each) for each in shares.T]
        new = [point for point in dict.fromkeys(points) if point not in self._tried]
        values, errors = self._measure(new, self._common)
        self._tried |= zip(new, zip(values.mean(axis=1), errors, strict=True), strict=True)
        return np.linalg.norm(self._misses(np.array([self._tried[x][0] for x in points])), axis=1)

    def run(self, runner: Runner, bar: Any, generations: int) -> Fit:
        from scipy.optimize import differential_evolution

        self._runner, self._bar = runner, bar
        start = sobol(self.population, len(self._ranges), self._seed)
        start[:2] = [[0], [1]]  # a target out of reach is nearest at an end
        if np.isinf(self._misfits(start.T)).all():
            if self._known:
                checks.require_known("numeric statistic", self._names, self._known)
            errors = filter(None, (error for _, error in self._tried.values()))
            cause = next(errors, "the runs give none for a target")
            raise ValueError(f"none of {len(self._tried)} points gives a value to fit: {cause}")
        best: list[float] = []

        def settled(intermediate_result: Any) -> bool:
            best.append(intermediate_result.fun)
            stalled = len(best) > _PATIENCE and best[-1] > 0.99 * best[-1 - _PATIENCE]
            return best[-1] <= _CLOSE_ENOUGH or stalled

        found = differential_evolution(
            self._misfits,
            [(0, 1)] * len(self._ranges),
            maxiter=generations,
            init=start,
            tol=0,
            callback=settled,
            polish=False,
            updating="deferred",
            vectorized=True,
            seed=np.random.default_rng(self._seed),
        )
        return self._checked(self._values(found.x), exhausted=found.nit == generations)

    def _checked(self, best: tuple[Any, ...], *, exhausted: bool) -> Fit:
        [values], [error] = self._measure([best], self._fresh)
        fresh = pd.DataFrame(values, columns=self._goal.index)
        table = self._goal.assign(
            fitted=self._tried[best][0], fresh=fresh.mean(skipna=False), sem=fresh.sem()
        )
        points = pd.DataFrame(list(self._tried), columns=list(self._ranges))
        means, errors = zip(*self._tried.values(), strict=True)
        seen, misses = pd.DataFrame(means, columns=table.index), self._misses(np.array(means))
        good = points[(misses <= 1).all(axis=1)]
        spans = pd.DataFrame({"low": good.min(), "high": good.max()}).dropna()
        history = pd.concat([points, seen], axis=1).assign(
            misfit=np.linalg.norm(misses, axis=1), error=errors
        )

        fitted, checked = (self._misses(table[x].to_numpy()) for x in ("fitted", "fresh"))
        worst = table.iloc[checked.argmax()]
        name, reached = worst.name, bool(checked.max() <= 1)
        outcome = (
            f"{name} is {worst['fresh']:.4g} ± {worst['sem']:.2g} on fresh seeds, and "
            f"{worst['wanted']:.4g} ± {worst['tolerance']:.2g} is wanted"
        )
        if reached:
            message = f"The fit reached its target{'s' * (len(table) > 1)}: {outcome}."
        elif np.isinf(checked.max()):
            message = f"The best point fails on fresh seeds: {error or f'{name} has no value'}."
        elif fitted.max() <= 1:
            enough = (2 * fresh[name].std() / worst["tolerance"]) ** 2
            message = (
                f"The fit holds only on the seeds of the search: {outcome}. Raise tolerance, or "
                f"replicates to about {max(enough, 2 * len(self._common)):,.0f}."
            )
        else:
            low, high = seen[name].min(), seen[name].max()
            remedy = "Widen the ranges, or free another parameter."
            if low <= worst["wanted"] <= high:
                remedy = "It may jump, or targets may conflict; raise replicates or tolerance."
            remedy += " The search was cut short, so also raise generations." * exhausted
            message = (
                f"The target was not reached: {outcome}. It ran from {low:.4g} to {high:.4g} over "
                f"the {len(seen)} points tried. {remedy}"
            )
        return Fit(self._named(best), reached, message, table, spans, history, self._seed)
