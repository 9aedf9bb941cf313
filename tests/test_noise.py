"""Noise has the right law, and no two cells, genes, steps or seeds share any of it."""

import numba
import numpy as np
import pytest
from models import METHODS, after, listener, listening
from scipy import stats

import tissue as ts
from tissue.engine.streams import philox
from tissue.lattice import chain

N_CELLS = 20_001
SIGMAS = 4  # standard errors


@ts.rule(genes=["a", "b", "quiet", "c", "d"], noise={"a": 1, "b": 1, "c": 1, "d": 3})
def wander(x, s, p):
    return 0, 0, 0, 0, 0


def assert_variance(sample, expected):
    assert np.mean(sample**2) / expected == pytest.approx(1, abs=SIGMAS * np.sqrt(2 / sample.size))


def assert_independent(*samples):
    for power in (1, 2):
        correlations = np.corrcoef([each.ravel() ** power for each in samples])
        assert np.abs(np.triu(correlations, 1)).max() < SIGMAS / np.sqrt(samples[0].size)


def increments(seed):
    """Steps × cells × the three genes with unit noise."""
    tissue = ts.Tissue(chain(N_CELLS), wander, seed=seed, dt=1, method="euler")
    return np.diff(tissue.run(10, every=1, record=["a", "b", "c"]).values, axis=0)


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ([0] * 4, 0, (0x6627E8D5_E169C58D, 0xBC57AC4C_9B00DBD8)),
        ([0xFFFFFFFF] * 4, 2**64 - 1, (0x408F276D_41C83B0E, 0xA20BC7C6_6D5451FD)),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            0x299F31D0_A4093822,
            (0xD16CFE09_94FDCCEB, 0x5001E420_24126EA1),
        ),
    ],
)
def test_the_generator_gives_the_known_answers_of_philox4x32_10(counter, key, expected):
    assert compiled_philox(*map(np.uint64, [*counter, key])) == expected


@numba.njit
def compiled_philox(a, b, c, d, key):
    return philox(a, b, c, d, key)


def test_increments_are_standard_normal_out_to_the_tails():
    draws = increments(seed=1).ravel()
    assert stats.kstest(draws, "norm").pvalue > 1e-3
    assert_variance(draws, 1)
    expected = 2 * stats.norm.sf(3.5) * draws.size
    assert (np.abs(draws) > 3.5).sum() == pytest.approx(expected, abs=SIGMAS * np.sqrt(expected))


def test_cells_genes_steps_and_seeds_draw_independently():
    draws, others = increments(seed=1), increments(seed=2)
    assert_independent(*(draws[:, lag : lag + 19_000] for lag in (0, 1, 2, 8, 512)))
    assert_independent(*draws.T)
    assert_independent(*draws[:4])
    assert_independent(draws[1:], others[1:], others[:-1])
    assert len(np.unique([draws, others])) == 2 * draws.size


def test_each_gene_has_its_own_strength():
    a, _, quiet, _, d = after(ts.Tissue(chain(N_CELLS), wander(noise_a=0.5), seed=1), 0.1).T
    assert_variance(a, 0.1 * 0.5**2)
    assert_variance(d, 0.1 * 3**2)
    assert not quiet.any()


@pytest.mark.parametrize("method", METHODS)
def test_an_ornstein_uhlenbeck_process_has_its_variance_and_memory(method):
    strengths = np.linspace(0.1, 2, N_CELLS)
    tissue = listening(
        chain(N_CELLS), 0, listener(decay=2, noise=strengths), method=method, dt=0.01
    )
    early, late = after(tissue, 2)[:, 0] / strengths, after(tissue, 0.5)[:, 0] / strengths
    assert_variance(late, 1 / (2 * 2))
    assert np.corrcoef(early, late)[0, 1] == pytest.approx(np.exp(-1), abs=SIGMAS / N_CELLS**0.5)


def test_the_default_method_has_the_right_variance_for_a_gene_faster_than_the_step():
    tissue = listening(chain(N_CELLS), 0, listener(decay=500, noise=1))
    assert_variance(after(tissue, 0.02), 1 / (2 * 500))


def test_halving_a_step_refines_the_same_brownian_path():
    def path(signal):
        return after(listening(chain(50), signal, listener(noise=1), dt=0.1), 1)

    forces_halving = ts.Pulse(0, start=0.5, stop=0.51)
    np.testing.assert_allclose(path(forces_halving), path(0), atol=1e-12)


def test_edits_between_steps_leave_the_noise_brownian():
    tissue, moves = listening(chain(N_CELLS), 0, listener(noise=1), dt=1, method="euler"), []
    for _ in range(5):
        moves.append(after(tissue, 0.4))
        tissue.expression = 0
        assert_variance(moves[-1], 0.4)
    assert_independent(*moves)


def test_cells_of_different_regulators_share_no_noise():
    regulators = [wander, listener(noise=1)] * 2000
    tissue = listening(chain(4000), 0, regulators, dt=1, method="euler")
    tissue.run(1)
    assert_independent(tissue.state["a"].to_numpy()[::2], tissue.state["c"].to_numpy()[1::2])
