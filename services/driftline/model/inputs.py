"""What the Python API accepts, as a Batch."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftline.errors import InputError
from driftline.records.baskets import read_baskets
from driftline.records.batch import Batch, tame
from driftline.records.columns import label_faults, read_categories, read_numbers, refuse
from driftline.records.features import feature_columns, read_feature
from driftline.records.frames import batch_from_frame, flat_columns
from driftline.records.schema import Fields, Schema, Target

Rows = pl.DataFrame | pl.Series | NDArray[Any] | Sequence[Sequence[Any]]
Labels = pl.Series | NDArray[Any] | Sequence[Any]


def unlabelled_batch(rows: Rows, schema: Fields) -> Batch:
    if isinstance(rows, pl.Series):
        rows = rows.to_list()
    if not isinstance(rows, pl.DataFrame):
        return _batch_from_array(rows, schema)
    return batch_from_frame(without_target(rows, schema), schema)


def without_target(frame: pl.DataFrame, schema: Fields) -> pl.DataFrame:
    if schema.target is None:
        return frame
    columns = flat_columns(frame.get_columns())
    return pl.DataFrame([column for column in columns if column.name != schema.target.name])


def labelled_batch(rows: Rows, labels: Labels | None, schema: Schema) -> Batch:
    target = schema.target
    if labels is None:
        if not isinstance(rows, pl.DataFrame):
            raise InputError("An array holds features only. Pass its labels too.")
        if target.name not in (column.name for column in flat_columns(rows.get_columns())):
            raise InputError(f"There is no column {target.name!r}. Add it, or pass the labels.")
        return batch_from_frame(rows, schema)
    batch = unlabelled_batch(rows, schema)
    read_labels(labels, target, batch)
    return batch


def read_labels(labels: Labels, target: Target, batch: Batch) -> None:
    """Fill the batch's targets."""
    listed = (
        labels.to_list() if isinstance(labels, pl.Series) else np.array(labels, object).tolist()
    )
    if not isinstance(listed, list) or len(listed) != len(batch):
        raise InputError(f"There are {len(batch)} rows, so labels must be a list of {len(batch)}.")
    if target.task == "regression":
        faults = read_numbers(listed, batch.targets)
        tame(batch.targets)
    else:
        faults = read_categories(listed, batch.targets, batch.names)
        faults = faults or label_faults(batch.targets, batch.names, target)
    refuse(target.name, faults)


def _batch_from_array(rows: NDArray[Any] | Sequence[Sequence[Any]], schema: Fields) -> Batch:
    if hasattr(rows, "columns"):
        raise InputError("Only a polars frame is read by name. Convert with polars.from_pandas.")
    if isinstance(rows, str) or not isinstance(rows, Sized):
        raise InputError(f"Expected a polars frame or a list of rows, not {type(rows).__name__}.")
    declared = list(schema.features)
    if declared == [schema.basket_feature]:
        array = np.fromiter(rows, object, len(rows))[:, None]
    else:
        array = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
    if array.ndim != 2 or array.shape[1] != len(declared):
        raise InputError(
            f"Expected a polars frame, or a 2-D array with a column for each of the "
            f"{len(declared)} features, but the shape is {array.shape}."
        )
    columns = dict(zip(declared, array.T, strict=True))
    values = np.empty((len(schema.feature_names), len(array)))
    names: dict[float, str] = {}
    baskets = None
    for name, kind, outs in feature_columns(schema, values):
        if kind == "numeric" and array.dtype.kind in "fiub":
            outs[0][:] = columns[name]
        elif kind == "items":
            baskets, faults = read_baskets(columns[name].tolist(), outs[0], names)
            refuse(name, faults)
        else:
            refuse(name, read_feature(kind, columns[name].tolist(), outs, names))
    tame(values)
    return Batch(values, np.full(len(array), np.nan), names, baskets)
