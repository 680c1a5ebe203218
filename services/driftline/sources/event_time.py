"""A source's own times, which `evaluate` and `produce` must read alike."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from driftline.decoding.frames import event_times
from driftline.decoding.timestamps import DAYS_AS_EVENT_TIME, are_like_days
from driftline.decoding.values import first_error, warn_once
from driftline.errors import InputError
from driftline.kernels.types import Integers
from driftline.records.metadata import NO_TIME
from driftline.sources.source import Source

# A copy of a topic has rows that came a little late, and local time goes back by this in autumn.
MAX_DISORDER_MILLISECONDS = 3_600_000


@dataclass(frozen=True, slots=True)
class RowTimes:
    """When some rows happened, in milliseconds since 1970."""

    own: Integers  # NO_TIME where the cell is empty
    # The latest time so far: what `produce` stamps a row with, and a label's delay counts from.
    timestamps: Integers

    def __getitem__(self, rows: slice) -> "RowTimes":
        return RowTimes(self.own[rows], self.timestamps[rows])


class TimeReader:
    """Reads the time column of one pass over a source, and refuses rows that are out of order."""

    def __init__(self, source: Source, column: str) -> None:
        source.require_columns([column])
        self._name, self._column = source.name, column
        self._rows, self._latest, self._warned = 0, NO_TIME, False

    def read(self, frame: pl.DataFrame) -> RowTimes:
        times, errors = event_times(frame, self._column)
        if errors:
            raise InputError(f"{self._name}: {first_error(self._column, errors, self._rows)}")
        if not self._rows:
            if (times == NO_TIME).all():
                raise InputError(f"{self._name}: {self._column!r} is empty in the first rows.")
            if are_like_days(times / 1000):
                raise InputError(f"{self._name}: {self._column!r} {DAYS_AS_EVENT_TIME}")
            self._latest = int(times[(times != NO_TIME).argmax()])
        latest = np.maximum.accumulate(np.maximum(times, self._latest))
        self._check_order(np.where(times == NO_TIME, 0, latest - times))
        self._rows, self._latest = self._rows + len(times), int(latest[-1])
        # A Kafka client takes a timestamp of 0 for the present.
        return RowTimes(times, np.maximum(latest, 1))

    def _check_order(self, behind: Integers) -> None:
        def first(late: Integers) -> str:
            return (
                f"{self._name} is not in time order: by {self._column!r}, row "
                f"{self._rows + late[0]} (counting from 0) is "
                f"{timedelta(milliseconds=int(behind[late[0]]))} older than a row before it."
            )

        if len(late := np.flatnonzero(behind > MAX_DISORDER_MILLISECONDS)):
            raise InputError(f"{first(late)} Sort it, or the model would learn from the future.")
        if not self._warned and len(late := np.flatnonzero(behind > 0)):
            warn_once(f"{first(late)} Rows up to an hour behind are taken to have come late.")
            self._warned = True
