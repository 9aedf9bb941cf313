"""Phase diagrams: a statistic over a sweep's parameters, and how sure it is."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from tissue import checks
from tissue.render import palettes
from tissue.render.page import Page
from tissue.render.text import PLAIN
from tissue.studies.averages import by_point, half_width, is_numeric
from tissue.studies.table import ERROR, MAX_CATEGORIES

_MAX_PANELS, _MAX_LINES, _MAX_TICKS = 12, 7, 12
_MISSING = "0.88"


class Axis:
    """A swept parameter. `levels` are its labels, or None if it was sampled from a range."""

    def __init__(self, name: str, described: Mapping[str, Any]) -> None:
        self.name, values = name, described.get("values")
        self.numeric = values is None or all(type(each) in (int, float) for each in values)
        self.log = described.get("log", False)
        self.levels: list[Any] | None = None
        if values is not None:
            self.levels = sorted(values) if self.numeric else [str(each) for each in values]
            if self.numeric and len(values) > 2 and self.levels[0] > 0:
                gaps, ratios = np.diff(self.levels), np.diff(np.log(self.levels))
                self.log = gaps.max() / gaps.min() > 2 * ratios.max() / ratios.min()

    @property
    def labels(self) -> list[str]:
        return [f"{x:.3g}" if isinstance(x, float) else _short(x) for x in self.levels or ()]

    def _values(self, table: pd.DataFrame) -> pd.Series:
        return table.get(f"parameters.{self.name}", table.get(self.name))

    def codes(self, table: pd.DataFrame) -> np.ndarray:
        """The place of each row's value among the levels."""
        values = self._values(table) if self.numeric else self._values(table).map(str)
        return pd.Index(self.levels).get_indexer(values)

    def places(self, table: pd.DataFrame) -> np.ndarray:
        return self._values(table).to_numpy(float) if self.numeric else self.codes(table)

    def label(self, axes: Any, side: str, *, by_level: bool) -> None:
        axis = getattr(axes, f"{side}axis")
        axis.set_label_text(self.name, **PLAIN)
        if by_level and self.levels:
            step = math.ceil(len(self.levels) / _MAX_TICKS)
            labels = self.labels[::step]
            slanted = side == "x" and len(labels) * (max(map(len, labels)) + 1) > 36
            style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
            axis.set_ticks(range(0, len(self.levels), step), labels, **style, **PLAIN)
            getattr(axes, f"set_{side}lim")(-0.5, len(self.levels) - 0.5)
        elif self.log:
            getattr(axes, f"set_{side}scale")("log")


class _Layer(NamedTuple):
    """One value for each point, and how to colour it."""

    label: str
    values: np.ndarray
    colors: Any
    norm: Normalize
    names: Sequence[str] = ()


def _short(value: Any) -> str:
    text = str(value)
    return text if len(text) <= 28 else f"{text[:13]}…{text[-14:]}"


class Diagram:
    def __init__(
        self,
        runs: pd.DataFrame,
        statistic: str,
        axes: Mapping[str, Mapping[str, Any]],
        plan: Mapping[str, Any],
    ) -> None:
        if runs[statistic].isna().all():
            raise ValueError(f"no run has a value of {statistic}, so there is nothing to draw")
        self._runs, self._statistic, self._plan = runs, statistic, plan
        self._axes = [Axis(name, each) for name, each in axes.items()]
        self._points = by_point(runs, list(axes), statistic, plan["replicates"])
        self._replicated = bool((self._points["n"].to_numpy() > 1).any())
        self._notes: list[str] = []
        self._categories: list[str] = []
        if not is_numeric(runs[statistic]):
            self._categories = sorted(set(runs[statistic].dropna().map(str)))
            if len(self._categories) > MAX_CATEGORIES:
                raise ValueError(
                    f"{statistic} is text with {len(self._categories)} different values, and a "
                    f"diagram can show {MAX_CATEGORIES}; add a number to the summary"
                )

    def draw(self, page: Page, x: str | None, y: str | None) -> Figure:
        asked = [name for name in (x, y) if name is not None]
        by_name = {axis.name: axis for axis in self._axes}
        checks.require_known("swept parameter", asked, by_name)
        if x is not None and x == y:
            raise ValueError(f"x and y are both {x}; choose two parameters")
        # Samples cannot be split into panels, and numbers make better axes than names do.
        order = sorted(self._axes, key=lambda axis: (bool(axis.levels), not axis.numeric))
        order = [axis for axis in order if axis.name not in asked]
        for place, name in enumerate((x, y)):
            if name is not None:
                order.insert(place, by_name[name])
        shown, split = order[:2], order[2:]
        n_panels = math.prod(len(axis.levels) if axis.levels else math.inf for axis in split)
        if not order:
            figure = self._histogram(page)
        elif n_panels > _MAX_PANELS and not asked:
            figure = self._margins(page, order)
        else:
            if n_panels > _MAX_PANELS:
                raise ValueError(
                    f"the other parameters would need over {_MAX_PANELS} panels; leave out x and y"
                )
            few = len(shown) == 1 or len(shown[1].levels or range(99)) <= _MAX_LINES
            lines = few and (len(shown) == 1 or not shown[1].numeric or not shown[0].levels)
            if len(shown) == 1 or (lines and shown[0].numeric and not self._categories):
                figure = self._curves(page, shown, split)
            else:
                figure = self._maps(page, shown, split)
        figure.supxlabel(self._footnote(), fontsize=8, color="0.35", **PLAIN)
        return page.finish()

    def _footnote(self) -> str:
        runs, count = self._runs, self._plan["replicates"]
        notes = [f"{count} runs a point" if count > 1 else "one run a point, so no uncertainty"]
        notes += self._notes
        notes += ["a cross or grey marks a point with no value"] * (0 in self._points["n"].tolist())
        failed = runs[ERROR].notna().sum()
        lacking = runs[self._statistic].isna().sum() - failed
        counts = {"failed": failed, "gave no value": lacking}
        counts["not yet made"] = self._plan["n_runs"] - len(runs)
        notes += [
            f"{n:,} of {self._plan['n_runs']:,} runs {what}" for what, n in counts.items() if n
        ]
        if len(line := "; ".join(notes)) <= 90:
            return line
        return "\n".join("; ".join(notes[k : k + 2]) for k in range(0, len(notes), 2))

    def _panels(self, split: Sequence[Axis]) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """Each with its title, and with which points and runs belong in it."""
        panels = []
        for codes in itertools.product(*(range(len(axis.labels)) for axis in split)):
            pairs = list(zip(split, codes, strict=True))
            points, runs = (
                np.all([np.ones(len(table), bool), *(x.codes(table) == k for x, k in pairs)], 0)
                for table in (self._points, self._runs)
            )
            panels.append(("\n".join(f"{x.name} = {x.labels[k]}" for x, k in pairs), points, runs))
        return panels

    def _grid(self, page: Page, count: int, **sharing: Any) -> tuple[Any, list[Any]]:
        """Panels that have the statistic on their vertical axis."""
        columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4
        rows = math.ceil(count / columns)
        figure = page.start(2.6 + 3.2 * columns, 0.9 + 2.9 * rows)
        grid = figure.subplots(rows, columns, squeeze=False, sharey=True, **sharing)
        for axes in grid[:, 0]:
            axes.set_ylabel(self._statistic, **PLAIN)
        if self._categories:
            grid[0, 0].set_yticks(
                range(len(self._categories)), map(_short, self._categories), **PLAIN
            )
            grid[0, 0].set_ylim(-0.5, len(self._categories) - 0.5)
        for axes in grid.flat:
            axes.spines[["top", "right"]].set_visible(False)
        for axes in grid.flat[count:]:
            axes.remove()
        return figure, list(grid.flat[:count])

    def _heights(self, values: pd.Series) -> np.ndarray:
        if not self._categories:
            return values.to_numpy(float, na_value=np.nan)
        codes = pd.Index(self._categories).get_indexer(values.map(str))
        return np.where(values.isna(), np.nan, codes)

    def _histogram(self, page: Page) -> Any:
        figure, [axes] = self._grid(page, 1)
        heights = self._heights(self._runs[self._statistic].dropna())
        bins = np.arange(len(self._categories) + 1) - 0.5 if self._categories else "sturges"
        axes.hist(heights, bins, orientation="horizontal", color=palettes.OKABE_ITO[0], rwidth=0.9)
        axes.set_xlabel("runs")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return figure

    def _series(
        self, axes: Any, x: Axis, points: Any, runs: Any, color: Any, *, joined: bool
    ) -> Any:
        """Means with their intervals or, of text, the share of each outcome as an area."""
        heights = self._heights(runs[self._statistic])
        empty = x.places(points)[points["n"].to_numpy() == 0]
        axes.plot(
            empty, 0 * empty, "x", color=color, clip_on=False, transform=axes.get_xaxis_transform()
        )
        if self._categories:
            counts = pd.DataFrame({"x": x.places(runs), "y": heights}).value_counts().reset_index()
            shares = counts["count"] / counts.groupby("x")["count"].transform("sum")
            self._notes = ["areas show the shares of runs"]
            return axes.scatter(counts["x"], counts["y"], 160 * shares, color=color, linewidth=0)
        points = points.iloc[np.argsort(x.places(points), kind="stable")]
        errors = None
        if self._replicated:
            errors = half_width(points["sem"], points["n"])
            self._notes = ["means with 95% confidence intervals"]
            if joined or not x.numeric:
                dots = axes.scatter(x.places(runs), heights, 9, color=color, alpha=0.4, linewidth=0)
                dots.set_offset_transform(offset_copy(axes.transData, axes.figure, 5, 0, "points"))
                self._notes = [
                    "bars are 95% confidence intervals of the mean, and dots single runs"
                ]
        style = {"linestyle": "-" if joined else "", "markersize": 4, "elinewidth": 1}
        return axes.errorbar(
            x.places(points), points["mean"], errors, marker="o", color=color, **style
        )

    def _curves(self, page: Page, shown: Sequence[Axis], split: Sequence[Axis]) -> Any:
        panels, x, groups = self._panels(split), shown[0], self._panels(shown[1:])
        figure, grid = self._grid(page, len(panels))
        joined = x.numeric and bool(x.levels)
        for axes, (title, points, runs) in zip(grid, panels, strict=True):
            marks = [
                self._series(
                    axes,
                    x,
                    self._points[points & these],
                    self._runs[runs & those],
                    color,
                    joined=joined,
                )
                for (_, these, those), color in zip(groups, palettes.OKABE_ITO, strict=False)
            ]
            axes.set_title(title, fontsize=10, **PLAIN)
            x.label(axes, "x", by_level=not x.numeric)
        for by in shown[1:]:
            place = {"loc": "outside right center", "frameon": False}
            legend = figure.legend(marks, by.labels, title=by.name, **place)
            for text in legend.get_texts():
                text.set(**PLAIN)
        return figure

    def _margins(self, page: Page, order: Sequence[Axis]) -> Any:
        figure, grid = self._grid(page, len(order))
        for axes, x in zip(grid, order, strict=True):
            self._series(axes, x, self._points, self._runs, palettes.OKABE_ITO[0], joined=False)
            x.label(axes, "x", by_level=not x.numeric)
        self._notes = [*self._notes, "each panel has all points"]
        return figure

    def _layers(self) -> list[_Layer]:
        points, maps = self._points, matplotlib.colormaps
        if names := self._categories:
            colors, norm = (
                ListedColormap(palettes.distinct(len(names))),
                Normalize(-0.5, len(names) - 0.5),
            )
            first = _Layer("commonest", self._heights(points["commonest"]), colors, norm, names)
            doubt, label = 1 - points["share"].to_numpy(), "share of runs that differ"
        else:
            means = points["mean"].to_numpy()
            norm = Normalize(np.nanmin(means), np.nanmax(means))
            first = _Layer("mean" if self._replicated else "", means, maps["viridis"], norm)
            doubt, label = points["sem"].to_numpy(), "standard error"
        if not self._replicated:
            return [first]
        return [first, _Layer(label, doubt, maps["Reds"], Normalize(0, np.nanmax(doubt) or 1))]

    def _maps(self, page: Page, shown: Sequence[Axis], split: Sequence[Axis]) -> Any:
        (x, y), panels, layers = shown, self._panels(split), self._layers()
        columns = len(panels) if len(panels) <= 4 else 3 if len(panels) in (5, 6, 9) else 4
        rows = math.ceil(len(panels) / columns)
        beside = len(panels) == 1
        shape = (1, len(layers)) if beside else (rows * len(layers), columns)
        figure = page.start(1.6 + (4.2 if beside else 3.2) * shape[1], 0.9 + 2.9 * shape[0])
        grid = figure.subplots(*shape, squeeze=False).reshape(len(layers), -1)
        tiled = bool(x.levels and y.levels)
        for layer, group in zip(layers, grid, strict=True):
            style = {"cmap": layer.colors.with_extremes(bad=_MISSING), "norm": layer.norm}
            for axes, (title, chosen, _) in zip(group, panels, strict=False):
                points, values = self._points[chosen], layer.values[chosen]
                if tiled:
                    tiles = np.full((len(y.labels), len(x.labels)), np.nan)
                    tiles[y.codes(points), x.codes(points)] = values
                    mark = axes.imshow(
                        tiles, origin="lower", aspect="auto", interpolation="nearest", **style
                    )
                    for row, column in np.argwhere(np.isnan(tiles)) if tiles.size <= 400 else ():
                        axes.plot(column, row, "x", color="0.45")
                else:
                    size = np.clip(5000 / max(len(points), 1), 4, 70)
                    edges = {"edgecolors": "0.5", "linewidths": 0.3, "plotnonfinite": True}
                    mark = axes.scatter(
                        x.places(points), y.places(points), size, values, **edges, **style
                    )
                axes.set_title(title, fontsize=10, **PLAIN)
                x.label(axes, "x", by_level=tiled or not x.numeric)
                y.label(axes, "y", by_level=tiled or not y.numeric)
                if not axes.get_subplotspec().is_first_col():
                    axes.set_ylabel("")
            for axes in group[len(panels) :]:
                axes.remove()
            key = figure.colorbar(mark, ax=list(group[: len(panels)]), label=layer.label, pad=0.02)
            if layer.names:
                key.set_ticks(range(len(layer.names)), labels=[*map(_short, layer.names)], **PLAIN)
        return figure
