"""The Hopfield landscape: a cell moves among stored expression profiles, guided by a potential."""

from __future__ import annotations

import hashlib
from collections import namedtuple
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tissue import checks
from tissue.engine.cellwise import RateKernel
from tissue.engine.compiling import inline
from tissue.engine.kernel import Block, Kernel, Scratch, Table
from tissue.engine.vectormath import decay, exp, expm1, log, power, tanh
from tissue.landscape import formulas
from tissue.landscape.basis import checked_basis
from tissue.landscape.potentials import POTENTIALS, Potential, potential_of
from tissue.percell import Value
from tissue.regulator import Parameters, Regulator, require_sign

if TYPE_CHECKING:
    from tissue.engine.program import Program

COMMITMENT = 0.8  # a cell has a fate once that coordinate reaches this
_DEFAULTS = {
    "identity": {"beta": 1.0, "gain": 50.0},
    "correlation": {"beta": 10.0, "gain": 10.0},
}
_EULER_STEP = 0.02  # in units of tau; the fastest rate under the identity's defaults is 100


class Landscape(Regulator):
    """A cell whose expression is a mixture of fates' profiles, and rolls down a potential.

    The fate coordinates m follow (Yampolskaya, Ikonomou and Mehta, arXiv:2506.04219)::

        τ dm/dt = softmax(β F) - m,    F = m - gain · K · (∂V/∂X · hX + ∂V/∂Y · hY)

    Only m is stepped; the whole transcriptome follows from it. docs/landscape.md has the
    potentials, and where we depart from the paper.

    Parameters
    ----------
    basis
        Genes × cell types, as z-scores. With a decision, the three types named are used.
    decision
        ``"double_cusp"``, ``"triple_cusp"`` or ``"heteroclinic_flip"``, with the inputs ``f`` and
        ``k``, or your own `potential`. None is plain retrieval, F = m, in which each type is an
        attractor.
    progenitor
        Where cells start. In plain retrieval without one, they start as an even mixture.
    fates
        The two outcomes; f > 0 favours the first. In plain retrieval any types, by default all.
    metric
        K: ``"identity"``, which works on any basis, or the paper's ``"correlation"``.
    beta, gain
        By default 1 and 50 for the identity, and 10 and 10 for the correlation. Plain retrieval
        has beta 100 and no gain.
    tau
        The unit of time.
    noise
        The strength of white noise on m, per √τ. It leaves the sum of m as it is.

    >>> import tissue as ts
    >>> basis = ts.synthetic_basis(["stem", "a", "b"])
    >>> landscape = ts.Landscape(basis, "double_cusp", progenitor="stem", fates=("a", "b"))
    >>> cell = ts.Tissue.single(landscape, signals={"k": 0.15, "f": 0.1}, seed=1)
    >>> cell.run(20).fates[0].tolist()
    ['stem', 'a']
    """

    zero_sum_noise = True

    def __init__(
        self,
        basis: pd.DataFrame,
        decision: str | Potential | None = None,
        *,
        progenitor: str | None = None,
        fates: Sequence[str] | None = None,
        metric: str = "identity",
        beta: Any = None,
        gain: Any = None,
        tau: Any = 1.0,
        noise: Any = 0.01,
    ) -> None:
        checks.require_known("metric", [metric], _DEFAULTS)
        types = None if fates is None else checks.name_list(fates)
        self.potential = potential = None if decision is None else potential_of(decision)
        if potential is None:
            if gain is not None or metric != "identity":
                raise ValueError("gain and metric act on a potential, so they need a decision")
            if types is not None and progenitor is not None and progenitor not in types:
                types.insert(0, progenitor)
            defaults = {"beta": 100.0}
        else:
            if progenitor is None or types is None or len({progenitor, *types}) != 3 or types[2:]:
                raise ValueError(
                    f"a {potential.name} needs a progenitor and two other fates, but has "
                    f"progenitor={progenitor!r} and fates={fates!r}"
                )
            self.favors = {
                name: (types[0], types[1]) if leaning > 0 else (types[1], types[0])
                for name, leaning in potential.leanings().items()
                if abs(leaning) > 1e-9
            }
            self.input_defaults = potential.defaults
            types, defaults = [progenitor, *types], _DEFAULTS[metric]
        stored = checked_basis(basis, types)
        checks.require_known("fate", [progenitor] if progenitor else [], stored.types)
        self.decision = None if potential is None else potential.name
        self.metric, self.progenitor = metric, progenitor
        given = {"beta": beta, "gain": gain, "tau": tau, "noise": noise}
        super().__init__(
            self.decision or "retrieval",
            stored.types,
            inputs=potential.signals if potential else (),
            parameters=defaults | {name: x for name, x in given.items() if x is not None},
            fate_names=stored.types,
            basis=stored,
        )

    def checked(self, name: str, value: Any) -> Any:
        value = super().checked(name, value)
        require_sign(name, value, zero=name != "tau")
        return value

    def initial_state(self, fate: str | None = None) -> np.ndarray:
        fate = self.progenitor if fate is None else fate
        if fate is None:
            return np.full(len(self.variables), 1 / len(self.variables))
        checks.require_known("fate", [fate], self.rows)
        return (np.arange(len(self.variables)) == self.rows[fate]).astype(float)

    def fate_codes(self, state: np.ndarray) -> np.ndarray:
        codes, highest = super().fate_codes(state), state.max(axis=0)
        highest[highest < COMMITMENT] = np.nan
        for code, coordinate in enumerate(state, 1):
            np.maximum(codes, np.int16(code) * (coordinate == highest), out=codes)
        return codes

    def noise_strengths(self, parameters: Parameters) -> Sequence[Value]:
        return [parameters["noise"] / parameters["tau"] ** 0.5]

    def lifetime(self, parameters: Parameters) -> Value:
        return parameters["tau"]

    def default_step(self, parameters: Parameters) -> float:
        return _EULER_STEP * float(np.min(parameters["tau"]))

    def euler_step(self, parameters: Parameters) -> float:
        if self.potential not in POTENTIALS.values() or self.metric != "identity":
            return 0.0
        gentle = all(np.max(parameters[name]) <= x for name, x in _DEFAULTS["identity"].items())
        return self.default_step(parameters) if gentle else 0.0

    def same_model(self, other: Regulator) -> bool:
        return (
            isinstance(other, Landscape)
            and self.describe() == other.describe()
            and self.potential == other.potential
            and self.basis is not None
            and self.basis.matches(other.basis)  # type: ignore[arg-type]
        )

    def describe(self) -> dict[str, Any]:
        own: dict[str, Any] = {"metric": self.metric, "progenitor": self.progenitor}
        if self.potential is not None:
            own |= {"source": self.potential.source, "positions": self.potential.positions.tolist()}
        return super().describe() | own

    def emit(self, program: Program, parameters: Parameters) -> None:
        settings = [parameters["beta"], 1 / parameters["tau"]]
        if self.potential is None:
            table, work = program.table(settings), program.scratch(2)
            program.call(_retrieve, program.rates, program.state, table, work)
            return
        positions = self.potential.positions
        pushes = (positions - positions.mean(axis=1, keepdims=True)) @ self._metric_matrix()
        leads = (pushes[:, 1:] - pushes[:, :1]).ravel()
        _decision_kernel(self.potential).emit(program, [*settings, parameters["gain"], *leads])

    def _metric_matrix(self) -> np.ndarray:
        if self.metric == "identity":
            return np.eye(3)
        assert self.basis is not None
        profiles = self.basis.profiles
        return np.linalg.inv(profiles.T @ profiles / len(profiles))


# Indices 0, 1 and 2 are the progenitor and the two fates; kx and ky are K·hX and K·hY, less the
# progenitor's, since a softmax depends only on differences.
_Coordinates = namedtuple("_Coordinates", "m0 m1 m2")
_Settings = namedtuple("_Settings", "beta speed gain kx1 kx2 ky1 ky2")
_VECTORISED = {"exp": exp, "expm1": expm1, "log": log, "power": power, "tanh": tanh}


@inline
def _where(test: float, yes: float, no: float) -> float:
    return yes if test else no


@cache
def _decision_kernel(potential: Potential) -> RateKernel:
    centre = potential.positions.mean(axis=1)
    m = np.array([formulas.Formula(formulas.atom(name)) for name in _Coordinates._fields])
    place = (potential.positions - centre[:, None]) @ m + centre
    texts = (
        formulas.source(map(formulas.terms_of, place), _Coordinates._fields),
        potential.code("x", "y"),
    )
    position, gradient = (inline(formulas.function(x, where=_where, **_VECTORISED)) for x in texts)
    signals = namedtuple("_Signals", [f"s{k}" for k in range(len(potential.signals))])  # type: ignore

    @inline
    def rates(m: Any, s: Any, p: Any) -> tuple[float, float, float]:
        x, y = position(m.m0, m.m1, m.m2)
        slope_x, slope_y = gradient(*((x, y) + s[:]))  # noqa: RUF005 (numba joins plain tuples only)
        pull = p.beta * p.gain
        w0, w1, w2 = _softmax(
            p.beta * (m.m1 - m.m0) - (pull * p.kx1 * slope_x + pull * p.ky1 * slope_y),
            p.beta * (m.m2 - m.m0) - (pull * p.kx2 * slope_x + pull * p.ky2 * slope_y),
        )
        return p.speed * (w0 - m.m0), p.speed * (w1 - m.m1), p.speed * (w2 - m.m2)

    # The code says all that the kernel depends on, so a user's potential can be cached too.
    digest = hashlib.sha256("".join(texts).encode()).hexdigest()[:16]
    return RateKernel(rates, (_Coordinates, signals, _Settings), cache_as=f"decision_{digest}")


@inline
def _softmax(b: float, c: float) -> tuple[float, float, float]:
    """Of 0, b and c. The largest has weight 1, which leaves two exponentials to take."""
    low, high = (b, c) if b < c else (c, b)
    of_low, of_middle = decay(low - (high if high > 0.0 else 0.0)), decay(-abs(high))
    of_a, of_high = (of_middle, 1.0) if high > 0.0 else (1.0, of_middle)
    of_b, of_c = (of_low, of_high) if b < c else (of_high, of_low)
    scale = 1 / (1 + of_low + of_middle)
    return of_a * scale, of_b * scale, of_c * scale


@Kernel
def _retrieve(block: Block, rates: Scratch, m: Table, settings: Scratch, work: Scratch) -> None:
    size, (beta, speed), (top, total) = block.size, (settings[0], settings[1]), (work[0], work[1])
    for i in range(size):
        top[i], total[i] = m[0, i], 0.0
    for fate in range(1, len(m)):
        for i in range(size):
            top[i] = m[fate, i] if m[fate, i] > top[i] else top[i]
    for fate in range(len(m)):
        for i in range(size):
            rates[fate, i] = decay(beta[i] * (m[fate, i] - top[i]))
            total[i] += rates[fate, i]
    for fate in range(len(m)):
        for i in range(size):
            rates[fate, i] = speed[i] * (rates[fate, i] / total[i] - m[fate, i])
