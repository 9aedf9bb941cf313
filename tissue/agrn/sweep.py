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

# Inputs include ξ. Beyond _SHARP in size, they give a rate of exactly 0 or 1.
_DT, _STEEPNESS, _SHARP, _OFFSET, _CHANGE, _INPUT, N_LANE_ROWS = range(7)
_SCAN = 32  # entries that are tested for 0 at once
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


@inline
def _first_present(values: Row, offset: Any, start: int, stop: int) -> int:
    """The first place from `start` with a value that is not 0, or else `stop`."""
    while start + _SCAN <= stop:
        present = False
        for k in range(_SCAN):
            present |= values[offset + np.uint64(start + k)] != 0.0
        if present:
            break
        start += _SCAN
    while start < stop and values[offset + np.uint64(start)] == 0.0:
        start += 1
    return start


@per_width
def sweep(width: int) -> Any:
    tile_at, lanes, at, slot = addressing(width)

    @inline
    def spread(tile: Tile, net: _Network, column: int, drivers: Row, of: Row, start: Any) -> None:
        """Pass one marker or pulse, or its change, on to the drivers."""
        for k in range(net.starts[np.uint64(column)], net.starts[np.uint64(column + 1)]):
            driver, weight = net.targets[np.uint64(k)], net.weights[np.uint64(k)]
            for i in range(lanes(tile)):
                drivers[slot(driver, i)] += weight * of[start + np.uint64(i)]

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
    def skip_zeros(values: Row, offset: Any, start: int, stop: int) -> int:
        """In a large network, nearly all markers, pulses and drivers of a cell are 0."""
        return _first_present(values, offset, start, stop) if width == 1 else start

    @inline
    def recall_rows(
        tile: Tile, net: _Network, p: Row, rows: tuple, n_skipped: int, drivers: Row
    ) -> None:
        row = skip_zeros(p, at(tile, 0, 0), rows[0], rows[1])
        while row < rows[1]:
            present = False
            for i in range(lanes(tile)):
                present |= p[at(tile, row, i)] != 0.0
            if present:
                spread(tile, net, row - n_skipped, drivers, p, at(tile, row, 0))
            row = skip_zeros(p, at(tile, 0, 0), row + 1, rows[1])

    @inline
    def recall(tile: Tile, net: _Network, p: Row, drivers: Row) -> None:
        n_genes = len(net.decay) - (len(net.starts) - 1)
        for driver in range(len(net.patterns)):
            for i in range(lanes(tile)):
                drivers[slot(driver, i)] = 0.0
        recall_rows(tile, net, p, (np.int64(0), net.n_stages), np.int64(0), drivers)
        recall_rows(tile, net, p, (net.n_stages + n_genes, len(net.decay)), n_genes, drivers)

    @inline
    def is_graded(i: int, inputs: Row, row: int, lane: Row) -> bool:
        return not abs(inputs[slot(row, i)]) >= lane[slot(_SHARP, i)]

    @inline
    def relax(i: int, tile: Tile, p: Row, row: int, rate: float, decay: float, dt: float) -> None:
        level = p[at(tile, row, i)]
        level += dt * (rate - decay * level)
        p[at(tile, row, i)] = 0.0 if abs(level) < _UNDERFLOW else level

    @inline
    def relax_graded(
        i: int, tile: Tile, p: Row, row: int, decay: float, inputs: Row, source: int, lane: Row
    ) -> int:
        rate = 0.5 * (1.0 + tanh(lane[slot(_STEEPNESS, i)] * inputs[slot(source, i)]))
        relax(i, tile, p, row, rate, decay, lane[slot(_DT, i)] * is_graded(i, inputs, source, lane))
        return 0

    @inline
    def relax_sharp(
        i: int, tile: Tile, p: Row, row: int, decay: float, inputs: Row, source: int, lane: Row
    ) -> bool:
        """Nearly all inputs need no tanh. Says whether this one does, and so has not moved."""
        graded, dt = is_graded(i, inputs, source, lane), lane[slot(_DT, i)]
        rate = 1.0 if inputs[slot(source, i)] > 0 else 0.0
        relax(i, tile, p, row, rate, decay, 0.0 if graded else dt)
        return graded

    @inline
    def move(
        tile: Tile, p: Row, row: int, decay: float, inputs: Row, source: int, lane: Row
    ) -> None:
        """Step one entry, whose input is row `source` of `inputs`."""
        graded = False
        for i in range(lanes(tile)):
            graded |= relax_sharp(i, tile, p, row, decay, inputs, source, lane)
        if graded and width == 1:
            relax_graded(0, tile, p, row, decay, inputs, source, lane)
        elif graded:
            for_each(tile.size, relax_graded, (tile, p, row, decay, inputs, source, lane))

    @inline
    def next_marker(
        tile: Tile, net: _Network, p: Row, start: int, edit: int, drivers: Row, lane: Row
    ) -> int:
        """One without a level, a driver or an edit stays off, if the total represses it fully."""
        if not lane[slot(_OFFSET, 0)] - drivers[slot(net.n_stages, 0)] <= -lane[slot(_SHARP, 0)]:
            return start
        stop = min(net.edits[edit, 0], net.n_stages) if edit < net.last_edit else net.n_stages
        return skip_zeros(p, at(tile, 0, 0), start, skip_zeros(drivers, slot(0, 0), start, stop))

    @inline
    def move_markers(tile: Tile, net: _Network, p: Row, edit: int, drivers: Row, lane: Row) -> int:
        stage = next_marker(tile, net, p, np.int64(0), edit, drivers, lane)
        while stage < net.n_stages:
            awake = False
            for i in range(lanes(tile)):
                drive = 2 * drivers[slot(stage, i)] - drivers[slot(net.n_stages, i)]
                drive = lane[slot(_INPUT, i)] = drive + lane[slot(_OFFSET, i)]
                old = lane[slot(_CHANGE, i)] = p[at(tile, stage, i)]
                awake |= (old != 0.0) | (not drive <= -lane[slot(_SHARP, i)])
            first, edit = edit, add_edits(tile, net, p, edit, stage, lane, _INPUT)
            if awake or edit > first:
                move(tile, p, stage, net.decay[stage], lane, _INPUT, lane)
                for i in range(lanes(tile)):
                    lane[slot(_CHANGE, i)] = p[at(tile, stage, i)] - lane[slot(_CHANGE, i)]
                spread(tile, net, stage, drivers, lane, slot(_CHANGE, 0))
            stage = next_marker(tile, net, p, stage + 1, edit, drivers, lane)
        return edit

    @inline
    def add_two(
        tile: Tile, net: _Network, pair: tuple, fresh: bool, drivers: Row, inputs: Row, lane: Row
    ) -> None:
        """Stores are what limits the speed, so each takes two drivers, of which one may be -1."""
        one, other, paired = pair[0], max(pair[1], 0), pair[1] >= 0
        for row in range(net.patterns.shape[1]):
            x, y = net.patterns[np.uint64(one), row], net.patterns[np.uint64(other), row] * paired
            if width == 1 or fresh or x or y:
                for i in range(lanes(tile)):
                    base = lane[slot(_OFFSET, i)] if fresh else inputs[slot(row, i)]
                    base += x * drivers[slot(one, i)]
                    inputs[slot(row, i)] = base + y * drivers[slot(other, i)]

    @inline
    def read_out(tile: Tile, net: _Network, drivers: Row, inputs: Row, lane: Row) -> None:
        """The inputs of shared genes and pulses, from the few drivers that are at work."""
        add_two(tile, net, (net.n_stages, -1), True, drivers, inputs, lane)
        waiting, stop = -1, len(net.readers)
        driver = skip_zeros(drivers, slot(0, 0), np.int64(0), stop)
        while driver < stop:
            present = False
            for i in range(lanes(tile) if net.readers[driver] else 0):
                drive = drivers[slot(driver, i)]
                drivers[slot(driver, i)] = drive if abs(drive) > _NEGLIGIBLE else 0.0
                present |= abs(drive) > _NEGLIGIBLE
            if present and waiting >= 0:
                add_two(tile, net, (waiting, driver), False, drivers, inputs, lane)
            waiting = waiting if not present else -1 if waiting >= 0 else driver
            driver = skip_zeros(drivers, slot(0, 0), driver + 1, stop)
        if waiting >= 0:
            add_two(tile, net, (waiting, -1), False, drivers, inputs, lane)

    @inline
    def move_others(tile: Tile, net: _Network, p: Row, edit: int, inputs: Row, lane: Row) -> None:
        first, n_entries = net.n_stages, len(net.decay)
        while first < n_entries:  # an edit may read the entries before it, so a stretch ends there
            edit = add_edits(tile, net, p, edit, first, inputs, first - net.n_stages)
            stop = int(net.edits[edit, 0]) if edit < net.last_edit else n_entries
            graded = width > 1
            for row in range(first, stop if width == 1 else first):  # across genes, this vectorises
                decay, source = net.decay[np.uint64(row)], row - net.n_stages
                graded |= relax_sharp(0, tile, p, row, decay, inputs, source, lane)
            for row in range(first, stop if graded else first):
                decay, source = net.decay[np.uint64(row)], row - net.n_stages
                if width == 1:
                    relax_graded(0, tile, p, row, decay, inputs, source, lane)
                else:
                    move(tile, p, row, decay, inputs, source, lane)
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
        readers: IntRow,  # for each driver but the total: whether its pattern is not all zero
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
                    lane[slot(_SHARP, i)] = _SATURATED / lane[slot(_STEEPNESS, i)]
                    lane[slot(_OFFSET, i)] = parameters[P_XI, cell]
                    chosen |= own
                if chosen:
                    factors = starts[matrix], targets, weights, patterns, readers
                    changes = decays[rates], edits, amounts, int(spans[1, first])
                    net = _Network(n_stages, matrix, *factors, *changes)
                    recall(tile, net, p, drivers)
                    edit = move_markers(tile, net, p, int(spans[0, first]), drivers, lane)
                    read_out(tile, net, drivers, inputs, lane)
                    move_others(tile, net, p, edit, inputs, lane)

    return kernel
