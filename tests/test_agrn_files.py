"""The authors' model files: their program's results, every command, and faulty files."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from dense_agrn import dense_run
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reference import reference

import tissue as ts
from tissue.agrn import tiles
from tissue.cli import main

NAMES = ["Fig1.b2", "Fig1.b2_with_matrix_splitting", "Fig2.a", "Fig2_with_matrix_splitting"]
NAMES += ["FigAnswear.a", "FigS4.b", "FigS4.d"]
MODEL = """A toy

% data
gene\tA\tB\tC\tD\tE\tF
g1\t1\t1\t0\t0\t0\t1
g2\t0\t1\t1\t0\t1\t0

% topology
from\tto\ttrigger
A\tB\t0
B\tC
C\tD\tF-
C\tF\tF+1
D\tE\tC2

% settings
Set A
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "model.txt").write_bytes(text.encode())
        return ts.AGRN.from_file(tmp_path / "model.txt")

    return read


def run(agrn, **options):
    return ts.Tissue.single(agrn).run(agrn.script.duration, every=0.1, **options)


def table(path, **options):
    return pd.read_csv(path, sep="\t", **{"index_col": 0, **options})


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("widest", [0, tiles.MAX_ENTRIES_OF_WIDE])
def test_traces_and_times_are_the_authors(name, widest, monkeypatch):
    monkeypatch.setattr(tiles, "MAX_ENTRIES_OF_WIDE", widest)
    agrn = ts.AGRN.from_file(reference(f"agrn/inputs/{name}.txt"))
    r = ts.agrn.pearson(run(agrn, record=agrn.read_outs))
    pd.testing.assert_frame_equal(r[::5], table(reference(f"agrn/expected/{name}.tsv")), atol=1e-4)
    expected = json.loads(reference("agrn/expected/stages.json").read_text())[f"{name}.txt"]
    assert ts.agrn.stage_times(r) | {"end_time": r.index[-1]} == expected


@pytest.mark.parametrize(
    ("name", "matrix"),
    [("Fig1.b2", "Fig1"), ("Fig2.a", "Fig2"), ("FigS4.b", "FigS4b"), ("FigS4.d", "FigS4d")],
)
def test_matrices_are_the_authors(name, matrix):
    path, expected = (
        reference(f"agrn/inputs/{name}.txt"),
        reference(f"agrn/matrices/{matrix}_matrix.tsv"),
    )
    for agrn in ts.AGRN.from_file(path), ts.AGRN(ts.agrn.Lineage.from_file(path)):
        np.testing.assert_array_equal(agrn.matrix(), table(expected))


def test_split_matrices_are_the_authors(read):
    text = reference("agrn/inputs/Fig1.b2_with_matrix_splitting.txt").read_text().split("% sett")[0]
    data, topology = text.split("% topology")
    agrn = read(data + "% topology" + topology.replace("\t1\n", "\t0\n").replace("\t2\n", "\t1\n"))
    for number in (0, 1):
        path = reference(f"agrn/matrices/Fig1_split{number + 1}.tsv")
        np.testing.assert_array_equal(agrn.matrix(number), np.loadtxt(path))


def test_commands_between_runs_do_what_they_say(read):
    agrn = read(
        MODEL + "Set C 4\nTrigger 1\nRuntime 0.7\nTRIGGER 1\ntrigger 2 3\nSetDecay 0.4\nRuntime\n"
        "Par omega 2\nRuntime 1.05\nSet\nSetDecay 1 -1 1 1 1 1 1 1 1 1\nTrigger 1\nRuntime 1\n"
        "SetDecay\nSet 3\nRuntime 1\nSet F"
    )
    matrix, levels = agrn.matrix().to_numpy()[None], run(agrn).values[:, 0]
    assert len(levels) == 39
    p = dense_run(matrix, [[0, 0, 4, 0, 0, 0, 0, 4, 5, 0]], 7)
    p[0, -2:] = 0, 3  # a bare Trigger switches off a pulse that is still there
    p = dense_run(matrix, dense_run(matrix, p, 1, 0.4), 9, 0.4, omega=2)
    np.testing.assert_allclose(levels[17], p[0], atol=1e-12)
    p = dense_run(matrix, [[5, 0, 0, 0, 0, 0, 5, 0, 5, 0]], 9, [1, 0.2, *[1] * 8], omega=2)
    np.testing.assert_allclose(levels[27], p[0], atol=1e-12)
    p = dense_run(matrix, [[0, 0, 0, 5, 0, 0, 0, 0, 0, 0]], 10, omega=2)
    np.testing.assert_allclose(levels[38], p[0], atol=1e-12)


@pytest.mark.parametrize(
    ("commands", "times"),
    [
        ("Runtime 80", {"B": 7.1, "C": 28.8, "D": 51.5}),
        ("Trigger 1 @ C 15\nRuntime 80", {"B": 7.1, "C": 28.8, "F": 51.0}),
        ("Runtime 100\nTrigger 2\nRuntime 20", {"B": 7.1, "C": 28.8, "D": 51.5, "E": 107.1}),
        ("Runtime 40\nTrigger 1 @ C 15\nRuntime 40", {"B": 7.1, "C": 28.8, "D": 51.5}),
    ],
)
def test_the_toy_without_genes_has_the_programs_times(read, commands, times):
    text = MODEL.replace("g1", "#").replace("g2\t0\t1\t1\t0\t1\t0", "a note") + commands
    assert ts.agrn.stage_times(ts.agrn.pearson(run(read(text))))["first_time"] == {"A": 0, **times}


def test_every_cell_has_its_own_timers_and_matrix(read):
    text = MODEL.replace("F-\n", "F-\t1\n").replace("F+1", "F+1\t1")
    agrn = read(text + "ChangeM 1 @ C 5\nSetDecay 0.3 @ C 5\nTrigger 1 9 @ C 5\nRuntime 70")
    starts = ["A", "B", "C", "D"]
    together = ts.Tissue(ts.lattice.chain(4), agrn, initial=starts).run(70, every=0.1)
    assert list(together.fates.iloc[-1]) == ["F", "F", "F", "D"]
    for cell, start in enumerate(starts):
        alone = run(agrn.replace(start=start))
        np.testing.assert_array_equal(together.values[:, cell], alone.values[:, 0])


def test_named_triggers_take_the_next_place(read):
    named = read(MODEL.replace("F+1", "F+wnt").replace("C2", "Cepo") + "Trigger epo 2")
    assert named.variables[-2:] == ("wnt", "epo")
    np.testing.assert_array_equal(named.matrix(), read(MODEL).matrix())
    # The authors' program counts a place for the bare F-, and so wants one more rate.
    for rates in ("0.3 0.4", "9 0.3 0.4"):
        text = MODEL.replace("F+1", "F+wnt").replace("C2", "Cepo") + f"SetDecay {'0.2 ' * 8}{rates}"
        assert list(read(text).decay[-2:]) == [0.3, 0.4]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text[7:].replace("\n", "\r\n"),
        lambda text: text.replace("\t", "   "),
        lambda text: text.replace("gene\t", "\t"),
        lambda text: text.replace("gene\t", ""),
        lambda text: text.replace("\n", "\t\t\n\n"),
        lambda text: text.replace("from\tto\ttrigger\n", "# no header\n"),
        lambda text: text.replace("% data", "%Data").replace("Set A", "SET A # the root"),
        lambda text: text[text.index("% settings") :] + "\n" + text[: text.index("% settings")][7:],
    ],
)
def test_other_ways_of_saving_give_the_same_run(read, change):
    text = MODEL + "Trigger 1 @ C 15\nRuntime 60\n"
    clean, other = run(read(text)), run(read(change(text)))
    assert other.variables == clean.variables
    np.testing.assert_array_equal(other.values, clean.values)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("B\tC\n", "B\tc\n", "line 11: unknown stage 'c'; did you mean 'C'"),
        ("C\tD\tF-\n", "", "line 12: half a fork: 'C' has no F- row"),
        ("C\tF\tF+1\n", "", r"line 12: half a fork: 'C' has no F\+ row"),
        ("C\tF\tF+1", "C\tD\tF+1", "line 12: both branches"),
        ("B\tC\n", "B\tC\nB\tD\n", "line 12: 'B' already has such an exit, on line 11"),
        ("C2", "X2", "line 14: the kind 'X2'"),
        ("C2", "C2\t2", "line 14: .* matrix 1 has no rows"),
        ("g1\t1\t1", "g1\t1", "line 5: gene 'g1' has 5 values, but the header on line 4 names 6"),
        ("g2\t0\t1", "g2\t0\t0.5", "line 6: gene 'g2' is '0.5' in 'B'"),
        ("g2\t0\t1\t1\t0", "\ng2", "line 7: gene 'g2' has 2 values"),
        ("g2\t0\t1\t1\t0\t1\t0", "\ng2 2 2 2 2 2 2", "line 7: gene 'g2' is '2'"),
        ("g2", "\ng3 on on on on on on\ng2", "line 7: gene 'g3' is 'on'"),
        ("from\tto\ttrigger\nA\tB", "A\tb", "line 9: unknown stage 'b'"),
        ("g2", "# more\ng2", "line 7: the '#' on line 6 ends the table"),
        ("\tE\tF\n", "\tE\tE\n", "line 4: stage 'E' is named twice"),
        ("% topology", "% topolgy", "line 8: unknown section 'topolgy'; did you mean 'topology'"),
        ("Set A", "Set X", "line 17: unknown stage 'X'"),
        ("Set A", "Trigger 3", "line 17: unknown trigger '3'"),
        ("Set A", "Trigger 1 @ Z", "line 17: unknown stage 'Z'"),
        ("Set A", "SetDecay 0.1 0.2", "line 17: SetDecay has 2 values, but needs 1, or 10"),
        ("Set A", "ChangeM 1", "line 17: there is no matrix 1"),
        ("Set A", "Runtime 10", "line 17: no stage is set"),
        ("Set A", "Set A\nRuntime 1e9", "line 18: Runtime must be at most"),
        ("Set A", "Set A\nRuntime ten", "line 18: Runtime must be a number"),
        ("Set A", "Runtim 10", "line 17: unknown command 'Runtim'; did you mean 'Runtime'"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(read, old, new, message):
    assert old in MODEL
    with pytest.raises(ValueError, match=f"model.txt, {message}"):
        read(MODEL.replace(old, new))


WORDS = [*sorted(set(MODEL.split())), "\n", "@", "#", "-1", "nan", "²", "9" * 30, "F+", "C", ""]
WORDS += ["Trigger", "Runtime", "SetDecay", "ChangeM", "Par", "omega", "Output", "PrintM"]


@settings(
    max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.tuples(st.integers(0, 999), st.sampled_from(WORDS)), max_size=4))
def test_a_garbled_file_loads_or_gets_a_message(read, changes):
    words = (
        (MODEL + "Trigger 1 5 @ C 15 0.9\nPar omega 9\nRuntime 3")
        .replace("\n", " \n ")
        .replace("\t", " ")
        .split(" ")
    )
    for place, word in changes:
        words[place % len(words)] = word
    try:
        agrn = read(" ".join(words))
    except ValueError as error:
        assert "line " in str(error) or "section" in str(error)
    else:
        assert np.isfinite(run(agrn).values).all()


def test_the_command_writes_times_traces_states_and_matrices(tmp_path):
    text = MODEL.replace("g1", "=1+1") + "Output state\nPrintM\nTrigger 1 @ C 15\nRuntime 60"
    (tmp_path / "toy.txt").write_text(text)
    arguments = ["run", str(tmp_path / "toy.txt"), "--out", tmp_path]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    agrn = ts.AGRN.from_file(tmp_path / "toy.txt")
    recording, summary = run(agrn), json.loads((tmp_path / "summary.json").read_text())
    assert summary["order"] == list(summary["first_time"]) == ["A", "B", "C", "F"]
    pd.testing.assert_frame_equal(table(tmp_path / "traces.tsv"), ts.agrn.pearson(recording))
    np.testing.assert_allclose(table(tmp_path / "state.tsv"), recording.values[:, 0], rtol=1e-7)
    matrix = table(tmp_path / "matrix_0.tsv")
    assert list(matrix.index[5:]) == ["f5", "'=1+1", "g2", "tr8", "tr9"]
    np.testing.assert_array_equal(matrix, agrn.matrix())
