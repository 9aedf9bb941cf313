"""One cell chooses between two fates, by each of the three classes of decision.

After Yampolskaya, Ikonomou and Mehta, arXiv:2506.04219. Each class is a one-cell tissue on a
synthetic basis. All three are in the figure and the summary, and `landscape` is the one recorded.
"""

from pathlib import Path
from typing import Any, Literal

from matplotlib.figure import Figure

import tissue as ts
from tissue.scenario import Experiment, main

SIGNALS = {
    "double_cusp": {"k": 0.15, "f": ts.Ramp(0, 0.1, start=2, stop=4)},
    "heteroclinic_flip": {
        "k": ts.Ramp(0.5, 2, start=2, stop=4),
        "f": ts.Ramp(0, 0.5, start=3.5, stop=5.5),
    },
    "triple_cusp": {"k": ts.Ramp(0, 0.3, start=2, stop=4), "f": ts.Ramp(0, 0.3, start=14, stop=16)},
}
RANGES = {
    "double_cusp": {"f": (-0.25, 0.25), "k": (-0.1, 0.5)},
    "heteroclinic_flip": {"f": (-1.2, 1.2), "k": (-0.5, 2.5)},
    "triple_cusp": {"f": (-0.4, 0.4), "k": (-0.4, 0.6)},
}
DURATION, EVERY, RECORD = 25, 0.1, ["progenitor", "A", "B", "f", "k"]


def build(
    landscape: Literal["triple_cusp", "double_cusp", "heteroclinic_flip"] = "triple_cusp",
    noise: float = 0.0,
    seed: int = 1,
) -> Experiment:
    basis = ts.synthetic_basis(["progenitor", "A", "B"])
    landscapes = {
        name: ts.Landscape(basis, name, progenitor="progenitor", fates=("A", "B"), noise=noise)
        for name in SIGNALS
    }

    def cell(name: str) -> ts.Tissue:
        return ts.Tissue.single(landscapes[name], signals=SIGNALS[name], seed=seed)

    def rolling(recording: ts.Recording, path: Path) -> None:
        ts.landscape.rolling_movie(landscape, path, recording=recording, title=heading(landscape))

    paths = {name: cell(name).run(DURATION, every=EVERY, record=RECORD) for name in SIGNALS}
    summary: dict[str, Any] = {
        "mixing": {name: ts.patterns.mixing(path, "A", "B")[0] for name, path in paths.items()},
        "final_fate": {name: path.fates.iat[-1, 0] for name, path in paths.items()},
    }
    return Experiment(
        cell(landscape),
        DURATION,
        every=EVERY,
        record=RECORD,
        title=heading(landscape),
        summary=lambda _: summary,
        figures={"classes.png": lambda _: figure(landscapes, paths)},
        files={"rolling.mp4": rolling},
    )


def heading(name: str) -> str:
    return name.replace("_", " ").capitalize()


def figure(landscapes: dict[str, ts.Landscape], paths: dict[str, ts.Recording]) -> Figure:
    """A column per class: the potential at the start, the signals' route, and the fate axes."""
    page = Figure((14, 15.5), layout="constrained")
    columns = page.subfigures(3, 3, squeeze=False, height_ratios=(5.5, 5.4, 4.4)).T
    for (above, middle, below), (name, path) in zip(columns, paths.items(), strict=True):
        landscape = landscapes[name]
        first, last = ({x: path[x].iat[frame, 0] for x in "fk"} for frame in (0, -1))
        ts.landscape.contours(
            landscape, signals=first, recording=path, figure=above, title=heading(name)
        )
        ts.landscape.bifurcations(landscape, **RANGES[name]).draw(recording=path, figure=middle)
        ts.landscape.simplex_flow(landscape, signals=last, recording=path, figure=below)
    return page


if __name__ == "__main__":
    main(__file__)
