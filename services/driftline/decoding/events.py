"""Kafka record values as a Batch. A bad record is set aside and never disturbs its neighbours."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.baskets import read_baskets
from driftline.decoding.bodies import Body, FieldParser
from driftline.decoding.features import feature_columns, read_feature
from driftline.decoding.keys import EXPECTED_KEYS, RECORD_KEY, KeyFormat, key_values
from driftline.decoding.nesting import reach, splits
from driftline.decoding.values import RowErrors, label_faults, read_categories, read_numbers, shown
from driftline.records.batch import Batch, clip_extremes
from driftline.records.categories import category_text
from driftline.records.rejection import RejectionCause
from driftline.records.schema import Schema

MAX_ID_LENGTH = 256
MAX_DETAIL_LENGTH = 300

_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True, slots=True, order=True)
class Reject:
    index: int  # in payloads
    cause: RejectionCause
    detail: str


@dataclass(frozen=True, slots=True)
class Decoded:
    batch: Batch  # the good records, in order
    kept: NDArray[np.intp]  # each row's index in payloads
    ids: list[str] | None  # each row's id; None without an id field
    rejects: list[Reject]  # in order, one for each bad record
    skipped: int  # tombstones and empty values


class Decoder:
    """Reads one object per record. No bytes make `decode` raise."""

    def __init__(
        self,
        schema: Schema,
        id_field: str | None,
        labelled: bool = True,
        key_format: KeyFormat = "auto",
    ) -> None:
        self._schema, self._labelled = schema, labelled
        self._id_field, self._key_format = id_field, key_format
        self._width = len(schema.feature_names)
        wanted = [*sorted(schema.features), *([schema.target.name] if schema.target else [])]
        if id_field and id_field != RECORD_KEY:
            wanted.append(id_field)
        parents = [parent for name in wanted for parent, _ in splits(name)]
        self._keys = list(dict.fromkeys(wanted + parents))
        self._parser = FieldParser(self._keys)

    def decode(self, payloads: Sequence[Body], keys: Sequence[Body] = ()) -> Decoded:
        """`keys` are needed only where they are the ids."""
        cells, unreadable, empty = self._parser.parse(payloads)
        rejects = [Reject(index, *fault) for index, fault in unreadable.items()]
        kept = np.delete(np.arange(len(payloads)), [*empty, *unreadable])
        width = len(self._keys)
        columns = {key: cells[at::width] for at, key in enumerate(self._keys)}
        column = partial(reach, columns.__getitem__)
        batch, ids, faults = self._read(column, self._id_values(column, keys, kept), len(kept))
        if faults:
            rejects += [Reject(int(kept[row]), *fault) for row, fault in faults.items()]
            good = np.delete(np.arange(len(kept)), list(faults))
            batch = batch[good]
            kept = kept[good]
            ids = ids and [ids[row] for row in good.tolist()]
        return Decoded(batch, kept, ids, sorted(rejects), len(empty))

    def _id_values(
        self,
        column: Callable[[str], list[Any]],
        keys: Sequence[Body],
        kept: NDArray[np.intp],
    ) -> list[Any]:
        if self._id_field == RECORD_KEY:
            return key_values([keys[index] for index in kept.tolist()], self._key_format)
        return column(self._id_field) if self._id_field else []

    def _read(
        self, column: Callable[[str], list[Any]], id_values: list[Any], rows: int
    ) -> tuple[Batch, list[str] | None, dict[int, tuple[RejectionCause, str]]]:
        """Every parsed record as a row, and the first fault of each row that has one."""
        target = self._schema.target
        table = np.empty((self._width + 1, rows))
        names: dict[float, str] = {}
        first_faults: dict[int, tuple[RejectionCause, str]] = {}

        def note(cause: RejectionCause, name: str, faults: RowErrors) -> None:
            for row, fault in faults.items():
                first_faults.setdefault(row, (cause, f"{shown(name)}: {fault}"[:MAX_DETAIL_LENGTH]))

        ids = baskets = None
        if self._id_field is not None:
            ids, faults = read_ids(id_values)
            if self._id_field == RECORD_KEY:
                wrong = f"the key is not {EXPECTED_KEYS[self._key_format]}"
                faults |= {row: wrong for row in faults if id_values[row] == ""}
            note("bad_id", self._id_field, faults)
        for name, kind, outs in feature_columns(self._schema, table):
            if kind == "items":
                baskets, faults = read_baskets(column(name), outs[0], names)
            else:
                faults = read_feature(kind, column(name), outs, names)
            note("bad_feature", name, faults)
        targets = table[-1]
        if not (self._labelled and target):
            targets[:] = np.nan
        elif target.task == "regression":
            note("bad_label", target.name, read_numbers(column(target.name), targets))
        else:
            note("bad_label", target.name, read_categories(column(target.name), targets, names))
            note("bad_label", target.name, label_faults(targets, names, target))
        clip_extremes(table)
        return Batch(table[:-1], targets, names, baskets), ids, first_faults


def read_ids(values: list[Any]) -> tuple[list[str], RowErrors]:
    if set(map(type, values)) <= {int, str}:
        ids = list(map(str, values))
    else:
        ids = list(map(_id_text, values))
    if all(ids) and max(map(len, ids), default=0) <= MAX_ID_LENGTH and "".join(ids).isascii():
        return ids, {}
    faults = {}
    for row, text in enumerate(ids):
        if len(text) > MAX_ID_LENGTH:
            faults[row] = f"the id is longer than {MAX_ID_LENGTH} characters"
        elif values[row] is None:
            faults[row] = "the id is missing"
        elif not text or (not text.isascii() and _SURROGATE.search(text)):
            faults[row] = f"{shown(values[row])} cannot be an id"
    return ids, faults


def _id_text(value: object) -> str:
    """Empty if `value` cannot be an id."""
    if type(value) is float:
        return category_text(value) or ""
    return str(value) if type(value) in (int, str) else ""
