"""Users' own potentials: exact derivatives from V alone, and the same door as the built-in ones."""

import math
import pickle
from math import cos

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import expit, softmax

import tissue as ts

BASIS = ts.synthetic_basis(["stem", "a", "b"])
PLACES = {"progenitor": (0.1, 1.0), "fates": ((-1.2, -0.4), (0.8, -0.7))}
WELLS = np.array([PLACES["progenitor"], *PLACES["fates"]])


def bump(u):
    return math.exp(-(u**2))


def branching(x, y, s):
    if x > y:
        return x**3 * s
    return max(x * y, s / 4) + (y**2 if s < 0.5 else -y)


def importing(x, y, *, s):
    import math

    return math.log(3 + x, 2) * math.hypot(x, y, s) + math.dist((x, y), (2, 3)) + math.acos(y / 2)


class Model:
    def height(self, x, y, s):
        return math.fsum([math.asinh(x * s), math.atanh(y / 2), math.copysign(x * x, y)])


FUNCTIONS = [
    importing,
    Model().height,
    lambda x, y, s: np.polyval([s, 0, -2, 1], x) * np.cbrt(y - 2) + np.exp2(x) * np.arccosh(3 + y),
    lambda x, y, s: np.clip(x, 0, None) ** 2 * np.heaviside(y, 0) + np.where(~(x > y), s, x * y),
    lambda x, y, s: np.exp(-(np.linalg.norm(np.array([x, y]) - WELLS, axis=1) ** 2)).sum() * s,
    lambda x, y, s: (x - 3) ** 5 * (y + s) - x / (1 + y**2) + (x * y + 4) ** -2,
    lambda x, y, s: bump(x * s) * cos(y) + math.atan2(y, x + 3) + math.pow(2 + x, 1.5),
    lambda x, y, s: np.log(2 + x) * np.tanh(y * s) + 2**x + (2 + y) ** (x + s) + np.sqrt(3 + x),
    lambda x, y, s: np.logaddexp(x, y * s) + expit(3 * x) + np.hypot(x + 2, y) + np.tan(y / 2),
    lambda x, y, s: np.sinh(x) * np.cosh(y) + np.expm1(s * x) + np.log10(3 + y) + np.arctan(x * y),
    lambda x, y, s: np.where((x > 0) & (y > 0), x**2, s * y) + abs(x) * y + np.clip(y, 0, 0.5) ** 2,
    lambda x, y, s: (
        -np.sum([1, 2, 3] * np.exp(-s * (x - WELLS[:, 0]) ** 2 - (y - WELLS[:, 1]) ** 2))
    ),
    lambda x, y, s: sum(np.float64(n) * np.sin(n * x + y) for n in range(3)) * np.log1p(s),
    branching,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_values_and_derivatives_agree_with_the_function_and_its_differences(function):
    potential = ts.potential(**PLACES)(function)
    for point in np.random.default_rng(0).uniform([-1, -1, 0.1], 1, (12, 3)):
        at = lambda f, p: f(p[0], p[1], s=p[2])  # noqa: E731
        assert at(potential, point) == pytest.approx(at(function, point), rel=1e-12, abs=1e-12)
        for name, step in zip("xys", 1e-6 * np.eye(3), strict=True):
            for lower in (), ("x",):
                f = potential.derivative(*lower) if lower else function
                expected = (at(f, point + step) - at(f, point - step)) / 2e-6
                found = at(potential.derivative(*lower, name), point)
                assert found == pytest.approx(expected, rel=1e-6, abs=1e-6)


# With the slope by x and the curvature along it, at the origin.
AWKWARD = [
    (lambda x, y: np.hypot(x, y) ** 2 + x, 1, 2),
    (lambda x, y: -np.cos(np.sqrt(x**2 + y**2)), 0, 1),
    (lambda x, y: (x**2 + y**2) ** 1.5 * np.cos(3 * np.arctan2(y, x)) + 2 * x, 2, 0),
    (lambda x, y: abs(x) ** 2 + y, 0, 2),
    (lambda x, y: np.sqrt(np.maximum(x - 1, 0)) + x, 1, 0),
    (lambda x, y: 1 / (1 + np.exp(1000 * (1 - x))) + x, 1, 0),
    (lambda x, y: np.logaddexp(x, 0), 0.5, 0.25),
    (lambda x, y: max(x, 0) + min(x, 0), 1, 0),
]


@pytest.mark.parametrize(("function", "slope", "curvature"), AWKWARD)
def test_derivatives_have_their_limits_at_roots_ties_and_overflows(function, slope, curvature):
    potential = ts.potential(**PLACES)(function)
    assert potential.derivative("x")(0, 0) == pytest.approx(slope)
    assert potential.derivative("x", "x")(0, 0) == pytest.approx(curvature, abs=1e-5)


def test_a_cell_that_starts_at_the_centre_of_a_round_well_moves_as_under_its_polynomial():
    def round_well(x, y):
        return np.hypot(x, y - 1) ** 2 + np.logaddexp(x, 0) - np.logaddexp(-x, 0)

    corners = np.array([(0, 1), (-1, 0), (1, 0)])
    potential = ts.potential(progenitor=corners[0], fates=corners[1:])(round_well)
    landscape = ts.Landscape(BASIS, potential, progenitor="stem", fates=("a", "b"), noise=0)
    cell = ts.Tissue.single(landscape)
    cell.run(1)

    def rates(_, m):
        slopes = 2 * (m @ corners) + [1, -2]
        return softmax(m - 50 * (corners - corners.mean(axis=0)) @ slopes) - m

    expected = solve_ivp(rates, (0, 1), [1, 0, 0], "LSODA", rtol=1e-9).y[:, -1]
    assert cell.state.to_numpy()[0] == pytest.approx(expected, abs=1e-4)


def test_a_power_of_a_sum_keeps_its_digits():
    far = ts.potential(**PLACES)(lambda x, y: (x - 1e4) ** 8 + y)
    assert far.derivative("x")(1e4 + 0.5, 0) == 8 * 0.5**7


def wells(x, y, bias, depth=1.0):
    heights = [1 - depth, 0.3 * bias, 0]
    pits = (
        math.exp(-2 * ((x - u) ** 2 + (y - v) ** 2) - h)
        for (u, v), h in zip(WELLS, heights, strict=True)
    )
    return -math.log(sum(pits)) / 4 + (0.1 * x**2 if x > 0 else 0)


def test_an_asymmetric_potential_follows_the_equation_solved_by_scipy():
    h = WELLS.T - WELLS.T.mean(axis=1, keepdims=True)

    def rates(_, m):
        point, steps = WELLS.T @ m, 1e-6 * np.eye(2)
        slopes = [(wells(*point + e, 2, -9) - wells(*point - e, 2, -9)) / 2e-6 for e in steps]
        return softmax(m - 50 * (slopes @ h)) - m

    expected = solve_ivp(rates, (0, 3), [1, 0, 0], "LSODA", rtol=1e-9, atol=1e-11).y[:, -1]
    landscape = ts.Landscape(
        BASIS, ts.potential(**PLACES)(wells), progenitor="stem", fates=("a", "b"), noise=0
    )
    assert landscape.favors["bias"] == ("b", "a")
    cell = ts.Tissue.single(pickle.loads(pickle.dumps(landscape)), signals={"bias": 2, "depth": -9})
    cell.run(3)
    assert expected[0] < 0.5
    assert cell.state.to_numpy()[0] == pytest.approx(expected, abs=1e-4)
    resting = ts.Tissue.single(landscape, signals={"bias": 0})  # depth has a default
    assert resting.run(5).fates.iat[-1, 0] == "stem"


def test_a_class_written_by_a_user_gives_the_bits_of_the_built_in_one():
    @ts.potential(progenitor=(0, 0.345), fates=((-0.838, -0.537), (0.838, -0.537)))
    def mine(x, y, f, k):
        return k * y + f * x - y**2 + 4 * y**4 + 2 * y * x * x + x**2 - x**4 + x**6

    ends = []
    for decision in mine, "triple_cusp":
        landscape = ts.Landscape(BASIS, decision, progenitor="stem", fates=("a", "b"))
        sheet = ts.Tissue(ts.lattice.chain(9), landscape, signals={"f": 0.1, "k": 0.3}, seed=1)
        sheet.run(5)
        ends.append(sheet.state)
    assert ends[0].equals(ends[1])


def test_two_potentials_of_one_name_stay_apart_in_a_tissue():
    def tilted(sign):
        @ts.potential(**PLACES)
        def tilt(x, y):
            return sign * x + y

        return ts.Landscape(BASIS, tilt, progenitor="stem", fates=("a", "b"))

    pair = ts.Tissue(ts.lattice.chain(2), {0: tilted(1), 1: tilted(-1)}, seed=1)
    pair.run(8)
    assert pair.fates.tolist() == ["a", "b"]


def endless(x, y):
    while x > 0:
        x = x - 1
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, y: np.floor(x), r"floor is not among(.|\n)*test_potentials.py, line"),
        (lambda x, y: float(x), "made a plain number"),
        (lambda x, y: (x, y), "a number is needed, not a tuple"),
        (lambda x, y: None, "not a NoneType"),
        (lambda x, y, f: f, "neither x nor y"),
        (lambda x: x, "a function of x, y and then"),
        (lambda y, f, x: x, "a function of x, y and then"),
        (lambda x, y, f="a": x, "default of 'f' must be a number"),
        (lambda x, y: x * y if isinstance(x, float) else x, "not on their types"),
        (endless, "ways through its ifs"),
    ],
)
def test_what_cannot_be_a_potential_is_refused_with_the_cause(function, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ts.potential(**PLACES)(function)


def test_positions_and_signals_are_checked():
    with pytest.raises(ValueError, match="on one line"):
        ts.potential(progenitor=(0, 0), fates=((-1, 0), (1, 0)))
    with pytest.raises(ValueError, match=r"fates=\(\(x, y\), \(x, y\)\)"):
        ts.potential(progenitor=(0, 0), fates=("a", "b"))
    with pytest.raises(TypeError, match=r"@tissue\.potential"):
        ts.Landscape(BASIS, wells, progenitor="stem", fates=("a", "b"))
    with pytest.raises(ValueError, match="needs a value for its signal 'bias'"):
        ts.potential(**PLACES)(wells)(0, 0)
