"""Standard problems of lateral inhibition, with known answers."""

import numpy as np
import pytest
from models import after, collier, collier_tissue, random_levels
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import tissue as ts
from tissue.lattice import chain, hexagonal, ring

UNIFORM = 0.35377207, 0.07398930


def uniform_state(b):
    def delta(notch):
        return 1 / (1 + b * notch**2)

    notch = brentq(lambda n: delta(n) ** 2 / (0.01 + delta(n) ** 2) - n, 0, 1, xtol=1e-15)
    return np.array([notch, delta(notch)])


def finest_pattern(name):
    """A lattice, and the eigenvector of its neighbour mean that has the lowest eigenvalue."""
    lattice = ring(12) if name == "ring" else hexagonal(*name, periodic=True)
    if name == "ring":
        return lattice, (-1.0) ** np.arange(12)
    return lattice, np.where(np.rint(2 * lattice.positions[:, 0]) % 3 == 0, 1, -0.5)


def growth_rate(name, b):
    lattice, mode = finest_pattern(name)
    start = uniform_state(b) + 1e-8 * mode[:, None]
    notch = collier_tissue(lattice, collier(b=b), initial=start).run(10, every=2).levels("notch")
    return np.log((notch[-1] @ mode) / (notch[-2] @ mode)) / 2


def test_cells_that_start_alike_settle_at_the_uniform_state():
    tissue = collier_tissue(hexagonal(5, 5, periodic=True), initial=[0.9, 0.5])
    assert_allclose(after(tissue, 40), [UNIFORM] * 25, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "rate", "critical"),
    [("ring", 0.547144, 11.0425), ((6, 6), 0.093996, 49.5743), ((9, 9), 0.093996, 49.5743)],
)
def test_patterns_grow_at_the_rate_and_from_the_threshold_of_linear_theory(name, rate, critical):
    assert growth_rate(name, 100) == pytest.approx(rate, abs=1e-5)
    assert growth_rate(name, 0.999 * critical) < 0 < growth_rate(name, 1.001 * critical)


@pytest.mark.parametrize(
    ("name", "sender", "receiver"),
    [
        ("ring", (0.0101021, 0.9898979), (0.9898979, 0.0101021)),
        ((6, 6), (0.0113267, 0.9873332), (0.9613928, 0.0107035)),
    ],
)
def test_the_periodic_pattern_has_its_known_levels(name, sender, receiver):
    lattice, mode = finest_pattern(name)
    tissue = collier_tissue(lattice, initial=UNIFORM + 0.01 * np.outer(mode, [-1, 1]))
    assert_allclose(after(tissue, 100), np.where(mode[:, None] > 0, sender, receiver), atol=1e-7)
    assert tissue.fates.tolist() == np.where(mode > 0, "sender", "receiver").tolist()


def test_random_starts_give_28_to_30_percent_senders_and_none_touch():
    lattice, shares = hexagonal(30, 30, periodic=True), []
    for seed in range(5):
        tissue = collier_tissue(lattice, initial=random_levels(900, 2, seed=seed))
        tissue.run(100)
        senders = tissue.fates.index[tissue.fates == "sender"]
        assert not tissue.graph.subgraph(senders).edges
        shares.append(len(senders) / 900)
    assert 0.28 <= np.mean(shares) <= 0.30


@pytest.mark.parametrize(
    ("start", "ligand", "time", "expected"),
    [
        ([(1, 1)], 0.5, 100, [(0.9615, 0.0107)]),
        ([(0.5, 0.5)], 1, 10, [(0.9900, 0.0101)]),
        ([(0.9, 0.5)] * 2, None, 10, [(0.3538417, 0.0740040)] * 2),
        ([(0.9, 0.5), (0.19, 0.5)], None, 10, [(0.9640326, 0.0122205), (0.0261745, 0.8151536)]),
    ],
)
def test_defaults_give_the_values_in_chastes_test_suite(start, ligand, time, expected):
    signals = {"ligand": ligand or ts.NeighborMean("delta")}
    tissue = ts.Tissue(chain(len(start)), collier, signals=signals, initial=start)
    assert_allclose(after(tissue, time), expected, rtol=0, atol=1e-4)


def test_defaults_solve_the_stiff_cis_inhibition_pair():
    @ts.rule(genes=["N", "D", "R"], inputs=["N", "D"], parameters={"cis": 10.0})
    def sprinzak(x, s, p):
        trans, cis = x.N * s.D, p.cis * x.N * x.D
        return {
            "R": 200 * trans / (1 + trans) - x.R,
            "N": 1 - trans - cis - x.N,
            "D": 50 / (1 + x.R) - x.D * s.N - cis - x.D,
        }

    def settled(regulator):
        signals = {name: ts.NeighborMean(name) for name in "ND"}
        start = [(1, 1.1, 0), (1, 0.9, 0)]
        return after(ts.Tissue(chain(2), regulator, signals=signals, initial=start), 100)

    expected = [(0.002545, 39.146509, 0.218812), (0.022497, 0.430322, 93.656155)]
    assert_allclose(settled(sprinzak), expected, rtol=1e-6, atol=1e-6)
    assert_allclose(settled(sprinzak(cis=0))[:, 1], 0.564547, atol=1e-6)


def test_morpheuss_lateral_signalling_example_makes_its_pattern():
    @ts.rule(genes=["X", "Y"], inputs=["X", "Y"], parameters={"theta": 1e-4}, noise=1e-4)
    def morpheus(x, s, p):
        q = 20 * (x.Y * s.Y) ** 4
        return p.theta / (p.theta + s.X**4) - x.X, (p.theta + q) / (p.theta + x.X**4 + q) - x.Y

    lattice, shares = hexagonal(20, 20, periodic=True), []
    for seed in range(6):
        signals = {name: ts.NeighborMean(name) for name in "XY"}
        tissue = ts.Tissue(lattice, morpheus, signals=signals, seed=seed, dt=0.02, method="heun")
        shares.append((after(tissue, 30) > 0.5).mean(axis=0))
    x_high, y_high = np.mean(shares, axis=0)
    assert 0.28 < x_high < 0.32 and 0.73 < y_high < 0.80
