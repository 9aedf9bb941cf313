"""The tissue: cells on a lattice, the signals between them, and time."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks, pedigree, percell, writing
from tissue.cell import Cell, Cells, require_regulator
from tissue.checkpoints.forks import copied
from tissue.checkpoints.keeper import Keeper, guarded, keeper_for
from tissue.engine.stepper import Stepper, tidy
from tissue.events import Events
from tissue.initial import set_levels
from tissue.lattice import Lattice, chain, from_graph
from tissue.population import Population
from tissue.protocol import recorder_for
from tissue.readonly import ReadOnlyFrame, ReadOnlySeries, frozen
from tissue.recording import Recording
from tissue.regulator import PROTEIN, Regulator, protein_genes
from tissue.selection import Selection, select
from tissue.settings import Signals, TissueParameters
from tissue.watching import Watch

if TYPE_CHECKING:
    import networkx as nx


class Tissue:
    """Cells on a lattice, each with a regulator, and the signals that feed their inputs.

    Parameters
    ----------
    lattice
        A `Lattice`, or any networkx graph, which is copied.
    regulator
        One for all cells; or a regulator or `Cell` for each, as a list or a dict over nodes.
    signals
        For each input: a signal, a number, values per cell, or a function of time.
    initial
        The starting state: an array of cells × genes, a DataFrame (aligned by label), an AnnData,
        a dict by gene, or a fate or a fate per cell. By default the regulator's own.
    seed
        Fixes the noise. If left out, one is drawn, and kept in `seed` and in recordings.
    dt, method
        The step, and ``"euler"``, ``"heun"``, ``"rk4"`` or ``"adaptive"``. Without `method`,
        results are accurate whatever the step.

    >>> import tissue as ts
    >>> @ts.rule(genes=["c"], inputs=["around"])
    ... def spread(x, s, p):
    ...     return s.around - x.c
    >>> pair = ts.Tissue(
    ...     ts.lattice.chain(2), spread, signals={"around": ts.NeighborMean("c")}, initial=[1, 0]
    ... )
    >>> pair.run(10)["c"].round(3).to_numpy().tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """

    def __init__(
        self,
        lattice: Lattice | nx.Graph,
        regulator: Regulator | Mapping[Hashable, Regulator | Cell] | Sequence[Regulator | Cell],
        *,
        signals: Mapping[str, Any] | None = None,
        initial: Any = None,
        seed: int | None = None,
        dt: float | None = None,
        method: str | None = None,
    ) -> None:
        seed = checks.seed_or_drawn(seed)
        self._seed = seed
        if not isinstance(signals, Mapping | None):
            raise TypeError(f"signals must map inputs to signals, not be {signals!r}")
        self._population = Population(
            lattice if isinstance(lattice, Lattice) else from_graph(lattice), seed
        )
        self._populate(regulator)
        self._population.pack()
        if initial is not None:
            set_levels(self._population, "initial", initial, fresh=True)
        self._signals = Signals(self._population)
        for name, signal in (signals or {}).items():
            self._signals[name] = signal
        self._stepper = Stepper(self._population, self._signals, dt, method, seed)
        self._population.listen = self._stepper.listen
        self._elapsed = Fraction(0)  # exact, so that the sum of durations has no order
        self._recording: Recording | None = None
        self._events = Events(self, self._population)
        self._memory: dict[Any, Any] = {}

    @classmethod
    def single(cls, regulator: Regulator | Cell, **options: Any) -> Tissue:
        """A tissue of one cell, at node 0. The options are those of `Tissue`."""
        return cls(chain(1), [regulator], **options)

    def _populate(self, given: Any) -> None:
        population, lattice = self._population, self.lattice
        if isinstance(given, Mapping | pd.Series):
            nodes = pd.Index(list(given.keys()), tupleize_cols=False)
            cells = percell.places("the mapping of regulators", nodes, lattice)
            given = [each for _, each in given.items()]
        elif isinstance(given, Sequence | np.ndarray) and not isinstance(given, str):
            if len(given) != len(lattice):
                raise ValueError(f"there are {len(given)} regulators for {len(lattice)} cells")
            cells = population.everyone
        elif isinstance(given, Cell):
            cells, given = population.everyone, [given] * len(lattice)
        else:
            population.place(population.everyone, require_regulator(given))
            return
        by_regulator: dict[Regulator, list[int]] = {}
        for cell, each in zip(cells.tolist(), given, strict=True):
            if isinstance(each, Cell):
                self.cells[lattice.nodes[cell]] = each
            else:
                by_regulator.setdefault(require_regulator(each), []).append(cell)
        for regulator, its_cells in by_regulator.items():
            population.place(np.array(its_cells), regulator)

    __slots__ = (
        "__weakref__",
        "_elapsed",
        "_events",
        "_memory",
        "_population",
        "_recording",
        "_seed",
        "_signals",
        "_stepper",
    )

    _derived = ("_recording",)

    def _restored(self) -> None:
        self._recording = None

    def fork(self, *, seed: int | None = None) -> Tissue:
        """A tissue in the same state, to try another treatment on. Its events act on it alone.

        It has the same noise to come, so that only the treatment differs, unless given a `seed`.
        Callbacks get their own copies of the variables that they use.
        """
        self._stepper.prepare()
        twin: Tissue = copied(self)
        if seed is not None:
            twin._seed = checks.seed_or_drawn(seed)
            twin._population.reseed(seed)
            twin._stepper.reseed(seed)
        return twin

    def __len__(self) -> int:
        return self._population.n_living

    def __repr__(self) -> str:
        self._population.pack()
        names = ", ".join(group.regulator.name for group in self._population.groups)
        return f"<Tissue: {len(self):,} cells of {names}, t = {self.time:g}>"

    @property
    def lattice(self) -> Lattice:
        return self._population.lattice

    @property
    def contacts(self) -> Lattice:
        """The lattice without its vacant sites."""
        return self.lattice.among(self._population.living)

    @property
    def graph(self) -> nx.Graph:
        """The living cells and their contacts, as a frozen networkx graph."""
        return self.contacts.graph

    @property
    def events(self) -> Events:
        """Experiments, division and death that are to come."""
        return self._events

    def select(
        self,
        fate: str | Iterable[str] | None = None,
        *,
        nodes: Any = None,
        ids: Any = None,
        center: Sequence[float] | None = None,
        radius: float | None = None,
        region: Callable[..., Any] | None = None,
        where: Callable[[Any], Any] | None = None,
        share: float | None = None,
        count: int | None = None,
        allow_none: bool = False,
    ) -> Selection:
        """The living cells that meet all that is given, to ablate, clamp, divide or edit.

        Parameters
        ----------
        center, radius, region
            A disc or ball; and a function of arrays of coordinates, as ``lambda x, y: x < 5``.
        where
            A test of a cell's genes and ``age``, as ``lambda x: x.delta > 0.5``.
        share, count
            Of those cells, so many at random.
        allow_none
            Whether it is no mistake if no cell is left.
        """
        criteria = {"nodes": nodes, "ids": ids, "fate": fate, "center": center, "radius": radius}
        criteria |= {"region": region, "where": where, "share": share, "count": count}
        return select(self._population, criteria, allow_none=allow_none)

    @property
    def lineage(self) -> nx.DiGraph:
        """Every cell so far by id, with ``born``, ``ended`` and ``end``, and edges to daughters."""
        return pedigree.as_graph(self._population.pedigree.columns(), self.time)

    @property
    def random(self) -> np.random.Generator:
        """Random numbers for events, which the seed fixes."""
        return self._population.random

    @property
    def memory(self) -> dict[Any, Any]:
        """Where callbacks keep what they like. Checkpoints hold it, and each fork has its own."""
        return self._memory

    @property
    def max_cells(self) -> int:
        """A free sheet that would grow past this stops with an error. It can be set."""
        return self._population.max_cells

    @max_cells.setter
    def max_cells(self, count: int) -> None:
        self._population.max_cells = checks.whole_number("max_cells", count, least=1)

    @property
    def cells(self) -> Cells:
        """Live cells, by node."""
        return Cells(self._population)

    @property
    def signals(self) -> Signals:
        """The signal of each input. ``tissue.signals[name] = ...`` changes it from now on."""
        return self._signals

    @property
    def parameters(self) -> TissueParameters:
        """``tissue.parameters[name] = ...`` sets one in all cells that have it, or per cell."""
        return TissueParameters(self._population)

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def time(self) -> float:
        return self._population.time

    @property
    def dt(self) -> float:
        return self._stepper.dt

    @property
    def method(self) -> str:
        self._stepper.prepare()
        return self._stepper.method.name

    @property
    def recording(self) -> Recording | None:
        """The recording of the latest run, also if Ctrl-C or an error cut that short."""
        return self._recording

    @property
    def fate_names(self) -> tuple[str, ...]:
        """The fates that the cells can have, ``"uncommitted"`` first."""
        return self._population.fate_names

    @property
    def fates(self) -> pd.Series:
        """Each cell's fate."""
        population, names = self._population, self._population.fate_names
        fates = frozen(np.array(names, dtype=object)[population.fates_of(population.living)])
        return ReadOnlySeries(fates, population.labels, name="fate", dtype=object, copy=False)

    @property
    def expression(self) -> pd.DataFrame:
        """Cells × genes. Assign a table, for any cells and genes, to change them."""
        return self.expression_of(self._population.names("genes"))

    @expression.setter
    def expression(self, levels: Any) -> None:
        self._population.pack()
        set_levels(self._population, "expression", levels, fresh=False)

    def expression_of(self, genes: str | Iterable[str]) -> pd.DataFrame:
        """Cells × the genes or variables named."""
        names = checks.name_list(genes)
        self._population.require_levels(names)
        levels = self._population.read(self._population.living, names)
        return ReadOnlyFrame(levels, self._population.labels, pd.Index(names, name="gene"))

    @property
    def protein(self) -> pd.DataFrame:
        """Cells × genes: the proteins of bursting cells. Set them through `state`."""
        genes = protein_genes(self._population.names("variables"))
        levels = self._population.read(self._population.living, [PROTEIN + x for x in genes])
        return ReadOnlyFrame(levels, self._population.labels, pd.Index(genes, name="gene"))

    def counts(self, *, capture: float = 1.0, seed: int | None = None) -> pd.DataFrame:
        """Bursting cells × genes: Poisson counts of a share `capture` of the mRNA.

        The draw depends on the time and on `seed`, by default the tissue's. It changes nothing.
        """
        from tissue.bursting.counts import draw_counts

        self._stepper.prepare()
        population, genes = self._population, self._population.names("genes")
        owners = population.group_of[population.living]
        regulators = [
            group.regulator.describe() | {"cells": np.flatnonzero(owners == index)}
            for index, group in enumerate(population.groups)
        ]
        metadata = {"seed": self.seed, "regulators": regulators}
        return draw_counts(metadata, self.time, genes, self.expression_of, capture, seed)

    @property
    def state(self) -> pd.DataFrame:
        """Cells × the variables that are stepped: rules' genes, and landscapes' coordinates."""
        return self.expression_of(self._population.names("variables"))

    @state.setter
    def state(self, levels: Any) -> None:
        self.expression = levels

    @property
    def inputs(self) -> pd.DataFrame:
        """Cells × inputs: the signals as each cell receives them now."""
        population = self._population
        values = population.by_input(self._stepper.listen())[population.living]
        return ReadOnlyFrame(values, population.labels, population.names("inputs"))

    @guarded
    def run(
        self,
        duration: float,
        *,
        every: float | None = None,
        record: str | Iterable[str] | None = None,
        to: str | Path | None = None,
        overwrite: bool = False,
        progress: bool | None = None,
        checkpoint: str | Path | Keeper | None = None,
        checkpoint_every: float | None = None,
    ) -> Recording:
        """Go on for `duration`, and return the frames of this run.

        Parameters
        ----------
        every
            The time between frames. The start and the end are always recorded.
        record
            Variables, genes and inputs to keep; by default all variables. Fates are always kept.
        to
            A zarr folder to stream frames to, in place of memory. With `overwrite`, it may hold
            an earlier recording.
        progress
            Whether to show a bar; by default once the run has taken two seconds.
        checkpoint, checkpoint_every
            A file for the whole state, and the seconds between writes; it needs `to`. If the file
            is there, the run goes on from it, unless `overwrite` is set.
        """
        duration = checks.number("duration", duration, least=0)
        every = duration if every is None else checks.number("every", every, above=0)
        n_frames = max(math.ceil(duration / every * (1 - 1e-12)), 1) + 1 if duration else 1
        record = None if record is None else checks.name_list(record)
        start, elapsed = self.time, self._elapsed + Fraction(duration)
        end = tidy(float(elapsed))
        self._stepper.prepare()
        for group in self._population.groups:
            group.regulator.require_finite_work(group.settings(), group.size, duration)
        self._stepper.place(end)
        self._signals.check_effects(end)
        settings = {"duration": duration, "every": every, "record": record}
        keeper = keeper_for(checkpoint, checkpoint_every, to)
        target = (
            keeper.begin(self, settings, to, overwrite) if keeper else writing.target(to, overwrite)
        )
        recorder = recorder_for(self, self._stepper, record, n_frames, target)
        frame, complete = keeper.restore(recorder) if keeper else (0, False)
        self._stepper.prepare()
        self._recording = None
        with Watch(lambda: self.time - start, duration, progress) as watch:

            def stop() -> bool:
                return frame > 0 and (watch.should_stop() or bool(keeper and keeper.is_due()))

            try:
                while not complete:
                    time = end if frame == n_frames - 1 else tidy(start + frame * every)
                    if arrived := self._advance(time, stop):
                        recorder.capture()
                        frame += 1
                        complete = frame == n_frames or not len(self)
                    if keeper and (complete or not arrived):
                        keeper.save(recorder, frame, complete)
                    if watch.interrupted and not arrived:
                        break
            finally:
                self._elapsed = elapsed if self.time == end else Fraction(self.time)
                self._recording = recorder.finish(complete)
        if watch.interrupted:
            raise KeyboardInterrupt(
                f"stopped at t = {self.time:g}; tissue.recording has the frames"
            )
        return self._recording

    def _advance(self, time: float, stop: Callable[[], bool]) -> bool:
        """Go on to `time` with all its events, or until the last cell dies. False if stopped."""
        while (due := self._events.next_time) <= time:
            if stop() or not self._stepper.advance(max(due, self.time), stop):
                return False
            self._events.happen()
            self._stepper.prepare()
            if not len(self):
                return True
        return not stop() and self._stepper.advance(time, stop)
