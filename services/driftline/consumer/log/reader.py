"""Reading the log partitions of a worker's shards."""

import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaException, Message, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.reading import OffsetGoneError, OpenTransactionError, is_end, take
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import LogControl, damaged, from_msgpack
from driftline.consumer.log.batches import Events, from_log_record
from driftline.consumer.log.controls import CONTROL_KEY, Control
from driftline.monitoring.status import Lag
from driftline.records.schema import Schema

# More than back-pressure lets ingest write, so that the backlog is the whole of this hop's lag.
MAX_BACKLOG_RECORDS = 64
# Four checks in a row outlast a transaction's timeout and the broker's sweep for such ones.
HANGING_CHECK_SECONDS = 14.0


class LogEntry(NamedTuple):
    """A decoded log record."""

    shard: int
    offset: int
    content: Events | Control


class LogStart(NamedTuple):
    """Where a shard stands in the log, and the features that it reads there."""

    shard: int
    offset: int
    schema: Schema


class _PartialControl(NamedTuple):
    """A control whose last part has not come, and the events that were written in between."""

    offset: int
    parts: list[LogControl]
    behind: list[LogEntry]


class LogReader:
    """Fetches and decodes log records into `backlog`."""

    def __init__(self, cluster: Cluster, config: ServiceConfig, starts: list[LogStart]) -> None:
        self.backlog: deque[LogEntry] = deque()
        # For each shard, the offset after the last record fetched.
        self.fetched = {start.shard: start.offset for start in starts}
        self._schemas = {start.shard: start.schema for start in starts}
        self._partial: dict[int, _PartialControl] = {}
        self._cluster, self._topic = cluster, config.topic("log")
        # Each shard's last stable offset at the latest checks, if a transaction was open there.
        self._open_at = deque[set[tuple[int, int]]]([set()], maxlen=4)
        self._checked_at = time.monotonic()
        self._consumer = cluster.consumer(config.name)
        self._consumer.assign([TopicPartition(self._topic, s, o) for s, o, _ in starts])

    def fetch(self, wait: float) -> None:
        if (room := MAX_BACKLOG_RECORDS - len(self.backlog)) <= 0:
            return
        for message in take(self._consumer, room, wait):
            try:
                is_end(message)
            except OffsetGoneError as gone:
                raise damaged(self._topic, str(gone).rstrip(".")) from None
            self._accept(message)

    def lag(self) -> Lag:
        waiting = [entry.content for entry in self.backlog if isinstance(entry.content, Events)]
        return Lag(sum(map(len, waiting)), int(waiting[0].timestamps[0]) if waiting else None)

    def hanging_transaction(self) -> OpenTransactionError | None:
        """One that has hidden the rest of a partition for four checks in a row."""
        if time.monotonic() - self._checked_at > HANGING_CHECK_SECONDS:
            self._checked_at, open_at = time.monotonic(), set()
            with suppress(KafkaException):
                for shard in self.fetched:
                    where = TopicPartition(self._topic, shard)
                    end = self._consumer.get_watermark_offsets(where, cached=True)[1]
                    # The last record is followed by its marker.
                    if end > self.fetched[shard] + 1:
                        stable = self._consumer.get_watermark_offsets(where, 1)[1]
                        open_at |= {(shard, stable)} if stable < end else set()
            self._open_at.append(open_at)
        for shard, _ in set.intersection(*self._open_at):
            return OpenTransactionError(self._cluster, self._topic, shard)
        return None

    def close(self) -> None:
        self._consumer.close()

    def _accept(self, message: Message) -> None:
        shard, offset = message.partition() or 0, message.offset() or 0
        data = message.value() or b""
        where = f"Record {offset} in partition {shard} of {self._topic}"
        self.fetched[shard] = offset + 1
        if message.key() == CONTROL_KEY:
            self._add_part(shard, offset, from_msgpack(data, LogControl, where))
            return
        entry = LogEntry(shard, offset, from_log_record(data, self._schemas[shard], where))
        partial = self._partial.get(shard)
        (partial.behind if partial else self.backlog).append(entry)

    def _add_part(self, shard: int, offset: int, part: LogControl) -> None:
        if part.index == 0:
            self._partial[shard] = _PartialControl(offset, [], [])
        # A reader that starts among the parts is past a control that has been obeyed.
        if partial := self._partial.get(shard):
            partial.parts.append(part)
            if len(partial.parts) == part.count:
                model = b"".join(each.data for each in partial.parts)
                control = LogEntry(shard, partial.offset, Control(part.action, model))
                self.backlog += [control, *self._partial.pop(shard).behind]
