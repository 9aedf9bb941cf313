"""Basal cells become a salt-and-pepper sheet of club and ciliated cells, by lateral inhibition.

The model follows Yampolskaya, Ikonomou and Mehta, arXiv:2506.04219; docs/landscape.md has it in
full. The default basis is synthetic: its markers have real names, but no level was measured.
"""

from pathlib import Path
from typing import Any, Literal

import tissue as ts
from tissue.scenario import Experiment, main

MARKERS = {
    "basal": ["Krt5", "Trp63", "Krt14"],
    "club": ["Scgb1a1", "Scgb3a2", "Cyp2f2"],
    "ciliated": ["Foxj1", "Tppp3", "Ccdc153"],
}
SYNTHETIC = "The basis is synthetic; give a measured one with --set basis=FILE."


def build(
    landscape: Literal["triple_cusp", "double_cusp"] = "triple_cusp",
    lattice: Literal["hexagonal", "chain"] = "hexagonal",
    notch: Literal["normal", "blocked", "forced"] = "normal",
    basis: Path | None = None,
    size: int = 30,
    periodic: bool = True,
    amplitude: float = 0.3,
    noise: float = 0.01,
    duration: float = 30.0,
    dt: float | None = None,
    seed: int = 1,
) -> Experiment:
    """`size` is the cells along a side, or in the chain. `periodic` makes the sheet a torus."""
    profiles = ts.synthetic_basis(MARKERS) if basis is None else ts.read_basis(basis)
    regulator = ts.Landscape(
        profiles, landscape, progenitor="basal", fates=("club", "ciliated"), noise=noise
    )
    activity = {
        "normal": ts.LateralInhibition(sender="ciliated", receiver="club"),
        "blocked": ts.Constant(-1),  # as under DAPT
        "forced": ts.Constant(1),  # as with the intracellular domain expressed
    }[notch]
    if landscape == "triple_cusp":  # k ends the basal state, and Notch decides only later
        k: Any = ts.Ramp(0, 0.3, start=2, stop=4)
        competence = ts.Ramp(0, amplitude, start=10, stop=16)
    else:
        k, competence = 0.15, ts.Ramp(0, amplitude, start=2, stop=8)

    if lattice == "hexagonal":
        cells = ts.lattice.hexagonal(size, size, periodic=periodic)
    else:
        cells = ts.lattice.chain(size)
    signals = {"k": k, "f": competence * activity}
    airway = ts.Tissue(cells, regulator, signals=signals, dt=dt, seed=seed)

    def summary(recording: ts.Recording) -> dict[str, Any]:
        mixing = ts.patterns.mixing(recording, "club", "ciliated").median()
        return {"median_mixing": mixing} | ({"note": SYNTHETIC} if basis is None else {})

    title = f"Airway, {landscape.replace('_', ' ')}"
    title += f", Notch {notch}" * (notch != "normal") + " (synthetic basis)" * (basis is None)
    # A basis with other names for its genes is shown by its coordinates.
    shown = [genes[0] if genes[0] in profiles.index else fate for fate, genes in MARKERS.items()]
    times = [0, duration / 4, duration]
    figures = {"markers.png": lambda run: run.snapshot(time=times, color=shown, title=title)}
    return Experiment(
        airway, duration, title=title, color=["fate", shown[-1]], summary=summary, figures=figures
    )


if __name__ == "__main__":
    main(__file__)
