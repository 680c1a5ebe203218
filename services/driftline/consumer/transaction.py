"""Writing the worker's outputs and offsets as one transaction."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from queue import SimpleQueue
from threading import Thread

from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.connection import REQUEST_SECONDS, timed_out
from driftline.broker.settings import ClientSettings
from driftline.broker.together import map_together
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import MAX_RECORD_BYTES
from driftline.consumer.membership import GroupMembership
from driftline.errors import ConfigError

_DEFAULTS: ClientSettings = {
    # Time for a large checkpoint. A dead worker's transaction is fenced long before it runs out.
    "transaction.timeout.ms": 30_000,
    # A commit flushes, so lingering costs no latency and makes for fewer, larger requests.
    "linger.ms": 100,
    # The broker is often still finishing one transaction when the next begins.
    "retry.backoff.ms": 2,
}
# The worker bounds what is queued, so `produce` need never refuse a record.
_FIXED: ClientSettings = {
    "queue.buffering.max.messages": 0,
    "queue.buffering.max.kbytes": 2**31 - 1,
    "enable.idempotence": True,
    # A deleted topic would come back with the broker's retention.
    "allow.auto.create.topics": False,
}
_MIN_MESSAGE_BYTES = MAX_RECORD_BYTES + 1024
OFFSETS_SECONDS = REQUEST_SECONDS + 1
# The group went through a rebalance while the transaction was on its way.
_OVERTAKEN = (KafkaError.ILLEGAL_GENERATION, KafkaError.STALE_MEMBER_EPOCH)

_Call = tuple[Callable[[], object], Future[object]]


@dataclass(slots=True)
class OutputBatch:
    """Records for one topic. With a `partition`, `offsets` fills as Kafka acknowledges them."""

    topic: str
    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    partition: int | None = None
    offsets: list[int] = field(default_factory=list)
    error: KafkaError | None = None

    def send(self, producer: Producer) -> None:
        if self.partition is None:
            # The loop runs in C: this is once per event.
            deque(map(producer.produce, repeat(self.topic), self.values, self.keys), maxlen=0)
        else:
            self.offsets, self.error = [], None
            for value, key in zip(self.values, self.keys, strict=True):
                producer.produce(self.topic, value, key, self.partition, self._acknowledge)

    def _acknowledge(self, error: KafkaError | None, message: Message) -> None:
        if error is None:
            self.offsets.append(message.offset() or 0)
        self.error = self.error or error


@contextmanager
def unmasking_fatal_errors() -> Iterator[None]:
    """Raise a client's fatal error as a KafkaException, whatever its callbacks have made of it."""
    try:
        yield
    except KafkaError as bare:  # type: ignore[misc]
        raise KafkaException(bare) from None
    except SystemError as masked:
        cause: object = masked
        while isinstance(cause, SystemError):  # Each further callback adds a layer.
            cause = cause.__cause__
        if isinstance(cause, KafkaException):
            raise cause from None
        if isinstance(cause, KafkaError):
            raise KafkaException(cause) from None
        raise KafkaException(KafkaError(KafkaError._FATAL, str(masked))) from masked


def _call_in_order(calls: SimpleQueue[_Call | None]) -> None:
    for call, outcome in iter(calls.get, None):
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)


def transactional_producer(cluster: Cluster, transactional_id: str) -> Producer:
    """Refuses settings that transactions rule out. Until it is initialised, it fences nobody."""
    if int(cluster.setting("message.max.bytes", _MIN_MESSAGE_BYTES)) < _MIN_MESSAGE_BYTES:
        raise ConfigError(
            f"kafka.message.max.bytes must be at least {_MIN_MESSAGE_BYTES}, to hold a record of "
            "the log or a checkpoint."
        )
    return cluster.producer(_DEFAULTS, {**_FIXED, "transactional.id": transactional_id})


def _claim(cluster: Cluster, config: ServiceConfig, shard: int) -> Producer:
    """A producer with the shard's transactional id, once any earlier one is fenced.

    A first try that aborts an open transaction is told to try again, for which librdkafka waits
    half a second. A new client is quicker.
    """
    started = time.monotonic()
    producer = _connected_producer(cluster, config, shard)
    try:
        # The coordinator takes one more connection, so it should answer in about that time.
        producer.init_transactions(0.05 + 2 * (time.monotonic() - started))
    except KafkaException as failure:
        if failure.args[0].code() != KafkaError._TIMED_OUT:
            raise
        producer.close()
        producer = _connected_producer(cluster, config, shard)
        producer.init_transactions(REQUEST_SECONDS)
    return producer


def _connected_producer(cluster: Cluster, config: ServiceConfig, shard: int) -> Producer:
    producer = transactional_producer(cluster, f"{config.shard_transactions}{shard}")
    # Without a connection it waits half a second for its coordinator, and the first answer may
    # come over the bootstrap connection, which is then closed.
    for _ in range(2):
        producer.list_topics(config.topic("rules"), REQUEST_SECONDS)
    return producer


class TransactionWriter:
    """A transactional producer. After an error, close it and learn from Kafka what happened."""

    @unmasking_fatal_errors()
    def __init__(
        self,
        cluster: Cluster,
        membership: GroupMembership,
        config: ServiceConfig,
        shards: frozenset[int],
    ) -> None:
        self._cluster, self._membership = cluster, membership
        # A worker writes under the id of its lowest shard. Claiming every shard's id aborts what
        # an earlier owner left open, which would otherwise block readers until it timed out.
        lowest, *others = sorted(shards)
        map_together(lambda shard: _claim(cluster, config, shard).close(), others)
        self._producer = _claim(cluster, config, lowest)
        self._several_shards = len(shards) > 1
        self._calls = SimpleQueue[_Call | None]()
        # Not a pool, whose threads would be waited for at exit.
        Thread(target=_call_in_order, args=[self._calls], daemon=True).start()

    @unmasking_fatal_errors()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @unmasking_fatal_errors()
    def write(self, output: OutputBatch) -> None:
        try:
            output.send(self._producer)
        except KafkaException as refusal:
            if refusal.args[0].code() == KafkaError._STATE:
                # An earlier record has doomed the transaction, and only this call says why.
                self._producer.commit_transaction(REQUEST_SECONDS)
            raise

    @unmasking_fatal_errors()
    def wait_for(self, outputs: Sequence[OutputBatch]) -> None:
        """Flush until their `offsets` are known. Gives up when Kafka stops taking records."""
        queued = len(self._producer)
        while left := self._producer.flush(REQUEST_SECONDS):
            if left == queued:
                raise timed_out("writing records")
            queued = left
        if error := next((output.error for output in outputs if output.error), None):
            raise KafkaException(error)

    @unmasking_fatal_errors()
    def commit(self, offsets: list[TopicPartition]) -> None:
        """Commit with at least one offset: the broker checks membership only along with them."""
        if self._several_shards:
            # A shard's next owner may not fence this id, so it must find the open transaction on
            # the state topic whenever offsets are pending.
            self.wait_for([])
        group_metadata = self._membership.group_metadata()
        # librdkafka can ignore this call's timeout, for ever, if the coordinator restarts. The
        # thread is then left behind, and the next writer fences its producer.
        send, sent = self._producer.send_offsets_to_transaction, Future[object]()
        self._calls.put((partial(send, offsets, group_metadata, REQUEST_SECONDS), sent))
        try:
            sent.result(OFFSETS_SECONDS)
        except TimeoutError:
            raise timed_out("sending offsets") from None
        self._producer.commit_transaction(REQUEST_SECONDS)
        if not self._cluster.commits_offsets_in_transactions:
            self._membership.commit(offsets)

    @unmasking_fatal_errors()
    def abort_for_retry(self, failure: KafkaException) -> bool:
        """Abort, if `failure` is sure to have committed nothing and the same may be sent again."""
        if failure.args[0].code() not in _OVERTAKEN:
            return False
        self._producer.abort_transaction(REQUEST_SECONDS)
        self._producer.poll(0)  # The aborted records' receipts must not pass for the next ones'.
        return True

    def close(self) -> None:
        self._calls.put(None)
        # Fails if nothing is open, or if the broker is away; the next owner's claim then aborts.
        with suppress(KafkaException), unmasking_fatal_errors():
            self._producer.purge()
            self._producer.abort_transaction(2)
