"""Sums over neighbours, and the tables that make them fast.

Cells are numbered here by their slot, which is their place in memory. A *run* is a stretch of
slots with equally many neighbours. In a *regular* one these lie at the same offsets, as in most of
a row of a lattice, and are summed with vector loads. Both kinds add in the same order, to the same
bits.
"""

from collections.abc import Callable

import numpy as np

from tissue.engine import lanes
from tissue.engine.compiling import cached, inline
from tissue.engine.kernel import Block, IntRow, IntTable, Kernel, Row
from tissue.engine.lanes import LANES


@Kernel
def sum_neighbors(
    block: Block,
    out: Row,
    levels: Row,
    starts: IntRow,
    sources: IntRow,
    weights: Row,
    runs: IntTable,
    block_runs: IntRow,
    mean: int,
) -> None:
    """Weighted sums or means of `levels`. No weights at all stands for weights of 1."""
    tables = out, levels, sources, weights, mean
    for run in range(block_runs[block.index], block_runs[block.index + 1]):
        slot, length, regular = runs[run, 0], runs[run, 1], runs[run, 2]
        degree = starts[slot + 1] - starts[slot]
        cells = slot - block.slot, length, regular, starts[slot], degree
        if len(weights):
            _sum_weighted(tables, cells)
        elif degree == 6:
            _sum_six(tables, cells)
        elif degree == 5:
            _sum_five(tables, cells)
        elif degree == 7:
            _sum_seven(tables, cells)
        elif degree == 4:
            _sum_four(tables, cells)
        elif degree == 8:
            _sum_eight(tables, cells)
        else:
            _sum_any(tables, cells)


def _run_summer(known_degree: int = 0, weighted: bool = False) -> Callable[[tuple, tuple], None]:
    """With the degree known when compiling, LLVM unrolls the loop over neighbours."""
    at = np.uint64  # unsigned, an index needs no test for Python's negative indexing

    @inline
    def scale(weights: Row, first: int, degree: int, mean: int) -> float:
        total = 0.0 if weighted else float(degree)
        for k in range(degree if weighted else 0):
            total += weights[at(first + k)]
        return 1.0 / total if mean and total > 0.0 else 1.0

    @inline
    def sum_run(tables: tuple, cells: tuple) -> None:
        out, levels, sources, weights, mean = tables
        begin, length, regular, first, degree = cells
        degree = known_degree if known_degree else degree
        if regular:
            factor = scale(weights, first, degree, mean)
            for wanted in range(0, length, LANES):
                shift = min(wanted, length - LANES)  # the last vector overlaps the one before
                totals = lanes.zeros()
                for k in range(degree):
                    weight, source = (
                        weights[at(first + k)] if weighted else 1.0,
                        sources[at(first + k)],
                    )
                    totals = lanes.add_scaled(totals, weight, levels, source + shift)
                lanes.store_scaled(totals, factor, out, begin + shift)
            return
        for cell in range(length):
            own, total = first + cell * degree, 0.0
            for k in range(degree):
                weight = weights[at(own + k)] if weighted else 1.0
                total += weight * levels[np.uint32(sources[at(own + k)])]
            out[at(begin + cell)] = total * scale(weights, own, degree, mean)

    return sum_run


_sum_four, _sum_five, _sum_six, _sum_seven, _sum_eight = map(_run_summer, (4, 5, 6, 7, 8))
_sum_any, _sum_weighted = _run_summer(), _run_summer(weighted=True)


@cached(_nrt=False)
def find_runs(
    starts: IntRow, sources: IntRow, weights: Row, bounds: IntTable, runs: IntTable, ends: IntRow
) -> None:
    """Fill `runs` with (slot, length, regular), and `ends` with their count after each block."""
    count = 0
    for index in range(len(bounds)):
        begin, stop = bounds[index, 0], bounds[index, 1]
        open_degree = -1  # of the last run, if it can take more cells
        for slot in range(begin + 1, stop + 1):
            if slot < stop and _continues(starts, sources, weights, slot):
                continue
            degree, regular = starts[begin + 1] - starts[begin], slot - begin >= LANES
            if regular or degree != open_degree:
                runs[count, 0], runs[count, 2] = begin, regular
                count += 1
            runs[count - 1, 1] += slot - begin
            begin, open_degree = slot, -1 if regular else degree
        ends[index] = count


@inline
def _continues(starts: IntRow, sources: IntRow, weights: Row, slot: int) -> bool:
    degree = starts[slot + 1] - starts[slot]
    if degree != starts[slot] - starts[slot - 1]:
        return False
    for contact in range(starts[slot], starts[slot + 1]):
        if sources[contact] != sources[contact - degree] + 1:
            return False
        if len(weights) and weights[contact] != weights[contact - degree]:
            return False
    return True
