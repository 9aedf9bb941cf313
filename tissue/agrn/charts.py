"""The picture of each analysis's result."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.patches import ArrowStyle, FancyArrowPatch

from tissue.agrn import drawing
from tissue.agrn.drawing import BLUE, INK, ORANGE, PALE, POINTS
from tissue.agrn.motifs import ACTIVATES, REPRESSES
from tissue.render import palettes, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tissue.agrn.fitting import DecayFit, PhaseLengths
    from tissue.agrn.lineage import Lineage
    from tissue.agrn.motifs import MotifCensus
    from tissue.agrn.mutants import Robustness
    from tissue.agrn.perturbations import AlternativeTrajectories, AttractorPools, Misexpression
    from tissue.render.page import Page

MAX_BARS, MAX_MOTIFS, MAX_WORDS_INCHES = 25, 12, 12.0


def _percent(share: float, _: object) -> str:
    return f"{100 * share:g}%"


def _bars(
    page: Page, values: pd.Series, lineage: Lineage, notes: list[str], **options: object
) -> Axes:
    """A bar for each stage, in its colour, with a note at the right."""
    names, colors = list(values.index), drawing.stage_colors(lineage.stages)
    width = 5 + drawing.widest(names) + drawing.widest(notes)
    axes = drawing.open_axes(page.start(width, 0.32 * len(names) + 1.1))
    places, tints = range(len(names)), [colors.get(x, palettes.UNCOMMITTED) for x in names]
    axes.barh(places, values, 0.7, color=tints, **options)  # type: ignore[arg-type]
    axes.set_yticks(places, names, **text.PLAIN)
    axes.set_ylim(len(names) - 0.4, -0.6)
    for place, note in enumerate(notes):
        axes.text(1.02, place, note, transform=axes.get_yaxis_transform(), va="center", size=POINTS)
    return axes


def phases(result: PhaseLengths, page: Page) -> None:
    lengths = result.table["length"]
    if lengths.empty:
        raise ValueError("the cell leaves no stage, so there is no length to draw; see toward()")
    axes = _bars(page, lengths, result.lineage, [f"{x:g}" for x in lengths])
    axes.set_xlabel("time from entry to the next entry")


def fit(result: DecayFit, page: Page) -> None:
    table = result.table
    notes = [
        f"{row.achieved:g}" + ("" if np.isnan(row.error) else f" ({row.error:+.1%})")
        for row in table.itertuples()
    ]
    axes = _bars(page, table["achieved"], result.agrn.lineage, notes)
    places = range(len(table))
    axes.plot(table["wanted"], places, "|", color="black", ms=20, mew=2, label="wanted")
    axes.plot(table["before"], places, "o", color=INK, markerfacecolor="white", label="before")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    axes.set_xlabel("length with the fitted decay rates")


def pools(result: AttractorPools, page: Page) -> None:
    table = result.table
    if len(table) > MAX_BARS:
        rest = table.iloc[MAX_BARS - 1 :]
        label = f" ({len(rest):,} other stages have {rest['share'].sum():.0%})"
        table = table.iloc[: MAX_BARS - 1]
    else:
        label = ""
    notes = [f"{count:,}" for count in table["cells"]]
    axes = _bars(page, table["share"], result.lineage, notes, xerr=table["standard_error"])
    axes.xaxis.set_major_formatter(_percent)
    axes.locator_params("x", nbins=6)
    axes.set_xlabel(f"cells that end there, ± standard error{label}")


def robustness(result: Robustness, page: Page) -> None:
    kinds = result.table.index.unique("kind")
    canvas = page.start(3.8 * len(kinds) + 0.4, 3.4)
    for place, kind in enumerate(kinds):
        axes, rows = drawing.open_axes(canvas, 1, len(kinds), place + 1), result.table.loc[kind]
        color = BLUE if kind == "sigma" else ORANGE
        bars = rows["standard_error"]
        axes.errorbar(rows.index, rows["success"], bars, fmt="o-", color=color, lw=2, capsize=3)
        axes.set(xlim=(0, None), ylim=(0, 1.03))
        axes.yaxis.set_major_formatter(_percent)
        axes.grid(axis="y", color=PALE)
        if kind == "zeroed":
            axes.xaxis.set_major_formatter(_percent)
        axes.set_xlabel("σ of the factors" if kind == "sigma" else "entries set to zero")
        if not place:
            axes.set_ylabel(f"cells that keep their path, of {result.repeats:,}")


def alternatives(result: AlternativeTrajectories, page: Page) -> None:
    table, colors = result.leads_to, drawing.stage_colors(result.lineage.stages)
    targets = {place: x for place, x in np.ndenumerate(table.to_numpy()) if pd.notna(x)}
    width = max(drawing.widest(targets.values(), POINTS - 1) + 0.15, 0.5)
    fills = np.full((*table.shape, 3), to_rgb(PALE))
    for place, stage in targets.items():
        fills[place] = colors[stage]
    columns = list(table.columns)
    named = width * len(columns) <= MAX_WORDS_INCHES
    # Where names do not fit in the cells, a column's usual outcome stands in its heading.
    usual = ["".join(table[x].mode().iloc[:1]) for x in columns]
    if not named:
        columns = [
            f"{x} → {stage}" if stage else x for x, stage in zip(columns, usual, strict=True)
        ]
    cell = (width, 0.3) if named else (0.2, 0.18)
    axes = drawing.grid_axes(page, list(table.index), columns, cell, 0)
    drawing.paint(axes, fills)
    for (row, column), stage in targets.items():
        if named or stage != usual[column]:
            style = {"ha": "center", "va": "center", "size": POINTS - 1, **text.PLAIN}
            word = stage if named else "*"
            axes.text(column, row, word, color=drawing.ink_on(colors[stage]), **style)
    notes = "grey: no new stage" + ("" if named else "; *: another stage")
    axes.set(xlabel=f"pulse ({notes})", ylabel="stage at the pulse")


def misexpression(result: Misexpression, page: Page) -> None:
    intact, delay = result.intact, result.delay.to_numpy()
    rows = [f"t = {time:g}  ({row.sum()}/{len(row)} intact)" for time, row in intact.iterrows()]
    axes = drawing.grid_axes(page, rows, list(intact.columns), (0.32, 0.4), 1.2)
    limit = np.abs(np.nan_to_num(delay)).max(initial=1)
    shades = LinearSegmentedColormap.from_list("delay", [BLUE, PALE, palettes.OKABE_ITO[1]])
    mesh = drawing.paint(axes, delay, cmap=shades.with_extremes(bad=INK), vmin=-limit, vmax=limit)
    axes.plot(*np.nonzero(~intact.to_numpy())[::-1], "x", color="white", markeredgewidth=2)
    axes.set_xlabel("misexpressed stage (×: the path is lost)")
    axes.figure.colorbar(mesh, label="delay of the\nlast stage", aspect=8, pad=0.02)


def motifs(result: MotifCensus, page: Page) -> None:
    counts = result.table["count"].iloc[:MAX_MOTIFS]
    size = max(len(counts), 4)
    canvas = page.start(0.85 * size + 1, 4.2)
    grid = canvas.add_gridspec(2, 1, height_ratios=[3, 1])
    axes = drawing.open_axes(canvas, grid[0], xlim=(-0.6, size - 0.4), xticks=[], yticks=[])
    bars = axes.bar(range(len(counts)), counts, 0.7, color="#7F7F7F")
    labels = [f"{x:,}" if x < 1e6 else f"{x / 1e6:,.1f} M" for x in counts]
    axes.bar_label(bars, labels, size=POINTS, padding=2)
    axes.set_ylabel("sets of three genes")
    below = canvas.add_subplot(grid[1], xlim=axes.get_xlim(), ylim=(-0.75, 0.45))
    below.set_axis_off()
    for place, motif in enumerate(counts.index):
        _circuit(below, motif, place)
    n_motifs = len(result.table)
    note = f"the commonest {MAX_MOTIFS} of {n_motifs} motifs; " if n_motifs > MAX_MOTIFS else ""
    note += f"{ACTIVATES} activates, {REPRESSES} represses"
    below.text(0.5, 0, note, transform=below.transAxes, ha="center", size=POINTS)


def _circuit(axes: Axes, motif: str, x: float) -> None:
    spots = {"a": (x, 0.32), "b": (x - 0.34, -0.3), "c": (x + 0.34, -0.3)}
    axes.plot(*zip(*spots.values(), strict=True), "o", color=INK, markersize=5)
    edges = {(source, target): sign for source, sign, target in map(tuple, motif.split())}
    for (source, target), sign in edges.items():
        arrow = FancyArrowPatch(
            spots[source],
            spots[target],
            arrowstyle="-|>" if sign == ACTIVATES else ArrowStyle("|-|", widthA=0, widthB=0.3),
            connectionstyle=f"arc3,rad={0.25 * ((target, source) in edges)}",
            color=ORANGE if sign == ACTIVATES else BLUE,
            mutation_scale=9,
            shrinkA=4,
            shrinkB=6,
            linewidth=1.2,
        )
        axes.add_patch(arrow)
