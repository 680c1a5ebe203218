"""Bearing load: answering requests together, and leaving the processor to the Kafka loop."""

import asyncio
import time
from collections.abc import Sequence

from driftline.http.messages import MAX_EVENTS, Predict, Refusal, RefusedError

# The Kafka loop may have to wait while so many are answered.
MAX_WAITING_EVENTS = 2 * MAX_EVENTS
# Of one core, since the threads share the interpreter.
CPU_SHARE = 0.5
_BURST_SECONDS = 0.1

Outcomes = Sequence[bytes | Refusal]


class Batcher:
    """Answers in one call the requests that came in one pass of the event loop.

    No request waits for others to come. A busy server has larger batches, which cost less.
    """

    def __init__(self, predict: Predict) -> None:
        self._predict = predict
        self._events: list[bytes] = []
        self._keys: list[bytes | None] = []
        self._waiting: list[tuple[asyncio.Future[Outcomes], slice]] = []

    def submit(self, events: list[bytes], key: bytes | None) -> asyncio.Future[Outcomes]:
        rows = slice(len(self._events), len(self._events) + len(events))
        if rows.stop > MAX_WAITING_EVENTS:
            raise RefusedError("overloaded", "too many events are waiting for an answer")
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_all)
        self._events += events
        self._keys += [key] * len(events)
        self._waiting.append((future := loop.create_future(), rows))
        return future

    def _answer_all(self) -> None:
        events, keys = self._events, self._keys
        waiting = [(future, rows) for future, rows in self._waiting if not future.cancelled()]
        self._events, self._keys, self._waiting = [], [], []
        try:
            outcomes = self._predict(events, keys)
        except Exception as error:
            for future, _ in waiting:
                future.set_exception(error)
        else:
            for future, rows in waiting:
                future.set_result(outcomes[rows])


class CpuBudget:
    """Holds the thread that makes it to CPU_SHARE, whether that goes on answers or on refusals."""

    def __init__(self) -> None:
        self._credit, self._at, self._used = _BURST_SECONDS, time.monotonic(), time.thread_time()

    def keep(self) -> None:
        """Stop the whole thread for as long as it is in debt."""
        now, used = time.monotonic(), time.thread_time()
        earned = CPU_SHARE * (now - self._at) - (used - self._used)
        self._credit, self._at, self._used = min(_BURST_SECONDS, self._credit + earned), now, used
        if self._credit < 0:
            # A pause too short to use would be no gain to the other threads.
            time.sleep(max(0.001, -self._credit / CPU_SHARE))
