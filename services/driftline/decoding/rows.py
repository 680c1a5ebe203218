"""Python's own rows as Batches: dicts, lists and arrays."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.baskets import read_baskets
from driftline.decoding.features import read_feature
from driftline.decoding.nesting import members, reach
from driftline.decoding.values import label_faults, read_categories, read_numbers, refuse
from driftline.errors import InputError
from driftline.kernels.types import Floats
from driftline.records.batch import MAX_MAGNITUDE, Baskets, Batch, clip_extremes
from driftline.records.categories import MAX_CATEGORY_LENGTH, category_code
from driftline.records.schema import FeatureType, Schema, Target, all_columns, columns_of

Dicts = Sequence[dict[str, Any]]
Names = dict[float, str]


class _Feature(NamedTuple):
    name: str
    kind: FeatureType
    places: list[int]  # among a Batch's columns


def batch_from_dicts(rows: Dicts, schema: Schema) -> Batch:
    """As the service reads events: an absent key is a missing value, and others are ignored."""
    if len(rows) == 1:
        get = rows[0].get
        cells = [values_in(rows, name)[0] if "." in name else get(name) for name in schema.features]
        return _read_row(cells, schema)
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"Row {number} (counting from 0) is not a dict, but the first is.")
    return _read_columns((values_in(rows, name) for name in schema.features), len(rows), schema)


def values_in(rows: Dicts, name: str) -> list[Any]:
    return reach(partial(members, rows), name)


def batch_from_array(rows: NDArray[Any] | Sequence[Any], schema: Schema) -> Batch:
    """Its columns are in the declared order."""
    width = len(schema.features)
    if width == 1 and schema.basket_feature is not None:
        array = np.fromiter(rows, object, len(rows))[:, None]
    else:
        array = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
    if array.shape == (0,):
        array = array.reshape(0, width)
    if array.ndim != 2 or array.shape[1] != width:
        raise InputError(
            f"Expected a list of dicts, a polars frame, or a 2-D array with a column for each of "
            f"the {width} features, but the shape is {array.shape}."
        )
    if len(array) == 1:
        return _read_row(array.tolist()[0], schema)
    kinds = schema.features.values() if array.dtype.kind in "fiub" else [None] * width
    pairs = zip(kinds, array.T, strict=True)
    columns = (column if kind == "numeric" else column.tolist() for kind, column in pairs)
    return _read_columns(columns, len(array), schema)


def read_targets(labels: list[Any], target: Target, batch: Batch) -> None:
    """Fill the batch's targets."""
    regression = target.task == "regression"
    if len(labels) == 1 and (regression or (target.task != "ordinal" and not target.classes)):
        plain = _plain(labels[0], "numeric" if regression else "nominal", batch.names)
        if plain is not None:
            batch.targets[0] = plain
            return
    if regression:
        faults = read_numbers(labels, batch.targets)
        clip_extremes(batch.targets)
    else:
        faults = read_categories(labels, batch.targets, batch.names)
        faults = faults or label_faults(batch.targets, batch.names, target)
    refuse(target.name, faults)


def _read_columns(columns: Iterable[Any], count: int, schema: Schema) -> Batch:
    features, width = _layout(tuple(schema.features.items()))
    values, baskets = np.empty((width, count)), None
    names: Names = {}
    for feature, cells in zip(features, columns, strict=True):
        baskets = _read_column(feature, cells, values, names) or baskets
    clip_extremes(values)
    return Batch(values, np.full(count, np.nan), names, baskets)


def _read_row(cells: list[Any], schema: Schema) -> Batch:
    """For one row, a call to numpy costs more than reading a cell does."""
    features, width = _layout(tuple(schema.features.items()))
    numbers, others = [math.nan] * (width + 1), []
    names: Names = {}
    for feature, cell in zip(features, cells, strict=True):
        if (plain := _plain(cell, feature.kind, names)) is None:
            others.append((feature, cell))
        else:
            numbers[feature.places[0]] = plain
    table, baskets = np.array(numbers, np.float64)[:, None], None
    if others:
        for feature, cell in others:
            baskets = _read_column(feature, [cell], table, names) or baskets
        clip_extremes(table)
    return Batch(table[:width], table[width], names, baskets)


def _read_column(feature: _Feature, cells: Any, values: Floats, names: Names) -> Baskets | None:
    outs, baskets = [values[place] for place in feature.places], None
    if isinstance(cells, np.ndarray):
        outs[0][:] = cells
    elif feature.kind == "items":
        baskets, faults = read_baskets(cells, outs[0], names)
        refuse(feature.name, faults)
    else:
        refuse(feature.name, read_feature(feature.kind, cells, outs, names))
    return baskets


def _plain(cell: Any, kind: FeatureType, names: Names) -> float | None:
    """The value of a cell that can have nothing wrong with it; else None."""
    its_type = type(cell)
    if kind == "numeric":
        if cell is None:
            return math.nan
        fits = (its_type is float or its_type is int) and abs(cell) <= MAX_MAGNITUDE
        return cell if fits else None
    if its_type is str:
        fits = len(cell) <= MAX_CATEGORY_LENGTH and cell.isprintable()
    else:
        fits = cell is None or its_type is bool or (its_type is int and cell.bit_length() <= 64)
    if kind != "nominal" or not fits:
        return None
    code, named = _coded(cell)
    names.update(named)
    return code


@lru_cache(maxsize=16_384, typed=True)
def _coded(category: str | int | None) -> tuple[float, Names]:
    names: Names = {}
    return category_code(category, names), names


@lru_cache(maxsize=64)
def _layout(declared: tuple[tuple[str, FeatureType], ...]) -> tuple[list[_Feature], int]:
    places = {column: at for at, column in enumerate(sorted(all_columns(dict(declared))))}
    features = [
        _Feature(name, kind, [places[column] for column in columns_of(name, kind)])
        for name, kind in declared
    ]
    return features, len(places)
