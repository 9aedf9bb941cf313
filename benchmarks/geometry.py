"""The time to make lattices from images and points, and to rearrange a growing sheet.

python benchmarks/geometry.py [--side 4096] [--cells 100000]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

import tissue as ts
from tissue import sheet


def mosaic(shape, n_cells, random):
    """A label image of the Voronoi cells of random pixels."""
    seeds = np.zeros(shape, dtype=np.int32)
    seeds.flat[random.choice(seeds.size, n_cells, replace=False)] = np.arange(1, n_cells + 1)
    nearest = ndimage.distance_transform_edt(
        seeds == 0, return_distances=False, return_indices=True
    )
    return seeds[tuple(nearest)]


def timed(name, function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    print(f"{name:58} {time.perf_counter() - start:6.2f} s", flush=True)
    return result


def grown(n_cells, random):
    """From one cell, with a tenth of the cells dividing at a time."""
    positions = np.zeros((1, 2))
    while (count := len(positions)) < n_cells:
        mothers = random.permutation(count)[: min(count // 10 + 1, n_cells - count)]
        positions = sheet.rearranged(positions, mothers[:0], mothers, random)
    return positions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=4096)
    parser.add_argument("--cells", type=int, default=100_000)
    options = parser.parse_args()
    side, n_cells, random = options.side, options.cells, np.random.default_rng(0)

    image = mosaic((side, side), n_cells, random)
    timed(f"{side} × {side} labels, {n_cells:,} cells", ts.lattice.from_labels, image)
    image[(image != np.roll(image, 1, 0)) | (image != np.roll(image, 1, 1))] = 0
    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(path := Path(folder, "labels.tif"), image, compression="zlib")
        timed(
            "the same with background lines, from a compressed TIFF", ts.lattice.from_labels, path
        )
    volume = mosaic((side // 16,) * 3, n_cells // 10, random)
    timed(f"{side // 16}³ labels, {n_cells // 10:,} cells", ts.lattice.from_labels, volume)
    for dimensions in 2, 3:
        points = random.random((n_cells, dimensions))
        timed(f"{n_cells:,} points in {dimensions}D", ts.lattice.from_points, points)

    for count in n_cells // 10, n_cells:
        positions = timed(f"a sheet grown to {count:,} cells", grown, count, random)
        dead, mothers = random.permutation(count)[: count // 100 * 2].reshape(2, -1)
        positions = timed("  1% turn over", sheet.rearranged, positions, dead, mothers, random)
        timed("  its contacts", sheet.lattice_of, positions, np.arange(count))


if __name__ == "__main__":
    main()
