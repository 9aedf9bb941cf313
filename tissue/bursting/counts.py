"""Counts of molecules, as sequencing gives them. They are drawn apart from the run's own noise."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks


def networks_in(metadata: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those of a run's regulators that are bursting networks, or their ODE limits."""
    return [each for each in metadata.get("regulators", ()) if "kinetics" in each]


def draw_counts(
    metadata: Mapping[str, Any],
    time: float,
    known: Container[str],
    levels_of: Callable[[list[str]], pd.DataFrame],
    capture: float,
    seed: int | None,
) -> pd.DataFrame:
    """Bursting cells × their `known` genes: Poisson, with a mean of `capture` times the mRNA."""
    checks.share("capture", checks.number("capture", capture, above=0))
    networks = networks_in(metadata)
    if not networks:
        raise ValueError("counts are drawn from the mRNA of Bursting cells, and there are none")
    genes = [x for x in dict.fromkeys(x for each in networks for x in each["genes"]) if x in known]
    if not genes:
        raise ValueError("counts are drawn from mRNA, and none was recorded; see record= of run")
    mrna = levels_of(genes)
    if "cells" in networks[0]:
        mrna = mrna.iloc[np.sort(np.concatenate([each["cells"] for each in networks]))]
    seed = metadata["seed"] if seed is None else checks.whole_number("seed", seed, least=0)
    random = np.random.default_rng([seed, *float(time).as_integer_ratio()])
    means = capture * np.nan_to_num(mrna.to_numpy()).clip(0)
    return pd.DataFrame(random.poisson(means), mrna.index, mrna.columns)
