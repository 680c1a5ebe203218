"""Some records from all over a topic. No group is joined, and nothing is committed or created."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import Consumer, IsolationLevel, Message, TopicPartition
from confluent_kafka.admin import OffsetSpec

from driftline.broker.acls import require_acls
from driftline.broker.admin_commands import Acl
from driftline.broker.cluster import Cluster
from driftline.broker.connection import REQUEST_SECONDS, attempting
from driftline.broker.reading import REPORT_ENDS, concerns_group, is_end, take
from driftline.errors import InputError, suggestion

MAX_PARTITIONS = 64
MAX_BYTES = 2**25
READING_SECONDS = 20.0

# Each partition is read at its end, at its start and at places between.
_PLACES = 4
# The client needs a group's name, even to read by offset.
_UNJOINED_GROUP = "driftline-init"
_QUICK_FETCHES = {"fetch.wait.max.ms": 10, "max.partition.fetch.bytes": 2**18}
# Retention may pass an offset between asking for it and reading it.
_FIXED = {**REPORT_ENDS, "auto.offset.reset": "earliest", "allow.auto.create.topics": False}

Stretches = dict[int, range]  # the offsets to read, by partition


@dataclass(frozen=True, slots=True)
class TopicRecords:
    """Undecoded records sampled from a topic."""

    topic: str
    messages: list[Message]  # by timestamp
    partitions: int  # that they came from
    size: int  # of the topic, in offsets
    # The least milliseconds that an unbroken stretch of the sample covers. None if it is all there.
    stretch: int | None


def read_records(cluster: Cluster, topic: str, most: int) -> TopicRecords:
    with attempting(f"read topic {topic}"):
        spans = _spans(cluster, topic)
        if not spans:
            raise InputError(f"The topic {topic} is empty. Send it some records first.")
        rounds = _rounds(spans, most)
        messages, lengths = [], []
        with closing(cluster.consumer(_UNJOINED_GROUP, _QUICK_FETCHES, _FIXED)) as consumer:
            for stretches in rounds:
                messages += (read := _read(consumer, topic, stretches, 1 / len(rounds)))
                if times := [message.timestamp()[1] for message in read]:
                    lengths.append(max(times) - min(times))
    if not messages:
        raise InputError(
            f"The topic {topic} gave no committed record within {READING_SECONDS:g} s."
        )
    messages.sort(key=lambda each: (each.timestamp()[1], each.partition(), each.offset()))
    partitions = len({message.partition() for message in messages})
    size = sum(map(len, spans.values()))
    return TopicRecords(topic, messages, partitions, size, min(lengths) if size > most else None)


def _spans(cluster: Cluster, topic: str) -> Stretches:
    """The offsets of each partition that holds any."""
    cluster.wait_until_up(timeout=REQUEST_SECONDS)
    require_acls(cluster, [Acl("topic", topic, "Read")])
    if not (count := cluster.partition_count(topic)):
        known = cluster.admin.list_topics(timeout=REQUEST_SECONDS).topics
        visible = sorted(name for name in known if not name.startswith("__"))
        hint = suggestion(topic, visible) if visible else "The cluster shows no topic at all."
        raise InputError(f"There is no topic {topic}. {hint}")

    def offsets(spec: OffsetSpec) -> dict[int, int]:
        wanted = {TopicPartition(topic, partition): spec for partition in range(count)}
        answers = cluster.admin.list_offsets(
            wanted, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=REQUEST_SECONDS
        )
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    first, end = offsets(OffsetSpec.earliest()), offsets(OffsetSpec.latest())  # type: ignore[no-untyped-call]
    return {at: range(first[at], end[at]) for at in range(count) if first[at] < end[at]}


def _rounds(spans: Stretches, most: int) -> list[Stretches]:
    """The spans to read, newest first. A short partition leaves its share to longer ones."""
    partitions, count = list(spans), min(len(spans), MAX_PARTITIONS, most)
    chosen = [partitions[at * len(partitions) // count] for at in range(count)]
    rounds: list[Stretches] = [{} for _ in range(_PLACES)]
    for done, partition in enumerate(sorted(chosen, key=lambda at: len(spans[at]))):
        span = spans[partition]
        share = min(len(span), most // (count - done))
        most -= share
        for place, stretches in enumerate(rounds):
            passed_over = (len(span) - share) * place // (_PLACES - 1)
            newer, older = (share * each // _PLACES for each in (place, place + 1))
            if older > newer:
                end = span.stop - passed_over
                stretches[partition] = range(end - older, end - newer)
    return list(filter(None, rounds))


def _read(consumer: Consumer, topic: str, stretches: Stretches, share: float) -> list[Message]:
    """Read the spans, within this `share` of the time and the bytes."""
    deadline = time.monotonic() + share * READING_SECONDS
    most_bytes = share * MAX_BYTES / len(stretches)
    consumer.assign([TopicPartition(topic, at, span.start) for at, span in stretches.items()])
    unfinished, sizes, messages = set(stretches), Counter[int](), []
    while unfinished and (left := deadline - time.monotonic()) > 0:
        for message in take(consumer, 500, left):
            if concerns_group(message):
                continue
            ended, partition = is_end(message), message.partition()
            if partition not in unfinished:
                continue
            span, offset = stretches[partition], message.offset() or 0
            if not ended and offset < span.stop:
                messages.append(message)
                sizes[partition] += len(message)
            if ended or offset >= span[-1] or sizes[partition] > most_bytes:
                unfinished.remove(partition)
                consumer.incremental_unassign([TopicPartition(topic, partition)])
    consumer.unassign()
    return messages
