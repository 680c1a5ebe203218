"""Python's own rows as Batches: dicts, lists and arrays."""

import math
import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from operator import contains
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.builder import Names, build_batch, placed_features, read_cells, read_target
from driftline.decoding.changes import envelope_fields, forget_repeated_labels
from driftline.decoding.nesting import Columns, paths_of
from driftline.decoding.values import raise_first_error
from driftline.errors import InputError
from driftline.records.batch import MAX_MAGNITUDE, Batch, clip_extremes
from driftline.records.categories import MAX_CATEGORY_LENGTH, category_code
from driftline.records.schema import FeatureType, Schema, SupervisedSchema, Target

Dicts = Sequence[dict[str, Any]]


def batch_from_dicts(rows: Dicts, schema: Schema) -> Batch:
    """Read dicts as the service reads events: absent keys are missing, and others are ignored."""
    if len(rows) == 1:
        get = rows[0].get
        cells = [get(name) for name in schema.features]
        if NoneType in map(type, cells) and paths_of(schema.field_names).may_hide_values(rows[0]):
            columns = _columns(rows, schema.field_names)
            cells = [columns[name][0] for name in schema.features]
        return _read_row(cells, schema)
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"Row {number} (counting from 0) is not a dict, but the first is.")
    return build_batch(schema, len(rows), _columns(rows, schema.field_names).__getitem__)


def read_own_targets(rows: Dicts, schema: SupervisedSchema, batch: Batch) -> None:
    """Fill the batch's targets with the labels that its dicts hold."""
    name = schema.target.name
    if "." not in name and all(map(contains, rows, repeat(name))):
        read_targets([row[name] for row in rows], schema.target, batch)
        return
    columns = _columns(rows, (*schema.field_names, *envelope_fields(schema.field_names)))
    read_targets(columns[name], schema.target, batch)
    forget_repeated_labels(batch, schema, columns.__getitem__)


class DictReader:
    """Reads one dict as `batch_from_dicts` does, and faster if its cells are all plain."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._names = schema, sorted(schema.features)
        kinds = [schema.features[name] for name in self._names]
        self._others = [(at, kind) for at, kind in enumerate(kinds) if kind != "numeric"]

    def read(self, row: dict[str, Any]) -> Batch:
        cells: list[Any] = list(map(row.get, self._names))
        names: Names = {}
        for at, kind in self._others:
            cells[at] = None if cells[at] is None else _plain(cells[at], kind, names)
        try:
            plain = math.hypot(*cells) <= MAX_MAGNITUDE  # checks every type and size in one call
        except (TypeError, ValueError, OverflowError):
            plain = False
        if not plain:
            return batch_from_dicts([row], self._schema)
        cells.append(math.nan)
        table = np.array(cells, np.float64)
        return Batch(table[:-1, None], table[-1:], names)


def values_in(rows: Dicts, name: str) -> list[Any]:
    if len(rows) == 1 and (value := rows[0].get(name)) is not None:
        return without_na([value])
    return _columns(rows, (name,))[name]


def _columns(rows: Dicts, names: tuple[str, ...]) -> Columns:
    return {name: without_na(cells) for name, cells in paths_of(names).read(rows).items()}


def without_na(cells: list[Any]) -> list[Any]:
    """With None in place of pandas' NA and NaT."""
    if pandas := sys.modules.get("pandas"):
        marks = {type(pandas.NA), type(pandas.NaT)}
        if not marks.isdisjoint(map(type, cells)):
            return [None if type(cell) in marks else cell for cell in cells]
    return cells


def batch_from_array(rows: NDArray[Any] | Sequence[Any], schema: Schema) -> Batch:
    """Read a 2-D array whose columns are in the declared order."""
    width = len(schema.features)
    if width == 1 and schema.basket_feature is not None:
        array = np.fromiter(rows, object, len(rows))[:, None]
    else:
        array = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
    if array.shape == (0,):
        array = array.reshape(0, width)
    if array.ndim != 2 or array.shape[1] != width:
        raise InputError(
            f"Expected a list of dicts, a frame, or a 2-D array with a column for each of "
            f"the {width} features, but the shape is {array.shape}."
        )
    if len(array) == 1:
        return _read_row(array.tolist()[0], schema)
    columns, plain = dict(zip(schema.features, array.T, strict=True)), array.dtype.kind in "fiub"

    def column(name: str) -> Any:
        numbers = plain and schema.features[name] == "numeric"
        return columns[name] if numbers else without_na(columns[name].tolist())

    return build_batch(schema, len(array), column)


def read_targets(labels: list[Any], target: Target, batch: Batch) -> None:
    """Fill the batch's targets."""
    regression = target.task == "regression"
    if len(labels) == 1 and (regression or (target.task != "ordinal" and not target.classes)):
        plain = _plain(labels[0], "numeric" if regression else "nominal", batch.names)
        if plain is not None and (target.default is None or plain == plain):
            batch.targets[0] = plain
            return
    errors = read_target(without_na(labels), target, batch.targets, batch.names)
    raise_first_error(target.name, errors)


def _read_row(cells: list[Any], schema: Schema) -> Batch:
    """For one row, a call to numpy costs more than reading a cell does."""
    features, width = placed_features(tuple(schema.features.items()))
    numbers, others = [math.nan] * (width + 1), []
    names: Names = {}
    for feature, cell in zip(features, cells, strict=True):
        if (plain := _plain(cell, feature.kind, names)) is None:
            others.append((feature, cell))
        else:
            numbers[feature.places[0]] = plain
    table, baskets = np.array(numbers, np.float64)[:, None], None
    if others:
        for (name, kind, places), cell in others:
            errors, found = read_cells(
                kind, without_na([cell]), [table[place] for place in places], names
            )
            raise_first_error(name, errors)
            baskets = baskets if found is None else found
        clip_extremes(table)
    return Batch(table[:width], table[width], names, baskets)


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
    if kind not in ("nominal", "entity") or not fits:
        return None
    code, named = _coded(cell)
    names.update(named)
    return code


@lru_cache(maxsize=16_384, typed=True)
def _coded(category: str | int | None) -> tuple[float, Names]:
    names: Names = {}
    return category_code(category, names), names
