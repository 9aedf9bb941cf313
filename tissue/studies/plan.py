"""Which runs a sweep is made of: the parameters and the seed of each, by its number."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np

from tissue import checks

if TYPE_CHECKING:
    from tissue.scenario import Scenario

MAX_RUNS = 10**8
_N_SEEDS = 2**31  # what every generator accepts, and a spreadsheet does not round
_STRIDE = 1327217885  # odd, so that no seed comes twice; large, so that seed + 1 is not the next


class Run(NamedTuple):
    number: int
    parameters: dict[str, Any]
    seed: int


@dataclass(frozen=True)
class Between:
    """A range of a parameter to sample or to fit in; with `steps`, so many evenly spaced values.

    It holds whole numbers only if the parameter is annotated as ``int``, or if `whole` is set.

    >>> Between(0.01, 1, steps=3, log=True).at(np.array([0, 0.5, 1]))
    [0.01, 0.1, 1.0]
    """

    low: float
    high: float
    _: KW_ONLY
    steps: int | None = None
    log: bool = False
    whole: bool = False

    def __post_init__(self) -> None:
        low = checks.number("the start of a range", self.low)
        checks.number("the end of a range", self.high, above=low)
        if self.log and low <= 0:
            raise ValueError(f"a logarithmic range must start above 0, not at {self.low}")
        if self.whole and math.ceil(low) > self.high:
            raise ValueError(f"there is no whole number from {self.low} to {self.high}")
        if self.steps is not None:
            checks.whole_number("steps", self.steps, least=2)

    def suited(self, scenario: Scenario, name: str) -> Between:
        annotation = scenario.parameters[name].annotation
        whole = self.whole or {*(get_args(annotation) or [annotation])} - {type(None)} == {int}
        return Between(self.low, self.high, steps=self.steps, log=self.log, whole=whole)

    def at(self, shares: np.ndarray) -> list[Any]:
        """The values that lie these shares of the way along."""
        low, high = float(self.low), float(self.high)
        if self.whole:
            first, last = math.ceil(low), math.floor(high)
            margin = 0 if self.steps else 0.5  # or the ends would be sampled half as often
            low, high = first - margin, last + margin
        values = low * (high / low) ** shares if self.log else low * (1 - shares) + high * shares
        if self.whole:
            return np.clip(np.rint(values), first, last).astype(int).tolist()
        return [float(f"{value:.12g}") for value in values]


def seed_of(seed: int, number: int) -> int:
    """The seed of one run of a study."""
    return (int(np.random.SeedSequence(seed).generate_state(1)[0]) + number * _STRIDE) % _N_SEEDS


def sobol(n_points: int, n_dimensions: int, seed: int) -> np.ndarray:
    from scipy.stats import qmc

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")
        return qmc.Sobol(n_dimensions, seed=seed).random(n_points)


def require_parameters(scenario: Scenario, parameters: Any) -> None:
    if not isinstance(parameters, Mapping):
        raise TypeError(f"parameters must map names to values, not be {parameters!r}")
    checks.require_known("parameter", parameters, scenario.parameters)
    if "seed" in parameters:
        raise ValueError(
            "each run gets a seed of its own; ask for more runs with --replicates, and fix all "
            "their seeds with --seed (in Python, replicates= and seed=)"
        )


class Plan:
    """Every combination of the listed values, with every sample of the ranges, so many times."""

    def __init__(
        self,
        scenario: Scenario,
        parameters: Mapping[str, Any],
        samples: int | None,
        replicates: int,
        seed: int,
    ) -> None:
        require_parameters(scenario, parameters)
        self.names, self.seed = list(parameters), seed
        self.replicates = checks.whole_number("replicates", replicates, least=1)
        self.samples = None if samples is None else checks.whole_number("samples", samples, least=1)
        self.grid: dict[str, list[Any]] = {}
        self.ranges: dict[str, Between] = {}
        for name, given in parameters.items():
            if isinstance(given, Between):
                span = given.suited(scenario, name)
                if span.steps is None:
                    self.ranges[name] = span
                    continue
                given = dict.fromkeys(span.at(np.linspace(0, 1, span.steps))).keys()
            self.grid[name] = _values(name, given)
        if self.ranges and samples is None:
            raise ValueError(
                f"{next(iter(self.ranges))} is a range, so give a number of samples (--samples, "
                "samples=), or of even steps (LOW..HIGH:5, Between(low, high, steps=5))"
            )
        if samples and not self.ranges:
            raise ValueError("samples need a range to be drawn from: LOW..HIGH, Between(low, high)")
        self.n_runs = math.prod(map(len, self.grid.values())) * (samples or 1) * replicates
        if self.n_runs > MAX_RUNS:
            raise ValueError(
                f"that is {self.n_runs:,} runs, and the limit is {MAX_RUNS:,}; sample ranges in "
                "place of a full grid"
            )
        first = self.run(0).parameters
        for name, values in {"seed": [seed], **self.grid}.items():
            for value in values:
                scenario.settings(first | {name: value})

    @cached_property
    def _sampled(self) -> dict[str, list[Any]]:
        if not self.samples:
            return {}
        shares = sobol(self.samples, len(self.ranges), self.seed).T
        return {name: x.at(row) for (name, x), row in zip(self.ranges.items(), shares, strict=True)}

    def run(self, number: int) -> Run:
        point, sample = divmod(number // self.replicates, self.samples or 1)
        values = {name: each[sample] for name, each in self._sampled.items()}
        for name, each in reversed(self.grid.items()):
            point, place = divmod(point, len(each))
            values[name] = each[place]
        return Run(number, {name: values[name] for name in self.names}, seed_of(self.seed, number))

    def describe(self) -> dict[str, Any]:
        """In the types that JSON has."""
        parameters: dict[str, Any] = {
            name: {"values": [_stored(x) for x in values]} for name, values in self.grid.items()
        }
        for name, x in self.ranges.items():
            ends = {"low": float(x.low), "high": float(x.high)}
            parameters[name] = ends | {"log": x.log, "whole": x.whole}
        return {
            "parameters": [{"name": name, **parameters[name]} for name in self.names],
            "samples": self.samples,
            "replicates": self.replicates,
            "seed": self.seed,
            "n_runs": self.n_runs,
        }


def _values(name: str, given: Any) -> list[Any]:
    if isinstance(given, set | frozenset):
        raise TypeError(f"the values of {name} need an order; give a list in place of a set")
    if getattr(given, "ndim", 1) > 1:
        _literal(name, given)
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    values = [_literal(name, each) for each in (given if several else [given])]
    if not values:
        raise ValueError(f"{name} has no values; give at least one, or leave it out")
    if len(set(map(repr, values))) < len(values):
        raise ValueError(f"{name} has a value twice; to repeat runs, ask for replicates")
    return values


def _literal(name: str, value: Any) -> Any:
    """A value that a table can hold, and that ``--set`` can give."""
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (list, tuple):
        return type(value)(_literal(name, each) for each in value)
    if type(value) is dict:
        return {_literal(name, key): _literal(name, each) for key, each in value.items()}
    if not isinstance(value, int | float | str | PurePath | None):
        raise TypeError(
            f"a table cannot hold a {type(value).__name__} as a value of {name}; give numbers or "
            f"names for build to look up, or fix it with functools.partial(build, {name}=...)"
        )
    return value


def _stored(value: Any) -> Any:
    exact = isinstance(value, int | str | None) or (type(value) is float and math.isfinite(value))
    return value if exact else str(value)
