"""The census of signed three-gene subcircuits, by products of matrices and not one by one."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import pandas as pd

from tissue.agrn.entries import nonzero_entries
from tissue.agrn.findings import Finding
from tissue.agrn.regulator import AGRN

MAX_REGULATORS = 4000
# A circuit of genes a, b and c is a number in base 3, with a digit for each of these edges:
# 0 for none, 1 for activation and 2 for repression.
_EDGES = ((0, 1), (1, 0), (1, 2), (2, 1), (2, 0), (0, 2))
_SHAPE = (3,) * len(_EDGES)
_DIGITS = np.array(list(np.ndindex(_SHAPE)))
ACTIVATES, REPRESSES = "→", "⊣"


@dataclass(frozen=True, eq=False)
class MotifCensus(Finding):
    """`table` has ``count`` and ``share`` by motif, such as ``"a→b a⊣c"``, the commonest first."""

    table: pd.DataFrame
    _chart = "motifs"


def motif_census(agrn: AGRN, *, number: int = 0) -> MotifCensus:
    """Count all connected sets of three entries of a matrix, by the signs of the edges among them.

    Sets that differ only in the order of their genes are one motif. A gene's effect on itself is
    left out. The time grows with the cube of the number of regulators, which are the columns that
    are not all zero, and the limit is 4,000 of them.
    """
    matrix = nonzero_entries(agrn, number)
    regulates = np.diff(matrix.indptr) > 0
    if regulates.sum() > MAX_REGULATORS:
        raise ValueError(
            f"the matrix has {regulates.sum():,} regulators, but the limit of a census is "
            f"{MAX_REGULATORS:,}; count a part of the lineage"
        )
    matrix.data = np.where(matrix.data > 0, 1, 2).astype(np.int8)
    signs = matrix[:, regulates].toarray().T  # regulator × target
    inner, outer = signs[:, regulates], signs[:, ~regulates]
    pairs = 3 * inner + inner.T  # the digits of i → j and j → i
    np.fill_diagonal(pairs, -1)

    orders = _reorderings()
    motifs = orders.min(axis=0)
    counts = _among_regulators(pairs, orders)
    np.add.at(counts, motifs, _with_targets(pairs, outer).ravel())
    connected = _DIGITS.reshape(-1, 3, 2).any(axis=2).sum(axis=1) >= 2
    found = np.flatnonzero(connected & (counts > 0))
    count = pd.Series(np.rint(counts[found]), [_name(orders[:, x]) for x in found], dtype=np.int64)
    count = count.sort_values(ascending=False, kind="stable").rename_axis("motif")
    return MotifCensus(pd.DataFrame({"count": count, "share": count / count.sum()}))


def _reorderings() -> np.ndarray:
    """The six orders of three genes × circuits: what each circuit becomes."""
    moves = [[_EDGES.index((x[u], x[v])) for u, v in _EDGES] for x in permutations(range(3))]
    return np.array([np.ravel_multi_index(tuple(_DIGITS[:, x].T), _SHAPE) for x in moves])


def _among_regulators(pairs: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Triples of regulators, at the lowest number of each motif."""
    counts, kinds = np.zeros((9, 9, 9)), np.unique(pairs[pairs >= 0])
    lowest = (orders.min(axis=0) == orders[0]).reshape(counts.shape)
    for ab, bc in product(kinds, repeat=2):
        if lowest[ab, bc].any():
            counts[ab, bc] = _closed(pairs == ab, pairs == bc, pairs) * lowest[ab, bc]
    return counts.ravel() / (orders == orders[0]).sum(axis=0)  # once for each of its symmetries


def _with_targets(pairs: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Triples with one or two genes that regulate nothing. Each is met in two orders."""
    counts = np.zeros((9, 9, 9))
    sizes = [(outer == sign).sum(axis=1) for sign in range(3)]
    for x, y in product(range(3), repeat=2):
        counts[3 * x, y] += _closed(outer == x, (outer == y).T, pairs) / 2  # b is the target
        counts[3 * x, 0, y] += sizes[x] @ (sizes[y] - (x == y)) / 2  # b and c are
    return counts


def _closed(ab: np.ndarray, bc: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The number of walks from a through b to c, for each kind of pair that c and a are."""
    exact = np.float32 if len(bc) < 2**24 else np.float64
    walks = ab.astype(exact) @ bc.astype(exact)
    return np.bincount(pairs.T.ravel() + 1, walks.ravel(), minlength=10)[1:]


def _name(circuits: np.ndarray) -> str:
    """Of the ways to write a motif, the first in the alphabet."""
    return min(
        " ".join(
            f"{'abc'[u]}{ACTIVATES if sign == 1 else REPRESSES}{'abc'[v]}"
            for (u, v), sign in sorted(zip(_EDGES, _DIGITS[circuit], strict=True))
            if sign
        )
        for circuit in circuits
    )
