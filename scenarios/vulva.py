"""The worm's six vulval precursors, P3.p to P8.p, take the fates 3°, 3°, 2°, 1°, 2°, 3°.

EGF from the anchor cell rises, and first passes its threshold in P6.p, which becomes 1°. Its Delta
sends both neighbours to 2° before EGF reaches theirs. Cells that get neither become 3°. The marker
table is model-labelled: a language model wrote it from general knowledge, and it is no measurement.
"""

from pathlib import Path
from typing import Any, Literal

import networkx as nx
import numpy as np

import tissue as ts
from tissue.agrn import Lineage, fork, linear
from tissue.scenario import Experiment, main

MARKERS = {
    "newborn": "lin-39",
    "competent": "lin-39 let-23 lin-12",
    "1°": "lin-39 let-23 lag-2 egl-17",
    "2°": "lin-39 lin-12 lip-1 lin-11",
    "3°": "eff-1",
}
VULVA = Lineage(
    {stage: genes.split() for stage, genes in MARKERS.items()},
    [
        linear("newborn", "competent"),
        fork("competent", default="3°", triggered={"Notch": "2°", "EGF": "1°"}),
    ],
)
NOTE = "The marker table is model-labelled."


def build(
    anchor: Literal["P6.p", "P5.p", "P7.p", "ablated"] = "P6.p",
    notch: Literal["normal", "lost"] = "normal",
    primary: Path | None = None,
    secondary: Path | None = None,
    seed: int = 1,
) -> Experiment:
    """`primary` and `secondary` are model files of the lineages that follow 1° and 2°."""
    graph, files = VULVA.to_graph(), {"1°": primary, "2°": secondary}
    for fate, path in files.items():
        if path is not None:
            later = Lineage.from_file(path)
            graph = nx.union(graph, later.to_graph())
            graph.add_edge(fate, later.root)

    cells = [f"P{number}.p" for number in range(3, 9)]
    row = nx.path_graph(cells)
    gradient = 0.0 if anchor == "ablated" else 0.4 ** abs(np.arange(6) - cells.index(anchor))
    signals = {
        "EGF": gradient * ts.Ramp(0, 1.8, start=4, stop=22),
        "Notch": ts.NeighborSum("lag-2") if notch == "normal" else 0,
    }
    worm = ts.Tissue(row, ts.AGRN(Lineage.from_graph(graph)), signals=signals, seed=seed)

    def summary(recording: ts.Recording) -> dict[str, Any]:
        pattern = {
            cell: path[path.isin(["1°", "2°", "3°"])].iloc[-1]
            for cell, path in recording.fates.items()
        }
        return {"pattern": pattern, "note": f"Pattern: {' '.join(pattern.values())}. {NOTE}"}

    return Experiment(
        worm,
        duration=200 if primary or secondary else 45,
        every=0.25,
        title="Vulval precursors, P3.p to P8.p",
        color=["fate", "lag-2"],
        summary=summary,
        figures={"lineage.png": lambda _: ts.agrn.lineage_diagram(Lineage.from_graph(graph))},
    )


if __name__ == "__main__":
    main(__file__)
