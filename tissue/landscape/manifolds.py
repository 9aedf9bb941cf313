"""Where the saddles of a potential lead: unstable manifolds, and the graph that they make."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

from tissue.landscape.equilibria import CURVATURES, REACH, SLOPES, PotentialLike, Terrain

_NEAR = 1e-5  # a branch starts this far from its saddle, and ends this near another fixed point


class Branch(NamedTuple):
    saddle: str
    side: int
    destination: str | None
    path: np.ndarray


def unstable_manifolds(potential: PotentialLike, /, **signals: float) -> pd.DataFrame:
    """The two paths of steepest descent from each saddle.

    Returns
    -------
    DataFrame
        A row per point of a path, in order: ``saddle``, ``branch`` (0 or 1), ``destination``,
        ``x`` and ``y``. Names are those of `fixed_points`. The destination is a saddle on a flip,
        and None if the path leaves the searched window.
    """
    terrain = Terrain(potential, signals)
    found = branches(terrain, terrain.fixed_points())
    rows = [(*branch[:3], *point) for branch in found for point in branch.path.tolist()]
    return pd.DataFrame(rows, columns=["saddle", "branch", "destination", "x", "y"])


def decision_graph(potential: PotentialLike, /, **signals: float) -> nx.DiGraph:
    """The fixed points, with an edge from each saddle to each point that it descends to.

    Nodes carry the columns of `fixed_points`. An edge's ``barrier`` is the rise in V from its end
    to the saddle.

    >>> sorted(decision_graph("heteroclinic_flip", f=0.1, k=0.5)["saddle 1"])
    ['first fate', 'progenitor']
    """
    terrain = Terrain(potential, signals)
    points = terrain.fixed_points()
    graph = nx.DiGraph()
    graph.add_nodes_from(points.to_dict("index").items())
    for saddle, _, end, _ in branches(terrain, points):
        if end is not None:
            graph.add_edge(saddle, end, barrier=float(points.V[saddle] - points.V[end]))
    return graph


def branches(terrain: Terrain, points: pd.DataFrame) -> Iterator[Branch]:
    places = terrain.scaled(points[["x", "y"]].to_numpy())
    for row in np.flatnonzero(points.kind == "saddle"):
        lower = (points.V.iloc[row] > points.V).to_numpy()
        way = downhill(terrain, places[[row]])[0]
        for side, sign in enumerate((-1, 1)):
            path, end = _descend(terrain, places[row] + sign * _NEAR * way, places[lower])
            name = None if end is None else points.index[lower][end]
            yield Branch(
                points.index[row], side, name, terrain.unscaled(np.r_[places[[row]], path])
            )


def downhill(terrain: Terrain, saddles: np.ndarray, changed: Any = None) -> np.ndarray:
    """Saddles × the unstable direction, scaled and of length 1."""
    xx, xy, yy = terrain.derivatives(*CURVATURES)(*saddles.T, changed)
    root = np.sqrt(terrain.metric)
    hessians = np.array([[xx, xy], [xy, yy]]).transpose(2, 0, 1) * np.outer(root, root)
    ways = np.linalg.eigh(hessians)[1][..., 0] * root
    return ways / np.linalg.norm(ways, axis=1, keepdims=True)


def _descend(
    terrain: Terrain, start: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, int | None]:
    """The path, and which of `ends` it reaches."""
    slopes, metric = terrain.derivatives(*SLOPES), terrain.metric

    def gaps(point: np.ndarray) -> np.ndarray:
        return np.hypot(*(ends - point).T)

    def stop(_: float, point: np.ndarray) -> float:
        return min(gaps(point).min(initial=1) - _NEAR, REACH - np.abs(point).max())

    def velocity(_: float, point: np.ndarray) -> np.ndarray:
        return -metric * np.nan_to_num(slopes(*point))  # it halts where V is not defined

    stop.terminal = True  # type: ignore[attr-defined]
    # The approach to a degenerate point takes a time of about 1 / _NEAR².
    span = (0, 1e13 / metric.min())
    path = solve_ivp(velocity, span, start, "LSODA", events=stop, rtol=1e-8, atol=1e-12).y.T
    if gaps(path[-1]).min(initial=1) > 2 * _NEAR:
        return path, None
    end = int(gaps(path[-1]).argmin())
    return np.r_[path, ends[[end]]], end
