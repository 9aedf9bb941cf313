"""The bursting gene network, as a regulator."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks
from tissue import fates as fating
from tissue.bursting import sumtree, thinning
from tissue.bursting.network import STIMULUS, checked_start, decay_rates, edges_of, per_gene
from tissue.bursting.runs import runs_of
from tissue.regulator import PROMOTER, PROTEIN, Parameters, Regulator, require_sign, round_step

if TYPE_CHECKING:
    import networkx as nx

    from tissue.bursting.limit import OdeLimit
    from tissue.engine.program import Program

MAX_EVENTS_PER_CELL, MAX_EVENTS = 1e9, 1e12
_SECONDS_PER_EVENT = 1e-7
_HOLDING = 0.01  # of the shortest protein lifetime; docs/bursting.md has the error that it gives


class Bursting(Regulator):
    """Genes that make mRNA in random bursts, at rates that proteins and signals set.

    In hours, for gene j with mRNA M and protein P (Herbach's HARISSA model, as used by Gandrillon,
    F1000Research 14:910, 2025)::

        rate of bursts = k0 + (k1 - k0) · σ(basal + Σ weight · input + Σ weight · P)
        dM/dt = -d0 · M,    dP/dt = s1 · M - d1 · P

    A burst adds an exponential amount to M. The simulation is exact. A cell's `expression` is its
    mRNA; the protein of gene g is the variable ``"protein:g"``, and is in ``cell.protein``.

    Each per-gene option is a number, a value for each gene, or a dict for some of them.

    Parameters
    ----------
    weights
        A dict by (source, target), or a DataFrame of regulators × targets.
    genes
        All genes, in order; by default those that `weights` mentions.
    inputs
        Further signals. The first input is always ``"stimulus"``, which is 1 without a signal.
    basal
        The logit without any regulation; by default 0.
    mrna_half_life, protein_half_life, mrna_decay, protein_decay
        Either the half-lives (by default 9 and 46) or the rates d0 and d1.
    min_frequency, max_frequency
        k0 and k1; by default 0 and 2·d0.
    burst_size
        The mean of a burst; by default 50.
    translation
        s1. By default it is such that a fully active gene has a mean protein level of 1.
    off_rate
        If given, each gene has a promoter, ``"promoter:g"``, that switches on at the rate of bursts
        and off at this rate. While on, it makes mRNA at the rate off_rate · burst_size.
    burn_in
        New cells first run this long with all inputs at 0.
    start
        States, as from `cells_from`, of which each new cell draws one. By default all is 0.
    fates
        Names, each with a test such as ``lambda x: x["protein:g"] > 0.5``.
    speed
        Hours per unit of the tissue's time. It can differ per cell.
    evidence, notes
        What `tissue.infer` found: `edges` with further columns, and plain data about the fit.

    >>> import tissue as ts
    >>> network = ts.Bursting({("stimulus", "a"): 10, ("a", "b"): -10}, basal={"a": -5, "b": 5})
    >>> cells = ts.Tissue(ts.lattice.chain(200), network, seed=1)
    >>> _ = cells.run(500)
    >>> cells.protein.mean().round().to_dict()
    {'a': 1.0, 'b': 0.0}
    """

    steps_itself = True
    n_hidden = 1
    lowest_level = 0.0

    def __init__(
        self,
        weights: Any,
        *,
        genes: Iterable[str] | None = None,
        inputs: Iterable[str] = (),
        basal: Any = None,
        mrna_half_life: Any = None,
        protein_half_life: Any = None,
        mrna_decay: Any = None,
        protein_decay: Any = None,
        min_frequency: Any = None,
        max_frequency: Any = None,
        burst_size: Any = None,
        translation: Any = None,
        off_rate: Any = None,
        burn_in: float = 0.0,
        start: pd.DataFrame | None = None,
        fates: fating.Tests | None = None,
        speed: Any = 1.0,
        evidence: pd.DataFrame | None = None,
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        self._edges = edges = edges_of(weights, genes, inputs)
        names = edges.genes
        d0 = decay_rates("mrna", mrna_decay, mrna_half_life, names)
        d1 = decay_rates("protein", protein_decay, protein_half_life, names)
        k0 = per_gene("min_frequency", min_frequency, names, 0, least=0)
        k1 = per_gene("max_frequency", max_frequency, names, 2 * d0, least=0)
        size = per_gene("burst_size", burst_size, names, 50, above=0)
        full = np.where(k1 > 0, k1, np.where(k0 > 0, k0, 2 * d0))  # a silent gene keeps a scale
        self._rates = {
            "basal": per_gene("basal", basal, names, 0),
            "mrna_decay": d0,
            "protein_decay": d1,
            "min_frequency": k0,
            "max_frequency": k1,
            "burst_size": size,
            "translation": per_gene(
                "translation", translation, names, d0 * d1 / (full * size), least=0
            ),
        }
        self.two_state = off_rate is not None
        if self.two_state:
            self._rates["off_rate"] = per_gene("off_rate", off_rate, names, 10, above=0)
        self.burn_in = checks.number("burn_in", burn_in, least=0)
        self._fates = fating.checked({} if fates is None else fates)
        self.input_defaults = {STIMULUS: 1.0}
        self.weight = 20 + len(names)
        prefixes = ("", PROTEIN, PROMOTER)[: 2 + self.two_state]
        variables = [prefix + gene for prefix in prefixes for gene in names]
        self.start = None if start is None else checked_start(start, variables)
        self.starting_states = self.start
        self._evidence, self.notes = evidence, dict(notes or {})
        super().__init__(
            "bursting",
            variables,
            inputs=edges.inputs,
            parameters={"speed": speed},
            fate_names=self._fates,
        )
        self.fate_codes(np.ones((len(self.variables), 2)))  # a faulty test fails now
        self.require_finite_work({"speed": 1.0}, 1, self.burn_in)

    @classmethod
    def from_edges(cls, table: pd.DataFrame | str | Path, **options: Any) -> Bursting:
        """From a DataFrame, or a CSV or TSV file, with the columns source, target and weight."""
        from tissue.bursting.sources import weights_of_table

        return cls(weights_of_table(table), **options)

    @classmethod
    def from_graph(cls, graph: nx.DiGraph, **options: Any) -> Bursting:
        """From edges with a ``weight``. Nodes may have per-gene options as attributes."""
        from tissue.bursting.sources import options_of_graph

        return cls(**options_of_graph(graph, options))

    @classmethod
    def from_harissa(cls, model: Any, **options: Any) -> Bursting:
        """From a ``harissa.NetworkModel``. Without `genes`, they are ``gene1``, ``gene2``, …"""
        from tissue.bursting.sources import options_of_harissa, overridden

        return cls(**overridden(options_of_harissa(model, options.pop("genes", None)), options))

    @classmethod
    def from_cardamom(
        cls, folder: str | Path, *, factor: float = 7.0, threshold: float = 0.0, **options: Any
    ) -> Bursting:
        """From a fitted CARDAMOM project, rescaled by `factor`, without edges below `threshold`."""
        from tissue.bursting.cardamom import options_of_project
        from tissue.bursting.sources import overridden

        return cls(**overridden(options_of_project(folder, factor, threshold), options))

    @classmethod
    def load(cls, path: str | Path, **options: Any) -> Bursting:
        """From the file that `save` wrote, or the folder of ``tissue infer``."""
        from tissue.bursting.saving import load

        network = load(cls, path)
        return network.replace(**options) if options else network

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """As JSON, with all but `fates`, which are code."""
        from tissue.bursting.saving import save

        return save(self, path, overwrite)

    def to_harissa(self) -> Any:
        """A ``harissa.NetworkModel``, with the genes in order. It has no place for `start`."""
        from tissue.bursting.saving import to_harissa

        return to_harissa(self)

    @property
    def genes(self) -> Sequence[str]:
        return self._edges.genes

    @property
    def edges(self) -> pd.DataFrame:
        """A copy of the network, with the columns source, target and weight."""
        return self._edges.table() if self._evidence is None else self._evidence.copy()

    @property
    def weights(self) -> pd.DataFrame:
        """A copy of the network, as (inputs, then genes) × genes."""
        return pd.DataFrame(self._edges.weights.toarray(), [*self.inputs, *self.genes], self.genes)

    @property
    def kinetics(self) -> pd.DataFrame:
        """A copy of the per-gene options."""
        return pd.DataFrame(self._rates, pd.Index(self.genes, name="gene"))

    def to_graph(self) -> nx.DiGraph:
        """What `from_graph` takes."""
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from(self.inputs, input=True)
        graph.add_nodes_from(self.kinetics.to_dict("index").items())
        records = self.edges.to_dict("records")
        graph.add_edges_from((edge.pop("source"), edge.pop("target"), edge) for edge in records)
        return graph

    def replace(self, **options: Any) -> Bursting:
        """A copy with other options. Genes that a dict leaves out keep their values.

        `translation` stays as it is unless given, so other rates change the protein's level.
        """
        from tissue.bursting.sources import overridden

        own = {
            "weights": {(u, v): x for u, v, x in self._edges.table().itertuples(index=False)},
            "genes": self.genes,
            "inputs": self.inputs,
            "burn_in": self.burn_in,
            "start": self.start,
            "fates": self._fates,
            "notes": self.notes,
            "evidence": self._evidence if set(options) <= {"fates", "start", "inputs"} else None,
            **self.kinetics,
            **self.parameters,
        }
        return Bursting(**overridden(own, options))

    def knock_out(self, *genes: str) -> Bursting:
        """A copy in which these genes never burst. What a cell already has of them decays."""
        silent = dict.fromkeys(genes, 0.0)
        return self.replace(min_frequency=silent, max_frequency=silent)

    def overexpress(self, *genes: str, fold: float = 1.0) -> Bursting:
        """A copy in which these genes always burst, at `fold` times their highest rate."""
        checks.require_known("gene", genes, dict.fromkeys(self.genes))
        table = self.kinetics.loc[list(genes)]
        highest = table[["min_frequency", "max_frequency"]].max(axis=1)
        # A gene that was knocked out gets the rate that gives it a protein level of 1.
        made = table["translation"] * table["burst_size"] / table["mrna_decay"]
        highest = highest.where(highest > 0, table["protein_decay"] / made)
        rates = checks.number("fold", fold, above=0) * highest
        return self.replace(min_frequency=rates, max_frequency=rates)

    def cells_from(self, counts: Any, *, capture: float = 1.0) -> pd.DataFrame:
        """States to start from, for real cells' counts: a DataFrame or AnnData of cells × genes.

        mRNA is the counts over `capture`, and protein is what that mRNA would keep up.
        """
        from tissue.bursting.sources import counts_of

        capture = checks.share("capture", checks.number("capture", capture, above=0))
        mrna = counts_of(counts, self.genes) / capture
        protein = mrna * (self._rates["translation"] / self._rates["protein_decay"])
        return pd.concat([mrna, protein.add_prefix(PROTEIN)], axis="columns")

    def ode(self) -> OdeLimit:
        """The limit without noise, fair if mRNA and bursts are much faster than protein."""
        from tissue.bursting.limit import OdeLimit
        from tissue.simulation import Tissue

        proteins = [PROTEIN + gene for gene in self.genes]
        start = 0.0 if self.start is None else self.start[proteins].mean().to_numpy()
        limit = OdeLimit(self, self._edges, self._fates, start)
        if not self.burn_in:
            return limit
        cell = Tissue.single(limit(speed=1), signals=dict.fromkeys(self.inputs, 0), seed=0)
        cell.run(self.burn_in, record=[])
        return OdeLimit(self, self._edges, self._fates, cell.state.to_numpy()[0])

    def checked(self, name: str, value: Any) -> Any:
        value = super().checked(name, value)
        require_sign(name, value, zero=True)
        return value

    def initial_state(self, fate: str | None = None) -> np.ndarray:
        state = super().initial_state(fate)
        state[-1] = self.burn_in > 0
        return state

    def inherited(self, state: np.ndarray) -> np.ndarray:
        state[-1] = False  # they have a past, which stands for the burn-in
        return state

    def fate_codes(self, state: np.ndarray) -> np.ndarray:
        return fating.codes(self._fates, self.rows, state)

    @property
    def _highest(self) -> np.ndarray:
        return np.maximum(self._rates["min_frequency"], self._rates["max_frequency"])

    @property
    def _window(self) -> float:
        """Long enough to be worth its bounds, and short enough for them to be tight."""
        d0, d1 = self._rates["mrna_decay"].max(), self._rates["protein_decay"].max()
        return round_step(min(0.25 / d1, 5 / d0))  # past 5 / d0, flowing backward loses digits

    def default_step(self, parameters: Parameters) -> float:
        interruptible = 1e4 / (self._highest.sum() or 1e-300)
        return _in_tissue_time(min(self._window, interruptible), parameters)

    def holding_step(self, parameters: Parameters, clamped: Container[str]) -> float:
        # Within a step, clamped mRNA bursts and decays, and its protein would show that.
        leaks = [gene in clamped and PROTEIN + gene not in clamped for gene in self.genes]
        rates = np.maximum(self._rates["protein_decay"], self._rates["mrna_decay"] * leaks)
        return _in_tissue_time(_HOLDING / rates.max(), parameters)

    def require_finite_work(self, parameters: Parameters, n_cells: int, duration: float) -> None:
        rates, hours = self._rates, duration * float(np.max(parameters["speed"]))
        events = self._highest * (1 + self.two_state)
        if self.two_state:
            events = 2 * np.minimum(self._highest, rates["off_rate"])
        windows = (1 + len(events) / 30) / self._window  # in the time of an event
        each = hours * (events.sum() + windows)
        if each > MAX_EVENTS_PER_CELL or each * n_cells > MAX_EVENTS:
            speeds = self._highest + rates["mrna_decay"] + rates["protein_decay"]
            raise ValueError(
                f"{hours:g} h of this network take up to {each:.1e} events in each of {n_cells:,} "
                f"cell(s), or about {each * n_cells * _SECONDS_PER_EVENT / 3600:.2g} hours of "
                f"computing; the limits are {MAX_EVENTS_PER_CELL:.0e} per cell and "
                f"{MAX_EVENTS:.0e} in all. The fastest gene is {self.genes[int(speeds.argmax())]!r}"
                ": check its frequency and decay rates, which are per hour, or use .ode()"
            )

    def describe(self) -> dict[str, Any]:
        edges = self._edges.weights.tocoo()
        return super().describe() | {
            "genes": list(self.genes),
            "edges": {"source": edges.row, "target": edges.col, "weight": edges.data},
            "kinetics": dict(self._rates),
            "burn_in": self.burn_in,
            **({} if self.start is None else {"start": self.start.to_numpy().ravel()}),
        }

    def emit_start(self, program: Program, parameters: Parameters) -> None:
        if self.burn_in:
            self._emit(program, 1.0, self.burn_in, self._window)

    def emit(self, program: Program, parameters: Parameters) -> None:
        step = program.dt * float(np.max(parameters["speed"]))
        window = step / math.ceil(step / self._window - 1e-9) if step else self._window
        self._emit(program, parameters["speed"], 0.0, window)

    def _emit(self, program: Program, speed: Any, burn_in: float, window: float) -> None:
        rates, n_inputs, n_genes = self._rates, len(self.inputs), len(self.genes)
        d0, d1, s1 = rates["mrna_decay"], rates["protein_decay"], rates["translation"]
        k0, k1, off = rates["min_frequency"], rates["max_frequency"], rates.get("off_rate", 0 * d0)
        # σ(h) = 1 - σ(-h) turns a gene with k0 > k1 into one whose rate rises with its logit.
        signs = np.where(k0 > k1, -1.0, 1.0)
        weights = sparse.csr_array(self._edges.weights * signs)
        gap = d0 / d1 - 1
        peak_time = np.divide(np.log1p(gap), gap, out=np.ones(n_genes), where=gap != 0) / d1
        full_mrna = off * rates["burst_size"] / d0
        peak = np.exp(-d1 * peak_time) / d0
        kinetics = [d0, d1, s1, np.minimum(k0, k1), abs(k1 - k0), rates["burst_size"], peak, off]
        kinetics += [full_mrna, s1 * full_mrna / d1, peak_time, signs * rates["basal"]]
        program.call(
            thinning.advance,
            program.state,
            program.live(program.population.ids),
            program.table([speed]),
            program.inputs,
            weights[:n_inputs].toarray(),
            burn_in,
            window,
            np.array(kinetics),
            np.column_stack(kinetics[: thinning.PEAK_TIME if self.two_state else thinning.OFF]),
            self.two_state,
            *runs_of(weights[n_inputs:]),
            *runs_of(weights[n_inputs:].T.tocsr()),
            program.working(thinning.N_WORK_ROWS, -(-n_genes // 8) * 8),
            program.working(1, sumtree.length(n_genes)),
        )


def _in_tissue_time(hours: float, parameters: Parameters) -> float:
    return round_step(hours / (float(np.max(parameters["speed"])) or 1.0))
