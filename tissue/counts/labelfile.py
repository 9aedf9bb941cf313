"""A file that gives each cell its type."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tissue.tables.labels import CELLS, UNNAMED, heads_names
from tissue.tables.numbers import MISSING
from tissue.tables.records import records_of

_LABELS = ("labels?", "cell[ _.-]?(type|label)s?", "types?")  # the likeliest first


def read_labels(path: str | Path) -> pd.Series:
    """By cell name. A cell without a type has NaN."""
    records = records_of(
        path,
        lambda fields: len(fields) > 1 and _cell_column(fields) is not None,
        lambda name, _: f"{name} needs a header with the columns cell and label",
    )
    others = {k: x for k, x in enumerate(records.headings) if not heads_names(x)}
    fitting = ([k for k, x in others.items() if re.fullmatch(name, x, re.I)] for name in _LABELS)
    columns = next(filter(None, fitting), list(others))
    if len(columns) != 1:
        raise ValueError(
            f"{records.place} needs one column called label, and has "
            f"{', '.join(map(repr, records.headings[:12]))}; rename the one with the types"
        )
    labels = [None if MISSING.fullmatch(x) else x for x in records.column(columns[0])]
    if not any(labels):
        raise ValueError(f"{records.place}: there are no labels under this header")
    return pd.Series(labels, records.column(_cell_column(records.headings) or 0), dtype=object)


def _cell_column(headings: Sequence[str]) -> int | None:
    named = (k for k, heading in enumerate(headings) if CELLS.fullmatch(heading))
    return next(named, 0 if UNNAMED.fullmatch(headings[0]) else None)
