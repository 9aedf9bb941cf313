"""A segmentation as an array of whole numbers, from an array or a file."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from tissue import checks

ADVICE = "give a segmentation, in which each cell's pixels hold its number and the background is 0"


def read(given: Any) -> tuple[str, np.ndarray]:
    """What to call the image in messages, and its labels: [planes ×] rows × columns."""
    if isinstance(given, str | Path):
        what, image = str(given), _load(Path(given).expanduser())
    else:
        what, image = "the image", np.asarray(given)
    if image.ndim > 2 and image.shape[-1] in (3, 4):
        if (image[..., 1:3] != image[..., :1]).any():
            raise ValueError(
                f"{what} has shape {image.shape}: it is an RGB picture, such as a photograph, and "
                f"not labels; {ADVICE}"
            )
        image = image[..., 0]
    image = image.squeeze() if image.ndim > 2 else image
    if image.ndim not in (2, 3) or image.size == 0:
        raise ValueError(
            f"{what} has shape {image.shape}, but labels are rows × columns, or planes × rows × "
            "columns; take one time and one channel"
        )
    if image.dtype.kind not in "biuf":
        raise TypeError(f"{what} must hold whole numbers, not {image.dtype}")
    if image.dtype.kind == "f" and not (np.isfinite(image) & (image == np.rint(image))).all():
        raise ValueError(
            f"{what} has values that are not whole numbers, like intensities; {ADVICE}"
        )
    if image.min() < 0:
        raise ValueError(f"{what} has the negative label {image.min()}; {ADVICE}")
    if not image.any():
        raise ValueError(f"{what} has no cells: every pixel is 0")
    return what, image


def _load(path: Path) -> np.ndarray:
    load = {".tif": _tiff, ".tiff": _tiff, ".png": _png}.get(path.suffix.lower())
    if not path.is_file():
        raise FileNotFoundError(f"there is no image {path}")
    if load is None:
        raise ValueError(
            f"{path} is not a TIFF or PNG file; those keep labels exactly, where a JPEG is an RGB "
            "or grey photograph"
        )
    try:
        return load(path)
    except (OSError, ValueError, RuntimeError, LookupError, SyntaxError, EOFError) as error:
        raise ValueError(f"{path} cannot be read as labels: {error}") from error


def _require_room(path: Path, shape: tuple[int, ...]) -> None:
    checks.require_memory(f"{path}, of shape {shape},", 24.0 * math.prod(shape), "crop it")


def _tiff(path: Path) -> np.ndarray:
    import tifffile

    with tifffile.TiffFile(path) as file:
        first = file.series[0]
        # Planes that were appended one by one are a series each.
        planes = len(file.series) > 1 and all(x.shape == first.shape for x in file.series)
        _require_room(path, (len(file.series), *first.shape) if planes else first.shape)
        for axis, kind in ("C", "channels"), ("T", "times"):
            if axis in first.axes:
                raise ValueError(
                    f"it has several {kind}; save one of them alone or, if they are really "
                    "planes, give the array from tifffile.imread"
                )
        try:
            return np.stack([x.asarray() for x in file.series]) if planes else first.asarray()
        except Exception:  # tifffile has several kinds of error for a codec that it lacks
            if first.keyframe.compression != tifffile.COMPRESSION.NONE:
                checks.extra("imagecodecs", "tiff")
            raise


def _png(path: Path) -> np.ndarray:
    from PIL import PngImagePlugin

    # Not Image.open, whose limit on pixels is below what a slide can have.
    with PngImagePlugin.PngImageFile(path) as file:
        _require_room(path, file.size)
        # The indices of a palette are the labels, and its colours only show them.
        return np.asarray(file.getchannel(0) if file.mode == "LA" else file)
