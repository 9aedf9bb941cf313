"""White noise, as a force that is constant over a sub-step.

Under Euler's method this is the Euler-Maruyama scheme. When a step is halved, its Brownian path is
refined and not drawn again, so error control cannot bias the noise.
"""

import math

from tissue.engine.compiling import inline
from tissue.engine.kernel import Block, IntRow, Kernel, Row, Scratch, Table
from tissue.engine.loops import for_each
from tissue.engine.streams import normal_pair, stream

_FINEST_LEVEL = 30  # halves are numbered in 31 bits


@Kernel
def white_noise(block: Block, forces: Table, ids: IntRow) -> None:
    """Fill an even number of rows with independent forces of unit strength."""
    size, level = block.size, block.level
    step_length = block.dt * (1 << level)
    for row in range(len(forces)):
        for i in range(size):
            forces[row, i] = 0.0
    # Level -1 is the mean force over the whole step. Each later one adds a Haar wavelet.
    for coarser in range(-1, min(level, _FINEST_LEVEL)):
        purpose, scale = 0, 1 / math.sqrt(step_length)
        if coarser >= 0:
            purpose = (1 << coarser) + (block.part >> (level - coarser))
            second_half = (block.part >> (level - coarser - 1)) & 1
            scale *= (1 - 2 * second_half) * math.sqrt(1 << coarser)
        source = stream(block, purpose)
        for pair in range(len(forces) // 2):
            for_each(size, _add_pair, (forces, pair, scale, source, ids))


@inline
def _add_pair(i: int, forces: Table, pair: int, scale: float, source: tuple, ids: IntRow) -> int:
    first, second = normal_pair(source, ids[i], pair)
    forces[2 * pair, i] += scale * first
    forces[2 * pair + 1, i] += scale * second
    return 0


@Kernel
def add_noise(block: Block, out: Table, is_state: int, forces: Table, strengths: Scratch) -> None:
    """To the rates, or to a state that its rates have already moved."""
    size, scale = block.size, block.dt if is_state else 1.0
    for variable in range(len(out)):
        for i in range(size):
            out[variable, i] += scale * (strengths[variable, i] * forces[variable, i])


@Kernel
def add_zero_sum_noise(
    block: Block, out: Table, is_state: int, forces: Table, strength: Row, owed: Row
) -> None:
    """Independent noise less its mean, made from one force fewer by Helmert's rotation.

    Each force pushes one variable, and all later ones share the opposite push.
    """
    size, last, scale = block.size, len(out) - 1, block.dt if is_state else 1.0
    for i in range(size):
        owed[i] = 0.0
    for variable in range(last):
        later = last - variable
        unit = 1 / math.sqrt(later * (later + 1))
        for i in range(size):
            push = unit * strength[i] * forces[variable, i]
            out[variable, i] += scale * (later * push - owed[i])
            owed[i] += push
    for i in range(size):
        out[last, i] -= scale * owed[i]
