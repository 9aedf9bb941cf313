"""The diagram of a lineage: a small tree from left to right, and cycles and large trees round."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from tissue import checks
from tissue.agrn import drawing
from tissue.agrn.drawing import FAINT, INK, ORANGE, POINTS
from tissue.agrn.lineage import Lineage, Transition
from tissue.agrn.regulator import AGRN
from tissue.render import text
from tissue.render.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

MAX_NAMED = 60
_DASHES = (0, (3, 1.5))
Spots = dict[str, np.ndarray]  # in inches


def lineage_diagram(
    lineage: Lineage | AGRN,
    path: str | Path | None = None,
    *,
    highlight: str | Iterable[str] | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw the stages, with default transitions as solid arrows and triggered ones dashed.

    Parameters
    ----------
    highlight
        A stage, to stress the way to it; or several, to stress just those. Of over 60 stages,
        only these have their names.
    path, figure, title, overwrite
        As in `tissue.render.snapshot`.
    """
    start = lineage.start if isinstance(lineage, AGRN) else None
    lineage = lineage.lineage if isinstance(lineage, AGRN) else lineage
    if not isinstance(lineage, Lineage):
        raise TypeError(f"this draws a Lineage or an AGRN, not a {type(lineage).__name__}")
    if isinstance(highlight, str):
        highlight = [start or lineage.root, *(x.target for x in lineage.path(highlight, start))]
    stressed = list(dict.fromkeys(() if highlight is None else highlight))
    checks.require_known("stage", stressed, lineage.places)
    page, large = Page(path, figure, title, overwrite), len(lineage.stages) > MAX_NAMED

    forest = _Forest(lineage)
    spots = forest.round(large) if large or forest.ring else forest.across()
    corners = np.array(list(spots.values()))
    margin = np.array([0.5 if large else drawing.widest(lineage.stages) / 2 + 0.25, 0.35])
    low, high = corners.min(axis=0) - margin, corners.max(axis=0) + margin
    canvas = page.start(max(high[0] - low[0], 2.6) + 0.1, high[1] - low[1] + 0.45)
    axes = canvas.add_subplot(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    (_draw_large if large else _draw_small)(axes, forest, spots, stressed)
    keys = [Line2D([], [], color=INK, label="by default")]
    keys += [Line2D([], [], color=ORANGE, linestyle=_DASHES, label="on a trigger")]
    canvas.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False, fontsize=POINTS)
    return page.finish()


class _Forest:
    """A spanning forest, whose roots are the stages of a cycle if the lineage has one."""

    def __init__(self, lineage: Lineage) -> None:
        self.lineage, self.ring = lineage, _cycle(lineage)
        self.rows = [row for rows in lineage.exits.values() for row in rows]
        # An end that several stages of the cycle lead to, such as death, lies within it.
        ends = [row.target for row in self.rows if row.source in self.ring]
        self.hub = [x for x in lineage.leaves if ends.count(x) > 1][:1]
        self.depth = dict.fromkeys([*self.ring, *self.hub], 0)
        self.children: dict[str, list[str]] = {stage: [] for stage in lineage.stages}
        roots, entered = list(self.ring), {row.target for row in self.rows}
        self._grow(self.ring, both_ways=True)
        for stage in sorted(lineage.stages, key=entered.__contains__):
            if stage not in self.depth:
                roots.append(stage)
                self.depth[stage] = int(bool(self.ring))
                self._grow([stage], both_ways=False)

        self.slot: dict[str, float] = {}
        self.n_slots, stack, order = 0, roots[::-1], []
        while stack:
            order.append(stage := stack.pop())
            stack += self.children[stage][::-1]
            if not self.children[stage]:
                self.slot[stage], self.n_slots = self.n_slots, self.n_slots + 1
        for stage in order[::-1]:
            if below := self.children[stage]:
                self.slot[stage] = (self.slot[below[0]] + self.slot[below[-1]]) / 2

    def _grow(self, roots: list[str], *, both_ways: bool) -> None:
        """With `both_ways`, what leads into the cycle hangs from it as well."""
        near = {stage: [row.target for row in rows] for stage, rows in self.lineage.exits.items()}
        for row in self.rows if both_ways else ():
            near[row.target].append(row.source)
        for stage in (queue := list(roots)):
            for other in near[stage]:
                if other not in self.depth:
                    self.depth[other] = self.depth[stage] + 1
                    self.children[stage].append(other)
                    queue.append(other)

    def across(self) -> Spots:
        columns, gaps = np.zeros((2, max(self.depth.values()) + 1))
        for stage, depth in self.depth.items():
            columns[depth] = max(columns[depth], text.inches(stage, POINTS) + 0.15)
            triggers = (row.trigger for row in self.lineage.exits[stage] if row.trigger)
            gaps[depth] = max(gaps[depth], 0.4 + drawing.widest(triggers, POINTS - 1))
        x = np.cumsum(columns + gaps) - gaps - columns / 2
        return {s: np.array([x[d], -0.62 * self.slot[s]]) for s, d in self.depth.items()}

    def round(self, large: bool) -> Spots:
        deepest = max(self.depth.values())
        step = drawing.widest([*self.lineage.stages, *self.lineage.triggers]) + 0.7
        inner = max(step * self.n_slots / (2 * np.pi), 1.25 * step) if self.ring else 0.0
        if large:
            inner = 0.0 if not self.ring else 1.5 if deepest else 3.6
            step = (3.6 - inner) / max(deepest, 1)
        spots = dict.fromkeys(self.hub, np.zeros(2))
        for stage, slot in self.slot.items():
            angle = 2 * np.pi * slot / self.n_slots
            radius = inner + step * self.depth[stage]
            if large and not self.ring and self.n_slots < 3:  # a long chain coils up
                angle, radius = angle + 6 * np.pi * radius / 3.6, 1 + 0.72 * radius
            spots[stage] = radius * np.array([np.sin(angle), np.cos(angle)])
        return spots


def _cycle(lineage: Lineage) -> list[str]:
    """The first cycle of three stages or more that a walk meets, taking defaults first."""
    done: set[str] = set()
    for start in (lineage.root, *lineage.stages):
        trail = [] if start in done else [start]
        while trail:
            ways = sorted(lineage.exits[trail[-1]], key=lambda row: bool(row.trigger))
            ahead = [x.target for x in ways if x.target not in done and x.target not in trail[-2:]]
            if not ahead:
                done.add(trail.pop())
            elif ahead[0] in trail:
                return trail[trail.index(ahead[0]) :]
            else:
                trail.append(ahead[0])
    return []


def _draw_small(axes: Axes, forest: _Forest, spots: Spots, stressed: list[str]) -> None:
    colors, boxes = drawing.stage_colors(forest.lineage.stages), {}
    style = {"ha": "center", "va": "center", **text.PLAIN}
    for stage, (x, y) in spots.items():
        full = not stressed or stage in stressed
        fill = colors[stage] if full else "white"
        box = {"boxstyle": "round,pad=0.4", "facecolor": fill, "edgecolor": colors[stage]}
        ink = drawing.ink_on(colors[stage]) if full else "#666666"
        label = axes.text(x, y, stage, size=POINTS, color=ink, bbox=box, zorder=2, **style)
        boxes[stage] = label.get_bbox_patch()
    ways: dict[tuple[str, str], list[Transition]] = {}
    for row in forest.rows:
        ways.setdefault((row.source, row.target), []).append(row)
    for (source, target), rows in ways.items():
        triggers = ", ".join(dict.fromkeys(row.trigger for row in rows if row.trigger))
        first, last = spots[source], spots[target]
        direct = target in (*forest.children[source], *forest.hub)
        direct |= source in forest.children[target]
        bend = 0.0 if direct and (target, source) not in ways else -0.25
        ends: dict = {"patchA": boxes[source], "patchB": boxes[target]}
        if not forest.ring and not bend:  # from side to side, clear of the boxes between
            first = first + np.array([text.inches(source, POINTS) / 2, 0])
            last = last - np.array([text.inches(target, POINTS) / 2 + 0.05, 0])
        strong = source in stressed and target in stressed
        common: dict = {
            "color": ORANGE if triggers else INK,
            "alpha": 0.45 if stressed and not strong else 1,
            "connectionstyle": f"arc3,rad={bend}",
            "mutation_scale": 13,
            "zorder": 3,
        }
        # The head is a patch of its own, since dashes would break up its outline.
        line = {"linewidth": 2 if strong else 1.2, "linestyle": _DASHES if triggers else "-"}
        pair = tuple(first), tuple(last)
        axes.add_patch(FancyArrowPatch(*pair, arrowstyle="-", shrinkB=6, **line, **ends, **common))
        axes.add_patch(FancyArrowPatch(*pair, arrowstyle="-|>", linewidth=0, **ends, **common))
        if triggers:
            x, y = (first + last) / 2 + bend / 2 * (last - first)[::-1] * [1, -1]
            box = {"facecolor": "white", "linewidth": 0, "pad": 1}
            axes.text(x, y, triggers, size=POINTS - 1, color=ORANGE, bbox=box, zorder=4, **style)


def _draw_large(axes: Axes, forest: _Forest, spots: Spots, stressed: list[str]) -> None:
    axes.set_aspect("equal")
    for strong in False, True:
        rows = [x for x in forest.rows if (x.source in stressed and x.target in stressed) == strong]
        lines = LineCollection(
            [_elbow(spots[row.source], spots[row.target]) for row in rows],
            colors=[ORANGE if row.trigger else INK for row in rows],
            linestyles=[_DASHES if row.trigger else "-" for row in rows] or "-",
            linewidths=2.2 if strong else 0.6,
            alpha=0.65 if stressed and not strong else 1,
        )
        axes.add_collection(lines)
    axes.scatter(*np.transpose(list(spots.values())), s=2.5, color=FAINT, linewidth=0, zorder=2)
    colors = drawing.stage_colors(forest.lineage.stages)
    taken = [np.r_[spots[stage], 0.06, 0.06] for stage in stressed]
    for stage in stressed[:MAX_NAMED]:
        axes.plot(*spots[stage], "o", color=colors[stage], markeredgecolor=INK, zorder=3)
        drawing.free_label(axes, stage, spots[stage], taken, np.ones(2))


def _elbow(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Round the centre and then outward, so that the branches of a tree never cross."""
    start, end = complex(*first), complex(*last)
    turn = np.angle(end / start) if start and end else 0.0
    points = np.r_[start * np.exp(1j * np.linspace(0, turn, 2 + int(20 * abs(turn)))), end]
    return np.column_stack([points.real, points.imag])
