"""The numerics of a substance that diffuses between cells. It knows nothing of tissues."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from tissue import checks
from tissue.engine.compiling import cached

_MOST_HOPS = 400  # in a step; beyond this the implicit solves are cheaper than the series
_TAIL = 1e-9  # the share of the series that is left out
_IMPLICIT_STEPS = 8
_NEGLIGIBLE = 1e-290  # levels that fade are dropped before they become subnormal, which is slow


class Medium:
    """Solves c' = D·∇²c − λ·c + secretion on a graph, at any step.

    The substance flows from u to v at the rate D · weight(v, u) · c_u, and u loses what v gains.
    So without decay and held cells the total is conserved, also where contacts run one way.

    Levels are never negative, and steady states are exact. While D · degree · dt + λ · dt is at
    most 400, a step is the exact solution to 10⁻⁹. A longer one is eight implicit steps, which are
    exact for the total under even decay, and within 4% of the amplitude of every other mode.

    Parameters
    ----------
    adjacency
        Cells × cells, as from `Lattice.adjacency`: entry (v, u) is the weight with which v hears u.
    diffusion, decay
        D, a number; and λ, a number or one per cell.
    fixed
        For each cell the level at which it is held, or NaN if it is free. By default all are free.

    >>> pair = Medium(sparse.csr_array([[0, 1], [1, 0]]), diffusion=1e6, decay=0)
    >>> pair.advance(np.array([1.0, 0.0]), secretion=0, dt=1).round(9).tolist()
    [0.5, 0.5]
    """

    def __init__(
        self, adjacency: Any, diffusion: float, decay: Any, fixed: np.ndarray | None = None
    ) -> None:
        self._contacts = contacts = sparse.csr_array(adjacency, dtype=float)
        self._size = size = contacts.shape[0]
        self._diffusion = checks.number("diffusion", diffusion, least=0)
        self._decay = self._per_cell("decay", checks.numbers("decay", decay))
        fixed = self._per_cell("fixed", np.nan if fixed is None else fixed)
        self._free = np.isnan(fixed)
        self._held = checks.numbers("fixed", np.where(self._free, 0.0, fixed))
        checks.number("decay", self._decay.min(initial=0), least=0)
        checks.number("a fixed level", self._held.min(initial=0), least=0)

        self._outflow = self._diffusion * np.bincount(contacts.indices, contacts.data, size)
        leaving = np.where(self._free, self._outflow + self._decay, 0.0)
        self._pace = float(leaving.max(initial=0))
        self._staying = 1 - leaving / (self._pace or 1.0)
        self._weights = np.empty(0) if (contacts.data == 1).all() else contacts.data
        self._solvers: dict[float, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_solvers": {}}  # SciPy's factors cannot be copied

    def _per_cell(self, what: str, values: Any) -> np.ndarray:
        if np.shape(values) not in ((), (self._size,)):
            raise ValueError(
                f"{what} has shape {np.shape(values)}, but needs one number, or one for each of "
                f"{self._size} cells"
            )
        return np.broadcast_to(np.asarray(values, dtype=float), self._size)

    def advance(self, levels: Any, secretion: Any, dt: float) -> np.ndarray:
        """New levels, `dt` later. Negative levels and secretion count as 0: uptake is decay."""
        dt = checks.number("dt", dt, least=0)
        levels = np.where(self._free, np.maximum(self._per_cell("levels", levels), 0), self._held)
        secretion = np.where(self._free, np.maximum(self._per_cell("secretion", secretion), 0), 0.0)
        hops = self._pace * dt
        if hops < _NEGLIGIBLE:
            return levels + dt * secretion
        if hops > _MOST_HOPS:
            levels[self._free] = self._solver(dt)(levels[self._free], secretion[self._free])
            return levels
        tables = self._contacts.indptr, self._contacts.indices, self._weights, self._staying
        moving = self._free * (self._diffusion / self._pace)
        mean = _mean_over_hops(*tables, moving, secretion / self._pace, levels, _chances(hops))
        return np.where(self._free, mean, self._held)

    def _solver(self, dt: float) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        solver = self._solvers.pop(dt, None) or self._factorize(dt)
        # Two are kept, so that a shorter step now and then does not displace the usual one.
        self._solvers = dict([*self._solvers.items()][-1:]) | {dt: solver}
        return solver

    def _factorize(self, dt: float) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Backward Euler, as a function of the free cells' levels and secretion."""
        from scipy.sparse.csgraph import connected_components
        from scipy.sparse.linalg import splu
        from scipy.special import exprel

        free, flows = self._free, self._diffusion * self._contacts
        among, inflow = flows[free][:, free], (flows @ self._held)[free]
        among.eliminate_zeros()
        decay, outflow, step = self._decay[free], self._outflow[free], dt / _IMPLICIT_STEPS
        inertia = 1 / (step * exprel(decay.min() * step))  # 1 / step, but exact for even decay
        # Rounding must not swallow the margin that keeps the matrix from being singular.
        diagonal = outflow + np.maximum(inertia + decay, 1e-14 * outflow.max())
        # Without pivoting, a solve adds only terms of one sign, so nothing comes out negative.
        matrix = (sparse.diags_array(diagonal) - among).tocsc()
        factors = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        pieces = connected_components(among, directed=False)[1]
        loss = inertia + decay + (~free @ flows)[free]

        def solve(levels: np.ndarray, secretion: np.ndarray) -> np.ndarray:
            for _ in range(_IMPLICIT_STEPS):
                supply = inertia * levels + secretion + inflow
                levels = factors.solve(supply)
                # Rounding errors grow with D·dt, and nearly all of them are in each piece's total.
                due, found = np.bincount(pieces, supply), np.bincount(pieces, loss * levels)
                levels *= np.divide(due, found, out=np.ones_like(due), where=found > 0)[pieces]
            return levels

        return solve


@lru_cache(maxsize=16)
def _chances(mean: float) -> np.ndarray:
    """The Poisson law, cut short. Its sum and mean stay exact, and with them the total amount."""
    counts = np.arange(1, mean + 8 * math.sqrt(mean) + 20)
    chances = np.cumprod([math.exp(-mean), *(mean / counts)])
    tails = np.cumsum(chances[::-1])[::-1]
    last = max(1, int((tails > _TAIL).sum()) - 1)
    shortfall = tails[last + 1 :].sum()
    chances[last - 1 : last + 1] = chances[last - 1] - shortfall, tails[last] + shortfall
    return chances[: last + 1] / tails[0]


@cached()
def _mean_over_hops(
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    staying: np.ndarray,
    moving: np.ndarray,
    added: np.ndarray,
    levels: np.ndarray,
    chances: np.ndarray,
) -> np.ndarray:
    """Uniformisation: the exact solution is the mean over a Poisson number of Euler steps.

    Those are as long as they can be while no term is negative. No weights stands for weights of 1.
    """
    mean, following = chances[0] * levels, np.empty_like(levels)
    for chance in chances[1:]:
        for cell in range(len(levels)):
            heard = 0.0
            # Unsigned, an index needs no test for Python's negative indexing.
            for contact in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                level = levels[np.uint64(sources[contact])]
                heard += weights[contact] * level if len(weights) else level
            level = staying[cell] * levels[cell] + moving[cell] * heard + added[cell]
            following[cell] = 0.0 if level < _NEGLIGIBLE else level
            mean[cell] += chance * following[cell]
        levels, following = following, levels
    return mean
