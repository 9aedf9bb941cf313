"""Three bursting genes repress each other in a ring, and take turns in one cell.

The names are those of the classic circuit. The rates are made up.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import tissue as ts
from tissue.scenario import Experiment, main

GENES = ["lacI", "tetR", "cI"]


def build(repression: float = 15.0, duration: float = 300.0, seed: int = 1) -> Experiment:
    """Time is in hours."""
    network = ts.Bursting(
        {(gene, GENES[(k + 1) % 3]): -repression for k, gene in enumerate(GENES)},
        basal=4,
        mrna_half_life=1,
        protein_half_life=5,
        max_frequency=3,
        burst_size=20,
    )
    start, proteins = {"protein:lacI": 1}, [f"protein:{gene}" for gene in GENES]
    smooth = ts.Tissue.single(network.ode(), initial=start).run(duration, every=0.25)

    def summary(recording: ts.Recording) -> dict[str, Any]:
        leader = np.argmax([recording.levels(name)[:, 0] for name in proteins], axis=0)
        turns = np.diff(leader) % 3  # a gene gives way to the one that represses it
        return {"rounds": (np.sum(turns == 2) - np.sum(turns == 1)) / 3}

    def beside_limit(recording: ts.Recording) -> Figure:
        page = Figure((9, 5.5), layout="constrained")
        above, below = page.subfigures(2, 1, squeeze=False)[:, 0]
        recording.traces(figure=above, names=proteins, title="With bursts")
        smooth.traces(figure=below, names=proteins, title="The ODE limit")
        return page

    return Experiment(
        ts.Tissue.single(network, initial=start, seed=seed),
        duration,
        every=0.25,
        title="A bursty repressilator",
        color=proteins,
        summary=summary,
        figures={"limit.png": beside_limit},
    )


if __name__ == "__main__":
    main(__file__)
