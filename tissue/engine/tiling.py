"""The order in which threads visit blocks, so that several sweeps pass while data is in cache.

A *sweep* visits every block once, and a block can take its next sweep as soon as the blocks that
it touches have taken this one. A *round* is `depth` sweeps in two phases. In the first, each
thread takes its own stretch of the tissue as far ahead as it can alone, as a moving front. In the
second, threads share out the seams that are left. Results do not depend on any of this.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

_DEPTHS = (24, 12, 6, 3, 1)
_LAUNCH_COST = 2  # starting the threads takes about as long as this many visits
_CACHED_BLOCKS = 64  # more than this many per thread have to be fetched again in each round


class Tiling(NamedTuple):
    """Thread t makes visits ``bounds[phase, t]`` to ``bounds[phase, t + 1]`` in each phase."""

    visits: np.ndarray  # rows of (block, sweep within the round)
    bounds: np.ndarray
    depth: int


def choose(places: np.ndarray, reads: sparse.csr_array | None, n_threads: int) -> Tiling:
    """The cheapest tiling of blocks that lie at `places` and read each other as in `reads`."""
    n_blocks = len(places)
    if n_blocks == 1:
        visits = np.column_stack([np.zeros(_DEPTHS[0], dtype=int), np.arange(_DEPTHS[0])])
        return Tiling(visits, np.array([[0, _DEPTHS[0]], [0, 0]]), _DEPTHS[0])
    # Touching is mutual here even if hearing is not: a block must not overwrite what is being read.
    touching = sparse.eye_array(n_blocks, dtype=bool, format="csr")
    if reads is not None:
        touching = (touching + reads + reads.T).tocsr()

    def around(reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        return reduce.reduceat(values[touching.indices], touching.indptr[:-1])

    # For each sweep and block: how far the front has to come, and the thread (-1 in a seam).
    fronts = [np.argsort(np.argsort(places))]
    owners = [fronts[0] * n_threads // n_blocks]
    for _ in range(1, _DEPTHS[0]):
        fronts.append(around(np.maximum, fronts[-1]))
        lowest = around(np.minimum, owners[-1])
        owners.append(np.where(lowest == around(np.maximum, owners[-1]), lowest, -1))

    workers = [_share_seams(np.array(owners[:depth]), touching, n_threads) for depth in _DEPTHS]
    worker = min(workers, key=lambda each: _cost_per_sweep(each, n_threads))
    depth = len(worker)
    sweep, block = np.divmod(np.arange(worker.size), n_blocks)
    order = np.lexsort((sweep, np.ravel(fronts[:depth]), worker.ravel()))
    ends = np.searchsorted(worker.ravel()[order], np.arange(2 * n_threads + 1))
    bounds = np.array([ends[: n_threads + 1], ends[n_threads:]])
    return Tiling(np.column_stack([block, sweep])[order], bounds, depth)


def _share_seams(owners: np.ndarray, touching: sparse.csr_array, n_threads: int) -> np.ndarray:
    """Sweeps × blocks: the thread of each visit, plus `n_threads` for the second phase."""
    late = np.flatnonzero(owners[-1] < 0)
    if not len(late):
        return owners
    from scipy.sparse.csgraph import connected_components

    seams = connected_components(touching[late][:, late], directed=False)[1]
    work = np.bincount(seams, (owners[:, late] < 0).sum(axis=0))
    loads, threads = np.zeros(n_threads), np.zeros(owners.shape[1], dtype=int)
    for seam in np.argsort(-work):
        threads[late[seams == seam]] = loads.argmin()
        loads[loads.argmin()] += work[seam]
    return np.where(owners < 0, n_threads + threads, owners)


def _cost_per_sweep(workers: np.ndarray, n_threads: int) -> float:
    depth, n_blocks = workers.shape
    longest = np.bincount(workers.ravel(), minlength=2 * n_threads).reshape(2, -1).max(axis=1)
    launches = np.count_nonzero(longest) * _LAUNCH_COST * (n_threads > 1)
    fetches = max(0, n_blocks / n_threads - _CACHED_BLOCKS)
    return (longest.sum() + launches + fetches) / depth
