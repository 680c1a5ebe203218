"""Rows of events as columns: what every reader makes and every model takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Larger magnitudes are clipped, so that differences fit float32 and squares fit float64.
MAX_MAGNITUDE = 1e37


@dataclass(frozen=True, slots=True)
class Batch:
    """NaN is a missing value, or no label. Categories and classes are `category_code`s."""

    values: NDArray[np.float64]  # [feature, row], in the order of Schema.feature_names
    targets: NDArray[np.float64]  # [row]
    names: dict[float, str]  # the text of every hashed code in values and targets

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Batch":
        return Batch(self.values[:, rows], self.targets[rows], self.names)

    def unlabelled(self) -> "Batch":
        return Batch(self.values, np.full(len(self), np.nan), self.names)


def tame(numbers: NDArray[np.float64]) -> None:
    """In place, make infinities missing and clip huge values. Every reader does this last."""
    extreme = (numbers > MAX_MAGNITUDE) | (numbers < -MAX_MAGNITUDE)  # abs would copy them
    if extreme.any():
        found = numbers[extreme]
        numbers[extreme] = np.where(np.isinf(found), np.nan, np.copysign(MAX_MAGNITUDE, found))
