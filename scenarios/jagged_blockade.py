"""Blocking Jagged turns mature club cells ciliated, with no division; wash-out undoes it.

After Lafkas and others, Nature 528:127 (2015). The blockade holds Notch at its lowest. At the usual
amplitude of 0.3, committed cells would ignore it. The basis is synthetic.
"""

from dataclasses import replace
from typing import Any

import tissue as ts
from tissue.scenario import Experiment, load, main

START, STOP, END = 30, 50, 80


def build(size: int = 30, amplitude: float = 0.6, seed: int = 1) -> Experiment:
    untreated = load("airway")(size=size, amplitude=amplitude, seed=seed)
    untreated.tissue.events.drug({"f": -amplitude}, start=START, stop=STOP)
    times = {"before": START, "blocked": STOP, "washed_out": END}

    def summary(recording: ts.Recording) -> dict[str, Any]:
        shares = {x: ts.patterns.fate_shares(recording, time=t) for x, t in times.items()}
        return {"ciliated": {x: share["ciliated"] for x, share in shares.items()}}

    title = f"Jagged blocked from t = {START} to {STOP} (synthetic basis)"
    figures = {"blockade.png": lambda run: run.snapshot(time=times.values(), title=title)}
    options: dict[str, Any] = {"title": title, "summary": summary, "figures": figures}
    return replace(untreated, duration=END, every=0.4, **options)


if __name__ == "__main__":
    main(__file__)
