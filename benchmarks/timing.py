"""Timing that is fair to all sides."""

import time

import numpy as np


def best(repeats, *runs):
    """The shortest time of each. They take turns, so that a busy spell of the machine hits all."""
    times = np.empty((repeats, len(runs)))
    for repeat, side in np.ndindex(times.shape):
        time.sleep(0.1)  # until the other side's threads have stopped spinning
        start = time.perf_counter()
        runs[side]()
        times[repeat, side] = time.perf_counter() - start
    return times.min(axis=0)
