"""A kernel's cache key: a digest of all that is compiled into it.

numba notices a change only in the kernel's own file, not in what it calls or in imported constants.
"""

import os
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from inspect import unwrap
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from platformdirs import user_cache_path


def cache_folder(*functions: Any) -> Path:
    """The folder for this version of a kernel. Further functions are those it calls indirectly."""
    parts = sorted(ingredients(*functions))
    digest = blake2b(repr(parts).encode(), digest_size=8).hexdigest()
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("driftline") / "kernels"
    return Path(root, f"{functions[0].__module__.removeprefix('driftline.')}-{digest}")


def ingredients(*functions: Any) -> set[str]:
    """The compiler's settings, the files of the functions reached, and the values they read."""
    found = {f"boundscheck={numba.config.BOUNDSCHECK} opt={numba.config.OPT}", _own_sources()}
    ours = "driftline", functions[0].__module__.partition(".")[0]
    waiting, seen = [("", function) for function in functions], set()
    while waiting:
        name, value = waiting.pop()
        value = unwrap(value) if callable(value) else value
        if not (isinstance(value, FunctionType) and value.__module__.partition(".")[0] in ours):
            found.add(f"{name}={_describe(value)}")
        elif value not in seen:
            seen.add(value)
            found.add(f"{value.__module__}={_digest(value.__code__.co_filename)}")
            waiting += _values_read(value, ours)
    return found


def _values_read(function: FunctionType, ours: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    own, names = f"{function.__module__}.{function.__qualname__}", _names(function.__code__)
    scopes = [function.__globals__]
    for scope in scopes:
        for name in names & scope.keys():
            yield f"{scope['__name__']}.{name}", (value := scope[name])
            is_ours = isinstance(value, ModuleType) and value.__name__.partition(".")[0] in ours
            if is_ours and not any(vars(value) is each for each in scopes):
                scopes.append(vars(value))
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    for place, value in enumerate((*cells, *(function.__defaults__ or ()))):
        yield f"{own}.{place}", value


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {blake2b(value.tobytes()).hexdigest()}"
    if isinstance(value, tuple):
        return f"{getattr(value, '_fields', '')}{[*map(_describe, value)]}"
    if hasattr(value, "__name__"):  # a module, a class or a library's function
        return f"{value.__name__} {getattr(value, '_fields', '')}"
    return f"{type(value).__name__} {value}"


@cache
def _digest(file: str | Path) -> str:
    return blake2b(Path(file).read_bytes()).hexdigest()


@cache
def _own_sources() -> str:
    """This package decides how every kernel is compiled, also where no name leads to it."""
    return " ".join(map(_digest, sorted(Path(__file__).parent.glob("*.py"))))
