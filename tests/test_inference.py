"""Network inference, on networks whose truth is known and on CARDAMOM's data."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from reference import reference
from scipy import optimize, special, stats

import tissue as ts
from tissue.cli import main
from tissue.inference import paths, regression
from tissue.inference.course import course_of, hours_of
from tissue.inference.fitting import Objective, Parameters
from tissue.inference.rates import rates_of

CASCADE = {("stimulus", "a"): 10, ("a", "b"): 10, ("b", "c"): 10}
TRUE = CASCADE | {("b", "d"): -10}
RATES = {"mrna_decay": 0.5, "protein_decay": 0.1}
NETWORK = ts.Bursting(TRUE, basal={"a": -5, "b": -5, "c": -5, "d": 5}, burn_in=40, **RATES)
TIMES = [0, 4, 8, 14, 20, 28, 36, 48]


@pytest.fixture(scope="module")
def cells():
    data = ts.bursting.snapshots(NETWORK, TIMES, n_cells=150, seed=1)
    return data.to_df().assign(time=data.obs["time"])


@pytest.fixture(scope="module")
def fitted(cells):
    """With no rates, a gene that is never counted, unequal groups, and times as text."""
    uneven = cells.drop(cells.index[450:585]).assign(silent=0)
    return ts.infer(
        uneven.assign(time=[f"{100 + t:g} h" for t in uneven["time"]]), resamples=6, seed=1
    )


def strongest(edges):
    top = edges.query("source != target").head(len(TRUE))
    return dict(zip(zip(top["source"], top["target"], strict=True), 10 * top["sign"], strict=True))


def test_the_true_edges_come_first_and_are_stable(fitted):
    edges = fitted.edges.set_index(["source", "target"])
    assert strongest(fitted.edges) == TRUE
    assert edges.loc[list(TRUE), "stable"].all()
    assert edges.query("source != target")["stable"].sum() <= len(TRUE) + 2
    first, second, third, _ = edges.loc[list(TRUE), "time"]
    assert 104 == first < second < third


def test_the_pace_is_found_without_rates(fitted):
    assert fitted.kinetics.loc["a", "protein_decay"] == pytest.approx(0.1, rel=0.4)


def test_the_quick_ranking_finds_the_cascade(cells):
    assert strongest(ts.inference.rank_edges(cells, rates=RATES)).items() > CASCADE.items()


def test_the_network_simulates_as_fitted(cells, fitted):
    again = ts.bursting.snapshots(fitted, TIMES, n_cells=600, seed=2)
    simulated = again.to_df().assign(time=again.obs["time"])
    assert not simulated.pop("silent").any()
    errors = (simulated.groupby("time").mean() - cells.groupby("time").mean()).abs()
    assert errors.to_numpy().mean() < 6  # an active gene has 100, with a standard error of 6
    assert errors.loc[0, "d"] < 6 < cells.query("time == 0")["d"].mean()


def test_one_late_time_spoils_neither_the_pace_nor_the_times_of_edges():
    data = ts.bursting.snapshots(NETWORK, [*TIMES, 1000], n_cells=100, seed=1)
    network = ts.infer(data, resamples=0, seed=1)
    assert network.kinetics.loc["a", "protein_decay"] == pytest.approx(0.1, rel=0.4)
    assert network.edges.set_index(["source", "target"]).loc[list(CASCADE), "time"].max() <= 36


def test_steady_abundant_genes_burst_at_a_rate_that_can_be_simulated(cells, monkeypatch):
    monkeypatch.setattr("tissue.inference.networks.ITERATIONS", 200)
    steady = {name: np.random.default_rng(0).poisson(3000, len(cells)) for name in "uvw"}
    network = ts.infer(cells[["time", "a"]].assign(**steady), resamples=0, seed=1)
    bursts = network.kinetics.eval("max_frequency / mrna_decay")
    assert bursts["a"] < 30 and bursts.max() < 400
    later = ts.bursting.snapshots(network, [48], n_cells=20, seed=1).to_df()
    assert later["u"].mean() == pytest.approx(3000, rel=0.1)


def test_the_bar_does_not_flood_a_log(cells, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr("tissue.inference.networks.ITERATIONS", 400)
    ts.infer(cells, resamples=0, seed=1, progress=True)
    assert capsys.readouterr().err.count("Fitting") <= 2  # once more if compiling takes long


def test_shuffled_times_leave_no_stable_edge(cells, monkeypatch):
    monkeypatch.setattr("tissue.inference.networks.ITERATIONS", 200)
    monkeypatch.setattr("tissue.inference.networks.RESAMPLED_ITERATIONS", 200)
    times = np.random.default_rng(0).permutation(cells["time"])
    assert not ts.infer(cells, time=times, resamples=5, seed=1).edges["stable"].any()


def test_a_seed_fixes_the_fit_on_any_number_of_threads(cells, monkeypatch, threads):
    monkeypatch.setattr("tissue.inference.networks.ITERATIONS", 20)
    monkeypatch.setattr("tissue.inference.networks.RESAMPLED_ITERATIONS", 20)
    options = {"rates": RATES, "keep_rates": True, "resamples": 5, "seed": 3}
    with threads(1):
        one = ts.infer(cells, **options)
    assert ts.infer(cells, **options).edges.equals(one.edges)
    assert one.kinetics["mrna_decay"].tolist() == pytest.approx([0.5] * 4)


def test_a_saved_network_is_the_same_network(fitted, tmp_path):
    loaded = ts.Bursting.load(fitted.save(tmp_path / "network.json"))
    assert loaded.edges.equals(fitted.edges)
    ends = [ts.Tissue(ts.lattice.chain(9), x, seed=1).run(20).values[-1] for x in (fitted, loaded)]
    assert np.array_equal(*ends)
    assert loaded.to_graph().edges["a", "b"]["stable"]
    assert "stable" not in loaded.knock_out("a").edges

    content = json.loads((tmp_path / "network.json").read_text())
    for text, message in {
        json.dumps(content | {"format_version": 2}): "newer version",
        json.dumps(content)[:-9]: "not a whole saved network",
        "[1]": "not a whole saved network",
    }.items():
        (tmp_path / "network.json").write_text(text)
        with pytest.raises(ValueError, match=message):
            ts.Bursting.load(tmp_path)


def test_harissa_gets_the_same_network():
    scaled = NETWORK.replace(burn_in=0, translation={"a": 0.001})
    back = ts.Bursting.from_harissa(scaled.to_harissa(), genes=scaled.genes)
    ends = [ts.Tissue(ts.lattice.chain(3000), x, seed=1) for x in (scaled, back)]
    for each in ends:
        each.run(15, record=[])
    assert back.weights.loc["a", "b"] == pytest.approx(10)
    assert stats.ks_2samp(ends[0].expression["c"], ends[1].expression["c"]).pvalue > 0.01
    assert ts.Bursting.from_harissa(
        scaled.replace(translation={"a": 0.002}).to_harissa()
    ).weights.iat[1, 1] == pytest.approx(20)


@pytest.mark.parametrize("expected", [0.02, 0.5, 3, 20])
def test_a_jump_has_the_moments_of_a_sum_of_bursts(expected):
    n = 200_000
    tape, c = (
        np.zeros((2, paths.N_STORED, 1, n), "f4"),
        np.zeros((1, paths.N_COEFFICIENTS, 1), "f4"),
    )
    c[0, [paths.ADDED, paths.BURSTS, paths.LEAST], 0] = 1, expected, 1
    draws = stats.expon.ppf((np.arange(n) + 0.5) / n).astype("f4")
    paths.forward(tape, np.zeros(1, int), c, np.zeros((1, 1), "f4"), draws, np.zeros(1, int))
    jumps = tape[1, paths.MRNA, 0].astype(float)
    assert (jumps.mean(), jumps.var()) == pytest.approx((expected, 2 * expected), rel=0.005)


def test_the_gradient_is_that_of_the_paths(cells):
    """For a loss that is linear in the mRNA, against differences with the same random numbers."""
    course = course_of(ts.read_counts(cells))
    objective = Objective(course, np.array([[0.5] * 4, [0.1] * 4]), np.random.default_rng(0))
    weights, losses = np.random.default_rng(1).random((len(TIMES) - 1, 4, 1)), []

    def pulls(mrna, units):
        losses.append(np.sum(weights * units[:, None] * mrna))
        return np.broadcast_to(weights * units[:, None], mrna.shape).astype("f4", order="C")

    def gradient(vector):
        p, by = Parameters(4), Parameters(4)
        p.vector[:], objective._random = vector, np.random.default_rng(2)
        bursts, leak = np.exp(p.bursts), special.expit(p.leak_logit)
        units = bursts * np.exp(p.size)
        objective._add_paths(by, p, bursts, units, leak, course.means[0] / units)
        by.leak_logit *= leak * (1 - leak)
        return by.vector

    objective.mismatch.pulls = pulls
    vector = objective.usual.vector + np.random.default_rng(3).normal(
        0, 0.7, objective.usual.vector.size
    )
    found = gradient(vector)
    for place, step in enumerate(0.005 * np.eye(len(vector))):
        gradient(vector + step), gradient(vector - step)
        assert found[place] == pytest.approx((losses[-2] - losses[-1]) / 0.01, rel=0.02, abs=20)


def test_a_regression_has_the_mode_that_scipy_finds():
    random = np.random.default_rng(0)
    x = np.vstack([np.ones(3000), random.random((5, 3000))]).astype("f4")
    y = (random.random(3000) < special.expit(8 * x[3] - 4)).astype("f4")

    def loss(w):
        z = w[0] + w[1] * x[3].astype(float)
        return -0.1 * np.sum(y * z - np.logaddexp(0, z)) + w @ w / 50

    found = regression.averaged(x, y[None], np.array([0]), 1)[0][:, 0]
    mode = optimize.minimize(loss, [0, 0]).x
    assert found == pytest.approx([mode[0], 0, 0, mode[1], 0, 0], abs=0.02)


@pytest.mark.parametrize(
    ("written", "hours"),
    [
        (["0", "24h"], [0, 24]),
        (["0", "2 Days", "30min"], [0, 48, 0.5]),
        (["D1", "day 1,5"], [24, 36]),
        (["E9", "E10.5"], [216, 252]),
        (["t0", "T_12"], [0, 12]),
        (pd.to_timedelta(["1h", "1D"]), [1, 24]),
    ],
)
def test_times_as_people_write_them(written, hours):
    assert hours_of(ts.read_counts(pd.DataFrame({"Time": written, "a": 1}))).tolist() == hours


def test_a_column_of_days_is_in_days():
    assert hours_of(ts.read_counts(pd.DataFrame({"day": [0, 2], "a": 1}))).tolist() == [0, 48]


def test_rates_get_the_mean_where_they_are_missing_and_the_cap(tmp_path):
    path = tmp_path / "rates.csv"
    path.write_text(
        "Half-lives\n\nGene;mRNA half-life (h);Protein half life\nA;2,5;90\nb;3,5;\nx;1;1\n"
    )
    half_lives = np.log(2) / rates_of(path, ["a", "b", "c"], ["a", "b", "c", "x"], 20)
    assert half_lives == pytest.approx(np.array([[2.5, 3.5, 3], [20, 20, 20]]))
    assert np.log(2) / rates_of(None, ["a"], ["a"], None)[:, 0] == pytest.approx([9, 46])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x.assign(a=x["a"] / 7), {}, "not normalised values"),
        (lambda x: x.assign(a=x["a"] - 1), {}, "-1 for 'a'"),
        (lambda x: x.assign(time=3), {}, "have one time, 3 h"),
        (lambda x: x.iloc[147:], {}, r"only 3 cell\(s\) at 0 h"),
        (lambda x: x.assign(time=x["time"].replace(8, np.nan)), {}, "150 cell.*have no time"),
        (
            lambda x: x.assign(time=x["time"].astype(object).replace(8, "late")),
            {},
            "cannot read the time 'late'",
        ),
        (lambda x: x.assign(time=x["time"].astype(object).replace(48, "2d")), {}, "has no unit"),
        (lambda x: x.assign(time=np.arange(len(x))), {}, "pseudotime"),
        (lambda x: x.drop(columns="time"), {}, "needs one column called time"),
        (lambda x: x.rename(columns={"b": "a"}), {}, "'a' more than once"),
        (lambda x: x, {"rates": pd.DataFrame({"d0": 1.0}, ["e"])}, "unknown gene 'e'"),
        (lambda x: x, {"rates": {"d0": {"a": -1.0}}}, "mrna_decay of 'a' must be greater than 0"),
        (lambda x: x, {"rates": {"d0": 1, "protein_half_life (min)": 5}}, "unknown column"),
        (lambda x: x, {"genes": ["a", "B"]}, "did you mean 'b'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cells, change, options, message):
    with pytest.raises(ValueError, match=message):
        ts.infer(change(cells), **options)


def test_the_command_ranks_edges_of_a_table_with_genes_in_rows(cells, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells.T.to_csv("counts.tsv", sep="\t")
    pd.DataFrame(RATES, list("abcd")).to_csv("rates.csv")
    result = CliRunner().invoke(main, "infer counts.tsv --rates rates.csv --quick --out r")
    assert result.exit_code == 0
    assert strongest(pd.read_csv("r/edges.csv")).items() > CASCADE.items()


@pytest.mark.slow
def test_published_data(monkeypatch):
    folder = reference("bursting")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    monkeypatch.delitem(sys.modules, "inference", raising=False)
    from inference import average_precision, distance, replicate

    counts, _, truth = replicate(folder, "BN8", 4)
    assert average_precision(ts.infer(counts, resamples=0, seed=1).edges, truth) > 0.8
    semrau = ts.read_counts(folder / "Semrau")
    network = ts.infer(semrau, resamples=0, seed=1)
    assert distance(network, semrau.table().assign(time=semrau.cells["time"]), 1) < 0.25


@pytest.mark.slow
def test_adrenal_precursors_mature_in_the_measured_shares():
    """Their co-expression is so strong that the regression alone chooses far too fast a pace."""
    cells = reference("bursting/Kameneva")
    experiment = ts.scenario.load("sympathoadrenal")(counts=cells, resamples=0, size=4)
    shares = experiment.summary(None)["last_shares"]
    assert shares.loc["chromaffin", "data"] == pytest.approx(0.38)
    assert (shares["simulation"] - shares["data"]).abs().max() < 0.15
