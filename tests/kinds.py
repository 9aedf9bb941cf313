"""A small recording of each kind of tissue, for the tests of exports."""

import dataclasses
from functools import cache

import networkx as nx
import numpy as np
from models import collier, collier_tissue, landscape

import tissue as ts

HOSTILE = ("</script><img src=x onerror=alert(1)>", "<!--<script>", '$title & "é" \\', "__proto__")


def noise(lattice, n_frames=4, variables=("a", "b"), fates=("uncommitted", "one", "two")):
    random, shape = np.random.default_rng(0), (n_frames, len(lattice))
    values = random.normal(5, 3, (*shape, len(variables)))
    codes = random.integers(0, len(fates), shape, dtype=np.int16)
    times, ids = np.arange(n_frames) / 2, np.arange(len(lattice)) + 100
    return ts.Recording(times, variables, values, fates, codes, lattice, ids, (), {"seed": 0})


def labels():
    """Cell 3 has a hole, which cell 4 fills, and cell 1 is in two pieces."""
    image = np.ones((40, 60), dtype=int)
    image[:, 12:24], image[:, 24:], image[14:26, 28:36], image[:8, 52:] = 2, 3, 4, 1
    return ts.lattice.from_labels(image)


def wounded(lattice):
    tissue = collier_tissue(lattice)
    tissue.events.at(0.5, lambda tissue: tissue.select(count=len(lattice) // 2).ablate())
    tissue.events.divide(0.5)
    return tissue.run(1.5, every=0.5)


def growing():
    tissue = collier_tissue(ts.lattice.free_sheet(5))
    tissue.events.divide(0.8, every=0.5)
    tissue.events.die(0.1, every=0.5)
    return tissue.run(2.5, every=0.5)


def extinct():
    tissue = collier_tissue(ts.lattice.free_sheet(3))
    tissue.events.at(1, lambda tissue: tissue.select(count=3).ablate())
    return tissue.run(1, every=0.5)


def mixed(edit=lambda tissue: None):
    """Landscape cells, whose genes follow from their coordinates, and cells of a rule."""
    signals = {"k": 0.3, "f": 0.1, "ligand": ts.NeighborMean("delta")}
    regulators = [landscape()] * 8 + [collier] * 4
    tissue = ts.Tissue(ts.lattice.hexagonal(3, 4), regulators, signals=signals, seed=1)
    edit(tissue)
    return tissue.run(3, every=1)


def hostile():
    lattice = dataclasses.replace(ts.lattice.square(2, 2), nodes=HOSTILE)
    return noise(lattice, variables=(*HOSTILE, "id"), fates=("uncommitted", *HOSTILE))


MAKERS = {
    "torus": lambda: noise(ts.lattice.hexagonal(4, 6, periodic=True)),
    "square": lambda: noise(ts.lattice.square(3, 5)),
    "chain": lambda: noise(ts.lattice.chain(9)),
    "directed": lambda: noise(ts.lattice.from_graph(nx.cycle_graph("abcde", nx.DiGraph))),
    "labels": lambda: noise(labels()),
    "points": lambda: noise(ts.lattice.from_points(np.random.default_rng(1).random((12, 2)))),
    "solid": lambda: wounded(ts.lattice.cubic(3, 3, 3)),
    "tube": lambda: noise(ts.lattice.hexagonal(6, 6, periodic="tube")),
    "one cell": lambda: noise(ts.lattice.chain(1)),
    "mixed": mixed,
    "wounded": lambda: wounded(ts.lattice.hexagonal(4, 5)),
    "growing": growing,
}


@cache
def recorded(kind):
    return MAKERS[kind]()
