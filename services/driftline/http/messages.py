"""What a request may hold, and what a refusal says."""

import json
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec
from pydantic import BaseModel, ConfigDict, Field

from driftline.decoding.bodies import Unreadable, parse_leniently
from driftline.records.rejection import RejectionCause

MAX_BODY_BYTES = 2**20
MAX_EVENTS = 1000
# For the first request's head, and for each body.
READ_SECONDS = 5.0

HttpCause = Literal[
    "bad_request",
    "unauthorized",
    "not_found",
    "wrong_method",
    "too_slow",
    "overloaded",
    "unavailable",
    "internal",
]
# Any other is a fault of an event, and gets 400.
STATUSES: dict[HttpCause | RejectionCause, int] = {
    "unauthorized": 401,
    "not_found": 404,
    "wrong_method": 405,
    "too_slow": 408,
    "too_large": 413,
    "overloaded": 429,
    "internal": 500,
    "unavailable": 503,
}

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Refusal(BaseModel):
    """Why a request has no answer."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    cause: HttpCause | RejectionCause = Field(description="For programs.")
    detail: str = Field(description="For people.")
    index: int | None = Field(default=None, description="In a list, the first event at fault.")

    @property
    def status(self) -> int:
        return STATUSES.get(self.cause, 400)


# Takes events as JSON and each one's record key, and gives each one's message or refusal.
Predict = Callable[[Sequence[bytes], Sequence[bytes | None]], Sequence[bytes | Refusal]]


class RefusedError(Exception):
    """Ends a request with a Refusal."""

    def __init__(
        self, cause: HttpCause | RejectionCause, detail: str, index: int | None = None
    ) -> None:
        self.refusal = Refusal(cause=cause, detail=detail, index=index)


def listed_events(body: bytes) -> list[bytes] | None:
    """The JSON of each event in a list. None if `body` is not a list."""
    if not body.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"["):
        return None
    try:
        return list(map(bytes, _within_limit(_split(body))))
    except (ValueError, RecursionError):
        events = parse_leniently(body)
    if isinstance(events, Unreadable):
        raise RefusedError(*events)
    assert isinstance(events, list), "it begins as one"
    return [json.dumps(event).encode() for event in _within_limit(events)]


def _within_limit(events: list[msgspec.Raw]) -> list[msgspec.Raw]:
    if len(events) > MAX_EVENTS:
        raise RefusedError("bad_request", f"a list may hold up to {MAX_EVENTS:,} events")
    return events
