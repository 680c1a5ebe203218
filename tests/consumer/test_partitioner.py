from confluent_kafka import TopicPartition

from driftline.broker.cluster import Topic
from driftline.broker.embedded import EmbeddedCluster
from driftline.broker.reading import read_to_end
from driftline.pipeline.sharding import shards_of


def test_an_id_goes_to_the_shard_that_kafka_would_choose_for_that_key():
    ids = [f"{'é€x'[number % 3] * (number % 11)}{number}" for number in range(500)]
    with EmbeddedCluster() as cluster:
        cluster.create_topics([Topic("keys", 7)])
        producer = cluster.producer()
        for key in ids:
            producer.produce("keys", b"", key)
        producer.flush()
        chosen = {
            message.key().decode(): partition
            for partition in range(7)
            for message in read_to_end(cluster, "tests", TopicPartition("keys", partition, 0), {})
        }
    assert shards_of(ids, 7).tolist() == [chosen[key] for key in ids]
