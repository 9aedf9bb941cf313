"""Twenty airway cells in a row, under the double cusp and the triple cusp, side by side.

After the airway figure of Yampolskaya, Ikonomou and Mehta, arXiv:2506.04219. Both classes end in
the same kind of pattern, but the triple cusp first holds every cell in a mixed state.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

import tissue as ts
from tissue.render.palettes import fate_colors
from tissue.scenario import Experiment, load, main

CLASSES = ("double_cusp", "triple_cusp")
TIMES = (0, 5, 9, 13, 30)


def build(size: int = 20, basis: Path | None = None, seed: int = 1) -> Experiment:
    airway = load("airway")
    rows = [airway(landscape=x, lattice="chain", size=size, basis=basis).tissue for x in CLASSES]

    # One tissue holds both rows, which do not touch. Each gets its own regulator and signals.
    graph = nx.disjoint_union_all(nx.path_graph(size) for _ in rows)
    nx.set_node_attributes(graph, {i: (i + 2 * (i // size), 0) for i in graph}, "pos")
    lattice = replace(ts.lattice.from_graph(graph), outline=rows[0].lattice.outline)
    regulators = [row.cells[0].regulator for row in rows for _ in range(size)]
    left = np.repeat([1.0, 0.0], size)
    signals = {x: left * rows[0].signals[x] + (1 - left) * rows[1].signals[x] for x in "fk"}
    return Experiment(
        ts.Tissue(lattice, regulators, signals=signals, seed=seed),
        duration=30,
        title="Double cusp (left) and triple cusp (right)" + ", synthetic basis" * (basis is None),
        summary=summary,
        figures={"classes.png": figure},
    )


def summary(recording: ts.Recording) -> dict[str, Any]:
    mixing = ts.patterns.mixing(recording, "club", "ciliated").to_numpy().reshape(2, -1)
    return {"median_mixing": dict(zip(CLASSES, np.median(mixing, axis=1), strict=True))}


def figure(recording: ts.Recording) -> Figure:
    """Each cell is a bar, divided by its fate coordinates."""
    page = Figure((10, 5.5), layout="constrained")
    grid = page.subplots(len(TIMES), 2, sharex=True, sharey=True)
    colors = fate_colors(recording.fate_names, None)[1:] / 255
    for row, time in zip(grid, TIMES, strict=True):
        state = recording.values[recording.frame_at(time)].reshape(2, -1, 3)
        for axes, cells in zip(row, state.clip(0), strict=True):
            bottoms, places = cells.cumsum(axis=1) - cells, np.arange(len(cells)) + 1
            for k, fate in enumerate(recording.variables):
                axes.bar(places, cells[:, k], 0.92, bottoms[:, k], color=colors[k], label=fate)
            axes.set(ylim=(0, 1), yticks=(0, 1), xticks=(1, len(cells)), xmargin=0.005)
            axes.spines[:].set_visible(False)
        row[0].set_ylabel(f"t = {time}", rotation=0, ha="right", va="center", size="large")
    for column, name in zip(grid.T, CLASSES, strict=True):
        column[0].set_title(name.replace("_", " ").capitalize(), weight="bold")
        column[-1].set_xlabel("cell")
    legend = grid[0, 0].get_legend_handles_labels()
    page.legend(
        *legend, loc="outside lower center", ncols=3, frameon=False, title="fate coordinates"
    )
    return page


if __name__ == "__main__":
    main(__file__)
