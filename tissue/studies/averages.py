"""What the replicates of each point of a sweep have in common."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd


def is_numeric(values: pd.Series) -> bool:
    return all(isinstance(each, int | float) for each in values.dropna().tolist())


def by_point(
    runs: pd.DataFrame, axes: Sequence[str], statistic: str, replicates: int
) -> pd.DataFrame:
    """The mean and its standard error or, of text, the commonest value and its share."""
    points = pd.Index(runs.index // replicates, name="point")
    table = runs[list(axes)].set_axis(points)[~points.duplicated()]
    values = runs[statistic].set_axis(points)
    if is_numeric(values):
        summary = values.astype(float).groupby(level=0).agg(["mean", "sem", "count"])
    else:
        groups = values.dropna().map(str).groupby(level=0)
        summary = groups.agg(
            commonest=lambda x: x.mode()[0],
            share=lambda x: x.value_counts(normalize=True).iloc[0],
            count="count",
        )
    summary = summary.rename(columns={"count": "n"}).reindex(table.index).fillna({"n": 0})
    table = table.rename(columns={name: f"parameters.{name}" for name in summary.columns})
    return pd.concat([table, summary.astype({"n": int})], axis=1)


def half_width(sem: pd.Series, n: pd.Series) -> np.ndarray:
    """Of the 95% confidence interval of a mean, by Student's t. NaN for a single run."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(n - 1.0, 0.975) * sem)
