"""What a sweep costs beyond its runs, how it scales with cores, and how much memory it takes.

python benchmarks/sweeps.py [overhead] [scaling] [memory] [compiling]

The peer is a joblib loop over the same scenario and summary, which writes one CSV file at the end.
Both sides are timed on workers that have started already, and starting is timed apart.
"""

import os
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import joblib
import numba
import pandas as pd
import psutil
from timing import best

import tissue as ts
from tissue import results
from tissue.scenario import Experiment, load
from tissue.studies import Workers

SHORT, LONG = {"lattice": "chain", "size": 20}, {"size": 100}
sweep = partial(ts.sweep, seed=1, progress=False)
airway = cache(partial(load, "airway"))


def one_row(parameters, seed):
    numba.set_num_threads(1)
    experiment = airway()(**parameters, seed=seed)
    return results.statistics(experiment, experiment.run(progress=False))


def peer(parallel, parameters, n_runs):
    # Workers look the function up by name, and so load the scenario only once.
    from sweeps import one_row

    rows = parallel(joblib.delayed(one_row)(parameters, seed) for seed in range(n_runs))
    with tempfile.TemporaryDirectory() as folder:
        pd.json_normalize(rows).to_csv(Path(folder, "results.csv"))


def stepping(n_runs):
    """The time in the engine alone: no set-up, no frames and no summary."""
    total = 0.0
    for seed in range(n_runs):
        experiment = airway()(**SHORT, seed=seed)
        start = time.perf_counter()
        experiment.tissue._stepper.advance(experiment.duration, lambda: False)
        total += time.perf_counter() - start
    return total


def overhead(n_runs=1000):
    [start] = best(3, partial(sweep, "airway", SHORT, workers=1))
    print(f"A sweep of one run, with the start of its worker: {start:.2f} s")
    with Workers(1) as pool, joblib.Parallel(1) as loop:
        ours = partial(sweep, "airway", SHORT, replicates=n_runs, executor=pool)
        swept, looped = best(3, ours, partial(peer, loop, SHORT, n_runs)) * 1e3 / n_runs
    engine = min(stepping(n_runs) for _ in range(3)) * 1e3 / n_runs
    print(f"{n_runs:,} runs of the 20-cell airway on one core, in ms a run:")
    print(f"  sweep {swept:.2f}, plain loop {looped:.2f}, stepping alone {engine:.2f}")
    print(f"  overhead: {swept - looped:.2f} over the loop, {swept - engine:.2f} over stepping")


def scaling():
    for name, parameters, n_runs in ("20 cells", SHORT, 1000), ("10,000 cells", LONG, 40):
        with Workers(1) as one, Workers(2) as two, joblib.Parallel(2) as both:
            ours = partial(sweep, "airway", parameters, replicates=n_runs)
            sides = [partial(ours, executor=pool) for pool in (one, two)]
            sides += [partial(peer, x, parameters, n_runs) for x in (joblib.Parallel(1), both)]
            times = best(3, *sides)
        print(f"{n_runs:,} runs of {name}, on one core and on two:")
        for side, (single, double) in zip(("sweep", "joblib"), times.reshape(2, 2), strict=True):
            print(f"  {side}: {single:.2f} s, {double:.2f} s, {single / double:.2f}x")


def memory():
    with Workers(1) as pool:
        worker = psutil.Process(pool.submit(os.getpid).result())
        for n_runs in 1000, 10_000:
            sweep("airway", SHORT, replicates=n_runs, executor=pool)
            sizes = (each.memory_info().rss / 1e6 for each in (psutil.Process(), worker))
            print("After {:,} runs: {:.1f} MB here, {:.1f} MB in the worker".format(n_runs, *sizes))


def own_rule(rate=1.0):
    @ts.rule(genes=["c"], parameters={"rate": 1.0})
    def relax(x, s, p):
        return p.rate * (1 - x.c)

    start = time.process_time()
    cell = ts.Tissue.single(relax(rate=rate))
    seconds = time.process_time() - start
    return Experiment(cell, 1, summary=lambda _: {"pid": os.getpid(), "seconds": seconds})


def compiling():
    table = sweep(own_rule, {"rate": ts.studies.Between(1, 2, steps=500)}, workers=2).table
    slow = (table["seconds"] > 0.2).groupby(table["pid"]).agg(["sum", "count"])
    print("A rule defined inside build. For each worker, runs that compiled, and all runs:")
    print("  " + ", ".join(f"{compiled} of {count}" for compiled, count in slow.to_numpy()))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["overhead", "scaling", "memory", "compiling"]:
        globals()[part]()
