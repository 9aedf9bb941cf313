"""Each public feature as a job of some size, with its command and its peer if it has them.

The models, shapes and sizes here are none that the product was tuned on. Inputs are made once, as
files in the working folder, so that a cold start pays only for the feature itself.
"""

import itertools
import math
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import tissue as ts
from tissue.scenario import Experiment

FEATURES = {}
SCRIPT = str(Path(__file__).resolve())
DT = 0.02


class Job(NamedTuple):
    """`peer` makes the peer's name and function, so that its library loads only when needed."""

    run: Callable
    peer: Callable | None = None
    command: str | None = None


def feature(unit, small):
    """The large size is ten times the small one."""

    def register(make):
        FEATURES[make.__name__] = make, unit, (small, 10 * small)
        return make

    return register


def once(name, write):
    if not Path(name).exists():
        write(name)
    return name


@ts.rule(genes=["u", "v"], inputs=["around_u", "around_v"], fates={"spot": lambda x: x.u > 1.2})
def schnakenberg(x, s, p):
    made = x.u**2 * x.v / (1 + 0.05 * x.u**2)
    return 0.1 - x.u + made + 0.4 * (s.around_u - x.u), 0.9 - made + 12 * (s.around_v - x.v)


def schnakenberg_rates(xp, state, time, total, mean):
    u, v = state
    made = u**2 * v / (1 + 0.05 * u**2)
    return 0.1 - u + made + 0.4 * (mean(u) - u), 0.9 - made + 12 * (mean(v) - v)


def hexagons(n_cells):
    side = 2 * round(math.sqrt(n_cells) / 2)
    return ts.lattice.hexagonal(side, side, periodic=True)


def spots(n_cells, seed=0):
    lattice = hexagons(n_cells)
    signals = {"around_u": ts.NeighborMean("u"), "around_v": ts.NeighborMean("v")}
    levels = np.random.default_rng(seed).random((len(lattice), 2))
    options = {"initial": levels, "dt": DT, "method": "euler", "seed": seed}
    return ts.Tissue(lattice, schnakenberg, signals=signals, **options)


def build(n_cells: int = 400, duration: float = 30.0, seed: int = 0):
    """This file is also the scenario that the commands run."""
    return Experiment(spots(n_cells, seed), duration, every=duration / 60)


def recorded(n_cells):
    return ts.Recording.open(once(f"spots{n_cells}.zarr", lambda x: build(n_cells).run(to=x)))


def in_jax(n_cells):
    """The fastest of its forms, as a function of the number of steps."""
    import peers
    from problems import Problem
    from timing import best

    forms = list(
        peers.jax_forms(
            Problem("", schnakenberg, {}, schnakenberg_rates), hexagons(n_cells)
        ).values()
    )
    return forms[best(2, *(partial(each, 100) for each in forms)).argmin()]


@feature("cells", 30_000)
def set_up(n_cells):
    def peer():
        import networkx as nx

        side = math.isqrt(n_cells)
        return "networkx", lambda: nx.adjacency_matrix(nx.triangular_lattice_graph(side, 2 * side))

    return Job(lambda: spots(n_cells), peer)


@feature("cells", 30_000)
def stepping(n_cells):
    tissue = spots(n_cells)
    return Job(
        lambda: tissue.run(30, progress=False), lambda: ("JAX", partial(in_jax(n_cells), 1500))
    )


@feature("cells", 3_000)
def cell_loop(n_cells):
    """Read a gene and the fate of each cell, and a gene of each neighbour, then write a gene."""
    tissue = spots(n_cells)

    def run():
        for cell in tissue.cells.values():
            around = sum(each.expression["u"] for each in cell.neighbors)
            cell.expression["v"] = around * (cell.fate == "spot") + cell.expression["u"]

    def peer():
        import mesa

        model = mesa.Model()
        agents = [mesa.Agent(model) for _ in range(len(tissue))]
        for place, agent in enumerate(agents):
            agent.expression = {"u": 1.0, "v": 1.0}
            agent.neighbors = [agents[k] for k in tissue.lattice.heard_by(place)]

        def loop():
            for cell in model.agents:
                around = sum(each.expression["u"] for each in cell.neighbors)
                cell.expression["v"] = around * (cell.expression["u"] > 1.2) + cell.expression["u"]

        return "Mesa", loop

    return Job(run, peer)


@feature("cells", 30_000)
def recording(n_cells):
    """1,500 steps, and 61 frames to disk. The command also draws the standard pictures."""
    tissue = spots(n_cells)

    def peer():
        import zarr

        step = in_jax(n_cells)

        def run():
            shape, options = (60, 2, len(tissue)), {"compressors": None, "overwrite": True}
            frames = zarr.create_array(
                "peer.zarr", shape=shape, chunks=(1, *shape[1:]), dtype=float, **options
            )
            for frame in range(60):
                frames[frame] = np.reshape(step(25), shape[1:])

        return "JAX and zarr", run

    run = partial(tissue.run, 30, every=0.5, to="ours.zarr", overwrite=True, progress=False)
    return Job(run, peer, f"run {SCRIPT} --set n_cells={n_cells} --out run --overwrite")


@feature("cells", 30_000)
def checkpoint_and_fork(n_cells):
    tissue = spots(n_cells)
    options = {"to": "kept.zarr", "checkpoint": "kept.zip", "overwrite": True, "record": []}
    return Job(lambda: tissue.fork().run(DT, **options))


@feature("cells", 30_000)
def turnover(n_cells):
    tissue = spots(n_cells)
    tissue.events.die(0.02)
    tissue.events.divide(0.3)
    return Job(lambda: tissue.run(30, progress=False))


@feature("cells", 30_000)
def export(n_cells):
    frames = recorded(n_cells)
    return Job(lambda: (frames.to_anndata(), frames.to_xarray(), ts.patterns.summary(frames)))


@feature("cells", 3_000)
def paraview(n_cells):
    frames = recorded(n_cells)
    command = f"render {frames.path} --paraview --out drawn --overwrite"
    return Job(partial(frames.to_paraview, "paraview", overwrite=True), None, command)


@feature("cells", 3_000)
def web_page(n_cells):
    frames = recorded(n_cells)
    command = f"render {frames.path} --html --out drawn --overwrite"
    return Job(partial(frames.page, "page.html", overwrite=True), None, command)


@feature("cells", 3_000)
def movie(n_cells):
    """The command also draws the standard figures."""
    frames = recorded(n_cells)

    def peer():
        import imageio_ffmpeg
        import matplotlib
        from movie import with_matplotlib

        matplotlib.rcParams["animation.ffmpeg_path"] = imageio_ffmpeg.get_ffmpeg_exe()
        return "matplotlib", partial(with_matplotlib, frames, Path("peer.mp4"), "u", (800, 800))

    run = partial(
        frames.movie, "ours.mp4", color="u", size=(800, 800), overwrite=True, progress=False
    )
    return Job(run, peer, f"render {frames.path} --color u --out drawn --overwrite")


@feature("points", 8_000)
def lattice_from_points(n_points):
    points = np.random.default_rng(0).normal(size=(n_points, 2))
    return Job(lambda: ts.lattice.from_points(points))


@feature("cells", 300)
def stability(n_cells):
    tissue = spots(n_cells)
    return Job(lambda: ts.stability.analyze(tissue))


@feature("cells", 300)
def associative(n_cells):
    lineage = ts.agrn.random_lineage(12, 7, 150, seed=5)
    agrn = ts.AGRN(lineage).toward(lineage.leaves[0])

    def peer():
        from agrn import dense_step

        matrix = np.ascontiguousarray(agrn.matrix())

        def run():
            levels = np.repeat(agrn.initial_state()[: len(matrix), None], n_cells, axis=1)
            for _ in range(300):
                levels = dense_step(np, matrix @ levels, levels)

        return "NumPy", run

    return Job(lambda: ts.Tissue(ts.lattice.chain(n_cells), agrn).run(30, progress=False), peer)


def cascade(n_genes=12):
    names = ["stimulus", *(f"g{k}" for k in range(n_genes))]
    weights = {(names[k // 3], names[k + 1]): 8 for k in range(n_genes)}
    return ts.Bursting(weights, basal=-4, mrna_half_life=2, protein_half_life=9, burst_size=12)


@feature("cells", 1_000)
def bursting(n_cells):
    def peer():
        model = cascade().to_harissa()
        return "HARISSA", lambda: [model.simulate(60, use_numba=True) for _ in range(n_cells)]

    return Job(
        lambda: ts.Tissue(ts.lattice.chain(n_cells), cascade()).run(60, progress=False), peer
    )


def time_course(n_cells):
    def write(path):
        data = ts.bursting.snapshots(cascade(), range(0, 64, 8), n_cells=n_cells // 8, seed=0)
        data.to_df().assign(time=data.obs["time"]).to_csv(path)

    path = once(f"course{n_cells}.csv", write)

    def peer():
        from cardamom import NetworkModel

        def run():
            counts = np.roll(pd.read_csv(path, index_col=0).to_numpy(int), 1, axis=1)
            NetworkModel(counts.shape[1] - 1).fit(counts, verb=False)

        return "CARDAMOM", run

    return path, peer


@feature("cells", 800)
def ranking(n_cells):
    path, peer = time_course(n_cells)
    command = f"infer {path} --quick --out ranked --overwrite"
    return Job(partial(ts.inference.rank_edges, path), peer, command)


@feature("cells", 800)
def inference(n_cells):
    """One fit. The command also writes the report."""
    path, peer = time_course(n_cells)
    command = f"infer {path} --resamples 0 --out fitted --overwrite"
    return Job(partial(ts.infer, path, resamples=0, seed=0, progress=False), peer, command)


@feature("cells", 1_000)
def scoring(n_cells):
    """From files: 9,000 genes and 45 types."""

    def write(path):
        from scoring import cells

        cells(ts.read_basis("basis.csv"), n_cells).write_h5ad(path)

    once("basis.csv", ts.synthetic_basis([f"t{k}" for k in range(45)], n_genes=9000, seed=3).to_csv)
    path = once(f"cells{n_cells}.h5ad", write)

    def peer():
        import anndata
        from scoring import with_sctop

        return "sctop", lambda: with_sctop(
            anndata.read_h5ad(path), pd.read_csv("basis.csv", index_col=0)
        )

    command = f"score {path} --basis basis.csv --out scored --overwrite"
    return Job(partial(ts.score, path, "basis.csv"), peer, command)


@feature("cells", 800)
def classifying(n_cells):
    basis = ts.synthetic_basis(["progenitor", "A", "B"])
    roles = {"progenitor": "progenitor", "fates": ("A", "B")}
    landscape = ts.Landscape(basis, "double_cusp", **roles)
    signals = {"k": 0.15, "f": ts.Ramp(0, 0.1, start=1, stop=3)}

    def run():
        data = ts.landscape.snapshots(
            landscape, range(8), n_cells=n_cells // 8, signals=signals, seed=0
        )
        ts.landscape.classify(data.obsm["X_fate"], data.obs["time"], **roles)

    return Job(run)


def one_row(seed):
    from tissue import results

    experiment = build(seed=seed)
    return results.statistics(experiment, experiment.run(progress=False))


@feature("runs", 100)
def sweeping(n_runs):
    """Each time with new workers, on both sides."""
    numbers = itertools.count()

    def peer():
        import joblib
        from joblib.externals.loky import get_reusable_executor

        def run():
            rows = joblib.Parallel(-1)(joblib.delayed(one_row)(seed) for seed in range(n_runs))
            pd.json_normalize(rows).to_csv("peer.csv")
            get_reusable_executor().shutdown()

        return "joblib", run

    def run():
        shutil.rmtree("swept", ignore_errors=True)
        ts.sweep(
            SCRIPT,
            {"n_cells": 400},
            replicates=n_runs,
            seed=next(numbers),
            out="swept",
            progress=False,
        )

    return Job(run, peer, f"sweep {SCRIPT} --replicates {n_runs} --out swept --overwrite")
