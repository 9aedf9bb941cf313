"""The paper's filter for lineage-traced cells: clones that face one decision and no other."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from tissue import checks
from tissue.landscape.course import time_values


def two_fate_clones(
    cells: Any,
    fates: Sequence[str],
    *,
    undecided: str | Iterable[str] = (),
    clone: str = "clone",
    label: str = "fate",
    time: str = "time",
) -> pd.Series:
    """For each cell, whether its clone has both `fates` at the last time, and no other fate.

    Parameters
    ----------
    cells
        A DataFrame or an AnnData, with the columns named by `clone`, `label` and `time`. A cell
        whose clone is missing belongs to none.
    undecided
        Labels that are not fates, such as the progenitor's. ``"uncommitted"`` and a missing label
        never count as one.

    >>> cells = pd.DataFrame(
    ...     {"clone": [1, 1, 1, 2, 2], "time": [2, 6, 6, 2, 6], "fate": ["p", "a", "b", "p", "a"]}
    ... )
    >>> two_fate_clones(cells, ("a", "b")).tolist()
    [True, True, True, False, False]
    """
    table = getattr(cells, "obs", cells)
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"cells must be a DataFrame or an AnnData, not a {type(cells).__name__}")
    checks.require_known("column", [clone, label, time], table.columns)
    wanted, ignored = checks.name_list(fates), checks.name_list(undecided)
    if len(set(wanted) - set(ignored)) != 2 or len(wanted) != 2:
        raise ValueError(f"fates must be two different labels, neither undecided, not {fates!r}")
    checks.require_known("label", [*wanted, *ignored], list(table[label].dropna().unique()))
    moments = time_values(table[time])
    final = table.loc[moments == moments.max(), [clone, label]].dropna().astype(object)
    final = final[~final[label].isin(["uncommitted", *ignored])]
    reached = final.groupby(clone)[label].agg(frozenset)
    kept = [name for name, own in reached.items() if own == set(wanted)]
    return table[clone].isin(kept).rename("two fates")
