"""The estimators, by the checks and in the tools of scikit-learn and River."""

import sys
from enum import Enum

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing
from sklearn.datasets import load_iris, make_friedman1
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import driftline
from driftline import (
    DriftlineError,
    Model,
    RiverClassifier,
    RiverRegressor,
    SklearnClassifier,
    SklearnRegressor,
)
from tests.streams import FEATURES, mixed_stream


@pytest.mark.parametrize("estimator", [SklearnClassifier, SklearnRegressor])
def test_scikit_learns_checks_pass(estimator, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips itself
    results = check_estimator(estimator(), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] != "passed"] == []


@pytest.mark.parametrize("estimator", [RiverClassifier, RiverRegressor])
def test_rivers_checks_pass(estimator):
    assert not estimator()._unit_test_skips()
    checks.check_estimator(estimator())


def test_cross_val_score_copes_with_a_table_that_is_sorted_by_class():
    assert cross_val_score(SklearnClassifier(), *load_iris(return_X_y=True)).mean() > 0.9


def test_a_search_reaches_the_learners_options():
    grid = {"options": [{"max_rules": 1}, {"max_rules": 32}]}
    search = GridSearchCV(SklearnRegressor(), grid, cv=2).fit(*make_friedman1(600, random_state=0))
    assert search.best_params_ == {"options": {"max_rules": 32}}
    assert search.best_score_ > 0.6


def test_progressive_val_score_is_the_models_own_score():
    rows = list(datasets.Phishing())
    score = evaluate.progressive_val_score(rows, RiverClassifier(), metrics.Accuracy())
    answers = Model(list(rows[0][0]), "y").learn(*zip(*rows, strict=True)).values
    hits = [answer == str(y).lower() for answer, (_, y) in zip(answers, rows, strict=True)]
    assert score.get() == pytest.approx(np.mean(hits[1:]))
    assert score.get() > 0.8


def test_the_regressor_runs_in_a_river_pipeline():
    model = preprocessing.StandardScaler() | RiverRegressor()
    assert evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE()).get() < 1


@pytest.mark.parametrize("pair", [(True, False), (10, 2), (1.0, 0.0), ("True", "01")], ids=str)
def test_scikit_learn_gets_its_labels_back(pair):
    rows, labels = [[0], [1]] * 50, np.array(pair * 50)
    model = SklearnClassifier().fit(rows, labels)
    assert model.predict(rows).dtype == labels.dtype
    assert (model.predict(rows) == labels).all()
    assert (model.classes_[model.predict_proba(rows).argmax(axis=1)] == labels).all()


@pytest.mark.parametrize("pair", [(True, False), (10, "2"), (0.5, (1, 2)), Enum("E", "A B")])
def test_river_gets_its_labels_back(pair):
    model, labels = RiverClassifier(), list(pair)
    for row in range(200):
        model.learn_one({0: row % 2}, labels[row % 2])
    assert all(model.predict_one({0: at}) is label for at, label in enumerate(labels))
    assert list(model.predict_proba_one({0: 0})) == labels


@pytest.mark.parametrize("labels", [["1", "1.0"], ["yes", "Yes"], ["0", "no"]])
def test_labels_that_would_be_one_class_are_refused(labels):
    with pytest.raises(DriftlineError, match="one class"):
        SklearnClassifier().fit([[0], [1]], labels)


@pytest.mark.parametrize(
    ("labels", "declared"),
    [
        (["no", "1", "2"], None),
        (["No", "yes"], None),
        ([True, False], [0, 1]),
        (["0", "no", "1"], ["0", "no", "1"]),
    ],
)
def test_labels_come_back_however_the_model_spells_a_flag(labels, declared):
    rows, options = [[at] for at in range(len(labels))], {"classes": declared}
    table = SklearnClassifier(options=options).partial_fit(rows * 100, labels * 100)
    assert table.predict(rows).tolist() == labels
    stream = RiverClassifier(options=options)
    for row, label in zip(rows * 100, labels * 100, strict=True):
        stream.learn_one({"x": row[0]}, label)
    assert [stream.predict_one({"x": row[0]}) for row in rows] == labels
    assert stream.predict_proba_one({"x": 0}).keys() == set(labels)


def test_a_declared_class_has_a_probability_before_its_first_label():
    options = {"task": "ordinal", "classes": [1, 2, 3]}
    table = SklearnClassifier(options=options).partial_fit([[0], [1]], [1, 3])
    assert table.classes_.tolist() == [1, 2, 3]
    assert table.predict_proba([[0]]).sum() == pytest.approx(1)
    stream = RiverClassifier(options=options)
    stream.learn_one({"x": 0}, 3)
    assert list(stream.predict_proba_one({"x": 0})) == [1, 2, 3]
    with pytest.raises(DriftlineError, match="not among the declared"):
        stream.learn_one({"x": 0}, 4)


def test_partial_fit_learns_a_frame_as_a_model_does_and_meets_classes_as_they_come():
    frame = mixed_stream("classification").drop_nulls("y").to_pandas().convert_dtypes()
    rows, labels = frame.drop(columns="y").astype({"colour": "category"}), frame["y"]
    estimator, model = SklearnClassifier(features={"zone": "nominal"}), Model(FEATURES, "target")
    assert list(estimator.partial_fit(rows[:500], labels[:500]).classes_) == ["big", "small"]
    assert list(estimator.partial_fit(rows[500:], labels[500:]).classes_) == ["big", "odd", "small"]
    model.learn(rows, labels)
    assert estimator.model_.schema.features == FEATURES
    assert list(estimator.predict(rows)) == model.predict(rows).values


def test_a_time_column_gives_entities_their_history():
    cards = np.random.default_rng(0).integers(2, size=400)
    rows = pd.DataFrame({"at": pd.date_range("2026", periods=400, freq="min"), "card": cards})
    estimator = SklearnClassifier(features={"card": "entity"}, options={"time": "at"})
    assert estimator.fit(rows, cards).score(rows[-20:], cards[-20:]) == 1


def test_river_learns_a_feature_that_comes_late():
    model = RiverClassifier()
    for row in range(600):
        model.learn_one({"noise": row % 7, "late": "ab"[row % 2] if row > 100 else None}, row % 2)
    assert model.model.schema.features == {"noise": "numeric", "late": "nominal"}
    assert model.model.examples_learned == 600
    assert [model.predict_one({"noise": 1, "late": late}) for late in "ab"] == [0, 1]


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "river", None)
    with pytest.raises(ImportError, match=r"driftline\[river\]"):
        _ = driftline.RiverClassifier
