"""Measuring the cells of a label image: their places, and the borders that they share."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from tissue import checks, images

# The widest gap that is only a drawn membrane: in pixels, or as a share of a cell's width. A
# diagonal line of single pixels can be two across.
GAP_PIXELS, GAP_SHARE = 2, 0.2


class Segmentation(NamedTuple):
    """`places` is the image with the k-th label as k + 1. `spacing` is in the order of its axes."""

    labels: np.ndarray
    places: np.ndarray
    spacing: np.ndarray
    positions: np.ndarray
    pairs: np.ndarray
    borders: np.ndarray


class _Runs(NamedTuple):
    """Stretches of one value along the last axis. There are far fewer of them than pixels."""

    starts: np.ndarray
    lengths: np.ndarray
    values: np.ndarray


def measure(given: Any, spacing: Any, gap: float | None) -> Segmentation:
    what, image = images.read(given)
    spacing = _spacing(spacing, image.ndim)
    runs = _runs(image)
    labels = np.unique(runs.values[runs.values > 0])
    numbers = np.searchsorted(labels, runs.values, "right")
    runs = runs._replace(values=numbers.astype(np.min_scalar_type(len(labels))))
    places = np.repeat(runs.values, runs.lengths).reshape(image.shape)
    sizes = np.bincount(numbers, runs.lengths)[1:]
    _require_whole_cells(what, places, runs, len(labels))

    middles = np.array(np.unravel_index(runs.starts, image.shape)) + 0.5
    middles[-1] += (runs.lengths - 1) / 2
    middles[-2] = image.shape[-2] - middles[-2]  # rows count downward, and y upward
    centers = np.array([np.bincount(numbers, each * runs.lengths)[1:] for each in middles]) / sizes

    if gap is None:
        width = (np.median(sizes) * spacing.prod()) ** (1 / image.ndim)
        gap = max(GAP_SHARE * width, GAP_PIXELS * spacing.min())
        widest = np.maximum(np.rint(gap / spacing), 1)
    else:
        widest = checks.number("gap", gap, least=0) / spacing + 1e-9
    pairs, borders = _borders(_bridged(places, widest), len(labels), spacing)
    positions = np.ascontiguousarray((centers.T * spacing)[:, ::-1])
    return Segmentation(labels, places, spacing, positions, pairs, borders)


def _spacing(given: Any, dimensions: int) -> np.ndarray:
    spacing = checks.numbers("spacing", given)
    if spacing.shape not in ((), (dimensions,)) or (spacing <= 0).any():
        axes = ", ".join("zyx"[-dimensions:])
        raise ValueError(f"spacing must be a pixel's size, or its sizes ({axes}), not {given!r}")
    return spacing * np.ones(dimensions)


def _runs(image: np.ndarray) -> _Runs:
    image = np.ascontiguousarray(image)
    begins = np.ones(image.shape, dtype=bool)
    np.not_equal(image[..., 1:], image[..., :-1], out=begins[..., 1:])
    starts = np.flatnonzero(begins)
    return _Runs(starts, np.diff(starts, append=image.size), image.take(starts))


def _require_whole_cells(what: str, places: np.ndarray, runs: _Runs, count: int) -> None:
    """Refuse an image most of whose pixels lie outside the largest piece of their label."""
    cells = runs.values > 0
    starts, lengths, values = (each[cells] for each in runs)
    here, there = [], []
    # Of two runs that lie side by side, one starts beside the other.
    for stride in np.array(places.strides[:-1]) // places.itemsize:
        for beside in starts - stride, starts + stride:
            within = (beside >= 0) & (beside < places.size)
            same = np.flatnonzero(within & (places.take(beside, mode="clip") == values))
            here.append(same)
            there.append(np.searchsorted(starts, beside[same], "right") - 1)
    links = np.concatenate(here), np.concatenate(there)
    graph = sparse.coo_array((np.ones(len(links[0]), dtype=bool), links), (len(starts),) * 2)
    pieces, piece = csgraph.connected_components(graph, directed=False)
    largest = np.zeros(count + 1)
    np.maximum.at(largest, values, np.bincount(piece, lengths)[piece])
    if 2 * largest.sum() >= lengths.sum():
        return
    if count == 1:
        raise ValueError(
            f"{what} is a mask: its {pieces:,} pieces have one value; number them first, as with "
            "scipy.ndimage.label"
        )
    raise ValueError(
        f"{what} looks like a photograph, and not labels: its {count:,} values are scattered over "
        f"{pieces:,} pieces; {images.ADVICE}"
    )


def _bridged(places: np.ndarray, widest: np.ndarray) -> np.ndarray:
    """The image, with short runs of background shared out to the cells at their two ends."""
    if places.all():
        return places
    # A second round closes the crossings of slanted lines.
    for axis in [*range(places.ndim)] * 2:
        turned = places.swapaxes(axis, -1)
        starts, lengths, values = _runs(turned)
        first = starts % turned.shape[-1]
        between = (first > 0) & (first + lengths < turned.shape[-1])
        gaps = np.flatnonzero((values == 0) & between & (lengths <= widest[axis]))
        lengths[gaps - 1] += (lengths[gaps] + 1) // 2
        lengths[gaps + 1] += lengths[gaps] // 2
        lengths[gaps] = 0
        places = np.repeat(values, lengths).reshape(turned.shape).swapaxes(axis, -1)
    return places


def _borders(places: np.ndarray, count: int, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs × 2 of cells that touch, and the length or area of each border.

    Pixel sides along one axis add up to a border's projection, and Pythagoras gives its size from
    those. Their plain sum would make a diagonal border 41% too long at any resolution.
    """
    squares = sparse.csr_array((count + 1, count + 1))
    for axis in range(places.ndim):
        turned = places.swapaxes(0, axis)
        differ = turned[:-1] != turned[1:]
        one, other = turned[:-1][differ], turned[1:][differ]
        sides = np.full(len(one), spacing.prod() / spacing[axis])
        ends = np.minimum(one, other), np.maximum(one, other)
        squares += sparse.csr_array((sides, ends), shape=squares.shape).power(2)
    table = squares[1:, 1:].tocoo()
    return np.column_stack([table.row, table.col]), np.sqrt(table.data)
