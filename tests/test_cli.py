import json
import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
from click.testing import CliRunner

import tissue as ts
from tissue.cli import main
from tissue.scenario import shipped

SMALL = "run", "airway", "--set", "size=4", "--set", "duration=14"
SCRIPT = """
import signal
import tissue as ts
from tissue.scenario import Experiment, main

def build(n=2, level=1, flag=False, names=("a", "b"), label: str = "x", stop: float = 9, seed=0):
    def clock(time):
        if time > stop:
            signal.raise_signal(signal.SIGINT)
        return 0.0

    basis = ts.synthetic_basis(["s", *names])
    cells = ts.Landscape(basis, "double_cusp", progenitor="s", fates=names)
    row = ts.Tissue(ts.lattice.chain(n), cells, signals={"f": level, "k": clock}, seed=seed)
    return Experiment(row, 2, every=0.5, summary=lambda run: {"nothing": float("nan")})

if __name__ == "__main__":
    main(__file__)
"""


def tissue(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SCRIPT)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    assert tissue(*SMALL, "--seed", 7, "--out", folder).exit_code == 0
    return folder


@pytest.fixture
def earlier(finished):
    return Path(shutil.copytree(finished, "earlier"))


def test_help_imports_nothing_heavy():
    code = "import sys, tissue.cli; print({'numpy', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_list_shows_scenarios_and_parameters():
    output = tissue("list").output
    assert all(f"{name}: " in output for name in shipped())
    assert "notch=normal  (or blocked, forced)" in output


def test_the_command_gives_what_python_gives(finished):
    expected = ts.scenario.load("airway")(size=4, duration=14, seed=7).run()
    np.testing.assert_array_equal(ts.Recording.open(finished).values[:], expected.values)
    assert summary(finished)["seed"] == 7
    with imageio.get_reader(finished / "movie.mp4") as movie:
        assert movie.count_frames() == len(expected)
        assert np.abs(movie.get_data(0).astype(int) - movie.get_data(150)).mean() > 20


@pytest.mark.slow
def test_a_script_runs_by_itself_with_typed_settings():
    settings = "n=3", "level=0.5", "flag=yes", "names=('p', 'q')", "label=007"
    options = [part for each in settings for part in ("--set", each)]
    Path("results/mine").mkdir(parents=True)
    subprocess.run([sys.executable, "mine.py", *options], check=True)
    written = summary("results/mine-2")
    expected = {"n": 3, "level": 0.5, "flag": True, "names": ["p", "q"], "label": "007"}
    assert written["parameters"] == expected | {"stop": 9, "seed": 0}
    assert written["nothing"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("airwy", "unknown scenario 'airwy'; did you mean 'airway'?"),
        ("absent.py", "there is no script absent.py"),
        ("airway --set siez=3", "unknown parameter 'siez'; did you mean 'size'?"),
        ("airway --set size", "--set needs KEY=VALUE"),
        ("airway --set size=big", "--set size: 'big' is not a valid integer"),
        ("airway --set size=0", "must be at least 1, not 0"),
        ("airway --set notch=block", "unknown notch 'block'; did you mean 'blocked'?"),
        ("airway --set basis=absent.csv", "absent.csv"),
        ("airway --set seed=1 --seed 2", "seed is set twice"),
        ("airway --set duration=-1", "duration must be at least 0"),
        ("mine.py --set n=0", "mine.py, line 14"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(arguments, message):
    result = tissue("run", *arguments.split(), "--out", "out")
    assert result.exit_code == 1
    assert message in result.output
    assert not Path("out").exists()


def test_an_earlier_result_is_replaced_only_when_asked(earlier):
    (earlier / "notes.txt").write_text("mine")
    before = contents(earlier)
    assert "--overwrite" in tissue(*SMALL, "--out", earlier).output
    assert tissue(*SMALL, "--set", "noise=-1", "--out", earlier, "--overwrite").exit_code == 1
    assert contents(earlier) == before
    assert tissue("run", "mine.py", "--out", earlier, "--overwrite").exit_code == 0
    assert summary(earlier)["scenario"] == "mine"
    assert (earlier / "notes.txt").exists()
    assert not (earlier / "markers.png").exists()


def test_render_needs_only_the_recording_and_keeps_earlier_pictures(earlier):
    (earlier / "summary.json").unlink()
    before = contents(earlier)
    assert "did you mean 'Foxj1'" in tissue("render", earlier, "--color", "foxj1").output
    assert tissue("render", earlier, "--color", "Krt5", "--gif", "--size", 200).exit_code == 0
    after = contents(earlier)
    assert before.items() <= after.items()
    new = {path.name for path in after.keys() - before.keys()}
    assert new == {"movie.gif", "snapshots-2.png", "kymograph-2.png", "traces-2.png"}


def test_ctrl_c_keeps_the_frames():
    result = tissue("run", "mine.py", "--set", "stop=1.2", "--out", "out")
    assert result.exit_code == 130
    assert "tissue render out" in result.output
    assert not summary("out")["complete"]
    assert list(ts.Recording.open("out").times[:3]) == [0, 0.5, 1]
