"""Immutable readings that the worker hands over, so that a scrape never touches a live model."""

import time
from dataclasses import dataclass

from driftline.history.status import HistoryStatus
from driftline.model.metrics.comparison import PairedScores
from driftline.model.metrics.values import ModelStatus
from driftline.pipeline.join.status import JoinStatus
from driftline.records.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Lag:
    """How far one hop is behind."""

    events: int
    oldest_timestamp: int | None  # Kafka's milliseconds; None when nothing is waiting

    @property
    def seconds(self) -> float:
        """The age of the next event, which keeps growing while the worker is stuck."""
        oldest = self.oldest_timestamp
        return max(0, time.time() - oldest / 1000) if oldest and oldest > 0 else 0


@dataclass(frozen=True, slots=True)
class FollowerStatus:
    """What the metrics show of a copy of another replica's shard."""

    lag_seconds: float
    restores: int


@dataclass(frozen=True, slots=True)
class ShardStatus:
    """What the metrics show of one shard."""

    model: ModelStatus
    checkpoint_time: float  # seconds since 1970
    checkpoint_bytes: int
    frozen: bool = False
    snapshot: Snapshot | None = None  # the newest that was published
    join: JoinStatus | None = None
    history: HistoryStatus | None = None
    version: int = 1
    challenger: ModelStatus | None = None
    comparison: PairedScores | None = None
