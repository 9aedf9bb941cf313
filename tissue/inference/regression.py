"""Sparse logistic regression of one gene on a few others, averaged over sets of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from tissue.engine.compiling import cached, inline
from tissue.inference.single import FAST, F, exp, log

_PRIOR = 25.0  # the variance of a weight
_WORTH = 0.1  # of a cell, whose proteins are guessed and shared with others
_BEAM, _TRIED = 3, 6
# The kernels allocate nothing and call no array function of NumPy: those are slow to compile.
_helper: Callable[[Any], Any] = register_jitable(_nrt=False, fastmath=FAST, error_model="numpy")


class _Scratch(NamedTuple):
    work: np.ndarray  # (logits, residuals, spreads, then a row for each member of a set) × cells
    gradient: np.ndarray
    factor: np.ndarray
    gains: np.ndarray  # by regressor
    ranks: np.ndarray  # by set


def averaged(
    regressors: np.ndarray,
    targets: np.ndarray,
    genes: np.ndarray,
    largest: int,
    check: Callable[[], None] = lambda: None,
) -> tuple[np.ndarray, float]:
    """Regressors × `genes`: weights, averaged over the sets that a beam search visits.

    `regressors` is (ones, the stimulus, then each target's protein) × cells. The second result is
    the mean log evidence. `check` is called before each gene, and may raise to stop the work.
    """
    (n_rows, n_cells), width = regressors.shape, largest + 1
    squares, toll, most = regressors**2, 0.75 * np.log(n_rows - 1), 1 + _BEAM * _TRIED * largest
    shapes = [(width,), (width, width), (n_rows,), (most,)]
    scratch = _Scratch(np.empty((3 + width, n_cells), F), *(np.empty(x) for x in shapes))
    means, totals = [], []
    for g in genes.tolist():
        check()
        sets, weights = np.zeros((most, width), np.int64), np.zeros((most, width))
        evidence = np.full(most, -np.inf)
        _search(regressors, squares, targets[g], g + 2, toll, sets, weights, evidence, scratch)
        shares = np.exp(evidence - evidence.max())
        weights *= shares[:, None] / shares.sum()
        means.append(np.bincount(sets.ravel(), weights.ravel(), n_rows))
        totals.append(evidence.max() + np.log(shares.sum()))
    return np.transpose(means), float(np.mean(totals))


@cached(_nrt=False)
def _search(
    x: np.ndarray,
    squares: np.ndarray,
    y: np.ndarray,
    barred: int,
    toll: float,
    sets: np.ndarray,
    weights: np.ndarray,
    evidence: np.ndarray,
    scratch: _Scratch,
) -> None:
    """Fill in `sets` of rows of `x`, from small to large, with their `weights` and `evidence`."""
    gains, ranks = scratch.gains, scratch.ranks
    evidence[0] = ranks[0] = best = _newton(x, y, sets[0][:1], weights[0][:1], scratch)
    smaller, count = 0, 1
    for size in range(2, sets.shape[1] + 1):
        first, top = count, -np.inf
        for _ in range(_BEAM):
            base = _take_largest(ranks[smaller:first])
            if base < 0:
                break
            own, start = sets[smaller + base][: size - 1], weights[smaller + base][: size - 1]
            _promise(x, squares, y, own, start, scratch)
            gains[barred] = -np.inf
            for row in own:
                gains[row] = -np.inf
            for _ in range(_TRIED * (_BEAM if size == 2 else 1)):
                row = _take_largest(gains)
                if row < 0 or _is_among(sets[first:count], own, row):
                    continue
                for k in range(size - 1):
                    sets[count, k], weights[count, k] = own[k], start[k]
                sets[count, size - 1] = row
                fit = _newton(x, y, sets[count][:size], weights[count][:size], scratch)
                evidence[count] = ranks[count] = fit = fit - toll * (size - 1)
                top, count = fit if fit > top else top, count + 1
        if top < best - 1:
            break
        smaller, best = first, top if top > best else best


@inline
def _take_largest(values: np.ndarray) -> int:
    """The place of the largest value, which is struck out; -1 once all are."""
    place, largest = -1, -np.inf
    for k in range(len(values)):
        if values[k] > largest:
            place, largest = k, values[k]
    if place >= 0:
        values[place] = -np.inf
    return place


@inline
def _is_among(sets: np.ndarray, own: np.ndarray, row: int) -> bool:
    for k in range(len(sets)):
        shared = 0
        for each in sets[k][: len(own) + 1]:
            shared += each == row
            for other in own:
                shared += each == other
        if shared > len(own):
            return True
    return False


@inline
def _dot(a: np.ndarray, b: np.ndarray) -> F:
    total = F(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_helper
def _curve(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, w: np.ndarray, scratch: _Scratch
) -> float:
    """The log posterior. Sets its `gradient`, and the Cholesky `factor` of its curvature."""
    work, gradient, factor = scratch.work, scratch.gradient, scratch.factor
    z, residual, spread = work[0], work[1], work[2]
    for i in range(len(y)):
        z[i] = w[0]
    for k in range(1, len(rows)):
        row, weight = x[rows[k]], F(w[k])
        for i in range(len(y)):
            z[i] += weight * row[i]
    fit = F(0)
    for i in range(len(y)):
        odds = F(1) + exp(z[i])
        off = F(1) / odds
        fit += y[i] * z[i] - log(odds)
        residual[i], spread[i] = y[i] - F(1) + off, off * (F(1) - off)
    value = _WORTH * fit
    for j in range(len(rows)):
        row, weighted = x[rows[j]], work[3 + j]
        value -= w[j] * w[j] / (2 * _PRIOR)
        gradient[j] = _WORTH * _dot(row, residual) - w[j] / _PRIOR
        for i in range(len(y)):
            weighted[i] = spread[i] * row[i]
        for k in range(j + 1):
            rest = _WORTH * _dot(weighted, x[rows[k]]) + (j == k) / _PRIOR
            for m in range(k):
                rest -= factor[j, m] * factor[k, m]
            factor[j, k] = np.sqrt(max(rest, 1 / _PRIOR)) if j == k else rest / factor[k, k]
    return float(value)


@inline
def _whiten(factor: np.ndarray, vector: np.ndarray) -> float:
    """Solve factor · x = vector in place, and return the square of its length."""
    square = 0.0
    for j in range(len(vector)):
        for k in range(j):
            vector[j] -= factor[j, k] * vector[k]
        vector[j] /= factor[j, j]
        square += vector[j] * vector[j]
    return square


@_helper
def _newton(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, w: np.ndarray, scratch: _Scratch
) -> float:
    """Move `w` to the mode, and return Laplace's evidence."""
    step, factor = scratch.gradient[: len(w)], scratch.factor
    for _ in range(30):
        value = _curve(x, y, rows, w, scratch)
        gain = 0.5 * _whiten(factor, step)
        longest = 0.0
        for j in range(len(w) - 1, -1, -1):
            for k in range(j + 1, len(w)):
                step[j] -= factor[k, j] * step[k]
            step[j] /= factor[j, j]
            longest = max(longest, abs(step[j]))
        for j in range(len(w)):
            w[j] += step[j] * min(1.0, 4 / (longest + 1e-9))
        if gain < 0.05:
            break
    for j in range(len(w)):
        value -= np.log(np.sqrt(_PRIOR) * factor[j, j])
    return value + gain


@_helper
def _promise(
    x: np.ndarray,
    squares: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    w: np.ndarray,
    scratch: _Scratch,
) -> None:
    """Set `gains` to what one Newton step would gain from each further row: the score test."""
    _curve(x, y, rows, w, scratch)
    work, shared = scratch.work, scratch.gradient[: len(rows)]
    for row in range(len(x)):
        for k in range(len(rows)):
            shared[k] = _WORTH * _dot(x[row], work[3 + k])
        own = _WORTH * _dot(squares[row], work[2]) - _whiten(scratch.factor, shared)
        score = _WORTH * _dot(x[row], work[1])
        scratch.gains[row] = score * score / ((own if own > 0 else 0.0) + 1 / _PRIOR)
