"""Opaque balls as pixels, lit from the upper left."""

import numpy as np
from scipy import ndimage

from tissue.engine.compiling import cached

LIGHT = np.array([-0.35, 0.45, 0.82])
FINE = 2  # samples along each side of a pixel


def shaded(
    balls: np.ndarray, radius: float, width: int, height: int
) -> tuple[np.ndarray, np.ndarray]:
    """Height × width: the nearest of balls that are given in pixels, or -1, and the tone there.

    A tone runs from -1 for black, through 0 for the ball's own colour, to 1 for white.
    """

    balls, radius = balls * FINE, max(radius * FINE, 1.0)
    cells, depth, light = _nearest_balls(balls, radius, width * FINE, height * FINE, LIGHT)
    covered = cells >= 0
    back, front = np.quantile(depth[covered], [0, 1])
    depth[~covered] = back
    # What lies deeper than its surroundings is in their shadow, as in creases and in a lumen.
    around = ndimage.uniform_filter(depth, int(3 * radius) | 1)
    shadow = np.clip((around - depth) / (2 * radius), 0, 1)
    fog = (front - depth) / max(front - back, 8 * radius)
    tone = (0.45 + 0.7 * light) * (1 - 0.35 * fog) * (1 - 0.6 * shadow) - 1
    tone[~covered] = 1

    def samples(array: np.ndarray) -> np.ndarray:
        return np.array([array[i::FINE, j::FINE] for i in range(FINE) for j in range(FINE)])[
            :, ::-1
        ]

    nearest = np.take_along_axis(samples(cells), samples(depth + covered).argmax(axis=0)[None], 0)
    return nearest[0], samples(tone).mean(axis=0)


@cached()
def _nearest_balls(
    balls: np.ndarray, radius: float, width: int, height: int, lamp: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells = np.full((height, width), -1, dtype=np.int32)
    depth = np.full((height, width), -np.inf, dtype=np.float32)
    light = np.zeros((height, width), dtype=np.float32)
    for cell in range(len(balls)):
        x, y, z = balls[cell, 0], balls[cell, 1], balls[cell, 2]
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, height)):
            for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, width)):
                u, v = (column + 0.5 - x) / radius, (row + 0.5 - y) / radius
                if u * u + v * v < 1:
                    w = np.sqrt(1 - u * u - v * v)
                    if z + w * radius > depth[row, column]:
                        cells[row, column], depth[row, column] = cell, z + w * radius
                        light[row, column] = max(u * lamp[0] + v * lamp[1] + w * lamp[2], 0.0)
    return cells, depth, light
