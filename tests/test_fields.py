"""Gradients and diffusing signals in a running tissue."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import tissue as ts
from tissue.lattice import chain, free_sheet, hexagonal


@ts.rule(genes=["a"], inputs=["c"], parameters={"gain": 0.0})
def reader(x, s, p):
    return p.gain * (1 / (1 + s.c) - x.a)


@pytest.mark.parametrize("dt", [0.1, 50])
@pytest.mark.parametrize("diffusion", [2, 1000])
def test_a_fixed_source_gives_the_geometric_gradient(diffusion, dt):
    decay = 0.3 * diffusion
    field = ts.Diffusion(diffusion=diffusion, decay=decay, fixed={0: 5})
    row = ts.Tissue(chain(60), reader, signals={"c": field}, dt=dt)
    row.run(100)
    ratio = np.roots([1, -2.3, 1]).min()
    assert_allclose(row.inputs["c"][:15], 5 * ratio ** np.arange(15), rtol=1e-6)


def test_what_is_secreted_is_conserved_on_any_graph():
    graph = nx.gnp_random_graph(40, 0.1, seed=1, directed=True)
    field = ts.Diffusion("a", diffusion=7, initial=0.5)
    tissue = ts.Tissue(graph, reader, signals={"c": field}, initial=np.arange(40) % 2)
    tissue.run(3)
    assert tissue.inputs["c"].sum() == pytest.approx(20 + 3 * 20, rel=1e-9)


def test_cells_and_their_field_follow_scipy_to_second_order():
    laplacian, start = -nx.laplacian_matrix(nx.path_graph(8)).toarray(), np.arange(8) % 3 / 2

    def rates(_, levels):
        a, c = levels.reshape(2, -1)
        return np.r_[1 / (1 + c) - a, 2 * laplacian @ c - 0.5 * c + a]

    exact = integrate.solve_ivp(rates, (0, 3), np.r_[start, np.zeros(8)], rtol=1e-11, atol=1e-12)
    errors = []
    for dt in None, 0.025:
        signals = {"c": ts.Diffusion("a", diffusion=2, decay=0.5)}
        row = ts.Tissue(chain(8), reader(gain=1), signals=signals, initial=start, dt=dt)
        row.run(3)
        errors.append(np.abs(np.r_[row.expression["a"], row.inputs["c"]] - exact.y[:, -1]).max())
    assert errors[0] < 2e-3 and errors[1] < errors[0] / 10


def test_a_field_crosses_a_wound_and_the_dead_secrete_nothing():
    row = ts.Tissue(chain(3), reader, signals={"c": ts.Diffusion(1, diffusion=1, decay=1)})
    row.select(nodes=1).ablate()
    row.run(40)
    assert_allclose(row.inputs["c"], 0.75)


def test_on_a_free_sheet_a_gradient_belongs_to_places_and_values_per_cell_are_inherited():
    colony = ts.Tissue(free_sheet(7), reader, signals={"c": np.arange(7) * 100.0}, seed=1)
    colony.signals["c"] += ts.Gradient(lambda x, y: x)
    for _ in range(3):
        colony.select().divide()
    founders = [min(nx.ancestors(colony.lineage, cell)) for cell in colony.cells]
    assert_allclose(colony.inputs["c"], 100 * np.array(founders) + colony.lattice.positions[:, 0])


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        (lambda: ts.Diffusion(diffusion=-1), "diffusion must be at least 0"),
        (lambda: ts.Diffusion(diffusion=1, decay=[1, 2]), "decay has 2 values"),
        (lambda: ts.Diffusion(diffusion=1, fixed={99: 1}), "no node 99"),
        (lambda: ts.Diffusion(diffusion=1, fixed={0: -1}), "fixed must be at least 0"),
        (lambda: ts.Diffusion("b", diffusion=1), "unknown gene 'b'"),
        (lambda: ts.NeighborMean(ts.Diffusion(diffusion=1)), "cannot be the source"),
        (lambda: ts.Gradient(lambda x, y: x[:2]), "a gradient has 2 values"),
    ],
)
def test_bad_input_is_refused(signal, message):
    with pytest.raises(ValueError, match=message):
        ts.Tissue(hexagonal(3, 3), reader, signals={"c": signal()})


@pytest.mark.parametrize(("start", "stop"), [(1.02, 1.03), (0, 0.2)])
def test_a_pulse_of_secretion_is_not_lost(start, stop):
    field = ts.Diffusion(ts.Pulse(1 / (stop - start), start=start, stop=stop), diffusion=1)
    row = ts.Tissue(chain(2), reader, signals={"c": field})
    row.run(1.1)
    assert_allclose(row.inputs["c"], 1, atol=0.03)
