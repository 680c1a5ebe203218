"""Association rules from the command line."""

import csv
import json

import polars as pl
import pytest
from typer.testing import CliRunner

from driftline import DriftlineError
from driftline.cli import app
from driftline.sources.open import open_source
from tests.cli.test_evaluate import lines, run, summary

BASKETS = [["milk", "rye bread"], ["tea", "jam, plum"], ["tea"], ["salt", "7"]] * 30


def write(path, **dialect):
    with path.open("w", newline="") as file:
        csv.writer(file, **dialect).writerows(BASKETS)
    return path


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_basket_files_read_alike_however_they_were_saved(tmp_path, delimiter, quoting):
    path = write(tmp_path / "a.BASKET", delimiter=delimiter, quoting=quoting)
    padded = path.read_text().replace("\n", f"{delimiter} \n\n{delimiter}\n")
    path.write_text(padded, encoding="utf-8-sig")
    assert pl.concat(open_source(str(path)).frames())["items"].to_list() == BASKETS


def test_baskets_json_lists_and_parquet_lists_give_the_same_answers(tmp_path):
    frame = pl.DataFrame({"items": BASKETS})
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_parquet(tmp_path / "a.parquet")
    answers = set()
    for path in write(tmp_path / "a.basket"), tmp_path / "a.jsonl", tmp_path / "a.parquet":
        scores = summary(path, "--learner", "armga", "--predictions", tmp_path / "out")
        answers.add((tmp_path / "out").read_text())
        assert scores["hit_rate"] > 0.6
    assert len(answers) == 1


def test_a_snapshot_scores_and_a_curve_shows_the_drift(tmp_path):
    rules, curve, plot = (tmp_path / name for name in ("rules.json", "curve.csv", "curve.png"))
    outputs = "--snapshot", rules, "--curve", curve, "--plot", plot, "--curve-rows", 250
    report = run("evaluate", "baskets:drift_every=5000", "--rows", 9000, *outputs)
    assert "hit rate" in report
    assert " => " in report
    rates = pl.read_csv(curve)["hit_rate"]
    assert rates[20] < rates[19] / 2 < rates[-1] / 1.5
    known = {rule["text"] for rule in json.loads(rules.read_text())["rules"]}
    reasons = {each["reason"] for each in lines(run("score", rules, "baskets", "--rows", 500))}
    assert {None} < reasons <= known | {None}


def test_a_table_is_mined_with_its_numbers_cut_into_intervals():
    assert "{commission <= 0}" in run("evaluate", "agrawal", "--rows", 3000, "--learner", "armga")


def test_init_writes_a_config_with_no_target(tmp_path):
    path = write(tmp_path / "shop.basket")
    (config := tmp_path / "shop.yaml").write_text(run("init", path))
    assert summary(path, "--config", config)["task"] == "association"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--target items", "armga has no target"),
        ("--folds 3", "need labels"),
        ("--holdout 50,50", "need labels"),
        ("--label-delay 5", "need labels"),
        ("--learner oga", "--learner armga"),
    ],
)
def test_options_that_need_labels_are_refused(arguments, cause):
    words = ["evaluate", "baskets", "--rows", "200", *arguments.split()]
    with pytest.raises(DriftlineError, match=cause):
        CliRunner().invoke(app, words, catch_exceptions=False)
