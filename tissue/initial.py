"""The forms in which users give the state of many cells."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks, percell, spatial
from tissue.population import Population


def set_levels(population: Population, what: str, given: Any, *, fresh: bool) -> None:
    """Set the state from a fate, a fate per cell, a table, an AnnData, a mapping or an array.

    `fresh` is for a starting state: a table must then cover every cell, and coordinates that it
    leaves out are zero.
    """
    if spatial.is_anndata(given):
        given = spatial.levels(what, given, population.names("genes"), population.lattice.nodes)
    fates = _fates(what, given, population)
    if fates is not None:
        parts = [(population.living[fates == fate], fate) for fate in pd.unique(fates)]
        for cells, fate in parts:
            for group, _, _ in population.split(cells):
                group.regulator.initial_state(fate)  # refuse any before setting some
        for cells, fate in parts:
            population.set_fate(cells, fate)
        return
    cells, names, levels = _table(population, what, given, fresh)
    if fresh:
        for group in population.groups:
            if group.regulator.basis and not group.regulator.rows.keys().isdisjoint(names):
                group.state[...] = 0
    population.write(cells, names, levels)


def _fates(what: str, given: Any, population: Population) -> np.ndarray | None:
    lattice = population.lattice.among(population.living)
    if isinstance(given, str):
        return np.full(len(lattice), given, dtype=object)
    listed = isinstance(given, Sequence | np.ndarray | pd.Series) and np.iterable(given)
    if not listed or not isinstance(next(iter(given), None), str):
        return None
    fates = np.asarray(given, dtype=object)
    if isinstance(given, pd.Series):
        return fates[np.argsort(percell.places(what, given.index, lattice))]
    if fates.shape != (len(lattice),):
        raise ValueError(f"{what} has {len(fates)} fates, but there are {len(lattice)} cells")
    return fates


def _table(
    population: Population, what: str, given: Any, fresh: bool
) -> tuple[np.ndarray, Sequence[str], np.ndarray]:
    lattice, cells = population.lattice, population.living
    names: Sequence[str]
    if isinstance(given, pd.DataFrame):
        names = _unique(what, given.columns)
        population.require_levels(names)
        cells = percell.places(what, given.index, lattice, complete=fresh)
        population.require_living(cells)
        levels = given.to_numpy(dtype=float)
        if not fresh:
            _require_room(population, cells, names, levels)
        return cells, names, levels
    if isinstance(given, pd.Series):
        names, levels = _unique(what, given.index), checks.numbers(what, given)
    elif isinstance(given, Mapping):
        names = list(given)
        population.require_levels(names)
        levels = np.empty((len(cells), len(names)))
        for column, name in enumerate(names):
            levels[:, column] = percell.of_living(f"{what}[{name!r}]", given[name], population)
    else:
        levels = checks.numbers(what, given)
        names, levels = _name_columns(population, what, levels)
    return cells, names, np.broadcast_to(levels, (len(cells), len(names)))


def _unique(what: str, names: pd.Index) -> list[str]:
    if names.has_duplicates:
        raise ValueError(f"{what} has gene {names[names.duplicated()][0]!r} more than once")
    return [str(name) for name in names]


def _name_columns(
    population: Population, what: str, levels: np.ndarray
) -> tuple[Sequence[str], np.ndarray]:
    n_cells, variables = population.n_living, population.names("variables")
    if len(variables) == 1 and levels.shape in ((), (n_cells,)):
        return variables, levels.reshape(-1, 1)
    for kind in ("variables", "genes"):
        names = population.names(kind)
        if levels.shape in ((len(names),), (n_cells, len(names))):
            return names, levels
    raise ValueError(
        f"{what} has shape {levels.shape}, but {n_cells} cells with {', '.join(variables[:12])} "
        f"need ({n_cells}, {len(variables)}), or ({len(variables)},) for all alike"
    )


def _require_room(
    population: Population, cells: np.ndarray, names: Sequence[str], levels: np.ndarray
) -> None:
    """Refuse a level for a cell that has no such gene, which would otherwise vanish."""
    for group, _, chosen in population.split(cells):
        for column, name in enumerate(names):
            if not group.regulator.has(name) and not np.isnan(levels[chosen, column]).all():
                raise ValueError(f"{group.regulator.name} cells have no {name!r}; give them NaN")
