"""Signals from beyond the direct neighbours."""

import copy

import networkx as nx
import numpy as np
import pytest
from models import after, collier_tissue, heard, landscape, listening, random_levels
from numpy.testing import assert_allclose, assert_array_equal

import tissue as ts
from tissue.lattice import chain, hexagonal


def shortest_path_weights(graph, rings):
    weights = np.zeros((len(graph), len(graph)))
    for u, lengths in nx.all_pairs_shortest_path_length(graph, cutoff=len(rings)):
        for v, length in lengths.items():
            if length:
                weights[v, u] = rings[length - 1] * (graph[u][v]["weight"] if length == 1 else 1)
    return weights


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("reach", "rings"), [(3, [1, 1, 1]), ([2, 0.5], [2, 0.5]), ([0, 1], [0, 1])]
)
def test_each_cell_within_reach_is_heard_once_beside_a_direct_signal(directed, reach, rings):
    graph = nx.gnm_random_graph(600, 900, seed=1, directed=directed)  # enough to be reordered
    nx.set_edge_attributes(graph, dict(zip(graph.edges, random_levels(900), strict=True)), "weight")
    levels, far = random_levels(600, seed=1), shortest_path_weights(graph, rings)
    direct = shortest_path_weights(graph, [1]) @ levels
    tissue = listening(graph, ts.NeighborSum("c", reach=reach), initial=levels)
    assert_allclose(heard(tissue), far @ levels)
    tissue.signals["heard"] = ts.NeighborMean("c", reach=reach) + ts.NeighborSum("c")
    assert_allclose(heard(tissue), far @ levels / np.maximum(far.sum(axis=1), 1e-300) + direct)


def test_lateral_inhibition_reaches_as_far_as_it_is_told():
    signals = {"f": ts.LateralInhibition(sender="ciliated", receiver="club", reach=2), "k": 0}
    row = ts.Tissue(chain(5), landscape(), signals=signals, initial=["ciliated"] + ["club"] * 4)
    assert np.sign(row.inputs["f"]).tolist() == [-1, 1, 1, -1, -1]


def long_range_sheet():
    """Rows as long as blocks, so that the far contacts cross blocks that direct ones do not."""
    tissue = collier_tissue(hexagonal(200, 512), method="euler", dt=0.1)
    assert tissue.inputs.size  # a tiling for direct contacts now exists, and must not be used again
    tissue.signals["ligand"] = ts.NeighborMean("delta", reach=3)
    return tissue


def test_many_sweeps_at_once_give_the_bits_of_single_steps():
    assert_array_equal(after(long_range_sheet(), 2), after(long_range_sheet(), 2, every=0.1))


def test_the_number_of_threads_changes_no_bit(threads):
    tissue, results = long_range_sheet(), []
    for count in (1, 2):
        with threads(count):
            results.append(after(copy.deepcopy(tissue), 2))
    assert_array_equal(*results)


def test_protrusions_give_sparser_senders_which_are_out_of_each_others_reach():
    lattice, shares = hexagonal(30, 30, periodic=True), []
    steep = ts.library.collier(k=4, h=4, a=0.02**4, b=0.1**-4, noise=0)
    for reach in (1, 2, 3):
        tissue = ts.Tissue(lattice, steep, signals=ts.library.signals(steep, reach=reach), seed=1)
        tissue.expression = random_levels(900, 2)
        tissue.run(100)
        senders = tissue.fates.index[tissue.fates == "sender"]
        assert not nx.power(tissue.graph, reach).subgraph(senders).edges
        shares.append(len(senders) / 900)
    # The densest packings at these distances have one sender in 3, 7 and 12 cells.
    assert 1 / 3 >= shares[0] > 1 / 7 >= shares[1] > 1 / 12 >= shares[2] > 1 / 37


@pytest.mark.parametrize(
    ("reach", "message"),
    [
        (0, "reach must be at least 1"),
        (1.5, "reach must be a whole number"),
        (10**9, "reach counts contacts"),
        ([1, -1], "a weight in reach must be at least 0"),
        ([], "reach needs a weight above 0"),
    ],
)
def test_a_bad_reach_is_refused(reach, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ts.NeighborMean("c", reach=reach)
