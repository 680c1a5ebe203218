"""The settings of a schema registry client, whose values are never quoted, and of Protobuf."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import Field

from driftline.broker.settings import Setting, parse_settings, placing_mistakes
from driftline.config.base import Settings, shown_key
from driftline.errors import MistakeAt, nearest, suggestion

_KEYS = (
    "url",
    "basic.auth.user.info",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
    "timeout",
    "proxy",
    "bearer.auth.credentials.source",
    "bearer.auth.token",
    "bearer.auth.client.id",
    "bearer.auth.client.secret",
    "bearer.auth.scope",
    "bearer.auth.issuer.endpoint.url",
    "bearer.auth.issuer.endpoint.query",
    "bearer.auth.logical.cluster",
    "bearer.auth.identity.pool.id",
)


class ProtobufConfig(Settings):
    """Reads every record of the topic as one Protobuf message type, with no schema registry."""

    descriptor_set: str = Field(
        min_length=1,
        description="The path of a file from `protoc --include_imports --descriptor_set_out`.",
    )
    message: str = Field(min_length=1, description="The type's full name, such as `shop.Payment`.")


def checked_for_registry(settings: Mapping[str, Any]) -> dict[str, Any]:
    for typed, value in settings.items():
        if (key := str(typed).lower()) not in _KEYS:
            shown = shown_key(typed, bool(nearest(key, _KEYS)))
            raise MistakeAt(typed, f"unknown key. {suggestion(key, _KEYS)}", shown)
        if key == "timeout" and not (type(value) in (int, float) and 0 < value <= 3600):
            raise MistakeAt(typed, "must be a number of seconds, up to 3600")
        if key != "timeout" and not isinstance(value, str):
            raise MistakeAt(typed, "must be text; put it in quotes")
    respelled = {key.lower(): value for key, value in settings.items()}
    if "url" not in respelled:
        raise MistakeAt("url", "is required")
    return respelled


def command_line_registry(url: str | None, assignments: Iterable[str]) -> dict[str, Setting]:
    """What `--registry` and `--registry-set` say. Empty without a URL."""
    if not url:
        return {}
    given = {key.lower(): v for key, v in parse_settings(assignments, "--registry-set").items()}
    with suppress(KeyError, ValueError):
        given["timeout"] = float(given["timeout"])
    with placing_mistakes("--registry-set "):
        return checked_for_registry({"url": url, **given})
