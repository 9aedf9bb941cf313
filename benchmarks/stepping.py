"""Millions of cell-steps per second through `Tissue.run`, beside JAX, NumPy and Mesa.

    python benchmarks/stepping.py [--problems airway collier] [--sides 100 1000] [--repeats 5]

All use float64 and Euler's method with the same step, on all cores that they can use. Compiling
and set-up are left out. The sides take turns, and each time is the best of the repeats.
"""

import argparse
import time

import numpy as np
import peers
from problems import DT, PROBLEMS, delaunay_lattice

import tissue as ts


def seconds(run, n_steps):
    time.sleep(0.02)  # until the other side's threads have stopped spinning
    start = time.perf_counter()
    run(n_steps)
    return time.perf_counter() - start


def require_agreement(problem, lattice, peer, n_steps):
    """Early paths must be the same. Later, rounding picks the pattern, but not its statistics."""
    for steps in (100, n_steps):
        tissue = problem.tissue(lattice)
        tissue.run(steps * DT, progress=False)
        ours, theirs = tissue.state.to_numpy()[peer.order], np.transpose(peer(steps))
        np.testing.assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.05, atol=1e-6)
        if steps == 100 and not problem.noise:
            np.testing.assert_allclose(ours, theirs, atol=1e-9)


def measure(problem, side, repeats, slow_peers):
    n_cells = side**2
    n_steps = 1500 if n_cells <= 10**5 else 500
    if problem.delaunay:
        lattice = delaunay_lattice(n_cells)
    else:
        lattice = ts.lattice.hexagonal(side, side, periodic=True)
    forms = peers.jax_forms(problem, lattice)
    require_agreement(problem, lattice, next(iter(forms.values())), n_steps)
    trials = {
        name: min(seconds(run, n_steps // 10) for _ in range(3)) for name, run in forms.items()
    }
    form = min(trials, key=trials.get)

    def ours():
        tissue = problem.tissue(lattice)
        return seconds(lambda n: tissue.run(n * DT, progress=False), n_steps)

    times = np.min([(ours(), seconds(forms[form], n_steps)) for _ in range(repeats)], axis=0)
    tissue_rate, jax_rate = n_cells * n_steps / times / 1e6
    row = [problem.name, f"{n_cells:,}", f"{tissue_rate:,.0f}", f"{jax_rate:,.0f} ({form})"]
    row.append(f"{tissue_rate / jax_rate:.1f}×")
    for make, work in ((peers.with_numpy, 10**7), (peers.with_mesa, 10**5)) if slow_peers else ():
        if work < n_cells:
            row.append("")
            continue
        run = make(problem, lattice)
        rate = work / min(seconds(run, work // n_cells) for _ in range(2)) / 1e6
        row.append(f"{rate:.{0 if rate > 10 else 2}f}")
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--sides", nargs="+", type=int, default=[100, 1000])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only-jax", action="store_true", help="leave out NumPy and Mesa")
    options = parser.parse_args()
    print("| Model | Cells | tissue | JAX (fastest form) | Ratio | NumPy | Mesa |")
    print("|---|---|---|---|---|---|---|")
    for name in options.problems:
        for side in options.sides:
            row = measure(PROBLEMS[name], side, options.repeats, not options.only_jax)
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
