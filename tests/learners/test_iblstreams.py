"""What IBLStreams does beyond the contract."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError, Model
from driftline.learners.options import IblStreamsOptions, OgaOptions
from tests.cli.test_evaluate import run, summary
from tests.streams import answers_with_late_labels, hit_rate, messages, mixed_model, mixed_stream

MANUAL = Path(__file__).parents[2] / "benchmarks" / "results" / "README.md"


def new_model(features, **options):
    return Model([f"x{n:03}" for n in range(features)], "y", learner="iblstreams", **options)


def rings(rows):
    return (np.hypot(*(rows[:, :2] - 0.5).T) * 8).astype(int) % 2


@pytest.mark.parametrize("example", range(4))
def test_the_documented_examples_reach_the_authors_results(example):
    """Those are the means over the blocks in one run of the authors' own program."""
    section = MANUAL.read_text().partition("## The authors' four examples")[2]
    command = re.findall(r"^driftline .*", section.replace("\\\n", ""), re.MULTILINE)[example]
    _, _, *arguments = shlex.split(command)
    scores = summary(*arguments)
    assert scores["blocks"] == 20
    if example < 2:
        assert scores["accuracy"] >= (0.9717, 0.9676)[example]
        return
    with_defaults = summary(*arguments[:-1], "iblstreams")
    references = {"rmse": (0.0350, 0.0251)[example - 2], "mae": (0.0266, 0.0135)[example - 2]}
    for name, reference in references.items():
        assert with_defaults["spread"][name]["mean"] < scores["spread"][name]["mean"] <= reference


@pytest.mark.parametrize(
    "shape", [lambda xy: np.hypot(*xy.T) < 0.4, lambda xy: xy.prod(axis=1) > 0], ids=["disc", "xor"]
)
def test_noise_columns_lose_their_weight_and_do_no_harm(shape):
    rows = np.random.default_rng(0).random((8000, 40))
    labels, model = 1 * shape(rows[:, :2] - 0.5), new_model(40)
    clean = hit_rate(new_model(2).learn(rows[:, :2], labels), labels, last=2000)
    assert hit_rate(model.learn(rows, labels), labels, last=2000) > clean - 0.02
    assert hit_rate(new_model(40, relevance=False).learn(rows, labels), labels, last=2000) < 0.85
    weights = model.snapshot().case_base.feature_weights
    assert weights["x000"] + weights["x001"] > 0.95


def test_scales_follow_a_feature_whose_unit_changes_and_a_clock():
    rows = np.random.default_rng(1).random((9000, 3))
    labels = rings(rows)
    rows[3000:, 0] *= 1e6
    rows[:, 2] = 1.7e12 + np.arange(9000)
    assert hit_rate(new_model(3, max_cases=2000).learn(rows, labels), labels, last=1000) > 0.9


def test_categories_with_like_labels_are_near():
    rng = np.random.default_rng(2)
    shops, x = rng.integers(0, 60, 2500), rng.random(2500)
    labels = np.where(shops % 2, 5 + np.sin(20 * x), np.cos(20 * x))
    model = Model({"shop": "nominal", "x": "numeric"}, "y", task="regression", learner="iblstreams")
    answers = model.learn(np.c_[shops, x], labels)
    assert np.median(np.abs(answers.raw - labels)[-500:]) < 0.05


def test_a_concept_that_returns_is_remembered():
    rows = np.random.default_rng(3).random((12_600, 4))
    labels = rings(rows)
    labels[6000:12_000] = rings(rows[6000:12_000, 2:])
    hits = new_model(4).learn(rows, labels).values == labels.astype(str)
    assert hits[6200:6600].mean() < 0.8  # a new concept takes time
    assert hits[12_200:].mean() > 0.88


def test_editing_removes_contradicted_cases_where_the_concept_changed():
    rows = np.random.default_rng(4).random((4000, 2))
    labels = rows[:, 0] > 0.5
    labels[2000:] |= rows[2000:, 1] > 0.85
    corner, recalls = np.random.default_rng(5).uniform([0, 0.87], [0.48, 1], (300, 2)), []
    for initial_width in (100, 10_000):
        model = new_model(2, relevance=False, initial_width=initial_width)
        model.learn(rows, labels)
        recalls.append(model.predict(corner).probabilities[:, model.classes.index("true")].mean())
    assert model.rule_count == 4000
    assert recalls[0] > recalls[1] + 0.08


@pytest.mark.parametrize("adaptation", ["k", "sigma"])
def test_noise_widens_the_neighbourhood_unless_adaptation_is_off(adaptation):
    rng = np.random.default_rng(5)
    rows = rng.random((6000, 2))
    labels = rows[:, 0] + rng.normal(0, 1, 6000)
    options = {"task": "regression", "prediction": "weighted_mean", "sigma": 0.01, "max_k": 12}
    options |= {"k": 5, "weighting": "equal"} if adaptation == "k" else {}
    found = {}
    for chosen in (adaptation, "none"):
        model = new_model(2, adaptation=chosen, **options)
        model.learn(rows, labels)
        found[chosen] = getattr(model.snapshot().case_base, adaptation)
    assert found["none"] == pytest.approx(options[adaptation])
    assert 1.5 * found["none"] < found[adaptation] <= 12


def test_probabilities_are_calibrated_and_never_zero():
    rng = np.random.default_rng(6)
    rows = rng.random((12_000, 3))
    chance = rows[:, 0] ** 2
    answers = new_model(3, classes=[0, 1, 2]).learn(rows, 1 * (rng.random(12_000) < chance))
    assert answers.probabilities[1:].min() > 0
    assert np.abs(answers.probabilities[:, 1] - chance)[6000:].mean() < 0.06


@pytest.mark.parametrize("task", ["ordinal", "regression"])
def test_the_manuals_options_depend_on_neither_batches_nor_saving(task):
    frame, options = mixed_stream(task), {"weighting": "linear", "k": "auto", "max_cases": 200}
    whole, model = (mixed_model(task, "iblstreams", **options) for _ in range(2))
    answers = []
    for piece in frame.iter_slices(77):
        model = Model.from_bytes(model.to_bytes())
        answers += messages(model.learn(piece))
    assert answers == messages(whole.learn(frame))


@pytest.mark.parametrize(
    "options",
    [
        {"max_cases": 700},
        {"max_cases": 20_000},
        {"k": 200, "sigma": 0.02},
        {"weighting": "inverse_distance", "relevance": False, "max_k": 7},
    ],
)
def test_retuning_keeps_the_model(options):
    rows = np.random.default_rng(7).random((6000, 2))
    labels, model, options = rings(rows), new_model(2), IblStreamsOptions(**options)
    model.learn(rows[:3000], labels[:3000])
    retuned = Model.from_bytes(model.to_bytes(), options)
    assert retuned.snapshot().case_base.k == options.k_range(2)[1]
    assert hit_rate(retuned.predict(rows[3000:]), labels, last=3000) > 0.88
    retuned.learn(rows[3000:], labels[3000:])
    assert 0.8 * min(6000, options.max_cases) < retuned.rule_count <= options.max_cases


def test_a_model_of_another_kind_is_refused_by_name():
    with pytest.raises(DriftlineError, match=r"learner\.kind was iblstreams and is now oga"):
        Model.from_bytes(new_model(1).to_bytes(), OgaOptions())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window": 9}, "Model: window: unknown key"),
        ({"max_cases": 3}, "Model: max_cases: "),
        ({"k": 0}, "Model: k: must be auto or a whole number from 1 to 1024$"),
        ({"sigma": "wide"}, "Model: sigma: must be auto or a number"),
        ({"min_k": 9, "max_k": 8}, "min_k is above max_k"),
        ({"adaptation": "sigma", "weighting": "equal"}, "needs weighting: gaussian"),
        ({"prediction": "local_linear"}, "is for the task regression"),
        ({"max_cases": 1_000_000}, "With 100 features, max_cases can be at most 500,000"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(DriftlineError, match=cause):
        new_model(100, **options)


def test_an_unknown_learner_gets_a_suggestion():
    with pytest.raises(DriftlineError, match="Did you mean 'iblstreams'"):
        Model(["x"], "y", learner="iblstream")


def test_the_snapshot_is_a_summary_that_names_nobody_and_cannot_score(tmp_path):
    rng = np.random.default_rng(8)
    plan, users = rng.choice(["[bold]", "a, b"], 400), [f"user-{n}" for n in range(400)]
    labels = np.where(plan == "[bold]", "yes", "no")
    table, saved = tmp_path / "t.csv", tmp_path / "s.json"
    pl.DataFrame({"plan": plan, "user": users, "y": labels}).write_csv(table)
    shown = run("evaluate", table, "--learner", "iblstreams", "--snapshot", saved)
    assert "plan is [bold]" in shown
    assert "cases, k 50" in shown
    assert "user-" not in saved.read_text()
    typical = json.loads(saved.read_text())["rules"]
    assert {(t["values"]["plan"], t["prediction"]) for t in typical} == {
        ("[bold]", "yes"),
        ("a, b", "no"),
    }
    assert sum(each["support"] for each in typical) == pytest.approx(1)
    with pytest.raises(DriftlineError, match="only summarises the cases"):
        run("score", saved, table)


def test_with_late_labels_the_cases_reach_over_many_delays():
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    frame = pl.DataFrame({"x": rng.random(20_000), "row": rows})
    labels = (rng.random(20_000) < frame["x"].to_numpy()).astype(int)
    model = Model(frame.columns, "y", learner="iblstreams", max_cases=1000)
    answers_with_late_labels(model, frame, labels, 300)
    kept = model.pipeline.model._learner.state()["rows"]
    assert np.ptp(kept, axis=0).max() > 20 * 300
