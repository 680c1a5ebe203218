"""A topic's records as a table. Bad ones are counted, and leave the rest alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import msgspec
from confluent_kafka import Message

from driftline.autoconfig.sample import ColumnChoices, TableSample
from driftline.broker.settings import ClientSettings
from driftline.decoding.bodies import Body, Unreadable, whole_object
from driftline.decoding.changes import is_deletion
from driftline.decoding.keys import KeyFormat, key_values
from driftline.errors import ConfigError, InputError
from driftline.init.topic_records import TopicRecords
from driftline.serdes.deserializer import RegistryDeserializer, read_bodies, value_deserializer
from driftline.serdes.framing import (
    KEY_HEADER,
    NO_REGISTRY,
    VALUE_HEADER,
    looks_framed,
    other_framing,
    with_frames,
)
from driftline.serdes.settings import ProtobufConfig
from driftline.sources.formats.json import MAX_FLATTENED_DEPTH, table_of

Record = dict[str, Any]

# An object with this many keys, of which each record has few, is a map and has no fields.
_KEYS_OF_A_MAP = 200
_FILL_OF_A_MAP = 0.05


@dataclass(frozen=True, slots=True)
class TopicSample:
    """A topic's sampled records as a table."""

    records: TopicRecords
    sample: TableSample
    bodies: list[Body]  # this, `keys` and `times` have an entry for each row
    keys: Sequence[Body]
    key_format: KeyFormat
    times: list[int]
    passed_over: Counter[str]  # records, by cause
    maps: list[str]  # objects that were left out

    @property
    def key_ids(self) -> list[str | None]:
        return key_values(self.keys, self.key_format)

    def account(self) -> str:
        records = self.records
        read = f"Read {len(records.messages):,} of about {records.size:,} records"
        where = f"from {records.partitions} partition(s) of {records.topic}"
        passed_over = f" Passed over {_counted(self.passed_over)}." if self.passed_over else ""
        return f"{read} {where}.{passed_over}"


def tabulate(
    records: TopicRecords,
    choices: ColumnChoices,
    registry: ClientSettings,
    protobuf: ProtobufConfig | None,
) -> TopicSample:
    objects, good, bodies, passed_over = [], [], [], Counter[str]()
    for message, body in zip(records.messages, _values(records, registry, protobuf), strict=True):
        if isinstance(record := _record(body), str):
            passed_over[record] += 1
        else:
            objects.append(record)
            good.append(message)
            bodies.append(body)
    name = f"The topic {records.topic}"
    if not objects:
        binary = not protobuf and passed_over.keys() & {"not_utf8", "malformed_json"}
        hint = " If it is Protobuf, add --descriptor-set and --message." if binary else ""
        raise InputError(f"{name} gave no readable record, only {_counted(passed_over)}.{hint}")
    maps = _drop_maps(objects, "", 1)
    table = table_of(name, objects, choices.text_columns)
    return TopicSample(
        records,
        TableSample(name, table.frame, table.columns, events=True, from_topic=True),
        bodies,
        *_keys(records.topic, good, registry),
        [message.timestamp()[1] for message in good],
        passed_over,
        maps,
    )


def _values(
    records: TopicRecords, registry: ClientSettings, protobuf: ProtobufConfig | None
) -> Sequence[Body]:
    payloads = [message.value() for message in records.messages]
    headers = [message.headers() for message in records.messages]
    deserializer = value_deserializer(records.topic, registry, protobuf)
    framed = with_frames(payloads, headers, VALUE_HEADER) if deserializer else payloads
    bodies = read_bodies(framed, deserializer)
    faults = Counter[str]()
    for payload, its_headers, body in zip(payloads, headers, bodies, strict=True):
        if looks_framed(payload, its_headers):
            if not deserializer and isinstance(_record(body), str):
                faults[f"{NO_REGISTRY.detail}. Add --registry URL"] += 1
        elif (other := other_framing(payload, its_headers)) and isinstance(_record(body), str):
            faults[other.detail] += 1
    if 2 * faults.total() > sum(map(bool, payloads)):
        raise ConfigError(f"The topic cannot be read: {faults.most_common(1)[0][0]}.")
    return bodies


def _keys(
    topic: str, messages: list[Message], registry: ClientSettings
) -> tuple[Sequence[Body], KeyFormat]:
    keys, headers = [m.key() for m in messages], [m.headers() for m in messages]
    # A Java long has the same first bytes as a frame, but seldom the id of a schema in them.
    if registry and 2 * sum(map(looks_framed, keys, headers, repeat(KEY_HEADER))) > len(keys):
        deserializer = RegistryDeserializer(registry, f"{topic}-key")
        bodies = read_bodies(with_frames(keys, headers, KEY_HEADER), deserializer)
        if any(key_values(bodies, "registry")):
            return bodies, "registry"
    return keys, "auto"


def _record(body: Body) -> Record | str:
    """The object, or else why there is none."""
    if body in (None, b""):
        return "empty"
    if isinstance(record := whole_object(body), Unreadable):
        return record.cause
    if is_deletion(record):
        return "deleted"
    try:
        msgspec.json.encode(record)
    except UnicodeEncodeError:  # A table cannot hold half of a surrogate pair.
        return "malformed_json"
    return record


def _drop_maps(objects: list[Record], prefix: str, depth: int) -> list[str]:
    """Remove, and name, the objects whose keys are data, or that lie too deep to be read."""
    inner: dict[str, list[Record]] = {}
    for key, value in chain.from_iterable(map(dict.items, objects)):
        if type(value) is dict:
            inner.setdefault(key, []).append(value)
    dropped = []
    for key, children in inner.items():
        keys = len(set().union(*children))
        fill = sum(map(len, children)) / len(children) / max(keys, 1)
        if depth + 1 == MAX_FLATTENED_DEPTH or (keys > _KEYS_OF_A_MAP and fill < _FILL_OF_A_MAP):
            dropped.append(prefix + key)
            for child in children:
                child.clear()
        else:
            dropped += _drop_maps(children, f"{prefix}{key}.", depth + 1)
    return dropped


def _counted(causes: Counter[str]) -> str:
    return ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
