"""Cells chosen for an experiment, and what can be done to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks, clamps, percell, turnover
from tissue import fates as fating
from tissue.cell import Cell, require_regulator
from tissue.population import PARAMETER, Population
from tissue.regulator import Regulator


class Selection:
    """What `Tissue.select` gives. It follows its cells by id, and loses those that die or divide.

    Iterating gives live cells. Selections combine with ``&``, ``|``, ``-`` and ``~``.
    """

    __slots__ = ("_ids", "_population")

    def __init__(self, population: Population, cells: np.ndarray) -> None:
        self._population, self._ids = population, population.ids[cells]

    @property
    def _cells(self) -> np.ndarray:
        return np.flatnonzero(np.isin(self._population.ids, self._ids))

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[Cell]:
        return iter([Cell._of(self._population, cell) for cell in self._cells.tolist()])

    def __repr__(self) -> str:
        return f"<Selection: {len(self):,} cells>"

    def _combined(self, operation: Callable[..., np.ndarray], other: Selection) -> Selection:
        if getattr(other, "_population", None) is not self._population:
            raise TypeError(f"a selection combines only with another of its tissue, not {other!r}")
        return Selection(self._population, operation(self._cells, other._cells))

    def __and__(self, other: Selection) -> Selection:
        return self._combined(np.intersect1d, other)

    def __or__(self, other: Selection) -> Selection:
        return self._combined(np.union1d, other)

    def __sub__(self, other: Selection) -> Selection:
        return self._combined(np.setdiff1d, other)

    def __invert__(self) -> Selection:
        return Selection(self._population, self._population.living) - self

    @property
    def ids(self) -> np.ndarray:
        return self._population.ids[self._cells]

    @property
    def nodes(self) -> pd.Index:
        return self._population.lattice.labels[self._cells]

    def with_neighbors(self, rings: int = 1) -> Selection:
        """These cells and all within so many contacts: from single cells, a mosaic of patches."""
        population, cells = self._population, self._cells
        for _ in range(checks.whole_number("rings", rings, least=0)):
            cells = np.union1d(cells, population.lattice.contacts_of(cells)[1])
            cells = np.intersect1d(cells, population.living)
        return Selection(population, cells)

    def set(self, values: Mapping[str, float] | None = None, /, **more: float) -> None:
        """Set genes or parameters, once."""
        population, cells = self._population, self._cells
        for name, value in {**(values or {}), **more}.items() if len(cells) else ():
            value = checks.number(repr(name), value)
            if any(group.regulator.has(name) for group, _, _ in population.split(cells)):
                population.write(cells, [name], np.full((len(cells), 1), value))
            elif PARAMETER in clamps.kinds_of(population, name, cells):
                population.set_parameters(cells, {name: value})
            else:
                raise ValueError(f"{name!r} is an input, which its signal sets; use clamp")

    def set_fate(self, fate: str) -> None:
        """Put landscape or associative cells into a fate, once."""
        self._population.set_fate(self._cells, fate)

    def set_regulator(self, regulator: Regulator) -> None:
        """Genes that both regulators have keep their levels."""
        self._population.switch(self._cells, require_regulator(regulator))

    def clamp(self, values: Mapping[str, float] | str | None = None, /, **more: float) -> None:
        """Hold genes, inputs or parameters at levels, or with one name the cells at that fate.

        Daughters inherit a clamp.
        """
        if len(cells := self._cells):
            if isinstance(values, str):
                clamps.clamp_fate(self._population, cells, values)
                values = None
            clamps.clamp(self._population, cells, {**(values or {}), **more})

    def knock_out(self, *names: str) -> None:
        """Clamp genes, with their proteins, at 0. For a landscape, name fates."""
        if len(cells := self._cells):
            clamps.knock_out(self._population, cells, names)

    def release(self, *names: str) -> None:
        """End the clamps of these names, or all."""
        clamps.release(self._population, self._cells, names)

    def ablate(self) -> None:
        """The cells die."""
        turnover.kill(self._population, self._cells)

    def divide(self, split: Mapping[str, float] | None = None) -> tuple[Selection, Selection]:
        """The cells divide, if they have room. Returns the first and the second daughters.

        Both inherit the levels, parameters and clamps, and have the age 0. For a gene in `split`,
        the first gets that share: with 0.5 both have the mother's level, and with 1 it has twice
        that and its sister none.
        """
        return divided(self._population, self._cells, split or {})


def divided(
    population: Population, mothers: np.ndarray, split: Mapping[str, float]
) -> tuple[Selection, Selection]:
    names, shares = list(split), shares_of(population, split)
    first, second = turnover.divide(population, mothers)
    for group, _, chosen in population.split(first) if names else ():
        own = np.array([group.regulator.has(name) for name in names])
        genes = [name for name in names if group.regulator.has(name)]
        levels = 2 * population.read(first[chosen], genes)
        population.write(first[chosen], genes, levels * shares[own])
        population.write(second[chosen], genes, levels * (1 - shares[own]))
    return Selection(population, first), Selection(population, second)


def shares_of(population: Population, split: Mapping[str, float]) -> np.ndarray:
    population.require_levels(list(split))
    return np.array([checks.share(f"the split of {name!r}", x) for name, x in split.items()])


def select(population: Population, criteria: Mapping[str, Any], *, allow_none: bool) -> Selection:
    """The living cells that meet all criteria; see `Tissue.select`."""
    criteria = {name: value for name, value in criteria.items() if value is not None}
    share, count = criteria.pop("share", None), criteria.pop("count", None)
    if ("center" in criteria) != ("radius" in criteria):
        raise ValueError("a disc needs both center and radius")
    if "center" in criteria:
        criteria["radius"] = criteria.pop("center"), criteria["radius"]
    cells, cause = population.living, "all cells have died"
    for name, value in criteria.items():
        if len(cells):
            cause = f"of {len(cells):,} cells, none meets {name}={_brief(value)}"
        cells = meeting(population, cells, name, value)
    if len(cells) and (share is not None or count is not None):
        if share is not None and count is not None:
            raise ValueError("give share or count, not both")
        if share is not None:
            count = round(checks.share("share", share) * len(cells))
        if checks.whole_number("count", count, least=0) > len(cells) and not allow_none:
            raise ValueError(f"count is {count}, but there are only {len(cells):,} such cells")
        cause = f"{f'a share of {share}' if share else 'none'} of {len(cells):,} cells is none"
        cells = np.sort(population.random.choice(cells, min(count, len(cells)), replace=False))
    if not len(cells) and not allow_none:
        raise ValueError(
            f"no cell is selected at t = {population.time:g}: {cause}. If that may happen, pass "
            "allow_none=True"
        )
    return Selection(population, cells)


def _brief(value: Any) -> str:
    if callable(value):
        return getattr(value, "__name__", "function")
    return repr(value)[:60]


def meeting(population: Population, cells: np.ndarray, criterion: str, value: Any) -> np.ndarray:
    """Those of `cells` that meet one criterion."""
    lattice = population.lattice
    if criterion in ("ids", "nodes"):
        is_one = isinstance(value, str) or not isinstance(value, Iterable)
        is_one |= isinstance(value, tuple) and value in lattice.labels
        labels = pd.Index([value] if is_one else list(value), tupleize_cols=False)
        if labels.dtype == bool:
            marked = percell.of_living(criterion, value, population)
            return np.intersect1d(cells, population.living[np.asarray(marked) > 0])
        if criterion == "ids":
            return cells[np.isin(population.ids[cells], labels)]
        return np.intersect1d(
            cells, percell.places("nodes", labels.unique(), lattice, complete=False)
        )
    if criterion == "fate":
        wanted, names = checks.name_list(value), population.fate_names
        checks.require_known("fate", wanted, names)
        return cells[np.isin(population.fates_of(cells), [names.index(x) for x in wanted])]
    if criterion == "where":
        return cells[_passing(population, cells, value)]
    if lattice.positions is None:
        raise ValueError("a region needs positions, and this lattice has none; select by nodes")
    positions = lattice.positions[cells]
    if criterion == "region":
        return cells[np.broadcast_to(np.asarray(value(*positions.T), dtype=bool), len(cells))]
    center = checks.numbers("center", value[0])
    if center.shape != positions.shape[1:]:
        raise ValueError(f"center needs {positions.shape[1]} coordinates, not {value[0]!r}")
    radius = checks.number("radius", value[1], least=0)
    return cells[np.linalg.norm(positions - center, axis=1) <= radius * (1 + 1e-9)]


def _passing(population: Population, cells: np.ndarray, test: Callable[[Any], Any]) -> np.ndarray:
    """A cell that lacks a gene has NaN for it, and so fails a comparison."""
    if not callable(test):
        raise TypeError(f"where is a test of a cell, as lambda x: x.gene > 0.5 is; not {test!r}")

    def levels_of(name: str) -> np.ndarray:
        if name == "age" and name not in population.names("variables"):
            return population.time - population.births[cells]
        population.require_levels([name])
        return population.read(cells, [name])[:, 0]

    return fating.passing(test, levels_of, cells.shape)
