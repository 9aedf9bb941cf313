"""A run that is killed and resumed, or forked, equals the unbroken run bit for bit."""

import collections
import itertools
import json
import os
import random
import shlex
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import tissue as ts
from tissue import results, storage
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
    "mixed": thinned("mixed_tissue"),
    "division into vacancies": thinned("airway_repair", size=10, wound=2),
    "free sheet": thinned("colony"),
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
    at_times(whole.duration / 5)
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
    for count in itertools.count(0, 23 if events else 7):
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


def test_state_that_cannot_be_saved_is_named_and_the_run_starts_over(tmp_path, caplog):
    def build():
        tissue, doses = sheet(), iter(range(99))
        tissue.events.every(0.5, lambda t: t.select().set(notch=next(doses)))
        return tissue

    options = {
        "to": tmp_path / "run.zarr",
        "checkpoint": tmp_path / "run.zip",
        "checkpoint_every": 0,
    }
    first = build().run(2, **options).values[-1]
    assert "'doses' of <lambda> holds a range_iterator" in caplog.text
    assert np.array_equal(build().run(2, **options).values[-1], first)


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
    return Experiment(tissue, 8, every=1)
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
        assert (
            "No space left"
            in command("run s.py --set rate=0.2 --out r --checkpoint-every 0").output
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


def edit(path, member, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[member]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new) if name == member else content)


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
