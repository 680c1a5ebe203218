"""What a worker has committed of one input topic, and what its next transaction must add."""

from collections.abc import Collection, Mapping

from confluent_kafka import TopicPartition

from driftline.broker.cluster import TopicIdentity
from driftline.consumer.formats import InputOffsets


class InputLedger:
    """`owners` gives the shard that answers for each partition that this worker ingests."""

    def __init__(
        self, topic: str, identity: TopicIdentity, owners: dict[int, int], starts: dict[int, int]
    ) -> None:
        self.topic, self.identity, self.starts = topic, identity, starts
        self._owners = owners
        # Empty at first: a start that came from `latest` or from an operator is not yet stored.
        self._committed: Mapping[int, int] = {}

    def due(self, positions: Mapping[int, int], renewed: Collection[int]) -> list[TopicPartition]:
        """The offsets that have moved, and all of the `renewed` shards'."""
        return [
            TopicPartition(self.topic, partition, offset, self.identity.id)
            for partition, offset in positions.items()
            if offset != self._committed.get(partition) or self._owners[partition] in renewed
        ]

    def records(
        self, positions: Mapping[int, int], due: list[TopicPartition]
    ) -> dict[int, InputOffsets]:
        """The lasting copy of `due`, by shard."""
        offsets: dict[int, dict[int, int]] = {self._owners[each.partition]: {} for each in due}
        for partition, offset in positions.items():
            offsets.get(self._owners[partition], {})[partition] = offset
        return {
            shard: InputOffsets(topic=self.topic, topic_id=self.identity.id, offsets=own)
            for shard, own in offsets.items()
        }

    def mark_committed(self, positions: Mapping[int, int]) -> None:
        self._committed = dict(positions)
