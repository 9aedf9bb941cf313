"""Lattices against networkx and geometry, and sums over neighbours against SciPy."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import after, heard, listener, listening, random_levels
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import Delaunay, KDTree

import tissue as ts
from tissue.lattice import chain, from_graph, hexagonal, ring, square


def edges(graph):
    return set(map(frozenset, graph.edges))


@pytest.mark.parametrize("n_cells", [2, 3, 8])
def test_chains_and_rings_are_paths_and_cycles(n_cells):
    assert edges(chain(n_cells).graph) == edges(nx.path_graph(n_cells))
    assert edges(ring(n_cells).graph) == edges(nx.cycle_graph(n_cells))


@pytest.mark.parametrize("shape", [(1, 4), (2, 2), (3, 5), (6, 7)])
@pytest.mark.parametrize("periodic", [False, True, "tube", (True, False)])
def test_square_sheets_are_grid_graphs(shape, periodic):
    grid = nx.grid_2d_graph(*shape, periodic=(False, True) if periodic == "tube" else periodic)
    numbered = nx.relabel_nodes(grid, lambda node: node[0] * shape[1] + node[1])
    assert edges(square(*shape, periodic=periodic).graph) == edges(numbered)


@pytest.mark.parametrize(
    ("rows", "columns", "periodic"),
    [(5, 7, False), (4, 4, False), (5, 7, "tube"), (6, 5, True), (6, 5, (True, False))],
)
def test_hexagons_touch_when_their_centres_are_one_apart(rows, columns, periodic):
    lattice = hexagonal(rows, columns, periodic=periodic)
    width = columns if periodic in (True, "tube") else 99
    height = rows * np.sqrt(3) / 2 if periodic in (True, (True, False)) else 99
    close = KDTree(lattice.positions, boxsize=(width, height)).query_pairs(1.001)
    assert edges(lattice.graph) == set(map(frozenset, close))


def test_an_open_hexagonal_sheet_is_the_triangular_graph():
    assert nx.is_isomorphic(hexagonal(5, 4).graph, nx.triangular_lattice_graph(4, 6))


@pytest.mark.parametrize("shape", [(5, 5), (7, 6), (6, 7), (9, 9)])
def test_on_any_hexagonal_torus_a_cell_is_ringed_by_six(shape):
    graph = hexagonal(*shape, periodic=True).graph
    assert all(nx.is_isomorphic(graph.subgraph(graph[x]), nx.cycle_graph(6)) for x in graph)


@given(st.sampled_from([square, hexagonal]), st.integers(1, 9), st.integers(1, 9))
def test_neighbors_are_mutual_distinct_and_not_the_cell_itself(sheet, rows, columns):
    for periodic in (False, "tube", True):
        contacts = sheet(rows, columns, periodic=periodic).adjacency().toarray()
        assert_array_equal(contacts, contacts.T)
        assert contacts.max() <= 1 and not contacts.trace()


@pytest.mark.parametrize(
    "labels",
    [
        ["c", "a", "b"],
        [(0, 1), (1, 0), (0, 0)],
        [2, 0, 1],
        [0.0, 1.0, 2.0],
        ["a", 7, (1, "x")],
        [frozenset([1]), frozenset([1, 2]), frozenset()],
    ],
    ids=str,
)
def test_any_labels_name_the_cells(labels):
    levels = dict(zip(labels[::-1], [4.0, 2.0, 1.0], strict=True))
    tissue = listening(nx.path_graph(labels), ts.NeighborSum("c"), initial={"c": levels})
    assert list(tissue.cells) == list(tissue.graph) == list(tissue.expression.index) == labels
    assert [tissue.cells[node].expression["c"] for node in labels] == [1, 2, 4]
    assert [cell.node for cell in tissue.cells[labels[1]].neighbors] == labels[::2]
    assert heard(tissue).tolist() == [2, 5, 2]
    tissue.expression = tissue.expression.iloc[::-1] * 2
    assert tissue.run(0)["c"].iloc[0].to_dict() == {x: 2 * level for x, level in levels.items()}


def test_an_edge_points_to_the_cell_that_hears():
    tissue = listening(nx.DiGraph([("u", "v")]), ts.NeighborMean("c"), initial=[3, 5])
    assert tissue.inputs["heard"].to_dict() == {"u": 0, "v": 3}
    assert tissue.cells["v"].neighbors == (tissue.cells["u"],) and not tissue.cells["u"].neighbors
    assert list(tissue.graph.edges) == [("u", "v")]


def test_the_mean_over_no_neighbors_or_no_weight_is_zero():
    weightless = nx.Graph([(0, 1, {"weight": 0})])
    for lattice in (nx.empty_graph(40), weightless, chain(1), ring(1)):
        assert (after(listening(lattice, ts.NeighborMean("c"), initial=7), 1) == 7).all()


def test_parallel_edges_add_up_and_a_loop_counts_once():
    graph = nx.MultiGraph([(0, 1), (0, 1, {"weight": 2.5}), (1, 1)])
    assert heard(listening(graph, ts.NeighborSum("c"), initial=[1, 10])).tolist() == [35, 13.5]


def test_a_graph_comes_back_with_its_weights_positions_and_attributes():
    graph = nx.random_geometric_graph(30, 0.3, seed=1).to_directed()
    nx.set_edge_attributes(graph, {edge: 1.0 + k for k, edge in enumerate(graph.edges)}, "weight")
    nx.set_node_attributes(graph, {x: tuple(pos) for x, pos in graph.nodes(data="pos")}, "pos")
    graph.nodes[3]["region"] = "distal"
    assert nx.utils.graphs_equal(from_graph(graph).graph, graph)


def weighted(graph):
    weights = random_levels(graph.number_of_edges())
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    return graph


def delaunay(n_cells):
    graph = nx.empty_graph(n_cells)
    triangles = Delaunay(random_levels(n_cells, 2)).simplices.tolist()
    graph.add_edges_from(pair for a, b, c in triangles for pair in ((a, b), (b, c), (a, c)))
    return graph


def striped(rows, columns):
    """Weights that stay the same along a row, so that weighted sums go by vectors too."""
    graph = square(rows, columns).graph.copy()
    nx.set_edge_attributes(graph, {e: 1 / (1 + min(e) // columns) for e in graph.edges}, "weight")
    return graph


GRAPHS = {
    "chain": lambda: chain(513).graph,
    "ring": lambda: ring(2049).graph,
    "square": lambda: square(47, 53, periodic=True).graph,
    "hexagonal": lambda: hexagonal(61, 67).graph,
    "long torus": lambda: hexagonal(1001, 19, periodic=True).graph,
    "striped": lambda: striped(45, 51),
    "delaunay": lambda: delaunay(3001),
    "star": lambda: nx.star_graph(2100),
    "directed": lambda: weighted(nx.gnm_random_graph(2503, 5000, seed=1, directed=True)),
    "one way": lambda: nx.path_graph(4099, nx.DiGraph),
}


def matrices(graph):
    sums = nx.to_scipy_sparse_array(graph, dtype=float).T.tocsr()
    totals = sums.sum(axis=1)
    return sums, sparse.diags_array(1 / np.where(totals, totals, 1)) @ sums


@pytest.mark.parametrize("name", GRAPHS)
def test_sums_and_means_are_sparse_products_in_every_step(name):
    graph = GRAPHS[name]()
    (sums, means), levels = matrices(graph), random_levels(len(graph))
    signal = ts.NeighborMean("c") - 0.01 * ts.NeighborSum("c")
    tissue = listening(graph, signal, listener(decay=1), initial=levels, dt=0.1, method="euler")
    assert_allclose(heard(tissue), means @ levels - 0.01 * sums @ levels, rtol=0, atol=1e-12)
    for _ in range(201):
        levels = levels + 0.1 * (means @ levels - 0.01 * sums @ levels - levels)
    assert_allclose(after(tissue, 20.1)[:, 0], levels, rtol=0, atol=1e-11)


@given(st.integers(1, 70), st.floats(0, 1), st.booleans(), st.booleans())
def test_sums_and_means_hold_on_any_small_graph(n_cells, density, directed, weights):
    graph = nx.gnp_random_graph(n_cells, density, seed=1, directed=directed)
    graph, levels = weighted(graph) if weights else graph, random_levels(n_cells)
    for signal, matrix in zip((ts.NeighborSum, ts.NeighborMean), matrices(graph), strict=True):
        assert_allclose(heard(listening(graph, signal("c"), initial=levels)), matrix @ levels)


def test_values_per_cell_follow_their_cells_when_those_are_reordered_in_memory():
    rates, supplies, start = 1 + random_levels(3, 1001)
    shuffled = pd.Series(supplies).sample(frac=1, random_state=1)
    tissue = listening(delaunay(1001), shuffled, listener(decay=rates), initial=start)
    expected = supplies / rates + (start - supplies / rates) * np.exp(-rates)
    assert_allclose(tissue.run(1).levels("c"), [start, expected], rtol=1e-6)
    assert_array_equal(tissue.parameters["decay"], rates)
    assert tissue.cells[500].parameters["decay"] == rates[500]
