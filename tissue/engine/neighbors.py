"""Sums over neighbours, and the tables that make them fast.

Cells are numbered here by their slot, which is their place in memory. A *run* is a stretch of
slots whose neighbours lie at the same offsets, as most of a row of a regular lattice does. Runs
are summed with vector loads, and other cells one by one, in the same order and to the same bits.
"""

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
    tables = starts, sources, weights, runs[block_runs[block.index] : block_runs[block.index + 1]]
    # Two copies of the loops, so that the usual one multiplies by nothing.
    if len(weights):
        _sum_block(block.slot, block.size, out, levels, tables, mean, np.True_)
    else:
        _sum_block(block.slot, block.size, out, levels, tables, mean, np.False_)


@inline
def _sum_block(
    first: int, size: int, out: Row, levels: Row, tables: tuple, mean: int, weighted: bool
) -> None:
    starts, sources, weights, runs = tables
    slot = first
    for run in range(len(runs) + 1):
        begin = runs[run, 0] if run < len(runs) else first + size
        for lone in range(slot, begin):
            total, weight_sum = 0.0, 0.0
            # Unsigned, an index needs no test for Python's negative indexing.
            for contact in range(np.uint32(starts[lone]), np.uint32(starts[lone + 1])):
                weight = weights[contact] if weighted else 1.0
                total += weight * levels[np.uint32(sources[contact])]
                weight_sum += weight
            out[np.uint32(lone - first)] = total * _scale(weight_sum, mean)
        if run == len(runs):
            return
        slot = runs[run, 1]
        contacts = range(np.uint32(starts[begin]), np.uint32(starts[begin + 1]))
        weight_sum = 0.0
        for contact in contacts:
            weight_sum += weights[contact] if weighted else 1.0
        scale = _scale(weight_sum, mean)
        for wanted in range(0, slot - begin, LANES):
            shift = min(wanted, slot - begin - LANES)  # the last vector overlaps the one before
            totals = lanes.zeros()
            for contact in contacts:
                weight = weights[contact] if weighted else 1.0
                totals = lanes.add_scaled(totals, weight, levels, sources[contact] + shift)
            lanes.store_scaled(totals, scale, out, begin - first + shift)


@inline
def _scale(weight_sum: float, mean: int) -> float:
    return 1.0 / weight_sum if mean and weight_sum > 0.0 else 1.0


@cached(_nrt=False)
def find_runs(
    starts: IntRow, sources: IntRow, weights: Row, bounds: IntTable, runs: IntTable, ends: IntRow
) -> None:
    """Fill `runs` with (first, last + 1) slots, and `ends` with their count after each block."""
    count = 0
    for index in range(len(bounds)):
        begin, stop = bounds[index, 0], bounds[index, 1]
        for slot in range(begin + 1, stop + 1):
            if slot == stop or not _continues(starts, sources, weights, slot):
                if slot - begin >= LANES:
                    runs[count, 0], runs[count, 1] = begin, slot
                    count += 1
                begin = slot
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
