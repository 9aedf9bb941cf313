"""Simulated experiments, the signatures of a decision, and its class."""

import subprocess
import sys
from functools import cache

import anndata
import numpy as np
import pandas as pd
import pytest
from reference import reference
from scipy import sparse

import tissue as ts
from tissue.landscape import classify, densities, signatures, snapshots, two_fate_clones

SIGNALS = {
    "double_cusp": (0.15, ts.Ramp(0, 0.1, start=2, stop=4)),
    "heteroclinic_flip": (ts.Ramp(0.5, 2, start=2, stop=4), ts.Ramp(0, 0.5, start=3.5, stop=5.5)),
    "triple_cusp": (ts.Ramp(0, 0.3, start=2, stop=4), ts.Ramp(0, 0.3, start=14, stop=16)),
}
MIXING = {"double_cusp": 0.02, "heteroclinic_flip": 0.14, "triple_cusp": 0.43}
BASIS = ts.synthetic_basis(["P", "A", "B"], n_genes=3000)
TIMES = (0, 2, 4, 5, 6, 8, 10, 14, 18, 22, 26)


def experiment(decision, times=TIMES, basis=BASIS, sides=(1, -1), n_cells=60, seed=1, **options):
    progenitor, *fates = basis.columns
    landscape = ts.Landscape(basis, decision, progenitor=progenitor, fates=fates)
    k, f = SIGNALS[decision]
    signals = {"k": k, "f": f * ts.PerCell(np.resize(sides, n_cells))}
    return snapshots(landscape, times, n_cells=n_cells, signals=signals, seed=seed, **options)


@cache
def usual(decision):
    return experiment(decision, lag=2)


def course(decision, key="X_fate"):
    return usual(decision).obsm[key], usual(decision).obs["time"].to_numpy()


@pytest.mark.parametrize("decision", SIGNALS)
def test_fates_that_score_far_apart_keep_their_class(decision):
    scores, times = course(decision, "X_fate_true")
    apart = scores + 0.8 * np.outer(scores[:, 1] - scores[:, 2], [0, 1, -1])
    apart += np.random.default_rng(0).normal(0, 0.05, apart.shape)
    assert classify(apart, times).probabilities[decision] > 0.9


def test_without_noise_a_snapshot_is_the_mixture_of_profiles():
    data = experiment("triple_cusp", [0, 10, 25], dropout=0, noise=0)
    true = data.obsm["X_fate_true"]
    np.testing.assert_allclose(data.X, true @ BASIS.to_numpy().T, atol=1e-5)
    np.testing.assert_allclose(data.obsm["X_fate"], true, atol=1e-5)
    np.testing.assert_allclose(true[60:120].mean(axis=0), [0.14, 0.43, 0.43], atol=0.01)
    assert data.obs["fate"].tolist() == ["P"] * 60 + ["uncommitted"] * 60 + ["A", "B"] * 30


def test_the_papers_noise_has_its_mean_and_variance():
    x, z = experiment("double_cusp", [0]).X, BASIS["P"].to_numpy()
    residuals = (x - (0.4 * z - 0.6)) / np.sqrt(1 + 0.24 * (z + 1) ** 2)
    assert abs(residuals.mean()) < 4 / x.size**0.5
    assert residuals.var() == pytest.approx(1, abs=0.015)


def test_counts_are_sparse_and_score_as_their_fate(tmp_path):
    data = experiment("double_cusp", [0, 25], depth=1500)
    assert sparse.issparse(data.X) and data.X.dtype.kind == "i"
    assert data.X.sum(axis=1).mean() == pytest.approx(1500, rel=0.1)
    data.write_h5ad(tmp_path / "cells.h5ad")
    scores = ts.score(tmp_path / "cells.h5ad", BASIS)
    assert scores.idxmax(axis=1).tolist() == data.obs["fate"].tolist()


def test_a_lagging_cell_is_where_a_cell_of_its_age_would_be():
    data = experiment("heteroclinic_flip", [6], sides=[1], lag=8)
    landscape = ts.Landscape(BASIS, "heteroclinic_flip", progenitor="P", fates=("A", "B"), noise=0)
    one = ts.Tissue.single(landscape, signals=dict(zip("kf", SIGNALS[landscape.name], strict=True)))
    path, ages = one.run(6, every=0.02)["P"][0], data.obs["age"]
    assert ages.min() == 0 and 5.5 < ages.max() <= 6
    expected = np.interp(ages, path.index, path)
    np.testing.assert_allclose(data.obsm["X_fate_true"][:, 0], expected, atol=0.04)


def test_a_seed_fixes_an_experiment_and_replicates_differ():
    first, again, other = (experiment("double_cusp", [3, 3], seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.X, again.X) and not np.array_equal(first.X, other.X)
    assert not np.array_equal(*np.split(first.obsm["X_fate_true"], 2))


def test_cells_that_signal_need_a_lattice():
    landscape = ts.Landscape(BASIS, "double_cusp", progenitor="P", fates=("A", "B"))
    signals = {"k": 0.15, "f": 0.3 * ts.LateralInhibition(sender="B", receiver="A")}
    with pytest.raises(ValueError, match="give a lattice"):
        snapshots(landscape, [20], signals=signals)
    data = snapshots(landscape, [20], lattice=ts.lattice.chain(30), signals=signals, seed=1)
    assert set(data.obs["fate"]) == {"A", "B"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": []}, "one or more"),
        ({"times": [-1]}, "none below 0"),
        ({"dropout": 60}, "share from 0 to 1"),
        ({"depth": 100, "noise": 1}, "not both"),
        ({"depth": 0}, "greater than 0"),
        ({"lag": -1}, "at least 0"),
    ],
)
def test_a_bad_design_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        experiment("double_cusp", **options)


@pytest.mark.parametrize("decision", SIGNALS)
@pytest.mark.parametrize(("noise", "tolerance"), [(0, 0.025), (0.1, 0.05)])
def test_signatures_are_those_of_the_path_with_or_without_noise(decision, noise, tolerance):
    true, times = course(decision, "X_fate_true")
    found = signatures(0.4 * np.random.default_rng(0).normal(true, noise) - 0.1, times)
    assert found["mixing"] == pytest.approx(MIXING[decision], abs=tolerance)
    low, high = {"double_cusp": (0.99, 1.001), "heteroclinic_flip": (0.92, 0.99)}.get(
        decision, (0.7, 0.85)
    )
    assert low < found["straightness"] < high
    assert found["intermediate"] == pytest.approx(float(decision == "triple_cusp"), abs=0.1)


@pytest.mark.parametrize("decision", SIGNALS)
@pytest.mark.parametrize("options", [{}, {"sides": [-1]}, {"depth": 3000, "lag": 4}])
def test_each_class_is_recognised(decision, options):
    verdict = classify(experiment(decision, **options))
    assert verdict.decision == decision and str(verdict).startswith(decision)
    assert verdict.probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize("decision", SIGNALS)
def test_each_class_is_recognised_on_a_measured_basis(decision):
    basis = ts.read_basis(reference("landscape/alveolar.csv.gz"))
    assert classify(experiment(decision, basis=basis, n_cells=30, lag=2)).decision == decision


def test_scale_origin_time_unit_and_order_make_no_difference():
    points, times = course("heteroclinic_flip")
    order = np.random.default_rng(0).permutation(len(times))
    table = pd.DataFrame(2 * points + [0.3, -1, 0.2], columns=["P", "A", "B"]).assign(other=1.0)
    table = table[["B", "other", "P", "A"]].iloc[order]
    moved = classify(table, pd.Series(24 * times**2 - 5), progenitor="P", fates=("B", "A"))
    np.testing.assert_allclose(
        moved.probabilities, classify(points, times).probabilities, atol=1e-9
    )


def test_times_can_be_a_column_of_ordered_names():
    points, times = course("triple_cusp")
    names = pd.Categorical([f"day {x:g}" for x in times], [f"day {x}" for x in TIMES], ordered=True)
    assert classify(pd.DataFrame(points).assign(day=names), "day").decision == "triple_cusp"


@pytest.mark.parametrize("decision", SIGNALS)
def test_what_is_no_decision_gets_no_class(decision):
    (points, times), true = course(decision), course(decision, "X_fate_true")[0]
    random, ends = np.random.default_rng(0), (times == 0) | (times > 20)
    for reason, cells, moments in [
        ("does not change", random.normal(size=points.shape), times),
        ("does not change", np.ones_like(points), times),
        ("does not change", points, random.permutation(times)),
        ("do not leave", points, -times),
        ("do not leave", 0.05 * true, times),
        ("same time", points, 0 * times),
        ("at least 20", points[::50], times[::50]),
        ("between the progenitor and the fates", points[ends], times[ends]),
        ("between the progenitor and the fates", true[ends], times[ends]),
        ("between the progenitor and the fates", points, times > 2),
    ]:
        verdict = classify(cells, moments)
        assert verdict.decision is None and reason in str(verdict)
        assert verdict.probabilities.max() < 0.5
    assert signatures(true[ends], times[ends]).isna().all()


def test_a_course_that_stops_or_starts_in_the_mixed_state_gets_no_class():
    points, times = course("triple_cusp")
    assert "neither fate" in classify(points[times <= 14], times[times <= 14]).reason
    assert classify(points[times >= 10], times[times >= 10]).decision is None


def test_a_path_through_one_fate_to_the_other_fits_no_class():
    times = np.repeat(np.linspace(0, 2, 11), 40)
    points = np.column_stack([np.interp(times, [0, 1, 2], x) for x in np.eye(3)])
    points += np.random.default_rng(0).normal(0, 0.05, points.shape)
    assert "none of the three" in classify(points, times).reason


def test_a_path_between_two_classes_fits_both():
    (straight, times), (curved, _) = (course(name, "X_fate_true") for name in list(SIGNALS)[:2])
    noise = np.random.default_rng(0).normal(0, 0.2, straight.shape)
    verdicts = [
        classify(x * curved + (1 - x) * straight + noise, times) for x in np.arange(21) / 20
    ]
    assert [verdicts[0].decision, verdicts[-1].decision] == list(SIGNALS)[:2]
    assert any("fit both" in verdict.reason for verdict in verdicts)


def test_adrenal_cells_separate_and_take_a_curved_path():
    counts = ts.read_counts(reference("bursting/Kameneva"))
    types = ["precursors", "chromaffin", "sympathoblasts"]
    report = ts.landscape.separation(counts, "cell_type", types=types)
    assert len(report.labels) == 1141 and report.accuracy == pytest.approx(0.98, abs=0.005)
    # The cells labelled as intermediate are in no profile, so they are held out as well.
    scores = ts.score(counts, ts.make_basis(counts, "cell_type", types=types)).drop_duplicates()
    scores.update(report.scores)
    verdict = classify(scores, counts.cells["time"])
    assert len(scores) == 1300 and verdict.decision == "heteroclinic_flip"


TABLE = pd.DataFrame(np.eye(3), ["x", "y", "z"], ["P", "A", "B"])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((np.ones((5, 2)), range(5)), {}, "three columns"),
        ((TABLE.assign(C=0), range(3)), {}, "progenitor= and"),
        ((TABLE, range(3)), {"progenitor": "p"}, "did you mean 'P'"),
        ((TABLE, range(3)), {"progenitor": "P", "fates": ("A", "P")}, "two other fates"),
        ((TABLE, range(4)), {}, "each of the 3 cells"),
        ((TABLE,), {}, "no column 'time'"),
        ((TABLE, [0, 1, np.nan]), {}, "times must be finite"),
        ((TABLE, ["E1", "E2", "E3"]), {}, "times must hold numbers"),
        ((TABLE, pd.Series(range(3), ["u", "v", "w"])), {}, "not those of the cells"),
        ((TABLE.replace(1, np.nan), range(3)), {}, "coordinates must be finite"),
        ((anndata.AnnData(np.eye(3)),), {}, "tissue.score"),
    ],
)
def test_bad_coordinates_or_times_are_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        classify(*arguments, **options)


def test_only_clones_that_end_in_exactly_the_two_fates_are_kept():
    clones = {"both": "p ab", "one": "b aa", "three": "p abc", "slow": "c abp", "lost": "a "}
    cells = pd.DataFrame(
        [
            (name, time, label)
            for name, labels in [*clones.items(), (None, "p ab")]
            for time, own in zip((2, 6), labels.split(" "), strict=True)
            for label in own
        ],
        columns=["clone", "time", "fate"],
    )
    kept = two_fate_clones(cells, ("a", "b"), undecided="p")
    assert kept.tolist() == cells["clone"].isin(["both", "slow"]).tolist()
    assert set(cells["clone"][two_fate_clones(cells, ("a", "b"))]) == {"both"}
    with pytest.raises(ValueError, match="unknown label 'z'"):
        two_fate_clones(cells, ("a", "z"))
    with pytest.raises(ValueError, match="unknown column 'barcode'"):
        two_fate_clones(cells, ("a", "b"), clone="barcode")


def test_densities_share_their_axes_and_count_every_cell(tmp_path):
    data = usual("triple_cusp")
    table = pd.DataFrame(data.obsm["X_fate_true"], columns=["P", "A", "B"])[["B", "P", "A"]]
    figure = densities({"simulation": data, "truth": table}, tmp_path / "density.png")
    left, right, _ = figure.axes
    assert (tmp_path / "density.png").exists() and left.get_xlim() == right.get_xlim()
    assert (right.get_xlabel(), right.get_ylabel()) == ("A", "B")
    mesh = right.collections[0]
    assert mesh.get_array().sum() == pytest.approx(1)
    centre = np.average(mesh.get_offsets(), axis=0, weights=mesh.get_array())
    np.testing.assert_allclose(centre, table[["A", "B"]].mean(), atol=0.03)


def test_a_landscape_needs_neither_plotting_nor_anndata():
    code = "import sys, tissue; tissue.Landscape; print({'matplotlib', 'anndata'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
