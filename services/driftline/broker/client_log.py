"""The logger that librdkafka writes to, less the messages that would bury the rest."""

import logging
import re

_REPEAT_SECONDS = 15.0
_VARYING = re.compile(r"\(after \d+ms.*")


class _Noise(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()
        self._seen_since = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno <= logging.DEBUG:
            return True
        text = _VARYING.sub("", record.getMessage())
        # One dict configures producers and consumers alike, so each sees keys meant for the other.
        if "property and will be ignored" in text:
            return False
        # A broker that is down is reported on every attempt, twenty times a second.
        if record.created - self._seen_since > _REPEAT_SECONDS:
            self._seen, self._seen_since = set(), record.created
        repeated = text in self._seen
        self._seen.add(text)
        return not repeated


client_log = logging.getLogger("driftline.librdkafka")
client_log.addFilter(_Noise())
