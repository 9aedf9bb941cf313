"""What small differences between cells do, near a steady state."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from tissue import checks
from tissue.lattice import Lattice
from tissue.reach import DIRECT, widened
from tissue.simulation import Tissue
from tissue.stability import spectra
from tissue.stability.probe import Wiring
from tissue.stability.spectra import Spectrum, rightmost
from tissue.stability.steady import Steady, together

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

Near: TypeAlias = Mapping[str, float] | pd.Series | None
_NEUTRAL = 1e-8  # a rate this small, beside the rule's slopes, cannot be told from 0


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """What `analyze` finds. Print it for a summary.

    Attributes
    ----------
    kind
        What grows fastest: ``"pattern"``, in which cells move apart; ``"uniform"``, in which all
        leave the state together; ``"oscillating"``; or ``"stable"`` if nothing grows.
    rate, period
        The fastest mode grows as exp(rate · t). Its period is infinite unless it oscillates.
    mode
        Cells × variables: its shape, with 1 as the largest entry.
    in_step
        Whether it moves all cells the same way.
    state
        Cells × variables: the steady state.
    is_uniform
        False if cells differ too much for a uniform state, so that `state` is the nearest one.
    is_steady
        False if none was found nearby either. `state` is then that of the average cell, and the
        rates are estimates.
    n_states
        How many uniform states there are to choose from.
    modes
        The ``graph_eigenvalue``, ``rate`` and ``period`` of modes, fastest first.
    dispersion
        The rate by graph eigenvalue, as a curve; None if no single curve holds for all cells.
    """

    kind: str
    rate: float
    period: float
    mode: pd.DataFrame
    in_step: bool
    state: pd.DataFrame
    is_uniform: bool
    is_steady: bool
    n_states: int
    modes: pd.DataFrame
    dispersion: pd.Series | None
    lattice: Lattice

    @property
    def patterns(self) -> bool:
        """Whether the fastest mode grows, and makes cells differ."""
        return self.kind != "stable" and not self.in_step

    @property
    def verdict(self) -> str:
        """One line that says what will happen."""
        if self.kind == "stable" and not self.is_uniform:
            return f"No mode grows (rate {self.rate:.6g}), but uneven cells may impose a pattern"
        if self.kind == "stable":
            return f"Stable: no mode grows, and the slowest to fade has rate {self.rate:.6g}"
        if self.kind == "oscillating":
            how = "in step" if self.in_step else "out of step"
            return f"Oscillating: {how}, with period {self.period:.4g}, at rate {self.rate:.6g}"
        if self.kind == "uniform":
            return f"Uniform: all cells leave this state together, at rate {self.rate:.6g}"
        return f"Pattern: differences between cells grow at rate {self.rate:.6g}"

    def __repr__(self) -> str:
        levels = ", ".join(f"{name} = {x:.6g}" for name, x in self.state.iloc[0].items())
        if self.is_uniform:
            state = f"Uniform state: {levels}"
        elif self.is_steady:
            spans = (f"{name} {x.min():.4g} to {x.max():.4g}" for name, x in self.state.items())
            state = f"No uniform state, as cells differ. Nearest steady state: {', '.join(spans)}"
        else:
            state = (
                "No uniform state, as cells differ, and no steady state found nearby. "
                f"This is an estimate, from the average cell's: {levels}"
            )
        choice = f" (one of {self.n_states}; choose with near=)" if self.n_states > 1 else ""
        return f"{self.verdict}\n{state}{choice}"

    def plot(
        self,
        path: str | Path | None = None,
        *,
        figure: Figure | SubFigure | None = None,
        title: str | None = None,
        overwrite: bool = False,
    ) -> Figure:
        """Draw the growth rates, and the fastest mode. Options are as in `render.snapshot`."""
        from tissue.stability.picture import draw

        return draw(self, path, figure, title, overwrite)


def analyze(tissue: Tissue, *, near: Near = None, time: float | None = None) -> Stability:
    """The uniform state of a tissue, and how fast small departures from it grow.

    The tissue is not changed, and its noise plays no part.

    Parameters
    ----------
    near
        Levels by gene: of several uniform states, the nearest is taken. By default it is the
        nearest to the cells' mean levels, among any in which cells that stay alike would remain.
    time
        When to read schedules, which are then held; by default now.

    >>> import tissue as ts
    >>> rule = ts.library.collier
    >>> ts.stability.analyze(ts.Tissue(ts.lattice.ring(12), rule, signals=ts.library.signals(rule)))
    Pattern: differences between cells grow at rate 0.547144
    Uniform state: notch = 0.353772, delta = 0.0739893
    """
    with np.errstate(all="ignore"):  # searches pass through levels at which rules overflow
        problem = _Problem(tissue, near, time)
        return problem.report(*problem.chosen_state())


def uniform_states(tissue: Tissue, *, near: Near = None, time: float | None = None) -> pd.DataFrame:
    """States × variables: the uniform states that a search from many starts finds, in order.

    Negative levels are looked at if the cells' mean or `near` has one, or if nothing else is found.
    Where cells differ, these are the states of the average cell. The options are `analyze`'s.
    """
    with np.errstate(all="ignore"):
        problem = _Problem(tissue, near, time)
        states = problem.steady.of_average_cell(problem.near)
    return pd.DataFrame(sorted(states.tolist()), columns=problem.variables)


def critical(
    tissue: Tissue,
    parameter: str,
    *,
    between: tuple[float, float] | None = None,
    near: Near = None,
    time: float | None = None,
) -> float:
    """The value of a parameter at which the uniform state turns from stable to unstable, or back.

    The state is followed outward from the present value, and the first change is returned.

    Parameters
    ----------
    between
        A range to search from its low end instead. By default the search goes 1,000 times above
        and below the present value.
    near, time
        As in `analyze`.
    """
    with np.errstate(all="ignore"):
        problem = _Problem(tissue, near, time)
        values, regulator = problem.wiring.values, problem.wiring.regulator
        checks.require_known("parameter", [parameter], regulator.parameters)
        if np.ndim(values[parameter]):
            raise ValueError(f"{parameter!r} differs between cells; give all cells one value first")
        trials = _trials(parameter, float(values[parameter]), between)

        def excess(value: float, before: np.ndarray) -> tuple[float, np.ndarray]:
            values[parameter] = regulator.checked(parameter, value)
            state = problem.steady.of_average_cell(before, just_one=True)[0]
            return problem.excess(state), state

        start = trials[0]
        values[parameter] = regulator.checked(parameter, start)
        first, state = excess(start, problem.chosen_state()[0])
        ends = dict.fromkeys(
            (False, True), (start, state)
        )  # how far down and up the search has come
        lost: dict[bool, str] = {}
        for value in trials[1:]:
            last, state = ends[upward := value > start]
            if upward in lost:
                continue
            try:
                rate, following = excess(value, state)
            except ValueError as error:
                lost[upward] = f". At {value:.6g}: {error}"
                continue
            if (rate > 0) != (first > 0):
                accuracy = 1e-9 * abs(value - last)
                return brentq(lambda x, near: excess(x, near)[0], last, value, (state,), accuracy)
            ends[upward] = value, following
    raise ValueError(
        f"the state is {'unstable' if first > 0 else 'stable'} at every {parameter} tried, from "
        f"{ends[False][0]:.6g} to {ends[True][0]:.6g}; try another range, as between=(low, high), "
        f"or another parameter{''.join(lost.values())}"
    )


def _trials(parameter: str, present: float, between: Any) -> list[float]:
    """Values to try, in order."""
    if between is None:
        if not present:
            raise ValueError(f"{parameter!r} is 0, which gives no scale; give between=(low, high)")
        return [present * 1000 ** (k / 24) for k in sorted(range(-24, 25), key=abs)]
    if np.shape(between) != (2,):
        raise ValueError(f"between must be (low, high), not {between!r}")
    low = checks.number("the low end of between", between[0])
    high = checks.number("the high end of between", between[1], above=low)
    return (np.geomspace if low > 0 else np.linspace)(low, high, 49).tolist()


class _Linear(NamedTuple):
    """Levels and slopes of all cells or, with a spectrum, of one that stands for all."""

    levels: np.ndarray
    slopes: np.ndarray
    spectrum: Spectrum | None
    neutral: float  # the largest rate that counts as 0
    is_steady: bool


class _Problem:
    """One tissue's equations, and what is known of them whatever the parameters."""

    def __init__(self, tissue: Tissue, near: Near, time: float | None) -> None:
        self.wiring = wiring = Wiring(tissue, time)
        self.steady = Steady(wiring)
        self.variables = pd.Index(wiring.regulator.variables, name="gene")
        self._guided = near is not None
        if self._guided and not isinstance(near, Mapping | pd.Series):
            raise TypeError(f"near must map genes to levels, not be {near!r}")
        given: dict[str, float] = {} if near is None else dict(near)
        checks.require_known("gene", given, self.variables)
        self.near = checks.numbers("near", list((dict(tissue.state.mean()) | given).values()))
        self._given = self.variables.isin(given)

    def chosen_state(self) -> tuple[np.ndarray, int]:
        """A state of the average cell, and how many it has."""
        states = self.steady.of_average_cell(self.near)
        if self._guided:
            ranks = np.linalg.norm((states - self.near)[:, self._given], axis=1)
        else:
            slopes = self.steady.average_slopes(states)
            rates = np.linalg.eigvals(together(slopes, self.steady.gains)).real.max(axis=1)
            ranks = rates > _NEUTRAL * np.abs(slopes).max(axis=(1, 2))
        return states[ranks.argmin()], len(states)

    @cached_property
    def _spectrum(self) -> Spectrum | None:
        """Of the contacts, if all cuts share them. Each eigenvector is then a mode of its own."""
        wiring = self.wiring
        if len(set(wiring.routes)) > 1:
            return None
        reach, mean = wiring.routes[0] if wiring.routes else (DIRECT, True)
        weights = widened(wiring.lattice, reach).adjacency()
        if (weights != weights.T).nnz:
            return (
                Spectrum(wiring.matrix((reach, mean)), None)
                if weights.shape[0] <= spectra.DENSE
                else None
            )
        totals = weights.sum(axis=1)
        scales = np.sqrt(np.where(mean & (totals > 0), totals, 1.0))
        return Spectrum(wiring.matrix((reach, mean)), scales)

    def _linearized(self, state: np.ndarray) -> _Linear:
        separable = self.steady.cells_alike and self._spectrum is not None
        equations = self.steady.average if separable else self.steady.whole
        found = None if separable else self.steady.of_whole(state)
        levels = np.tile(state, (equations.n_cells, 1)) if found is None else found
        up, down = equations.probe.one_sided_slopes(equations.points(levels))
        sizes = np.abs(up).max(axis=2, keepdims=True) + 1e-3 * np.abs(up).max()
        if not (np.abs(up - down) <= 0.01 * sizes + 1e-6).all():
            where = ", ".join(f"{x} = {y:.6g}" for x, y in zip(self.variables, state, strict=True))
            raise ValueError(
                f"{self.wiring.regulator.name} or its signals have a corner or a jump at the "
                f"uniform state ({where}), as max, abs and thresholds make, so growth rates are "
                "not defined there. Run the tissue instead"
            )
        keep = slice(1 if separable else None)
        slopes = (up + down)[keep] / 2
        neutral = _NEUTRAL * np.abs(slopes[:, : len(state)]).max() + 1e-300
        spectrum = self._spectrum if separable else None
        return _Linear(levels[keep], slopes, spectrum, neutral, separable or found is not None)

    def _blocks(self, slopes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The Jacobian of the mode of each graph eigenvalue."""
        return together(slopes[0], np.repeat(values[:, None], len(self.wiring.cuts), axis=1))

    def _growth(self, slopes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.linalg.eigvals(self._blocks(slopes, values)).real.max(axis=1)

    def excess(self, state: np.ndarray) -> float:
        """Positive if the state is unstable. Near 0 it is the fastest growth rate."""
        _, slopes, spectrum, neutral, _ = self._linearized(state)
        if spectrum is None:
            return rightmost(self.steady.whole.jacobian(slopes))[0].real.max() - neutral
        growth: Callable[[np.ndarray], np.ndarray] = partial(self._growth, slopes)
        if not spectrum.complete and growth(spectrum.values).max() <= neutral:
            if (bound := growth(spectrum.span()).max()) < neutral:
                return bound - neutral
            spectrum.look_for_peak(growth)
        return growth(spectrum.values).max() - neutral

    def report(self, state: np.ndarray, n_states: int) -> Stability:
        levels, slopes, spectrum, neutral, is_steady = self._linearized(state)
        lattice, dispersion = self.wiring.lattice, None
        even = bool(np.allclose(levels, levels[0], 1e-8, 1e-12 * np.abs(levels).max()))
        if spectrum is None:
            places, exponents, mode = self._modes_of_whole(slopes)
        else:
            places, exponents, mode = self._modes_of_graph(spectrum, slopes, neutral)
            if not np.iscomplex(spectrum.values).any():
                span = pd.Index(spectrum.span(), name="graph_eigenvalue")
                dispersion = pd.Series(self._growth(slopes, span.to_numpy()), span, name="rate")
        rates = np.where(np.abs(exponents.real) > neutral, exponents.real, 0.0)
        turns = np.abs(exponents.imag)
        periods = 2 * np.pi / np.where(turns > neutral, turns, 0.0)
        mode = mode / mode.flat[np.abs(mode).argmax()]
        leading = mode[:, np.abs(mode).max(axis=0).argmax()]
        in_step = bool(abs(leading.sum()) > 0.99 * np.abs(leading).sum())
        kind = "oscillating" if periods[0] < np.inf else "uniform" if in_step else "pattern"
        table = partial(pd.DataFrame, index=lattice.labels, columns=self.variables)
        return Stability(
            kind=kind if rates[0] > 0 else "stable",
            rate=float(rates[0]),
            period=float(periods[0]),
            mode=table(mode.real),
            in_step=in_step,
            state=table(np.broadcast_to(levels, mode.shape).copy()),
            is_uniform=is_steady and even,
            is_steady=is_steady,
            n_states=n_states,
            modes=pd.DataFrame({"graph_eigenvalue": places, "rate": rates, "period": periods}),
            dispersion=dispersion,
            lattice=lattice,
        )

    def _modes_of_graph(
        self, spectrum: Spectrum, slopes: np.ndarray, neutral: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Graph eigenvalues and exponents, fastest first, and the shape of the first."""
        spectrum.look_for_peak(partial(self._growth, slopes))
        values = spectrum.values
        exponents, shapes = np.linalg.eig(self._blocks(slopes, values))
        own = exponents.real.argmax(axis=1)
        exponents = exponents[np.arange(len(values)), own]
        # Cells that do not interact have one rate for all modes. The uniform one then leads.
        ties = np.minimum(exponents.real, exponents.real.max() - neutral)
        order = np.lexsort((-values.real, -ties))
        first = order[0]
        uniform = not len(self.wiring.cuts) or np.isclose(values[first], self.steady.gains[0])
        across = np.ones(len(self.wiring.lattice)) if uniform else spectrum.vector(first)
        return values.real[order], exponents[order], np.outer(across, shapes[first, :, own[first]])

    def _modes_of_whole(self, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The same, where a graph eigenvalue is the factor that fits a mode's neighbour mean."""
        exponents, vectors = rightmost(self.steady.whole.jacobian(slopes))
        order = np.argsort(-exponents.real, kind="stable")
        shapes = vectors[:, order].reshape(len(slopes), len(self.variables), -1)
        means = self.wiring.matrix((DIRECT, True)) @ shapes.reshape(len(slopes), -1)
        places = (shapes.conj() * means.reshape(shapes.shape)).real.sum(axis=(0, 1))
        return places, exponents[order], shapes[..., 0]
