"""The landscape against converged reference paths, SciPy on the full equation, and theory."""

import numpy as np
import pandas as pd
import pytest
from reference import reference
from scipy.integrate import solve_ivp
from scipy.special import softmax

import tissue as ts
from tissue.landscape.potentials import POTENTIALS
from tissue.scenario import load

TYPES = ["stem", "a", "b"]
BASIS = ts.synthetic_basis(TYPES, n_genes=40)
SIGNALS = load("decision_classes").build.__globals__["SIGNALS"]
# Written out again from the paper, as potentials and not as their gradients.
V = {
    "double_cusp": lambda x, y, f, k: x**4 + 4 * x**2 * y + y**4 - y**3 + y**2 + f * x - k * y,
    "triple_cusp": lambda x, y, f, k: (
        x**6 - x**4 + x**2 + 2 * x**2 * y + 4 * y**4 - y**2 + f * x + k * y
    ),
    "heteroclinic_flip": lambda x, y, f, k: (
        x**4 + 2 * x**2 * y + y**4 - y**3 - y**2 + f * x + k * y
    ),
}


def decision(name="triple_cusp", basis=BASIS, **options):
    first, *fates = basis.columns
    return ts.Landscape(basis, name, progenitor=first, fates=fates, **{"noise": 0, **options})


def slopes(name, x, y, f, k):
    return V[name](x + 1e-20j, y, f, k).imag / 1e-20, V[name](x, y + 1e-20j, f, k).imag / 1e-20


def reference_error(name, metric, **options):
    table = pd.read_csv(reference("landscape/one_cell.csv")).set_index(["metric", "landscape"])
    expected = table.sort_index().loc[metric, name].set_index("time").sort_index()
    basis = ts.read_basis(reference("landscape/alveolar.csv.gz"))
    cell = ts.Tissue.single(decision(name, basis, metric=metric), signals=SIGNALS[name], **options)
    return np.abs(cell.run(30, every=0.5).values[:, 0] - expected.to_numpy()).max()


@pytest.mark.parametrize("name", V)
@pytest.mark.parametrize("metric", ["identity", "correlation"])
def test_one_cell_follows_the_reference_by_default(name, metric):
    assert reference_error(name, metric) < 0.03


@pytest.mark.parametrize("name", V)
def test_one_cell_converges_to_the_reference(name):
    errors = [reference_error(name, "identity", dt=dt) for dt in (0.02, 0.005, 0.00125)]
    assert errors[0] > 3 * errors[1] > 9 * errors[2]
    assert reference_error(name, "identity", method="adaptive") < 2e-5


@pytest.mark.parametrize("name", V)
@pytest.mark.parametrize(("metric", "gain", "beta"), [("identity", 50, 1), ("correlation", 10, 10)])
def test_all_genes_follow_the_full_equation(name, metric, gain, beta):
    """SciPy steps all genes, from a start that is off the basis."""
    xi, tau, f, k = BASIS.to_numpy().T, 2.0, 0.2, 0.6
    overlaps = xi @ xi.T / xi.shape[1]
    weights = np.eye(3) if metric == "identity" else np.linalg.inv(overlaps)
    positions = POTENTIALS[name].positions
    centre = positions.mean(axis=1)
    h = positions - centre[:, None]

    def rates(_, x):
        m = np.linalg.solve(overlaps, xi @ x / len(x))
        field = m - gain * weights @ (slopes(name, *(h @ m + centre), f, k) @ h)
        return (xi.T @ softmax(beta * field) - x) / tau

    start = xi[0] + np.random.default_rng(0).normal(0, 0.05, xi.shape[1])
    expected = solve_ivp(rates, (0, 4), start, "LSODA", rtol=1e-10, atol=1e-12).y[:, -1]
    cell = ts.Tissue.single(
        decision(name, metric=metric, tau=tau),
        signals={"f": f, "k": k},
        initial=pd.Series(start, BASIS.index),
        method="adaptive",
    )
    cell.run(4)
    np.testing.assert_allclose(cell.expression.iloc[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "k", "points"),
    [
        ("double_cusp", 0.15, [(0, 0.0845), (1.3336, -0.8893), (0.2251, -0.0253)]),
        ("triple_cusp", 0, [(0, 0.3536), (0.8377, -0.5370), (0.3447, -0.4024)]),
        ("triple_cusp", 0.3, [(0, -0.4128), (0.8521, -0.5647), (0.2704, -0.4349)]),
        ("heteroclinic_flip", 0.5, [(0, 1.1010), (0.8757, -0.7668), (0, -0.5554)]),
    ],
)
def test_potentials_have_their_fixed_points(name, k, points):
    for x, y in points:
        assert np.abs(POTENTIALS[name].compiled("x", "y")(x, y, 0, k)).max() < 2e-3


@pytest.mark.parametrize("name", V)
@pytest.mark.parametrize(("sign", "fate"), [(1, "a"), (-1, "b")])
def test_positive_f_favours_the_first_fate(name, sign, fate):
    signals = SIGNALS[name] | {"f": sign * SIGNALS[name]["f"]}
    cell = ts.Tissue.single(decision(name), signals=signals)
    cell.run(30)
    assert cell.cells[0].fate == fate
    assert cell.cells[0].state[fate] > 0.96


@pytest.mark.parametrize("name", V)
@pytest.mark.parametrize(
    ("f", "k"), [(0, 0), (0.02, 1), (0.05, 3), (1.5, 0.3), (0.05, -2), (0.3, 6)]
)
def test_the_default_step_holds_under_other_signals(name, f, k):
    paths = [
        ts.Tissue.single(decision(name), signals={"f": f, "k": k}, **options).run(12, every=0.1)
        for options in ({}, {"method": "adaptive"})
    ]
    assert np.abs(paths[0].values - paths[1].values).max() < 0.03


def test_retrieval_finds_the_nearest_of_many_fates():
    basis = ts.synthetic_basis([f"type{k}" for k in range(20)], n_genes=2000)
    noisy = basis.T.to_numpy() + np.random.default_rng(0).normal(size=(20, 2000))
    cells = ts.Tissue(ts.lattice.chain(20), ts.Landscape(basis, noise=0), initial=noisy)
    cells.run(20)
    assert list(cells.fates) == list(basis.columns)
    np.testing.assert_allclose(cells.expression, basis.T, atol=1e-6)


def test_noise_sums_to_zero_and_has_its_strength():
    """At beta 0 each coordinate is an Ornstein-Uhlenbeck process, less the mean of all."""
    basis = ts.synthetic_basis(list("abcd"))
    cells = ts.Tissue(ts.lattice.chain(5000), ts.Landscape(basis, beta=0, noise=0.1, tau=3), seed=0)
    cells.run(18)
    np.testing.assert_allclose(cells.state.sum(axis=1), 1, atol=1e-12)
    expected = 0.1**2 / 2 * (np.eye(4) - 1 / 4)
    np.testing.assert_allclose(cells.state.cov(), expected, atol=4 * 0.005 * np.sqrt(2 / 5000))


def test_a_written_gene_fades_and_leaves_other_cells_alone():
    pair = ts.Tissue(ts.lattice.chain(2), ts.Landscape(BASIS, progenitor="a", noise=0, tau=2))
    resting = BASIS.at["synthetic_1", "a"]
    pair.cells[0].expression["synthetic_1"] = resting + 0.5
    levels = pair.run(3, every=1)["synthetic_1"]
    np.testing.assert_allclose(levels[0] - resting, 0.5 * np.exp(-levels.index / 2), atol=1e-6)
    np.testing.assert_allclose(levels[1], resting, atol=1e-9)


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (BASIS.assign(a=BASIS.a.where(BASIS.index != "synthetic_7")), "nan.*'synthetic_7' in 'a'"),
        (BASIS.assign(b=2 * BASIS.a), "a, b are linearly dependent"),
        (BASIS.assign(b=(BASIS.a + BASIS.stem).round(5)), "stem, a, b are linearly dependent"),
        (BASIS.rename(columns={"stem": "Stem"}), "unknown fate 'stem'; did you mean 'Stem'"),
        (BASIS.T, "pass basis.T"),
        (pd.concat([BASIS, BASIS[:1]]), "gene 'synthetic_1' twice"),
    ],
)
def test_a_bad_basis_is_refused(basis, message):
    with pytest.raises(ValueError, match=message):
        ts.Landscape(basis, "triple_cusp", progenitor="stem", fates=("a", "b"))
