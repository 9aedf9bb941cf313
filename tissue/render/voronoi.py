"""Cell outlines from positions alone: Voronoi cells, each cut down to a disc."""

import numpy as np

DISC_SIDES = 48


def neighbor_distances(points: np.ndarray) -> np.ndarray:
    """For a sample of the distinct points, how far the nearest two others are."""
    from scipy.spatial import KDTree

    spots = np.unique(_as_complex(points)).view(float).reshape(-1, 2)
    if len(spots) == 1:
        return np.ones((1, 2))
    sample = spots[:: len(spots) // 2000 + 1]
    return KDTree(spots, leafsize=64).query(sample, k=[2, min(3, len(spots))])[0]


def outlines(points: np.ndarray, spacing: float, radius: float) -> list[np.ndarray]:
    """For each point, corners × 2 of what is nearest to it and within `radius`."""
    from scipy.spatial import Voronoi

    spots = (points - points.mean(axis=0)) / spacing
    sites = _parted(spots)
    # Four distant sites close every cell, and let the real ones lie on a line.
    far = 4 * (np.abs(sites).max() + radius / spacing)
    diagram = Voronoi(np.vstack([sites, far * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])]))
    regions = [diagram.regions[region] for region in diagram.point_region[: len(sites)]]
    owners = np.repeat(np.arange(len(sites)), [len(region) for region in regions])
    corners = diagram.vertices[np.concatenate(regions)] - sites[owners]
    order = np.lexsort((np.arctan2(corners[:, 1], corners[:, 0]), owners))
    corners = corners[order] + (sites - spots)[owners]
    for angle in np.linspace(0, 2 * np.pi, DISC_SIDES, endpoint=False):
        beyond = corners @ [np.cos(angle), np.sin(angle)] - radius / spacing
        corners, owners = _cut(corners, owners, beyond)
    corners = corners * spacing + points[owners]
    return np.split(corners, np.searchsorted(owners, np.arange(1, len(sites))))


def _as_complex(points: np.ndarray) -> np.ndarray:
    """Pairs as single numbers, which sort far faster than rows."""
    return np.ascontiguousarray(points, dtype=float).view(complex).ravel()


def _parted(sites: np.ndarray) -> np.ndarray:
    """Sites on one spot move to a small circle around it, and share its cell like a pie."""
    spots = _as_complex(sites.round(3))
    _, spot, counts = np.unique(spots, return_inverse=True, return_counts=True)
    turns = np.argsort(np.argsort(spot, kind="stable")) / counts[spot]
    nudges = 0.2 * (counts[spot] > 1) * np.exp(2j * np.pi * turns)
    # Qhull is slow on the many sites of a ring if they lie exactly on one circle.
    jitter = np.random.default_rng(0).uniform(-1e-5, 1e-5, sites.shape)
    return sites + np.column_stack([nudges.real, nudges.imag]) + jitter


def _cut(
    corners: np.ndarray, owners: np.ndarray, beyond: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One Sutherland–Hodgman step on all polygons at once: keep where `beyond` is negative."""
    following = np.arange(1, len(owners) + 1)
    last = np.flatnonzero(np.diff(owners, append=-1))
    following[last] = np.concatenate([[0], last[:-1] + 1])
    inside = beyond <= 0
    crosses = inside != inside[following]
    start, end = np.flatnonzero(crosses), following[crosses]
    share = beyond[start] / (beyond[start] - beyond[end])
    copies = inside.astype(int) + crosses
    kept = np.repeat(corners, copies, axis=0)
    kept[np.cumsum(copies)[start] - 1] += share[:, None] * (corners[end] - corners[start])
    return kept, np.repeat(owners, copies)
