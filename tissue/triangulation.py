"""Which points are neighbours, and how much of a Voronoi border they share."""

from itertools import combinations, permutations, product

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay, KDTree

# The next three are in units of the local spacing. An empty circle is a hole if it is unusually
# wide for the sample, and always if its radius is over WIDEST.
WIDEST = 2.5
LONGEST_REACH = 1.25  # of a cell into a hole
SMALLEST_BORDER = 1e-3  # less is a corner, as between diagonal neighbours on a square grid


class Mesh:
    """The Delaunay triangles or tetrahedra of any number of points, about 1 apart.

    Attributes
    ----------
    sites
        The `count` points, centred, and then the corners of a box far around them. These close
        every Voronoi cell, and let the real points be few, or lie on a line.
    simplices, neighbors
        As in SciPy: each simplex's sites, and the simplex opposite each of them, or -1.
    """

    def __init__(self, points: np.ndarray) -> None:
        self.count, dimensions = points.shape
        centered = points - points.mean(axis=0) if self.count else points
        far = 3 * np.abs(centered).max(initial=0) + 10
        sites = np.vstack([centered, far * np.array([*product((-1, 1), repeat=dimensions)])])
        # On a grid many points lie on one circle, which is slow and leaves flat simplices.
        self.sites = sites + np.random.default_rng(0).uniform(-1e-5, 1e-5, sites.shape)
        found = Delaunay(self.sites)
        self.simplices, self.neighbors = found.simplices, found.neighbors

    def edges(self) -> np.ndarray:
        """Pairs × 2 of real points, each pair once."""
        ends = [*combinations(range(self.simplices.shape[1]), 2)]
        return _summed(self, self.simplices[:, ends], 1.0)[0]

    def lengths(self, pairs: np.ndarray) -> np.ndarray:
        steps = self.sites.take(pairs[..., 0], axis=0) - self.sites.take(pairs[..., 1], axis=0)
        return np.sqrt(_dot(steps, steps))

    def flooded(self, start: np.ndarray, passable: np.ndarray) -> np.ndarray:
        """The simplices in `start`, and all that lead to one through their `passable` sides."""
        reached = start.copy()
        rest = np.flatnonzero(passable.any(axis=1) & ~start)
        while (new := (passable[rest] & reached[self.neighbors[rest]]).any(axis=1)).any():
            reached[rest[new]] = True
            rest = rest[~new]
        return reached


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", a, b)


def _summed(
    mesh: Mesh, pairs: np.ndarray, values: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of real points, and the sum of the values of each."""
    first, second = pairs[..., 0], pairs[..., 1]
    low, high = np.minimum(first, second), np.maximum(first, second)
    real = high < mesh.count
    entries = np.broadcast_to(values, real.shape)[real], (low[real], high[real])
    table = sparse.csr_array(entries, shape=(len(mesh.sites),) * 2).tocoo()
    return np.column_stack([table.row, table.col]), table.data


def shared_borders(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs × 2 of distinct points that touch, and the length or area of each border, in no unit.

    Next to a hole or the outside, a Voronoi cell reaches only as far as it would among other
    cells. That ends the long contacts that a triangulation makes across hulls and holes.
    """
    spacing = _local_spacing(points)
    unit = np.median(spacing)
    mesh = Mesh(points / unit)
    spacing = np.pad(spacing / unit, (0, len(mesh.sites) - mesh.count), constant_values=1)
    corners = mesh.sites[mesh.simplices]
    spokes = corners[:, 1:] - corners[:, :1]
    inverse = np.linalg.inv(spokes)
    to_center = _dot(inverse, _dot(spokes, spokes)[:, None] / 2)
    # Gradients of the barycentric coordinates: each is normal to the side opposite its corner.
    inward = np.concatenate([-inverse.sum(axis=2)[:, None], inverse.swapaxes(1, 2)], axis=1)
    inward /= np.linalg.norm(inward, axis=2, keepdims=True)
    depths = _dot((corners[:, 0] + to_center)[:, None] - np.roll(corners, 1, axis=1), inward)

    radii = np.linalg.norm(to_center, axis=1) / spacing[mesh.simplices].mean(axis=1)
    widest, reach = _limits(radii[radii < WIDEST])
    # A sliver along a rim has its centre out in the hole, and is part of it.
    empty = mesh.flooded(radii > widest, depths < 0)

    ends = np.array([*combinations(range(corners.shape[1]), 2)])
    pairs = np.sort(mesh.simplices[:, ends]).astype(np.int64)
    keys = pairs[..., 0] * len(mesh.sites) + pairs[..., 1]
    reaches = np.where(np.isin(keys, keys[empty]), reach, 2 * WIDEST) * spacing[pairs].mean(axis=2)
    discs = np.sqrt(np.maximum(reaches**2 - mesh.lengths(pairs) ** 2 / 4, 0))
    parts = [_part_of_border(corners, depths, i, j, discs[:, k]) for k, (i, j) in enumerate(ends)]
    pairs, borders = _summed(mesh, pairs, np.column_stack(parts))
    touching = borders > SMALLEST_BORDER * spacing[pairs].mean(axis=1) ** (points.shape[1] - 1)
    return pairs[touching], borders[touching]


def _local_spacing(points: np.ndarray) -> np.ndarray:
    """How far apart the points around each are. A stray one gets the spacing of the nearest."""
    distances, nearest = KDTree(points).query(points, k=min(len(points), 15))
    own = distances[:, 1:4].mean(axis=1)
    usual = np.median(own[nearest], axis=1)
    # A large cell beside small ones is no stray, since other large cells count it as near.
    vouched = usual.copy()
    np.maximum.at(vouched, nearest.ravel(), np.repeat(usual, nearest.shape[1]))
    return np.clip(own, usual, vouched)


def _limits(radii: np.ndarray) -> tuple[float, float]:
    """From the radii of empty circles: the widest that is no hole, and a cell's usual reach."""
    low, middle, high = np.quantile(radii, [0.25, 0.5, 0.75]) if len(radii) else [0.75] * 3
    return min(max(1.5 * middle, high + 2 * (high - low)), WIDEST), min(high, LONGEST_REACH)


def _part_of_border(
    corners: np.ndarray, depths: np.ndarray, i: int, j: int, disc: np.ndarray
) -> np.ndarray:
    """Each simplex's signed part of the border of corners i and j, within `disc` of their middle.

    `depths` is how far inside each of its sides a simplex has the centre of its circle or sphere.
    """
    others = [k for k in range(corners.shape[1]) if k not in (i, j)]
    if len(others) == 1:
        return np.clip(depths[:, others[0]], -disc, disc)
    area = np.zeros(len(corners))
    for k, opposite in permutations(others):
        # A right triangle: from the middle to the centre of face ijk, and on to the sphere's.
        a, b = corners[:, i] - corners[:, k], corners[:, j] - corners[:, k]
        cotangent = _dot(a, b) / np.linalg.norm(np.cross(a, b), axis=1)
        base, height = np.linalg.norm(a - b, axis=1) / 2 * cotangent, depths[:, opposite]
        chord = np.sqrt(np.maximum(disc**2 - base**2, 0))
        within = np.clip(height, -chord, chord)
        sector = np.arctan2(height, abs(base)) - np.arctan2(within, abs(base))
        area += (base * within + np.sign(base) * disc**2 * sector) / 2
    return area
