"""The genes that change most over a time course, among all of a transcriptome."""

from __future__ import annotations

import warnings
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.counts import Counts, read_counts
from tissue.inference.course import course_of, hours_of
from tissue.inference.histograms import MAX_COUNT, Histograms


def select_genes(counts: Any, n: int, *, time: Any = None) -> list[str]:
    """The `n` genes that change most both in distribution and in entropy, the best first.

    Between each two consecutive times, genes are ranked by Kantorovich distance and by absolute
    change of entropy. A gene's place is the worse of its best ranks by the two. So the result is
    the top of each ranking, united over times, intersected, and deep enough to give `n` genes.
    """
    n, counts = checks.whole_number("n", n, least=1), read_counts(counts)
    samples = _histograms(counts, time)
    distances = np.array([a.distances(b) for a, b in pairwise(samples)])
    entropies = np.abs(np.diff([each.entropies() for each in samples], axis=0))
    repeated = counts.genes.duplicated(keep=False)
    if repeated.any():
        warnings.warn(
            f"{counts.source} has several genes of one name, such as "
            f"{counts.genes[repeated][0]!r}. Those are left out",
            stacklevel=2,
        )
    usable = distances.any(axis=0) & ~repeated
    if not usable.any():
        raise ValueError(f"no gene of {counts.source} differs between times; check the counts")
    if usable.sum() < n:
        warnings.warn(f"only {usable.sum()} gene(s) differ between times, not {n}", stacklevel=2)
    best = np.array(
        [
            pd.DataFrame(x[:, usable]).rank(axis=1, ascending=False).min()
            for x in (distances, entropies)
        ]
    )
    return counts.genes[usable][np.lexsort([best.min(axis=0), best.max(axis=0)])[:n]].tolist()


def _histograms(counts: Counts, time: Any) -> list[Histograms]:
    """One for each time, in order."""
    # One dummy gene gets the times checked as the fit will check them.
    dummy = replace(counts, matrix=np.ones((len(counts.cells), 1)), genes=pd.Index(["gene"]))
    times, hours = course_of(dummy, time).times, hours_of(counts, time).to_numpy()
    totals = [Histograms.of(np.zeros((0, len(counts.genes))))] * len(times)
    for cells, block in counts.blocks():
        if (wrong := (block.data != np.round(block.data)) | (block.data > MAX_COUNT)).any():
            raise counts.complaint(block, cells, wrong, "not normalised values or logarithms")
        totals = [
            total + Histograms.of(block[hours[cells] == x])
            for total, x in zip(totals, times, strict=True)
        ]
    return totals
