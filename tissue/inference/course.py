"""A time course of counts, checked, as inference takes it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tissue import checks
from tissue.bursting.network import edges_of
from tissue.counts import Counts
from tissue.counts.headings import TIME, hours_in
from tissue.tables.numbers import NUMBER, Numbers

MIN_CELLS, MAX_GENES, MAX_TIMES = 10, 500, 100
_WRITTEN = re.compile(rf"([a-z]*)[ _]?({NUMBER.pattern})[ _]?([a-z]*)\.?")


@dataclass(frozen=True, eq=False)
class Course:
    """`samples` has cells × genes for each of `times`, which are hours, in order."""

    genes: tuple[str, ...]
    times: np.ndarray
    samples: tuple[np.ndarray, ...]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(each) for each in self.samples])

    @cached_property
    def means(self) -> np.ndarray:
        return np.array([each.mean(axis=0, dtype=float) for each in self.samples])

    @cached_property
    def variances(self) -> np.ndarray:
        return np.array([each.var(axis=0, dtype=float) for each in self.samples])

    @cached_property
    def scales(self) -> np.ndarray:
        """The count of a cell that expresses the gene, which zeros do not pull down."""
        total = self.sizes @ self.means
        return 1 + (self.sizes @ (self.variances + self.means**2) - total) / np.maximum(total, 1)

    def saturated(self, share: float = 0.3) -> list[np.ndarray]:
        """The samples on a scale from 0 to 1, on which `share` of a gene's scale reaches 0.63."""
        return [
            -np.expm1(each / (-share * self.scales).astype(np.float32)) for each in self.samples
        ]

    def resampled(self, random: np.random.Generator) -> Course:
        """Each time's cells, drawn with replacement."""
        drawn = (each[random.integers(len(each), size=len(each))] for each in self.samples)
        return replace(self, samples=tuple(drawn))

    def of_genes(self, kept: np.ndarray) -> Course:
        genes = tuple(gene for gene, keep in zip(self.genes, kept, strict=True) if keep)
        return Course(genes, self.times, tuple(each[:, kept] for each in self.samples))

    def changing(self) -> np.ndarray:
        """Which genes differ between times: an F test, at 1% for all genes together."""
        levels, n_cells, n_times = self.saturated(), self.sizes.sum(), len(self.times)
        means = np.array([each.mean(axis=0, dtype=float) for each in levels])
        between = self.sizes @ (means - self.sizes @ means / n_cells) ** 2 / (n_times - 1)
        within = sum(len(x) * x.var(axis=0, dtype=float) for x in levels) / (n_cells - n_times)
        chance = special.fdtrc(n_times - 1, n_cells - n_times, between / (within + 1e-12))
        return chance < 0.01 / len(self.genes)


def course_of(counts: Counts, time: Any = None, genes: Sequence[str] | None = None) -> Course:
    hours = hours_of(counts, time).to_numpy()
    times, sizes = np.unique(hours, return_counts=True)
    if len(times) < 2:
        raise ValueError(
            f"all cells of {counts.source} have one time, {times[0]:g} h, and inference needs two "
            "or more. Without a clock, order the cells with tissue.inference.windows"
        )
    if len(times) > MAX_TIMES:
        raise ValueError(
            f"{counts.source} has {len(times):,} different times, and the limit is {MAX_TIMES}. "
            "If they are a pseudotime, group the cells with tissue.inference.windows"
        )
    for k in np.flatnonzero(sizes < MIN_CELLS):
        raise ValueError(
            f"{counts.source} has only {sizes[k]} cell(s) at {times[k]:g} h, and each time needs "
            f"{MIN_CELLS}; leave them out, or give them a neighbouring time"
        )
    n_genes = len(counts.genes if genes is None else checks.name_list(genes))
    if n_genes > MAX_GENES:
        raise ValueError(
            f"{counts.source} has {n_genes:,} genes, and the limit for a network is {MAX_GENES}. "
            "Choose some (genes=, or --genes), as tissue.inference.select_genes does (--select)"
        )
    table = counts.table(genes)
    values = table.to_numpy()
    for row, column in np.argwhere((values != np.round(values)) | (values > 1e7))[:1]:
        raise ValueError(
            f"{counts.source} has {values[row, column]:g} for {table.columns[column]!r} in cell "
            f"{table.index[row]!r}. Inference needs raw whole counts, not normalised values or "
            "logarithms; in an AnnData they may be in a layer (layer=, or --layer)"
        )
    if not values.any():
        raise ValueError(f"every count in {counts.source} is zero")
    names = edges_of({}, table.columns, ()).genes  # a name that a network cannot have fails now
    return Course(names, times, tuple(values[hours == x].astype(np.float32) for x in times))


def hours_of(counts: Counts, time: Any = None) -> pd.Series:
    """Each cell's time: from the column named, from one called time, or as given."""
    if time is None:
        columns = [name for name in counts.cells if TIME.fullmatch(str(name))]
        exact = [name for name in columns if name.casefold() == "time"]
        if len(exact or columns) != 1:
            raise ValueError(
                f"{counts.source} needs one column called time, or the name of another (time=, or "
                f"--time); its annotations are {', '.join(map(str, counts.cells)) or 'none'}"
            )
        time = (exact or columns)[0]
    given = counts.annotation("times", time).astype(object)
    if (missing := given.isna() | (given == "")).any():
        raise ValueError(
            f"{missing.sum():,} cell(s) of {counts.source} have no time, such as "
            f"{given.index[missing][0]!r}; give them one, or leave them out"
        )
    usual = _unit_in(counts.source, time if isinstance(time, str) else getattr(time, "name", ""))
    with Numbers() as numbers:
        parsed = {value: _parsed(counts.source, value, numbers) for value in pd.unique(given)}
    units = {unit for _, unit in parsed.values() if unit}
    for value in (x for x, (number, unit) in parsed.items() if number and not unit):
        if units - {usual}:
            raise ValueError(
                f"{counts.source}: the time {value!r} has no unit, but others have one"
            )
    return given.map({x: number * (unit or usual) for x, (number, unit) in parsed.items()}).astype(
        float
    )


def _unit_in(source: str, heading: object) -> float:
    """In hours: that which a heading such as day or time_min names, and else 1."""
    words = re.findall(
        "[a-z]+", re.sub("(?i)^time(?=[a-z])(?!s$)", "time ", str(heading)).casefold()
    )
    # A lone letter is a unit only after a word for time.
    words = [x for x in words if len(x) > 1 or words[0] in ("t", "time", "age")]
    units = {hours for hours in map(hours_in, words) if hours}
    if len(units) > 1:
        raise ValueError(f"{source}: the heading {heading!r} names several units of time; keep one")
    return units.pop() if units else 1


def _parsed(source: str, value: Any, numbers: Numbers) -> tuple[float, float | None]:
    """A number, and its unit in hours if it has one."""
    if isinstance(value, pd.Timedelta):
        return value.total_seconds() / 3600, 1
    text = str(value).strip().casefold()
    if re.match(r"[a-z]+-\d", text):
        raise ValueError(
            f"{source}: the hyphen in the time {value!r} could be a minus sign; write day 1, or "
            "day -1 for the day before"
        )
    match = _WRITTEN.fullmatch(text)
    word = (match[3] or re.sub("^(time|t)", "", match[1])) if match else ""
    if not match or (word and not hours_in(word)):
        raise ValueError(
            f"{source}: cannot read the time {value!r}. Write hours as 24 or 24h, or another unit "
            "as in 30min, 2d, day 2 or E10.5"
        )
    return numbers.one(match[2], f"{source}, time"), hours_in(word)
