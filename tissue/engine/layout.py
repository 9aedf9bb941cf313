"""Where cells lie in memory: their order, their blocks, and their contacts in those terms."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from tissue.engine import tiling
from tissue.engine.kernel import BLOCK_SIZE
from tissue.engine.neighbors import find_runs
from tissue.lattice import Lattice

_ALIGNMENT = 32  # cells: whole cache lines, and a whole turn of an unrolled vector loop
_BLOCK_WEIGHT = 12 * BLOCK_SIZE  # heavy cells get smaller blocks, which threads can share evenly


def padded(n_cells: int) -> int:
    return -(-n_cells // _ALIGNMENT) * _ALIGNMENT


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line. Memory is taken only as it is written."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + size].reshape(shape)


def locality_ranks(lattice: Lattice) -> np.ndarray | None:
    """Each cell's place in an order that keeps neighbours close; None to keep the lattice's."""
    n_cells = len(lattice)
    if n_cells <= BLOCK_SIZE or not len(lattice.sources):
        return None
    sample = np.linspace(0, len(lattice.sources) - 1, 999, dtype=np.int32)
    offsets = lattice.sources[sample] - (np.searchsorted(lattice.starts, sample, "right") - 1)
    commonest = np.sort(np.unique(offsets, return_counts=True)[1])[-26:]
    if commonest.sum() > 0.8 * len(sample):  # regular already, and reordering would break its runs
        return None
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = reverse_cuthill_mckee(_pattern(lattice.starts, lattice.sources), not lattice.directed)
    # Within a stretch, cells go by degree, which makes long runs for the neighbour sums.
    stretch = np.arange(n_cells) // BLOCK_SIZE
    order = order[np.lexsort((np.diff(lattice.starts)[order], stretch))]
    ranks = np.empty(n_cells, dtype=np.int32)
    ranks[order] = np.arange(n_cells)
    return ranks


def _pattern(starts: np.ndarray, sources: np.ndarray) -> sparse.csr_array:
    shape = (len(starts) - 1,) * 2
    return sparse.csr_array((np.ones(len(sources), dtype=bool), sources, starts), shape=shape)


class Layout:
    """Groups of cells, laid one after another in slots and cut into blocks.

    Attributes
    ----------
    offsets
        The first slot of each group, then the number of slots.
    blocks
        Rows of (group, first cell within the group, size, first slot).
    """

    def __init__(
        self,
        lattice: Lattice,
        groups: Sequence[np.ndarray],
        weights: Sequence[int],
        ranks: np.ndarray | None,
    ) -> None:
        self._lattice, self._groups = lattice, groups
        self._arrangement = groups, weights, ranks
        self._others: dict[Lattice, Layout] = {}
        self.in_lattice_order = len(groups) == 1 and ranks is None
        self.offsets = np.cumsum([0, *(padded(len(cells)) for cells in groups)])
        blocks, places = [], []
        for group, cells in enumerate(groups):
            most = min(BLOCK_SIZE, padded(max(1, _BLOCK_WEIGHT // weights[group])))
            width = padded(-(-len(cells) // -(-len(cells) // most)))
            first = np.arange(0, len(cells), width)
            size = np.minimum(width, len(cells) - first)
            blocks.append([np.full_like(first, group), first, size, self.offsets[group] + first])
            places.append(cells[first] if ranks is None else ranks[cells[first]])
        self.blocks = np.concatenate(blocks, axis=1).T.copy()
        self._places = np.concatenate(places)
        self._schedules: dict[tuple[int, bool], tiling.Tiling] = {}

    def locate(self, slot: int) -> tuple[int, int]:
        """The group and the cell in a slot."""
        group = int(np.searchsorted(self.offsets, slot, "right")) - 1
        return group, int(self._groups[group][slot - self.offsets[group]])

    def with_contacts(self, lattice: Lattice) -> Layout:
        """The same slots, for other contacts among the same cells. Tilings then allow for both."""
        if lattice is self._lattice:
            return self
        if lattice not in self._others:
            self._others[lattice] = Layout(lattice, *self._arrangement)
            self._schedules.clear()
        return self._others[lattice]

    @cached_property
    def contacts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lattice's starts, sources and weights, by slot. Each sum keeps its order."""
        lattice = self._lattice
        starts, sources = lattice.starts, lattice.sources
        weights = np.empty(0) if lattice.weights is None else lattice.weights
        if not self.in_lattice_order:
            slots = np.empty(len(lattice), dtype=np.int32)
            for offset, cells in zip(self.offsets, self._groups, strict=False):
                slots[cells] = offset + np.arange(len(cells))
            degrees, shifts = np.zeros((2, self.offsets[-1]), dtype=np.int32)
            degrees[slots], shifts[slots] = np.diff(starts), starts[:-1]
            starts = np.concatenate([[0], np.cumsum(degrees)])
            picked = np.repeat(shifts - starts[:-1], degrees) + np.arange(len(sources))
            sources, weights = slots[sources[picked]], weights[picked] if len(weights) else weights
        tables = (starts, np.int32), (sources, np.int32), (weights, np.float64)
        views = [np.ascontiguousarray(array, dtype).view() for array, dtype in tables]
        for view in views:
            view.flags.writeable = False  # always the same type, so that nothing compiles twice
        return views[0], views[1], views[2]

    @cached_property
    def runs(self) -> tuple[np.ndarray, np.ndarray]:
        """The runs of `neighbors`, and where those of each block begin."""
        _, _, size, slot = self.blocks.T
        runs = np.zeros((self.offsets[-1], 3), dtype=np.int32)  # takes memory only where written
        block_runs = np.zeros(len(self.blocks) + 1, dtype=np.int32)
        find_runs(*self.contacts, np.column_stack([slot, slot + size]), runs, block_runs[1:])
        return runs, block_runs

    def tiling(self, n_threads: int, coupled: bool) -> tiling.Tiling:
        if (n_threads, coupled) not in self._schedules:
            reads = self._blocks_read() if coupled and len(self.blocks) > 1 else None
            self._schedules[n_threads, coupled] = tiling.choose(self._places, reads, n_threads)
        return self._schedules[n_threads, coupled]

    def _blocks_read(self) -> sparse.csr_array:
        """Blocks × blocks: whether a cell of the one hears a cell of the other."""
        starts, sources, _ = self.contacts
        _, _, size, slot = self.blocks.T
        block_of = np.repeat(np.arange(len(slot)), np.diff(slot, append=self.offsets[-1]))
        block_of = block_of[::_ALIGNMENT]
        read = [
            np.flatnonzero(np.bincount(block_of[sources[begin:end] // _ALIGNMENT]))
            for begin, end in zip(starts[slot], starts[slot + size], strict=True)
        ]
        own = _pattern(np.cumsum([0, *map(len, read)]), np.concatenate(read))
        return sum((other._blocks_read() for other in self._others.values()), own)
