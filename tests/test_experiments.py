"""Selections, clamps and events, with every kind of regulator."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tissue as ts
from tissue.agrn import Lineage, conditional
from tissue.lattice import chain, hexagonal
from tissue.scenario import load


@ts.rule(genes=["a", "b"], inputs=["u"], parameters={"k": 1.0}, fates={"on": lambda x: x.a > 0.5})
def relay(x, s, p):
    return s.u - x.a, p.k * x.a - x.b


def row(n=6, **options):
    return ts.Tissue(chain(n), relay, **{"signals": {"u": 1}, "seed": 1, **options})


def test_each_criterion_picks_its_cells():
    tissue = row(initial={"a": np.arange(6) / 5})
    tissue.cells[4].age = 9

    def nodes(*arguments, **options):
        return list(tissue.select(*arguments, **options).nodes)

    assert nodes("on") == [3, 4, 5]
    assert nodes(nodes=[5, 1]) == nodes(ids=[1, 5]) == [1, 5]
    assert nodes("on", center=(2, 0), radius=2) == [3, 4]
    assert nodes(region=lambda x, y: x < 2) == [0, 1]
    assert nodes(where=lambda x: x.a < 0.3 or x.age > 5) == [0, 1, 4]
    assert len(nodes(share=0.5)) == 3 and set(nodes("on", count=2)) < {3, 4, 5}
    on, middle = tissue.select("on"), tissue.select(nodes=2).with_neighbors()
    combined = on & middle, on | middle, on - middle, ~on
    assert [list(x.nodes) for x in combined] == [[3], [1, 2, 3, 4, 5], [4, 5], [0, 1, 2]]


@pytest.mark.parametrize(("method", "error"), [(None, 1e-6), ("rk4", 1e-6), ("euler", 0.02)])
def test_a_clamped_gene_drives_its_target_exactly(method, error):
    tissue = row(2, method=method, dt=0.05, signals={"u": -3})
    tissue.select(nodes=0).clamp(a=2)
    recording = tissue.run(1, every=0.13)
    assert (recording["a"][0] == 2).all() and recording["a"].iat[-1, 1] < -1
    assert_allclose(recording["b"][0], 2 * (1 - np.exp(-recording.times)), atol=error)


def test_a_drug_acts_from_its_exact_start_to_its_wash_out():
    tissue = row(3, signals={"u": 0})
    tissue.events.drug({"u": 1, "k": 0}, start=0.33, stop=1.27, nodes=[1])
    recording = tissue.run(2, every=1, record=["a", "b", "u"])
    assert recording["u"].to_numpy().tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    peak = 1 - np.exp(-0.94)
    assert_allclose(recording["a"].iloc[-1], [0, peak * np.exp(-0.73), 0], atol=1e-6)
    assert recording["b"].iat[-1, 1] == pytest.approx(peak * 0.73 * np.exp(-0.73), abs=1e-6)
    assert tissue.parameters["k"] == 1


def test_events_keep_their_times_and_order():
    tissue, log = row(), []
    tissue.events.at(
        1, lambda t: (log.append("first"), t.events.at(1, lambda _: log.append("added")))
    )
    tissue.events.every(0.5, lambda t: log.append(t.time), stop=1.5)
    tissue.events.when(lambda t: t.cells[0].fate == "on", lambda t: log.append(-t.time), every=0.1)
    tissue.run(1)
    tissue.run(5)
    assert log == [0.5, -0.7, "first", 1, "added", 1.5] and not len(tissue.events)


def test_an_action_that_only_looks_changes_no_bit():
    plain, watched = (load("airway")(size=6).tissue for _ in range(2))
    watched.events.every(0.37, lambda tissue: (tissue.fates, tissue.inputs, tissue.select(count=1)))
    assert_array_equal(plain.run(15, every=1).values, watched.run(15, every=1).values)


def test_a_failing_action_keeps_the_frames_before_it():
    tissue = row()
    tissue.events.at(2.5, lambda t: t.select(where=lambda x: x.a > 7).ablate())
    with pytest.raises(
        ValueError, match=r"no cell is selected at t = 2\.5: of 6 cells, none meets"
    ):
        tissue.run(5, every=1)
    assert list(tissue.recording.times) == [0, 1, 2] and tissue.run(1).times[-1] == 3.5


def test_a_landscape_is_clamped_and_knocked_out_by_fate():
    tissue = load("airway")(size=6, notch="blocked").tissue
    tissue.select(nodes=0).clamp("basal")
    tissue.select(nodes=1).knock_out("ciliated")
    tissue.run(30)
    assert list(tissue.fates[:3]) == ["basal", "uncommitted", "ciliated"]
    tissue.select().release()
    assert set(tissue.run(20).fates.iloc[-1]) == {"ciliated"}
    with pytest.raises(ValueError, match=r"'Foxj1' follows from .* choose a fate"):
        tissue.select().knock_out("Foxj1")


@pytest.mark.parametrize("n_genes", [1, 300])
def test_an_associative_cell_is_triggered_by_a_clamp_and_loses_a_gene(n_genes):
    genes = [f"g{k}" for k in range(n_genes)]
    agrn = ts.AGRN(Lineage({"A": [], "B": genes}, [conditional("A", "B", trigger="s")]))
    tissue = ts.Tissue(chain(3), agrn)
    tissue.select(nodes=[1, 2]).clamp(s=1)
    tissue.select(nodes=2).knock_out("g0")
    tissue.run(60)
    assert list(tissue.fates) == ["A", "B", "B"]
    assert_allclose(tissue.expression["g0"], [0, 5, 0], atol=0.01)


def test_a_bursting_knock_out_frees_its_target():
    network = ts.Bursting({("a", "b"): -30}, basal=5, mrna_decay=1, protein_decay=0.2)
    tissue = ts.Tissue(chain(2000), network, seed=1)
    tissue.events.at(30, lambda t: t.select(nodes=range(1000)).knock_out("a"))
    tissue.run(70)
    assert not tissue.protein["a"][:1000].any()
    assert tissue.protein["b"][:1000].mean() == pytest.approx(1, abs=0.04)
    assert tissue.protein["b"][1000:].mean() < 0.02


@pytest.mark.parametrize("stream", [False, True])
def test_a_recording_takes_in_a_regulator_that_comes_during_the_run(stream, tmp_path, monkeypatch):
    monkeypatch.setattr("tissue.census_recorder.PUBLISH_SECONDS", 0)
    landscape = ts.Landscape(ts.synthetic_basis({"x": ["Gene"], "y": []}), noise=0)
    tissue = row(3)
    tissue.events.at(1.5, lambda t: t.select(nodes=2).set_regulator(landscape))
    tissue.events.at(1.5, lambda t: t.select(nodes=2).set_fate("x"))
    recording = tissue.run(3, every=1, to=tmp_path / "run.zarr" if stream else None)
    assert list(recording.fates[2]) == ["uncommitted", "on", "x", "x"]
    assert recording["x"].notna().sum().tolist() == [0, 0, 2]
    assert recording["Gene"].iat[-1, 2] == pytest.approx(tissue.cells[2].expression["Gene"])
    assert recording.expression().at[2, "Gene"] == recording["Gene"].iat[-1, 2]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda t: t.select("onn"), "did you mean 'on'"),
        (lambda t: t.select("on"), "of 6 cells, none meets fate='on'"),
        (lambda t: t.select(share=0.01), "a share of 0.01 of 6 cells is none"),
        (lambda t: t.select(center=(50, 0), radius=1), "none meets radius"),
        (lambda t: t.select(radius=1), "both center and radius"),
        (lambda t: t.select(nodes=[9]), "no node 9"),
        (lambda t: t.select(count=7), "only 6"),
        (lambda t: t.select(where=lambda x: x.aa > 0), "unknown gene 'aa'"),
        (lambda t: t.select().clamp(kk=1), "did you mean 'k'"),
        (lambda t: t.select().clamp(a=np.nan), "clamp of 'a' must be finite"),
        (lambda t: t.select().knock_out("k"), "not a gene"),
        (lambda t: t.select().set(u=1), "use clamp"),
        (lambda t: t.events.at(-1, print), "the tissue is at t = 0"),
        (lambda t: t.events.at(1, None), "action must be a function"),
        (lambda t: t.events.drug({"v": 0}, start=1), "unknown gene, input or parameter 'v'"),
        (lambda t: t.events.drug({"u": 0}, start=2, stop=1), "stop must be greater than 2"),
        (lambda t: t.events.drug({"u": 0}, start=2, fate="onn"), "did you mean 'on'"),
        (lambda t: t.events.divide(), "give a rate, or a condition"),
        (lambda t: t.events.divide(2, every=1), "every can be at most 0.347"),
        (lambda t: t.events.divide(leaving="M"), "unknown fate 'M'"),
        (lambda t: t.events.divide(1, split={"a": 2}), "share from 0 to 1"),
        (lambda t: t.events.die(-1), "rate must be at least 0"),
    ],
)
def test_bad_input_is_refused_at_once(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt(row())


def test_a_tissue_without_events_keeps_the_plain_recording():
    assert ts.Tissue(hexagonal(3, 3), relay, signals={"u": 1}).run(1).census is None


def test_masks_sets_and_tuple_labels_select_what_they_name():
    tissue = ts.Tissue(nx.grid_2d_graph(2, 2), relay, signals={"u": 1}, initial={"a": [0, 0, 1, 1]})
    for options in {"nodes": tissue.fates == "on"}, {"ids": np.arange(4) > 1}, {"ids": {2, 3}}:
        assert list(tissue.select(**options).nodes) == [(1, 0), (1, 1)]
    assert list(tissue.select(nodes=(0, 1)).ids) == [1]


def test_a_clamped_parameter_outlasts_edits_and_drugs_leave_other_clamps_alone():
    tissue = row(3, initial={"a": 1})
    tissue.select(nodes=0).clamp(k=5)
    tissue.events.drug({"k": 2}, start=0, stop=40, nodes=[0, 1])
    tissue.events.drug({"k": 7}, start=20, stop=60, nodes=[1])
    tissue.events.at(1, lambda t: t.select().set_regulator(relay(k=3)))
    levels = tissue.run(80, every=20)["b"].iloc[1:]
    assert_allclose(levels, [[2, 2, 3], [2, 7, 3], [5, 7, 3], [5, 3, 3]], atol=1e-6)


def test_releasing_a_fate_frees_the_whole_cell():
    tissue = load("airway")(size=3, notch="blocked").tissue
    tissue.select().clamp("basal")
    tissue.select().release("basal")
    assert set(tissue.run(30).fates.iloc[-1]) == {"ciliated"}


@pytest.mark.parametrize(("basal", "level"), [(50, 0), (-50, 100)])
def test_a_clamp_of_short_lived_mrna_sets_its_protein(basal, level):
    network = ts.Bursting({}, genes=["g"], basal=basal, mrna_half_life=0.5, protein_half_life=10)
    tissue = ts.Tissue(chain(20), network, seed=1)
    tissue.select().clamp(g=level)
    tissue.run(100)
    assert tissue.protein["g"].mean() == pytest.approx(level / 100, abs=0.01)
