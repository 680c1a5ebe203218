"""Kafka record values as a Batch. A bad record is set aside and never disturbs its neighbours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.bodies import Body, FieldParser
from driftline.decoding.builder import build_batch
from driftline.decoding.changes import (
    envelope_fields,
    forget_repeated_labels,
    operation_field,
    rowless,
)
from driftline.decoding.keys import EXPECTED_KEYS, RECORD_KEY, KeyFormat, key_values
from driftline.decoding.nesting import Columns, FieldPaths
from driftline.decoding.timestamps import DAYS_AS_EVENT_TIME, are_like_days, read_event_times
from driftline.decoding.values import RowErrors, short_repr, warn_once
from driftline.decoding.wrappers import PAYLOAD, SCHEMA, unwrapped
from driftline.records.batch import Batch
from driftline.records.categories import category_text
from driftline.records.rejection import RejectionCause
from driftline.records.schema import Schema

MAX_ID_LENGTH = 256
MAX_DETAIL_LENGTH = 300

_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True, slots=True, order=True)
class Reject:
    """A record that cannot be used, and why."""

    index: int  # in payloads
    cause: RejectionCause
    detail: str


@dataclass(frozen=True, slots=True)
class Decoded:
    """The good records as a Batch, and what became of the others."""

    batch: Batch  # the good records, in order
    kept: NDArray[np.intp]  # each row's index in payloads
    ids: list[str] | None  # each row's id; None without an id field
    rejects: list[Reject]  # in order, one for each bad record
    skipped: int  # tombstones, empty values and deletes
    times: NDArray[np.int64] | None = None  # each row's event time; None without a time field

    def __getitem__(self, rows: NDArray[np.intp]) -> "Decoded":
        ids = self.ids and [self.ids[row] for row in rows.tolist()]
        times = None if self.times is None else self.times[rows]
        return Decoded(self.batch[rows], self.kept[rows], ids, self.rejects, self.skipped, times)

    def without(self, errors: dict[int, tuple[RejectionCause, str]]) -> "Decoded":
        """The same records, with these rows rejected."""
        if not errors:
            return self
        rejects = [Reject(int(self.kept[row]), *error) for row, error in errors.items()]
        good = np.delete(np.arange(len(self.kept)), list(errors))
        return replace(self[good], rejects=sorted(self.rejects + rejects))


class Decoder:
    """Turns records into a Batch, one object for each row. No bytes make `decode` raise.

    Args:
        are_events: false for labels, where one that an update repeats is for the join to find.
    """

    def __init__(
        self,
        schema: Schema,
        id_field: str | None,
        labelled: bool = True,
        key_format: KeyFormat = "auto",
        time_field: str | None = None,
        are_events: bool = True,
    ) -> None:
        self._schema, self._labelled, self._time_field = schema, labelled, time_field
        self._id_field, self._key_format = id_field, key_format
        wanted = sorted(schema.field_names)
        if id_field and id_field != RECORD_KEY:
            wanted.append(id_field)
        if time_field:
            wanted.append(time_field)
        self._operation, self._drops_repeats = operation_field(wanted), labelled and are_events
        self._paths = FieldPaths([*wanted, *envelope_fields(wanted)])
        self._parser = FieldParser(self._paths)

    def decode(self, payloads: Sequence[Body], keys: Sequence[Body] = ()) -> Decoded:
        """Decode the values. `keys` are needed only where they are the ids."""
        picked, unreadable, empty = self._parser.parse(payloads)
        rejects = [Reject(index, *error) for index, error in unreadable.items()]
        kept = np.arange(len(payloads))
        if empty or unreadable:
            kept = np.delete(kept, [*empty, *unreadable])
        columns = self._paths.resolve(picked)
        if deletions := self._deletions(picked, columns):
            rows = np.delete(np.arange(len(kept)), deletions).tolist()
            columns = {name: [cells[row] for row in rows] for name, cells in columns.items()}
            kept = kept[rows]
        column = columns.__getitem__
        errors: dict[int, tuple[RejectionCause, str]] = {}  # the first of each row

        def note(cause: RejectionCause, name: str, found: RowErrors) -> None:
            for row, error in found.items():
                errors.setdefault(row, (cause, f"{short_repr(name)}: {error}"[:MAX_DETAIL_LENGTH]))

        def note_column(name: str, found: RowErrors, _: object) -> None:
            note("bad_feature" if name in self._schema.features else "bad_label", name, found)

        ids, target = None, self._schema.target
        if self._id_field is not None:
            by_key = self._id_field == RECORD_KEY
            ids, found = self._key_ids(keys, kept) if by_key else read_ids(column(self._id_field))
            note("bad_id", self._id_field, found)
        labels = column(target.name) if target and self._labelled else None
        batch = build_batch(self._schema, len(kept), column, labels, note_column)
        if self._drops_repeats:
            forget_repeated_labels(batch, self._schema, column)
        times = None
        if self._time_field:
            times, found = read_event_times(column(self._time_field))
            note("bad_time", self._time_field, found)
            if are_like_days(times / 1000):
                warn_once(f"{self._time_field!r} {DAYS_AS_EVENT_TIME}")
        skipped = len(empty) + len(deletions)
        return Decoded(batch, kept, ids, rejects, skipped, times).without(errors)

    def _deletions(self, picked: Columns, columns: Columns) -> list[int]:
        """The rows that are a change record's delete, or a tombstone in Connect's envelope."""
        rows = rowless(columns, self._operation) if self._operation else []
        if self._paths.reads_connect_schema and None in picked[PAYLOAD]:
            pairs = enumerate(zip(picked[SCHEMA], picked[PAYLOAD], strict=True))
            rows += [row for row, (schema, payload) in pairs if schema and payload is None]
        return rows

    def _key_ids(self, keys: Sequence[Body], kept: NDArray[np.intp]) -> tuple[list[str], RowErrors]:
        values = key_values([keys[index] for index in kept.tolist()], self._key_format)
        ids, errors = read_ids(values)
        wrong = f"the key is not {EXPECTED_KEYS[self._key_format]}"
        return ids, errors | {row: wrong for row in errors if values[row] == ""}


def read_ids(values: list[Any]) -> tuple[list[str], RowErrors]:
    if set(map(type, values)) <= {int, str}:
        ids = list(map(str, values))
    else:
        ids = list(map(_id_text, values))
    if all(ids) and max(map(len, ids), default=0) <= MAX_ID_LENGTH and "".join(ids).isascii():
        return ids, {}
    errors = {}
    for row, text in enumerate(ids):
        if len(text) > MAX_ID_LENGTH:
            errors[row] = f"the id is longer than {MAX_ID_LENGTH} characters"
        elif values[row] is None:
            errors[row] = "the id is missing"
        elif not text or (not text.isascii() and _SURROGATE.search(text)):
            errors[row] = f"{short_repr(values[row])} cannot be an id"
    return ids, errors


def _id_text(value: object) -> str:
    """Empty if `value` cannot be an id."""
    value = unwrapped(value)
    if type(value) is float:
        return category_text(value) or ""
    return str(value) if type(value) in (int, str) else ""
