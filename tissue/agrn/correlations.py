"""The paper's read-out: the Pearson correlation of a cell with each stage, through time."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from tissue.agrn.lineage import Lineage, Transition
from tissue.agrn.regulator import AGRN, PEARSON
from tissue.recording import Recording

REACHED = 0.95


def lineage_of(recording: Recording, node: Hashable | None = None) -> Lineage:
    """The lineage of a recorded AGRN cell, by default the first cell."""
    cell = 0 if node is None else recording.lattice.index(node)
    for described in recording.metadata["regulators"]:
        if "transitions" in described and cell in described.get("cells", [cell]):
            on, names = np.asarray(described["expression"]), described["variables"]
            stages, genes = names[: len(on)], names[len(on) : sum(on.shape)]
            return Lineage(
                pd.DataFrame(on.T, genes, stages),
                [Transition(*row) for row in described["transitions"]],
                triggers=described["inputs"],
                as_published=described["as_published"],
            )
    raise ValueError(f"cell {recording.lattice.nodes[cell]!r} of this recording has no AGRN")


def cell_levels(recording: Recording, names: list[str], node: Hashable | None) -> np.ndarray:
    """Time × `names`, for one cell."""
    columns = pd.Index(recording.variables).get_indexer(names)
    if (columns < 0).any():
        raise ValueError(f"this needs {names[columns.argmin()]!r}, which the run did not record")
    cell = 0 if node is None else recording.lattice.index(node)
    return recording.values[:, cell, columns.min() : columns.max() + 1][:, columns - columns.min()]


def pearson(recording: Recording, node: Hashable | None = None) -> pd.DataFrame:
    """Time × stage: r for one cell, by default the first.

    It comes from the recorded markers and shared genes, or from recorded ``"r:<stage>"``.
    """
    lineage = lineage_of(recording, node)
    stages, entries = list(lineage.stages), [*lineage.stages, *lineage.genes]
    recorded = set(recording.variables)
    direct = [stage for stage in stages if PEARSON + stage in recorded]
    if direct and (direct == stages or not recorded.issuperset(entries)):
        stages, r = direct, cell_levels(recording, [PEARSON + x for x in direct], node)
    else:
        levels = cell_levels(recording, entries, node)
        r = AGRN(lineage).read_out(levels.T, np.arange(len(stages))).T
    return pd.DataFrame(r, pd.Index(recording.times, name="time"), stages)


def stage_times(r: pd.DataFrame, threshold: float = REACHED) -> dict[str, Any]:
    """What a table from `pearson` says about the path.

    Returns
    -------
    order, first_time
        The stages that reach the threshold, and when each first does.
    visits
        [stage, time] for each change of the best stage among those that reach it.
    """
    reached = r >= threshold
    first = reached.idxmax()[reached.any()].sort_values(kind="stable")
    best = r[reached.any(axis=1)].idxmax(axis=1)
    visits = [[stage, time] for time, stage in best[best != best.shift()].items()]
    return {"order": list(first.index), "first_time": first.to_dict(), "visits": visits}
