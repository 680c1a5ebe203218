"""How kernels are compiled, and where the result is cached."""

import logging
import os
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import Linkage
from numba.core import caching, codegen, compiler, event
from numba.extending import overload, typeof_impl
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])
Arrays = TypeVar("Arrays", bound=tuple[Any, ...])

# Kernels may call those of their own package, and these.
_SHARED = Path(__file__).parent, Path(__file__).parent.parent / "learners" / "evolution"

# Without numba's runtime, passing an array costs no atomic reference count.
# Unless it is set, fastmath is that of whichever caller is compiled first, and so is the rounding.
_OPTIONS: dict[str, object] = {"error_model": "numpy", "_nrt": False, "fastmath": False}
_IMPLEMENTATIONS: dict[object, dict[str, Any]] = {}

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It may not allocate: callers pass its buffers."""
    return kernel_for(Path(function.__code__.co_filename).parent, function)


def kernel_for(package: Path, function: Function) -> Function:
    """A kernel that calls into `package`, and is cached with that package's own."""
    configured = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder(package))
    try:
        plain = getattr(function, "py_func", function)
        compiled: Any = _compiled(plain, nogil=True, pipeline_class=_Compiler)
        compiled._cache = _Cache(compiled.py_func)
        return cast(Function, compiled)
    finally:
        numba.config.CACHE_DIR = configured


class Pinned(tuple[Any, ...]):
    """A named tuple for kernels alone. numba would work out its type again on every call."""

    def __init__(self, arrays: tuple[Any, ...]) -> None:
        self._arrays, self._numba_type_ = arrays, numba.typeof(arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pinned, (self._arrays,)


typeof_impl.register(Pinned, lambda pinned, context: pinned._numba_type_)


def pinned(arrays: Arrays) -> Arrays:
    return cast(Arrays, Pinned(arrays))


def subkernel(function: Function) -> Function:
    """A compiled function that only kernels call."""
    return _compiled(function, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def inline_subkernel(function: Function) -> Function:
    """A subkernel that runs so often that passing its arrays would cost more than its work."""
    return _compiled(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


def section(function: Function) -> Function:
    """A step of a kernel that is compiled only as part of its caller.

    numba optimises a subkernel again inside each of its callers, so a long chain of large ones
    would take minutes to compile.
    """
    return _compiled(function, inline="always")


def summing_subkernel(function: Function) -> Function:
    """A subkernel whose sums may be reordered, which lets them use SIMD. NaN stays NaN."""
    return _compiled(
        function,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        fastmath={"reassoc", "nsz", "contract"},
    )


def per_gene(declaration: Function) -> Function:
    """A subkernel that stands for another, chosen by the dtype of its first argument.

    Passing the implementations as arguments instead would keep numba from caching the caller.
    """

    def choose(genome: Any, *others: Any) -> Any:
        return _IMPLEMENTATIONS[genome.dtype.dtype][declaration.__name__].py_func

    overload(declaration, jit_options=_OPTIONS, strict=False)(choose)
    return declaration


def implement(gene: object, **implementations: Callable[..., Any]) -> None:
    """Give the `per_gene` functions, by name, for genomes of this dtype."""
    _IMPLEMENTATIONS[gene] = implementations


def _compiled(function: Function, **options: object) -> Function:
    dispatcher = numba.njit(function, **_OPTIONS | options)
    # numba would compile a function again for each constant that is passed to it.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(
        [*map(numba.types.unliteral, args)], kws
    )
    return cast(Function, dispatcher)


@cache
def _cache_folder(package: Path) -> Path:
    """One folder per version of the sources: numba misses a change in a kernel's callees."""
    digest = blake2b(digest_size=8)
    folders = [package, *_SHARED[: 2 if package.name in ("oga", "l2gp") else 1]]
    for source in sorted({file for folder in folders for file in folder.glob("*.py")}):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("driftline") / "kernels"
    return Path(root, f"{package.name}-{digest.hexdigest()}")


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Makes a kernel call its own copies of subkernels.

    numba would bind it to whichever copy the process met first. Copies can round differently, so
    the run that compiled a kernel would learn another model than a run that loads it.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _Library(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Finds a kernel by its sources alone, wherever the package is installed."""

    @classmethod
    def get_suitable_cache_subpath(cls, source: str) -> str:
        return Path(source).parent.name


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator, *caching.CacheImpl._locator_classes[1:])


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba's own first loads the whole compiler, which takes a third of a second."""

    _impl_class = _CacheFiles

    def load_overload(self, signature: object, context: object) -> object:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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
