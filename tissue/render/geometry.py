"""Where cells are and what shape they have. Nothing here knows of colours or pixels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from tissue.render import placement, voronoi

if TYPE_CHECKING:
    from tissue.lattice import Lattice

# Chains and rings are drawn at least this thick, as a share of their length or diameter.
THREAD_THICKNESS = 1 / 30

_known: WeakKeyDictionary[Lattice, Shapes] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Shapes:
    """The cells of a lattice, in the plane.

    Attributes
    ----------
    centers
        Cells × 2.
    spacing
        The typical distance between neighbours.
    reach
        How far a cell extends from its centre, in x and in y.
    outline
        Corners × 2 around every centre, or None for Voronoi cells.
    """

    centers: np.ndarray
    spacing: float
    reach: np.ndarray
    outline: np.ndarray | None

    @cached_property
    def corner(self) -> np.ndarray:
        """The lower left of the box around all cells."""
        return np.array([axis.min() for axis in self.centers.T]) - self.reach

    @cached_property
    def size(self) -> np.ndarray:
        """The width and height of that box."""
        return np.array([axis.max() for axis in self.centers.T]) + self.reach - self.corner

    @property
    def is_strip(self) -> bool:
        """Whether the tissue is so wide that panels go better above each other than beside."""
        return bool(self.size[0] > 3.5 * self.size[1])

    @cached_property
    def polygons(self) -> np.ndarray | list[np.ndarray]:
        """Corners × 2 for each cell. Costly for very many, which are drawn from `centers`."""
        if self.outline is not None:
            return self.centers[:, None] + self.outline
        return voronoi.outlines(self.centers, self.spacing, self.reach[0])


def shapes_of(lattice: Lattice) -> Shapes:
    if lattice not in _known:
        centers = placement.place(lattice) if lattice.positions is None else lattice.positions
        centers = np.asarray(centers[:, :2], dtype=float)
        if lattice.outline is None:
            _known[lattice] = _from_centers(lattice, centers)
        else:
            _known[lattice] = _from_outline(lattice.outline, centers)
    return _known[lattice]


def _from_outline(outline: np.ndarray, centers: np.ndarray) -> Shapes:
    widths = np.ptp(outline, axis=0)
    spans = np.array([np.ptp(axis) for axis in centers.T])
    stretch = np.where(spans == 0, np.maximum(1, THREAD_THICKNESS * spans.max() / widths), 1)
    outline = outline * stretch
    return Shapes(centers, float(widths.min()), np.abs(outline).max(axis=0), outline)


def _from_centers(lattice: Lattice, centers: np.ndarray) -> Shapes:
    nearest, second = voronoi.neighbor_distances(centers).T
    spacing = float(np.median(second if len(second) > 4 else nearest))
    # Cells must reach across the longer contacts for a scattered sheet to have no holes, but a
    # graph may also join cells that are nowhere near each other.
    gap = 1.6 * np.quantile(second, 0.9)
    contacts = np.arange(0, len(lattice.sources), len(lattice.sources) // 5000 + 1)
    if len(contacts):
        listeners = np.searchsorted(lattice.starts, contacts.astype(lattice.starts.dtype), "right")
        lengths = np.hypot(*(centers[listeners - 1] - centers[lattice.sources[contacts]]).T)
        gap = min(gap, np.quantile(lengths, 0.9))
    radius = 0.72 * max(gap, spacing)
    if placement.is_thread(lattice):
        radius = max(radius, THREAD_THICKNESS / 2 * np.ptp(centers, axis=0).max())
    return Shapes(centers, spacing, np.full(2, radius), None)
