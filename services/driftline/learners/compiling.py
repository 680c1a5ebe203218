"""How kernels are compiled, and where the result is cached."""

import logging
import os
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels may call those of their own package, and these.
_SHARED = Path(__file__).parent / "evolution"

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It may not allocate: callers pass its buffers."""
    configured = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder(Path(function.__code__.co_filename).parent))
    try:
        return _compiled(function, cache=True, nogil=True)
    finally:
        numba.config.CACHE_DIR = configured


def subkernel(function: Function) -> Function:
    """A compiled function that only kernels call."""
    return _compiled(function, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def inline_subkernel(function: Function) -> Function:
    """A subkernel that runs so often that passing its arrays would cost more than its work."""
    return _compiled(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


def summing_subkernel(function: Function) -> Function:
    """A subkernel whose sums may be reordered, which lets them use SIMD. NaN stays NaN."""
    return _compiled(
        function,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        fastmath={"reassoc", "nsz", "contract"},
    )


def _compiled(function: Function, **options: object) -> Function:
    # Without the runtime, passing an array costs no atomic reference count.
    return cast(Function, numba.njit(function, error_model="numpy", _nrt=False, **options))


@cache
def _cache_folder(package: Path) -> Path:
    """One folder per version of the sources: numba misses a change in a kernel's callees."""
    digest = blake2b(digest_size=8)
    for source in sorted({*package.glob("*.py"), *_SHARED.glob("*.py"), Path(__file__)}):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("driftline") / "kernels"
    return Path(root, f"{package.name}-{digest.hexdigest()}")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__
        if not self.given and module.startswith("driftline."):
            self.given = True
            log.warning("Compiling kernels for this CPU. It takes up to a minute, and only once.")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
