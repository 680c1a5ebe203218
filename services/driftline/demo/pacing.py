"""How fast to send: slowly enough to watch, and never faster than the broker can keep."""

import time
from collections import deque

from driftline.broker.embedded import PARTITION_BYTES
from driftline.demo.survey import SourceProfile
from driftline.producer.replay import TICK_SECONDS, Sent

PLANNED_SECONDS = 32.0
MIN_RATE = 500.0

# For what is unanswered before a burst, and again for the burst. The rest is for Kafka's framing,
# and for the log, which takes up to twice the bytes of the events.
_BUDGET_BYTES = PARTITION_BYTES // 3
_FIRST_ROWS = 32


def rate_for(survey: SourceProfile) -> float:
    """The rows a second at which to send."""
    fitting = max(MIN_RATE, survey.rows / PLANNED_SECONDS)
    return min(fitting, _rows_in_budget(survey) / TICK_SECONDS)


class Throttle:
    """Holds the producer back until the watcher has read the answers to what went before.

    The embedded broker drops a partition's oldest records, read or not. Allowing no more than a
    second's work also lets a slow service finish soon after the producer stops.
    """

    def __init__(self, survey: SourceProfile) -> None:
        # Written by the watcher's thread, and read by the producer's.
        self.answered = 0
        self._most_rows = _rows_in_budget(survey)
        self._sent = deque([Sent()])
        self._progress = deque([(time.monotonic(), 0)])

    def holds(self, sent: Sent) -> bool:
        answered = self.answered
        if sent != self._sent[-1]:
            self._sent.append(sent)
        while len(self._sent) > 1 and self._sent[1].rows <= answered:
            self._sent.popleft()
        most_rows = min(self._most_rows, _FIRST_ROWS + self._in_last_second(answered))
        return sent.rows - answered > most_rows or sent.bytes - self._sent[0].bytes > _BUDGET_BYTES

    def _in_last_second(self, answered: int) -> int:
        now = time.monotonic()
        self._progress.append((now, answered))
        while self._progress[0][0] < now - 1:
            self._progress.popleft()
        return answered - self._progress[0][1]


def _rows_in_budget(survey: SourceProfile) -> int:
    return max(1, _BUDGET_BYTES // survey.prediction_bytes)
