"""Every shipped scenario runs from the command line, and shows what it promises."""

import json

import pytest
from click.testing import CliRunner
from reference import reference

import tissue as ts
from tissue.cli import main
from tissue.scenario import load, shipped


def airway(summary):
    assert summary["fate_shares"]["ciliated"] == pytest.approx(0.27, abs=0.02)
    assert summary["touching_own_fate"]["ciliated"] == 0
    assert "synthetic" in summary["note"]


def airway_chain(summary):
    expected = {"double_cusp": 0.02, "triple_cusp": 0.43}
    assert summary["median_mixing"] == pytest.approx(expected, abs=0.01)
    assert summary["unlike_neighbor_share"] > 0.8


def airway_map(summary):
    for shares in summary["ciliated_at_least_noise"].values():
        assert shares["0.005"] == 0
        assert shares["0.5"] == pytest.approx(0.27, abs=0.03)


def decision_classes(summary):
    expected = {"double_cusp": 0.02, "heteroclinic_flip": 0.15, "triple_cusp": 0.43}
    assert summary["mixing"] == pytest.approx(expected, abs=0.01)
    assert set(summary["final_fate"].values()) == {"A"}


def alveolar(summary):
    assert summary["share_of_AT1/AT2"] == {"first": 0, "peak": 1, "last": 0}
    assert summary["fate_shares"]["AT1"] == pytest.approx(0.5, abs=0.07)
    assert summary["class"] == "triple_cusp" and "synthetic" in summary["note"]


def counts_to_tissue(summary, decision="triple_cusp"):
    assert summary["held_out_accuracy"] > 0.95 and summary["class"] == decision
    assert summary["fate_shares"]["ciliated"] == pytest.approx(0.27, abs=0.03)
    assert summary["touching_own_fate"]["ciliated"] == 0


def collier(summary):
    assert 0.27 < summary["fate_shares"]["sender"] < 0.31
    assert summary["touching_own_fate"]["sender"] == 0


def segmented(summary):
    assert 0.24 < summary["fate_shares"]["sender"] < 0.32
    assert 5.4 < summary["mean_neighbors"] < 6
    assert summary["n_cells"] == 700


def arrives(summary):
    assert summary["final_stages"] == summary["targets"]


toy_lineage = embryo = arrives


def hematopoiesis(summary):
    arrives(summary)
    assert summary["order"][3:] == ["STR-HSC", "CMP", "MEP", "BFU-E", "CFU-E"]
    assert "model-labelled" in summary["note"]


def cell_cycle(summary):
    assert (summary["dead_among_damaged"], summary["dead_among_others"]) == (1, 0)
    stages = [stage for stage, _ in summary["visits"]]
    assert " ".join(stages[:-1]) in "G1 S G2 M " * 5
    assert stages[-2:] in (["G1", "apoptosis"], ["G2", "apoptosis"])


def vulva(summary):
    assert " ".join(summary["pattern"].values()) == "3° 3° 2° 1° 2° 3°"


def toggle_switch(summary):
    assert summary["flips"] >= 3 and summary["flips_without_noise"] == 0


def repressilator(summary):
    assert 5 < summary["rounds"] < 10


def branching(summary):
    _, *branches = summary["fate_shares"].values()
    assert branches == pytest.approx([0.38, 0.38], abs=0.08)


def sympathoadrenal(summary):
    assert "simulated stand-in" in summary["note"]
    for fate in ("chromaffin", "sympathoblasts"):
        real = summary["last_shares"]["data"][fate]
        assert real > 0.3
        assert summary["last_shares"]["simulation"][fate] == pytest.approx(real, abs=0.15)
        assert summary["fate_shares"][fate] == pytest.approx(real, abs=0.15)


def bursty_notch(summary):
    assert 0.22 < summary["fate_shares"]["sender"] < 0.28
    assert summary["touching_own_fate"]["sender"] <= 4


def mixed_tissue(summary):
    times = list(summary["median_response"].values())
    assert times == sorted(times)
    assert summary["fate_shares"]["landscape: basal"] == 0


def airway_repair(summary):
    assert summary["wound_after"] == pytest.approx(summary["wound_before"], abs=0.05)
    assert summary["vacant_sites"] == summary["touching_own_fate"]["ciliated"] == 0


def jagged_blockade(summary):
    expected = {"before": 0.27, "blocked": 1, "washed_out": 0.27}
    assert summary["ciliated"] == pytest.approx(expected, abs=0.025)
    assert summary["touching_own_fate"]["ciliated"] == 0


def notch_clone(summary):
    assert summary["senders"] == pytest.approx({"clone": 1, "border": 0, "rest": 0.29}, abs=0.02)


def colony(summary):
    assert summary["median_cycle"] == pytest.approx(95.3 / 4, rel=0.1)
    assert 400 < summary["n_cells"] < 1024 and summary["deaths"]


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped())
def test_scenario_keeps_its_promise(name, tmp_path):
    result = CliRunner().invoke(main, ["run", name, "--out", tmp_path], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    written = {path.name for path in tmp_path.iterdir()}
    assert {"summary.json", "recording.zarr", "movie.mp4", "snapshots.png"} <= written
    globals()[name](json.loads((tmp_path / "summary.json").read_bytes()))


def summary_of(name, **parameters):
    experiment = load(name)(**parameters)
    return experiment.summary(experiment.run())


@pytest.mark.parametrize(
    ("parameters", "pattern"),
    [
        ({"anchor": "ablated"}, "333333"),
        ({"anchor": "P5.p"}, "321233"),
        ({"notch": "lost"}, "331113"),
    ],
)
def test_the_vulva_depends_on_both_signals(parameters, pattern):
    assert "".join(x[0] for x in summary_of("vulva", **parameters)["pattern"].values()) == pattern


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("toy_lineage", {"model": "FigS4.d"}),
        ("hematopoiesis", {"model": "Fig1.b2_with_matrix_splitting"}),
        ("cell_cycle", {"model": "Fig2.a"}),
        ("embryo", {"model": "FigS4.b"}),
        ("vulva", {"primary": "FigS4.d", "secondary": "FigS4.b"}),
    ],
)
def test_the_authors_files_can_stand_in(name, files):
    paths = {key: reference(f"agrn/inputs/{stem}.txt") for key, stem in files.items()}
    globals()[name]({"note": "model-labelled"} | summary_of(name, **paths))


@pytest.mark.parametrize("dt", [0.1, 0.05, 0.01])
@pytest.mark.parametrize("name", ["toy_lineage", "hematopoiesis", "cell_cycle", "vulva"])
def test_every_leaf_of_a_shipped_lineage_is_reached(name, dt):
    agrn = ts.AGRN(next(iter(load(name)().tissue.cells.values())).regulator.lineage)
    leaves = agrn.lineage.leaves
    for after in (0, 15):
        cells = [agrn.toward(leaf, after=after) for leaf in leaves]
        row = ts.Tissue(ts.lattice.chain(len(cells)), cells, dt=dt)
        row.run(200)
        assert tuple(row.fates) == leaves


def test_the_relay_needs_its_pulse():
    fates = load("mixed_tissue")(pulse=0).run().fates
    assert fates.iloc[-1].equals(fates.iloc[0])


def test_without_notch_every_bursty_cell_sends():
    assert set(load("bursty_notch")(notch="blocked", size=10).run().fates.iloc[-1]) == {"sender"}


@pytest.mark.parametrize("decision", ["double_cusp", "heteroclinic_flip"])
def test_the_class_behind_simulated_counts_reaches_the_tissue(decision):
    experiment = load("counts_to_tissue")(simulated=decision)
    recording = experiment.run()
    counts_to_tissue(experiment.summary(recording) | ts.patterns.summary(recording), decision)
    assert recording.metadata["regulators"][0]["name"] == decision


def test_a_users_counts_that_show_no_decision_give_a_tissue_that_says_so(tmp_path):
    retrieval = ts.Landscape(ts.synthetic_basis(["basal", "club", "ciliated"]))
    types = ["basal", "club", "ciliated"] * 20
    still = ts.landscape.snapshots(retrieval, [0, 0], n_cells=60, initial=types, depth=900, seed=1)
    still.obs["day"] = still.obs["sample"].cat.codes
    still.write_h5ad(tmp_path / "still.h5ad")
    experiment = load("counts_to_tissue")(counts=tmp_path / "still.h5ad", time="day")
    assert "cannot tell" in experiment.title and experiment.summary(None)["class"] is None
