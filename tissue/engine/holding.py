"""The kernels of clamps and of vacant sites."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tissue.engine.compiling import cached
from tissue.engine.kernel import Block, IntRow, Kernel, Row, Table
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
def _rest(block: Block, state: Table, ids: IntRow, levels: Row) -> None:
    for variable in range(len(state)):
        level = levels[variable]
        for i in range(block.size):
            if ids[i] < 0:
                state[variable, i] = level


@Kernel
def silence(block: Block, row: Row, ids: IntRow) -> None:
    for i in range(block.size):
        if ids[i] < 0:
            row[i] = 0.0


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
    # A vacant site is stepped too, unheard. Left to itself, a rule there might blow up.
    if population.has_vacancies and not regulator.steps_itself:
        program.call(_rest, program.state, program.live(population.ids), regulator.initial_state())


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


@cached(_nrt=False)
def _weigh(
    cells: IntRow, starts: IntRow, sources: IntRow, weights: Row, occupied: Row, factors: Row
) -> None:
    for cell in cells:
        total = living = 0.0
        for contact in range(starts[cell], starts[cell + 1]):
            weight = weights[contact] if len(weights) else 1.0
            total, living = total + weight, living + weight * occupied[sources[contact]]
        factors[cell] = total / living if living else 0.0


@cached(_nrt=False)
def _weigh_around(
    cells: IntRow, starts: IntRow, sources: IntRow, weights: Row, occupied: Row, factors: Row
) -> None:
    for cell in cells:
        _weigh(
            sources[starts[cell] : starts[cell + 1]], starts, sources, weights, occupied, factors
        )
