"""Movies from `Recording.movie` against matplotlib's FuncAnimation of a PolyCollection.

    python benchmarks/movie.py [--side 100] [--frames 150] [--repeats 3]

Both sides draw the same frames at the same size, with borders, a key and a clock, and feed the
same ffmpeg. MP4s get the same encoder settings. For GIFs matplotlib uses its own ffmpeg recipe.
Times are the best of the repeats, and include everything but imports.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import imageio_ffmpeg
import matplotlib
import numpy as np
from matplotlib.animation import FFMpegWriter, FuncAnimation
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

import tissue as ts
from tissue.render import movie, palettes
from tissue.render.encoders import Mp4

FPS = 20
CASES = [
    ("MP4 by fate", "fate", ".mp4", (960, 960)),
    ("MP4 by gene", "Foxj1", ".mp4", (960, 960)),
    ("GIF by fate", "fate", ".gif", (600, 600)),
]


def make_recording(side: int, n_frames: int) -> ts.Recording:
    """Cells that commit at scattered times, with a gene that is noisy in every frame."""
    random = np.random.default_rng(0)
    lattice = ts.lattice.hexagonal(side, side)
    times = np.linspace(0, 30, n_frames)
    ciliated = random.random(len(lattice)) < 1 / 3
    progress = 1 / (1 + np.exp(random.uniform(5, 25, len(lattice)) - times[:, None]))
    gene = progress * np.where(ciliated, 1, -1) + random.normal(0, 0.05, progress.shape)
    fates = np.select([progress < 0.2, progress < 0.8, ciliated], [1, 0, 3], 2).astype(np.int16)
    names = ("uncommitted", "basal", "club", "ciliated")
    ids = np.arange(len(lattice))
    return ts.Recording(times, ("Foxj1",), gene[..., None], names, fates, lattice, ids, (), {})


def with_tissue(recording: ts.Recording, path: Path, color: str, size: tuple[int, int]) -> None:
    movie(recording, path, color=color, fps=FPS, size=size, overwrite=True, progress=False)


def with_matplotlib(recording: ts.Recording, path: Path, color: str, size: tuple[int, int]) -> None:
    figure = Figure((6.4, 6.4), dpi=size[0] / 6.4)
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0.03, 0.1, 0.94, 0.82), aspect=1, xmargin=0, ymargin=0)
    axes.set_axis_off()
    lattice = recording.lattice
    polygons = lattice.positions[:, None] + lattice.outline
    cells = PolyCollection(polygons, edgecolors="white", linewidths=0.25)
    axes.add_collection(cells)
    axes.autoscale_view()
    if color == "fate":
        values = recording.fate_codes
        colors = palettes.fate_colors(recording.fate_names, None) / 255
        cells.set(array=values[0], cmap=ListedColormap(colors), clim=(-0.5, len(colors) - 0.5))
        patches = [Patch(color=each) for each in colors]
        figure.legend(patches, recording.fate_names, loc="lower center", ncols=len(colors))
    else:
        values = recording.levels(color)
        cells.set(array=values[0], clim=(values.min(), values.max()))
        bar = figure.add_axes((0.3, 0.07, 0.4, 0.02))
        figure.colorbar(cells, bar, orientation="horizontal", label=color)
    clock = figure.text(0.03, 0.95, "", size=15)

    def update(frame: int) -> None:
        cells.set_array(values[frame])
        clock.set_text(f"t = {recording.times[frame]:.1f}")

    writer = FFMpegWriter(FPS, extra_args=list(Mp4.options) if path.suffix == ".mp4" else None)
    FuncAnimation(figure, update, len(recording)).save(path, writer=writer)


def seconds(task: partial[None]) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=100, help="cells along a side of the sheet")
    parser.add_argument("--frames", type=int, default=150)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    matplotlib.rcParams["animation.ffmpeg_path"] = imageio_ffmpeg.get_ffmpeg_exe()
    recording = make_recording(options.side, options.frames)

    print(
        f"{len(recording.lattice):,} cells, {len(recording)} frames; matplotlib "
        f"{matplotlib.__version__}, ffmpeg {imageio_ffmpeg.get_ffmpeg_version()}\n"
    )
    print("| Movie | Pixels | tissue, s | matplotlib, s | Ratio | tissue, MB | matplotlib, MB |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, color, suffix, size in CASES:
            paths = [Path(folder, side + suffix) for side in ("ours", "theirs")]
            tasks = [
                partial(render, recording, path, color, size)
                for render, path in zip((with_tissue, with_matplotlib), paths, strict=True)
            ]
            # The sides take turns, so that a busy spell on the machine slows both.
            rounds = [[seconds(task) for task in tasks] for _ in range(options.repeats)]
            ours, theirs = np.min(rounds, axis=0)
            megabytes = " | ".join(f"{path.stat().st_size / 1e6:.1f}" for path in paths)
            print(
                f"| {name} | {size[0]} × {size[1]} | {ours:.2f} | {theirs:.2f} "
                f"| {theirs / ours:.1f}× | {megabytes} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
