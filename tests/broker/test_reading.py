from itertools import islice
from uuid import uuid4

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from driftline.broker.cluster import Cluster, Topic
from driftline.broker.reading import read_to_end


def test_reading_ends_although_the_partition_keeps_growing(kafka):
    cluster, topic = Cluster({"bootstrap.servers": kafka}), uuid4().hex
    cluster.create_topics([Topic(topic)])
    producer, seen = cluster.producer(), []
    for number in range(5):
        producer.produce(topic, bytes([number]))
    producer.flush()
    messages = read_to_end(cluster, "tests", TopicPartition(topic, 0, OFFSET_BEGINNING), {})
    for message in islice(messages, 50):
        seen.append(message.value()[0])
        producer.produce(topic, b"later")
        producer.flush()
    assert seen == [0, 1, 2, 3, 4]
