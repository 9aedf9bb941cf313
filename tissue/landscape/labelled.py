"""Bases from labelled cells, and how well their types separate in cells that were held out."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks
from tissue.counts import Counts, read_counts
from tissue.landscape.basis import checked_basis
from tissue.landscape.ranks import z_scores
from tissue.landscape.scoring import score
from tissue.tables.labels import dates_among

MIN_CELLS = 10
_LOG_SCALE = 20  # counts that are not whole, and never reach this, are logarithms


def make_basis(counts: Any, labels: Any, *, types: Any = None) -> pd.DataFrame:
    """Genes × types: the z-scores of the ranks of each type's mean, after dividing by depth.

    Parameters
    ----------
    counts
        Whatever `read_counts` takes or gives, with raw counts.
    labels
        The name of a column of annotations, or a type for each cell. Cells without one are unused.
    types
        Those to keep, in order; by default all. Each needs 10 cells, and about 150 are advisable.
    """
    counts = read_counts(counts)
    kinds = _kinds(counts, labels, types)
    return _profiles(counts, _sums(counts, kinds.codes, len(kinds.categories)), kinds.categories)


@dataclass(frozen=True)
class Separation:
    """What `separation` finds.

    Attributes
    ----------
    scores
        Cells × types, each cell on a basis that was made without it.
    labels
        The type that each of those cells was given.
    n_repeats
        How many cells were left out as exact copies of an earlier one.
    """

    scores: pd.DataFrame
    labels: pd.Series
    n_repeats: int

    @property
    def confusion(self) -> pd.DataFrame:
        """Numbers of cells, by their label (rows) and their highest score (columns)."""
        types = self.scores.columns
        table = np.zeros((len(types), len(types)), dtype=int)
        np.add.at(table, (types.get_indexer(self.labels), self.scores.to_numpy().argmax(axis=1)), 1)
        return pd.DataFrame(table, types.rename("label"), types.rename("highest score"))

    @property
    def accuracy(self) -> float:
        """The share of cells whose highest score is that of their label."""
        return float(np.trace(self.confusion) / len(self.labels))

    @property
    def by_type(self) -> pd.DataFrame:
        """For each type: its cells, their accuracy, own score, and what they are most taken for."""
        confusion = self.confusion
        mistakes = confusion.mask(np.eye(len(confusion), dtype=bool), 0)
        medians = self.scores.groupby(self.labels.to_numpy()).median()
        columns = {
            "n_cells": confusion.sum(axis=1),
            "accuracy": np.diag(confusion) / confusion.sum(axis=1),
            "median_score": [medians.at[name, name] for name in confusion],
            "mistaken_for": mistakes.idxmax(axis=1).where(mistakes.any(axis=1), ""),
        }
        return pd.DataFrame(columns).rename_axis("type")

    def __repr__(self) -> str:
        repeats = f", without {self.n_repeats:,} repeats" * bool(self.n_repeats)
        headline = f"Held-out accuracy {self.accuracy:.1%} over {len(self.labels):,} cells{repeats}"
        return f"{headline}\n{self.by_type.round(2)}"


def separation(
    counts: Any, labels: Any, *, types: Any = None, folds: int = 5, seed: int = 0
) -> Separation:
    """Score each of `folds` parts of the cells on a basis made from the other parts.

    The arguments are those of `make_basis`. Cells with identical counts are used once, since a
    copy among the other parts would flatter the basis.
    """
    counts = read_counts(counts)
    kinds, random = _kinds(counts, labels, types), np.random.default_rng(seed)
    folds, n_types = checks.whole_number("folds", folds, least=2), len(kinds.categories)
    codes, probe = kinds.codes.astype(int), 1 + random.random(len(counts.genes))
    marks = np.concatenate([block @ probe for _, block in counts.blocks()])
    codes[marks == 0] = -1
    repeats = (codes >= 0) & pd.Series(marks).where(codes >= 0).duplicated().to_numpy()
    codes[repeats] = -1
    _require_enough(np.bincount(codes[codes >= 0], minlength=n_types), kinds.categories)

    order = random.permutation(len(codes))
    fold = np.empty(len(codes), dtype=int)
    fold[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(codes)) % folds
    sums = _sums(counts, np.where(codes < 0, -1, fold * n_types + codes), folds * n_types)
    sums = sums.reshape(folds, n_types, -1)
    scores = np.full((len(codes), n_types), np.nan)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # make_basis gives them
        for held in range(folds):
            basis = _profiles(counts, np.delete(sums, held, axis=0).sum(axis=0), kinds.categories)
            own = (fold == held) & (codes >= 0)
            scores[own] = score(counts, basis).to_numpy()[own]
    used = ~np.isnan(scores[:, 0])
    cells, names = counts.cells.index[used].rename("cell"), list(kinds.categories)
    given = pd.Series(kinds.categories[codes[used]], cells, name="label")
    return Separation(pd.DataFrame(scores[used], cells, names), given, int(repeats.sum()))


def _kinds(counts: Counts, labels: Any, types: Any) -> pd.Categorical:
    given = counts.annotation("labels", labels).astype(object)
    names = given.map(lambda label: str(label).strip() or None, na_action="ignore")
    sizes = names.value_counts().sort_index()
    chosen = list(sizes.index) if types is None else [str(x) for x in checks.name_list(types)]
    checks.require_known("type", chosen, sizes.index)
    if len(set(chosen)) < max(len(chosen), 2):
        raise ValueError(f"a basis needs two or more different types, but the cells have {chosen}")
    _require_enough(sizes[chosen].to_numpy(), chosen)
    return pd.Categorical(names.where(names.isin(chosen)), chosen)


def _require_enough(sizes: np.ndarray, types: Any) -> None:
    for k in np.flatnonzero(sizes < MIN_CELLS):
        raise ValueError(
            f"{types[k]!r} has {sizes[k]} distinct cell(s), and a profile needs {MIN_CELLS}; leave "
            "it out by naming the types to keep (types=, or --type)"
        )


def _sums(counts: Counts, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Groups × genes, of each cell's counts over its depth. Group -1 is left out."""
    sums, largest, whole = np.zeros((n_groups, len(counts.genes))), 0.0, True
    for cells, block in counts.blocks():
        depths = block @ np.ones(block.shape[1])
        used = np.flatnonzero((groups[cells] >= 0) & (depths > 0))
        entries = 1 / depths[used], (groups[cells][used], used)
        sums += (sparse.csr_array(entries, (n_groups, len(depths))) @ block).toarray()
        largest = max(largest, block.data.max(initial=0))
        whole = whole and np.array_equal(block.data, np.round(block.data))
    if not whole and largest < _LOG_SCALE:
        raise ValueError(
            f"{counts.source} has fractions and nothing above {largest:.3g}, as logarithms do. A "
            "basis needs raw counts; in an AnnData they may be in a layer (layer=, or --layer)"
        )
    return sums


def _profiles(counts: Counts, sums: np.ndarray, types: pd.Index) -> pd.DataFrame:
    for k in np.flatnonzero(~sums.any(axis=1)):
        raise ValueError(f"every cell of {types[k]!r} is empty")
    # Rounding keeps ties as they are, whatever the order in which cells were added.
    shares = (sums / sums.sum(axis=1, keepdims=True)).astype(np.float32)
    basis = pd.DataFrame(z_scores(shares.T), counts.genes.rename("gene"), list(types))
    if (repeated := counts.genes.duplicated(keep=False)).any():
        warnings.warn(
            f"{repeated.sum()} genes of {counts.source} share their names, such as "
            f"{counts.genes[repeated][0]!r}, and are left out of the basis",
            stacklevel=3,
        )
    basis = basis[~(repeated | dates_among(counts.genes))]  # read_counts has told of the dates
    checked_basis(basis, None, simulated=False)
    return basis
