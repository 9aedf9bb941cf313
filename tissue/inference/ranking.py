"""A sparse first network, with no simulation.

Cells of consecutive times are coupled by optimal transport. That gives each cell a likely past, and
so proteins, on which each gene is then regressed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.special import expit

from tissue.inference.course import Course
from tissue.inference.regression import averaged

MAX_COUPLED = 600  # cells of one time; a sample of so many stands for more
_BLUR, _SWEEPS = 0.3, 30
_PACE_GENES = 24
_PACE_TOLERANCE = 0.25  # of the log evidence, for each gene


@dataclass(frozen=True)
class Sketch:
    """`weights` is (the stimulus, then genes) × genes; `pace` is the factor on the given rates."""

    basal: np.ndarray
    weights: np.ndarray
    pace: float
    busiest: np.ndarray  # for each edge, the gap in which it acts most


def sketch(
    course: Course,
    rates: np.ndarray,
    pace: float | None = None,
    check: Callable[[], None] = lambda: None,
) -> Sketch:
    """`rates` is (mRNA, protein) × genes. Without a `pace`, the data choose one."""
    random = np.random.default_rng(0)
    few = (
        x if len(x) <= MAX_COUPLED else random.choice(x, MAX_COUPLED, False) for x in course.samples
    )
    course = replace(course, samples=tuple(few))
    levels, typical = course.saturated(), np.exp(np.log(rates).mean(axis=1))
    couplings, targets = list(map(_coupling, levels, levels[1:])), np.vstack(levels).T.copy()

    def proteins(factor: float) -> np.ndarray:
        return _proteins(course.times, levels, couplings, *(factor * typical))

    if pace is None:
        # Rates that are too slow fit much worse, and ones that are too fast hardly so.
        span, gap = np.ptp(course.times), np.median(np.diff(course.times))
        # One late time must not rule out the paces that the early ones resolve.
        doublings = np.arange(-1, 6 + max(0, np.round(np.log2(span / (10 * gap)))))
        paces = 2.0 ** (doublings - np.round(np.log2(span * typical[1])))
        genes = np.argsort(-targets.var(axis=1), kind="stable")[:_PACE_GENES]
        evidence = np.array(
            [averaged(proteins(each), targets, genes, 2, check)[1] for each in paces]
        )
        pace = float(paces[np.argmax(evidence >= evidence.max() - _PACE_TOLERANCE)])
    regressors = proteins(pace)
    found = averaged(regressors, targets, np.arange(len(targets)), 4, check)[0]
    means = np.add.reduceat(regressors, course.sizes.cumsum() - course.sizes, axis=1) / course.sizes
    rises = np.abs(np.diff(expit(found.T @ means)))
    busiest = (np.abs(np.diff(means[1:]))[:, None] * rises).argmax(axis=2)
    sizes = np.abs(found[2:])
    found[2:] *= sizes / (sizes + sizes.T + 1e-300)  # the stronger direction takes more of a pair
    return Sketch(found[0], found[1:], pace, busiest)


def _coupling(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Later × earlier cells: how likely each is the other's ancestor, by Sinkhorn's iteration."""
    cost = (later**2).sum(axis=1)[:, None] - 2 * later @ earlier.T + (earlier**2).sum(axis=1)
    cost -= cost.min(axis=1, keepdims=True)
    cost -= cost.min(axis=0)
    kernel = np.exp(-np.minimum(cost / _BLUR, 30))
    by_row = np.ones(len(later), dtype=np.float32)
    for _ in range(_SWEEPS):
        by_column = 1 / (len(earlier) * (by_row @ kernel))
        by_row = 1 / (len(later) * (kernel @ by_column))
    kernel *= by_column
    return kernel / kernel.sum(axis=1, keepdims=True)


def _proteins(
    times: np.ndarray, levels: list[np.ndarray], couplings: list[np.ndarray], d0: float, d1: float
) -> np.ndarray:
    """(Ones, the stimulus, then genes) × cells: the protein that made the mRNA seen now."""
    protein = past = np.broadcast_to(levels[0].mean(axis=0), levels[0].shape)
    pasts = [past]
    for coupling, earlier, later, gap in zip(
        couplings, levels, levels[1:], np.diff(times), strict=False
    ):
        # Of (past, protein, mRNA, its rise): mRNA goes straight from the ancestors' to the cell's.
        flow = [[-2 * d0, 2 * d0, 0, 0], [0, -d1, d1, 0], [0, 0, 0, 1 / gap], [0, 0, 0, 0]]
        start, end = coupling @ earlier, (later + later.mean(axis=0)) / 2
        inherited = [coupling @ past, coupling @ protein, start, end - start]
        past, protein = np.tensordot(
            linalg.expm(gap * np.array(flow))[:2].astype("f4"), inherited, 1
        )
        pasts.append(past)
    genes = np.vstack(pasts).T
    stimulus = np.arange(genes.shape[1]) >= len(levels[0])
    return np.ascontiguousarray(np.vstack([np.ones_like(stimulus), stimulus, genes]))
