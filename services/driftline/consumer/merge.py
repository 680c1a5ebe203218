"""Putting the records of several input partitions into one order, by Kafka timestamp."""

from collections.abc import Collection
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import Message
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class InputRecords:
    """Undecoded records, as columns. Each partition's are in the order of their offsets."""

    payloads: NDArray[np.object_]
    keys: NDArray[np.object_]
    timestamps: NDArray[np.int64]
    partitions: NDArray[np.int32]
    offsets: NDArray[np.int64]

    @classmethod
    def from_messages(cls, messages: list[Message]) -> "InputRecords":
        count = len(messages)
        return cls(
            np.fromiter(map(Message.value, messages), object, count),
            np.fromiter(map(Message.key, messages), object, count),
            np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, count),
            np.fromiter(map(Message.partition, messages), np.int32, count),
            np.fromiter(map(Message.offset, messages), np.int64, count),
        )

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: NDArray[np.intp]) -> "InputRecords":
        return InputRecords(*(column[rows] for column in self._columns()))

    def __add__(self, later: "InputRecords") -> "InputRecords":
        if not self:
            return later
        return InputRecords(
            *map(np.concatenate, zip(self._columns(), later._columns(), strict=True))
        )

    def rows_by_partition(self) -> dict[int, NDArray[np.intp]]:
        if not self:
            return {}
        order = np.argsort(self.partitions, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(self.partitions[order])) + 1)
        return {int(self.partitions[rows[0]]): rows for rows in groups}

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.payloads, self.keys, self.timestamps, self.partitions, self.offsets


NO_RECORDS = InputRecords.from_messages([])


def merge(records: InputRecords, backlogged: Collection[int]) -> tuple[InputRecords, InputRecords]:
    """Split `records` into those whose turn has come, in order, and those that must wait.

    The order is that of always taking the oldest of the partitions' first records, from the
    lowest partition on a tie. It ends where a `backlogged` partition, which has more to fetch,
    runs out: its next record might be older than any that remain.
    """
    by_partition = records.rows_by_partition()
    if any(partition not in by_partition for partition in backlogged):
        return NO_RECORDS, records
    if len(by_partition) <= 1:
        return records, NO_RECORDS
    # A record cannot overtake one before it in its partition, whatever its own timestamp.
    due = np.empty_like(records.timestamps)
    for rows in by_partition.values():
        due[rows] = np.maximum.accumulate(records.timestamps[rows])
    order = np.lexsort((records.partitions, due))
    runs_out = np.flatnonzero(np.isin(order, [by_partition[p][-1] for p in backlogged]))
    end = runs_out[0] + 1 if len(runs_out) else len(order)
    return records[order[:end]], records[order[end:]]
