"""Kafka record values as a Batch. A bad record is set aside and never disturbs its neighbours."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from driftline.records.baskets import read_baskets
from driftline.records.batch import Batch, tame
from driftline.records.categories import category_text
from driftline.records.columns import Faults, label_faults, read_categories, read_numbers, shown
from driftline.records.features import feature_columns, read_feature
from driftline.records.json_objects import (
    JsonCause,
    UnreadableJsonError,
    parse_object,
    without_nans,
)
from driftline.records.keys import RECORD_KEY, KeyFormat, key_values
from driftline.records.schema import Fields

MAX_ID_LENGTH = 256
MAX_DETAIL_LENGTH = 300

Cause = Literal[JsonCause, "bad_id", "bad_feature", "bad_label"]

# msgspec cannot name a struct's field with these.
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True, slots=True, order=True)
class Reject:
    index: int  # in payloads
    cause: Cause
    detail: str


@dataclass(frozen=True, slots=True)
class Decoded:
    batch: Batch  # the good records, in order
    kept: NDArray[np.intp]  # each row's index in payloads
    ids: list[str] | None  # each row's id; None without an id field
    rejects: list[Reject]  # in order, one for each bad record
    skipped: int  # tombstones and empty values


class Decoder:
    """Reads one JSON object per record. No bytes make `decode` raise."""

    def __init__(
        self,
        schema: Fields,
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
        parents = [parent for name in wanted for parent, _ in _splits(name)]
        self._keys = list(dict.fromkeys(wanted + parents))
        self._decode_struct = _struct_decoder(self._keys)

    def decode(
        self, payloads: Sequence[bytes | None], keys: Sequence[bytes | None] = ()
    ) -> Decoded:
        """`keys` are needed only where they are the ids."""
        cells, rejects, empty = self._parse(payloads)
        kept = np.delete(np.arange(len(payloads)), empty + [reject.index for reject in rejects])
        width = len(self._keys)
        columns = {key: cells[at::width] for at, key in enumerate(self._keys)}
        column = partial(_reach, columns.__getitem__)
        batch, ids, faults = self._read(column, self._id_values(column, keys, kept), len(kept))
        if faults:
            rejects += [Reject(int(kept[row]), *fault) for row, fault in faults.items()]
            good = np.delete(np.arange(len(kept)), list(faults))
            batch = batch[good]
            kept = kept[good]
            ids = ids and [ids[row] for row in good.tolist()]
        return Decoded(batch, kept, ids, sorted(rejects), len(empty))

    def _parse(self, payloads: Sequence[bytes | None]) -> tuple[list[Any], list[Reject], list[int]]:
        """The values of `_keys`, record after record; the broken records; the empty ones."""
        cells: list[Any] = []
        rejects, empty = [], []
        decode_struct = self._decode_struct
        for index, payload in enumerate(payloads):
            if not payload:
                empty.append(index)
                continue
            if decode_struct is not None:
                try:
                    # msgspec checks the encoding of bytes only in the fields that it keeps.
                    if not payload.isascii():
                        payload.decode()
                    try:
                        cells += astuple(decode_struct(payload))
                    except msgspec.DecodeError:
                        cells += astuple(decode_struct(without_nans(payload)))
                    continue
                except (ValueError, RecursionError):
                    pass  # parse_object reads more, and says what is wrong with the rest.
            try:
                cells += map(parse_object(payload).get, self._keys)
            except UnreadableJsonError as error:
                rejects.append(Reject(index, error.cause, str(error)))
        return cells, rejects, empty

    def _id_values(
        self,
        column: Callable[[str], list[Any]],
        keys: Sequence[bytes | None],
        kept: NDArray[np.intp],
    ) -> list[Any]:
        if self._id_field == RECORD_KEY:
            return key_values([keys[index] for index in kept.tolist()], self._key_format)
        return column(self._id_field) if self._id_field else []

    def _read(
        self, column: Callable[[str], list[Any]], id_values: list[Any], rows: int
    ) -> tuple[Batch, list[str] | None, dict[int, tuple[Cause, str]]]:
        """Every parsed record as a row, and the first fault of each row that has one."""
        target = self._schema.target
        table = np.empty((self._width + 1, rows))
        names: dict[float, str] = {}
        first_faults: dict[int, tuple[Cause, str]] = {}

        def note(cause: Cause, name: str, faults: Faults) -> None:
            for row, fault in faults.items():
                first_faults.setdefault(row, (cause, f"{shown(name)}: {fault}"[:MAX_DETAIL_LENGTH]))

        ids = baskets = None
        if self._id_field is not None:
            ids, faults = read_ids(id_values)
            if self._id_field == RECORD_KEY:
                wrong = f"the key is not {self._key_format}"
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
        tame(table)
        return Batch(table[:-1], targets, names, baskets), ids, first_faults


def _struct_decoder(keys: list[str]) -> Callable[[bytes], msgspec.Struct] | None:
    """Decodes just `keys`, skipping other fields. None if msgspec cannot spell one of them."""
    if any(map(_NEEDS_ESCAPE.search, keys)):
        return None
    renames = {f"field{at}": key for at, key in enumerate(keys)}
    fields = [(field, Any, None) for field in renames]
    record = msgspec.defstruct("Record", fields, rename=renames, gc=False)
    return msgspec.json.Decoder(record).decode


def _splits(name: str) -> list[tuple[str, str]]:
    """Each way to read a dotted name as an object's key and a name inside that object."""
    return [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == "."]


def _reach(column: Callable[[str], list[Any]], name: str) -> list[Any]:
    """Each record's value under the literal key `name`, or else down its dots."""
    values = column(name)
    if "." not in name:
        return values
    for parent, rest in _splits(name):
        if any(parents := column(parent)):
            nested = _reach(partial(_members, parents), rest)
            values = [b if a is None else a for a, b in zip(values, nested, strict=True)]
    return values


def _members(objects: list[Any], key: str) -> list[Any]:
    return [value.get(key) if type(value) is dict else None for value in objects]


def read_ids(values: list[Any]) -> tuple[list[str], Faults]:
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
