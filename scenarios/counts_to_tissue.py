"""From single-cell counts to a basis, fate coordinates, a class of decision and a patterned tissue.

`counts` is anything that `tissue.read_counts` reads, with a type and a time among each cell's
annotations. By default the counts are simulated on a synthetic basis. The data give the profiles
and the class; the tissue's signals and its lateral inhibition are assumed.
"""

from pathlib import Path
from typing import Any, Literal

import numpy as np

import tissue as ts
from tissue.scenario import Experiment, main

Class = Literal["triple_cusp", "double_cusp", "heteroclinic_flip"]
# In a flip, f starts early: neighbours must sort themselves before they commit.
SIGNALS: dict[str, tuple[Any, ts.Signal]] = {  # k, and the size of f
    "double_cusp": (0.15, ts.Ramp(0, 0.3, start=2, stop=8)),
    "heteroclinic_flip": (ts.Ramp(0.5, 2, start=2, stop=4), ts.Ramp(0, 0.5, start=2, stop=8)),
    "triple_cusp": (ts.Ramp(0, 0.3, start=2, stop=4), ts.Ramp(0, 0.3, start=10, stop=16)),
}
CELLS_PER_TIME = 80


def build(
    counts: Path | None = None,
    labels: str = "fate",
    time: str = "time",
    progenitor: str = "basal",
    receiver: str = "club",
    sender: str = "ciliated",
    simulated: Class = "triple_cusp",
    size: int = 24,
    seed: int = 1,
) -> Experiment:
    """`labels` and `time` name annotations. `simulated` is the class behind the default counts."""
    types = [progenitor, receiver, sender]

    def landscape(basis: Any, decision: str) -> ts.Landscape:
        return ts.Landscape(basis, decision, progenitor=progenitor, fates=(receiver, sender))

    if counts is None:
        truth = landscape(ts.synthetic_basis(types, n_genes=2000), simulated)
        cells = ts.read_counts(experiment(truth, 3000, seed))
    else:
        cells = ts.read_counts(counts)
    basis = ts.make_basis(cells, labels, types=types)
    report = ts.landscape.separation(cells, labels, types=types, seed=seed)
    scores = ts.score(cells, basis)
    scores[time] = cells.annotation("time", time).array
    scores = scores.dropna()  # empty cells, and those without a time
    verdict = ts.landscape.classify(scores, time)

    decision = verdict.probabilities.idxmax()
    (k, strength), model = SIGNALS[decision], landscape(basis, decision)
    signals = {"k": k, "f": strength * ts.LateralInhibition(sender=sender, receiver=receiver)}
    sheet = ts.lattice.hexagonal(size, size, periodic=True)
    source = "simulated counts" if counts is None else Path(counts).name
    how = "from" if verdict.decision else "assumed: cannot tell from"
    title = f"{decision.replace('_', ' ').capitalize()}, {how} {source}"
    summary = {
        "held_out_accuracy": report.accuracy,
        "class": verdict.decision,
        "verdict": str(verdict),
        "probabilities": verdict.probabilities.to_dict(),
        "class_of_the_tissue": decision,
    } | ({"note": "The counts are simulated; give --set counts=FILE."} if counts is None else {})

    def comparison(_: ts.Recording) -> Any:
        depth = np.median(np.concatenate([x.sum(axis=1) for _, x in cells.blocks()]))
        panels = {"counts": scores[types], "simulation": experiment(model, depth, seed + 1)}
        return ts.landscape.densities(panels, title=title)

    return Experiment(
        ts.Tissue(sheet, model, signals=signals, seed=seed),
        duration=30,
        title=title,
        summary=lambda _: summary,
        figures={"densities.png": comparison},
        files={
            "basis.csv": lambda _, path: basis.to_csv(path),
            "scores.csv": lambda _, path: scores.to_csv(path),
        },
    )


def experiment(landscape: ts.Landscape, depth: float, seed: int) -> Any:
    """Counts of independent cells, half of which take each fate."""
    k, strength = SIGNALS[landscape.name]
    signals = {"k": k, "f": strength * ts.PerCell(np.resize([1, -1], CELLS_PER_TIME))}
    times, n = range(0, 25, 2), CELLS_PER_TIME
    return ts.landscape.snapshots(
        landscape, times, n_cells=n, lag=2, depth=depth, signals=signals, seed=seed
    )


if __name__ == "__main__":
    main(__file__)
