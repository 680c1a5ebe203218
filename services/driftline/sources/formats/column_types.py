"""The type of each column of a text file, as far as its rows have shown it."""

from collections.abc import Collection, Iterable

import polars as pl

from driftline.records.schema import FeatureType
from driftline.sources.cleaning.cells import NumberReading
from driftline.sources.source import same_columns

_ENOUGH_ROWS = 1000


class ColumnTypes(dict[str, FeatureType]):
    """Each column's type. Its first cells settle it, unless a slow pipe gave too few."""

    def __init__(self, text_columns: Collection[str], live: bool) -> None:
        self._live = live
        self._text_columns = text_columns
        self._provisional: set[str] = set()

    def declare(self, names: Iterable[str]) -> None:
        """Make nominal those of these columns that were asked for as text."""
        for name in same_columns(names, self._text_columns):
            self[name] = "nominal"

    def settle(self, column: pl.Series, kind: FeatureType) -> None:
        if column.name not in self:
            self[column.name] = kind
            if self._live and len(column) < _ENOUGH_ROWS:
                self._provisional.add(column.name)

    def takes_numbers(self, column: pl.Series, reading: NumberReading) -> bool:
        """Whether a column of text, which is not known to be nominal, is numeric."""
        if column.name not in self:
            self.settle(column, "numeric" if reading.is_numeric else "nominal")
        elif reading.words and column.name in self._provisional:
            self[column.name] = "nominal"
        return self[column.name] == "numeric"
