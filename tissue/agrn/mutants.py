"""Robustness: how often a cell keeps to its path when entries of its matrix are changed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks
from tissue.agrn import ensembles
from tissue.agrn.edits import Edits
from tissue.agrn.ensembles import Course, Follower
from tissue.agrn.entries import nonzero_entries
from tissue.agrn.findings import Finding
from tissue.agrn.regulator import AGRN


@dataclass(frozen=True, eq=False)
class Robustness(Finding):
    """`table` has ``success`` and ``standard_error``, by ``kind`` (sigma or zeroed) and ``level``.

    `stages` is the path that a cell had to follow within `duration`.
    """

    table: pd.DataFrame
    stages: tuple[str, ...]
    duration: float
    repeats: int
    seed: int
    _chart = "robustness"


def robustness(
    agrn: AGRN,
    *,
    sigma: Any = (),
    zeroed: Any = (),
    repeats: int = 1000,
    seed: int | None = None,
    share: float = 0.01,
    nonzero_only: bool = False,
    fold: bool = False,
    duration: float | None = None,
    rounds: int = 3,
) -> Robustness:
    """The share of cells, each with its own damaged matrix, that still follow the intact path.

    The path is the sequence of best-correlated stages with r ≥ 0.95. Each of the N² entries is
    picked independently, and in each of several matrices anew.

    Parameters
    ----------
    sigma
        For each σ, `share` of the entries are multiplied by max(0, Normal(1, σ)).
    zeroed
        For each of these shares, so many of the entries are set to 0.
    nonzero_only
        Make as many picks on average, but all among the entries that are not 0.
    fold
        Take the absolute value of a negative factor, in place of 0.
    duration, rounds
        By default a model file's own, or until an intact cell rests or has cycled `rounds` times.
    """
    ensembles.require_uniform(agrn)
    trials = [("sigma", x) for x in _levels("sigma", sigma, np.inf)]
    trials += [("zeroed", x) for x in _levels("zeroed", zeroed, 1)]
    if not trials:
        raise ValueError("say what to change, as in sigma=[1, 5] or zeroed=[0.01, 0.02]")
    _levels("share", checks.number("share", share), 1)
    repeats, seed = checks.whole_number("repeats", repeats, least=1), checks.seed_or_drawn(seed)
    course = Course.of(agrn, ensembles.run_length(agrn, duration, rounds))
    matrices = [nonzero_entries(agrn, k).tocoo() for k in range(len(agrn.wiring.coefficients))]
    shared = [] if agrn._given["edits"] is None else [agrn._given["edits"]]

    successes = np.zeros(len(trials))
    for place, (kind, level) in enumerate(trials):
        # A level has its own stream, so its result does not depend on which others are asked for.
        random = np.random.default_rng([seed, kind == "sigma", *level.as_integer_ratio()])
        picked = share if kind == "sigma" else level
        chances = [
            min(1.0, picked * (x.shape[0] ** 2 / max(x.nnz, 1) if nonzero_only else 1))
            for x in matrices
        ]
        n_edits = float(np.dot(chances, [x.nnz for x in matrices]))
        for piece in ensembles.pieces(agrn, repeats, n_edits):
            edits = _removals(matrices, chances, len(piece), random)
            if kind == "sigma":
                factors = random.normal(1, level, len(edits.cell))
                edits.amount[:] *= 1 - (np.abs(factors) if fold else np.maximum(factors, 0))
            mutant = agrn.replace(edits=Edits.joined([*shared, edits]))
            arrivals = Follower(course, ensembles.uncoupled(mutant, len(piece))).finish()
            successes[place] += np.isfinite(arrivals).sum()

    rate = successes / repeats
    table = pd.DataFrame(
        {"success": rate, "standard_error": ensembles.standard_error(rate, repeats)},
        pd.MultiIndex.from_tuples(trials, names=["kind", "level"]),
    )
    stages = tuple(agrn.lineage.stages[k] for k in course.visits)
    return Robustness(table, stages, course.duration, repeats, seed)


def _levels(name: str, given: Any, most: float) -> list[float]:
    levels = np.unique(checks.numbers(name, given))
    for level in levels[(levels < 0) | (levels > most)]:
        wanted = "at least 0" if most > 1 else "a share from 0 to 1"
        raise ValueError(f"{name} must be {wanted}, not {level:g}")
    return levels.tolist()


def _removals(
    matrices: list[sparse.coo_array],
    chances: list[float],
    n_cells: int,
    random: np.random.Generator,
) -> Edits:
    """Edits that set random entries to 0. A pick of an entry that is 0 already needs none."""
    parts = []
    for number, (matrix, chance) in enumerate(zip(matrices, chances, strict=True)):
        total = n_cells * matrix.nnz
        picks = random.choice(total, random.binomial(total, chance), replace=False, shuffle=False)
        cells, k = np.divmod(np.sort(picks), max(matrix.nnz, 1))
        parts.append(Edits(cells, 0 * k + number, matrix.row[k], matrix.col[k], -matrix.data[k]))
    return Edits.joined(parts)
