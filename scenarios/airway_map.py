"""Where the airway makes its pattern: a map over signal strength and noise, for both classes.

The map is a sweep of the scenario `airway` on a small torus. The recording is one more run, at that
scenario's usual strength and noise. The basis is synthetic.
"""

import shutil
from dataclasses import replace
from functools import cache
from typing import Any

import tissue as ts
from tissue.scenario import Experiment, load, main
from tissue.studies import Between

SHOWN = {
    "ciliated.png": ("fate_shares.ciliated", "Share of ciliated cells"),
    "undecided.png": ("fate_shares.uncommitted", "Share of cells that have no fate"),
    "defects.png": ("touching_own_fate.ciliated", "Ciliated cells that touch another"),
}


def build(size: int = 12, steps: int = 9, replicates: int = 3, seed: int = 1) -> Experiment:
    """`steps` is the number of strengths, and of levels of noise."""
    grid = {
        "amplitude": Between(0.005, 0.5, steps=steps, log=True),
        "noise": Between(0.003, 0.3, steps=steps, log=True),
        "landscape": ["double_cusp", "triple_cusp"],
        "size": size,
    }

    @cache
    def mapped() -> ts.studies.Sweep:
        return ts.sweep("airway", grid, replicates=replicates, seed=seed)

    def summary(_: ts.Recording) -> dict[str, Any]:
        means = mapped().means("fate_shares.ciliated")
        quiet = means[means["noise"] == means["noise"].min()]
        table = quiet.pivot(index="amplitude", columns="landscape", values="mean")
        return {"ciliated_at_least_noise": table, "note": "The basis is synthetic."}

    def figure(statistic: str, title: str) -> Any:
        return lambda _: mapped().diagram(statistic, title=f"{title} (synthetic basis)")

    return replace(
        load("airway")(size=size, seed=seed),
        summary=summary,
        figures={name: figure(*shown) for name, shown in SHOWN.items()},
        files={"map.csv": lambda _, path: shutil.copy(mapped().folder / "results.csv", path)},
    )


if __name__ == "__main__":
    main(__file__)
