"""From mesoderm to blood: one associative network, and a cell for each of its final stages.

The tree is that of Paczkó and others, Communications Biology (2024),
doi:10.1038/s42003-024-05985-1. The marker table is model-labelled: a language model wrote it from
general knowledge, and it is no measurement.
"""

from functools import partial
from pathlib import Path
from typing import Any

import tissue as ts
from tissue.agrn import Lineage, conditional, fork, linear
from tissue.scenario import Experiment, main

MARKERS = {
    "Mesoderm": "TBXT MIXL1 KDR",
    "Primitive_hemangioblast": "KDR ETV2 GYPA GATA1",
    "Definitive_hemangioblast": "KDR ETV2 CD34",
    "Definitive_EC": "KDR CD34 CDH5",
    "LTR-HSC": "CD34 KIT HLF MPL",
    "STR-HSC": "CD34 KIT FLT3",
    "CLP": "CD34 FLT3 IL7R",
    "CMP": "CD34 KIT FLT3 MPO GATA1",
    "GMP": "CD34 FLT3 MPO CEBPA",
    "MEP": "CD34 KIT MPL GATA1 KLF1",
    "BFU-meg": "CD34 MPL GATA1",
    "BFU-E": "CD34 KIT GATA1 KLF1",
    "CFU-E": "KIT GYPA GATA1 KLF1",
}
HEMATOPOIESIS = Lineage(
    {stage: genes.split() for stage, genes in MARKERS.items()},
    [
        fork(
            "Mesoderm",
            default="Primitive_hemangioblast",
            triggered={"definitive": "Definitive_hemangioblast"},
        ),
        fork(
            "Definitive_hemangioblast", default="Definitive_EC", triggered={"hemogenic": "LTR-HSC"}
        ),
        conditional("LTR-HSC", "STR-HSC", trigger="activation"),
        fork("STR-HSC", default="CLP", triggered={"myeloid": "CMP"}),
        fork("CMP", default="GMP", triggered={"meg-erythroid": "MEP"}),
        fork("MEP", default="BFU-meg", triggered={"erythroid": "BFU-E"}),
        linear("BFU-E", "CFU-E"),
    ],
)
NOTE = "The marker table is model-labelled; give the authors' file with --set model=FILE."


def build(
    target: str = "CFU-E", model: Path | None = None, lag: float = 15.0, seed: int = 1
) -> Experiment:
    """The first cell goes to `target`. Triggers fire `lag` after their stage begins."""
    lineage = HEMATOPOIESIS if model is None else Lineage.from_file(model)
    agrn = ts.AGRN(lineage)
    targets = list(dict.fromkeys([target, *lineage.leaves]))
    cells = [agrn.toward(stage, after=lag) for stage in targets]

    def summary(recording: ts.Recording) -> dict[str, Any]:
        ends = {"targets": targets, "final_stages": list(recording.fates.iloc[-1])}
        note = {"note": NOTE} if model is None else {}
        return ts.agrn.stage_times(ts.agrn.pearson(recording)) | ends | note

    return Experiment(
        ts.Tissue(ts.lattice.chain(len(cells)), cells, seed=seed),
        duration=max(25, lag + 5) * max(len(lineage.path(stage)) for stage in targets),
        every=0.1,
        title="Hematopoiesis",
        summary=summary,
        figures={
            "pearson.png": partial(
                ts.agrn.pearson_traces, title=f"From {lineage.root} to {target}"
            ),
            "pca.png": ts.agrn.pca_trajectories,
            "lineage.png": lambda _: ts.agrn.lineage_diagram(lineage),
            "matrix.png": lambda _: ts.agrn.matrix_picture(agrn),
        },
    )


if __name__ == "__main__":
    main(__file__)
