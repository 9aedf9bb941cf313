"""Traces: variables or genes against time."""

from __future__ import annotations

import math
import warnings
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tissue import frames
from tissue.regulator import PROMOTER, PROTEIN
from tissue.render import keys, palettes, text
from tissue.render.coloring import ByFate, known_names
from tissue.render.page import KEY_INCHES, Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

    from tissue.recording import Recording

MAX_NAMES, SAMPLE_CELLS, PANELS_PER_COLUMN = 12, 30, 4


def traces(
    recording: Recording,
    path: str | Path | None = None,
    *,
    names: str | Iterable[str] | None = None,
    nodes: Iterable[Hashable] | None = None,
    figure: Figure | SubFigure | None = None,
    title: str | None = None,
    palette: palettes.Palette | None = None,
    overwrite: bool = False,
) -> Figure:
    """Draw variables or genes against time.

    Each name gets a panel, with a line per cell in the colour of its final fate. A single cell
    gets one panel, with a line per name; its proteins and promoters get panels of their own.

    Parameters
    ----------
    names
        Variables or genes. By default the recorded variables, up to 12.
    nodes
        The cells. By default a fixed sample of 30, shared evenly among the final fates.
    palette
        Colours by fate name. For a single cell, also by the names that are drawn.
    path, figure, title, overwrite
        As in `snapshot`.
    """
    drawn = _usual_names(recording) if names is None else known_names(recording, "names", names)
    if nodes is None:
        cells = _sample(_last_fates(recording))
    else:
        cells = frames.cells_at(recording.lattice, nodes)

    if len(cells) == 1:
        kinds, subjects = zip(*(_kind(recording, name) for name in drawn), strict=True)
        legend = list(dict.fromkeys(subjects))
        colors = _name_colors(legend, recording.fate_names, palette)
        entries = list(zip(legend, colors, strict=True))
    else:
        colors, entries = _cell_colors(recording, cells, palette)
    page = Page(path, figure, title, overwrite)

    levels = [
        np.vstack([recording.levels(name, each)[:, cells] for each in frames.batches(recording)])
        for name in drawn
    ]
    if len(cells) == 1:
        panels = []
        for kind in dict.fromkeys(kinds):
            own = [place for place, each in enumerate(kinds) if each == kind]
            shades = colors[[legend.index(subjects[place]) for place in own]]
            label = drawn[0] if len(drawn) == 1 else kind
            panels.append((label, np.hstack([levels[place] for place in own]), shades))
    else:
        panels = [(name, lines, colors) for name, lines in zip(drawn, levels, strict=True)]

    columns = math.ceil(len(panels) / PANELS_PER_COLUMN) if len(panels) <= MAX_NAMES else 4
    rows = math.ceil(len(panels) / columns)
    width, height = 6.0 if columns == 1 else 3.8, max(3.2, 1.6 * rows)
    key_width, key_height = keys.side_legend_inches(entries) if entries else (0, 0)
    canvas = page.start(columns * width + key_width + 0.6, max(height, key_height) + 0.5)
    grid = canvas.add_gridspec(rows, columns + 1, width_ratios=[width] * columns + [KEY_INCHES])
    upright = all(text.inches(name, 10) < 0.9 * height / rows for name, *_ in panels)
    for place, (name, lines, shades) in enumerate(panels):
        column, row = divmod(place, rows)
        axes = canvas.add_subplot(grid[row, column])
        _draw_lines(axes, recording.times, lines, shades)
        if upright:
            axes.set_ylabel(name, **text.PLAIN)
        else:
            axes.set_title(name, loc="left", size=10, **text.PLAIN)
        if row == rows - 1 or place == len(panels) - 1:
            axes.set_xlabel("time")
        else:
            axes.tick_params(labelbottom=False)
    canvas.align_ylabels(canvas.axes)
    if entries:
        keys.side_legend(canvas.add_subplot(grid[:, -1]), entries)
    return page.finish()


def _kind(recording: Recording, name: str) -> tuple[str, str]:
    """A panel and a line in it, since a gene's mRNA, protein and promoter differ in scale."""
    if name.startswith((PROTEIN, PROMOTER)):
        kind, _, gene = name.partition(":")
        return kind, gene
    return "mRNA" if PROTEIN + name in recording else "level", name


def _usual_names(recording: Recording) -> list[str]:
    count = len(recording.variables)
    if count == 0:
        raise ValueError("the recording has only fates, and no variables to trace")
    if count > MAX_NAMES:
        warnings.warn(
            f"drawing the first {MAX_NAMES} of {count} variables; choose others with names=",
            stacklevel=4,
        )
    return list(recording.variables[:MAX_NAMES])


def _last_fates(recording: Recording) -> np.ndarray:
    """Each node's fate when it last had a cell."""
    last = np.asarray(recording.fate_codes[len(recording) - 1])
    for batch in reversed([*frames.batches(recording)]) if (last < 0).any() else ():
        for codes in recording.fate_codes[batch][::-1]:
            last = np.where(last < 0, codes, last)
    return last


def _sample(fates: np.ndarray) -> np.ndarray:
    """Cells taken from each fate in turn, so that a rare fate is not missed."""
    random = np.random.default_rng(0)
    groups = [np.flatnonzero(fates == fate) for fate in np.unique(fates.clip(min(fates.max(), 0)))]
    picks = [random.choice(each, min(len(each), SAMPLE_CELLS), replace=False) for each in groups]
    turns = np.concatenate([np.arange(len(each)) for each in picks])
    count = max(SAMPLE_CELLS, len(groups))
    return np.concatenate(picks)[np.argsort(turns, kind="stable")[:count]]


def _name_colors(
    names: list[str], fates: tuple[str, ...], palette: palettes.Palette | None
) -> np.ndarray:
    """Names × RGB. A variable that is named after a fate has that fate's colour."""
    first = fates[1:] if set(names) & set(fates) else ()
    # All fates are known, since a palette that serves the other pictures is no mistake here.
    known = list(dict.fromkeys([*first, *names, *fates]))
    colors = palettes.assign("name", known, palettes.distinct(len(known)), palette)
    return colors[[known.index(name) for name in names]]


def _cell_colors(
    recording: Recording, cells: np.ndarray, palette: palettes.Palette | None
) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
    """Cells × RGB, and the legend. Cells that have no fates are told apart by node, if few."""
    by_fate = ByFate(recording, palette)
    if len(recording.fate_names) > 1 or palette:
        fates = _last_fates(recording)[cells].clip(0)
        by_fate.survey(fates)
        return by_fate.colors[fates], by_fate.entries
    if len(cells) > len(palettes.OKABE_ITO):
        return palettes.as_bytes(palettes.distinct(1) * len(cells)), []
    colors = palettes.as_bytes(palettes.distinct(len(cells)))
    labels = [f"node {recording.lattice.nodes[cell]}" for cell in cells]
    return colors, list(zip(labels, colors, strict=True))


def _draw_lines(axes: Axes, times: np.ndarray, lines: np.ndarray, colors: np.ndarray) -> None:
    crowded = len(colors) > MAX_NAMES
    axes.set_prop_cycle(color=[tuple(color) for color in colors / 255])
    axes.plot(
        times,
        lines,
        linewidth=1 if crowded else 1.8,
        alpha=0.75 if crowded else 1,
        marker="o" if len(times) == 1 else "",
    )
    if times[-1] > times[0]:
        axes.set_xlim(times[0], times[-1])
    axes.spines[["top", "right"]].set_visible(False)
