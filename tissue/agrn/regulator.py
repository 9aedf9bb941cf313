"""The associative gene regulatory network, as a regulator."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.agrn import edits as editing
from tissue.agrn import gates, sweep, tiles
from tissue.agrn import script as scripting
from tissue.agrn.decay import DECAY, STEP, decay_rates
from tissue.agrn.edits import Edits
from tissue.agrn.gates import FULL, At, OnStage, Timing
from tissue.agrn.lineage import Lineage
from tissue.agrn.script import Script
from tissue.agrn.wiring import Wiring
from tissue.regulator import Parameters, Regulator, require_sign

if TYPE_CHECKING:
    from tissue.engine.program import Program

PEARSON = "r:"


class AGRN(Regulator):
    """A cell that recalls the stages of a lineage, one after another, from one matrix.

    With p the markers, shared genes and trigger pulses (Paczkó and others, Communications Biology
    2024, doi:10.1038/s42003-024-05985-1)::

        dp/dt = f(M p) - δ p,    f(h) = (1 + tanh(ω (h + ξ))) / 2

    A gene that is on tends to 1 / δ, which is 5 by default. The cell's fate is the stage with the
    highest marker, and ``"r:<stage>"`` reads its Pearson correlation with a stage. docs/agrn.md
    has the rules of the matrix, and where we depart from the paper.

    Every trigger is also an input, which needs no signal. If it has one, the trigger fires in
    cells where that reaches `threshold`.

    Parameters
    ----------
    start
        The stage of a new cell; by default the lineage's root.
    triggers
        For some triggers, an `At` or an `OnStage`, or a list of them.
    decay
        δ: a number, a dict for some entries, or one for each of `variables`.
    matrix
        In place of the lineage's own: one labelled as `matrix()` gives it, or a plain array.
    edits
        Further changes to it, which may differ from cell to cell.
    script
        The commands of a model file; see `from_file`.
    speed
        The network's units of time per unit of the tissue's.

    >>> import tissue as ts
    >>> from tissue.agrn import Lineage, fork, linear
    >>> ways = [linear("A", "B"), fork("B", default="C", triggered={"s": "D"})]
    >>> cell = ts.Tissue.single(ts.AGRN(Lineage(["A", "B", "C", "D"], ways)), signals={"s": 1})
    >>> cell.run(40, every=10).fates[0].tolist()
    ['A', 'B', 'D', 'D', 'D']
    """

    steps_itself = True

    def __init__(
        self,
        lineage: Lineage,
        *,
        start: str | None = None,
        triggers: Mapping[str, Timing | Iterable[Timing]] | None = None,
        decay: Any = DECAY,
        matrix: Any = None,
        edits: Edits | None = None,
        script: Script | None = None,
        omega: Any = 50.0,
        xi: Any = 0.05,
        speed: Any = 1.0,
        threshold: Any = 0.5,
    ) -> None:
        if not isinstance(lineage, Lineage):
            raise TypeError(
                f"an AGRN needs a Lineage, not a {type(lineage).__name__}; see Lineage.from_table, "
                "Lineage.from_graph and AGRN.from_file"
            )
        self.lineage, self.wiring, self.script = lineage, Wiring(lineage), script
        self.start = lineage.root if start is None else start
        checks.require_known("stage", [self.start], lineage.places)
        self.timings = {name: self._timings(name, x) for name, x in (triggers or {}).items()}
        self._decay = decay_rates(self.wiring, decay)
        self._shared = [] if matrix is None else [editing.differences(self.wiring, matrix)]
        self._edits = Edits.joined([*self._shared, *([] if edits is None else [edits])])
        self._given: dict[str, Any] = {
            "start": start,
            "triggers": self.timings,
            "decay": self._decay,
            "script": script,
        }
        self._given |= {"edits": edits}
        self.n_hidden = tiles.N_HIDDEN + len(script.timers if script else ())
        self.input_defaults = dict.fromkeys(lineage.triggers, 0.0)
        self.weight = 4 + len(self.wiring.entries) // 4
        self.read_outs = tuple(PEARSON + stage for stage in lineage.stages)
        super().__init__(
            "AGRN",
            self.wiring.entries,
            inputs=lineage.triggers,
            parameters={"omega": omega, "xi": xi, "speed": speed, "threshold": threshold},
            fate_names=lineage.stages,
        )

    @classmethod
    def from_file(cls, path: str | Path) -> AGRN:
        """A model file of the paper's authors, with all its commands.

        A one-cell tissue of it, run for ``script.duration``, is what their program computes.
        """
        from tissue.agrn.modelfile import read_model

        return read_model(path).regulator

    def replace(self, **options: Any) -> AGRN:
        """A copy with some of the options of `AGRN` changed."""
        if self._shared and "matrix" not in options:
            options["matrix"] = [self.matrix(k) for k in range(len(self.wiring.coefficients))]
        return AGRN(self.lineage, **{**self._given, **self.parameters, **options})

    def toward(self, stage: str, *, after: float = 15.0) -> AGRN:
        """A copy whose triggers lead it to `stage`, each `after` so long in its source."""
        timings: dict[str, list[Timing]] = {}
        for row in self.lineage.path(stage, self.start):
            if row.trigger:
                timings.setdefault(row.trigger, []).append(OnStage(row.source, after))
        if self.script and (self.script.timers or self.script.timed or self.script.opening):
            raise ValueError("this AGRN follows the commands of its file; use replace(script=None)")
        return self.replace(triggers=timings)

    def matrix(self, number: int = 0) -> pd.DataFrame:
        """A copy of a regulatory matrix. Each row is regulated by the columns."""
        checks.require_known("matrix", [number], range(len(self.wiring.coefficients)))
        values = np.zeros((len(self.variables),) * 2, order="F")  # zero columns take no memory
        values[:, self.wiring.regulators] = self.wiring.columns(number)
        for each in self._shared:
            own = each.taken(each.matrix == number)
            values[own.row, own.column] += own.amount
        return pd.DataFrame(values, list(self.variables), list(self.variables), copy=False)

    @property
    def decay(self) -> pd.Series:
        """A copy of the decay rate of each entry."""
        return pd.Series(self._decay, self.variables, name="decay", copy=True)

    def _timings(self, trigger: str, given: Any) -> tuple[Timing, ...]:
        checks.require_known("trigger", [trigger], self.lineage.triggers)
        timings = tuple(given) if isinstance(given, list | tuple) else (given,)
        for timing in timings:
            if not isinstance(timing, At | OnStage):
                raise TypeError(
                    f"trigger {trigger!r} needs At(time) or OnStage(), not {timing!r}; a signal "
                    f"goes to the tissue, as in Tissue(..., signals={{{trigger!r}: ...}})"
                )
            if isinstance(timing, OnStage) and timing.stage is not None:
                checks.require_known("stage", [timing.stage], self.lineage.places)
                if all(row.trigger != trigger for row in self.lineage.exits[timing.stage]):
                    raise ValueError(
                        f"trigger {trigger!r} acts only on its source stage, and no transition "
                        f"out of {timing.stage!r} uses it"
                    )
        return timings

    def checked(self, name: str, value: Any) -> Any:
        value = super().checked(name, value)
        if name in ("omega", "speed"):
            require_sign(name, value, zero=name == "speed")
        return value

    @property
    def cell_major(self) -> bool:
        return len(self.variables) > tiles.MAX_ENTRIES_OF_WIDE

    def initial_state(self, fate: str | None = None) -> np.ndarray:
        stage = self.start if fate is None else fate
        checks.require_known("stage", [stage], self.lineage.places)
        place, hidden = self.lineage.places[stage], len(self.variables)
        state = np.concatenate([FULL * self.wiring.vector(place), np.zeros(self.n_hidden)])
        state[hidden + tiles.STAGE] = place
        if not self.lineage.as_published:
            state[hidden + tiles.MATRIX] = self.wiring.homes[stage]
        for row, value in self.script.opening.items() if self.script else ():
            if stage == self.start or row >= hidden:
                state[row] = value
        return state

    def fate_codes(self, state: np.ndarray) -> np.ndarray:
        markers = state[: self.wiring.n_stages]
        return ((markers.argmax(axis=0) + 1) * (markers.max(axis=0) > 0)).astype(np.int16)

    def read_out(self, state: np.ndarray, which: np.ndarray) -> np.ndarray:
        n_stages, n_entries = self.wiring.n_stages, self.wiring.n_stages + self.wiring.n_genes
        levels, on = state[:n_entries].reshape(n_entries, -1), self._on[which]
        shared = levels[which] + on @ levels[n_stages:]
        sums = levels.sum(axis=0), np.einsum("gc,gc->c", levels, levels)
        with np.errstate(divide="ignore", invalid="ignore"):
            r = scripting.correlation(*sums, shared, 1 + on.sum(axis=1)[:, None], n_entries)
        constant = levels.max(axis=0) == levels.min(axis=0)
        return np.where(constant, np.nan, r).reshape(len(which), *state.shape[1:])

    @cached_property
    def _on(self) -> np.ndarray:
        return self.wiring.on.astype(float)

    def default_step(self, parameters: Parameters) -> float:
        return STEP / (float(np.max(parameters["speed"])) or 1.0)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "transitions": [list(row) for row in self.lineage.transitions],
            "as_published": self.lineage.as_published,
            "expression": self.wiring.on,
            "start": self.start,
            "triggers": {name: list(map(repr, each)) for name, each in self.timings.items()},
            "decay": self._decay,
            **({"edits": self._edits._asdict()} if len(self._edits.cell) else {}),
            **({"script": self.script.describe()} if self.script else {}),
        }

    def emit(self, program: Program, parameters: Parameters) -> None:
        wiring, script, hidden = self.wiring, self.script or Script(), len(self.variables)
        width = 1 if self.cell_major else tiles.WIDE

        state = program.state.flat(), program.state.columns
        table = program.table([parameters[name] for name in tiles.PARAMETERS])
        lane = program.working(1, width * max(x.N_LANE_ROWS for x in (sweep, gates, scripting)))
        edits, amounts, spans = self._edits.by_tile(
            program.group.cells, len(program.population.lattice), program.tile_starts(width)
        )
        network = (
            *_factors(wiring),
            np.array([self._decay, *script.decays]),
            edits,
            amounts,
            program.per_cell(spans),
            program.working(1, width * wiring.n_drivers),
            program.working(1, width * (hidden - wiring.n_stages)),
        )
        gated = gates.tables(wiring, self.timings, program.wired)
        pulses = wiring.n_stages + wiring.n_genes, hidden
        commands = wiring.on, len(script.timed), *script.tables()

        n_parts = max(1, math.ceil(program.dt * np.max(parameters["speed"]) / STEP - 1e-9))
        for part in range(n_parts):
            program.call(sweep.sweep(width), *state, n_parts, table, *network, lane)
            when = *state, part, n_parts, table
            if script.timed or script.timers:
                program.call(scripting.script(width), *when, hidden, *commands, lane)
            if len(gated[-1]) or wiring.switches:
                program.call(gates.gates(width), *when, program.inputs, *pulses, *gated, lane)


def _factors(wiring: Wiring) -> Sequence[Any]:
    """The operands of the sweep from `n_stages` to `readers`."""
    matrices = wiring.coefficients
    offsets = np.cumsum([0, *(each.nnz for each in matrices)])
    return (
        wiring.n_stages,
        np.array([each.indptr + x for each, x in zip(matrices, offsets, strict=False)]),
        np.concatenate([each.indices for each in matrices]),
        np.concatenate([each.data for each in matrices]),
        wiring.patterns,
        wiring.patterns.any(axis=1) & (np.arange(wiring.n_drivers) != wiring.n_stages),
    )
