"""A fixed number of neighbouring values in vector registers.

LLVM vectorises innermost loops only, and in a neighbour sum the innermost loop runs over a cell's
few neighbours. With these, that loop handles many cells at once.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from tissue.engine.compiling import INTERPRETED

LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(cgutils.gep(builder, data, start), _VECTOR.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def _zeros(_: Any) -> Any:
    return _LANES(), lambda *_: _VECTOR(None)


@intrinsic
def _add_scaled(_: Any, total: Any, factor: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_pointer(context, builder, array, *values[2:]), align=8)
        return builder.fadd(values[0], builder.fmul(loaded, _spread(builder, values[1])))

    return _LANES(_LANES, types.float64, array, types.int64), generate


@intrinsic
def _store_scaled(_: Any, total: Any, factor: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        scaled = builder.fmul(values[0], _spread(builder, values[1]))
        builder.store(scaled, _pointer(context, builder, array, *values[2:]), align=8)

    return types.none(_LANES, types.float64, array, types.int64), generate


def zeros() -> np.ndarray:
    return np.zeros(LANES)


def add_scaled(total: np.ndarray, factor: float, array: np.ndarray, start: int) -> np.ndarray:
    return total + factor * array[start : start + LANES]


def store_scaled(total: np.ndarray, factor: float, array: np.ndarray, start: int) -> None:
    array[start : start + LANES] = factor * total


if not INTERPRETED:
    zeros, add_scaled, store_scaled = _zeros, _add_scaled, _store_scaled  # type: ignore
