"""Holding ingest back while a shard has too much of the log still to read."""

from collections.abc import Mapping
from contextlib import suppress

from confluent_kafka import KafkaException

from driftline.broker.group_offsets import GroupOffsets

# Log records and transaction markers: at most 16 MiB, and one more transaction's writes.
MAX_OFFSETS_AHEAD = 32
_ASK_SECONDS = 0.2


class BackPressure:
    """Compares what ingest has written with what each shard has read."""

    def __init__(self, group: GroupOffsets, log_topic: str) -> None:
        # For each shard, the offset after the last log record that this worker committed.
        self.written: dict[int, int] = {}
        self._group, self._log_topic = group, log_topic
        self._elsewhere: dict[int, int] = {}

    def holds(self, own_positions: Mapping[int, int]) -> bool:
        """Whether ingest must wait. Asks for other workers' positions only if they seem behind."""
        if remote := [shard for shard in self._behind(own_positions) if shard not in own_positions]:
            # No answer leaves the hold in place.
            with suppress(KafkaException):
                committed = self._group.committed(self._log_topic, remote, _ASK_SECONDS)
                self._elsewhere |= {shard: found.offset for shard, found in committed.items()}
        return bool(self._behind(own_positions))

    def _behind(self, own_positions: Mapping[int, int]) -> list[int]:
        positions = {**self._elsewhere, **own_positions}
        return [
            shard
            for shard, written in self.written.items()
            if written - positions.get(shard, 0) > MAX_OFFSETS_AHEAD
        ]
