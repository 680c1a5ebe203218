import json

import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError, Model
from driftline.records.schema import MAX_CLASSES
from tests.streams import FEATURES, messages, mixed_model, mixed_stream


def test_arrays_lists_and_frames_give_the_same_answers():
    frame = mixed_stream("classification", rows=400)
    expected = messages(mixed_model("classification").learn(frame))
    features = frame.select(list(FEATURES))
    for rows, labels in [
        (features.to_numpy(), frame["y"].to_numpy()),
        (features.rows(), frame["y"].to_list()),
        (features.select(reversed(features.columns)).with_columns(extra=1), frame["y"]),
    ]:
        assert messages(mixed_model("classification").learn(rows, labels)) == expected


def test_predict_ignores_a_label_column():
    model, frame = mixed_model("ordinal"), mixed_stream("ordinal", rows=100)
    model.learn(frame)
    learned = model.examples_learned
    model.predict(frame.with_columns(y=pl.lit("no such class")))
    assert model.examples_learned == learned == frame["y"].count()


def test_spellings_of_a_label_are_one_class():
    model = Model(["x"], "y")
    model.learn([[0]] * 7, [1, 1.0, "1", True, "true", "TRUE", None])
    assert model.classes == ["1"]
    assert model.examples_learned == 6


def test_a_class_appears_in_probabilities_only_after_its_first_label():
    answers = Model(["x"], "y").learn([[0]] * 4, ["a", 'b"', "c", "a"])
    shown = [json.loads(message)["probabilities"] for message in messages(answers)]
    assert [each and list(each) for each in shown] == [None, ["a"], ["a", 'b"'], ["a", 'b"', "c"]]
    assert answers.examples_learned.tolist() == [0, 1, 2, 3]


def test_classes_past_the_limit_are_counted_and_not_learned():
    model, count = Model(["x"], "y"), MAX_CLASSES + 10
    model.learn(np.zeros((count + 1, 1)), [*range(count), 0])
    assert (len(model.classes), model.pipeline.model.labels_dropped) == (MAX_CLASSES, 10)
    assert model.examples_learned == MAX_CLASSES + 1


def test_to_frame_lists_predictions_reasons_and_probabilities():
    answers = Model(["x"], "y", classes=["a", "b"]).learn([[0], [0]], ["b", "b"]).to_frame()
    assert answers.columns == ["prediction", "reason", "probability_a", "probability_b"]
    assert answers.row(0) == (None, None, None, None)
    assert answers.row(1)[:2] == ("b", "default")


@pytest.mark.parametrize(
    ("rows", "labels", "cause"),
    [
        ([[1, 2], [3, "n/a"]], ["a", "b"], "Column 'z', row 1 .*'n/a' is not a number"),
        ([[1, 2], [3, 4]], ["a", "c"], "'c' is not among the declared classes"),
        ([[1, 2], [3, 4]], ["a"], "2 rows"),
        ([[1, 2], [3, 4]], None, "Pass its labels"),
        ([1, 2], ["a"], "2-D array"),
        (pl.DataFrame({"x": [1], "zz": [2], "y": ["a"]}), None, "Did you mean 'zz'"),
        (pl.DataFrame({"x": [1], "z": [2]}), None, "no column 'y'"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(rows, labels, cause):
    model = Model(["x", "z"], "y", classes=["a", "b"])
    before = model.to_bytes()
    with pytest.raises(DriftlineError, match=cause):
        model.learn(rows, labels)
    assert model.to_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"windw": 9}, "windw: unknown key"), ({"window": 1}, "window"), ({"task": "x"}, "task")],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(DriftlineError, match=cause):
        Model(["x"], "y", **options)


def test_classes_may_be_an_array_or_a_series_but_not_one_string():
    for classes in (np.array([3, 1]), pl.Series([3.0, 1.0])):
        assert Model(["x"], "y", classes=classes).classes == ["3", "1"]
    with pytest.raises(DriftlineError, match="not one string"):
        Model("amount", "y")


def test_another_librarys_frame_is_not_read_by_position():
    with pytest.raises(DriftlineError, match="cannot be read"):
        Model(["x"], "y").predict(type("Frame", (), {"columns": ["x"]})())
