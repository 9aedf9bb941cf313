"""A seed fixes a run to the bit, however it is divided, observed, copied or executed."""

import copy
import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import (
    METHODS,
    after,
    collier,
    collier_tissue,
    follower,
    landscape,
    listener,
    random_levels,
    run_python,
)
from numpy.testing import assert_allclose, assert_array_equal

import tissue as ts
from tissue.lattice import from_graph, hexagonal, ring

NOISY = collier(noise=0.01)


def plain(method, lattice=None, seed=1):
    return collier_tissue(lattice or hexagonal(5, 7), NOISY, method=method, dt=0.04, seed=seed)


def motley(method, lattice=None, seed=1):
    """Every kind of regulator and of signal at once."""
    lattice = lattice or hexagonal(3, 5)
    kinds = [NOISY, listener(decay=9, noise=0.1), follower, landscape(tau=4)]
    regulators = [kinds[k] for k in np.random.default_rng(0).permutation(len(lattice)) % 4]
    signals = {
        "ligand": ts.NeighborMean("delta") + ts.NeighborSum(ts.Level("c") * np.cos),
        "heard": ts.NeighborMean("Krt5") * ts.Pulse(start=0.05, stop=0.31, period=0.5),
        "k": ts.Ramp(0, 0.3, start=0.1, stop=0.7, clock="age") + ts.NeighborMean("c"),
        "f": ts.LateralInhibition(sender="ciliated", receiver="club") * random_levels(len(lattice)),
    }
    return ts.Tissue(lattice, regulators, signals=signals, seed=seed, method=method, dt=0.04)


def test_a_seed_fixes_the_run_and_one_is_drawn_and_kept_if_left_out():
    first, second = plain("euler", seed=None), plain("euler", seed=None)
    recording = first.run(1)
    assert_array_equal(after(plain("euler", seed=recording.seed), 1), first.state)
    assert (after(second, 1) != first.state.to_numpy()).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("build", [plain, motley])
def test_one_thread_and_two_give_the_same_bits(threads, build, method):
    irregular = from_graph(nx.connected_watts_strogatz_graph(2101, 4, 0.05, seed=1))
    for lattice in (hexagonal(301, 21, periodic=True), irregular):
        with threads(1):
            expected = after(build(method, lattice), 0.5)
        with threads(2):
            assert_array_equal(after(build(method, lattice), 0.5), expected)
            switching = build(method, lattice)
            switching.run(0.23)
        with threads(1):
            assert_array_equal(after(switching, 0.27), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("build", [plain, motley])
def test_neither_frames_nor_stops_change_the_trajectory(build, method):
    expected = after(build(method), 1)
    for every in (0.04, 0.2, 0.07, 0.013, 5):
        assert_array_equal(after(build(method), 1, every=every), expected)
    assert_array_equal(after(build(method), 0.33, 0.67), expected)
    assert_array_equal(after(build(method), 0.33, 0, 0.01, 0.66, record="ligand"), expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_frame_between_steps_is_the_end_of_a_run_that_stops_there(method):
    frames = motley(method).run(1, every=0.11)
    assert_array_equal(frames.values[3], after(motley(method), 0.33))


@given(st.lists(st.floats(0, 0.5), min_size=1, max_size=6), st.sampled_from(METHODS))
def test_any_division_of_a_run_ends_at_the_same_time_and_state(parts, method):
    divided, whole = plain(method), plain(method)
    assert_array_equal(after(divided, *parts, every=0.09), after(whole, divided.time))
    assert divided.time == pytest.approx(sum(parts), rel=1e-13)


def test_many_short_runs_do_not_drift_off_the_clock():
    tissue = plain("euler")
    assert_array_equal(after(tissue, *[0.01] * 300), after(plain("euler"), 3))
    assert tissue.time == 3


def test_looking_at_a_tissue_between_steps_changes_nothing():
    tissue = motley("adaptive")
    tissue.run(0.33)
    _ = tissue.inputs, tissue.fates, tissue.expression, tissue.method, dict(tissue.parameters)
    _ = [(cell.regulator, cell.fate, dict(cell.state)) for cell in tissue.cells.values()]
    assert_array_equal(after(tissue, 0.67), after(motley("adaptive"), 1))


@pytest.mark.parametrize("method", ["euler", "adaptive"])
@pytest.mark.parametrize("build", [plain, motley])
def test_a_deep_copy_goes_on_by_itself_to_the_same_result(build, method):
    tissue = build(method)
    stopped = after(tissue, 0.33)
    assert_array_equal(after(copy.deepcopy(tissue), 0.67), after(build(method), 1))
    assert_array_equal(tissue.state, stopped)


def test_a_pickled_tissue_goes_on_to_the_same_result():
    tissue = ts.Tissue(ring(5), landscape(), signals={"k": np.sin, "f": 0.1}, seed=1)
    tissue.run(0.33)
    assert_array_equal(after(pickle.loads(pickle.dumps(tissue)), 0.67), after(tissue, 0.67))


@pytest.mark.parametrize("method", METHODS)
def test_relabelling_cells_only_permutes_a_noise_free_result(method):
    graph = hexagonal(25, 27).graph
    levels = pd.DataFrame(random_levels(len(graph), 2), columns=["notch", "delta"])
    order = np.random.default_rng(1).permutation(len(graph))
    shuffled = nx.empty_graph(map(str, order))
    shuffled.add_edges_from((str(u), str(v)) for u, v in graph.edges)
    expected = after(collier_tissue(graph, initial=levels, method=method), 2)
    relabelled = collier_tissue(shuffled, initial=levels.rename(index=str), method=method)
    assert_allclose(after(relabelled, 2), expected[order], rtol=1e-11)


def test_a_cells_result_does_not_depend_on_how_many_follow_it():
    def first_three(n_cells):
        signals = {"ligand": 0.1}
        return after(ts.Tissue(ring(n_cells), NOISY, signals=signals, seed=1, method="rk4"), 1)[:3]

    for n_cells in (4, 33, 2049):
        assert_array_equal(first_three(n_cells), first_three(3))


def short_runs():
    lineage = ts.agrn.random_lineage(1, 1, 3)
    network = ts.Bursting({("a", "b"): -5, ("b", "a"): 5}, max_frequency=5, burn_in=1)
    others = (
        ts.AGRN(lineage).toward(lineage.leaves[-1]),
        network,
        network.replace(off_rate=3),
        network.ode(),
    )
    runs = [ts.Tissue(ring(3), each, seed=0).run(3).values[-1] for each in others]
    runs += [after(motley(method, ring(5)), 0.05, 0.05) for method in METHODS]
    return np.concatenate([np.ravel(each) for each in runs]).tolist()


@pytest.mark.slow
def test_compiled_and_uncompiled_runs_agree():
    script = "import json, test_reproducibility as t; print(json.dumps(t.short_runs()))"
    uncompiled = json.loads(run_python("-c", script, NUMBA_DISABLE_JIT="1"))
    assert_allclose(uncompiled, short_runs(), rtol=1e-9, atol=1e-13)
