"""What the Python API accepts, as a Batch."""

import logging
import math
import sys
from collections.abc import Iterable, Sequence, Sized
from datetime import date
from numbers import Number
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, cast

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.rows import (
    Dicts,
    batch_from_array,
    batch_from_dicts,
    read_own_targets,
    read_targets,
    values_in,
    without_na,
)
from driftline.decoding.timestamps import read_event_times
from driftline.decoding.values import raise_first_error
from driftline.errors import InputError
from driftline.records.batch import Batch
from driftline.records.schema import FeatureType, Schema, SupervisedSchema, Target

if TYPE_CHECKING:
    import polars as pl
    from narwhals.typing import IntoDataFrame, IntoSeries

Rows: TypeAlias = "IntoDataFrame | IntoSeries | Dicts | NDArray[Any] | Sequence[Sequence[Any]]"
Labels: TypeAlias = "IntoSeries | NDArray[Any] | Sequence[Any]"

ROWS_BEFORE_ABSENT = 100

log = logging.getLogger(__name__)


def unlabelled_batch(rows: Rows, schema: Schema) -> Batch:
    if _are_dicts(rows):
        return batch_from_dicts(rows, schema)
    if _is_frame(rows):
        from driftline.decoding.frames import batch_from_frame, without_target

        return batch_from_frame(without_target(rows, schema), schema)
    if isinstance(rows, dict):
        raise InputError("Rows come in a list, even a single one: [row].")
    if _is_series(rows):
        return unlabelled_batch(listed(rows), schema)
    if isinstance(rows, str) or not isinstance(rows, Sized):
        raise InputError(f"Expected a frame or a list of rows, not {type(rows).__name__}.")
    return batch_from_array(cast("Sequence[Any]", rows), schema)


def labelled_batch(rows: Rows, labels: "Labels | None", schema: SupervisedSchema) -> Batch:
    target = schema.target
    if labels is None and _are_dicts(rows):
        batch = batch_from_dicts(rows, schema)
        read_own_targets(rows, schema, batch)
        return batch
    if labels is None and _is_frame(rows):
        from driftline.decoding.frames import batch_from_frame, has_column

        if not has_column(rows, target.name):
            raise InputError(f"There is no column {target.name!r}. Add it, or pass the labels.")
        return batch_from_frame(rows, schema)
    batch = unlabelled_batch(rows, schema)
    if labels is not None:
        read_labels(labels, target, batch)
    elif len(batch):
        raise InputError("An array holds features only. Pass its labels too.")
    return batch


def read_times(rows: Rows, field: str) -> NDArray[np.int64] | None:
    """Each row's time in milliseconds, or None if the rows have no such field."""
    if _are_dicts(rows):
        times, errors = read_event_times(values_in(rows, field))
    elif _is_frame(rows):
        from driftline.decoding.frames import event_times, has_column

        if not has_column(rows, field):
            return None
        times, errors = event_times(rows, field)
    else:
        return None
    raise_first_error(field, errors)
    return times


def read_labels(labels: Labels, target: Target, batch: Batch) -> None:
    """Fill the batch's targets."""
    cells = listed(labels)
    if not isinstance(cells, list) or len(cells) != len(batch):
        raise InputError(f"There are {len(batch)} rows, so labels must be a list of {len(batch)}.")
    read_targets(cells, target, batch)


def listed(column: Any) -> Any:
    """Any library's series, an array or a sequence as a list, with None for what is missing."""
    if _is_series(column):
        return without_na(column.to_list() if hasattr(column, "to_list") else column.to_pylist())
    return np.array(column, object).tolist()


def is_foreign(rows: Rows) -> bool:
    """Whether the rows may be a frame of another library than polars."""
    return hasattr(type(rows), "columns") and not _is_frame(rows)


def _is_series(column: object) -> bool:
    return hasattr(column, "to_list") or hasattr(column, "to_pylist")


def _are_dicts(rows: Rows) -> TypeGuard[Dicts]:
    return isinstance(rows, (list, tuple)) and bool(rows) and isinstance(rows[0], dict)


def _is_frame(rows: Rows) -> "TypeGuard[pl.DataFrame]":
    """Whether the rows are a polars frame, without loading polars to find out."""
    return "polars" in sys.modules and isinstance(rows, sys.modules["polars"].DataFrame)


class AbsenceWatch:
    """Warns of a field that no dict has, since a misspelt name would pass for a missing value."""

    def __init__(self, names: Iterable[str]) -> None:
        self._absent, self._rows = list(names), 0

    def observe(self, rows: Rows) -> None:
        if not self._absent or not _are_dicts(rows):
            return
        self._rows += len(rows)
        self._absent = [
            name for name in self._absent if all(cell is None for cell in values_in(rows, name))
        ]
        if self._absent and self._rows >= ROWS_BEFORE_ABSENT:
            names, self._absent = ", ".join(map(repr, self._absent)), []
            log.warning("None of the first %d rows has %s. Check the spelling.", self._rows, names)


def type_of_value(value: object) -> FeatureType | None:
    """The type of feature that holds such a value. None if the value is missing."""
    if without_na([value])[0] is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, date):
        return "timestamp"
    return "numeric" if isinstance(value, Number | np.bool_) else "nominal"
