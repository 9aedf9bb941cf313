"""The bifurcation diagram of a potential in two of its signals."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from tissue import checks
from tissue.landscape import continuation
from tissue.landscape.equilibria import PotentialLike, Terrain
from tissue.landscape.plane import Flips, Folds, Plane

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLES, _PIXELS = 15, 600


@dataclass(frozen=True, eq=False, repr=False)
class Bifurcations:
    """Where in a rectangle of two signals a potential changes its kind.

    Each table starts with the two signals.

    Attributes
    ----------
    folds
        A table per curve, in order along it, with the ``x`` and ``y`` at which two points meet.
    flips
        Likewise, with the saddle at ``x``, ``y`` that descends to that at ``to_x``, ``to_y``.
    cusps
        The points at which two folds meet.
    regions
        A point well inside each region between folds, and the names of the ``attractors`` there.
        A region has several rows if an attractor slides from one fate to another within it.
        ``clearance`` is the distance to the nearest fold or edge, as a share of the ranges.
    counts
        The number of attractors on a grid of the second signal × the first.
    """

    terrain: Terrain
    ranges: dict[str, tuple[float, float]]
    folds: list[pd.DataFrame]
    flips: list[pd.DataFrame]
    cusps: pd.DataFrame
    regions: pd.DataFrame
    counts: np.ndarray

    def __repr__(self) -> str:
        return (
            f"<Bifurcations of {self.terrain.potential.name} in {' and '.join(self.ranges)}: "
            f"folds {len(self.folds)}, flips {len(self.flips)}, cusps {len(self.cusps)}>"
        )

    def draw(self, path: str | Path | None = None, **options: Any) -> Figure:
        """Draw the diagram; see `tissue.landscape.pictures.draw_bifurcations`."""
        from tissue.landscape.pictures import draw_bifurcations

        return draw_bifurcations(self, path, **options)


def bifurcations(potential: PotentialLike, /, **signals: Any) -> Bifurcations:
    """The folds, flips and cusps of a potential, by continuation.

    Two signals are given as (low, high), the horizontal axis first, and any others as numbers.
    Curves start from a 15 × 15 grid, so one that is small beside the ranges may be missed.

    >>> bifurcations("double_cusp", f=(-0.5, 0.5), k=(-0.5, 1))
    <Bifurcations of double_cusp in f and k: folds 1, flips 0, cusps 1>
    """
    ranges = {name: _range(name, x) for name, x in signals.items() if np.ndim(x)}
    if len(ranges) != 2:
        raise ValueError(
            f"a diagram needs two signals given as (low, high), as in f=(-1, 1), k=(0, 2), but has "
            f"{len(ranges)}"
        )
    terrain = Terrain(potential, signals | {name: sum(x) / 2 for name, x in ranges.items()})
    plane = Plane(terrain, ranges)
    ticks = np.linspace(0.005, 0.995, _SAMPLES)
    spots = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    sampled = plane.search(spots, seeds=20)
    fold, flip = Folds(plane), Flips(plane)
    points = plane.points(spots, sampled)
    folds = continuation.curves(fold, points)
    cusps = np.reshape([point for curve in folds for point in fold.cusps(curve)], (-1, 4))
    if folds:  # flips end on folds, so a short one that the grid misses is found from there
        beside = _beside(folds)
        points = np.r_[points, plane.points(beside, plane.search(beside, seeds=20))]
    saddles = points[terrain.kinds(points[:, :2], plane.signals(points[:, 2:])) == "saddle"]
    flips = [x.points for x in continuation.curves(flip, flip.guesses(saddles))]

    def table(spots: np.ndarray, *places: np.ndarray) -> pd.DataFrame:
        values = np.hstack([plane.values(spots), *map(terrain.unscaled, places)])
        return pd.DataFrame(values, columns=[*ranges, "x", "y", "to_x", "to_y"][: values.shape[1]])

    return Bifurcations(
        terrain,
        ranges,
        [table(x.points[:, 2:], x.points[:, :2]) for x in folds],
        [table(x[:, -2:], *flip.paths(x).T[[0, -1]]) for x in flips],
        table(cusps[:, 2:], cusps[:, :2]),
        *_regions(plane, [x.points[:, 2:] for x in folds], spots, sampled),
    )


def _range(name: str, value: Any) -> tuple[float, float]:
    ends = checks.numbers(f"the range of {name}", value)
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise ValueError(f"the range of {name} must be (low, high) with low < high, not {value!r}")
    return float(ends[0]), float(ends[1])


def _beside(folds: list[continuation.Curve]) -> np.ndarray:
    """Spots on both sides of the folds."""
    points, tangents = (np.vstack(each)[:, 2:] for each in zip(*folds, strict=True))
    chosen = slice(None, None, len(points) // 120 + 1)
    across = tangents[chosen, ::-1] * (-0.002, 0.002)  # less near a cusp, where regions are thin
    return np.r_[points[chosen] + across, points[chosen] - across].clip(0, 1)


def _regions(
    plane: Plane, folds: list[np.ndarray], spots: np.ndarray, sampled: list[np.ndarray]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The folds cut a fine grid into regions, and a few looks at each give its attractors."""
    free = np.ones((_PIXELS, _PIXELS), dtype=bool)
    for fold in folds:
        dense = np.linspace(fold[:-1], fold[1:], 20).reshape(-1, 2)
        free[_pixels(dense)] = False
    labels, count = ndimage.label(free)
    depth = ndimage.distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1] / _PIXELS
    deepest = np.array(ndimage.maximum_position(depth, labels, np.arange(1, count + 1)))
    middles = (deepest[:, ::-1] + 0.5) / _PIXELS
    deep = [k for k in np.argsort(-depth[_pixels(spots)]) if depth[_pixels(spots[k])] > 0.05]
    looks = [*zip(middles, plane.search(middles, seeds=32), strict=True)]
    looks += [(spots[k], sampled[k]) for k in deep]

    terrain = plane.terrain
    rows: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    seen: dict[int, list[tuple[Any, ...]]] = {}
    for spot, points in looks:
        stable = points[terrain.kinds(points, plane.signals(spot)) == "attractor"]
        names = sorted(terrain.attractor_names(stable), key=[*terrain.names, terrain.between].index)
        region, clearance = labels[_pixels(spot)], depth[_pixels(spot)]
        seen.setdefault(region, []).append((*_pixels(spot), len(names)))
        if clearance > 2 / _PIXELS:  # thinner ones are crumbs at the tip of a cusp
            rows.setdefault((region, *names), (*plane.values(spot), tuple(names), clearance))
    counts = np.array([0, *(each[0][2] for each in seen.values())])[labels]
    for region in seen:
        each = np.array(seen[region])
        if np.ptp(each[:, 2]):  # an attractor has left the searched window, without a fold
            inside = labels == region
            counts[inside] = each[KDTree(each[:, :2]).query(np.argwhere(inside))[1], 2]
    nearest = ndimage.distance_transform_edt(~free, return_distances=False, return_indices=True)
    regions = pd.DataFrame(rows.values(), columns=[*plane.names, "attractors", "clearance"])
    regions = regions.sort_values("clearance", ascending=False, ignore_index=True)
    return regions, counts[tuple(nearest)]


def _pixels(spots: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.clip(spots * _PIXELS, 0, _PIXELS - 1).astype(int).T[::-1])
