"""The rows that inference looks at, and what the user has already decided about them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from driftline.decoding.frames import nameless
from driftline.records.schema import FeatureType, Task
from driftline.sources.source import ID_COLUMN, Source, no_such_column, same_names


@dataclass(frozen=True, slots=True)
class ColumnChoices:
    """What the user's options say about the columns."""

    target: str | None = None
    task: Task | None = None
    nominal: Collection[str] = ()
    ignore: Collection[str] = ()
    classes: Sequence[str] = ()
    numeric: Collection[str] = ()
    time: str | None = None
    entities: Collection[str] = ()

    @property
    def text_columns(self) -> list[str]:
        """The columns that a source must leave as they are spelled."""
        return [*self.nominal, *self.entities, *{ID_COLUMN} - {self.target, *self.numeric}]


@dataclass(frozen=True, slots=True)
class TableSample:
    """The rows of a file or a topic from which a schema is inferred."""

    name: str
    frame: pl.DataFrame  # oldest first
    columns: Mapping[str, FeatureType]  # as the reader typed them
    events: bool = False  # JSON objects, whose fields may come in any order
    from_topic: bool = False  # so it has gaps
    mixed: Collection[str] = ()  # fields that the service could not read in many records

    @classmethod
    def of(cls, source: Source) -> "TableSample":
        """The source's first piece, which it has already read."""
        return cls(source.name, next(source.frames()), source.columns, events=not source.ordered)

    def values(self, name: str) -> pl.Series:
        """A column's values, without the missing ones."""
        column = nameless(self.frame.get_column(name))
        return column.drop_nulls() if column.has_nulls() else column

    def spelling(self, name: str) -> str:
        """The name of the column that the user means, in whatever letter case it was typed."""
        for column in same_names(self.columns, [name]):
            return column
        raise no_such_column(self.name, name, self.columns)
