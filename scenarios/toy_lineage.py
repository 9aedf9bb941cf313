"""The smallest associative network with every kind of transition: linear, fork and conditional.

After Paczkó and others, Communications Biology (2024), doi:10.1038/s42003-024-05985-1. There is
one cell for each stage in which a cell can rest.
"""

from functools import partial
from pathlib import Path

import tissue as ts
from tissue.agrn import Lineage, conditional, fork, linear
from tissue.scenario import Experiment, main

TOY = Lineage(
    ["A", "B", "C", "D", "E", "F"],
    [
        linear("A", "B", "C"),
        fork("C", default="D", triggered={"first": "F"}),
        conditional("D", "E", trigger="second"),
    ],
)


def build(model: Path | None = None, lag: float = 15.0, seed: int = 1) -> Experiment:
    """`model` is a file in the authors' format. Triggers fire `lag` after their stage begins."""
    lineage = TOY if model is None else Lineage.from_file(model)
    agrn = ts.AGRN(lineage)
    targets = [stage for stage in lineage.stages if not lineage.default(stage)] or [lineage.root]
    cells = [agrn.toward(stage, after=lag) for stage in targets]
    return Experiment(
        ts.Tissue(ts.lattice.chain(len(cells)), cells, seed=seed),
        duration=30 + max(25, lag + 5) * max(len(lineage.path(stage)) for stage in targets),
        every=0.5,
        title="A toy hierarchy",
        summary=lambda run: {"targets": targets, "final_stages": list(run.fates.iloc[-1])},
        figures={
            "pearson.png": partial(ts.agrn.pearson_traces, node=len(cells) // 2),
            "lineage.png": lambda _: ts.agrn.lineage_diagram(lineage),
            "matrix.png": lambda _: ts.agrn.matrix_picture(agrn),
        },
    )


if __name__ == "__main__":
    main(__file__)
