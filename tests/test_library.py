"""The ready-made rules, against known answers. test_collier.py has the standard problems."""

import numpy as np
import pytest
from models import after, random_levels, solved, solved_collier
from numpy.testing import assert_allclose

import tissue as ts
from tissue.lattice import chain, hexagonal, ring
from tissue.library import collier, signals, sprinzak, turing


def wired(lattice, rule, **options):
    return ts.Tissue(lattice, rule, **{"signals": signals(rule), "seed": 1} | options)


def schnakenberg_rate(squared_wavenumber, slow=2.0, fast=40.0):
    """From the Jacobian [[0.8, 1], [-1.8, -1]] at u = 1, v = 0.9."""
    first, second = 0.8 - slow * squared_wavenumber, -1 - fast * squared_wavenumber
    return ((first + second) / 2 + np.emath.sqrt((first - second) ** 2 / 4 - 1.8)).real


def test_collier_solves_the_published_equations():
    lattice, start = hexagonal(3, 4), random_levels(12, 2)
    found = after(wired(lattice, collier(b=70, noise=0), initial=start), 5)
    assert_allclose(found, solved_collier(lattice, start, 5, b=70), atol=1e-6)


def test_colliers_other_parameters_mean_what_they_do_in_the_paper():
    def rates(t, n, d):
        return d[::-1] ** 3 / (0.2 + d[::-1] ** 3) - n, 4 * (1 / (1 + 9 * n**1.5) - d)

    start, rule = random_levels(2, 2), collier(a=0.2, b=9, v=4, k=3, h=1.5, noise=0)
    found = after(wired(chain(2), rule, initial=start), 2)
    assert_allclose(found, solved(rates, start, 2), atol=1e-6)


def test_the_sprinzak_pair_splits_only_with_cis_inhibition():
    pair, without = (
        wired(chain(2), sprinzak(cis=cis, noise=0), initial=[(1, 1.1, 0), (1, 0.9, 0)])
        for cis in (10, 0)
    )
    expected = [(0.002545, 39.146509, 0.218812), (0.022497, 0.430322, 93.656155)]
    assert_allclose(after(pair, 100), expected, rtol=1e-6, atol=1e-6)
    assert pair.fates.tolist() == ["sender", "receiver"]
    assert_allclose(after(without, 100)[:, 1], 0.564547, atol=1e-6)


@pytest.mark.parametrize("waves", [3, 4, 6, 10, 11])
def test_turing_waves_grow_within_the_analytic_band(waves):
    angle, cells = 2 * np.pi * waves / 80, np.arange(80)
    start = np.array([1, 0.9]) + 1e-7 * np.cos(angle * cells)[:, None]
    tissue = wired(ring(80), turing(noise=0), initial=start, method="rk4", dt=0.01)
    heights = (tissue.run(12, every=1).levels("activator") - 1) @ np.cos(angle * cells)
    rate = np.log(heights[-1] / heights[-2])
    assert rate == pytest.approx(schnakenberg_rate(1 - np.cos(angle)), abs=1e-3)
    low, high = np.sort(np.roots([80, -30, 1]))  # where the determinant changes sign
    assert (rate > 0) == (low < 1 - np.cos(angle) < high) == (4 <= waves <= 10)


def test_noise_grows_into_turing_peaks_at_the_fastest_wavelength():
    angles = np.linspace(0.01, np.pi, 3000)
    wavelength = 2 * np.pi / angles[schnakenberg_rate(1 - np.cos(angles)).argmax()]
    tissue = wired(ring(600), turing)
    tissue.run(60)
    peaks = (tissue.fates == "peak").to_numpy()
    assert 600 / (peaks & ~np.roll(peaks, 1)).sum() == pytest.approx(wavelength, rel=0.08)


@pytest.mark.parametrize("rule", [collier, sprinzak], ids=["collier", "sprinzak"])
def test_defaults_alone_pick_senders_that_do_not_touch(rule):
    tissue = wired(hexagonal(6, 6, periodic=True), rule)
    tissue.run(150)
    assert 0.15 < (tissue.fates == "sender").mean() <= 1 / 3
    assert ts.patterns.touching(tissue, "sender") == 0
