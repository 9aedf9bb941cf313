"""Bad input gets a message that names the cause, before any long work."""

import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from models import METHODS, after, collier, collier_tissue, follower, landscape, listener, listening

import tissue as ts
from tissue.lattice import chain, hexagonal


def raises(kind, *parts):
    return pytest.raises(kind, match="(?s)" + ".*".join(map(re.escape, parts)))


def three(**options):
    return collier_tissue(chain(3), **options)


def rule(**options):
    return ts.rule(**{"genes": ["notch"]} | options)(lambda x, s, p: 0)


def airway(**options):
    return ts.Tissue(chain(3), landscape(), **{"signals": {"f": 0, "k": 0}} | options)


MISSPELT = ts.LateralInhibition(sender="cilated", receiver="club")


@pytest.mark.parametrize(
    ("action", "kind", "nearest"),
    [
        (lambda: three(signals={"ligand": ts.NeighborMean("Delta")}), "gene", "delta"),
        (lambda: three(initial={"dleta": 1}), "gene", "delta"),
        (lambda: three(initial=pd.DataFrame({"noch": [1, 2, 3]})), "gene", "notch"),
        (lambda: three().cells[0].expression["noch"], "gene", "notch"),
        (lambda: three().cells[0].expression.update({"noch": 1}), "gene", "notch"),
        (lambda: three().expression_of("noch"), "gene", "notch"),
        (lambda: three().run(1e6, record="noch"), "variable, gene or input", "notch"),
        (lambda: airway().cells[0].expression["FOXJ1"], "gene", "Foxj1"),
        (lambda: ts.Cell(collier, {"noch": 1}), "gene", "notch"),
        (lambda: rule(initial={"noch": 1}), "gene", "notch"),
        (lambda: rule(noise={"noch": 1}), "gene", "notch"),
        (lambda: rule(fates={"on": lambda x: x.noch > 1}), "gene", "notch"),
        (lambda: three(signals={"ligands": 1}), "input", "ligand"),
        (lambda: three().signals["ligands"], "input", "ligand"),
        (lambda: airway(initial="clubb"), "fate", "club"),
        (lambda: airway(signals={"k": 0, "f": MISSPELT}), "fate or gene", "ciliated"),
        (lambda: collier(nois=1), "parameter", "noise"),
        (lambda: three().parameters["B"], "parameter", "b"),
        (lambda: three().cells[0].parameters["B"], "parameter", "b"),
        (lambda: three(method="RK4"), "method", "rk4"),
        (lambda: ts.Ramp(0, 1, start=0, stop=1, clock="ages"), "clock", "age"),
    ],
)
def test_an_unknown_name_gets_the_nearest_known_one(action, kind, nearest):
    with raises((ValueError, KeyError, AttributeError), f"unknown {kind} ", f"mean '{nearest}'?"):
        action()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: three(signals={}), "input 'ligand' of collier has no signal"),
        (lambda: three(signals={"ligand": "delta"}), "input 'ligand': 'delta' is not a signal"),
        (lambda: three(signals=ts.NeighborMean("delta")), "signals must map inputs"),
        (lambda: three(signals={"ligand": [1, 2]}), "has 2 values, but there are 3 cells"),
        (lambda: three(signals={"ligand": {0: 1, 1: 1}}), "has no value for node 2"),
        (lambda: three(signals={"ligand": np.nan}), "must be finite, not nan"),
        (lambda: three(signals={"ligand": ts.NeighborSum(ts.NeighborSum(1))}), "source of another"),
        (
            lambda: three(initial=np.ones((2, 3))),
            "shape (2, 3), but 3 cells with notch, delta need",
        ),
        (lambda: three(initial=[[1, 1], [1, np.inf], [1, 1]]), "has inf at index 1, 1"),
        (lambda: three(initial=pd.DataFrame({"notch": [1, None, 1]})), "'notch' of cell 1 must be"),
        (lambda: three(initial=pd.DataFrame({"notch": 1}, [1, 2, 3])), "has no node 3"),
        (lambda: three(regulator=collier(b=[1, 2])), "'b' has 2 values, but there are 3 cells"),
        (lambda: three(regulator=[collier] * 2), "2 regulators for 3 cells"),
        (lambda: three(regulator=collier.function), "decorate the function with @tissue.rule"),
        (lambda: three(dt=0), "dt must be greater than 0"),
        (lambda: three(seed=1.5), "seed must be a whole number"),
        (lambda: three().run(-1), "duration must be at least 0"),
        (lambda: three().run(1, every=0), "every must be greater than 0"),
        (lambda: three().run(1e15), "too many to take"),
        (lambda: three().run(1e6, every=1e-7), "stream it to disk"),
        (lambda: three().cells[3], "no node 3; its nodes run from 0 to 2"),
        (lambda: collier(b=np.ones((3, 3))), "'b' has shape (3, 3)"),
        (lambda: collier(b="high"), "'b' must be a number"),
        (lambda: collier(noise=-1), "'noise' must be at least 0"),
        (lambda: ts.Cell(collier, [1, 2, 3]), "expression has shape (3,)"),
        (lambda: ts.Ramp(0, 1, start=2, stop=1), "stop must be at least 2"),
        (lambda: ts.Pulse(start=0, stop=2, period=1), "period must be greater than 2"),
        (lambda: ts.LateralInhibition(sender="a", receiver="a"), "must differ"),
        (lambda: rule(genes=["a", "a"]), "gene 'a' is named twice"),
        (lambda: rule(genes=["Nkx2-1"]), "'Nkx2-1' cannot be written after a dot"),
        (lambda: rule(parameters=["a"]), "parameters must map names to default values"),
        (lambda: rule(initial=[1.0]), "initial must map genes"),
        (lambda: ts.rule(genes=["a"])(lambda x: 0), "three arguments (x, s, p)"),
        (lambda: ts.Tissue(np.eye(3), collier), "a Lattice or a networkx graph"),
        (lambda: ts.Tissue(nx.Graph(), collier), "no nodes"),
        (lambda: ts.Tissue(nx.Graph([(0, 1, {"weight": -1})]), collier), "weight of edge"),
        (lambda: hexagonal(0, 3), "rows must be at least 1"),
        (lambda: hexagonal(3, 3, periodic="torus"), "periodic must be False, True, 'tube'"),
        (lambda: hexagonal(10**6, 10**6), "more than the limit"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(action, message):
    with raises((ValueError, TypeError, KeyError, MemoryError), message):
        action()


def test_a_refused_edit_changes_nothing():
    tissue = three()
    tissue.run(0.33)
    for target, name, value in [
        (tissue.cells[0].expression, "notch", np.nan),
        (tissue.parameters, "noise", [1, 1, -1]),
        (tissue.signals, "ligand", [1, 2]),
        (tissue.cells, 0, "collier"),
    ]:
        with pytest.raises((ValueError, TypeError)):
            target[name] = value
    with raises(ValueError, "'delta' of cell 2 must be finite"):
        tissue.expression = pd.DataFrame({"notch": 5, "delta": [5, 5, np.nan]})
    np.testing.assert_array_equal(after(tissue, 0.67), after(three(), 1))


def test_a_level_for_a_cell_without_that_gene_is_refused():
    tissue = listening(chain(2), 0, [listener, follower])
    with raises(ValueError, "listener cells have no 'elapsed'"):
        tissue.expression = pd.DataFrame({"elapsed": [1, 1]})


SETTINGS = {"gain": 2.0}
FAULTY_RULE = """\
def helper(level):
    return level.upper()

def faulty(x, s, p):
    rate = 1.0
    {line}
    return rate, rate
"""


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rate = x.noch", "unknown gene 'noch'; did you mean 'notch'?"),
        ("rate = s.ligands", "unknown input 'ligands'; did you mean 'ligand'?"),
        ("rate = p.gian", "unknown parameter 'gian'; did you mean 'gain'?"),
        ("rate = undefined", "'undefined' is not defined"),
        ("rate = SETTINGS['gian']", "unknown key 'gian'; did you mean 'gain'?"),
        ("rate = SETTINGS.get('gain')", "read a dict by a key that is written out"),
        ("rate = x.notch + 'a'", "add(float64, "),
        ("rate = np.random.normal()", "cannot draw random numbers"),
        ("rate = (lambda: np.random.normal())()", "cannot draw random numbers"),
        ("rate = helper(x.notch)", "upper"),
        ("x.notch = 0.0", "cannot set 'notch'"),
        ("import math", "IMPORT_NAME"),
        ("return rate, rate, x.notch", "returns 3 rates, but needs one number for each of"),
        ("return {'notch': rate}", "no rate is returned for 'delta'"),
        ("return {'notch': rate, 'dleta': rate}", "did you mean 'delta'?"),
        ("return [-level for level in x]", "write all rates in the return statement itself"),
        ("return np.zeros(2)", "write all rates in the return statement itself"),
        ("return rate", "returns 1 rate, but needs one number for each of: notch, delta"),
        ("return", "needs one number for each of: notch, delta"),
    ],
)
def test_a_rule_that_does_not_compile_is_reported_with_the_users_line(tmp_path, line, cause):
    path, namespace = tmp_path / "model.py", {"np": np, "SETTINGS": SETTINGS}
    path.write_text(FAULTY_RULE.format(line=line))
    exec(compile(path.read_text(), str(path), "exec"), namespace)
    define = ts.rule(genes=["notch", "delta"], inputs=["ligand"], parameters=SETTINGS)
    whole_rule = line in ("return", "return rate", "return np.zeros(2)")  # known only by its type
    place = ("line 4", "def faulty") if whole_rule else ("line 6", line)
    with raises(ValueError, "rule faulty does not compile", cause, str(path), *place):
        three(regulator=define(namespace["faulty"]))


@pytest.mark.parametrize("method", METHODS)
def test_a_state_that_stops_being_finite_names_the_cell_gene_and_time(method):
    """c' = c² from 2 is infinite at t = 0.5, and its neighbours follow."""
    graph = nx.path_graph([f"cell {k}" for k in range(2100)])
    regulator = listener(square=np.arange(2100) == 1777)
    signal = 1e-9 * ts.NeighborMean("c")
    tissue = listening(graph, signal, regulator, initial=2, dt=0.01, method=method)
    with raises(FloatingPointError, "'c' of cell 'cell 1777' stopped being finite") as caught:
        tissue.run(5, every=0.2)
    time = float(re.search(r"t = ([\d.]+)", str(caught.value))[1])
    assert 0.499 < time < 0.65
    assert time - 0.2 <= tissue.recording.times[-1] <= time
    assert np.isfinite(tissue.recording.values).all()
    with raises(RuntimeError, "cannot go on", "cell 1777"):
        tissue.run(1)


@pytest.mark.parametrize("method", METHODS)
def test_a_regulator_that_steps_itself_is_checked_too(method):
    tissue = listening(chain(3), 1, [listener, follower, follower(rate=-3000)], method=method)
    with raises(FloatingPointError, "'c' of cell 2 stopped being finite at t = 0.3;"):
        tissue.run(1)


def test_a_rate_that_is_nan_from_the_start_names_its_gene():
    tissue = three(regulator=collier(b=[1, -1, 1]), initial=[1, 0], method="euler")
    with raises(FloatingPointError, "'delta' of cell 1 stopped being finite at t = 0.1;"):
        tissue.run(1)


def test_a_rule_too_stiff_to_follow_is_reported_and_does_not_hang():
    with raises(FloatingPointError, "'c' of cell 1 changes too fast"):
        listening(chain(2), 1, listener(decay=[1, 1e9])).run(1)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_index_past_the_end_of_a_table_stops_the_run():
    table = np.ones(2)
    climb = ts.rule(genes=["a"])(lambda x, s, p: table[int(x.a)])
    with raises(RuntimeError, "raised the exception printed above, at t = 2"):
        ts.Tissue.single(climb, dt=0.5, method="euler").run(5)


def test_a_function_of_time_that_gives_no_number_is_named_with_the_time():
    def dose(t):
        return 1.0 if t < 0.5 else np.nan

    with raises(ValueError, "signal dose at t = 0.5 must be finite"):
        listening(chain(1), dose, method="euler").run(1)
