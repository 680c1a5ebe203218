"""Decoded events and labels with their origin, and their passage through the log."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftline.consumer.formats import MAX_RECORD_BYTES, LogEvents, damaged, from_msgpack
from driftline.decoding.values import label_errors
from driftline.errors import ConfigError
from driftline.pipeline.join.keys import id_keys
from driftline.records.batch import MAX_MAGNITUDE, Baskets, Batch
from driftline.records.categories import MAX_CATEGORY_LENGTH, are_named
from driftline.records.metadata import EVENT, SHARED_LABEL, RecordMetadata
from driftline.records.schema import Schema, Target, all_columns

# A shard cannot pause inside a log record, so this bounds how long a slow learner holds the loop.
MAX_RECORD_EVENTS = 4096


@dataclass(frozen=True, slots=True)
class Events:
    """A batch of the log: decoded events and labels, with where each came from."""

    batch: Batch
    ids: list[str]
    keys: list[bytes | None]
    timestamps: NDArray[np.int64]
    partitions: NDArray[np.int32]
    offsets: NDArray[np.int64]
    roles: NDArray[np.uint8] | None = None  # None if every row is an event
    times: NDArray[np.int64] | None = None  # from `input.time`; None without it
    schema: Schema | None = None  # of `batch`, if it was read from the log

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Events":
        if isinstance(rows, slice):
            ids, keys = self.ids[rows], self.keys[rows]
        else:
            chosen = rows.tolist()
            ids, keys = [self.ids[i] for i in chosen], [self.keys[i] for i in chosen]
        origin = self.timestamps[rows], self.partitions[rows], self.offsets[rows]
        roles = None if self.roles is None else self.roles[rows]
        times = None if self.times is None else self.times[rows]
        return Events(self.batch[rows], ids, keys, *origin, roles, times, self.schema)

    @property
    def event_rows(self) -> slice | NDArray[np.intp]:
        return slice(None) if self.roles is None else np.flatnonzero(self.roles == EVENT)

    def batch_for(self, schema: Schema) -> Batch:
        """With the columns of `schema`. A feature that ingest did not read is missing."""
        if self.schema is None or self.schema.features == schema.features:
            return self.batch
        return self.batch.with_columns(schema.places_in(self.schema))

    def without_labels(self) -> "Events":
        return self if self.roles is None else self[self.event_rows]

    def metadata(self) -> RecordMetadata:
        roles = np.full(len(self), EVENT, np.uint8) if self.roles is None else self.roles
        times = self.timestamps if self.times is None else self.times
        return RecordMetadata(id_keys(self.ids), times, roles)


def to_log_records(events: Events, schema: Schema) -> Iterator[tuple[Events, bytes]]:
    """Consecutive pieces of `events`, encoded. Only a piece of one event can exceed the limit."""
    # The numbers alone, and a guess at an id and a key.
    event_bytes = 8 * len(events.batch.values) + 28 + 64
    step = min(MAX_RECORD_EVENTS, MAX_RECORD_BYTES // event_bytes)
    for start in range(0, len(events), step):
        yield from _halved_to_fit(events[start : start + step], schema)


def from_log_record(data: bytes, expected: Schema, where: str) -> Events:
    """Decode a record of the `expected` target. If it names no features, it has those expected."""
    record, schema = from_msgpack(data, LogEvents, where), expected
    if record.features and record.features != expected.features:
        try:
            schema = _schema(tuple(record.features.items()), expected.target)
        except ValueError:
            raise damaged(where, "its features make no sense") from None
    if record.fingerprint != schema.fingerprint:
        raise ConfigError(
            f"{where} was written for other features or another target. Give every replica the "
            "same config, or start afresh with `driftline reset`."
        )
    rows = len(record.ids)
    if not rows or len(record.keys) != rows:
        raise damaged(where, f"{rows} ids for {len(record.keys)} keys")
    try:
        roles = np.frombuffer(record.roles, np.uint8).reshape(rows) if record.roles else None
        cells = np.frombuffer(record.values, "<f8")
        values = _spread_out(cells, len(schema.feature_names), rows, roles)
        targets = np.frombuffer(record.targets, "<f8").reshape(rows)
        timestamps = np.frombuffer(record.timestamps, "<i8").reshape(rows)
        partitions = np.frombuffer(record.partitions, "<i4").reshape(rows)
        offsets = np.frombuffer(record.offsets, "<i8").reshape(rows)
        times = np.frombuffer(record.times, "<i8").reshape(rows) if record.times else None
        baskets = None
        if schema.basket_feature is not None:
            sizes = values[schema.feature_names.index(schema.basket_feature)]
            baskets = Baskets.of(sizes, np.frombuffer(record.items or b"", "<f8").copy())
    except ValueError:
        raise damaged(where, "its columns differ in length") from None
    # Kernels are compiled for writable arrays, which views of `bytes` are not.
    batch = Batch(values, targets.copy(), record.names, baskets)
    if not _is_sound(batch, schema) or (roles is not None and roles.max() > SHARED_LABEL):
        raise damaged(where, "it holds a value that ingest never writes")
    origin = timestamps, partitions, offsets
    return Events(batch, record.ids, record.keys, *origin, roles, times, schema)


@lru_cache(maxsize=8)
def _schema(features: tuple[tuple[str, str], ...], target: Target | None) -> Schema:
    return Schema.model_validate({"features": dict(features), "target": target})


def _is_sound(batch: Batch, schema: Schema) -> bool:
    """Models trust a Batch."""
    if not all(0 < len(name) <= MAX_CATEGORY_LENGTH for name in batch.names.values()):
        return False
    kinds = all_columns(schema.features)
    coded = [batch.values[[kinds[name] == "nominal" for name in sorted(kinds)]]]
    if batch.baskets:
        coded.append(batch.baskets.codes)
    if (target := schema.target) and target.task != "regression":
        if not are_named(batch.targets, batch.names):
            return False
        if label_errors(batch.targets, batch.names, target):
            return False
    huge = any((np.abs(each) > MAX_MAGNITUDE).any() for each in (batch.values, batch.targets))
    return not huge and all(are_named(codes, batch.names) for codes in coded)


def _spread_out(
    cells: NDArray[np.float64], features: int, rows: int, roles: NDArray[np.uint8] | None
) -> NDArray[np.float64]:
    if roles is None:
        return cells.reshape(features, rows).copy()
    values, events = np.full((features, rows), np.nan), np.flatnonzero(roles == EVENT)
    values[:, events] = cells.reshape(features, len(events))
    return values


def _halved_to_fit(events: Events, schema: Schema) -> Iterator[tuple[Events, bytes]]:
    data = _encode(events, schema)
    if len(data) <= MAX_RECORD_BYTES or len(events) == 1:
        yield events, data
    else:
        yield from _halved_to_fit(events[: len(events) // 2], schema)
        yield from _halved_to_fit(events[len(events) // 2 :], schema)


def _encode(events: Events, schema: Schema) -> bytes:
    baskets = events.batch.baskets
    record = LogEvents(
        fingerprint=schema.fingerprint,
        features=dict(schema.features),
        ids=events.ids,
        keys=events.keys,
        values=np.asarray(events.batch.values[:, events.event_rows], "<f8").tobytes(),
        targets=np.asarray(events.batch.targets, "<f8").tobytes(),
        names=events.batch.names_in_use(),
        timestamps=np.asarray(events.timestamps, "<i8").tobytes(),
        partitions=np.asarray(events.partitions, "<i4").tobytes(),
        offsets=np.asarray(events.offsets, "<i8").tobytes(),
        roles=msgspec.UNSET if events.roles is None else events.roles.tobytes(),
        items=np.asarray(baskets.codes, "<f8").tobytes() if baskets else msgspec.UNSET,
        times=msgspec.UNSET if events.times is None else np.asarray(events.times, "<i8").tobytes(),
    )
    return msgspec.msgpack.encode(record)
