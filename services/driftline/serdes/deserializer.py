"""Record values, framed or not, as bodies."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from driftline.broker.settings import ClientSettings
from driftline.decoding.bodies import Body, Unreadable, within_limits
from driftline.errors import ConfigError, DriftlineError
from driftline.serdes.avro import AvroReader
from driftline.serdes.framing import HEADER_BYTES, NO_REGISTRY, looks_framed, schema_id
from driftline.serdes.registry import Registry
from driftline.serdes.schema_cache import SchemaCache

Payloads = Sequence[bytes | None]


class Deserializer:
    """Reads each record with its writer's schema. Plain JSON may be mixed in.

    Args:
        wanted: the dotted names that will be looked at. None is all.
    """

    def __init__(self, settings: ClientSettings, wanted: Iterable[str] | None = None) -> None:
        self._schemas = SchemaCache(
            Registry(settings), None if wanted is None else frozenset(wanted)
        )

    @property
    def outage(self) -> str | None:
        return self._schemas.outage

    def deserialize(self, payloads: Payloads, seconds: float) -> list[Body]:
        """Each record's body, up to the first whose schema has not come within that time."""
        heads = [payload and payload[:HEADER_BYTES] for payload in payloads]
        ids = {head: schema_id(head) for head in dict.fromkeys(heads)}
        self._schemas.look_up([id for id in ids.values() if id is not None], seconds)
        bodies: list[Body] = []
        for head, run in groupby(heads):
            own: Sequence[Any] = payloads[len(bodies) : len(bodies) + len(list(run))]
            if (id := ids[head]) is None:
                bodies += own
            elif (record_format := self._schemas.known.get(id)) is None:
                break
            elif isinstance(record_format, Unreadable):
                bodies += [record_format] * len(own)
            elif isinstance(record_format, AvroReader):
                bodies += record_format.read(own)
            else:
                bodies += [payload[HEADER_BYTES:] for payload in own]
        return bodies


def read_bodies(payloads: Payloads, schema_registry: ClientSettings | None) -> Sequence[Body]:
    """The bodies of a sample's records. An outage raises at once."""
    bodies: list[Body] = []
    if schema_registry:
        deserializer = Deserializer(schema_registry)
        while len(bodies) < len(payloads):
            bodies += deserializer.deserialize(payloads[len(bodies) :], 1)
            if deserializer.outage:
                raise DriftlineError(f"The schema registry is away: {deserializer.outage}.")
    elif 2 * sum(map(looks_framed, payloads)) > sum(map(bool, payloads)):
        raise ConfigError(f"The topic cannot be read: {NO_REGISTRY.detail}. Add --registry URL.")
    return within_limits(bodies or payloads)
