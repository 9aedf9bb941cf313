"""Snapshots: the cells at one time or several."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.transforms import Affine2D

from tissue.render import keys, raster, text
from tissue.render.coloring import Limits, colorings, with_white
from tissue.render.geometry import Shapes
from tissue.render.page import DPI, KEY_INCHES, Page
from tissue.render.scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure, SubFigure

    from tissue.recording import Recording
    from tissue.render.palettes import Palette
    from tissue.render.solids import View

# Beyond this many cells, a panel is an image: polygons would make slow, huge PDF and SVG files.
MAX_POLYGONS = 20_000
MAX_TIMES_ACROSS, MAX_COLORS_ACROSS = 6, 3
LARGEST_CELL_INCHES = 1.2


def snapshot(
    recording: Recording,
    path: str | Path | None = None,
    *,
    time: float | Iterable[float] | None = None,
    color: str | Iterable[str] = "fate",
    figure: Figure | SubFigure | None = None,
    view: View = None,
    title: str | None = None,
    palette: Palette | None = None,
    limits: Limits | None = None,
    colormap: str | Colormap = "viridis",
    overwrite: bool = False,
) -> Figure:
    """Draw the cells at one time or several.

    Parameters
    ----------
    path
        A name ending in ``.png``, ``.pdf`` or ``.svg``, or None to save nothing.
    time
        The nearest frame is drawn, by default the last. A list gives one panel each.
    color
        ``"fate"``, a variable or a gene. A list gives each its own panels and key.
    figure
        An empty matplotlib Figure or SubFigure to draw in.
    limits
        As in `movie`, but by default the range over the times that are drawn.
    view, title, palette, colormap, overwrite
        As in `movie`.

    Returns
    -------
    matplotlib.figure.Figure
        The whole figure, even if a SubFigure was given.
    """
    blocks = colorings(recording, color, palette, limits, colormap)
    times = list(time) if isinstance(time, Iterable) and not isinstance(time, str) else [time]
    if not times:
        raise ValueError("time is empty; give at least one, or leave it out for the last frame")
    shown = [recording.frame_at(each) for each in times]  # type: ignore[arg-type]
    page = Page(path, figure, title, overwrite)

    for block in blocks:
        for frame in shown:
            block.survey(block.read(frame))
    scene = Scene(recording, view, shown)
    shapes = scene.shapes
    offsets = _offsets(shapes, len(shown))
    extent = np.ptp(offsets, axis=0) + shapes.size
    side_by_side = len(shown) == 1 and not shapes.is_strip
    rows, columns = _wrapped(len(blocks), MAX_COLORS_ACROSS if side_by_side else 1)

    panel = 6.5 if shapes.is_strip else max(2.0, 5 / math.sqrt(len(shown) * len(blocks)))
    width, height = extent * min(panel / shapes.size.max(), LARGEST_CELL_INCHES / shapes.spacing)
    width = max(width, 1.0)
    key_width, key_height = keys.side_key_inches(blocks)
    label_width, label_height = (0.8, 0.15) if shapes.is_strip else (0.1, 0.35)
    canvas = page.start(
        columns * (width + key_width + label_width),
        rows * (max(height, key_height) + label_height),
    )
    grid = canvas.add_gridspec(rows, 2 * columns, width_ratios=[width, KEY_INCHES] * columns)

    # The layout is not settled yet, so this is only about right, which will do for line widths.
    room = np.array(canvas.bbox.size) / canvas.dpi / [columns, rows]
    inches_per_unit = 0.85 * (room / extent).min()
    scale = DPI * inches_per_unit
    tiny = shapes.spacing * scale < raster.SMALLEST_POLYGON
    raster_of = cache(partial(raster.rasterize, scale=scale))
    drawn = [scene.shapes_at(frame) for frame in shown]
    border = raster.border_width(shapes.spacing * inches_per_unit * 72, 0.15)

    for place, block in enumerate(blocks):
        row, column = divmod(place, columns)
        # All times share one Axes: the spacing is then exact, and the layout has little to solve.
        axes = canvas.add_subplot(grid[row, 2 * column])
        for frame, cells, offset in zip(shown, drawn, offsets, strict=True):
            (codes,) = scene.codes(block, slice(frame, frame + 1))
            if tiny or len(cells.centers) > MAX_POLYGONS or cells.depths is not None:
                pixels = raster_of(cells)
                _draw_image(axes, cells, offset, pixels.paint(pixels.tints(block.colors), codes))
            else:
                _draw_polygons(axes, cells, offset, with_white(block.colors)[codes], border)
        _label_times(axes, shapes, offsets, text.clock(recording.times[shown]))
        low = shapes.corner + offsets.min(axis=0)
        axes.set(xlim=(low[0], low[0] + extent[0]), ylim=(low[1], low[1] + extent[1]), aspect=1)
        axes.set_axis_off()
        keys.side_key(canvas.add_subplot(grid[row, 2 * column + 1]), block)
    return page.finish()


def _wrapped(count: int, most_across: int) -> tuple[int, int]:
    """Rows and columns for panels, with the rows about equally full."""
    rows = math.ceil(count / most_across)
    return rows, math.ceil(count / rows)


def _offsets(shapes: Shapes, count: int) -> np.ndarray:
    """Panels × 2: how far each copy of the tissue is moved, in reading order."""
    width, height = shapes.size
    _, across = _wrapped(count, 1 if shapes.is_strip else MAX_TIMES_ACROSS)
    rows, columns = np.divmod(np.arange(count), across)
    if shapes.is_strip:
        return np.column_stack([columns, -rows * (height + width / 80)])
    longest = max(width, height)
    pitch = max(width + 0.07 * longest, 0.45 * longest)
    return np.column_stack([columns * pitch, -rows * (height + 0.2 * longest)])


def _draw_polygons(
    axes: Axes, shapes: Shapes, offset: np.ndarray, colors: np.ndarray, border: float
) -> None:
    cells = PolyCollection(
        shapes.polygons,  # type: ignore[arg-type]
        facecolors=colors / 255,
        edgecolors="white",
        linewidths=border,
        transform=Affine2D().translate(*offset) + axes.transData,
        snap=False,
        in_layout=False,
    )
    axes.add_collection(cells, autolim=False)


def _draw_image(axes: Axes, shapes: Shapes, offset: np.ndarray, image: np.ndarray) -> None:
    left, bottom = shapes.corner + offset
    extent = left, left + shapes.size[0], bottom, bottom + shapes.size[1]
    # matplotlib would add the alpha channel itself, but in a way that takes twice the memory.
    opaque = np.insert(image, 3, 255, axis=2)
    axes.imshow(opaque, extent=extent, origin="upper", interpolation="none")


def _label_times(axes: Axes, shapes: Shapes, offsets: np.ndarray, labels: Sequence[str]) -> None:
    if shapes.is_strip:
        anchor, shift, across, up = (0.0, 0.5), (-5, 0), "right", "center"
    else:
        anchor, shift, across, up = (0.5, 1.0), (0, 4), "center", "bottom"
    for offset, label in zip(offsets, labels, strict=True):
        x, y = shapes.corner + offset + shapes.size * anchor
        axes.annotate(
            label,
            (x, y),
            shift,
            textcoords="offset points",
            ha=across,
            va=up,
            annotation_clip=False,
        )
