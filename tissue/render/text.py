"""Words on pictures."""

from typing import Any

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

# Names and titles come from users, and a dollar sign in them is a dollar sign.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def inches(text: str, points: float, weight: str = "normal") -> float:
    """The width of a text."""
    font = FontProperties(size=points, weight=weight)
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in text.split("\n")) / 72


def clock(times: np.ndarray) -> list[str]:
    """A label for each time, all with the same decimals, and enough to tell them apart."""
    distinct = np.unique(times)
    gap = np.diff(distinct).min() if len(distinct) > 1 else abs(distinct[0]) / 100
    close = (n for n in range(12) if np.abs(times.round(n) - times).max() <= gap / 20)
    decimals = next(close, 12)
    return [f"t = {time:.{decimals}f}" for time in times]
