"""Targets, classes and scores of untidy tables, workbooks, and terminals that lack characters."""

import csv
import os
import subprocess
import sys
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from driftline import DriftlineError, Model
from driftline.sources.open import open_source
from tests.cli.test_evaluate import lines, summary

X = np.random.default_rng(0).random(400).round(3)
FLAGS = (X > 0.5).tolist()


def saved(tmp_path, columns):
    pl.DataFrame(columns).write_csv(tmp_path / "a.csv")
    return tmp_path / "a.csv"


@pytest.mark.parametrize(
    "last",
    [
        {"Remarks": "checked"},
        {"batch": 7, "note": ["seen", None] * 200},
        {"__index_level_0__": np.random.default_rng(1).permutation(400)},
        {"row": range(400)},
        {"_source_file": ["a", "b"] * 200, "@version": 1},
        {"__op": ["c", "r"] * 200, "partition": [0, 1] * 200},
    ],
)
def test_a_last_column_that_is_no_outcome_is_not_the_target(last, tmp_path):
    columns = {"x": X, "grade": np.where(FLAGS, "high", "low"), **last}
    assert summary(saved(tmp_path, columns))["target"] == "grade"


@pytest.mark.parametrize(
    ("options", "classes"),
    [
        ({}, {"0", "1"}),
        ({"classes": [False, True]}, {"false", "true"}),
        ({"decision": {"class": "yes", "actions": {"stop": {"probability": 0.5}}}}, {"no", "yes"}),
        ({"history": {}, "time": "at"}, {"0", "1"}),
    ],
)
def test_a_flag_is_two_classes_however_it_is_spelled(options, classes):
    rows = [{"x": x, "at": 1_700_000_000 + at} for at, x in enumerate(X.tolist())]
    spellings = (int, bool, lambda flag: "Yes" if flag else "no", lambda flag: str(flag).upper())
    mixed = [spellings[at % 4](flag) for at, flag in enumerate(FLAGS)]
    model, plain = (Model({"x": "numeric"}, "y", **options) for _ in range(2))
    found, expected = model.learn(rows, mixed), plain.learn(rows, list(map(int, FLAGS)))
    assert set(model.classes) == classes
    np.testing.assert_array_equal(found.probabilities, expected.probabilities)


def test_spellings_that_are_declared_apart_stay_apart():
    model = Model(["x"], "y", classes=["1", "yes", "no"])
    model.learn(X[:3, None], ["1", "yes", "no"])
    assert [each.labels for each in model.quality.overall().classes.values()] == [1, 1, 1]


def test_a_released_model_with_four_spellings_goes_on_with_the_first_two(request):
    model = Model.load(request.path.parent / "v1-four-spellings.model")
    assert model.classes == ["1", "false", "0", "true"]
    for _ in range(5):
        found = model.learn(X[:, None], FLAGS).values
    assert np.mean(np.array(found) == np.where(FLAGS, "1", "false")) > 0.95


def test_shards_that_met_other_spellings_are_scored_together(tmp_path):
    (config := tmp_path / "c.yaml").write_text(
        "{name: m, input: {topic: t, id: id}, shards: 4, features: {x: numeric}, target: {name: y}}"
    )
    labels = [str([int, bool][at % 2](flag)) for at, flag in enumerate(FLAGS)]
    found = summary(saved(tmp_path, {"x": X, "y": labels}), "--config", config)
    assert (len(found["classes"]), found["labels"]) == (2, 400)
    assert found["accuracy"] > 0.85


def test_one_absurd_label_spoils_only_its_own_stretch_of_the_curve(tmp_path):
    labels = 10 * X + np.random.default_rng(1).normal(size=400)
    labels[30] = 1e15
    curve, out = tmp_path / "curve.csv", tmp_path / "p.jsonl"
    options = "--curve", curve, "--curve-rows", 50, "--predictions", out
    summary(saved(tmp_path, {"x": X, "y": labels}), *options)
    errors = np.array([each["prediction"] for each in lines(out.read_text())], float) - labels
    found = [float(point["rmse"]) for point in csv.DictReader(curve.read_text().splitlines())]
    assert found == pytest.approx(np.sqrt(np.nanmean(errors.reshape(8, 50) ** 2, axis=1)))
    assert found[-1] < 10


def test_a_terminal_that_lacks_a_character_gets_an_escape(tmp_path):
    source = saved(tmp_path, {"x": X, "y": np.where(FLAGS, "да", "нет")})
    command = [sys.executable, "-m", "driftline", "evaluate", source]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u0434\u0430" in subprocess.check_output(command, env=environment)


def test_a_workbooks_first_sheet_is_read_as_its_csv(tmp_path):
    rows = [
        ["when", "zip", "amount", "count", "paid"],
        [datetime(2024, 3, 1, 9, 30), "007", 0.1 + 0.7, 2, True],
        [datetime(2024, 3, 2, 23, 5), "012", "NA", 3, False],
        [datetime(2024, 3, 3, 1, 0), "007", 1e-12, 40, False],
    ]
    path = tmp_path / "a.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "d/m/yy h:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["Orders"], [], *rows]):
            sheet.write_row(number, 0, row)
        book.add_worksheet().write_row(0, 0, ["other"])
    with (tmp_path / "a.csv").open("w") as file:
        csv.writer(file).writerows(rows)
    found, expected = (next(open_source(str(each)).frames()) for each in (path, tmp_path / "a.csv"))
    assert found.equals(expected)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(DriftlineError, match="workbook that is damaged"):
        open_source(str(path))
