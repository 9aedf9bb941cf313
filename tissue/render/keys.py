"""Legends and colour bars."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from tissue.render import text
from tissue.render.coloring import MAX_ENTRIES, ByFate, ByLevel, Coloring

Entries = Sequence[tuple[str, np.ndarray]]

MAX_ROWS = 12


def shortened(entries: Entries) -> Entries:
    """No more entries than a reader can use."""
    if len(entries) <= MAX_ENTRIES:
        return entries
    kept = entries[: MAX_ENTRIES - 1]
    return [*kept, (f"and {len(entries) - len(kept)} more", np.full(3, 255))]


def legend_inches(entries: Entries, points: float, columns: int) -> float:
    """The width of a legend."""
    widths = [text.inches(name, points) + 2.8 * points / 72 for name, _ in shortened(entries)]
    return sum(each.max(initial=0) for each in np.array_split(widths, columns)) - 1.3 * points / 72


def legend_shape(entries: Entries, points: float, width: float) -> tuple[int, int]:
    """The rows and columns of the flattest legend that fits a width in inches."""
    count = len(shortened(entries))
    for rows in range(1, count):
        columns = math.ceil(count / rows)
        if legend_inches(entries, points, columns) <= width:
            return rows, columns
    return count, 1


def legend(axes: Axes, entries: Entries, **placement: Any) -> None:
    entries = shortened(entries)
    drawn = axes.legend(
        [Patch(facecolor=tuple(color / 255), linewidth=0) for _, color in entries],
        # matplotlib may drop a label that starts with an underscore, so the names go in later.
        ["name"] * len(entries),
        frameon=False,
        handlelength=1,
        handleheight=1,
        handletextpad=0.5,
        columnspacing=1.3,
        borderpad=0,
        borderaxespad=0,
        **placement,
    )
    for label, (name, _) in zip(drawn.get_texts(), entries, strict=True):
        label.set(text=name, **text.PLAIN)


def color_bar(axes: Axes, coloring: ByLevel, orientation: Any) -> Colorbar:
    scale = ScalarMappable(Normalize(*coloring.limits), coloring.colormap)
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3)
    bar = Colorbar(axes, scale, orientation=orientation, ticks=ticks)
    bar.outline.set_visible(False)  # type: ignore[operator]
    bar.set_label(coloring.name, **text.PLAIN)
    return bar


def side_legend(axes: Axes, entries: Entries) -> None:
    """Fill narrow axes with a legend that spills to the right, where the layout makes room."""
    axes.set_axis_off()
    legend(axes, entries, loc="center left", ncols=_side_columns(entries))


def side_key(axes: Axes, coloring: Coloring) -> None:
    if isinstance(coloring, ByFate):
        side_legend(axes, coloring.entries)
    else:
        axes.set_axis_off()
        color_bar(axes.inset_axes((0, 0.1, 1, 0.8)), coloring, "vertical")


def side_legend_inches(entries: Entries) -> tuple[float, float]:
    """About the width and height that `side_legend` takes."""
    columns = _side_columns(entries)
    rows = math.ceil(len(shortened(entries)) / columns)
    return legend_inches(entries, 10, columns) + 0.2, 0.23 * rows


def side_key_inches(colorings: Sequence[Coloring]) -> tuple[float, float]:
    """About the width and height that the largest `side_key` takes."""
    sizes = [
        side_legend_inches(each.entries)
        if isinstance(each, ByFate)
        else (0.9, max(0.9, text.inches(each.name, 10)))
        for each in colorings
    ]
    return max(width for width, _ in sizes), max(height for _, height in sizes)


def _side_columns(entries: Entries) -> int:
    return math.ceil(len(shortened(entries)) / MAX_ROWS) or 1
