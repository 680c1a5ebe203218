"""Putting the records of several input partitions into one order, by Kafka timestamp."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import Message
from numpy.typing import NDArray

from driftline.decoding.bodies import Body


@dataclass(frozen=True, slots=True)
class InputRecords:
    """Undecoded records, as columns. Each partition's are in the order of their offsets."""

    payloads: NDArray[np.object_]
    keys: NDArray[np.object_]
    timestamps: NDArray[np.int64]
    partitions: NDArray[np.int32]  # after the reader, source partitions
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

    @classmethod
    def joined(cls, parts: Sequence["InputRecords"]) -> "InputRecords":
        return cls(*map(np.concatenate, zip(*(part._columns() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "InputRecords":
        return InputRecords(*(column[rows] for column in self._columns()))

    def contents(self) -> tuple[list[Body], list[Body]]:
        """The payloads and the keys."""
        return self.payloads.tolist(), self.keys.tolist()

    def by_partition(self) -> dict[int, "InputRecords"]:
        present = np.unique(self.partitions).tolist()
        if len(present) == 1:
            return {present[0]: self}
        return {p: self[np.flatnonzero(self.partitions == p)] for p in present}

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.payloads, self.keys, self.timestamps, self.partitions, self.offsets


NO_RECORDS = InputRecords.from_messages([])


class Merge:
    """Merges partitions, taking the oldest first record; on a tie, the lowest partition's.

    The order therefore depends on the partitions' contents, and not on how they were fetched.
    """

    def __init__(self) -> None:
        # By partition, and never empty.
        self.waiting: dict[int, InputRecords] = {}
        # Running maxima of their timestamps: no record overtakes one before it in its partition.
        self._due: dict[int, NDArray[np.int64]] = {}

    def add(self, partition: int, records: InputRecords) -> None:
        if partition in self.waiting:
            records = InputRecords.joined([self.waiting[partition], records])
        self.waiting[partition] = records
        self._due[partition] = np.maximum.accumulate(records.timestamps)

    def take(self, backlogged: Collection[int]) -> InputRecords:
        """The next records, in order, up to where a partition with more to fetch runs out."""
        if not self.waiting or any(partition not in self.waiting for partition in backlogged):
            return NO_RECORDS
        never = np.iinfo(np.int64).max, max(self.waiting)
        last_due, runs_out = min(((self._due[p][-1], p) for p in backlogged), default=never)
        taken, dues = [], []
        for partition in sorted(self.waiting):
            records, due = self.waiting.pop(partition), self._due.pop(partition)
            count = int(due.searchsorted(last_due, "right" if partition <= runs_out else "left"))
            taken.append(records[:count])
            dues.append(due[:count])
            if count < len(records):
                self.waiting[partition], self._due[partition] = records[count:], due[count:]
        if len(taken) == 1:
            return taken[0]
        return InputRecords.joined(taken)[np.concatenate(dues).argsort(kind="stable")]
