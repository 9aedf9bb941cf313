"""Shapes as pixels: which cell each pixel shows, and how much of it a border hides."""

from dataclasses import dataclass

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from tissue.render.coloring import with_white
from tissue.render.geometry import Shapes

# Below this many pixels across, borders would hide the cells and corners cannot be seen.
SMALLEST_POLYGON = 4.0
BORDER_SHADES = 6
SOLID_TONES = np.array([*np.linspace(0, -0.7, 29), 0.03, 0.06, 0.1, 0.14, 0.3, 0.5, 0.75, 1])


@dataclass(frozen=True, eq=False)
class Raster:
    """Worked out once, this makes painting a frame two table look-ups.

    Attributes
    ----------
    slots
        Height × width: ``cell * shades + shade``. The cell after the last is the background.
    tones
        For each shade, how far it is from a cell's own colour toward the white of a border or, if
        negative, toward black. The first is 0.
    visible
        If not None, the cells that `slots` counts. Most cells of a solid tissue are hidden.
    """

    slots: np.ndarray
    tones: np.ndarray
    visible: np.ndarray | None = None

    @property
    def shades(self) -> int:
        return len(self.tones)

    def tints(self, colors: np.ndarray) -> np.ndarray:
        """(Colours + 1) × shades × RGB: all that a pixel can be. The last is the background."""
        own = with_white(colors).astype(float)[:, None]
        tones = self.tones[:, None]
        return np.rint(own + tones * np.where(tones < 0, own, 255 - own)).astype(np.uint8)

    def paint(self, tints: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The picture of cells with these colour codes, in whatever pixel format `tints` has."""
        codes = codes if self.visible is None else codes[self.visible]
        table = tints.take(np.append(codes, len(tints) - 1), axis=0)
        return table.reshape(-1, *tints.shape[2:]).take(self.slots, axis=0)


def border_width(cell_width: float, thinnest: float) -> float:
    """How thick a border suits a cell, in the unit of the arguments."""
    return float(np.clip(0.05 * cell_width, thinnest, 8 * thinnest))


def rasterize(shapes: Shapes, scale: float) -> Raster:
    """The box around the cells, at `scale` pixels per unit of length."""
    width, height = np.maximum(1, np.ceil(shapes.size * scale - 1e-6)).astype(int).tolist()
    to_pixels = Affine2D().translate(*-shapes.corner).scale(scale)
    if shapes.depths is not None:
        return _solid(shapes, shapes.depths, scale, width, height)
    if shapes.spacing * scale < SMALLEST_POLYGON:
        if shapes.image is not None:
            return Raster(_sampled(shapes.image, len(shapes.centers), width, height), np.zeros(1))
        return Raster(_nearest_cells(shapes, scale, width, height), np.zeros(1))

    count = len(shapes.centers)
    renderer = RendererAgg(width, height, 72)
    pixels = np.asarray(renderer.buffer_rgba())
    cells = PolyCollection(list(shapes.polygons), transform=to_pixels, snap=False)
    cells.set_figure(Figure(dpi=72))

    # Each cell is filled with its own number, spelled as a colour.
    numbers = np.arange(count, dtype="<u4").view(np.uint8).reshape(count, 4)
    cells.set(facecolor=numbers[:, :3] / 255, edgecolor="none", antialiased=False)
    cells.draw(renderer)
    slots = np.where(pixels[..., 3], pixels.view("<u4")[..., 0] & 0xFFFFFF, count).astype(np.intp)

    renderer.clear()
    line = border_width(shapes.spacing * scale, 0.3)
    cells.set(facecolor="none", edgecolor="white", linewidth=line, antialiased=True)
    cells.draw(renderer)
    slots *= BORDER_SHADES
    slots += np.rint(pixels[..., 3] * np.float32((BORDER_SHADES - 1) / 255)).astype(np.uint8)
    return Raster(slots, np.linspace(0, 1, BORDER_SHADES))


def _solid(shapes: Shapes, depths: np.ndarray, scale: float, width: int, height: int) -> Raster:
    from tissue.render.balls import shaded  # late, since it needs numba

    balls = np.column_stack([shapes.centers - shapes.corner, depths]) * scale
    cells, tones = shaded(balls, shapes.reach[0] * scale, width, height)
    visible = np.unique(cells[cells >= 0])
    slots = np.where(cells < 0, len(visible), np.searchsorted(visible, cells))
    order = np.argsort(SOLID_TONES)
    shades = order[np.digitize(tones, np.convolve(SOLID_TONES[order], [0.5, 0.5], "valid"))]
    return Raster(slots * len(SOLID_TONES) + shades, SOLID_TONES, visible)


def _sampled(image: np.ndarray, count: int, width: int, height: int) -> np.ndarray:
    """Height × width: the cell of a label image at the middle of each pixel."""
    rows = ((np.arange(height) + 0.5) * image.shape[0] / height).astype(np.intp)
    columns = ((np.arange(width) + 0.5) * image.shape[1] / width).astype(np.intp)
    return (image[np.ix_(rows, columns)].astype(np.intp) - 1) % (count + 1)


def _nearest_cells(shapes: Shapes, scale: float, width: int, height: int) -> np.ndarray:
    """Height × width: the cell whose centre is nearest, if it reaches that far."""
    from scipy import ndimage

    count = len(shapes.centers)
    # Sampling a fine regular pattern on the grid of pixels would show bands that are not in the
    # tissue. Moving each cell by up to a pixel, and letting any of them win it, leaves only grain.
    blur = 1.0 if shapes.spacing * scale < 2 else 0.0
    shaken = blur * (shapes.reach * scale < 2)
    random = np.random.default_rng(0)
    order = random.permutation(np.arange(count, dtype=np.int32))
    seeds = np.full((height, width), count, dtype=np.int32)
    for cells in np.array_split(order, count // 2**16 + 1):
        spots = (shapes.centers[cells] - shapes.corner) * scale
        spots += shaken * random.uniform(-1, 1, spots.shape)
        columns, rows = np.clip(spots, 0, [width - 1, height - 1]).astype(np.intp).T
        seeds[height - 1 - rows, columns] = cells

    rows, columns = ndimage.distance_transform_edt(
        seeds == count, return_distances=False, return_indices=True
    )
    nearest = seeds[rows, columns].astype(np.intp)
    reach_x, reach_y = shapes.reach * scale + 1 + shaken
    rows -= np.arange(height, dtype=np.int32)[:, None]
    columns -= np.arange(width, dtype=np.int32)
    nearest[np.hypot(columns / np.float32(reach_x), rows / np.float32(reach_y)) > 1] = count
    return nearest
