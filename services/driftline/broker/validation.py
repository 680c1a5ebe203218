"""Checking settings against what the installed librdkafka knows. No value is ever quoted."""

import re
from collections.abc import Mapping
from typing import Any

from driftline.broker.secrets import has_reference
from driftline.config.base import shown_key
from driftline.errors import MistakeAt, suggestion

_MECHANISM_KEYS = ("sasl.mechanism", "sasl.mechanisms")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI")
_JAVA_ONLY = {
    "sasl.jaas.config": "Give its two parts as sasl.username and sasl.password.",
    "ssl.truststore.": "Give the authority's certificate, in PEM, as ssl.ca.location.",
}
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
                shown_key(typed, value is not None or _is_known(key)),
            )
        if isinstance(value, str) and not has_reference(value):
            if key in _MECHANISM_KEYS:
                value = value.upper()
            elif key in ("group.protocol", "partitioner", "security.protocol"):
                value = value.lower()
        # A plugin brings settings of its own, and checking this one would load it.
        if "plugin.library.paths" not in settings and (fault := _fault(key, value)):
            raise MistakeAt(typed, fault, shown_key(typed, "." in key or _is_known(key)))
        respelled[key] = value
    return respelled


def _fault(key: str, value: object) -> str | None:
    for prefix, advice in _JAVA_ONLY.items():
        if key.startswith(prefix):
            return f"is for Java clients. {advice}"
    if _NOT_TEXT.search(f"{key}{value}"):
        return "is not text: it has a NUL, or bytes that are not UTF-8"
    if not _is_known(key):
        return "librdkafka has no such setting"
    if has_reference(value):
        return None
    if key in _MECHANISM_KEYS and value not in _MECHANISMS:
        return f"unknown value. {suggestion(str(value), _MECHANISMS)}"
    if not (refusal := _refusal(key, value)):
        return None
    # Its message quotes the value, so only the range is taken from it.
    if valid := re.search(r"allowed range (-?[\d.]+)\.\.([\d.]+)", refusal):
        return f"must be from {valid[1]} to {valid[2]}"
    return "librdkafka does not accept this value"


def _is_known(key: str) -> bool:
    return "No such configuration property" not in _refusal(key, "")


def _refusal(key: str, value: object) -> str:
    """Settings are applied in order, so an unknown last one keeps a client from being made."""
    from confluent_kafka import KafkaException, Producer

    try:
        Producer({key: value, _LAST: ""})
    except (KafkaException, AttributeError, TypeError, ValueError) as refusal:
        if _LAST not in str(refusal):
            return str(refusal)
    return ""
