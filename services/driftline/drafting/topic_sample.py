"""A topic's records as a table. Bad ones are counted, and leave the rest alone."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgspec

from driftline.drafting.topic_records import TopicRecords
from driftline.errors import InputError
from driftline.inference.sample import ColumnChoices, Sample
from driftline.records.json_objects import UnreadableJsonError, parse_object
from driftline.sources.json_lines import MAX_DEPTH, table_of

Record = dict[str, Any]

# An object with this many keys, of which each record has few, is a map and has no fields.
_KEYS_OF_A_MAP = 200
_FILL_OF_A_MAP = 0.05


@dataclass(frozen=True, slots=True)
class TopicSample:
    records: TopicRecords
    sample: Sample
    payloads: list[bytes | None]  # this and the next two have an entry for each row
    keys: list[bytes | None]
    times: list[int]
    passed_over: Counter[str]  # records, by cause
    maps: list[str]  # objects that were left out

    def account(self) -> str:
        records = self.records
        read = f"Read {len(records.messages):,} of about {records.size:,} records"
        where = f"from {records.partitions} partition(s) of {records.topic}"
        passed_over = f" Passed over {_counted(self.passed_over)}." if self.passed_over else ""
        return f"{read} {where}.{passed_over}"


def tabulate(records: TopicRecords, choices: ColumnChoices) -> TopicSample:
    objects, good, passed_over = [], [], Counter[str]()
    for message in records.messages:
        if isinstance(record := _record(message.value()), str):
            passed_over[record] += 1
        else:
            objects.append(record)
            good.append(message)
    name = f"The topic {records.topic}"
    if not objects:
        raise InputError(f"{name} gave no JSON object, only {_counted(passed_over)}.")
    maps = _drop_maps(objects, "", 1)
    table = table_of(name, objects, choices.text_columns)
    return TopicSample(
        records,
        Sample(name, table.frame, table.columns, events=True, from_topic=True),
        [message.value() for message in good],
        [message.key() for message in good],
        [message.timestamp()[1] for message in good],
        passed_over,
        maps,
    )


def _record(payload: bytes | None) -> Record | str:
    """The object, or else why there is none."""
    if not payload:
        return "empty"
    try:
        record = parse_object(payload)
        msgspec.json.encode(record)  # A table cannot hold half of a surrogate pair.
    except UnreadableJsonError as error:
        return error.cause
    except (UnicodeEncodeError, RecursionError):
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
        if depth + 1 == MAX_DEPTH or (keys > _KEYS_OF_A_MAP and fill < _FILL_OF_A_MAP):
            dropped.append(prefix + key)
            for child in children:
                child.clear()
        else:
            dropped += _drop_maps(children, f"{prefix}{key}.", depth + 1)
    return dropped


def _counted(causes: Counter[str]) -> str:
    return ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
