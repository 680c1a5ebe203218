"""The last step, given members whose worth is known."""

import numpy as np
import pytest

from driftline.kernels.voting import CLASSIFICATION, REGRESSION
from driftline.learners.contract import NO_NOTES, Answers, Notes
from driftline.learners.stacking.blend import Blend


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)


def numbers(values):
    return Answers(values, np.zeros((len(values), 0)), list)


@pytest.mark.parametrize("classes", [2, 5])
def test_an_overconfident_member_is_tempered_and_a_useless_one_ignored(classes):
    rng = np.random.default_rng(classes)
    true, noise = rng.normal(size=(2, 20_000, classes))
    labels = (true + rng.gumbel(size=true.shape)).argmax(axis=1).astype(float)
    members = [
        Answers(1.0 * each.argmax(axis=1), softmax(each), list) for each in (2 * true, noise)
    ]
    blend = Blend(CLASSIFICATION, classes, [0.5, 0.5], [0.5, 0.5])
    said = blend.process(members, labels, np.arange(classes), NO_NOTES).probabilities
    assert blend.weights == pytest.approx([0.5, 0], abs=0.12)
    assert np.abs(said - softmax(true))[2000:].mean() < 0.02


def test_numbers_get_the_weights_of_least_squares_with_none_negative():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(3, 20_000))
    labels = 1e6 + [1.5, 0.3, -1] @ parts
    blend = Blend(REGRESSION, 0, [0.3] * 3, [0.3] * 3)
    blend.process([numbers(1e6 + each) for each in parts], labels, np.arange(0), NO_NOTES)
    assert blend.weights == pytest.approx([1.5, 0.3, 0], abs=0.08)


def test_a_late_label_judges_the_answer_that_its_event_got():
    """The member guesses for an event, and knows the label once that comes."""
    rng, blend = np.random.default_rng(1), Blend(REGRESSION, 0, [1], [1])
    labels, said = np.full(10_000, np.nan), rng.normal(size=10_000)
    labels[1::2], sources = said[1::2], np.full(10_000, -1)
    sources[1::2] = np.arange(0, 10_000, 2)
    notes = Notes(np.zeros((blend.note_count, 10_000)), sources, 0)
    blend.process([numbers(said)], labels, np.arange(0), notes)
    assert blend.weights[0] < 0.1


def test_a_member_that_is_sure_even_when_it_knows_nothing_is_doubted():
    """For three events in ten the label is a coin toss. One weight cannot express that."""
    rng = np.random.default_rng(2)
    said = softmax(rng.normal(0, 4, (30_000, 2)))
    true = 0.7 * said[:, 1] + 0.3 * 0.5
    labels, blend = 1.0 * (rng.random(30_000) < true), Blend(CLASSIFICATION, 2, [1], [1])
    member = Answers(1.0 * said.argmax(axis=1), said, list)
    served = blend.process([member], labels, np.arange(2), NO_NOTES).probabilities[5000:, 1]
    assert np.abs(served - true[5000:]).mean() < 0.03
    assert np.mean(served > 0.9) < 0.002
