"""Network inference: its accuracy on CARDAMOM's benchmark, and its speed beside CARDAMOM.

python benchmarks/inference.py [accuracy] [fits] [speed] [large] [--reference FOLDER]

The data are those of github.com/eliasventre/cardamom, and are not part of this project.
"""

import argparse
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best

import tissue as ts

MRNA_DECAY = {"FN4": 0.2, "CN5": 0.5, "FN8": 0.4, "BN8": 0.25}  # trees 1; protein is 5 times slower
REPLICATES = dict.fromkeys([*MRNA_DECAY, "Trees10", "Trees20", "Trees50"], range(1, 6))
REPLICATES |= {"Trees10": range(2, 6), "Trees100": (1, 2)}  # the first truth of Trees10 is wrong


def replicate(folder, name, number):
    """Counts with their times, the true rates, and the true edges as (stimulus, genes) × genes."""
    panel = np.loadtxt(folder / f"benchmark/{name}/Data/data_{number}.txt.gz")[:, 1:]
    genes = [f"g{k}" for k in range(1, len(panel) - 1)]
    d0 = MRNA_DECAY.get(name, 1.0)
    return (
        pd.DataFrame(panel[2:].T, columns=genes).assign(time=panel[0]),
        pd.DataFrame({"mrna_decay": d0, "protein_decay": d0 / 5}, genes),
        pd.DataFrame(
            np.load(folder / f"benchmark/{name}/True/inter_{number}.npy")[:, 1:] != 0,
            ["stimulus", *genes],
            genes,
        ),
    )


def average_precision(edges, truth):
    from sklearn.metrics import average_precision_score

    weights = edges.pivot(index="source", columns="target", values="weight").reindex_like(truth)
    pairs = ~np.eye(*truth.shape, -1, dtype=bool)
    return average_precision_score(
        truth.to_numpy()[pairs], weights.fillna(0).abs().to_numpy()[pairs]
    )


def accuracy(folder, seed):
    def row(name, number):
        counts, rates, truth = replicate(folder, name, number)
        scattered = rates * 4 ** np.random.default_rng(number).uniform(-1, 1, rates.shape)
        cases = {"rates": rates, "none": None, "x4": rates * 4, "/4": rates / 4, "mixed": scattered}
        found = {"quick": ts.inference.rank_edges(counts, rates=rates)}
        for case, given in cases.items():
            found[case] = ts.infer(
                counts, rates=given, resamples=0, seed=seed, progress=False
            ).edges
        return {case: average_precision(edges, truth) for case, edges in found.items()}

    with ThreadPoolExecutor(2) as pool:
        for name, numbers in REPLICATES.items():
            rows = pd.DataFrame(pool.map(row, [name] * len(numbers), numbers))
            print(f"{name:9}", *(f"{case} {x:.3f} " for case, x in rows.mean().items()), flush=True)


def distance(network, cells, seed):
    """Wasserstein's, on raw counts: the mean over genes and the times after the first."""
    from scipy.stats import wasserstein_distance

    found = []
    for hours, real in list(cells.groupby("time"))[1:]:
        tissue = ts.Tissue(ts.lattice.chain(len(real)), network, seed=seed + int(hours))
        tissue.run(hours, record=[])
        found += [wasserstein_distance(x, real[gene]) for gene, x in tissue.counts().items()]
    return np.mean(found)


def fits(folder, seed):
    counts = ts.read_counts(folder / "Semrau")
    cells, rates = (
        counts.table().assign(time=counts.cells["time"]),
        folder / "Semrau/Rates/degradation_rates.txt",
    )
    options = {"rates": rates, "resamples": 0, "progress": False}
    own, held = [], []
    for k in range(seed, seed + 4):
        own.append(distance(ts.infer(cells, seed=k, **options), cells, k))
        half = cells.groupby("time").sample(frac=0.5, random_state=k)
        held.append(distance(ts.infer(half, seed=k, **options), cells.drop(half.index), k))
    print(f"Semrau: distance {np.round(own, 3)}; fitted to half, on the other {np.round(held, 3)}")
    samples = {"Semrau": (cells, rates, None)}
    samples |= {name: replicate(folder, name, 4) for name in ("FN8", "BN8", "Trees10", "Trees20")}
    for name, (table, given, truth) in samples.items():
        shuffled = table.assign(time=np.random.default_rng(seed).permutation(table["time"]))
        found, null = (
            ts.infer(x, rates=given, seed=seed, progress=False).edges.query(
                "stable and source != target"
            )
            for x in (table, shuffled)
        )
        pairs = list(zip(found["source"], found["target"], strict=True))
        true = "" if truth is None else f", {truth.stack()[pairs].sum()} of them true"
        print(
            f"{name}: {len(found)} stable edges{true}; with shuffled times {len(null)}", flush=True
        )


def speed(folder, seed):
    from cardamom import NetworkModel

    semrau = ts.read_counts(folder / "Semrau")
    problems = {
        "Semrau": (
            semrau.table().assign(time=semrau.cells["time"]),
            folder / "Semrau/Rates/degradation_rates.txt",
        ),
        "Trees100": replicate(folder, "Trees100", 1)[:2],
    }
    for name, (cells, rates) in problems.items():
        array = np.roll(cells.to_numpy(dtype=int), 1, axis=1)
        theirs, quick, full = best(
            3,
            lambda: NetworkModel(array.shape[1] - 1).fit(array.copy(), verb=False),  # noqa: B023
            lambda: ts.inference.rank_edges(cells, rates=rates),  # noqa: B023
            lambda: ts.infer(cells, rates=rates, resamples=0, seed=seed, progress=False),  # noqa: B023
        )
        print(
            f"{name}: CARDAMOM {theirs:.1f} s; quick {quick:.2f} s, {theirs / quick:.0f}x; "
            f"one fit {full:.2f} s, {theirs / full:.1f}x"
        )


def large(_, seed):
    random, genes = np.random.default_rng(seed), [f"g{k}" for k in range(200)]
    parents = [random.choice(["stimulus", *genes[: k // 2]]) for k in range(len(genes))]
    rates = {"mrna_decay": 1.0, "protein_decay": 0.2}
    network = ts.Bursting(
        dict.fromkeys(zip(parents, genes, strict=True), 10), genes=genes, basal=-5, **rates
    )
    for n_cells in 200, 2000:
        data = ts.bursting.snapshots(network, np.linspace(0, 36, 10), n_cells=n_cells, seed=seed)
        start = time.perf_counter()
        edges = ts.infer(data, rates=rates, resamples=0, seed=seed, progress=False).edges
        seconds, peak = (
            time.perf_counter() - start,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
        print(
            f"200 genes × {len(data):,} cells: {seconds:.0f} s, {peak / 1e3:.0f} MB, "
            f"average precision {average_precision(edges, network.weights != 0):.2f}"
        )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (large, accuracy, fits, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument(
        "--reference", type=Path, default=Path(__file__).parents[2] / "shared/reference/bursting"
    )
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.reference, arguments.seed)
