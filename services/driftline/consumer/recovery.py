"""Finding out from Kafka where a shard and its input partitions stand.

Call these only after the previous owner has been fenced. Nothing here starts afresh or skips
ahead on a doubt.
"""

from collections.abc import Mapping

from driftline.broker.cluster import BrokerError, Cluster
from driftline.consumer.checkpoints import has_checkpoint, read_checkpoint
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import Bookmark, damaged, from_json
from driftline.consumer.membership import Membership
from driftline.consumer.shard import Shard
from driftline.consumer.topics import rewind_command


def recover_shard(
    cluster: Cluster, membership: Membership, config: ServiceConfig, number: int
) -> Shard:
    committed = membership.committed(config.topic("log"), [number]).get(number)
    if committed is None or not committed.metadata:
        if has_checkpoint(cluster, config, number):
            raise BrokerError(
                f"{config.topic('state')} holds a model, but consumer group {config.name} no "
                f"longer says where it stands in {config.topic('log')}: the offsets have expired "
                "or were reset. `driftline reset` forgets the model and starts afresh."
            )
        return Shard.fresh(config, number)
    if membership.watermarks(committed.topic, number)[1] < committed.offset:
        raise damaged(committed.topic, f"partition {number} ends before offset {committed.offset}")
    where = f"The commit metadata of partition {number} of {config.topic('log')}"
    bookmark = from_json(committed.metadata, Bookmark, where)
    checkpoint = read_checkpoint(cluster, config, number, bookmark)
    return Shard.restored(config, checkpoint, committed, bookmark)


def recover_input_offsets(
    cluster: Cluster, membership: Membership, config: ServiceConfig, shards: Mapping[int, Shard]
) -> dict[int, int]:
    """Where to read each input partition that comes with `shards`."""
    topic = config.input.topic
    if not (count := cluster.partition_count(topic)):
        raise BrokerError(f"The input topic {topic} no longer exists.")
    partitions = [partition for partition in range(count) if partition % config.shards in shards]
    starts = {p: found.offset for p, found in membership.committed(topic, partitions).items()}
    for partition in set(partitions) - starts.keys():
        manifest = shards[partition % config.shards].manifest
        read_before = manifest.input_offsets if manifest and manifest.input_topic == topic else None
        if read_before and partition in read_before:
            raise BrokerError(
                f"Consumer group {config.name} has lost its offset in partition {partition} of "
                f"{topic}, as it does when a topic is deleted and created again. To read the "
                f"topic from its start, run: {rewind_command(config.name, topic)}"
            )
        first, end = membership.watermarks(topic, partition)
        # A partition added to a topic that is being read is all new, whatever `start` says.
        skip = config.input.start == "latest" and read_before is None
        starts[partition] = end if skip else first
    return starts
