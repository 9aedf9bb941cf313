"""Positions for cells that have none, from their contacts alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

    from tissue.lattice import Lattice

# networkx's layouts take time that grows with the square of the number of nodes.
MAX_NETWORKX_CELLS = 200
LANDMARKS = 8


def is_thread(lattice: Lattice) -> bool:
    """Whether the cells form chains or rings, rather than a sheet."""
    most = np.diff(lattice.starts).max()
    long_enough = len(lattice.sources) >= (len(lattice) - 1) * (1 if lattice.directed else 2)
    return bool(long_enough and most <= (1 if lattice.directed else 2))


def place(lattice: Lattice) -> np.ndarray:
    """Cells × 2, the same every time, with cells in contact near each other."""
    from scipy.sparse import csgraph

    if len(lattice) < 3 or len(lattice.sources) == 0:
        return _packed(np.zeros((len(lattice), 2)))
    contacts = lattice.adjacency()
    contacts.data[:] = 1
    connected = csgraph.connected_components(contacts, directed=False)[0] == 1
    if connected and is_thread(lattice):
        return _along_thread(contacts)
    rough = _by_landmarks(contacts)
    if len(lattice) > MAX_NETWORKX_CELLS:
        return _packed(rough)

    import networkx as nx

    graph = nx.from_scipy_sparse_array(contacts)
    # Cells that start on one spot would never part.
    start = dict(enumerate(rough + np.random.default_rng(0).normal(0, 0.1, rough.shape)))
    if connected:
        found = nx.kamada_kawai_layout(graph, pos=start)
    else:
        found = nx.spring_layout(graph, seed=0)
    return np.array([found[cell] for cell in range(len(lattice))])


def _along_thread(contacts: sparse.csr_array) -> np.ndarray:
    """A line if the thread has ends, and otherwise a circle."""
    from scipy.sparse import csgraph

    count = contacts.shape[0]
    degrees = np.diff((contacts + contacts.T).tocsr().indptr)
    order = csgraph.depth_first_order(contacts, degrees.argmin(), directed=False)[0]
    steps = np.argsort(order)
    if degrees.min() < 2:
        return np.column_stack([steps, np.zeros(count)])
    angles = 2 * np.pi * steps / count
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _by_landmarks(contacts: sparse.csr_array) -> np.ndarray:
    """The two principal components of each cell's distances to a few far-flung cells."""
    from scipy.sparse import csgraph

    distances = np.empty((LANDMARKS, contacts.shape[0]), dtype=np.float32)
    landmark = 0
    for k in range(LANDMARKS):
        steps = csgraph.dijkstra(contacts, directed=False, indices=landmark)
        reached = np.isfinite(steps)
        distances[k] = np.where(reached, steps, steps[reached].max() + 1)
        landmark = int(distances[: k + 1].min(axis=0).argmax())
    distances -= distances.mean(axis=1, keepdims=True)
    _, directions = np.linalg.eigh(distances @ distances.T)
    return distances.T @ directions[:, [-1, -2]] / np.sqrt(LANDMARKS / 2)


def _packed(rough: np.ndarray) -> np.ndarray:
    """The cells of a hexagonal sheet, in the order of rough positions, so that none is hidden."""
    count = len(rough)
    rows, columns = np.divmod(np.arange(count), int(np.ceil(np.sqrt(count))))
    upward = np.argsort(rough[:, 1], kind="stable")
    order = upward[np.lexsort((rough[upward, 0], rows))]
    positions = np.empty((count, 2))
    positions[order] = np.column_stack([columns + rows % 2 / 2, rows * np.sqrt(3) / 2])
    return positions
