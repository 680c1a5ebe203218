"""Writing a turn's outputs and offsets as one transaction."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from threading import Thread

from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.connection import REQUEST_SECONDS
from driftline.broker.settings import ClientSettings
from driftline.consumer.membership import Membership

_DEFAULTS: ClientSettings = {
    # Time for a large checkpoint. A dead worker's transaction is fenced long before it runs out.
    "transaction.timeout.ms": 30_000,
    # A commit flushes, so lingering costs no latency and makes for fewer, larger requests.
    "linger.ms": 100,
    # The broker is often still finishing one transaction when the next begins.
    "retry.backoff.ms": 2,
}
# A turn bounds what is queued, so `produce` need never refuse a record.
_FIXED: ClientSettings = {
    "queue.buffering.max.messages": 0,
    "queue.buffering.max.kbytes": 2**31 - 1,
    "enable.idempotence": True,
    # A deleted topic would come back with the broker's retention.
    "allow.auto.create.topics": False,
}
OFFSETS_SECONDS = REQUEST_SECONDS + 1
# The group went through a rebalance while the transaction was on its way.
_OVERTAKEN = (KafkaError.ILLEGAL_GENERATION, KafkaError.STALE_MEMBER_EPOCH)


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
    """The client runs callbacks on after a fatal error, which Python reports as a SystemError."""
    try:
        yield
    except SystemError as masked:
        if isinstance(masked.__cause__, KafkaException):
            raise masked.__cause__ from None
        raise KafkaException(KafkaError(KafkaError._FATAL, str(masked))) from masked


def _within(seconds: float, call: Callable[[], object]) -> None:
    """A call that overruns is left behind on its thread. The next writer fences its producer."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    # A pool's threads would be waited for at exit.
    Thread(target=run, daemon=True).start()
    try:
        outcome.result(seconds)
    except TimeoutError:
        late = KafkaError(KafkaError._TIMED_OUT, "Timed out sending offsets")
        raise KafkaException(late) from None


class TransactionWriter:
    """After any error the outcome is unknown: close it, and learn from Kafka what happened."""

    def __init__(
        self, cluster: Cluster, membership: Membership, id_prefix: str, shards: frozenset[int]
    ) -> None:
        self._cluster, self._membership = cluster, membership
        # A worker writes under the id of its lowest shard. Claiming every shard's id aborts what
        # an earlier owner left open, which would otherwise block readers until it timed out.
        for shard in sorted(shards, reverse=True):
            self._producer = self._claim(f"{id_prefix}{shard}")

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
        """Until their `offsets` are known. Gives up only when Kafka stops taking records."""
        queued = len(self._producer)
        while left := self._producer.flush(REQUEST_SECONDS):
            if left == queued:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Timed out writing records"))
            queued = left
        if error := next((output.error for output in outputs if output.error), None):
            raise KafkaException(error)

    @unmasking_fatal_errors()
    def commit(self, offsets: list[TopicPartition]) -> None:
        """`offsets` may not be empty: the broker checks group membership only along with them."""
        credentials = self._membership.credentials()
        # librdkafka can ignore this call's timeout, for ever, if the coordinator restarts.
        send = self._producer.send_offsets_to_transaction
        _within(OFFSETS_SECONDS, partial(send, offsets, credentials, REQUEST_SECONDS))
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
        # Fails if nothing is open, or if the broker is away; the next owner's claim then aborts.
        with suppress(KafkaException), unmasking_fatal_errors():
            self._producer.purge()
            self._producer.abort_transaction(2)

    def _claim(self, transactional_id: str) -> Producer:
        fixed = {**_FIXED, "transactional.id": transactional_id}
        producer = self._cluster.producer(_DEFAULTS, fixed)
        producer.init_transactions(REQUEST_SECONDS)
        return producer
