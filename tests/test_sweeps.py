"""Sweeps give one table wherever they run and whatever befalls them, and fits find parameters."""

import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import tissue as ts
from tissue.cli import main
from tissue.cli.sweeping import values
from tissue.scenario import Experiment, load
from tissue.studies import Between, Sweep, Workers, parcel, sweeping, table, worker
from tissue.studies.plan import Plan

HELPER = """
def pull(level, goal):
    return goal - level
"""
SCRIPT = """
import os
import signal
from pathlib import Path

import numba
import sweep_helper
import tissue as ts
from tissue.scenario import Experiment


def build(goal=1.0, label="x", data: Path | None = None, trap="", seed=1):
    @ts.rule(genes=["c"], parameters={"goal": 1.0}, noise=0.05, fates={"on": lambda x: x.c > 0.5})
    def relax(x, s, p):
        return sweep_helper.pull(x.c, p.goal)

    def summary(run):
        if goal == 0.5 and trap and os.path.isdir(trap):
            os.rmdir(trap)
            os.kill(os.getpid(), signal.SIGKILL)
        if label == "probe":
            (kernel,) = relax._kernels.values()
            return {"pid": os.getpid(), "kernel": id(kernel), "threads": numba.get_num_threads()}
        own = {label: goal} if goal > 0.6 else {}
        return {"level": run["c"].iloc[-1].mean(), "data": data and data.read_text(), **own}

    if goal < 0:
        raise ValueError(f"{goal} is\\nnegative")
    row = ts.Tissue(ts.lattice.chain(5), relax(goal=goal), seed=seed, dt=0.1, method="euler")
    return Experiment(row, 8, every=8, summary=summary)
"""
GRID = {"goal": [0.2, 0.5, -1, 0.9], "label": ["=1+1", 'a,"b"\n']}


def write_model(folder):
    folder.mkdir(exist_ok=True)
    (folder / "sweep_helper.py").write_text(HELPER)
    (folder / "model.py").write_text(SCRIPT)
    return folder / "model.py"


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("sweep_helper", None)


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def pool():
    with Workers(2) as workers:
        yield workers


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 0, "silence_logs": 50}
    # Even with no dashboard, Dask would take port 8787 for its health pages.
    scheduler = {"allowed_failures": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler, **options
    ) as started:
        yield started


def swept(script, out, grid=GRID, **options):
    usual = {"replicates": 3, "seed": 5, "workers": None if "executor" in options else 0}
    ts.sweep(script, grid, out=out, **usual | options)
    return (out / "results.csv").read_bytes()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def tissue(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def runs_made(monkeypatch):
    made, perform = [], worker.Job.perform

    def counted(job, task, runs, threads):
        made.extend(run.number for run in runs if task is worker.measure)
        return perform(job, task, runs, threads)

    monkeypatch.setattr(worker.Job, "perform", counted)
    return made


def test_rows_have_parameters_seeds_statistics_and_errors(script, tmp_path, caplog):
    swept(script, tmp_path)
    result = Sweep(tmp_path)
    rows = result.table
    assert rows["goal"].tolist() == np.repeat(GRID["goal"], 6).tolist()
    assert rows["label"].tolist() == np.repeat(GRID["label"] * 4, 3).tolist()
    assert rows["replicate"].tolist() == [0, 1, 2] * 8
    assert rows["seed"].is_unique and rows["level"].dropna().is_unique
    assert rows["=1+1"].dropna().to_dict() == {18: 0.9, 19: 0.9, 20: 0.9}
    assert result.failures.index.tolist() == list(range(12, 18))
    assert rows["error"][12] == "ValueError: -1 is negative (in build, line 28)"
    assert "6 of 24 runs failed" in caplog.text
    means = result.means("level")
    assert means["n"].tolist() == [3, 3, 3, 3, 0, 0, 3, 3]
    assert means["sem"][1] == pytest.approx(rows["level"][3:6].std() / 3**0.5)
    raw = pd.read_csv(tmp_path / "results.csv")
    assert raw["label"][0] == "'=1+1" and "'=1+1" in raw.columns


@given(st.text() | st.sampled_from(["1", "1e5", "None", "True", "", "'a", "[1]", "nan", " =1"]))
def test_text_stays_text(text):
    cell = table.encode(text)
    assert table.decode(cell) == text and not cell.lstrip().startswith(tuple("=+-@"))


@pytest.mark.parametrize("value", [-1, 0.1 + 0.2, 1.0, True, None, (1, "a"), [[0.5], None]])
def test_other_values_read_back_exactly(value):
    assert repr(table.decode(table.encode(value))) == repr(value)


def test_the_table_is_the_same_on_local_cores_and_after_a_kill(script, pool, tmp_path):
    grid = GRID | {"trap": str(trap := tmp_path / "trap")}
    expected = swept(script, tmp_path / "serial", grid)
    trap.mkdir()
    assert swept(script, tmp_path / "local", grid, executor=pool) == expected
    assert not trap.exists()
    with ThreadPoolExecutor(2) as threads:
        assert swept(script, tmp_path / "threads", grid, executor=threads) == expected


def test_dask_needs_no_shared_folder_and_outlasts_a_kill(cluster, tmp_path, monkeypatch):
    script = write_model(tmp_path / "home")
    (data := script.with_name("data.txt")).write_text("measured")
    grid = GRID | {"trap": str(trap := tmp_path / "trap"), "data": data}
    expected = swept(script, tmp_path / "serial", grid)
    assert b"measured" in expected

    def pack_and_hide(*arguments, **options):
        packed = parcel.pack(*arguments, **options)
        shutil.rmtree(script.parent)
        return packed

    monkeypatch.setattr(sweeping, "pack", pack_and_hide)
    trap.mkdir()
    assert swept(script, tmp_path / "dask", grid, executor=cluster.scheduler_address) == expected
    assert not trap.exists()


def test_the_command_takes_a_scheduler(cluster, tmp_path):
    command = "sweep airway --set size=4 --set noise=0.01..0.1:log --samples 3 --seed 1 --draw none"
    where = {"dask": ["--scheduler", cluster.scheduler_address], "serial": ["--workers", 0]}
    for name, options in where.items():
        assert tissue(*command.split(), *options, "--out", tmp_path / name).exit_code == 0
    assert len({(tmp_path / name / "results.csv").read_bytes() for name in where}) == 1


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = tissue("sweep", "airway", "--scheduler", "unused", "--out", tmp_path / "new")
    assert ".[cluster]" in result.output and not (tmp_path / "new").exists()


def test_a_worker_compiles_once_and_takes_one_thread(script, pool):
    grid = {"goal": Between(0, 1, steps=30), "label": "probe"}
    by_worker = ts.sweep(script, grid, executor=pool).table.groupby("pid")
    assert by_worker["kernel"].nunique().tolist() == [1, 1]
    assert by_worker["threads"].max().tolist() == [1, 1]


def test_a_rule_defined_again_is_compiled_again_only_if_it_differs():
    def settled(goal):
        rule = ts.rule(genes=["c"])(lambda x, s, p: goal - x.c)
        cell = ts.Tissue.single(rule, dt=1, method="euler")
        return cell.run(1)["c"].iat[-1, 0], *rule._kernels.values()

    first, other, again = settled(1.0), settled(2.0), settled(1.0)
    assert (first[0], other[0]) == (1, 2) and again[1] is first[1]


def plain(a=0.0, b=1.0, kind="x", n: int = 4):
    """It has no seed, and a model that is compiled already."""
    if kind == "crash":
        os._exit(1)
    cells = ts.Landscape(ts.synthetic_basis(["p", "q"], n_genes=10), progenitor="p")
    row = ts.Tissue(ts.lattice.chain(n), cells)

    def summary(run):
        noise = np.random.default_rng(run.seed).normal()
        return {
            "y": a * b + 0.01 * noise,
            "z": np.floor(50 * (a - b)),
            "sign": "+" if a > 0 else "-",
            "a": 7,
        }

    return Experiment(row, 0, summary=summary)


@pytest.mark.parametrize("where", ["pool", "cluster"])
def test_a_run_that_always_crashes_is_reported_and_loses_no_other(where, request):
    executor = request.getfixturevalue(where)
    executor = getattr(executor, "scheduler_address", executor)
    rows = ts.sweep(plain, {"kind": ["x", "y", "crash", "z"]}, executor=executor)
    assert rows.failures.index.tolist() == [2] and "crashed" in rows.failures["error"][2]
    assert rows.table["y"].count() == 3


def test_a_broken_executor_says_what_to_do(tmp_path):
    class Broken:
        def submit(self, *_):
            raise BrokenExecutor("gone")

    with pytest.raises(ConnectionError, match="again to carry on"):
        ts.sweep(plain, executor=Broken())


def test_a_sweep_resumes_from_a_cut_at_any_place(script, tmp_path, runs_made):
    whole = swept(script, tmp_path)
    header = whole.index(b"error\n") + 6
    in_quotes = whole.index(b'""\n', header) + 3
    for cut in 0, 20, header, in_quotes, len(whole) // 2, len(whole) - 1, len(whole):
        (tmp_path / "results.csv").write_bytes(whole[:cut])
        kept = len(Sweep(tmp_path).table)
        runs_made.clear()
        assert swept(script, tmp_path, seed=None) == whole
        assert runs_made == list(range(kept, 24))
    assert kept == 24
    assert swept(script, tmp_path, retry=True) == whole and runs_made == list(range(12, 18))


def test_a_full_disk_loses_no_row(script, tmp_path):
    resource = pytest.importorskip("resource")
    whole = swept(script, tmp_path / "whole", replicates=9)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
    try:
        swept(script, tmp_path, replicates=9)
    except OSError as error:
        message = str(error)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "rows so far are kept" in message
    assert 1800 < len(left := (tmp_path / "results.csv").read_bytes()) <= 2000
    assert left.endswith(b"\n") and swept(script, tmp_path, replicates=9) == whole


UNGUARDED = """
import os, sys, time
import tissue as ts
from tissue.scenario import Experiment

@ts.rule(genes=["c"], noise=1)
def drift(x, s, p):
    return -x.c

def build(n=1):
    def summary(run):
        time.sleep(120 * (n == 3 and os.path.exists("hold")))
        return {"c": run["c"].iat[-1, 0]}
    return Experiment(ts.Tissue.single(drift), 1, summary=summary)

print("started", flush=True)
ts.sweep(build, {"n": [1, 3, 4]}, seed=1, out="out", workers=int(len(sys.argv) > 1))
"""


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
def test_a_script_needs_no_guard_and_carries_on_after_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.py").write_text(UNGUARDED)
    Path("hold").touch()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    monkeypatch.setattr(sys, "argv", ["study.py"])
    command = [sys.executable, "study.py", "with a worker"]
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            while not Path("out/sweep.json").exists() or not len(Sweep("out").table):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.1)
            children = psutil.Process(process.pid).children()
            [busy] = [x for x in children if "--process-name" in x.cmdline()]
            with pytest.raises(FileExistsError, match="is running"):
                runpy.run_path("study.py", run_name="__main__")
        finally:
            os.killpg(process.pid, signal.SIGINT)
        printed, complaints = process.communicate(timeout=60)
    assert printed == "started\n" and complaints.count("KeyboardInterrupt") == 1
    assert not busy.is_running()
    Path("hold").unlink()
    runpy.run_path("study.py", run_name="__main__")
    assert Sweep("out").table["c"].nunique() == 3


def test_a_script_that_sweeps_whenever_it_is_loaded_is_told_so(pool, tmp_path):
    (path := tmp_path / "eager.py").write_text(
        "import tissue as ts\nbuild = ts.scenario.load('airway').build\n"
        "ts.sweep('airway', {'size': 4}, workers=0)\n"
    )
    with pytest.raises(ValueError, match="put that call under"):
        ts.sweep(path, executor=pool)


def test_a_notebook_function_travels_with_what_it_uses(pool, tmp_path):
    write_model(tmp_path)
    sys.path.insert(0, str(tmp_path))
    cell = (
        "from __future__ import annotations\nfrom pathlib import Path\n"
        "from sweep_helper import pull\n"
        "import functools\n@functools.cache\ndef goal():\n    return GOAL['value'][0]\n"
        "def build(a=0.0, path: Path | None = None):\n    return plain(a=pull(a, goal()))"
    )

    def notebook(goal):
        names = {"__name__": "__main__", "plain": plain, "GOAL": pd.DataFrame({"value": [goal]})}
        exec(cell, names)
        return partial(ts.sweep, names["build"], {"a": [1, 2]}, out=tmp_path / "out", executor=pool)

    assert notebook(5)().table["y"].round().tolist() == [4, 3]
    assert len(notebook(5)().table) == 2
    with pytest.raises(FileExistsError, match="a value that it uses, has changed"):
        notebook(6)()
    assert notebook(6)(overwrite=True).table["y"].round().tolist() == [5, 4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 6}, "the seed 5, not 6"),
        ({"replicates": 2}, "the replicates 3, not 2"),
        ({"grid": {"goal": [1, 2]}}, "goal=1 data=.*, not goal=1,2"),
        (("model.py", "8,", "10,"), "the code of model"),
        (("sweep_helper.py", "level\n", "2 * level\n"), "sweep_helper.py has changed"),
        (("data.txt", "1", "2"), "data.txt has changed"),
        (("out/sweep.json", '"format_version": 1', '"format_version": 2'), "newer version"),
        (("out/sweep.json", "}", ""), "is damaged"),
        (("out/results.csv", ",euler", ""), "does not fit its header"),
    ],
)
def test_another_sweep_is_refused_and_changes_nothing(change, message, tmp_path):
    script, out = write_model(tmp_path), tmp_path / "out"
    (tmp_path / "data.txt").write_text("1")
    options = {"grid": {"goal": 1, "data": tmp_path / "data.txt"}}
    swept(script, out, **options)
    if isinstance(change, tuple):
        path = tmp_path / change[0]
        path.write_text(path.read_text().replace(*change[1:]))
        change = {}
    before = contents(out)
    with pytest.raises((FileExistsError, ValueError), match=message):
        swept(script, out, **options | change)
    assert contents(out) == before


@pytest.mark.parametrize("seeded", [True, False])
def test_a_row_is_what_tissue_run_gives(seeded, tmp_path, monkeypatch):
    monkeypatch.setattr("tissue.results.draw", lambda *_, **__: [])
    script = write_model(tmp_path)
    if not seeded:
        script.write_text(SCRIPT.replace(", seed=1", "").replace("seed=seed, ", ""))
    rows = ts.sweep(script, {"goal": Between(0.7, 1)}, samples=2, replicates=2, workers=0).table
    row = rows.iloc[3]
    tissue("run", script, "--set", f"goal={row.goal}", "--seed", row.seed, "--out", tmp_path / "a")
    summary = pd.json_normalize(json.loads((tmp_path / "a/summary.json").read_bytes())).iloc[0]
    shared = row.drop(["goal", "replicate", "error"])
    assert summary[shared.index].to_dict() == shared.to_dict() and rows["level"].is_unique


def test_seeds_that_would_not_work_are_refused(tmp_path):
    cells = ts.Landscape(ts.synthetic_basis(["p", "q"]))

    def fixed():
        return Experiment(ts.Tissue.single(cells, seed=3), 1)

    def unseeded(seed=1):
        return Experiment(ts.Tissue.single(cells(tau=1 + np.random.rand()), seed=seed), 1)

    with pytest.raises(ValueError, match="replicates would be identical"):
        ts.sweep(fixed, replicates=2, out=tmp_path / "a", workers=0)
    with pytest.raises(ValueError, match="no run could be repeated"):
        ts.sweep(unseeded, out=tmp_path / "a", workers=0)
    assert not (tmp_path / "a").exists() and len(ts.sweep(fixed, workers=0).table) == 1


def test_samples_fill_their_ranges_evenly():
    ranges = {"noise": Between(0.01, 100, log=True), "size": Between(1, 4), "dt": [0.1, 0.2]}
    plan = Plan(load("airway"), ranges, 16, 1, 0)
    points = pd.DataFrame([plan.run(k).parameters for k in range(plan.n_runs)])
    assert np.histogram(np.log10(points["noise"]), 16, (-2, 2))[0].tolist() == [2] * 16
    assert points["size"].value_counts().to_dict() == dict.fromkeys([1, 2, 3, 4], 8)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a", "1, 2.5", [1.0, 2.5]),
        ("a", "-1..1e2:3", Between(-1, 100, steps=3)),
        ("a", ".1..2:log", Between(0.1, 2, log=True)),
        ("kind", r"../a,b\,c,(1,2)", ["../a", "b,c", "(1,2)"]),
    ],
)
def test_values_on_the_command_line(name, text, expected):
    assert values(parcel.scenario_of(plain), name, text) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set nois=1,2", "did you mean 'noise'"),
        ("--set noise=1,,2", "empty value"),
        ("--set noise=1,1", "a value twice"),
        ("--set notch=normal,bloked", "did you mean 'blocked'"),
        ("--set noise=0..1", "number of samples"),
        ("--set noise=1..0:3", "greater than 1"),
        ("--set noise=0..1:3:log", "start above 0"),
        ("--samples 4", "need a range"),
        ("--set seed=1,2", "--replicates"),
        ("--replicates 1000000000", "the limit is"),
    ],
)
def test_mistakes_are_explained_before_any_work(arguments, message, tmp_path):
    result = tissue("sweep", "airway", *arguments.split(), "--out", tmp_path / "new")
    assert result.exit_code == 1 and message in result.output
    assert not (tmp_path / "new").exists()


def test_what_cannot_travel_is_explained(pool):
    with pytest.raises(TypeError, match=r"functools\.partial"):
        ts.sweep(plain, {"a": pd.DataFrame({"x": [1]})})
    with pytest.raises(TypeError, match="workers=0"):
        ts.sweep(partial(plain, kind=threading.Lock()), executor=pool)


def test_the_command_draws_and_tells_of_failures(script, tmp_path):
    options = "--set goal=0.2,0.4,-1 --replicates 2 --workers 0 --draw level"
    assert tissue("sweep", script, *options.split(), "--out", tmp_path).exit_code == 1
    assert [path.name for path in (tmp_path / "diagrams").iterdir()] == ["level.png"]


def test_a_map_shows_means_and_standard_errors_in_their_places():
    grid = {"kind": ["x", "$y$"], "a": [2, 0, 1], "b": [1, 10]}
    result = ts.sweep(plain, grid, replicates=3, seed=0, workers=0)
    assert set(result.table["summary.a"]) == {7}
    images = [image.get_array() for axes in result.diagram("y").axes for image in axes.images]
    np.testing.assert_allclose(images[:2], [[[0, 1, 2], [0, 10, 20]]] * 2, atol=0.03)
    assert images[3][1, 2] == result.means("y").query("a == 2 and b == 10")["sem"].iloc[1]
    assert result.diagram("sign").axes[0].images[0].get_array().tolist() == [[1, 0, 0]] * 2


def test_a_curve_has_students_intervals():
    from scipy import stats

    result = ts.sweep(plain, {"a": [0, 1], "kind": ["x", "y"]}, replicates=4, seed=0, workers=0)
    _, _, [bars] = result.diagram("y").axes[0].containers[1]
    expected = stats.ttest_1samp(result.table["y"][12:], 0).confidence_interval()
    np.testing.assert_allclose(bars.get_segments()[1][:, 1], expected)


def test_three_sampled_parameters_get_a_panel_each():
    ranges = dict.fromkeys(["a", "b", "n"], Between(1, 3))
    figure = ts.sweep(plain, ranges, samples=5, workers=0).diagram("y")
    assert [axes.get_xlabel() for axes in figure.axes] == ["a", "b", "n"]


def test_fitting_recovers_parameters_from_noisy_and_stepwise_statistics(pool):
    ranges, targets = {"a": (0, 3), "b": Between(0.1, 3, log=True)}, {"y": 0.75, "z": 50}
    found = ts.fit(plain, ranges, targets, replicates=2, seed=1, executor=pool)
    assert found.reached and found.parameters == pytest.approx({"a": 1.5, "b": 0.5}, abs=0.03)
    assert found.statistics["fresh"]["y"] != found.statistics["fitted"]["y"]


def test_fitting_recovers_the_airways_noise():
    fixed, name = {"size": 6, "duration": 9.0}, "median_mixing"
    fixed |= {"landscape": "double_cusp"}
    known = ts.sweep("airway", fixed | {"noise": 0.02}, replicates=8, seed=1, workers=0)
    target = {name: known.table[name].mean()}
    ranges = fixed | {"noise": (0.001, 0.1)}
    found = ts.fit("airway", ranges, target, tolerance=0.002, replicates=3, seed=2, workers=0)
    assert found.reached and found.parameters["noise"] == pytest.approx(0.02, rel=0.1)


def test_a_fit_says_when_it_falls_short():
    fit = partial(ts.fit, plain, {"a": (0, 1)}, replicates=1, seed=1, workers=0)
    beyond = fit({"y": 2})
    assert not beyond.reached and beyond.parameters == {"a": 1} and "Widen" in beyond.message
    lucky = fit({"y": 0.5}, tolerance=5e-4)
    assert not lucky.reached and "only on the seeds of the search" in lucky.message
    with pytest.raises(ValueError, match="did you mean 'y'"):
        fit({"yy": 1})
    with pytest.raises(ValueError, match="gives a value to fit: TypeError"):
        ts.fit(plain, {"a": (0, 1), "n": "x"}, {"y": 1}, replicates=1, workers=0)
