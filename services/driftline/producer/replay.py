"""Sends a source to a topic, in order and at a chosen pace."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from threading import Event

import polars as pl
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from driftline.broker.acls import prepare_for_writing
from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import REQUEST_SECONDS, BrokerError, attempting
from driftline.errors import ConfigError
from driftline.producer.encoding import encoded_rows
from driftline.producer.late_labels import HeldLabels, LabelPlan
from driftline.producer.timestamps import ReplayTimes, SourceTimes
from driftline.sources.source import Source

BURST_BYTES = 2**16
# How long a stop waits for the broker to take the rows that are already queued.
STOP_SECONDS = 10.0
TICK_SECONDS = 0.02
_ANY_PARTITION = -1

_DEFAULTS = {
    "linger.ms": 20,
    "queue.buffering.max.kbytes": 32_768,
    "message.timeout.ms": 120_000,
}


@dataclass(frozen=True, slots=True)
class Sent:
    """What a replay has delivered."""

    rows: int = 0
    bytes: int = 0  # of record values, without Kafka's framing


def replay(
    source: Source,
    cluster: Cluster,
    topic: str,
    *,
    rate: float | None = None,
    rows: int | None = None,
    loop: bool = False,
    resume: bool = False,
    labels: LabelPlan | None = None,
    time_column: str | None = None,
    stop: Event | None = None,
    hold: Callable[[Sent], bool] = lambda sent: False,
    report: Callable[[Sent], None] = lambda sent: None,
) -> Sent:
    """Send rows until the source ends, `rows` have gone or `stop` is set. All are then delivered.

    Waits for the broker, and creates a missing topic with one partition. Rows go in bursts of
    about `BURST_BYTES` at most. Each burst waits while `hold` is true, and is followed by `report`.

    Args:
        rate: rows a second. Time lost to `hold` or a slow broker is not made up.
        loop: start again when the source ends.
        resume: skip as many rows as the topic has had records. They count towards `rows`.
        labels: sends the target apart from its row. Those still held at the end go then.
        time_column: gives the records' timestamps.
    """
    if rate is not None and not 0 < rate < float("inf"):
        raise ConfigError(f"rate must be a positive number of rows a second, not {rate:g}.")
    stop = stop or Event()
    sent = Sent()
    if labels and labels.topic == topic:
        raise ConfigError("Labels need a topic of their own.")
    held = HeldLabels(labels, source) if labels else None
    own_times = SourceTimes(source, time_column) if time_column else None
    if not cluster.wait_until_up(stop):
        return sent
    skip = _records_ever_on(cluster, topic) if resume else 0
    _prepare_topics(cluster, [topic, *([labels.topic] if labels else [])], own_times)
    expected = rows if loop else source.expected_rows
    times = own_times or (ReplayTimes(expected, paced=rate is not None) if held else None)
    chunks = encoded_rows(
        source, loop=loop, skip=skip, prepare=partial(_as_events, own_times, held)
    )
    until_stopped = takewhile(lambda _: not stop.is_set(), chunks)
    sender = _Sender(cluster, stop)
    due = time.monotonic()
    try:
        for burst in _bursts(until_stopped, rate, rows and max(0, rows - skip)):
            while (early := due - time.monotonic()) > 0 and not stop.wait(min(early, 1.0)):
                sender.check()
            while hold(sent) and not stop.wait(TICK_SECONDS):
                sender.check()
            if stop.is_set():
                break
            stamps = times.take(len(burst)) if times else []
            queued = sender.send(topic, burst, stamps)
            if labels and held:
                sender.send(labels.topic, *held.following(stamps[: len(queued)]))
            sent = Sent(sent.rows + len(queued), sent.bytes + sum(map(len, queued)))
            report(sent)
            if rate is not None:
                due = max(due, time.monotonic() - 5 * TICK_SECONDS) + len(burst) / rate
        if labels and held:
            sender.send(labels.topic, *held.remaining())
    finally:
        sender.close()
    return sent


def _prepare_topics(cluster: Cluster, names: list[str], times: SourceTimes | None) -> None:
    prepare_for_writing(cluster, list(map(times.topic if times else Topic, names)))
    if times:
        for name in names:
            times.require_kept(cluster, name)


def _records_ever_on(cluster: Cluster, topic: str) -> int:
    """The sum of its end offsets, which counts the records that were deleted too."""
    with attempting(f"find the end of topic {topic}"), closing(cluster.consumer(topic)) as reader:
        return sum(
            reader.get_watermark_offsets(TopicPartition(topic, partition), REQUEST_SECONDS)[1]
            for partition in range(cluster.partition_count(topic))
        )


def _as_events(
    times: SourceTimes | None, held: HeldLabels | None, frame: pl.DataFrame
) -> pl.DataFrame:
    """Take note of a frame's times, and take out its labels."""
    if times:
        times.read(frame)
    return held.withhold(frame) if held else frame


def _bursts(
    chunks: Iterator[list[bytes]], rate: float | None, rows: int | None
) -> Iterator[list[bytes]]:
    for chunk in chunks:
        values = chunk[:rows]
        size = BURST_BYTES // max(map(len, values), default=1)
        size = max(1, size if rate is None else min(size, int(rate * TICK_SECONDS)))
        for start in range(0, len(values), size):
            yield values[start : start + size]
        if rows is not None and (rows := rows - len(values)) == 0:
            return


class _Sender:
    """A producer for which any undelivered record is an error."""

    def __init__(self, cluster: Cluster, stop: Event) -> None:
        self._topic = ""  # of the first failure, or else of the latest record
        self._stop = stop
        self._failures: list[KafkaError] = []
        self._producer = cluster.producer(_DEFAULTS, {"delivery.report.only.error": True})

    def send(self, topic: str, values: list[bytes], stamps: list[int]) -> list[bytes]:
        """Queue the values, waiting for room. Returns those queued: fewer only after a stop."""
        produce, on_failure, self._topic = self._producer.produce, self._note_failure, topic
        for position, value in enumerate(values):
            while True:
                try:
                    if stamps:
                        produce(topic, value, on_delivery=on_failure, timestamp=stamps[position])
                    else:  # Keywords are slower.
                        produce(topic, value, None, _ANY_PARTITION, on_failure)
                    break
                except BufferError:
                    self.check(TICK_SECONDS)
                    if self._stop.is_set():
                        return values[:position]
                except KafkaException as refusal:
                    raise self._error(refusal.args[0]) from None
        self.check()
        return values

    def check(self, seconds: float = 0) -> None:
        try:
            self._producer.poll(seconds)
        except KafkaException as fatal:
            self._failures.append(fatal.args[0])
        if self._failures:
            raise self._error(self._failures[0])

    def close(self) -> None:
        """Wait for the queued records: after a stop, for `STOP_SECONDS` at most."""
        try:
            while len(self._producer) and not self._stop.is_set():
                self.check(TICK_SECONDS)
            deadline = time.monotonic() + STOP_SECONDS
            while len(self._producer) and time.monotonic() < deadline:
                self.check(TICK_SECONDS)
            if waiting := len(self._producer):
                raise BrokerError(f"Stopped before Kafka confirmed {waiting:,} rows.")
        finally:
            self._producer.purge()

    def _note_failure(self, error: KafkaError | None, message: Message) -> None:
        if error is not None:
            if not self._failures:
                self._topic = message.topic() or self._topic
            self._failures.append(error)

    def _error(self, error: KafkaError) -> BrokerError:
        return BrokerError(f"Cannot deliver to topic {self._topic}: {error.str()}.")
