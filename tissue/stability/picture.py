"""The picture of an analysis: growth rates, and the fastest mode on the cells."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from tissue.render.page import Page
from tissue.render.snapshots import snapshot
from tissue.simulation import Tissue
from tissue.stability.probe import Idle

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

    from tissue.stability.analysis import Stability

_GROWS, _FADES = "#B2182B", "#2166AC"


def draw(
    result: Stability,
    path: str | Path | None,
    figure: Figure | SubFigure | None,
    title: str | None,
    overwrite: bool,
) -> Figure:
    note = "" if result.is_uniform or result.kind == "stable" else " (no uniform state)"
    page = Page(path, figure, result.verdict + note if title is None else title, overwrite)
    left, right = page.start(9.5, 3.8).subfigures(1, 2, squeeze=False)[0]
    _draw_rates(left.add_subplot(), result)

    gene = result.mode.abs().max().idxmax()
    name = f"change in {gene}"
    cells = Tissue(result.lattice, Idle("mode", [name]), initial=result.mode[[gene]].to_numpy())
    snapshot(cells.run(0), color=name, figure=right, limits=(-1, 1), colormap="RdBu_r")
    for label in right.axes[0].texts:  # in place of the time
        label.set_text("slowest mode to fade" if result.kind == "stable" else "fastest mode")
    return page.finish()


def _draw_rates(axes: Axes, result: Stability) -> None:
    axes.axhline(0, color="0.6", linewidth=0.8)
    if result.dispersion is not None:
        axes.plot(result.dispersion.index, result.dispersion, color="0.6", linewidth=1)
    places, rates = result.modes["graph_eigenvalue"], result.modes["rate"]
    axes.scatter(places, rates, 12, [_GROWS if x > 0 else _FADES for x in rates], zorder=2)
    axes.scatter(places[0], rates[0], 110, "none", edgecolors="black", zorder=3)
    axes.set(
        xlabel="graph eigenvalue (fine patterns left, coarse ones right)", ylabel="growth rate"
    )
    axes.spines[["top", "right"]].set_visible(False)
