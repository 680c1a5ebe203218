"""Record values, framed or not, as bodies."""

from collections.abc import Iterable, Sequence
from typing import Any

from driftline.broker.settings import ClientSettings
from driftline.decoding.bodies import TOO_LARGE, Body, Unreadable, within_limits
from driftline.decoding.limits import MAX_VALUE_BYTES
from driftline.errors import ConfigError, DriftlineError
from driftline.serdes.avro import AvroReader
from driftline.serdes.avro_machine import HEADER_BYTES, Program
from driftline.serdes.framing import NO_REGISTRY, looks_framed, schema_id
from driftline.serdes.registry import Registry
from driftline.serdes.schema_cache import SchemaCache

Payloads = Sequence[bytes | None]


class Deserializer:
    """Reads each record with its writer's schema. Plain JSON may be mixed in.

    Args:
        wanted: the dotted names that will be looked at. None is all.
    """

    def __init__(self, settings: ClientSettings, wanted: Iterable[str] | None = None) -> None:
        self._layouts = SchemaCache(
            Registry(settings), None if wanted is None else frozenset(wanted)
        )
        self._avro = AvroReader()

    @property
    def outage(self) -> str | None:
        return self._layouts.outage

    def unwrap(self, payloads: Payloads, seconds: float) -> list[Body]:
        """Stops before the first record whose schema has not come within that time."""
        heads = [payload and payload[:HEADER_BYTES] for payload in payloads]
        distinct = dict.fromkeys(heads)
        ids = {head: id for head in distinct if (id := schema_id(head)) is not None}
        self._layouts.look_up(list(ids.values()), seconds)
        known = self._layouts.known
        count = next((heads.index(head) for head in ids if ids[head] not in known), len(heads))
        if count and len(ids) == len(distinct) == 1:
            return self._bodies(ids[heads[0]], payloads)
        bodies: list[Body] = list(payloads[:count])
        rows: dict[bytes | None, list[int]] = {head: [] for head in ids}
        for row, head in enumerate(heads[:count]):
            if head in rows:
                rows[head].append(row)
        for head, own in rows.items():
            found = self._bodies(ids[head], [payloads[row] for row in own]) if own else []
            for row, body in zip(own, found, strict=True):
                bodies[row] = body
        return bodies

    def _bodies(self, id: int, payloads: Sequence[Any]) -> list[Body]:
        layout = self._layouts.known[id]
        if isinstance(layout, Unreadable):
            return [layout] * len(payloads)
        if not isinstance(layout, Program):
            return [payload[HEADER_BYTES:] for payload in payloads]
        bodies = self._avro.read(layout, payloads)
        if max(map(len, payloads)) <= MAX_VALUE_BYTES:
            return bodies
        pairs = zip(payloads, bodies, strict=True)
        return [TOO_LARGE if len(payload) > MAX_VALUE_BYTES else body for payload, body in pairs]


def read_bodies(payloads: Payloads, schema_registry: ClientSettings | None) -> Sequence[Body]:
    """Of whole records, for a look at a sample. An outage raises at once."""
    bodies: list[Body] = []
    if schema_registry:
        unwrapper = Deserializer(schema_registry)
        while len(bodies) < len(payloads):
            bodies += unwrapper.unwrap(payloads[len(bodies) :], 1)
            if unwrapper.outage:
                raise DriftlineError(f"The schema registry is away: {unwrapper.outage}.")
    elif 2 * sum(map(looks_framed, payloads)) > sum(map(bool, payloads)):
        raise ConfigError(f"The topic cannot be read: {NO_REGISTRY.detail}. Add --registry URL.")
    return within_limits(bodies or payloads)
