import math
import tracemalloc
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError, LateLabels, Model
from driftline.pipeline import storage
from driftline.pipeline.join.join import LabelJoin
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelOptions
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, SHARED_LABEL, RecordMetadata
from tests.pipeline.naive_join import NaiveJoin
from tests.streams import arrivals_in, late_stream, mixed_model, mixed_stream

ROW = [[1.0]]


def late_labels(**options):
    return LateLabels(Model(["x"], "y"), **options)


def counted(outcomes):
    return {outcome: count for outcome, count in outcomes.items() if count}


def with_accidents(times, seed):
    """With strays, old and missing times, true pauses, and a spell years ahead."""
    rng = np.random.default_rng(seed)
    times = 10**12 + times + np.cumsum(400 * (rng.random(len(times)) < 0.001))
    for start in rng.integers(0, len(times), 60):
        times[start : start + rng.choice([1, 2, 12])] += rng.choice([-(10**9), -300, 9, 200, 10**7])
    times[(start := rng.integers(2000, 4000)) : start + 100] += 10**11
    return np.where(rng.random(len(times)) < 0.01, -1, times)


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("limit", [None, 1, 40])
@pytest.mark.parametrize(("wait", "default"), [(None, None), (250, None), (250, -1.0)])
def test_the_join_matches_its_naive_twin(wait, default, limit, seed):
    limit = limit and (5000 if wait else limit)  # With a wait, a full store would sample.
    model = mixed_model("regression")
    batch, metadata = late_stream(mixed_stream("regression", rows=5000), model, seed=limit or 0)
    if seed:
        metadata.times[:] = with_accidents(metadata.times, seed)
    batch.targets[(metadata.roles == EVENT) & (np.arange(len(batch)) % 50 == 0)] = -1.0
    naive = NaiveJoin(wait or math.inf, default, limit or math.inf)
    targets = [None if math.isnan(target) else target for target in batch.targets]
    for record, key in enumerate(metadata.keys.tolist()):
        naive.take(
            record, key, int(metadata.times[record]), metadata.roles[record], targets[record]
        )
    records, targets, late = map(np.array, zip(*naive.rows, strict=True))
    targets = targets.astype(float)
    event_rows = np.flatnonzero(~late)[records[~late].searchsorted(records)]

    options = LabelOptions(wait=wait and f"{wait}ms", default=default, max_pending=limit)
    join, done = LabelJoin(model.schema, options, 1), 0
    for piece in np.array_split(np.arange(len(batch)), 7):
        (joined,) = join.process(batch[piece], arrivals_in(metadata, piece))
        rows = np.arange(done, done := done + len(joined.batch))
        np.testing.assert_array_equal(joined.batch.values, batch.values[:, records[rows]])
        np.testing.assert_array_equal(joined.batch.targets, targets[rows])
        assert (joined.event_rows == np.flatnonzero(~late[rows])).all()
        assert (joined.served(np.tile(rows.astype(float), (3, 1))) == event_rows[rows]).all()
        assert (joined.confidences(rows / 2) == event_rows[rows] / 2).all()
        (notes,), sources, _ = joined.notes
        notes[np.flatnonzero(sources < 0)] = rows[sources < 0]
        assert (notes[sources[sources >= 0]] == event_rows[rows[late[rows]]]).all()
        joined.keep_notes()
        join, saved = LabelJoin(model.schema, options, 1), join.state()
        join.restore(saved, 0)
    assert done == len(records)
    status = join.status(0)
    counts = {f"labels_{outcome}": count for outcome, count in status.labels.items()}
    counts |= {f"events_{outcome}": count for outcome, count in status.events.items()}
    assert counted(counts) == counted(naive.counts)
    assert status.stray_times == naive.clock.strays
    assert (status.pending_events, status.early_labels) == (len(naive.events), len(naive.early))


def test_each_label_is_joined_once_or_counted_by_cause():
    late, start = late_labels(wait="1h"), datetime(2026, 1, 1, tzinfo=UTC)
    late.learn(["early", "never sent"], ["a", "a"], [start] * 2)
    late.predict(ROW * 4, [17, "18", "early", "slow"], [start] * 4)
    late.learn(["17", 18.0, 17], ["a", "b", "b"], [start + timedelta(hours=1)] * 3)
    late.learn(["slow"], ["a"], [start + timedelta(hours=1, milliseconds=1)])
    assert counted(late.status.labels) == {"joined": 3, "duplicate": 1, "expired": 1, "unknown": 1}
    assert late.model.examples_learned == 3


def test_a_label_sent_to_every_shard_is_counted_by_its_owner_alone():
    owner, other = late_labels(wait="1s"), late_labels(wait="1s")
    owner.predict(ROW, [1], [0])
    shared = RecordMetadata(
        id_keys(["1", "1"]), np.zeros(2, int), np.full(2, SHARED_LABEL, np.uint8)
    )
    for late in (owner, other):
        late.model.pipeline.process(Batch(np.zeros((1, 2)), np.ones(2), {}), shared)
        late.predict(ROW, [2], [5000])
    assert counted(owner.status.labels) == {"joined": 1, "duplicate": 1}
    assert counted(other.status.labels) == {}


def test_quality_scores_the_answer_that_was_served():
    rows = np.random.default_rng(0).random((3000, 1))
    late, ids = late_labels(), np.arange(2000)
    late.model.learn(rows[2000:], rows[2000:, 0] > 0.5)
    before = late.model.quality.overall()
    served = late.predict(rows[:2000], ids)
    late.learn(ids, reversed_labels := rows[:2000, 0] <= 0.5)
    after = late.model.quality.overall()
    hits = sum(np.array(served.values) == np.where(reversed_labels, "true", "false"))
    assert after.accuracy * 3000 - before.accuracy * 1000 == pytest.approx(hits)
    assert hits < 100
    assert late.model.predict([[0.1], [0.9]]).values == ["true", "false"]


def test_the_baselines_wait_for_labels_too():
    late, labels = late_labels(), np.arange(1000) // 10 % 2
    for ids in np.arange(1000).reshape(-1, 10):
        late.predict(ROW * 10, ids)
        late.learn(ids, labels[ids])
    assert late.model.quality.overall().last_label_accuracy == 0


def test_with_a_default_neither_class_is_learned_before_the_wait_ends():
    late = late_labels(default=0, wait="10s")
    late.predict(ROW * 3, ["a", "b", "c"], [0, 0, 0])
    late.learn(["b"], [1], [500])
    late.predict(ROW, ["d"], [10_000])
    assert late.model.examples_learned == 0
    assert late.predict(ROW, ["e"], [10_001]).examples_learned.tolist() == [3]
    classes = late.model.quality.overall().classes
    assert (classes["0"].labels, classes["1"].labels) == (2, 1)


def test_a_store_too_small_learns_a_fair_sample_and_recovers_when_traffic_falls():
    late, rng = late_labels(default=0, wait="20s", max_pending=2000), np.random.default_rng(1)
    for first in range(0, 300_000, 1000):
        ids = np.arange(first, first + 1000)
        late.predict(rng.random((1000, 1)), ids, ids)
        assert late.status.pending_events <= 2000
        reported = ids[ids % 10 == 3] - 1000
        late.learn(reported, np.ones(100), np.full(100, ids[-1]))
    scores = late.model.quality.overall()
    assert scores.labels > 0.8 * 2000 * 280 / 20
    assert scores.classes["1"].labels / scores.labels == pytest.approx(0.1, rel=0.06)
    assert late.status.problems == ("sampling",)

    late.predict(ROW * 20_000, -np.arange(20_000), 300_000 + 100 * np.arange(20_000))
    assert (late.status.sampled_share, late.status.problems) == (1, ("silent",))


def test_labels_of_one_class_or_with_other_ids_are_problems():
    late, ids = late_labels(), np.arange(200)
    late.predict(ROW * 200, ids)
    late.learn(ids + 1000, np.ones(200))
    assert late.status.problems == ("none_joined",)
    late.learn(ids[1:], np.ones(199))
    assert late.status.problems == ("one_class",)
    late.learn([0], [0])
    assert late.status.problems == ()


def test_category_names_last_until_their_events_are_learned_and_no_longer():
    late = LateLabels(Model({"shop": "nominal", "user": "nominal"}, "y", window=256))
    shops = ["corner", "mall"] * 500

    def step(number):
        ids = np.arange(1000) + 1000 * number
        frame = pl.DataFrame({"shop": [f"{shop} {number}" for shop in shops]})
        late.predict(frame.with_columns(user=pl.Series([f"u{id}" * 20 for id in ids])), ids)
        if number >= 12:
            late.learn(ids - 12_000, shops)

    for number in range(40):
        step(number)
    late = LateLabels(Model.from_bytes(late.model.to_bytes()))
    tracemalloc.start()
    for number in range(40, 160):
        step(number)
    still_held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert still_held < 15_000_000  # the names alone would take 30 MB
    assert b"corner 147" in storage.unpack(late.model.to_bytes())[1]["learner"]["names"].tobytes()


def test_memory_follows_what_is_pending_and_not_the_limit():
    late, ids = late_labels(max_pending=20_000_000), np.arange(10_000)
    tracemalloc.start()
    late.predict(np.ones((200_000, 1)), -1 - np.arange(200_000))
    full, _ = tracemalloc.get_traced_memory()
    late.learn(-1 - np.arange(200_000), np.ones(200_000))
    for _ in range(30):
        late.predict(np.ones((10_000, 1)), ids := ids + 10_000)
        late.learn(ids, np.ones(10_000))
    drained, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert drained < 5_000_000 < full < 45_000_000


def test_other_options_apply_to_the_events_that_are_waiting():
    late = late_labels()
    late.predict(ROW * 100, np.arange(100), np.arange(100))
    late = LateLabels(Model.from_bytes(late.model.to_bytes()), default="no", wait="50ms")
    late.learn([99], ["yes"], [100])
    assert (late.model.examples_learned, late.status.pending_events) == (50, 50)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: late_labels(default=0), "default needs a wait"),
        (lambda: late_labels(wait=30), "with its unit"),
        (lambda: late_labels(wait="0s"), "positive"),
        (lambda: LateLabels(mixed_model("ordinal"), default="x", wait="1s"), "labels.default"),
        (lambda: LateLabels(mixed_model("regression"), default="x", wait="1s"), "not a number"),
        (lambda: LateLabels(Model(map(str, range(4000)), "y"), max_pending=10**6), "has room"),
        (lambda: late_labels(wait="1s").predict(ROW, [1]), "Pass their times"),
        (lambda: late_labels().predict(ROW, [1], ["noon"]), "datetimes"),
        (lambda: late_labels().predict(ROW, [1, 2]), "lists of 1"),
        (lambda: late_labels().predict(ROW, [None]), "id is missing"),
        (lambda: late_labels().learn([1], [None]), "label is missing"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(DriftlineError, match=message):
        mistake()


def test_saved_arrays_that_make_no_sense_give_an_error_or_a_working_model():
    model = mixed_model("classification", window=64)
    model.pipeline.expect_labels(LabelOptions(default="small", wait="300ms"))
    stream = late_stream(mixed_stream("classification", rows=400), model)
    model.pipeline.process(*stream)
    settings, parts = storage.unpack(model.to_bytes())
    refused = 0
    for key, array in parts["join"].items():
        wrong_values = [np.full(array.shape, n).astype(array.dtype) for n in (-7, 0, 30_000)]
        for wrong in [array.ravel()[1:], np.append(array, array), *wrong_values]:
            data = storage.pack(settings, {**parts, "join": {**parts["join"], key: wrong}})
            try:
                loaded = Model.from_bytes(data)
            except DriftlineError:
                refused += 1
            else:
                assert len(loaded.pipeline.process(*stream)) == 400
    assert refused > 20


def test_keys_never_change():
    assert id_keys(["17", "päy-1"]).tolist() == [4860902341852055075, -5968223732071000954]


def test_events_that_waited_in_format_1_wait_for_the_rest_of_their_time():
    """The file holds events 1300 to 1400, a millisecond apart from time 2300, and a skew."""
    model = Model.load(Path(__file__).parent / "released" / "v1-waiting.model")
    late = LateLabels(model, default="no", wait="100ms")
    assert (late.status.pending_events, late.status.early_labels) == (101, 1)
    assert (late.status.labels["joined"], model.examples_learned) == (139, 1300)
    late.learn([1399], ["yes"], [2400])
    late.predict([{"x": 0}] * 100, ["early", *range(2000, 2099)], list(range(2401, 2501)))
    assert (late.status.labels["joined"], model.examples_learned) == (141, 1400)
    assert model.quality.overall().classes["yes"].labels == 140
