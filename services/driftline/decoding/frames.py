"""polars frames as Batches."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftline.decoding.baskets import without_empty_items
from driftline.decoding.builder import ErrorHandler, build_batch, read_cells
from driftline.decoding.changes import forget_repeated_labels
from driftline.decoding.nesting import same_names
from driftline.decoding.timestamps import read_event_times, split_instants
from driftline.decoding.values import (
    RowErrors,
    key_errors,
    raise_first_error,
    read_categories,
    read_numbers,
)
from driftline.errors import InputError, suggestion
from driftline.kernels.types import Integers
from driftline.records.batch import MAX_BASKET_ITEMS, Baskets, Batch
from driftline.records.categories import MAX_PLAIN_CODE
from driftline.records.schema import FeatureType, Schema

# A polars query costs about 60 µs before its first row, so short columns go through Python.
_FEW_ROWS = 2000
_FEW_CODES = 64

_WHOLE = {pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}
_NUMBERS = {*_WHOLE, pl.Float32, pl.Float64}
_SCALARS = {*_NUMBERS, pl.String, pl.Boolean, pl.Null}


def batch_from_frame(
    frame: pl.DataFrame,
    schema: Schema,
    on_errors: ErrorHandler = lambda name, errors, _: raise_first_error(name, errors),
) -> Batch:
    """Read each feature as declared, whatever its dtype. No target column means no labels."""
    columns = _by_name(frame)
    if not columns.keys() >= set(wanted := schema.field_names):
        columns = _respelled(columns, wanted)

    def required(name: str) -> pl.Series:
        if (column := columns.get(name)) is None:
            known = [column.name for column in flat_columns(columns.values())]
            raise InputError(f"There is no column {name!r}. {suggestion(name, known)}")
        return column

    labels = columns.get(schema.target.name) if schema.target else None
    batch = build_batch(schema, frame.height, required, labels, on_errors, _read_series)

    def cells(name: str) -> list[object]:
        return [None] * frame.height if (found := _find(columns, name)) is None else found.to_list()

    forget_repeated_labels(batch, schema, cells)
    return batch


def without_target(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    if schema.target is None or not has_column(frame, schema.target.name):
        return frame
    columns = list(flat_columns(frame.get_columns()))
    names = same_names([column.name for column in columns], schema.field_names)
    return pl.DataFrame([each for each in columns if names.get(each.name) != schema.target.name])


def has_column(frame: pl.DataFrame, name: str) -> bool:
    return name in frame.columns or _find(_by_name(frame), name) is not None


def event_times(frame: pl.DataFrame, name: str) -> tuple[Integers, RowErrors]:
    """A column that the frame has, as `read_event_times` reads it."""
    column = frame[name] if name in frame.columns else _respelled(_by_name(frame), [name])[name]
    if isinstance(column.dtype, pl.Datetime | pl.Date) and not column.has_nulls():
        times = nameless(column).dt.epoch("ms").to_numpy(writable=True)
        if times.min(initial=0) >= 0:
            return times, {}
    return read_event_times(column.to_list())


def flat_columns(columns: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """The columns, with each struct replaced by its fields under dotted names."""
    for column in columns:
        if isinstance(column.dtype, pl.Struct):
            fields = column.struct.unnest()
            yield from flat_columns(field.alias(f"{column.name}.{field.name}") for field in fields)
        else:
            yield column


def nameless(column: pl.Series) -> pl.Series:
    """The column without its name, which some methods would take for a pattern, as with `^a$`."""
    return column.alias("")


def _by_name(frame: pl.DataFrame) -> dict[str, pl.Series]:
    return dict(zip(frame.columns, frame.get_columns(), strict=True))


def _respelled(columns: dict[str, pl.Series], wanted: Iterable[str]) -> dict[str, pl.Series]:
    """The columns and the fields inside them, with the wanted ones in the wanted letter case."""
    flat = {field.name: field for field in flat_columns(columns.values())} | columns
    names = same_names(flat, wanted)
    return {names.get(name, name): column for name, column in flat.items()}


def _find(columns: dict[str, pl.Series], name: str) -> pl.Series | None:
    return columns[name] if name in columns else _respelled(columns, [name]).get(name)


def _read_series(
    kind: FeatureType, column: pl.Series, outs: list[NDArray[np.float64]], names: dict[float, str]
) -> tuple[RowErrors, Baskets | None]:
    """As `read_cells` would, but without Python values where the dtype allows."""
    dtype = column.dtype
    if isinstance(dtype, pl.Object):
        return read_cells(kind, column.to_list(), outs, names)
    if kind == "numeric":
        return _numbers(column, outs[0]), None
    if kind == "nominal":
        return _categories(column, outs[0], names), None
    if kind == "entity":
        return _categories(column, outs[0], names) | key_errors(outs[0]), None
    if kind == "timestamp" and isinstance(dtype, pl.Datetime | pl.Date):
        outs[0][:] = nameless(column).dt.epoch("s").to_numpy()
        split_instants(outs[0], outs[1], names)
        return {}, None
    lists = kind == "items" and isinstance(dtype, pl.List) and dtype.inner in _SCALARS
    if lists and len(column) > _FEW_ROWS and not column.has_nulls():
        lengths = nameless(column).list.len().to_numpy().astype(np.int64)
        if lengths.max() <= MAX_BASKET_ITEMS:
            items = nameless(column).filter(lengths > 0).explode()
            codes = np.empty(len(items))
            _categories(items, codes, names)
            return {}, without_empty_items(lengths, codes, outs[0])
    in_parts = kind == "timestamp" and dtype == pl.List
    plain = column if kind == "items" or in_parts else _scalars(column)
    return read_cells(kind, plain.to_list(), outs, names)


def _numbers(column: pl.Series, out: NDArray[np.float64]) -> RowErrors:
    if type(column.dtype) in _NUMBERS:
        out[:] = column.to_numpy()
        return {}
    column = _scalars(column)
    if len(column) > _FEW_ROWS:
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.null_count() == column.null_count():
            return _numbers(numbers, out)
    return read_numbers(column.to_list(), out)


def _categories(column: pl.Series, out: NDArray[np.float64], names: dict[float, str]) -> RowErrors:
    kind = type(column.dtype)
    if kind in _NUMBERS and len(column) > _FEW_CODES:
        out[:] = column.to_numpy()
        small = np.fmin.reduce(out) >= -MAX_PLAIN_CODE and np.fmax.reduce(out) <= MAX_PLAIN_CODE
        if small and (kind in _WHOLE or not (np.floor(out) < out).any()):
            return {}
    column = _scalars(column)
    if len(column) <= _FEW_ROWS or column.dtype != pl.String:
        return read_categories(column.to_list(), out, names)
    column = nameless(column)
    distinct = column.unique().drop_nulls()
    codes = np.full(len(distinct) + 1, np.nan)
    read_categories(distinct.to_list(), codes[:-1], names)
    positions = column.cast(pl.Enum(distinct)).cat.physical()
    if positions.has_nulls():
        positions = positions.fill_null(len(distinct))
    codes.take(positions.to_numpy(), out=out, mode="clip")
    return {}


def _scalars(column: pl.Series) -> pl.Series:
    """The column as numbers, booleans or text."""
    if type(column.dtype) in _SCALARS:
        return column
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"Column {column.name!r} holds {column.dtype}, which is neither numbers nor "
            "categories. Convert it, or leave it out of the features."
        ) from None
