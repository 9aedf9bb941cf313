"""A signal is relayed through four kinds of cell, each with a regulator and a pace of its own.

In bands from left to right: cells of a user's rule pass a pulse of Wnt along. It switches on
bursting cells, whose Bmp triggers associative cells, whose Fgf commits landscape cells. Without the
pulse, nothing happens. The circuit is made up, to show how regulators are mixed.
"""

from typing import Any

import numpy as np

import tissue as ts
from tissue.agrn import Lineage, conditional
from tissue.scenario import Experiment, main


@ts.rule(genes=["Wnt"], inputs=["wnt"], fates={"rule: on": lambda x: x.Wnt > 0.5})
def relay(x: Any, s: Any, p: Any) -> float:
    drive = (s.wnt + x.Wnt) ** 4
    return 0.5 * (drive / (0.1 + drive) - x.Wnt)


def build(rows: int = 14, band: int = 7, pulse: float = 1.0, seed: int = 1) -> Experiment:
    """`band` is the width of each kind of cell, and `pulse` the Wnt that the left edge gets."""
    bursting = ts.Bursting(
        {("wnt", "Bmp"): 20, ("bmp", "Bmp"): 20, ("Bmp", "Bmp"): 20},
        inputs=["wnt", "bmp"],
        basal=-14,
        mrna_half_life=1,
        protein_half_life=2,
        max_frequency=3,
        fates={"bursting: on": lambda x: x["protein:Bmp"] > 0.3},
    )
    stages = {"AGRN: waiting": [], "AGRN: induced": ["Fgf"]}
    associative = ts.AGRN(Lineage(stages, [conditional(*stages, trigger="induce")]), speed=0.5)
    types = ["landscape: basal", "landscape: club", "landscape: ciliated"]
    landscape = ts.Landscape(
        ts.synthetic_basis(types), "triple_cusp", progenitor=types[0], fates=types[1:], noise=0.01
    )

    lattice = ts.lattice.hexagonal(rows, 4 * band)
    columns = np.arange(len(lattice)) % (4 * band)
    kinds = [relay, bursting, associative, landscape]
    bmp, fgf = ts.NeighborSum("protein:Bmp"), ts.NeighborSum("Fgf")
    committed = ts.NeighborMean(ts.Level(types[1]) + ts.Level(types[2]))
    signals = {
        "wnt": ts.NeighborSum("Wnt") + (columns == 0) * ts.Pulse(pulse, start=2, stop=6),
        "bmp": bmp,
        "induce": bmp + 0.2 * fgf,
        "k": 0.04 * fgf + 1.2 * committed,
        "f": 0.3 * committed * ts.LateralInhibition(sender=types[2], receiver=types[1]),
    }
    sheet = ts.Tissue(lattice, [kinds[x // band] for x in columns], signals=signals, seed=seed)

    def summary(recording: ts.Recording) -> dict[str, Any]:
        times = ts.patterns.commitment_times(recording).groupby(columns // band).median()
        return {"median_response": times.set_axis(["rule", "bursting", "AGRN", "landscape"])}

    return Experiment(
        sheet,
        duration=80,
        every=0.5,
        record=["Wnt", "protein:Bmp", "Fgf", types[2]],
        title="Rule → bursting → associative → landscape",
        summary=summary,
    )


if __name__ == "__main__":
    main(__file__)
