"""Movies: the cells, frame by frame."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tissue import checks, frames
from tissue.render import encoders, files, stage, text
from tissue.render.coloring import ByLevel, Coloring, Limits, colorings
from tissue.render.inline import Movie
from tissue.render.raster import rasterize
from tissue.render.scene import Scene
from tissue.watching import progress_bar

if TYPE_CHECKING:
    from matplotlib.colors import Colormap

    from tissue.recording import Recording
    from tissue.render.palettes import Palette
    from tissue.render.solids import View

# Browsers slow down any GIF that is faster than this.
MAX_FPS = {".mp4": 240, ".gif": 50}
SMALLEST_SIDE, LARGEST_SIDE = 128, 4096


def movie(
    recording: Recording,
    path: str | Path | None = None,
    *,
    color: str | Iterable[str] = "fate",
    fps: float = 20,
    stride: int = 1,
    size: int | tuple[int, int] | None = None,
    view: View = None,
    title: str | None = None,
    palette: Palette | None = None,
    limits: Limits | None = None,
    colormap: str | Colormap = "viridis",
    overwrite: bool = False,
    progress: bool | None = None,
) -> Movie:
    """Write an MP4 or GIF with one frame for each frame of the recording.

    Parameters
    ----------
    path
        A name ending in ``.mp4`` or ``.gif``. With None, the movie is only shown in a notebook.
    color
        ``"fate"``, a variable or a gene. A list gives one panel each.
    fps
        Frames per second.
    stride
        Draw only every so many frames of the recording.
    size
        Pixels along the longer side, or (width, height), rounded to even numbers. By default 960
        for an MP4 and 600 for a GIF, and half as much again for several panels or a chain.
    view
        ``"tube"`` rolls up a sheet whose edges are joined. For a 3D tissue, ``"cut"`` takes away
        the nearest corner, and (azimuth, elevation) in degrees says from where it is seen.
    palette
        Colours by fate name, such as ``{"club": "teal"}``. Other fates keep theirs.
    limits
        The (low, high) ends of the colour scale, or such pairs by name. By default, the lowest
        and highest level in the whole recording.
    colormap
        The matplotlib colormap for variables and genes.
    overwrite
        Whether an existing file may be replaced.
    progress
        Whether to show a progress bar. By default, one appears after two seconds.

    Returns
    -------
    Movie
        It serves as a path, and plays in a notebook.
    """
    panels = colorings(recording, color, palette, limits, colormap)
    is_gif = path is not None and Path(path).suffix.lower() == ".gif"
    fps = frame_rate(fps, ".gif" if is_gif else ".mp4")
    stride = checks.whole_number("stride", stride, least=1)
    size = None if size is None else checked_size(size)
    result = Movie(None if path is None else files.destination(path, MAX_FPS, overwrite))
    if len(recording) <= 2:
        warnings.warn(
            f"the recording has only {len(recording)} frame{'s' * (len(recording) > 1)}; "
            "pass every= to run() to record more, as in run(30, every=0.2)",
            stacklevel=3,
        )

    with files.draft(result.path, overwrite) as draft:
        _survey(recording, panels, progress)
        scene = Scene(recording, view, range(0, len(recording), stride))
        shapes = scene.shapes
        if size is None:
            size = (600 if is_gif else 960) * (3 if len(panels) > 1 or shapes.is_strip else 2) // 2
        labels = text.clock(recording.times)
        title = None if title is None else str(title)
        still = stage.build(shapes, panels, title, max(labels, key=len), size)
        raster_of = lru_cache(1)(partial(rasterize, scale=still.scale))
        raster = raster_of(scene.shapes_at(0))
        tints = [raster.tints(panel.colors) for panel in panels]
        codec = encoders.Gif(tints) if is_gif else encoders.Mp4()

        # Colours go into the codec's format once, and frames are painted directly in it.
        canvas = codec.pixels(still.backdrop)
        tints = [codec.pixels(each) for each in tints]
        greys = codec.pixels(np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(-1, 3))
        height, width = raster.slots.shape
        windows = [canvas[top : top + height, left : left + width] for top, left in still.panels]

        def painted(bar: Any) -> Iterator[np.ndarray]:
            for batch in frames.batches(recording, stride):
                by_panel = (scene.codes(panel, batch) for panel in panels)
                for frame, *codes in zip(range(len(recording))[batch], *by_panel, strict=True):
                    for window, table, cells in zip(windows, tints, codes, strict=True):
                        window[...] = raster_of(scene.shapes_at(frame)).paint(table, cells)
                    canvas[still.clock_box] = greys[still.clock(labels[frame])]
                    yield canvas
                    bar.update()

        with progress_bar("Rendering", progress, total=len(labels[::stride]), unit="frame") as bar:
            encoders.encode(painted(bar), draft, codec, canvas.shape, fps)
    return result


def _survey(recording: Recording, panels: Sequence[Coloring], progress: bool | None) -> None:
    """Find the colour limits, and the fates for the legend."""
    open_ended = [each for each in panels if not (isinstance(each, ByLevel) and each.given)]
    with progress_bar(
        "Reading", None if progress else progress, total=len(recording), unit="frame"
    ) as bar:
        for batch in frames.batches(recording):
            for panel in open_ended:
                panel.survey(panel.read(batch))
            bar.update(batch.stop - batch.start)


def frame_rate(fps: float, suffix: str) -> float:
    if checks.number("fps", fps, least=0.01) > MAX_FPS[suffix]:
        raise ValueError(f"fps must be at most {MAX_FPS[suffix]} for {suffix} files, not {fps}")
    return float(fps)


def checked_size(size: Any) -> int | tuple[int, int]:
    if np.shape(size) not in ((), (2,)):
        raise ValueError(f"size must be a number of pixels or (width, height), not {size!r}")
    given = size if np.ndim(size) else [size]
    sides = [checks.whole_number("size in pixels", side, least=SMALLEST_SIDE) for side in given]
    if max(sides) > LARGEST_SIDE:
        raise ValueError(f"size in pixels must be at most {LARGEST_SIDE}, not {size}")
    return (sides[0], sides[1]) if len(sides) == 2 else sides[0]
