"""All of a movie that stands still: where its panels go, the title and the keys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont

from tissue.render import keys, text
from tissue.render.coloring import ByFate, Coloring
from tissue.render.geometry import Shapes

# The page is laid out in inches and points, and then scaled to the size of the movie.
MARGIN, HEADER, KEY_GAP, BAR, BAR_TEXT, LEGEND_ROW = 0.2, 0.42, 0.14, 0.13, 0.5, 0.27
TITLE_POINTS, KEY_POINTS = 15, 12
LARGEST_CELL = 2.0


@dataclass(frozen=True, eq=False)
class Stage:
    """A backdrop (height × width × RGB), and the places on it of what changes.

    Attributes
    ----------
    panels
        The top row and left column of each picture of the tissue.
    scale
        Pixels per unit of the lattice's length.
    clock_box
        The rows and columns of the clock.
    """

    backdrop: np.ndarray
    panels: list[tuple[int, int]]
    scale: float
    clock_box: tuple[slice, slice]
    font: ImageFont.FreeTypeFont

    def clock(self, label: str) -> np.ndarray:
        """The grey level of each pixel in `clock_box`."""
        height, width, _ = self.backdrop[self.clock_box].shape
        image = Image.new("L", (width, height), 255)
        ImageDraw.Draw(image).text((0, height // 2), label, fill=0, font=self.font, anchor="lm")
        return np.asarray(image)


# The cells are painted on white, whatever style the user has chosen for other figures.
@matplotlib.style.context("default")
def build(
    shapes: Shapes,
    colorings: Sequence[Coloring],
    title: str | None,
    longest_clock: str,
    size: int | tuple[int, int],
) -> Stage:
    count = len(colorings)
    columns = 1 if shapes.is_strip else count if count <= 3 else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    longest = 8.0 if shapes.is_strip else 6.0 if count == 1 else 4.2
    longest = min(longest, LARGEST_CELL * shapes.size.max() / shapes.spacing)
    tissue = shapes.size * longest / shapes.size.max()
    names = [each.entries for each in colorings if isinstance(each, ByFate)]
    slot = max(tissue[0], 3.6, *(keys.legend_inches(each, KEY_POINTS, 1) for each in names))
    key = max(_key_height(each, slot) for each in colorings)
    pitch = np.array([slot + 1.5 * MARGIN, tissue[1] + KEY_GAP + key + MARGIN / 2])
    page = pitch * [columns, rows] + [MARGIN / 2, HEADER + MARGIN]

    wanted = np.array(size) if isinstance(size, tuple) else page * size / page.max()
    # H.264 stores colour in blocks of two by two pixels.
    pixels = np.maximum(2, 2 * np.rint(wanted / 2))
    dpi = (pixels / page).min()
    inset = (pixels / dpi - page) / 2
    # The half pixel keeps rounding error from costing a whole one.
    figure = Figure((pixels + 0.5) / dpi, dpi)

    def box(left: float, top: float, width: float, height: float) -> Any:
        """From inches below the page's top left corner to fractions of the figure."""
        bottom = page[1] - top - height
        corners = np.array([inset + np.array([left, bottom]), [width, height]])
        return tuple((corners / figure.get_size_inches()).ravel())

    def pixel(left: float, top: float) -> tuple[int, int]:
        return round((inset[1] + top) * dpi), round((inset[0] + left) * dpi)

    panels = []
    for place, coloring in enumerate(colorings):
        left, top = pitch * [place % columns, place // columns] + [MARGIN, MARGIN + HEADER]
        panels.append(pixel(left + (slot - tissue[0]) / 2, top))
        top += tissue[1] + KEY_GAP
        if isinstance(coloring, ByFate):
            axes = figure.add_axes(box(left, top, slot, key))
            axes.set_axis_off()
            _, across = keys.legend_shape(coloring.entries, KEY_POINTS, slot)
            keys.legend(
                axes, coloring.entries, loc="upper center", ncols=across, fontsize=KEY_POINTS
            )
        else:
            axes = figure.add_axes(box(left + slot / 2 - 1.4, top, 2.8, BAR))
            keys.color_bar(axes, coloring, "horizontal")
            axes.xaxis.label.set_fontsize(KEY_POINTS)

    clock_width = text.inches(longest_clock, TITLE_POINTS) + 0.05
    clock_left = max(0, page[0] - MARGIN - clock_width) if title else MARGIN
    if title:
        room = max(clock_left - 2 * MARGIN, 1)
        fit = min(room / max(text.inches(title, TITLE_POINTS, "bold"), 0.1), 1)
        points = TITLE_POINTS * min(fit, 1.8 / (title.count("\n") + 1))
        x, y, _, _ = box(MARGIN, MARGIN + HEADER / 3, 0, 0)
        figure.text(x, y, title, size=points, weight="bold", va="center_baseline", **text.PLAIN)
    first = pixel(clock_left, MARGIN)
    last = pixel(clock_left + clock_width + MARGIN / 2, MARGIN + HEADER * 2 / 3)

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Stage(
        backdrop=np.array(canvas.buffer_rgba())[..., :3],
        panels=panels,
        scale=dpi * longest / shapes.size.max(),
        clock_box=(slice(first[0], last[0]), slice(first[1], last[1])),
        font=ImageFont.truetype(str(findfont(FontProperties())), TITLE_POINTS * dpi / 72),
    )


def _key_height(coloring: Coloring, width: float) -> float:
    if isinstance(coloring, ByFate):
        return LEGEND_ROW * keys.legend_shape(coloring.entries, KEY_POINTS, width)[0]
    return BAR + BAR_TEXT
