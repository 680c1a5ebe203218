"""Frames of pandas, Arrow and whatever else narwhals knows, as polars frames."""

from collections.abc import Collection, Iterable
from typing import Any

import narwhals.stable.v2 as nw
import polars as pl
from narwhals.exceptions import DuplicateError

from driftline.api.inputs import type_of_value
from driftline.decoding.changes import envelope_fields
from driftline.decoding.nesting import paths_of, respelled
from driftline.decoding.rows import values_in
from driftline.errors import InputError, suggestion
from driftline.records.schema import FeatureType


def as_polars(rows: Any, required: Collection[str], optional: Iterable[str | None]) -> pl.DataFrame:
    """The columns that these names reach. A pandas frame needs no pyarrow, and loses its index."""
    frame = _opened(rows)
    if frame.implementation.is_pyarrow():
        return frame.to_polars()
    keys = {str(key): key for key in frame.columns}
    names = list(dict.fromkeys([*required, *filter(None, optional)]))
    names = list(dict.fromkeys([*names, *envelope_fields(names)]))
    keys = respelled(keys, paths_of(tuple(names)).keys) | keys
    columns = []
    for name in names:
        if name in keys:
            columns.append(_series(name, frame.get_column(keys[name])))
        elif parents := [key for key in paths_of((name,)).keys if key in keys]:
            cells = zip(*(frame.get_column(keys[key]).to_list() for key in parents), strict=True)
            objects = [dict(zip(parents, row, strict=True)) for row in cells]
            columns.append(pl.Series(name, values_in(objects, name), pl.Object))
        elif name in required:
            raise InputError(f"There is no column {name!r}. {suggestion(name, keys)}")
    return pl.DataFrame(columns)


def feature_types(rows: Any) -> dict[str, FeatureType]:
    """What each column's dtype says that it holds."""
    frame = _opened(rows)
    return {str(key): _feature_type(frame.get_column(key)) for key in frame.columns}


def _feature_type(column: nw.Series[Any]) -> FeatureType:
    if column.dtype == nw.Object:
        return next(filter(None, map(type_of_value, column.to_list())), "numeric")
    if column.dtype in (nw.Datetime, nw.Date):
        return "timestamp"
    return "numeric" if column.dtype.is_numeric() else "nominal"


def _opened(rows: Any) -> nw.DataFrame[Any]:
    try:
        frame: nw.DataFrame[Any] = nw.from_native(rows, eager_only=True)
    except DuplicateError:
        raise InputError("Two columns of the frame have the same name.") from None
    except TypeError:
        kinds = "a pandas DataFrame, a polars DataFrame or an Arrow Table"
        raise InputError(f"A {type(rows).__name__} cannot be read. Pass {kinds}.") from None
    return frame


def _series(name: str, column: nw.Series[Any]) -> pl.Series:
    dtype = column.dtype
    if dtype.is_float():
        return pl.Series(name, column.cast(nw.Float64).to_numpy())
    if isinstance(dtype, nw.Datetime):
        utc = column.dt.convert_time_zone("UTC") if dtype.time_zone else column
        times = pl.Series(name, utc.dt.replace_time_zone(None).to_numpy().astype("datetime64[us]"))
        return times.dt.replace_time_zone(dtype.time_zone and "UTC")
    if (dtype.is_integer() or dtype == nw.Boolean) and not column.null_count():
        return pl.Series(name, column.to_numpy())
    # Not as floats, which would round a large id.
    cells = column.to_list()
    for row in column.is_null().to_numpy().nonzero()[0].tolist():
        cells[row] = None
    return pl.Series(name, cells, pl.Object)
