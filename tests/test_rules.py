"""Users' rules: what they may be written with, where they may be defined, and when they compile."""

import math
import pickle
import types

import numba
import numpy as np
import pytest
from models import after, collier, collier_tissue, listener, listening, random_levels, run_python
from numba.core.event import install_recorder
from numpy import tanh
from numpy.testing import assert_allclose, assert_array_equal

import tissue as ts
from tissue.lattice import chain, ring

TABLE = np.array([2.0, 3.0, 5.0])


def rates_of(regulator, levels):
    """One Euler step of length 1 adds exactly the rates."""
    tissue = ts.Tissue(chain(len(levels)), regulator, initial=levels, dt=1, method="euler")
    return after(tissue, 1) - levels


def assert_runs_as_python_does(regulator):
    levels = 0.1 + random_levels(67, len(regulator.genes))
    p, expected = types.SimpleNamespace(**regulator.parameters), []
    for cell in levels:
        x = types.SimpleNamespace(**dict(zip(regulator.genes, cell, strict=True)))
        rates = regulator.function(x, None, p)
        expected.append([rates[k] for k in regulator.genes] if isinstance(rates, dict) else rates)
    assert_allclose(rates_of(regulator, levels), expected, rtol=1e-13, atol=1e-15)


def hill(level, threshold=0.5, n=2):
    return level**n / (threshold**n + level**n)


@numba.njit
def repression(level):
    return 1 / (1 + level**2.5)


def test_a_rule_can_use_numpy_math_powers_helpers_loops_and_tables():
    @ts.rule(genes=["a", "b", "index", "count"], parameters={"n": 3.3})
    def varied(x, s, p):
        total = 0.0
        for k in range(3):
            total += TABLE[k] * x.a**k
        return (
            np.exp(-x.a) + tanh(x.b) + math.log(x.a) + np.expm1(x.b) + np.sqrt(x.a) * np.sin(x.b),
            x.a**p.n + 2**x.b + x.a**-2 + (-x.a) ** 3.0 + np.power(x.a, 0.5) + pow(x.b, 2),
            hill(x.a) + hill(x.b, threshold=p.n) + repression(x.index),
            total + max(x.a, x.count) + abs(x.a - x.b) + (x.a > 0.5),
        )

    assert_runs_as_python_does(varied)


def test_whole_numbers_and_numpys_choices_mean_what_they_do_in_python():
    digits = -2

    @ts.rule(genes=["a", "b", "c", "d"])
    def choosy(x, s, p):
        return (
            10**digits + math.pow(10, digits) + pow(2, -1) + 2 ** -int(3 * x.a),
            np.where(x.a > 0.5, x.b, 2),
            np.clip(x.a, 0.3, 0.6) + np.clip(x.b, 0.5, None) + np.clip(TABLE, 0, 4).sum(),
            np.heaviside(x.a - 0.5, 0) + np.heaviside(0 * x.a, 0.25),
        )

    assert_runs_as_python_does(choosy)


def test_a_negative_power_of_zero_is_infinite_as_in_numpy():
    switch = ts.rule(genes=["a"])(lambda x, s, p: 1 / (1 + x.a**-2))
    assert_allclose(rates_of(switch, np.array([[0.0], [2.0]])), [[0], [0.8]])


def test_rates_come_back_as_a_tuple_list_array_or_dict_from_any_branch():
    @ts.rule(genes=["a", "b"])
    def branching(x, s, p):
        if x.a < 0.3:
            return {"b": x.a, "a": 1}
        if x.a < 0.5:
            return dict(b=2, a=x.b)  # noqa: C408
        if x.a < 0.7:
            return [x.b, 3]
        if x.a < 0.9:
            return np.array([4.0, x.a])
        return 0, -x.b

    assert_runs_as_python_does(branching)


def test_a_rule_can_define_functions_and_make_small_arrays():
    @ts.rule(genes=["a", "b"])
    def nested(x, s, p):
        def twice(level):
            return 2 * hill(level) + np.exp(level)

        return twice(x.a), (TABLE * np.array([x.a, x.b, 1.0])).sum()

    assert_runs_as_python_does(nested)


def test_a_cell_starts_at_the_rules_levels_and_has_the_first_fate_that_fits():
    fates = {
        "both": lambda x: x.a > 1 and x.b > 1,
        "mostly a": lambda x: x.a > 2 * x.b,
        "bright": lambda x: np.mean([x.a, x.b]) > 1,
        "other": lambda x: True,
    }
    still = ts.rule(genes=["a", "b"], fates=fates, initial={"b": 5})(lambda x, s, p: (0, 0))
    assert dict(ts.Cell(still).expression) == {"a": 0, "b": 5}
    tissue = ts.Tissue(chain(4), still, initial=[(9, 2), (3, 0), (0, 3), (0, 0)])
    assert tissue.fates.tolist() == [cell.fate for cell in tissue.cells.values()] == list(fates)
    assert tissue.run(1, every=0.5).fates.to_numpy().tolist() == [list(fates)] * 3


def test_calling_a_rule_gives_a_copy_with_other_parameters():
    changed = collier(b=80)(a=0.5)
    assert dict(changed.parameters) == {"a": 0.5, "b": 80, "noise": 0}
    assert dict(collier.parameters) == {"a": 0.01, "b": 100, "noise": 0}


def test_every_way_of_giving_parameters_per_cell_agrees_with_lone_cells():
    decays = [0.5, 2.0, 1.0]
    options = {"initial": 3, "method": "rk4"}
    alone = [after(listening(chain(1), 1, listener(decay=x), **options), 1)[0] for x in decays]
    by_tissue, by_cell = listening(chain(3), 1, **options), listening(chain(3), 1, **options)
    by_tissue.parameters["decay"] = decays
    for node, decay in enumerate(decays):
        by_cell.cells[node].parameters["decay"] = decay
    forms = (
        listener(decay=decays),
        listener(decay={2: 1.0, 0: 0.5, 1: 2.0}),
        [listener(decay=x) for x in decays],
        np.array([listener(decay=x) for x in decays]),
    )
    for tissue in (by_tissue, by_cell, *(listening(chain(3), 1, x, **options) for x in forms)):
        assert_array_equal(after(tissue, 1), alone)


def test_changing_parameters_step_seed_or_size_compiles_nothing():
    collier_tissue(ring(4), collier(b=1, noise=0.1)).run(0.1)
    with install_recorder("numba:compile") as compiled:
        for k, b in enumerate([80, 2.5, random_levels(7)]):
            tissue = collier_tissue(ring(5 + k), collier(b=b), dt=0.1 / (1 + k), seed=k)
            tissue.run(0.1)
            tissue.parameters["a"] = 0.5
            tissue.cells[0].parameters["noise"] = 0.1
            tissue.cells[1] = collier(b=b)
            tissue.run(0.1)
    assert not compiled.buffer


NOTEBOOK_CELL = """
import numpy as np
import tissue as ts

GAIN, TABLE = 1.0, np.ones(2)

def helper(factor=1.0):
    return factor * GAIN

@ts.rule(genes=["a"])
def grow(x, s, p):
    return helper() * TABLE[1] * settings.SCALE
"""


@pytest.mark.slow
def test_a_rule_from_text_never_runs_with_stale_globals_or_helpers():
    namespace = {"settings": types.ModuleType("settings")}
    namespace["settings"].SCALE = 1
    exec(NOTEBOOK_CELL, namespace)
    tissue = ts.Tissue.single(namespace["grow"])
    for edit, rate in [
        ("", 1),
        ("GAIN = 2.0", 2),
        ("TABLE[1] = 3", 6),
        ("settings.SCALE = 5", 30),
        ("def helper(factor=1.0): return -factor", -15),
        ("helper.__code__ = (lambda factor: 2 * factor).__code__", 30),  # as %autoreload does
        ("helper.__defaults__ = (0.5,)", 15),
    ]:
        exec(edit, namespace)
        before = tissue.cells[0].expression["a"]
        assert after(tissue, 0.33)[0, 0] - before == pytest.approx(0.33 * rate), edit


def test_rules_made_by_one_function_keep_their_own_values():
    def constant(rate):
        return ts.rule(genes=["a"])(lambda x, s, p: rate)

    assert_allclose(after(ts.Tissue(chain(2), [constant(1.0), constant(2.0)]), 1), [[1], [2]])


@pytest.mark.slow
def test_a_rule_runs_from_a_script_and_again_after_an_edit_to_its_helper(tmp_path):
    (tmp_path / "script.py").write_text(
        "import tissue as ts\n"
        "from kinetics import rate\n"
        "@ts.rule(genes=['a'])\n"
        "def grow(x, s, p):\n"
        "    return rate()\n"
        "print(ts.Tissue.single(grow, dt=1, method='euler').run(1)['a'].iloc[-1, 0])\n"
    )
    for rate in (2.0, 3.25):
        (tmp_path / "kinetics.py").write_text(f"def rate():\n    return {rate}\n")
        assert float(run_python(tmp_path / "script.py")) == rate


def test_a_rule_can_read_lists_and_dicts_and_notices_their_edits():
    rates, table = [0.5, 2], {"k": 3, "more": {"ks": [1, 4.0], "f": hill}}

    @ts.rule(genes=["a", "b"])
    def reader(x, s, p):
        total = table["more"]["ks"][1] + table["more"]["f"](x.a)
        for rate in rates:
            total += rate * x.b
        return rates[0] * x.a + table["k"], total + math.log(x.a, 2)

    assert_runs_as_python_does(reader)
    rates[0], table["more"]["ks"][1] = 7, 9
    assert_runs_as_python_does(reader)
    del table["k"]
    with pytest.raises(ValueError, match="unknown key 'k'"):
        ts.Tissue.single(reader)


def test_powers_of_whole_numbers_do_not_overflow():
    half, n = 100, 10

    @ts.rule(genes=["a", "b"])
    def steep(x, s, p):
        return half**n / (half**n + (99 * x.a) ** n), hill(1e5 * x.b, 100_000, 4)

    assert_runs_as_python_does(steep)


@pytest.mark.parametrize(
    "test",
    [
        lambda x: x.a / np.sum([x.a, x.b]) > 0.6,
        lambda x: x.a == np.max([x.a, x.b]),
        lambda x: (x.b < 0.5) & np.all([x.a > 0.5, x.b > 0]),
        lambda x: x.a >= x.a.mean() > 0.5,
        lambda x: max(x.a, x.b) == x.a and x.a > 0,
        lambda x: np.where(x.a > 0.5, True, False),
        lambda x: np.exp(x.a) > np.float64(2) * x.b + 0.1,
    ],
)
def test_the_test_of_a_fate_is_about_one_cell(test):
    regulator = ts.rule(genes=["a", "b"], fates={"A": test})(lambda x, s, p: (0.0, 0.0))
    tissue = ts.Tissue(chain(3), regulator, initial=[[0.9, 0.1], [0.8, 0.1], [0.1, 0.7]])
    assert list(tissue.fates) == ["A", "A", "uncommitted"]


def test_a_rule_and_its_tissue_can_be_pickled():
    tissue = ts.Tissue(ring(5), collier(b=80), signals={"ligand": 0.1})
    assert_array_equal(after(pickle.loads(pickle.dumps(tissue)), 1), after(tissue, 1))


def test_a_run_that_chatters_at_a_threshold_says_what_to_do(caplog):
    switch = ts.rule(genes=["a"], initial={"a": 0.499})(lambda x, s, p: (x.a < 0.5) - x.a)
    assert ts.Tissue.single(switch).run(0.3)["a"].iat[-1, 0] == pytest.approx(0.5, abs=1e-5)
    assert caplog.text.count("method='euler'") == 1


@pytest.mark.parametrize("flat", [0, 0.005])
def test_a_pulse_made_of_ramps_is_not_stepped_over(flat):
    up, down = (ts.Ramp(0, 100, start=t, stop=t + 0.01) for t in (5.035, 5.045 + flat))
    integral = ts.rule(genes=["a"], inputs=["u"])(lambda x, s, p: s.u)
    level = ts.Tissue.single(integral, signals={"u": up - down}).run(6)["a"].iat[-1, 0]
    assert level == pytest.approx(1 + 100 * flat, rel=1e-5)
