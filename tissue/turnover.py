"""Division and death. On a fixed lattice sites are vacated and filled; a free sheet is remade."""

import numpy as np

from tissue.engine.compiling import cached
from tissue.engine.kernel import IntRow, Row
from tissue.pedigree import DIED, DIVIDED
from tissue.population import VACANT, Population

_NONE = np.empty(0, dtype=np.intp)


def kill(population: Population, cells: np.ndarray) -> None:
    if not len(cells):
        return
    population.pedigree.end(population.ids[cells], population.time, DIED)
    # The engine needs a site to step, so the last cells of a free sheet leave theirs.
    if population.lattice.is_free and len(cells) < len(population.lattice):
        _remake(population, cells, _NONE)
    else:
        population.set_ids(cells, np.full(len(cells), VACANT))


def divide(population: Population, mothers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of the first and of the second daughters. A cell without room does not divide."""
    if not population.lattice.is_free:
        mothers, sites = _claims(population, mothers)
    if not len(mothers):
        return _NONE, _NONE
    if population.lattice.is_free and len(population.lattice) + len(mothers) > population.max_cells:
        raise RuntimeError(
            f"at t = {population.time:g} the sheet would outgrow {population.max_cells:,} cells, "
            "so the run stops; its recording is kept. Slow the division, or raise tissue.max_cells"
        )
    population.pedigree.end(population.ids[mothers], population.time, DIVIDED)
    if population.lattice.is_free:
        _remake(population, _NONE, mothers)
        daughters = np.arange(len(population.lattice))[-2 * len(mothers) :]
    else:
        daughters, ids = np.column_stack([mothers, sites]).ravel(), _new_ids(population, mothers)
        population.copy(mothers, sites)
        population.set_ids(daughters, ids)
    population.births[daughters] = population.time
    return daughters[0::2], daughters[1::2]


def beside_vacancies(population: Population) -> np.ndarray:
    """The cells that have room to divide."""
    if population.lattice.is_free:
        return population.living
    lattice, able = population.lattice, np.zeros(len(population.lattice), dtype=bool)
    _mark_heard(
        np.flatnonzero(population.ids < 0), lattice.starts, lattice.sources, population.ids, able
    )
    return np.flatnonzero(able)


@cached(_nrt=False)
def _mark_heard(sites: IntRow, starts: IntRow, sources: IntRow, ids: IntRow, marks: Row) -> None:
    for site in sites:
        for cell in sources[starts[site] : starts[site + 1]]:
            marks[cell] = ids[cell] != VACANT


def _claims(population: Population, mothers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mothers, each with a vacant site of its own that hears it, drawn at random."""
    lattice = population.lattice
    if lattice.directed:
        sites, cells = lattice.contacts_of(np.flatnonzero(population.ids == VACANT))
        possible = np.isin(cells, mothers)
    else:
        cells, sites = lattice.contacts_of(mothers)
        possible = population.ids[sites] == VACANT
    order = population.random.permutation(np.flatnonzero(possible))
    granted = order[_first_come(cells[order], sites[order], len(lattice))]
    granted = granted[np.argsort(cells[granted])]
    return cells[granted], sites[granted]


@cached()
def _first_come(cells: np.ndarray, sites: np.ndarray, n_sites: int) -> np.ndarray:
    taken, granted = np.zeros(n_sites, dtype=np.bool_), np.zeros(len(cells), dtype=np.bool_)
    for k in range(len(cells)):
        if not (taken[cells[k]] or taken[sites[k]]):
            granted[k] = taken[cells[k]] = taken[sites[k]] = True
    return granted


def _new_ids(population: Population, mothers: np.ndarray) -> np.ndarray:
    return population.pedigree.begin(np.repeat(population.ids[mothers], 2), population.time)


def _remake(population: Population, dead: np.ndarray, mothers: np.ndarray) -> None:
    from tissue import sheet

    assert population.lattice.positions is not None
    positions = sheet.rearranged(population.lattice.positions, dead, mothers, population.random)
    staying = np.delete(population.everyone, np.concatenate([dead, mothers]))
    ids = np.concatenate([population.ids[staying], _new_ids(population, mothers)])
    population.move_to(sheet.lattice_of(positions, ids), np.r_[staying, np.repeat(mothers, 2)])
