"""Putting the records of several input partitions into one order, by Kafka timestamp."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import Message
from numpy.typing import NDArray

from driftline.decoding.bodies import Body
from driftline.kernels.jit import kernel
from driftline.kernels.types import Integers

LOOKAHEAD = 1000
# Records this large are not kept waiting for so many others.
_LOOKAHEAD_BYTES = 4 * 2**20
# A step forward of up to this many milliseconds is taken as it is.
_JITTER = 100


@dataclass(frozen=True, slots=True)
class InputRecords:
    """Undecoded records, as columns. Each partition's are in the order of their offsets."""

    payloads: NDArray[np.object_]
    keys: NDArray[np.object_]
    timestamps: NDArray[np.int64]
    partitions: NDArray[np.int32]  # after the reader, source partitions
    offsets: NDArray[np.int64]
    # Kept for their headers, which cost time to unpack and are seldom needed.
    messages: NDArray[np.object_]

    @classmethod
    def from_messages(cls, messages: list[Message]) -> "InputRecords":
        count = len(messages)
        return cls(
            np.fromiter(map(Message.value, messages), object, count),
            np.fromiter(map(Message.key, messages), object, count),
            np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, count),
            np.fromiter(map(Message.partition, messages), np.int32, count),
            np.fromiter(map(Message.offset, messages), np.int64, count),
            np.fromiter(messages, object, count),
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

    def headers(self, rows: slice | NDArray[np.intp]) -> list[Any]:
        return list(map(Message.headers, self.messages[rows].tolist()))

    def by_partition(self) -> dict[int, "InputRecords"]:
        present = np.unique(self.partitions).tolist()
        if len(present) == 1:
            return {present[0]: self}
        return {p: self[np.flatnonzero(self.partitions == p)] for p in present}

    def estimated_bytes(self) -> int:
        stride = len(self) // 64 + 1
        sample = [*self.payloads[::stride], *self.keys[::stride]]
        sample += [value for each in self.headers(np.s_[::stride]) for _, value in each or ()]
        return stride * sum(map(len, filter(None, sample)))

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return (
            self.payloads,
            self.keys,
            self.timestamps,
            self.partitions,
            self.offsets,
            self.messages,
        )


NO_RECORDS = InputRecords.from_messages([])


class Merge:
    """Merges partitions, taking the oldest first record; on a tie, the lowest partition's.

    A record counts as no later than those that follow it, so one from the future holds nothing up.
    The order depends on the partitions' contents, and not on how they were fetched.

    Args:
        lookahead: how many records can show that the one before them is from the future.
    """

    def __init__(self, lookahead: int = LOOKAHEAD) -> None:
        # By partition, and never empty.
        self.waiting: dict[int, InputRecords] = {}
        self._lookahead = lookahead
        # When each of the first waiting records is due, and when the last one that was taken was.
        self._due: dict[int, Integers] = {}
        self._last_due: dict[int, int] = {}

    @staticmethod
    def warm_up() -> None:
        _due_times(np.zeros(0, np.int64), 0, 0, np.zeros(0, np.int64))

    def add(self, partition: int, records: InputRecords) -> None:
        if partition in self._due:
            # The new records may show that one of the last was from the future.
            self._due[partition] = self._due[partition][: self._settled(partition)]
        if partition in self.waiting:
            records = InputRecords.joined([self.waiting[partition], records])
        self.waiting[partition] = records

    @property
    def supplied(self) -> set[int]:
        """The partitions that have records to give, whether or not more are fetched."""
        return {p for p in self.waiting if len(self._due.get(p, ())) or self._settled(p)}

    def take(self, backlogged: Collection[int]) -> InputRecords:
        """The next records, in order, up to where a partition with more to fetch runs out."""
        if not self.waiting or not self.supplied.issuperset(backlogged):
            return NO_RECORDS
        earliest = min(int(records.timestamps[0]) for records in self.waiting.values())
        for partition, records in self.waiting.items():
            count = self._settled(partition) if partition in backlogged else len(records)
            self._schedule(partition, count, earliest)
        never = np.iinfo(np.int64).max, max(self.waiting)
        last_due, runs_out = min(((self._due[p][-1], p) for p in backlogged), default=never)
        taken, dues = [], []
        for partition in sorted(self.waiting):
            records, due = self.waiting.pop(partition), self._due.pop(partition)
            count = int(due.searchsorted(last_due, "right" if partition <= runs_out else "left"))
            taken.append(records[:count])
            dues.append(due[:count])
            if count:
                self._last_due[partition] = int(due[count - 1])
            if count < len(records):
                self.waiting[partition], self._due[partition] = records[count:], due[count:]
        if not backlogged:
            self._last_due.clear()  # Nothing bears out the times that were taken last.
        if len(taken) == 1:
            return taken[0]
        return InputRecords.joined(taken)[np.concatenate(dues).argsort(kind="stable")]

    def _settled(self, partition: int) -> int:
        """How many waiting records have enough others behind them."""
        records = self.waiting[partition]
        if len(records) > self._lookahead:
            return len(records) - self._lookahead
        return len(records) if records.estimated_bytes() > _LOOKAHEAD_BYTES else 0

    def _schedule(self, partition: int, count: int, earliest: int) -> None:
        """Work out when the first `count` waiting records are due."""
        known = self._due.get(partition, np.empty(0, np.int64))
        before = known[-1] if len(known) else self._last_due.get(partition, earliest)
        times = self.waiting[partition].timestamps[len(known) :]
        due = np.empty(max(0, count - len(known)), np.int64)
        _due_times(times, int(before), self._lookahead, due)
        self._due[partition] = np.append(known, due)


@kernel
def _due_times(times: Integers, before: int, lookahead: int, due: Integers) -> None:
    """No record overtakes an earlier one of its partition, and old ones say nothing of others."""
    fall = 0  # the next record that is older than the one before it
    for row in range(len(due)):
        while fall < len(times) and (fall <= row or times[fall] >= times[fall - 1]):
            fall += 1
        time = max(before, times[row])
        for later in times[fall : row + 1 + lookahead]:
            if time <= before + _JITTER:
                break
            if before <= later < time:
                time = later
        due[row] = before = time
