"""The accuracy and calibration of `classify`, on experiments of a family it was not trained on.

python benchmarks/classifier.py [--cases 600] [--seed 0] [--basis FILE ...] [--genes 2000]

Training uses linear ramps and imitates measurement on the coordinates. Here signals are S-shaped or
saturate, times are spread over the whole run without regard to when cells move, and each gene is
measured by `snapshots`. From each FILE, three types and so many genes are drawn at random.
"""

import argparse
import math

import numpy as np
import pandas as pd

import tissue as ts

CLASSES = ("double_cusp", "heteroclinic_flip", "triple_cusp")
MEASUREMENTS = {
    "mild noise": {"dropout": 0.2, "noise": 0.5},
    "the paper's noise": {},
    "1,000 counts": {"depth": 1000},
    "5,000 counts": {"depth": 5000},
}


def switch(random, before, after, middle, width):
    if random.random() < 0.5:
        return ts.Schedule(
            lambda t: before + (after - before) / (1 + math.exp(6 * (middle - t) / width))
        )
    start = middle - width / 4
    return ts.Schedule(
        lambda t: after + (before - after) * math.exp(-3 * max(t - start, 0) / width)
    )


def signals(random, decision):
    """k, f and a duration."""
    middle, width = random.uniform(3, 7), random.uniform(1, 4)
    if decision == "double_cusp":
        k, height, decided = 0.15, random.uniform(0.11, 0.3), middle
    elif decision == "heteroclinic_flip":
        k = switch(random, 0.5, random.uniform(1.9, 2.4), middle, width)
        height, decided = random.uniform(0.3, 0.6), middle + width * random.uniform(0.5, 1)
    else:
        k = switch(random, 0, random.uniform(0.3, 0.4), middle, width)
        height, decided = random.uniform(0.25, 0.5), middle + width + random.uniform(4, 12)
    return k, switch(random, 0, height, decided, width), decided + width + 6


def random_basis(random, files, n_genes):
    if files and random.random() < 0.5:
        table = files[random.integers(len(files))]
        chosen = table.sample(3, axis=1, random_state=random)
        return "measured", chosen.sample(min(n_genes, len(table)), random_state=random)
    size = int(random.choice([500, n_genes]))
    return f"synthetic, {size} genes", ts.synthetic_basis(
        ["P", "A", "B"], n_genes=size, seed=int(random.integers(1000))
    )


def case(random, decision, files, n_genes):
    k, f, duration = signals(random, decision)
    source, basis = random_basis(random, files, n_genes)
    design = {
        "basis": source,
        "measurement": random.choice(list(MEASUREMENTS)),
        "metric": random.choice(["identity", "correlation"], p=[0.9, 0.1]),
        "times": int(random.choice([5, 8, 12, 20])),
        "cells a time": int(random.choice([25, 60, 150])),
        "lag": int(random.choice([0, 2, 6])),
        "fates reached": int(random.choice([1, 2])),
    }
    progenitor, *fates = basis.columns
    options = {"metric": design["metric"], "noise": random.choice([0.005, 0.01, 0.03])}
    landscape = ts.Landscape(basis, decision, progenitor=progenitor, fates=fates, **options)
    sides = random.choice([-1, 1], design["cells a time"] if design["fates reached"] > 1 else 1)
    data = ts.landscape.snapshots(
        landscape,
        np.linspace(0, duration + design["lag"], design["times"]),
        n_cells=design["cells a time"],
        lag=design["lag"],
        signals={"k": k, "f": f * ts.PerCell(np.resize(sides, design["cells a time"]))},
        seed=int(random.integers(2**40)),
        method="euler",
        dt=0.02 if design["metric"] == "identity" else 0.005,  # the default, and the paper's
        **MEASUREMENTS[design["measurement"]],
    )
    verdict = ts.landscape.classify(data)
    shuffled = ts.landscape.classify(data, random.permutation(data.obs["time"]))
    settled = data.obsm["X_fate_true"].max(axis=1) > 0.95
    return design | {
        "class": decision,
        "cells in transit": np.sum(data.obsm["X_fate_true"].max(axis=1) < 0.85) >= 10,
        "right": verdict.decision == decision,
        "cannot tell": verdict.decision is None,
        "wrong": verdict.decision not in (decision, None),
        "likeliest is right": verdict.probabilities.idxmax() == decision,
        "probability": verdict.probabilities.max(),
        "times shuffled": shuffled.decision is None,
        "endpoints only": ts.landscape.classify(data[settled]).decision is None,
    }


def report(results):
    outcomes = ["right", "cannot tell", "wrong"]
    print(len(results), "cases", results[outcomes].mean().round(3).to_dict())
    print(
        f"right among the answers: {results['right'].sum() / (~results['cannot tell']).sum():.3f}"
    )
    for column in results.columns[: results.columns.get_loc("right")]:
        groups = results.groupby(column)
        print(groups[outcomes].mean().round(3).assign(cases=groups.size()), end="\n\n")
    bins = results.groupby(
        pd.cut(results["probability"], [0.3, 0.5, 0.7, 0.9, 0.99, 1.001]), observed=True
    )
    table = bins[["probability", "likeliest is right"]].mean()
    print(table.round(3).assign(cases=bins.size()))
    gaps = (table["probability"] - table["likeliest is right"]).abs()
    print(f"expected calibration error: {np.average(gaps, weights=bins.size()):.3f}")
    print("cannot tell:", results[["times shuffled", "endpoints only"]].mean().round(3).to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--basis", nargs="*", default=[], type=ts.read_basis)
    parser.add_argument("--genes", type=int, default=2000)
    given = parser.parse_args()
    rows = [
        case(np.random.default_rng([given.seed, n]), CLASSES[n % 3], given.basis, given.genes)
        for n in range(given.cases)
    ]
    report(pd.DataFrame(rows))
