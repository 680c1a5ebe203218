"""Checking settings against what the installed librdkafka knows. No value is ever quoted."""

import re
from collections.abc import Mapping
from typing import Any

from driftline.broker.msk_iam import MECHANISM_KEYS, MSK_IAM, security_protocol, uses_msk_iam
from driftline.broker.secrets import has_reference
from driftline.config.base import shown_key
from driftline.errors import MistakeAt, suggestion

_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", MSK_IAM)
_TOKEN_SOURCE = "sasl.oauthbearer.metadata.authentication.type"
_LOWER_CASE = (
    "group.protocol",
    "partitioner",
    "sasl.oauthbearer.method",
    "security.protocol",
    _TOKEN_SOURCE,
)
_JAVA_ONLY = {
    "sasl.jaas.config": "Give its two parts as sasl.username and sasl.password. "
    f"{MSK_IAM} needs neither.",
    "sasl.client.callback.handler.class": "Leave it out.",
    "ssl.truststore.": "Give the authority's certificate, in PEM, as ssl.ca.location.",
}
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
_LAST = "driftline.end.of.settings"


def checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` in librdkafka's letter case. A value with a reference is not judged yet.

    No client is made, since one would reach for its brokers and its tokens.
    """
    respelled, as_typed = {}, {}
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
            if key in MECHANISM_KEYS:
                value = value.upper()
            elif key in _LOWER_CASE:
                value = value.lower()
        # A plugin brings settings of its own, and checking this one would load it.
        if "plugin.library.paths" not in settings and (fault := _fault(key, value)):
            raise MistakeAt(typed, fault, shown_key(typed, "." in key or _is_known(key)))
        respelled[key], as_typed[key] = value, typed
    if conflict := _conflict(respelled):
        raise MistakeAt(as_typed[conflict[0]], conflict[1])
    return respelled


def _conflict(settings: Mapping[str, Any]) -> tuple[str, str] | None:
    """A key whose value does not go with the other settings, and why."""
    protocol = security_protocol(settings)
    is_sasl = protocol.startswith("sasl") or has_reference(settings.get("security.protocol"))
    if uses_msk_iam(settings) and not is_sasl:
        return "security.protocol", f"must be sasl_ssl for {MSK_IAM}"
    if settings.get(_TOKEN_SOURCE) == "aws_iam":
        method = settings.get("sasl.oauthbearer.method")
        is_oidc = method == "oidc" or has_reference(method)
        if not (is_oidc and settings.get("sasl.oauthbearer.config")):
            return _TOKEN_SOURCE, (
                "aws_iam needs sasl.oauthbearer.method oidc, and a region and an audience in "
                f"sasl.oauthbearer.config. For Amazon MSK, use sasl.mechanism {MSK_IAM} instead"
            )
    return None


def _fault(key: str, value: object) -> str | None:
    for prefix, advice in _JAVA_ONLY.items():
        if key.startswith(prefix):
            return f"is for Java clients. {advice}"
    if _NOT_TEXT.search(f"{key}{value}"):
        return "is not text: it has a NUL, or bytes that are not UTF-8"
    if not _is_known(key):
        return "librdkafka has no such setting"
    # Shown aws_iam, the client wants the other settings too, and then looks for credentials.
    if has_reference(value) or (key, value) == (_TOKEN_SOURCE, "aws_iam"):
        return None
    if key in MECHANISM_KEYS and value not in _MECHANISMS:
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
