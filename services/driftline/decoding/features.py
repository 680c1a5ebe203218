"""One feature's plain Python values as its columns of a Batch, whatever its type."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.timestamps import read_instants, split_instants
from driftline.decoding.values import RowErrors, read_booleans, read_categories, read_numbers
from driftline.records.schema import FeatureType, Schema, columns_of

Outs = list[NDArray[np.float64]]


def feature_columns(
    schema: Schema, table: NDArray[np.float64]
) -> Iterator[tuple[str, FeatureType, Outs]]:
    """Each feature's name and type, and the parts of a Batch's `table` that it fills."""
    outs = dict(zip(schema.feature_names, table, strict=False))
    for name, kind in sorted(schema.features.items()):
        yield name, kind, [outs[column] for column in columns_of(name, kind)]


def read_feature(
    kind: FeatureType, values: Sequence[Any], outs: Outs, names: dict[float, str]
) -> RowErrors:
    if kind == "numeric":
        return read_numbers(values, outs[0])
    if kind == "nominal":
        return read_categories(values, outs[0], names)
    if kind == "boolean":
        return read_booleans(values, outs[0], names)
    faults = read_instants(values, outs[0])
    split_instants(outs[0], outs[1], names)
    return faults
