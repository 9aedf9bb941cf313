"""Fate coordinates beside sctop 2, and the memory that a large file takes.

python benchmarks/scoring.py [--cells 20000] [--large 200000]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse, special
from timing import best

import tissue as ts

N_GENES = 18_000
CHUNK = 2000


def cells(basis, n_cells, seed=0):
    """Counts of which about 12% are not zero."""
    random, means = np.random.default_rng(seed), 0.045 * np.exp(1.9 * basis.to_numpy().T)
    parts = [
        sparse.csr_matrix(random.poisson(means[random.integers(len(means), size=1000)]), dtype="f4")
        for _ in range(n_cells // 1000)
    ]
    return anndata.AnnData(sparse.vstack(parts), var=basis[[]])


def basis_of(n_types):
    made = ts.synthetic_basis([f"type {k}" for k in range(n_types)], n_genes=N_GENES)
    return special.ndtri(made.rank() / (N_GENES + 1))


def with_sctop(data, basis):
    """In chunks, as its own pipeline does; its ranking and BLAS use all cores."""
    import sctop

    tables = (
        pd.DataFrame(data.X[k : k + CHUNK].toarray().T, data.var_names)
        for k in range(0, len(data), CHUNK)
    )
    return np.vstack([sctop.score(basis, sctop.process(table)).T for table in tables])


def speed(n_cells):
    for n_types in 20, 300:
        basis = basis_of(n_types)
        data, lengths = cells(basis, n_cells), np.linalg.norm(basis, axis=0)
        few = data[:500].copy()
        ranks = pd.DataFrame(few.X.toarray()).rank(axis=1).to_numpy()
        sizes = np.linalg.norm(special.ndtri(ranks / (N_GENES + 1)), axis=1, keepdims=True)
        error = np.abs(with_sctop(few, basis / lengths) * sizes / lengths - ts.score(few, basis))
        (ours,) = best(3, lambda: ts.score(data, basis))  # noqa: B023
        (theirs,) = best(1, lambda: with_sctop(data, basis / lengths))  # noqa: B023
        print(
            f"{n_cells:,} cells ({data.X.nnz / n_cells / N_GENES:.0%} not zero), {n_types} types: "
            f"{ours:.2f} s, sctop {theirs:.1f} s, {theirs / ours:.0f}x; "
            f"largest difference {error.to_numpy().max():.1e}"
        )


def command(*arguments):
    """Seconds and peak megabytes."""
    code = (
        "import re, sys, tissue.cli; tissue.cli.main(sys.argv[1:], standalone_mode=False);"
        "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    start = time.perf_counter()
    said = subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True)
    return time.perf_counter() - start, int(said.split()[-1]) / 1000


def memory(n_cells, folder):
    basis = basis_of(300)
    basis.to_csv(folder / "basis.csv", float_format="%.4f")
    part = cells(basis, 5000)
    part.X.indptr = part.X.indptr.astype(np.int64)
    part.write_h5ad(folder / "large.h5ad")
    with h5py.File(folder / "large.h5ad", "r+") as file:
        for _ in range(n_cells // len(part) - 1):
            anndata.io.sparse_dataset(file["X"]).append(part.X)
        anndata.io.write_elem(file, "obs", pd.DataFrame(index=np.arange(n_cells).astype(str)))
    part.to_df().astype(int).T.to_csv(folder / "counts.csv")
    for name, n in ("large.h5ad", n_cells), ("counts.csv", len(part)):
        options = "--basis", folder / "basis.csv", "--out", folder, "--overwrite"
        seconds, peak = command("score", folder / name, *options)
        print(f"tissue score {name}: {n:,} cells, 300 types, {seconds:.1f} s, {peak:.0f} MB")
    path = folder / "counts.csv"
    ours, theirs = best(
        2,
        lambda: ts.read_counts(path, known_genes=basis.index),
        lambda: pd.read_csv(path, index_col=0),
    )
    print(f"reading counts.csv: {ours:.2f} s, pandas {theirs:.1f} s, {theirs / ours:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=20_000)
    parser.add_argument("--large", type=int, default=200_000)
    arguments = parser.parse_args()
    speed(arguments.cells)
    with tempfile.TemporaryDirectory() as folder:
        memory(arguments.large, Path(folder))
