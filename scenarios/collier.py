"""Notch and Delta pick out scattered sender cells: the example of a rule of your own.

The equations are those of Collier and others (1996). On the
hexagonal torus the uniform state is unstable for b above 49.6, and on a ring for b above 11.04.
"""

from typing import Any, Literal

import numpy as np

import tissue as ts
from tissue.scenario import Experiment, main


@ts.rule(
    genes=["notch", "delta"],
    inputs=["ligand"],
    parameters={"a": 0.01, "b": 100.0, "v": 1.0},
    fates={"sender": lambda x: x.delta > 0.7, "receiver": lambda x: x.notch > 0.7},
)
def collier(x: Any, s: Any, p: Any) -> dict[str, float]:
    """The neighbours' Delta activates Notch, which represses the cell's own Delta."""
    return {
        "notch": s.ligand**2 / (p.a + s.ligand**2) - x.notch,
        "delta": p.v * (1 / (1 + p.b * x.notch**2) - x.delta),
    }


def build(
    lattice: Literal["hexagonal", "ring"] = "hexagonal",
    size: int = 30,
    a: float = 0.01,
    b: float = 100.0,
    v: float = 1.0,
    duration: float = 60.0,
    seed: int = 1,
) -> Experiment:
    if lattice == "hexagonal":
        cells = ts.lattice.hexagonal(size, size, periodic=True)
    else:
        cells = ts.lattice.ring(size)
    sheet = ts.Tissue(
        cells,
        collier(a=a, b=b, v=v),
        signals={"ligand": ts.NeighborMean("delta")},
        initial=np.random.default_rng(seed).random((len(cells), 2)),
        seed=seed,
    )
    return Experiment(sheet, duration, title="Lateral inhibition", color=["fate", "delta"])


if __name__ == "__main__":
    main(__file__)
