"""Wrong times, broken label feeds and broken producers must not damage a model."""

import numpy as np
import pytest

from driftline import LateLabels, Model
from driftline.records.metadata import SHARED_LABEL

START, SECOND, MINUTE, DAY = 1_700_000_000_000, 1000, 60_000, 86_400_000
STEP = 100  # events between two deliveries of labels


class Payments:
    """An event every `pace` ms. x > 0.97 is fraud, reported `delay` events later."""

    def __init__(self, wait, pace, delay=(500, 2000), **options):
        self.late = LateLabels(Model(["x"], "fraud", **options), default=0, wait=wait)
        self.pace, self.delay, self.sent, self.due = pace, delay, 0, []
        self.rng = np.random.default_rng(0)

    @property
    def now(self):
        return START + self.sent * self.pace

    def flow(self, events, label_ids=lambda ids: ids, seen=lambda x: x, every=STEP):
        for _ in range(events // STEP):
            ids, x = self.sent + np.arange(STEP), self.rng.random((STEP, 1))
            self.late.predict(seen(x), ids, START + ids * self.pace)
            self.sent += STEP
            self.due += [(id + self.rng.integers(*self.delay), id) for id in ids[x[:, 0] > 0.97]]
            if self.sent % every == 0:
                ids = label_ids([id for at, id in self.due if at <= self.sent])
                self.due = [(at, id) for at, id in self.due if at > self.sent]
                self.late.learn(ids, [1] * len(ids), [self.now - self.pace] * len(ids))

    def send_at(self, times):
        ids = [f"odd-{self.sent}-{time}-{n}" for n, time in enumerate(times)]
        self.late.predict(np.full((len(times), 1), 0.5), ids, times)

    def sure_fraud(self):
        answer = self.late.model.predict([[0.99]])
        return answer.probabilities[0, answer.classes.index("1")]

    def lost_labels(self):
        return self.late.status.labels["expired"] + self.late.status.labels["unknown"]


def trained(wait_ms=30 * DAY, **options):
    """With 6,000 events waiting."""
    payments = Payments(f"{wait_ms}ms", wait_ms // 6000, **options)
    payments.flow(20_000)
    assert payments.sure_fraud() > 0.9
    return payments


@pytest.mark.parametrize("count", [1000, 30_000])
def test_old_times_end_no_wait_however_many(count):
    payments = trained()
    learned = payments.late.model.examples_learned
    payments.send_at(
        [*np.linspace(payments.now - 99 * DAY, payments.now - 40 * DAY, count, dtype=int)]
    )
    payments.send_at([payments.now])
    assert payments.late.model.examples_learned <= learned + 2
    payments.flow(3000)
    assert (payments.lost_labels(), payments.sure_fraud() > 0.9) == (0, True)


@pytest.mark.parametrize(("minutes", "count"), [(55, 1), (55, 500), (20, 1), (2, 20), (10**9, 3)])
def test_stray_future_times_end_no_wait_and_are_counted(minutes, count):
    payments = trained(30 * MINUTE)
    learned = payments.late.model.examples_learned
    payments.send_at([payments.now + minutes * MINUTE] * count)
    assert payments.late.model.examples_learned == learned
    payments.flow(7000)
    assert (payments.lost_labels(), payments.late.status.stray_times) == (0, count)
    assert payments.late.status.pending_events == 6001  # they held up no other wait


def test_a_true_pause_is_followed_though_old_times_keep_coming():
    payments = trained(30 * MINUTE)
    times = payments.now + 90 * MINUTE + np.arange(2000)
    times[::3] = START
    payments.send_at(times)
    assert payments.late.status.pending_events in range(1999, 2001)


def test_a_long_spell_in_the_far_future_does_not_stop_the_clock_for_good():
    payments = trained(30 * MINUTE)
    payments.send_at([payments.now + 3000 * DAY] * 1000)
    payments.flow(30_000)
    assert (payments.late.status.pending_events, payments.sure_fraud() > 0.9) == (6001, True)


@pytest.mark.parametrize("shops", [1, 300])
def test_weekly_sales_wait_their_whole_time_and_no_longer(shops):
    late = LateLabels(Model(["x"], "sales", task="regression"), default=0, wait="10d")
    for week in range(1, 12):
        ids = [f"{shop}-{week}" for shop in range(shops)]
        late.predict(np.ones((shops, 1)), ids, [START + week * 7 * DAY] * shops)
        # A lone record is believed once the next one bears it out.
        assert late.model.examples_learned == shops * max(0, week - (3 if shops == 1 else 2))
    assert late.status.stray_times == 0


def test_a_placeholder_waits_for_the_real_label():
    model = Model(["x"], "fraud")
    late = LateLabels(model, default=0, wait="1s")
    events = model.read([[0.0], [1.0], [2.0]])
    events.targets[:] = 0, 0, 1
    model.pipeline.process(events, late._metadata(["a", "b", "c"], [5] * 3, 0, 3))
    late.learn(["b"], [1], [6])
    assert (model.examples_learned, late.status.labels["joined"]) == (0, 1)
    late.predict([[0.0]] * 2, ["d", "e"], [5000] * 2)
    classes = model.quality.overall().classes
    assert (classes["0"].labels, classes["1"].labels) == (1, 2)


BROKEN_FEEDS = {
    "other ids": lambda ids: [f"pay-{id}" for id in ids],
    "none": lambda ids: [],
    "a trickle": lambda ids: [id for id in ids if id % 100 == 0],
}


@pytest.mark.parametrize("outage", [3000, 30_000])
@pytest.mark.parametrize("feed", BROKEN_FEEDS)
def test_silence_is_not_learned_while_labels_are_broken(feed, outage):
    payments = trained()
    payments.flow(outage, BROKEN_FEEDS[feed])
    payments.late = LateLabels(
        Model.from_bytes(payments.late.model.to_bytes()), default=0, wait="30d"
    )
    assert payments.late.status.problems == ("silent",)
    assert payments.late.model.drift.episodes == 0
    for _ in range(12):
        assert payments.sure_fraud() > 0.7
        payments.flow(1000)
    learned = payments.late.model.examples_learned
    payments.flow(1000)
    assert (payments.late.status.problems, payments.late.model.examples_learned) == (
        (),
        learned + 1000,
    )


def test_events_whose_labels_catch_up_are_learned():
    payments = trained(delay=(100, 300))
    payments.flow(3000, every=10**9)
    assert payments.late.status.problems == ("silent",)
    payments.flow(STEP)
    withheld = payments.late.status.events["withheld"]
    payments.flow(6000)
    assert payments.late.status.events["withheld"] - withheld < 2000


def test_labels_in_daily_batches_may_skip_a_weekend():
    payments = Payments("20000s", SECOND)
    for _ in range(5):
        payments.flow(10_000, every=2000)
        payments.flow(4000, every=10**9)
    assert payments.late.status.events["withheld"] == 0


def test_labels_that_come_only_on_weekdays_are_not_silent_every_weekend():
    payments, withheld = Payments("10000s", SECOND, delay=(1, 2)), []
    for _ in range(12):
        payments.flow(5000)
        payments.flow(2000, every=10**9)
        payments.due = [(payments.sent + payments.rng.integers(5000), id) for _, id in payments.due]
        withheld.append(payments.late.status.events["withheld"])
    assert withheld[-1] == withheld[6]
    payments.flow(2000, BROKEN_FEEDS["none"])
    assert payments.late.status.problems == ("silent",)


def test_shared_labels_that_never_joined_teach_no_default():
    payments = Payments("6000s", SECOND)
    late, model = payments.late, payments.late.model
    for _ in range(20):
        payments.flow(1000, BROKEN_FEEDS["none"])
        labels, ids = model.read(np.zeros((30, 1))), [f"{payments.sent}-{n}" for n in range(30)]
        labels.targets[:] = 1
        model.pipeline.process(labels, late._metadata(ids, [payments.now] * 30, SHARED_LABEL, 30))
    assert (model.examples_learned, late.status.problems) == (0, ("silent",))


def test_accepted_silence_means_the_default_again():
    payments = trained()
    payments.flow(9000, BROKEN_FEEDS["none"])
    payments.late.accept_silence()
    learned = payments.late.model.examples_learned
    payments.flow(9000, BROKEN_FEEDS["none"])
    assert (payments.late.status.problems, payments.late.model.examples_learned) == (
        (),
        learned + 9000,
    )


def test_labels_that_never_joined_teach_no_default():
    payments = Payments("6000s", SECOND)
    payments.flow(20_000, BROKEN_FEEDS["other ids"])
    assert payments.late.model.examples_learned == 0


def test_what_is_answered_while_frozen_is_scored_and_never_learned():
    payments = trained(delay=(1, 2))
    model = payments.late.model
    model.pipeline.frozen = True
    payments.flow(5000, seen=lambda x: 1 - x)
    model.pipeline.frozen = False
    learned, scored = model.examples_learned, model.quality.overall().labels
    payments.flow(6000)
    assert model.examples_learned - learned == 1001
    assert model.quality.overall().labels - scored == 6000
    assert payments.sure_fraud() > 0.9
