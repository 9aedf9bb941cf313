"""Sparse logistic regression of one gene on a few others, averaged over sets of them."""

import numpy as np

from tissue.engine.compiling import cached, inline
from tissue.inference.single import FAST, F, exp, log

_PRIOR = 25.0  # the variance of a weight
_WORTH = 0.1  # of a cell, whose proteins are guessed and shared with others
_BEAM, _TRIED = 3, 6


def averaged(
    regressors: np.ndarray, targets: np.ndarray, genes: np.ndarray, largest: int
) -> tuple[np.ndarray, float]:
    """Regressors × `genes`: weights, averaged over the sets that a beam search visits.

    `regressors` is (ones, the stimulus, then each target's protein) × cells. The second result is
    the mean log evidence.
    """
    squares, toll = regressors**2, 0.75 * np.log(len(regressors) - 1)
    found = [
        _search(regressors, squares, targets[g], g + 2, _WORTH, toll, largest)
        for g in genes.tolist()
    ]
    return np.array([weights for weights, _ in found]).T, float(np.mean([x for _, x in found]))


@cached()
def _search(
    x: np.ndarray,
    squares: np.ndarray,
    y: np.ndarray,
    barred: int,
    worth: float,
    toll: float,
    largest: int,
) -> tuple[np.ndarray, float]:
    n_rows = len(x)
    most = 1 + n_rows + _BEAM * _TRIED * largest
    sets, weights = np.zeros((most, largest + 1), np.int64), np.zeros((most, largest + 1))
    evidence, work = np.empty(most), np.empty((4, len(y)), F)
    evidence[0] = best = _newton(x, y, sets[0, :1], weights[0, :1], worth, work)
    first, count = 0, 1
    for size in range(2, largest + 2):
        beam, first = first + np.argsort(-evidence[first:count])[:_BEAM], count
        for base in beam:
            own = sets[base, : size - 1]
            gains = _promise(x, squares, y, own, weights[base, : size - 1], worth, work)
            gains[barred] = -1.0
            for row in own:
                gains[row] = -1.0
            for row in np.argsort(-gains)[: _TRIED * (3 if size == 2 else 1)]:
                if gains[row] < 0 or _is_among(sets[first:count, :size], own, row):
                    continue
                for k in range(size - 1):
                    sets[count, k], weights[count, k] = own[k], weights[base, k]
                sets[count, size - 1] = row
                fit = _newton(x, y, sets[count, :size], weights[count, :size], worth, work)
                evidence[count] = fit - toll * (size - 1)
                count += 1
        if count == first or evidence[first:count].max() < best - 1:
            break
        best = max(best, evidence[first:count].max())
    mean, total = np.zeros(n_rows), 0.0
    for k in range(count):
        share = np.exp(evidence[k] - best)
        total += share
        for place in range(largest + 1):
            mean[sets[k, place]] += share * weights[k, place]
    return mean / total, best + np.log(total)


@inline
def _is_among(sets: np.ndarray, own: np.ndarray, row: int) -> bool:
    for k in range(len(sets)):
        shared = 0
        for each in sets[k]:
            shared += each == row
            for other in own:
                shared += each == other
        if shared == sets.shape[1]:
            return True
    return False


@inline
def _dot(a: np.ndarray, b: np.ndarray) -> F:
    total = F(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@cached(fastmath=FAST)
def _curve(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, w: np.ndarray, worth: float, work: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log posterior, its gradient, and the Cholesky factor of its curvature."""
    z, residual, spread, weighted = work[0], work[1], work[2], work[3]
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
    value, gradient, factor = worth * fit, np.empty(len(w)), np.zeros((len(w), len(w)))
    for j in range(len(rows)):
        row = x[rows[j]]
        value -= w[j] ** 2 / (2 * _PRIOR)
        gradient[j] = worth * _dot(row, residual) - w[j] / _PRIOR
        for i in range(len(y)):
            weighted[i] = spread[i] * row[i]
        for k in range(j + 1):
            rest = worth * _dot(weighted, x[rows[k]]) + (j == k) / _PRIOR
            for m in range(k):
                rest -= factor[j, m] * factor[k, m]
            factor[j, k] = np.sqrt(max(rest, 1 / _PRIOR)) if j == k else rest / factor[k, k]
    return float(value), gradient, factor


@inline
def _whiten(factor: np.ndarray, vector: np.ndarray) -> float:
    """Solve factor · x = vector in place, and return the square of its length."""
    square = 0.0
    for j in range(len(vector)):
        for k in range(j):
            vector[j] -= factor[j, k] * vector[k]
        vector[j] /= factor[j, j]
        square += vector[j] ** 2
    return square


@cached()
def _newton(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, w: np.ndarray, worth: float, work: np.ndarray
) -> float:
    """Move `w` to the mode, and return Laplace's evidence."""
    for _ in range(30):
        value, step, factor = _curve(x, y, rows, w, worth, work)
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


@cached(fastmath=FAST)
def _promise(
    x: np.ndarray,
    squares: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    w: np.ndarray,
    worth: float,
    work: np.ndarray,
) -> np.ndarray:
    """What one Newton step would gain from each further row: the score test."""
    factor = _curve(x, y, rows, w, worth, work)[2]
    weighted = np.empty((len(rows), len(y)), F)
    for k in range(len(rows)):
        for i in range(len(y)):
            weighted[k, i] = work[2, i] * x[rows[k], i]
    gains, shared = np.empty(len(x)), np.empty(len(rows))
    for row in range(len(x)):
        for k in range(len(rows)):
            shared[k] = worth * _dot(x[row], weighted[k])
        own = worth * _dot(squares[row], work[2]) - _whiten(factor, shared)
        gains[row] = (worth * _dot(x[row], work[1])) ** 2 / (max(own, 0.0) + 1 / _PRIOR)
    return gains
