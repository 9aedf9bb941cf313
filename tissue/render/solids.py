"""Tissues in three dimensions: opaque balls, seen from outside and lit from the upper left."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from tissue import checks
from tissue.engine.compiling import cached

if TYPE_CHECKING:
    from tissue.lattice import Lattice

View = Literal["tube", "cut"] | tuple[float, float] | None

USUAL_ANGLES = 30.0, 25.0
LIGHT = np.array([-0.35, 0.45, 0.82])
# A pixel's tone runs from DARKEST, where -1 is black, through the cell's own colour at 0 to white.
DARKEST = -0.7
FINE = 2  # samples along each side of a pixel


def checked(view: View) -> View:
    if isinstance(view, str):
        checks.require_known("view", [view], ["tube", "cut"])
    elif view is not None:
        if np.shape(view) != (2,):
            raise ValueError(f"view must be 'tube', 'cut' or (azimuth, elevation), not {view!r}")
        return checks.number("the azimuth", view[0]), checks.number("the elevation", view[1])
    return view


def is_solid(lattice: Lattice) -> bool:
    places = lattice.positions
    return places is not None and places.shape[1] > 2 and bool(np.ptp(places[:, 2]))


def seen(lattice: Lattice, view: View) -> np.ndarray:
    """Cells × (right, up, toward the eye). The last is -inf for a cell that is cut away."""
    if view == "tube":
        points = _rolled(lattice)
    elif lattice.positions is not None and lattice.positions.shape[1] > 2:
        points = lattice.positions[:, :3]
    else:
        raise ValueError(f"view={view!r} is for cells with three coordinates, and these have none")
    turn, rise = np.radians(view if isinstance(view, tuple) else USUAL_ANGLES)
    right = np.array([np.cos(turn), np.sin(turn), 0])
    eye = np.array([np.sin(turn) * np.cos(rise), -np.cos(turn) * np.cos(rise), np.sin(rise)])
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    result = points @ np.column_stack([right, np.cross(eye, right), eye])
    if view == "cut":
        result[(points * eye > 0).all(axis=1), 2] = -np.inf
    return result


def spacing(points: np.ndarray) -> float:
    """The usual distance to a third-nearest neighbour, among the cells that are not cut away."""
    from scipy.spatial import KDTree

    points = points[np.isfinite(points[:, 2])]
    sample, rank = points[:: len(points) // 2000 + 1], min(4, len(points))
    return float(np.median(KDTree(points, balanced_tree=False).query(sample, k=[rank])[0])) or 1.0


def _rolled(lattice: Lattice) -> np.ndarray:
    """A sheet's cells on a cylinder along x, on which its joined edges meet."""
    if lattice.positions is not None and lattice.outline is not None:
        listeners = np.repeat(np.arange(len(lattice)), np.diff(lattice.starts))
        for around, along in lattice.positions.T, lattice.positions.T[::-1]:
            steps = np.abs(around[listeners] - around[lattice.sources])
            if steps.max(initial=0) > 1.5:
                # A contact across the seam is a whole turn, less one ordinary step.
                girth = steps.max() + steps[(steps > 0) & (steps < 1.5)].min()
                angles, radius = 2 * np.pi * around / girth, girth / (2 * np.pi)
                return np.column_stack([along, radius * np.sin(angles), radius * np.cos(angles)])
    raise ValueError("view='tube' needs a square or hexagonal sheet made with periodic='tube'")


def shaded(
    balls: np.ndarray, radius: float, width: int, height: int
) -> tuple[np.ndarray, np.ndarray]:
    """Height × width: the nearest of balls that are given in pixels, or -1, and the tone there."""
    from scipy import ndimage

    balls, radius = balls * FINE, max(radius * FINE, 1.0)
    cells, depth, light = _nearest_balls(balls, radius, width * FINE, height * FINE, LIGHT)
    covered = cells >= 0
    back, front = np.quantile(depth[covered], [0, 1])
    depth[~covered] = back
    # What lies deeper than its surroundings is in their shadow, as in creases and in a lumen.
    around = ndimage.uniform_filter(depth, int(3 * radius) | 1)
    shadow = np.clip((around - depth) / (2 * radius), 0, 1)
    fog = (front - depth) / max(front - back, 8 * radius)
    tone = np.maximum((0.45 + 0.7 * light) * (1 - 0.35 * fog) * (1 - 0.6 * shadow) - 1, DARKEST)
    tone[~covered] = 1

    def samples(array: np.ndarray) -> np.ndarray:
        return np.array([array[i::FINE, j::FINE] for i in range(FINE) for j in range(FINE)])[
            :, ::-1
        ]

    nearest = np.take_along_axis(samples(cells), samples(depth + covered).argmax(axis=0)[None], 0)
    return nearest[0], samples(tone).mean(axis=0)


@cached()
def _nearest_balls(
    balls: np.ndarray, radius: float, width: int, height: int, lamp: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells = np.full((height, width), -1, dtype=np.int32)
    depth = np.full((height, width), -np.inf, dtype=np.float32)
    light = np.zeros((height, width), dtype=np.float32)
    for cell in range(len(balls)):
        x, y, z = balls[cell, 0], balls[cell, 1], balls[cell, 2]
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, height)):
            for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, width)):
                u, v = (column + 0.5 - x) / radius, (row + 0.5 - y) / radius
                if u * u + v * v < 1:
                    w = np.sqrt(1 - u * u - v * v)
                    if z + w * radius > depth[row, column]:
                        cells[row, column], depth[row, column] = cell, z + w * radius
                        light[row, column] = max(u * lamp[0] + v * lamp[1] + w * lamp[2], 0.0)
    return cells, depth, light
