"""Asking the CPU for memory before a kernel needs it."""

from typing import Any

from llvmlite import ir
from numba import types

from driftline.kernels.intrinsics import emitting

_FOR_READING, _ALL_CACHES, _DATA = 0, 3, 1


@emitting(types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Fetch an item of a contiguous array, by its offset in the flat form. It never faults."""
    address = builder.bitcast(builder.gep(array, [offset]), ir.IntType(8).as_pointer())
    hints = [ir.IntType(32)(hint) for hint in (_FOR_READING, _ALL_CACHES, _DATA)]
    kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *hints)])
    builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, *hints])
