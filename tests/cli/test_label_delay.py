import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from driftline import LateLabels
from driftline.cli import app
from driftline.errors import ConfigError
from driftline.evaluation import records
from tests.cli.test_evaluate import lines, run, summary
from tests.streams import mixed_model, mixed_stream


@pytest.mark.parametrize("delay", [0, 70, 5000])
def test_each_label_is_learned_that_many_rows_after_its_event(tmp_path, monkeypatch, delay):
    monkeypatch.setattr(records, "ROWS_AT_ONCE", 50)
    frame = mixed_stream("classification", rows=600)
    frame.write_csv(table := tmp_path / "table.csv")
    out, curve = tmp_path / "p.jsonl", tmp_path / "curve.csv"
    options = "--nominal", "zone", "--predictions", out, "--curve", curve
    found = summary(table, "--label-delay", delay, *options)

    late, expected = LateLabels(mixed_model("classification")), []
    for row in range(len(frame) + min(delay, len(frame))):
        if row < len(frame):
            expected += late.predict(frame[row], [row]).values
        if (due := row - min(delay, len(frame))) >= 0 and frame["y"][due] is not None:
            late.learn([due], [frame["y"][due]])
    assert [message["prediction"] for message in lines(out.read_text())] == expected
    assert found["labels"] == found["join"]["labels"]["joined"] == frame["y"].count()
    assert found["accuracy"] == pytest.approx(
        (pl.Series(expected) == frame["y"]).sum() / found["labels"]
    )


def test_no_delay_equals_plain_test_then_train():
    plain, late = summary("sea", "--rows", 3000), summary("sea", "--rows", 3000, "--label-delay", 0)
    for score in ("accuracy", "majority_accuracy", "last_label_accuracy", "rules"):
        assert late[score] == plain[score]
    assert "50 rows after" in run("evaluate", "sea", "--rows", 300, "--label-delay", 50)


def test_ids_that_repeat_are_reported(tmp_path):
    rows = np.arange(100)
    pl.DataFrame({"id": rows // 2, "x": rows, "y": rows % 2}).write_csv(tmp_path / "a.csv")
    result = CliRunner().invoke(app, ["evaluate", str(tmp_path / "a.csv"), "--label-delay", "9"])
    assert "50 row(s) had the id of an earlier row" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate sea --label-delay 5 --folds 3", "neither --folds"),
        ("produce sea --topic t --label-delay 5", "need --labels-topic"),
        ("produce sea --topic t --labels-topic t", "topic of their own"),
        ("produce sea --topic t --labels-topic l --target nope", "no column 'nope'"),
    ],
)
def test_options_that_do_not_go_together_are_named(arguments, message):
    assert message in str(CliRunner().invoke(app, arguments.split()).exception)


def test_a_config_with_late_labels_is_not_backtested_as_if_they_came_at_once(tmp_path):
    (config := tmp_path / "c.yaml").write_text(
        "{name: m, input: {topic: t, id: id, time: time}, labels: {topic: l}, "
        "features: {amount: numeric}, target: {name: is_fraud}}"
    )
    arguments = "payments", "--rows", 300, "--config", config
    with pytest.raises(ConfigError, match="--label-delay 2d"):
        run("evaluate", *arguments)
    assert summary(*arguments, "--label-delay", "1h")["labels"] == 300
