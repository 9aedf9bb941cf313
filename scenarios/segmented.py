"""Lateral inhibition among the cells of a segmented image, each heard by its share of the border.

The default image is synthetic: an epithelium around the opening of a gland, with small cells at the
opening and a line of background between all cells, as a watershed leaves it. The equations are
those of Collier and others (1996).
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

import tissue as ts
from tissue.scenario import Experiment, main


def synthetic_labels(n_cells: int, seed: int) -> np.ndarray:
    """Rows × columns of labels, with cells that are about 20 pixels wide."""
    random = np.random.default_rng(seed)
    side = int(23 * np.sqrt(n_cells))
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1.25j]
    bends = ndimage.gaussian_filter(random.normal(size=(2, *x.shape)), (0, 9, 9))
    from_gland = np.hypot(1.25 * (x + 0.25), y + 0.15)
    rim = 0.9 + 0.06 * np.sin(3 * np.arctan2(y, x)) + 0.03 * np.cos(5 * np.arctan2(y, x))
    inside = (np.hypot(x, y) < rim) & (from_gland > 0.2)

    # Lloyd's method evens out the cells, and bent coordinates curve their borders.
    pixels = np.argwhere(inside) + 1.2 * (bends / bends.std())[:, inside].T
    density = from_gland[inside] ** -1.0
    centers = random.choice(pixels, n_cells, replace=False, p=density / density.sum())
    sample = pixels[::7]
    for _ in range(8):
        nearest = KDTree(centers).query(sample)[1]
        centers = np.column_stack([ndimage.mean(x, nearest, np.unique(nearest)) for x in sample.T])
    labels = np.zeros(inside.shape, dtype=np.int32)
    labels[inside] = KDTree(centers).query(pixels)[1] + 1
    labels[(labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))] = 0
    return labels


def build(
    image: Path | None = None,
    n_cells: int = 700,
    weighted: bool = True,
    duration: float = 60.0,
    seed: int = 1,
) -> Experiment:
    """`image` is a TIFF or PNG of labels. Without it, one of `n_cells` is made up."""
    labels = synthetic_labels(n_cells, seed) if image is None else image
    cells = ts.lattice.from_labels(labels, weighted=weighted)
    collier = ts.library.collier
    sheet = ts.Tissue(
        cells,
        collier,
        signals=ts.library.signals(collier),
        initial=0.3 + 0.1 * np.random.default_rng(seed).random((len(cells), 2)),
        seed=seed,
    )

    def summary(recording: ts.Recording) -> dict[str, Any]:
        return {"mean_neighbors": len(cells.sources) / len(cells)}

    title = f"Lateral inhibition on {'a synthetic segmentation' if image is None else image.name}"
    return Experiment(sheet, duration, title=title, color=["fate", "delta"], summary=summary)


if __name__ == "__main__":
    main(__file__)
