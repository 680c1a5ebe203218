"""Standard input and named pipes."""

import os
import select
import sys
import time
from functools import cache
from pathlib import Path
from threading import Event

from driftline.errors import InputError
from driftline.sources.io.origins import PIECE_BYTES, Recording

STANDARD_INPUT = "-"
# How long the rows of a live pipe are gathered: at first, to judge their types, and from then on.
FIRST_WAIT_SECONDS = 1.0
WAIT_SECONDS = 0.05


class PipeStoppedError(Exception):
    """The reader of a live pipe was asked to stop. A row that has only begun is dropped."""


class Pipe(Recording):
    """Standard input or a named pipe."""

    def __init__(self, name: str, path: Path, descriptor: int) -> None:
        super().__init__(name, self._gather, whole=False)
        self.paths = [path]
        self._descriptor = descriptor
        self._stop = Event()
        self._first_arrival = 0.0

    def follow(self, stop: Event) -> None:
        """Pass bytes on soon after they come, until `stop` is set."""
        self.live, self._stop = True, stop

    def _gather(self, size: int) -> bytes:
        if not self.live:
            return os.read(self._descriptor, size)
        while not self._is_ready(WAIT_SECONDS) or self._stop.is_set():
            if self._stop.is_set():
                raise PipeStoppedError
        now = time.monotonic()
        self._first_arrival = self._first_arrival or now
        deadline = max(now + WAIT_SECONDS, self._first_arrival + FIRST_WAIT_SECONDS)
        data, size = bytearray(), max(size, PIECE_BYTES)
        while len(data) < size and (piece := os.read(self._descriptor, size - len(data))):
            data += piece
            if (left := deadline - time.monotonic()) <= 0 or not self._is_ready(left):
                break
        return bytes(data)

    def _is_ready(self, seconds: float) -> bool:
        return bool(select.select([self._descriptor], [], [], seconds)[0])


@cache  # What was read from a pipe is gone, so all its readers share one recording.
def _opened_pipe(spec: str) -> Pipe:
    if spec != STANDARD_INPUT:
        return Pipe(spec, Path(spec), os.open(spec, os.O_RDONLY))
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("SOURCE is -, but nothing is piped to standard input.")
    return Pipe("standard input", Path("/dev/stdin"), sys.stdin.fileno())


def pipe_at(spec: str) -> Pipe | None:
    """The pipe that `spec` names, if it names one."""
    try:
        return _opened_pipe(spec) if spec == STANDARD_INPUT or Path(spec).is_fifo() else None
    except OSError as error:
        raise InputError(f"Cannot read {spec}: {error.strerror}.") from None
