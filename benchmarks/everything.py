"""Every public feature, through Python and the command line: cold and warm, small and large.

python benchmarks/everything.py [FEATURE]... [--json FILE] [--warm] [--targets]

Cold is a new process with nothing compiled, at the small size, from its start to its end. Warm is
the best of later calls in Python, or a new process that finds its kernels on disk. Growth is the
large job's time over the small one's, for ten times the work. --targets also runs the scripts that
hold each feature to its own target.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from features import FEATURES
from timing import best

TARGETS = "stepping agrn bursting turnover geometry movie resources scoring inference sweeps page"


def warm(name):
    """For each size: our seconds, the peer's name and seconds, and the command."""
    make, _, sizes = FEATURES[name]
    for size in sizes:
        job = make(size)
        peer, theirs = job.peer() if job.peer else (None, lambda: None)
        first = best(1, job.run, theirs)
        times = first if first.sum() > 8 and size != sizes[0] else best(2, job.run, theirs)
        yield {"ours": times[0], "peer": peer, "theirs": times[1], "command": job.command}


def process(arguments, folder, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONWARNINGS": "ignore"}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent.resolve()), *sys.path])
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{done.stderr[-2000:]}")
    return time.perf_counter() - start, done.stdout


def measure(name, folder, with_cold):
    _, unit, sizes = FEATURES[name]
    shared = folder / "cache"
    code = f"import everything, json; print(json.dumps(list(everything.warm({name!r}))))"
    small, large = json.loads(process(["-c", code], folder, shared)[1].splitlines()[-1])
    row = {"feature": name, "small": f"{sizes[0]:,} {unit}"}
    if with_cold:
        code = f"import features; features.{name}({sizes[0]}).run()"
        row["Python cold"] = process(["-c", code], folder, tempfile.mkdtemp(dir=folder))[0]
    row |= {"Python small": small["ours"], "Python large": large["ours"]}
    row["growth"] = large["ours"] / small["ours"]
    if small["peer"]:
        row["peer"] = small["peer"]
        row |= {
            f"ratio {x}": y["theirs"] / y["ours"] for x, y in (("small", small), ("large", large))
        }
    if small["command"]:
        few, many = (["-m", "tissue", *each["command"].split()] for each in (small, large))
        own = tempfile.mkdtemp(dir=folder) if with_cold else shared
        row["command cold" if with_cold else "command small"] = process(few, folder, own)[0]
        row["command small"] = process(few, folder, own)[0]
        row["command large"] = process(many, folder, own)[0]
    return row


def markdown(rows):
    table = pd.DataFrame(rows).map(lambda x: f"{x:.3g}" if isinstance(x, float) else x)
    lines = [table.columns, ["---"] * table.shape[1], *table.replace("nan", "").to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "features", nargs="*", metavar="FEATURE", help=", ".join([*FEATURES, "machine"])
    )
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--warm", action="store_true", help="leave out the cold starts")
    parser.add_argument("--targets", action="store_true")
    options = parser.parse_args()
    names, figures = options.features or [*FEATURES, "machine"], {"features": []}
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in names if name != "machine"):
            figures["features"].append(measure(name, Path(folder), not options.warm))
            print(f"measured {name}", file=sys.stderr, flush=True)
    print(f"In seconds; a ratio is the peer's time over ours.\n\n{markdown(figures['features'])}\n")
    if "machine" in names:
        import machine

        figures["machine"] = found = machine.measure()
        print(
            markdown([{x: found[x] for x in found if x != "stepping"}]),
            markdown(found["stepping"]),
            sep="\n\n",
        )
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1))
    for script in TARGETS.split() if options.targets else ():
        print(f"\n## {script}.py\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{script}.py")], check=True)


if __name__ == "__main__":
    main()
