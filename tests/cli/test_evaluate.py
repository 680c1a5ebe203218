import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from driftline import DriftlineError, Model
from driftline.cli import app
from tests.streams import mixed_model, mixed_stream


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def notes_of(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stderr


def summary(*arguments):
    return json.loads(run("evaluate", *arguments, "--json"))


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def table(tmp_path):
    mixed_stream("classification").write_csv(tmp_path / "table.csv")
    return tmp_path / "table.csv"


def test_evaluate_gives_the_python_models_answers(table, tmp_path):
    out, saved = tmp_path / "p.jsonl", tmp_path / "m.model"
    options = "--nominal", "zone", "--set", "window=300", "--predictions", out, "--save", saved
    found = summary(table, "--learner", "oga", *options)
    model = mixed_model("classification", window=300)
    expected = model.learn(mixed_stream("classification"))
    written = lines(out.read_text())
    assert [each["prediction"] for each in written] == expected.values
    assert [each["reason"] for each in written] == expected.reasons
    assert [each["id"] for each in written] == [str(row) for row in range(1500)]
    assert (found["rows"], found["labels"]) == (1500, model.examples_learned)
    assert found["accuracy"] == model.quality.overall().accuracy
    assert Model.load(saved).snapshot() == model.snapshot()


def test_score_needs_no_labels_and_answers_as_the_saved_model_does(table, tmp_path):
    snapshot, saved, new = tmp_path / "s.json", tmp_path / "m.model", tmp_path / "new.jsonl"
    summary(table, "--snapshot", snapshot, "--save", saved)
    frame = mixed_stream("classification", seed=5).drop("y")
    frame.with_columns(id=pl.format("e{}", pl.row_index())).write_ndjson(new)
    scored, expected = lines(run("score", snapshot, new)), Model.load(saved).predict(frame)
    assert [each["prediction"] for each in scored] == expected.values
    assert [list(each["probabilities"].values()) for each in scored] == (
        expected.probabilities.tolist()
    )
    assert scored[7]["id"] == "e7"


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["a", "b"] * 30, "classification"),
        ([0, 1, 2] * 20, "classification"),
        ([0.0, 1.0, float("inf")] * 20, "classification"),
        (list(range(60)), "regression"),
        ([0.5, 1.5] * 30, "regression"),
    ],
)
def test_the_task_is_inferred_and_printed(labels, task, tmp_path):
    pl.DataFrame({"x": range(60), "y": labels}).write_csv(tmp_path / "t.csv")
    assert run("evaluate", tmp_path / "t.csv").startswith(f"{task} of 'y'")


def test_a_config_gives_features_target_and_learner(table, tmp_path):
    (tmp_path / "c.yaml").write_text(
        "name: shop\ninput: {topic: t}\ntarget: {name: colour}\n"
        "features: {size: numeric, y: nominal}\nlearner: {kind: oga, max_rules: 2}\n"
    )
    found = summary(table, "--config", tmp_path / "c.yaml", "--predictions", tmp_path / "p")
    assert (found["target"], found["features"], found["rules"]) == ("colour", 2, 2)
    last = lines((tmp_path / "p").read_text())[-1]
    assert (last["model"], last["id"]) == ("shop", "0-1499")


def test_ordinal_classes_ignored_columns_and_a_row_limit(tmp_path):
    mixed_stream("ordinal").with_row_index("id").write_parquet(tmp_path / "t.parquet")
    options = "--task", "ordinal", "--classes", "low, mid,high", "--ignore", "noise,zone"
    found = summary(tmp_path / "t.parquet", *options, "--rows", 700)
    assert (found["rows"], found["features"]) == (700, 2)
    assert list(found["classes"]) == ["low", "mid", "high"]
    assert 0 < found["mae"] < 0.3


@pytest.mark.parametrize("classes", [["1.1", "1.10"], ["1", "-"]])
@pytest.mark.parametrize("configured", [False, True])
def test_declared_classes_keep_their_spelling(classes, configured, tmp_path):
    pl.DataFrame({"x": range(60), "y": classes * 30}).write_csv(tmp_path / "t.csv")
    (tmp_path / "c.yaml").write_text(
        "name: m\ninput: {topic: t}\nfeatures: {x: numeric}\n"
        f"target: {{name: y, classes: {classes}}}\n"
    )
    options = ["--config", tmp_path / "c.yaml"] if configured else ["--classes", ",".join(classes)]
    found = summary(tmp_path / "t.csv", *options)["classes"]
    assert {name: each["labels"] for name, each in found.items()} == dict.fromkeys(classes, 30)


def test_ids_come_back_as_spelled(tmp_path):
    ids = [*map(str, range(100, 150)), "C17", "1.10", "1e3", "007"]
    table, out, snapshot = tmp_path / "t.csv", tmp_path / "p.jsonl", tmp_path / "s.json"
    pl.DataFrame({"id": ids, "x": 1, "y": "a"}).write_csv(table)
    summary(table, "--predictions", out, "--snapshot", snapshot)
    for written in (out.read_text(), run("score", snapshot, table)):
        assert [each["id"] for each in lines(written)] == ids


def test_an_identifier_and_an_empty_column_are_each_named_once(tmp_path, caplog):
    users = [f"u{row}" for row in range(2500)]
    pl.DataFrame({"user": users, "note": None, "x": 1, "y": "a"}).write_csv(tmp_path / "t.csv")
    summary(
        tmp_path / "t.csv", "--nominal", "user,note", "--learner", "oga", "--learner", "oga:seed=1"
    )
    warned = [(each.field, each.problem) for each in caplog.records if hasattr(each, "field")]
    assert warned == [("note", "never_present"), ("user", "identifier")]


def test_what_was_left_out_retyped_or_leaks_is_said_apart_from_the_summary(tmp_path):
    rows = range(300)
    times = [f"2024-03-{1 + row // 24:02}T{row % 24:02}:00:00Z" for row in rows]
    night = [row % 24 < 6 for row in rows]
    table = {"user": [f"u{row}" for row in rows], "at": times, "dark": night, "y": night}
    pl.DataFrame(table).write_csv(tmp_path / "t.csv")
    result = CliRunner().invoke(app, ["evaluate", str(tmp_path / "t.csv"), "--json"])
    assert json.loads(result.stdout)["features"] == 2
    for note in ("'user' (an identifier)", "'at' (timestamp", "'dark' gives 'y' away"):
        assert note in result.stderr


@pytest.mark.parametrize("option", ["--predictions", "--snapshot", "--curve"])
def test_a_full_disk_is_named(option, table, monkeypatch):
    def full(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(DriftlineError, match="Cannot write the results: No space left"):
        run("evaluate", table, option, table.with_name("out"))
    assert list(table.parent.iterdir()) == [table]


def test_numpy_scalars_are_the_labels_that_they_print_as():
    model = Model(["x"], "y")
    model.learn([[0]] * 4, [np.float64(1.5), 1.5, np.float32("nan"), np.float32(2)])
    model.learn([[0]] * 2, [np.True_, 1])
    assert model.classes == ["1.5", "2", "true"]
    assert Model(["x"], "y", classes=list(np.arange(2))).classes == ["0", "1"]


def test_users_text_reaches_the_terminal_as_text(tmp_path):
    frame = pl.DataFrame({"c": ["[bold]x", "\x1b[2J"] * 100, "y": ["[red]", "\x1b[1m"] * 100})
    frame.write_ndjson(tmp_path / "t.jsonl")
    printed = run("evaluate", tmp_path / "t.jsonl")
    assert "[red]" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", "yy"], "Did you mean 'y'"),
        (["--nominal", "zones"], "Did you mean 'zone'"),
        (["--set", "windows=9"], "Did you mean 'window'"),
        (["--set", "window"], "KEY=VALUE"),
        (["--set", "max_rules=0"], "max_rules"),
        (["--task", "regression"], "is not a number"),
        (["--task", "ordinal"], "declare the classes"),
        (["--target", "noise", "--task", "classification"], "more than 256 classes"),
        (["--ignore", "size,colour,noise,zone"], "no column to learn from"),
        (["--snapshot", "no/such/folder.json"], "Cannot write"),
    ],
)
def test_a_mistake_names_its_cause_and_writes_nothing(table, tmp_path, options, cause):
    with pytest.raises(DriftlineError, match=cause):
        run("evaluate", table, "--predictions", tmp_path / "p.jsonl", *options)
    assert list(tmp_path.iterdir()) == [table]


def test_an_output_never_replaces_the_source(table):
    with pytest.raises(DriftlineError, match="already an input"):
        run("evaluate", table, "--predictions", table)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"default_weights": [1]}, "weights"),
        ({"features": {"other": "numeric"}}, "cannot test unknown"),
        ({"rules_omitted": 3}, "lacks 3 rules"),
        ({"format_version": 99}, "format_version"),
    ],
)
def test_score_refuses_a_snapshot_that_cannot_give_the_models_answers(table, change, cause):
    path = table.with_name("s.json")
    summary(table, "--snapshot", path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(DriftlineError, match=cause):
        run("score", path, table)


def test_a_users_mistake_exits_with_2_and_no_traceback():
    command = [sys.executable, "-m", "driftline", "evaluate", "absent.csv"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert finished.stderr.startswith("Error: ")
    assert finished.stderr.count("\n") == 1


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "driftline", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "polars", "pydantic", "confluent_kafka"}


@pytest.mark.parametrize("learner", ["oga", "l2gp", "ensemble"])
def test_late_labels_do_not_fool_a_learner_into_repeating_the_previous_one(learner, tmp_path):
    rng = np.random.default_rng(0)
    labels = np.repeat(rng.integers(0, 2, 400), 50)
    frame = pl.DataFrame({"x": labels + rng.normal(0, 0.7, len(labels)), "y": labels})
    frame.write_csv(tmp_path / "runs.csv")
    prompt, late = (
        summary(tmp_path / "runs.csv", "--learner", learner, *delay)
        for delay in ([], ["--label-delay", 500])
    )
    assert prompt["accuracy"] > 0.9
    assert late["accuracy"] > 0.68  # x alone can give 0.76
    assert late["calibration_error"] < 0.08
