"""A loop over cells for long calculations."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from tissue.engine.compiling import INLINE

_INTERLEAVED_VECTORS = 4


def for_each(size: int, body: Any, arguments: tuple[Any, ...]) -> int:
    """The largest of 0 and the whole numbers ``body(i, *arguments)``, for each i below `size`.

    LLVM works on one vector at a time in a long loop body, and the processor then waits on each
    link of the chain. This loop asks for several at once, which numba's own loops cannot.
    """
    return max(0, *(body(i, *arguments) for i in range(size)))


@intrinsic
def _interleaved(typing: Any, size: Any, body: Any, arguments: Any) -> Any:
    call = typing.resolve_function_type(body, (types.int64, *arguments), {})

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = context.get_function(body, call)
        context.add_linking_libs(getattr(function, "libs", ()))
        unpacked = cgutils.unpack_tuple(builder, values[2])
        largest = cgutils.alloca_once_value(builder, ir.IntType(64)(0))
        with cgutils.for_range(builder, values[0]) as loop:
            pair = builder.load(largest), function(builder, [loop.index, *unpacked])
            builder.store(builder.select(builder.icmp_signed(">", *pair), *pair), largest)
            last = builder.basic_block
        module = builder.module
        hint = module.add_metadata(
            ["llvm.loop.interleave.count", ir.IntType(32)(_INTERLEAVED_VECTORS)]
        )
        identity = ir.MDValue(module, [], name=str(len(module.metadata)))
        identity.operands = (identity, hint)  # a loop's metadata starts with itself
        last.terminator.set_metadata("llvm.loop", identity)
        return builder.load(largest)

    return types.int64(types.int64, body, arguments), generate


@overload(for_each, jit_options={"_nrt": False, **INLINE}, strict=False)
def _for_each(size: Any, body: Any, arguments: Any) -> Any:
    return lambda size, body, arguments: _interleaved(size, body, arguments)
