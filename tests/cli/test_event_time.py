import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from driftline import DriftlineError
from driftline.cli import app
from driftline.decoding.timestamps import read_event_times
from driftline.evaluation import records
from driftline.sources.formats import parquet
from tests.cli.test_evaluate import lines, run, summary

DAY = 86_400


def timed_table(folder, times):
    rows = np.arange(len(times))
    pl.DataFrame({"x": rows % 5, "y": rows % 2, "at": times}).write_parquet(folder / "t.parquet")
    return folder / "t.parquet"


@pytest.mark.parametrize("delay", [1, 2, 30, 10_000])
def test_a_label_comes_after_every_row_up_to_its_time(tmp_path, monkeypatch, delay):
    monkeypatch.setattr(records, "ROWS_AT_ONCE", 7)
    times = 1_700_000_000 + np.random.default_rng(0).choice([0, 0, 1, 9], 300).cumsum()
    options = "--time", "AT", "--label-delay", f"{delay}s", "--predictions", tmp_path / "p.jsonl"
    found = summary(timed_table(tmp_path, times), *options)
    learned = [each["examples_learned"] for each in lines((tmp_path / "p.jsonl").read_text())]
    assert learned == [np.count_nonzero(times + delay < time) for time in times]
    assert (found["target"], found["labels"], found["label_delay"]) == ("y", 300, f"{delay}s")


def test_a_bare_delay_stays_in_rows(tmp_path):
    options = "--time", "at", "--label-delay", 3, "--predictions", tmp_path / "p.jsonl"
    run("evaluate", timed_table(tmp_path, [1_700_000_000] * 20), *options)
    learned = [each["examples_learned"] for each in lines((tmp_path / "p.jsonl").read_text())]
    assert learned == [max(0, row - 3) for row in range(20)]


@pytest.mark.parametrize(("ignored", "kind"), [("", "timestamp"), ("at", None)])
def test_the_time_column_is_a_timestamp_feature_unless_ignored(tmp_path, ignored, kind):
    options = "--time", "at", "--ignore", ignored, "--snapshot", tmp_path / "s.json"
    run("evaluate", timed_table(tmp_path, range(0, 5000, 50)), *options)
    assert json.loads((tmp_path / "s.json").read_text())["features"].get("at") == kind


def test_every_spelling_of_a_time_keeps_its_milliseconds():
    numbers = [1_700_000_000.123, 1_700_000_000_123, 1_700_000_000_123_456, None]
    others = ["2023-11-14T23:13:20.123456+01:00", "1700000000123", 1_700_000_000_123_456_789]
    for values in (numbers, others + numbers):
        times, errors = read_event_times(values)
        assert (times.tolist(), errors) == ([1_700_000_000_123] * (len(values) - 1) + [-1], {})


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([9 * DAY] * 64 + [8 * DAY], r"not in time order: by 'at', row 64 .* is 1 day, 0:00:00"),
        (["2024-01-01"] * 70 + ["soon"], r"'at', row 70 .*'soon' is not an ISO 8601"),
        (["1969-12-31"], "is before 1970"),
        (pl.Series([None] * 5, dtype=pl.Int64), "'at' is empty"),
    ],
)
def test_unusable_times_are_refused(tmp_path, monkeypatch, times, message):
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 16 * 32)
    with pytest.raises(DriftlineError, match=message):
        run("evaluate", timed_table(tmp_path, times), "--time", "at", "--target", "y")


def test_rows_a_little_behind_are_warned_of(tmp_path, caplog):
    assert summary(timed_table(tmp_path, [DAY, DAY - 3600] * 9), "--time", "at")["rows"] == 18
    assert "not in time order: by 'at', row 1 " in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate payments --label-delay 7d", "needs --time"),
        ("evaluate payments --time time --label-delay 7w", "ms, s, m, h or d"),
        ("evaluate payments --time time --folds 3", "no use for --time"),
        ("evaluate payments --time tiem", "no column 'tiem'"),
        ("produce payments --topic t --time time --loop", "turn time back"),
        ("produce payments --topic t --labels-topic l --time time --label-delay 9", "needs a unit"),
    ],
)
def test_options_that_do_not_go_together_are_named(arguments, message):
    assert message in str(CliRunner().invoke(app, arguments.split()).exception)
