"""Cells as live views of a population: reading looks there, and writing goes there."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks, lattice
from tissue.initial import set_levels
from tissue.population import VACANT, Change, Population
from tissue.readonly import ReadOnlySeries, frozen
from tissue.regulator import PROTEIN, UNCOMMITTED, Regulator, protein_genes


def require_regulator(regulator: Any) -> Regulator:
    if not isinstance(regulator, Regulator):
        advice = "; decorate the function with @tissue.rule(...)" if callable(regulator) else ""
        raise TypeError(f"a regulator is needed, not {regulator!r}{advice}")
    return regulator


class Cell:
    """One cell. ``tissue.cells[node]`` is live; ``tissue.cells[node] = Cell(...)`` places one.

    Parameters
    ----------
    expression
        Levels by gene name, all levels in order, or for a landscape the name of a fate.

    >>> import tissue as ts
    >>> @ts.rule(genes=["a"])
    ... def decay(x, s, p):
    ...     return -x.a
    >>> ts.Cell(decay, expression={"a": 2}).expression["a"]
    2.0
    """

    __slots__ = ("_id", "_place", "_placed", "_placed_at", "_population")
    _placed_at: float  # only of a cell that a user made

    def __init__(self, regulator: Regulator, expression: Any = None) -> None:
        self._attach(Population(lattice.chain(1)), 0)
        self._placed = False
        self._population.place(self._cells, require_regulator(regulator))
        if expression is not None:
            set_levels(self._population, "expression", expression, fresh=True)

    @classmethod
    def _of(cls, population: Population, index: int) -> Cell:
        cell = object.__new__(cls)
        cell._attach(population, index)
        return cell

    def _attach(self, population: Population, index: int) -> None:
        self._population, self._place, self._placed = population, index, True
        self._id = population.ids.item(index)

    @property
    def alive(self) -> bool:
        """False once it has died or divided. All else about it then raises an error."""
        ids = self._population.ids
        if self._population.lattice.is_free:  # there ids are in order, and places change
            self._place = min(int(ids.searchsorted(np.int32(self._id))), len(ids) - 1)
        return ids.item(self._place) == self._id

    @property
    def _index(self) -> int:
        ids, place = self._population.ids, self._place
        if (place < len(ids) and ids.item(place) == self._id) or self.alive:
            return self._place
        raise LookupError(self._population.pedigree.obituary(self._id))

    @property
    def _cells(self) -> np.ndarray:
        return np.array([self._index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cell) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[Population, int]:
        return self._population, self._id

    def __repr__(self) -> str:
        if not self.alive:
            return f"<Cell: {self._population.pedigree.obituary(self._id)}>"
        place = repr(self.node) if self._placed else "not placed"
        return f"<Cell {place}: {self.regulator.name}, {self.fate}>"

    @property
    def node(self) -> Hashable | None:
        return self._population.lattice.nodes[self._index] if self._placed else None

    @property
    def id(self) -> int | None:
        return self._id if self._placed else None

    @property
    def position(self) -> np.ndarray | None:
        positions = self._population.lattice.positions
        return positions[self._index] if self._placed and positions is not None else None

    @property
    def neighbors(self) -> tuple[Cell, ...]:
        """The cells that this one hears."""
        population = self._population
        heard = population.lattice.heard_by(self._index).tolist()
        cells = [Cell._of(population, place) for place in heard]
        return tuple(x for x in cells if x._id != VACANT) if population.has_vacancies else (*cells,)

    @property
    def age(self) -> float:
        """The time that schedules with ``clock="age"`` run on. It can be set."""
        return float(self._population.time - self._population.births[self._index])

    @age.setter
    def age(self, age: float) -> None:
        self._population.births[self._index] = self._population.time - checks.number("age", age)
        self._population.touch(Change.OCCUPANTS)

    @property
    def fate(self) -> str:
        """A fate's name, or ``"uncommitted"``. Setting it puts a landscape cell at that fate."""
        group, row = self._population.find(self._index)
        code = group.regulator.fate_codes(group.state[:, row : row + 1])[0]
        return group.regulator.fate_names[code - 1] if code else UNCOMMITTED

    @fate.setter
    def fate(self, fate: str) -> None:
        self._population.set_fate(self._cells, fate)

    @property
    def expression(self) -> Levels:
        """The levels of the genes, to read and write by name."""
        return Levels(self, "genes")

    @expression.setter
    def expression(self, levels: Any) -> None:
        self.expression.update(levels)

    @property
    def state(self) -> Levels:
        """The variables that are stepped: a rule's genes, or a landscape's fate coordinates."""
        return Levels(self, "variables")

    @state.setter
    def state(self, levels: Any) -> None:
        self.state.update(levels)

    @property
    def protein(self) -> Proteins:
        """The variables ``"protein:<gene>"`` of a bursting cell, to read and write by gene name."""
        return Proteins(self)

    @property
    def parameters(self) -> CellParameters:
        """This cell's own parameters, to read and write by name."""
        return CellParameters(self)

    @property
    def regulator(self) -> Regulator:
        """The regulator, with this cell's parameters. A new one keeps the genes that both have."""
        regulator = self._population.find(self._index)[0].regulator
        own = dict(self.parameters)
        same = all(isinstance(x, float) and x == own[k] for k, x in regulator.parameters.items())
        return regulator if same else regulator(**own)

    @regulator.setter
    def regulator(self, regulator: Regulator) -> None:
        self._population.switch(self._cells, require_regulator(regulator))


class _CellView(Mapping[str, float]):
    __slots__ = ("_cell",)
    _cell: Cell

    def _names(self) -> Any:
        raise NotImplementedError

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __contains__(self, name: object) -> bool:
        return name in self._names()


class Levels(_CellView):
    """A cell's genes or variables by name. A list of names gives a Series."""

    __slots__ = ("_kind",)

    def __init__(self, cell: Cell, kind: str) -> None:
        self._cell, self._kind = cell, kind

    def _names(self) -> Sequence[str]:
        return getattr(self._cell._population.find(self._cell._index)[0].regulator, self._kind)

    def _require(self, names: Sequence[str]) -> None:
        population = self._cell._population
        try:
            population.require_levels(names, [population.find(self._cell._index)[0]])
        except ValueError as error:
            raise KeyError(*error.args) from None

    def __getitem__(self, name: Any) -> Any:
        population = self._cell._population
        group, row = population.find(self._cell._index)
        regulator = group.regulator
        if isinstance(name, str) and name in regulator.rows:
            return group.level(regulator.rows[name], row)
        if isinstance(name, list | pd.Index):
            self._require(name)
            return ReadOnlySeries(frozen(population.read(self._cell._cells, name)[0]), name)
        self._require([name])
        if regulator.basis is None or name in regulator.read_out_places:
            return float(population.read(self._cell._cells, [name])[0, 0])
        gene = regulator.basis.genes.get_loc(name)
        return float(group.express(np.array([row]), [gene], population.time)[0, 0])

    def __setitem__(self, name: str, level: float) -> None:
        population, index = self._cell._population, self._cell._index
        group, row = population.find(index)
        if name in group.regulator.rows:
            level = checks.number(repr(name), level, least=group.regulator.lowest_level)
            group.state[group.regulator.rows[name], row] = level
            population.touch(Change.STATE)
        else:
            self.update({name: level})

    def update(self, levels: Any) -> None:
        """Set several levels by name, or all of them in order."""
        if isinstance(levels, Mapping | pd.Series):
            names, levels = list(levels.keys()), [level for _, level in levels.items()]
            self._require(names)
        else:
            names = list(self)
        values = checks.numbers("the levels", levels)
        if values.shape != (len(names),):
            raise ValueError(f"the levels have shape {values.shape}, but need ({len(names)},)")
        self._cell._population.write(self._cell._cells, names, values[None])

    def to_series(self) -> pd.Series:
        """A copy of all levels."""
        return self[list(self)].copy()

    def items(self) -> Any:
        return self.to_series().to_dict().items()

    def values(self) -> Any:
        return self.to_series().to_dict().values()

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self.to_series().to_numpy(dtype)

    def __repr__(self) -> str:
        return repr(self.to_series())


class Proteins(_CellView):
    __slots__ = ()

    def __init__(self, cell: Cell) -> None:
        self._cell = cell

    def _names(self) -> list[str]:
        return protein_genes(self._cell.state)

    def __getitem__(self, gene: str) -> float:
        return self._cell.state[PROTEIN + gene]

    def __setitem__(self, gene: str, level: float) -> None:
        self._cell.state[PROTEIN + gene] = level

    def __repr__(self) -> str:
        return repr(pd.Series(dict(self), dtype=float))


class CellParameters(_CellView):
    __slots__ = ()

    def __init__(self, cell: Cell) -> None:
        self._cell = cell

    def _names(self) -> Mapping[str, Any]:
        return self._cell._population.find(self._cell._index)[0].parameters

    def __getitem__(self, name: str) -> float:
        if name not in self:
            raise KeyError(checks.unknown("parameter", name, self))
        group, row = self._cell._population.find(self._cell._index)
        return float(group.parameter(name, row))

    def __setitem__(self, name: str, value: float) -> None:
        if name not in self:
            raise KeyError(checks.unknown("parameter", name, self))
        value = checks.number(f"parameter {name!r}", value)
        self._cell._population.set_parameters(self._cell._cells, {name: value})

    def __repr__(self) -> str:
        return repr(dict(self))


class Cells(Mapping[Hashable, Cell]):
    """A tissue's cells by node. Assigning a `Cell` or a regulator to a node replaces its cell."""

    __slots__ = ("_population",)

    def __init__(self, population: Population) -> None:
        self._population = population

    def __getitem__(self, node: Hashable) -> Cell:
        population, index = self._population, self._population.lattice.index(node)
        if population.has_vacancies:
            population.require_living(np.array([index]))
        return Cell._of(population, index)

    def __setitem__(self, node: Hashable, cell: Cell | Regulator) -> None:
        population, index = self._population, self._population.lattice.index(node)
        cells = np.array([index])
        if population.lattice.is_free:
            population.require_living(cells)
        if not isinstance(cell, Cell):
            population.place(cells, require_regulator(cell))
            self._settle(cells, 0.0)
            return
        if getattr(cell, "_placed_at", cell._population.time) != cell._population.time:
            raise ValueError(
                "this Cell was placed in a tissue that has run since, so it is no longer as you "
                "made it; make a new Cell, or pass that_tissue.cells[node] for its present state"
            )
        group, row = cell._population.find(cell._index)
        genes = list(cell.expression) if group.is_edited(cell._index) else []
        state, age = group.state[:, row].copy(), cell.age  # with any hidden rows
        levels = cell._population.read(cell._cells, genes)
        population.place(cells, cell.regulator)
        group, row = population.find(index)
        group.state[:, row] = state
        population.write(cells, genes, levels)
        self._settle(cells, age)
        if not cell._placed:  # from now on, edits through it reach the tissue
            cell._attach(population, index)
            cell._placed_at = population.time

    def _settle(self, cells: np.ndarray, age: float) -> None:
        population = self._population
        population.births[cells] = population.time - age
        if population.ids[cells[0]] == VACANT:
            for key, levels in population.clamps.items():
                levels[cells] = levels[cells] if key.is_drug else np.nan
            population.touch(Change.SETTINGS)
            population.set_ids(cells, population.pedigree.begin(np.array([-1]), population.time))

    def __iter__(self) -> Iterator[Hashable]:
        population = self._population
        return iter(population.labels if population.has_vacancies else population.lattice.nodes)

    def __len__(self) -> int:
        return self._population.n_living

    def __repr__(self) -> str:
        return f"<{len(self):,} cells, by node>"
