"""A free sheet stays a plausible epithelium, wherever its cells divide and die."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial import KDTree, Voronoi

import tissue as ts
from tissue.sheet import lattice_of, rearranged

NONE = np.array([], dtype=int)


def contacts(positions):
    return lattice_of(positions, np.arange(len(positions)))


def grown(chosen, positions=None, n_cells=800):
    positions, random = (
        np.zeros((1, 2)) if positions is None else positions,
        np.random.default_rng(0),
    )
    while len(positions) < n_cells:
        positions = rearranged(positions, NONE, np.flatnonzero(chosen(positions, random)), random)
    return positions


@pytest.fixture(scope="module")
def colony():
    positions = grown(lambda cells, random: random.random(len(cells)) < 0.2, n_cells=1000)
    return positions - positions.mean(axis=0)


def assert_epithelium(positions):
    lattice = contacts(positions)
    assert nx.is_connected(lattice.graph)
    assert KDTree(positions).query(positions, 2)[0][:, 1].min() > 0.5
    # The middle of the sheet, judged by SciPy's Voronoi diagram and by counting.
    middle = np.median(positions, axis=0)
    radius = 0.6 * np.sqrt(len(positions) * np.sqrt(3) / 2 / np.pi)
    inner = np.linalg.norm(positions - middle, axis=1) < radius
    assert np.diff(lattice.starts)[inner].mean() == pytest.approx(6, abs=0.1)
    assert inner.mean() == pytest.approx(0.6**2, rel=0.1)
    corners = Voronoi(positions).vertices
    corners = corners[np.linalg.norm(corners - middle, axis=1) < radius]
    assert KDTree(positions).query(corners)[0].max() < 0.95  # a missing cell would leave 1


@pytest.mark.parametrize("share", [0.03, 1])
def test_uniform_growth_from_one_cell(share):
    assert_epithelium(grown(lambda cells, random: random.random(len(cells)) < share))


def test_growth_at_the_rim():
    def outermost(cells, random):
        distances = np.linalg.norm(cells - cells.mean(axis=0), axis=1)
        return distances > distances.max() - 1.5

    assert_epithelium(grown(outermost))


def test_growth_in_one_patch(colony):
    assert_epithelium(grown(lambda cells, _: np.hypot(*(cells - 3).T) < 4, colony, 1600))


DEATHS = {
    "a wound": lambda x, y: np.hypot(x, y) < 9,
    "a cut right across": lambda x, y: np.abs(x) < 4,
    "a moat": lambda x, y: np.abs(np.hypot(x, y) - 8) < 3,
    "most, at random": lambda x, y: np.random.default_rng(0).random(len(x)) < 0.7,
}


@pytest.mark.parametrize("name", DEATHS)
def test_the_sheet_closes_after(name, colony):
    dead = np.flatnonzero(DEATHS[name](*colony.T))
    assert_epithelium(rearranged(colony, dead, NONE, np.random.default_rng(0)))


def test_two_distant_survivors_meet(colony):
    dead = np.argsort(colony[:, 0])[1:-1]
    assert contacts(rearranged(colony, dead, NONE, np.random.default_rng(0))).graph.has_edge(0, 1)


def test_rows_keep_their_order_and_cells_their_neighbors(colony):
    dead, mothers = np.random.default_rng(1).permutation(len(colony))[:20].reshape(2, 10)
    before = colony.copy()
    after, again = (rearranged(colony, dead, mothers, np.random.default_rng(2)) for _ in "12")
    assert (after == again).all() and (colony == before).all()
    others = np.delete(np.arange(len(colony)), [*dead, *mothers])
    origins = np.concatenate([others, np.repeat(mothers, 2)])
    assert np.linalg.norm(after - colony[origins], axis=1).max() < 1
    old, new = contacts(colony).graph.subgraph(others), contacts(after).graph
    kept = [new.has_edge(*np.searchsorted(others, edge)) for edge in old.edges]
    assert np.mean(kept) > 0.98
    assert all(new.has_edge(k, k + 1) for k in range(len(others), len(after), 2))


@pytest.mark.parametrize("count", range(6))
def test_few_cells_on_a_line_are_a_chain_and_can_all_die(count):
    positions, nodes = np.arange(count)[:, None] * [0.6, 0.8], np.arange(count) + 10
    lattice = lattice_of(positions, nodes)
    assert lattice.nodes == list(nodes) and lattice.is_free
    assert list(lattice.graph.edges) == list(nx.path_graph(nodes).edges)
    assert rearranged(positions, np.arange(count), NONE, np.random.default_rng(0)).shape == (0, 2)


def test_a_hexagonal_sheet_keeps_its_contacts():
    expected = ts.lattice.hexagonal(7, 8)
    found = contacts(expected.positions)
    assert found.weights is None
    assert found.starts.tolist() == expected.starts.tolist()
    assert found.sources.tolist() == expected.sources.tolist()
