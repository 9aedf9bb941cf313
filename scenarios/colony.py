"""One cell grows into a colony, dividing each time that its associative network leaves M phase.

The cycle is that of `cell_cycle`, with its model-labelled markers. Daughters draw their own paces,
so the colony slowly loses step. Damage sends a cell into apoptosis, and it is then removed.
"""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import tissue as ts
from tissue.scenario import Experiment, load, main


def build(duration: float = 240.0, damage: float = 0.002, seed: int = 1) -> Experiment:
    """Time is in hours, with a cycle of about 24. `damage` is its rate per cell, from t = 100."""
    cycle = load("cell_cycle")(size=1).tissue.cells[0].regulator.lineage  # type: ignore[attr-defined]
    colony = ts.Tissue(ts.lattice.free_sheet(1), ts.AGRN(cycle, start="G1", speed=4), seed=seed)

    def draw_paces(first: ts.Selection, second: ts.Selection) -> None:
        for cell in first | second:
            cell.parameters["speed"] = colony.random.uniform(3, 5)

    def harm(tissue: ts.Tissue) -> None:
        count = tissue.random.binomial(len(tissue), -np.expm1(-damage))
        tissue.select(count=count, allow_none=True).clamp(damage=1)

    colony.events.divide(leaving="M", then=draw_paces, every=0.5)
    colony.events.every(1, harm, start=100)
    colony.events.die(0.2, fate="apoptosis")

    def summary(recording: ts.Recording) -> dict[str, Any]:
        lives = [x for _, x in recording.lineage.nodes(data=True)]
        cycles = [x["ended"] - x["born"] for x in lives if x["end"] == "divided"]
        return {"median_cycle": np.median(cycles), "deaths": sum(x["end"] == "died" for x in lives)}

    return Experiment(
        colony,
        duration,
        every=1,
        record=cycle.stages,
        title="A colony driven by the cell cycle",
        summary=summary,
        figures={"growth.png": growth},
        files={"lineage.nwk": lambda run, path: path.write_text(ts.to_newick(run.lineage))},
    )


def growth(recording: ts.Recording) -> Figure:
    """The number of cells, and the lineage."""
    page, lineage = Figure((11, 4.5), layout="constrained"), recording.lineage
    left, right = page.subplots(1, 2)
    left.semilogy(recording.n_cells, color="0.15")
    left.set(xlabel="hours", ylabel="cells", title="Growth")
    height, room, lines = {0: 0.0}, {0: 1.0}, []
    for cell, life in lineage.nodes(data=True):  # mothers come before their daughters
        lines.append([(life["born"], height[cell]), (life["ended"], height[cell])])
        for side, daughter in zip((-1, 1), lineage[cell], strict=False):
            room[daughter] = room[cell] / 2
            height[daughter] = height[cell] + side * room[daughter]
            lines.append([(life["ended"], height[cell]), (life["ended"], height[daughter])])
    right.add_collection(LineCollection(lines, colors="0.15", linewidths=0.4))
    right.set(
        xlabel="hours", xlim=recording.times[[0, -1]], ylim=(-1, 1), yticks=[], title="Lineage"
    )
    left.spines[["top", "right"]].set_visible(False)
    right.spines[["top", "right", "left"]].set_visible(False)
    return page


if __name__ == "__main__":
    main(__file__)
