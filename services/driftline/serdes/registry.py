"""Asking a schema registry for a writer's schema, and telling its failures apart."""

import logging
import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from driftline.broker.secrets import Redactor
from driftline.broker.settings import ClientSettings, expand_variables
from driftline.errors import ConfigError, DriftlineError, needing_extra
from driftline.serdes.framing import SchemaId

MAX_REFERENCES = 1000

_DEFAULTS = {"timeout": 5}
# The caller retries, and meanwhile says why it waits.
_FIXED = {"max.retries": 0}
# A proxy's 404 has none of these codes, and does not mean that the schema is unknown.
_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403
_DENIALS = HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND
_OAUTH_REFUSALS = ("invalid_client", "unauthorized_client", "invalid_scope", "access_denied")


class OutageError(DriftlineError):
    """The registry gave no answer to go by. Asking again may help."""


class DoubtfulError(Exception):
    """An answer that means an unknown schema only if other lookups succeed, and else `failure`.

    Redpanda answers 403 for an id that it lacks, and some registries have no route for GUIDs.
    """

    def __init__(self, failure: DriftlineError) -> None:
        self.failure = failure


@dataclass(frozen=True, slots=True)
class WriterSchema:
    """A schema as the registry gives it."""

    kind: str  # AVRO, JSON or PROTOBUF
    text: str
    references: dict[str, str]  # by the name that it is imported under


class Registry:
    """A schema registry's client. Errors quote nothing that it sent, which could be a password.

    Args:
        subject: tells the registry which of its contexts an id belongs to.
    """

    def __init__(self, settings: ClientSettings, subject: str) -> None:
        with needing_extra("avro", "schema_registry"):
            from confluent_kafka.schema_registry import SchemaRegistryClient
        self._subject = subject
        self._last_found: tuple[SchemaId, str | None] | None = None
        # It would log every URL, with any password in it.
        logging.getLogger("httpx2").setLevel(logging.WARNING)
        expanded = expand_variables(settings, "schema_registry")
        if not all(map(_is_url, str(expanded.get("url")).split(","))):
            raise ConfigError(
                "schema_registry.url must begin with http:// or https://, and then a host. Give "
                "a user and password as basic.auth.user.info."
            )
        self._redact = Redactor(settings, expanded)
        try:
            self._client = SchemaRegistryClient(_DEFAULTS | expanded | _FIXED)
        except OSError as error:
            raise ConfigError(
                f"A file in schema_registry.ssl.* cannot be used: {error.strerror}."
            ) from None
        except (ValueError, TypeError) as error:
            # It quotes a proxy's URL.
            reason = self._redact(str(error).partition(" URL(")[0])
            raise ConfigError(f"schema_registry: {reason}") from None

    def fetch(self, schema_id: SchemaId) -> WriterSchema | None:
        """The schema of that id, or None if the registry says that it has none."""
        try:
            schema, subject = self._find(schema_id)
        except Exception as error:  # The client lets through whatever an odd answer causes.
            if getattr(error, "error_code", None) == _NO_SCHEMA:
                return None
            status, failure = _status(error), self._explained(error)
            if status in _DENIALS and (status == HTTPStatus.FORBIDDEN or type(schema_id) is UUID):
                raise DoubtfulError(failure) from None
            raise failure from None
        self._last_found, kind = (schema_id, subject), schema.schema_type or "AVRO"
        try:
            # Protobuf's text would need a compiler. Other types are never asked for in this form.
            if form := "serialized" if kind == "PROTOBUF" else None:
                schema = self._get(schema_id, subject, form)
            references = {} if kind == "JSON" else dict(self._references(schema, form))
        except Exception as error:
            raise self._explained(error) from None
        return WriterSchema(kind, schema.schema_str, references)

    def still_answers(self) -> bool:
        """Whether the last schema that was found, or else the subject's latest, can be read."""
        lookups: list[Callable[[], object]] = [partial(self._client.get_version, self._subject)]
        if self._last_found:
            lookups.insert(0, partial(self._get, *self._last_found))
        for lookup in lookups:
            try:
                lookup()
            except Exception as error:
                if _status(error) not in _DENIALS:
                    raise self._explained(error) from None
            else:
                return True
        return False

    def _find(self, schema_id: SchemaId) -> tuple[Any, str | None]:
        """The schema, and the subject that it was asked for under."""
        if isinstance(schema_id, int):
            try:
                return self._get(schema_id, self._subject), self._subject
            except Exception as error:
                # A producer may name its subjects after its record types.
                if _status(error) not in _DENIALS:
                    raise
        return self._get(schema_id, None), None

    def _get(self, schema_id: SchemaId, subject: str | None, form: str | None = None) -> Any:
        # Its cache would keep an empty answer for good, and takes no notice of the form.
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        if isinstance(schema_id, UUID):
            schema = self._client.get_schema_by_guid(str(schema_id), form)
        else:
            schema = self._client.get_schema(schema_id, subject, form)
        if not isinstance(schema.schema_str, str):
            raise TypeError
        return schema

    def _references(self, schema: Any, form: str | None) -> Iterator[tuple[str, str]]:
        """One that is gone for good is left out, and is then missed by name."""
        from confluent_kafka.schema_registry import SchemaRegistryError

        waiting, seen = list(schema.references or ()), set[tuple[str, int]]()
        while waiting and len(seen) < MAX_REFERENCES:
            reference = waiting.pop()
            if (place := (reference.subject, reference.version)) in seen:
                continue
            seen.add(place)
            try:
                schema = self._client.get_version(*place, deleted=True, fmt=form).schema
            except SchemaRegistryError as error:
                if error.error_code not in (_NO_SUBJECT, _NO_VERSION):
                    raise
            else:
                waiting += schema.references or ()
                # Avro's names are only labels, and two may be the same.
                yield reference.name if form else str(place), schema.schema_str

    def _explained(self, error: BaseException) -> DriftlineError:
        status = _status(error)
        if status == HTTPStatus.UNAUTHORIZED:
            return ConfigError(
                "The schema registry refused the credentials (HTTP 401). Check "
                "schema_registry.basic.auth.user.info, or its bearer.auth settings."
            )
        if status == HTTPStatus.FORBIDDEN:
            return ConfigError(
                "The schema registry does not let this account read a schema (HTTP 403). Give the "
                "account in schema_registry the right to read the topics' subjects."
            )
        if status:
            return OutageError(f"schema_registry.url answers with HTTP {status}")
        while not isinstance(error, OSError) and (cause := error.__cause__ or error.__context__):
            error = cause
            if getattr(error, "error", None) in _OAUTH_REFUSALS:
                return ConfigError(
                    "The token service refused the schema registry's client. Check "
                    "schema_registry.bearer.auth.client.id, its secret and its scope."
                )
        if isinstance(error, ssl.SSLCertVerificationError):
            return ConfigError(
                f"The schema registry's certificate is not trusted: {error.verify_message}. Check "
                "schema_registry.url and schema_registry.ssl.ca.location."
            )
        if isinstance(error, OSError):
            reason = self._redact(error.strerror or str(error))
            return OutageError(f"schema_registry.url cannot be reached: {reason}")
        return OutageError(f"schema_registry.url gives no usable answer ({type(error).__name__})")


def _status(error: BaseException) -> int | None:
    return getattr(error, "http_status_code", None)


def _is_url(text: str) -> bool:
    """A password with a slash in it would make the user's name the host."""
    try:
        url = urlsplit(text.strip())
        has_host = bool(url.hostname) and url.port != 0 and text.count("@") == url.netloc.count("@")
    except ValueError:
        return False
    return has_host and url.scheme in ("http", "https")
