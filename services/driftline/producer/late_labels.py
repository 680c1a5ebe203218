"""Holding each row's label back, to send it to a topic of its own later."""

from collections import deque
from dataclasses import dataclass
from itertools import compress, takewhile

import polars as pl

from driftline.config.durations import milliseconds
from driftline.errors import ConfigError
from driftline.producer.encoding import json_lines
from driftline.records.categories import category_text
from driftline.sources.source import ID_COLUMN, Source


@dataclass(frozen=True, slots=True)
class LabelPlan:
    """Where labels go, how late, and which of them."""

    topic: str
    delay: int | str = 0  # in rows, or as a length of event time
    target: str | None = None  # default: the last column
    only: str | None = None  # the one label that is ever reported


class HeldLabels:
    """Holds labels back, and stamps them so that the service meets each after the right event."""

    def __init__(self, plan: LabelPlan, source: Source) -> None:
        columns = [name for name in source.columns if name != ID_COLUMN]
        if not columns or plan.target == ID_COLUMN:
            raise ConfigError(f"Labels need a target column other than {ID_COLUMN!r}.")
        self._target = plan.target or columns[-1]
        source.require_columns([self._target])
        self._only, self._delay = category_text(plan.only), plan.delay
        self._unsent: deque[bytes | None] = deque()
        # The timestamps of the events that have gone, and whose labels have not.
        self._waiting: deque[int] = deque()
        self._last = 0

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

    def following(self, stamps: list[int]) -> tuple[list[bytes], list[int]]:
        """The labels that follow the events just sent with `stamps`, and their timestamps."""
        self._waiting += stamps
        self._last = stamps[-1] if stamps else self._last
        if isinstance(self._delay, int):
            due = max(0, len(self._waiting) - self._delay)
            return self._take(stamps[len(stamps) - due :])
        delay = milliseconds(self._delay)
        dues = (stamp + delay for stamp in self._waiting)
        return self._take(list(takewhile(lambda due: due < self._last, dues)))

    def remaining(self) -> tuple[list[bytes], list[int]]:
        return self._take([self._last] * len(self._waiting))

    def _take(self, stamps: list[int]) -> tuple[list[bytes], list[int]]:
        lines = []
        for _ in stamps:
            self._waiting.popleft()
            lines.append(self._unsent.popleft())
        return list(filter(None, lines)), list(compress(stamps, lines))
