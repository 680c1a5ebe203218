"""The Kafka timestamps of a replay, which alone put its events and labels into one order."""

import time
from collections import deque

import polars as pl

from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import attempting
from driftline.errors import ConfigError, InputError
from driftline.sources.event_time import TimeReader
from driftline.sources.source import Source

_HOUR, _DAY = 3_600_000, 86_400_000


class ReplayTimes:
    """Gives each row a millisecond of its own, so that a delay in rows is exact.

    A replay at full speed therefore starts in the past.
    """

    def __init__(self, rows: int | None, paced: bool) -> None:
        self._paced = paced
        # The number of rows may be an estimate.
        self._last = _now() - (min(_DAY, 2 * rows + 1000) if rows else _HOUR)

    def take(self, count: int) -> list[int]:
        now = max(_now(), self._last)
        first = max(self._last + 1, now + 1 - count if self._paced else 0)
        stamps = [min(stamp, now) for stamp in range(first, first + count)]
        self._last = stamps[-1]
        return stamps


class SourceTimes:
    """Stamps each row with its own time, on topics that keep such records."""

    def __init__(self, source: Source, column: str) -> None:
        self._reader = TimeReader(source, column)
        self._first = int(TimeReader(source, column).read(next(source.frames())).timestamps[0])
        self._stamps: deque[int] = deque()

    @staticmethod
    def topic(name: str) -> Topic:
        """How to create a missing topic."""
        return Topic(name, config={"retention.ms": "-1", "message.timestamp.type": "CreateTime"})

    def require_kept(self, cluster: Cluster, topic: str) -> None:
        """Refuse a topic that would stamp the records anew, or soon delete them for their age."""
        with attempting(f"read the settings of topic {topic}"):
            settings = cluster.topic_settings(topic)
        age, retention = _now() - self._first, int(settings.get("retention.ms", 0))
        if settings.get("message.timestamp.type") == "LogAppendTime":
            fault = "replaces timestamps, as its message.timestamp.type is LogAppendTime"
        elif retention < 0 or age < max(retention - _HOUR, retention / 2):
            return
        elif settings:
            fault = (
                f"would delete the first rows: they are {age / _DAY:,.1f} days old, and its "
                f"retention.ms is {retention / _DAY:,.1f} days. Set that to -1"
            )
        else:
            fault = "may delete old rows. To see its retention, this account needs DescribeConfigs"
        raise ConfigError(f"--time cannot be used, since {topic} {fault}. A new topic would serve.")

    def read(self, frame: pl.DataFrame) -> None:
        self._stamps += self._reader.read(frame).timestamps.tolist()

    def take(self, count: int) -> list[int]:
        stamps = [self._stamps.popleft() for _ in range(count)]
        if (ahead := stamps[-1] - _now()) > _HOUR:
            raise InputError(
                f"The rows' times reach {ahead / _HOUR:,.1f} hours into the future, and Kafka "
                "takes one at most. End the source sooner with --rows."
            )
        return stamps


def _now() -> int:
    return time.time_ns() // 1_000_000
