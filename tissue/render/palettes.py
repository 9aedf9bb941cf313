"""Which colour stands for which category."""

import colorsys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import is_color_like, to_rgb

from tissue import checks

Palette = Mapping[str, Any]

UNCOMMITTED = "#C4C4C4"
OKABE_ITO = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#F0E442")
# Those of Paul Tol's muted colours, also safe for colour-blind readers, that are unlike the above.
TOL_MUTED = ("#332288", "#882255", "#999933", "#117733", "#AA4499")


def as_bytes(colors: Any) -> np.ndarray:
    """Colours × RGB from 0 to 255."""
    return np.rint(255 * np.array([to_rgb(color) for color in colors])).astype(np.uint8)


def distinct(count: int) -> list[Any]:
    """Colours for categories. Asking for more never changes the first ones."""
    safe = [*OKABE_ITO, *TOL_MUTED]
    # Steps of the golden angle keep any run of hues far apart.
    more = [
        colorsys.hls_to_rgb((0.382 * k) % 1, (0.72, 0.3, 0.52)[k % 3], 0.6)
        for k in range(count - len(safe))
    ]
    return [*safe, *more][:count]


def assign(
    kind: str, names: Sequence[str], usual: list[Any], palette: Palette | None
) -> np.ndarray:
    """Names × RGB: each name's colour in the palette, or else its usual one."""
    palette = {} if palette is None else palette
    if not isinstance(palette, Mapping):
        raise TypeError(
            f"palette must map each {kind} to a colour, as in {{{names[-1]!r}: 'teal'}}, "
            f"not {palette!r}"
        )
    checks.require_known(kind, palette, names)
    for name, color in palette.items():
        if not is_color_like(color):
            raise ValueError(f"palette gives {name!r} the colour {color!r}, which is not a colour")
    return as_bytes(palette.get(name, color) for name, color in zip(names, usual, strict=True))


def fate_colors(names: Sequence[str], palette: Palette | None) -> np.ndarray:
    """Fates × RGB. Colours go by a fate's place in the recording, so all pictures agree."""
    return assign("fate", names, [UNCOMMITTED, *distinct(len(names) - 1)], palette)
