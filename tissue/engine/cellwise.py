"""Makes a kernel from a function of one cell, which LLVM then vectorises across cells."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from tissue.engine.compiling import INLINE, INTERPRETED, inline
from tissue.engine.kernel import Block, Kernel, Row, Scratch, Table
from tissue.engine.loops import for_each
from tissue.engine.methods import check_moved, magnitude

if TYPE_CHECKING:
    from tissue.engine.program import Program


def floats_type(names: Any) -> Any:
    """The numba type of a named tuple class that holds floats."""
    return types.BaseTuple.from_types([types.float64] * len(names._fields), names)


class RateKernel:
    """The kernel of ``rates(x, s, p)``, whose arguments are of three named tuple classes."""

    def __init__(self, rates: Any, classes: Sequence[Any], cache_as: str | None = None) -> None:
        self._kernels = {
            moves: Kernel(
                _over_block(rates, classes, moves), cache_as=cache_as and f"{cache_as}_{moves}"
            )
            for moves in (False, True)
        }

    def emit(self, program: "Program", parameters: Sequence[float | np.ndarray]) -> None:
        vary = any(isinstance(value, np.ndarray) for value in parameters)
        operands = program.rates, program.state, program.inputs, program.table(parameters)
        program.moved = program.single_stage
        program.call(self._kernels[program.moved], *operands, vary, *program.echo())


def _over_block(rates: Any, classes: Sequence[Any], moves: bool) -> Any:
    """A kernel that stores the rates or, to save a pass, `moves` the state by Euler's method."""
    state_of, inputs_of, parameters_of = map(_column_reader, classes)
    store = _column_writer(classes[0])

    @inline
    def with_shared(
        i: int, out: Scratch, state: Table, inputs: Scratch, dt: float, echo: Row, row: int, p: Any
    ) -> int:
        x = state_of(state, i)
        values = _as_tuple(rates(x, inputs_of(inputs, i), p))
        if not moves:
            store(out, i, values)
            return 0
        levels, largest = _moved(x, values, dt), 0
        store(state, i, levels)
        chosen = levels[0]
        for k, level in enumerate(levels):
            largest, chosen = max(largest, magnitude(level)), level if k == row else chosen
        echo[i] = chosen
        return largest

    @inline
    def with_own(
        i: int,
        out: Scratch,
        state: Table,
        inputs: Scratch,
        dt: float,
        echo: Row,
        row: int,
        p: Scratch,
    ) -> int:
        return with_shared(i, out, state, inputs, dt, echo, row, parameters_of(p, i))

    def each_cell(
        block: Block,
        out: Scratch,
        state: Table,
        inputs: Scratch,
        table: Scratch,
        vary: int,
        echo: Row,
        row: int,
    ) -> None:
        size, dt = block.size, block.dt
        if vary:
            largest = for_each(size, with_own, (out, state, inputs, dt, echo, row, table))
        else:  # here LLVM works out just once whatever depends on parameters alone
            shared = parameters_of(table, 0)
            largest = for_each(size, with_shared, (out, state, inputs, dt, echo, row, shared))
        check_moved(block, state, largest)

    return each_cell


def _item(context: Any, builder: Any, kind: Any, table: Any, row: int, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, table)
    return cgutils.get_item_pointer(context, builder, kind, array, [column.type(row), column])


def _set_apart(access: Any, names: Any, row: int) -> Any:
    """Tell LLVM that a load or store touches no other row, which it must know to vectorise."""
    add = access.module.add_metadata
    scopes = [add([f"{names.__name__}.{name}", add([names.__name__])]) for name in names._fields]
    access.set_metadata("alias.scope", add([scopes.pop(row)]))
    access.set_metadata("noalias", add(scopes))
    return access


def _column_reader(names: Any) -> Callable[[np.ndarray, int], Any]:
    if INTERPRETED:
        return lambda table, column: names(*table[:, column])
    result = floats_type(names)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, (table, column) = signature.args[0], values
        items = (_item(context, builder, kind, table, row, column) for row in range(len(result)))
        loads = [_set_apart(builder.load(item), names, row) for row, item in enumerate(items)]
        return context.make_tuple(builder, result, loads)

    return intrinsic(lambda _, table, column: (result(table, types.int64), generate))


def _column_writer(names: Any) -> Callable[[np.ndarray, int, Any], None]:
    if INTERPRETED:
        return lambda table, column, values: np.copyto(table[:, column], values)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, column, values = arguments
        for row, value in enumerate(cgutils.unpack_tuple(builder, values)):
            item = _item(context, builder, signature.args[0], table, row, column)
            _set_apart(builder.store(value, item), names, row)

    floats = types.UniTuple(types.float64, len(names._fields))
    return intrinsic(lambda _, table, i, values: (types.none(table, types.int64, floats), generate))


def _as_tuple(values: Any) -> Any:
    return np.ravel(values)


@overload(_as_tuple, jit_options={"_nrt": False, **INLINE}, strict=False)
def _compiled_as_tuple(values: Any) -> Any:
    if isinstance(values, types.BaseTuple):
        return lambda values: values
    return lambda values: (values,)


def _moved(levels: Any, rates: Any, dt: float) -> Any:
    return levels + dt * rates


@overload(_moved, jit_options={"_nrt": False, **INLINE}, strict=False)
def _compiled_moved(levels: Any, rates: Any, dt: Any) -> Any:
    return lambda levels, rates, dt: _move_tuple(levels, rates, dt)


@intrinsic
def _move_tuple(_: Any, levels: Any, rates: Any, dt: Any) -> Any:
    floats = types.UniTuple(types.float64, len(levels))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, each) for each in values[:2]), strict=True)
        moved = [builder.fadd(level, builder.fmul(values[2], rate)) for level, rate in pairs]
        return context.make_tuple(builder, floats, moved)

    return floats(levels, floats, dt), generate
