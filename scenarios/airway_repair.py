"""The airway is injured. Basal cells of a reserve divide, fill the wound and restore the pattern.

The reserve lies in niches, which the signals do not reach. Elsewhere, a cell's signals run on its
own age, so daughters go through the same decision as the first cells did. Their clocks start again
together when the wound closes: cells that decide one after another leave a tenth fewer ciliated.
The basis is synthetic.
"""

from dataclasses import replace
from typing import Any

import numpy as np

import tissue as ts
from tissue.scenario import Experiment, load, main


def build(
    size: int = 36, wound: float = 8.0, reserve: float = 0.1, rate: float = 1.5, seed: int = 1
) -> Experiment:
    """`wound` is a radius, `reserve` the share of niches, and `rate` that of basal divisions."""
    uninjured = load("airway")(size=size, seed=seed)
    airway = uninjured.tissue
    outside = np.random.default_rng(seed).random(len(airway)) >= reserve
    notch = ts.LateralInhibition(sender="ciliated", receiver="club")
    airway.signals["k"] = outside * ts.Ramp(0, 0.3, start=2, stop=4, clock="age")
    airway.signals["f"] = outside * ts.Ramp(0, 0.3, start=10, stop=16, clock="age") * notch

    middle = np.mean(airway.lattice.positions, axis=0)  # type: ignore[arg-type]
    site = airway.select(center=middle, radius=wound)
    nodes = site.nodes

    def injure(tissue: ts.Tissue) -> None:
        site.ablate()
        tissue.events.when(lambda _: len(tissue) == len(tissue.lattice), restart_clocks)

    def restart_clocks(tissue: ts.Tissue) -> None:
        for cell in tissue.select(nodes=nodes):
            cell.age = 0

    airway.events.at(30, injure)
    airway.events.divide(rate, fate="basal")

    def summary(recording: ts.Recording) -> dict[str, Any]:
        fates, lineage = recording.fates[nodes], recording.lineage
        return {
            "wound_before": fates.loc[:29].iloc[-1].value_counts(normalize=True),
            "wound_after": fates.iloc[-1].value_counts(normalize=True),
            "vacant_sites": len(recording.lattice) - recording.n_cells.iloc[-1],
            "divisions": lineage.number_of_edges() // 2,
        }

    title = "Airway injury and repair (synthetic basis)"
    figures = {"repair.png": lambda run: run.snapshot(time=[29, 30, 32, 34, 44, 70], title=title)}
    options: dict[str, Any] = {"title": title, "summary": summary, "figures": figures}
    return replace(uninjured, duration=70, every=0.25, **options)


if __name__ == "__main__":
    main(__file__)
