"""A stimulus splits a population in two, by the branching network BN8.

The network is from Ventre, Herbach and others, doi:10.1371/journal.pcbi.1010962. Cells are
independent. The result has a simulated experiment, `cells.h5ad`, with new cells at each time.
"""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import tissue as ts
from tissue.scenario import Experiment, main

# By weight, the edges as pairs of digits: the source, of which 0 is the stimulus, and the target.
WEIGHTS = {10: "01 12 13 24 35 46 57 78", -10: "23 32 25 34 47 56 68", 5: "22 33"}
NAMES = ["stimulus", *(f"g{k}" for k in range(1, 9))]
BN8 = ts.Bursting(
    {tuple(NAMES[int(k)] for k in pair): x for x, own in WEIGHTS.items() for pair in own.split()},
    genes=NAMES[1:],
    basal=-4,
    mrna_decay=0.25,
    protein_decay=0.05,
    burn_in=5,
    fates={
        "branch 2–4–6": lambda x: x["protein:g4"] > x["protein:g5"] + 0.4,
        "branch 3–5–7": lambda x: x["protein:g5"] > x["protein:g4"] + 0.4,
    },
)
TIMES = [0, 6, 12, 24, 36, 48, 60, 72, 84, 96]


def build(size: int = 20, cells_per_time: int = 200, seed: int = 1) -> Experiment:
    """`size` is the cells along a side of the dish. Time is in hours."""

    @cache
    def experiment() -> Any:
        return ts.bursting.snapshots(BN8, TIMES, n_cells=cells_per_time, seed=seed)

    return Experiment(
        ts.Tissue(ts.lattice.hexagonal(size, size), BN8, seed=seed),
        duration=96,
        every=1,
        record=[f"protein:g{k}" for k in range(1, 9)],
        title="The branching network BN8",
        color=["fate", "protein:g2", "protein:g3"],
        figures={"counts.png": lambda _: figure(experiment())},
        files={"cells.h5ad": lambda _, path: experiment().write_h5ad(path)},
    )


def figure(data: Any) -> Figure:
    """The counts' first two principal components, and each gene's mean against time."""
    logs = np.log1p(data.X) - np.log1p(data.X).mean(axis=0)
    components = logs @ np.linalg.svd(logs, full_matrices=False).Vh[:2].T
    page = Figure((11, 4.5), layout="constrained")
    left, right = page.subplots(1, 2)
    dots = left.scatter(*components.T, c=data.obs["time"], s=9, linewidths=0)
    left.set(xlabel="PC 1 of log counts", ylabel="PC 2", title="Independent cells at each time")
    left.spines[["top", "right"]].set_visible(False)
    page.colorbar(dots, label="hours")
    means = data.to_df().groupby(data.obs["time"]).mean()
    page.colorbar(right.imshow(means.T, cmap="magma", aspect="auto"), label="mean count")
    right.set_xticks(range(len(means)), [f"{time:g}" for time in means.index])
    right.set_yticks(range(data.n_vars), data.var_names)
    right.set(xlabel="hours", title="The wave of expression")
    return page


if __name__ == "__main__":
    main(__file__)
