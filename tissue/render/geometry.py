"""Where cells are and what shape they have. Nothing here knows of colours or pixels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from tissue.render import placement, solids, tracing, voronoi

if TYPE_CHECKING:
    from tissue.lattice import Lattice

# Chains and rings are drawn at least this thick, as a share of their length or diameter.
THREAD_THICKNESS = 1 / 30
# Over half the spacing, so that balls press on each other and hide what is behind them.
BALL_RADIUS = 0.72

_known: WeakKeyDictionary[Lattice, dict[solids.View, Shapes]] = WeakKeyDictionary()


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
    image, pixel_size
        As in `Lattice`. Where there is an image, it gives the outlines and the box.
    depths
        For a solid tissue, how near each cell is to the eye. Its cells are balls, not polygons.
    box
        The `corner` and `size`, if they are not those of these cells.
    """

    centers: np.ndarray
    spacing: float
    reach: np.ndarray
    outline: np.ndarray | None
    image: np.ndarray | None = None
    pixel_size: np.ndarray | None = None
    depths: np.ndarray | None = None
    box: tuple[np.ndarray, np.ndarray] | None = None

    @cached_property
    def corner(self) -> np.ndarray:
        """The lower left of the box around all cells."""
        if self.box:
            return self.box[0]
        if self.image is not None:
            return np.zeros(2)
        return np.array([axis.min() for axis in self.centers.T]) - self.reach

    @cached_property
    def size(self) -> np.ndarray:
        """The width and height of that box."""
        if self.box:
            return self.box[1]
        if self.image is not None:
            return np.array(self.image.shape[::-1]) * self.pixel_size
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
        if self.image is not None and self.pixel_size is not None:
            return tracing.outlines(self.image, self.pixel_size)
        return voronoi.outlines(self.centers, self.spacing, self.reach[0])


def shapes_of(lattice: Lattice, view: solids.View = None) -> Shapes:
    view, views = solids.checked(view), _known.setdefault(lattice, {})
    if view not in views:
        flat = view is None and not solids.is_solid(lattice)
        views[view] = _flat(lattice) if flat else _solid(solids.seen(lattice, view))
    return views[view]


def _flat(lattice: Lattice) -> Shapes:
    centers = placement.place(lattice) if lattice.positions is None else lattice.positions
    centers = np.asarray(centers[:, :2], dtype=float)
    if lattice.image is not None and lattice.pixel_size is not None:
        area = np.count_nonzero(lattice.image) * lattice.pixel_size.prod() / len(lattice)
        width = float(np.sqrt(area))
        return Shapes(centers, width, np.full(2, width), None, lattice.image, lattice.pixel_size)
    if lattice.outline is None:
        return _from_centers(lattice, centers)
    return _from_outline(lattice.outline, centers)


def _solid(points: np.ndarray) -> Shapes:
    spacing = solids.spacing(points)
    reach = np.full(2, BALL_RADIUS * spacing)
    return Shapes(points[:, :2], spacing, reach, None, depths=points[:, 2])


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
