"""Early lung epithelium matures into AT1 and AT2 cells, by way of a state that is both at once.

A triple cusp, after Yampolskaya, Ikonomou and Mehta, arXiv:2506.04219. One signal ends the early
state, and a second, of random sign and strength in each cell, decides. No time or proportion is
fitted to data. The default basis is synthetic: its markers have real names, but no level was
measured.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import tissue as ts
from tissue.scenario import Experiment, main

MARKERS = {
    "early_epithelium": ["Sox9", "Id2"],
    "AT1": ["Ager", "Pdpn", "Hopx"],
    "AT2": ["Sftpc", "Lamp3", "Lyz2"],
}
SYNTHETIC = "The basis is synthetic; give a measured one with --set basis=FILE."
STAGES = {"early": (0, 3), "rising": (3, 9), "waiting": (9, 15), "maturing": (15, 31)}


def build(
    basis: Path | None = None, size: int = 24, cells_per_time: int = 100, seed: int = 1
) -> Experiment:
    """`size` is the cells along a side. `cells_per_time` is for the simulated experiment."""
    profiles = ts.synthetic_basis(MARKERS, n_genes=4000) if basis is None else ts.read_basis(basis)
    landscape = ts.Landscape(
        profiles, "triple_cusp", progenitor="early_epithelium", fates=("AT1", "AT2")
    )

    def signals(n_cells: int) -> dict[str, Any]:
        random = np.random.default_rng(seed)
        sides = random.choice([-1, 1], n_cells) * random.uniform(1, 2, n_cells)
        f = ts.Ramp(0, 0.3, start=12, stop=20) * ts.PerCell(sides)
        return {"k": ts.Ramp(0, 0.3, start=2, stop=4), "f": f}

    @cache
    def cells() -> Any:
        n, times = cells_per_time, range(0, 31, 2)
        return ts.landscape.snapshots(
            landscape, times, n_cells=n, lag=3, signals=signals(n), seed=seed
        )

    def summary(recording: ts.Recording) -> dict[str, Any]:
        both = (np.minimum(recording.levels("AT1"), recording.levels("AT2")) > 0.3).mean(axis=1)
        return {
            "share_of_AT1/AT2": {"first": both[0], "peak": both.max(), "last": both[-1]},
            "class": ts.landscape.classify(cells()).decision,
            "signatures": ts.landscape.signatures(cells()).to_dict(),
        } | ({"note": SYNTHETIC} if basis is None else {})

    title = "Alveolar maturation" + " (synthetic basis)" * (basis is None)

    def stages(_: ts.Recording) -> Figure:
        times, panels = cells().obs["time"], {}
        for name, (start, stop) in STAGES.items():
            own = times.between(start, stop, inclusive="left")
            panels[f"{name}: t = {times[own].min():g}–{times[own].max():g}"] = cells()[own]
        return ts.landscape.densities(panels, title=f"{title}, under measurement noise")

    sheet = ts.Tissue(
        ts.lattice.hexagonal(size, size), landscape, signals=signals(size**2), seed=seed
    )
    return Experiment(
        sheet,
        duration=30,
        title=title,
        color=["fate", "AT1", "AT2"],
        summary=summary,
        figures={"stages.png": stages},
    )


if __name__ == "__main__":
    main(__file__)
