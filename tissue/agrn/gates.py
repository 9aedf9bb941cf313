"""Triggers that act only on cells in their source stage, once in each visit to it.

A cell is in the stage of its highest marker. A trigger that is called for there waits until earlier
markers have mostly faded, or the cell is about to move on. Its pulse is then twice the sum of the
markers: a pulse that only equals them is a tie, which the step size would decide. It ends
earlier pulses, which would hold the cell back.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tissue import checks
from tissue.agrn.tiles import (
    MATRIX,
    P_SPEED,
    P_THRESHOLD,
    PENDING,
    SINCE,
    SLACK,
    STAGE,
    Tile,
    addressing,
    per_width,
    window,
)
from tissue.agrn.wiring import Wiring
from tissue.engine.compiling import inline
from tissue.engine.kernel import Block, IntTable, Row, Scratch

FULL = 5.0
_READY = 0.8  # the share of the stage's marker in the sum of all markers
_LEAVING = 0.05  # the marker of the default successor, as a share of all markers
_FADED = 0.04  # of earlier markers: about here, a single matrix lets the next stage begin
_SPENT = -1  # as the pending pulse, whose row is otherwise above 0
_SIGNAL, _LAG, _TIME = range(3)
_TOP, _LEAD, _TOTAL, N_LANE_ROWS = range(4)


class At:
    """Fire at these times, in the cells that are then in the trigger's source stage."""

    def __init__(self, *times: float) -> None:
        if not times:
            raise ValueError("At needs a time, as in At(20)")
        self.times = tuple(checks.number("a trigger's time", time, least=0) for time in times)

    def __repr__(self) -> str:
        return f"At({', '.join(f'{time:g}' for time in self.times)})"


@dataclass(frozen=True)
class OnStage:
    """Fire `after` this long in the source stage, or as the cell is about to leave, if sooner.

    Where a trigger has several sources, `stage` picks one of them.
    """

    stage: str | None = None
    after: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.stage, str | None):
            raise TypeError(f"a stage is a name; for a delay, write OnStage(after={self.stage!r})")
        checks.number("after", self.after, least=0)


Timing = At | OnStage


def tables(
    wiring: Wiring, timings: Mapping[str, tuple[Timing, ...]], wired: Container[str]
) -> tuple[np.ndarray, ...]:
    """The operands `stages`, `conditions` and `values` of the kernel."""
    lineage = wiring.lineage
    inputs = {trigger: row for row, trigger in enumerate(lineage.triggers)}
    stages: list[tuple[int, ...]] = []
    conditions: list[tuple[int, int, int, float]] = []
    for stage, exits in lineage.exits.items():
        first = len(conditions)
        for row in exits:
            if row.trigger:
                pulse = wiring.pulses[row]
                conditions += [(pulse, _SIGNAL, inputs[row.trigger], 0)] * (row.trigger in wired)
                for timing in timings.get(row.trigger, ()):
                    if isinstance(timing, At):
                        conditions += [(pulse, _TIME, 0, time) for time in timing.times]
                    elif timing.stage in (None, stage):
                        conditions.append((pulse, _LAG, 0, timing.after))
        default = lineage.places.get(lineage.default(stage) or "", -1)
        home = wiring.homes[stage] if wiring.switches else -1
        stages.append((first, len(conditions), default, home))
    table = np.array(conditions, dtype=float).reshape(-1, 4)
    return np.array(stages), table[:, :3], table[:, 3]


@per_width
def gates(width: int) -> Any:
    tile_at, lanes, at, slot = addressing(width)

    @inline
    def survey(tile: Tile, p: Row, n_stages: int, lane: Row) -> None:
        for i in range(lanes(tile)):
            lane[slot(_TOP, i)] = lane[slot(_LEAD, i)] = lane[slot(_TOTAL, i)] = 0.0
        for stage in range(n_stages):
            for i in range(lanes(tile)):
                level, top = p[at(tile, stage, i)], lane[slot(_TOP, i)]
                if width > 1 or level != 0.0:
                    lead = lane[slot(_LEAD, i)]
                    lane[slot(_LEAD, i)] = stage if level > top else lead
                    lane[slot(_TOP, i)] = max(level, top)
                    lane[slot(_TOTAL, i)] += level

    def kernel(
        block: Block,
        p: Row,
        stride: int,
        part: int,
        n_parts: int,
        parameters: Scratch,
        signals: Scratch,
        first_pulse: int,
        hidden: int,
        stages: IntTable,  # rows of (first condition, last + 1, default successor, its matrix)
        conditions: IntTable,  # rows of (pulse, kind, input)
        values: Row,
        lane: Row,
    ) -> None:
        begin, end = window(block, part, n_parts)
        dt = block.dt / n_parts
        for first in range(0, block.size, width):
            tile = tile_at(block, first, stride)
            survey(tile, p, len(stages), lane)
            for i in range(lanes(tile)):
                lead = lane[slot(_LEAD, i)]
                stays, cell = p[at(tile, hidden + STAGE, i)] == lead, np.uint64(first + i)
                since = p[at(tile, hidden + SINCE, i)] + dt * parameters[P_SPEED, cell]
                p[at(tile, hidden + SINCE, i)] = since * stays
                p[at(tile, hidden + PENDING, i)] *= stays
                p[at(tile, hidden + STAGE, i)] = lead
            for i in range(lanes(tile)):
                stage, cell = np.uint64(np.int64(lane[slot(_LEAD, i)])), np.uint64(first + i)
                pending, home = p[at(tile, hidden + PENDING, i)], stages[stage, 3]
                if home < 0 and (pending == _SPENT or stages[stage, 0] == stages[stage, 1]):
                    continue
                top, total = lane[slot(_TOP, i)], lane[slot(_TOTAL, i)]
                since, default = p[at(tile, hidden + SINCE, i)], stages[stage, 2]
                leaving = default >= 0 and p[at(tile, default, i)] >= _LEAVING * min(total, FULL)
                for k in range(stages[stage, 0], stages[stage, 1]):
                    kind, value = conditions[k, 1], values[k]
                    if kind == _SIGNAL:
                        due = signals[conditions[k, 2], cell] >= parameters[P_THRESHOLD, cell]
                    elif kind == _LAG:
                        due = since + SLACK >= value or leaving
                    else:
                        due = begin < value <= end
                    pending = conditions[k, 0] if due and not pending else pending
                if pending > 0 and (top >= _READY * total or leaving):
                    for row in range(first_pulse, hidden):
                        p[at(tile, row, i)] = 2 * max(total, FULL) if row == pending else 0.0
                    pending = _SPENT
                if home >= 0 and (pending == _SPENT or total - top < _FADED):
                    p[at(tile, hidden + MATRIX, i)] = home
                p[at(tile, hidden + PENDING, i)] = pending

    return kernel
