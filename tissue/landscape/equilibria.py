"""The fixed points of a potential: where they are, their kinds, and their names."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.landscape.potentials import Potential, potential_of
from tissue.landscape.regulator import Landscape

PotentialLike = str | Potential | Landscape
REACH = 2.0  # the search window, in widths and heights of the fates' triangle from its middle
ROLES = ("progenitor", "first fate", "second fate")
SLOPES = (("x",), ("y",))
CURVATURES = (("x", "x"), ("x", "y"), ("y", "y"))
_SAME, _FLAT, _LEAD = 2e-5, 1e-7, 0.3


class Terrain:
    """A potential at given signals, in units in which the fates' triangle and V are of size 1.

    Tolerances then mean the same for any potential.
    """

    def __init__(self, source: PotentialLike, signals: Mapping[str, Any] | None) -> None:
        if isinstance(source, Landscape) and source.potential is None:
            raise ValueError("plain retrieval has no potential; give the landscape a decision")
        self.source = source
        self.potential = potential = potential_of(source)
        self.names = tuple(source.variables) if isinstance(source, Landscape) else ROLES
        self.between = "other" if "intermediate" in self.names else "intermediate"
        self.signals = _signal_values(potential, signals)
        positions = np.asarray(potential.positions, dtype=float)
        self.span = np.ptp(positions, axis=1)
        self.middle = positions.min(axis=1) + self.span / 2
        self.corners = self.scaled(positions.T)
        self.height = 1.0
        second = np.abs(self.derivatives(*CURVATURES)(*np.meshgrid(*[_ticks(8, 0.5)] * 2)))
        usable = second[np.isfinite(second) & (second > 0)]
        if not usable.size:
            raise ValueError(
                f"{potential.name} is flat or not finite between its fates; "
                "check the signals, and the positions given to ts.potential"
            )
        self.height = float(usable.mean())

    def unscaled(self, points: np.ndarray) -> np.ndarray:
        return self.middle + self.span * points

    def scaled(self, points: np.ndarray) -> np.ndarray:
        return (points - self.middle) / self.span

    def derivatives(self, *orders: tuple[str, ...]) -> Callable[..., np.ndarray]:
        """A function of scaled x and y, and of any signals that differ, to orders × points."""
        function = self.potential.compiled(*orders)
        (width, depth), (x0, y0) = self.span, self.middle
        units = [width ** k.count("x") * depth ** k.count("y") / self.height for k in orders]

        def evaluate(x: Any, y: Any, changed: Mapping[str, Any] | None = None) -> np.ndarray:
            signals = self.signals | dict(changed or {})
            with np.errstate(all="ignore"):
                values = function(x0 + width * x, y0 + depth * y, *signals.values())
            result = np.empty((len(orders), *np.shape(x)))
            for row, (value, unit) in enumerate(zip(values, units, strict=True)):
                result[row] = value * unit
            return result

        return evaluate

    @property
    def metric(self) -> np.ndarray:
        """What turns scaled slopes into the direction of steepest ascent in X and Y."""
        return (self.span.min() / self.span) ** 2

    def search(self, changed: Sequence[Mapping[str, Any]], seeds: int) -> list[np.ndarray]:
        """For each change of signals, scaled fixed points × (x, y)."""
        slopes = self.derivatives(*SLOPES, *CURVATURES)
        ticks = np.sinh(_ticks(seeds, 2.0)) * REACH / np.sinh(2.0)  # densest among the fates
        x, y = (np.tile(each.ravel(), (len(changed), 1)) for each in np.meshgrid(ticks, ticks))
        signals = {name: np.array([[each[name]] for each in changed]) for name in changed[0]}
        found = zeros(lambda x, y: slopes(x, y, signals)[[0, 1, 2, 3, 3, 4]], x, y)
        return [distinct(each[np.abs(each).max(axis=1) <= REACH]) for each in found]

    def kinds(self, points: np.ndarray, changed: Mapping[str, Any] | None = None) -> np.ndarray:
        xx, xy, yy = self.derivatives(*CURVATURES)(*points.T, changed)
        mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        flat = np.abs(np.abs(mean) - spread) < _FLAT
        cases = [flat, mean > spread, mean < -spread]
        return np.select(cases, ["degenerate", "attractor", "repeller"], "saddle")

    def attractor_names(self, points: np.ndarray) -> list[str]:
        """Each fate names the attractor that has most of it, if it clearly leads there."""
        if not len(points):
            return []
        to_shares = np.linalg.inv(np.column_stack([self.corners, np.ones(3)]))
        shares = np.column_stack([points, np.ones(len(points))]) @ to_shares
        leads = np.diff(np.sort(shares, axis=1))[:, -1]
        names = [self.between] * len(points)
        for fate, name in enumerate(self.names):
            own = np.where((shares.argmax(axis=1) == fate) & (leads > _LEAD), shares[:, fate], 0)
            if own.any():
                names[own.argmax()] = name
        return names

    def fixed_points(self) -> pd.DataFrame:
        points = self.search([{}], seeds=48)[0]
        points = points[np.lexsort((points[:, 0], -points[:, 1].round(6)))]
        kinds = self.kinds(points)
        names, stable = kinds.astype(object), kinds == "attractor"
        names[stable] = self.attractor_names(points[stable])
        x, y = self.unscaled(points).T
        xx, xy, yy = (self.potential.derivative(*k)(x, y, **self.signals) for k in CURVATURES)
        rates = np.linalg.eigvalsh(-np.array([[xx, xy], [xy, yy]]).transpose(2, 0, 1))
        columns = {"kind": kinds, "x": x, "y": y, "V": self.potential(x, y, **self.signals)}
        columns |= {"rate_1": rates[:, 1], "rate_2": rates[:, 0]}
        table = pd.DataFrame(columns, pd.Index(_numbered(names), name="point", dtype=object))
        return table.iloc[np.argsort(~stable, kind="stable")]


def fixed_points(potential: PotentialLike, /, **signals: float) -> pd.DataFrame:
    """The points at which a potential is level, at given signals.

    The search covers four times the width and the height of the triangle of the three fates.

    Parameters
    ----------
    potential
        A built-in name, a `Potential`, or a `Landscape`, whose fates then name the attractors.

    Returns
    -------
    DataFrame
        A row per point, attractors first: its ``kind`` (``"attractor"``, ``"saddle"``,
        ``"repeller"``, or ``"degenerate"`` on a bifurcation), ``x``, ``y``, ``V``, and the two
        eigenvalues of the descent, ``rate_1`` ≥ ``rate_2``.

    >>> fixed_points("double_cusp", f=0, k=0.15).index.tolist()
    ['progenitor', 'first fate', 'second fate', 'saddle 1', 'saddle 2']
    """
    return Terrain(potential, signals).fixed_points()


def _signal_values(potential: Potential, given: Mapping[str, Any] | None) -> dict[str, Any]:
    """A number for each of the potential's signals, in its order."""
    if not isinstance(given, Mapping | None):
        raise TypeError(f"signals must map names to numbers, not be {given!r}")
    values = zip(potential.signals, potential.in_order(given or {}), strict=True)
    # NumPy's floats give NaN or infinity where Python's would raise.
    return {name: np.float64(checks.number(f"signal {name!r}", x)) for name, x in values}


def zeros(field: Callable[..., np.ndarray], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Newton's method from many starts at once: starts × (x, y), with NaN where it fails.

    `field` gives u, v, ∂u/∂x, ∂u/∂y, ∂v/∂x and ∂v/∂y.
    """
    with np.errstate(all="ignore"):
        for _ in range(60):  # at a degenerate point, a step takes off only a third of the error
            u, v, ux, uy, vx, vy = field(x, y)
            step = np.array([vy * u - uy * v, ux * v - vx * u]) / (ux * vy - uy * vx)
            size = np.abs(step).max(axis=0)
            dx, dy = np.where(size < 1e-14, 0, step / np.maximum(4 * size, 1))
            x, y = x - dx, y - dy
    return np.where((size < _SAME / 10)[..., None], np.stack([x, y], axis=-1), np.nan)


def distinct(points: np.ndarray) -> np.ndarray:
    """One of each cluster of points, without NaN."""
    points, kept = points[np.isfinite(points).all(axis=1)], []
    while len(points):
        kept.append(points[0])
        points = points[np.abs(points - points[0]).max(axis=1) > _SAME]
    return np.reshape(kept, (-1, 2))


def _ticks(count: int, reach: float) -> np.ndarray:
    return np.linspace(-reach, reach, count)


def _numbered(names: np.ndarray) -> list[str]:
    """Names that occur more than once are counted off."""
    each = list(names)
    return [f"{x} {each[: k + 1].count(x)}" if each.count(x) > 1 else x for k, x in enumerate(each)]
