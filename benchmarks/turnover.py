"""What division and death cost: turnover on a fixed sheet, and the growth of a free one.

python benchmarks/turnover.py [--side 316] [--cells 100000] [--repeats 5]
"""

import argparse
import time

import numpy as np
from problems import PROBLEMS

import tissue as ts
from tissue.scenario import load


def seconds(tissue, duration):
    start = time.perf_counter()
    tissue.run(duration, record=[], progress=False)
    return time.perf_counter() - start


def collier(lattice, **options):
    rule, signals = PROBLEMS["collier"].regulator, PROBLEMS["collier"].signals
    levels = np.random.default_rng(0).random((len(lattice), 2))
    return ts.Tissue(lattice, rule, signals=signals, initial=levels, seed=0, **options)


def turnover(name, build, repeats):
    """1% of the cells die in a unit of time, and neighbours fill each site in about one."""
    static, living = build(), build()
    living.events.die(0.01)
    living.events.divide(0.2)
    times = [[seconds(each, 30) for each in (static, living)] for _ in range(repeats + 1)]
    plain, busy = np.min(times[1:], axis=0)
    print(f"| {name} | {plain:.2f} | {busy:.2f} | {busy / plain:.2f}× |", flush=True)


def growth(n_cells):
    colony = collier(ts.lattice.free_sheet(1))
    colony.events.divide(0.1)
    spent = steps = 0
    for goal in (n_cells // 100, n_cells // 10, n_cells):
        while len(colony) < goal:
            steps += len(colony) / colony.dt
            spent += seconds(colony, 1)
        row = f"{len(colony):,} | {spent:.1f} | {steps:.2g} | {spent / steps * 1e6:.1f}"
        print(f"| {row} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=316)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    lattice = ts.lattice.hexagonal(options.side, options.side, periodic=True)
    models = {
        "airway": lambda: load("airway")(size=options.side).tissue,
        "Collier, default method": lambda: collier(lattice),
        "Collier, Euler at 0.02": lambda: collier(lattice, dt=0.02, method="euler"),
    }
    print("| Model | Static, s | With turnover, s | Ratio |\n|---|---|---|---|")
    for name, build in models.items():
        turnover(name, build, options.repeats)
    print("\n| Grown from 1 cell to | Seconds | Cell-steps | µs each |\n|---|---|---|---|")
    growth(options.cells)


if __name__ == "__main__":
    main()
