from contextlib import closing
from threading import Event
from uuid import uuid4

import pytest
from confluent_kafka import TopicPartition

from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import BrokerError
from driftline.broker.embedded import EmbeddedCluster
from driftline.broker.reading import OffsetGoneError, read_to_end
from driftline.errors import ConfigError
from tests.kafka.launcher import free_port


@pytest.fixture
def cluster(kafka):
    return Cluster({"bootstrap.servers": kafka})


def test_a_topic_is_created_once_and_then_left_alone(cluster):
    name = uuid4().hex
    assert cluster.partition_count(name) == 0
    cluster.create_topics([Topic(name, 3)])
    cluster.create_topics([Topic(name, 5)])
    assert cluster.partition_count(name) == 3


def test_a_refused_topic_is_reported_with_the_cause(cluster):
    with pytest.raises(BrokerError, match=r"Cannot create topic .*retention\.ms"):
        cluster.create_topics([Topic(uuid4().hex, config={"retention.ms": "soon"})])


@pytest.mark.parametrize("name", ["", "a b", "\udcff", "a" * 250])
def test_an_impossible_topic_name_never_reaches_the_client(name):
    with pytest.raises(ConfigError, match="cannot name a topic"):
        Cluster({}).partition_count(name)
    with pytest.raises(ConfigError, match="cannot name a topic"):
        Cluster({}).allowed_operations([("topic", name)])


def test_a_users_settings_cannot_make_a_consumer_skip_records(kafka):
    cluster, name = (
        Cluster({"bootstrap.servers": kafka, "auto.offset.reset": "latest"}),
        uuid4().hex,
    )
    cluster.create_topics([Topic(name)])
    with pytest.raises(OffsetGoneError, match="offset 5"):
        list(read_to_end(cluster, "tests", TopicPartition(name, 0, 5), {}))


def test_a_users_settings_cannot_add_end_notices_or_withhold_receipts(kafka):
    settings = {"enable.partition.eof": True, "delivery.report.only.error": True}
    cluster, name, offsets = Cluster({"bootstrap.servers": kafka, **settings}), uuid4().hex, []
    cluster.create_topics([Topic(name)])
    producer = cluster.producer()
    producer.produce(name, b"only", on_delivery=lambda _, message: offsets.append(message.offset()))
    producer.flush()
    assert offsets == [0]
    with closing(cluster.consumer("tests")) as consumer:
        consumer.assign([TopicPartition(name, 0, 0)])
        assert consumer.poll(60).value() == b"only"
        assert consumer.poll(1) is None


def test_waiting_for_an_absent_broker_ends_on_stop_or_timeout(caplog):
    address, stop = f"127.0.0.1:{free_port()}", Event()
    cluster = Cluster({"bootstrap.servers": address})
    with pytest.raises(BrokerError, match=f"Cannot reach Kafka at {address}"):
        cluster.wait_until_up(timeout=0)
    assert 1 <= caplog.text.count("Connection refused") <= 2, "the cause, but not every attempt"
    stop.set()
    assert not cluster.wait_until_up(stop)


def test_the_embedded_broker_serves_ordinary_clients_on_loopback():
    with EmbeddedCluster() as embedded:
        embedded.create_topics([Topic("events", 2)])
        assert embedded.address.startswith("127.0.0.1:")
        with closing(Cluster({"bootstrap.servers": embedded.address}).consumer("tests")) as client:
            assert len(client.list_topics("events", 30).topics["events"].partitions) == 2
