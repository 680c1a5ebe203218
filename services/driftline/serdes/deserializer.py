"""Record values and keys, framed or not, as bodies."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from driftline.broker.settings import ClientSettings
from driftline.decoding.bodies import Body, Unreadable, within_limits
from driftline.errors import DriftlineError, needing_extra
from driftline.serdes.framing import Payloads, frame_bytes, frames_of, read_grouped, schema_id
from driftline.serdes.registry import Registry
from driftline.serdes.schema_cache import SchemaCache
from driftline.serdes.settings import ProtobufConfig


class Deserializer(Protocol):
    """Reads the values, or the keys, of one topic."""

    @property
    def outage(self) -> str | None:
        """Why the schema registry gives no answer."""

    def deserialize(self, payloads: Payloads, seconds: float) -> list[Body]:
        """Each record's body, up to the first whose schema has not come within that time."""


class RegistryDeserializer:
    """Reads each record with its writer's schema. Plain JSON may be mixed in.

    Args:
        wanted: the dotted names that will be looked at. None is all.
    """

    def __init__(
        self, settings: ClientSettings, subject: str, wanted: Iterable[str] | None = None
    ) -> None:
        self._schemas = SchemaCache(
            Registry(settings, subject), None if wanted is None else frozenset(wanted)
        )

    @property
    def outage(self) -> str | None:
        return self._schemas.outage

    def deserialize(self, payloads: Payloads, seconds: float) -> list[Body]:
        frames = frames_of(payloads)
        ids = {frame: schema_id(frame) for frame in dict.fromkeys(frames)}
        self._schemas.look_up([id for id in ids.values() if id is not None], seconds)
        waiting = (f for f, id in ids.items() if id is not None and id not in self._schemas.known)
        count = frames.index(first) if (first := next(waiting, None)) else len(frames)

        def read(frame: bytes | None, group: Any) -> Iterable[Body]:
            if (id := ids[frame]) is None:
                return list(group)
            if isinstance(record_format := self._schemas.known[id], Unreadable):
                return [record_format] * len(group)
            return record_format(group, frame_bytes(id))

        return read_grouped(frames[:count], payloads[:count], read)


class DescriptorDeserializer:
    """Reads every record as one message type of a descriptor set, behind a frame or not."""

    outage = None

    def __init__(self, config: ProtobufConfig, wanted: Iterable[str] | None = None) -> None:
        with needing_extra("protobuf", "A descriptor set"):
            from driftline.serdes.protobuf import ProtobufReader
            from driftline.serdes.protobuf_schema import described_type
        types = described_type(config.descriptor_set, config.message)
        self._reader = ProtobufReader(types, None if wanted is None else frozenset(wanted))

    def deserialize(self, payloads: Payloads, seconds: float) -> list[Body]:
        frames = frames_of(payloads)
        ids = {frame: schema_id(frame) for frame in set(frames)}
        sizes = {frame: 0 if id is None else frame_bytes(id) for frame, id in ids.items()}
        # An empty record is a message with every field at its default. A null one is none.
        starts = [None if p is None else sizes[f] for p, f in zip(payloads, frames, strict=True)]
        return read_grouped(
            starts,
            payloads,
            lambda start, group: group if start is None else self._reader.read(group, start),
        )


def value_deserializer(
    topic: str,
    registry: ClientSettings | None,
    protobuf: ProtobufConfig | None,
    wanted: Iterable[str] | None = None,
) -> Deserializer | None:
    """None for a topic of plain JSON."""
    if protobuf:
        return DescriptorDeserializer(protobuf, wanted)
    return RegistryDeserializer(registry, f"{topic}-value", wanted) if registry else None


def read_bodies(payloads: Payloads, deserializer: Deserializer | None) -> Sequence[Body]:
    """The bodies of a sample's records. An outage raises at once."""
    bodies: list[Body] = []
    while deserializer and len(bodies) < len(payloads):
        bodies += deserializer.deserialize(payloads[len(bodies) :], 1)
        if deserializer.outage:
            raise DriftlineError(f"The schema registry is away: {deserializer.outage}.")
    return within_limits(bodies or payloads)
