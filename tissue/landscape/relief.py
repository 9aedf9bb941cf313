"""A potential as a lit surface, seen from the front and above.

Rows of a flat mesh are painted from back to front, which is several times quicker than 3D axes.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import LightSource, LinearSegmentedColormap

from tissue.landscape.equilibria import Terrain
from tissue.render import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GROUND = LinearSegmentedColormap.from_list("ground", ["#7E97AD", "#C9D5DE", "#F7F5F0"])
VIEW = 0.85  # how far pictures reach, in widths and heights of the fates' triangle from its middle
_FRONT = 0.6  # the surface is cut off just before the fates, since a wall there would hide them
_MESH, _DEPTH, _RISE, _SKEW = 64, 0.62, 0.45, 0.1


class Relief:
    """Draws in `axes`, and again whenever the signals change."""

    def __init__(self, axes: Axes, terrain: Terrain, names: tuple[str, ...]) -> None:
        self._axes, self._terrain, self._height = axes, terrain, terrain.derivatives(())
        # Cells roll toward the viewer, wherever the potential has its progenitor.
        self._back = 1 if terrain.corners[0, 1] >= terrain.corners[1:, 1].mean() else -1
        ticks = np.linspace(-VIEW, VIEW, _MESH + 1)
        rows = self._back * np.linspace(VIEW, -_FRONT, _MESH + 1)
        self._grid = np.stack(np.meshgrid(ticks, rows), axis=-1)
        shares = np.array([(i, j, 12 - i - j) for i in range(13) for j in range(13 - i)]) / 12
        self._triangle = shares @ terrain.corners
        self._signals: Mapping[str, Any] | None = None
        self._mesh: Any = None
        bottom, top = -_FRONT * _DEPTH - 0.02, VIEW * _DEPTH + _RISE + 0.05
        axes.set(xlim=np.array([-1.02, 1.02]) * VIEW * (1 + _SKEW), aspect=1)
        axes.set_ylim(bottom - 0.05, top + 0.05)
        axes.set_axis_off()
        # Names stand outside the surface, where they neither move nor cover cells.
        self._names = [
            axes.annotate(
                name,
                (0, 0),
                (x + _SKEW * self._back * y, top if self._back * y > 0 else bottom),
                ha="center",
                va="center",
                arrowprops={"arrowstyle": "-", "color": "0.35", "linewidth": 0.6, "shrinkB": 7},
                zorder=1.5,
                **text.PLAIN,
            )
            for name, (x, y) in zip(names, terrain.corners, strict=True)
        ]

    def tilt(self, signals: Mapping[str, Any]) -> bool:
        """Draw the surface. False if it is as it was."""
        if signals == self._signals:
            return False
        self._signals = signals
        levels = self._levels(self._triangle)
        self._low, self._range = np.nanmin(levels), np.nanmax(levels) - np.nanmin(levels)
        heights = self._heights(self._grid)
        light = LightSource(300, 50).hillshade(heights, _RISE * _MESH / (2 * VIEW), fraction=1)
        colors = GROUND(heights[:-1, :-1] * 1.1)[..., :3] * (0.72 + 0.28 * light[:-1, :-1, None])
        if self._mesh:
            self._mesh.remove()
        x, y = np.moveaxis(self._seen(self._grid), -1, 0)
        edges = 0.93 * colors.reshape(-1, 3)
        self._mesh = self._axes.pcolormesh(x, y, colors, edgecolors=edges, linewidth=0.4)
        for name, spot in zip(self._names, self._seen(self._terrain.corners), strict=True):
            name.xy = tuple(spot)
        return True

    def seen(self, places: np.ndarray) -> np.ndarray:
        """From (X, Y) to the point of the picture that is on the surface there."""
        return self._seen(self._terrain.scaled(places))

    def _levels(self, points: np.ndarray) -> np.ndarray:
        return self._height(points[..., 0], points[..., 1], self._signals)[0]

    def _heights(self, points: np.ndarray) -> np.ndarray:
        """From 0 to 1. Walls level off, or they would hide the valleys."""
        levels = np.nan_to_num((self._levels(points) - self._low) / self._range, nan=np.inf)
        return (np.tanh(0.8 * levels - 0.3) + 0.5).clip(0) / 1.5

    def _seen(self, points: np.ndarray) -> np.ndarray:
        x, back = points[..., 0], self._back * points[..., 1]
        return np.stack([x + _SKEW * back, _DEPTH * back + _RISE * self._heights(points)], axis=-1)


def caption(signals: Mapping[str, Any]) -> str:
    return ",  ".join(f"{name} = {value:.3g}" for name, value in signals.items())
