"""Our exp, log, tanh and powers against NumPy's, in extended precision where there is any."""

import numba
import numpy as np
import pytest

from tissue.engine import vectormath

SPECIAL = [0.0, 5e-324, 1e-310, 1e-200, 0.5, 1, 2, 3, 2.5, 709.7, 709.9, 745, 746, 1e300, np.inf]
SPECIAL = np.array([np.nan, *SPECIAL, *np.negative(SPECIAL)])
RANDOM = np.random.default_rng(0)


def assert_close(ours, function, *arguments):
    with np.errstate(all="ignore"):
        exact = function(*(each.astype(np.longdouble) for each in arguments))
        rounded = exact.astype(float)
        ordinary = np.isfinite(rounded) & (rounded != 0)
        assert (np.abs(ours - exact) / np.spacing(np.abs(rounded)))[ordinary].max() <= 4
    np.testing.assert_array_equal(ours[~ordinary], rounded[~ordinary])
    numbers = ~np.isnan(rounded)
    np.testing.assert_array_equal(np.signbit(ours[numbers]), np.signbit(rounded[numbers]))


def mapped(function, *arguments):
    if len(arguments) == 1:
        return numba.njit(lambda xs: np.array([function(x) for x in xs]))(*arguments)
    return numba.njit(lambda x, y: np.array([function(x[i], y[i]) for i in range(len(x))]))(
        *arguments
    )


@pytest.mark.parametrize("name", ["exp", "expm1", "tanh", "log"])
def test_functions_are_within_4_ulp(name):
    sizes = np.concatenate([RANDOM.uniform(0, 750, 10**5), 10 ** RANDOM.uniform(-320, 308, 10**5)])
    x = np.concatenate([SPECIAL, sizes, -sizes, RANDOM.normal(0.5, 2, 10**5)])
    assert_close(mapped(getattr(vectormath, name), x), getattr(np, name), x)


def test_decay_is_exp_of_what_is_not_positive():
    x = np.append(-RANDOM.uniform(0, 460, 10**5), [0, np.nan])
    assert_close(mapped(vectormath.decay, x), np.exp, x)


def test_powers_are_within_4_ulp():
    special = [each.ravel() for each in np.meshgrid(SPECIAL, SPECIAL)]
    x = np.concatenate([special[0], 10 ** RANDOM.uniform(-6, 6, 10**5), RANDOM.normal(size=10**4)])
    y = np.concatenate([special[1], RANDOM.normal(0, 8, 10**5), RANDOM.integers(-9, 9, 10**4)])
    assert_close(mapped(vectormath.power, x, y), np.power, x, y)
