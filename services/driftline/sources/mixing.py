"""Drift from one source to another: `A+drift:at=50000,width=1000+B`."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, model_validator

from driftline.config.base import Settings
from driftline.errors import InputError
from driftline.records.schema import FeatureType
from driftline.sources.source import MAX_ROW, Drift, Source, SourceChunk

CHUNK_ROWS = 16_384
_CHUNK_CELLS = 2**20


class Transition(Settings):
    """Written between two sources, as in A+drift:at=50000,width=1000+B."""

    at: int | None = Field(default=None, ge=1, le=MAX_ROW, description="The row where B starts.")
    every: int | None = Field(
        default=None, ge=1, le=MAX_ROW, description="Rows between changes back and forth."
    )
    width: int = Field(
        default=0, ge=0, le=MAX_ROW, description="Rows that a change takes; 0 is abrupt."
    )
    seed: int = Field(default=0, ge=0, description="Same seed, same mixture.")

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        if not self.start:
            raise ValueError("give at=ROW, or every=ROWS for a drift that recurs")
        if self.every and self.width > self.every:
            raise ValueError("width cannot exceed every")
        return self

    @property
    def start(self) -> int:
        return self.at or self.every or 0

    def from_second(self, step: int) -> Iterator[NDArray[np.bool_]]:
        """For `step` rows at a time, which come from the second source."""
        random = np.random.default_rng([self.seed, self.start])
        for first_row in count(-self.start, step):
            past = np.arange(first_row, first_row + step)
            if self.every:
                nearest = np.maximum(past + self.every // 2, 0) // self.every
                past -= nearest * self.every
                past = np.where(nearest % 2, -1 - past, past)
            # MOA's chance, 1 / (1 + exp(-4 past / width)), without the overflow.
            yield past >= random.logistic(scale=self.width / 4, size=step)

    def drifts(self, rows: int) -> list[Drift]:
        return [Drift(row, self.width) for row in range(self.start, rows, self.every or MAX_ROW)]


class Mixture:
    """Two sources as one. Only the one that gives a row advances, until it has none left."""

    def __init__(self, first: Source, transition: Transition, second: Source) -> None:
        if odd := sorted(first.columns.keys() ^ second.columns.keys()):
            raise InputError(
                f"{first.name} and {second.name} need the same columns to drift into each other, "
                f"but only one has {odd[0]!r}."
            )
        self._first, self._transition, self._second = first, transition, second
        self.endless = second.endless and (first.endless or not transition.every)
        self._columns: dict[str, FeatureType] = {
            name: kind if kind == second.columns[name] else "nominal"
            for name, kind in first.columns.items()
        }

    def chunks(self) -> Iterator[SourceChunk]:
        transition, names = self._transition, list(self._columns)
        first, second = _Supply(self._first, names), _Supply(self._second, names)
        for from_second in transition.from_second(min(CHUNK_ROWS, _CHUNK_CELLS // len(names))):
            end = len(from_second)
            first_rows, unmet = first.take(np.flatnonzero(~from_second))
            if len(unmet) and transition.every:
                end = unmet[0]
            elif len(unmet) and first.taken >= transition.start - transition.width:
                from_second[unmet] = True
            elif len(unmet):
                raise InputError(
                    f"{self._first.name} ends after {first.taken:,} rows, before the drift at "
                    f"{transition.start:,}. Lower `at`."
                )
            second_rows, unmet = second.take(np.flatnonzero(from_second))
            end = min([end, *unmet[:1]])
            chosen = from_second[:end]
            places = np.where(chosen, first_rows.height + chosen.cumsum(), (~chosen).cumsum()) - 1
            frame = _stacked([first_rows, second_rows])[places]
            cells = first.unreadable() + second.unreadable()
            yield SourceChunk(
                frame, self._columns, None, cells, skipped=first.skips() + second.skips()
            )
            if end < len(from_second):
                return

    def drifts(self, rows: int) -> list[Drift]:
        """The drifts of the transition and of each source, at the rows where they come out."""
        from_second = next(self._transition.from_second(rows))
        found = self._transition.drifts(rows)
        for source, chosen in (self._first, ~from_second), (self._second, from_second):
            places = np.flatnonzero(chosen)
            found += [Drift(int(places[own.row]), own.width) for own in source.drifts(len(places))]
        return sorted(found)


class _Supply:
    """A source's rows, in whatever amounts are asked for."""

    def __init__(self, source: Source, names: list[str]) -> None:
        self.taken = 0
        self._source = source
        self._frames = (pl.DataFrame([frame[name] for name in names]) for frame in source.frames())
        self._held = next(self._frames)
        self._reported: Counter[str] = Counter()
        self._skipped = 0

    def take(self, places: NDArray[np.intp]) -> tuple[pl.DataFrame, NDArray[np.intp]]:
        """A row for each place, and the places for which none is left."""
        while self._held.height < len(places) and (more := next(self._frames, None)) is not None:
            self._held = _stacked([self._held, more])
        rows, self._held = self._held.head(len(places)), self._held.slice(len(places))
        self.taken += rows.height
        return rows, places[rows.height :]

    def unreadable(self) -> Counter[str]:
        """The cells found unreadable since the last call."""
        fresh = self._source.unreadable - self._reported
        self._reported += fresh
        return fresh

    def skips(self) -> int:
        """The lines skipped since the last call."""
        before, self._skipped = self._skipped, self._source.skipped
        return self._skipped - before


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([each for each in frames if each.height] or frames[:1], how="vertical_relaxed")
