"""What only shows after many rows, on a stream with a clock, a constant and an identifier."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from driftline.api.inputs import labelled_batch, unlabelled_batch
from driftline.consumer.config import ServiceConfig
from driftline.consumer.shard import Shard
from driftline.model.metrics.tracker import RECENT_LABELS
from tests.cli.test_evaluate import summary

ROWS, LATE = 120_000, 100_000


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    rows, (x, z) = np.arange(ROWS), np.random.default_rng(0).random((2, ROWS)).round(5)
    labels = np.where((rows >= LATE) & (z > 0.8), "late", np.where(x > 0.5, "b", "a"))
    useless = {"user": np.char.add("u", rows.astype(str)), "clock": 1_700_000_000_000 + 37 * rows}
    path = tmp_path_factory.mktemp("long") / "long.csv"
    pl.DataFrame({**useless, "constant": 7, "x": x, "z": z, "y": labels}).write_csv(path)
    return path


def test_the_model_levels_off_and_still_learns_a_late_class(learner, source, tmp_path, monkeypatch):
    # The trees' memory of rows must be full at the first measurement.
    monkeypatch.setattr("driftline.learners.boosting.memory.MAX_VALUES", ROWS // 2)

    def outcome(rows):
        kept = "--nominal", "user", "--numeric", "clock", "--save", tmp_path / "model"
        found = summary(source, "--learner", learner, "--rows", rows, *kept)
        return found, (tmp_path / "model").stat().st_size

    (_, early_size), (found, size) = outcome(ROWS // 4), outcome(ROWS)
    assert size < 1.3 * early_size
    if learner == "armga":
        assert found["hit_rate"] > found["popular_hit_rate"]
    else:
        assert min(each["recall"] for each in found["classes"].values()) > 0.9


def fresh_shard(**settings):
    settings |= {"name": "m", "input": {"topic": "t"}, "features": {"x": "numeric"}}
    return Shard.fresh(ServiceConfig.model_validate(settings), 0)


def test_the_service_reports_a_class_too_rare_for_its_recent_labels():
    shard = fresh_shard(target={"name": "y"})
    rare = (np.arange(20_000) % 1000 == 500) & (np.arange(20_000) < 20_000 - RECENT_LABELS)
    rows = np.random.default_rng(0).random((20_000, 1)) + 5 * rare[:, None]
    shard.pipeline.process(labelled_batch(rows, rare, shard.pipeline.schema))
    list(shard.save())
    assert shard.status().model.scores.classes["true"].recall > 0.5


def test_a_costly_snapshot_is_followed_by_a_longer_pause(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    ticking = SimpleNamespace(monotonic=lambda: clock.now, thread_time=count(0, 2).__next__)
    monkeypatch.setattr("driftline.consumer.snapshots.time", ticking)
    shard = fresh_shard(learner={"kind": "armga"})

    def published(now):
        clock.now = now
        shard.pipeline.process(unlabelled_batch([[1.0]], shard.pipeline.schema))
        shard._snapshots.count_predictions(10**6)
        return shard.snapshot(forced=False) is not None

    assert [published(now) for now in (0, 19, 21)] == [True, False, True]
