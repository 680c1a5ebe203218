"""The rows that inference looks at, and what the user has already decided about them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftline.decoding.changes import OPERATIONS, are_updates, envelope_fields, operation_field
from driftline.decoding.frames import nameless
from driftline.decoding.wrappers import PAYLOAD
from driftline.records.schema import FeatureType, Task
from driftline.sources.source import ID_COLUMN, Source, no_such_column, same_columns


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


@dataclass(frozen=True)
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

    @property
    def root(self) -> str:
        """How the names of an event's own fields begin: `after.` in change records, and so on."""
        return self._envelope[0]

    @property
    def updates(self) -> NDArray[np.bool_] | None:
        """Which rows are updates, if they are change records."""
        return self._envelope[1]

    @cached_property
    def _envelope(self) -> tuple[str, NDArray[np.bool_] | None]:
        if operation := operation_field(self.columns):
            root = f"{operation.removesuffix('op')}after."
            for name in same_columns(self.columns, [operation]):
                # A heartbeat, or any other stray record, has no operation.
                named = self.frame[name].drop_nulls().to_list()
                if named and all(op in OPERATIONS for op in named):
                    return root, are_updates(self.frame[name].to_list())
        wrapped = all(name.startswith(f"{PAYLOAD}.") for name in self.columns)
        return f"{PAYLOAD}." * wrapped, None

    def own_name(self, name: str) -> str:
        """A field's name without the root."""
        return name[len(self.root) :] if name.lower().startswith(self.root) else name

    def fresh_rows(self, name: str) -> NDArray[np.bool_]:
        """The rows whose value is not one that an update may merely repeat."""
        if self.updates is None or self.updates.all():
            return np.ones(self.frame.height, np.bool_)
        fresh = ~self.updates
        for before in same_columns(self.columns, envelope_fields([name])[1:]):
            pairs = zip(self.frame[before].to_list(), self.frame[name].to_list(), strict=True)
            fresh |= [was != now for was, now in pairs]
        return fresh

    def values(self, name: str) -> pl.Series:
        """A column's values, without the missing ones or those that updates repeat."""
        column = nameless(self.frame.get_column(name))
        if self.updates is not None:
            fresh = column.filter(self.fresh_rows(name))
            column = fresh if fresh.count() else column
        return column.drop_nulls() if column.has_nulls() else column

    def spelling(self, name: str) -> str:
        """The name of the column that the user means, in any letter case, with or without root."""
        for column in same_columns(self.columns, [name]) or same_columns(
            self.columns, [self.root + name]
        ):
            return column
        raise no_such_column(self.name, name, self.columns)
