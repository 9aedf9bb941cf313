"""Movie formats: how each wants its pixels, and the ffmpeg process that takes them."""

import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image


class Mp4:
    """H.264 in the colour format that browsers and slide programs play."""

    pixel_format = "rgb0"
    options = (
        *("-c:v", "libx264", "-pix_fmt", "yuv420p", "-movflags", "+faststart"),
        # Cells stay where they are, so searching for motion and looking ahead buy little for the
        # time and memory that they take.
        *("-preset", "superfast", "-tune", "zerolatency", "-crf", "20", "-filter_threads", "1"),
        # Players guess the colour matrix of an untagged file from its size, which shifts colours.
        *("-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709"),
        *("-color_primaries", "bt709", "-color_trc", "bt709"),
    )
    trailer = b""

    def pixels(self, colors: np.ndarray) -> np.ndarray:
        """One number for each RGB triple."""
        return _packed(colors)


class Gif:
    """One palette for all frames, so that nothing flickers and only changes are stored.

    Parameters
    ----------
    tints
        For each panel, colours × shades × RGB: all that its pixels can be.
    """

    pixel_format = "pal8"
    options = ("-c:v", "gif", "-loop", "0")

    def __init__(self, tints: Sequence[np.ndarray]) -> None:
        greys = np.repeat(np.linspace(0, 255, 16, dtype=np.uint8), 3).reshape(-1, 3)
        # Cells' own colours come first. Of a colour scale, every fourth step is plenty.
        own = _distinct([each[:: 1 if len(each) <= 128 else 4, 0] for each in tints])
        own = _reduced(own, 160)
        # Panels count alike, or a colour scale would leave a few fates none of their shadows.
        alike = [np.resize(each, (max(x.size for x in tints) // 3, 3)) for each in tints]
        borders = _reduced(np.vstack(alike), 255 - len(greys) - len(own))
        self._palette = _distinct([greys, own, borders])
        # A raw frame ends with its palette, as BGRA. The unused entries are transparent, which
        # is how ffmpeg marks a pixel as unchanged.
        entries = np.zeros((256, 4), dtype=np.uint8)
        entries[: len(self._palette)] = np.insert(self._palette[:, ::-1], 3, 255, axis=1)
        self.trailer = entries.tobytes()

    def pixels(self, colors: np.ndarray) -> np.ndarray:
        """The nearest entry of the palette, for each RGB triple."""
        packed = _packed(colors)
        present = np.unique(packed)
        wanted, palette = _unpacked(present).astype(float), self._palette.astype(float)
        nearest = ((palette**2).sum(axis=1) - 2 * wanted @ palette.T).argmin(axis=1)
        return nearest.astype(np.uint8)[np.searchsorted(present, packed)]


def _packed(colors: np.ndarray) -> np.ndarray:
    padded = np.zeros((*colors.shape[:-1], 4), dtype=np.uint8)
    padded[..., :3] = colors
    return padded.view(np.uint32)[..., 0]


def _unpacked(pixels: np.ndarray) -> np.ndarray:
    return pixels.view(np.uint8).reshape(-1, 4)[:, :3]


def _distinct(groups: Sequence[np.ndarray]) -> np.ndarray:
    return _unpacked(np.unique(np.concatenate([_packed(each).ravel() for each in groups])))


def _reduced(colors: np.ndarray, count: int) -> np.ndarray:
    if len(distinct := _distinct([colors])) <= count:
        return distinct
    return _distinct([np.asarray(Image.fromarray(colors[None]).quantize(count).convert("RGB"))])


def encode(
    frames: Iterable[np.ndarray], path: Path, codec: Mp4 | Gif, shape: tuple[int, ...], fps: float
) -> None:
    """Stream frames to ffmpeg. imageio's writer would do, but it ignores ffmpeg's exit status."""
    command = [
        *(imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-f", "rawvideo"),
        *("-pix_fmt", codec.pixel_format, "-s", f"{shape[1]}x{shape[0]}"),
        *("-framerate", str(fps), "-i", "-", *codec.options, str(path)),
    ]
    with tempfile.TemporaryFile() as log:
        ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)
        assert ffmpeg.stdin is not None
        try:
            # If ffmpeg stops reading, its own message says more than the broken pipe.
            with suppress(BrokenPipeError), ffmpeg.stdin:
                for frame in frames:
                    ffmpeg.stdin.write(frame.data)
                    ffmpeg.stdin.write(codec.trailer)
            ffmpeg.wait()
        finally:
            ffmpeg.kill()
            ffmpeg.wait()
        if ffmpeg.returncode:
            log.seek(0)
            reason = log.read().decode(errors="replace").strip() or f"status {ffmpeg.returncode}"
            raise OSError(f"ffmpeg could not write the movie: {reason}")
