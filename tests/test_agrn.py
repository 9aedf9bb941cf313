"""Lineages stated in Python: their matrix, and that triggers do what they are meant to."""

import networkx as nx
import numba
import numpy as np
import pandas as pd
import pytest
from dense_agrn import dense_run
from hypothesis import given, settings
from hypothesis import strategies as st

import tissue as ts
from tissue.agrn import At, Lineage, OnStage, conditional, fork, linear, random_lineage, tiles
from tissue.agrn.edits import Edits

WAYS = [
    linear("A", "B", "C"),
    fork("C", default="D", triggered={"s": "F"}),
    conditional("D", "E", trigger="t"),
]
TOY = Lineage(list("ABCDEF"), WAYS)
STEPS = [0.1, 0.05, 0.01]


def visited(recording, node=0):
    fates = recording.fates[node]
    return list(fates[fates != fates.shift()])


def path(agrn, duration=150, **options):
    return "".join(visited(ts.Tissue.single(agrn, **options).run(duration, every=0.5)))


def toward_each(agrn, targets, **options):
    """A cell for each target, with the signals of the triggers on its way always on."""
    signals = {}
    for cell, target in enumerate(targets):
        for row in agrn.lineage.path(target):
            if row.trigger:
                signals.setdefault(row.trigger, np.zeros(len(targets)))[cell] = 1
    return ts.Tissue(nx.empty_graph(len(targets)), agrn, signals=signals, **options)


def assert_paths(agrn, targets, dt, duration=None):
    wanted = [[agrn.start, *(row.target for row in agrn.lineage.path(x))] for x in targets]
    cells = toward_each(agrn, targets, dt=dt)
    recording = cells.run(duration or 27 * max(map(len, wanted)) + 20, every=1, record=[])
    assert [visited(recording, k) for k in range(len(targets))] == wanted
    for cell, target in enumerate(targets):
        assert cells.cells[cell].state[f"r:{target}"] > 0.99


@pytest.fixture(params=["across cells", "across genes"])
def either_layout(request, monkeypatch):
    if request.param == "across genes":
        monkeypatch.setattr(tiles, "MAX_ENTRIES_OF_WIDE", 0)


def test_the_matrix_is_the_sum_of_the_published_terms():
    lineage = Lineage({"A": ["g"], "B": [], "C": ["g", "h"], "D": ["h"], "E": [], "F": ["h"]}, WAYS)
    matrix = ts.AGRN(lineage).matrix()
    assert list(matrix.index) == list(matrix.columns) == [*"ABCDEF", "g", "h", "s", "t"]
    u = {
        x: 2 * matrix.index.isin([x, *genes]) - 1 for x, genes in lineage.to_graph().nodes("genes")
    }
    columns = {"A": u["B"], "B": u["B"] + u["C"], "C": u["C"] + u["D"], "D": u["D"], "E": u["E"]}
    columns |= {"F": u["F"], "g": 0, "h": 0, "s": u["F"] - u["D"], "t": u["E"] - u["D"]}
    expected = pd.DataFrame(columns, matrix.index)
    expected.loc["g"] = [1, -1, 1, -1, -1, -1, 0, 0, 0, 0]  # on, off, on: it follows the markers
    pd.testing.assert_frame_equal(matrix, expected, check_dtype=False)


def test_the_toy_has_the_times_of_the_authors_program():
    r = ts.agrn.pearson(ts.Tissue.single(ts.AGRN(TOY)).run(80, every=0.1))
    assert ts.agrn.stage_times(r)["first_time"] == {"A": 0, "B": 7.1, "C": 28.8, "D": 51.5}


@pytest.mark.parametrize("edited", ["not", "sparsely", "densely", "per cell"])
def test_steps_are_those_of_the_dense_matrix(either_layout, edited):
    random = np.random.default_rng(0)
    agrn = ts.AGRN(random_lineage(4, 3, 9, redrawn=1))
    size, n_cells = len(agrn.variables), 131
    matrices = np.repeat(agrn.matrix().to_numpy()[None], n_cells, axis=0)
    changes = random.normal(0, 0.3, (n_cells, size, size))
    changes *= random.random(changes.shape) < {"not": 0, "densely": 1}.get(edited, 0.03)
    matrices += changes[0]
    own = changes * (edited == "per cell")
    cell, row, column = np.nonzero(own)
    options = {"decay": random.uniform(0.1, 0.5, size), "omega": random.uniform(1, 50, n_cells)}
    edits = Edits(cell, 0 * cell, row, column, own[cell, row, column])
    agrn = agrn.replace(matrix=matrices[0], edits=edits, **options)
    start = 5 * random.random((n_cells, size)) * (random.random((n_cells, size)) < 0.3)
    cells = ts.Tissue(nx.empty_graph(n_cells), agrn, initial=start)
    cells.run(3)
    np.testing.assert_allclose(
        cells.state, dense_run(matrices + own, start, 30, **options), atol=1e-7
    )


def test_pearson_is_numpys():
    agrn = ts.AGRN(random_lineage(3, 1, 20))
    cell = ts.Tissue.single(agrn)
    recording = cell.run(12, every=4, record=[*agrn.variables, *agrn.read_outs[:2]])
    stages = np.hstack([np.eye(8), agrn.lineage.expression.T])
    expected = np.corrcoef(recording.values[:, 0, :28], stages)[:4, 4:]
    np.testing.assert_allclose(ts.agrn.pearson(recording), expected, atol=1e-12)
    np.testing.assert_allclose(recording.values[:, 0, -2:], expected[:, :2], atol=1e-12)


@pytest.mark.parametrize("dt", [*STEPS, 0.37, 5])
@pytest.mark.parametrize(
    ("triggers", "expected"),
    [
        ({}, "ABCD"),
        ({"s": OnStage()}, "ABCF"),
        ({"s": OnStage(after=15)}, "ABCF"),
        ({"s": OnStage(after=500)}, "ABCF"),
        ({"s": At(30)}, "ABCF"),
        ({"s": At(10, 100)}, "ABCD"),
        ({"t": At(100)}, "ABCDE"),
        ({"t": At(40)}, "ABCD"),
        ({"s": OnStage(), "t": OnStage()}, "ABCF"),
    ],
)
def test_triggers_act_on_their_source_alone_at_any_step(triggers, expected, dt):
    cell = ts.Tissue.single(ts.AGRN(TOY, triggers=triggers), dt=dt)
    assert "".join(visited(cell.run(150, every=1))) == expected


def test_a_trigger_works_at_any_moment_of_its_stage():
    """Each cell gets one brief signal, at its own time."""
    ages = np.arange(0, 60, 0.1).round(1)
    signal = ts.Pulse(start=60, stop=60.1, clock="age")
    cells = ts.Tissue(nx.empty_graph(len(ages)), ts.AGRN(TOY), signals={"s": signal}, dt=0.1)
    for cell, age in zip(cells.cells.values(), ages, strict=True):
        cell.age = age
    cells.run(120)
    usual = ts.Tissue.single(ts.AGRN(TOY)).run(61, every=0.1).fates[0]
    in_source = usual.iloc[np.rint(601 - 10 * ages).astype(int)] == "C"
    assert list(cells.fates) == list(np.where(in_source, "F", "D"))
    assert cells.expression_of(["r:D", "r:F"]).max(axis=1).min() > 0.99


@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("timing", [At(0), OnStage(), OnStage(after=15)])
def test_a_fork_at_the_root_is_no_tie(timing, dt):
    assert path(ts.AGRN(TOY, start="C", triggers={"s": timing}), dt=dt) == "CF"


def test_one_trigger_can_serve_forks_with_different_targets():
    ways = [
        fork("A", default="B", triggered={"s": "C"}),
        fork("B", default="D", triggered={"s": "E"}),
    ]
    agrn = ts.AGRN(Lineage(list("ABCDE"), ways))
    assert [path(agrn.toward(leaf)) for leaf in "CDE"] == ["AC", "ABD", "ABE"]
    assert path(agrn, signals={"s": ts.Pulse(start=10, stop=99)}) == "ABE"


def test_of_two_triggers_at_once_the_first_listed_wins():
    ways = [linear("A", "B"), fork("B", default="C", triggered={"s": "D", "t": "E"})]
    agrn = ts.AGRN(Lineage(list("ABCDE"), ways))
    assert path(agrn, signals={"s": 1, "t": 1}) == "ABD"
    assert path(agrn, signals={"s": 0.4, "t": 1}) == "ABE"


@pytest.mark.parametrize(("as_published", "low", "high"), [(False, 0, 0.2), (True, 4.9, 5)])
def test_a_gene_switches_off_between_two_stages_that_have_it(as_published, low, high):
    genes = {"A": [], "B": ["g"], "C": [], "D": ["g"]}
    lineage = Lineage(genes, [linear(*"ABCD")], as_published=as_published)
    levels = ts.Tissue.single(ts.AGRN(lineage)).run(90, every=0.5)["g"][0]
    assert low < levels[46] < high
    assert min(levels[23], levels[90]) > 4.8


def test_split_matrices_switch_by_themselves():
    ways = [
        linear("A", "B", "C"),
        fork("C", default="D", triggered={"s": "F"}, matrix=1),
        conditional("D", "E", trigger="t", matrix=2),
    ]
    split = ts.AGRN(Lineage(list("ABCDEF"), ways))
    assert_paths(split, ["E", "F"], 0.1)
    times = [
        ts.patterns.commitment_times(ts.Tissue.single(agrn).run(80, every=0.1))[0]
        for agrn in (split, ts.AGRN(TOY))
    ]
    assert times[0] == pytest.approx(times[1], abs=1.5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 8), st.integers(0, 8), st.sampled_from([0.03, 0.3, 1]), st.integers(0, 999))
def test_every_leaf_of_a_small_tree_is_reached_whatever_the_decay(n_forks, n_linear, redrawn, seed):
    lineage = random_lineage(n_forks, n_linear, 30, redrawn=redrawn, seed=seed)
    rates = np.random.default_rng(seed).uniform(0.1, 1, len(lineage.stages))
    decay = {x: rate for x, rate in zip(lineage.stages, rates, strict=True) if lineage.exits[x]}
    assert_paths(ts.AGRN(lineage, decay=decay), lineage.leaves, 0.1, duration=700)


@pytest.mark.slow
@pytest.mark.parametrize("dt", STEPS)
@pytest.mark.parametrize("redrawn", [0.03, 1])
def test_leaves_of_embryo_sized_trees_are_reached(redrawn, dt):
    lineage = random_lineage(redrawn=redrawn, seed=1)
    assert_paths(ts.AGRN(lineage), lineage.leaves[:: round(2.5 / dt)], dt)


@pytest.mark.parametrize("after", [0, 15])
def test_each_stage_on_the_way_shows_its_own_genes(after):
    lineage = random_lineage(30, 30, 300, redrawn=1)
    for leaf in lineage.leaves[::3]:
        run = ts.Tissue.single(ts.AGRN(lineage).toward(leaf, after=after + 8)).run(400, every=0.5)
        wanted = ["P", *(row.target for row in lineage.path(leaf))]
        assert ts.agrn.stage_times(ts.agrn.pearson(run))["order"] == wanted


def inhibiting(speeds):
    """Cells that take the default branch send their neighbours down the other."""
    signals = {"s": ts.NeighborSum("D")}
    return ts.Tissue(ts.lattice.ring(len(speeds)), ts.AGRN(TOY, speed=speeds), signals=signals)


def test_neighbours_decide_a_fork():
    ring = inhibiting([1, 0.8, 0.8, 0.8] * 3)
    ring.run(120)
    assert "".join(ring.fates) == "DFDF" * 3


def test_threads_layouts_and_pauses_change_no_bit(monkeypatch):
    speeds = np.random.default_rng(0).uniform(0.7, 1, 2101)
    whole = inhibiting(speeds).run(70)
    monkeypatch.setattr(tiles, "MAX_ENTRIES_OF_WIDE", 0)
    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        parts = inhibiting(speeds)
        parts.run(33.33, every=1.07)
        parts.run(36.67)
    finally:
        numba.set_num_threads(threads)
    np.testing.assert_array_equal(whole.values[-1], parts.state)


def test_a_copied_cell_takes_its_timer_along():
    agrn = ts.AGRN(TOY, start="D", triggers={"t": OnStage(after=30)})
    first, second = ts.Tissue.single(agrn), ts.Tissue.single(agrn)
    first.run(20)
    second.cells[0] = first.cells[0]
    np.testing.assert_array_equal(first.run(20).values, second.run(20).values)
    assert second.cells[0].fate == "E"


def test_it_signals_with_a_rule_that_takes_other_steps():
    @ts.rule(genes=["c"], inputs=["seen"])
    def relay(x, s, p):
        return s.seen - x.c

    signals = {"seen": ts.NeighborSum("C"), "s": ts.NeighborSum("c")}
    pair = ts.Tissue(ts.lattice.chain(2), [ts.AGRN(TOY), relay], signals=signals)
    assert "".join(visited(pair.run(90, every=1))) == "ABCF"


def test_tables_and_graphs_give_the_same_lineage(tmp_path):
    lineage = random_lineage(3, 2, 5, share_on=0.8)
    rows = pd.DataFrame(lineage.transitions)[["source", "target", "trigger"]]
    lineage.expression.to_csv(tmp_path / "genes.csv")
    text = rows.to_csv(
        sep=";", index=False, header=["From", "To", "Trigger"], lineterminator="\r\n"
    )
    (tmp_path / "ways.csv").write_text("My lineage\n\n" + text, "utf-8-sig")
    expected = ts.AGRN(lineage).matrix()
    for other in (
        Lineage.from_table(rows, lineage.expression),
        Lineage.from_table(tmp_path / "ways.csv", tmp_path / "genes.csv"),
        Lineage.from_graph(lineage.to_graph()),
    ):
        pd.testing.assert_frame_equal(ts.AGRN(other).matrix(), expected, check_like=True)


def test_an_edited_matrix_is_aligned_by_label_and_takes_effect():
    matrix = ts.AGRN(TOY).matrix()
    matrix["C"] += matrix["s"]  # the triggered branch becomes the default
    agrn = ts.AGRN(TOY, matrix=matrix.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(agrn.replace(speed=2).matrix(), matrix)
    assert path(agrn) == "ABCF"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: Lineage(["stem"], [("stem", "Stem")]),
            "unknown stage 'Stem'; did you mean 'stem'",
        ),
        (lambda: Lineage(list("ABC"), [("A", "B"), ("A", "C")]), "both 'B' and 'C' by itself"),
        (lambda: Lineage(list("ABC"), [("A", "B", "s"), ("A", "C", "s")]), "on trigger 's'"),
        (lambda: Lineage(list("AB"), [linear(*"ABA")]), "straight back"),
        (lambda: Lineage(list("AB"), [("A", "B"), ("A", "B", "s")]), "would do nothing"),
        (lambda: Lineage({"A": ["B"], "B": []}, []), "'B' names a stage and a gene"),
        (lambda: Lineage(pd.DataFrame({"A": [2]}, ["g"]), []), "gene 'g' is 2 in stage 'A'"),
        (lambda: ts.AGRN(TOY, triggers={"S": At(1)}), "unknown trigger 'S'; did you mean 's'"),
        (lambda: ts.AGRN(TOY, triggers={"s": OnStage("A")}), "no transition out of 'A'"),
        (lambda: ts.AGRN(TOY, decay={"B": 0}), "no cell could ever leave 'B'"),
        (lambda: ts.AGRN(TOY, decay={"B": -1}), "decay of 'B' is -1"),
        (lambda: ts.AGRN(TOY, decay=[0.2] * 3), r"shape \(3,\), but needs one rate, or 8"),
        (lambda: ts.AGRN(TOY, matrix=np.eye(3)), r"need \(8, 8\)"),
        (lambda: ts.AGRN(TOY, start="D").toward("F"), "no transitions lead from 'D' to 'F'"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_gaps_in_a_table_or_its_graph_are_no_triggers():
    rows = [("a", "b", None, None), ("b", "c", "F-spondin", 1), ("c", "d", 2, None)]
    table = pd.DataFrame(rows, columns=["source", "target", "trigger", "matrix"]).fillna(np.nan)
    graph = nx.from_pandas_edgelist(table, edge_attr=True, create_using=nx.DiGraph)
    expected = [("a", "b", None, 0), ("b", "c", "F-spondin", 1), ("c", "d", "2", 0)]
    for lineage in Lineage.from_graph(graph), Lineage.from_table(table):
        assert [row[:4] for row in lineage.transitions] == expected
    with pytest.raises(ValueError, match="column 'signal', and none called 'trigger'"):
        Lineage.from_table(table.rename(columns={"trigger": "signal"}))
    with pytest.raises(ValueError, match="'B' and 'b' look like one"):
        Lineage.from_table(table.replace({"target": {"b": "B"}}))


def test_a_stage_may_give_its_genes_as_zeros_and_ones():
    stages = {"a": {"x": 1, "y": 0}, "b": pd.Series({"x": 0, "y": 1}), "c": pd.Series(["y"])}
    assert Lineage(stages, []).expression.to_numpy().tolist() == [[1, 0, 0], [0, 1, 1]]
    with pytest.raises(ValueError, match=r"gene 'x' is 0\.5 in stage 'a'"):
        Lineage({"a": {"x": 0.5}}, [])


@pytest.mark.parametrize("seed", range(6))
def test_the_fastest_markers_that_are_allowed_still_take_their_forks(seed):
    lineage, random = ts.agrn.random_lineage(4, 3, 0, seed=seed), np.random.default_rng(seed)
    decay = {stage: random.choice([0.2, 3]) for stage in lineage.stages} if seed else 3
    agrn = ts.AGRN(lineage, decay=decay)
    row = ts.Tissue(ts.lattice.chain(5), [agrn.toward(leaf) for leaf in lineage.leaves])
    assert tuple(row.run(400).fates.iloc[-1]) == lineage.leaves
    with pytest.raises(ValueError, match="from 0 to 3; for a faster network, raise its speed"):
        ts.AGRN(lineage, decay=3.1)
