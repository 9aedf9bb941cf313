"""Division and death, on fixed lattices and free sheets, and what follows the cells."""

import copy
import re

import networkx as nx
import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence

import tissue as ts
from tissue.lattice import chain, free_sheet, hexagonal
from tissue.results import draw
from tissue.scenario import load

COLLIER = ts.library.collier
BURSTING = ts.Bursting({("neighbor_delta", "delta"): -4}, inputs=["neighbor_delta"], mrna_decay=1)


@ts.rule(genes=["a"], parameters={"k": 0.0}, fates={"high": lambda x: x.a > 1})
def counter(x, s, p):
    return p.k


def notch(lattice, regulator=COLLIER, **options):
    signals = {"neighbor_delta": ts.NeighborMean("delta", **options)}
    return ts.Tissue(lattice, regulator, signals=signals, seed=1)


@pytest.mark.parametrize("every", [None, 0.6])
def test_a_birth_process_grows_at_its_rate(every):
    """From 600 founders, Yule's process has a relative spread of √((1 - e^(-rt)) / 600)."""
    colony = ts.Tissue(free_sheet(600), counter, seed=1)
    colony.events.divide(1, every=every)
    assert colony.run(2.4).n_cells.iloc[-1] == pytest.approx(600 * np.exp(2.4), rel=3 * 0.039)


def test_deaths_follow_the_exponential_law():
    sheet = ts.Tissue(chain(40_000), counter, seed=1)
    sheet.events.die(0.3)
    assert_allclose(
        sheet.run(6, every=1.5).n_cells, 40_000 * np.exp(-0.45 * np.arange(5)), rtol=0.1
    )
    assert len(sheet) == pytest.approx(40_000 * np.exp(-1.8), abs=300)


@pytest.mark.parametrize("options", [{}, {"reach": [1, 0.5]}])
def test_vacant_sites_are_as_if_they_were_not_there(options):
    levels = np.random.default_rng(0).random((144, 2))
    sheet = notch(hexagonal(12, 12), COLLIER(noise=0), **options)
    sheet.expression = levels
    sheet.run(1)
    sheet.select(share=0.2).ablate()
    sheet.run(1)
    sheet.select(share=0.2).ablate()
    if options:  # a protrusion reaches over a vacant site
        sheet.expression = {"delta": 0.7}
        assert_allclose(sheet.inputs["neighbor_delta"], 0.7)
        return
    rest = notch(sheet.graph, COLLIER(noise=0))
    rest.expression = sheet.expression
    sheet.run(5), rest.run(5)
    assert_allclose(sheet.expression, rest.expression, atol=1e-6)


def test_a_cell_that_is_killed_for_blowing_up_does_no_more_harm():
    growth = ts.rule(genes=["a"], parameters={"k": 0.0}, initial={"a": 1})(
        lambda x, s, p: p.k * x.a
    )
    pair = ts.Tissue(chain(2), growth(k=[0, 5]))
    pair.events.die(where=lambda x: x.a > 100)
    assert pair.run(300).n_cells.tolist() == [2, 1]


@pytest.mark.parametrize("lattice", [chain(2), free_sheet(2)])
def test_daughters_inherit_and_may_differ(lattice):
    tissue = ts.Tissue(lattice, counter(k=[3, 0]), initial=[[1], [9]])
    mother, other = tissue.cells.values()
    tissue.select(ids=1).ablate()
    tissue.run(1)
    first, second = (next(iter(each)) for each in tissue.select().divide({"a": 0.75}))
    assert [x.expression["a"] for x in (first, second)] == pytest.approx([6, 2])
    assert (first.id, second.id, second.age, second.parameters["k"]) == (2, 3, 0, 3)
    assert first.neighbors == (second,) and not mother.alive
    with pytest.raises(LookupError, match="id 0 divided at t = 1"):
        mother.expression["a"] = 1
    with pytest.raises(LookupError, match="id 1 died at t = 0"):
        _ = other.fate
    tissue.run(1)
    assert tissue.expression["a"].tolist() == pytest.approx([9, 5])
    assert ts.to_newick(tissue.lineage) == "((2:1,3:1)0:1,1:0);"


def test_a_knock_out_makes_a_clone_and_daughters_have_their_own_noise():
    colony = notch(free_sheet(7))
    colony.select(ids=3).knock_out("notch")
    colony.events.divide(where=lambda x: x.age > 1.5)
    colony.run(7)
    clone = sorted(nx.descendants(colony.lineage, 3) & set(colony.cells))
    assert list(colony.select(where=lambda x: x.notch == 0).ids) == clone and len(clone) == 16
    assert colony.expression["delta"].is_unique


def test_a_full_lattice_has_no_room_and_a_daughter_brings_its_regulator():
    row = notch(chain(3), [BURSTING, COLLIER, COLLIER])
    assert not len(row.select().divide()[0])
    row.select(nodes=[1, 2]).ablate()
    row.events.divide(5)
    row.run(5)
    assert [cell.regulator.name for cell in row.cells.values()] == ["bursting"] * 3


def test_a_stem_cell_line_of_any_depth_has_a_newick_form():
    pair = ts.Tissue(chain(2), counter)
    for _ in range(1500):
        pair.select(nodes=1).ablate()
        pair.select().divide()
    text = ts.to_newick(pair.lineage)
    assert sorted(map(int, re.findall(r"(\d+):", text))) == list(range(3002))
    assert text.count("(") == text.count(")") == 1501


STEPS = st.tuples(st.sampled_from(["ablate", "divide", "run", "switch", "place"]), st.floats(0, 1))


@given(st.booleans(), st.lists(STEPS, max_size=10))
def test_after_any_edits_contacts_are_mutual_and_nothing_points_at_the_dead(free, steps):
    tissue = notch(free_sheet(12) if free else hexagonal(3, 4, periodic="tube"))
    seen = {cell.id: cell for cell in tissue.cells.values()}
    for step, share in steps:
        chosen = tissue.select(share=share, allow_none=True)
        if step == "run":
            tissue.run(share, every=0.3)
        elif step == "switch":
            chosen.set_regulator(BURSTING)
        elif step == "place" and not free:
            tissue.cells[int(11 * share)] = COLLIER
        elif step != "place":
            getattr(chosen, step)()
        cells, lineage = list(tissue.cells.values()), tissue.lineage
        assert all(seen.setdefault(cell.id, cell) == cell and seen[cell.id].alive for cell in cells)
        living = sorted(x for x, end in lineage.nodes(data="end") if end == "alive")
        assert (
            sorted(cell.id for cell in cells)
            == living
            == [x for x in sorted(seen) if seen[x].alive]
        )
        assert all(cell in other.neighbors for cell in cells for other in cell.neighbors)
        assert list(tissue.graph) == list(tissue.fates.index) == [cell.node for cell in cells]
        heard = [np.mean([x.expression["delta"] for x in cell.neighbors] or 0) for cell in cells]
        assert_allclose(tissue.inputs["neighbor_delta"], heard)
        assert nx.is_branching(lineage)


def busy(kind):
    morphogen = ts.Diffusion("delta", diffusion=1, decay=1)
    cells = [COLLIER, BURSTING] * 1250 if kind == "mixed" else COLLIER
    tissue = notch(free_sheet(2500) if kind == "free" else hexagonal(50, 50), cells)
    tissue.signals["neighbor_delta"] += 0.01 * morphogen
    tissue.events.die(0.1, every=0.73)
    tissue.events.divide(0.3, split={"delta": 0.6})
    tissue.events.drug({"neighbor_delta": 0}, start=0.51, stop=1.7, share=0.3)
    return tissue


@pytest.mark.parametrize("kind", ["fixed", "mixed", "free"])
def test_threads_parts_and_copies_change_no_bit(kind, threads):
    with threads(1):
        (whole := busy(kind)).run(2)
    with threads(2):
        (parts := busy(kind)).run(0.735, every=0.011, record=["neighbor_delta"])
        parts = copy.deepcopy(parts)
        parts.run(1.265, every=0.5)
    assert whole.state.equals(parts.state) and nx.utils.graphs_equal(whole.lineage, parts.lineage)
    assert_array_equal(whole.lattice.positions, parts.lattice.positions)


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("where", ["memory", "stream", "saved"])
def test_each_frame_has_the_cells_of_its_time(free, where, tmp_path, monkeypatch):
    monkeypatch.setattr("tissue.census_recorder.CHUNK_VALUES", 300)
    tissue, seen = notch(free_sheet(30) if free else hexagonal(5, 6), BURSTING), {}
    tissue.events.die(0.1)
    tissue.events.divide(0.2)
    tissue.events.every(2, lambda t: seen.update({t.time: (t.expression, t.graph, t.counts())}))
    path = tmp_path / "run.zarr"
    recording = tissue.run(10, every=1, to=path if where == "stream" else None)
    if where == "saved":
        recording = ts.Recording.open(recording.save(path))
    for time, (expression, graph, counts) in seen.items():
        assert recording["delta"].loc[time].dropna().to_dict() == expression["delta"].to_dict()
        assert list(recording.fates.loc[time].dropna().index) == list(graph)
        assert nx.utils.edges_equal(recording.at(time).lattice.graph.edges, graph.edges)
        assert recording.counts(time).equals(counts)
    data = recording.to_anndata()
    data.write_h5ad(tmp_path / "cells.h5ad")
    assert list(data.obs["id"]) == [cell.id for cell in tissue.cells.values()]
    daughters = data.obs.query("mother >= 0")
    assert len(daughters) and all(
        map(tissue.lineage.has_edge, daughters["mother"], daughters["id"])
    )
    assert nx.utils.graphs_equal(recording.lineage, tissue.lineage)
    if where != "memory":
        xarray.testing.assert_equal(xarray.open_zarr(path, chunks=None), recording.to_xarray())
        assert_array_equal(
            ts.Recording.open(recording.save(path, overwrite=True)).values, recording.values
        )


@pytest.mark.parametrize("lattice", [hexagonal(4, 4), free_sheet(16)])
def test_a_tissue_whose_cells_all_die_ends_cleanly(lattice, tmp_path):
    tissue = notch(lattice)
    tissue.events.die(1)
    recording = tissue.run(100, every=0.5, to=tmp_path / "run.zarr")
    assert recording.n_cells.iloc[-1] == len(tissue) == 0 and recording.times[-1] < 15
    assert len(tissue.run(1)) == 1 and tissue.expression.empty and not recording.to_anndata().n_obs
    assert ts.patterns.summary(recording)["fate_shares"]["sender"] == 0
    recording.snapshot(tmp_path / "none.png")
    assert not len(ts.Recording.open(recording.at().save(tmp_path / "none.zarr")).lattice)
    assert len(list(draw(recording, tmp_path))) == 4
    with Image.open(recording.movie(tmp_path / "cells.gif", color="delta", limits=(0, 1))) as movie:
        inked = [(np.array(x.convert("L")) < 250).mean() for x in ImageSequence.Iterator(movie)]
    assert inked[0] > 0.3 and inked[-1] < 0.1


def test_runaway_growth_stops_at_the_limit_and_keeps_its_recording(tmp_path):
    colony = ts.Tissue(free_sheet(1), counter)
    colony.events.divide(where=lambda x: x.age > 0.5)
    colony.max_cells = 100
    with pytest.raises(
        RuntimeError, match=r"at t = 7 .* outgrow 100 cells.* raise tissue\.max_cells"
    ):
        colony.run(50, every=1, to=tmp_path / "run.zarr")
    assert ts.Recording.open(tmp_path / "run.zarr").n_cells.tolist() == [1, 2, 4, 8, 16, 32, 64]


@pytest.mark.slow
def test_a_repaired_airway_is_like_an_uninjured_one():
    shares, touching = [], 0
    for seed in range(8):
        experiment = load("airway_repair")(seed=seed)
        recording = experiment.run(every=14)
        summary = experiment.summary(recording)
        shares.append([summary[x]["ciliated"] for x in ("wound_before", "wound_after")])
        touching += ts.patterns.touching(recording, "ciliated") + summary["vacant_sites"]
    before, after = np.mean(shares, axis=0)
    assert after == pytest.approx(before, abs=0.02) and not touching


def test_rounds_keep_their_pace_under_a_regulator_with_long_steps():
    colony = ts.Tissue(free_sheet(1), ts.Bursting({}, genes=["g"]), seed=1)
    colony.events.divide(where=lambda x: x.age >= 24)
    assert colony.dt == 10 and colony.run(96).n_cells.iloc[-1] == 16


@pytest.mark.parametrize(("start", "stop"), [(0, 9.5), (1, 1.7)])
def test_a_rate_acts_for_exactly_its_span(start, stop):
    sheet = ts.Tissue(chain(200_000), counter, seed=1)
    sheet.events.die(0.02, start=start, stop=stop)
    assert sheet.run(12).n_cells.iloc[-1] == pytest.approx(
        2e5 * np.exp(-0.02 * (stop - start)), abs=500
    )


def test_the_last_cell_of_a_kind_may_die_while_others_listen_for_it():
    network = ts.Bursting({}, genes=["g"], basal=9)
    signals = {"neighbor_delta": ts.NeighborMean("protein:g")}
    colony = ts.Tissue(free_sheet(4), [COLLIER, network] * 2, signals=signals, seed=1)
    colony.events.die(where=lambda x: x.g > 10)
    assert colony.run(100).n_cells.iloc[-1] == 2 and not colony.inputs.any(axis=None)
