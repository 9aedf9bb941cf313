"""Kernels: functions that work on one block of cells, and that the scheduler calls by address.

A kernel takes a `Block` and then operands, whose annotations say what they are::

    @Kernel
    def double(block: Block, out: Row, value: Row) -> None:
        for i in range(block.size):
            out[i] = 2 * value[i]

All kernels share one machine-level signature, so the scheduler is compiled once for all of them.
"""

import ctypes
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload
from numba.np.arrayobj import populate_array

from tissue.engine.compiling import INLINE, INTERPRETED, can_cache, inline, stamped

BLOCK_SIZE = 512

BLOCK = np.dtype(
    [
        # Which cells. Per-cell operands already start at the block's first cell.
        ("size", "i8"),
        ("index", "i8"),
        ("first", "i8"),  # within the cells of one regulator
        ("slot", "i8"),  # within all cells
        ("thread", "i8"),
        ("parity", "i8"),  # which of the two buffers of published levels is current
        # When.
        ("sweep", "i8"),
        ("step", "i8"),
        ("time", "f8"),
        ("next_time", "f8"),
        ("dt", "f8"),  # of this sub-step, which is number `part` of 2**level in the step
        ("level", "i8"),
        ("part", "i8"),
        ("key", "u8"),  # of the random streams
        # What kernels report back.
        ("error", "f8"),
        ("failed_sweep", "i8"),
        ("culprit_slot", "i8"),
        ("culprit_variable", "i8"),
        ("raised", "i8"),
        ("padding", "i8", 29),  # threads write to their own records, which share no cache line
    ]
)
Block = Any


@dataclass(frozen=True)
class _ArrayKind:
    dtype: type
    ndim: int
    width: int | None = None


Row = Annotated[np.ndarray, _ArrayKind(np.float64, 1)]
Table = Annotated[np.ndarray, _ArrayKind(np.float64, 2)]
# A width known when compiling proves that rows do not overlap, so loops over many still vectorise.
Scratch = Annotated[np.ndarray, _ArrayKind(np.float64, 2, BLOCK_SIZE)]
IntRow = Annotated[np.ndarray, _ArrayKind(np.int32, 1)]
ByteTable = Annotated[np.ndarray, _ArrayKind(np.int8, 2)]
IntTable = Annotated[np.ndarray, _ArrayKind(np.int32, 2)]


class Operand(NamedTuple):
    """Where an argument lies: at `address`, plus so many bytes per cell, thread and parity.

    For a plain number, `address` holds the bits of the number itself.
    """

    address: int
    per_cell: int = 0
    per_thread: int = 0
    per_parity: int = 0
    rows: int = 1
    columns: int = 0

    def part(self, first: int, rows: int = 1) -> "Operand":
        """Some rows of a table."""
        return self._replace(address=self.address + 8 * first * self.columns, rows=rows)

    def flat(self) -> "Operand":
        """A table as one Row."""
        return self._replace(rows=1, columns=self.rows * self.columns)


_MOVES = ("first", "thread", "parity")
_interpreted: dict[int, Callable[[Block, int], int]] = {}


class Kernel:
    """A block function, compiled on first use. See the module's docstring.

    Parameters
    ----------
    cache_as
        A name to keep the compiled code under. The package's own module-level kernels have one
        by default. Others are compiled in each process, since we cannot see what they depend on.
    """

    def __init__(self, function: Any, *, cache_as: str | None = None) -> None:
        self.function = function
        hints = get_type_hints(function, include_extras=True)
        names = list(inspect.signature(function).parameters)[1:]
        self.kinds = [
            getattr(hints.get(name), "__metadata__", [hints.get(name)])[0] for name in names
        ]
        for name, kind in zip(names, self.kinds, strict=True):
            if kind not in (int, float) and not isinstance(kind, _ArrayKind):
                raise TypeError(
                    f"annotate {name!r} of kernel {function.__name__} as Row, Table, Scratch, "
                    "IntRow, IntTable, ByteTable, int or float"
                )
        if function.__module__.startswith("tissue.") and "<locals>" not in function.__qualname__:
            cache_as = f"{function.__module__}.{function.__name__}".replace(".", "_")
        self._cache_as = cache_as

    @cached_property
    def address(self) -> int:
        unpack = _unpack_in_python if INTERPRETED else _unpack_compiled
        name = self._cache_as or f"kernel_{id(self)}"
        entry = stamped(_entry, name, _body=inline(self.function), _unpack=unpack(self.kinds))
        if INTERPRETED:
            _interpreted[id(entry)] = entry
            return id(entry)
        signature = types.int64(numba.from_dtype(BLOCK), types.int64)
        cache = self._cache_as is not None and can_cache(entry)
        self._compiled = numba.cfunc(signature, cache=cache, error_model="numpy", _nrt=False)(entry)
        return self._compiled.address


_body: Any
_unpack: Any


def _entry(block: Block, operands: int) -> int:
    """Each kernel gets a copy of this, with its own `_body` and `_unpack`."""
    _body(block, *_unpack(block, operands))  # noqa: F821
    return 1  # numba prints an exception that leaves a C function, and returns 0


def _unpack_compiled(kinds: list[Any]) -> Any:
    def numba_type(kind: Any) -> Any:
        if isinstance(kind, _ArrayKind):
            return types.Array(numba.from_dtype(np.dtype(kind.dtype)), kind.ndim, "C")
        return numba.typeof(kind())

    result = types.Tuple([numba_type(kind) for kind in kinds])
    word = ir.IntType(64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def read(base: Any, index: int) -> Any:
            return builder.load(builder.gep(base, [word(index)]))

        block = builder.bitcast(arguments[0], word.as_pointer())
        table = builder.inttoptr(arguments[1], word.as_pointer())
        moves = [read(block, BLOCK.fields[name][1] // 8) for name in _MOVES]  # type: ignore[index]
        values, n_fields = [], len(Operand._fields)
        for k, (kind, kind_type) in enumerate(zip(kinds, result, strict=True)):
            address, *strides, rows, columns = (
                read(table, k * n_fields + f) for f in range(n_fields)
            )
            if not isinstance(kind, _ArrayKind):
                values.append(builder.bitcast(address, context.get_value_type(kind_type)))
                continue
            for move, stride in zip(moves, strides, strict=True):
                address = builder.add(address, builder.mul(move, stride))
            columns = word(kind.width) if kind.width else columns
            size = word(np.dtype(kind.dtype).itemsize)
            array = context.make_array(kind_type)(context, builder)
            populate_array(
                array,
                data=builder.inttoptr(address, array.data.type),
                shape=[rows, columns][-kind.ndim :],
                strides=[builder.mul(columns, size), size][-kind.ndim :],
                itemsize=size,
                meminfo=None,
            )
            values.append(array._getvalue())
        return context.make_tuple(builder, result, values)

    return intrinsic(lambda _, block, operands: (result(block, operands), generate))


def _unpack_in_python(kinds: list[Any]) -> Any:
    def view(address: int, dtype: Any, shape: tuple[int, ...]) -> np.ndarray:
        memory = ctypes.c_char * int(np.prod(shape) * np.dtype(dtype).itemsize)
        return np.frombuffer(memoryview(memory.from_address(int(address))), dtype).reshape(shape)

    def unpack(block: Block, operands: int) -> Any:
        table = view(operands, np.int64, (len(kinds), len(Operand._fields)))
        for kind, (address, *strides, rows, columns) in zip(kinds, table, strict=True):
            if isinstance(kind, _ArrayKind):
                address += np.dot(strides, [block[name] for name in _MOVES])
                yield view(address, kind.dtype, (rows, columns)[-kind.ndim :])
            else:
                yield address.view(np.float64) if kind is float else address

    return unpack


def invoke(address: int, block: Block, operands: int) -> int:
    """Call what lies at `address`, which returns 0 if it failed."""
    return _interpreted[address](block, operands)


@intrinsic
def _invoke_pointer(_: Any, address: Any, block: Any, operands: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.IntType(64), [each.type for each in arguments[1:]])
        return builder.call(builder.inttoptr(arguments[0], shape.as_pointer()), arguments[1:])

    return types.int64(types.int64, block, types.int64), generate


@overload(invoke, jit_options=INLINE, strict=False)
def _invoke(address: Any, block: Any, operands: Any) -> Any:
    return lambda address, block, operands: _invoke_pointer(address, block, operands)


class Callback:
    """A Python function of one integer, at an address that `invoke` can call."""

    def __init__(self, function: Callable[[int], bool]) -> None:
        def entry(_: Block, value: int) -> int:
            return int(function(value))

        self._entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)(entry)
        self.address = ctypes.cast(self._entry, ctypes.c_void_p).value or 0
        if INTERPRETED:
            _interpreted[self.address] = entry
