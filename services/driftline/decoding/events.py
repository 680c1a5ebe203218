"""Kafka record values as a Batch. A bad record is set aside and never disturbs its neighbours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.bodies import Body, FieldParser
from driftline.decoding.builder import build_batch
from driftline.decoding.keys import EXPECTED_KEYS, RECORD_KEY, KeyFormat, key_values
from driftline.decoding.nesting import dotted_column, dotted_splits
from driftline.decoding.timestamps import read_event_times
from driftline.decoding.values import RowErrors, short_repr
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
    skipped: int  # tombstones and empty values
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
    """Turns records into a Batch, one object for each row. No bytes make `decode` raise."""

    def __init__(
        self,
        schema: Schema,
        id_field: str | None,
        labelled: bool = True,
        key_format: KeyFormat = "auto",
        time_field: str | None = None,
    ) -> None:
        self._schema, self._labelled, self._time_field = schema, labelled, time_field
        self._id_field, self._key_format = id_field, key_format
        wanted = [*sorted(schema.features), *([schema.target.name] if schema.target else [])]
        if id_field and id_field != RECORD_KEY:
            wanted.append(id_field)
        if time_field:
            wanted.append(time_field)
        parents = [parent for name in wanted for parent, _ in dotted_splits(name)]
        self._keys = list(dict.fromkeys(wanted + parents))
        self._parser = FieldParser(self._keys)

    def decode(self, payloads: Sequence[Body], keys: Sequence[Body] = ()) -> Decoded:
        """Decode the values. `keys` are needed only where they are the ids."""
        cells, unreadable, empty = self._parser.parse(payloads)
        rejects = [Reject(index, *error) for index, error in unreadable.items()]
        kept = np.arange(len(payloads))
        if empty or unreadable:
            kept = np.delete(kept, [*empty, *unreadable])
        width = len(self._keys)
        columns = {key: cells[at::width] for at, key in enumerate(self._keys)}
        column = partial(dotted_column, columns.__getitem__)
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
        times = None
        if self._time_field:
            times, found = read_event_times(column(self._time_field))
            note("bad_time", self._time_field, found)
        return Decoded(batch, kept, ids, rejects, len(empty), times).without(errors)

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
    if type(value) is float:
        return category_text(value) or ""
    return str(value) if type(value) in (int, str) else ""
