"""Building a Batch a column at a time, whether from Kafka records, frames, dicts or arrays."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from driftline.decoding.baskets import read_baskets
from driftline.decoding.timestamps import read_timestamps, split_instants
from driftline.decoding.values import (
    FALSE_WORDS,
    TRUE_WORDS,
    RowErrors,
    key_errors,
    label_errors,
    raise_first_error,
    read_booleans,
    read_categories,
    read_numbers,
)
from driftline.kernels.types import Floats
from driftline.records.batch import Baskets, Batch, clip_extremes
from driftline.records.categories import (
    OVERLONG,
    Label,
    category_code,
    category_name,
    category_text,
    truth_of,
)
from driftline.records.schema import FeatureType, Schema, Target, all_columns, columns_of

Names = dict[float, str]
# Fills a feature's columns of a Batch from its cells. Only `items` give baskets.
ColumnReader = Callable[[FeatureType, Any, list[Floats], Names], tuple[RowErrors, Baskets | None]]
# Takes the name of a column that has errors, the errors, and its values so far.
ErrorHandler = Callable[[str, RowErrors, Floats], None]


class PlacedFeature(NamedTuple):
    """A declared feature, and which of a Batch's columns it fills."""

    name: str
    kind: FeatureType
    places: list[int]


def read_cells(
    kind: FeatureType, cells: Any, outs: list[Floats], names: Names
) -> tuple[RowErrors, Baskets | None]:
    """The ColumnReader for a list of plain Python values, or for an array of numbers."""
    if isinstance(cells, np.ndarray):
        outs[0][:] = cells
        return {}, None
    if kind == "items":
        return read_baskets(cells, outs[0], names)
    if kind == "numeric":
        return read_numbers(cells, outs[0]), None
    if kind == "timestamp":
        errors = read_timestamps(cells, outs[0])
        split_instants(outs[0], outs[1], names)
        return errors, None
    if kind == "entity":
        return read_categories(cells, outs[0], names) | key_errors(outs[0]), None
    return (read_categories if kind == "nominal" else read_booleans)(cells, outs[0], names), None


def build_batch(
    schema: Schema,
    rows: int,
    column: Callable[[str], Any],
    labels: Any = None,
    on_errors: ErrorHandler = lambda name, errors, _: raise_first_error(name, errors),
    read: ColumnReader = read_cells,
) -> Batch:
    """Read each feature as declared from `column(name)`, and then any labels."""
    features, width = placed_features(tuple(schema.features.items()))
    table, baskets = np.empty((width + 1, rows)), None
    names: Names = {}
    for name, kind, places in sorted(features):
        errors, found = read(kind, column(name), [table[place] for place in places], names)
        baskets = baskets if found is None else found
        if errors:
            on_errors(name, errors, table[places[0]])
    if labels is None or schema.target is None:
        table[-1] = np.nan
    elif errors := read_target(labels, schema.target, table[-1], names, read):
        on_errors(schema.target.name, errors, table[-1])
    clip_extremes(table[:-1])
    return Batch(table[:-1], table[-1], names, baskets)


def read_target(
    labels: Any, target: Target, out: Floats, names: Names, read: ColumnReader = read_cells
) -> RowErrors:
    """Fill `out` with quantities, or with the codes of classes."""
    if target.task == "regression":
        errors, _ = read("numeric", labels, [out], names)
        clip_extremes(out)
    else:
        errors, _ = read("nominal", labels, [out], names)
        if target.classes and len(target.classes) == 2:
            _spell_as_declared(out, target.classes, names)
        errors |= label_errors(out, names, target)
    if target.default is not None:
        out[np.isnan(out)] = _code_of_default(target.default, target, names)
    return errors


def code_of_label(label: Label, target: Target, names: Names) -> float:
    """A config's label as a Batch's target. Raises ValueError if it cannot be one."""
    code = np.empty(1)
    given = label if target.task == "regression" else category_text(label)
    errors = read_target([given], target.without_default(), code, names)
    if errors or np.isnan(code[0]):
        raise ValueError(errors.get(0, "it is empty"))
    return float(code[0])


def _code_of_default(default: str, target: Target, names: Names) -> float:
    return float(default) if target.task == "regression" else category_code(default, names)


def _spell_as_declared(codes: Floats, classes: tuple[str, ...], names: Names) -> None:
    """Where the classes are a flag's two, read labels as a boolean feature is read."""
    declared = {truth_of(name): category_code(name, names) for name in classes}
    if declared.keys() != {True, False}:
        return
    for code in np.unique(codes[(codes == codes) & (codes != OVERLONG)]).tolist():
        word = category_name(code, names).lower()
        if word in TRUE_WORDS or word in FALSE_WORDS:
            codes[codes == code] = declared[word in TRUE_WORDS]


@lru_cache(maxsize=64)
def placed_features(
    declared: tuple[tuple[str, FeatureType], ...],
) -> tuple[list[PlacedFeature], int]:
    """The features in their declared order, and the number of columns that they fill."""
    places = {column: at for at, column in enumerate(sorted(all_columns(dict(declared))))}
    features = [
        PlacedFeature(name, kind, [places[column] for column in columns_of(name, kind)])
        for name, kind in declared
    ]
    return features, len(places)
