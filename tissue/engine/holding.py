"""The kernels of clamps and of vacant sites."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tissue.engine.compiling import cached
from tissue.engine.kernel import Block, IntRow, IntTable, Kernel, Operand, Row, Table
from tissue.population import GENE, INPUT

if TYPE_CHECKING:
    from tissue.engine.program import Program
    from tissue.lattice import Lattice


@Kernel
def _hold_row(block: Block, row: Row, levels: Row) -> None:
    for i in range(block.size):
        row[i] = levels[i] if levels[i] == levels[i] else row[i]


@Kernel
def _hold_column(block: Block, state: Table, variable: int, levels: Row) -> None:
    for i in range(block.size):
        if levels[i] == levels[i]:
            state[i, variable] = levels[i]


@Kernel
def _set_vacant(block: Block, table: Table, rows: IntRow, bounds: IntTable, levels: Row) -> None:
    for variable in range(len(levels)):
        for k in range(bounds[0, block.index], bounds[1, block.index]):
            table[variable, np.uint64(rows[np.uint64(k)] - block.first)] = levels[variable]


def set_vacant(program: Program, table: Operand, levels: np.ndarray) -> None:
    """Give each row of `table` its level in the sites that have no cell."""
    if program.population.has_vacancies:
        found = program.workspace.vacancies(program.group)
        program.call(_set_vacant, table, found.rows, found.bounds, levels)


def rest(program: Program) -> None:
    """A vacant site is stepped too, unheard. Left to itself, a rule there might blow up."""
    regulator = program.group.regulator
    if not regulator.steps_itself:
        set_vacant(program, program.state, regulator.initial_state())


def hold_inputs(program: Program) -> None:
    inputs = program.group.regulator.inputs
    for name, levels in program.population.clamped(INPUT):
        if name in inputs:
            program.wired.add(name)
            program.call(_hold_row, program.inputs.part(inputs.index(name)), program.live(levels))


def hold_state(program: Program) -> None:
    """Put clamped genes back after a move."""
    population, regulator = program.population, program.group.regulator
    for name, levels in population.clamped(GENE):
        if name in regulator.rows and regulator.cell_major:
            program.call(_hold_column, program.state, regulator.rows[name], program.live(levels))
        elif name in regulator.rows:
            program.call(_hold_row, program.state.part(regulator.rows[name]), program.live(levels))


class Vacancies:
    """The rows of a group that have no cell, and where each block's lie among them."""

    def __init__(self, cells: np.ndarray | slice, blocks: np.ndarray, ids: np.ndarray) -> None:
        self._cells, self._limits = cells, np.array([blocks[:, 1], blocks[:, 1] + blocks[:, 2]])
        self.rows = np.zeros(len(ids[cells]), dtype=np.int32)
        self.bounds = np.zeros(self._limits.shape, dtype=np.int32)
        self.update(ids)

    def update(self, ids: np.ndarray) -> None:
        vacant = np.flatnonzero(ids[self._cells] < 0)
        self.rows[: len(vacant)], self.bounds[:] = vacant, vacant.searchsorted(self._limits)


class Crowding:
    """For each cell, the weight of all its contacts over that of those with living cells."""

    def __init__(self, contacts: Lattice, ids: np.ndarray) -> None:
        self._contacts, self._occupied = contacts, np.ones(len(ids), dtype=bool)
        self.factors = np.ones(len(ids))
        self.update(ids)

    def update(self, ids: np.ndarray) -> None:
        contacts, occupied = self._contacts, ids >= 0
        changed, self._occupied = np.flatnonzero(occupied != self._occupied), occupied
        weights = np.empty(0) if contacts.weights is None else contacts.weights
        tables = contacts.starts, contacts.sources, weights, occupied, self.factors
        if contacts.directed:
            _weigh(np.arange(len(ids) if len(changed) else 0, dtype=np.int32), *tables)
        else:
            _weigh_around(changed, *tables)


@cached(_nrt=False, forceinline=True)
def _weigh(
    cells: IntRow, starts: IntRow, sources: IntRow, weights: Row, occupied: Row, factors: Row
) -> None:
    for place in cells:
        cell, total, living = np.uint32(place), 0.0, 0.0  # unsigned, an index needs no test
        for contact in range(np.uint32(starts[cell]), np.uint32(starts[cell + 1])):
            weight = weights[contact] if len(weights) else 1.0
            total, living = total + weight, living + weight * occupied[np.uint32(sources[contact])]
        factors[cell] = total / living if living else 0.0


@cached(_nrt=False)
def _weigh_around(
    cells: IntRow, starts: IntRow, sources: IntRow, weights: Row, occupied: Row, factors: Row
) -> None:
    for cell in cells:
        _weigh(
            sources[starts[cell] : starts[cell + 1]], starts, sources, weights, occupied, factors
        )
