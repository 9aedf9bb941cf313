"""Notch and Delta pattern a sheet of identical cells, with nothing but bursts to break the tie.

The neighbours' Delta protein switches on Hes, which represses the cell's own Delta. The rates are
plausible, and were fitted to nothing.
"""

from typing import Literal

import tissue as ts
from tissue.scenario import Experiment, main

NOTCH = ts.Bursting(
    {("ligand", "Hes"): 16, ("Hes", "Delta"): -16},
    inputs=["ligand"],
    basal={"Hes": -5, "Delta": 4},
    mrna_half_life=1,
    protein_half_life=6,
    max_frequency=3,
    burst_size=10,
    fates={
        "sender": lambda x: x["protein:Delta"] > x["protein:Hes"] + 0.25,
        "receiver": lambda x: x["protein:Hes"] > x["protein:Delta"] + 0.25,
    },
)


def build(
    size: int = 30,
    notch: Literal["normal", "blocked"] = "normal",
    duration: float = 150.0,
    dt: float | None = None,
    seed: int = 1,
) -> Experiment:
    """`size` is the cells along a side of the torus. Time is in hours."""
    ligand = ts.NeighborSum("protein:Delta") if notch == "normal" else 0
    lattice = ts.lattice.hexagonal(size, size, periodic=True)
    sheet = ts.Tissue(lattice, NOTCH, signals={"ligand": ligand}, dt=dt, seed=seed)
    title = "Bursty lateral inhibition" + ", Notch blocked" * (notch == "blocked")
    return Experiment(sheet, duration, title=title, color=["fate", "Delta", "protein:Delta"])


if __name__ == "__main__":
    main(__file__)
