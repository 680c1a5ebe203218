"""Strays far down a file, and files that cannot be run."""

import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError
from driftline.sources.io import lines as files
from tests.cli.test_evaluate import lines, run, summary

ROWS, FAR = 12_000, 11_900


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 2**16)


def written(columns, path):
    frame = pl.DataFrame(columns)
    (frame.write_csv if path.suffix == ".csv" else frame.write_ndjson)(path)
    return path


def table(**far_cells):
    amounts = np.random.default_rng(0).random(ROWS).round(3).tolist()
    columns = {
        "amount": list(map(str, amounts)),
        "at": [f"2024-03-{1 + row % 28:02}T{row % 24:02}:00:00Z" for row in range(ROWS)],
        "member": [str(row % 3 == 0).lower() for row in range(ROWS)],
        "y": [str(int(amount > 0.5)) for amount in amounts],
    }
    for name, cell in far_cells.items():
        columns[name][FAR] = cell
    return columns


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_stray_word_in_a_column_of_any_type_is_missing_and_counted(learner, ending, tmp_path):
    def outcome(cell):
        source = written(table(amount=cell, at=cell, member=cell), tmp_path / f"t.{ending}")
        found = summary(source, "--learner", learner, "--predictions", tmp_path / "p")
        return found["unreadable_cells"], (tmp_path / "p").read_text()

    (counted, answers), (_, expected) = outcome("soon"), outcome(None)
    assert counted == {"amount": 1, "at": 1, "member": 1}
    assert answers == expected


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_word_after_numbered_classes_is_a_class_and_a_mark_is_not(ending, tmp_path):
    columns = table(y="other")
    columns["y"][FAR + 1 : FAR + 3] = "-", "1.0"
    found = summary(written(columns, tmp_path / f"t.{ending}"))
    assert (set(found["classes"]), found["unreadable_cells"]) == ({"0", "1", "other"}, {"y": 1})


def test_score_passes_over_a_stray_basket(tmp_path, caplog):
    baskets = ["['a', 'b']", "['c']", "['a']"] * (ROWS // 3)  # as pandas saves lists
    source, rules = tmp_path / "t.csv", tmp_path / "rules.json"
    written({"id": range(ROWS), "items": baskets}, source)
    run("evaluate", source, "--learner", "armga", "--snapshot", rules)
    baskets[FAR : FAR + 2] = '["b", {}]', '["b"]'
    found = lines(run("score", rules, written({"id": range(ROWS), "items": baskets}, source)))
    assert [each["prediction"] for each in found[FAR : FAR + 2]] == [[], ["a"]]
    assert f"row {FAR} (counting from 0): an object is not a category" in caplog.text


def test_a_misspelt_class_is_no_stray(tmp_path):
    with pytest.raises(DriftlineError, match="'1'"):
        run("evaluate", written(table(), tmp_path / "t.csv"), "--classes", "0,l")


@pytest.mark.parametrize("kind", ["numeric", "nominal"])
def test_features_of_one_kind_are_enough(learner, kind, tmp_path):
    codes = np.random.default_rng(0).choice([-2, 40, 900], (2, 2000))
    source = written({"a": codes[0], "b": codes[1], "y": codes[0] == 40}, tmp_path / "t.csv")
    found = summary(source, "--learner", learner, f"--{kind}", "a,b")
    assert found["hit_rate"] > 0.3 if learner == "armga" else found["accuracy"] > 0.97


def test_one_class_alone_leaves_out_what_is_undefined(learner, tmp_path):
    source = written({"x": np.linspace(0, 1, 300), "y": "a"}, tmp_path / "t.csv")
    found = summary(source, "--learner", learner, "--predictions", tmp_path / "p")
    assert "kappa" not in found
    last = lines((tmp_path / "p").read_text())[-1]
    assert last["probabilities"] == (None if learner == "armga" else {"a": 1})
