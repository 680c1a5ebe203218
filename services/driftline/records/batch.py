"""Rows of events as columns: what every reader makes and every model takes."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftline.records.names import names_of

# Larger magnitudes are clipped, so that differences fit float32 and squares fit float64.
MAX_MAGNITUDE = 1e37
MAX_BASKET_ITEMS = 4096


@dataclass(frozen=True, slots=True)
class Baskets:
    """A feature of type `items`. Its own column in the Batch holds each basket's size."""

    starts: NDArray[np.int64]  # [row + 1], into `codes`, from 0
    codes: NDArray[np.float64]  # each item's `category_code`

    @classmethod
    def of(cls, sizes: NDArray[Any], codes: NDArray[np.float64]) -> Self:
        """Baskets of these sizes, NaN for a missing one. Raises ValueError unless they add up."""
        whole = np.where(sizes == sizes, sizes, 0)
        starts = np.zeros(len(sizes) + 1, np.int64)
        fit = not len(whole) or (whole.min() >= 0 and whole.max() <= MAX_BASKET_ITEMS)
        if not fit or whole.cumsum(dtype=np.int64, out=starts[1:]).max(initial=0) != len(codes):
            raise ValueError("the baskets' sizes do not match their items")
        return cls(starts, codes)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Baskets":
        firsts, stops = self.starts[:-1][rows], self.starts[1:][rows]
        starts = np.append(0, (stops - firsts).cumsum())
        if isinstance(rows, slice) and len(firsts):
            return Baskets(starts, self.codes[firsts[0] : stops[-1]])
        places = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], stops - firsts)
        return Baskets(starts, self.codes[places])


class EntityColumns(NamedTuple):
    """One entity feature of some rows."""

    codes: NDArray[np.float64]
    habits: NDArray[np.float64]  # for regression, the key's mean label on this weekday; or NaN


@dataclass(frozen=True, slots=True)
class RowContext:
    """When each row's event happened and whom it was about. No learner sees it."""

    hours: NDArray[np.float64]  # whole ones, since 1970
    entities: dict[str, EntityColumns]
    # The rows that may introduce a key. A late label cannot, since its key's text is gone.
    spelled: NDArray[np.bool_]
    names: dict[float, str]
    clock_features: frozenset[str]  # those of history's that move with the clock alone

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        entities = {
            name: EntityColumns(codes[rows], habits[rows])
            for name, (codes, habits) in self.entities.items()
        }
        return replace(self, hours=self.hours[rows], entities=entities, spelled=self.spelled[rows])


@dataclass(frozen=True, slots=True)
class Batch:
    """Rows as columns. NaN is a missing value or label, and categories are `category_code`s."""

    values: NDArray[np.float64]  # [feature, row], in the order of Schema.feature_names
    targets: NDArray[np.float64]  # [row]
    names: dict[float, str]  # the text of every hashed code in values, targets and baskets
    baskets: Baskets | None = None  # the feature of type `items`, if there is one
    context: RowContext | None = None  # history gives it, for drift detection

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Batch":
        baskets = self.baskets and self.baskets[rows]
        # Indexing by an array would lay the result out row by row.
        values = self.values[:, rows] if isinstance(rows, slice) else self.values.take(rows, axis=1)
        return Batch(
            values, self.targets[rows], self.names, baskets, self.context and self.context[rows]
        )

    def with_columns(self, places: list[int]) -> "Batch":
        """The same rows under another schema, whose `places_in` this one's are given."""
        if places == list(range(len(self.values))):
            return self
        return Batch(columns_at(self.values, places), self.targets, self.names, self.baskets)

    def unlabelled(self) -> "Batch":
        return Batch(self.values, np.full(len(self), np.nan), self.names, self.baskets)

    def names_in_use(self) -> dict[float, str]:
        """The names of just these rows' codes. A slice of a batch shares the names of the whole."""
        if not self.names:
            return {}
        cells = np.append(self.values, self.targets)
        if self.baskets:
            cells = np.append(cells, self.baskets.codes)
        return names_of(cells[cells >= min(self.names)], self.names)


def columns_at(values: NDArray[np.float64], places: list[int]) -> NDArray[np.float64]:
    """[place, row] from [feature, row]. The place -1 gives missing values."""
    chosen = np.ascontiguousarray(values[places])
    chosen[np.less(places, 0)] = np.nan
    return chosen


def clip_extremes(numbers: NDArray[np.float64]) -> None:
    """In place, make infinities missing and clip huge values. Every reader does this last."""
    extreme = (numbers > MAX_MAGNITUDE) | (numbers < -MAX_MAGNITUDE)  # abs would copy them
    if np.count_nonzero(extreme):
        found = numbers[extreme]
        numbers[extreme] = np.where(np.isinf(found), np.nan, np.copysign(MAX_MAGNITUDE, found))
