"""The signatures of a decision as numbers, from a path that is fitted through noisy cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.spatial import distance

from tissue.landscape.course import Course, timed

MIXED = 0.3  # a cell is intermediate if it has this much of both fates
_BLUR = 0.04  # no path is quite two straight legs
_BENDING = 2.5  # log-likelihood a stage, per unit of mixing
_STRETCH = 0.03  # how well the frame's unit is known
_STRAY = 1e-4  # the likelihood of a cell far from the path, so that a few cannot bend it
_NODES, _ROUNDS, _MOST_CELLS, _MIN_IN_TRANSIT = 9, 30, 4000, 2
_TO_PLANE = np.array([[1, 1], [1, -1]])  # from (first fate, second fate) to (progress, bias)


def signatures(
    coordinates: Any,
    times: Any = "time",
    *,
    progenitor: str | None = None,
    fates: Sequence[str] | None = None,
) -> pd.Series:
    """How straight the cells' path is, how far it mixes the fates, and how many cells wait there.

    The path runs from the progenitor to a bend and on to either fate. It is fitted by maximum
    likelihood, with the scatter of the earliest cells as the noise, so noise is not taken for
    mixing. The arguments are those of `classify`.

    Returns
    -------
    straightness
        The distance from the progenitor to a fate, over the length of the path.
    mixing
        The lesser of the two fates' coordinates, from 0 to 0.5, that the most mixed fifth of the
        cells in transit reach.
    intermediate
        The largest share of one time's cells that have at least 0.3 of both fates.

    All are NaN if no cells are in transit.
    """
    table, moments = timed(coordinates, times, progenitor, fates)
    course = _thinned(Course.of(table.to_numpy(), moments))
    starts = [(lead, mixing) for lead in (0.3, 0.5) for mixing in (0.02, 0.15, 0.3, 0.43)]

    def misfit(parameters: np.ndarray) -> float:
        # Each stage's shares overfit a little, and more on a bent path, which covers more ground.
        bending = _BENDING * len(course.sizes) * parameters[:2].min()
        stretching = np.sum((parameters[2:] - 1) ** 2) / (2 * _STRETCH**2)
        return bending + stretching - _shares(course, *parameters)[1]

    # The frame's unit is fitted too: an error in it would pass for a bend near the fate.
    start = min((np.array([*x, 1, 1]) for x in starts), key=misfit)
    simplex = start + np.vstack([np.zeros(4), 0.06 * np.eye(4)])
    best = optimize.minimize(
        misfit,
        start,
        method="Nelder-Mead",
        bounds=[(0.25, 0.7), (0, 0.5), (0.8, 1.25), (0.7, 1.4)],
        options={"initial_simplex": simplex, "xatol": 0.005, "fatol": 0.1},
    )
    shares, nodes = _shares(course, *best.x)[0], _nodes(*best.x[:2])
    lesser = nodes.min(axis=1)
    in_transit = (course.sizes @ shares) * (nodes.sum(axis=1) > 0.2) * (nodes.max(axis=1) < 0.8)
    names = ["straightness", "mixing", "intermediate"]
    if in_transit.sum() < _MIN_IN_TRANSIT:
        return pd.Series(np.nan, names)
    corners = np.array([[1, 0, 0], [1 - best.x[:2].sum(), *best.x[:2]], [0, 1, 0]])
    straightness = 2**0.5 / np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()
    mixing = np.quantile(lesser, 0.8, weights=in_transit, method="inverted_cdf")
    return pd.Series(
        [straightness, mixing, shares[:, lesser >= MIXED].sum(axis=1).max()], names, float
    )


def _thinned(course: Course) -> Course:
    """Up to `_MOST_CELLS` in all, at even steps within each stage."""
    sizes = np.minimum(course.sizes, _MOST_CELLS // len(course.sizes))
    stages = np.split(course.points, course.sizes.cumsum()[:-1])
    kept = [x[np.arange(n) * len(x) // n] for x, n in zip(stages, sizes, strict=True)]
    return Course(np.concatenate(kept), sizes, course.noise)


def _nodes(lead: float, mixing: float) -> np.ndarray:
    """Points along the path to the first fate and along its mirror image, as (first, second)."""
    bend = lead, mixing
    path = np.vstack([np.linspace((0, 0), bend, _NODES), np.linspace(bend, (1, 0), _NODES)[1:]])
    return np.vstack([path, path[1:, ::-1]])


def _shares(
    course: Course, lead: float, mixing: float, length: float, width: float
) -> tuple[np.ndarray, float]:
    """Stages × nodes by expectation-maximisation, and the log-likelihood of the cells."""
    whiten = np.linalg.cholesky(np.linalg.inv(course.noise + _BLUR**2 * np.eye(2)))
    nodes = _nodes(lead, mixing) @ _TO_PLANE * [length, length * width]
    squares = distance.cdist(course.points @ whiten, nodes @ whiten, "sqeuclidean")
    likelihoods = np.exp(-squares / 2) + _STRAY
    shares, total = np.empty((len(course.sizes), len(nodes))), 0.0
    for stage, own in enumerate(np.split(likelihoods, course.sizes.cumsum()[:-1])):
        weights = np.full(len(nodes), 1 / len(nodes))
        for _ in range(_ROUNDS):
            weights *= (1 / (own @ weights)) @ own / len(own)
        shares[stage], total = weights, total + np.log(own @ weights).sum()
    return shares, total
