"""Taking records from a consumer without waiting for a batch to fill."""

from collections.abc import Generator
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from driftline.broker.admin_commands import AdminCommands
from driftline.broker.cluster import Cluster
from driftline.broker.connection import REQUEST_SECONDS, BrokerError, timed_out
from driftline.broker.settings import UNCOMMITTED, ClientSettings

REPORT_ENDS: ClientSettings = {"enable.partition.eof": True}


class OffsetGoneError(BrokerError):
    """A consumer was asked for a record that its partition does not hold."""

    def __init__(self, notice: Message) -> None:
        super().__init__(
            f"Partition {notice.partition()} of {notice.topic()} does not hold offset "
            f"{notice.offset()}."
        )
        self.topic, self.partition = notice.topic(), notice.partition()


class OpenTransactionError(KafkaException):
    """A transaction that stays open hides records that are needed."""

    def __init__(self, cluster: Cluster, topic: str, partition: int) -> None:
        self.waiting_for = f"waiting for an open transaction on {topic}"
        advice = AdminCommands(cluster.settings).end_hanging_transaction(topic)
        cause = f"A transaction is still open on partition {partition} of {topic}. {advice}"
        super().__init__(KafkaError(KafkaError._TIMED_OUT, cause))


def take(consumer: Consumer, limit: int, wait: float) -> list[Message]:
    """Up to `limit` messages that are ready, or else the first to arrive within `wait` seconds."""
    messages = consumer.consume(limit, 0)
    if messages or not wait or (first := consumer.poll(wait)) is None:
        return messages
    return [first, *consumer.consume(limit - 1, 0)]


def is_end(message: Message) -> bool:
    """Whether `message` marks the end of its partition. Any other notice is raised."""
    error = message.error()
    if error is None:
        return False
    if error.code() == KafkaError._PARTITION_EOF:
        return True
    if error.code() == KafkaError._AUTO_OFFSET_RESET:
        raise OffsetGoneError(message)
    raise KafkaException(error)


def concerns_group(message: Message) -> bool:
    """Whether it reports a denied group, which a consumer seeks even with no use for one."""
    error = message.error()
    return error is not None and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED


def read_to_end(
    cluster: Cluster, group: str, start: TopicPartition, fixed: ClientSettings, past: int = 0
) -> Generator[Message, None, None]:
    """One partition's records from `start`. Neither joins `group` nor commits to it.

    The end is where it lay at the start: on a busy partition the client never reports one. An open
    transaction looks like the end, so an end below `past` is waited out.
    """
    with closing(cluster.consumer(group, fixed={**REPORT_ENDS, **fixed})) as consumer:
        _, end = consumer.get_watermark_offsets(start, REQUEST_SECONDS)
        consumer.assign([start])
        ended = False
        while (message := consumer.poll(REQUEST_SECONDS)) is not None:
            if concerns_group(message):
                continue
            offset, ended = message.offset() or 0, is_end(message)
            if (offset >= past) if ended else (offset >= end >= past):
                return
            if not ended:
                yield message
                if offset >= end:
                    _, end = consumer.get_watermark_offsets(start, REQUEST_SECONDS)
        if ended:
            raise OpenTransactionError(cluster, start.topic, start.partition)
        raise timed_out(f"reading {start.topic}")


def read_settled(
    cluster: Cluster, group: str, topic: str, partition: int
) -> Generator[Message, None, None]:
    """Every committed record of a partition, even those that an open transaction now hides."""
    with closing(cluster.consumer(group, fixed=UNCOMMITTED)) as prober:
        first, end = prober.get_watermark_offsets(TopicPartition(topic, partition), REQUEST_SECONDS)
    if first < end:
        yield from read_to_end(cluster, group, TopicPartition(topic, partition, first), {}, end)
