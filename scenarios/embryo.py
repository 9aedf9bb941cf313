"""A synthetic lineage as large as that of the C. elegans embryo, all held in one network.

It has the 1,046 stages, 2,435 shared genes, 454 forks and 137 linear steps of Paczkó and others,
Communications Biology (2024), doi:10.1038/s42003-024-05985-1. Its tree and its genes are random,
and say nothing about the worm.
"""

from pathlib import Path
from typing import Any

import numpy as np

import tissue as ts
from tissue.agrn import Lineage, random_lineage
from tissue.scenario import Experiment, main

NOTE = "The lineage is synthetic; give a real one with --set model=FILE."


def build(
    n_cells: int = 3, redrawn: float = 0.2, model: Path | None = None, seed: int = 1
) -> Experiment:
    """Each cell goes to a random leaf. `redrawn` is the share of genes drawn anew at each stage."""
    lineage = (
        random_lineage(redrawn=redrawn, seed=seed) if model is None else Lineage.from_file(model)
    )
    row, agrn = ts.lattice.chain(n_cells), ts.AGRN(lineage)
    targets = np.random.default_rng(seed).choice(lineage.leaves, n_cells).tolist()
    path = [lineage.root, *(step.target for step in lineage.path(targets[0]))]
    title = "Embryo" + " (synthetic lineage)" * (model is None)

    def summary(recording: ts.Recording) -> dict[str, Any]:
        ends = {"targets": targets, "final_stages": list(recording.fates.iloc[-1])}
        return ends | ({"note": NOTE} if model is None else {})

    return Experiment(
        ts.Tissue(row, [agrn.toward(stage) for stage in targets], seed=seed),
        duration=25 * max(len(lineage.path(stage)) for stage in targets) + 10,
        every=1,
        title=title,
        summary=summary,
        figures={
            "pearson.png": lambda run: ts.agrn.pearson_traces(run, title=title),
            "pca.png": lambda run: ts.agrn.pca_trajectories(run, title=title),
            "lineage.png": lambda _: ts.agrn.lineage_diagram(agrn, highlight=path, title=title),
            "traces.png": lambda run: run.traces(names=path, nodes=[0], title=title),
        },
    )


if __name__ == "__main__":
    main(__file__)
