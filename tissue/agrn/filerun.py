"""A model file as a scenario, for ``tissue run model.txt``."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue import tables
from tissue.agrn import pictures
from tissue.agrn.correlations import pearson, stage_times
from tissue.agrn.decay import STEP
from tissue.agrn.modelfile import Model, read_model
from tissue.agrn.regulator import AGRN
from tissue.frames import BATCH_VALUES
from tissue.recording import Recording
from tissue.scenario import Experiment, Scenario
from tissue.simulation import Tissue

_MAX_RECORDED_GENES = 1000  # more are recorded only for "Output state"
_MAX_FULL_MATRIX = 4000  # entries; a larger one is written without its columns of zeros


def scenario(path: str | Path) -> Scenario:
    model = read_model(path)

    def build(seed: int = 0) -> Experiment:
        return experiment(model, seed, model.title or Path(path).stem)

    return Scenario(Path(path).stem, model.title, build)


def experiment(model: Model, seed: int, title: str) -> Experiment:
    agrn = model.regulator
    assert agrn.script is not None
    if not agrn.script.duration and "matrix" not in model.outputs:
        raise ValueError("the model file has no Runtime command, so there is nothing to run")
    genes = agrn.lineage.genes
    left_out = set(
        genes if len(genes) > _MAX_RECORDED_GENES and "state" not in model.outputs else ()
    )
    files: dict[str, Callable[[Recording, Path], None]] = {
        "traces.tsv": lambda run, path: tables.write_table(path, [pearson(run)])
    }
    if "state" in model.outputs:
        files["state.tsv"] = lambda run, path: tables.write_table(path, _states(run, agrn))
    for number in range(len(agrn.wiring.coefficients) if "matrix" in model.outputs else 0):
        files[f"matrix_{number}.tsv"] = partial(_write_matrix, agrn, number)

    def summary(recording: Recording) -> dict[str, Any]:
        return stage_times(pearson(recording))

    return Experiment(
        Tissue.single(agrn, seed=seed),
        agrn.script.duration,
        every=STEP,
        record=[*(name for name in agrn.variables if name not in left_out), *agrn.read_outs],
        title=title[:80],
        summary=summary,
        figures={"pearson.png": partial(pictures.pearson_traces, title=title[:80])},
        files=files,
    )


def _states(recording: Recording, agrn: AGRN) -> Iterator[pd.DataFrame]:
    size = len(agrn.variables)
    for first in range(0, len(recording), step := max(1, BATCH_VALUES // size)):
        frames = slice(first, first + step)
        times = pd.Index(recording.times[frames], name="time")
        yield pd.DataFrame(recording.values[frames, 0, :size], times, agrn.variables)


def _write_matrix(agrn: AGRN, number: int, _: Recording, path: Path) -> None:
    """With the authors' labels: f<place> for markers, and tr<place> for numbered triggers."""
    wiring = agrn.wiring
    labels = np.array(agrn.variables, dtype=object)
    for row in wiring.regulators:
        if row < wiring.n_stages or labels[row].startswith("trigger_"):
            labels[row] = f"f{row}" if row < wiring.n_stages else f"tr{row}"
    if len(labels) > _MAX_FULL_MATRIX:
        table = pd.DataFrame(wiring.columns(number), labels, labels[wiring.regulators])
    else:
        table = pd.DataFrame(agrn.matrix(number).to_numpy(), labels, labels)
    tables.write_table(path, [table.astype(int)])
