"""Pictures of a landscape.

`potential` is a name, a `Potential` or a `Landscape`, and `signals` maps names to numbers. `path`,
`figure`, `title` and `overwrite` are as in `tissue.render.snapshot`.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.transforms import offset_copy

from tissue.landscape import simplex
from tissue.landscape.equilibria import PotentialLike, Terrain
from tissue.landscape.manifolds import branches
from tissue.landscape.regulator import Landscape
from tissue.landscape.relief import GROUND, VIEW, Relief, caption
from tissue.landscape.tracks import Tracks
from tissue.render import palettes, text
from tissue.render.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

    from tissue.landscape.diagram import Bifurcations
    from tissue.recording import Recording

INK, PATH, FLIP = "#222222", palettes.OKABE_ITO[3], palettes.TOL_MUTED[0]
_ROOM = 0.035  # in a region with less clearance, dots would cover its folds
_HALO = [withStroke(linewidth=3.2, foreground="white")]
_DOT: dict[str, Any] = {"marker": "o", "markersize": 8, "markeredgecolor": INK, "linestyle": ""}
_UNSTABLE: dict[str, dict[str, Any]] = {
    "saddle": {"marker": "X", "color": INK, "markeredgecolor": "white"},
    "repeller": {"color": "white"},
    "degenerate": {"marker": "D", "color": "white", "markersize": 6},
}


def surface(
    potential: PotentialLike,
    path: str | Path | None = None,
    *,
    signals: Mapping[str, float] | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw a potential as a surface, with its attractors. High walls are levelled off."""
    page, terrain = Page(path, figure, title, overwrite), Terrain(potential, signals)
    axes = page.start(6, 4.6).add_subplot()
    relief, points = (
        Relief(axes, terrain, terrain.names),
        terrain.fixed_points().query("kind == 'attractor'"),
    )
    relief.tilt(terrain.signals)
    colors = _colors(terrain, None)
    for name, place in zip(points.index, points[["x", "y"]].to_numpy(), strict=True):
        axes.plot(*relief.seen(place), color=colors.get(name, colors[terrain.between]), **_DOT)
    axes.set_title(caption(terrain.signals), size="medium", **text.PLAIN)
    return page.finish()


def contours(
    potential: PotentialLike,
    path: str | Path | None = None,
    *,
    signals: Mapping[str, float] | None = None,
    recording: Recording | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw a potential's contours, fixed points and unstable manifolds, and recorded paths.

    Contours enclose equal areas, so that shallow basins show beside steep walls. Of a recording,
    up to 30 cells are drawn over its whole time, whatever their signals were.
    """
    page, terrain = Page(path, figure, title, overwrite), Terrain(potential, signals)
    tracks = None if recording is None else Tracks(recording, potential)
    points = terrain.fixed_points()
    places = points[["x", "y"]].to_numpy()
    scaled = terrain.scaled(places)
    low, high = np.min([*scaled - 0.15, [-VIEW] * 2], 0), np.max([*scaled + 0.15, [VIEW] * 2], 0)
    x, y = np.meshgrid(*terrain.unscaled(np.linspace(low, high, 200)).T)
    heights = np.ma.masked_invalid(terrain.potential(x, y, **terrain.signals))
    levels = np.unique(np.quantile(heights.compressed(), np.linspace(0, 1, 22) ** 1.3))

    axes = page.start(5.2, 5.8).add_subplot(xlabel="X", ylabel="Y", box_aspect=1, anchor="N")
    axes.contourf(x, y, heights, levels, colors=GROUND(np.linspace(0.1, 1, len(levels))))
    axes.contour(x, y, heights, levels, colors="white", linewidths=0.4, linestyles="solid")
    axes.autoscale(False)
    for branch in branches(terrain, points):
        axes.plot(*branch.path.T, color=INK, linewidth=1, label="unstable manifold")
    if tracks:
        _paths(axes, tracks.places(tracks.sample()), "path")
    colors = _colors(terrain, tracks)
    shown = dict(zip(terrain.names, tracks.names if tracks else terrain.names, strict=True))
    for name, kind, place in zip(points.index, points.kind, places, strict=True):
        own = name if name in colors else terrain.between
        style = {"color": colors[own], "label": shown.get(own, own)}
        style |= {} if kind == "attractor" else _UNSTABLE[kind] | {"label": kind}
        axes.plot(*place, zorder=4, **_DOT | style)
    axes.set_title(caption(terrain.signals), size="medium", **text.PLAIN)
    _legend(axes)
    return page.finish()


def simplex_flow(
    landscape: Landscape,
    path: str | Path | None = None,
    *,
    signals: Mapping[str, float] | None = None,
    recording: Recording | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw how a landscape moves cells on the axes of its two fates, and where they rest.

    This is the regulator's own equation without noise, so it depends on beta, gain and metric.
    Of a recording, up to 30 cells are drawn over its whole time.
    """
    page = Page(path, figure, title, overwrite)
    if not isinstance(landscape, Landscape):
        raise TypeError(f"the flow needs a Landscape, with its beta and gain, not {landscape!r}")
    values = Terrain(landscape, signals).signals
    tracks = None if recording is None else Tracks(recording, landscape)
    ticks = np.linspace(0, 1, 101)
    first, second = np.meshgrid(ticks, ticks)
    rates = simplex.flow(landscape, values, first.shape)
    outside = np.broadcast_to(first + second > 1.025, (2, *first.shape))

    axes = page.start(5, 5).add_subplot(aspect=1, xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    axes.spines[["top", "right"]].set_visible(False)
    axes.fill([0, 1, 0], [0, 0, 1], color="0.95", zorder=0)
    look: dict[str, Any] = {"color": GROUND(0), "linewidth": 0.7, "arrowsize": 0.8, "density": 1.1}
    axes.streamplot(ticks, ticks, *np.ma.array(rates(first, second), mask=outside), **look)
    if tracks:
        _paths(axes, tracks.coordinates(tracks.sample())[..., 1:], "path")
    rests = simplex.resting_points(rates, first, second)
    axes.plot(*rests.T, color=INK, zorder=4, label="resting point", **_DOT)
    axes.set_xlabel(landscape.variables[1], **text.PLAIN)
    axes.set_ylabel(landscape.variables[2], **text.PLAIN)
    axes.set_title(caption(values), size="medium", **text.PLAIN)
    axes.legend(*_keys(axes), loc="upper right", frameon=False, fontsize=9)
    return page.finish()


def draw_bifurcations(
    diagram: Bifurcations,
    path: str | Path | None = None,
    *,
    recording: Recording | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw the curves, and each region shaded by its number of attractors, with a dot for each.

    Of a recording, the route of the signals is drawn for up to 30 cells.
    """
    page, terrain = Page(path, figure, title, overwrite), diagram.terrain
    tracks = None if recording is None else Tracks(recording, terrain.source)
    (across, up), (left_right, bottom_top) = diagram.ranges, diagram.ranges.values()
    axes = page.start(5.2, 5.8).add_subplot(
        xlim=left_right, ylim=bottom_top, box_aspect=1, anchor="N"
    )
    most = max(diagram.counts.max(), 4)
    shades = GROUND(1 - 0.8 * (np.arange(most + 1) - 1).clip(0) / (most - 1))
    shades[0] = 1
    look: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    look |= {"extent": (*left_right, *bottom_top), "vmin": -0.5, "vmax": most + 0.5}
    axes.imshow(diagram.counts, ListedColormap(shades), **look)
    for fold in diagram.folds:
        axes.plot(*fold.to_numpy().T[:2], color=INK, linewidth=1.2, label="fold")
    for flip in diagram.flips:
        axes.plot(*flip.to_numpy().T[:2], "--", color=FLIP, lw=1.6, label="flip", zorder=3.5)
    for cusp in diagram.cusps.to_numpy():
        axes.plot(*cusp[:2], "D", color="white", mec=INK, markersize=5, label="cusp", zorder=4)
    if tracks:
        route = [tracks.signal(name, tracks.sample()) for name in diagram.ranges]
        _paths(axes, np.stack(route, axis=-1), "signals")

    present: dict[tuple[float, ...], tuple[str, ...]] = {}
    colors, size = _colors(terrain, tracks), np.ptp([left_right, bottom_top], axis=1)
    for x, y, names, clearance in diagram.regions.to_numpy():
        spot, seen = np.array([x, y]) / size, names in present.values()
        crowded = any((np.abs(spot - other) < (0.1, 0.03)).all() for other in present)
        if crowded or clearance < (_ROOM if seen else _ROOM / 3):
            continue
        present[tuple(spot)] = names
        for place, name in enumerate(names):
            shift = 6.5 * (place - (len(names) - 1) / 2)
            beside = offset_copy(axes.transData, axes.figure, shift, units="points")  # type: ignore[arg-type]
            dot: dict[str, Any] = _DOT | {"markersize": 6, "markeredgewidth": 0.6, "zorder": 5}
            axes.plot(x, y, color=colors[name], transform=beside, **dot)
    shown = [*(tracks.names if tracks else terrain.names), terrain.between]
    keys: list[Any] = [
        Line2D([], [], color=color, label=label, **_DOT)
        for (name, color), label in zip(colors.items(), shown, strict=True)
        if any(name in names for names in present.values())
    ]
    keys += [
        Patch(facecolor=shades[n], edgecolor="0.6", label=f"{n} attractor{'s' * (n != 1)}")
        for n in np.unique(diagram.counts).tolist()
    ]
    axes.set_xlabel(across, **text.PLAIN)
    axes.set_ylabel(up, **text.PLAIN)
    held = {name: x for name, x in terrain.signals.items() if name not in diagram.ranges}
    axes.set_title(caption(held), size="medium", **text.PLAIN)
    _legend(axes, *keys)
    return page.finish()


def _colors(terrain: Terrain, tracks: Tracks | None) -> dict[str, Any]:
    own = tracks.colors if tracks else palettes.distinct(3)
    return dict(zip(terrain.names, own, strict=True)) | {terrain.between: palettes.UNCOMMITTED}


def _paths(axes: Axes, points: np.ndarray, label: str) -> None:
    """Time × cells × 2, each path ending in an arrowhead."""
    few = points.shape[1] <= 3
    look: dict[str, Any] = {"color": PATH, "linewidth": 2 if few else 0.8, "zorder": 3}
    axes.plot(*points.T.swapaxes(1, 2), label=label, path_effects=_HALO * few, **look)
    size = np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1)
    for track in points.swapaxes(0, 1) if few else ():
        # The head stops short of the end, which a marker may cover, and where noise has its way.
        gaps = np.hypot(*((track - track[-1]) / size).T)
        if (far := np.flatnonzero(gaps[:-1] > 0.05)).size:
            tail, tip = track[far[-1]], track[far[-1] + 1]
            head = {"arrowstyle": "-|>", "color": PATH, "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", tip, tail, arrowprops=head | {"mutation_scale": 18}, zorder=3)


def _keys(axes: Axes, *more: Any) -> tuple[list[Any], list[str]]:
    """One handle for each label."""
    own = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    keys = {str(each.get_label()): each for each in (*own, *more)}
    return list(keys.values()), list(keys)


def _legend(axes: Axes, *more: Any) -> None:
    handles, labels = _keys(axes, *more)
    if handles:
        below = offset_copy(axes.transAxes, axes.figure, y=-32, units="points")  # type: ignore[arg-type]
        look: dict[str, Any] = {"ncols": 4, "frameon": False, "fontsize": 9, "columnspacing": 0.9}
        look |= {"handlelength": 1.4, "handletextpad": 0.4}
        place: dict[str, Any] = {"bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        for label in axes.legend(handles, labels, loc="upper center", **place, **look).get_texts():
            label.set(**text.PLAIN)
