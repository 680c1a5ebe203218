"""When a shard publishes its rules."""

import math
import time
from collections.abc import Callable

from driftline.consumer.formats import MAX_RECORD_BYTES
from driftline.records.snapshot import Snapshot

MIN_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 1.0, 60.0
# A snapshot of association rules makes a search, which must not crowd out the events.
_PAUSE_TO_SNAPSHOT_RATIO = 10
# Snapshots may take this share of the bytes that predictions do.
_SHARE_OF_PREDICTIONS = 0.5
# A few snapshots, so that the end of a burst gets its own.
_MAX_CREDIT_BYTES = 64 << 10


class SnapshotPublisher:
    """Makes a snapshot once the model has learned more, and the predictions have paid for it."""

    def __init__(self) -> None:
        self.latest: Snapshot | None = None
        self._credit_bytes = 0.0
        self.renew()

    def renew(self) -> None:
        """Make the next one due at once, even if the model has learned nothing."""
        self._earliest = self._overdue = -math.inf
        self._examples: int | None = None

    def count_predictions(self, size: int) -> None:
        earned = self._credit_bytes + _SHARE_OF_PREDICTIONS * size
        self._credit_bytes = min(earned, _MAX_CREDIT_BYTES)

    def message(self, examples: int, make: Callable[[], Snapshot], forced: bool) -> bytes | None:
        """The next snapshot as JSON, if one is due of a model that has learned `examples`."""
        now = time.monotonic()
        due = now >= self._earliest and (self._credit_bytes >= 0 or now >= self._overdue)
        if examples == self._examples or not (due or forced):
            return None
        started = time.thread_time()
        self.latest, self._examples = make(), examples
        message = self.latest.to_json(MAX_RECORD_BYTES)
        cost = time.thread_time() - started
        self._earliest = now + max(MIN_PAUSE_SECONDS, _PAUSE_TO_SNAPSHOT_RATIO * cost)
        self._overdue = now + MAX_PAUSE_SECONDS
        self._credit_bytes = max(0, self._credit_bytes) - len(message)
        return message
