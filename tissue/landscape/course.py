"""A time course of fate coordinates, and the frame in which its shape is judged.

Measurement shrinks and shifts coordinates, so the frame comes from the cells themselves: it starts
where the earliest ones are, and its unit is how far the latest ones have gone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tissue import checks

MAX_STAGES = 16
MIN_CELLS = 20
_MIN_CELLS_A_STAGE = 6
_MIN_TRAVEL = 0.08  # cells that are given no signal settle by up to 0.04
_CHANCE = 1e-4
# Takes (progenitor, A, B) to progress, 1 - progenitor, and bias, A - B, whatever is added to all.
_PLANE = np.array([[-2 / 3, 0], [1 / 3, 1], [1 / 3, -1]])


class NoDecision(ValueError):
    """The data are well formed, but show no cells leaving the progenitor."""


def fate_table(data: Any, progenitor: str | None, fates: Sequence[str] | None) -> pd.DataFrame:
    """Cells × (progenitor, first fate, second fate), from a table, an array or an AnnData."""
    if hasattr(data, "obsm"):
        if "X_fate" not in data.obsm or "fate_axes" not in data.uns:
            raise ValueError(
                "this AnnData has no fate coordinates in obsm['X_fate']; pass the table that "
                "tissue.score(data, basis) gives"
            )
        data = pd.DataFrame(data.obsm["X_fate"], data.obs_names, list(data.uns["fate_axes"]))
    if not isinstance(data, pd.DataFrame):
        values = checks.numbers("the coordinates", data)
        if values.ndim != 2 or values.shape[1] != 3:
            raise ValueError(
                f"the coordinates have shape {values.shape}, but need a row for each cell and "
                "three columns: the progenitor and two fates"
            )
        data = pd.DataFrame(values, columns=["progenitor", "A", "B"])
    if progenitor is None:
        if fates is not None or data.shape[1] != 3:
            raise ValueError(
                f"say which of the {data.shape[1]} types make the decision, with progenitor= and "
                "fates=(first, second)"
            )
        progenitor = data.columns[0]
    checks.require_known("type", [progenitor], data.columns)
    others = list(data.columns.drop(progenitor)) if fates is None else checks.name_list(fates)
    checks.require_known("type", others, data.columns)
    table = data[[progenitor, *others]]
    if len(others) != 2 or table.columns.has_duplicates:
        raise ValueError(
            f"a decision has a progenitor and two other fates, not {list(table.columns)}; "
            "give fates=(first, second)"
        )
    return pd.DataFrame(checks.numbers("the coordinates", table), table.index, table.columns)


def _per_cell(what: str, values: Any, data: Any, cells: pd.Index) -> pd.Series:
    """A value for each cell: a column of `data` by name, a Series by label, or a list in order."""
    if isinstance(values, str):
        columns = getattr(data, "obs", data)
        if values not in getattr(columns, "columns", ()):
            raise ValueError(f"the data have no column {values!r}; give {what}, one for each cell")
        values = columns[values]
    if isinstance(values, pd.Series) and not values.index.equals(cells):
        if values.index.is_unique and cells.isin(values.index).all():
            values = values.loc[cells]
        elif not any(isinstance(x, pd.RangeIndex) for x in (cells, values.index)):
            raise ValueError(
                f"the labels of {what} are not those of the cells; give a Series with the same "
                "labels, or an array in the cells' order"
            )
    if np.shape(values) != (len(cells),):
        raise ValueError(
            f"{what} has shape {np.shape(values)}, but needs one value for each of the "
            f"{len(cells)} cells"
        )
    return pd.Series(pd.Series(values).array, cells)


def timed(
    data: Any, times: Any, progenitor: str | None, fates: Sequence[str] | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The `fate_table`, and each cell's time."""
    column = isinstance(times, str) and isinstance(data, pd.DataFrame) and times in data
    table = fate_table(data.drop(columns=times) if column else data, progenitor, fates)
    return table, time_values(_per_cell("times", times, data, table.index))


def time_values(times: pd.Series) -> np.ndarray:
    """An ordered category counts by its place."""
    if isinstance(times.dtype, pd.CategoricalDtype) and times.cat.ordered:
        times = times.cat.codes.where(times.notna())
    return checks.numbers("times", times)


@dataclass(frozen=True)
class Course:
    """Cells in a frame where the progenitor is (0, 0) and the fates are near (1, ±1).

    Attributes
    ----------
    points
        Cells × (progress, bias), in order of time. The fate that more cells take has bias > 0.
    sizes
        The number of cells in each stage: one time, or several neighbouring ones.
    noise
        The covariance of the earliest cells.
    """

    points: np.ndarray
    sizes: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, coordinates: np.ndarray, times: np.ndarray) -> Course:
        if len(times) < MIN_CELLS:
            raise NoDecision(f"there are {len(times)} cells, and it takes at least {MIN_CELLS}")
        points, sizes = coordinates[np.argsort(times, kind="stable")] @ _PLANE, _stage_sizes(times)
        if len(sizes) < 2:
            raise NoDecision("all cells, or nearly all, have the same time")
        _require_change(points[:, 0], sizes)
        early, late = _leading(points, sizes), _leading(points[::-1], sizes[::-1])
        origin, noise = early.mean(axis=0), np.cov(early.T, ddof=int(len(early) > 1))
        progress = late[:, 0] - origin[0]
        if (travel := progress.mean()) < _MIN_TRAVEL:
            raise NoDecision(
                f"the cells do not leave the progenitor: they end {travel:.2f} of the way to the "
                "fates. Check which type is the progenitor, and the direction of time"
            )
        # If some cells stay behind and the rest arrive, this is how far the rest have gone.
        unit = travel + min(max(progress.var() - noise[0, 0], 0) / travel, 3 * travel)
        scales = np.array([1, 1 if late[:, 1].mean() >= origin[1] else -1]) / unit
        return cls((points - origin) * scales, sizes, noise * np.outer(scales, scales))

    def means(self, values: np.ndarray) -> np.ndarray:
        """Stages × columns, from cells × columns."""
        return _stage_means(values, self.sizes)


def _stage_means(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return (np.add.reduceat(values, sizes.cumsum() - sizes).T / sizes).T


def _stage_sizes(times: np.ndarray) -> np.ndarray:
    counts = np.unique(times, return_counts=True)[1]
    most = min(MAX_STAGES, len(times) // _MIN_CELLS_A_STAGE)
    if len(counts) <= most:
        return counts
    stages = ((counts.cumsum() - counts / 2) * most / len(times)).astype(int)
    sizes = np.bincount(stages, counts).astype(int)
    return sizes[sizes > 0]


def _require_change(progress: np.ndarray, sizes: np.ndarray) -> None:
    """An analysis of variance between stages."""
    within = np.mean((progress - np.repeat(_stage_means(progress, sizes), sizes)) ** 2)
    unexplained = min(within / progress.var(), 1) if np.ptp(progress) > 1e-9 else 1
    if special.betainc((sizes.sum() - len(sizes)) / 2, (len(sizes) - 1) / 2, unexplained) > _CHANCE:
        raise NoDecision("the cells' distance from the progenitor does not change with time")


def _leading(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The first stage's cells, and those of the next ones until progress differs beyond chance."""
    end = sizes[0]
    for size in sizes[1 : len(sizes) // 2]:
        so_far, following = points[:end, 0], points[end : end + size, 0]
        if abs(following.mean() - so_far.mean()) > 2 * so_far.std() * (1 / end + 1 / size) ** 0.5:
            break
        end += size
    return points[:end]
