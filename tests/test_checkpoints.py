"""A run that is killed and resumed, or forked, equals the unbroken run bit for bit."""

import collections
import gc
import itertools
import json
import os
import random
import shlex
import signal
import subprocess
import sys
import tarfile
import time
import weakref
import zipfile
from pathlib import Path

import callbacks
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import stored_checkpoint
from click.testing import CliRunner

import tissue as ts
from tissue import results, storage
from tissue.checkpoints import files
from tissue.checkpoints.graph import Beginning, Decoder, Encoder
from tissue.checkpoints.keeper import Keeper
from tissue.cli import main
from tissue.scenario import Experiment, load

COLLIER = ts.library.collier


def sheet(seed=1, **options):
    levels = np.random.default_rng(0).random((30, 2))
    signals = {"neighbor_delta": ts.NeighborMean("delta")}
    return ts.Tissue(
        ts.lattice.hexagonal(5, 6), COLLIER, signals=signals, initial=levels, seed=seed, **options
    )


def diffusing():
    tissue = sheet(dt=0.07)
    tissue.signals["neighbor_delta"] = ts.Diffusion("delta", diffusion=30, decay=1) * ts.Ramp(
        0, 1, start=0, stop=3
    )
    return Experiment(tissue, 4, every=0.33)


def written_genes():
    experiment = load("airway")(size=6, duration=6)
    experiment.tissue.cells[3].expression["Foxj1"] = 5
    return experiment


N_CALLS = 0


class Tally:
    def __init__(self):
        self.seen, self.graph = collections.Counter(), nx.DiGraph()

    def __call__(self, tissue):
        self.seen[tissue.time > 2] += 1
        self.graph.add_edge(len(self.graph), 0)
        tissue.select().set(notch=1 / (len(self.graph) + self.seen[False]))


def remembering():
    """Callbacks with every sort of state, which also make events, signals and regulators."""
    global N_CALLS
    N_CALLS, tissue, dose, history = 0, sheet(), 1.0, []
    generator, table, recent = (
        np.random.default_rng(3),
        pd.DataFrame({"a": [0.0], "b": ["x"]}),
        collections.deque(maxlen=2),
    )
    patch, cell, note = tissue.select(nodes=[0, 1]), tissue.cells[7], history.append
    np.random.seed(1)
    random.seed(1)

    def treat(tissue, sums=np.zeros(2)):  # noqa: B008
        global N_CALLS
        nonlocal dose
        N_CALLS, dose = N_CALLS + 1, dose * 0.9
        sums += generator.random(2)
        recent.append(sums[0])
        table.loc[len(table)] = dose, "y"
        note((tissue.time, np.float64(sum(recent))))
        tissue.memory[N_CALLS] = tissue.expression.mean()
        level = table["a"].mean() + len(history) / 100 + tissue.memory[1]["delta"]
        patch.set(delta=level)
        cell.expression["notch"] = 1 / sum(recent)
        tissue.events.at(tissue.time + 0.61, lambda _: patch.set_regulator(COLLIER(b=50 * level)))
        tissue.signals["neighbor_delta"] = ts.NeighborMean("delta") * (lambda t: level + t / 9)

    tissue.events.every(0.37, treat)
    tissue.events.every(0.9, Tally())
    tissue.events.drug({"delta": 0.0}, start=1, stop=3, share=0.3)
    tissue.events.at(
        2,
        lambda t: t.select(nodes=[20]).set_regulator(ts.Bursting({("stimulus", "g"): 9}, speed=30)),
    )
    return Experiment(
        tissue, 4, every=0.5, summary=lambda _: {"history": history, "calls": N_CALLS}
    )


def global_noise():
    tissue = sheet()
    np.random.seed(1)
    random.seed(1)
    tissue.events.every(0.3, lambda t: t.select().set(notch=np.random.rand() + random.random()))
    return Experiment(tissue, 3, every=0.5)


def thinned(name, **parameters):
    def build():
        experiment = load(name)(**parameters)
        return Experiment(experiment.tissue, experiment.duration, every=experiment.duration / 7)

    return build


CASES = {
    "rule with a field": diffusing,
    "landscape": written_genes,
    "associative": thinned("toy_lineage"),
    "bursting": thinned("toggle_switch"),
    "mixed": thinned("mixed_tissue", rows=4, band=3),
    "division into vacancies": thinned("airway_repair", size=10, wound=2),
    "free sheet": thinned("colony", duration=125),
    "callbacks": remembering,
    "global generators": global_noise,
}


def assert_same(a, b):
    (arrays, attributes), (others, more) = storage.layout(a), storage.layout(b)
    assert json.dumps(attributes) == json.dumps(more)
    assert arrays.keys() == others.keys()
    for name, (_, array) in arrays.items():
        np.testing.assert_array_equal(array[:], others[name][1][:], err_msg=name)


class Killed(BaseException):
    pass


@pytest.fixture
def kill_after(monkeypatch):
    """Stops a run at its nth renaming of a draft, after which it can write nothing."""
    left, rename = [np.inf], os.replace

    def replace(*arguments, **options):
        left[0] -= 1
        if left[0] < 0:
            raise Killed
        return rename(*arguments, **options)

    def arm(count):
        left[0] = count

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr("tissue.writing.Writer.discard", lambda _: None)
    return arm


@pytest.fixture
def at_times(monkeypatch):
    """Checkpoints that are due by the tissue's clock, between frames too."""

    def every(interval):
        due = lambda keeper: keeper._tissue.time > keeper._time + interval  # noqa: E731
        monkeypatch.setattr("tissue.checkpoints.keeper.Keeper.is_due", due)

    return every


@pytest.mark.parametrize("case", CASES)
def test_a_run_that_is_stopped_again_and_again_ends_as_the_unbroken_one(
    case, tmp_path, monkeypatch, at_times
):
    whole = CASES[case]()
    expected = whole.run(to=tmp_path / "whole.zarr")
    said = whole.summary and repr(whole.summary(expected))
    at_times(whole.duration / 3.5)
    save, saved = Keeper.save, []

    def save_once(keeper, *arguments):
        if len(saved) > attempt:  # by now there are frames that the checkpoint does not know
            raise Killed
        saved.append(save(keeper, *arguments))

    monkeypatch.setattr("tissue.checkpoints.keeper.Keeper.save", save_once)
    for attempt in range(9):  # noqa: B007
        experiment = CASES[case]()
        try:
            found = experiment.run(to=tmp_path / "run.zarr", checkpoint=tmp_path / "run.zip")
            break
        except Killed:
            pass
    assert attempt >= 2
    assert_same(ts.Recording.open(found.path), ts.Recording.open(expected.path))
    assert experiment.tissue.state.equals(whole.tissue.state)
    assert (experiment.summary and repr(experiment.summary(found))) == said


@pytest.mark.parametrize("case", [x for x in CASES if x != "global generators"])
def test_a_fork_goes_on_as_its_parent_would_and_leaves_it_alone(case):
    experiment = CASES[case]()
    parent, half = experiment.tissue, experiment.duration * 0.413
    parent.run(half)
    before, twin = parent.state, parent.fork()
    ahead = twin.run(half, every=half / 3)
    assert parent.state.equals(before)
    assert_same(parent.run(half, every=half / 3), ahead)


def test_forks_share_their_noise_unless_given_a_seed():
    parent = load("airway")(size=6).tissue
    parent.memory["doses"] = []
    parent.run(3)
    same, other, again = parent.fork(), parent.fork(seed=5), parent.fork(seed=5)
    other.memory["doses"].append(1)
    ends = [each.run(1).values[-1] for each in (parent, same, other, again)]
    assert [np.array_equal(*pair) for pair in itertools.pairwise(ends)] == [True, False, True]
    assert parent.memory == {"doses": []}


@pytest.mark.parametrize("events", [False, True])
def test_a_kill_during_any_write_loses_nothing(events, tmp_path, kill_after, at_times):
    def run(folder, **options):
        tissue = sheet()
        if events:
            tissue.events.die(0.1)
        return tissue.run(3, every=0.5, to=folder / "run.zarr", **options)

    expected = ts.Recording.open(run(tmp_path / "whole").path)
    at_times(1.2)
    for count in itertools.count(0, 47 if events else 11):
        folder = tmp_path / str(count)
        kill_after(count)
        try:
            run(folder, checkpoint=folder / "run.zip")
            break
        except Killed:
            time.sleep(0.02)  # zarr's other writes are still under way
            kill_after(np.inf)
        assert_same(ts.Recording.open(run(folder, checkpoint=folder / "run.zip").path), expected)
    assert count > 40


def styled(name):
    tissue = sheet()
    report = getattr(callbacks, name)(tissue)
    return tissue, lambda: (tissue.state.to_numpy().tobytes(), repr(report and report()))


KEPT = ["finished", "list_with_attributes", "views", "spawning", "records", "rule_that_reads"]
KEPT += ["lineages"]
IN_COMMON = {"inherited": "Heir", "descriptors": "Wrapped", "queued": "'waiting' of <lambda>"}
NOT_KEPT = {
    "own_distribution": "'law' of <lambda> holds a rv_continuous_frozen",
    "masked": "'levels' of treat holds a MaskedArray",
    "cached": "'drawn' of <lambda> holds a _lru_cache_wrapper",
    "queued": "'waiting' of <lambda> holds a Queue",
    "chained": "tissue.memory holds objects that are nested over 150 deep",
    "iterating": "'doses' of <lambda> holds a range_iterator",
}


@pytest.mark.parametrize("style", {**dict.fromkeys(KEPT), **IN_COMMON, **NOT_KEPT})
def test_what_a_callback_uses_is_kept_or_else_named(style, tmp_path, caplog):
    tissue, outcome = styled(style)
    tissue.run(1)
    path, expected = tmp_path / "run.zip", outcome()
    for _ in range(1 if style in NOT_KEPT else 2):  # the second only loads what the first saved
        tissue, outcome = styled(style)
        tissue.run(1, to=tmp_path / "run.zarr", checkpoint=path)
        assert outcome() == expected
    assert NOT_KEPT.get(style, "") in caplog.text
    assert (files.header_of(path)["progress"] is None) == (style in NOT_KEPT)
    if style not in NOT_KEPT:
        tissue.run(1)
        found, (plain, outcome) = outcome(), styled(style)
        plain.run(2)
        assert found == outcome()


@pytest.mark.parametrize("style", [*KEPT, "own_distribution", "masked", "iterating"])
def test_a_fork_has_its_own_copy_of_what_callbacks_use(style, caplog):
    (whole, expected), (parent, outcome) = styled(style), styled(style)
    whole.run(2)
    parent.run(0.7)
    twin = parent.fork()
    twin.run(1.3)
    parent.run(1.3)
    assert twin.state.equals(whole.state)
    assert outcome() == expected()
    assert not caplog.text


@pytest.mark.parametrize("style", IN_COMMON)
def test_a_fork_says_when_it_changes_what_it_shares(style, caplog):
    styled(style)[0].fork().run(0.5)
    assert f"a fork has changed the state of {IN_COMMON[style]}" in caplog.text


def test_a_fork_neither_acts_on_its_parent_nor_keeps_other_forks_alive(caplog, monkeypatch):
    parent = global_noise().tissue
    monkeypatch.setitem(globals(), "twin", parent.fork())
    first = weakref.ref(globals()["twin"])
    second = globals()["twin"] = parent.fork()
    gc.collect()
    assert first() is None
    second.run(0.3)
    assert "a global random generator" in caplog.text

    class Wound:
        def __call__(self, _):
            parent.select(count=1).ablate()

    parent.events.at(1, Wound())
    with pytest.raises(ValueError, match="Wound uses the tissue by a name from outside"):
        parent.fork()


def test_a_large_graph_is_saved_only_once_it_has_changed():
    tissue = sheet()
    graph = tissue.memory["graph"] = nx.path_graph(1000)
    beginning = Beginning(tissue)
    assert len(Encoder(tissue, beginning).nodes) < 200
    tissue.fork().memory["graph"].remove_node(0)
    graph.nodes[0]["seen"] = True
    saved = Encoder(tissue, beginning)
    graph.clear()
    Decoder(saved.nodes, saved.arrays, beginning.objects, beginning.homes, in_place=True)
    assert (len(graph), graph.nodes[0]) == (1000, {"seen": True})


def test_a_checkpoint_of_format_1_still_resumes(tmp_path):
    def attributes(folder):
        nodes = files.state_of(folder / "run.zip", 0)[0]
        objects = (parts for kind, _, parts in nodes if kind == "object")
        return {(nodes[x["class"][0]][2], name) for x in objects for name in x}

    with tarfile.open(Path(__file__).with_name("checkpoint-1.tar.xz")) as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    stored_checkpoint.run_halfway(tmp_path / "new")
    # If this fails, the format has changed: see the comment on FORMAT_VERSION.
    assert attributes(tmp_path / "stored") == attributes(tmp_path / "new")
    assert files.header_of(tmp_path / "stored/run.zip")["progress"]["time"] == 1.5
    tissue = stored_checkpoint.build()
    recording = stored_checkpoint.run(tissue, tmp_path / "stored")
    # The level 1 at t = 1 is split as 1.5 and 0.5. Both then gain 2, and then 4.
    assert sorted(tissue.state["a"]) == [6.5, 7.5]
    assert tissue.memory == {"rates": [2, 4, 8]}
    assert recording.n_cells.tolist() == [1, 2, 2, 2]
    assert sorted(tissue.lineage.edges) == [(0, 2), (0, 3)]


def test_a_checkpoint_does_not_go_on_in_another_recording(tmp_path):
    options = {"to": tmp_path / "run.zarr", "checkpoint": tmp_path / "run.zip"}
    sheet().run(1, **options)
    other = sheet()
    other.parameters["b"] = 50
    other.run(2, every=1, to=options["to"], overwrite=True)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="is not of the run that the checkpoint is of"):
        sheet().run(1, **options)
    assert contents(tmp_path) == before


def test_a_disk_that_is_full_from_the_start_is_named_as_the_cause(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tissue.writing.Writer.publish", fail)
    with pytest.raises(OSError, match="No space left"):
        global_noise().run(to=tmp_path / "run.zarr")


def test_a_network_that_is_drawn_without_a_seed_is_not_resumed(tmp_path):
    def run(weight):
        cell = ts.Tissue.single(ts.Bursting({("a", "b"): weight}), seed=1)
        cell.run(1, to=tmp_path / "run.zarr", checkpoint=Keeper(tmp_path / "run.zip", about="s.py"))

    run(1.0)
    with pytest.raises(ValueError, match=r"other regulators.*give a seed"):
        run(2.0)


def test_two_runs_cannot_use_one_checkpoint(tmp_path):
    options = {"to": tmp_path / "run.zarr", "checkpoint": tmp_path / "run.zip"}
    tissue = sheet()
    tissue.events.at(0.5, lambda _: sheet().run(1, **options))
    with pytest.raises(FileExistsError, match="a run is using"):
        tissue.run(1, **options)
    assert len(sheet().run(1, **options, overwrite=True)) == 2


def test_a_changed_script_does_not_go_on_from_a_checkpoint(tmp_path):
    def run(dose=1.0, seed=1, b=100.0, duration=1):
        tissue = sheet(seed)
        tissue.parameters["b"] = b
        tissue.events.at(0.5, lambda _: tissue.select().set(notch=dose))
        return tissue.run(duration, to=tmp_path / "run.zarr", checkpoint=tmp_path / "run.zip")

    run()
    changes = {
        "dose": "other values",
        "seed": "another seed",
        "b": "parameters",
        "duration": "duration",
    }
    for name, cause in changes.items():
        with pytest.raises(ValueError, match=cause):
            run(**{name: 2})
    assert len(run()) == 2


SCRIPT = """
import time
import tissue as ts
from tissue.scenario import Experiment
from pace import PAUSE

def build(rate=0.1):
    tissue = ts.Tissue(ts.lattice.ring(12), ts.Bursting({("stimulus", "a"): 5}))
    tissue.events.divide(1.0)
    tissue.events.die(rate)
    tissue.events.every(1, lambda _: time.sleep(PAUSE))
    drawn = []
    for when in 1, 6:
        tissue.events.at(when, lambda _: drawn.append(ts.checks.seed_or_drawn(None)))
    return Experiment(
        tissue, 8, every=1, summary=lambda _: {"drawn": drawn},
        files={"tables": lambda run, path: path.mkdir()},
    )
"""


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """A folder whose run was stopped halfway."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(results, "draw", lambda *_, **__: [])
    Path("s.py").write_text(SCRIPT)
    Path("pace.py").write_text("PAUSE = 0")
    save = Keeper.save

    def fill_the_disk(keeper, *arguments):
        if keeper._tissue.time > 3:
            raise OSError(28, "No space left on device")
        save(keeper, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr("tissue.checkpoints.keeper.Keeper.save", fill_the_disk)
        patch.setattr(Keeper, "is_due", lambda x: x._tissue.time > x._time + 2)
        assert (
            "no room to write in r. Make room, and go on with: tissue run s.py --resume r"
            in command("run s.py --set rate=0.2 --out r").output
        )
    return Path("r")


def command(line):
    return CliRunner().invoke(main, shlex.split(line))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_resumed_folder_holds_enough_to_repeat_its_run(stopped, monkeypatch):
    assert 2 < len(ts.Recording.open(stopped)) < 9
    (stopped / "source/s.py").write_text("raise SystemExit('this must not run')")
    assert command("run s.py --resume r").exit_code == 0
    assert not (stopped / "checkpoint.zip").exists()
    assert "nothing to resume" in command("run s.py --resume r").output
    Path("s.py").unlink()
    monkeypatch.chdir(stopped)
    again = json.loads(Path("summary.json").read_text())["command"].removeprefix("tissue ")
    assert command(f"{again} --out again").exit_code == 0
    assert_same(ts.Recording.open("again"), ts.Recording.open("recording.zarr"))
    first, second = (
        json.loads(Path(x, "summary.json").read_text())["drawn"] for x in (".", "again")
    )
    assert first == second and len(set(first)) == 2


def test_overwriting_leaves_nothing_of_earlier_runs(stopped):
    with results.claimed(stopped):
        assert "a run is under way in r" in command("run s.py --resume r").output
    assert command("run s.py --resume r").exit_code == 0
    for name in "recording.zarr.partial-0a1b2c", "recording.zarr.old-0a1b2c", ".draft-x", "mine":
        (stopped / name).mkdir()
    for name in ".summary.1.draft.json", ".checkpoint.1.draft.zip", "source/notes.txt":
        (stopped / name).touch()
    Path("t.py").write_text(SCRIPT.replace("from pace import PAUSE", "PAUSE = 0"))
    assert command("run t.py --out r --overwrite").exit_code == 0
    assert set(os.listdir("r")) == {"recording.zarr", "summary.json", "source", "tables", "mine"}
    assert set(os.listdir("r/source")) == {"t.py", "notes.txt"}


def edit(path, member, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[member]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new) if name == member else content)


@pytest.mark.parametrize(
    "node",
    [
        ["class", None, "tissue.studies.parcel:Unpacked"],
        ["class", None, "tissue.landscape.formulas:Atom"],
        ["method", None, {"owner": [1], "name": "getcwd"}],
        ["partial", None, {"function": [2], "arguments": "", "keywords": [3]}],
        ["generator", None, {"class": [2]}],
    ],
)
def test_a_file_cannot_call_or_bind_what_is_not_state(node):
    nodes = [node, ["known", "os", None], ["known", "str", None], ["known", "none", None]]
    with pytest.raises(ValueError, match=r"no part of a tissue|none of NumPy's"):
        Decoder(nodes, [], {"os": os, "str": repr, "none": {}}, {}, in_place=True)


def test_what_cannot_be_resumed_is_refused_and_left_as_it_was(stopped):
    path = stopped / "checkpoint.zip"
    whole = path.read_bytes()
    place = whole.rindex(b"\x93NUMPY") + 128
    faults = {
        "truncated": lambda: path.write_bytes(whole[:-100]),
        "Bad CRC": lambda: path.write_bytes(whole[:place] + b"\xff\x01" + whole[place + 2 :]),
        "not a checkpoint": lambda: zipfile.ZipFile(path, "w").close(),
        "newer version": lambda: edit(path, "header.json", b'_version": 1', b'_version": 2'),
        "no part of a tissue": lambda: edit(
            path, "state.json", b"builtins:list", b"subprocess:Popen"
        ),
        "has no checkpoint": path.unlink,
        "s.py is another script or has changed": lambda: Path("s.py").write_text(SCRIPT + "#"),
        "pace.py is missing or has changed": lambda: Path("pace.py").write_text("PAUSE = 0.0"),
        "time/0 is missing": (stopped / "recording.zarr/time/0").unlink,
    }
    for message, fault in faults.items():
        fault()
        before, result = contents(stopped), command("run s.py --resume r")
        assert (result.exit_code, contents(stopped)) == (1, before)
        assert message in result.output
        path.write_bytes(whole)
        Path("s.py").write_text(SCRIPT)
        Path("pace.py").write_text("PAUSE = 0")
    assert "has rate=0.2, not 0.3" in command("run s.py --resume r --set rate=0.3").output
    assert "holds a run of s.py" in command("run airway --resume r").output
    assert "already holds checkpoint.zip" in command("run s.py --out r").output


@pytest.mark.slow
def test_a_process_that_is_really_killed_is_resumed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(results, "draw", lambda *_, **__: [])
    Path("s.py").write_text(SCRIPT)
    Path("pace.py").write_text("PAUSE = 0.03")
    assert command("run s.py --seed 4 --out whole").exit_code == 0
    line = f"{sys.executable} -m tissue run s.py --seed 4 --out r --checkpoint-every 0"
    with subprocess.Popen(line.split()) as process:
        while not Path("r/recording.zarr/time/0").exists() and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.5)
        process.send_signal(signal.SIGKILL)
    assert Path("r/checkpoint.zip").exists()
    assert command("run s.py --resume r").exit_code == 0
    assert_same(ts.Recording.open("r"), ts.Recording.open("whole"))
