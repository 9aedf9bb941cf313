"""All cells of a tissue, as arrays. Every read and every edit goes through here."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tissue import checks, percell
from tissue.engine.layout import Layout, locality_ranks
from tissue.group import Group
from tissue.lattice import Lattice
from tissue.pedigree import Pedigree
from tissue.regulator import UNCOMMITTED, Regulator


class Change(IntEnum):
    """The deepest kind of edit that the scheduler has yet to take account of."""

    NONE = 0
    STATE = 1
    OCCUPANTS = 2
    SETTINGS = 3
    MEMBERS = 4


VACANT = -1  # as an id
MAX_CELLS = 1_000_000  # of a free sheet, unless the user says otherwise
GENE, INPUT, PARAMETER = "gene", "input", "parameter"


class Clamp(NamedTuple):
    """What is held. `cause` is a drug's number, the fate that is held, or else None."""

    kind: str
    name: str
    cause: int | str | None

    @property
    def is_drug(self) -> bool:
        return isinstance(self.cause, int)


class Population:
    """A cell is known here by its place in the lattice; `cells` arguments are arrays of those.

    Attributes
    ----------
    ids
        The numbers that key the cells' random streams and name them in recordings. A vacant site
        keeps a regulator and a state, but nobody hears or sees it.
    clamps
        A level for each cell, or NaN. Later ones override earlier ones. Daughters inherit them.
    fields
        By signal, its values in each place, on the last axis. A free sheet takes them along.
    births
        The time at which each cell had age 0.
    listen
        In a tissue, gives each group's inputs × cells as they are now.
    """

    _derived = ("layout", "_names")

    def __init__(self, lattice: Lattice, seed: int = 0) -> None:
        self.lattice = lattice
        self.groups: list[Group] = []
        self.group_of = np.full(len(lattice), -1, dtype=np.int32)
        self.row_of = np.zeros(len(lattice), dtype=np.int32)
        self.ids = np.arange(len(lattice), dtype=np.int32)
        self.births = np.zeros(len(lattice))
        self.pedigree = Pedigree(len(lattice))
        self.n_living, self.has_vacancies, self.max_cells = len(lattice), False, MAX_CELLS
        self.clamps: dict[Clamp, np.ndarray] = {}
        self._retired: list[Regulator] = []
        self.fields: dict[Hashable, np.ndarray] = {}
        self.reseed(seed)
        self._fate_names: tuple[str, ...] = (UNCOMMITTED,)
        self._names: dict[str, pd.Index] = {}
        self.time = 0.0
        self.changed = Change.MEMBERS
        self.layout: Layout
        self.listen: Callable[[], list[np.ndarray]] | None = None

    @property
    def everyone(self) -> np.ndarray:
        return np.arange(len(self.lattice), dtype=np.int32)

    @property
    def living(self) -> np.ndarray:
        return np.flatnonzero(self.ids != VACANT) if self.has_vacancies else self.everyone

    @property
    def labels(self) -> pd.Index:
        """The nodes of the living cells."""
        return self.lattice.labels[self.living] if self.has_vacancies else self.lattice.labels

    def reseed(self, seed: int) -> None:
        # For experiments, division and death. It is apart from the noise in cells.
        self._seed, self.random = seed, np.random.default_rng([seed, 1])

    def unset(self) -> np.ndarray:
        return np.full(len(self.lattice), np.nan)

    def require_living(self, cells: np.ndarray) -> None:
        for cell in cells[self.ids[cells] == VACANT]:
            raise KeyError(f"node {self.lattice.nodes[cell]!r} is vacant at t = {self.time:g}")

    def set_ids(self, cells: np.ndarray, ids: np.ndarray) -> None:
        self.n_living += int(np.sum(ids != VACANT) - np.sum(self.ids[cells] != VACANT))
        self.ids[cells] = ids
        self.touch(Change.OCCUPANTS if self.has_vacancies else Change.SETTINGS)
        self.has_vacancies = True  # from now on, so that the program need not change again

    def copy(self, cells: np.ndarray, sites: np.ndarray) -> None:
        """Give vacant sites the regulator, state, parameters and clamps of cells."""
        for group, rows, chosen in list(self.split(cells)):
            own = sites[chosen]
            if len(strangers := own[self.group_of[own] != self.groups.index(group)]):
                self._enter(strangers, group.regulator, group.settings(rows[0]))  # type: ignore[arg-type]
            if group.copy(rows, self.row_of[own]) or group.has_edits:
                self.touch(Change.SETTINGS)
        for key, levels in self.clamps.items():
            if key.kind == PARAMETER and not np.array_equal(levels[sites], levels[cells], True):
                self.touch(Change.SETTINGS)
            levels[sites] = levels[cells]

    def clamped(self, kind: str) -> list[tuple[str, np.ndarray]]:
        return [(key.name, levels) for key, levels in self.clamps.items() if key.kind == kind]

    def in_effect(self, group: Group) -> dict[str, percell.Value]:
        """A group's parameters, under any clamps."""
        settings = group.settings()
        for name, levels in self.clamped(PARAMETER):
            if name in settings:
                own = levels[group.cells]
                settings[name] = np.where(np.isnan(own), settings[name], own)
        return settings

    @property
    def all_regulators(self) -> list[Regulator]:
        """With those whose last cell has gone, since signals and events may name their genes."""
        return [*(group.regulator for group in self.groups), *self._retired]

    def move_to(self, lattice: Lattice, mothers: np.ndarray) -> None:
        """Go on with another free sheet, whose cells are copies of those at `mothers`."""
        group_of, row_of = self.group_of[mothers], self.row_of[mothers]
        for index, group in enumerate(self.groups):
            cells = np.flatnonzero(group_of == index)
            group.inherit(row_of[cells], cells, mothers[cells])
            row_of[cells] = np.arange(len(cells))
        self.lattice, self.group_of, self.row_of = lattice, group_of, row_of
        self.ids, self.births = np.array(lattice.nodes, dtype=np.int32), self.births[mothers]
        self.clamps = {key: levels[mothers] for key, levels in self.clamps.items()}
        self.fields = {key: x.take(mothers, axis=-1) for key, x in self.fields.items()}
        self.n_living = len(lattice)
        vars(self).pop("_ranks", None)
        self.touch(Change.MEMBERS)

    def touch(self, change: Change) -> None:
        self.changed = max(self.changed, change)

    def find(self, cell: int) -> tuple[Group, int]:
        return self.groups[self.group_of.item(cell)], self.row_of.item(cell)

    def split(self, cells: np.ndarray) -> Iterator[tuple[Group, np.ndarray, np.ndarray | slice]]:
        """For each group with some of `cells`: it, their rows, and which of `cells` they are."""
        groups = self.group_of[cells]
        for index, group in enumerate(self.groups):
            chosen = groups == index
            if chosen.all() and len(cells):
                yield group, self.row_of[cells], slice(None)
            elif chosen.any():
                yield group, self.row_of[cells[chosen]], np.flatnonzero(chosen)

    def place(self, cells: np.ndarray, regulator: Regulator) -> None:
        """Give cells a regulator, and its initial state."""
        self._enter(cells, regulator, self._parameters_of(regulator, cells))
        if (states := regulator.starting_states) is not None and len(cells):
            # By the seed and the id alone, so that the order of placing changes no cell's draw.
            mixed = pd.util.hash_array(self.ids[cells].astype(np.uint64))
            keys = pd.util.hash_array(mixed + np.uint64(self._seed % 2**64))
            drawn = states.to_numpy()[keys % len(states)]
            self.find(cells[0])[0].state[: drawn.shape[1], self.row_of[cells]] = drawn.T

    def _enter(self, cells: np.ndarray, regulator: Regulator, parameters: dict[str, Any]) -> None:
        for group, rows, _ in self.split(cells):
            group.remove(rows)
        index = next(
            (k for k, each in enumerate(self.groups) if each.regulator.same_model(regulator)), None
        )
        if index is None:
            index = len(self.groups)
            self.groups.append(Group(regulator))
        self.row_of[cells] = self.groups[index].append(cells, parameters)
        self.group_of[cells] = index
        self.touch(Change.MEMBERS)

    def _parameters_of(self, regulator: Regulator, cells: np.ndarray) -> dict[str, percell.Value]:
        return {name: self._own(name, x, cells) for name, x in regulator.parameters.items()}

    def _own(self, name: str, value: Any, cells: np.ndarray) -> percell.Value:
        value = percell.aligned(f"parameter {name!r}", value, self.lattice)
        return value[cells] if isinstance(value, np.ndarray) else value

    def switch(self, cells: np.ndarray, regulator: Regulator) -> None:
        """Give cells another regulator. Genes and variables that both have keep their levels."""
        for old, _, chosen in list(self.split(cells)):
            self._switch(cells[chosen], old, regulator)

    def _switch(self, cells: np.ndarray, old: Group, regulator: Regulator) -> None:
        if old.regulator.same_model(regulator):
            self.set_parameters(cells, self._parameters_of(regulator, cells))
            return
        variables = [name for name in regulator.variables if old.regulator.has(name)]
        genes: Any = []
        if regulator.basis:
            if len(variables) < len(regulator.variables):
                variables = []  # coordinates mean something only all together
            if not (variables and old.regulator.basis) or any(map(old.is_edited, cells.tolist())):
                genes = regulator.basis.genes.intersection(pd.Index(old.regulator.genes))
        names = [*variables, *genes]
        levels = self.read(cells, names)
        self.place(cells, regulator)
        self.write(cells, names, levels)
        for group, rows, _ in self.split(cells) if names else ():
            group.state[:, rows] = regulator.inherited(group.state[:, rows])

    def pack(self) -> None:
        """Close the gaps that cells have left, and put all in the order that runs fastest."""
        if self.changed < Change.MEMBERS:
            return
        for group in [each for each in self.groups if not (each.cells >= 0).any()]:
            self.groups.remove(group)
            if not any(map(group.regulator.same_model, self._retired)):
                self._retired.append(group.regulator)
        for index, group in enumerate(self.groups):
            cells = group.cells
            if self._ranks is not None or cells[0] < 0 or (cells[1:] <= cells[:-1]).any():
                rows = np.flatnonzero(cells >= 0)
                keys = cells[rows] if self._ranks is None else self._ranks[cells[rows]]
                group.rearrange(rows[np.argsort(keys)])
            self.group_of[group.cells], self.row_of[group.cells] = index, np.arange(group.size)
        self._restored()
        self.changed = Change.SETTINGS

    def _restored(self) -> None:
        """Work out what a checkpoint leaves out."""
        members, weights = zip(*((x.cells, x.regulator.weight) for x in self.groups), strict=True)
        self.layout = Layout(self.lattice, members, weights, self._ranks)
        self._names = {}

    @cached_property
    def _ranks(self) -> np.ndarray | None:
        return locality_ranks(self.lattice)

    def names(self, kind: str) -> pd.Index:
        """The ``genes``, ``variables``, ``inputs``, ``parameters`` or ``fate_names`` in use."""
        self.pack()
        if kind not in self._names:
            lists = [np.array([*getattr(x.regulator, kind)], dtype=object) for x in self.groups]
            self._names[kind] = pd.Index(pd.unique(np.concatenate(lists)), dtype=object)
        return self._names[kind]

    @property
    def fate_names(self) -> tuple[str, ...]:
        """A fate stays among them when its last regulator has gone."""
        self._fate_names = tuple(dict.fromkeys([*self._fate_names, *self.names("fate_names")]))
        return self._fate_names

    def fates_of(self, cells: np.ndarray) -> np.ndarray:
        """Places in `fate_names`."""
        names, codes = self.fate_names, np.empty(len(cells), dtype=np.int16)
        for group, rows, chosen in self.split(cells):
            if len(rows) > group.size // 2:  # then copying them would cost more
                codes[chosen] = self.fate_codes(group, group.state, names)[rows]
            else:
                codes[chosen] = self.fate_codes(group, group.state[:, rows], names)
        return codes

    def by_input(self, heard: Sequence[np.ndarray]) -> np.ndarray:
        """Cells × all inputs, from each group's inputs × cells."""
        names = self.names("inputs")
        values = np.full((len(self.lattice), len(names)), np.nan)
        for group, inputs in zip(self.groups, heard, strict=True):
            values[group.cells[:, None], names.get_indexer(group.regulator.inputs)] = inputs.T
        return values

    def parameter(self, name: str) -> np.ndarray:
        values = self.unset()
        for group in self.groups:
            if name in group.parameters:
                rows = np.flatnonzero(group.cells >= 0)
                values[group.cells[rows]] = group.parameter(name, rows)
        return values

    def require_levels(
        self, names: Sequence[str], groups: Sequence[Group] | None = None, kind: str = "gene"
    ) -> None:
        """Refuse a name that is no gene or variable, in any group or in those given."""
        regulators = [group.regulator for group in groups] if groups else self.all_regulators
        for name in names:
            if not any(regulator.has(name) for regulator in regulators):
                known = (
                    x
                    for each in regulators
                    for x in (*each.variables, *each.read_outs, *each.genes)
                )
                raise ValueError(checks.unknown(kind, name, dict.fromkeys(known)))

    def read(self, cells: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Cells × genes or variables, with NaN where a cell has no such thing."""
        checks.require_memory(
            f"a table of {len(cells):,} cells × {len(names):,} genes",
            8.0 * len(cells) * len(names),
            "ask for the genes you need, with expression_of(genes)",
        )
        levels, inputs = np.full((len(cells), len(names)), np.nan), None
        listening = (x.regulator for x in self.groups if x.regulator.reads_inputs)
        if self.listen and any((x.look_up(names)[1] >= 0).any() for x in listening):
            inputs = self.listen()  # first, since it may move cells to other rows
        for group, rows, chosen in self.split(cells):
            variables, read_outs, genes = group.regulator.look_up(names)
            out = np.arange(len(cells))[chosen]
            for column in np.flatnonzero(variables >= 0):
                levels[chosen, column] = group.state[variables[column], rows]
            if len(columns := np.flatnonzero(read_outs >= 0)):
                state = group.state[:, rows]
                if group.regulator.reads_inputs:
                    none = np.zeros((len(group.regulator.inputs), group.size))
                    heard = inputs[self.groups.index(group)] if inputs else none
                    state = np.vstack([state, heard[:, rows]])
                values = group.regulator.read_out(state, read_outs[columns])
                levels[out[:, None], columns] = values.T
            columns = np.flatnonzero(genes >= 0)
            batch = max(1, 2**20 // len(columns)) if len(columns) else 0
            for first in range(0, len(rows) if batch else 0, max(batch, 1)):
                part = slice(first, first + batch)
                where = out[part] if len(columns) == len(names) else (out[part, None], columns)
                levels[where] = group.express(rows[part], genes[columns], self.time)
        return levels

    def write(self, cells: np.ndarray, names: Sequence[str], levels: np.ndarray) -> None:
        """Set cells × genes or variables, in the cells that have them. All of it, or none."""
        parts = [(*each, *each[0].regulator.look_up(names)) for each in self.split(cells)]
        self.require_levels(names, [part[0] for part in parts])
        for group, _, chosen, variables, read_outs, genes in parts:
            for name in compress(names, read_outs >= 0):
                raise ValueError(f"{name!r} follows from the genes, so it cannot be set")
            lowest = group.regulator.lowest_level
            bad = ~np.isfinite(levels[chosen]) | (levels[chosen] < lowest)
            bad &= (variables >= 0) | (genes >= 0)
            if bad.any():
                row, column = np.argwhere(bad)[0]
                node = self.lattice.nodes[cells[chosen][row]]
                level = levels[chosen][row, column]
                checks.number(f"{names[column]!r} of cell {node!r}", level, least=lowest)
        for group, rows, chosen, variables, _, genes in parts:
            for column in np.flatnonzero(variables >= 0):
                group.state[variables[column], rows] = levels[chosen, column]
            if (genes >= 0).any():
                columns = np.flatnonzero(genes >= 0)
                group.write_genes(rows, genes[columns], levels[chosen][:, columns], self.time)
                self.touch(Change.SETTINGS)
        self.touch(Change.STATE)

    def set_fate(self, cells: np.ndarray, fate: str) -> None:
        parts = list(self.split(cells))
        states = [group.regulator.initial_state(fate) for group, _, _ in parts]
        for (group, rows, _), state in zip(parts, states, strict=True):
            group.state[:, rows] = state[:, None]
            group.forget_edits(rows)
        self.touch(Change.SETTINGS)

    def set_parameters(self, cells: np.ndarray, values: dict[str, percell.Value]) -> None:
        """Set parameters, each to a number or to one per cell, in the cells that have them."""
        changes = [
            (group, name, rows, group.regulator.checked(name, x if np.ndim(x) == 0 else x[chosen]))  # type: ignore[index]
            for group, rows, chosen in self.split(cells)
            for name, x in values.items()
            if name in group.parameters
        ]
        for group, name, rows, value in changes:
            group.fade_edits(self.time)  # so far, they have faded by the old parameters
            group.set_parameter(name, rows, value)
        self.touch(Change.SETTINGS)

    def fate_codes(self, group: Group, state: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Places in `names`, for a state of variables × any shape."""
        own = (UNCOMMITTED, *group.regulator.fate_names)
        codes = group.regulator.fate_codes(state)
        if own == tuple(names[: len(own)]):
            return codes
        return np.array([names.index(name) for name in own], dtype=np.int16)[codes]
