"""Explicit Runge-Kutta methods: their tables, and the kernels that move a state by its rates."""

from dataclasses import dataclass

import numpy as np

from tissue.engine.compiling import inline
from tissue.engine.kernel import Block, Kernel, Row, Scratch, Table

RELATIVE_TOLERANCE = 1e-7
ABSOLUTE_TOLERANCE = 1e-13


@dataclass(frozen=True)
class Method:
    """Stage j is evaluated at `nodes[j]`, and `weights[j]` gives the next state from all so far.

    The weights of an embedded solution of lower order, if given, make the method adaptive.
    """

    name: str
    nodes: tuple[float, ...]
    weights: tuple[tuple[float, ...], ...]
    embedded: tuple[float, ...] | None = None


METHODS = {
    method.name: method
    for method in (
        Method("euler", (0,), ((1,),)),
        Method("heun", (0, 1), ((1,), (1 / 2, 1 / 2))),
        Method(
            "rk4",
            (0, 1 / 2, 1 / 2, 1),
            ((1 / 2,), (0, 1 / 2), (0, 0, 1), (1 / 6, 1 / 3, 1 / 3, 1 / 6)),
        ),
        # Cash and Karp, ACM Transactions on Mathematical Software 16:201 (1990): orders 5 and 4.
        Method(
            "adaptive",
            (0, 1 / 5, 3 / 10, 3 / 5, 1, 7 / 8),
            (
                (1 / 5,),
                (3 / 40, 9 / 40),
                (3 / 10, -9 / 10, 6 / 5),
                (-11 / 54, 5 / 2, -70 / 27, 35 / 27),
                (1631 / 55296, 175 / 512, 575 / 13824, 44275 / 110592, 253 / 4096),
                (37 / 378, 0, 250 / 621, 125 / 594, 0, 512 / 1771),
            ),
            (2825 / 27648, 0, 18575 / 48384, 13525 / 55296, 277 / 14336, 1 / 4),
        ),
    )
}


@Kernel
def copy(block: Block, out: Table, values: Table) -> None:
    size = block.size
    for row in range(len(out)):
        for i in range(size):
            out[row, i] = values[row, i]


@Kernel
def weigh(block: Block, out: Scratch, rates: Scratch, earlier: Table, weights: Row) -> None:
    """The weighted sum of the rates of earlier stages and, last, of this one."""
    size, n_variables = block.size, len(rates)
    for variable in range(n_variables):
        weight = weights[-1]
        for i in range(size):
            out[variable, i] = weight * rates[variable, i]
        for stage in range(len(weights) - 1):
            weight, row = weights[stage], stage * n_variables + variable
            if weight != 0.0:
                for i in range(size):
                    out[variable, i] += weight * earlier[row, i]


@Kernel
def move(block: Block, state: Table, rates: Scratch) -> None:
    size, dt, largest = block.size, block.dt, 0
    for variable in range(len(state)):
        for i in range(size):
            level = state[variable, i] + dt * rates[variable, i]
            state[variable, i] = level
            largest = max(largest, magnitude(level))
    check_moved(block, state, largest)


@inline
def check_moved(block: Block, state: Table, largest: int) -> None:
    """Report a level that is not finite, given the largest `magnitude` in the state."""
    if largest >= magnitude(np.inf):
        for i in range(block.size):
            for variable in range(len(state)):
                _check(block, state[variable, i], i, variable)


@Kernel
def judge(block: Block, state: Table, start: Table, disagreement: Scratch) -> None:
    """Report the largest error of a sub-step, in units of the tolerance."""
    size, dt = block.size, block.dt
    for variable in range(len(state)):
        largest = 0
        for i in range(size):
            level = max(abs(state[variable, i]), abs(start[variable, i]))
            disagreement[variable, i] *= dt / (ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * level)
            largest = max(largest, magnitude(disagreement[variable, i]))
        error = np.int64(min(largest, magnitude(np.inf))).view(np.float64)
        if error > max(block.error, 1.0) and block.failed_sweep > block.sweep:
            for i in range(size):
                if magnitude(disagreement[variable, i]) == largest:
                    block.culprit_slot, block.culprit_variable = block.slot + i, variable
        block.error = max(block.error, error)


@Kernel
def check_cells(block: Block, state: Table, n_variables: int) -> None:
    """Report a level that is not finite, in a state of cells × variables."""
    for i in range(block.size):
        largest = 0
        for variable in range(n_variables):
            largest = max(largest, magnitude(state[i, variable]))
        for variable in range(n_variables if largest >= magnitude(np.inf) else 0):
            _check(block, state[i, variable], i, variable)


@Kernel
def check_rows(block: Block, state: Table, n_variables: int) -> None:
    """The same for variables × cells."""
    size, largest = block.size, 0
    for variable in range(n_variables):
        for i in range(size):
            largest = max(largest, magnitude(state[variable, i]))
    check_moved(block, state[:n_variables], largest)


@inline
def magnitude(value: float) -> int:
    """Ordered as |value| is, with NaN last. The maximum of integers vectorises."""
    return int(np.float64(value).view(np.int64) & 0x7FFF_FFFF_FFFF_FFFF)


@inline
def _check(block: Block, level: float, i: int, variable: int) -> None:
    if not abs(level) < np.inf and block.sweep < block.failed_sweep:
        block.failed_sweep = block.sweep
        block.culprit_slot, block.culprit_variable = block.slot + i, variable
