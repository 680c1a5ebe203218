import csv
import json
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError, Model
from driftline.evaluation.cross_validation import stratified_folds
from driftline.model.supervised import SupervisedModel
from tests.cli.test_evaluate import lines, run, summary
from tests.streams import mixed_model, mixed_stream


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mixed_stream("classification").write_csv("table.csv")


@pytest.fixture
def shown(monkeypatch):
    """For each model, the first feature of the rows it learned and of those it only answered."""
    seen, process = defaultdict(lambda: ([], [])), SupervisedModel._process

    def spying(model, batch, *others, **options):
        for row, label in zip(batch.values[0], batch.targets, strict=True):
            if model.schema.feature_names == ["row"]:
                seen[model][int(np.isnan(label))].append(int(row))
        return process(model, batch, *others, **options)

    monkeypatch.setattr(SupervisedModel, "_process", spying)
    pl.DataFrame({"row": range(200), "y": ["a", "a", "a", "b"] * 50}).write_csv("rows.csv")
    return seen


def read_curve(tmp_path):
    return list(csv.DictReader((tmp_path / "curve.csv").read_text().splitlines()))


def hit_rate(answers, labels):
    return np.mean([said == label for said, label in zip(answers, labels, strict=True) if label])


def test_the_curve_scores_each_stretch_and_changes_no_result(tmp_path):
    found = summary("table.csv", "--curve", "curve.csv", "--curve-rows", 400, "--predictions", "p")
    assert found["accuracy"] == summary("table.csv")["accuracy"]
    answers = [each["prediction"] for each in lines((tmp_path / "p").read_text())]
    labels, curve = mixed_stream("classification")["y"], read_curve(tmp_path)
    assert [point["rows"] for point in curve] == ["400", "800", "1200", "1500"]
    for start, point in zip(range(0, 1500, 400), curve, strict=True):
        rows = slice(start, start + 400)
        assert float(point["accuracy"]) == pytest.approx(hit_rate(answers[rows], labels[rows]))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_holdout_equals_learning_and_predicting_by_hand(task, tmp_path):
    frame, model, scores = mixed_stream(task), mixed_model(task), []
    frame.write_csv("t.csv")
    for start in (0, 500, 1000):
        model.learn(frame[start : start + 400])
        test = frame[start + 400 : start + 500].drop_nulls("y")
        answers, labels = np.array(model.predict(test).values), test["y"].to_numpy()
        scores.append(np.mean(abs(answers - labels) if task == "regression" else answers == labels))
    found = summary("t.csv", "--nominal", "zone", "--holdout", "400,100", "--curve", "curve.csv")
    name = "mae" if task == "regression" else "accuracy"
    assert [float(point[name]) for point in read_curve(tmp_path)] == pytest.approx(scores)
    assert np.isfinite(found["mean_mae" if task == "regression" else "majority_accuracy"])
    assert (found["blocks"], found["spread"][name]["mean"]) == (3, pytest.approx(np.mean(scores)))


def test_holdout_never_learns_a_test_row(shown):
    summary("rows.csv", "--holdout", "60,30")
    ((learned, answered),) = shown.values()
    assert answered == [*range(60, 90), *range(150, 180)]
    assert learned == [row for row in range(200) if row not in answered]


def test_a_class_that_only_test_rows_have_counts_as_missed():
    pl.DataFrame({"x": range(40), "y": ["a"] * 30 + ["new"] * 10}).write_csv("t.csv")
    found = summary("t.csv", "--holdout", "20,20", "--save", "m")
    assert (found["accuracy"], found["classes"]["new"]["recall"]) == (0.5, 0)
    assert Model.load("m").classes == ["a"]


def test_cross_validation_never_learns_a_test_row_and_tests_each_once(shown):
    found = summary("rows.csv", "--folds", 5, "--passes", 3)
    *folds, final = shown.values()
    assert (len(folds), found["labels"], found["passes"]) == (5, 200, [3] * 5)
    for learned, answered in folds:
        assert Counter(learned) == {row: 3 for row in range(200) if row not in answered}
        assert learned[:160] != sorted(learned[:160])
    assert sorted(row for _, answered in folds for row in answered) == list(range(200))
    assert (len(final[0]), final[1]) == (600, [])


def test_choosing_the_number_of_passes_looks_at_no_test_row(shown):
    summary("rows.csv", "--folds", 4)
    models = list(shown.values())
    assert len(models) == 2 * (4 + 1)
    for (learned, checked), (_, tested) in zip(models[:8:2], models[1:8:2], strict=True):
        assert len(tested) == 50
        assert {*learned, *checked} == set(range(200)) - set(tested)


def test_a_clean_concept_gets_repeated_passes():
    found = summary("agrawal:concept=2,noise=0", "--rows", 900, "--folds", 3)
    assert max(found["passes"]) > 1
    once = summary("agrawal:concept=2,noise=0", "--rows", 900, "--folds", 3, "--passes", 1)
    assert found["accuracy"] > once["accuracy"]


@pytest.mark.parametrize(
    ("rows", "chosen", "window"), [(300, [], 300), (40, [], 64), (300, ["window=2048"], 2048)]
)
def test_cross_validation_fits_the_window_to_the_table_unless_one_is_set(rows, chosen, window):
    settings = [word for each in ["max_rules=5", *chosen] for word in ("--set", each)]
    summary("agrawal", "--rows", rows, "--folds", 2, "--save", "m", *settings)
    assert Model.load("m").options.window == window


def test_cross_validation_fits_the_windows_of_an_ensembles_members():
    learner = "ensemble:l2gp.window=100"
    summary("agrawal", "--rows", 300, "--folds", 2, "--save", "m", "--learner", learner)
    options = Model.load("m").options
    assert (options.oga.window, options.l2gp.window) == (300, 100)


def test_folds_are_stratified_and_seeded():
    classes = np.random.default_rng(0).choice(3, 1003, p=[0.9, 0.09, 0.01]).astype(float)
    folds, same, other = (stratified_folds(classes, 7, np.random.default_rng(s)) for s in (1, 1, 2))
    assert (folds == same).all()
    assert (folds != other).any()
    for rows in (classes >= 0, classes == 0, classes == 1, classes == 2):
        assert np.ptp(np.bincount(folds[rows], minlength=7)) <= 1


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_cross_validation_writes_every_rows_answer_in_the_tables_order(task, tmp_path):
    frame = mixed_stream(task, rows=500).with_columns(id=pl.format("e{}", pl.row_index()))
    frame.write_csv("t.csv")
    found = summary("t.csv", "--folds", 3, "--predictions", "p")
    written = pl.read_ndjson(tmp_path / "p")
    assert written["id"].equals(frame["id"])
    if task == "regression":
        assert found["mae"] == pytest.approx((written["prediction"] - frame["y"]).abs().mean())
    else:
        assert found["accuracy"] == pytest.approx(hit_rate(written["prediction"], frame["y"]))
    assert set(found["spread"]["rules"]) == {"mean", "std", "min", "max"}


def test_repeated_learners_give_one_object_one_table_and_one_curve(tmp_path):
    learners = "--learner", "oga", "--learner", "oga:max_rules=1", "--set", "window=300"
    both = summary("table.csv", *learners, "--curve", "curve.csv")["learners"]
    assert [each["learner"] for each in both] == ["oga", "oga:max_rules=1"]
    assert both[0]["accuracy"] == summary("table.csv", "--set", "window=300")["accuracy"]
    assert both[1]["rules"] == 1
    assert {point["learner"] for point in read_curve(tmp_path)} == {"oga", "oga:max_rules=1"}
    printed = run("evaluate", "table.csv", *learners)
    assert all(f"{each['accuracy']:.1%}" in printed for each in both)
    assert "always-majority" in printed


@pytest.mark.parametrize("protocol", [["--folds", 3], ["--holdout", "1400,100"]])
def test_the_report_shows_the_spread(protocol):
    found = json.loads(run("evaluate", "table.csv", *protocol, "--json"))
    assert f"{found['spread']['accuracy']['max']:.1%}" in run("evaluate", "table.csv", *protocol)


@pytest.mark.parametrize("source", ["stagger", "friedman"])
def test_the_plot_names_learners_baselines_and_drifts(source, tmp_path):
    summary(f"{source}:drift_every=2000", "--rows", 4000, "--plot", "curve.svg")
    drawing = (tmp_path / "curve.svg").read_text()
    assert all(label in drawing for label in ("oga", "same as last", "true drift", "fall reported"))


def test_drift_events_are_written_and_counted(tmp_path):
    found = summary("stagger:drift_every=5000", "--rows", 9000, "--events", "e.jsonl")
    events = lines((tmp_path / "e.jsonl").read_text())
    assert [event["kind"] for event in events] == ["fell", "recovered"]
    assert found["drift_episodes"] == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--holdout", "100"], "TRAIN,TEST"),
        (["--holdout", "0,5"], "train_rows"),
        (["--holdout", "1500,5", "--curve", "c.csv"], "before the first test block"),
        (["--folds", "1490"], "too few for 1490 folds"),
        (["--folds", "3", "--plot", "c.png"], "leave out"),
        (["--folds", "3", "--events", "e"], "no drift"),
        (["--passes", "3"], "need --folds"),
        (["--curve-rows", "3"], "goes with --curve"),
        (["--plot", "c.bmp"], "ends in .png"),
        (["--curve", "table.csv"], "already an input"),
        (["--curve", "c", "--save", "c"], "already an input or output"),
        (["--learner", "oga", "--learner", "oga"], "twice"),
        (["--learner", "oga:windo=70"], "Did you mean 'window'"),
        (["--learner", "oga", "--learner", "oga:seed=1", "--save", "m"], "single --learner"),
    ],
)
def test_a_mistake_names_its_cause_and_writes_nothing(options, cause, tmp_path):
    with pytest.raises(DriftlineError, match=cause):
        run("evaluate", "table.csv", *options)
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_an_output_never_replaces_a_file_inside_a_mixture():
    with pytest.raises(DriftlineError, match="already an input"):
        run("evaluate", "table.csv+drift:at=9+table.csv", "--predictions", "table.csv")
