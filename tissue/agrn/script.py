"""The commands of a model file, which every cell carries out for itself, with its own timers.

Unlike `gates`, these keep the authors' meanings: timers watch the Pearson correlation and re-arm
for ever, and a pulse acts whatever the stage.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tissue.agrn.gates import FULL
from tissue.agrn.tiles import (
    DECAYS,
    MATRIX,
    N_HIDDEN,
    OMEGA,
    P_SPEED,
    SLACK,
    Tile,
    addressing,
    per_width,
    window,
)
from tissue.engine.compiling import inline
from tissue.engine.kernel import Block, ByteTable, Row, Scratch, Table

_SUM, _SQUARES, _SHARED, N_LANE_ROWS = range(4)


class Action(IntEnum):
    SET_STAGE = 0
    SET_PULSE = 1
    TOGGLE_PULSE = 2
    SET_HIDDEN = 3


class Command(NamedTuple):
    """`place` is a stage, an entry or a hidden row. `time` is when, or for a timer from when."""

    action: Action
    place: int
    value: float
    time: float = 0.0


class Timer(NamedTuple):
    stage: int
    lag: float
    threshold: float


def change_matrix(matrix: int) -> Command:
    return Command(Action.SET_HIDDEN, MATRIX, matrix)


def change_decay(number: int) -> Command:
    """Set 0 is the regulator's own, and `Script.decays` follow it."""
    return Command(Action.SET_HIDDEN, DECAYS, number)


def change_omega(omega: float) -> Command:
    return Command(Action.SET_HIDDEN, OMEGA, omega)


@dataclass
class Script:
    """What happens after a cell has started in its stage.

    Attributes
    ----------
    opening
        Levels and hidden rows at the start, by their place in the state.
    duration
        The time that the file runs for.
    """

    opening: dict[int, float] = field(default_factory=dict)
    timed: list[Command] = field(default_factory=list)
    timers: dict[Timer, list[Command]] = field(default_factory=dict)
    decays: list[np.ndarray] = field(default_factory=list)
    duration: float = 0.0

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The operands `timers` and `commands` of the kernel."""
        groups = [self.timed, *self.timers.values()]
        ends = np.cumsum([len(each) for each in groups])
        timers = [(*x, *span) for x, span in zip(self.timers, pairwise(ends), strict=True)]
        commands = [command for each in groups for command in each]
        return np.reshape(timers, (-1, 5)), np.array(commands).reshape(-1, 4)

    def describe(self) -> dict[str, Any]:
        """What a recording keeps."""
        timers, commands = self.tables()
        opening = list(self.opening.items())
        tables = {"timers": timers.tolist(), "commands": commands.tolist(), "decays": self.decays}
        return {"opening": opening, **tables}


@inline
def correlation(total: Any, squares: Any, shared: Any, n_on: Any, n_entries: int) -> Any:
    """Pearson's r of levels with a stage, from their sum, their squares and their sum where on."""
    spread = (squares - total * total / n_entries) * (n_on - n_on * n_on / n_entries)
    return (shared - total * n_on / n_entries) / np.sqrt(spread)


@per_width
def script(width: int) -> Any:
    tile_at, lanes, at, slot = addressing(width)

    @inline
    def perform(tile: Tile, p: Row, i: int, command: Row, on: ByteTable, hidden: int) -> None:
        action, index, value = int(command[0]), int(command[1]), command[2]
        if action == Action.SET_STAGE:
            for row in range(hidden):
                p[at(tile, row, i)] = value if row == index else 0.0
            for gene in range(on.shape[1]):
                p[at(tile, len(on) + gene, i)] = value * on[index, gene]
        elif action == Action.TOGGLE_PULSE:
            p[at(tile, index, i)] = 0.0 if p[at(tile, index, i)] else FULL
        else:
            p[at(tile, index + hidden * (action == Action.SET_HIDDEN), i)] = value

    @inline
    def add_up(tile: Tile, p: Row, on: ByteTable, stage: int, lane: Row) -> int:
        """The sums for `correlation`; returns how many entries are on in the stage."""
        n_on = 0
        for i in range(lanes(tile)):
            lane[slot(_SUM, i)] = lane[slot(_SQUARES, i)] = lane[slot(_SHARED, i)] = 0.0
        for row in range(len(on) + on.shape[1]):
            weight = int(row == stage) if row < len(on) else int(on[stage, row - len(on)])
            n_on += weight
            for i in range(lanes(tile)):
                level = p[at(tile, row, i)]
                lane[slot(_SUM, i)] += level
                lane[slot(_SQUARES, i)] += level * level
                lane[slot(_SHARED, i)] += weight * level
        return n_on

    def kernel(
        block: Block,
        p: Row,
        stride: int,
        part: int,
        n_parts: int,
        parameters: Scratch,
        hidden: int,
        on: ByteTable,
        n_timed: int,
        timers: Table,  # rows of (stage, lag, threshold, first command, last + 1)
        commands: Table,
        lane: Row,
    ) -> None:
        begin, end = window(block, part, n_parts)
        dt, now = block.dt / n_parts, max(begin, SLACK)
        for first in range(0, block.size, width):
            tile = tile_at(block, first, stride)
            for k in range(len(timers)):
                lag, threshold, counter = timers[k, 1], timers[k, 2], hidden + N_HIDDEN + k
                own = commands[int(timers[k, 3]) : int(timers[k, 4])]
                if own[0, 3] > now:
                    continue
                n_on = add_up(tile, p, on, int(timers[k, 0]), lane)
                for i in range(lanes(tile)):
                    sums = lane[slot(_SUM, i)], lane[slot(_SQUARES, i)], lane[slot(_SHARED, i)]
                    if not correlation(*sums, n_on, len(on) + on.shape[1]) > threshold:
                        continue
                    if p[at(tile, counter, i)] < lag:
                        p[at(tile, counter, i)] += dt * parameters[P_SPEED, first + i]
                        continue
                    p[at(tile, counter, i)] = 0.0
                    for command in range(len(own)):
                        if own[command, 3] <= now:
                            perform(tile, p, i, own[command], on, hidden)
            for command in range(n_timed):
                for i in range(lanes(tile) if begin < commands[command, 3] <= end else 0):
                    perform(tile, p, i, commands[command], on, hidden)

    return kernel
