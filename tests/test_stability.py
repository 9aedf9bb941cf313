"""Linear stability, against theory, hand-written Jacobians and simulation."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from models import after, follower, landscape, listener, listening, mean_matrix, random_levels
from numpy.testing import assert_allclose, assert_array_equal
from test_library import schnakenberg_rate, wired

import tissue as ts
from tissue.lattice import chain, from_graph, hexagonal, ring
from tissue.library import collier, sprinzak, turing
from tissue.stability import analyze, critical, spectra, uniform_states

GAIN = 2.393656  # of Collier's loop
DELTA = ts.NeighborMean("delta")


@ts.rule(genes=["c"], inputs=["neighbor_c"], parameters={"k": 1.0, "push": 0.0})
def bistable(x, s, p):
    return p.k * x.c * (1 - x.c) * (x.c - 0.3) + s.neighbor_c - x.c + p.push


def hearing(lattice, signal, rule=collier, **options):
    return wired(lattice, rule(noise=0), signals={"neighbor_delta": signal}, **options)


def weighted(graph):
    weights = 0.5 + random_levels(graph.number_of_edges())
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    return from_graph(graph)


IRREGULAR = weighted(nx.connected_watts_strogatz_graph(40, 4, 0.3, seed=1))
ONE_WAY = weighted(nx.gnp_random_graph(30, 0.2, seed=2, directed=True))


@pytest.mark.parametrize(
    ("lattice", "rate", "threshold"),
    [
        (ring(12), 0.547144, 11.0425),
        (hexagonal(6, 6, periodic=True), 0.093996, 49.5743),
        (hexagonal(42, 42, periodic=True), 0.093996, 49.5743),
    ],
)
def test_collier_has_its_known_state_rate_and_threshold(lattice, rate, threshold):
    tissue = wired(lattice, collier)
    result = analyze(tissue)
    assert (result.kind, result.patterns, result.is_uniform) == ("pattern", True, True)
    assert result.rate == pytest.approx(rate, abs=1e-6)
    assert_allclose(result.state, [(0.35377207, 0.07398930)] * len(lattice), atol=1e-8)
    assert critical(tissue, "b") == pytest.approx(threshold, abs=1e-4)
    assert critical(tissue, "b", between=(0.5, 60)) == pytest.approx(threshold, abs=1e-4)
    assert analyze(wired(lattice, collier(b=0.99 * threshold))).kind == "stable"


@pytest.mark.parametrize("lattice", [IRREGULAR, ONE_WAY, from_graph(nx.cycle_graph(5, nx.DiGraph))])
def test_all_rates_follow_from_the_eigenvalues_of_any_graph(lattice):
    exponents = np.sqrt(-GAIN * np.linalg.eigvals(mean_matrix(lattice)).astype(complex)) - 1
    result, fastest = analyze(wired(lattice, collier)), exponents[exponents.real.argmax()]
    assert_allclose(result.modes["rate"], np.sort(exponents.real)[::-1], atol=1e-6)
    assert 2 * np.pi / result.period == pytest.approx(abs(fastest.imag), abs=1e-6)


@pytest.mark.parametrize("size", [80, 3000])
def test_turings_band_and_wavelength_are_the_analytic_ones(size):
    rates = schnakenberg_rate(1 - np.cos(2 * np.pi * np.arange(size) / size))
    result = analyze(wired(ring(size), turing))
    assert result.rate == pytest.approx(rates.max(), abs=1e-8)
    assert np.abs(np.fft.rfft(result.mode["activator"])).argmax() == rates[: size // 2].argmax()
    band = 1 - result.dispersion.index[result.dispersion > 0]
    assert_allclose([band.max(), band.min()], np.roots([80, -30, 1]), atol=1e-3)


def test_turings_threshold_on_a_long_ring_is_that_of_the_continuum():
    ratio = np.roots([0.64, -5.6, 1]).max()  # (0.8 d - 1)² = 4 d
    found = critical(wired(ring(3000), turing), "substrate_spread")
    assert found == pytest.approx(2 * ratio, rel=1e-4)


CASES = {
    "two ligands": lambda: wired(IRREGULAR, sprinzak(noise=0)),
    "two reaches": lambda: hearing(ring(14), 1.5 * DELTA - ts.NeighborMean("delta", reach=2) / 2),
    "products": lambda: hearing(
        ONE_WAY, 3 * ts.NeighborMean(ts.Level("delta") * ts.Level("notch")) * (1 + DELTA)
    ),
    "uneven sums": lambda: hearing(IRREGULAR, ts.NeighborSum("delta") / 4, collier(b=8)),
    "a gradient": lambda: wired(chain(15), collier(b=np.linspace(2, 30, 15), noise=0)),
    "a signal per cell": lambda: hearing(IRREGULAR, DELTA * np.linspace(1, 2, 40), collier(b=5)),
    "a landscape": lambda: ts.Tissue(
        ring(6),
        landscape()(noise=0),
        signals={"f": 0.2 * ts.LateralInhibition(sender="ciliated", receiver="club"), "k": 0},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_state_rests_and_the_mode_grows_at_its_rate_in_a_run(case):
    tissue, nudged = CASES[case](), CASES[case]()
    result = analyze(tissue)
    assert result.is_uniform == (case not in ("uneven sums", "a gradient", "a signal per cell"))
    assert ("No uniform state" in repr(result)) != result.is_uniform
    tissue.state, nudged.state = result.state, result.state + 1e-6 * result.mode
    assert_allclose(after(tissue, 1), result.state, atol=1e-6)
    grown = (after(nudged, 1) - tissue.state.to_numpy()) / 1e-6
    if result.period == np.inf:
        assert_allclose(grown, np.exp(result.rate) * result.mode, atol=0.02 * np.exp(result.rate))
    else:  # any turning mode obeys x(2) = 2 r cos(ω) x(1) - r² x(0)
        later, r = (after(nudged, 1) - after(tissue, 1)) / 1e-6, np.exp(result.rate)
        expected = 2 * r * np.cos(2 * np.pi / result.period) * grown - r**2 * result.mode
        assert_allclose(later, expected, atol=1e-3)


@pytest.mark.parametrize("flat", [True, False])
@pytest.mark.parametrize(
    "build", [*CASES.values(), lambda: wired(IRREGULAR, turing)], ids=[*CASES, "turing"]
)
def test_solvers_for_large_tissues_agree_with_those_for_small_ones(build, flat, monkeypatch):
    tissue = build()
    expected = analyze(tissue)
    monkeypatch.setattr(spectra, "DENSE", 24)
    monkeypatch.setattr(spectra, "_is_flat", lambda matrix: flat)
    found = analyze(tissue)
    assert found.rate == pytest.approx(expected.rate, abs=1e-5 if flat else 1e-3)
    assert found.kind == expected.kind


def test_without_a_steady_state_nearby_the_rate_is_called_an_estimate():
    result = analyze(hearing(IRREGULAR, DELTA * np.linspace(1, 1.02, 40)))
    assert not result.is_steady and not result.is_uniform and "estimate" in repr(result)
    assert result.rate == pytest.approx(analyze(hearing(IRREGULAR, DELTA)).rate, abs=0.01)


def test_a_long_one_way_chain_only_passes_disturbances_on():
    row = from_graph(nx.path_graph(2000, nx.DiGraph))
    tissue = listening(row, 1.5 * ts.NeighborSum("c"), listener(decay=1))
    assert analyze(tissue).rate == pytest.approx(-1)


def test_a_laplacian_of_sums_has_a_uniform_state_on_an_irregular_graph():
    spread = ts.NeighborSum("c") - ts.NeighborSum(1) * ts.Level("c")
    result = analyze(listening(IRREGULAR, 2 + spread, listener(decay=0.5)))
    laplacian = nx.laplacian_spectrum(IRREGULAR.graph)
    assert result.is_uniform and result.in_step and np.allclose(result.state, 4)
    assert_allclose(result.modes["rate"], -0.5 - laplacian, atol=1e-7)


def test_of_several_states_a_stable_one_nearby_is_taken_unless_another_is_asked_for():
    tissue = wired(ring(5), bistable, initial=[0.6])
    assert_allclose(uniform_states(tissue)["c"], [0, 0.3, 1], atol=1e-9)
    high, middle = analyze(tissue), analyze(tissue, near={"c": 0.35})
    assert (high.kind, high.rate, high.n_states) == ("stable", pytest.approx(-0.7), 3)
    assert (middle.kind, middle.rate, middle.patterns) == ("uniform", pytest.approx(0.21), False)


def test_a_conserved_total_is_kept_and_is_no_instability():
    result = analyze(wired(ring(5), bistable(k=0), initial=[0, 0, 0, 1, 3]))
    assert (result.kind, result.rate, result.n_states) == ("stable", 0, 1)
    assert_allclose(result.state, 0.8)


def test_cells_that_oscillate_in_step_do_so_from_the_hopf_point():
    tissue = wired(ring(8), turing(a=0, b=0.8, substrate_spread=2))
    result = analyze(tissue)  # the trace is 1 - b², and the determinant b²
    assert (result.kind, result.in_step, result.patterns) == ("oscillating", True, False)
    assert result.rate == pytest.approx(0.18)
    assert result.period == pytest.approx(2 * np.pi / np.sqrt(0.64 - 0.18**2))
    assert critical(tissue, "b") == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    "drug", [ts.Ramp(1, 0, start=1, stop=2), 1 - ts.Pulse(start=2, stop=9), lambda t: float(t < 2)]
)
def test_schedules_are_read_at_the_time_asked_for(drug):
    tissue = hearing(ring(4), DELTA * drug)
    assert analyze(tissue).rate == pytest.approx(0.547144, abs=1e-6)
    assert analyze(tissue, time=3).rate == pytest.approx(-1)
    tissue.run(3)
    assert analyze(tissue).rate == pytest.approx(-1)


def test_the_tissue_is_left_as_it_was():
    asked, other = (wired(ring(6), collier) for _ in range(2))
    for tissue in (asked, other):
        tissue.run(0.013)
    analyze(asked), critical(asked, "b")
    assert_array_equal(after(asked, 1), after(other, 1))


def test_the_picture_shows_each_mode_and_the_fastest_on_the_cells(tmp_path):
    figure = analyze(wired(ring(12), collier)).plot(tmp_path / "modes.png")
    rates, cells = figure.subfigs[0].axes[0], figure.subfigs[1].axes[0]
    assert_allclose(rates.collections[0].get_offsets()[0], (-1, 0.547144), atol=1e-6)
    redder = np.diff(cells.collections[0].get_facecolors()[:, [2, 0]])[:, 0] > 0
    assert (redder != np.roll(redder, 1)).all() and (tmp_path / "modes.png").exists()


@dataclass(frozen=True)
class Mystery(ts.Signal):
    def emit(self, program, out):
        program.assign(out, 1.0)


@ts.rule(genes=["c"])
def corner(x, s, p):
    return abs(x.c - 1) - 2 * (x.c - 1)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: analyze(collier), "needs a Tissue"),
        (lambda: analyze(listening(ring(3), 1, follower)), "follower steps itself"),
        (lambda: analyze(listening(ring(2), 1, [listener, follower])), "different regulators"),
        (lambda: analyze(listening(ring(3), 2 * Mystery())), "'heard' has a Mystery signal"),
        (lambda: analyze(listening(ring(3), 1)), "found no state .* grow without end"),
        (lambda: analyze(wired(ring(3), corner)), r"a corner .*\(c = 1\)"),
        (lambda: analyze(wired(ring(3), collier), near={"noch": 1}), "did you mean 'notch'"),
        (lambda: critical(wired(ring(4), collier), "B"), "did you mean 'b'"),
        (lambda: critical(wired(ring(4), collier), "v"), "unstable at every v .* 0.001 to 1000"),
        (lambda: critical(wired(ring(2), collier(b=[1, 2])), "b"), "differs between cells"),
        (lambda: critical(wired(ring(2), bistable), "push"), "is 0, .* between="),
        (lambda: critical(wired(ring(4), collier), "b", between=(5, 1)), "greater than 5"),
    ],
)
def test_what_cannot_be_analysed_is_explained(ask, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ask()
