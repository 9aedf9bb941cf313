"""The bursting network without noise: rates for the scheduler to integrate, as a rule gives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from tissue import fates
from tissue.bursting.network import Edges
from tissue.bursting.thinning import sigmoid
from tissue.engine.compiling import inline
from tissue.engine.kernel import Block, IntRow, Kernel, Row, Scratch, Table
from tissue.regulator import PROTEIN, Parameters, Regulator

if TYPE_CHECKING:
    from tissue.bursting.regulator import Bursting
    from tissue.engine.program import Program


class OdeLimit(Regulator):
    """What `Bursting.ode` gives: dP/dt = s1·M - d1·P, with M at its mean for the present rate.

    Proteins are stepped. The mRNA is read out from them and the inputs, so it cannot be written
    or be a signal, and a fate's test sees proteins only.
    """

    reads_inputs = True

    def __init__(
        self, network: Bursting, edges: Edges, tests: fates.Tests, start: Any = 0.0
    ) -> None:
        self._start = start
        self._network, self._edges, self._fates = network, edges, tests
        self._incoming = edges.weights.T.tocsr()
        table = network.kinetics
        k0, k1, size = table["min_frequency"], table["max_frequency"], table["burst_size"]
        # A promoter is on for a share k / (k + off_rate) of the time.
        crowding = 1 / table["off_rate"] if network.two_state else 0 * k0
        columns = table["basal"], k0, k1 - k0, crowding, size / table["mrna_decay"]
        self._table = np.column_stack([*columns, table["translation"], table["protein_decay"]])
        self.read_outs, self.input_defaults = edges.genes, network.input_defaults
        super().__init__(
            "bursting ODE",
            (PROTEIN + gene for gene in edges.genes),
            inputs=edges.inputs,
            parameters=network.parameters,
            fate_names=tests,
        )
        self.fate_codes(np.ones((len(self.variables), 2)))

    @property
    def genes(self) -> Sequence[str]:
        return self._edges.genes

    def checked(self, name: str, value: Any) -> Any:
        return self._network.checked(name, value)

    def initial_state(self, fate: str | None = None) -> np.ndarray:
        return super().initial_state(fate) + self._start

    def fate_codes(self, state: np.ndarray) -> np.ndarray:
        return fates.codes(self._fates, self.rows, state)

    def default_step(self, parameters: Parameters) -> float:
        return self._network.default_step(parameters)

    def read_out(self, state: np.ndarray, which: np.ndarray) -> np.ndarray:
        """`state` has the inputs after the proteins."""
        regulators = np.roll(state, len(self.inputs), axis=0).reshape(len(state), -1)
        basal, k0, span, crowding, scale = self._table[which, :5].T[..., None]
        rates = k0 + span * expit(basal + self._incoming[which] @ regulators)
        return _mean_mrna(rates, crowding, scale).reshape(len(which), *state.shape[1:])

    def describe(self) -> dict[str, Any]:
        return self._network.describe() | super().describe()

    def emit(self, program: Program, parameters: Parameters) -> None:
        edges = self._incoming.indptr, self._incoming.indices, self._incoming.data
        speeds = program.table([parameters["speed"]])
        program.call(
            _rates, program.rates, program.state, program.inputs, speeds, self._table, *edges
        )


@inline
def _mean_mrna(rate: Any, crowding: Any, scale: Any) -> Any:
    return scale * rate / (1 + crowding * rate)


@Kernel
def _rates(
    block: Block,
    out: Scratch,
    proteins: Table,
    inputs: Scratch,
    speeds: Row,
    table: Table,
    starts: IntRow,
    sources: IntRow,
    weights: Row,
) -> None:
    size = block.size
    for gene in range(len(table)):
        basal, k0, span, crowding, scale, s1, d1 = table[gene]
        logits, own = out[gene], proteins[gene]
        for i in range(size):
            logits[i] = basal
        for edge in range(starts[gene], starts[gene + 1]):
            source, weight = sources[edge] - len(inputs), weights[edge]
            levels = inputs[sources[edge]] if source < 0 else proteins[source]
            for i in range(size):
                logits[i] += weight * levels[i]
        for i in range(size):
            mrna = _mean_mrna(k0 + span * sigmoid(logits[i]), crowding, scale)
            logits[i] = speeds[i] * (s1 * mrna - d1 * own[i])
