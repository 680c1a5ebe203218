"""Reading a worker's source partitions, of events and of labels, in merged order."""

import time

import numpy as np
from confluent_kafka import Message, TopicPartition

from driftline.broker.admin_commands import rewind_command
from driftline.broker.cluster import Cluster
from driftline.broker.connection import BrokerError
from driftline.broker.reading import REPORT_ENDS, OffsetGoneError, is_end, take
from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.merge import LOOKAHEAD, NO_RECORDS, InputRecords, Merge
from driftline.consumer.ingest.source_partitions import (
    FIRST_LABEL_PARTITION,
    source_partition_of,
    topic_partition_of,
)
from driftline.monitoring.status import Lag

RECORDS_PER_READ = 16_384
FETCH_BYTES = 2**20
# Beyond either, partitions that are ahead in time are paused until the others catch up.
MAX_WAITING_RECORDS = 200_000
MAX_WAITING_BYTES = 32 * 2**20


class InputReader:
    """Consumes source partitions from given offsets, and merges them by timestamp."""

    def __init__(self, cluster: Cluster, config: ServiceConfig, starts: dict[int, int]) -> None:
        self._config = config
        self._places = {
            source_partition: topic_partition_of(config, source_partition)
            for source_partition in starts
        }
        # For each partition, the offset of the first record that `read` has not returned.
        self.positions = dict(starts)
        self._fetched = dict(starts)
        self._at_end: set[int] = set()
        self._paused: set[int] = set()
        self._merge = Merge(LOOKAHEAD if len(starts) > 1 else 0)
        self._put_back = NO_RECORDS
        self._last_timestamp: int | None = None
        # The merge needs some of every partition, so whole fetches of each would pile up.
        share = {"max.partition.fetch.bytes": max(2**14, FETCH_BYTES // max(1, len(starts)))}
        self._consumer = cluster.consumer(config.name, share, REPORT_ENDS)
        self._consumer.assign(
            [TopicPartition(p.topic, p.partition, starts[n]) for n, p in self._places.items()]
        )

    def read(self, wait: float) -> InputRecords:
        if ready := self._put_back:
            self.put_back(NO_RECORDS)
            return ready
        messages = take(self._consumer, RECORDS_PER_READ, wait)
        waiting = self._merge.waiting
        if not messages and not waiting:
            return NO_RECORDS
        self._accept(messages)
        ready = self._merge.take(self._backlogged(drained=len(messages) < RECORDS_PER_READ))
        self._note_positions()
        self._limit_waiting(self._merge.supplied)
        if ready:
            self._last_timestamp = int(ready.timestamps[-1])
        return ready

    def put_back(self, records: InputRecords) -> None:
        """Make the last of what `read` gave unread, so that they come again before any others."""
        self._put_back = records
        self._note_positions()
        if records:
            self._last_timestamp = int(records.timestamps[0])

    def lag(self) -> Lag | None:
        """How far behind it is, or None until the broker has said where each partition ends."""
        ends = {partition: self._known_end(partition) for partition in self.positions}
        if any(end < 0 for end in ends.values()):
            return None
        events = sum(max(0, ends[p] - position) for p, position in self.positions.items())
        # The next record is unread, so the one before it stands in for its age. If that one came
        # before a quiet spell, the wait began only now.
        now = int(time.time() * 1000)
        self._last_timestamp = (self._last_timestamp or now) if events else None
        return Lag(events, self._last_timestamp)

    def close(self) -> None:
        self._consumer.close()

    def _note_positions(self) -> None:
        unread = self._merge.waiting | self._put_back.by_partition()
        self.positions = self._fetched | {p: int(held.offsets[0]) for p, held in unread.items()}

    def _accept(self, messages: list[Message]) -> None:
        """Queue the records among `messages`, and note how far each partition has been fetched."""
        ends: dict[int, int] = {}
        if any(map(Message.error, messages)):
            ends = self._ends(list(filter(Message.error, messages)))
            messages = [message for message in messages if message.error() is None]
        arrived = InputRecords.from_messages(messages)
        if labels := self._config.labels:
            from_labels = map(labels.topic.__eq__, map(Message.topic, messages))
            arrived.partitions[np.fromiter(from_labels, bool, len(messages))] += (
                FIRST_LABEL_PARTITION
            )
        for partition, records in arrived.by_partition().items():
            self._merge.add(partition, records)
            self._fetched[partition] = int(records.offsets[-1]) + 1
            self._at_end.discard(partition)
        for partition, end in ends.items():
            # Moving past a trailing transaction marker keeps the position inside the partition
            # when retention later removes that marker.
            if end >= self._fetched[partition]:
                self._fetched[partition] = end
                self._at_end.add(partition)

    def _ends(self, notices: list[Message]) -> dict[int, int]:
        try:
            ends = list(filter(is_end, notices))
        except OffsetGoneError as gone:
            command = rewind_command(self._config.name, f"{gone.topic}:{gone.partition}")
            raise BrokerError(
                f"{gone} Retention or a deletion removed events that were never read. To go on "
                f"without them, run: {command}"
            ) from None
        return {
            source_partition_of(self._config, n.topic(), n.partition() or 0): n.offset() or 0
            for n in ends
        }

    def _backlogged(self, drained: bool) -> list[int]:
        """Partitions known to hold records that have not been fetched.

        The high watermark also counts open transactions, which may never commit. So an end notice
        outranks it, unless newer records may be queued behind that notice.
        """
        return [
            partition
            for partition, fetched in self._fetched.items()
            if not (drained and partition in self._at_end)
            and not 0 <= self._known_end(partition) <= fetched
        ]

    def _known_end(self, partition: int) -> int:
        """The high watermark in the latest fetch response. Negative before the first."""
        return self._consumer.get_watermark_offsets(self._places[partition], cached=True)[1]

    def _limit_waiting(self, ahead: set[int]) -> None:
        if caught_up := self._paused - ahead:
            self._consumer.resume([self._places[p] for p in caught_up])
            self._paused -= caught_up
        if (running := ahead - self._paused) and self._too_much_waiting():
            self._consumer.pause([self._places[p] for p in running])
            self._paused |= running
            self._at_end -= running

    def _too_much_waiting(self) -> bool:
        waiting = self._merge.waiting.values()
        too_many = sum(map(len, waiting)) > MAX_WAITING_RECORDS
        return too_many or sum(map(InputRecords.estimated_bytes, waiting)) > MAX_WAITING_BYTES
