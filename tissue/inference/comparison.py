"""A network's simulated counts, and how far they are from the real ones."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tissue.bursting.regulator import Bursting
from tissue.inference.course import Course
from tissue.inference.histograms import Histograms
from tissue.lattice import chain
from tissue.simulation import Tissue

RAW = ["distance", "noise_floor", "half_size_distance"]
_SPLITS, _BINS = 20, 12


def simulate(network: Bursting, ages: np.ndarray, n_cells: int, seed: int) -> np.ndarray:
    """Times × cells × genes. Cells are followed through the times, which no marginal shows."""
    cells, samples = Tissue(chain(n_cells), network(speed=1), seed=seed), []
    for gap in np.diff(ages, prepend=0):
        cells.run(gap, record=[], progress=False)
        samples.append(cells.counts().to_numpy(np.float32))
    return np.array(samples)


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return Histograms.of(a).distances(Histograms.of(b))


def _index(course: Course) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([course.times, course.genes], names=["time", "gene"])


def distances(
    real: Course, simulated: Course, scored: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    """A row for each time and gene, from samples of equal size. `scored` marks times."""
    parts = []
    for ours, theirs in zip(simulated.samples, real.samples, strict=True):
        half = len(theirs) // 2
        # Large samples are slow to split, and vary little.
        n_splits = int(np.clip(500_000 // theirs.size, 3, _SPLITS))
        splits = []
        for _ in range(n_splits):
            mixed = random.permutation(theirs)
            one = Histograms.of(mixed[:half])
            others = mixed[half : 2 * half], random.permutation(ours)[:half]
            splits.append([one.distances(Histograms.of(x)) for x in others])
        parts.append([_distances(ours, theirs), *np.mean(splits, axis=0)])
    table = pd.DataFrame(np.concatenate(parts, axis=1).T, _index(real), RAW)
    # One scale for both samples, or an error of scale would not show.
    spread = np.concatenate(real.samples).std(axis=0, dtype=float)
    table["scaled"] = table["distance"] / np.tile(np.where(spread > 0, spread, 1), len(real.times))
    ranked = table["scaled"][np.repeat(scored, len(real.genes))]
    green, orange = ranked.quantile([0.4, 0.7])
    colors = np.select([ranked <= green, ranked <= orange], ["green", "orange"], "red")
    table["color"] = pd.Series(colors, ranked.index).reindex(table.index, fill_value="")
    return table.reset_index()


def marginals(real: Course, simulated: Course) -> pd.DataFrame:
    """The share of cells with at least `lowest` counts and fewer than the next bin's lowest."""
    parts = []
    for k, gene in enumerate(real.genes):
        top = max(np.quantile(np.concatenate([x[:, k] for x in real.samples]), 0.995), 3)
        lowest = np.unique(np.expm1(np.linspace(0, np.log1p(top), _BINS)).round()).astype(int)

        def shares(
            samples: Sequence[np.ndarray], k: int = k, bins: np.ndarray = lowest
        ) -> np.ndarray:
            return np.ravel([np.histogram(x[:, k], [*bins, np.inf])[0] / len(x) for x in samples])

        parts.append(
            pd.DataFrame(
                {
                    "gene": gene,
                    "time": np.repeat(real.times, len(lowest)),
                    "lowest": np.tile(lowest, len(real.times)),
                    "data": shares(real.samples),
                    "simulation": shares(simulated.samples),
                }
            )
        )
    return pd.concat(parts, ignore_index=True)
