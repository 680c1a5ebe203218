"""Tells of compiling: in the log, and on a terminal in a line that rewrites itself."""

import gc
import logging
import sys
import time
from typing import Any

_WIDTH = 79
_SECONDS_WORTH_LOGGING = 2
# The compiler keeps millions of objects, and collecting among them took a tenth of its time.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000

log = logging.getLogger(__name__)


class CompileProgress:
    """Hears of each function's start and end. They nest, and numba's lock keeps them in order."""

    def __init__(self) -> None:
        self._depth = self._functions = 0
        self._kernel, self._kernel_started, self._started = "", 0.0, 0.0
        self._thresholds = gc.get_threshold()

    def start(self, function: Any) -> None:
        if not self._depth:
            if not function.__module__.startswith("driftline."):
                return
            self._start_kernel(function.__module__.removeprefix("driftline."))
        self._depth += 1
        self._functions += 1
        seconds = time.monotonic() - self._started
        show_line(f"Compiling {self._kernel}: {self._functions} functions, {seconds:.0f} s so far")

    def end(self) -> None:
        if self._depth == 1:
            gc.set_threshold(*self._thresholds)
            show_line("")
            if (seconds := time.monotonic() - self._kernel_started) > _SECONDS_WORTH_LOGGING:
                log.info("Compiled %s in %.0f s.", self._kernel, seconds)
        self._depth = max(0, self._depth - 1)

    def _start_kernel(self, name: str) -> None:
        self._kernel, self._kernel_started = name, time.monotonic()
        if not self._functions:
            self._started = self._kernel_started
            log.warning("Compiling kernels for this CPU. It takes up to a minute, and only once.")
        self._thresholds = gc.get_threshold()
        gc.set_threshold(self._thresholds[0] and _ALLOCATIONS_BETWEEN_COLLECTIONS)


def show_line(text: str) -> None:
    """Replace the line on a terminal. Empty text clears it."""
    if sys.stderr and sys.stderr.isatty():
        print(f"\r{text:{_WIDTH}.{_WIDTH}}\r", end="", file=sys.stderr, flush=True)
