"""Clones without Notch all become senders, and hold the normal cells around them as receivers."""

from typing import Any

import numpy as np

import tissue as ts
from tissue.scenario import Experiment, main


def build(size: int = 36, clones: int = 4, radius: int = 3, seed: int = 1) -> Experiment:
    """Each clone is all cells within `radius` contacts of a random one."""
    lattice, rule = ts.lattice.hexagonal(size, size, periodic=True), ts.library.collier
    levels = np.random.default_rng(seed).random((len(lattice), 2))
    sheet = ts.Tissue(lattice, rule, signals=ts.library.signals(rule), initial=levels, seed=seed)
    mutant = sheet.select(count=clones).with_neighbors(radius)
    mutant.knock_out("notch")
    border = mutant.with_neighbors() - mutant
    parts = {"clone": mutant.nodes, "border": border.nodes, "rest": (~(mutant | border)).nodes}

    def summary(recording: ts.Recording) -> dict[str, Any]:
        sends = recording.fates.iloc[-1] == "sender"
        return {"senders": {name: sends[nodes].mean() for name, nodes in parts.items()}}

    title = "Notch-deficient clones"
    return Experiment(sheet, 45, title=title, color=["fate", "notch"], summary=summary)


if __name__ == "__main__":
    main(__file__)
