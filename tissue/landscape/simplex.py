"""A landscape's own dynamics on the triangle of fate coordinates, from the kernels of a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from tissue.landscape.equilibria import distinct, zeros
from tissue.landscape.regulator import Landscape
from tissue.simulation import Tissue
from tissue.stability.probe import Probe, Wiring

_STEP = 1e-7


def flow(
    landscape: Landscape, signals: Mapping[str, float], shape: tuple[int, ...]
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """From the two fates' coordinates, in arrays of this shape, to their rates of change."""
    wiring = Wiring(Tissue.single(landscape, signals=signals, seed=0), None)
    probe = Probe(wiring, int(np.prod(shape)))
    probe.set({name: float(np.squeeze(value)) for name, value in wiring.values.items()})

    def rates(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        points = np.stack([1 - first - second, first, second], axis=-1).reshape(-1, 3)
        return probe(points).T[1:].reshape(2, *shape)

    return rates


def resting_points(
    rates: Callable[[np.ndarray, np.ndarray], np.ndarray], first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """The stable points of a `flow` that these starts lead to: points × the two coordinates."""

    def field(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = np.nan_to_num(a), np.nan_to_num(b)
        here = rates(a, b)
        by_a, by_b = (rates(a + _STEP, b) - here) / _STEP, (rates(a, b + _STEP) - here) / _STEP
        return np.array([*here, by_a[0], by_b[0], by_a[1], by_b[1]])

    found = zeros(field, first, second)
    _, _, aa, ab, ba, bb = field(found[..., 0], found[..., 1])
    return distinct(found[(aa + bb < 0) & (aa * bb > ab * ba)])
