"""Asking Kafka the same thing again and again, without ever waiting for it."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

Answer = TypeVar("Answer")


class Question(Generic[Answer]):
    def __init__(self, ask: Callable[[], Future[Answer]], every_seconds: float) -> None:
        self._ask, self._every_seconds = ask, every_seconds
        self._open: Future[Answer] | None = None
        self._asked_at = -math.inf

    def new_answer(self) -> Answer | None:
        """The answer that has come since the last call, if any. A failure only delays it."""
        answer = None
        if self._open and self._open.done():
            answer = None if self._open.exception() else self._open.result()
            self._open = None
        if not self._open and time.monotonic() - self._asked_at > self._every_seconds:
            self._open, self._asked_at = self._ask(), time.monotonic()
        return answer
