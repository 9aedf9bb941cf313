"""Following the curves on which n equations hold in n + 1 unknowns (pseudo-arclength).

The unknowns are of size 1, and the last two are signals that run from 0 to 1.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

_LONGEST, _SHORTEST, _TURN = 0.015, 1e-8, np.cos(0.08)
_TOLERANCE, _MAX_STEPS = 1e-10, 20_000


class Equations(Protocol):
    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points × residuals, and points × residuals × unknowns."""

    def allows(self, points: np.ndarray) -> np.ndarray:
        """Whether each solution is of the kind that is wanted."""


class Curve(NamedTuple):
    points: np.ndarray
    tangents: np.ndarray


def curves(equations: Equations, guesses: np.ndarray) -> list[Curve]:
    """Every curve that a guess leads to, once."""
    seeds, found = solutions(equations, guesses), []
    while len(seeds):
        curve = _through(equations, seeds[0])
        if len(curve.points) > 1:
            found.append(curve)
        gaps = np.array([np.linalg.norm(seeds - x, axis=1) for x in curve.points]).min(axis=0)
        seeds = seeds[gaps > _LONGEST]
    return found


def solutions(equations: Equations, guesses: np.ndarray) -> np.ndarray:
    """Those that the guesses lead to, and that are allowed and within the signals' ranges."""
    points = corrected(equations, guesses, 30)
    return points[_valid(equations, points)]


def corrected(equations: Equations, guesses: np.ndarray, iterations: int = 8) -> np.ndarray:
    """The solution nearest to each guess, or NaN."""
    points, active = guesses.copy(), np.arange(len(guesses))
    result = np.full_like(points, np.nan)
    for _ in range(iterations):
        with np.errstate(all="ignore"):
            residuals, jacobians = equations(points)
        errors = np.abs(residuals).max(axis=1)
        done = errors < _TOLERANCE
        result[active[done]] = points[done]
        going = ~done & np.isfinite(errors) & (np.abs(jacobians).max(axis=(1, 2)) < 1e50)
        if not going.any():
            break
        steps = _shortest(jacobians[going], residuals[going, :, None])[..., 0]
        steps /= np.maximum(4 * np.linalg.norm(steps, axis=1, keepdims=True), 1)
        points, active = points[going] - steps, active[going]
    return result


def tangent(equations: Equations, point: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The curve's direction at a point, on the side of `near`."""
    along = _projector(equations, point) @ near
    return along / np.linalg.norm(along)


def _shortest(jacobians: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Least-norm solutions. The ridge carries them along pitchforks, where a row vanishes."""
    transposed = jacobians.swapaxes(-1, -2)
    gram = jacobians @ transposed
    ridge = 1e-14 * np.maximum(gram.max(axis=(-1, -2), keepdims=True), 1e-16)
    return transposed @ np.linalg.solve(gram + ridge * np.eye(gram.shape[-1]), targets)


def _projector(equations: Equations, point: np.ndarray) -> np.ndarray:
    jacobian = equations(point[None])[1][0]
    return np.eye(len(point)) - _shortest(jacobian, jacobian)


def _valid(equations: Equations, points: np.ndarray) -> np.ndarray:
    inside = (np.abs(points[:, -2:] - 0.5) <= 0.5 + _TOLERANCE).all(axis=1)
    if inside.any():
        inside[inside] = equations.allows(points[inside])
    return inside


def _through(equations: Equations, seed: np.ndarray) -> Curve:
    projector = _projector(equations, seed)
    # On a pitchfork a second direction is free, but it does not move the signals.
    weights = np.r_[np.full(len(seed) - 2, 1e-6), 1, 1]
    way = tangent(equations, seed, projector[np.argmax(np.diag(projector) * weights)])
    ahead, closed = _follow(equations, seed, way)
    if closed:
        return ahead
    behind, _ = _follow(equations, seed, -way)
    return Curve(
        np.r_[behind.points[:0:-1], ahead.points], np.r_[-behind.tangents[:0:-1], ahead.tangents]
    )


def _follow(equations: Equations, seed: np.ndarray, way: np.ndarray) -> tuple[Curve, bool]:
    """One way from a seed, and whether it came back. Halving the step finds where it ends."""
    points, tangents, step, growth, closed = [seed], [way], _LONGEST / 2, 1.0, False
    while step > _SHORTEST and not closed:
        if len(points) > _MAX_STEPS:
            raise ValueError("a bifurcation curve does not end; give narrower ranges of signals")
        guess = points[-1] + step * tangents[-1]
        point = corrected(equations, guess[None])[0]
        good = np.linalg.norm(point - guess) < step / 4 and _valid(equations, point[None])[0]
        if not good or (ahead := tangent(equations, point, tangents[-1])) @ tangents[-1] < _TURN:
            step, growth = step / 2, 0.5
            continue
        passed = (points[-1] - seed) @ way < 0 <= (point - seed) @ way
        closed = bool(passed and np.linalg.norm(point - seed) < 1.5 * step)
        points.append(seed if closed else point)
        tangents.append(way if closed else ahead)
        growth = min(growth + 0.5, 1.5)
        step = min(step * growth, _LONGEST)
    return Curve(np.array(points), np.array(tangents)), closed
