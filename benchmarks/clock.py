"""CPU time of this process, all threads."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")


def timed(task: Callable[[], Result]) -> tuple[Result, float]:
    started = time.process_time()
    return task(), time.process_time() - started


@dataclass(frozen=True)
class Clock:
    """Each side's time is the best of some windows. java/Clock.java is the peers' twin."""

    windows: int = 3
    window_seconds: float = 0.3

    def seconds(self, task: Callable[[], object]) -> float:
        """For one call."""
        return min(self.window(task) for _ in range(self.windows))

    def window(self, task: Callable[[], object]) -> float:
        started, calls = time.process_time(), 0
        while (spent := time.process_time() - started) < self.window_seconds or not calls:
            task()
            calls += 1
        return spent / calls
