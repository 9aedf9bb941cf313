"""Kymographs: a row of cells against time."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.image import PcolorImage
from matplotlib.ticker import MaxNLocator

from tissue import frames
from tissue.render import keys, placement, text
from tissue.render.coloring import Limits, colorings
from tissue.render.geometry import shapes_of
from tissue.render.page import KEY_INCHES, Page

if TYPE_CHECKING:
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure, SubFigure

    from tissue.lattice import Lattice
    from tissue.recording import Recording
    from tissue.render.palettes import Palette

# More than a figure has pixels for. Beyond these, cells and frames are taken at even steps.
MAX_CELLS, MAX_FRAMES = 1000, 2000


def kymograph(
    recording: Recording,
    path: str | Path | None = None,
    *,
    color: str | Iterable[str] = "fate",
    nodes: Iterable[Hashable] | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    palette: Palette | None = None,
    limits: Limits | None = None,
    colormap: str | Colormap = "viridis",
    overwrite: bool = False,
) -> Figure:
    """Draw a row of cells against time.

    Parameters
    ----------
    nodes
        The cells, from bottom to top. By default a whole chain or ring, a row through the middle
        of a sheet, or all the cells of a graph without positions.
    limits
        As in `movie`, but by default the range over the cells that are drawn.
    path, color, figure, title, palette, colormap, overwrite
        As in `snapshot`.
    """
    panels = colorings(recording, color, palette, limits, colormap)
    lattice = recording.lattice
    chosen = None if nodes is None else frames.cells_at(lattice, nodes)
    page = Page(path, figure, title, overwrite)

    cells = _usual_row(lattice) if chosen is None else chosen
    cells = cells[:: math.ceil(len(cells) / MAX_CELLS)]
    step = math.ceil(len(recording) / MAX_FRAMES)
    images = []
    for panel in panels:
        values = np.vstack([panel.read(each)[:, cells] for each in frames.batches(recording, step)])
        panel.survey(values)
        images.append(panel.colors[panel.codes(values).T])
        if recording.census:
            images[-1][recording.fate_codes[::step, cells].T < 0] = 255

    key_width, key_height = keys.side_key_inches(panels)
    height = max(key_height, min(0.8 + 0.2 * len(cells), 3.2 if len(panels) == 1 else 2.0))
    canvas = page.start(6.6 + key_width, len(panels) * height + 0.6)
    grid = canvas.add_gridspec(len(panels), 2, width_ratios=[6, KEY_INCHES])
    time_edges = _edges(recording.times[::step], recording.times[-1])
    cell_edges = np.arange(len(cells) + 1) - 0.5
    rounded = MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(0, len(cells))
    ticks = [int(tick) for tick in rounded if 0 <= tick < len(cells)]
    for row, (panel, image) in enumerate(zip(panels, images, strict=True)):
        axes = canvas.add_subplot(grid[row, 0])
        box = time_edges[0], time_edges[-1], cell_edges[0], cell_edges[-1]
        axes.add_image(PcolorImage(axes, time_edges, cell_edges, image, extent=box))
        axes.set(xlim=box[:2], ylim=box[2:], ylabel="node")
        axes.set_yticks(ticks, [str(lattice.nodes[cells[tick]]) for tick in ticks], **text.PLAIN)
        axes.spines[:].set_visible(False)
        axes.tick_params(labelbottom=row == len(panels) - 1)
        keys.side_key(canvas.add_subplot(grid[row, 1]), panel)
    axes.set_xlabel("time")
    return page.finish()


def _usual_row(lattice: Lattice) -> np.ndarray:
    if lattice.positions is None or placement.is_thread(lattice):
        return np.arange(len(lattice))
    x, rest = lattice.positions[:, 0], lattice.positions[:, 1:3]
    middle = (rest.min(axis=0) + rest.max(axis=0)) / 2
    level = rest[np.linalg.norm(rest - middle, axis=1).argmin()]
    # Scattered cells are in the row if they are about as near to it as to each other.
    row = np.flatnonzero(np.linalg.norm(rest - level, axis=1) < 0.6 * shapes_of(lattice).spacing)
    return row[np.argsort(x[row], kind="stable")]


def _edges(times: np.ndarray, end: float) -> np.ndarray:
    """Each frame fills the time to which it is the nearest."""
    if times[0] == end:
        return np.linspace(end - 0.5, end + 0.5, len(times) + 1)
    return np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, [end]])
