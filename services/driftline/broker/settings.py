"""librdkafka settings: our defaults, under the user's, under those that correctness needs."""

import os
import re
from collections.abc import Iterable, Mapping

from driftline.errors import ConfigError

Setting = str | int | float | bool
ClientSettings = Mapping[str, Setting]

COMMON_DEFAULTS: ClientSettings = {
    "client.id": "driftline",
    "reconnect.backoff.max.ms": 2000,
    "socket.keepalive.enable": True,
}
PRODUCER_DEFAULTS: ClientSettings = {
    "enable.idempotence": True,
    # Java's partitioner, so that a key lands where other Kafka applications expect it.
    "partitioner": "murmur2_random",
}
CONSUMER_DEFAULTS: ClientSettings = {
    # A record that waits in the prefetch queue costs about 300 bytes on top of its own.
    "queued.min.messages": 50_000,
    # Also bounds one fetch, which arrives whole and may be compressed tenfold.
    "queued.max.messages.kbytes": 4096,
    "fetch.queue.backoff.ms": 10,
    # How long it takes to learn that a partition has no more records.
    "fetch.wait.max.ms": 100,
}
CONSUMER_FIXED: ClientSettings = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    # A reader that has not asked for end notices would take one for a record.
    "enable.partition.eof": False,
}
# Receipts say at which offsets records landed.
PRODUCER_FIXED: ClientSettings = {"delivery.report.only.error": False}

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_SECRET_KEY = re.compile(r"password|passphrase|secret|\.pem$|\.config$")


def parse_settings(assignments: Iterable[str]) -> dict[str, Setting]:
    """From the command line. A wrong one is not quoted, since it may be a password."""
    parts = [assignment.partition("=") for assignment in assignments]
    if not all(key and equals for key, equals, _ in parts):
        raise ConfigError("--kafka takes KEY=VALUE, such as security.protocol=ssl.")
    return {key: value for key, _, value in parts}


def expand_variables(settings: ClientSettings) -> dict[str, Setting]:
    """Replace each `${NAME}` by that environment variable. `$${NAME}` stands for itself."""

    def expand(key: str, text: str) -> str:
        def replacement(match: re.Match[str]) -> str:
            escaped, name = match.groups()
            if escaped:
                return match[0][1:]
            if name not in os.environ:
                raise ConfigError(f"kafka.{key} needs the environment variable {name}; set it.")
            return os.environ[name]

        return _VARIABLE.sub(replacement, text)

    return {k: expand(k, v) if isinstance(v, str) else v for k, v in settings.items()}


def redact(text: str, settings: ClientSettings) -> str:
    """`text` without the credentials in `settings`, or any value from the environment."""
    for key, value in expand_variables(settings).items():
        if value and (value != settings[key] or _SECRET_KEY.search(key)):
            # librdkafka quotes a list's items one by one.
            for part in filter(None, (str(value), *str(value).split(","))):
                text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "[redacted]", text)
    return text
