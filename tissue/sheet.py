"""The geometry of a free sheet whose cells divide and die. Neighbours are about 1 apart.

This is no model of mechanics: it only keeps the sheet connected and evenly filled. Inside, points
are complex numbers.
"""

import math

import numpy as np
from scipy import fft, sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from tissue.lattice import FREE, Lattice, from_pairs
from tissue.triangulation import Mesh

LONGEST_CONTACT = 1.7  # second neighbours on a hexagonal sheet are √3 apart
CELL_AREA = math.sqrt(3) / 2
WIDEST_CREEK = 3.0  # an inlet of the rim closes if it is narrower than this
LARGEST_SHIFT = 1.2  # cells that moved this far against each other may have new neighbours
OVERLAP, GAP = 0.5, 2.0  # neighbours so near or so far call for another pass
DAUGHTER_OFFSET = 0.35
MAX_PASSES, SPRING_ROUNDS = 10, 16


def lattice_of(positions: np.ndarray, nodes: np.ndarray) -> Lattice:
    """The cells at `positions`, in contact with those Delaunay neighbours that are near enough.

    >>> row = lattice_of(np.array([[0.0, 0], [1, 0], [2, 0]]), np.array([4, 7, 9]))
    >>> row.heard_by(0).tolist(), row.heard_by(1).tolist()
    ([1], [0, 2])
    """
    positions = np.array(positions, dtype=float).reshape(-1, 2)
    mesh = Mesh(positions)
    pairs = mesh.edges()
    pairs = pairs[mesh.lengths(pairs) <= LONGEST_CONTACT]
    return from_pairs(nodes.tolist(), pairs, None, positions=positions, name=FREE)


def rearranged(
    positions: np.ndarray, dead: np.ndarray, mothers: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """The positions after the cells in rows `dead` have gone and those in `mothers` have divided.

    First come the other cells, in their order, and then two daughters for each mother.
    """
    points = positions[:, 0] + 1j * positions[:, 1]
    dead, mothers = np.asarray(dead, dtype=np.intp), np.asarray(mothers, dtype=np.intp)
    gains = np.zeros(len(points))
    gains[dead], gains[mothers] = -CELL_AREA, CELL_AREA
    if not gains.any():
        return _rows(points)
    points = _with_room(points, gains)
    axes = DAUGHTER_OFFSET * np.exp(2j * np.pi * random.random(len(mothers)))
    daughters = points[mothers, None] + axes[:, None] * [1, -1]
    points = np.concatenate([points[gains == 0], daughters.ravel()])
    for _ in range(MAX_PASSES if len(points) > 1 else 0):
        points, settled = _mended(points)
        if settled:
            break
    return _rows(points)


def _rows(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def _with_room(points: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Where the points go as each gains or loses that much area."""
    changing = np.flatnonzero(gains)
    # The flow is right only for small strains, so crowded events take several steps.
    blocks = np.floor(_rows(points[changing]) / 6).view(complex)
    steps = math.ceil(np.unique(blocks, return_counts=True)[1].max() / 6)
    for _ in range(steps):
        points = points + _flow(points, points[changing], gains[changing] / steps)
    return points


def _flow(points: np.ndarray, sources: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """How far an incompressible sheet moves at `points` when `areas` are put in at `sources`.

    That is a convolution with x / (2π |x|²), done on a grid. Sources lie among the points.
    """
    corner = complex(points.real.min(), points.imag.min())
    extent = _rows(points - corner).max(axis=0)
    pitch = max(1.5, math.sqrt(extent.prod() / len(points)))
    # Twice the size, so that nothing wraps around.
    width, height = (fft.next_fast_len(2 * int(side / pitch) + 4) for side in extent)
    offsets = fft.fftfreq(width, 1 / width)[:, None] + 1j * fft.fftfreq(height, 1 / height)
    kernel = offsets / (2 * np.pi * pitch * np.maximum(offsets.real**2 + offsets.imag**2, 1))

    def bilinear(spots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (u, v), (x, y) = np.modf(_rows((spots - corner) / pitch).T)
        nodes = (x * height + y).astype(np.intp) + np.array([[0], [1], [height], [height + 1]])
        return nodes, np.array([(1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v])

    nodes, shares = bilinear(sources)
    added = np.bincount(nodes.ravel(), (shares * areas).ravel(), width * height)
    field = fft.ifft2(fft.fft2(added.reshape(width, height)) * fft.fft2(kernel))
    nodes, shares = bilinear(points)
    return (field.take(nodes) * shares).sum(axis=0)


def _mended(points: np.ndarray) -> tuple[np.ndarray, bool]:
    """One pass that evens out the sheet, and whether it has left nothing for another."""
    mesh = Mesh(_rows(points))
    pairs = mesh.edges()
    sides = mesh.simplices[:, [[1, 2], [2, 0], [0, 1]]]
    side_lengths = mesh.lengths(sides)
    beyond = (mesh.simplices >= mesh.count).any(axis=1)
    inside = ~mesh.flooded(beyond, side_lengths > WIDEST_CREEK)

    # A sheet has two triangles for each cell. Those that span an inlet may be too thin for that.
    a, b, c = points[mesh.simplices[inside].T]
    lacking = (CELL_AREA - np.abs(((b - a).conj() * (c - a)).imag)) / 2
    lacking[(lacking > 0) & (side_lengths[inside].max(axis=1) > LONGEST_CONTACT)] = 0
    moved = points + _flow(points, (a + b + c) / 3, lacking)

    # Springs span holes and inlets too. Two triangles run along a shared side in opposite ways.
    inner = inside[:, None] & inside[mesh.neighbors] & (sides[..., 0] < sides[..., 1])
    spans = sides[inner & (side_lengths > LONGEST_CONTACT)]
    springs = np.vstack([pairs[mesh.lengths(pairs) <= LONGEST_CONTACT], spans])
    moved = _relaxed(moved, springs)
    joined = _joined(moved, pairs)
    return joined, bool(
        joined is moved
        and np.abs(_steps(moved, springs)).max(initial=0) < GAP
        and np.abs(_steps(moved - points, springs)).max(initial=0) < LARGEST_SHIFT
        and not KDTree(_rows(moved), balanced_tree=False).query_pairs(OVERLAP)
    )


def _steps(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return points[pairs[:, 1]] - points[pairs[:, 0]]


def _relaxed(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The points, after springs of length 1 between `pairs` have acted for a while."""
    signs, starts = np.tile([-1.0 + 0j, 1], len(pairs)), 2 * np.arange(len(pairs) + 1)
    difference = sparse.csr_array((signs, pairs.ravel(), starts), (len(pairs), len(points)))
    total = difference.T
    for _ in range(SPRING_ROUNDS):
        steps = difference @ points
        steps *= 0.2 / np.maximum(np.abs(steps), 1e-9) - 0.2
        points = points + total @ steps
    return points


def _joined(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Pieces that have come apart move together as wholes, across their narrowest gaps."""
    lengths, shape = np.abs(_steps(points, pairs)), (len(points),) * 2
    near = pairs[lengths <= LONGEST_CONTACT]
    touching = sparse.coo_array((np.ones(len(near)), tuple(near.T)), shape)
    count, piece = csgraph.connected_components(touching, directed=False)
    if count == 1:
        return points
    tree = csgraph.minimum_spanning_tree(sparse.coo_array((lengths + 1, tuple(pairs.T)), shape))
    root = int((piece == np.bincount(piece).argmax()).argmax())
    order, parents = csgraph.breadth_first_order(tree, root, directed=False)
    shifts = np.zeros(count, dtype=complex)
    for cell in order[1:][piece[order[1:]] != piece[parents[order[1:]]]]:
        gap = points[parents[cell]] - points[cell]
        shifts[piece[cell]] = shifts[piece[parents[cell]]] + gap - gap / abs(gap)
    return points + shifts[piece]
