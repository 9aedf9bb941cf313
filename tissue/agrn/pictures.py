"""The paper's pictures of a run and of a matrix.

`path`, `figure`, `title` and `overwrite` are as in `tissue.render.snapshot`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap

from tissue import checks, frames
from tissue.agrn import drawing
from tissue.agrn.correlations import REACHED, cell_levels, lineage_of, pearson
from tissue.agrn.decay import DECAY
from tissue.agrn.drawing import FAINT, INK, POINTS
from tissue.agrn.ensembles import stage_vectors
from tissue.agrn.entries import nonzero_entries
from tissue.agrn.regulator import AGRN
from tissue.render import text
from tissue.render.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

    from tissue.recording import Recording

MAX_CURVES, MAX_POINTS_NAMED, MAX_CELLS, MAX_ENTRIES_NAMED, MAX_PIXELS = 12, 16, 12, 70, 1000


def pearson_traces(
    recording: Recording,
    path: str | Path | None = None,
    *,
    node: Hashable | None = None,
    stages: str | Iterable[str] | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw one cell's correlation with each stage against time, with names on the curves.

    Parameters
    ----------
    node
        The cell; by default the first.
    stages
        By default those that the cell passes through. Up to 12 others are then drawn thin.
    """
    page, r = Page(path, figure, title, overwrite), pearson(recording, node)
    cell = 0 if node is None else recording.lattice.index(node)
    if stages is None:
        fates = [recording.fate_names[x] for x in pd.unique(recording.fate_codes[:, cell])]
        best = r[(r >= REACHED).any(axis=1)].idxmax(axis=1)
        shown = [x for x in dict.fromkeys([*fates, *best.unique()]) if x in r] or list(r)[:1]
        others = r.drop(columns=shown)
    else:
        shown, others = list(dict.fromkeys(checks.name_list(stages))), r[[]]
        checks.require_known("recorded stage", shown, r.columns)
        if not shown:
            raise ValueError("stages is empty; name at least one")
    colors, times = drawing.stage_colors(recording.fate_names[1:]), recording.times
    size = np.array([np.clip(0.8 * len(shown), 7.5, 12), 3.8])
    axes = drawing.open_axes(page.start(size[0] + 0.8, size[1] + 0.6))
    if 0 < others.shape[1] <= MAX_CURVES:
        axes.plot(times, others.to_numpy(), color="#D0D0D0", linewidth=0.8)
    axes.axhline(REACHED, color=FAINT, linewidth=0.8, linestyle=(0, (4, 3)))
    for stage in shown:
        marker = "o" if len(times) == 1 else ""
        axes.plot(times, r[stage], color=colors[stage], linewidth=2, label=stage, marker=marker)
    if times[-1] > times[0]:
        axes.set_xlim(times[0], times[-1])
    low = axes.get_ylim()[0]
    axes.set_ylim(low, 1 + 0.02 * (1 - low))
    _name_peaks(axes, r[shown].fillna(-1), colors, size[0])
    axes.set(xlabel="time", ylabel="Pearson correlation with the stage")
    return page.finish()


def _name_peaks(axes: Axes, r: pd.DataFrame, colors: dict, inches: float) -> None:
    """Names stand above their curves' peaks, in as many tiers as keep them apart."""
    low, high = axes.get_xlim()
    peaks = {}
    for stage, curve in r.items():
        near = np.flatnonzero(curve >= curve.max() - 0.02)
        first = np.split(near, np.flatnonzero(np.diff(near) > 1) + 1)[0]
        peaks[stage] = curve.index[first[len(first) // 2]], curve.iloc[first[len(first) // 2]]
    ends: list[float] = []
    for stage, (time, level) in sorted(peaks.items(), key=lambda item: item[1]):
        half = (text.inches(stage, POINTS) / 2 + 0.08) / inches
        middle = np.clip((time - low) / (high - low), half, 1 - half)
        tier = next((k for k, end in enumerate(ends) if end <= middle - half), len(ends))
        ends[tier : tier + 1] = [middle + half]
        color = colors[stage]
        label = axes.annotate(
            stage,
            (time, level),
            (middle, 1.05 + 0.068 * tier),
            textcoords="axes fraction",
            ha="center",
            va="center",
            size=POINTS,
            color=drawing.ink_on(color),
            bbox={"boxstyle": "round,pad=0.22", "facecolor": color, "linewidth": 0},
            arrowprops={"arrowstyle": "-", "color": color, "linewidth": 0.8, "shrinkA": 0},
            **text.PLAIN,
        )
        label.set_zorder(100 - tier)


def pca_trajectories(
    recording: Recording,
    path: str | Path | None = None,
    *,
    nodes: Iterable[Hashable] | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw cells' paths in the first two principal components of the stage vectors.

    Markers and shared genes are projected as shares, up to 1, of their full level of 1 / decay.
    A path has the colour of the cell's fate at each time. Of over 16 stages, those on the paths
    are named, or else just the paths' ends.

    Parameters
    ----------
    nodes
        Cells of one lineage; by default the first cell of each final fate, up to 12.
    """
    page, lattice = Page(path, figure, title, overwrite), recording.lattice
    if nodes is None:
        finals = np.asarray(recording.fate_codes[recording.frame_at()])
        cells = np.sort(np.unique(finals, return_index=True)[1])[:MAX_CELLS]
    else:
        cells = frames.cells_at(lattice, nodes)
    lineage = lineage_of(recording, lattice.nodes[cells[0]])
    if len(lineage.stages) < 3:
        raise ValueError("two principal components need a lineage of at least three stages")
    vectors = stage_vectors(AGRN(lineage))
    mean = vectors.mean(axis=0)
    components, shares = _principal_components(vectors - mean)
    points, entries = (vectors - mean) @ components, [*lineage.stages, *lineage.genes]
    tracks = [(_shares_of_full(recording, entries, cell) - mean) @ components for cell in cells]

    size, colors = np.array([6.4, 4.8]), drawing.stage_colors(recording.fate_names[1:])
    axes, passed, ends = drawing.open_axes(page.start(*(size + 0.7))), set(), set()
    for cell, track in zip(cells, tracks, strict=True):
        fates = [recording.fate_names[code] for code in recording.fate_codes[:, cell]]
        passed.update(fates)
        ends.update([fates[0], fates[-1]])
        steps, tints = np.stack([track[:-1], track[1:]], axis=1), [colors[x] for x in fates[1:]]
        axes.add_collection(LineCollection(list(steps), colors=tints, lw=2, capstyle="round"))
    on_path = np.isin(lineage.stages, list(passed))
    axes.scatter(
        *points[~on_path].T, s=np.clip(1000 / len(points), 7, 35), color="#C4C4C4", linewidth=0
    )
    fills = [colors[stage] for stage in np.array(lineage.stages)[on_path]]
    axes.scatter(*points[on_path].T, s=70, c=fills, edgecolors=INK, linewidth=0.7, zorder=3)
    axes.margins(0.12)
    axes.set(xlabel=f"PC 1 ({shares[0]:.0%})", ylabel=f"PC 2 ({shares[1]:.0%})")
    inches = size / np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1)
    named = np.argsort(~on_path, kind="stable")
    if len(named) > MAX_POINTS_NAMED:
        named = named[: on_path.sum()]
    taken = [np.r_[point * inches, 0.06, 0.06] for point in points[named]]
    if len(named) > MAX_POINTS_NAMED:
        named = np.flatnonzero(np.isin(lineage.stages, list(ends)))
    for stage in named:
        drawing.free_label(axes, lineage.stages[stage], points[stage], taken, inches)
    return page.finish()


def _shares_of_full(recording: Recording, entries: list[str], cell: int) -> np.ndarray:
    """Time × entries. With unequal decay, plain levels would miss the stages' points."""
    own = next(x for x in recording.metadata["regulators"] if cell in x.get("cells", [cell]))
    node = recording.lattice.nodes[cell]
    if "transitions" not in own or list(own["variables"][: len(entries)]) != entries:
        raise ValueError(f"cell {node!r} has another lineage; choose cells of one with nodes=")
    rates = np.asarray(own["decay"])[: len(entries)]
    return np.minimum(cell_levels(recording, entries, node) * np.where(rates, rates, DECAY), 1)


def _principal_components(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Entries × the first two, and their shares of the variance; stages are the smaller side."""
    variances, scores = np.linalg.eigh(centred @ centred.T)
    variances, scores = variances[::-1], scores[:, ::-1]
    tied = np.isclose(variances, variances[0])
    if tied.sum() > 2:
        # Any plane would do, as for markers alone. This one puts the stages round a circle.
        angles = np.linspace(0, 2 * np.pi, len(centred), endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        scores = scores[:, tied] @ np.linalg.qr(scores[:, tied].T @ circle)[0]
    scores = scores[:, :2] * np.where(scores[0, :2] > 0, -1, 1)  # the first stage to the left
    return centred.T @ scores / np.sqrt(variances[:2]), variances[:2] / variances.sum()


def matrix_picture(
    agrn: AGRN,
    path: str | Path | None = None,
    *,
    number: int = 0,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw a regulatory matrix, without the columns of shared genes that regulate nothing.

    Up to 70 rows or columns have their names. Over 1,000 are thinned: shared genes at even steps,
    and others to the strongest activation, or else repression. A thin block is drawn wider.
    """
    page, matrix = Page(path, figure, title, overwrite), nonzero_entries(agrn, number)
    wiring, names = agrn.wiring, np.array(agrn.variables)
    kept = np.union1d(wiring.regulators, np.flatnonzero(np.diff(matrix.indptr)))
    values = matrix[:, kept].toarray()
    kinds = np.searchsorted([wiring.n_stages, sum(wiring.on.shape)], range(len(names)), "right")
    limit = np.abs(values).max() or 1.0
    colormap = LinearSegmentedColormap.from_list("signs", ["#8FBBD9", "white", drawing.ORANGE])

    labels, lengths = [], []
    for axis, places in enumerate([np.arange(len(names)), kept]):
        values, ticks, words, borders = _arranged(values, axis, kinds[places], names[places])
        labels.append((ticks, words, borders))
        lengths.append(max(0.16 * len(places), 2.8) if len(places) <= MAX_ENTRIES_NAMED else 6)
    (rows, row_words, row_borders), (columns, column_words, column_borders) = labels
    upright = len(kept) <= MAX_ENTRIES_NAMED and drawing.widest(column_words) > 0.2
    width = lengths[1] + drawing.widest(row_words) + 1.6
    canvas = page.start(width, lengths[0] + upright * drawing.widest(column_words) + 0.7)
    axes = canvas.add_subplot()
    image = axes.imshow(values, colormap, vmin=-limit, vmax=limit, aspect="auto")
    image.set_interpolation("nearest")
    axes.set_yticks(rows, row_words, size=POINTS - 1, **text.PLAIN)
    axes.set_xticks(columns, column_words, size=POINTS - 1, rotation=90 * upright, **text.PLAIN)
    for border in row_borders:
        axes.axhline(border - 0.5, color=INK, linewidth=0.8)
    for border in column_borders:
        axes.axvline(border - 0.5, color=INK, linewidth=0.8)
    axes.tick_params(length=0)
    axes.set(xlabel="regulator", ylabel="regulated")
    canvas.colorbar(image, shrink=min(1, 2.5 / lengths[0]), label="repression ← → activation")
    return page.finish()


def _arranged(
    values: np.ndarray, axis: int, kinds: np.ndarray, names: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str], np.ndarray]:
    """One axis of a matrix as it is drawn: the values, the ticks, their words, and the borders."""
    present, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
    if len(names) <= MAX_ENTRIES_NAMED:
        return values, np.arange(len(names)), list(names), firsts[1:]
    sizes = np.maximum(counts * MAX_PIXELS // len(names), MAX_PIXELS // 25)
    sizes = counts if len(names) <= MAX_PIXELS else sizes
    blocks = zip(firsts, counts, sizes, strict=True)
    starts = np.concatenate([first + np.arange(size) * n // size for first, n, size in blocks])
    high, low = (x.reduceat(values, starts, axis) for x in (np.maximum, np.minimum))
    # Markers and triggers are activated by single entries, which a sample would mostly miss.
    sampled = np.expand_dims(kinds[starts] == 1, 1 - axis)
    values = np.where(sampled, values.take(starts, axis), np.where(high > 0, high, low))
    ends = np.cumsum(sizes)
    kind_names = np.array(["markers", "shared genes", "triggers"])[present]
    words = [f"{count:,} {kind}" for count, kind in zip(counts, kind_names, strict=True)]
    return values, ends - sizes / 2 - 0.5, words, ends[:-1]
