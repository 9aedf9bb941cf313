"""Cell outlines from a label image."""

import numpy as np

SMOOTHING_ROUNDS = 3


def outlines(image: np.ndarray, pixel_size: np.ndarray) -> list[np.ndarray]:
    """For each cell, corners × 2. Rows of NaN part the rings of a cell with holes or pieces."""
    from contourpy import contour_generator
    from scipy import ndimage

    polygons, scale = [], pixel_size * [1, -1]
    for number, (rows, columns) in enumerate(ndimage.find_objects(image), 1):
        mask = np.zeros((rows.stop - rows.start + 2, columns.stop - columns.start + 2))
        mask[1:-1, 1:-1] = image[rows, columns] == number
        rings = [_smoothed(np.asarray(ring)) for ring in contour_generator(z=mask).lines(0.5)]
        corners = rings[0]
        if len(rings) > 1:
            # matplotlib closes a polygon with a line to its first corner, so that comes last too.
            parts = [part for ring in rings for part in (ring, [[np.nan, np.nan]])]
            corners = np.vstack([*parts, corners[:1]])
        origin = columns.start - 0.5, rows.start - 0.5 - len(image)
        polygons.append((corners + origin) * scale)
    return polygons


def rings(polygon: np.ndarray) -> list[np.ndarray]:
    """The rings of one cell's polygon. A hole's runs the other way round."""
    gaps = np.flatnonzero(np.isnan(polygon[:, 0]))
    if not len(gaps):
        return [polygon]
    return [polygon[start:stop] for start, stop in zip([0, *gaps[:-1] + 1], gaps, strict=True)]


def _smoothed(ring: np.ndarray) -> np.ndarray:
    """A closed ring without the steps of pixels. That of a tiny cell would shrink too much."""
    for _ in range(min(SMOOTHING_ROUNDS, len(ring) // 12)):
        around = np.concatenate([ring[-2:-1], ring, ring[1:2]])
        ring = (around[:-2] + 2 * ring + around[2:]) / 4
    return ring
