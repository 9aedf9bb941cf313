"""The bursting regulator against exact laws, HARISSA, and itself at other steps.

A Kolmogorov-Smirnov test of n cells at the level 0.001 rejects above 1.95/√n. By the inequality of
Dvoretzky, Kiefer and Wolfowitz it has a power of 99% against a distribution that is off by
(1.95 + 1.63)/√n anywhere: 0.016 for the 50,000 cells used here. `has_law` shows that power each
time, by also rejecting a law that is 6% off in scale. Moments are held to 4 standard errors.
"""

import networkx as nx
import numpy as np
import pytest
from harissa import NetworkModel
from reference import reference
from scipy import integrate, stats
from scipy.special import expit

import tissue as ts

N = 50_000


def cells_of(network, duration, n=N, **options):
    cells = ts.Tissue(ts.lattice.chain(n), network, **{"seed": 1, **options})
    cells.run(duration, record=[])
    return cells


def unregulated(k, **options):
    return ts.Bursting({}, genes=["g"], min_frequency=k, max_frequency=k, **options)


def has_law(sample, law):
    assert stats.kstest(sample, law.cdf).pvalue > 1e-3
    assert stats.kstest(1.06 * sample, law.cdf).pvalue < 1e-3


def has_mean(sample, expected):
    assert abs(np.mean(sample) - expected) <= 4 * np.std(sample) / np.sqrt(len(sample)) + 1e-12


@pytest.mark.parametrize(("d0", "d1"), [(0.5, 0.1), (0.3, 0.3), (0.3, 0.3 + 1e-13), (0.2, 1.0)])
def test_an_unregulated_gene_has_the_gamma_law_and_the_protein_moments(d0, d1):
    k, k1, size = 0.45, 0.9, 30
    rates = {"mrna_decay": d0, "protein_decay": d1, "max_frequency": k1, "burst_size": size}
    cells = cells_of(ts.Bursting({}, genes=["g"], **rates), 150)  # σ(0) halves the rate
    has_law(cells.expression["g"], stats.gamma(k / d0, scale=size))
    has_mean(protein := cells.protein["g"], k / k1)
    has_mean((protein - k / k1) ** 2, (k / k1) * d0 * d1 / (k1 * (d0 + d1)))


@pytest.mark.parametrize("capture", [1, 0.2])
def test_counts_are_negative_binomial(capture):
    counts = cells_of(unregulated(0.4, mrna_decay=0.5, burst_size=20), 40).counts(capture=capture)

    def fit(size):
        law = stats.nbinom(0.8, 1 / (1 + capture * size))
        top = int(law.ppf(0.99))
        seen = np.bincount(counts["g"].clip(upper=top))
        return stats.chisquare(seen, N * np.append(law.pmf(range(top)), law.sf(top - 1))).pvalue

    assert fit(20) > 1e-3 > fit(21.2)


@pytest.mark.parametrize("time", [0.37, 3])
def test_the_rise_from_nothing(time):
    k, d0, size = 0.6, 0.4, 50
    mrna = cells_of(unregulated(k, mrna_decay=d0), time).expression["g"]
    has_mean(mrna == 0, np.exp(-k * time))
    has_mean(mrna, mean := k / d0 * size * (1 - np.exp(-d0 * time)))
    has_mean((mrna - mean) ** 2, k / d0 * size**2 * (1 - np.exp(-2 * d0 * time)))


@pytest.mark.parametrize(("k", "off"), [(0.8, 1.5), (0.25, 0.4), (1.0, 30)])
def test_a_two_state_promoter_has_the_beta_law(k, off):
    d0, size = 0.5, 40
    cells = cells_of(unregulated(k, mrna_decay=d0, off_rate=off, burst_size=size), 60)
    has_law(cells.expression["g"] * d0 / (off * size), stats.beta(k / d0, off / d0))
    has_mean(cells.state["promoter:g"], k / (k + off))


def test_a_changing_rate_is_followed_within_a_step():
    """The regulator's protein rises and falls without noise, so its target has an exact law."""
    rates = {"mrna_decay": 1.0, "protein_decay": 0.2, "translation": 0.05, "max_frequency": 1.5}
    for weight, basal in (6, -6), (-6, 3):
        network = ts.Bursting({("r", "g"): weight}, basal=basal, **rates).knock_out("r")
        mrna = cells_of(network, 7, initial={"r": 40}, dt=7).expression["g"]

        def rate(t, weight=weight, basal=basal):
            return 1.5 * expit(basal + weight * 2 * (np.exp(-0.2 * t) - np.exp(-t)) / 0.8)

        has_mean(mrna == 0, np.exp(-integrate.quad(rate, 0, 7)[0]))
        has_mean(mrna, 50 * integrate.quad(lambda t: rate(t) * np.exp(t - 7), 0, 7)[0])


def benchmark_network(name):
    """From Ventre, Herbach and others, doi:10.1371/journal.pcbi.1010962."""
    d0, basal, edges = {
        "FN4": (0.2, [-5] * 4, {10: "01 12 13 34 22 33", -10: "41"}),
        "CN5": (0.5, [-5, 4, 4, -5, -5], {10: "01 34 45", -10: "12 23 51"}),
        "BN8": (
            0.25,
            [-4] * 8,
            {10: "01 12 13 24 35 46 57 78", -10: "23 32 25 34 47 56 68", 5: "22 33"},
        ),
    }[name]
    model = NetworkModel(len(basal))
    model.d[0], model.d[1], model.basal[1:] = d0, d0 / 5, basal
    for weight, pairs in edges.items():
        for source, target in pairs.split():
            model.inter[int(source), int(target)] = weight
    return model


def semrau_network(folder):
    """CARDAMOM's rescaling, entry by entry."""
    basal, inter = (np.load(folder / f"cardamom/{x}.npy") for x in ("basal", "inter"))
    model, q = NetworkModel(len(basal) - 1), 2.5 / len(basal)
    model.a[:] = [np.load(folder / f"cardamom/{x}.npy") for x in ("kmin", "kmax", "bet")]
    model.d[:] = np.loadtxt(folder / "Rates/degradation_rates.txt").T
    model.basal[:] = 7 * q * basal
    for (i, j), weight in np.ndenumerate(inter):
        other = weight if i == 0 else weight / (1 - 0.6 * q)
        model.inter[i, j] = 7 * (weight + (1 - q) * basal[j] if i == j else other)
    return model


def by_harissa(model, times, n, **options):
    """Cells × times × (mRNA, then protein). Only its plain Python path can be seeded."""
    np.random.seed(0)
    runs = (model.simulate(times, **options) for _ in range(n))
    return np.array([np.hstack([run.m, run.p]) for run in runs])


def agree(ours, theirs):
    """Marginals, and every correlation between genes, at a level of 0.001 for each family."""
    ours, theirs = ours.astype(np.float32), theirs.astype(np.float32)  # ties, despite rounding
    if stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() < 1e-3 / ours.shape[1]:
        return False
    mrna = np.vstack([ours, theirs])[:, : ours.shape[1] // 2]
    ranks = stats.zscore(stats.rankdata(mrna, axis=0))
    i, j = np.triu_indices(ranks.shape[1], 1)
    products = np.split(ranks[:, i] * ranks[:, j], [len(ours)])
    return stats.ttest_ind(*products).pvalue.min() > 1e-3 / len(i)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["FN4", "CN5", "BN8"])
def test_benchmark_networks_agree_with_harissa(name):
    model = benchmark_network(name)
    network = ts.Bursting.from_harissa(model, burn_in=5)
    weaker = network.replace(weights={(u, v): 0.75 * x for u, v, x in network.edges.to_numpy()})
    theirs = by_harissa(model, [24, 60], 600, burnin=5)
    for place, time in enumerate([24, 60]):
        assert agree(cells_of(network, time, 6000).state.to_numpy(), theirs[:, place])
        assert not agree(cells_of(weaker, time, 6000).state.to_numpy(), theirs[:, place])


@pytest.mark.slow
def test_the_semrau_network_agrees_with_harissa():
    folder = reference("bursting/Semrau")
    start = ts.bursting.cardamom_cells(folder).mean()
    mrna, protein = np.pad(start.to_numpy().reshape(2, -1), ((0, 0), (1, 0)))
    theirs = by_harissa(semrau_network(folder), [96], 600, M0=mrna, P0=protein)[:, 0]
    for factor in 7, 5:
        ours = cells_of(ts.Bursting.from_cardamom(folder, factor=factor), 96, 3000, initial=start)
        assert agree(ours.state.to_numpy(), theirs) == (factor == 7)


def test_regulated_promoters_agree_with_a_fine_time_grid():
    rates = {"mrna_decay": 1.0, "protein_decay": 0.4, "max_frequency": 2.0, "off_rate": 3.0}
    network = ts.Bursting({("a", "b"): 8, ("b", "a"): -8}, basal={"a": 2, "b": -3}, **rates)
    random, dt = np.random.default_rng(0), 0.004
    mrna, protein, on = np.zeros((3, 4000, 2))
    for _ in range(2000):
        rate = np.where(on, 3, 2 * expit([2, -3] + protein @ [[0, 8], [-8, 0]]))
        on = np.where(random.random(on.shape) < rate * dt, 1 - on, on)
        mrna, protein = mrna + dt * (150 * on - mrna), protein + dt * (0.004 * mrna - 0.4 * protein)
    assert agree(cells_of(network, 8, 10_000).state.to_numpy()[:, :4], np.hstack([mrna, protein]))


@pytest.mark.parametrize("options", [{}, {"off_rate": 2.0}])
def test_the_law_of_uncoupled_cells_does_not_depend_on_the_step(options):
    network = ts.Bursting.from_harissa(benchmark_network("CN5"), **options)
    fine, *others = (
        cells_of(network, 40, 8000, dt=dt, seed=seed).state.to_numpy()[:, :10]
        for seed, dt in enumerate([0.1, None, 7, 1000])
    )
    assert all(agree(each, fine) for each in others)


def test_holding_signals_is_negligible_at_the_default_step():
    """Two cells that inhibit each other are also one cell of four genes, which is exact."""
    rates = {"mrna_half_life": 1, "protein_half_life": 6, "max_frequency": 3}
    edges = {("d1", "h2"): 16, ("d2", "h1"): 16, ("h1", "d1"): -16, ("h2", "d2"): -16}
    whole = ts.Bursting(edges, genes=["h1", "h2", "d1", "d2"], basal=[-5, -5, 4, 4], **rates)
    half = ts.Bursting({("s", "h"): 16, ("h", "d"): -16}, inputs=["s"], basal=[-5, 4], **rates)
    exact = cells_of(whole, 10, 20_000).protein[["h1", "d1"]].mean().to_numpy()
    pairs = ts.lattice.from_graph(nx.Graph((2 * k, 2 * k + 1) for k in range(10_000)))
    errors = {}
    for dt in None, 2:
        cells = ts.Tissue(pairs, half, signals={"s": ts.NeighborSum("protein:d")}, dt=dt, seed=2)
        cells.run(10)
        errors[dt] = np.abs(cells.protein.mean() - exact).max()
    assert errors[None] < 0.007 and errors[2] > 0.025


def test_the_ode_limit_follows_scipy():
    model = benchmark_network("CN5")

    def rates(_, protein):
        return model.d[1, 1:] * (expit(model.basal + [1, *protein] @ model.inter)[1:] - protein)

    exact = integrate.solve_ivp(rates, (0, 80), np.zeros(5), rtol=1e-11, atol=1e-13).y[:, -1]
    cell = ts.Tissue.single(ts.Bursting.from_harissa(model).ode())
    recording = cell.run(80)
    assert cell.protein.to_numpy()[0] == pytest.approx(exact, abs=1e-4)
    mrna = 100 * expit(model.basal + [1, *exact] @ model.inter)[1:]
    assert cell.expression.to_numpy()[0] == pytest.approx(mrna, abs=0.02)
    assert recording.expression().equals(cell.expression.copy())


@pytest.mark.parametrize("options", [{}, {"off_rate": 900}])
def test_many_small_bursts_approach_the_ode_limit(options):
    fast = {"mrna_decay": 20, "protein_decay": 0.1, "max_frequency": 300, **options}
    network = ts.Bursting({("stimulus", "a"): 8, ("a", "b"): -6}, basal=[-5, 3], **fast)
    limit = cells_of(network.ode(), 20, 1).protein.mean().to_numpy()
    assert cells_of(network, 20, 50).protein.mean().to_numpy() == pytest.approx(limit, abs=0.01)


def test_a_gene_that_cannot_burst_only_decays_and_leaves_the_others_alone():
    network = ts.Bursting({}, genes=["off", "g"], max_frequency={"off": 0}, translation=0.01)
    cells = cells_of(network, 200, initial={"off": 80})
    d0, d1 = np.log(2) / 9, np.log(2) / 46
    assert cells.expression["off"].to_numpy() == pytest.approx(80 * np.exp(-200 * d0))
    made = 0.8 * (np.exp(-200 * d1) - np.exp(-200 * d0)) / (d0 - d1)
    assert cells.protein["off"].to_numpy() == pytest.approx(made)
    has_law(cells.expression["g"], stats.gamma(1, scale=50))


@pytest.mark.parametrize("weight", [1e3, 1e12, 1e90])
def test_huge_logits_saturate(weight):
    edges = {("stimulus", "on"): weight, ("on", "off"): -weight, ("on", "next"): weight}
    cells = cells_of(ts.Bursting(edges, mrna_decay=1), 40, initial={"protein:on": 1})
    has_law(cells.expression["on"], stats.gamma(2, scale=50))
    has_law(cells.expression["next"], stats.gamma(2, scale=50))
    assert not cells.expression["off"].any()


def test_the_lowest_rate_may_be_above_the_highest():
    rates = {"min_frequency": 2.0, "max_frequency": 0.5, "mrna_decay": 1}
    network = ts.Bursting({("r", "g"): 1.5}, basal=-0.5, protein_decay=1e-9, **rates)
    cells = cells_of(network.knock_out("r"), 20, initial={"protein:r": 1})
    has_law(cells.expression["g"], stats.gamma(2 - 1.5 * expit(1), scale=50))


@pytest.mark.parametrize("n_genes", [7, 9, 65, 600])
def test_each_of_many_genes_bursts_at_its_own_rate(n_genes):
    rates = np.random.default_rng(n_genes).choice([0, 0.1, 1, 3], n_genes)
    names = [f"g{k}" for k in range(n_genes)]
    network = ts.Bursting({}, genes=names, min_frequency=rates, max_frequency=rates, mrna_decay=1)
    means = cells_of(network, 12, 1000).expression.mean().to_numpy()
    assert (np.abs(means - 50 * rates) <= 4.5 * 50 * np.sqrt(rates / 1000)).all()


def test_the_ode_limit_has_the_burn_in_too():
    network = ts.Bursting({("stimulus", "g"): 9}, protein_decay=0.1, burn_in=10)
    protein = ts.Tissue.single(network.ode()).protein.at[0, "g"]
    assert protein == pytest.approx(0.5 * (1 - np.exp(-1)))
