"""The error of holding signals over a step, in the sheet of the scenario `bursty_notch`.

    python benchmarks/holding.py [--size 400]

The exact answer comes from the same torus written as one cell, whose network has every cell's
genes and an edge for each contact, so that no signal is held.
"""

import argparse

import numpy as np

import tissue as ts
from tissue.scenario import load

HOURS, EVERY, SIDE = 100, 2, 20
PROTEINS = ["protein:Hes", "protein:Delta"]


def as_one_network(network, lattice):
    ligand, repression = network.edges["weight"]
    weights = {(f"Hes{k}", f"Delta{k}"): repression for k in lattice.nodes}
    contacts = lattice.graph.to_directed().edges
    weights |= {(f"Delta{u}", f"Hes{v}"): ligand for u, v in contacts}
    genes = [f"{gene}{k}" for gene in network.genes for k in lattice.nodes]
    rates = {name: np.repeat(x.to_numpy(), len(lattice)) for name, x in network.kinetics.items()}
    return ts.Bursting(weights, genes=genes, **rates)


def course(tissue, names):
    """Time × protein: the mean and the spread over cells; and the final share of senders."""
    means, spreads = [], []
    for _ in range(HOURS // EVERY):
        tissue.run(EVERY, record=[], progress=False)
        levels = tissue.expression_of(names).to_numpy().reshape(len(tissue), 2, -1)
        means.append(levels.mean(axis=(0, 2)))
        spreads.append(levels.std(axis=(0, 2)))
    return np.array(means), np.array(spreads), np.mean(levels[:, 1] > levels[:, 0] + 0.25)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=400)
    size, scenario = parser.parse_args().size, load("bursty_notch")
    small = scenario(size=SIDE).tissue
    whole = as_one_network(small.cells[0].regulator, small.lattice)
    names = [f"protein:{gene}" for gene in whole.genes]
    tori = ts.lattice.chain((size // SIDE) ** 2)
    exact = course(ts.Tissue(tori, whole, seed=1), names)

    print("| Step, hours | Mean protein | Its spread | Share of senders |\n|---|---|---|---|")
    rows = {
        f"{dt:g}" + " (default)" * (dt == small.dt): (scenario(size=size, dt=dt).tissue, PROTEINS)
        for dt in (2, 1, 0.5, small.dt)
    }
    rows["exact, with another seed"] = ts.Tissue(tori, whole, seed=2), names
    for label, arguments in rows.items():
        errors = (np.abs(x - y).max() for x, y in zip(course(*arguments), exact, strict=True))
        print(f"| {label} | {' | '.join(f'{error:.4f}' for error in errors)} |", flush=True)


if __name__ == "__main__":
    main()
