"""This machine's memory bandwidth and arithmetic rate, and how near stepping comes to them."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from problems import DT, PROBLEMS
from timing import best

import tissue as ts
from tissue.engine.vectormath import fma

# For a cell-step: the multiplications in the kernels' loops, fused ones included, and the bytes of
# state and of published levels that are read and written.
WORK = {"airway": (59, 64), "collier": (7, 48)}


@numba.njit(nogil=True)
def _triad(a, b, c):
    for i in range(len(a)):
        a[i] = b[i] + 3.0 * c[i]


@numba.njit(nogil=True)
def _chains(values, repeats):
    """Eight independent multiply-adds for each load, twice over."""
    for _ in range(repeats):
        for i in range(len(values)):
            x = values[i]
            a, b, c, d = fma(x, x, 0.1), fma(x, x, 0.2), fma(x, x, 0.3), fma(x, x, 0.4)
            a, b, c, d = fma(a, x, 0.1), fma(b, x, 0.1), fma(c, x, 0.1), fma(d, x, 0.1)
            a, b, c, d = fma(a, x, 0.1), fma(b, x, 0.1), fma(c, x, 0.1), fma(d, x, 0.1)
            values[i] = fma(fma(a, b, 0.1), fma(c, d, 0.1), fma(a, d, 0.1))


def _on_all_cores(function, make):
    arguments = [make() for _ in range(numba.get_num_threads())]
    with ThreadPoolExecutor(len(arguments)) as pool:
        return best(6, lambda: list(pool.map(lambda x: function(*x), arguments)))[0] / len(
            arguments
        )


def measure():
    bandwidth = 24 * 2e7 / _on_all_cores(_triad, lambda: np.ones((3, 20_000_000)))
    rate = 16 * 2048 * 50_000 / _on_all_cores(_chains, lambda: (np.full(2048, 0.1), 50_000))
    rows = []
    for name, (multiplications, n_bytes) in WORK.items():
        tissue = PROBLEMS[name].tissue(ts.lattice.hexagonal(1000, 1000, periodic=True))
        steps = 500 * len(tissue) / best(3, lambda: tissue.run(500 * DT, progress=False))[0]  # noqa: B023
        rows.append(
            {
                "model": name,
                "million cell-steps/s": steps / 1e6,
                "of the arithmetic rate": steps * multiplications / rate,
                "of the memory bandwidth": steps * n_bytes / bandwidth,
            }
        )
    return {"GB/s": bandwidth / 1e9, "billion multiply-adds/s": rate / 1e9, "stepping": rows}
