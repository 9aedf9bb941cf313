"""Random numbers that depend only on the seed, the cell, the step and which draw is asked for.

The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11, 2011). It has no state, so
threads, block sizes, observations and restarts cannot change what a cell draws.
"""

import math

import numpy as np

from tissue.engine.compiling import inline
from tissue.engine.kernel import Block
from tissue.engine.vectormath import log, polynomial

Word = np.uint64
_LOW = Word(0xFFFFFFFF)
_HALF = Word(32)
_ONE_BITS = np.float64(1).view(Word)
_SINE_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8))
_COSINE_SERIES = tuple((-1) ** n / math.factorial(2 * n) for n in range(8))


@inline
def philox(a: Word, b: Word, c: Word, d: Word, key: Word) -> tuple[Word, Word]:
    """128 random bits for a counter of four 32-bit words."""
    key_low, key_high = key & _LOW, key >> _HALF
    for _ in range(10):
        # The upper halves of a to d hold leftovers, which only the products must not see.
        first, second = (a & _LOW) * Word(0xD2511F53), (c & _LOW) * Word(0xCD9E8D57)
        a, b, c, d = (second >> _HALF) ^ b ^ key_low, second, (first >> _HALF) ^ d ^ key_high, first
        key_low, key_high = key_low + Word(0x9E3779B9), key_high + Word(0xBB67AE85)
    return (a << _HALF) | (b & _LOW), (c << _HALF) | (d & _LOW)


@inline
def stream(block: Block, purpose: int) -> tuple[Word, Word, Word, Word]:
    """The numbers of this step for one of 2³¹ purposes; pass it on with a cell's id and a draw."""
    step = Word(block.step)
    return step & _LOW, (step >> _HALF) << Word(20), Word(purpose), Word(block.key)


@inline
def _bits(source: tuple[Word, Word, Word, Word], cell: int, draw: int) -> tuple[Word, Word]:
    step_low, step_high, purpose, key = source
    return philox(Word(cell), step_low, step_high | Word(draw), purpose, key)


@inline
def _unit(bits: Word) -> float:
    return 2.0 - Word((bits >> Word(12)) | _ONE_BITS).view(np.float64)


@inline
def uniform_pair(
    source: tuple[Word, Word, Word, Word], cell: int, draw: int
) -> tuple[float, float]:
    """Two independent numbers in (0, 1], for each `draw` below 2²⁰."""
    first, second = _bits(source, cell, draw)
    return _unit(first), _unit(second)


@inline
def normal_pair(source: tuple[Word, Word, Word, Word], cell: int, draw: int) -> tuple[float, float]:
    """Two independent standard normal numbers (Box-Muller), for each `draw` below 2²⁰."""
    first, second = _bits(source, cell, draw)
    radius = math.sqrt(-2.0 * log(_unit(first)))
    # The angle covers a quarter of the circle, and two spare bits reflect it onto the rest.
    angle = (_unit(second) - 0.5) * (math.pi / 2)
    across = radius * angle * polynomial(angle * angle, _SINE_SERIES)
    along = radius * polynomial(angle * angle, _COSINE_SERIES)
    along = -along if second & Word(1) else along
    swap = second & Word(2)
    return (across if swap else along), (along if swap else across)
