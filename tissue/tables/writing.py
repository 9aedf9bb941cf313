"""Writes tables that a spreadsheet can open safely."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from tissue.drafts import replacing

_SPECIAL = re.compile(r'[,\t"\r\n]')
_FORMULA = re.compile(r"'*[-=+@\t\r]")


def write_table(path: Path, parts: Iterable[pd.DataFrame], *, index: bool = True) -> None:
    """Write consecutive rows, with commas for ``.csv`` and else with tabs."""
    mark = "," if path.suffix == ".csv" else "\t"
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=mark, lineterminator="\n")
        for number, part in enumerate(parts):
            if not number:
                writer.writerow(map(as_text, [part.index.name or ""] * index + list(part.columns)))
            if index and all(kind == np.float64 for kind in part.dtypes):  # 5 times as quick
                numbers = f"{mark}%.8g" * part.shape[1] + "\n"
                for label, row in zip(part.index, part.to_numpy(), strict=True):
                    name = str(_field(label))
                    quoted = '"' + name.replace('"', '""') + '"' if _SPECIAL.search(name) else name
                    file.write(quoted + numbers % tuple(row.tolist()))
            else:
                writer.writerows(map(_field, row) for row in part.itertuples(index, None))


def _field(value: object) -> object:
    return f"{value:.8g}" if isinstance(value, float) else as_text(value)


def as_text(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which reading removes."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_text(field: str) -> str:
    return field.removeprefix("'") if _FORMULA.match(field) else field
