"""Frames of pandas and Arrow mean what the same rows mean as dicts."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from driftline import AssociationModel, DriftlineError, LateLabels, Model
from tests.streams import messages, mixed_model, mixed_stream

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
LARGE = 2**60 + 1  # which a float would round
COLUMNS = [
    ("numeric", [1.5, None, -2.0], ["float32", "Float64", "double[pyarrow]", "object", "category"]),
    ("numeric", [1, None, 3], ["Int64", "UInt8", "int64[pyarrow]", "object", "category"]),
    ("numeric", [True, None, False], ["boolean", "object"]),
    ("nominal", [7, None, 9], ["float64", "Int8", "category"]),
    ("nominal", [LARGE, None, LARGE + 1], ["Int64", "int64[pyarrow]", "object", "category"]),
    ("nominal", [LARGE, 0, 1], ["int64", "Int64", "uint64[pyarrow]"]),
    ("nominal", ["a", None, "é"], ["str", "string[python]", "category", "object"]),
    ("nominal", ["a", None, 1, True, 2.5], ["object"]),
    ("boolean", [True, None, False], ["boolean", "bool[pyarrow]", "object"]),
    ("boolean", [True, False], ["bool", "boolean"]),
    ("timestamp", [NOON, None], ["datetime64[ns, Asia/Tokyo]", "timestamp[us, tz=UTC][pyarrow]"]),
    ("timestamp", [NOON.replace(tzinfo=None), None], ["datetime64[s]", "object"]),
    ("timestamp", [date(2026, 3, 2), None], ["date32[pyarrow]", "object"]),
]


def assert_same(found, expected):
    np.testing.assert_array_equal(found.values, expected.values)
    assert found.names == expected.names


@pytest.mark.parametrize(
    ("kind", "cells", "dtype"), [(*column[:2], dtype) for column in COLUMNS for dtype in column[2]]
)
def test_each_dtype_is_read_as_its_values_are(kind, cells, dtype):
    model = Model({"x": kind}, "y")
    expected = model.read([{"x": cell} for cell in cells])
    frame = pd.DataFrame({"x": pd.Series(cells, dtype=dtype)}).set_axis(range(len(cells), 0, -1))
    assert_same(model.read(frame), expected)
    if len(set(map(type, cells))) <= 2:
        assert_same(model.read(pa.table(frame)), expected)


@pytest.mark.parametrize("kind", ["numeric", "nominal", "boolean", "timestamp"])
@pytest.mark.parametrize("mark", [pd.NA, pd.NaT], ids=str)
def test_pandas_marks_are_missing_in_dicts_arrays_and_labels(kind, mark):
    model = Model({"x": kind}, "y")
    for rows in ([{"x": mark}], [{"x": mark}] * 2, [[mark]], np.array([[mark]] * 2, object)):
        assert np.isnan(model.read(rows).values).all()
        model.learn(rows, [mark] * len(rows))
    model.learn_one({"x": mark}, mark)
    assert model.examples_learned == 0


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_library_teaches_the_same_model(task):
    frame = mixed_stream(task, 600)
    expected = messages(mixed_model(task).learn(frame))
    nullable = frame.to_pandas().convert_dtypes().astype({"colour": "category"})
    for other in (frame.to_pandas(), nullable, frame.to_arrow()):
        assert messages(mixed_model(task).learn(other)) == expected
        assert messages(mixed_model(task).learn(other, other["y"])) == expected


def test_dots_reach_into_objects_and_other_columns_are_left_alone():
    model = Model(["user.age", "0"], "y")
    frame = pd.DataFrame({"user": [{"age": 30}, pd.NA], 0: [1, 2], "other": [object(), 1j]})
    assert_same(model.read(frame), model.read([{"user": {"age": 30}, "0": 1}, {"0": 2}]))


def test_baskets_may_be_a_column_or_a_series():
    baskets, miner = [["a", "b"], ["c"]], AssociationModel()
    frame = pd.DataFrame({"items": baskets})
    for rows in (frame, frame["items"], pa.table(frame), pa.table(frame).to_pandas()):
        assert miner.read(rows).baskets.codes.tolist() == miner.read(baskets).baskets.codes.tolist()


def test_history_and_late_labels_take_pandas_times_and_ids():
    times = [NOON + timedelta(minutes=row) for row in range(50)]
    frame = pl.DataFrame({"at": times, "card": ["a", "b"] * 25, "id": range(50), "y": [0, 1] * 25})
    saved = []
    for rows in (frame, frame.to_pandas(), frame.to_arrow()):
        late = LateLabels(Model({"card": "entity"}, "y", time="at"), wait="1d")
        late.predict(rows, rows["id"])
        late.learn(rows["id"], rows["y"], rows["at"])
        assert late.model.examples_learned == 50
        saved.append(late.model.to_bytes())
    assert len(set(saved)) == 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (pd.DataFrame({"amuont": [1]}), "no column 'amount'. Did you mean 'amuont'"),
        (pd.DataFrame({"amount": [1, "much"]}), "'amount', row 1 .* 'much' is not a number"),
        (pd.DataFrame([[1, 2]], columns=["amount"] * 2), "the same name"),
        (pl.LazyFrame({"amount": [1]}), "LazyFrame cannot be read"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(rows, cause):
    with pytest.raises(DriftlineError, match=cause):
        Model(["amount"], "y").predict(rows)


@pytest.mark.parametrize("learner", ["oga", "iblstreams"])
def test_a_notebook_shows_the_rules_with_users_text_escaped(learner):
    name, labels = "<b>x</b>", ["<script>", "a & b"] * 200
    model = Model([name], "y", learner=learner)
    model.learn([[0], [1]] * 200, labels)
    page = model._repr_html_()
    assert page.count("<tr>") == 1 + len(model.snapshot().rules) > 1
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert not any(text in page for text in (name, *labels))


@pytest.mark.parametrize("holder", [list, pd.DataFrame, pl.DataFrame])
def test_a_delete_is_not_learned_as_the_default_label(holder):
    row = {"x": 1, "y": True}
    changes = [
        {"op": "c", "before": None, "after": row},
        {"op": "d", "before": row, "after": None},
    ]
    model = Model(["after.x"], "after.y", default=False)
    model.learn(holder(changes))
    assert list(model.classes) == ["true"]
    model.learn(holder([*changes, {"op": "c", "before": None, "after": {"x": 2}}]))
    assert list(model.classes) == ["true", "false"]
