"""Reading the log partitions of a worker's shards."""

from collections import deque
from typing import NamedTuple

from confluent_kafka import Message, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.reading import OffsetGoneError, is_end, take
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import LogControl, damaged, from_msgpack
from driftline.consumer.log.batches import Events, from_log_record
from driftline.consumer.log.controls import CONTROL_KEY, Control
from driftline.monitoring.status import Lag

# More than back-pressure lets ingest write, so that the backlog is the whole of this hop's lag.
MAX_BACKLOG_RECORDS = 64


class LogEntry(NamedTuple):
    """A decoded log record."""

    shard: int
    offset: int
    content: Events | Control


class _PartialControl(NamedTuple):
    """A control whose last part has not come, and the events that were written in between."""

    offset: int
    parts: list[LogControl]
    behind: list[LogEntry]


class LogReader:
    """Fetches and decodes log records into `backlog`."""

    def __init__(self, cluster: Cluster, config: ServiceConfig, starts: dict[int, int]) -> None:
        self.backlog: deque[LogEntry] = deque()
        # For each shard, the offset after the last record fetched.
        self.fetched = dict(starts)
        self._config, self._fingerprint = config, config.fingerprint
        self._partial: dict[int, _PartialControl] = {}
        self._topic = config.topic("log")
        self._consumer = cluster.consumer(config.name)
        self._consumer.assign([TopicPartition(self._topic, s, o) for s, o in starts.items()])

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
        entry = LogEntry(
            shard, offset, from_log_record(data, self._fingerprint, self._config, where)
        )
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
