import numpy as np
import pytest
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from driftline import LateLabels, Model
from driftline.model.metrics.ranking import Ranking


def rare_stream(rows, first_label=0):
    rng = np.random.default_rng(3)
    values = rng.normal(size=(rows, 2))
    labels = 1 * (rng.random(rows) < 1 / (1 + np.exp(5 - 2 * values[:, 0])))
    labels[0] = first_label
    return values, labels


def served(model, values, labels, delay):
    """The probability of class 1 for each row, NaN without an answer."""
    late, parts = LateLabels(model) if delay else None, []
    for rows in np.array_split(np.arange(len(labels)), len(labels) // (delay or 5000)):
        parts.append(
            late.predict(values[rows], rows) if late else model.learn(values[rows], labels[rows])
        )
        if late:
            late.learn(rows, labels[rows])
    shares = [
        each.probabilities[:, each.classes.index("1")] if "1" in each.classes else 0 * each.raw
        for each in parts
    ]
    return np.concatenate(shares) + 0 * np.concatenate([each.raw for each in parts])


@pytest.mark.parametrize(("delay", "first_label"), [(0, 0), (0, 1), (500, 0), (500, 1)])
def test_measures_match_scikit_learn_overall_and_over_hundreds_of_the_rare_class(
    delay, first_label
):
    (values, labels), model = rare_stream(30_000, first_label), Model(["a", "b"], "y")
    shares = served(model, values, labels, delay)
    overall, recent = model.quality.overall(), model.quality.recent()
    assert overall.positives + overall.negatives == np.count_nonzero(shares == shares)
    assert 400 <= recent.positives <= 500 < overall.positives
    assert recent.classes["1"].labels == recent.positives
    for scores in (overall, recent):
        count = scores.positives + scores.negatives
        true, said = labels[-count:], shares[-count:]
        assert (scores.positive_class, scores.positives) == ("1", true.sum())
        expected = average_precision_score(true, said)
        assert scores.average_precision == pytest.approx(expected, abs=0.003)
        assert scores.auc == pytest.approx(roc_auc_score(true, said), abs=0.002)
        assert scores.log_loss == pytest.approx(log_loss(true, said.clip(1e-6, 1 - 1e-6)), rel=1e-3)
        assert scores.baseline_log_loss == pytest.approx(log_loss(true, 0 * true + true.mean()))
    assert recent.classes["1"].precision == pytest.approx(true[said > 0.5].mean())
    assert Model.from_bytes(model.to_bytes()).quality.recent() == recent


def test_thresholds_match_a_plain_count():
    (values, labels), model = rare_stream(10_000), Model(["a", "b"], "y")
    shares, labels = served(model, values, labels, 0)[1:], labels[1:]
    counts = Ranking([model.quality.ranking], model.quality.overall()).scores
    flagged = shares >= 0.5
    expected = flagged.mean(), labels[flagged].mean(), flagged[labels == 1].mean()
    assert counts.above(0.5)[1:] == pytest.approx(expected)
    riskiest = labels[np.argsort(-shares)[:500]]
    expected = riskiest.mean(), riskiest.sum() / labels.sum()
    assert counts.top(0.05)[2:] == pytest.approx(expected, abs=0.01)


def test_a_stray_class_keeps_the_measures_and_a_third_class_ends_them():
    (values, labels), model = rare_stream(5000), Model(["a", "b"], "y")
    model.learn(values, labels)
    model.learn(values[:1], ["oops"])
    assert model.quality.recent().auc > 0.7
    model.learn(values[:100], ["oops"] * 100)
    assert model.quality.recent().auc is None
    assert model.quality.recent().log_loss > 0
