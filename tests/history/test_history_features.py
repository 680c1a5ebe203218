"""Every derived feature is what its name says, and uses only what came before."""

from functools import cache

import numpy as np
import pytest

from driftline.config.history import HistoryOptions
from driftline.history.history import History
from driftline.records.metadata import EVENT, LABEL
from driftline.records.schema import Target
from tests.history.logs import (
    FEATURES,
    HOUR,
    TARGETS,
    code,
    new_history,
    random_batches,
    random_log,
    saved_bytes,
)
from tests.history.naive_history import NaiveHistory

every_target = pytest.mark.parametrize("target", TARGETS)


@cache
def outcome(subject, label):
    if subject == "rank(y)":
        return 1 + [*map(code, TARGETS["ordinal"][1])].index(label)
    return label if subject == "y" else float(label == code(subject.removeprefix("y=")))


def one_card(targets, kinds, clocks, default=None, names=None, **target):
    """Each feature's values, for rows that all have the same key."""
    history = History({"card": "entity"}, ["card"], Target(name="y", **target), HistoryOptions())
    history.default_label = code(default)
    rows = map(np.array, (targets, kinds, clocks, clocks))
    derived = history.process(np.ones((1, len(kinds))), *rows, names=names or {})
    return dict(zip(history.names, derived, strict=True))


@every_target
@pytest.mark.parametrize("seed", range(4))
def test_every_feature_agrees_with_the_naive_twin(target, seed):
    default = TARGETS[target][1][0] if seed % 2 else None
    windows = [["1h", "1d", "7d", "30d"], ["2d", "90s"], ["6h"]][seed % 3]
    history = new_history(target, default, windows=windows)
    twin = NaiveHistory(history.names, "y", outcome, 128, default and code(default))
    for number, batch in enumerate(random_batches(random_log(seed, target), seed)):
        frozen, expected = number == 5, np.full((len(batch.kinds), len(history.names)), np.nan)
        for row, (label, kind, clock, time) in enumerate(zip(*batch[1:], strict=True)):
            fields = dict(zip(FEATURES, batch.values[:, row], strict=True))
            if kind == EVENT:
                expected[row] = np.array(twin.read(fields, clock, time), float)
            twin.count(
                fields, None if np.isnan(label) else label, kind == EVENT, clock, time, frozen
            )
        derived = history.process(*batch, frozen=frozen)
        for name, ours, theirs in zip(history.names, derived, expected.T, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=1e-5, err_msg=name)
        assert (history.status().keys, history.status().evictions) == (
            len(twin.keys),
            twin.evictions,
        )
    assert twin.evictions > 5


@every_target
@pytest.mark.parametrize("cuts", [3, 50, 1000])
def test_batching_changes_no_bit_of_features_or_state(target, cuts):
    log, whole, cut = random_log(cuts, target), new_history(target), new_history(target)
    parts = [cut.process(*batch) for batch in random_batches(log, 0, cuts)]
    np.testing.assert_array_equal(np.hstack(parts), whole.process(*log))
    assert saved_bytes(cut) == saved_bytes(whole)


@every_target
@pytest.mark.parametrize("with_default", [False, True])
def test_no_feature_sees_a_label_before_it_came_or_its_own(target, with_default):
    log, labels = random_log(1, target), TARGETS[target][1]
    default = labels[0] if with_default else None
    derived = new_history(target, default).process(*log)
    labelled = np.flatnonzero(~np.isnan(log.targets))
    for row in [*labelled[:3], *labelled[log.kinds[labelled] == EVENT][:10], *labelled[:-20:25]]:
        targets = log.targets.copy()
        targets[row] = code(labels[1] if targets[row] == code(labels[0]) else labels[0])
        other = new_history(target, default).process(*log._replace(targets=targets))
        np.testing.assert_array_equal(other[:, : row + 1], derived[:, : row + 1])
        assert not np.array_equal(other, derived, equal_nan=True)


@every_target
def test_peeking_gives_what_the_event_gets_and_counts_nothing(target):
    history = new_history(target, TARGETS[target][1][0])
    for batch in random_batches(random_log(2, target), 2, 30):
        before, is_event = saved_bytes(history), batch.kinds[:1] == EVENT
        peeked = history.peek(batch.values, batch.clocks, batch.event_times)
        assert saved_bytes(history) == before
        first = history.process(*batch)[:, :1]
        np.testing.assert_array_equal(peeked[:, :1][:, is_event], first[:, is_event])


def test_early_reports_do_not_inflate_a_rate_while_negatives_wait():
    kinds = [EVENT] * 100 + [LABEL] * 2 + [EVENT]
    targets = [np.nan] * 100 + [1, 1, np.nan]
    rates = one_card(targets, kinds, np.zeros(103), default="0")["decayed_rate(y, card, 7d)"]
    assert rates[-1] == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("labels", "rate"),
    [
        ("0 0 0 1", 0.25),
        ("1 0 0 0", 0.25),
        ("1 -1 -1 -1", 0.25),
        ("true false", 0.5),
        ("True False False False", 0.25),
        ("ok a b c", 0.75),
    ],
)
def test_an_undeclared_rate_is_of_yes_or_else_of_what_is_not_the_first_label(labels, rate):
    targets = [*map(code, labels.split()), np.nan]
    derived = one_card(targets, [EVENT] * len(targets), np.zeros(len(targets)))
    assert derived["decayed_rate(y, card, 7d)"][-1] == rate


def test_undeclared_ordinal_labels_count_as_their_numbers():
    derived = one_card(
        [2, code("3.5"), np.nan], [EVENT] * 3, [0, 0, 0], names={code("3.5"): "3.5"}, task="ordinal"
    )
    assert derived["decayed_mean(y, card, 7d)"][-1] == 2.75


def test_seasonal_labels_are_those_of_a_day_and_a_week_ago():
    hours = np.arange(400.0)
    derived = one_card(hours, [EVENT] * 400, hours * HOUR, task="regression")
    assert derived["last(y, card)"][-1] == 398
    assert derived["last(y, card, same hour of day)"][-1] == 399 - 24
    assert derived["last(y, card, same hour of week)"][-1] == 399 - 168


def test_a_busy_key_keeps_counting_and_fading_beyond_the_precision_of_float32():
    history, count, busy = new_history(pairs=[]), 300_000, 2.0**26
    name = history.names.index("decayed_count(card, 30d)")
    clocks = np.arange(count + 1) / 1000
    log = np.ones((4, count + 1)), np.full(count + 1, np.nan), np.zeros(count + 1), clocks, clocks
    history.process(*(each[..., :1] for each in log))
    cells = history.state()["words"].view(np.float32)
    cells[cells == 1] = busy  # as after 67 million events
    counted = history.process(*(each[..., 1:] for each in log))[name, -1]
    assert counted - busy * np.exp(-clocks[-1] / (720 * HOUR)) == pytest.approx(count, rel=0.02)


def test_extreme_numbers_give_no_infinity():
    log = random_log(3, "regression")
    log.values[0] = np.random.default_rng(3).choice([1e37, -1e37, 1e-37, 1e-300, 0], len(log.kinds))
    history = new_history("regression")
    derived = history.process(*log._replace(targets=np.sign(log.targets) * 1e37))
    assert np.nanmax(np.abs(derived)) <= 1e37
    new_history("regression").restore(history.state())


def test_arrays_that_do_not_fit_are_refused():
    log = random_log(0)
    for wrong in (log._replace(values=log.values[1:]), log._replace(clocks=log.clocks[1:])):
        with pytest.raises(ValueError, match="do not fit"):
            new_history().process(*wrong)
