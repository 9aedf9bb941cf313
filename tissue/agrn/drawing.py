"""What the AGRN's pictures share: the colours of stages, and plain axes and labels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tissue.render import palettes, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

    from tissue.render.page import Page

INK, FAINT, PALE = "#333333", "#9A9A9A", "#F0F0F0"
BLUE, ORANGE = palettes.OKABE_ITO[0], palettes.OKABE_ITO[3]
POINTS = 9
Color = tuple[float, float, float]


def stage_colors(stages: Sequence[str]) -> dict[str, Color]:
    """As a recording whose fates are these stages has them."""
    names = ("uncommitted", *stages)
    return dict(zip(names, map(tuple, palettes.fate_colors(names, None) / 255), strict=True))


def ink_on(color: Color) -> str:
    return "black" if np.dot(color[:3], (0.299, 0.587, 0.114)) > 0.55 else "white"


def widest(names: Iterable[str], points: float = POINTS) -> float:
    """In inches. Only the longest names are measured."""
    return max((text.inches(x, points) for x in sorted(names, key=len)[-5:]), default=0.0)


def open_axes(canvas: Figure | SubFigure, *place: Any, **options: Any) -> Axes:
    axes = canvas.add_subplot(*place, **options)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def grid_axes(
    page: Page, rows: Sequence[str], columns: Sequence[str], cell: tuple[float, float], key: float
) -> Axes:
    """Axes for a labelled table, whose cells are 1 × 1 in the data and `cell` in inches."""
    upright = widest(columns) > 0.95 * cell[0]
    width = max(len(columns) * cell[0], 1.5) + widest(rows) + 0.7 + key
    height = max(len(rows) * cell[1], 1.2) + (widest(columns) if upright else 0.2) + 0.7
    axes = page.start(width, height).add_subplot()
    style = {"size": POINTS, **text.PLAIN}
    axes.set_xticks(range(len(columns)), columns, rotation=90 * upright, **style)
    axes.set_yticks(range(len(rows)), rows, **style)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return axes


def paint(axes: Axes, values: np.ndarray, **options: Any) -> Any:
    """Fill the cells of `grid_axes`, with gaps between them."""
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[1::-1])
    mesh = axes.pcolormesh(*edges, values, edgecolors="white", linewidth=0.8, **options)
    axes.invert_yaxis()
    return mesh


def free_label(
    axes: Axes, name: str, spot: np.ndarray, taken: list[np.ndarray], inches: np.ndarray
) -> None:
    """Name a point, at the nearest place that no box in `taken` has. `inches` is per data unit."""
    half = np.array([text.inches(name, POINTS) / 2 + 0.02, 0.08])
    ways = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (0.7, 1), (-0.7, 1), (0.7, -1), (-0.7, -1)])
    shifts = np.vstack([ways * (half + 0.08 + 0.16 * ring) for ring in range(6)])
    centres, boxes = spot * inches + shifts, np.array(taken)
    overlaps = np.maximum(half + boxes[:, 2:] - np.abs(centres[:, None] - boxes[:, :2]), 0)
    limits = np.array([axes.get_xlim(), axes.get_ylim()]).T * inches
    outside = np.maximum(np.maximum(limits[0] - centres + half, centres + half - limits[1]), 0)
    best = int((overlaps.prod(axis=2).sum(axis=1) + outside.sum(axis=1)).argmin())
    taken.append(np.r_[centres[best], half])
    leader = {"arrowstyle": "-", "color": FAINT, "linewidth": 0.6, "shrinkA": 0, "shrinkB": 5}
    axes.annotate(
        name,
        tuple(spot),
        tuple(72 * shifts[best]),
        textcoords="offset points",
        ha="center",
        va="center",
        size=POINTS,
        bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.6},
        arrowprops=leader if best >= len(ways) else None,
        zorder=5,
        **text.PLAIN,
    )
