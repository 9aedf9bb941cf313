"""Signals have the values that they promise, and cells integrate them to the analytic result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import METHODS, after, heard, landscape, listener, listening, random_levels
from numpy.testing import assert_allclose

import tissue as ts
from tissue.engine.kernel import Block, Kernel, Row
from tissue.lattice import chain, hexagonal, ring

TIMES = np.arange(17) / 4


@pytest.mark.parametrize(
    ("signal", "values"),
    [
        (2, 2 + 0 * TIMES),
        (np.True_, 1 + 0 * TIMES),
        (np.float32(0.5), 0.5 + 0 * TIMES),
        (ts.Ramp(1, -3, start=0.6, stop=3), np.interp(TIMES, [0.6, 3], [1, -3])),
        (ts.Ramp(0, 1, start=2, stop=2), TIMES >= 2),
        (ts.Pulse(3, start=1, stop=2, baseline=-1), np.where((TIMES >= 1) & (TIMES < 2), 3, -1)),
        (ts.Pulse(start=1, stop=1.5, period=1.25), (TIMES >= 1) & ((TIMES - 1) % 1.25 < 0.5)),
        (np.sin, np.sin(TIMES)),
        (lambda t: t >= 1, TIMES >= 1),
        (1 - ts.Ramp(0, 4, start=0, stop=4) * np.cos / 2, 1 - TIMES * np.cos(TIMES) / 2),
    ],
)
def test_a_schedule_has_its_value_on_and_between_steps(signal, values):
    recording = listening(chain(1), signal).run(4, every=0.25, record="heard")
    assert_allclose(recording.times, TIMES)
    assert_allclose(recording["heard"][0], values, atol=1e-12)


@pytest.mark.parametrize(
    ("signal", "area"),
    [
        (ts.Ramp(0, 2, start=0.37, stop=1.91), 1.54 + 2 * 1.09),
        (ts.Pulse(5, start=0.333, stop=1.777), 5 * 1.444),
        (ts.Pulse(1000, start=1.2345, stop=1.2355), 1),
        (ts.Pulse(start=0.01, stop=0.02, period=0.3), 0.1),
        (lambda t: np.exp(-(((t - 1.234) / 0.01) ** 2)), 0.01 * np.sqrt(np.pi)),
        (ts.Schedule(lambda t: 1.2345 < t < 1.2365, resolution=0.002), 0.002),
    ],
)
def test_the_default_method_misses_no_part_of_a_schedule(signal, area):
    assert_allclose(after(listening(chain(1), signal), 3), area, rtol=1e-5)
    assert_allclose(after(listening(chain(2), ts.NeighborSum(signal)), 3), area, rtol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_switch_between_two_steps_acts_on_whole_steps(method):
    for signal in (ts.Pulse(start=0.3, stop=0.7), lambda t: 0.3 <= t < 0.7):
        assert_allclose(after(listening(chain(1), signal, dt=0.1, method=method), 1), 0.4)


@pytest.mark.parametrize(
    "values", [[3, 4, 5], np.arange(3, 6), {2: 5, 0: 3, 1: 4}, pd.Series([5, 3, 4], [2, 0, 1])]
)
def test_values_per_cell_go_by_order_or_by_label(values):
    assert heard(listening(chain(3), values)).tolist() == [3, 4, 5]
    assert heard(listening(chain(3), values * ts.Constant(2))).tolist() == [6, 8, 10]
    assert heard(listening(chain(3), ts.NeighborSum(values))).tolist() == [4, 8, 4]


@pytest.mark.parametrize(
    ("signal", "of_age"),
    [
        (ts.Ramp(0, 9, start=0, stop=9, clock="age"), lambda age: age),
        (ts.Pulse(start=1.5, stop=2.5, clock="age"), lambda age: abs(age - 2) < 0.5),
        (ts.Schedule(np.sqrt, clock="age"), np.sqrt),
    ],
)
def test_an_age_clock_starts_when_its_cell_does(signal, of_age):
    tissue = listening(chain(3), signal)
    tissue.cells[2].age = 3
    tissue.run(1.25)
    tissue.cells[1] = ts.Cell(listener)
    tissue.run(0.75)
    assert [cell.age for cell in tissue.cells.values()] == [2, 0.75, 5]
    assert_allclose(heard(tissue), of_age(np.array([2, 0.75, 5])))


LEVELS, MASK = random_levels(2, 5)
LEAVES = [
    (ts.Constant(-1.5), -1.5),
    (ts.PerCell(MASK), MASK),
    (ts.Level("c"), LEVELS),
    (ts.Ramp(0, 1, start=-1, stop=3), 0.25),
    (ts.Schedule(np.cos), 1.0),
]


def combinations(parts):
    def combine(left, operation, right):
        return tuple(operation(a, b) for a, b in zip(left, right, strict=True))

    operations = st.sampled_from([lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b])
    return st.builds(combine, parts, operations, parts)


def around(signal, values):
    values = np.broadcast_to(values, 5)
    return ts.NeighborSum(signal), np.roll(values, 1) + np.roll(values, -1)


OWN = st.recursive(st.sampled_from(LEAVES), combinations, max_leaves=4)


@given(st.recursive(OWN | OWN.map(lambda each: around(*each)), combinations, max_leaves=4))
def test_signals_add_and_multiply_as_their_values_do(pair):
    signal, values = pair
    assert_allclose(heard(listening(ring(5), signal, initial=LEVELS)), values, atol=1e-12)


def test_a_new_signal_acts_from_the_moment_it_is_set():
    tissue = listening(chain(1), 1)
    tissue.run(0.33)
    tissue.signals["heard"] = 10
    assert_allclose(after(tissue, 0.67), 0.33 + 6.7)


def test_diffusion_from_a_source_settles_to_its_geometric_profile():
    lattice, source = chain(60), np.arange(60) == 0
    laplacian = ts.NeighborSum("c") - ts.NeighborSum(1) * ts.Level("c")
    profile = after(listening(lattice, 2 * laplacian + source, listener(decay=1)), 40)[:, 0]
    assert_allclose(profile[1:10] / profile[:9], 0.5, rtol=1e-6)  # r + 1/r = 2 + 1/2
    closed = listening(hexagonal(5, 7), laplacian, initial=random_levels(35))
    assert_allclose(after(closed, 3).sum(), random_levels(35).sum(), rtol=1e-13)


def test_a_signal_can_be_defined_outside_the_package():
    @Kernel
    def clip(block: Block, out: Row, values: Row, ceiling: float) -> None:
        for i in range(block.size):
            out[i] = min(values[i], ceiling)

    @dataclass(frozen=True)
    class Capped(ts.Signal):
        source: ts.Signal
        ceiling: float

        def emit(self, program, out):
            program.call(clip, out, self.source.operand(program), self.ceiling)

    signal = Capped(ts.NeighborSum(Capped(ts.Level("c"), 3)), 3.5)
    assert heard(listening(chain(3), signal, initial=[1, 9, 2])).tolist() == [3, 3, 3]


INHIBITION = ts.LateralInhibition(sender="ciliated", receiver="club")
RISE = ts.Ramp(0, 1, start=1, stop=3)


def airway(f, fates=("club", "ciliated"), **options):
    return ts.Tissue(ring(6), landscape(fates), signals={"k": 0.3, "f": f}, seed=1, **options)


def test_lateral_inhibition_runs_from_minus_one_to_one_with_the_neighbors_ligand():
    ciliated, club = np.array([[1, 0, 0, 0.3, 0, 0.1], [0, 0.2, 1, 0.2, 0, 0.4]])
    tissue = airway(INHIBITION, initial={"ciliated": ciliated, "club": club})
    ligand = np.array([0, 1, 0.1, 0, 0.1, 1])
    assert_allclose(tissue.inputs["f"], 2 * ligand**2 / (0.01 + ligand**2) - 1, atol=1e-14)


@pytest.mark.parametrize(
    "signal",
    [
        INHIBITION,
        0.1 + INHIBITION * RISE,
        RISE * ts.Ramp(1, 0, start=1, stop=3) * INHIBITION,
        ts.Pulse(start=1, stop=2) * ts.Pulse(start=1.9, stop=3) * INHIBITION,
        ts.Pulse(start=1.01, stop=1.02) * np.exp * INHIBITION,
        INHIBITION * (lambda t: 2.1 < t < 2.13),
        INHIBITION * [0, 0, 0, 1, 0, 0],
        INHIBITION * ts.Level("basal"),
        ts.LateralInhibition(sender="Foxj1", receiver="Scgb1a1"),
    ],
)
def test_wiring_that_would_induce_the_senders_fate_is_refused(signal):
    airway(signal).run(4)
    airway(-signal, ("ciliated", "club")).run(4)
    for wrong in ((-signal,), (signal, ("ciliated", "club"))):
        with pytest.raises(ValueError, match="toward ciliated, which is induction"):
            airway(*wrong).run(4)


def test_wrong_wiring_is_refused_when_it_comes_from_an_edit():
    tissue = airway(INHIBITION)
    with pytest.raises(ValueError, match="induction"):
        tissue.signals["f"] = -INHIBITION
    tissue.cells[2].regulator = landscape(("ciliated", "club"))
    with pytest.raises(ValueError, match="induction"):
        tissue.run(1)
