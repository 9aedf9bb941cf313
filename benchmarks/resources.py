"""Start-up times, and the time and memory of a very large airway. Each is a fresh process.

python benchmarks/resources.py [--side 1000] [--genes 18000] [--model FigAnswear.a.txt]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LARGE = """
import sys, time
import tissue as ts
from tissue.scenario import load

side, n_genes = map(int, sys.argv[1:])
small = load("airway")(size=50).tissue
basis = ts.synthetic_basis(["basal", "club", "ciliated"], n_genes=n_genes)
start = time.perf_counter()
landscape = ts.Landscape(basis, "triple_cusp", progenitor="basal", fates=("club", "ciliated"))
lattice = ts.lattice.hexagonal(side, side, periodic=True)
airway = ts.Tissue(lattice, landscape, signals=small.signals, seed=1)
ready = time.perf_counter()
airway.run(30, every=0.3, to="large.zarr", progress=False)
print(f"set-up {ready - start:.2f} s, run {time.perf_counter() - ready:.1f} s")
"""

BURSTING = """
import tissue as ts

genes = [f"g{k}" for k in range(40)]
weights = {("ligand", "g0"): -8, **{pair: 6 for pair in zip(genes, genes[1:])}}
network = ts.Bursting(weights, inputs=["ligand"], basal={"g0": 3})
signals = {"ligand": ts.NeighborMean("protein:g1")}
sheet = ts.Tissue(ts.lattice.hexagonal(316, 317), network, signals=signals, seed=1)
sheet.run(96, every=8, to="bursting.zarr", progress=False, overwrite=True)
"""


def measure(name, arguments, folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{name} failed")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    detail = output.strip() if arguments[0] == "-c" else ""
    print(f"| {name} | {seconds:.2f} | {megabytes:.0f} | {detail} |", flush=True)


def large_model(path):
    """A made-up AGRN model file, as large as the largest of the paper's authors."""
    lines = [
        "% data",
        "gene A B C",
        *(f"g{k} {k % 2} {k // 2 % 2} {k // 4 % 2}" for k in range(16_853)),
    ]
    lines += ["% topology", "from to", "A B C1", "A C C2", "% settings", "Set A"]
    lines += ["Runtime 100", "Trigger 1", "Runtime 100", "Trigger 2", "Runtime 100"]
    path.write_text("\n".join(lines))
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=1000)
    parser.add_argument("--genes", type=int, default=18_000)
    parser.add_argument("--model", type=Path, help="an AGRN model file; by default a made-up one")
    options = parser.parse_args()
    commands = {
        "`tissue --help`": "--help",
        "`tissue list`": "list",
        "`tissue run airway`, nothing compiled yet": "run airway",
        "`tissue run airway` again": "run airway",
        "the same with other parameters": "run airway --set noise=0.02 --set amplitude=0.5",
        "`tissue render`": "render results/airway",
    }
    print("| Job | Seconds | Peak MB | |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, command in commands.items():
            measure(name, ["-m", "tissue", *command.split()], Path(folder))
        model = (options.model or large_model(Path(folder, "large.txt"))).resolve()
        for state in ("the first AGRN", "again"):
            arguments = ["-m", "tissue", "run", str(model)]
            measure(f"`tissue run {model.name}`, {state}", arguments, Path(folder))
        name = f"{options.side**2:,} cells, {options.genes:,} genes, 101 frames to disk"
        measure(name, ["-c", LARGE, str(options.side), str(options.genes)], Path(folder))
        for state in ("the first bursting network", "again"):
            name = f"100,172 coupled cells of 40 bursting genes, 96 h, 13 frames to disk, {state}"
            measure(name, ["-c", BURSTING], Path(folder))


if __name__ == "__main__":
    main()
