"""Makes a kernel from a function of one cell, which LLVM then vectorises across cells."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from tissue.engine.compiling import INLINE, INTERPRETED, inline
from tissue.engine.kernel import Block, Kernel, Scratch, Table
from tissue.engine.loops import for_each

if TYPE_CHECKING:
    from tissue.engine.program import Program


def floats_type(names: Any) -> Any:
    """The numba type of a named tuple class that holds floats."""
    return types.BaseTuple.from_types([types.float64] * len(names._fields), names)


class RateKernel:
    """The kernel of ``rates(x, s, p)``, whose arguments are of three named tuple classes."""

    def __init__(self, rates: Any, classes: Sequence[Any], cache_as: str | None = None) -> None:
        state_of, inputs_of, parameters_of = map(_column_reader, classes)

        @inline
        def with_shared(i: int, out: Scratch, state: Table, inputs: Scratch, p: Any) -> None:
            _store(out, i, rates(state_of(state, i), inputs_of(inputs, i), p))

        @inline
        def with_own(i: int, out: Scratch, state: Table, inputs: Scratch, table: Scratch) -> None:
            with_shared(i, out, state, inputs, parameters_of(table, i))

        def each_cell(
            block: Block, out: Scratch, state: Table, inputs: Scratch, table: Scratch, vary: int
        ) -> None:
            if vary:
                for_each(block.size, with_own, (out, state, inputs, table))
            else:  # here LLVM works out just once whatever depends on parameters alone
                for_each(block.size, with_shared, (out, state, inputs, parameters_of(table, 0)))

        self._kernel = Kernel(each_cell, cache_as=cache_as)

    def emit(self, program: "Program", parameters: Sequence[float | np.ndarray]) -> None:
        vary = any(isinstance(value, np.ndarray) for value in parameters)
        table = program.table(parameters)
        program.call(self._kernel, program.rates, program.state, program.inputs, table, vary)


def _item(context: Any, builder: Any, kind: Any, table: Any, row: int, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, table)
    return cgutils.get_item_pointer(context, builder, kind, array, [column.type(row), column])


def _column_reader(names: Any) -> Callable[[np.ndarray, int], Any]:
    if INTERPRETED:
        return lambda table, column: names(*table[:, column])
    result = floats_type(names)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, (table, column) = signature.args[0], values
        items = (_item(context, builder, kind, table, row, column) for row in range(len(result)))
        return context.make_tuple(builder, result, [builder.load(item) for item in items])

    return intrinsic(lambda _, table, column: (result(table, types.int64), generate))


def _store(table: np.ndarray, column: int, values: Any) -> None:
    table[:, column] = values


@intrinsic
def _store_tuple(_: Any, table: Any, column: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for row, kind in enumerate(values):
            value = builder.extract_value(arguments[2], row)
            item = _item(context, builder, table, arguments[0], row, arguments[1])
            builder.store(context.cast(builder, value, kind, types.float64), item)

    return types.none(table, types.int64, values), generate


@overload(_store, jit_options={"_nrt": False, **INLINE}, strict=False)
def _compiled_store(table: Any, column: Any, values: Any) -> Any:
    if isinstance(values, types.BaseTuple):
        return lambda table, column, values: _store_tuple(table, column, values)
    return lambda table, column, values: _store_tuple(table, column, (values,))
