"""librdkafka settings: our defaults, under the user's, under those that correctness needs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from driftline.broker.secrets import expand, has_reference, is_literal_secret, read_properties
from driftline.broker.validation import checked
from driftline.errors import ConfigError, MistakeAt

Setting = str | int | float | bool
ClientSettings = Mapping[str, Setting]

DEFAULT_BROKERS = "localhost:9092"
TOPIC_NAME = r"^[A-Za-z0-9._-]+$"
MAX_TOPIC_LENGTH = 249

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
UNCOMMITTED: ClientSettings = {"isolation.level": "read_uncommitted"}
# Receipts say at which offsets records landed.
PRODUCER_FIXED: ClientSettings = {"delivery.report.only.error": False}


def command_line_settings(
    brokers: str | None, file: Path | None, assignments: Iterable[str] | None
) -> dict[str, Setting]:
    """What `--brokers`, `--kafka-config` and `--kafka` say. The file yields to the other two."""
    settings: dict[str, Setting] = {"bootstrap.servers": DEFAULT_BROKERS}
    origins: dict[str, str] = {}
    if file:
        for key, (value, line) in read_properties(file, "--kafka-config").items():
            # A reference can go into a printed config. A pipe cannot be read a second time.
            if is_literal_secret(key, value) and not has_reference(value) and file.is_file():
                value = f"${{file:{file.absolute()}:{key}}}"
            settings[key], origins[key] = value, f"{file}, line {line}: "
    options = ({"bootstrap.servers": brokers} if brokers else {}) | parse_settings(
        assignments or ()
    )
    origins |= dict.fromkeys(options, "--kafka ")
    # Of a key's spellings, the last one counts.
    latest = {key.lower(): (key, value) for key, value in [*settings.items(), *options.items()]}
    with placing_mistakes("--kafka ", origins):
        settings = checked(dict(latest.values()))
    if not settings["bootstrap.servers"]:
        raise ConfigError("bootstrap.servers is empty. Name a broker with --brokers.")
    return settings


def parse_settings(assignments: Iterable[str], option: str = "--kafka") -> dict[str, Setting]:
    """Parse `KEY=VALUE` options. A wrong one is not quoted, since it may be a password."""
    parts = [assignment.partition("=") for assignment in assignments]
    if not all(key and equals for key, equals, _ in parts):
        raise ConfigError(f"{option} takes KEY=VALUE, such as ssl.ca.location=ca.pem.")
    return {key: value for key, _, value in parts}


def without_secrets(settings: ClientSettings, prefix: str = "") -> dict[str, Setting]:
    """Settings fit to print: a literal secret becomes a variable, as in `${SASL_PASSWORD}`."""
    return {
        key: f"${{{prefix}{key.upper().replace('.', '_')}}}"
        if is_literal_secret(key, value)
        else value
        for key, value in settings.items()
    }


def resolved(settings: ClientSettings) -> dict[str, Setting]:
    """Settings as librdkafka takes them, with what the references stand for."""
    expanded = expand_variables(settings)
    # A program may also pass callbacks, such as `oauth_cb`.
    plain = {key: value for key, value in expanded.items() if isinstance(value, Setting)}
    with placing_mistakes("kafka."):
        return {k: v for k, v in expanded.items() if k not in plain} | checked(plain)


def expand_variables(settings: ClientSettings, section: str = "kafka") -> dict[str, Setting]:
    return {
        key: expand(value, f"{section}.{key}") if isinstance(value, str) else value
        for key, value in settings.items()
    }


@contextmanager
def placing_mistakes(where: str, by_key: Mapping[str, str] | None = None) -> Iterator[None]:
    """Say `where` a mistake is, for settings that come from no config file.

    Args:
        by_key: where some keys are instead.
    """
    try:
        yield
    except MistakeAt as mistake:
        where = (by_key or {}).get(mistake.key, where)
        raise ConfigError(f"{where}{mistake.shown}: {mistake}") from None
