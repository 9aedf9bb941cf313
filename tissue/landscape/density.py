"""The paper's comparison by eye: the density of cells on the axes of the two fates."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import LogNorm

from tissue.landscape.course import fate_table
from tissue.render import text
from tissue.render.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

_MOST_COLUMNS, _INCHES = 4, 3.2


def densities(
    samples: Any,
    path: str | Path | None = None,
    *,
    progenitor: str | None = None,
    fates: Sequence[str] | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw where cells lie on the axes of two fates, with one scale for all panels.

    Parameters
    ----------
    samples
        Coordinates as `classify` takes them, or several by name, as in
        ``{"data": scores, "simulation": snapshots(...)}``.
    progenitor, fates
        As in `classify`. The first sample settles what they leave open.
    path, figure, title, overwrite
        As in `tissue.render.snapshot`.
    """
    page, clouds = Page(path, figure, title, overwrite), {}
    for name, data in (samples if isinstance(samples, Mapping) else {"": samples}).items():
        table = fate_table(data, progenitor, fates)
        if table.empty:
            raise ValueError(f"the sample {name!r} has no cells; leave it out")
        progenitor, *fates = table.columns
        clouds[name] = table[fates].to_numpy()
    if not clouds or fates is None:
        raise ValueError("samples is empty; give at least one table of coordinates")
    ends = np.array([np.quantile(x, [0.001, 0.999]) for x in clouds.values()])
    margin = 0.06 * (np.ptp(ends) or 1)
    low, high = ends.min() - margin, ends.max() + margin
    n_bins = int(np.clip(min(map(len, clouds.values())) ** 0.5, 20, 50))

    rows = math.ceil(len(clouds) / _MOST_COLUMNS)
    columns = math.ceil(len(clouds) / rows)
    canvas, panels, meshes = page.start(_INCHES * columns + 1.1, (_INCHES + 0.4) * rows), [], []
    for place, (name, points) in enumerate(clouds.items(), 1):
        axes = canvas.add_subplot(rows, columns, place, aspect=1)
        axes.spines[["top", "right"]].set_visible(False)
        axes.axline((0, 0), slope=1, color="0.8", linewidth=0.8, linestyle=(0, (4, 3)), zorder=0)
        style: dict[str, Any] = {"cmap": "magma_r", "linewidths": 0.2, "edgecolors": "face"}
        mesh = axes.hexbin(*points.T, gridsize=n_bins, extent=(low, high) * 2, mincnt=1, **style)
        mesh.set_array(np.asarray(mesh.get_array()) / len(points))
        axes.set(xlim=(low, high), ylim=(low, high))
        axes.locator_params(nbins=5)
        axes.set_xlabel(str(fates[0]), **text.PLAIN)
        axes.set_ylabel(str(fates[1]), **text.PLAIN)
        axes.set_title(f"{name}\n{len(points):,} cells".strip(), size=10, **text.PLAIN)
        panels.append(axes)
        meshes.append(mesh)
    # Below one cell, so that a lone cell is not as pale as the page.
    least = 0.6 / max(map(len, clouds.values()))
    norm = LogNorm(least, max(np.max(np.asarray(x.get_array())) for x in meshes))
    for mesh in meshes:
        mesh.set_norm(norm)
    key = canvas.colorbar(meshes[0], ax=panels, shrink=0.7 / rows, label="share of cells")
    key.ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    key.ax.minorticks_off()
    return page.finish()
