"""Checking settings against what the installed librdkafka knows. No value is ever quoted."""

import ctypes
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from driftline.broker.secrets import has_reference
from driftline.config.base import shown_key
from driftline.errors import MistakeAt, nearest, suggestion

_MECHANISM_KEYS = ("sasl.mechanism", "sasl.mechanisms")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI")
_JAVA_ONLY = {
    "sasl.jaas.config": "Give its two parts as sasl.username and sasl.password.",
    "ssl.truststore.": "Give the authority's certificate, in PEM, as ssl.ca.location.",
}
_NO_SUCH_KEY = "No such configuration property"
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
_LAST = "driftline.end.of.settings"


def checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` in librdkafka's letter case. A value with a reference is not judged yet."""
    respelled = {}
    for typed, value in settings.items():
        if (key := str(typed).lower()) in respelled:
            raise MistakeAt(typed, "is given twice")
        if not isinstance(value, str | int | float):
            raise MistakeAt(
                typed,
                "needs one value. Write `key: value`, with the space, and put a value that has a "
                "comma or a bracket in quotes",
                shown_key(typed, value is not None or key in _ranges()),
            )
        if isinstance(value, str) and not has_reference(value):
            if key in _MECHANISM_KEYS:
                value = value.upper()
            elif key in ("group.protocol", "partitioner", "security.protocol"):
                value = value.lower()
        # A plugin brings settings of its own, and checking this one would load it.
        if "plugin.library.paths" not in settings and (fault := _fault(key, value)):
            like_a_key = "." in key or bool(nearest(key, _ranges()))
            raise MistakeAt(typed, fault, shown_key(typed, like_a_key))
        respelled[key] = value
    return respelled


def _fault(key: str, value: object) -> str | None:
    for prefix, advice in _JAVA_ONLY.items():
        if key.startswith(prefix):
            return f"is for Java clients. {advice}"
    if _NOT_TEXT.search(f"{key}{value}"):
        return "is not text: it has a NUL, or bytes that are not UTF-8"
    refusal = _refusal(key, value)
    if refusal and _NO_SUCH_KEY in refusal:
        meant = nearest(key, _ranges())
        return "librdkafka has no such setting." + (f" Did you mean {meant!r}?" if meant else "")
    if has_reference(value):
        return None
    if key in _MECHANISM_KEYS and value not in _MECHANISMS:
        return f"unknown value. {suggestion(str(value), _MECHANISMS)}"
    if not refusal:
        return None
    valid = _ranges().get(key, "")
    if ".." in valid:
        return f"must be a whole number from {valid.replace('..', 'to')}"
    if valid:
        return f"unknown value. {suggestion(str(value), valid.split(', '))}"
    return "librdkafka does not accept this value"


def _refusal(key: str, value: object) -> str | None:
    """Settings are applied in order, so an unknown last one keeps a client from being made."""
    from confluent_kafka import KafkaException, Producer

    try:
        Producer({key: value, _LAST: ""})
    except (KafkaException, AttributeError, TypeError, ValueError) as refusal:
        if _LAST not in str(refusal):
            return str(refusal)
    return None


@cache
def _ranges() -> dict[str, str]:
    """Each setting's valid values, from a table that librdkafka prints only to a C stream."""
    from confluent_kafka import cimpl

    libc, text, size = ctypes.CDLL(None), ctypes.c_char_p(), ctypes.c_size_t()
    libc.open_memstream.restype = ctypes.c_void_p
    stream = ctypes.c_void_p(libc.open_memstream(ctypes.byref(text), ctypes.byref(size)))
    ctypes.CDLL(cimpl.__file__).rd_kafka_conf_properties_show(stream)
    libc.fclose(stream)
    rows = [line.split("|") for line in (text.value or b"").decode().splitlines()]
    libc.free(text)
    return {row[0].strip(): row[2].strip() for row in rows if len(row) > 2}
