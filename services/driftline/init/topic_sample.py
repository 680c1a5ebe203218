"""A topic's records as a table. Bad ones are counted, and leave the rest alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgspec

from driftline.autoconfig.sample import ColumnChoices, TableSample
from driftline.broker.settings import ClientSettings
from driftline.decoding.bodies import Body, Unreadable, whole_object
from driftline.decoding.keys import KeyFormat, key_values
from driftline.errors import InputError
from driftline.init.topic_records import TopicRecords
from driftline.serdes.deserializer import read_bodies
from driftline.serdes.framing import looks_framed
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
    records: TopicRecords, choices: ColumnChoices, registry: ClientSettings
) -> TopicSample:
    objects, good, bodies, passed_over = [], [], [], Counter[str]()
    payloads = [message.value() for message in records.messages]
    for message, body in zip(records.messages, read_bodies(payloads, registry), strict=True):
        if isinstance(record := _record(body), str):
            passed_over[record] += 1
        else:
            objects.append(record)
            good.append(message)
            bodies.append(body)
    name = f"The topic {records.topic}"
    if not objects:
        raise InputError(f"{name} gave no readable record, only {_counted(passed_over)}.")
    maps = _drop_maps(objects, "", 1)
    table = table_of(name, objects, choices.text_columns)
    return TopicSample(
        records,
        TableSample(name, table.frame, table.columns, events=True, from_topic=True),
        bodies,
        *_keys([message.key() for message in good], registry),
        [message.timestamp()[1] for message in good],
        passed_over,
        maps,
    )


def _keys(keys: list[bytes | None], registry: ClientSettings) -> tuple[Sequence[Body], KeyFormat]:
    # A Java long has the same first bytes as a frame, but seldom the id of a schema in them.
    if registry and 2 * sum(map(looks_framed, keys)) > len(keys):
        bodies = read_bodies(keys, registry)
        if any(key_values(bodies, "registry")):
            return bodies, "registry"
    return keys, "auto"


def _record(body: Body) -> Record | str:
    """The object, or else why there is none."""
    if body in (None, b""):
        return "empty"
    if isinstance(record := whole_object(body), Unreadable):
        return record.cause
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
