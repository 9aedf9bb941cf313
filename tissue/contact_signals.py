"""Signals that come from the state of cells: a cell's own, and those of its neighbours."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from tissue import checks
from tissue.engine.kernel import Block, Kernel, Operand, Row, Table
from tissue.engine.neighbors import sum_neighbors
from tissue.engine.vectormath import exp
from tissue.reach import Rings, as_rings, widened
from tissue.signals import Constant, Signal, as_signal, multiply

if TYPE_CHECKING:
    from tissue.engine.program import Program
    from tissue.regulator import Regulator

_MAX_PROBES = 10_000


@Kernel
def _pick(block: Block, out: Row, state: Table, variable: int) -> None:
    for i in range(block.size):
        out[i] = state[i, variable]


@Kernel
def _express(block: Block, out: Row, state: Table, loadings: Row) -> None:
    size = block.size
    for i in range(size):
        out[i] = 0.0
    for variable in range(len(loadings)):
        loading = loadings[variable]
        for i in range(size):
            out[i] += loading * state[variable, i]


@Kernel
def _add_fading(block: Block, out: Row, residuals: Table, since: float, ahead: int) -> None:
    elapsed = (block.next_time if ahead else block.time) - since
    for i in range(block.size):
        out[i] += residuals[0, i] * exp(-elapsed / residuals[1, i])


@dataclass(frozen=True)
class Level(Signal):
    """The cell's own level of a gene or variable; 0 in cells whose regulator has no such thing."""

    name: str

    @property
    def plain_level(self) -> str:
        return self.name

    def operand(self, program: Program) -> Operand:
        regulator = program.group.regulator
        if self.name in regulator.rows and not regulator.cell_major:
            return program.state.part(regulator.rows[self.name])
        return super().operand(program)

    def emit(self, program: Program, out: Operand) -> None:
        program.population.require_levels([self.name])
        regulator = program.group.regulator
        if not regulator.has(self.name):
            program.assign(out, 0.0)
        elif self.name in regulator.read_out_places:
            raise ValueError(
                f"{self.name!r} is worked out only when observed, so it cannot be a signal"
            )
        elif self.name not in regulator.rows:
            self._emit_gene(program, out)
        elif regulator.cell_major:
            program.call(_pick, out, program.state, regulator.rows[self.name])
        else:
            program.assign(out, self.operand(program))

    def _emit_gene(self, program: Program, out: Operand) -> None:
        cells = program.group.transcriptomes()
        gene = cells.basis.genes.get_loc(self.name)
        program.call(_express, out, program.state, cells.basis.profiles[gene])
        if cells.edits is not None:
            residuals = np.empty((2, len(cells.cells)))
            residuals[0], residuals[1] = cells.residual(np.array([gene]))[:, 0], cells.lifetimes
            operands = program.per_cell(residuals), cells.edit_time, program.ahead
            program.call(_add_fading, out, *operands)


@dataclass(frozen=True, init=False)
class _OverNeighbors(Signal):
    source: Signal
    reach: Rings
    _mean: ClassVar[bool]

    def __init__(self, source: str | Signal, *, reach: int | Sequence[float] = 1) -> None:
        signal = Level(source) if isinstance(source, str) else as_signal(source)
        object.__setattr__(self, "source", signal)
        object.__setattr__(self, "reach", as_rings(reach))

    def emit(self, program: Program, out: Operand) -> None:
        contacts = widened(program.population.lattice, self.reach)
        layout = program.workspace.layout.with_contacts(contacts)
        levels = program.published(self.source)
        program.call(sum_neighbors, out, levels, *layout.contacts, *layout.runs, self._mean)
        if self._mean and program.population.has_vacancies:
            program.call(multiply, out, out, program.live(program.workspace.crowding(contacts)))

    def bounds(self, time: float) -> tuple[float, float]:
        return self.source.bounds(time)


class NeighborSum(_OverNeighbors):
    """Σ weight × `source` over the cells that a cell hears. `source` is a gene, or a signal.

    With ``reach=n`` it hears all cells up to n contacts away, each once. A list gives a weight for
    each number of contacts: ``reach=[1, 0.2]``. Only direct neighbours have contact weights too.
    """

    _mean = False


class NeighborMean(_OverNeighbors):
    """`NeighborSum` over the sum of the weights. The mean over no neighbours is 0."""

    _mean = True


@Kernel
def _excess(block: Block, out: Row, sender: Row, receiver: Row) -> None:
    for i in range(block.size):
        lead = sender[i] - receiver[i]
        out[i] = lead if lead > 0.0 else 0.0


@dataclass(frozen=True)
class _Ligand(Signal):
    sender: Level
    receiver: Level

    def emit(self, program: Program, out: Operand) -> None:
        program.call(_excess, out, self.sender.operand(program), self.receiver.operand(program))


@Kernel
def _notch(block: Block, out: Row, threshold: float) -> None:
    for i in range(block.size):
        bound = out[i] * out[i]
        out[i] = (bound - threshold * threshold) / (bound + threshold * threshold)


@dataclass(frozen=True)
class _Notch(Signal):
    ligand: Signal
    threshold: float

    def emit(self, program: Program, out: Operand) -> None:
        self.ligand.emit(program, out)
        program.call(_notch, out, self.threshold)


@dataclass(frozen=True, kw_only=True)
class LateralInhibition(Signal):
    """Notch activity, from -1 (none) to 1 (full), set by neighbours that lean to the sender fate.

    With m the fate coordinates (or two genes), a cell shows the ligand max(m_sender - m_receiver,
    0). With s the weighted sum of its neighbours' ligand, Notch = s² / (threshold² + s²), and the
    signal is 2·Notch - 1. The threshold assumes that a typical contact weighs 1. `reach` is as in
    `NeighborSum`.
    """

    sender: str
    receiver: str
    threshold: float = 0.1
    reach: int | Sequence[float] = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "reach", as_rings(self.reach))
        checks.number("threshold", self.threshold, above=0)
        if self.sender == self.receiver:
            raise ValueError(f"sender and receiver must differ, but both are {self.sender!r}")

    def emit(self, program: Program, out: Operand) -> None:
        program.population.require_levels([self.sender, self.receiver], kind="fate or gene")
        self.spelled_out().emit(program, out)

    def spelled_out(self) -> Signal:
        """The same signal, made of simpler ones."""
        ligand = _Ligand(Level(self.sender), Level(self.receiver))
        return _Notch(NeighborSum(ligand, reach=self.reach), self.threshold)

    def bounds(self, time: float) -> tuple[float, float]:
        return -1.0, 1.0

    def check_effect(
        self,
        regulator: Regulator,
        name: str,
        factors: tuple[Signal, ...],
        times: tuple[float, float],
    ) -> None:
        favors = regulator.favors[name]
        leads = [
            _level_in(regulator, x, self.sender) - _level_in(regulator, x, self.receiver)
            for x in favors
        ]
        if max(leads) <= 0:  # neither fate shows the ligand
            return
        toward_sender, sender = (1, favors[0]) if leads[0] > leads[1] else (-1, favors[1])
        factor = reduce(operator.mul, factors, Constant(1.0))
        bounds = (x for time in _probes(factor, *times) for x in factor.bounds(time))
        if any(toward_sender * x > 1e-12 for x in bounds):
            raise ValueError(
                f"this wiring pushes the neighbours of {sender} cells toward {sender}, "
                f"which is induction, not inhibition. A positive input favours the first of "
                f"fates={favors}, so list the receiver first and keep the factors of "
                "LateralInhibition positive. For induction, build the signal from NeighborSum"
            )


def _level_in(regulator: Regulator, fate: str, name: str) -> float:
    """The level of a gene or of a fate's coordinate, in a cell that has `fate`."""
    basis = regulator.basis
    if basis is not None and name in basis.genes:
        return basis.profiles[basis.genes.get_loc(name), basis.types.index(fate)]
    return float(name == fate)


def _probes(signal: Signal, now: float, until: float) -> list[float]:
    """A time within each stretch over which no part of a signal changes course."""
    parts = list(signal.walk())
    edges = np.unique([now, until, *(time for part in parts for time in part.moments or ())])
    details = [part.detail for part in parts if part.moments is None]
    if not details:
        return [now, *((edges[:-1] + edges[1:]) / 2).tolist(), float(edges[-1])]
    # A user's function is asked only about times that the run covers.
    count = min(max(math.ceil((until - now) / min(details)), 64), _MAX_PROBES)
    edges = np.union1d(edges.clip(now, until), np.linspace(now, until, count + 1))
    return ((edges[:-1] + edges[1:]) / 2).tolist() or [now]
