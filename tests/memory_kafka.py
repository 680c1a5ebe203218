"""Kafka in memory, for `tests.driver`: partitions, transactions, fencing and consumer groups.

It keeps the rules that the service rests on. Timing and the wire are for the tests on real Kafka.
"""

from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, field
from types import SimpleNamespace
from uuid import uuid4

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import BrokerError


def failure(code: int) -> KafkaException:
    return KafkaException(KafkaError(code))


@dataclass(eq=False)
class Transaction:
    state: str = "open"
    partitions: set = field(default_factory=set)
    offsets: dict = field(default_factory=dict)  # by group, topic and partition


@dataclass(eq=False)
class Partition:
    # A message and its transaction, at the index of its offset. A marker has no message.
    entries: list[tuple[Message | None, Transaction | None]] = field(default_factory=list)
    first: int = 0
    open_at: dict[Transaction, int] = field(default_factory=dict)

    def end(self, committed: bool) -> int:
        return min([len(self.entries), *(self.open_at.values() if committed else ())])

    def read(self, start: int, committed: bool):
        for offset in range(start, self.end(committed)):
            message, transaction = self.entries[offset]
            aborted = transaction and transaction.state == "aborted"
            if message is not None and not (committed and aborted):
                yield message

    def compact(self) -> None:
        """Below any open transaction, keep each key's newest committed record, if not null."""
        newest = {message.key(): message for message in self.read(self.first, True)}
        kept = {message.offset() for message in newest.values() if message.value() is not None}
        for offset in set(range(self.end(True))) - kept:
            self.entries[offset] = None, None


class MemoryKafka:
    def __init__(self, clock) -> None:
        self.clock = clock
        self.topics: dict[str, SimpleNamespace] = {}
        self.offsets: dict[tuple[str, str, int], TopicPartition] = {}
        self.members = defaultdict(list)
        self.producers = {}  # the newest of each transactional id
        self.open: set[Transaction] = set()

    def create(self, topic: Topic) -> None:
        partitions = [Partition() for _ in range(topic.partitions)]
        made = SimpleNamespace(topic_id=uuid4().hex, partitions=partitions, config=topic.config)
        self.topics.setdefault(topic.name, made)

    def partition(self, topic: str, number: int) -> Partition:
        return self.topics[topic].partitions[number]

    def append(
        self, topic, value, key=None, number=0, timestamp=None, transaction=None, headers=None
    ) -> Message:
        partition = self.partition(topic, number)
        stamp = 1, int(self.clock.time() * 1000) if timestamp is None else timestamp
        offset = len(partition.entries)
        message = Message(topic, number, offset, key, value, headers, timestamp=stamp)
        partition.entries.append((message, transaction))
        if transaction:
            partition.open_at.setdefault(transaction, offset)
            transaction.partitions.add(partition)
        return message

    def end(self, transaction: Transaction | None, state: str) -> None:
        if transaction in self.open:
            self.open.remove(transaction)
            transaction.state = state
            for partition in transaction.partitions:
                del partition.open_at[transaction]
                partition.entries.append((None, transaction))
            if state == "committed":
                self.offsets |= transaction.offsets


class MemoryProducer:
    def __init__(self, kafka: MemoryKafka, settings: dict) -> None:
        self._kafka, self._id = kafka, settings["transactional.id"]
        self.transaction, self._receipts = None, []

    def __len__(self) -> int:
        return len(self._receipts)

    def list_topics(self, topic, timeout) -> None:
        pass

    def close(self) -> None:
        pass

    def init_transactions(self, timeout) -> None:
        if (previous := self._kafka.producers.get(self._id)) is not None:
            self._kafka.end(previous.transaction, "aborted")
        self._kafka.producers[self._id] = self

    def begin_transaction(self) -> None:
        self._require_unfenced()
        assert self.transaction not in self._kafka.open
        self._kafka.open.add(transaction := Transaction())
        self.transaction = transaction

    def produce(self, topic, value, key=None, partition=0, on_delivery=None) -> None:
        self._require_unfenced()
        assert self.transaction in self._kafka.open
        message = self._kafka.append(topic, value, key, partition, transaction=self.transaction)
        if on_delivery:
            self._receipts.append((on_delivery, message))

    def flush(self, timeout=None) -> int:
        receipts, self._receipts = self._receipts, []
        for on_delivery, message in receipts:
            on_delivery(None, message)
        return 0

    poll = flush

    def purge(self) -> None:
        self._receipts = []

    def send_offsets_to_transaction(self, offsets, member, timeout) -> None:
        self._require_unfenced()
        if member.subscription and member not in self._kafka.members[member.group]:
            raise failure(KafkaError.UNKNOWN_MEMBER_ID)
        self.transaction.offsets |= {(member.group, o.topic, o.partition): o for o in offsets}

    def commit_transaction(self, timeout) -> None:
        self._require_unfenced()
        self._kafka.end(self.transaction, "committed")
        MemoryProducer.flush(self)

    def abort_transaction(self, timeout) -> None:
        self._require_unfenced()
        self._kafka.end(self.transaction, "aborted")

    def _require_unfenced(self) -> None:
        if self._kafka.producers[self._id] is not self:
            raise failure(KafkaError._FENCED)


class MemoryConsumer:
    def __init__(self, kafka: MemoryKafka, settings: dict) -> None:
        self._kafka, self.group = kafka, settings["group.id"]
        self.client_id = settings.get("client.id", "driftline")
        self._committed = settings["isolation.level"] == "read_committed"
        self._reports_ends = settings["enable.partition.eof"]
        self._positions, self._reported, self._paused = {}, {}, set()
        self.subscription, self.owned = None, None

    def assign(self, starts) -> None:
        self._positions = {(each.topic, each.partition): each.offset for each in starts}

    incremental_assign = assign

    def pause(self, partitions) -> None:
        self._paused |= {(each.topic, each.partition) for each in partitions}

    def resume(self, partitions) -> None:
        self._paused -= {(each.topic, each.partition) for each in partitions}

    def consume(self, limit, timeout) -> list[Message]:
        messages = []
        for where in sorted(self._positions.keys() - self._paused):
            partition, start = self._kafka.partition(*where), self._positions[where]
            start = partition.first if start == OFFSET_BEGINNING else start
            if not partition.first <= start <= len(partition.entries):
                return [Message(*where, start, error=KafkaError(KafkaError._AUTO_OFFSET_RESET))]
            for message in partition.read(start, self._committed):
                if len(messages) == limit:
                    return messages
                messages.append(message)
                self._positions[where] = message.offset() + 1
            end = partition.end(self._committed)
            if self._reports_ends and self._reported.get(where) != end and len(messages) < limit:
                self._reported[where] = end
                messages.append(Message(*where, end, error=KafkaError(KafkaError._PARTITION_EOF)))
        return messages

    def poll(self, timeout) -> Message | None:
        if self.subscription:
            return self._rebalance()
        return next(iter(self.consume(1, timeout)), None)

    def get_watermark_offsets(self, where, timeout=None, cached=False) -> tuple[int, int]:
        partition = self._kafka.partition(where.topic, where.partition)
        return partition.first, partition.end(self._committed and not cached)

    def committed(self, wanted, timeout) -> list[TopicPartition]:
        keys = [(self.group, each.topic, each.partition) for each in wanted]
        if self._committed and any(t.offsets.keys() & keys for t in self._kafka.open):
            self._kafka.clock.sleep(timeout)
            raise failure(KafkaError._TIMED_OUT)
        return [self._kafka.offsets.get(key, TopicPartition(*key[1:])) for key in keys]

    def commit(self, offsets, asynchronous) -> None:
        if self._kafka.members[self.group] and not self.subscription:
            raise failure(KafkaError.UNKNOWN_MEMBER_ID)
        self._kafka.offsets |= {(self.group, o.topic, o.partition): o for o in offsets}

    def subscribe(self, topics, on_assign, on_revoke, on_lost) -> None:
        self.subscription = *topics, on_assign, on_revoke, on_lost
        self._kafka.members[self.group].append(self)

    def memberid(self) -> str:
        return str(id(self))

    def consumer_group_metadata(self) -> "MemoryConsumer":
        return self

    def close(self) -> None:
        if self in self._kafka.members[self.group]:
            self._kafka.members[self.group].remove(self)

    def _rebalance(self) -> None:
        """Cooperative: a partition is given out only after its owner has polled and let it go."""
        topic, on_assign, on_revoke, on_lost = self.subscription
        members = self._kafka.members[self.group]
        if self not in members:
            members.append(self)
            self.owned = None
            return on_lost(self, [])
        count = len(self._kafka.topics[topic].partitions)
        due = set(range(members.index(self), count, len(members)))
        due -= {number for other in members if other is not self for number in other.owned or ()}
        if due != self.owned:
            before, self.owned = self.owned or set(), due
            on_revoke(self, [TopicPartition(topic, number) for number in before - due])
            on_assign(self, [TopicPartition(topic, number) for number in due - before])
        return None


class MemoryCluster(Cluster):
    """One process's connection. `wrap` stands between it and each client that it makes."""

    admin = SimpleNamespace(poll=lambda timeout: 0)

    def __init__(self, kafka: MemoryKafka, settings=None, wrap=lambda client: client) -> None:
        super().__init__(settings or {})
        self.kafka, self._wrap = kafka, wrap

    def _client(self, kind, defaults, fixed):
        made = {Producer: MemoryProducer, Consumer: MemoryConsumer}[kind]
        return self._wrap(made(self.kafka, {**defaults, **self.settings, **fixed}))

    def _broker_count(self) -> int:
        return 1

    def _create(self, topic) -> bool:
        self.kafka.create(topic)
        return True

    def partition_count(self, topic) -> int:
        return len(self.kafka.topics[topic].partitions) if topic in self.kafka.topics else 0

    def ask_description(self, topic) -> Future:
        answer = Future()
        if topic in self.kafka.topics:
            answer.set_result(self.kafka.topics[topic])
        else:
            answer.set_exception(failure(KafkaError.UNKNOWN_TOPIC_OR_PART))
        return answer

    def has_members(self, group) -> bool:
        return bool(self.kafka.members[group])

    def assigned_topics(self, group) -> set[str]:
        return {member.subscription[0] for member in self.kafka.members[group] if member.owned}

    def group_offsets(self, group) -> list[TopicPartition]:
        return [offset for key, offset in self.kafka.offsets.items() if key[0] == group]

    def member_client_ids(self, group) -> list[str]:
        return [member.client_id for member in self.kafka.members[group]]

    def allowed_operations(self, resources) -> dict:
        return {}

    def topic_settings(self, topic):
        return self.kafka.topics[topic].config

    def trim(self, topic, partition, offset) -> None:
        self.kafka.partition(topic, partition).first = offset

    def delete_topics(self, topics) -> None:
        for topic in topics:
            self.kafka.topics.pop(topic, None)
        self.kafka.offsets = {k: v for k, v in self.kafka.offsets.items() if k[1] not in topics}

    def delete_group(self, group) -> None:
        if self.has_members(group):
            raise BrokerError(f"Cannot delete consumer group {group}: it has members.")
        self.kafka.offsets = {k: v for k, v in self.kafka.offsets.items() if k[0] != group}
