"""Rounds of division and of death: which cells go, each time that one is due."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tissue import selection, turnover
from tissue.population import Population
from tissue.selection import Selection

if TYPE_CHECKING:
    from tissue.simulation import Tissue


@dataclass
class Turnover:
    """Picks the cells of one round."""

    rate: float | None
    criteria: dict[str, Any]
    leaving: str | None
    interval: float = field(init=False)
    inside: np.ndarray = field(init=False)  # the ids of those that last had the fate `leaving`

    def __post_init__(self) -> None:
        self.criteria = {name: x for name, x in self.criteria.items() if x is not None}

    @property
    def chance(self) -> float:
        return 1.0 if self.rate is None else -math.expm1(-self.rate * self.interval)

    def __call__(self, tissue: Tissue) -> None:
        raise NotImplementedError

    def prepare(self, population: Population) -> None:
        """A wrong name or a faulty test fails now, and not in the run."""
        self.inside = np.empty(0, dtype=np.int32)
        self._meeting(population, population.living if self.leaving else population.living[:1])

    def picked(self, population: Population, cells: np.ndarray) -> np.ndarray:
        if self.chance < 1:
            count = population.random.binomial(len(cells), self.chance)
            cells = np.sort(population.random.choice(cells, count, replace=False, shuffle=False))
        return self._meeting(population, cells)

    def _meeting(self, population: Population, cells: np.ndarray) -> np.ndarray:
        if self.leaving is not None:
            staying = selection.meeting(population, cells, "fate", self.leaving)
            cells = np.setdiff1d(cells[np.isin(population.ids[cells], self.inside)], staying)
            self.inside = population.ids[staying]
        for name, value in self.criteria.items():
            cells = selection.meeting(population, cells, name, value)
        return cells


class Death(Turnover):
    def __call__(self, tissue: Tissue) -> None:
        turnover.kill(
            tissue._population, self.picked(tissue._population, tissue._population.living)
        )


@dataclass
class Division(Turnover):
    split: Mapping[str, float]
    then: Callable[[Selection, Selection], Any] | None

    @property
    def chance(self) -> float:
        """Such that the mean growth in a round is exactly that of the rate."""
        return 1.0 if self.rate is None else math.expm1(min(self.rate * self.interval, 1))

    def __call__(self, tissue: Tissue) -> None:
        population = tissue._population
        able = population.living if self.leaving else turnover.beside_vacancies(population)
        if len(mothers := self.picked(population, able)):
            first, second = selection.divided(population, mothers, self.split)
            if self.then and len(first):
                self.then(first, second)
