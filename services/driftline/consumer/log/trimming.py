"""Deleting the part of the log that checkpoints have made needless."""

import time
from collections import defaultdict, deque

from driftline.broker.cluster import Cluster
from driftline.consumer.formats import Manifest

# Far less than a restore reads.
_RESTORED_BYTES_A_SECOND = 2 << 20


class Trimmer:
    """Trims below earlier checkpoints, leaving a standby time to restore one and go on from it."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster, self._topic = cluster, topic
        self._replaced = defaultdict[int, deque[Manifest]](deque)

    def note_replaced(self, shard: int, checkpoint: Manifest) -> None:
        (replaced := self._replaced[shard]).append(checkpoint)
        restore_seconds, below = checkpoint.stored_bytes // _RESTORED_BYTES_A_SECOND, 0
        while replaced and max(0, time.time() - replaced[0].written_at) >= restore_seconds:
            below = replaced.popleft().log_offset
        if below:
            self._cluster.trim(self._topic, shard, below)
