"""Diffusion on a graph, against the matrix exponential and known laws."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import expm

from tissue.lattice import chain, ring
from tissue.medium import Medium

N = 30
RANDOM = np.random.default_rng(0)
START, SECRETION, DECAY = RANDOM.random((3, N)) * (RANDOM.random((3, N)) < 0.5)
FIXED = np.where(np.arange(N) % 11 == 3, np.arange(N) // 11, np.nan)
# Directed and weighted, with loops, in two pieces and a lone cell.
TANGLE = sparse.block_diag(
    [RANDOM.random((n, n)) * (RANDOM.random((n, n)) < 0.2) for n in (17, 12)] + [[[0.0]]]
).tocsr()
GRAPHS = pytest.mark.parametrize("graph", [TANGLE, ring(N).adjacency()], ids=["tangle", "ring"])


def exact(graph, diffusion, decay, fixed, dt):
    flows, free = diffusion * graph.toarray(), np.isnan(fixed)
    system = np.zeros((N + 1, N + 1))
    system[:N] = np.column_stack([flows - np.diag(flows.sum(axis=0) + decay), SECRETION])
    system[:N][~free] = 0
    return (expm(dt * system) @ [*np.where(free, START, fixed), 1])[:N]


@GRAPHS
@pytest.mark.parametrize(("diffusion", "dt"), [(0, 1), (1, 1e-7), (1, 0.1), (30, 0.5), (5, 15)])
def test_ordinary_steps_are_the_matrix_exponential(graph, diffusion, dt):
    found = Medium(graph, diffusion, DECAY, FIXED).advance(START, SECRETION, dt)
    assert_allclose(found, exact(graph, diffusion, DECAY, FIXED, dt), rtol=0, atol=1e-8)


@GRAPHS
@pytest.mark.parametrize("diffusion", [3e3, 1e7])
@pytest.mark.parametrize("fixed", [FIXED, np.full(N, np.nan)], ids=["held", "free"])
def test_very_fast_diffusion_is_still_accurate(graph, diffusion, fixed):
    found = Medium(graph, diffusion, DECAY, fixed).advance(START, SECRETION, 0.1)
    assert_allclose(found, exact(graph, diffusion, DECAY, fixed, 0.1), rtol=1e-2)


def test_a_slow_wave_fades_within_4_percent_under_implicit_steps():
    wave, medium = np.cos(2 * np.pi * np.arange(500) / 500), Medium(ring(500).adjacency(), 1, 0)
    rate = 2 - 2 * np.cos(2 * np.pi / 500)
    for lifetimes in (0.1, 1, 2, 10):
        found = medium.advance(1 + wave, 0, lifetimes / rate)
        assert_allclose(found, 1 + wave * np.exp(-lifetimes), rtol=0, atol=0.04)


@GRAPHS
@pytest.mark.parametrize("diffusion", [0, 1e-12, 1, 100, 1e6, 1e20])
@pytest.mark.parametrize("decay", [0, 0.7, 1e5])
def test_the_total_follows_its_law_and_no_level_is_negative(graph, diffusion, decay):
    found = Medium(graph, diffusion, decay).advance(START, SECRETION, 1.0)
    gained = -np.expm1(-decay) / decay if decay else 1.0
    total = START.sum() * np.exp(-decay) + SECRETION.sum() * gained
    assert found.sum() == pytest.approx(total, rel=1e-9 if decay else 1e-13)
    assert found.min() >= 0


@pytest.mark.parametrize("dt", [0.5, 50, 1e6])
def test_a_source_at_the_end_of_a_chain_gives_a_geometric_profile_at_any_step(dt):
    medium = Medium(chain(80).adjacency(), 2.0, 0.5, [3.0] + [np.nan] * 79)
    levels = np.zeros(80)
    for _ in range(200):
        levels = medium.advance(levels, 0, dt)
    ratio = np.roots([1, -(2 + 0.5 / 2.0), 1]).min()
    assert_allclose(levels[:40], 3 * ratio ** np.arange(40), rtol=1e-11)


@pytest.mark.parametrize("dt", [0, 1, 1e4])
def test_no_cells_one_cell_and_cells_that_are_all_held(dt):
    assert Medium(sparse.csr_array((0, 0)), 1, 1, np.empty(0)).advance([], [], dt).shape == (0,)
    lone = Medium(chain(1).adjacency(), 1, 2).advance([3], 4, dt)
    assert_allclose(lone, 2 + np.exp(-2 * dt), rtol=1e-8)
    assert_array_equal(Medium(chain(2).adjacency(), 1, 1, [1, 0]).advance([5, 5], 1, dt), [1, 0])


def test_a_step_depends_on_its_arguments_alone_and_leaves_them_as_they_are():
    medium, start = Medium(TANGLE, 1e3, DECAY, FIXED), START.copy()
    first = [medium.advance(start, SECRETION, dt) for dt in (0.01, 1, 2, 3)]
    for each in (medium, copy.deepcopy(medium)):
        again = [each.advance(start, SECRETION, dt) for dt in (3, 2, 1, 0.01)]
        assert_array_equal(again[::-1], first)
    assert_array_equal(start, START)


def test_negative_secretion_counts_as_none():
    medium = Medium(TANGLE, 1, 0)
    assert_array_equal(medium.advance(START, -5, 1), medium.advance(START, 0, 1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1, 0), "diffusion must be at least 0"),
        ((1, [0, -1]), "decay must be at least 0"),
        ((1, [1, 1, 1]), r"decay has shape \(3,\).* 2 cells"),
        ((1, 0, [np.nan, -1]), "a fixed level must be at least 0"),
        ((1, 0, [np.nan, np.inf]), "fixed must be finite"),
    ],
)
def test_bad_values_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Medium(chain(2).adjacency(), *arguments)
