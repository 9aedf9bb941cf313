"""Steady states: the uniform ones, and the nearest one where cells differ too much for those."""

from functools import cached_property

import numpy as np
from scipy import sparse

from tissue.stability.probe import Probe, Wiring
from tissue.stability.spectra import solve

_STARTS = 512
_TOLERANCE = 1e-11


class Equations:
    """Cells with contacts between them. Levels are cells × variables."""

    def __init__(self, wiring: Wiring, n_cells: int, contacts: list[sparse.csr_array]) -> None:
        self.probe, self.contacts = Probe(wiring, n_cells), contacts
        self.n_cells, self.n_variables = n_cells, len(wiring.regulator.variables)

    def points(self, levels: np.ndarray) -> np.ndarray:
        """The levels, and then what each cell hears."""
        points = np.hstack([levels, np.zeros((len(levels), len(self.contacts)))])
        shown = self.probe(points)
        for column, matrix in enumerate(self.contacts, self.n_variables):
            points[:, column] = matrix @ shown[:, column]
        return points

    def rates(self, levels: np.ndarray) -> np.ndarray:
        return self.probe(self.points(levels))[:, : self.n_variables]

    def slopes(self, levels: np.ndarray) -> np.ndarray:
        return self.probe.one_sided_slopes(self.points(levels)).mean(axis=0)

    def jacobian(self, slopes: np.ndarray) -> sparse.csr_array:
        """With the variables of one cell next to each other."""
        n = self.n_variables
        total = _blocks(slopes[:, :n, :n])
        for k, matrix in enumerate(self.contacts, n):
            total = total + _blocks(slopes[:, :n, [k]]) @ matrix @ _blocks(slopes[:, [k], :n])
        return sparse.csr_array(total)


def _blocks(blocks: np.ndarray) -> sparse.csr_array:
    places = np.arange(len(blocks) + 1)
    return sparse.bsr_array((blocks, places[:-1], places)).tocsr()


def together(slopes: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The Jacobian of one cell that hears, through each cut, its own output times a gain."""
    n = slopes.shape[-1] - gains.shape[-1]
    return slopes[..., :n, :n] + (slopes[..., :n, n:] * gains[..., None, :]) @ slopes[..., n:, :n]


def _at_rest(rates: np.ndarray, slopes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each cell, whether its rates are next to nothing, beside the terms that they sum."""
    sizes = np.abs(slopes[:, : rates.shape[1]]) @ (np.abs(points[..., None]) + 1e-12)
    return (np.abs(rates) <= _TOLERANCE * sizes[..., 0]).all(axis=1)


class Steady:
    """Finds steady states. The *average cell* has the mean of every value and of every row sum."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self.gains = np.array([matrix.sum(axis=1).mean() for matrix in wiring.contacts])
        alone = sparse.eye_array(_STARTS, format="csr")
        self.average = Equations(wiring, _STARTS, [gain * alone for gain in self.gains])

    @cached_property
    def whole(self) -> Equations:
        return Equations(self._wiring, len(self._wiring.lattice), self._wiring.contacts)

    @property
    def cells_alike(self) -> bool:
        sums = (matrix.sum(axis=1) for matrix in self._wiring.contacts)
        values = [*self._wiring.values.values(), *sums]
        return all(np.ptp(x) <= 1e-12 * np.max(np.abs(x)) for x in values)

    def of_average_cell(self, near: np.ndarray, *, just_one: bool = False) -> np.ndarray:
        """States × variables, nearest first. With `just_one`, the one `near` leads to will do."""
        self.average.probe.set({name: float(np.mean(x)) for name, x in self._wiring.values.items()})
        signed = bool((near < 0).any())
        found = self._search(near, signed, just_one)
        if not len(found) and not signed:
            found = self._search(near, True, just_one)
        if not len(found):
            raise ValueError(
                f"found no state at which cells of {self._wiring.regulator.name} that are all "
                "alike would rest. Levels may grow without end, or the rule may jump at a "
                "threshold. If there is such a state, give a guess as near={gene: level}"
            )
        found = found[np.argsort(np.linalg.norm(found - near, axis=1), kind="stable")]
        # Where something is conserved there is a continuum of states, and one stands for all.
        sizes = np.abs(np.linalg.eigvals(together(self.average_slopes(found), self.gains)))
        singular = sizes.min(axis=1) <= 1e-8 * sizes.max(axis=1)
        states = []
        while len(found):
            states.append(found[0])
            same = np.isclose(found, found[0], rtol=1e-4, atol=1e-9 * np.abs(found).max())
            other = ~same.all(axis=1) & ~(singular & singular[0])
            found, singular = found[other], singular[other]
        return np.array(states)

    def average_slopes(self, states: np.ndarray) -> np.ndarray:
        return self.average.slopes(np.resize(states, (_STARTS, len(states[0]))))[: len(states)]

    def _search(self, near: np.ndarray, signed: bool, just_one: bool) -> np.ndarray:
        """Implicit Euler steps of growing length, from many starts at once.

        Long steps are Newton's method, which also finds unstable states. Short ones follow the
        flow, and get through where Newton's method cycles. Both keep what the rule conserves.
        """
        random, n = np.random.default_rng(0), len(near)
        scatter = random.normal(0, 1, (_STARTS, 1)) + random.normal(0, 0.5, (_STARTS, n))
        levels = np.where(random.random((_STARTS, 1)) < 0.5, np.abs(near), 1) * 10**scatter
        levels *= random.choice([-1, 1], levels.shape) if signed else 1
        levels[:2] = near
        lengths = np.where(np.arange(_STARTS) % 2, 0.3, 1e8)  # in units of the fastest time scale
        for _ in range(80):
            points = self.average.points(levels)
            rates = self.average.probe(points)[:, :n]
            slopes = self.average.probe.one_sided_slopes(points).mean(axis=0)
            jacobians = together(slopes, self.gains)
            fine = np.isfinite(jacobians).all(axis=(1, 2)) & (np.abs(levels).max(axis=1) < 1e30)
            resting = fine & _at_rest(rates, slopes, points)
            if just_one and resting[0]:
                return levels[:1]
            moving = np.flatnonzero(fine & ~resting)
            if not len(moving):
                break
            paces = np.abs(jacobians[moving]).max(axis=(1, 2)) + 1e-30
            matrices = (paces / lengths[moving])[:, None, None] * np.eye(n) - jacobians[moving]
            moved = levels[moving] + np.linalg.solve(matrices, rates[moving, :, None])[..., 0]
            levels[moving] = moved if signed else np.maximum(moved, 0.1 * levels[moving])
            lengths = np.minimum(1.5 * lengths, 1e8)
        return np.where(np.abs(levels) < 1e-20, 0.0, levels)[resting]

    def of_whole(self, state: np.ndarray) -> np.ndarray | None:
        """The steady state of all cells that Newton's method reaches from a uniform one, if any.

        Often there is none nearby, since a pattern spreads from wherever cells differ.
        """
        whole = self.whole
        whole.probe.set(self._wiring.values)
        levels = np.tile(state, (whole.n_cells, 1))
        for _ in range(20):
            rates, slopes = whole.rates(levels), whole.slopes(levels)
            if not np.isfinite(slopes).all():
                break
            if _at_rest(rates, slopes, np.abs(whole.points(levels)).max(axis=0)).all():
                return levels
            jacobian = whole.jacobian(slopes)
            # The slight shift keeps the matrix regular where something is conserved.
            shift = (1e-9 * abs(jacobian).max() + 1e-30) * sparse.eye_array(levels.size)
            step = solve(shift - jacobian, rates.ravel()).reshape(levels.shape)
            for _ in range(7):
                if np.linalg.norm(whole.rates(levels + step)) < np.linalg.norm(rates):
                    break
                step /= 2
            else:
                break
            levels = levels + step
        return None
