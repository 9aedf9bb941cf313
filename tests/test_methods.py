"""Methods keep their order when cells are coupled, and the default one agrees with SciPy."""

import numpy as np
import pytest
from models import (
    METHODS,
    after,
    collier,
    collier_tissue,
    follower,
    listener,
    listening,
    random_levels,
    solved_collier,
)
from numpy.testing import assert_allclose
from scipy.linalg import expm

import tissue as ts
from tissue.lattice import chain, hexagonal, ring


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("heun", 2), ("rk4", 4)])
@pytest.mark.parametrize("gain", ["none", "at the sender", "at the receiver"])
def test_the_error_shrinks_at_the_methods_order(method, order, gain):
    wave = (lambda t: 1.0) if gain == "none" else (lambda t: 1 + 0.5 * np.sin(3 * t))
    signal = {
        "none": ts.NeighborMean("delta"),
        "at the sender": ts.NeighborMean(ts.Level("delta") * wave),
        "at the receiver": ts.NeighborMean("delta") * wave,
    }[gain]
    exact, errors = solved_collier(ring(7), random_levels(7, 2), 2, gain=wave), []
    for dt in (0.01, 0.005):
        tissue = collier_tissue(ring(7), signals={"ligand": signal}, dt=dt, method=method)
        errors.append(np.abs(after(tissue, 2) - exact).max())
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize("dt", [None, 0.013, 50])
def test_without_a_method_any_step_agrees_with_scipy(dt):
    lattice, b = hexagonal(5, 7), 50 + 100 * random_levels(35)
    expected = solved_collier(lattice, random_levels(35, 2), 7.77, b)
    assert_allclose(after(collier_tissue(lattice, collier(b=b), dt=dt), 7.77), expected, atol=1e-5)


@pytest.mark.parametrize(("scale", "rate"), [(1e-6, 30), (1e12, 30), (1, 1e-4), (1, 1e6)])
def test_the_default_method_is_accurate_at_any_scale_of_level_and_time(scale, rate):
    tissue = listening(chain(1), 0, listener(decay=rate), initial=scale)
    assert_allclose(after(tissue, 3 / rate), scale * np.exp(-3), rtol=1e-5)


def test_eulers_method_takes_exactly_the_steps_it_is_given():
    tissue = listening(chain(1), 0, listener(decay=1), initial=1, dt=0.25, method="euler")
    recording = tissue.run(1.1, every=0.5)
    assert recording.times.tolist() == [0, 0.5, 1, 1.1]
    assert_allclose(recording["c"][0], [1, 0.75**2, 0.75**4, 0.75**4 * 0.9])


@pytest.mark.parametrize("method", [None, *METHODS])
def test_a_regulator_that_steps_itself_is_advanced_once_through_all_time(method):
    rates = 1 + random_levels(1031)
    tissue = listening(chain(1031), 2, follower(rate=rates), method=method)
    elapsed, levels = after(tissue, 0.33, 0.9, every=0.07).T
    assert_allclose(elapsed, 1.23)
    assert_allclose(levels, 2 - 2 * np.exp(-1.23 * rates))


@pytest.mark.parametrize("method", METHODS)
def test_a_regulator_that_steps_itself_hears_the_old_state_of_its_neighbors(method):
    levels, signal = random_levels(2051), ts.NeighborMean("c")
    tissue = listening(ring(2051), signal, follower, initial={"c": levels}, method=method)
    for _ in range(30):
        mean = (np.roll(levels, 1) + np.roll(levels, -1)) / 2
        levels = mean + np.exp(-0.1) * (levels - mean)
    assert_allclose(after(tissue, 3)[:, 1], levels)


@pytest.mark.parametrize("method", METHODS)
def test_a_rule_and_a_regulator_that_steps_itself_converge_together(method):
    regulators, start = [listener(decay=1), follower, follower] * 3, random_levels(9)
    shift = np.roll(np.eye(9), 1, axis=0)
    exact, errors = expm((shift + shift.T) / 2 - np.eye(9)) @ start, []
    for dt in (0.02, 0.01):
        options = {"initial": {"c": start}, "dt": dt, "method": method}
        tissue = listening(ring(9), ts.NeighborMean("c"), regulators, **options)
        errors.append(np.abs(after(tissue, 1)[:, 0] - exact).max())
        assert_allclose(tissue.state["elapsed"].dropna(), [1] * 6)
    assert errors[1] < 1e-3 and errors[0] / errors[1] == pytest.approx(2, abs=0.1)
