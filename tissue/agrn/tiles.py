"""Lets one kernel be vectorised across cells or across genes, whichever there are more of.

A kernel works on a *tile* of cells, and its innermost loops run over the tile's lanes. A small
network lies in memory as entries × cells and has wide tiles. A large one lies as cells × entries
and has tiles of one cell, so that those loops vanish and the loops over genes vectorise.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tissue.engine.compiling import inline
from tissue.engine.kernel import Block, Kernel

WIDE = 128
MAX_ENTRIES_OF_WIDE = 200

# After a cell's entries come these hidden rows, and then the counter of each timer.
MATRIX, DECAYS, OMEGA, STAGE, SINCE, PENDING, N_HIDDEN = range(7)
# The rows of the table of parameters.
PARAMETERS = ("omega", "xi", "speed", "threshold")
P_OMEGA, P_XI, P_SPEED, P_THRESHOLD = range(4)
# An event this close after the end of a step belongs to that step.
SLACK = 1e-6


class Tile(NamedTuple):
    first: int  # cell within the block
    size: int
    start: int  # of its first cell in the flat state
    stride: int  # between two entries of a cell


class Addressing(NamedTuple):
    """Functions for kernels with one width of tile. Indices are unsigned, to need no checks."""

    tile_at: Callable[[Block, int, int], Tile]
    lanes: Callable[[Tile], int]
    at: Callable[[Tile, int, int], Any]  # (tile, row, lane) in the state
    slot: Callable[[int, int], Any]  # (row, lane) in working memory


@cache
def addressing(width: int) -> Addressing:
    @inline
    def tile_at(block: Block, first: int, stride: int) -> Tile:
        start = first * stride if width == 1 else first
        return Tile(first, min(width, block.size - first), start, stride)

    @inline
    def lanes(tile: Tile) -> int:
        return 1 if width == 1 else tile.size

    @inline
    def at(tile: Tile, row: int, lane: int) -> Any:
        return np.uint64(tile.start + (row if width == 1 else row * tile.stride) + lane)

    @inline
    def slot(row: int, lane: int) -> Any:
        return np.uint64(row * width + lane)

    return Addressing(tile_at, lanes, at, slot)


def per_width(make: Callable[[int], Any]) -> Callable[[int], Kernel]:
    """Turn a function that writes a kernel for a width into one that gives it, compiled once."""
    return cache(lambda width: Kernel(make(width), cache_as=f"agrn_{make.__name__}_{width}"))


@inline
def window(block: Block, part: int, n_parts: int) -> tuple[float, float]:
    """The times that belong to a part of this step: after the first, up to and with the second."""
    length = block.dt / n_parts
    begin = block.time + part * length
    return begin + SLACK if begin > 0 else -np.inf, begin + length + SLACK
