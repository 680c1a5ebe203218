"""Asking the CPU for memory before a kernel needs it."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_FOR_READING, _ALL_CACHES, _DATA = 0, 3, 1


def _prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in (_FOR_READING, _ALL_CACHES, _DATA)]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *hints)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *hints])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


# Takes a contiguous array and an offset into its flat form. It never faults.
prefetch = cast(Callable[[Any, int], None], intrinsic(_prefetch))
