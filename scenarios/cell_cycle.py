"""Cells go round G1, S, G2 and M, until damage sends those at a checkpoint into apoptosis.

The network is that of Paczkó and others, Communications Biology (2024),
doi:10.1038/s42003-024-05985-1. The marker table is model-labelled: a language model wrote it from
general knowledge, and it is no measurement.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tissue as ts
from tissue.agrn import Lineage, fork, linear
from tissue.scenario import Experiment, main

MARKERS = {
    "G1": "CCND1 CDT1 CDKN1B MCM2 CDC6",
    "S": "CCNE1 MCM2 CDC6 PCNA RRM2 GMNN CCNA2",
    "G2": "GMNN CCNA2 CCNB1 CDK1 TOP2A WEE1",
    "M": "CCNB1 CDK1 TOP2A CDC20 PLK1 AURKB",
    "apoptosis": "BAX BBC3 PMAIP1 CASP3",
}
CYCLE = Lineage(
    {stage: genes.split() for stage, genes in MARKERS.items()},
    [
        fork("G1", default="S", triggered={"damage": "apoptosis"}),
        linear("S", "G2"),
        fork("G2", default="M", triggered={"damage": "apoptosis"}),
        linear("M", "G1"),
    ],
)
NOTE = "The marker table is model-labelled; give the authors' file with --set model=FILE."


def build(
    model: Path | None = None, size: int = 21, damage_at: float = 200.0, seed: int = 1
) -> Experiment:
    """Cells in the middle of the sheet are damaged from `damage_at` on. Each has its own pace."""
    lineage = CYCLE if model is None else Lineage.from_file(model)
    lattice = ts.lattice.hexagonal(size, size)
    assert lattice.positions is not None
    distances = np.linalg.norm(lattice.positions - lattice.positions.mean(axis=0), axis=1)
    damaged = distances < size / 4
    damage = damaged * ts.Ramp(0, 1, start=damage_at, stop=damage_at)
    random = np.random.default_rng(seed)
    sheet = ts.Tissue(
        lattice,
        ts.AGRN(lineage, speed=random.uniform(0.75, 1, len(lattice))),
        signals=dict.fromkeys(lineage.triggers, damage),
        initial=random.choice([x for x in lineage.stages if lineage.exits[x]], len(lattice)),
        seed=seed,
    )
    middle = int(distances.argmin())

    def summary(recording: ts.Recording) -> dict[str, Any]:
        dead = recording.fates.iloc[-1].isin(lineage.leaves)
        shares = {
            "dead_among_damaged": dead[damaged].mean(),
            "dead_among_others": dead[~damaged].mean(),
        }
        note = {"note": NOTE} if model is None else {}
        return ts.agrn.stage_times(ts.agrn.pearson(recording, middle)) | shares | note

    return Experiment(
        sheet,
        duration=damage_at + 100,
        every=1,
        title="Cell cycle and apoptosis",
        summary=summary,
        figures={
            "pearson.png": partial(ts.agrn.pearson_traces, node=middle, title="A damaged cell"),
            "traces.png": lambda run: run.traces(names=lineage.stages, nodes=[middle]),
            "lineage.png": lambda _: ts.agrn.lineage_diagram(lineage),
        },
    )


if __name__ == "__main__":
    main(__file__)
