"""Programs: the kernel calls that one block of one group's cells goes through in a sweep."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from tissue.engine import holding, methods
from tissue.engine.holding import Crowding, Vacancies
from tissue.engine.kernel import BLOCK_SIZE, Kernel, Operand
from tissue.engine.layout import Layout, aligned_zeros, padded

if TYPE_CHECKING:
    from tissue.group import Group
    from tissue.lattice import Lattice
    from tissue.population import Population
    from tissue.signals import Signal

Call = tuple[int, int]


@dataclass
class Workspace:
    """What the programs of all groups share.

    Attributes
    ----------
    published
        For each signal that neighbours read: its value in every slot, in two buffers.
    schedules
        Python functions to call with the queue of sweeps, before it runs.
    after_step
        By signal, functions to call after each whole step, with what was published before and
        after it, and the time.
    rigid
        Whether the programs must be made anew when cells come and go.
    """

    population: Population
    layout: Layout
    n_threads: int
    dt: float
    published: dict[Signal, np.ndarray] = field(default_factory=dict)
    schedules: list[Callable[[np.ndarray], None]] = field(default_factory=list)
    arrays: list[np.ndarray] = field(default_factory=list)  # kernels know only their addresses
    after_step: dict[Signal, Callable[..., None]] = field(default_factory=dict)
    rigid: bool = False
    mirrors: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)
    _crowding: dict[Lattice, Crowding] = field(default_factory=dict)
    _vacancies: dict[Group, Vacancies] = field(default_factory=dict)

    def vacancies(self, group: Group) -> Vacancies:
        if group not in self._vacancies:
            cells = slice(None) if self.layout.in_lattice_order else group.cells
            self._vacancies[group] = Vacancies(cells, self.layout.blocks, self.population.ids)
        return self._vacancies[group]

    def crowding(self, contacts: Lattice) -> np.ndarray:
        """For each cell, what turns a mean over all sites into one over those with cells."""
        if contacts not in self._crowding:
            self._crowding[contacts] = Crowding(contacts, self.population.ids)
        return self._crowding[contacts].factors

    def refresh(self) -> None:
        """Bring what `Program.live` gave up to date."""
        for crowding in self._crowding.values():
            crowding.update(self.population.ids)
        for vacancies in self._vacancies.values():
            vacancies.update(self.population.ids)
        for copy, values, cells in self.mirrors:
            values.take(cells, out=copy)

    def in_places(self, signal: Signal, parity: int) -> np.ndarray:
        """A copy of what is published of a signal, in the order of the lattice."""
        values, slots = np.empty(len(self.population.lattice)), self.published[signal][parity]
        for offset, group in zip(self.layout.offsets, self.population.groups, strict=False):
            values[group.cells] = slots[offset : offset + group.size]
        return values


class Program:
    """What regulators and signals add their kernel calls to, and get their operands from.

    Attributes
    ----------
    state
        A Table of variables × cells, or of cells × variables if the regulator is `cell_major`.
    inputs, rates
        Scratch with a row for each input, and for each variable.
    dt, wired
        The longest step, and the inputs that have a signal.
    ahead
        Whether signals are being worked out for neighbours, who read them at ``block.next_time``.
    single_stage, moved
        Under Euler's method, a regulator may move the state itself and say so, and skip `rates`.
    echoed
        Whether it also writes all that neighbours read; see `echo`.
    """

    def __init__(self, workspace: Workspace, index: int, single_stage: bool) -> None:
        self.single_stage, self.moved, self.echoed = single_stage, False, False
        self.workspace = workspace
        self.population = workspace.population
        self.group = self.population.groups[index]
        self.ahead = False
        self.dt = workspace.dt
        self.wired: set[str] = set()
        self._index = index
        self._offset = int(workspace.layout.offsets[index])
        self._calls: list[Call] = []
        self._scratch: list[np.ndarray] = []

        regulator, storage = self.group.regulator, self.group.storage
        if regulator.cell_major:
            self.state = self.fixed(storage)._replace(per_cell=storage.strides[0], rows=BLOCK_SIZE)
        else:
            self.state = self.per_cell(storage)
        if not regulator.steps_itself:
            self.rates = self.scratch(len(regulator.variables))
        self.inputs = self.scratch(len(regulator.inputs))

    def call(self, kernel: Kernel, *arguments: Operand | np.ndarray | float) -> None:
        """Add a call. Every block sees the whole of an argument that is a plain array."""
        operands = []
        for kind, argument in zip(kernel.kinds, arguments, strict=True):
            if kind is float:
                operands.append(Operand(int(np.float64(argument).view(np.int64))))  # type: ignore
            elif kind is int:
                operands.append(Operand(int(argument)))  # type: ignore[arg-type]
            elif isinstance(argument, Operand):
                operands.append(argument)
            else:
                operands.append(self.fixed(np.ascontiguousarray(argument, kind.dtype)))
        table = np.array(operands, dtype=np.int64)
        self._calls.append((kernel.address, self.fixed(table).address))

    def take(self) -> list[Call]:
        """The calls that were added since the last time."""
        calls, self._calls = self._calls, []
        return calls

    def fixed(self, array: np.ndarray) -> Operand:
        self.workspace.arrays.append(array)
        rows = array.shape[0] if array.ndim == 2 else 1
        return Operand(array.ctypes.data, rows=rows, columns=array.shape[-1])

    def per_cell(self, array: np.ndarray) -> Operand:
        """An array whose last axis runs over the group's cells; each block sees its own part."""
        return self.fixed(array)._replace(per_cell=array.itemsize)

    def of_cells(self, values: np.ndarray) -> Operand:
        """The same for one value per cell of the whole lattice."""
        return self.per_cell(values[self.group.cells])

    def live(self, values: np.ndarray) -> Operand:
        """The same for values that change in place as cells come and go."""
        if self.workspace.layout.in_lattice_order:
            return self.per_cell(values)
        self.workspace.mirrors.append((copy := values[self.group.cells], values, self.group.cells))
        return self.per_cell(copy)

    def tile_starts(self, width: int) -> np.ndarray:
        """The group's cells that come first, when each block is cut into pieces of this width."""
        index, first, size, _ = self.workspace.layout.blocks.T
        own = index == self._index
        return np.concatenate(
            [x + np.arange(0, n, width) for x, n in zip(first[own], size[own], strict=True)]
        )

    def kept(self, n_rows: int) -> np.ndarray:
        """New rows with a place for every cell, for what must outlast a sweep."""
        return aligned_zeros(n_rows, padded(self.group.size))

    def scratch(self, n_rows: int = 1) -> Operand:
        """New rows that hold one block's values during one sweep."""
        rows = aligned_zeros(self.workspace.n_threads, max(n_rows, 1), BLOCK_SIZE)
        self._scratch.append(rows)
        return self.fixed(rows)._replace(per_thread=rows.strides[0], rows=n_rows)

    def working(self, n_rows: int, n_columns: int) -> Operand:
        """A table of any shape that each thread has for itself. It starts as zeros."""
        tables = aligned_zeros(self.workspace.n_threads, padded(n_rows * n_columns))
        return self.fixed(tables)._replace(
            per_thread=tables.strides[0], rows=n_rows, columns=n_columns
        )

    def assign(self, out: Operand, values: Operand | np.ndarray | float) -> None:
        """Make `out` hold other rows, one value for each of the group's cells, or a number."""
        if isinstance(values, Operand):
            self.call(methods.copy, out, values)
        elif isinstance(values, np.ndarray):
            self.assign(out, self.per_cell(values))
        elif not out.per_thread:
            self.assign(out, self.table([values]))
        else:  # scratch rows are never shared, so a number is written once and for all
            for rows in self._scratch:
                row = (out.address - rows.ctypes.data) // rows.strides[1]
                if 0 <= row < rows.shape[1]:
                    rows[:, row] = values

    def table(self, values: Sequence[np.ndarray | float]) -> Operand:
        """Scratch with a row for each of some parameters."""
        table = self.scratch(len(values))
        for row, value in enumerate(values):
            self.assign(table.part(row), value)
        return table

    def published(self, signal: Signal) -> Operand:
        """A Row with the value of a signal in every slot of the tissue, as of this sweep."""
        if self.ahead:
            raise ValueError("a neighbour signal cannot be the source of another one")
        if signal not in self.workspace.published:
            self.workspace.published[signal] = aligned_zeros(2, self.workspace.layout.offsets[-1])
        buffers = self.workspace.published[signal]
        return self.fixed(buffers[0])._replace(per_parity=buffers.strides[0])

    def publish(self) -> None:
        """Add the calls that write, to the other buffers, what neighbours will read next."""
        self.ahead = True
        for signal, buffers in self.workspace.published.items():
            signal.emit(self, self._next(buffers))
        self.ahead = False

    def silence(self) -> None:
        """Add the calls that make what vacant sites have published 0."""
        for buffers in self.workspace.published.values():
            holding.set_vacant(self, self._next(buffers), np.zeros(1))

    def _next(self, buffers: np.ndarray) -> Operand:
        return self.per_cell(buffers[1, self._offset :])._replace(per_parity=-buffers.strides[0])

    def echo(self) -> tuple[Operand, int]:
        """A Row, and the variable whose new level a regulator that has moved should copy to it.

        If neighbours read that variable alone, this publishes it while the processor waits on the
        rule's arithmetic, and saves a pass.
        """
        published, rows = self.workspace.published, self.group.regulator.rows
        if self.moved and len(published) == 1:
            ((signal, buffers),) = published.items()
            if signal.plain_level in rows:
                self.echoed = True
                return self._next(buffers), rows[signal.plain_level]
        return self.scratch(), 0
