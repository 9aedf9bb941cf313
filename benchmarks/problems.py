"""The models that are timed: each for tissue, and as array code for NumPy and JAX."""

from collections.abc import Callable
from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.spatial import Delaunay

import tissue as ts

DT = 0.02


@dataclass(frozen=True)
class Problem:
    """`rates(xp, state, time, total, mean)` takes functions that sum and average neighbours."""

    name: str
    regulator: ts.Regulator
    signals: dict
    rates: Callable
    delaunay: bool = False
    noise: float = 0.0

    def start(self, n_cells):
        levels = np.random.default_rng(0).random((n_cells, len(self.regulator.variables)))
        if isinstance(self.regulator, ts.Landscape):  # near the progenitor, and summing to 1
            levels = [1, 0, 0] + 0.02 * (levels - levels.mean(axis=1, keepdims=True))
        return levels

    def tissue(self, lattice):
        options = {"initial": self.start(len(lattice)), "dt": DT, "method": "euler", "seed": 0}
        return ts.Tissue(lattice, self.regulator, signals=self.signals, **options)


def delaunay_lattice(n_cells):
    """Random points, numbered at random, as they would come from a user."""
    starts, sources = Delaunay(
        np.random.default_rng(0).random((n_cells, 2))
    ).vertex_neighbor_vertices
    if n_cells <= 10**5:
        edges = zip(
            np.repeat(np.arange(n_cells), np.diff(starts)).tolist(), sources.tolist(), strict=True
        )
        graph = nx.empty_graph(n_cells)
        graph.add_edges_from(edges)
        return ts.lattice.from_graph(graph)
    return ts.Lattice(range(n_cells), starts, sources)  # networkx would need gigabytes


def local_order(lattice):
    """The order that a careful author of array code would give the cells of an irregular graph."""
    return reverse_cuthill_mckee(lattice.adjacency(), symmetric_mode=True)


@ts.rule(genes=["notch", "delta"], inputs=["ligand"], parameters={"a": 0.01, "b": 100.0})
def collier(x, s, p):
    return s.ligand**2 / (p.a + s.ligand**2) - x.notch, 1 / (1 + p.b * x.notch**2) - x.delta


def collier_rates(xp, state, time, total, mean):
    notch, delta = state
    ligand = mean(delta)
    return ligand**2 / (0.01 + ligand**2) - notch, 1 / (1 + 100.0 * notch**2) - delta


@ts.rule(genes=["notch", "delta"], inputs=["ligand"], parameters={"steep": 8.0})
def logistic(x, s, p):
    return (
        1 / (1 + np.exp(p.steep * (0.3 - s.ligand))) - x.notch,
        1 / (1 + np.exp(p.steep * (x.notch - 0.5))) - x.delta,
    )


def logistic_rates(xp, state, time, total, mean):
    notch, delta = state
    return (
        1 / (1 + xp.exp(8.0 * (0.3 - mean(delta)))) - notch,
        1 / (1 + xp.exp(8.0 * (notch - 0.5))) - delta,
    )


@ts.rule(genes=["notch", "delta"], inputs=["ligand"], parameters={"steep": 4.0})
def saturating(x, s, p):
    return np.tanh(p.steep * s.ligand) - x.notch, 1 - np.tanh(p.steep * x.notch) - x.delta


def saturating_rates(xp, state, time, total, mean):
    notch, delta = state
    return xp.tanh(4.0 * mean(delta)) - notch, 1 - xp.tanh(4.0 * notch) - delta


_HX = (0.0, -0.838, 0.838)
_MEAN_Y = (0.345 - 2 * 0.537) / 3
_HY = (0.345 - _MEAN_Y, -0.537 - _MEAN_Y, -0.537 - _MEAN_Y)


def airway_rates(xp, state, time, total, mean):
    _, club, ciliated = state
    bound = total(xp.maximum(ciliated - club, 0)) ** 2
    k = 0.3 * xp.clip((time - 2) / 2, 0, 1)
    f = 0.3 * xp.clip((time - 10) / 6, 0, 1) * (2 * bound / (0.01 + bound) - 1)
    x = 0.838 * (ciliated - club)
    y = _MEAN_Y + sum(h * m for h, m in zip(_HY, state, strict=True))
    square = x * x
    slope_x = x * (square * (6 * square - 4) + 2 + 4 * y) + f
    slope_y = 2 * square + y * (16 * y * y - 2) + k
    fields = [
        m - 50 * (hx * slope_x + hy * slope_y) for m, hx, hy in zip(state, _HX, _HY, strict=True)
    ]
    top = xp.maximum(xp.maximum(fields[0], fields[1]), fields[2])
    weights = [xp.exp(field - top) for field in fields]
    scale = 1 / sum(weights)
    return tuple(weight * scale - m for weight, m in zip(weights, state, strict=True))


def _airway(name, noise):
    basis = ts.synthetic_basis(["basal", "club", "ciliated"])
    fates = {"progenitor": "basal", "fates": ("club", "ciliated")}
    notch = ts.LateralInhibition(sender="ciliated", receiver="club")
    signals = {
        "k": ts.Ramp(0, 0.3, start=2, stop=4),
        "f": ts.Ramp(0, 0.3, start=10, stop=16) * notch,
    }
    landscape = ts.Landscape(basis, "triple_cusp", noise=noise, **fates)
    return Problem(name, landscape, signals, airway_rates, noise=noise)


_LIGAND = {"ligand": ts.NeighborMean("delta")}
PROBLEMS = {
    "airway": _airway("airway", 0.0),
    "noisy": _airway("airway with noise", 0.01),
    "collier": Problem("Collier", collier, _LIGAND, collier_rates),
    "delaunay": Problem("Collier, Delaunay", collier, _LIGAND, collier_rates, delaunay=True),
    "exp": Problem("rule with exp", logistic, _LIGAND, logistic_rates),
    "tanh": Problem("rule with tanh", saturating, _LIGAND, saturating_rates),
}
