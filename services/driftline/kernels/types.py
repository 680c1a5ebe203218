"""Names for the arrays that kernels take, and for a stage's saved form. This loads no kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
State = dict[str, NDArray[Any]]


def fields_of(prefix: str, records: NDArray[Any]) -> State:
    """A view of each field of a structured array, under its stored key."""
    return {f"{prefix}.{field}": records[field] for field in records.dtype.names or ()}
