"""Using bursting networks: stating them, editing cells, repeating runs, and bad input."""

import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from harissa import NetworkModel
from hypothesis import given
from hypothesis import strategies as st
from reference import reference
from scipy import stats

import tissue as ts
from tissue.scenario import load

EDGES = {("stimulus", "a"): 10.0, ("a", "b"): -6.0, ("b", "b"): 2.0}
NETWORK = ts.Bursting(EDGES, basal={"a": -5, "b": 2}, mrna_decay=0.5, protein_decay=0.1)


def row(network=NETWORK, n=50, **options):
    return ts.Tissue(ts.lattice.chain(n), network, **{"seed": 1, **options})


def after(tissue, duration):
    tissue.run(duration, record=[])
    return tissue


def test_every_form_of_a_network_gives_the_same_run(tmp_path):
    options = {"basal": [-5, 2], "mrna_decay": 0.5, "protein_half_life": np.log(2) / 0.1}
    matrix = pd.DataFrame([[10, 0], [0, -6], [0, 2]], ["Stimulus", "a", "b"], ["a", "b"])
    path = tmp_path / "edges.csv"
    path.write_text(
        "\ufeffMy network\r\nSource;TARGET;weight\r\nstimulus;a;10\r\n\r\na;b;-6\r\nb;b;2,0"
    )
    model = NetworkModel(2)
    model.inter[:, 1:], model.basal[1:], model.d[0], model.d[1] = matrix, [-5, 2], 0.5, 0.1
    forms = [
        ts.Bursting(matrix.iloc[::-1], **options),
        ts.Bursting(matrix.to_numpy(), genes=["a", "b"], **options),
        ts.Bursting.from_edges(NETWORK.edges, **options),
        ts.Bursting.from_edges(path, **options),
        ts.Bursting.from_graph(NETWORK.to_graph()),
        ts.Bursting.from_harissa(model, genes=["a", "b"]),
        NETWORK.replace(),
    ]
    expected = after(row(), 30).state
    for network in forms:
        pd.testing.assert_frame_equal(after(row(network), 30).state.copy(), expected.copy())


def test_a_cell_shows_and_takes_mrna_and_protein_by_gene():
    tissue = row(NETWORK.knock_out("a"))
    cell = tissue.cells[3]
    cell.protein["a"], cell.expression["b"] = 2, 70
    assert (dict(cell.protein), dict(cell.expression)) == ({"a": 2, "b": 0}, {"a": 0, "b": 70})
    recording = tissue.run(10)
    assert cell.protein["a"] == tissue.protein.at[3, "a"] == pytest.approx(2 / np.e)
    assert list(recording.genes) == ["a", "b"] and recording.inputs == ()


def test_knock_out_and_overexpression_reach_the_target():
    def means(network):
        return after(row(network, 2000), 100).protein.mean()

    assert means(NETWORK).to_dict() == pytest.approx({"a": 1, "b": 0.05}, abs=0.04)
    assert means(NETWORK.knock_out("a")).to_dict() == pytest.approx({"a": 0, "b": 1}, abs=0.04)
    assert means(NETWORK.knock_out("b").overexpress("b"))["b"] == pytest.approx(1, abs=0.04)
    assert means(NETWORK.overexpress("b", fold=3))["b"] == pytest.approx(3, abs=0.05)


def test_burn_in_is_a_run_without_the_stimulus_and_happens_once():
    tissue = row(NETWORK.replace(burn_in=12), 5000)
    plain = after(row(n=5000, signals={"stimulus": 0}, seed=2), 12)
    assert tissue.time == 0
    assert stats.ks_2samp(tissue.state, plain.state).pvalue.min() > 1e-3
    before = tissue.state.copy()
    tissue.parameters["speed"] = 2
    assert np.array_equal(tissue.run(0).values[0], before)


def test_a_cell_that_is_made_a_mutant_or_copied_has_no_second_burn_in():
    network = NETWORK.replace(burn_in=12)
    tissue = after(row(network), 20)
    before = tissue.state.to_numpy()
    tissue.cells[0].regulator = network.knock_out("a")
    tissue.cells[1] = tissue.cells[2]
    assert np.array_equal(tissue.run(0).values[0, :2], before[[0, 2]])


def test_any_signal_can_be_an_input():
    network = ts.Bursting({("drug", "g"): 60}, inputs=["drug"], basal=-30, max_frequency=20)
    dose = (np.arange(50) < 25) * ts.Pulse(start=3, stop=4)
    mrna = row(network, signals={"drug": dose}).run(8, every=1)["g"]
    assert not mrna.loc[:3].any(axis=None) and not mrna.iloc[:, 25:].any(axis=None)
    assert (mrna.loc[4][:25] > 0).all()
    assert mrna.loc[8].to_numpy() == pytest.approx(mrna.loc[4] * 0.5 ** (4 / 9))


def test_speed_changes_the_unit_of_time():
    slow, fast = after(row(n=5000), 12), after(row(NETWORK(speed=4), 5000, seed=2), 3)
    assert stats.ks_2samp(slow.state, fast.state).pvalue.min() > 1e-3


@pytest.mark.parametrize(
    "build",
    [
        lambda: row(n=3000),
        lambda: row(NETWORK.replace(off_rate=2, burn_in=3), 3000),
        lambda: load("bursty_notch")(size=40).tissue,
        lambda: load("mixed_tissue")(rows=60).tissue,
    ],
)
def test_threads_parts_and_observations_change_no_bit(build, threads):
    with threads(1):
        whole = after(build(), 12).state
    with threads(2):
        parts = after(build(), 4.33)
        parts.counts()
        parts.run(7.67, every=0.7)
    assert np.array_equal(whole, parts.state, equal_nan=True)


def test_no_two_cells_genes_or_seeds_share_noise():
    network = ts.Bursting({}, genes=["a", "b"], mrna_decay=4, max_frequency=40)
    runs = [row(network, 300, seed=seed).run(1000, every=2).values[1:, :, :2] for seed in (1, 2)]
    series = np.concatenate(runs, axis=1).reshape(500, -1)
    for lag in 0, 1:
        r = np.corrcoef(series[lag:], series[: 500 - lag], rowvar=False)[:1200, 1200:]
        np.fill_diagonal(r, 0)
        assert np.abs(r).max() < 6 / np.sqrt(500)


@given(st.integers(0, 10**6), st.booleans())
def test_levels_of_any_network_stay_finite_and_not_negative(seed, two_state):
    random, genes = np.random.default_rng(seed), list("abcdefghijkl")
    names = "mrna_decay", "protein_decay", "min_frequency", "max_frequency", "burst_size"
    rates = {name: 10 ** random.uniform(-3, 1, 12) for name in names + ("off_rate",) * two_state}
    weights = random.normal(0, 10 ** random.uniform(0, 4), (12, 12)) * (
        random.random((12, 12)) < 0.4
    )
    levels = row(ts.Bursting(weights, genes=genes, **rates), 5).run(20, every=3.3).values
    assert np.isfinite(levels).all() and levels.min() >= 0 and levels.max() > 0


def test_cardamom_fits_its_own_data():
    """Run as CARDAMOM does, with 576 h for the last time, HARISSA is 0.32 from the real cells."""
    folder = reference("bursting/Semrau")
    network, start = ts.Bursting.from_cardamom(folder), ts.bursting.cardamom_cells(folder)
    panel = np.loadtxt(folder / "Data/panel_real.txt")[:, 1:]
    times = np.unique(panel[0])[1:]
    data = ts.bursting.snapshots(network, [*times[:-1], 576], n_cells=280, start=start, seed=1)
    distances = [
        stats.wasserstein_distance(counts[:, k], panel[2 + k, panel[0] == time])
        for time, counts in zip(times, np.split(data.X, len(times)), strict=True)
        for k in range(41)
    ]
    assert np.mean(distances) == pytest.approx(0.32, abs=0.025)
    assert len(network.edges) == 1332
    assert len(ts.Bursting.from_cardamom(folder, factor=10, threshold=4).edges) == 131


def test_a_damaged_cardamom_project_is_refused_by_file(tmp_path):
    folder = shutil.copytree(
        reference("bursting/Network4"), tmp_path / "project", copy_function=shutil.copyfile
    )
    (folder / "cardamom").chmod(0o755)
    np.save(folder / "cardamom/bet.npy", np.array([{}], dtype=object))
    with pytest.raises(ValueError, match=r"bet\.npy is not a NumPy array of numbers"):
        ts.Bursting.from_cardamom(folder)
    np.save(folder / "cardamom/inter.npy", np.zeros((4, 4)))
    with pytest.raises(ValueError, match=r"inter\.npy has shape \(4, 4\)"):
        ts.Bursting.from_cardamom(folder)
    with pytest.raises(FileNotFoundError, match=r"panel_genes\.txt"):
        ts.Bursting.from_cardamom(tmp_path)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ts.Bursting(EDGES, mrna_decay={"b": -1}), "mrna_decay of 'b' must be greater"),
        (lambda: ts.Bursting(EDGES, max_frequency=[1, np.inf]), "max_frequency of 'b' .* finite"),
        (lambda: ts.Bursting(EDGES, burst_size=[np.nan, 1]), "burst_size of 'a' must be finite"),
        (lambda: ts.Bursting(EDGES, basal=[1, 2, 3]), r"basal has shape \(3,\), but there are 2"),
        (lambda: ts.Bursting(EDGES, basal={"A": 1}), "gene in basal 'A'; did you mean 'a'"),
        (lambda: ts.Bursting(EDGES, genes=["a"]), "unknown gene or input 'b'"),
        (lambda: ts.Bursting(EDGES, mrna_decay=1, mrna_half_life=1), "not both"),
        (lambda: ts.Bursting({("a", "b"): np.nan}), "weight of a → b must be finite"),
        (lambda: ts.Bursting({("a", "stimulus"): 1}), "an input and not a gene"),
        (lambda: ts.Bursting(np.ones((4, 2)), genes=["a", "b"]), r"shape \(4, 2\)"),
        (lambda: ts.Bursting.from_graph(nx.Graph([("a", "b")])), "DiGraph"),
        (lambda: ts.Bursting.from_graph(nx.DiGraph([("a", "b")])), "weight of a → b"),
        (lambda: ts.Bursting.from_edges(NETWORK.edges.iloc[[1, 1]]), "a → b is listed twice"),
        (lambda: NETWORK.knock_out("c"), "unknown gene.*'c'"),
        (lambda: NETWORK.overexpress("c"), "unknown gene 'c'"),
        (lambda: row(initial={"protein:a": -1}), "'protein:a' of cell 0 must be at least 0"),
        (lambda: row(NETWORK.replace(inputs="drug")), "'drug' of bursting has no signal"),
        (lambda: row(NETWORK.replace(max_frequency={"b": 1e9})).run(96), "hours of computing.*'b'"),
        (lambda: NETWORK.replace(burn_in=1e12), "hours of computing"),
    ],
)
def test_bad_input_is_refused_by_name(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt()
