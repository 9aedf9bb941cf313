"""Who touches whom: contacts, their weights, and where cells are drawn."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from tissue import checks
from tissue.readonly import GraphAttributes, frozen

if TYPE_CHECKING:
    import networkx as nx

__all__ = [
    "Lattice",
    "chain",
    "cubic",
    "free_sheet",
    "from_anndata",
    "from_graph",
    "from_labels",
    "from_points",
    "hexagonal",
    "ring",
    "square",
]

Periodic = bool | Literal["tube"] | tuple[bool, bool]
FREE = "sheet"
MAX_CELLS = 200_000_000  # contacts are numbered in 32 bits


@dataclass(frozen=True, eq=False, repr=False)
class Lattice:
    """Cells and their contacts, held as arrays. `graph` is the same thing in networkx.

    Attributes
    ----------
    nodes
        Each cell's label. Built-in lattices number their cells row by row, from 0.
    starts, sources, weights
        Cell i hears cells ``sources[starts[i]:starts[i + 1]]``, with these weights (None: all 1).
    positions
        Cells × coordinates, or None. Neighbours on built-in lattices are 1 apart.
    outline
        Corners × 2: the polygon around every position, where all cells share one.
    image, pixel_size
        The true shapes of a flat segmentation: rows × columns in which cell i is i + 1 and the
        background 0, and a pixel's width and height. Its lower left corner is at (0, 0).
    """

    nodes: Sequence[Hashable]
    starts: np.ndarray
    sources: np.ndarray
    weights: np.ndarray | None = None
    positions: np.ndarray | None = None
    outline: np.ndarray | None = None
    directed: bool = False
    name: str = "graph"
    attributes: dict[Hashable, dict[str, Any]] = field(default_factory=dict)
    image: np.ndarray | None = None
    pixel_size: np.ndarray | None = None

    def __post_init__(self) -> None:
        shapes = self.positions, self.outline, self.image, self.pixel_size
        for array in (self.starts, self.sources, self.weights, *shapes):
            if array is not None:
                frozen(array)

    def __len__(self) -> int:
        return len(self.nodes)

    def __repr__(self) -> str:
        return f"<Lattice: {self.name}, {len(self):,} cells>"

    def __deepcopy__(self, _: Any) -> Lattice:
        return self

    @property
    def n_cells(self) -> int:
        return len(self.nodes)

    @property
    def is_free(self) -> bool:
        """Whether it is remade as cells come and go. Its nodes are then the cells' ids."""
        return self.name == FREE

    @cached_property
    def labels(self) -> pd.Index:
        """The nodes, as the index of a table."""
        return pd.Index(self.nodes, name="node", tupleize_cols=False)

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {node: place for place, node in enumerate(self.nodes)}

    def index(self, node: Hashable) -> int:
        """The place of a node in `nodes`."""
        if isinstance(self.nodes, range):
            if isinstance(node, (int, Integral)) and int(node) in self.nodes:
                return int(node)
        elif node in self._places:
            return self._places[node]
        raise KeyError(
            f"the lattice has no node {node!r}; its nodes run from {self.nodes[0]!r} "
            f"to {self.nodes[-1]!r}"
        )

    def indices(self, nodes: Iterable[Hashable]) -> np.ndarray:
        if isinstance(nodes, pd.Index) and nodes.equals(self.labels):
            return np.arange(len(self))
        return np.array([self.index(node) for node in nodes], dtype=np.intp)

    def heard_by(self, index: int) -> np.ndarray:
        """The places of the cells that the cell at `index` hears."""
        return self.sources[self.starts[index] : self.starts[index + 1]]

    def contacts_of(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each contact over which one of `cells` hears: that cell, and the one it hears."""
        degrees = self.starts[cells + 1] - self.starts[cells]
        shifts = np.repeat(self.starts[cells] - np.cumsum(degrees) + degrees, degrees)
        return np.repeat(cells, degrees), self.sources[shifts + np.arange(len(shifts))]

    def among(self, cells: np.ndarray) -> Lattice:
        """The part that some cells make up; they are given by their places, in order."""
        if len(cells) == len(self):
            return self
        contacts = self.adjacency()[cells][:, cells]
        numbers = np.zeros(len(self) + 1, dtype=np.int32)
        numbers[cells + 1] = np.arange(1, len(cells) + 1)
        return replace(
            self,
            nodes=tuple(self.labels[cells]),
            starts=contacts.indptr,
            sources=contacts.indices,
            weights=None if self.weights is None else contacts.data,
            positions=None if self.positions is None else self.positions[cells],
            image=None if self.image is None else numbers[self.image],
        )

    def adjacency(self) -> sparse.csr_array:
        """Cells × cells: entry (v, u) is the weight with which v hears u."""
        weights = np.ones(len(self.sources)) if self.weights is None else self.weights
        return sparse.csr_array(
            (weights, self.sources, self.starts), shape=(len(self), len(self)), copy=True
        )

    @cached_property
    def graph(self) -> nx.Graph:
        """The lattice as a frozen networkx graph, with ``pos`` and ``weight`` attributes."""
        import networkx as nx

        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from((node, self.attributes.get(node, {})) for node in self.nodes)
        if self.positions is not None:
            for node, position in zip(self.nodes, self.positions.tolist(), strict=True):
                graph.nodes[node]["pos"] = tuple(position)
        for node in self.nodes:
            graph._node[node] = GraphAttributes(graph._node[node])
        contacts = self.adjacency().tocoo()
        incoming = graph._pred if self.directed else graph._adj
        for listener, source, weight in zip(
            contacts.row.tolist(), contacts.col.tolist(), contacts.data.tolist(), strict=True
        ):
            u, v = self.nodes[source], self.nodes[listener]
            if v not in graph._adj[u]:
                graph._adj[u][v] = incoming[v][u] = GraphAttributes(weight=weight)
        return nx.freeze(graph)


def from_graph(graph: nx.Graph) -> Lattice:
    """A copy of any networkx graph as a lattice.

    An edge u → v means that v hears u. ``weight`` on edges (default 1; parallel edges add up) and
    ``pos`` on nodes are used where present.
    """
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise TypeError(f"a lattice is a Lattice or a networkx graph, not a {type(graph).__name__}")
    if len(graph) == 0:
        raise ValueError("the graph has no nodes, and a tissue needs at least one cell")
    nodes = tuple(graph)
    places = {node: place for place, node in enumerate(nodes)}
    heard = graph._pred if graph.is_directed() else graph._adj
    starts = np.cumsum([0, *(len(heard[node]) for node in nodes)], dtype=np.int32)
    sources = np.array([places[u] for v in nodes for u in heard[v]], dtype=np.int32)
    parallel = graph.is_multigraph()
    weights = np.array(
        [
            sum(_weight(u, v, each) for each in edge.values()) if parallel else _weight(u, v, edge)
            for v in nodes
            for u, edge in heard[v].items()
        ],
        dtype=float,
    )
    # Sums run in the order of the nodes, so the order in which edges were added is no matter.
    contacts = sparse.csr_array((weights, sources, starts), shape=(len(nodes), len(nodes)))
    contacts.sort_indices()
    numbered = all(isinstance(node, Integral) and node == k for k, node in enumerate(nodes))
    return Lattice(
        nodes=range(len(nodes)) if numbered else nodes,
        starts=contacts.indptr,
        sources=contacts.indices,
        weights=None if (contacts.data == 1).all() else contacts.data,
        positions=_positions(graph),
        directed=graph.is_directed(),
        attributes={node: dict(data) for node, data in graph.nodes.items() if set(data) - {"pos"}},
    )


def _weight(u: Hashable, v: Hashable, edge: dict[str, Any]) -> float:
    weight = edge.get("weight", 1.0)
    if isinstance(weight, float) and 0 <= weight < np.inf:
        return weight
    return checks.number(f"the weight of edge ({u!r}, {v!r})", weight, least=0)


def _positions(graph: nx.Graph) -> np.ndarray | None:
    given = dict(graph.nodes(data="pos"))
    missing = [node for node, position in given.items() if position is None]
    if len(missing) == len(given):
        return None
    if missing:
        raise ValueError(f"node {missing[0]!r} has no 'pos'; give one to every node or to none")
    positions = checks.numbers("the nodes' 'pos'", list(given.values()))
    positions = positions.reshape(len(given), -1)
    return np.pad(positions, ((0, 0), (0, max(0, 2 - positions.shape[1]))))


def from_pairs(nodes: Any, pairs: np.ndarray, borders: np.ndarray | None, **fields: Any) -> Lattice:
    """A lattice of mutual contacts: pairs × 2 places in `nodes`, each pair once.

    Weights are the `borders`, scaled so that their median is 1. `fields` go to `Lattice`.
    """
    weights = np.ones(len(pairs))
    if borders is not None and len(pairs):
        weights = borders / np.median(borders)
    ends = pairs.astype(np.int32)
    entries = np.repeat(weights, 2), (ends.ravel(), ends[:, ::-1].ravel())
    contacts = sparse.csr_array(entries, shape=(len(nodes), len(nodes)))
    varied = None if (weights == 1).all() else contacts.data
    return Lattice(nodes, contacts.indptr, contacts.indices, varied, **fields)


def from_points(points: Any, *, weighted: bool = True) -> Lattice:
    """Cells at given places, in contact where their Voronoi cells meet, but not across holes.

    Parameters
    ----------
    points
        Cells × 2 or 3 in any unit; or a DataFrame, CSV or TSV file with columns x, y and perhaps
        z. docs/geometry.md lists the other headings that serve, and those that give the nodes.
    weighted
        Whether a contact weighs as much as its border, with a median of 1. Otherwise all are 1.

    >>> list(from_points([[0, 0], [10, 0], [0, 10], [10, 10]]).graph.edges)
    [(0, 1), (0, 2), (1, 3), (2, 3)]
    """
    from tissue.points import read
    from tissue.triangulation import shared_borders

    positions, nodes = read(points)
    pairs, borders = shared_borders(positions)
    sizes = borders if weighted else None
    return from_pairs(nodes, pairs, sizes, positions=positions, name="points")


def free_sheet(n_cells: int = 1) -> Lattice:
    """A round patch of cells that grows and shrinks as they divide and die. Nodes are their ids."""
    from tissue.sheet import lattice_of

    side = 2 * int(np.sqrt(checks.whole_number("n_cells", n_cells, least=1))) + 3
    spots: Any = hexagonal(side, side).positions
    spots = spots - spots[len(spots) // 2]
    nearest = np.argsort(np.hypot(*spots.T).round(6), kind="stable")[:n_cells]
    return lattice_of(spots[nearest], np.arange(n_cells, dtype=np.int32))


def from_anndata(data: Any, *, key: str = "spatial", weighted: bool = True) -> Lattice:
    """`from_points` for ``obsm[key]`` of an AnnData or an .h5ad file. Nodes are its obs_names."""
    from tissue.spatial import places

    return from_points(places(data, key), weighted=weighted)


def from_labels(
    image: Any,
    *,
    spacing: float | Sequence[float] = 1.0,
    gap: float | None = None,
    weighted: bool = True,
) -> Lattice:
    """The cells of a segmentation, in contact where they share a border. Nodes are the labels.

    Parameters
    ----------
    image
        An array, or a TIFF or PNG file, of rows × columns or planes × rows × columns. Each cell's
        pixels hold its label, and the background is 0.
    spacing
        A pixel's size, or its sizes in the order of the axes: (y, x) or (z, y, x).
    gap
        The widest background across which cells still touch, in the unit of `spacing`. By default
        a fifth of a typical cell's width, and at least two pixels.
    weighted
        As in `from_points`.

    >>> list(from_labels([[1, 1, 0, 5, 5, 9], [1, 1, 0, 5, 5, 9]]).graph.edges)
    [(1, 5), (5, 9)]
    """
    from tissue.segmentation import measure

    found = measure(image, spacing, gap)
    flat = found.places.ndim == 2
    return from_pairs(
        tuple(map(int, found.labels)),
        found.pairs,
        found.borders if weighted else None,
        positions=found.positions,
        image=found.places if flat else None,
        pixel_size=found.spacing[::-1].copy() if flat else None,
        name="labels",
    )


def chain(n_cells: int) -> Lattice:
    """A row of cells with two free ends.

    >>> list(chain(3).graph.edges)
    [(0, 1), (1, 2)]
    """
    checks.whole_number("n_cells", n_cells, least=1)
    return _sheet("chain", 1, n_cells, False)


def ring(n_cells: int) -> Lattice:
    """A row of cells whose ends touch."""
    checks.whole_number("n_cells", n_cells, least=1)
    row = _sheet("ring", 1, n_cells, "tube")
    angles = 2 * np.pi * np.arange(n_cells) / n_cells
    radius = 0.5 / np.sin(np.pi / max(n_cells, 2))
    positions = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return Lattice(row.nodes, row.starts, row.sources, positions=positions, name="ring")


def square(rows: int, columns: int, *, periodic: Periodic = False) -> Lattice:
    """A sheet of square cells with four neighbours each. `periodic` is as in `hexagonal`."""
    return _sheet("square", rows, columns, periodic)


def hexagonal(rows: int, columns: int, *, periodic: Periodic = False) -> Lattice:
    """A sheet of hexagonal cells with six neighbours each. Node ``row * columns + column``.

    Parameters
    ----------
    periodic
        False for an open sheet, ``"tube"`` to join the two ends of each row, True for a torus,
        or a pair that says whether to join (top and bottom, left and right).

    >>> hexagonal(5, 4, periodic=True).graph.degree[0]
    6
    """
    return _sheet("hexagonal", rows, columns, periodic)


def cubic(
    layers: int, rows: int, columns: int, *, periodic: bool | tuple[bool, bool, bool] = False
) -> Lattice:
    """A block of cells with six neighbours each. Node ``(layer * rows + row) * columns + column``.

    `periodic` joins opposite faces: all or none, or those of (layers, rows, columns).

    >>> cubic(3, 3, 3).graph.degree[13]
    6
    """
    sides = {"layers": layers, "rows": rows, "columns": columns}
    shape = [checks.whole_number(name, side, least=1) for name, side in sides.items()]
    if np.shape(periodic) not in ((), (3,)) or np.asarray(periodic).dtype != bool:
        raise ValueError(f"periodic must be False, True or three booleans, not {periodic!r}")
    n_cells = math.prod(shape)
    _require_room(n_cells, 250)
    lines = [
        (ring if joined else chain)(side).adjacency()
        for side, joined in zip(shape, np.broadcast_to(periodic, 3), strict=True)
    ]
    contacts = sparse.kronsum(sparse.kronsum(lines[2], lines[1]), lines[0], format="csr")
    contacts.eliminate_zeros()
    contacts.sort_indices()
    starts, sources = contacts.indptr.astype(np.int32), contacts.indices.astype(np.int32)
    positions = np.indices(shape, dtype=float).reshape(3, -1)[::-1].T.copy()
    return Lattice(range(n_cells), starts, sources, positions=positions, name="cubic")


def _require_room(n_cells: int, bytes_each: int) -> None:
    if n_cells > MAX_CELLS:
        raise ValueError(f"{n_cells:,} cells are more than the limit of {MAX_CELLS:,}")
    what = f"a lattice of {n_cells:,} cells"
    checks.require_memory(what, bytes_each * n_cells, "make it smaller")


def _joined_edges(periodic: Periodic) -> tuple[bool, bool]:
    match periodic:
        case bool() | np.bool_():
            return bool(periodic), bool(periodic)
        case "tube":
            return False, True
        case (bool(top), bool(sides)):
            return top, sides
    raise ValueError(f"periodic must be False, True, 'tube' or two booleans, not {periodic!r}")


def _sheet(name: str, rows: int, columns: int, periodic: Periodic) -> Lattice:
    rows = checks.whole_number("rows", rows, least=1)
    columns = checks.whole_number("columns", columns, least=1)
    n_cells = rows * columns
    _require_room(n_cells, 100)
    staggered = name == "hexagonal"
    table = _neighbor_table(rows, columns, staggered, *_joined_edges(periodic))

    # On a very small torus a cell can meet itself, or the same neighbour twice.
    table.sort(axis=1)
    real = (table >= 0) & (table != np.arange(n_cells, dtype=np.int32)[:, None])
    real[:, 1:] &= table[:, 1:] != table[:, :-1]
    starts = np.zeros(n_cells + 1, dtype=np.int32)
    np.cumsum(real.sum(axis=1, dtype=np.int32), out=starts[1:])

    row = np.arange(rows)[:, None]
    positions = np.empty((rows, columns, 2))
    positions[..., 0] = np.arange(columns) + staggered * (row % 2) / 2
    positions[..., 1] = row * (np.sqrt(3) / 2 if staggered else 1)
    corners = 6 if staggered else 4
    angles = np.pi * (2 * np.arange(corners) + 1) / corners
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * 0.5 / np.cos(np.pi / corners)
    return Lattice(
        range(n_cells), starts, table[real], None, positions.reshape(-1, 2), outline, name=name
    )


def _neighbor_table(
    rows: int, columns: int, staggered: bool, join_top: bool, join_sides: bool
) -> np.ndarray:
    """Cells × directions: the neighbour that way, or -1."""
    if staggered and join_top and not join_sides and rows % 2:
        raise ValueError(f"a hexagonal tube joined top to bottom needs even rows, not {rows}")
    # Moves are (rows up, half cells to the right).
    moves = [(0, -2), (0, 2)]
    moves += [(up, right) for up in (-1, 1) for right in ((-1, 1) if staggered else (0,))]
    # An odd number of staggered rows closes only with a twist. One and a half cells, rather than
    # a half, keeps room for the one-in-three pattern of lateral inhibition.
    twist = 3 if staggered and rows % 2 else 0
    row = np.arange(rows, dtype=np.int32)[:, None]
    halves = 2 * np.arange(columns, dtype=np.int32)
    table = np.empty((rows, columns, len(moves)), dtype=np.int32)
    for direction, (up, right) in enumerate(moves):
        laps, to_row = np.divmod(row + up, rows)
        shift = right + laps * twist + staggered * (row % 2 - to_row % 2)
        turns, to_column = np.divmod((halves + shift) // 2, columns)
        inside = (join_top | (laps == 0)) & (join_sides | (turns == 0))
        table[..., direction] = np.where(inside, to_row * columns + to_column, -1)
    return table.reshape(rows * columns, -1)
