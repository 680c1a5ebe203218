"""Holding each row's label back, to send it to a topic of its own some rows later."""

import time
from collections import deque
from dataclasses import dataclass
from itertools import compress

import polars as pl

from driftline.errors import ConfigError
from driftline.producer.encoding import json_lines
from driftline.records.categories import category_text
from driftline.sources.source import ID_COLUMN, Source

_HOUR, _DAY = 3_600_000, 86_400_000


@dataclass(frozen=True, slots=True)
class LabelPlan:
    """Where labels go, how late, and which of them."""

    topic: str
    delay: int = 0  # a label follows the event that many rows after its own
    target: str | None = None  # default: the last column
    only: str | None = None  # the one label that is ever reported


class HeldLabels:
    """Holds labels back, and stamps the rows: timestamps are all that orders the two topics.

    A label has the timestamp of the event that it follows, so the delay is exact as long as each
    event has a millisecond of its own. A replay at full speed therefore starts in the past.
    """

    def __init__(self, plan: LabelPlan, source: Source, rows: int | None, paced: bool) -> None:
        columns = [name for name in source.columns if name != ID_COLUMN]
        if not columns or plan.target == ID_COLUMN:
            raise ConfigError(f"Labels need a target column other than {ID_COLUMN!r}.")
        self._target = plan.target or columns[-1]
        source.require_columns([self._target])
        self._only, self._paced, self._delay = category_text(plan.only), paced, plan.delay
        self._unsent: deque[bytes | None] = deque()
        self._events = self._labels = 0
        # The number of rows may be an estimate.
        self._stamp = _now() - (min(_DAY, 2 * rows + 1000) if rows else _HOUR)

    def withhold(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Keep the frame's labels for later, and return it without them."""
        labels = frame.get_column(self._target)
        lines = json_lines(pl.DataFrame([frame.get_column(ID_COLUMN), labels]))
        values = labels.to_list()
        texts = {value: category_text(value) for value in set(values)}
        reported = {value for value, text in texts.items() if text and self._only in (None, text)}
        pairs = zip(lines, values, strict=True)
        self._unsent += [line if value in reported else None for line, value in pairs]
        return pl.DataFrame([c for c in frame.get_columns() if c.name != self._target])

    def stamps(self, count: int) -> list[int]:
        """Timestamps for the next events: rising, and never in the future."""
        now = max(_now(), self._stamp)
        first = max(self._stamp + 1, now + 1 - count if self._paced else 0)
        stamps = [min(stamp, now) for stamp in range(first, first + count)]
        self._stamp = stamps[-1]
        return stamps

    def following(self, stamps: list[int]) -> tuple[list[bytes], list[int]]:
        """The labels that follow the events just sent, and their timestamps."""
        self._events += len(stamps)
        due = max(0, self._events - self._delay - self._labels)
        return self._take(stamps[len(stamps) - due :])

    def remaining(self) -> tuple[list[bytes], list[int]]:
        return self._take([self._stamp] * (self._events - self._labels))

    def _take(self, stamps: list[int]) -> tuple[list[bytes], list[int]]:
        self._labels += len(stamps)
        lines = [self._unsent.popleft() for _ in stamps]
        return list(filter(None, lines)), list(compress(stamps, lines))


def _now() -> int:
    return time.time_ns() // 1_000_000
