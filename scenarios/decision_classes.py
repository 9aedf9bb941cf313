"""One cell chooses between two fates, by each of the three classes of decision.

After Yampolskaya, Ikonomou and Mehta, arXiv:2506.04219. Each class is a one-cell tissue on a
synthetic basis. All three are in the figure and the summary, and `landscape` is the one recorded.
"""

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
DURATION, EVERY = 25, 0.1


def build(
    landscape: Literal["triple_cusp", "double_cusp", "heteroclinic_flip"] = "triple_cusp",
    noise: float = 0.0,
    seed: int = 1,
) -> Experiment:
    basis = ts.synthetic_basis(["progenitor", "A", "B"])

    def cell(name: str) -> ts.Tissue:
        regulator = ts.Landscape(
            basis, name, progenitor="progenitor", fates=("A", "B"), noise=noise
        )
        return ts.Tissue.single(regulator, signals=SIGNALS[name], seed=seed)

    paths = {name: cell(name).run(DURATION, every=EVERY) for name in SIGNALS}
    summary: dict[str, Any] = {
        "mixing": {name: ts.patterns.mixing(path, "A", "B")[0] for name, path in paths.items()},
        "final_fate": {name: path.fates.iat[-1, 0] for name, path in paths.items()},
    }
    return Experiment(
        cell(landscape),
        DURATION,
        every=EVERY,
        title=landscape.replace("_", " ").capitalize(),
        summary=lambda _: summary,
        figures={"classes.png": lambda _: figure(paths)},
    )


def figure(paths: dict[str, ts.Recording]) -> Figure:
    """Above, each path on the axes of the two fates. Below, its coordinates against time."""
    page = Figure((12, 7), layout="constrained")
    columns = page.subfigures(2, 3, squeeze=False).T
    for (above, below), (name, path) in zip(columns, paths.items(), strict=True):
        axes = above.add_subplot(aspect=1, xlabel="fate A", ylabel="fate B")
        axes.fill([0, 1, 0], [0, 0, 1], color="0.94")
        axes.plot(path["A"], path["B"], ".-", color="0.15", markersize=5, linewidth=1)
        axes.set_title(name.replace("_", " ").capitalize(), weight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        path.traces(figure=below)
    return page


if __name__ == "__main__":
    main(__file__)
