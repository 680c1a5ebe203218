"""Debezium's change records, which hold a table's row `before` and `after` an `op`."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.builder import read_target
from driftline.decoding.nesting import Columns, paths_of
from driftline.decoding.values import warn_once
from driftline.decoding.wrappers import PAYLOAD, is_connect_envelope, unwrapped
from driftline.records.batch import Batch
from driftline.records.categories import same_classes
from driftline.records.schema import Schema

UPDATE = "u"
# A delete, a truncation and a message leave no row.
_ROWLESS = ("d", "t", "m")
OPERATIONS = ("c", "r", UPDATE, *_ROWLESS)

_IN_ROW = re.compile(r"((?:payload\.)?)after\.(.+)", re.IGNORECASE | re.DOTALL)
_NO_BEFORE = (
    "Updates come without `before`, so a new label cannot be told from a repeated one, and theirs "
    "are not learned. Have the database send it, as PostgreSQL does under REPLICA IDENTITY FULL."
)


def operation_field(names: Iterable[str]) -> str | None:
    """The name of `op`, if any of these fields lies in a change record's row."""
    return next((f"{found[1]}op" for name in names if (found := _IN_ROW.fullmatch(name))), None)


def envelope_fields(names: Iterable[str]) -> list[str]:
    """What else must be read of a change record, to understand these fields of its row."""
    in_row = [found for name in names if (found := _IN_ROW.fullmatch(name))]
    return [name for each in in_row for name in (f"{each[1]}op", f"{each[1]}before.{each[2]}")]


def rowless(columns: Columns, operation: str) -> list[int]:
    """Which records are deletes, or like them."""
    in_row = [column for name, column in columns.items() if _IN_ROW.fullmatch(name)]
    found = (at for at, op in enumerate(columns[operation]) if op in _ROWLESS)
    return [at for at in found if all(column[at] is None for column in in_row)]


def is_deletion(record: dict[str, Any]) -> bool:
    """Whether a whole record is a change that leaves no row, or a tombstone in an envelope."""
    if is_connect_envelope(record):
        inner = record[PAYLOAD]
        return inner is None or (type(inner) is dict and is_deletion(inner))
    if "op" not in record and "OP" not in record:
        return False
    fields = paths_of(("op", "after", "before", "source")).read([record])
    (op,), (after,), (before,), (source,) = fields.values()
    return op in _ROWLESS and after is None and dict in (type(before), type(source))


def forget_repeated_labels(
    batch: Batch, schema: Schema, column: Callable[[str], list[Any]]
) -> None:
    """Take the label off each update that did not change it, since the model has been shown it.

    A delete has no label either, whatever the target's default.

    Args:
        column: each row's value of one of the schema's fields, or of their `envelope_fields`.
    """
    if not schema.target or not (fields := envelope_fields([schema.target.name])):
        return
    operations = column(fields[0])
    if schema.target.default is not None:
        own = {name: column(name) for name in schema.field_names}
        batch.targets[rowless(own | {fields[0]: operations}, fields[0])] = np.nan
    updates = are_updates(operations) & ~np.isnan(batch.targets)
    if not updates.any():
        return
    earlier = np.empty(len(batch))
    read_target(labels := column(fields[1]), schema.target, earlier, {})
    has_before = np.zeros(len(batch), np.bool_)
    for values in (labels, *map(column, envelope_fields(schema.features)[1::2])):
        has_before |= [value is not None for value in values]
    if (updates & ~has_before).any():
        warn_once(_NO_BEFORE)
    batch.targets[updates & (same_classes(earlier, batch.targets) | ~has_before)] = np.nan


def are_updates(operations: list[Any]) -> NDArray[np.bool_]:
    return np.array([unwrapped(op) == UPDATE for op in operations], np.bool_)
