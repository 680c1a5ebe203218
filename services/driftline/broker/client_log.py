"""The logger that librdkafka writes to, less secrets and what would bury the rest."""

import logging
import re
from collections import deque

from driftline.broker.secrets import Redactor
from driftline.broker.settings import ClientSettings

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
        # A missing right also fails the call, whose error says what to do.
        if "authorization failed" in text:
            return False
        # A broker that is down is reported on every attempt, twenty times a second.
        if record.created - self._seen_since > _REPEAT_SECONDS:
            self._seen, self._seen_since = set(), record.created
        repeated = text in self._seen
        self._seen.add(text)
        return not repeated


_logger = logging.getLogger("driftline.librdkafka")
_logger.addFilter(_Noise())


class ClientLog:
    """The `logger` of one cluster's clients. It remembers their latest failures to connect."""

    def __init__(self, settings: ClientSettings) -> None:
        self.failures: deque[str] = deque(maxlen=20)
        # While set, only `release` logs them: they may yet turn into one clear error.
        self.holding = False
        self._held: deque[tuple[int, str]] = deque(maxlen=100)
        # Credentials only: the brokers' address may be from the environment, and is needed here.
        self._redact = Redactor(settings, settings)

    def log(self, level: int, template: str, *parts: str) -> None:
        text = self._redact(template % parts)
        if parts[0] == "FAIL" and level > logging.DEBUG:
            self.failures.append(template % parts)
        if self.holding and level > logging.DEBUG:
            self._held.append((level, text))
        else:
            _logger.log(level, "%s", text)

    def release(self) -> None:
        self.holding = False
        while self._held:
            level, text = self._held.popleft()
            _logger.log(level, "%s", text)
