"""Rows of events as columns: what every reader makes and every model takes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from driftline.records.baskets import Baskets

# Larger magnitudes are clipped, so that differences fit float32 and squares fit float64.
MAX_MAGNITUDE = 1e37


@dataclass(frozen=True, slots=True)
class Batch:
    """NaN is a missing value, or no label. Categories and classes are `category_code`s."""

    values: NDArray[np.float64]  # [feature, row], in the order of Schema.feature_names
    targets: NDArray[np.float64]  # [row]
    names: dict[float, str]  # the text of every hashed code in values, targets and baskets
    baskets: "Baskets | None" = None  # the feature of type `items`, if there is one

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Batch":
        baskets = self.baskets and self.baskets[rows]
        # Indexing by an array would lay the result out row by row.
        values = self.values[:, rows] if isinstance(rows, slice) else self.values.take(rows, axis=1)
        return Batch(values, self.targets[rows], self.names, baskets)

    def unlabelled(self) -> "Batch":
        return Batch(self.values, np.full(len(self), np.nan), self.names, self.baskets)

    def names_in_use(self) -> dict[float, str]:
        """A slice of a batch shares the names of the whole."""
        if not self.names:
            return {}
        cells = np.append(self.values, self.targets)
        if self.baskets:
            cells = np.append(cells, self.baskets.codes)
        candidates = np.unique(cells[cells >= min(self.names)]).tolist()
        return {code: self.names[code] for code in candidates if code in self.names}


def tame(numbers: NDArray[np.float64]) -> None:
    """In place, make infinities missing and clip huge values. Every reader does this last."""
    extreme = (numbers > MAX_MAGNITUDE) | (numbers < -MAX_MAGNITUDE)  # abs would copy them
    if extreme.any():
        found = numbers[extreme]
        numbers[extreme] = np.where(np.isinf(found), np.nan, np.copysign(MAX_MAGNITUDE, found))
