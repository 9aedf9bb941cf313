"""A time course for cells that have no usable clock: a score to sort them by, and windows."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.counts import Counts, read_counts
from tissue.counts.names import find_genes, kind_of_names
from tissue.inference.course import MIN_CELLS

_STRIDE = 2 / 3  # of a window, as in the paper


def stemness(counts: Any, *, stem: Sequence[str], mature: Sequence[str]) -> pd.Series:
    """For each cell S / (S + M), its summed counts of the `stem` and of the `mature` genes.

    `mature` has the signatures of all mature types together. A cell that has none of these genes
    gives no evidence either way, so its score is NaN, and `windows` leaves it out.

    >>> cells = pd.DataFrame({"PLP1": [3, 0, 0], "CHGA": [1, 5, 0]})
    >>> stemness(cells, stem=["PLP1"], mature=["CHGA"]).tolist()
    [0.75, 0.0, nan]
    """
    signatures = {"stem": checks.name_list(stem), "mature": checks.name_list(mature)}
    for gene in (x for x in signatures["stem"] if x in signatures["mature"]):
        raise ValueError(f"{gene!r} is among both the stem and the mature genes; keep it in one")
    counts = read_counts(counts, known_genes=[*signatures["stem"], *signatures["mature"]])
    members = np.column_stack([_members(counts, *each) for each in signatures.items()])
    own, other = np.concatenate([block @ members for _, block in counts.blocks()]).T
    total = np.where(own + other > 0, own + other, np.nan)
    return pd.Series(own / total, counts.cells.index, name="stemness")


def _members(counts: Counts, kind: str, genes: list[str]) -> np.ndarray:
    wanted = pd.Index(genes, dtype=object).unique()
    places = find_genes(counts, wanted)
    if not (places >= 0).any():
        raise ValueError(
            f"{counts.source} has none of the {len(wanted)} {kind} genes; it has "
            f"{kind_of_names(counts.genes)}, so name them in that way"
        )
    if len(absent := wanted[places == -1]):
        warnings.warn(
            f"{counts.source} lacks {len(absent)} of the {len(wanted)} {kind} genes, which are "
            f"left out: {', '.join(absent[:10])}",
            stacklevel=3,
        )
    return np.isin(np.arange(len(counts.genes)), places).astype(float)


def windows(
    counts: Any,
    hours: Sequence[float],
    *,
    falling: Any = None,
    rising: Any = None,
    size: int | None = None,
    stride: int | None = None,
) -> Counts:
    """Counts with a time for each cell, from overlapping windows along a score.

    A cell appears once for each window that it is in. The annotations gain ``time``, ``window`` and
    ``cell``, its name in `counts`. Any of theirs with such a name gets the prefix ``original_``.

    Parameters
    ----------
    hours
        The time that each window stands for. The counts cannot tell these.
    falling, rising
        Either a score that falls with time, as `stemness` does, or one that rises, as a pseudotime
        does: a value for each cell, or the name of a column. Ties are broken in a fixed shuffle.
    size, stride
        The cells in a window, and between the starts of two. By default windows overlap by a third
        and cover all cells. With a `size`, cells beyond the last window are left out.
    """
    counts, times = read_counts(counts), checks.numbers("hours", hours)
    if times.ndim != 1 or len(times) < 2 or (np.diff(times) <= 0).any():
        raise ValueError(f"hours must be two or more rising times, one a window, not {hours!r}")
    if (falling is None) == (rising is None):
        raise ValueError("give one score: falling=, such as stemness, or rising=, a pseudotime")
    score = -_score(counts, falling) if rising is None else _score(counts, rising)
    # Files are often sorted by type or sample, which must not pass for an order in time.
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(score)))
    order = shuffled[np.argsort(score[shuffled], kind="stable")]
    places = order[_spans(len(order), len(times), size, stride)]
    for k in np.flatnonzero(score[places[:-1, 0]] == score[places[1:, -1]])[:1]:
        warnings.warn(
            f"all cells of windows {k} and {k + 1} have one score, so their order means nothing; "
            "use fewer windows or a smaller size",
            stacklevel=2,
        )
    window = np.repeat(np.arange(len(times)), places.shape[1])
    cells = counts.cells.iloc[places.ravel()]
    added = {"time": times[window], "window": window, "cell": cells.index}
    cells = cells.rename(columns=lambda x: f"original_{x}" if str(x).casefold() in added else x)
    names = [f"{name}-{k}" for name, k in zip(cells.index, window, strict=True)]
    return replace(
        counts, matrix=counts.rows(places.ravel()), cells=cells.assign(**added).set_axis(names)
    )


def _score(counts: Counts, given: Any) -> np.ndarray:
    try:
        score = (values := counts.annotation("scores", given)).astype(float).to_numpy()
    except ValueError as error:
        raise ValueError(f"windows need a number for each cell: {error}") from None
    if (missing := np.isnan(score)).any():
        warnings.warn(
            f"{missing.sum():,} cell(s) have no score and are left out, such as "
            f"{values.index[missing][0]!r}",
            stacklevel=3,
        )
    return score


def _spans(n_cells: int, n_windows: int, size: int | None, stride: int | None) -> np.ndarray:
    """Windows × places in the order."""
    if size is None:
        if stride is not None:
            raise ValueError("a stride needs a size; give both, or neither to cover all cells")
        size = max(MIN_CELLS, round(n_cells / (1 + (n_windows - 1) * _STRIDE)))
        last = max(n_cells - size, n_windows - 1)
    else:
        size = checks.whole_number("size", size, least=MIN_CELLS)
        stride = round(_STRIDE * size) if stride is None else stride
        last = (n_windows - 1) * checks.whole_number("stride", stride, least=1)
    if last + size > n_cells:
        raise ValueError(
            f"{n_windows} windows of {size:,} need {last + size:,} cells, but {n_cells:,} have a "
            "score; give fewer hours, or a smaller size or stride"
        )
    return np.linspace(0, last, n_windows).round().astype(int)[:, None] + np.arange(size)
