"""Names for the arrays that kernels take, and for a stage's saved form. This loads no kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
State = dict[str, NDArray[Any]]


def is_moderate(stored: NDArray[Any]) -> bool:
    """Whether saved figures can be summed and squared. Learning never makes others."""
    return bool((np.abs(stored.astype(np.float64)) < 1e120).all())


def fields_of(prefix: str, records: NDArray[Any]) -> State:
    """A view of each field of a structured array, under its stored key."""
    return {f"{prefix}.{field}": records[field] for field in records.dtype.names or ()}


def restored(stored: NDArray[Any], like: NDArray[Any]) -> NDArray[Any]:
    """A writable copy of a saved array. Kernels trust shapes, so this checks them."""
    if stored.shape != like.shape:
        raise ValueError(f"an array has shape {stored.shape} where {like.shape} belongs")
    return stored.astype(like.dtype)
