"""A potential as a lit surface, seen from the front and above.

Rows of a flat mesh are painted from back to front, which is several times quicker than 3D axes.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import LightSource, LinearSegmentedColormap
from matplotlib.patheffects import withStroke

from tissue.landscape.equilibria import Terrain
from tissue.render import text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GROUND = LinearSegmentedColormap.from_list("ground", ["#7E97AD", "#C9D5DE", "#F7F5F0"])
HALO = [withStroke(linewidth=2.5, foreground="white")]
VIEW = 0.85  # how far pictures reach, in widths and heights of the fates' triangle from its middle
_MESH, _DEPTH, _RISE, _SKEW = 72, 0.62, 0.42, 0.12


class Relief:
    """Draws in `axes`, and again whenever the signals change."""

    def __init__(self, axes: Axes, terrain: Terrain) -> None:
        self._axes, self._terrain, self._height = axes, terrain, terrain.derivatives(())
        # Cells roll toward the viewer, wherever the potential has its progenitor.
        self._back = 1 if terrain.corners[0, 1] >= terrain.corners[1:, 1].mean() else -1
        ticks = np.linspace(-VIEW, VIEW, _MESH + 1)
        self._grid = np.stack(np.meshgrid(ticks, -self._back * ticks), axis=-1)
        shares = np.array([(i, j, 12 - i - j) for i in range(13) for j in range(13 - i)]) / 12
        self._triangle = shares @ terrain.corners
        self._signals: Mapping[str, Any] | None = None
        self._drawn: list[Any] = []
        reach = 1.02 * VIEW
        axes.set(xlim=np.array([-1, 1]) * reach * (1 + _SKEW), aspect=1)
        axes.set_ylim(-reach * _DEPTH, reach * _DEPTH + _RISE)
        axes.set_axis_off()

    def tilt(self, signals: Mapping[str, Any], names: tuple[str, ...]) -> bool:
        """Draw the surface, with the fates' names. False if it is as it was."""
        if signals == self._signals:
            return False
        self._signals = signals
        levels = self._levels(self._triangle)
        self._low, self._range = np.nanmin(levels), np.nanmax(levels) - np.nanmin(levels)
        heights = self._heights(self._grid)
        light = LightSource(300, 50).hillshade(heights, _RISE * _MESH / (2 * VIEW), fraction=1)
        colors = GROUND(heights[:-1, :-1] * 1.1)[..., :3] * (0.72 + 0.28 * light[:-1, :-1, None])
        for artist in self._drawn:
            artist.remove()
        x, y = np.moveaxis(self._seen(self._grid), -1, 0)
        edges = 0.9 * colors.reshape(-1, 3)
        self._drawn = [self._axes.pcolormesh(x, y, colors, edgecolors=edges, linewidth=0.4)]
        for name, corner, shift in zip(names, self._terrain.corners, (14, -16, -16), strict=True):
            style = {"textcoords": "offset points", "ha": "center", "va": "center", **text.PLAIN}
            spot = tuple(self._seen(corner))
            self._drawn += [self._axes.annotate(name, spot, (0, shift), path_effects=HALO, **style)]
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
