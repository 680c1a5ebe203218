import math
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from driftline.decoding.frames import batch_from_frame
from driftline.errors import InputError
from driftline.records.batch import MAX_MAGNITUDE
from driftline.records.categories import category_name
from driftline.records.schema import SupervisedSchema, Target

# Short and long columns take different paths.
lengths = pytest.mark.parametrize("repeats", [1, 50, 2500])


def schema_of(features, **target):
    return SupervisedSchema(features=features, target=Target(name="y", **target))


def texts(codes, batch):
    return [None if math.isnan(code) else category_name(code, batch.names) for code in codes]


@lengths
@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([1, None, -3], pl.Int8, [1, math.nan, -3]),
        ([1, None, 2**100], pl.Int128, [1, math.nan, 2.0**100]),
        ([1e300, math.inf, None], pl.Float64, [MAX_MAGNITUDE, math.nan, math.nan]),
        (["0.5", None, "1e3"], pl.String, [0.5, math.nan, 1000]),
        ([" 2 ", "", "NaN"], pl.String, [2, math.nan, math.nan]),
        (["7", "0.5", None], pl.Categorical, [7, 0.5, math.nan]),
        ([True, False, None], pl.Boolean, [1, 0, math.nan]),
        ([Decimal("1.10"), None], pl.Decimal(5, 2), [1.1, math.nan]),
        ([None, None], pl.Null, [math.nan, math.nan]),
    ],
)
def test_numeric_feature_is_read_from_any_dtype(values, dtype, expected, repeats):
    frame = pl.DataFrame({"x": pl.Series(values * repeats, dtype=dtype)})
    batch = batch_from_frame(frame, schema_of({"x": "numeric"}))
    np.testing.assert_array_equal(batch.values, [expected * repeats])


@lengths
@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([-2, 40, None], pl.Int64, ["-2", "40", None]),
        ([1, 2**62 + 1, None], pl.Int64, ["1", str(2**62 + 1), None]),
        ([1.0, 0.5, math.nan], pl.Float64, ["1", "0.5", None]),
        ([1.0, math.inf, None], pl.Float64, ["1", None, None]),
        (["1.0", "007", "None", "", None], pl.String, ["1", "007", "None", None, None]),
        ([None, None], pl.String, [None, None]),
        ([None, None], pl.Float64, [None, None]),
        (["b", None, "a"], pl.Categorical, ["b", None, "a"]),
        (["b", None, "a"], pl.Enum(["a", "b", "unused"]), ["b", None, "a"]),
        ([True, False, None], pl.Boolean, ["true", "false", None]),
        ([date(2024, 2, 1)], pl.Date, ["2024-02-01"]),
    ],
)
def test_nominal_feature_is_read_from_any_dtype(values, dtype, expected, repeats):
    frame = pl.DataFrame({"c": pl.Series(values * repeats, dtype=dtype)})
    batch = batch_from_frame(frame, schema_of({"c": "nominal"}))
    assert texts(batch.values[0], batch) == expected * repeats
    assert "unused" not in batch.names.values()


def test_dotted_name_is_a_literal_column_or_reaches_into_structs():
    frame = pl.DataFrame({"a.b": [1, 2], "a": [{"b": 9, "c": {"d.e": 5}}, None]})
    batch = batch_from_frame(frame, schema_of({"a.c.d.e": "numeric", "a.b": "numeric"}))
    np.testing.assert_array_equal(batch.values, [[1, 2], [5, math.nan]])


def test_names_that_look_like_patterns_are_plain_names():
    frame = pl.DataFrame({"^c$": ["a", "b"] * 2000, "^x$": ["1", "2"] * 2000})
    batch = batch_from_frame(frame, schema_of({"^c$": "nominal", "^x$": "numeric"}))
    assert texts(batch.values[0, :2], batch) == ["a", "b"]
    assert batch.values[1, :2].tolist() == [1, 2]


def test_absent_target_means_no_labels_and_the_frame_is_untouched():
    frame = pl.DataFrame({"x": [1e300, math.inf]})
    batch = batch_from_frame(frame, schema_of({"x": "numeric"}))
    assert np.isnan(batch.targets).all()
    assert_frame_equal(frame, pl.DataFrame({"x": [1e300, math.inf]}))


def test_empty_frame_gives_an_empty_batch():
    frame = pl.DataFrame(schema={"x": pl.Int64, "y": pl.String})
    assert batch_from_frame(frame, schema_of({"x": "nominal"})).values.shape == (1, 0)


@pytest.mark.parametrize(
    ("columns", "target", "message"),
    [
        ({"x_": [1]}, {}, "no column 'x'. Did you mean 'x_'"),
        ({"x": ["1", "n/a"]}, {}, r"'x', row 1 .*'n/a' is not a number"),
        ({"x": ["1"] * 3000 + ["?"]}, {}, r"'x', row 3000 .*'\?' is not a number"),
        ({"x": [[1]]}, {}, "'x' holds List"),
        ({"x": [1, 2], "y": ["a", "c"]}, {"classes": ("a", "b")}, "'y', row 1 .*'c'"),
        ({"x": [1], "y": ["low"]}, {"task": "ordinal"}, "'low' is not a number"),
        ({"x": [1], "y": ["low"]}, {"task": "regression"}, "'low' is not a number"),
        ({"x": [1], "y": ["a" * 201]}, {}, "longer than 200"),
    ],
)
def test_fault_names_the_column_row_and_value(columns, target, message):
    with pytest.raises(InputError, match=message):
        batch_from_frame(pl.DataFrame(columns), schema_of({"x": "numeric"}, **target))
