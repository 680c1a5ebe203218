"""What stands before a record, or in its headers, to say which schema wrote it."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar
from uuid import UUID

from driftline.decoding.bodies import Body, Unreadable

# Confluent's frame is a zero byte and an id of four bytes, or a one and a GUID of sixteen.
ID_FRAME_BYTES, GUID_FRAME_BYTES = 5, 17
VALUE_HEADER, KEY_HEADER = "__value_schema_id", "__key_schema_id"
# Registries count their ids from 1, and this far none has come.
_LIKELY_IDS = range(1, 2**24)

SchemaId = int | UUID
Payloads = Sequence[bytes | None]
# As confluent-kafka gives them: None, or pairs of a name and a value.
Headers = Any
Key = TypeVar("Key", bound=Hashable)

NO_REGISTRY = Unreadable(
    "no_registry",
    "the record is in Confluent's wire format, and schema_registry.url is not set",
)
_OTHER_PREFIXES = {
    "AWS Glue's wire format": re.compile(rb"\x03[\x00\x05].{16}", re.DOTALL),
    "Apicurio's wire format": re.compile(rb"\x00{6}(?!\x00{3}).{4}", re.DOTALL),
    "Avro's single-object encoding": re.compile(rb"\xc3\x01.{8}", re.DOTALL),
    "Avro's file format": re.compile(rb"Obj\x01"),
}


def schema_id(payload: bytes | None) -> SchemaId | None:
    """The id in a record's frame, or None. Neither JSON nor Protobuf begins as a frame does."""
    if not payload or len(payload) < ID_FRAME_BYTES:
        return None
    if payload[0] == 1 and len(payload) >= GUID_FRAME_BYTES:
        return UUID(bytes=payload[1:GUID_FRAME_BYTES])
    return None if payload[0] or payload[1] >= 0x80 else int.from_bytes(payload[1:ID_FRAME_BYTES])


def frame_bytes(id: SchemaId) -> int:
    return GUID_FRAME_BYTES if isinstance(id, UUID) else ID_FRAME_BYTES


def all_begin_with(payloads: Sequence[Any], prefix: bytes) -> bool:
    """Whatever sorts between two that do, does too. That is quicker than asking each."""
    try:
        return bool(min(payloads).startswith(prefix) and max(payloads).startswith(prefix))
    except TypeError:  # a null record
        return False


def frames_of(payloads: Payloads) -> list[bytes | None]:
    """The first bytes of each record that may have a frame, enough for `schema_id`."""
    first = payloads[0] if payloads else None
    if (
        first
        and (id := schema_id(first)) is not None
        and all_begin_with(payloads, frame := first[: frame_bytes(id)])
    ):
        return [frame] * len(payloads)
    return [
        payload[: GUID_FRAME_BYTES if payload[0] else ID_FRAME_BYTES]
        if payload and payload[0] < 2
        else None
        for payload in payloads
    ]


def with_frames(payloads: Payloads, headers: Sequence[Headers], name: str) -> Payloads:
    """The records, each behind the frame that its header `name` holds, if it has one."""
    if not any(headers):
        return payloads
    frames = [dict(each).get(name) if each else None for each in headers]
    valid = {frame for frame in set(frames) if schema_id(frame) is not None}
    return [
        frame + payload if frame and frame in valid and payload is not None else payload
        for frame, payload in zip(frames, payloads, strict=True)
    ]


def looks_framed(payload: bytes | None, headers: Headers = None, name: str = VALUE_HEADER) -> bool:
    """Whether a record has a frame with a likely id, for when there is no registry to ask."""
    if payload is None:
        return False
    if schema_id(dict(headers or ()).get(name)) is not None:
        return True
    id = schema_id(payload)
    return isinstance(id, int) and id in _LIKELY_IDS and len(payload) > ID_FRAME_BYTES


def other_framing(payload: bytes | None, headers: Headers) -> Unreadable | None:
    """Names the framing of a record that could not be read, if it is known and unsupported."""
    named = dict(headers or ())
    found = [name for name, prefix in _OTHER_PREFIXES.items() if prefix.match(payload or b"")]
    if named.keys() & {"apicurio.value.globalId", "apicurio.value.contentId"}:
        found.append("Apicurio's wire format")
    if (named.get("content-type") or b"").startswith(b"avro/binary+"):
        found.append("the wire format of Azure's schema registry")
    if not found:
        return None
    return Unreadable("unsupported_format", f"the record is in {found[0]}, which is not supported")


def read_grouped(
    keys: Sequence[Key], payloads: Sequence[Any], read: Callable[[Key, Any], Iterable[Body]]
) -> list[Body]:
    """Each record's body, by one call of `read` for all the records that share a key."""
    if keys and keys.count(keys[0]) == len(keys):
        return list(read(keys[0], payloads))
    groups: dict[Key, list[Any]] = {key: [] for key in keys}
    for key, payload in zip(keys, payloads, strict=True):
        groups[key].append(payload)
    bodies = {key: iter(read(key, group)) for key, group in groups.items()}
    return [next(bodies[key]) for key in keys]
