"""The rows that inference looks at, and what the user has already decided about them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from driftline.errors import InputError, suggestion
from driftline.records.frames import nameless
from driftline.records.schema import FeatureType, Task
from driftline.sources.source import Source

ID_COLUMN = "id"

_JSON_FILE = re.compile(r"\.(jsonl|ndjson|json)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ColumnChoices:
    target: str | None = None
    task: Task | None = None
    nominal: Collection[str] = ()
    ignore: Collection[str] = ()
    classes: Sequence[str] = ()
    numeric: Collection[str] = ()

    @property
    def text_columns(self) -> list[str]:
        """Those that a source must leave as they are spelled."""
        return [*self.nominal, *{ID_COLUMN} - {self.target, *self.numeric}]


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    frame: pl.DataFrame  # oldest first
    columns: Mapping[str, FeatureType]  # as the reader typed them
    events: bool = False  # JSON objects, whose fields may come in any order
    from_topic: bool = False  # so it has gaps, and a bad row is rejected and stops nothing

    @classmethod
    def of(cls, source: Source) -> "Sample":
        """The source's first piece, which it has already read."""
        events = _JSON_FILE.search(source.name) is not None
        return cls(source.name, next(source.frames()), source.columns, events)

    def values(self, name: str) -> pl.Series:
        """Those that are present."""
        column = nameless(self.frame.get_column(name))
        return column.drop_nulls() if column.has_nulls() else column

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.columns:
                hint = suggestion(name, self.columns)
                raise InputError(f"{self.name} has no column {name!r}. {hint}")
