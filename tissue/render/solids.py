"""Views of 3D tissues and of tubes: where each cell is, as the eye sees it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from tissue import checks

if TYPE_CHECKING:
    from tissue.lattice import Lattice

View = Literal["tube", "cut"] | tuple[float, float] | None

USUAL_ANGLES = 30.0, 25.0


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
