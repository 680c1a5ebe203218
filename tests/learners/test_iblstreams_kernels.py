"""IBLStreams' search and answers, against plain numpy."""

import numpy as np
import pytest

from driftline import Model
from driftline.learners.iblstreams.case_base.space import UNIT
from tests.learners import naive

WEIGHTS = {
    "equal": lambda d, sigma: np.ones(len(d)),
    "inverse_distance": lambda d, sigma: 1 / d,
    "linear": lambda d, sigma: 0.001 + 0.999 * (d.max() - d) / d.max(),
    "gaussian": lambda d, sigma: np.exp(-(d**2) / (2 * sigma**2)),
    "exponential": lambda d, sigma: np.exp(-d / (2 * sigma**2)),
}
PLAIN = {"learner": "iblstreams", "relevance": False, "adaptation": "none", "initial_width": 10**6}


def all_distances(engine):
    """Squared, from the last event to every case, by the scores and weights alone."""
    size, layout = engine.cases.totals[0]["size"], engine.axes.counts[0]
    columns, stride = layout["columns"], layout["stride"]
    table = engine.axes.scores[: len(engine.cases.slots) * stride].reshape(-1, stride)
    scores = table[engine.cases.slots[: size + 1], :columns].astype(float)
    apart = (scores[:-1] - scores[-1]) ** 2
    apart[:, layout["measured"] :] = apart[:, layout["measured"] :] > 0
    ages = engine.tuning.age_weights @ engine.space.age_curves[:, size - 1 :: -1]
    return apart @ engine.tuning.weights[:columns] + ages


@pytest.mark.parametrize("relevance", [True, False])
@pytest.mark.parametrize("size", [3, 31, 64, 130, 1111])
@pytest.mark.parametrize(("numeric", "nominal", "levels"), [(5, 2, 1000), (1, 0, 7), (0, 5, 3)])
def test_the_search_finds_exactly_the_nearest(relevance, size, numeric, nominal, levels):
    rng = np.random.default_rng(size)
    features = {f"x{n}": "numeric" if n < numeric else "nominal" for n in range(numeric + nominal)}
    rows = rng.integers(0, levels, (size + 20, len(features))).astype(float)
    rows[:, numeric:] %= 4
    rows[rng.random(rows.shape) < 0.03] = np.nan
    model = Model(features, "y", learner="iblstreams", relevance=relevance)
    model.learn(rows[:size], rng.integers(0, 3, size))
    engine = model.pipeline.model._learner._engine
    for row in rows[size:]:
        model.predict(row[None])
        measured = engine.search.measured[: model.rule_count]
        assert np.sqrt(measured) / UNIT == pytest.approx(all_distances(engine) ** 0.5, abs=2e-3)
        count = max(min(50, len(measured)), np.sum(measured == 0))
        newest_first = np.lexsort((-np.arange(len(measured)), measured))[:count]
        assert engine.search.places[:count].tolist() == newest_first.tolist()


def neighbours_and_weights(model, rows, event, weighting, k, sigma):
    spreads = model.pipeline.model._learner._engine.axes.spreads[:-1]
    assert spreads == pytest.approx(rows.std(axis=0), rel=0.15)
    distances = np.linalg.norm((rows - event) / (spreads * 12**0.5), axis=1)
    nearest = np.argsort(distances)[:k]
    return nearest, WEIGHTS[weighting](distances[nearest], sigma)


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("prediction", ["weighted_mean", "weighted_mode", "weighted_median"])
def test_answers_follow_the_manuals_formulas(weighting, prediction):
    rng = np.random.default_rng(1)
    rows, events = rng.random((300, 3)) * [1, 50, 1e6], rng.random((100, 3)) * [1, 50, 1e6]
    labels = rng.integers(0, 5, 300)
    task = "regression" if prediction == "weighted_mean" else "ordinal"
    options = {"prediction": prediction, "weighting": weighting, "k": 9, "sigma": 0.2}
    model = Model(list("abc"), "y", task=task, **PLAIN, **options)
    model.learn(rows, labels)
    agreeing = 0
    for event, answer in zip(events, model.predict(events).values, strict=True):
        nearest, weights = neighbours_and_weights(model, rows, event, weighting, 9, 0.2)
        shares = np.bincount(labels[nearest], weights, 5) / weights.sum()
        if prediction == "weighted_mean":
            agreeing += abs(answer - shares @ np.arange(5)) < 0.02
        elif prediction == "weighted_mode":
            agreeing += shares[int(answer)] > shares.max() - 0.01
        else:
            agreeing += int(answer) == np.argmax(shares.cumsum() >= 0.5)
    assert agreeing >= 97  # 16-bit coordinates may swap two cases that are almost equally far


def test_local_linear_is_a_weighted_ridge_regression():
    rng = np.random.default_rng(2)
    rows = rng.random((400, 3))
    labels = np.sin(4 * rows[:, 0]) + rows[:, 1] * rows[:, 2] + rng.normal(0, 0.05, 400)
    model = Model(list("abc"), "y", task="regression", k=20, sigma=0.3, **PLAIN)
    model.learn(rows, labels)
    engine, errors = model.pipeline.model._learner._engine, []
    for event in rng.uniform(0.2, 0.8, (40, 3)):
        (answer,) = model.predict(event[None]).values
        nearest, weights = neighbours_and_weights(model, rows, event, "gaussian", 20, 0.3)
        design = np.c_[np.ones(20), (rows[nearest] - event) / engine.axes.spreads[:-1] / 3**0.5]
        ridge = (
            engine.tuning.hyperparameters[3]
            * engine.near.summary[0]["yardstick"]
            * np.diag([0, 1, 1, 1])
        )
        weighted = design.T * weights / weights[0]
        fitted = np.linalg.solve(weighted @ design + ridge, weighted @ labels[nearest])
        errors.append(abs(answer - fitted[0]))
    assert np.quantile(errors, 0.9) < 1e-3


@pytest.mark.parametrize("weighting", WEIGHTS)
def test_cases_at_distance_zero_all_vote(weighting):
    rows = np.array([[0.0], [1.0]] * 300)
    labels = np.where(rows[:, 0] == 0, np.arange(600), 0)
    options = {"prediction": "weighted_mean", "weighting": weighting, "k": 3}
    model = Model(list("a"), "y", task="regression", **PLAIN, **options)
    model.learn(rows, labels)
    answers = model.predict([[0.0]])
    assert answers.values == [pytest.approx(299)]
    assert answers.reasons == ["a > -1 and a <= 0"]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_reason_is_true_of_the_events_nearest_cases(task):
    rng = np.random.default_rng(3)
    rows = rng.random((900, 2))
    signal = 1000 * rows[:, 0] + rng.normal(0, 100, 900)
    model = Model(list("ab"), "y", task=task, learner="iblstreams")
    model.learn(rows[:800], signal[:800] if task == "regression" else signal[:800] > 500)
    engine = model.pipeline.model._learner._engine
    for row in rows[800:]:
        answers = model.predict(row[None])
        words = answers.reasons[0].split()
        measured = engine.search.measured[: model.rule_count]
        nearest = np.lexsort((-np.arange(len(measured)), measured))
        labels = engine.cases.labels[nearest]
        if task == "regression":
            case = engine.cases.rows[engine.cases.slots[nearest[0]]]
            assert all(naive.holds(answers.reasons[0], {"a": a, "b": b}) for a, b in (row, case))
            assert words[0] == words[4] == "a"
            assert float(words[6]) - float(words[2]) < 0.8
        else:
            assert "(by a" in answers.reasons[0]
            assert int(words[0]) == np.sum(labels[: int(words[3])] == answers.raw[0])
