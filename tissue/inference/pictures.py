"""The pictures of a report, drawn from its tables alone."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tissue.inference import diagram
from tissue.render import palettes, text

if TYPE_CHECKING:
    from tissue.inference.reports import Report

WIDTH = 10.0
MAX_EDGES, MAX_TRANSITION_EDGES, MAX_TRANSITIONS = 70, 16, 12


def _strongest(edges: pd.DataFrame, limit: int, kind: str = "edge") -> tuple[pd.DataFrame, str]:
    """As many as can be read, and a caption. A gene's edge to itself alone earns it no place."""
    many = f"{len(edges):,} {kind}{'s' * (len(edges) != 1)}"
    if len(edges) <= limit:
        return edges, many
    loops = edges["source"] == edges["target"]
    arrows = edges[~loops][:limit]
    placed = edges["source"].isin([*arrows["source"], *arrows["target"]])
    drawn = pd.concat([arrows, edges[loops & placed]]) if len(arrows) else edges[:limit]
    return drawn, many if len(drawn) == len(edges) else f"{len(drawn)} of {many}"


def _n_nodes(edges: pd.DataFrame) -> int:
    return len({*edges["source"], *edges["target"]})


def _key(figure: Figure, entries: list[tuple[str, dict[str, Any]]], **place: Any) -> None:
    handles = [Line2D([], [], **style) for _, style in entries]
    key = figure.legend(handles, [""] * len(entries), frameon=False, fontsize=9, **place)
    # Given to `legend`, a name that starts with an underscore could be hidden.
    for label, (name, _) in zip(key.get_texts(), entries, strict=True):
        label.set(text=diagram.short(name, 32), **text.PLAIN)


def network(report: Report) -> Figure:
    edges, caption = _strongest(report.shown_edges, MAX_EDGES, f"{report.summary['edges']} edge")
    side = math.sqrt(_n_nodes(edges))
    size = float(np.clip(1.7 * side, 6, WIDTH)), float(np.clip(1.1 * side, 1, WIDTH))
    height = size[1] + 0.8
    figure = Figure((size[0], height))
    axes = figure.add_axes((0, 0.45 / height, 1, size[1] / height))
    diagram.draw(axes, edges, report.degrees.index, size)
    axes.set_title(caption, size=10)
    box = {"marker": "s", "linestyle": "", "markersize": 9, "markeredgewidth": 1.8, "mfc": "white"}
    entries: list[tuple[str, dict[str, Any]]] = [
        ("activates", {"color": diagram.COLORS[1]}),
        ("represses", {"color": diagram.COLORS[-1]}),
        ("activates itself", {"color": diagram.COLORS[1], **box}),
        ("represses itself", {"color": diagram.COLORS[-1], **box}),
    ]
    if not edges["stable"].all():
        entries.append(("not stable", {"color": "gray", "linestyle": "--"}))
    _key(figure, entries, loc="lower center", ncols=5, columnspacing=1, handletextpad=0.4)
    return figure


def transitions(report: Report) -> Figure:
    """Each panel has a layout of its own, since one for all would leave no room for names."""
    groups = sorted(report.shown_edges.groupby("time"), key=lambda x: -len(x[1]))[:MAX_TRANSITIONS]
    panels = [
        (time, *_strongest(x, MAX_TRANSITION_EDGES))
        for time, x in sorted(groups, key=lambda x: x[0])
    ]
    most = max((_n_nodes(edges) for _, edges, _ in panels), default=1)
    n_columns = 3 if most <= 8 else 2
    size = WIDTH / n_columns - 0.3, max(1.2, 0.65 * math.sqrt(most))
    pitch = size[1] + 0.55
    height = pitch * max(1, math.ceil(len(groups) / n_columns))
    figure, times = Figure((WIDTH, height)), [report.summary["start"], *report.summary["times"]]
    for k, (time, edges, caption) in enumerate(panels):
        row, column = divmod(k, n_columns)
        corner = column / n_columns + 0.15 / WIDTH, 1 - ((row + 1) * pitch - 0.2) / height
        axes = figure.add_axes((*corner, size[0] / WIDTH, size[1] / height))
        diagram.draw(axes, edges, report.degrees.index, size)
        axes.set_axis_on()
        axes.set(xticks=[], yticks=[], facecolor="#F5F5F5")
        axes.spines[:].set_visible(False)
        before = max((x for x in times if x < time), default=time)
        axes.set_title(f"{before:g} to {time:g} h: {caption}", size=10)
    return figure


def degrees(report: Report) -> Figure:
    figure = Figure((WIDTH, 2.5), layout="constrained")
    labels = {"out_degree": "targets (out-degree)", "in_degree": "regulators (in-degree)"}
    for axes, (column, label) in zip(
        figure.subplots(1, 2, sharey=True), labels.items(), strict=True
    ):
        genes = np.bincount(report.degrees[column], minlength=4)
        axes.bar(range(len(genes)), genes, color="#666666")
        axes.set(xlabel=f"{label}, mean {report.degrees[column].mean():.2g}", ylabel="genes")
        axes.spines[["top", "right"]].set_visible(False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def embedding(report: Report) -> Figure:
    figure = Figure((WIDTH, 7.2), layout="constrained")
    grid = figure.subplots(2, 2, sharex=True, sharey=True)
    points = report.embedding.sample(frac=1, random_state=0)  # so that no time hides the others
    times, types = np.array(report.summary["times"]), list(report.fates)
    shades = matplotlib.colormaps["viridis"](np.linspace(0, 0.95, len(times)))
    colors = matplotlib.colors.to_rgba_array([*palettes.distinct(len(types)), palettes.UNCOMMITTED])
    name = "PC" if report.summary["embedding"] == "pca" else "UMAP"
    kind = "cluster" if report.summary["labels"] == "clusters" else "label"
    for column, (origin, cells) in zip(grid.T, points.groupby("origin"), strict=True):
        paints = {
            "time": shades[np.searchsorted(times, cells["time"])],
            kind if origin == "data" else f"predicted {kind}": colors[cells["fate"].cat.codes],
        }
        for axes, (by, paint) in zip(column, paints.items(), strict=True):
            area = np.clip(12_000 / len(cells), 2, 16)
            axes.scatter(cells["x"], cells["y"], area, paint, linewidths=0, alpha=0.8)
            axes.set(xlabel=f"{name} 1", ylabel=f"{name} 2", xticks=[], yticks=[])
            axes.set_title(f"{origin.capitalize()}, by {by}", size=10)
            axes.label_outer()
    dot = {"marker": "o", "linestyle": ""}
    listed = np.unique(np.linspace(0, len(times) - 1, 12).round().astype(int))
    _key(
        figure,
        [(f"{times[k]:g} h", {"color": shades[k], **dot}) for k in listed],
        loc="outside right upper",
    )
    entries = [(x, {"color": color, **dot}) for x, color in zip(types, colors, strict=False)]
    _key(figure, entries, loc="outside right lower", ncols=1 + (len(types) > 18))
    return figure


def fates(report: Report) -> Figure:
    types, n_cells = list(report.fates), report.summary["cells_per_run"]
    n_columns = min(len(types), 4)
    n_rows = math.ceil(len(types) / n_columns)
    figure = Figure((WIDTH, 0.6 + 2.3 * n_rows), layout="constrained")
    panels = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False).ravel()
    styles: dict[str, Any] = {
        "data": {"color": "black", "marker": "o", "markersize": 4, "linestyle": ""},
        "data_classified": {
            "color": "black",
            "marker": "o",
            "mfc": "none",
            "linestyle": "",
            "markersize": 7,
        },
    }
    for axes, name, color in zip(panels, types, palettes.distinct(len(types)), strict=False):
        runs = report.fate_counts[report.fate_counts["fate"] == name]
        axes.plot(
            runs.pivot(index="time", columns="run", values="n_cells") / n_cells,
            color=color,
            lw=0.8,
            alpha=0.6,
        )
        shares = report.fate_shares[report.fate_shares["fate"] == name]
        for column, style in styles.items():
            axes.plot(shares["time"], shares[column], **style)
        axes.set_title(diagram.short(name, 28), size=10, **text.PLAIN)
        axes.set(xlabel="hours", ylim=(-0.04, 1.04))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels[len(types) :]:
        axes.remove()
    entries = list(zip(["data", "data, by the classifier"], styles.values(), strict=True))
    _key(
        figure,
        [("each simulated run", {"color": "gray"}), *entries],
        loc="outside lower center",
        ncols=3,
    )
    return figure


PICTURES = {each.__name__: each for each in (network, transitions, degrees, embedding, fates)}
