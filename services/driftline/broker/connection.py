"""Reaching a Kafka cluster: making clients, and waiting until it answers them."""

import atexit
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from threading import Event
from typing import Any, TypeVar
from weakref import WeakSet

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from driftline.broker.client_log import ClientLog
from driftline.broker.diagnostics import refusal, setup_advice, stated_refusal, tls_hint
from driftline.broker.msk_iam import MskSigner, uses_msk_iam
from driftline.broker.secrets import Redactor
from driftline.broker.settings import (
    COMMON_DEFAULTS,
    CONSUMER_DEFAULTS,
    CONSUMER_FIXED,
    PRODUCER_DEFAULTS,
    PRODUCER_FIXED,
    ClientSettings,
    Setting,
    resolved,
)
from driftline.errors import ConfigError, DriftlineError

REQUEST_SECONDS = 10.0
_PROBE_SECONDS = 1.0
_REMINDER_SECONDS = 15.0

_NONE: ClientSettings = {}
_IN_USE = "it has members. Stop every replica first; a killed one counts until its session ends."

Client = TypeVar("Client")

log = logging.getLogger(__name__)
_ADMIN_USERS: "WeakSet[Connection]" = WeakSet()


class BrokerError(DriftlineError):
    """Kafka cannot be reached, or refuses a request."""


class Connection:
    """Makes clients, each with the user's librdkafka settings.

    A client's `defaults` yield to the user's settings, and its `fixed` settings override them.
    """

    def __init__(self, settings: ClientSettings) -> None:
        self.settings, self._address = settings, settings.get("bootstrap.servers")
        self._expanded = resolved(settings)
        self._log = ClientLog(self._expanded)
        brokers = str(self.setting("bootstrap.servers", ""))
        self._signer = MskSigner(brokers) if uses_msk_iam(self._expanded) else None

    def producer(self, defaults: ClientSettings = _NONE, fixed: ClientSettings = _NONE) -> Producer:
        return self._client(
            Producer, {**PRODUCER_DEFAULTS, **defaults}, {**PRODUCER_FIXED, **fixed}
        )

    def consumer(
        self, group: str, defaults: ClientSettings = _NONE, fixed: ClientSettings = _NONE
    ) -> Consumer:
        """A consumer of committed records that never commits or skips by itself."""
        fixed = {**CONSUMER_FIXED, "group.id": group, **fixed}
        return self._client(Consumer, {**CONSUMER_DEFAULTS, **defaults}, fixed)

    def setting(self, key: str, default: Setting) -> Setting:
        """The user's value, with its references resolved."""
        return self._expanded.get(key, default)

    @cached_property
    def admin(self) -> AdminClient:
        admin = self._client(AdminClient, {}, {"allow.auto.create.topics": False})
        _ADMIN_USERS.add(self)
        return admin

    def wait_until_up(self, stop: Event | None = None, timeout: float | None = None) -> bool:
        """Block until a broker answers. False if `stop` is set first.

        An error after `timeout`, or as soon as the brokers refuse this client.
        """
        return self._wait(f"Kafka at {self._address}", self._answers, stop, timeout)

    def check_credentials(self, suspect: bool = False) -> None:
        """Raise if the brokers have come to refuse these credentials, as after their rotation.

        Open connections outlive that, so a new client asks, if one was refused or on `suspect`.
        """
        failures = list(self._log.failures)
        self._log.failures.clear()
        if suspect or stated_refusal(failures):
            newcomer = copy(self)  # A new one would read the secrets' files again.
            vars(newcomer).pop("admin", None)
            newcomer._log = ClientLog(self._expanded)
            newcomer._answers()

    def _answers(self) -> bool:
        self._log.holding = True
        try:
            answered = self._broker_count() > 0
        except KafkaException:
            answered = False
        self.admin.poll(0)
        if answered:
            self._log.failures.clear()
        elif cause := refusal(list(self._log.failures), self._expanded):
            raise BrokerError(f"Cannot connect to Kafka at {self._address}: {cause}")
        self._log.release()
        return answered

    def _broker_count(self) -> int:
        return len(self.admin.list_topics(timeout=2 * _PROBE_SECONDS).brokers)

    def _wait(
        self, what: str, is_there: Callable[[], bool], stop: Event | None, timeout: float | None
    ) -> bool:
        stop = stop or Event()
        started = time.monotonic()
        remind_at = started + _PROBE_SECONDS
        while not stop.is_set():
            try:
                if is_there():
                    return True
            except KafkaException:
                self.admin.poll(0)  # Logs librdkafka's own account of the failure.
            now, hint = time.monotonic(), tls_hint(list(self._log.failures))
            if timeout is not None and now - started > timeout:
                raise BrokerError(f"Cannot reach {what} after {timeout:g} s.{hint}")
            if now >= remind_at:
                log.warning("Waiting for %s.%s", what, hint)
                remind_at = now + _REMINDER_SECONDS
            stop.wait(min(_PROBE_SECONDS, 0.05 + (now - started) / 4))
        return False

    def _client(
        self,
        kind: Callable[[dict[str, Any]], Client],
        defaults: ClientSettings,
        fixed: ClientSettings,
    ) -> Client:
        settings = {**COMMON_DEFAULTS, **defaults, **self._expanded, **fixed}
        if self._signer:
            settings = self._signer.client_settings(settings)
        try:
            return kind({**settings, "logger": self._log})
        except (KafkaException, ImportError, RuntimeError, TypeError, ValueError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            redact = Redactor(self.settings, self._expanded)
            raise ConfigError(setup_advice(cause) or f"kafka: {redact(cause)}") from None


def timed_out(doing: str) -> KafkaException:
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, f"Timed out {doing}"))


@contextmanager
def attempting(action: str, harmless: int | None = None) -> Iterator[None]:
    """Report a client's failure as "Cannot `action`", unless its code is `harmless`."""
    try:
        yield
    except KafkaException as failure:
        error: KafkaError = failure.args[0]
        if error.code() != harmless:
            in_use = error.code() in (KafkaError.NON_EMPTY_GROUP, KafkaError.UNKNOWN_MEMBER_ID)
            cause = _IN_USE if in_use else error.str()
            raise BrokerError(f"Cannot {action}: {cause}") from None


@atexit.register
def _close_admin_clients() -> None:
    """An answer that came while Python shut down would call into it, and crash the process."""
    for connection in list(_ADMIN_USERS):
        connection.admin.__exit__(None, None, None)
