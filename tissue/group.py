"""The state and parameters of the cells that run one model."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from tissue.engine.layout import aligned_zeros, padded
from tissue.percell import Value
from tissue.regulator import Regulator
from tissue.transcriptome import Transcriptomes


class Group:
    """Cells whose regulators differ in their parameters alone. A cell has a *row* here.

    Attributes
    ----------
    cells
        The place in the lattice of the cell in each row; -1 where one has left.
    parameters
        Each a number, or an array over rows.
    storage
        The state as kernels see it. `state` is the same as variables × rows.
    """

    def __init__(self, regulator: Regulator) -> None:
        self.regulator = regulator
        self._cell_major, self.size = regulator.cell_major, 0
        self.parameters: dict[str, Value] = {}
        self._cells = np.empty(0, dtype=np.int32)
        self.storage = self._new_storage(0)
        # For cells whose genes were written: (the genes' places in the basis, the amounts).
        self._edits: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._edit_time = 0.0

    @property
    def cells(self) -> np.ndarray:
        return self._cells[: self.size]

    @property
    def state(self) -> np.ndarray:
        return (self.storage.T if self._cell_major else self.storage)[:, : self.size]

    def level(self, variable: int, row: int) -> float:
        """One item of `state`, without the cost of a view."""
        storage = self.storage
        return storage.item(row, variable) if self._cell_major else storage.item(variable, row)

    def _new_storage(self, capacity: int) -> np.ndarray:
        shape = len(self.regulator.variables) + self.regulator.n_hidden, capacity
        return aligned_zeros(*(shape[::-1] if self._cell_major else shape))

    def _restored(self) -> None:
        stored, self.storage = self.storage, self._new_storage(len(self._cells))  # aligned
        self.storage[...] = stored

    def rearrange(self, rows: np.ndarray | slice, room: int = 0) -> None:
        """Keep these rows, in this order, with room for more."""
        cells, state = self.cells[rows], self.state[:, rows]
        self.size, capacity = len(cells), padded(len(cells) + room)
        self._cells, self.storage = np.resize(cells, capacity), self._new_storage(capacity)
        self.state[...] = state
        for name, value in self.parameters.items():
            if isinstance(value, np.ndarray):
                self.parameters[name] = np.resize(value[rows][: self.size], capacity)

    def append(self, cells: np.ndarray, parameters: dict[str, Value]) -> np.ndarray:
        """Add cells in the regulator's initial state, and return their rows."""
        if self.size + len(cells) > len(self._cells):
            self.rearrange(slice(None), room=max(len(cells), self.size))
        new = slice(self.size, self.size + len(cells))
        self.size = new.stop
        self._cells[new] = cells
        self.state[:, new] = self.regulator.initial_state()[:, None]
        for name, value in parameters.items():
            self.set_parameter(name, new, value)
        return np.arange(new.start, new.stop, dtype=np.int32)

    def inherit(self, rows: np.ndarray, cells: np.ndarray, mothers: np.ndarray) -> None:
        """Become the cells at new places, each a copy of a row, which was the cell `mothers`."""
        pairs = zip(cells.tolist(), mothers.tolist(), strict=True) if self._edits else ()
        self._edits = {cell: self._edits[x] for cell, x in pairs if x in self._edits}
        self.rearrange(rows)
        self._cells[: self.size] = cells

    def copy(self, rows: np.ndarray, to: np.ndarray) -> bool:
        """Make some rows like others. Says whether that changed any parameter."""
        self.state[:, to] = self.state[:, rows]
        self.forget_edits(to)
        for cell, other in (
            zip(self.cells[rows], self.cells[to], strict=True) if self._edits else ()
        ):
            if cell in self._edits:
                self._edits[int(other)] = self._edits[cell]
        changed = False
        for values in (x for x in self.parameters.values() if isinstance(x, np.ndarray)):
            changed |= bool((values[to] != values[rows]).any())
            values[to] = values[rows]
        return changed

    def remove(self, rows: np.ndarray) -> None:
        self.forget_edits(rows)
        self._cells[rows] = -1

    def parameter(self, name: str, rows: np.ndarray | slice | int) -> Value:
        value = self.parameters[name]
        return value[: self.size][rows] if isinstance(value, np.ndarray) else value

    def set_parameter(self, name: str, rows: np.ndarray | slice, value: Value) -> None:
        old = self.parameters.get(name)
        if isinstance(value, float) and len(self.cells[rows]) == self.size:
            self.parameters[name] = value
        elif isinstance(old, np.ndarray):
            old[: self.size][rows] = value
        elif old is None or np.any(old != value):
            values = np.full(len(self._cells), np.ravel(value)[0] if old is None else old)
            values[: self.size][rows] = value
            self.parameters[name] = values

    def settings(self, rows: np.ndarray | slice = slice(None)) -> dict[str, Value]:
        """All parameters, for these rows."""
        return {name: self.parameter(name, rows) for name in self.parameters}

    @property
    def has_edits(self) -> bool:
        return bool(self._edits)

    def is_edited(self, cell: int) -> bool:
        return cell in self._edits

    def transcriptomes(self, rows: np.ndarray | slice = slice(None)) -> Transcriptomes:
        basis, cells, edits = self.regulator.basis, self.cells[rows].copy(), None
        assert basis is not None
        if self._edits:
            none = np.empty(0, dtype=int), np.empty(0)
            genes, amounts = zip(*(self._edits.get(x, none) for x in cells.tolist()), strict=True)
            starts = np.cumsum([0, *map(len, genes)])
            if starts[-1]:
                entries = np.concatenate(amounts), np.concatenate(genes), starts
                edits = sparse.csr_array(entries, shape=(len(cells), len(basis.genes)))
        lifetimes = np.array(self.regulator.lifetime(self.settings(rows)), ndmin=1)
        return Transcriptomes(basis, cells, edits, self._edit_time, lifetimes)

    def express(
        self, rows: np.ndarray, genes: Sequence[int] | np.ndarray, time: float
    ) -> np.ndarray:
        """Rows × genes, for genes given by their place in the basis."""
        return self.transcriptomes(rows).express(self.state[:, rows].T, time, genes)

    def write_genes(
        self, rows: np.ndarray, genes: np.ndarray, levels: np.ndarray, time: float
    ) -> None:
        """Set genes of the basis. The coordinates take their share, and the rest is kept here."""
        assert self.regulator.basis is not None
        self.fade_edits(time)
        amounts = levels - self.express(rows, genes, time)
        self.state[:, rows] += (amounts @ self.regulator.basis.projection[genes]).T
        for cell, amount in zip(self.cells[rows].tolist(), amounts, strict=True):
            if cell in self._edits:
                old_genes, old_amounts = self._edits[cell]
                merged, where = np.unique(np.concatenate([old_genes, genes]), return_inverse=True)
                self._edits[cell] = (
                    merged,
                    np.bincount(where, np.concatenate([old_amounts, amount])),
                )
            elif amount.any():
                self._edits[cell] = genes, amount

    def fade_edits(self, time: float) -> None:
        """Bring what is left of written genes up to `time`."""
        if self._edits and time != self._edit_time:
            rows = np.flatnonzero(np.isin(self.cells, list(self._edits)))
            lifetimes = np.broadcast_to(self.regulator.lifetime(self.settings(rows)), rows.shape)
            for cell, lifetime in zip(self.cells[rows].tolist(), lifetimes, strict=True):
                genes, amounts = self._edits[cell]
                self._edits[cell] = genes, amounts * np.exp((self._edit_time - time) / lifetime)
        self._edit_time = time

    def forget_edits(self, rows: np.ndarray) -> None:
        if self._edits:
            for cell in self.cells[rows].tolist():
                self._edits.pop(cell, None)
