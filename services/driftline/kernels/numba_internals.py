"""Every use of numba's private parts. tests/kernels/test_numba_internals.py checks each one."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core import caching, codegen, compiler, event
from numba.core.cgutils import alloca_once_value, for_range, get_or_insert_function, unpack_tuple
from numba.extending import typeof_impl

__all__ = ["alloca_once_value", "for_range", "get_or_insert_function", "unpack_tuple"]

# Without numba's runtime, passing an array costs no atomic reference count.
# Unless it is set, fastmath is that of whichever caller is compiled first, and so is the rounding.
OPTIONS: dict[str, object] = {"error_model": "numpy", "_nrt": False, "fastmath": False}
NO_WRAPPERS: dict[str, object] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

log = logging.getLogger(__name__)


def compiled(function: Any, **options: object) -> Any:
    """`numba.njit`, but not compiled again for each constant that is passed to it."""
    dispatcher = numba.njit(function, **OPTIONS | options)
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(
        [*map(numba.types.unliteral, args)], kws
    )
    return dispatcher


def cached(function: Any, folder: Callable[[], Path]) -> Any:
    """A compiled function that is kept on disk. `folder` is asked at its first call."""
    dispatcher = compiled(function, nogil=True, pipeline_class=_KernelCompiler)
    dispatcher._cache = _KernelCache(function, folder)
    return dispatcher


def data_pointer(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


class Pinned(tuple[Any, ...]):
    """A named tuple that knows its numba type, which would else be worked out on every call."""

    def __init__(self, arrays: tuple[Any, ...]) -> None:
        self._arrays, self._numba_type_ = arrays, numba.typeof(arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pinned, (self._arrays,)


typeof_impl.register(Pinned, lambda pinned, context: pinned._numba_type_)


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Makes a kernel call its own copies of subkernels.

    numba would bind it to whichever copy the process met first. Copies can round differently, so
    the run that compiled a kernel would learn another model than a run that loads it.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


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
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, target: object) -> object:
        # The version is for numba's own folders, which it falls back on if ours is read-only.
        return super()._index_key(signature, target), self._version, _field_names(signature)


def _field_names(kinds: Any) -> tuple[Any, ...]:
    """The fields of the named tuples among these types. numba tells only their types apart."""
    tuples = (kind for kind in kinds if isinstance(kind, numba.types.BaseTuple))
    return tuple((getattr(kind, "fields", ()), _field_names(kind)) for kind in tuples)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__
        if not self.given and module.startswith("driftline."):
            self.given = True
            log.warning("Compiling kernels for this CPU. It takes a minute or two, and only once.")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
