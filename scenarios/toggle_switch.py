"""Two genes repress each other in one cell, and the noise of their bursts flips the switch.

Without noise, in the ODE limit, the cell would keep its first state for ever.
"""

from typing import Any

import numpy as np

import tissue as ts
from tissue.scenario import Experiment, main


def build(repression: float = 7.0, duration: float = 2000.0, seed: int = 1) -> Experiment:
    """Time is in hours."""
    network = ts.Bursting(
        {("A", "B"): -repression, ("B", "A"): -repression},
        basal=2,
        mrna_half_life=2,
        protein_half_life=6,
        fates={
            "A on": lambda x: x["protein:A"] > x["protein:B"] + 0.3,
            "B on": lambda x: x["protein:B"] > x["protein:A"] + 0.3,
        },
    )
    start = {"protein:A": 1}

    def summary(recording: ts.Recording) -> dict[str, Any]:
        smooth = ts.Tissue.single(network.ode(), initial=start).run(duration, every=1)
        return {"flips": flips(recording), "flips_without_noise": flips(smooth)}

    cell = ts.Tissue.single(network, initial=start, seed=seed)
    return Experiment(cell, duration, every=1, title="A bursty toggle switch", summary=summary)


def flips(recording: ts.Recording) -> int:
    codes = np.asarray(recording.fate_codes[:])
    return int(np.count_nonzero(np.diff(codes[codes > 0])))


if __name__ == "__main__":
    main(__file__)
