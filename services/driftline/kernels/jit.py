"""The decorators that make kernels."""

from collections.abc import Callable
from functools import partial
from inspect import unwrap
from typing import Any, TypeVar, cast

from numba import typeof
from numba.extending import overload

from driftline.kernels.cache_key import cache_folder
from driftline.kernels.numba_internals import cached, compiled, subkernel_options
from driftline.kernels.pinning import Pinned

Function = TypeVar("Function", bound=Callable[..., Any])
Arrays = TypeVar("Arrays", bound=tuple[Any, ...])

_IMPLEMENTATIONS: dict[object, dict[str, Any]] = {}


def kernel(function: Function, gene: object = None) -> Function:
    """A compiled function that Python calls. It may not allocate: callers pass its buffers.

    One that reaches `per_gene` functions is made once for each `gene` dtype.
    """
    plain, indirect = unwrap(function), () if gene is None else _IMPLEMENTATIONS[gene].values()
    return cast(Function, cached(plain, lambda: cache_folder(plain, *indirect)))


def pinned(arrays: Arrays) -> Arrays:
    """A long-lived named tuple in a form that is quick to pass.

    Only kernels can read it, and only by its fields' names. So too for named tuples inside it.
    """
    return cast(Arrays, Pinned(arrays))


def bound(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """A kernel with all its arguments, whose types are then not looked up on each call."""
    entry = cast(Any, function).compile(tuple(map(typeof, arguments)))
    # Behind a function, or whatever measures a model's memory would walk into the compiler.
    return partial(lambda *given: entry(*given), *arguments)


def subkernel(function: Function, **options: object) -> Function:
    """A compiled function that only kernels call."""
    return cast(Function, compiled(function, **options))


def inline_subkernel(function: Function) -> Function:
    """A subkernel that runs so often that passing its arrays would cost more than its work."""
    return subkernel(function, forceinline=True)


def summing_subkernel(function: Function) -> Function:
    """A subkernel whose sums may be reordered, which lets them use SIMD. NaN stays NaN."""
    return subkernel(function, fastmath={"reassoc", "nsz", "contract"})


def per_gene(declaration: Function) -> Function:
    """A subkernel that stands for another, chosen by the dtype of its first argument.

    Passing the implementations as arguments instead would keep numba from caching the caller.
    """

    def choose(genome: Any, *others: Any) -> Any:
        return _IMPLEMENTATIONS[genome.dtype.dtype][declaration.__name__].py_func

    overload(declaration, jit_options=subkernel_options(), strict=False)(choose)
    return declaration


def implement(gene: object, **implementations: Callable[..., Any]) -> None:
    """Give the `per_gene` functions, by name, for genomes of this dtype."""
    _IMPLEMENTATIONS[gene] = implementations
