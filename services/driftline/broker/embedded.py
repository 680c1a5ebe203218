"""librdkafka's mock cluster: the Kafka protocol on loopback, inside this process."""

import ctypes
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from typing import Self

from confluent_kafka import TopicPartition, cimpl
from confluent_kafka.admin import TopicDescription

from driftline.broker.cluster import Cluster, Resource, Topic
from driftline.broker.connection import BrokerError
from driftline.broker.settings import ClientSettings

# The mock drops a partition's oldest records beyond this, read or not.
PARTITION_BYTES = 5 * 2**20

_CLIENT_SETTINGS: ClientSettings = {
    # The mock takes seconds to form a classic group.
    "group.protocol": "consumer",
    # It sits out this wait even when a record arrives meanwhile.
    "fetch.wait.max.ms": 10,
}

_POINTER, _TEXT, _INT = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
_SIGNATURES = {
    "rd_kafka_conf_new": (_POINTER, []),
    "rd_kafka_conf_set": (_INT, [_POINTER, _TEXT, _TEXT, _TEXT, ctypes.c_size_t]),
    "rd_kafka_new": (_POINTER, [_INT, _POINTER, _TEXT, ctypes.c_size_t]),
    "rd_kafka_destroy": (None, [_POINTER]),
    "rd_kafka_mock_cluster_new": (_POINTER, [_POINTER, _INT]),
    "rd_kafka_mock_cluster_destroy": (None, [_POINTER]),
    "rd_kafka_mock_cluster_bootstraps": (_TEXT, [_POINTER]),
    "rd_kafka_mock_topic_create": (_INT, [_POINTER, _TEXT, _INT, _INT]),
}


class EmbeddedCluster(Cluster):
    """A broker for demos that needs no Java. Use it in a `with` block.

    It keeps `PARTITION_BYTES` a partition, in memory, so a writer must not run far ahead of its
    readers. It accepts transactions but ignores them, so a service on it is at-least-once.
    """

    commits_offsets_in_transactions = False

    def __init__(self) -> None:
        # The Python client does not wrap the mock's topic creation, but links the library that
        # has it.
        self._library = library = ctypes.CDLL(cimpl.__file__)
        for name, (result, arguments) in _SIGNATURES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
        quiet = library.rd_kafka_conf_new()
        library.rd_kafka_conf_set(quiet, b"log_level", b"3", None, 0)
        self._host = library.rd_kafka_new(0, quiet, None, 0)
        self._mock = library.rd_kafka_mock_cluster_new(self._host, 1)
        if not self._mock:
            raise BrokerError("The embedded broker cannot listen on 127.0.0.1.")
        self.address: str = library.rd_kafka_mock_cluster_bootstraps(self._mock).decode()
        self._partitions: dict[str, int] = {}
        super().__init__({"bootstrap.servers": self.address, **_CLIENT_SETTINGS})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        vars(self).pop("admin", None)
        self._library.rd_kafka_mock_cluster_destroy(self._mock)
        self._library.rd_kafka_destroy(self._host)

    def partition_count(self, topic: str) -> int:
        # Asking the mock about a topic would create it.
        return self._partitions.get(topic, 0)

    def ask_description(self, topic: str) -> Future[TopicDescription]:
        """Describe a topic from memory: the mock answers no administrative request."""
        answer = Future[TopicDescription]()
        partitions = [None] * self.partition_count(topic)
        answer.set_result(TopicDescription(topic, topic, False, partitions))  # type: ignore[arg-type]
        return answer

    def has_members(self, group: str) -> bool:
        """False, since it serves one replica."""
        return False

    def group_offsets(self, group: str) -> list[TopicPartition]:
        return []

    def member_client_ids(self, group: str) -> list[str]:
        return []

    def allowed_operations(self, resources: Collection[Resource]) -> dict[Resource, set[str]]:
        return {}

    def topic_settings(self, topic: str) -> Mapping[str, str]:
        return {}

    def trim(self, topic: str, partition: int, offset: int) -> None:
        """Do nothing: the mock cannot delete records, and bounds its partitions by itself."""

    def _create(self, topic: Topic) -> bool:
        self._library.rd_kafka_mock_topic_create(
            self._mock, topic.name.encode(), topic.partitions, 1
        )
        self._partitions[topic.name] = topic.partitions
        return True
