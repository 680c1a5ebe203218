"""Ctrl-C and SIGTERM as a request to stop cleanly."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stop_on_signals() -> Iterator[Event]:
    """An event that the first SIGINT or SIGTERM sets. A second one ends the process at once."""
    stop = Event()

    def request_stop(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        # The interrupted code may be holding the event's lock.
        Thread(target=stop.set).start()

    before = {number: signal.signal(number, request_stop) for number in _SIGNALS}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
