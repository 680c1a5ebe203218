"""Holding ingest back while a shard has too much of the log still to read."""

from collections.abc import Mapping

from driftline.broker.cluster import Cluster
from driftline.broker.question import Question
from driftline.consumer.config import ServiceConfig

# Log records and transaction markers: at most 16 MiB, and one more turn's writes.
MAX_OFFSETS_AHEAD = 32
_ASK_EVERY_SECONDS = 0.02


class BackPressure:
    def __init__(self, cluster: Cluster, config: ServiceConfig) -> None:
        # For each shard, the offset after the last log record that this worker committed.
        self.written: dict[int, int] = {}
        self._elsewhere: dict[int, int] = {}
        self._group_offsets = Question(
            lambda: cluster.ask_offsets(config.name, config.topic("log"), self.written),
            _ASK_EVERY_SECONDS,
        )

    def holds(self, own_positions: Mapping[int, int]) -> bool:
        # Asking early brings other workers' positions in before the last ones cause a hold.
        doubtful = self._behind(own_positions, MAX_OFFSETS_AHEAD // 2) - own_positions.keys()
        if doubtful and (answer := self._group_offsets.new_answer()):
            self._elsewhere |= {at.partition: at.offset for at in answer.topic_partitions or ()}
        return bool(self._behind(own_positions, MAX_OFFSETS_AHEAD))

    def _behind(self, own_positions: Mapping[int, int], offsets: int) -> set[int]:
        positions = {**self._elsewhere, **own_positions}
        return {
            shard
            for shard, written in self.written.items()
            if written - max(0, positions.get(shard, 0)) > offsets
        }
