"""Recordings of real runs: the same wherever they are kept, and never lost or wrong in silence."""

import dataclasses
import json
import pickle
import shutil
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray
import zarr

import tissue as ts
from tissue import recorder, writing

BASIS = ts.synthetic_basis({"basal": ["Krt5"], "club": ["Scgb1a1"], "cil": ["Foxj1"]}, n_genes=30)
AIRWAY = ts.Landscape(BASIS, "triple_cusp", progenitor="basal", fates=("club", "cil"))
LIMIT = {"a": np.inf}


def is_high(x):
    if np.any(x.a > LIMIT["a"]):
        raise ArithmeticError("too high to judge")
    return x.a > 0.5


@ts.rule(genes=["a", "k"], inputs=["drive"], parameters={"rate": 1.0}, fates={"high": is_high})
def relax(x, s, p):
    """Its gene k has the name of an input of the landscape."""
    return p.rate * (s.drive - x.a), -x.k


def plain(lattice=None, drive=1.0, regulator=relax, seed=1):
    lattice = ts.lattice.chain(5) if lattice is None else lattice
    return ts.Tissue(lattice, regulator, signals={"drive": drive}, initial={"k": 1}, seed=seed)


def airway():
    signals = {"k": 0.3, "f": ts.Ramp(0, 0.3, start=0, stop=2) * np.linspace(-1, 1, 12)}
    return ts.Tissue(ts.lattice.hexagonal(4, 3, periodic=True), AIRWAY, signals=signals, seed=2)


def edited():
    tissue = airway()
    tissue.parameters["tau"] = np.linspace(1, 2, 12)
    tissue.cells[7].expression["synthetic_3"] = -4.0
    tissue.run(0.2)
    tissue.cells[3].expression.update({"synthetic_9": 2.0, "Foxj1": 5.0, "Krt5": 0.0})
    return tissue


def mixed():
    graph = nx.DiGraph([((0, "x"), "b", {"weight": 0.5}), ("b", 7), (7, 2.5)])
    graph.add_node("alone")
    other = ts.Landscape(BASIS.iloc[:10], fates=["cil", "basal"])
    regulators = [relax(rate=2.0), AIRWAY, relax, other, AIRWAY]
    return ts.Tissue(graph, regulators, signals={"drive": 1, "k": 0.3, "f": 0.1}, seed=3)


def failing_at(moment):
    def drive(t):
        if t > moment:
            raise ZeroDivisionError
        return 1.0

    return drive


def assert_same(one, other):
    assert (one.variables, one.fate_names) == (other.variables, other.fate_names)
    for name in "times", "values", "fate_codes", "ids":
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), strict=True)
    np.testing.assert_equal(one.metadata, other.metadata)
    assert one.lattice.nodes == other.lattice.nodes
    for name in "starts", "sources", "weights", "positions", "outline", "directed", "name":
        np.testing.assert_equal(getattr(one.lattice, name), getattr(other.lattice, name))
    for moment in one.times[[0, -1]]:
        assert one.expression(moment).equals(other.expression(moment))


def assert_begins(whole, part, n_frames):
    assert part.times.tolist() == whole.times[:n_frames].tolist()
    np.testing.assert_array_equal(part.values, whole.values[:n_frames])
    np.testing.assert_array_equal(part.fate_codes, whole.fate_codes[:n_frames])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.zarr"


@pytest.fixture
def small_chunks(monkeypatch):
    """Two frames of `plain` to a chunk, and several chunks to a frame of `airway`."""
    monkeypatch.setattr(writing, "CHUNK_VALUES", 20)
    monkeypatch.setattr(writing, "_SMALL_CHUNK_VALUES", 1)


# What is recorded


@pytest.mark.parametrize("make", [plain, airway, edited, mixed])
def test_each_frame_is_what_the_tissue_showed_then(make):
    recording, twin = make().run(3, every=1.5), make()
    for frame, duration in enumerate([0, 1.5, 1.5]):
        twin.run(duration)
        assert recording.times[frame] == twin.time
        np.testing.assert_array_equal(recording.values[frame], twin.state)
        assert recording.fates.iloc[frame].tolist() == twin.fates.tolist()
        expression = recording.expression(twin.time)
        assert set(expression) == set(twin.expression)
        np.testing.assert_allclose(expression[twin.expression.columns], twin.expression, atol=1e-13)


def test_cells_keep_their_place_when_the_engine_reorders_them():
    graph = nx.empty_graph(20_000)
    nx.add_path(graph, np.random.default_rng(0).permutation(len(graph)).tolist())
    rates = np.linspace(0.5, 1.5, len(graph))
    recording = plain(graph, drive=rates, regulator=relax(rate=rates)).run(1, record=["a", "drive"])
    np.testing.assert_allclose(recording.levels("a", -1), rates * (1 - np.exp(-rates)), atol=1e-5)
    np.testing.assert_array_equal(recording.levels("drive", 0), rates)
    np.testing.assert_array_equal(recording.metadata["regulators"][0]["parameters"]["rate"], rates)


def test_variables_genes_and_inputs_can_be_chosen():
    whole = edited().run(1, every=0.25)
    chosen = edited().run(1, every=0.25, record=["Foxj1", "club", "f"])
    assert chosen.variables == ("Foxj1", "club", "f")
    assert (chosen.expression().columns.tolist(), chosen.inputs) == (["Foxj1"], ("f",))
    assert chosen["Foxj1"].equals(whole["Foxj1"]) and chosen["club"].equals(whole["club"])
    np.testing.assert_allclose(chosen["f"], np.outer(0.15 * chosen.times, np.linspace(-1, 1, 12)))
    assert "Krt5" in whole and "Krt5" not in chosen
    with pytest.raises(KeyError, match=r"'foxj1'; did you mean 'Foxj1'"):
        chosen["foxj1"]


def test_a_gene_is_not_confused_with_an_input_of_the_same_name():
    recording = mixed().run(1, record=["k", "f"])
    np.testing.assert_array_equal(recording.levels("k", 0), [0, np.nan, 0, np.nan, np.nan])
    np.testing.assert_array_equal(recording.levels("f", 0), [np.nan, 0.1, np.nan, np.nan, 0.1])
    assert recording.expression().columns.tolist() == ["k"]


def test_an_edited_gene_fades_from_where_it_was_set(path):
    tissue = edited()
    stored = tissue.run(8, every=4, to=path)
    tissue.cells[3].expression["Foxj1"] = -9.0  # too late for the recording
    for recording in stored, ts.Recording.open(path):
        on_basis = recording.values[:, 3] @ BASIS.loc["Foxj1"]
        off = recording["Foxj1"][3].to_numpy() - on_basis
        assert recording["Foxj1"][3].iloc[0] == pytest.approx(5.0)
        np.testing.assert_allclose(off / off[0], np.exp(-np.array([0, 4, 8]) / (1 + 3 / 11)))


def test_a_stored_recording_tells_how_to_repeat_the_run(path):
    rates = np.linspace(1, 2, 5)
    tissue = plain(drive=ts.Ramp(0, 1, start=0, stop=1), regulator=relax(rate=rates), seed=None)
    tissue.run(1, to=path)
    tissue.parameters["rate"] = 9.0
    recording = ts.Recording.open(path)
    metadata, (regulator,) = recording.metadata, recording.metadata["regulators"]
    assert (recording.seed, metadata["dt"]) == (tissue.seed, tissue.dt)
    assert (metadata["method"], metadata["format_version"]) == ("adaptive", 1)
    assert metadata["versions"]["tissue"] == ts.__version__
    assert metadata["versions"]["numpy"] == np.__version__
    assert "p.rate * (s.drive - x.a)" in regulator["source"]
    ramp = metadata["signals"]["drive"]
    drive = getattr(ts, ramp.pop("signal"))(**ramp)
    again = plain(recording.lattice, drive, relax(**regulator["parameters"]), recording.seed)
    np.testing.assert_array_equal(again.run(1).values, recording.values)


def test_later_edits_leave_a_recording_as_it_was():
    tissue = plain(regulator=relax(rate=np.arange(5.0)))
    recording = tissue.run(1)
    before = pickle.loads(pickle.dumps(recording))
    tissue.cells[0].parameters["rate"] = 7.0
    tissue.cells[0].expression["a"] = 7.0
    tissue.run(1)
    assert_same(recording, before)


def test_a_time_gives_the_nearest_frame_within_the_run():
    recording = plain().run(1, every=0.4)
    assert [recording.frame_at(x) for x in (0, 0.5, 0.95, None)] == [0, 1, 3, 3]
    with pytest.raises(ValueError, match="outside the recording, 0 to 1"):
        recording.expression(1.5)


# Where it is kept


@pytest.mark.parametrize(
    ("make", "record"),
    [(plain, None), (plain, []), (edited, None), (mixed, None), (mixed, ["Krt5", "a", "drive"])],
)
def test_in_memory_streamed_and_saved_are_the_same(tmp_path, path, make, record):
    memory = make().run(2, every=0.3, record=record)
    streamed = make().run(2, every=0.3, record=record, to=path)
    assert (memory.path, streamed.path) == (None, path.resolve())
    assert_same(memory, streamed)
    assert_same(memory, ts.Recording.open(path))
    assert_same(memory, ts.Recording.open(memory.save(tmp_path / "saved.zarr")))
    xarray.testing.assert_identical(memory.to_xarray(), xarray.open_zarr(path))


@pytest.mark.parametrize("seconds", [0, 100])
@pytest.mark.parametrize("chunk", [7, 110])
def test_chunks_and_the_moments_of_writing_change_nothing(path, monkeypatch, chunk, seconds):
    memory = airway().run(1.2, every=0.2)
    monkeypatch.setattr(writing, "CHUNK_VALUES", chunk)
    monkeypatch.setattr(writing, "_SMALL_CHUNK_VALUES", 72)
    monkeypatch.setattr(recorder, "PUBLISH_SECONDS", seconds)
    assert_same(memory, airway().run(1.2, every=0.2, to=path))


def test_xarray_opens_it_alone_and_without_warnings(path):
    recording = mixed().run(1, every=0.5, to=path)
    script = """
import json, sys, xarray
data = xarray.open_zarr(sys.argv[1]).load()
assert "tissue" not in sys.modules
fates = data.fate_name.values[data.fate[-1].values].tolist()
a = data.levels.sel(variable="a", cell=2).values.tolist()
print(json.dumps([data.levels.dims, data.attrs["seed"], fates, a]))
"""
    command = [sys.executable, "-W", "error", "-c", script, path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stderr == ""
    fates, a = recording.fates.iloc[-1].tolist(), recording["a"][7].tolist()
    assert json.loads(done.stdout) == [["time", "cell", "variable"], 3, fates, a]


@pytest.mark.parametrize(
    "nodes",
    [
        [5, -1, 2**40],
        [2**70, 1],
        ["", "β cell", "nan"],
        [(0, 1), (0, (1, "x")), ()],
        [1, "1", 2.5, "[1]", False],
        [np.int64(4), (np.int32(1), np.float32(0.5))],
        [frozenset({1, 2}), frozenset({(3, 4)})],
    ],
)
def test_node_labels_survive_storing(path, nodes):
    plain(nx.path_graph(nodes), drive=dict(zip(nodes, range(9), strict=False))).run(20, to=path)
    recording = ts.Recording.open(path)
    assert list(recording.lattice.nodes) == nodes
    assert recording["a"].iloc[-1].round().tolist() == list(range(len(nodes)))


def test_other_objects_as_nodes_come_back_as_distinct_labels(path):
    class Site:
        def __str__(self):
            return "site"

    plain(nx.path_graph([Site(), Site()])).run(0, to=path)
    assert list(ts.Recording.open(path).lattice.graph.edges) == [(("site", 0), ("site", 1))]


def test_any_metadata_can_be_stored(path):
    extra = {"matrix": np.eye(2), "n": np.int64(3), "file": Path("a.csv"), "seed": 2**80}
    dataclasses.replace(plain().run(0), metadata=extra).save(path)
    expected = extra | {"file": "a.csv", "format_version": 1}
    np.testing.assert_equal(ts.Recording.open(path).metadata, expected)


def test_a_result_folder_and_a_relative_path_open(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recordings = plain().run(1, to="out/recording.zarr"), ts.Recording.open("out")
    monkeypatch.chdir(tmp_path / "out")
    assert_same(*recordings)


def test_streaming_holds_few_frames_in_memory(path, monkeypatch):
    monkeypatch.setattr(writing, "CHUNK_VALUES", 2**17)
    signals = {"neighbor_delta": 1}  # the fates of `plain` are tested cell by cell, which is slow
    tissue = ts.Tissue(ts.lattice.chain(50_000), ts.library.collier, signals=signals)
    tissue.run(0.1, to=path.with_name("warm.zarr"))
    tracemalloc.start()
    recording = tissue.run(4, every=0.1, to=path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.asarray(recording.values).nbytes / 4


@pytest.mark.parametrize("streamed", [False, True])
def test_a_recording_that_cannot_fit_is_refused_at_once(tmp_path, path, streamed):
    tissue, started = plain(ts.lattice.chain(10_000)), time.perf_counter()
    error, remedy = (OSError, "every=") if streamed else (MemoryError, "to='run.zarr'")
    with pytest.raises(error, match=f"needs .* GB.*{remedy}"):
        tissue.run(1e10, every=0.1, to=path if streamed else None)
    assert time.perf_counter() - started < 2
    assert tissue.time == 0 and not list(tmp_path.iterdir())


# Overwriting


def stream(tissue, path, **options):
    tissue.run(1, every=0.1, to=path, **options)


def save(tissue, path, **options):
    tissue.run(1, every=0.1).save(path, **options)


@pytest.mark.parametrize("write", [stream, save])
def test_a_recording_is_replaced_only_when_asked(tmp_path, path, write):
    write(plain(seed=1), path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(plain(seed=2), path)
    assert ts.Recording.open(path).seed == 1
    write(plain(seed=2), path, overwrite=True)
    assert ts.Recording.open(path).seed == 2
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("write", [stream, save])
def test_other_files_and_folders_are_never_replaced(tmp_path, write):
    (tmp_path / "thesis.txt").write_text("years of work")
    for target in tmp_path, tmp_path / "thesis.txt":
        with pytest.raises(FileExistsError, match="not a recording"):
            write(plain(), target, overwrite=True)
    assert (tmp_path / "thesis.txt").read_text() == "years of work"


@pytest.mark.parametrize("write", [stream, save])
@pytest.mark.parametrize("step", ["_create", "append", "publish", "rename"])
def test_a_failed_overwrite_leaves_the_earlier_recording(path, monkeypatch, write, step):
    earlier, rename = plain(drive=5.0).run(1), Path.rename
    earlier.save(path)

    def fail(self, *arguments):
        if step == "rename" and "partial" not in self.name:
            return rename(self, *arguments)
        raise OSError("disk full")

    monkeypatch.setattr(Path if step == "rename" else writing.Writer, step, fail)
    with pytest.raises(OSError, match="disk full"):
        write(plain(), path, overwrite=True)
    assert_same(ts.Recording.open(path), earlier)
    assert write is stream or list(path.parent.iterdir()) == [path]


def test_a_run_that_fails_while_overwriting_keeps_both_recordings(path, caplog):
    earlier = plain(drive=5.0).run(1, to=path)
    tissue = plain(drive=failing_at(0.55))
    with pytest.raises(ZeroDivisionError):
        stream(tissue, path, overwrite=True)
    assert_same(earlier, plain(drive=5.0).run(1))
    assert str(tissue.recording.path) in caplog.text
    assert len(ts.Recording.open(tissue.recording.path)) == 6


def test_a_recording_can_be_saved_over_its_own_folder(path):
    recording = plain().run(1, every=0.1, to=path)
    recording.save(path, overwrite=True)
    assert_same(recording, plain().run(1, every=0.1))


def test_overwriting_follows_a_link(tmp_path, path):
    plain(seed=1).run(0, to=path)
    (tmp_path / "link").symlink_to(path)
    plain(seed=2).run(0, to=tmp_path / "link", overwrite=True)
    assert ts.Recording.open(path).seed == 2


def test_an_open_recording_never_gives_the_frames_of_another_run(path):
    first = plain().run(1, to=path)
    second = plain(drive=2.0).run(1, to=path, overwrite=True)
    with pytest.raises(FileNotFoundError, match="overwritten since it was opened"):
        first["a"]
    shutil.rmtree(path)
    with pytest.raises(FileNotFoundError, match="deleted"):
        second.fates.any()


# Failures


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("cause", ["signal", "fate", "overflow"])
def test_frames_are_kept_after_an_error(path, monkeypatch, streamed, cause):
    jump = ts.Pulse(1e308, start=0.55, stop=9, baseline=1.0)
    drive = {"signal": failing_at(0.55), "fate": 1.0, "overflow": jump * jump}[cause]
    whole, tissue = plain(drive=drive).run(0.5, every=0.1), plain(drive=drive)
    if cause == "fate":
        monkeypatch.setitem(LIMIT, "a", 1 - np.exp(-0.55))
    with pytest.raises(ArithmeticError):
        tissue.run(1, every=0.1, to=path if streamed else None)
    assert_begins(whole, tissue.recording, 6)
    if streamed:
        assert_begins(whole, ts.Recording.open(path), 6)


def test_a_disk_that_fills_up_leaves_whole_frames(path, monkeypatch, small_chunks):
    assign = zarr.Array.__setitem__

    def until_full(array, key, value):
        if array.basename == "levels" and key.stop > 4:
            raise OSError("disk full")
        assign(array, key, value)

    monkeypatch.setattr(zarr.Array, "__setitem__", until_full)
    tissue = plain()
    with pytest.raises(OSError, match="disk full"):
        stream(tissue, path)
    for recording in tissue.recording, ts.Recording.open(path):
        assert_begins(plain().run(1, every=0.1), recording, 4)


def test_the_folder_is_a_whole_recording_during_the_run(tmp_path, path, monkeypatch):
    """A copy taken then is what a killed process would leave."""
    monkeypatch.setattr(recorder, "PUBLISH_SECONDS", 0)

    def drive(t):
        if t > 0.35 and not (tmp_path / "copy").exists():
            shutil.copytree(path, tmp_path / "copy")
        return 1.0

    whole = plain(drive=drive).run(0.6, every=0.1, to=path)
    assert_begins(whole, ts.Recording.open(tmp_path / "copy"), 4)


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    return plain().run(1, every=0.5).save(tmp_path_factory.mktemp("intact") / "run.zarr")


@pytest.mark.parametrize(
    "file", [".zmetadata", ".zattrs", ".zgroup", "levels/0.0.0", "fate/0.0", "time/0", "variable/0"]
)
@pytest.mark.parametrize("damage", ["deleted", "emptied", "halved"])
def test_a_damaged_folder_says_so(intact, path, file, damage):
    victim = shutil.copytree(intact, path) / file
    content = victim.read_bytes()
    victim.unlink()
    if damage != "deleted":
        victim.write_bytes(content[: len(content) // 2 if damage == "halved" else 0])
    with pytest.raises(ValueError, match=r"run\.zarr is damaged"):
        ts.Recording.open(path).to_xarray()


def test_a_newer_format_asks_for_an_upgrade(intact, path):
    zarr.open_group(shutil.copytree(intact, path)).attrs["format_version"] = 2
    zarr.consolidate_metadata(path)
    with pytest.raises(ValueError, match=r"format version 2.* upgrade"):
        ts.Recording.open(path)


def test_what_is_no_recording_is_refused(path):
    with pytest.raises(FileNotFoundError, match="no recording at"):
        ts.Recording.open(path)
    pd.Series([1.0], name="x").to_xarray().to_zarr(path, zarr_format=2)
    with pytest.raises(ValueError, match="not a tissue recording"):
        ts.Recording.open(path)


def test_overwriting_does_not_take_a_users_file_with_it(tmp_path):
    recording = ts.Tissue.single(ts.rule(genes=["a"])(lambda x, s, p: 1.0)).run(1)
    notes = recording.save(tmp_path / "run.zarr") / "notes.txt"
    notes.write_text("mine")
    with pytest.raises(FileExistsError, match=r"notes\.txt is no part of a recording"):
        recording.save(tmp_path / "run.zarr", overwrite=True)
    assert notes.read_text() == "mine"
