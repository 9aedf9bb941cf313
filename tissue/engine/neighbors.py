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
    slot, stop = block.slot, block.slot + block.size
    tables = out, block.slot, levels, sources, weights, mean
    run, last_run = block_runs[block.index], block_runs[block.index + 1]
    while slot < stop:
        first = np.uint32(starts[slot])
        degree, length = starts[slot + 1] - starts[slot], 1
        if run < last_run and runs[run, 0] == slot:
            length = runs[run, 1] - slot
            run += 1
        # With the usual cases spelt out, LLVM unrolls them and drops the weights.
        if len(weights):
            _sum_run(tables, slot, length, first, degree, np.True_)
        elif degree == 6:
            _sum_run(tables, slot, length, first, np.int64(6), np.False_)
        else:
            _sum_run(tables, slot, length, first, degree, np.False_)
        slot += length


@inline
def _sum_run(
    tables: tuple, slot: int, length: int, first: int, degree: int, weighted: bool
) -> None:
    """Sum for a run or a lone cell, whose first cell has `degree` contacts from `first` on."""
    out, block_slot, levels, sources, weights, mean = tables
    weight_sum = 0.0 if weighted else float(degree)
    for k in range(degree if weighted else 0):
        weight_sum += weights[first + k]
    scale = 1.0 / weight_sum if mean and weight_sum > 0.0 else 1.0
    if length == 1:
        total = 0.0
        for k in range(degree):
            # Unsigned, an index needs no test for Python's negative indexing.
            total += (weights[first + k] if weighted else 1.0) * levels[
                np.uint32(sources[first + k])
            ]
        out[np.uint32(slot - block_slot)] = total * scale
        return
    for wanted in range(0, length, LANES):
        shift = min(wanted, length - LANES)  # the last vector overlaps the one before
        totals = lanes.zeros()
        for k in range(degree):
            weight = weights[first + k] if weighted else 1.0
            totals = lanes.add_scaled(totals, weight, levels, sources[first + k] + shift)
        lanes.store_scaled(totals, scale, out, slot - block_slot + shift)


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
