"""Confluent's frame: a zero byte, the writer's schema id in four, and then the record."""

from driftline.decoding.bodies import Unreadable

HEADER_BYTES = 5
# Registries count their ids from 1, and this far none has come.
_LIKELY_IDS = range(1, 2**24)

NO_REGISTRY = Unreadable(
    "no_registry",
    "the record is in Confluent's wire format (Avro or JSON Schema), and schema_registry.url is "
    "not set",
)


def schema_id(payload: bytes | None) -> int | None:
    """The id in a record's frame, or None. JSON never begins with a zero byte."""
    if not payload or len(payload) < HEADER_BYTES or payload[0] or payload[1] >= 0x80:
        return None
    return int.from_bytes(payload[1:HEADER_BYTES])


def looks_framed(payload: bytes | None) -> bool:
    """Whether a record has a frame with a likely id, for when there is no registry to ask."""
    return (schema_id(payload) or 0) in _LIKELY_IDS and len(payload or b"") > HEADER_BYTES
