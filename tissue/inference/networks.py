"""From counts to a network that runs, with how far each of its edges can be trusted."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import ThreadpoolController

from tissue import checks
from tissue.bursting.network import STIMULUS
from tissue.bursting.regulator import Bursting
from tissue.counts import read_counts
from tissue.counts.folders import RATES
from tissue.inference.course import Course, course_of
from tissue.inference.fitting import Objective, Parameters, descend
from tissue.inference.ranking import Sketch, sketch
from tissue.inference.rates import rates_of
from tissue.regulator import PROTEIN
from tissue.watching import progress_bar

ITERATIONS, RESAMPLED_ITERATIONS = 850, 500
NOTABLE = 1.0  # a smaller weight changes the odds of bursting by less than a factor of e
STABLE = 0.9
_DOUBTFUL_PACE = 4
# The matrices are small, and one thread gives the same bits on any number of cores.
_BLAS = ThreadpoolController()


def infer(
    counts: Any,
    *,
    time: Any = None,
    genes: Sequence[str] | None = None,
    rates: Any = None,
    cell_cycle: float | None = 20.0,
    keep_rates: bool = False,
    resamples: int = 20,
    seed: int | None = None,
    progress: bool | None = None,
) -> Bursting:
    """A bursting network fitted to a time course of raw counts. docs/inference.md has the method.

    Its cells start as those of the first time, at which the stimulus comes on. Its `edges` also
    have a ``sign``, the ``time`` at which each acts most, a ``stability``, and a flag ``stable``.

    Parameters
    ----------
    counts
        Whatever `read_counts` takes or gives.
    time
        The column that has the times, or one for each cell: hours, or text such as ``"2d"``.
    genes
        Those to use; by default all, up to 500.
    rates
        A table or file of genes with some of ``mrna_half_life``, ``protein_half_life``,
        ``mrna_decay`` and ``protein_decay``, in hours. A CARDAMOM project has its own.
    cell_cycle
        No protein is taken to have a longer half-life than this. None is for cells that rest.
    keep_rates
        Whether to take the rates as exact. By default one factor on all those of mRNA is fitted,
        and one on all those of protein.
    resamples
        How many further fits, each with its own seed and resampled cells, measure stability. With
        0 it is unknown, and no edge is called stable.
    progress
        Whether to show a bar; by default once the fit has taken two seconds.
    """
    seed, resamples = (
        checks.seed_or_drawn(seed),
        checks.whole_number("resamples", resamples, least=0),
    )
    if 0 < resamples < 5:
        raise ValueError(f"{resamples} resamples cannot measure stability; give 0, or 5 or more")
    whole, all_rates = _inputs(counts, time, genes, rates, cell_cycle)
    seen = whole.means.sum(axis=0) > 0
    course, given, stop = whole.of_genes(seen), all_rates[:, seen], threading.Event()
    total = ITERATIONS + resamples * RESAMPLED_ITERATIONS
    bar = progress_bar("Fitting", progress, total=total, leave=False)

    def tick(n_iterations: int = 1) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        bar.update(n_iterations)

    def fit(number: int) -> Any:
        random = np.random.default_rng([seed, number])
        if not number:
            return _fit(course, given, keep_rates, ITERATIONS, random, tick)
        return _fit(
            course.resampled(random), given, keep_rates, RESAMPLED_ITERATIONS, random, tick
        )[1].weights

    with bar, _BLAS.limit(limits=1), ThreadPoolExecutor(numba.get_num_threads()) as pool:
        try:
            (objective, found), *others = pool.map(fit, range(1 + resamples))
        finally:
            stop.set()
    paces = np.exp(found.paces) * objective.rates[:, 0] / given[:, 0]
    options = _options(whole.genes, all_rates * paces[:, None], objective, found)
    notes = {
        "times": course.times.tolist(),
        "n_cells": course.sizes.tolist(),
        "pace": dict(zip(("mrna", "protein"), paces.tolist(), strict=True)),
        "resamples": resamples,
        "seed": seed,
    }
    edges = _edges(course.genes, found.weights)
    edges["time"] = _busiest_times(course, objective, found).ravel()
    agreeing = np.sign(found.weights) * np.reshape(others, (-1, *found.weights.shape)) >= NOTABLE
    # Between genes that do not change, an edge is co-expression, with nothing to give a direction.
    changing = course.changing()
    timed = np.outer([True, *changing], changing)
    edges["stability"] = (timed * agreeing.mean(axis=0)).ravel() if resamples else np.nan
    edges["stable"] = (edges["stability"] >= STABLE) & (edges["weight"].abs() >= NOTABLE)
    return Bursting(**options, evidence=_ranked(edges), notes=notes)


def rank_edges(
    counts: Any,
    *,
    time: Any = None,
    genes: Sequence[str] | None = None,
    rates: Any = None,
    cell_cycle: float | None = 20.0,
    keep_rates: bool = False,
) -> pd.DataFrame:
    """The quick first half of `infer`: edges with the strongest first, and no network that runs."""
    whole, given = _inputs(counts, time, genes, rates, cell_cycle)
    seen = whole.means.sum(axis=0) > 0
    course = whole.of_genes(seen)
    with _BLAS.limit(limits=1):
        found = sketch(course, given[:, seen], 1.0 if keep_rates else None)
    edges = _edges(course.genes, found.weights)
    edges["time"] = course.times[1 + found.busiest.ravel()]
    return _ranked(edges)


def _inputs(
    counts: Any, time: Any, genes: Any, rates: Any, cell_cycle: Any
) -> tuple[Course, np.ndarray]:
    counts = read_counts(counts, known_genes=() if genes is None else checks.name_list(genes))
    if rates is None and counts.path and (counts.path / RATES).is_file():
        rates = counts.path / RATES
    course = course_of(counts, time, genes)
    return course, rates_of(rates, course.genes, list(counts.genes), cell_cycle)


def _fit(
    course: Course,
    rates: np.ndarray,
    keep_rates: bool,
    n_iterations: int,
    random: Any,
    tick: Callable[..., None],
) -> tuple[Objective, Parameters]:
    start = sketch(course, rates, 1.0 if keep_rates else None, lambda: tick(0))
    if start.pace >= _DOUBTFUL_PACE:
        # Strong co-expression also looks like quick regulation, so a slower start gets a trial.
        def trial(each: Sketch) -> float:
            objective = Objective(course, each.pace * rates, random)
            descend(objective, each, n_iterations // 12 + 4, True, lambda: tick(0))
            return objective.mismatch.of_means

        slower = sketch(course, rates, start.pace / _DOUBTFUL_PACE, lambda: tick(0))
        start = min(slower, start, key=trial)
    objective = Objective(course, start.pace * rates, random)
    return objective, descend(objective, start, n_iterations, not keep_rates, tick)


def _options(
    genes: Sequence[str], rates: np.ndarray, objective: Objective, p: Parameters
) -> dict[str, Any]:
    """Those of `Bursting`. Genes that were never counted never burst."""
    fitted = list(objective.course.genes)
    mrna_decay, protein_decay = (pd.Series(each, genes) for each in rates)
    highest = (np.exp(p.bursts) * mrna_decay[fitted]).reindex(genes, fill_value=0)
    start = pd.DataFrame(objective.starts, columns=fitted, dtype=float)
    protein = objective.course.means[0] / np.exp(p.bursts + p.size)
    proteins = pd.DataFrame(
        np.broadcast_to(protein, start.shape), columns=[PROTEIN + x for x in fitted]
    )
    return {
        "weights": pd.DataFrame(p.weights, [STIMULUS, *fitted], fitted),
        "genes": genes,
        "basal": pd.Series(p.basal, fitted),
        "mrna_decay": mrna_decay,
        "protein_decay": protein_decay,
        "min_frequency": highest[fitted] * expit(p.leak_logit),
        "max_frequency": highest,
        "burst_size": pd.Series(np.exp(p.size), fitted),
        "start": pd.concat([start, proteins], axis=1),
    }


def _busiest_times(course: Course, objective: Objective, p: Parameters) -> np.ndarray:
    """For each edge, the end of the gap in which its source moves its target's activity most."""
    with _BLAS.limit(limits=1):
        moves = sum(objective.moves(p) for _ in range(8))
    return course.times[1 + np.abs(moves).argmax(axis=0)]


def _edges(genes: Sequence[str], weights: np.ndarray) -> pd.DataFrame:
    pairs = pd.MultiIndex.from_product([[STIMULUS, *genes], genes], names=["source", "target"])
    return pairs.to_frame(index=False).assign(weight=weights.ravel())


def _ranked(edges: pd.DataFrame) -> pd.DataFrame:
    edges.insert(4, "sign", np.sign(edges["weight"]).astype(int))
    ranked = edges[edges["weight"] != 0].sort_values(
        "weight", key=abs, ascending=False, kind="stable"
    )
    return ranked.reset_index(drop=True)
