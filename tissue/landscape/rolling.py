"""A movie of recorded cells on the surface of their potential, as the signals tilt it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tissue import checks
from tissue.landscape.equilibria import PotentialLike, Terrain
from tissue.landscape.relief import Relief, caption
from tissue.landscape.tracks import Tracks
from tissue.render import encoders, files, movies, palettes, text
from tissue.render.inline import Movie
from tissue.watching import progress_bar

if TYPE_CHECKING:
    from tissue.recording import Recording

MAX_CELLS = 2000
_INCHES = np.array([6.0, 5.2])


def rolling_movie(
    potential: PotentialLike,
    path: str | Path | None = None,
    *,
    recording: Recording,
    node: Hashable | None = None,
    fps: float = 20,
    stride: int = 1,
    size: int = 720,
    title: str | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> Movie:
    """Write an MP4 or GIF of up to 2,000 cells rolling on their potential, coloured by fate.

    Signals that change must have been recorded. If they differ between cells, each cell has a
    surface of its own; all are drawn on the surface of the mean signals, and the caption says so.
    Heights are scaled afresh in each frame.

    Parameters
    ----------
    node
        Draw only this cell, on its own surface.
    size
        The width in pixels.
    path, fps, stride, title, overwrite, progress
        As in `tissue.render.movie`.
    """
    tracks = Tracks(recording, potential)
    cells = tracks.cells if node is None else np.array([recording.lattice.index(node)])
    if cells[0] not in tracks.cells:
        raise ValueError(f"cell {node!r} does not run {tracks.potential.name}; choose another node")
    is_gif = path is not None and Path(path).suffix.lower() == ".gif"
    fps = movies.frame_rate(fps, ".gif" if is_gif else ".mp4")
    frames = range(0, len(recording), checks.whole_number("stride", stride, least=1))
    movies.checked_size(checks.whole_number("size", size, least=1))
    signals, differ = _mean_signals(tracks, cells, frames)
    result = Movie(None if path is None else files.destination(path, movies.MAX_FPS, overwrite))

    dpi = size / _INCHES[0]
    figure = Figure(tuple((2 * np.round(_INCHES * dpi / 2) + 0.01) / dpi), dpi)  # even, for H.264
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0.01, 0.07, 0.98, 0.85))
    relief = Relief(axes, Terrain(potential, signals[0]), tracks.names)
    figure.suptitle("" if title is None else str(title), weight="bold", **text.PLAIN)
    words = figure.text(0.04, 0.03, "", animated=True, **text.PLAIN)
    shown = cells if node is not None else tracks.sample(MAX_CELLS)
    area = np.clip(2000 / len(shown), 12, 130)
    balls = axes.scatter(
        [], [], area, edgecolors="#222222", linewidths=0.6, zorder=2, animated=True
    )
    colors, clock = palettes.fate_colors(recording.fate_names, None), text.clock(recording.times)

    def pictures(bar: Any) -> Iterator[np.ndarray]:
        for frame, values in zip(frames, signals, strict=True):
            if relief.tilt(values):
                canvas.draw()
                backdrop = canvas.copy_from_bbox(figure.bbox)
            canvas.restore_region(backdrop)
            places = tracks.places(shown, frame)
            there = np.isfinite(places).all(axis=1)
            balls.set_offsets(relief.seen(places[there]))
            balls.set_facecolor(colors[recording.fate_codes[frame][shown[there]]] / 255)
            named = {f"mean {x}" if x in differ else x: round(y, 3) + 0 for x, y in values.items()}
            words.set_text(f"{clock[frame]}      {caption(named)}")
            figure.draw_artist(balls)
            figure.draw_artist(words)
            yield np.array(canvas.buffer_rgba())[..., :3]
            bar.update()

    with (
        files.draft(result.path, overwrite) as draft,
        progress_bar("Rendering", progress, total=len(frames), unit="frame") as bar,
    ):
        rest = pictures(bar)
        first = next(rest)
        codec = encoders.Gif(_tints(colors, first)) if is_gif else encoders.Mp4()
        encoders.encode(map(codec.pixels, chain([first], rest)), draft, codec, first.shape, fps)
    return result


def _tints(colors: np.ndarray, picture: np.ndarray) -> list[np.ndarray]:
    """A GIF keeps the fates' colours exactly, and the picture's share the rest of its palette."""
    inked = picture[(picture < 255).any(axis=-1)]
    shades = np.random.default_rng(0).choice(inked, (len(colors), 4096))
    return [np.concatenate([colors[:, None], shades], axis=1)]


def _mean_signals(
    tracks: Tracks, cells: np.ndarray, frames: range
) -> tuple[list[dict[str, float]], set[str]]:
    """For each frame, the mean over the cells that are there; and the signals that differ."""
    means: list[dict[str, float]] = []
    differ = set()
    for frame in frames:
        there = cells[np.isfinite(tracks.coordinates(cells, frame)).all(axis=1)]
        if len(there):
            values = {x: tracks.signal(x, there, frame) for x in tracks.potential.signals}
            differ |= {name for name, x in values.items() if np.ptp(x)}
            # Frames before the first cell, or without any, keep the nearest surface.
            count = frame // frames.step + 1 - len(means)
            means += [{name: float(x.mean()) for name, x in values.items()}] * count
    if not means:
        raise ValueError(f"there is no cell of {tracks.potential.name} in any frame that is drawn")
    return means + means[-1:] * (len(frames) - len(means)), differ
