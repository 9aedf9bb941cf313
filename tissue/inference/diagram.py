"""A signed network as boxes and arrows."""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from tissue.render import text
from tissue.render.palettes import OKABE_ITO

COLORS = {1: OKABE_ITO[0], -1: OKABE_ITO[3]}
_POINTS, _HEIGHT, _LONGEST = 8, 0.2, 18
_DASHED = (0, (3, 2))


def short(name: str, longest: int = _LONGEST) -> str:
    return name if len(name) <= longest else name[: longest - 1] + "…"


def draw(axes: Axes, edges: pd.DataFrame, genes: pd.Index, size: tuple[float, float]) -> None:
    """Into axes of this size in inches. A gene's edge to itself is the border of its box."""
    axes.set(xlim=(0, size[0]), ylim=(0, size[1]))
    axes.set_axis_off()
    graph = nx.from_pandas_edgelist(edges, "source", "target")
    if not graph:
        return
    halves = np.array([[text.inches(short(x), _POINTS) / 2 + 0.06, _HEIGHT / 2] for x in graph])
    ends = np.array(nx.to_numpy_array(graph).nonzero())
    ends = ends[:, ends[0] < ends[1]]
    spread = min(1, 1.3 * len(graph) ** 0.5 / max(size))  # few genes stay near each other
    places = _separated(0.5 + (_layout(graph) - 0.5) * [spread, 1], halves, ends, np.array(size))
    boxes = dict(zip(graph, zip(places, halves, strict=True), strict=True))
    loops = edges["source"] == edges["target"]
    own = dict(zip(edges["source"][loops], edges["sign"][loops], strict=True))
    doubtful = set(edges["source"][loops & ~edges["stable"]])
    for name, (place, _) in boxes.items():
        box = {
            "boxstyle": "round,pad=0.25",
            "facecolor": "white" if name in genes else "#FFF3B0",
            "edgecolor": COLORS.get(own.get(name, 0), "#999999"),
            "linewidth": 1.8 if name in own else 0.6,
            "linestyle": _DASHED if name in doubtful else "-",
        }
        style = {"size": _POINTS, "ha": "center", "va": "center", **text.PLAIN}
        axes.text(place[0], place[1], short(name), bbox=box, zorder=3, **style)
    pairs = set(zip(edges["source"], edges["target"], strict=True))
    for edge in edges[~loops].itertuples():
        mutual = (edge.target, edge.source) in pairs
        axes.add_artist(_arrow(edge, boxes[edge.source], boxes[edge.target], mutual))


def _arrow(edge: Any, source: Any, target: Any, mutual: bool) -> FancyArrowPatch:
    along = target[0] - source[0]
    along = along / (np.hypot(*along) or 1)
    aside = 0.05 * mutual * np.array([along[1], -along[0]])
    # Clipping arrows to the boxes in matplotlib takes ten times as long.
    start, end = (
        place + aside + way * along * np.min((half + 0.02) / np.maximum(np.abs(along), 1e-9))
        for (place, half), way in ((source, 1), (target, -1))
    )
    return FancyArrowPatch(
        start,
        end,
        arrowstyle="-|>" if edge.sign > 0 else "|-|,widthA=0,widthB=0.4",
        mutation_scale=9,
        shrinkA=0,
        shrinkB=0,
        color=COLORS[edge.sign],
        linewidth=0.5 + min(abs(edge.weight), 10) / 7,
        linestyle="-" if edge.stable else _DASHED,
    )


def _layout(graph: nx.Graph) -> np.ndarray:
    """Nodes × 2, from 0 to 1, with the longer side first."""
    for u, v, edge in graph.edges(data=True):  # hubs need room between them
        edge["length"] = min(graph.degree[u], graph.degree[v]) ** 0.6
    steps = nx.floyd_warshall_numpy(graph, weight="length")
    joined = np.isfinite(steps)
    # Separate parts lie just beyond each other's reach, and do not fly apart.
    steps = np.where(joined, steps, 0.4 * steps[joined].max() + 2.5) ** 0.8
    lengths = {u: dict(zip(graph, row, strict=True)) for u, row in zip(graph, steps, strict=True)}
    start = nx.spring_layout(graph, seed=0, scale=steps.max() / 2)
    places = np.array(list(nx.kamada_kawai_layout(graph, lengths, start).values()))
    places = places @ np.linalg.eigh(places.T @ places)[1][:, ::-1]
    places -= (places.max(axis=0) + places.min(axis=0)) / 2
    return 0.5 + places / np.maximum(np.ptp(places, axis=0), 1)


def _separated(
    places: np.ndarray, halves: np.ndarray, ends: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """In inches. Where the size allows, boxes are apart, and off the arrows of other boxes."""
    low, high = halves + 0.05, size - halves - 0.05
    places = low + places * (high - low) + np.random.default_rng(0).normal(0, 1e-3, places.shape)
    room = halves[:, None] + halves + 0.24
    for cooling in np.linspace(1, 0, 150):
        apart = places[:, None] - places
        overlap = (room - np.abs(apart)).clip(0)
        pushes = (overlap == overlap.min(axis=2, keepdims=True)) * overlap * np.sign(apart)
        moves = pushes.sum(axis=1) + cooling * _off_arrows(places, halves, *ends)
        if np.abs(moves).max() < 0.005:
            break
        places = np.clip(places + 0.4 * moves, low, high)
    return places


def _off_arrows(
    places: np.ndarray, halves: np.ndarray, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """An arrow that passes under a box would seem to start there."""
    along, offsets = places[targets] - places[sources], places[:, None] - places[sources]
    lengths = np.hypot(*along.T)[:, None] + 1e-9
    normals = along[:, ::-1] * [1, -1] / lengths
    way, aside = (offsets * along / lengths**2).sum(axis=2), (offsets * normals).sum(axis=2)
    depth = (halves @ np.abs(normals).T + 0.07 - np.abs(aside)).clip(0)
    return (depth * np.sign(aside) * (np.abs(way - 0.5) < 0.49)) @ normals
