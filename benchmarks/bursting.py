"""The bursting network beside HARISSA with numba, for 96 h, warm and on one core.

    python benchmarks/bursting.py [--semrau FOLDER] [--cells 2000] [--repeats 3]

FOLDER is CARDAMOM's Semrau project. Without it, the two rows that need it are left out.
"""

import argparse
from pathlib import Path

import networkx as nx
import numba
import numpy as np
from harissa import NetworkModel
from timing import best

import tissue as ts

HOURS = 96


def tree(n_genes):
    """A uniformly random tree of activations, with the stimulus at its root."""
    names = ["stimulus", *(f"g{k}" for k in range(n_genes))]
    branches = nx.bfs_edges(nx.random_labeled_tree(n_genes + 1, seed=0), 0)
    edges = {(names[mother], names[daughter]): 10 for mother, daughter in branches}
    return ts.Bursting(edges, genes=names[1:], basal=-5, mrna_decay=0.25, protein_decay=0.05)


def as_harissa(network):
    model, table = NetworkModel(len(network.genes)), network.kinetics
    frequencies = table[["min_frequency", "max_frequency"]].div(table["mrna_decay"], axis=0)
    model.a[:, 1:] = [*frequencies.to_numpy().T, 1 / table["burst_size"]]
    model.d[:, 1:], model.basal[1:] = table[["mrna_decay", "protein_decay"]].T, table["basal"]
    places = {name: place for place, name in enumerate(["stimulus", *network.genes])}
    for source, target, weight in network.edges.itertuples(index=False):
        model.inter[places[source], places[target]] = weight
    return model


def ours(network, starts, repeats, threads=1, stimulus=1.0):
    """Seconds per cell, with the set-up, and the mean mRNA at the end."""
    numba.set_num_threads(threads)
    ends = []

    def run():
        options = {"initial": starts, "signals": {"stimulus": stimulus}, "seed": 0}
        cells = ts.Tissue(ts.lattice.chain(len(starts)), network, **options)
        ends.append(cells.run(HOURS, progress=False).values[-1, :, : len(network.genes)])

    return best(repeats + 1, run)[0] / len(starts), ends[-1]


def compare(name, network, starts, repeats):
    model, ends = as_harissa(network), []
    sample = np.pad(starts[:150].reshape(150, 2, -1), ((0, 0), (0, 0), (1, 0)))

    def run():
        ends[:] = [model.simulate(HOURS, M0=m, P0=p, use_numba=True).m[0] for m, p in sample]

    theirs = best(repeats + 1, run)[0] / len(sample)
    one, levels = ours(network, starts, repeats)
    two, _ = ours(network, starts, repeats, threads=min(2, numba.config.NUMBA_NUM_THREADS))
    totals = np.sum(ends, axis=1)
    assert abs(levels.sum(axis=1).mean() - totals.mean()) < 5 * totals.std() / np.sqrt(len(totals))
    row = f"{one * 1e6:.0f} | {theirs * 1e6:,.0f} | {theirs / one:.0f}× | {one / two:.2f}×"
    print(f"| {name} | {row} |", flush=True)


def fully_on(n_genes, n_cells):
    return np.tile(np.repeat([100.0, 1.0], n_genes), (n_cells, 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--semrau", type=Path, default=Path("../shared/reference/bursting/Semrau"))
    parser.add_argument("--cells", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(
        "| Network | tissue, µs per cell | HARISSA | Ratio | Two threads |\n|---|---|---|---|---|"
    )
    if options.semrau.is_dir():
        real = ts.bursting.cardamom_cells(options.semrau)
        starts = real.sample(options.cells, replace=True, random_state=0).to_numpy()
        for rescaling in {}, {"factor": 10, "threshold": 4}:
            network = ts.Bursting.from_cardamom(options.semrau, **rescaling)
            compare(f"Semrau, {len(network.edges):,} edges", network, starts, options.repeats)
    on = fully_on(100, options.cells)
    compare("tree of 100 genes, quiet at first", tree(100), 0 * on, options.repeats)
    compare("the same, fully on", tree(100), on, options.repeats)

    print("\n| Genes in a tree that is fully on | ns per burst |\n|---|---|")
    for n_genes in (100, 1000, 10_000):
        network, starts = tree(n_genes), fully_on(n_genes, 200_000 // n_genes)
        seconds, levels = ours(network, starts, options.repeats)
        bursts = HOURS * levels.mean(axis=0).sum() * 0.25 / 50  # as many as keep up that much mRNA
        print(f"| {n_genes:,} | {seconds / bursts * 1e9:.0f} |", flush=True)


if __name__ == "__main__":
    main()
