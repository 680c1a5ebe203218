"""Named tuples that kernels take as one pointer, and whose fields they read where they need them.

numba passes a tuple as every word of every array in it: a thousand arguments for a learner's
engine. That is slow to call, and slower still to compile.
"""

from hashlib import blake2b
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from driftline.kernels.numba_internals import AttributeTemplate, Typed, array_value

_WORD = ir.IntType(8 * np.intp().itemsize)
_POINTER = _WORD.as_pointer()
# Places in a tuple and in numpy's PyArrayObject, in words. The ABIs fix them.
_FIRST_ITEM = tuple.__basicsize__ // tuple.__itemsize__
_DATA, _, _SHAPE, _STRIDES = (object.__basicsize__ // tuple.__itemsize__ + at for at in range(4))


class Pinned(Typed):
    """A named tuple of arrays, numbers and further tuples. Its arrays may be resized in place."""

    def __init__(self, arrays: tuple[Any, ...]) -> None:
        kind, self.contents = _typed(arrays)
        self._arrays = arrays
        super().__init__(kind)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pinned, (self._arrays,)


def _typed(value: Any) -> tuple[Any, Any]:
    """The value's type in a kernel, and the value with each number put in an array."""
    if not isinstance(value, tuple):
        return numba.typeof(value), np.asanyarray(value)
    kinds, contents = zip(*map(_typed, value), strict=True)
    if not hasattr(value, "_fields"):
        return numba.types.BaseTuple.from_types(kinds), contents
    return _PinnedType(type(value).__name__, dict(zip(value._fields, kinds, strict=True))), contents


class _PinnedType(numba.types.Type):  # type: ignore[misc]
    """Compiled code holds the address of a Python tuple."""

    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.members = members
        # Types are told apart by their names, which also go into every symbol.
        layout = " ".join(f"{field}:{kind.name}" for field, kind in members.items())
        super().__init__(f"{name}_{blake2b(layout.encode(), digest_size=8).hexdigest()}")


register_model(_PinnedType)(models.OpaqueModel)


@unbox(_PinnedType)  # type: ignore[untyped-decorator]
def _unbox(kind: _PinnedType, given: Any, call: Any) -> Any:
    contents = call.pyapi.object_getattr_string(given, "contents")
    call.pyapi.decref(contents)  # the argument keeps it alive
    return NativeValue(contents)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _PinnedType

    def generic_resolve(self, kind: _PinnedType, field: str) -> Any:
        return kind.members.get(field)


@lower_getattr_generic(_PinnedType)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, kind: _PinnedType, owner: Any, field: str) -> Any:
    return _item(context, builder, kind.members[field], owner, list(kind.members).index(field))


def _item(context: Any, builder: Any, kind: Any, owner: Any, place: int) -> Any:
    """An item of a Python tuple, as compiled code holds it."""
    item = _load(builder, owner, _FIRST_ITEM + place)
    if isinstance(kind, _PinnedType):
        return builder.bitcast(item, context.get_value_type(kind))
    if isinstance(kind, numba.types.BaseTuple):
        items = [_item(context, builder, each, item, at) for at, each in enumerate(kind)]
        return context.make_tuple(builder, kind, items)
    data = _load(builder, item, _DATA)
    if not isinstance(kind, numba.types.Array):
        number = builder.bitcast(data, context.get_data_type(kind).as_pointer())
        return context.unpack_value(builder, kind, number)
    shape, strides = (
        [_load(builder, axes, axis, _WORD) for axis in range(kind.ndim)]
        for axes in (_load(builder, item, at) for at in (_SHAPE, _STRIDES))
    )
    return array_value(context, builder, kind, data, shape, strides)


def _load(builder: Any, start: Any, place: int, holds: Any = _POINTER) -> Any:
    """A word that stays as it is while a kernel runs, so that LLVM may keep it out of loops."""
    address = builder.gep(builder.bitcast(start, _POINTER), [_WORD(place)], inbounds=True)
    loaded = builder.load(builder.bitcast(address, holds.as_pointer()))
    loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
    return loaded
