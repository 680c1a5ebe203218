"""A table that is read a piece at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import polars as pl

from driftline.decoding.nesting import same_names
from driftline.decoding.values import short_repr
from driftline.decoding.wrappers import without_tags
from driftline.errors import InputError, suggestion
from driftline.records.schema import FeatureType
from driftline.sources.cleaning.cells import NumberReading
from driftline.sources.cleaning.lookalikes import lookalikes

# Where rows have no column of this name, `produce` adds their number under it.
ID_COLUMN = "id"
MAX_COLUMNS = 16_384
MAX_ROW = 10**18


@dataclass(frozen=True, slots=True, order=True)
class Drift:
    """A change of concept that is known to be in a source."""

    row: int  # the first of the new concept; for a gradual change, its middle
    width: int = 0


@dataclass(frozen=True, slots=True)
class SourceChunk:
    """What a reader yields: the next rows, and what it has found out."""

    frame: pl.DataFrame
    columns: Mapping[str, FeatureType]
    share_read: float | None = None  # of the whole input, once these rows are counted
    unreadable: Mapping[str, int] = field(default_factory=dict)
    ordered: bool = True  # whether the order of the columns means anything, as it does not in JSON
    skipped: int = 0  # lines that were no row
    deletions: int = 0  # tombstones, and change records that leave no row
    # Further unreadable cells, from a reader that still has their text.
    strays: Mapping[str, NumberReading] = field(default_factory=dict)


class Source:
    """Rows in bounded memory, from a file or a generator.

    Attributes:
        name: the path or generator spec as the user typed it, or a URL without its secrets.
        columns: each column's type, in file order, inferred from the first rows.
        ordered: whether that order is the author's choice. In JSON it may not be.
        endless: whether `frames` never ends.
        expected_rows: the total for a progress bar. For text files it is an estimate, which
            improves as they are read. None if endless or unknown.
        unreadable: per column, the cells of this pass that could not be read and became missing.
        skipped: the lines of this pass that were no row.
        deletions: the tombstones and deletes of this pass.
        class_column: one in which a word among numbers is a value like any other.
        drifts: given a number of rows, the known drifts among them.
        paths: the files that are read.
    """

    def __init__(
        self,
        name: str,
        read: Callable[[], Iterator[SourceChunk]],
        *,
        rows: int | None,
        endless: bool = False,
        drifts: Callable[[int], list[Drift]] = lambda rows: [],
        paths: Sequence[Path] = (),
    ) -> None:
        self.name, self.drifts, self.paths = name, drifts, paths
        self.endless = endless and rows is None
        self.expected_rows = rows
        self.unreadable: Counter[str] = Counter()
        self.skipped = self.deletions = 0
        self.class_column: str | None = None
        self._read = read
        self._rows = rows
        self._renamed: dict[str, str] = {}
        self._required: set[str] = set()
        chunks = self._read_anew()
        first = next(chunks, None)
        if first is None:
            raise InputError(f"{name} has no rows.")
        self.columns: dict[str, FeatureType] = dict(first.columns)
        self.ordered = first.ordered
        self._estimate(first.frame.height, first.share_read)
        self._first = first
        self._rest: Iterator[SourceChunk] | None = chunks

    def frames(self) -> Iterator[pl.DataFrame]:
        """The rows from the start. A column's dtype may differ from one frame to the next."""
        self.unreadable.clear()
        self.skipped = self.deletions = done = 0
        for chunk in self._chunks():
            self.skipped += chunk.skipped
            self.deletions += chunk.deletions
            if not (frame := chunk.frame).height:
                continue
            if self._renamed:
                frame = pl.DataFrame([c.alias(self._renamed.get(c.name, c.name)) for c in frame])
            if self._rows is not None and done + frame.height > self._rows:
                frame = frame.head(self._rows - done)
            done += frame.height
            for name, count in chunk.unreadable.items():
                self.unreadable[self._renamed.get(name, name)] += count
            for stored, reading in chunk.strays.items():
                name = self._renamed.get(stored, stored)
                self.unreadable[name] += reading.unreadable
                if name == self.class_column:
                    frame = frame.with_columns(reading.with_words[: frame.height].alias(name))
                    self.unreadable[name] -= reading.words
            self._estimate(done, chunk.share_read)
            yield frame
            if done == self._rows:
                break
        self.expected_rows = done

    def lookalikes(self) -> dict[str, tuple[str, str]]:
        """Per column, two categories among the first rows that may be one, spelled two ways."""
        return lookalikes(self._first.frame.get_columns())

    def adopt_spelling(self, names: Iterable[str]) -> None:
        """Rename each column that differs from one of `names` only in letter case."""
        found = same_columns(self.columns, [*self._required, *names])
        self.columns = {found.get(name, name): kind for name, kind in self.columns.items()}
        pairs = zip(self._first.columns, self.columns, strict=True)
        self._renamed = {stored: name for stored, name in pairs if stored != name}

    def require_columns(self, names: Iterable[str]) -> None:
        """Raise unless these columns exist, in any letter case. They take these spellings."""
        names = list(names)
        self.adopt_spelling(names)
        self._required.update(names)
        for name in names:
            if name not in self.columns:
                raise no_such_column(self.name, name, self.columns)

    def _chunks(self) -> Iterator[SourceChunk]:
        """The first full pass goes on from the rows that gave the types: none is read twice."""
        yield self._first
        rest, self._rest = self._rest, None
        yield from rest or islice(self._read_anew(), 1, None)

    def _read_anew(self) -> Iterator[SourceChunk]:
        return (chunk for chunk in self._read() if chunk.frame.height or chunk.skipped)

    def _estimate(self, done: int, share_read: float | None) -> None:
        if share_read:
            total = round(done / share_read)
            self.expected_rows = min(total, self._rows or total)


def same_columns(columns: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """As `same_names`, but a name may also reach into a wrapper that the reader has taken off."""
    columns, wanted = list(columns), list(wanted)
    found = same_names(columns, wanted)
    unmet = {without_tags(name): name for name in set(wanted).difference(found.values())}
    return {column: unmet[name] for column, name in same_names(columns, unmet).items()} | found


def no_such_column(source: str, name: str, columns: Iterable[str]) -> InputError:
    return InputError(f"{source} has no column {name!r}. {suggestion(name, columns)}")


def check_names(where: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{where}: {count} columns are named {short_repr(name)}. Rename them.")


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def type_of(dtype: pl.DataType) -> FeatureType:
    return "items" if dtype == pl.List else "numeric" if dtype.is_numeric() else "nominal"
