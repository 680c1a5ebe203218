"""Every use of numba's private parts. tests/kernels/test_numba_internals.py checks each one."""

from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core import caching, codegen, compiler, event
from numba.core.cgutils import alloca_once_value, for_range, get_or_insert_function, unpack_tuple
from numba.core.typing.templates import AttributeTemplate
from numba.extending import typeof_impl

from driftline.kernels.progress import CompileProgress

__all__ = [
    "AttributeTemplate",
    "alloca_once_value",
    "for_range",
    "get_or_insert_function",
    "unpack_tuple",
]

# Without numba's runtime, passing an array costs no atomic reference count.
# Unless it is set, fastmath is that of whichever caller is compiled first, and so is the rounding.
OPTIONS: dict[str, object] = {"error_model": "numpy", "_nrt": False, "fastmath": False}

_may_compile = ContextVar("may_compile", default=True)


def subkernel_options() -> dict[str, object]:
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return OPTIONS | wrappers | {"pipeline_class": _SubkernelCompiler}


def compiled(function: Any, **options: object) -> Any:
    """A function that only compiled code calls. It is not compiled again for each constant."""
    dispatcher = numba.njit(function, **subkernel_options() | options)
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(
        [*map(numba.types.unliteral, args)], kws
    )
    return dispatcher


def cached(function: Any, folder: Callable[[], Path]) -> Any:
    """A compiled function that is kept on disk. `folder` is asked at its first call."""
    dispatcher = compiled(
        function, nogil=True, no_cpython_wrapper=False, pipeline_class=_KernelCompiler
    )
    dispatcher._cache = _KernelCache(function, folder)
    return dispatcher


def is_cached(task: Callable[[], object]) -> bool:
    """Run `task`, but only up to any kernel that would have to be compiled."""
    token = _may_compile.set(False)
    try:
        task()
    except _NotCachedError:
        return False
    finally:
        _may_compile.reset(token)
    return True


class _NotCachedError(Exception):
    pass


def data_pointer(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def array_value(context: Any, builder: Any, kind: Any, data: Any, shape: Any, strides: Any) -> Any:
    """An array as compiled code holds it."""
    array = context.make_array(kind)(context, builder)
    size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


class Typed:
    """An argument that knows its numba type, which would else be worked out on every call."""

    def __init__(self, kind: Any) -> None:
        self._numba_type_ = kind


typeof_impl.register(Typed, lambda typed, context: typed._numba_type_)


class _SubkernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Stays LLVM IR, which is optimised and turned into machine code once, with its kernel.

    numba would do both for each function, together with all that the function calls.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _SubkernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        context = self.state.targetctx  # this function's own copy
        self.state.library = _SubkernelLibrary(context.codegen(), "subkernel")
        # numba tells functions apart by their entry points, which must be built-in methods.
        context.get_executable = lambda *_: object().__dir__


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Makes a kernel call its own copies of subkernels.

    numba would bind it to whichever copy the process met first. Copies can round differently, so
    the run that compiled a kernel would learn another model than a run that loads it.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Finds a kernel wherever the package is installed."""

    @classmethod
    def get_suitable_cache_subpath(cls, source: str) -> str:
        return ""


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator, *caching.CacheImpl._locator_classes[1:])


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Opens at the first call, and loads no compiler: numba's own takes a third of a second."""

    _impl_class, _cache_path = _CacheFiles, None

    def __init__(self, function: Any, folder: Callable[[], Path]) -> None:
        self._py_func, self._folder = function, folder

    def load_overload(self, signature: object, context: object) -> object:
        if not self._cache_path:
            configured, folder = numba.config.CACHE_DIR, self._folder()
            numba.config.CACHE_DIR, self._version = str(folder), folder.name
            try:
                super().__init__(self._py_func)
            finally:
                numba.config.CACHE_DIR = configured
        with self._guard_against_spurious_io_errors():
            if loaded := self._load_overload(signature, context):
                return loaded
        if not _may_compile.get():
            raise _NotCachedError
        return None

    def _index_key(self, signature: Any, target: object) -> object:
        # The version is for numba's own folders, which it falls back on if ours is read-only.
        return super()._index_key(signature, target), self._version, _field_names(signature)


def _field_names(kinds: Any) -> tuple[Any, ...]:
    """The fields of the named tuples among these types. numba tells only their types apart."""
    tuples = (kind for kind in kinds if isinstance(kind, numba.types.BaseTuple))
    return tuple((getattr(kind, "fields", ()), _field_names(kind)) for kind in tuples)


class _CompileListener(event.Listener):  # type: ignore[misc]
    progress = CompileProgress()

    def on_start(self, compiling: Any) -> None:
        self.progress.start(compiling.data["dispatcher"].py_func)

    def on_end(self, compiling: Any) -> None:
        self.progress.end()


event.register("numba:compile", _CompileListener())
