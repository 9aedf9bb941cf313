"""The associative network beside its dense N × N step, in NumPy with BLAS and in jitted JAX.

    python benchmarks/agrn.py [--repeats 5]

All use float64 and dt = 0.1, on all cores. The peers update all entries at once, which is what
lets them use a matrix product. Compiling and set-up are left out.
"""

import argparse

import jax
import jax.numpy as jnp
import numpy as np
from timing import best

import tissue as ts
from tissue.scenario import load

jax.config.update("jax_enable_x64", True)


def dense_step(xp, inputs, p):
    return p + 0.1 * ((1 + xp.tanh(50 * (inputs + 0.05))) / 2 - 0.2 * p)


def report(job, ours, **peers):
    for name, theirs in peers.items():
        print(f"| {job} | {ours:.3g} | {name} | {theirs:.3g} | {theirs / ours:.1f}× |", flush=True)


def embryo(repeats, redrawn):
    lineage = ts.agrn.random_lineage(redrawn=redrawn)
    agrn = ts.AGRN(lineage).toward(lineage.leaves[-1])
    matrix, start = np.ascontiguousarray(agrn.matrix()), agrn.initial_state()[: len(agrn.variables)]
    cells = [ts.Tissue.single(agrn) for _ in range(repeats)]

    def dense():  # its cost does not depend on the state, so a tenth of the steps will do
        p = start
        for _ in range(300):
            p = dense_step(np, matrix @ p, p)

    ours, theirs = best(repeats, lambda: cells.pop().run(300), dense)
    job = f"embryo, {redrawn:.0%} of genes redrawn, 1 cell, 3,000 steps"
    report(job, ours, NumPy=10 * theirs)


def sheet(repeats, side):
    """Each trigger fires once the cell's neighbours have been in its source stage for a while."""
    agrn = ts.AGRN(load("hematopoiesis")().tissue.cells[0].regulator.lineage)
    lattice, n_steps = ts.lattice.hexagonal(side, side, periodic=True), 1500
    rows = [row for row in agrn.lineage.transitions if row.trigger]
    gain = np.random.default_rng(0).uniform(0.1, 0.3, len(lattice))
    signals = {row.trigger: gain * ts.NeighborMean(row.source) for row in rows}
    tissues = [ts.Tissue(lattice, agrn, signals=signals) for _ in range(repeats)]

    # The peers get a simpler gate: a pulse of 10 when a cell in the source stage hears enough.
    matrix, size = np.ascontiguousarray(agrn.matrix()), len(agrn.variables)
    sources = np.array([agrn.rows[row.source] for row in rows])
    start = np.repeat(agrn.initial_state()[:size, None], len(lattice), axis=1)
    means, first = lattice.adjacency() / 6, size - len(rows)

    def fired(xp, p, heard):
        due = (gain * heard >= 0.5) & (p[sources] > 4) & (p[first:] < 0.01)
        return xp.where(due, 10.0, p[first:])

    def with_numpy():
        p = start.copy()
        for _ in range(n_steps // 10):
            p = dense_step(np, matrix @ p, p)
            p[first:] = fired(np, p, (means @ p[sources].T).T)

    def in_jax(columns):
        def advance(_, p):
            p = dense_step(jnp, matrix[:, columns] @ p[columns], p)
            levels = p[sources].reshape(-1, side, side)
            shifts = (0, 1), (0, -1), (1, 0), (-1, 0), (1, -1), (-1, 1)
            heard = sum(jnp.roll(levels, shift, (1, 2)) for shift in shifts) / 6
            return p.at[first:].set(fired(jnp, p, heard.reshape(len(rows), -1)))

        loop = jax.jit(lambda p: jax.lax.fori_loop(0, n_steps, advance, p))
        return lambda: loop(start).block_until_ready()

    ours, plain, *jitted = best(
        repeats,
        lambda: tissues.pop().run(n_steps / 10, progress=False),
        with_numpy,
        in_jax(slice(None)),
        in_jax(agrn.wiring.regulators),
    )
    job = f"hematopoiesis, {len(lattice):,} coupled cells, 1,500 steps"
    report(job, ours, NumPy=10 * plain, JAX=min(jitted))


def robustness(repeats):
    agrn = load("hematopoiesis")().tissue.cells[0].regulator
    matrix, start = np.ascontiguousarray(agrn.matrix()), agrn.initial_state()[: len(agrn.variables)]
    random = np.random.default_rng(0)

    def dense():  # without timers or a judgement of the path, and for a hundredth of the repeats
        for _ in range(100):
            factors = np.maximum(random.normal(1, 1, matrix.shape), 0)
            own, p = np.where(random.random(matrix.shape) < 0.01, factors, 1) * matrix, start
            for _ in range(1500):
                p = dense_step(np, own @ p, p)

    options = {"sigma": [1], "repeats": 10_000, "duration": 150}
    ours, theirs = best(repeats, lambda: ts.agrn.robustness(agrn, **options), dense)
    report("10,000 perturbed matrices, 1,500 steps", ours, NumPy=100 * theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--sides", type=int, nargs="+", default=[100, 316])
    options = parser.parse_args()
    print("| Job | tissue, s | Peer | Peer, s | Ratio |\n|---|---|---|---|---|")
    for redrawn in (0.2, 1):
        embryo(options.repeats, redrawn)
    for side in options.sides:
        sheet(options.repeats, side)
    robustness(options.repeats)


if __name__ == "__main__":
    main()
