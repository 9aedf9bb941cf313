"""Ready-made rules. Each is an ordinary `tissue.rule`, to use as it is or to copy and change.

All have a little noise, so that cells which start alike can come to differ; ``noise=0`` removes it.

>>> import tissue as ts
>>> rule = ts.library.collier(b=80)
>>> pair = ts.Tissue(ts.lattice.chain(2), rule, signals=ts.library.signals(rule), seed=1)
>>> _ = pair.run(40)
>>> sorted(pair.fates)
['receiver', 'sender']
"""

from collections.abc import Sequence
from typing import Any

from tissue.contact_signals import NeighborMean
from tissue.regulator import Regulator
from tissue.rules import rule
from tissue.signals import Signal

__all__ = ["collier", "signals", "sprinzak", "turing"]

_HEARD = "neighbor_"


def signals(regulator: Regulator, *, reach: int | Sequence[float] = 1) -> dict[str, Signal]:
    """The usual signals of a rule: for each input ``neighbor_<gene>``, that gene's NeighborMean."""
    if not isinstance(regulator, Regulator):
        raise TypeError(f"signals needs a rule, such as ts.library.collier, not {regulator!r}")
    heard = [name for name in regulator.inputs if name.startswith(_HEARD)]
    return {name: NeighborMean(name.removeprefix(_HEARD), reach=reach) for name in heard}


@rule(
    genes=["notch", "delta"],
    inputs=["neighbor_delta"],
    parameters={"a": 0.01, "b": 100.0, "v": 1.0, "k": 2.0, "h": 2.0},
    noise=0.001,
    fates={"sender": lambda x: x.delta > 0.7, "receiver": lambda x: x.notch > 0.7},
    initial={"notch": 0.35, "delta": 0.07},
)
def collier(x: Any, s: Any, p: Any) -> dict[str, float]:
    """Lateral inhibition: the neighbours' Delta activates Notch, which represses the cell's Delta.

        n' = d̄^k / (a + d̄^k) − n        d' = v · (1 / (1 + b·n^h) − d)

    Levels lie between 0 and 1, and time is in lifetimes of Notch. With the default a, k and h, a
    pattern forms for b above 11.04 on an even ring, and above 49.57 on a hexagonal torus.

    After Collier and others (1996).
    """
    # Noise can take a level just below 0, where a fractional power is not defined.
    bound, repression = abs(s.neighbor_delta) ** p.k, p.b * abs(x.notch) ** p.h
    return {
        "notch": bound / (p.a + bound) - x.notch,
        "delta": p.v * (1 / (1 + repression) - x.delta),
    }


@rule(
    genes=["notch", "delta", "reporter"],
    inputs=["neighbor_notch", "neighbor_delta"],
    parameters={"notch_made": 1.0, "delta_made": 50.0, "reporter_made": 200.0, "cis": 10.0},
    noise=0.001,
    fates={"sender": lambda x: x.delta > 10, "receiver": lambda x: x.reporter > 10},
    initial={"notch": 1.0, "delta": 1.0},
)
def sprinzak(x: Any, s: Any, p: Any) -> dict[str, float]:
    """Lateral inhibition with cis-inhibition: Notch and Delta of one cell inactivate each other.

        N' = notch_made − N·D̄ − cis·N·D − N
        D' = delta_made / (1 + R) − D·N̄ − cis·N·D − D
        R' = reporter_made · N·D̄ / (1 + N·D̄) − R

    It patterns without cooperativity, but not with ``cis=0``. It is stiff, with rates near 400, so
    leave the method at its default. The fates' thresholds suit the default parameters.

    After Sprinzak, in the form of Formosa-Jordan and Sprinzak's tutorial.
    """
    trans, cis = x.notch * s.neighbor_delta, p.cis * x.notch * x.delta
    return {
        "notch": p.notch_made - trans - cis - x.notch,
        "delta": p.delta_made / (1 + x.reporter) - x.delta * s.neighbor_notch - cis - x.delta,
        "reporter": p.reporter_made * trans / (1 + trans) - x.reporter,
    }


@rule(
    genes=["activator", "substrate"],
    inputs=["neighbor_activator", "neighbor_substrate"],
    parameters={"a": 0.1, "b": 0.9, "activator_spread": 2.0, "substrate_spread": 40.0},
    noise=0.001,
    fates={"peak": lambda x: x.activator > 1.2, "trough": lambda x: x.activator < 0.8},
    initial={"activator": 1.0, "substrate": 0.9},
)
def turing(x: Any, s: Any, p: Any) -> dict[str, float]:
    """A Turing pair: an activator makes more of itself from a substrate that spreads faster.

        u' = a − u + u²·v + activator_spread · (ū − u)
        v' = b − u²·v + substrate_spread · (v̄ − v)

    A spread is the rate of exchange with the neighbours: 2·D in a row and 4·D in a sheet, for a
    diffusion constant D in cell widths. The uniform state is u = a + b, v = b / u². With the
    default a and b, a pattern needs the spreads to differ by a factor of 8.57, and its wavelength
    grows as their square root. The defaults give spots about 9 cells apart.

    These are known as Schnakenberg kinetics.
    """
    u, v = x.activator, x.substrate
    return {
        "activator": p.a - u + u**2 * v + p.activator_spread * (s.neighbor_activator - u),
        "substrate": p.b - u**2 * v + p.substrate_spread * (s.neighbor_substrate - v),
    }
