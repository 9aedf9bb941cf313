"""A rectangle of two signals, and the equations of the folds and flips in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import islice, pairwise

import numpy as np
from numpy.polynomial import chebyshev, legendre
from scipy.optimize import brentq

from tissue.landscape import continuation
from tissue.landscape.continuation import Curve
from tissue.landscape.equilibria import CURVATURES, REACH, SLOPES, Terrain
from tissue.landscape.manifolds import downhill

# Degrees of the polynomial for a connection. The rough one sifts guesses, most of which fail.
_FINE, _ROUGH = 24, 9
_MAX_GUESSES, _STRIDE = 2000, 0.01


class Plane:
    """Two signals, each scaled to run from 0 to 1. Such a pair is a *spot*."""

    def __init__(self, terrain: Terrain, ranges: Mapping[str, tuple[float, float]]) -> None:
        self.terrain, self.names = terrain, list(ranges)
        self.low, high = np.array(list(ranges.values())).T
        self.width = high - self.low
        corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
        x, y = np.tile(terrain.corners.T[..., None], len(corners))
        defined = np.isfinite(terrain.derivatives(*SLOPES)(x, y, self.signals(corners)))
        for corner in self.values(corners[~defined.all(axis=(0, 1))]):
            raise ValueError(
                f"{terrain.potential.name} has no finite slope at {self.names[0]} = {corner[0]:g}, "
                f"{self.names[1]} = {corner[1]:g}; narrow the ranges to where it is defined"
            )

    def values(self, spots: np.ndarray) -> np.ndarray:
        return self.low + self.width * spots

    def signals(self, spots: np.ndarray) -> dict[str, np.ndarray]:
        values = self.values(spots)
        return {self.names[0]: values[..., 0], self.names[1]: values[..., 1]}

    def search(self, spots: np.ndarray, seeds: int) -> list[np.ndarray]:
        return self.terrain.search([self.signals(x) for x in spots], seeds)

    def points(self, spots: np.ndarray, found: list[np.ndarray]) -> np.ndarray:
        """The result of a `search` as one array of (x, y, spot)."""
        return np.c_[np.vstack(found), np.repeat(spots, [len(x) for x in found], axis=0)]

    def with_slopes(self, *orders: tuple[str, ...]) -> Callable[..., np.ndarray]:
        """From x, y and spots to orders × points × (the value, by x, by y, by each signal)."""
        further = [(), ("x",), ("y",), *((name,) for name in self.names)]
        function = self.terrain.derivatives(*(k + more for more in further for k in orders))
        units = np.r_[1, 1, 1, self.width]

        def evaluate(x: np.ndarray, y: np.ndarray, spots: np.ndarray) -> np.ndarray:
            values = function(x, y, self.signals(spots)).reshape(5, len(orders), *x.shape)
            return values.transpose(*range(1, values.ndim), 0) * units

        return evaluate


class Folds:
    """∇V = 0 with a singular Hessian, in the unknowns (x, y, spot). It is regular at a cusp."""

    def __init__(self, plane: Plane) -> None:
        self._derivatives = plane.with_slopes(*SLOPES, *CURVATURES)

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_x, by_y, xx, xy, yy = self._derivatives(points[:, 0], points[:, 1], points[:, 2:])
        rows = np.stack([by_x, by_y, _product(xx, yy) - _product(xy, xy)], axis=1)
        return rows[..., 0], rows[..., 1:]

    def allows(self, points: np.ndarray) -> np.ndarray:
        # Far from a Gaussian well, say, every equation holds within rounding.
        curved = np.abs(self(points)[1][:, :2, :2]).max(axis=(1, 2)) > 1e-4
        return curved & (np.abs(points[:, :2]).max(axis=1) <= REACH)

    def cusps(self, curve: Curve) -> Iterator[np.ndarray]:
        """The points at which the signals stand still and turn back."""
        moving = np.flatnonzero(np.hypot(*curve.tangents[:, 2:].T) > 1e-7)
        for before, after in pairwise(moving):
            way = curve.tangents[before]
            if way[2:] @ curve.tangents[after, 2:] < 0:
                point = self._turn(curve.points[before], curve.points[after], way)
                still = np.hypot(*continuation.tangent(self, point, way)[2:]) < 1e-5
                if still and self.allows(point[None])[0]:
                    yield point

    def _turn(self, start: np.ndarray, end: np.ndarray, way: np.ndarray) -> np.ndarray:
        def at(share: float) -> np.ndarray:
            return continuation.corrected(self, (start + share * (end - start))[None], 30)[0]

        return at(brentq(lambda x: continuation.tangent(self, at(x), way)[2:] @ way[2:], 0, 1))


class Flips:
    """A path of steepest descent from one saddle to another.

    It leaves and arrives along one-dimensional manifolds, so it is smooth up to both ends, and a
    polynomial stands for it. The unknowns are the Chebyshev coefficients of x, those of y, and the
    spot. The equations: both ends are level, and at the Gauss points the path is parallel to the
    gradient and has one speed. Nothing is integrated in time, which a saddle would make infinite.
    """

    def __init__(self, plane: Plane, degree: int = _FINE) -> None:
        self._plane, self._degree, self._slopes = plane, degree, plane.with_slopes(*SLOPES)
        nodes = np.r_[-1, legendre.leggauss(degree)[0], 1]
        self._values = chebyshev.chebvander(nodes, degree)
        derivative = chebyshev.chebder(np.eye(degree + 1))
        self._speeds = chebyshev.chebvander(nodes[1:-1], degree - 1) @ derivative

    def paths(self, points: np.ndarray) -> np.ndarray:
        """(x, y) × points × nodes, from the upper saddle to the lower."""
        return _coefficients(points) @ self._values.T

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = self._slopes(*self.paths(points), points[:, None, -2:])
        # From here on, the last axis holds a value and then its derivative by each unknown.
        by_x, by_y = slopes[..., 1:2] * self._values, slopes[..., 2:3] * self._values
        slopes = np.concatenate([slopes[..., :1], by_x, by_y, slopes[..., 3:]], axis=-1)
        gx, gy = slopes[:, :, 1:-1] * self._plane.terrain.metric[:, None, None, None]
        dx, dy = np.zeros((2, *gx.shape))
        dx[..., 0], dy[..., 0] = _coefficients(points) @ self._speeds.T
        dx[..., 1 : self._degree + 2] = dy[..., self._degree + 2 : -2] = self._speeds
        parallel = _product(dx, gy) - _product(dy, gx)
        even = np.diff(_product(dx, dx) + _product(dy, dy), axis=1) / self._degree
        rows = np.concatenate([*slopes[:, :, [0, -1]], parallel, even], axis=1)
        return rows[..., 0], rows[..., 1:]

    def allows(self, points: np.ndarray) -> np.ndarray:
        paths, coefficients = self.paths(points), _coefficients(points)
        gx, gy = self._slopes(*paths, points[:, None, -2:])
        saddles = (gx[..., 1] * gy[..., 2] < gx[..., 2] ** 2)[:, [0, -1]].all(axis=1)
        dx, dy = coefficients @ self._speeds.T
        falling = (dx * gx[:, 1:-1, 0] + dy * gy[:, 1:-1, 0] < 0).all(axis=1)
        length = np.hypot(dx, dy).mean(axis=1)
        resolved = np.abs(coefficients[..., -3:]).max(axis=(0, 2)) < 1e-3 * length
        resolved |= self._degree == _ROUGH
        inside = np.abs(paths).max(axis=(0, 2)) <= REACH
        good = saddles & falling & resolved & inside & (length > 1e-3)
        # If a symmetry keeps the connection whatever the two signals, there is no curve.
        good[good] = np.linalg.svd(self(points[good])[1], compute_uv=False)[:, -1] > 1e-7
        return good

    def guesses(self, saddles: np.ndarray) -> np.ndarray:
        """Rough connections, from descents that pass near a lower one of saddles × (x, y, spot)."""
        height = self._plane.terrain.derivatives(())
        levels = height(*saddles[:, :2].T, self._plane.signals(saddles[:, 2:]))[0]
        near = []
        for track, own in zip(self._descents(saddles), [*range(len(saddles))] * 2, strict=True):
            spot = saddles[own, 2:]
            for other in saddles[(saddles[:, 2:] == spot).all(axis=1) & (levels < levels[own]), :2]:
                gaps = np.hypot(*(track - other).T)
                # A track that has reached its attractor goes to and fro, so take the first visit.
                if nearest := np.argmax(gaps < gaps.min() + _STRIDE):
                    near.append((gaps[nearest] / gaps[0], np.r_[track[:nearest], [other]], spot))
        # Of paths with much the same ends, the nearest miss is enough.
        best: dict[tuple[float, ...], tuple[np.ndarray, np.ndarray]] = {}
        for _, path, spot in sorted(near, key=lambda each: each[0]):
            best.setdefault(tuple((path[[0, -1]] // 0.04).flat), (path, spot))
        guesses = [np.r_[_fitted(path), spot] for path, spot in islice(best.values(), _MAX_GUESSES)]
        rough = Flips(self._plane, _ROUGH)
        found = continuation.solutions(rough, np.reshape(guesses, (-1, 2 * _ROUGH + 4)))
        x, y = np.pad(_coefficients(found), ((0, 0), (0, 0), (0, self._degree - _ROUGH)))
        return np.c_[x, y, found[:, -2:]]

    def _descents(self, saddles: np.ndarray) -> np.ndarray:
        """Both sides of each saddle × steps × (x, y), in steps of one length."""
        terrain = self._plane.terrain
        slopes, both = terrain.derivatives(*SLOPES), np.tile(saddles, (2, 1))
        signals = self._plane.signals(both[:, 2:])
        ways = downhill(terrain, both[:, :2], signals) * np.repeat([[1], [-1]], len(saddles), 0)
        track = [both[:, :2], both[:, :2] + _STRIDE * ways]
        for _ in range(300):
            rise = np.nan_to_num(slopes(*track[-1].T, signals).T) * terrain.metric
            track.append(track[-1] - _STRIDE * rise / (np.hypot(*rise.T)[:, None] + 1e-300))
        return np.stack(track, axis=1)


def _coefficients(points: np.ndarray) -> np.ndarray:
    return np.stack(np.split(points[:, :-2], 2, axis=1))


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of two quantities whose last axis holds a value and then its derivatives."""
    result = a * b[..., :1]
    result[..., 1:] += a[..., :1] * b[..., 1:]
    return result


def _fitted(path: np.ndarray) -> np.ndarray:
    """Coefficients of a smooth curve near the path, which Newton's method can start from."""
    along = np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]
    nodes = chebyshev.chebpts2(6)
    even = [np.interp((nodes + 1) / 2 * along[-1], along, each) for each in path.T]
    coefficients = chebyshev.chebfit(nodes, np.transpose(even), 5).T
    return np.pad(coefficients, ((0, 0), (0, _ROUGH - 5))).ravel()
