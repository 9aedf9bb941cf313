"""One Euler step of dp/dt = f(M p) - δ p, with entries updated in place and in order.

The order is part of the published model: it is what decides a fork whose trigger is exactly as
strong as its stage.
"""

from typing import Any, NamedTuple

import numpy as np

from tissue.agrn.tiles import (
    DECAYS,
    MATRIX,
    OMEGA,
    P_OMEGA,
    P_SPEED,
    P_XI,
    Tile,
    addressing,
    per_width,
)
from tissue.engine.compiling import inline
from tissue.engine.kernel import Block, ByteTable, IntRow, IntTable, Row, Scratch, Table
from tissue.engine.loops import for_each
from tissue.engine.vectormath import tanh

_DT, _STEEPNESS, _OFFSET, _CHANGE, _INPUT, N_LANE_ROWS = range(6)
_SATURATED = 20.0  # from here on, tanh is exactly 1
_NEGLIGIBLE = 1e-13  # as a driver: rounding errors, and stages that are long past
_UNDERFLOW = 1e-300  # as a level: subnormal numbers are very slow


class _Network(NamedTuple):
    """The active matrix and decay rates, and the edits of the tile."""

    n_stages: int
    matrix: int
    starts: IntRow
    targets: IntRow
    weights: Row
    patterns: ByteTable
    readers: IntRow
    decay: Row
    edits: IntTable
    amounts: Row
    last_edit: int


@per_width
def sweep(width: int) -> Any:
    tile_at, lanes, at, slot = addressing(width)

    @inline
    def spread(tile: Tile, net: _Network, column: int, drivers: Row, lane: Row) -> None:
        """Pass the change in one marker or pulse on to the drivers."""
        for k in range(net.starts[np.uint64(column)], net.starts[np.uint64(column + 1)]):
            driver, weight = net.targets[np.uint64(k)], net.weights[np.uint64(k)]
            for i in range(lanes(tile)):
                drivers[slot(driver, i)] += weight * lane[slot(_CHANGE, i)]

    @inline
    def add_edits(
        tile: Tile, net: _Network, p: Row, edit: int, row: int, out: Row, out_row: int
    ) -> int:
        """Add the edits of one row of the matrix to its input, and return the next edit."""
        while edit < net.last_edit and net.edits[edit, 0] == row:
            column, only, amount = net.edits[edit, 1], net.edits[edit, 2], net.amounts[edit]
            if net.edits[edit, 3] == net.matrix:
                for i in range(max(only, 0), lanes(tile) if only < 0 else only + 1):
                    out[slot(out_row, i)] += amount * p[at(tile, column, i)]
            edit += 1
        return edit

    @inline
    def recall(tile: Tile, net: _Network, p: Row, drivers: Row, lane: Row) -> None:
        n_genes = len(net.decay) - (len(net.starts) - 1)
        for driver in range(len(net.patterns)):
            for i in range(lanes(tile)):
                drivers[slot(driver, i)] = 0.0
        for column in range(len(net.starts) - 1):
            row, present = column if column < net.n_stages else column + n_genes, False
            for i in range(lanes(tile)):
                level = lane[slot(_CHANGE, i)] = p[at(tile, row, i)]
                present |= level != 0.0
            if present:
                spread(tile, net, column, drivers, lane)

    @inline
    def push(i: int, inputs: Row, row: int, lane: Row) -> float:
        return lane[slot(_STEEPNESS, i)] * (inputs[slot(row, i)] + lane[slot(_OFFSET, i)])

    @inline
    def relax(i: int, tile: Tile, p: Row, row: int, rate: float, decay: float, lane: Row) -> None:
        level = p[at(tile, row, i)]
        level += lane[slot(_DT, i)] * (rate - decay * level)
        p[at(tile, row, i)] = 0.0 if abs(level) < _UNDERFLOW else level

    @inline
    def relax_graded(
        i: int, tile: Tile, p: Row, row: int, decay: float, inputs: Row, source: int, lane: Row
    ) -> int:
        relax(i, tile, p, row, 0.5 * (1.0 + tanh(push(i, inputs, source, lane))), decay, lane)
        return 0

    @inline
    def move(
        tile: Tile, p: Row, row: int, decay: float, inputs: Row, source: int, lane: Row
    ) -> None:
        """Step one entry, whose input is row `source` of `inputs`."""
        if width == 1:
            relax_graded(0, tile, p, row, decay, inputs, source, lane)
            return
        graded = False
        for i in range(tile.size):
            graded |= not abs(push(i, inputs, source, lane)) >= _SATURATED
        if graded:
            for_each(tile.size, relax_graded, (tile, p, row, decay, inputs, source, lane))
        else:
            for i in range(tile.size):
                rate = 1.0 if push(i, inputs, source, lane) > 0 else 0.0
                relax(i, tile, p, row, rate, decay, lane)

    @inline
    def move_markers(tile: Tile, net: _Network, p: Row, edit: int, drivers: Row, lane: Row) -> int:
        for stage in range(net.n_stages):
            for i in range(lanes(tile)):
                lane[slot(_INPUT, i)] = 2 * drivers[slot(stage, i)] - drivers[slot(net.n_stages, i)]
            edit, awake = add_edits(tile, net, p, edit, stage, lane, _INPUT), False
            for i in range(lanes(tile)):
                old = lane[slot(_CHANGE, i)] = p[at(tile, stage, i)]
                awake |= (old != 0.0) | (not push(i, lane, _INPUT, lane) <= -_SATURATED)
            if awake:
                move(tile, p, stage, net.decay[stage], lane, _INPUT, lane)
                for i in range(lanes(tile)):
                    lane[slot(_CHANGE, i)] = p[at(tile, stage, i)] - lane[slot(_CHANGE, i)]
                spread(tile, net, stage, drivers, lane)
        return edit

    @inline
    def read_out(tile: Tile, net: _Network, drivers: Row, inputs: Row, lane: Row) -> None:
        """The inputs of shared genes and pulses, from the few drivers that are at work."""
        n_rows = net.patterns.shape[1]
        for row in range(n_rows):
            for i in range(lanes(tile)):
                inputs[slot(row, i)] = 0.0
        for k in range(len(net.readers)):
            driver, present = net.readers[k], False
            for i in range(lanes(tile)):
                drive = drivers[slot(driver, i)]
                lane[slot(_CHANGE, i)] = drive if abs(drive) > _NEGLIGIBLE else 0.0
                present |= abs(drive) > _NEGLIGIBLE
            for row in range(n_rows if present else 0):
                weight = net.patterns[np.uint64(driver), row]
                if width == 1 or weight:
                    for i in range(lanes(tile)):
                        inputs[slot(row, i)] += weight * lane[slot(_CHANGE, i)]

    @inline
    def move_others(tile: Tile, net: _Network, p: Row, edit: int, inputs: Row, lane: Row) -> None:
        first, n_entries = net.n_stages, len(net.decay)
        while first < n_entries:  # an edit may read the entries before it, so a stretch ends there
            edit = add_edits(tile, net, p, edit, first, inputs, first - net.n_stages)
            stop = int(net.edits[edit, 0]) if edit < net.last_edit else n_entries
            for row in range(first, stop):
                move(tile, p, row, net.decay[np.uint64(row)], inputs, row - net.n_stages, lane)
            first = stop

    def kernel(
        block: Block,
        p: Row,
        stride: int,
        n_parts: int,
        parameters: Scratch,
        n_stages: int,
        starts: IntTable,  # matrices × columns of the coefficients
        targets: IntRow,
        weights: Row,
        patterns: ByteTable,
        readers: IntRow,  # the drivers whose patterns are not all zero
        decays: Table,  # sets × entries
        edits: IntTable,  # rows of (row, column, lane or -1 for all, matrix), by tile and row
        amounts: Row,
        spans: IntTable,  # the first and last + 1 edit, at each cell that begins a tile
        drivers: Row,
        inputs: Row,
        lane: Row,
    ) -> None:
        hidden = decays.shape[1]
        for first in range(0, block.size, width):
            tile = tile_at(block, first, stride)
            # Cells may differ in their matrix and rates. Those of other ones get a step of 0.
            for choice in range(len(starts) * len(decays)):
                matrix, rates, chosen = choice // len(decays), choice % len(decays), False
                for i in range(lanes(tile)):
                    cell = np.uint64(first + i)
                    own = p[at(tile, hidden + MATRIX, i)] == matrix
                    own &= p[at(tile, hidden + DECAYS, i)] == rates
                    dt, omega = block.dt / n_parts, p[at(tile, hidden + OMEGA, i)]
                    lane[slot(_DT, i)] = dt * parameters[P_SPEED, cell] * own
                    lane[slot(_STEEPNESS, i)] = omega + parameters[P_OMEGA, cell] * (omega == 0)
                    lane[slot(_OFFSET, i)] = parameters[P_XI, cell]
                    chosen |= own
                if chosen:
                    factors = starts[matrix], targets, weights, patterns, readers
                    changes = decays[rates], edits, amounts, int(spans[1, first])
                    net = _Network(n_stages, matrix, *factors, *changes)
                    recall(tile, net, p, drivers, lane)
                    edit = move_markers(tile, net, p, int(spans[0, first]), drivers, lane)
                    read_out(tile, net, drivers, inputs, lane)
                    move_others(tile, net, p, edit, inputs, lane)

    return kernel
