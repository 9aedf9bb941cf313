"""A tissue's equations as a function of arrays, worked out by the kernels that a run would use.

Signals are cut wherever they cross from cell to cell. What is left is local: a cell's levels, and
what it *hears* through each cut, give its rates, and what it *shows* to each cut.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from tissue import checks, percell
from tissue import contact_signals as contact
from tissue.engine.kernel import Operand
from tissue.lattice import chain
from tissue.population import Change
from tissue.reach import Rings, widened
from tissue.regulator import Parameters, Regulator
from tissue.schedules import Pulse, Ramp, Schedule
from tissue.signals import Constant, PerCell, Product, Signal, Sum
from tissue.simulation import Tissue

if TYPE_CHECKING:
    from tissue.engine.program import Program

_LOCAL = Constant, Sum, Product, contact.Level, contact._Ligand, contact._Notch
_STEP = 6e-6  # the cube root of the rounding error, which is best for central differences

Route = tuple[Rings, bool]  # how far a cut reaches, and whether it takes the mean


class Wiring:
    """What is inside a tissue's cells, and what passes between them, at one time.

    Attributes
    ----------
    values
        The parameters, and the signals that do not depend on cells: numbers, or one per cell.
    cuts, shown
        The neighbour signals, and the source of each.
    """

    def __init__(self, tissue: Tissue, time: float | None) -> None:
        if not isinstance(tissue, Tissue):
            raise TypeError(
                f"stability needs a Tissue, with its lattice and signals, not {tissue!r}"
            )
        population = tissue._population
        population.pack()
        if population.n_living < len(population.lattice) or population.clamps:
            raise ValueError(
                "a tissue with vacant sites or clamps has no uniform state; analyse a new one, "
                "such as on tissue.graph"
            )
        names = [group.regulator.name for group in population.groups]
        if len(names) > 1:
            raise ValueError(
                f"cells that run different regulators ({', '.join(names)}) have no uniform state; "
                "analyse a tissue of each"
            )
        self.regulator, self.lattice = population.groups[0].regulator, tissue.lattice
        if self.regulator.steps_itself:
            raise ValueError(
                f"{names[0]} steps itself and gives no rates of change, so its stability cannot be "
                "worked out; this needs a rule or a landscape. Run the tissue instead"
            )
        self._time = tissue.time if time is None else checks.number("time", time)
        self._births = population.births
        self.values: dict[str, percell.Value] = {
            name: percell.aligned(name, x, self.lattice) for name, x in tissue.parameters.items()
        }
        self.cuts: dict[contact._OverNeighbors, str] = {}
        self.shown: list[Signal] = []
        given = {**self.regulator.input_defaults, **tissue.signals}
        self.inputs = {name: self._cut(name, given[name]) for name in self.regulator.inputs}

    def _cut(self, name: str, signal: Any) -> Signal:
        if isinstance(signal, contact.LateralInhibition):
            signal = signal.spelled_out()
        if type(signal) in (contact.NeighborMean, contact.NeighborSum):
            if signal not in self.cuts:
                self.cuts[signal] = f"heard {len(self.cuts)}"
                self.shown.append(self._cut(name, signal.source))
            return contact.Level(self.cuts[signal])
        if type(signal) in _LOCAL:
            parts = {k: x for k, x in signal._fields().items() if isinstance(x, Signal)}
            return replace(signal, **{k: self._cut(name, x) for k, x in parts.items()})
        key = f"signal {len(self.values)}"
        self.values[key] = self._frozen(name, signal)
        return _Value(key)

    def _frozen(self, name: str, signal: Any) -> percell.Value:
        if not isinstance(signal, Signal):
            return float(signal)
        if isinstance(signal, PerCell):
            return percell.aligned(name, signal.values, self.lattice)
        if not isinstance(signal, Ramp | Pulse | Schedule):
            raise ValueError(
                f"input {name!r} has a {type(signal).__name__} signal, whose stability cannot be "
                "worked out. Numbers, values per cell, schedules, Level and neighbour signals can; "
                "a substance that diffuses can be written as a gene, as in ts.library.turing"
            )
        births = self._births if signal.clock == "age" else np.zeros_like(self._births)
        origins, cohorts = np.unique(births, return_inverse=True)
        return np.array([signal.bounds(self._time - x)[0] for x in origins.tolist()])[cohorts]

    @cached_property
    def routes(self) -> list[Route]:
        return [(cut.reach, cut._mean) for cut in self.cuts]

    @cached_property
    def contacts(self) -> list[sparse.csr_array]:
        """For each cut, cells × cells: from what is shown to what is heard."""
        matrices = {route: self.matrix(route) for route in set(self.routes)}
        return [matrices[route] for route in self.routes]

    def matrix(self, route: Route) -> sparse.csr_array:
        matrix = widened(self.lattice, route[0]).adjacency()
        matrix.eliminate_zeros()
        if route[1]:
            matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
        return matrix


@dataclass(frozen=True)
class _Value(Signal):
    name: str

    def emit(self, program: Program, out: Operand) -> None:
        program.assign(out, program.group.settings()[self.name])


@dataclass(frozen=True)
class _Rate(Signal):
    """A rate of change, as a signal that can be read. The first one works them all out."""

    regulator: Regulator
    row: int

    def emit(self, program: Program, out: Operand) -> None:
        if self.row == 0:
            own, n_rows = copy.copy(program), len(self.regulator.variables)
            own.state, own.rates = program.state.part(0, n_rows), program.rates.part(0, n_rows)
            own.inputs = program.inputs.part(0, len(self.regulator.inputs))
            own.single_stage = False
            self.regulator.emit(own, program.group.settings())
        program.assign(out, program.rates.part(self.row))


class Idle(Regulator):
    """Holds levels and inputs, for a tissue that is looked at and never stepped."""

    def emit(self, program: Program, parameters: Parameters) -> None:
        pass


class Probe:
    """Cells without contacts: from their levels and what they hear, to rates and what they show.

    Arrays are cells × (the variables, then the cuts).
    """

    def __init__(self, wiring: Wiring, n_cells: int) -> None:
        inner = wiring.regulator
        rates = [_Rate(inner, row) for row in range(len(inner.variables))]
        results = {f"result {k}": signal for k, signal in enumerate([*rates, *wiring.shown])}
        signals, self._n_inputs = wiring.inputs | results, len(inner.inputs)
        idle = Idle(
            inner.name,
            [*inner.variables, *wiring.cuts.values()],
            inputs=signals,
            parameters=dict.fromkeys(wiring.values, 1.0),
            basis=inner.basis,
        )
        # A chain keeps its order in memory.
        self._tissue = Tissue(chain(n_cells), idle, signals=signals, method="euler", seed=0)

    def set(self, values: Mapping[str, percell.Value]) -> None:
        population = self._tissue._population
        population.set_parameters(population.everyone, dict(values))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        population = self._tissue._population
        population.groups[0].state[...] = points.T
        population.touch(Change.STATE)
        assert population.listen is not None
        return population.listen()[0][self._n_inputs :].T.copy()

    def one_sided_slopes(self, points: np.ndarray) -> np.ndarray:
        """Up and down × cells × results × arguments. Where only one side is defined, it is both."""
        here, sizes = self(points), np.abs(points)
        floors = 1e-3 * np.maximum(sizes.max(axis=1, keepdims=True), 1e-3)
        steps = _STEP * np.maximum(sizes, floors)
        slopes = np.empty((2, *points.shape, points.shape[1]))
        for column in range(points.shape[1]):
            for side, sign in enumerate((1, -1)):
                moved = points.copy()
                moved[:, column] += sign * steps[:, column]
                slopes[side, ..., column] = (self(moved) - here) / (moved - points)[:, [column]]
        return np.where(np.isfinite(slopes), slopes, slopes[::-1])
