import networkx as nx
import numpy as np
import pytest

import tissue as ts
from tissue import frames, patterns

NAMES = ("uncommitted", "a", "b")


def recording(lattice, codes, values=None):
    codes = np.array(codes, dtype=np.int16)
    values = np.zeros((*codes.shape, 2)) if values is None else values
    times, ids = np.arange(len(codes)) / 2, np.arange(len(lattice))
    return ts.Recording(times, NAMES[1:], values, NAMES, codes, lattice, ids, (), {})


@pytest.mark.parametrize("directed", [False, True])
def test_statistics_match_counts_in_networkx(directed):
    graph = nx.gnp_random_graph(60, 0.04, seed=0, directed=directed)
    codes = np.random.default_rng(0).integers(0, 3, (2, 60))
    result, first = recording(ts.lattice.from_graph(graph), codes), codes[0]
    heard = graph.predecessors if directed else graph.neighbors
    assert list(patterns.fate_shares(result, time=0)) == [np.mean(first == k) for k in range(3)]
    unlike = np.mean([first[u] != first[v] for u, v in graph.edges])
    assert patterns.unlike_neighbor_share(result, time=0) == pytest.approx(unlike)
    for code, other in ((1, None), (2, "b")):
        expected = sum(first[v] == 1 and code in first[list(heard(v))] for v in graph)
        assert patterns.touching(result, "a", other, time=0) == expected > 0


def test_a_cell_does_not_touch_itself():
    alone = recording(ts.lattice.from_graph(nx.Graph([(0, 0)])), [[1]])
    assert patterns.touching(alone, "a") == 0
    assert np.isnan(patterns.unlike_neighbor_share(alone))


@pytest.mark.parametrize("batch", [4, 8, 1000])
def test_commitment_is_the_last_change_and_mixing_the_highest_overlap(batch, monkeypatch):
    monkeypatch.setattr(frames, "BATCH_VALUES", batch)
    codes = [[0, 1, 1, 0], [1, 0, 1, 1], [0, 2, 1, 1], [1, 2, 1, 1], [1, 2, 1, 0]]
    values = np.random.default_rng(0).random((5, 4, 2))
    result = recording(ts.lattice.chain(4), codes, values)
    np.testing.assert_array_equal(patterns.commitment_times(result), [1.5, 1, np.nan, np.nan])
    np.testing.assert_array_equal(patterns.mixing(result, "a", "b"), values.min(2).max(0))


def test_an_unknown_fate_gets_the_nearest():
    with pytest.raises(ValueError, match="unknown fate 'A'; did you mean 'a'"):
        patterns.touching(recording(ts.lattice.chain(1), [[1]]), "A")
