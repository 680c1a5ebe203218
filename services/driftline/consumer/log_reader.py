"""Reading the log partitions of a worker's shards."""

from collections import deque
from typing import NamedTuple

from confluent_kafka import TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.reading import OffsetGoneError, is_end, take
from driftline.consumer.config import ServiceConfig
from driftline.consumer.events import Events, from_log_record
from driftline.consumer.formats import damaged
from driftline.monitoring.status import Lag

# More than back-pressure lets ingest write, so that the backlog is the whole of this hop's lag.
MAX_BACKLOG_RECORDS = 64


class LogEntry(NamedTuple):
    shard: int
    offset: int
    events: Events


class LogReader:
    def __init__(self, cluster: Cluster, config: ServiceConfig, starts: dict[int, int]) -> None:
        self.backlog: deque[LogEntry] = deque()
        # For each shard, the offset after the last record fetched.
        self.fetched = dict(starts)
        self._config, self._fingerprint = config, config.fingerprint
        self._topic = config.topic("log")
        self._consumer = cluster.consumer(config.name)
        self._consumer.assign([TopicPartition(self._topic, s, o) for s, o in starts.items()])

    def fetch(self, wait: float) -> None:
        room = MAX_BACKLOG_RECORDS - len(self.backlog)
        for message in take(self._consumer, room, wait):
            try:
                is_end(message)
            except OffsetGoneError as gone:
                raise damaged(self._topic, str(gone).rstrip(".")) from None
            shard, offset = message.partition() or 0, message.offset() or 0
            where = f"Record {offset} in partition {shard} of {self._topic}"
            events = from_log_record(message.value() or b"", self._fingerprint, self._config, where)
            self.backlog.append(LogEntry(shard, offset, events))
            self.fetched[shard] = offset + 1

    def lag(self) -> Lag:
        oldest = int(self.backlog[0].events.timestamps[0]) if self.backlog else None
        return Lag(sum(len(entry.events) for entry in self.backlog), oldest)

    def close(self) -> None:
        self._consumer.close()
