"""The ensemble's trees, on their own, and their kernels against naive twins."""

import numpy as np
import polars as pl
import pytest

from driftline.kernels.random import new_generator
from driftline.learners.boosting import forest, memory
from driftline.learners.boosting.learner import BoostedTrees
from driftline.learners.contract import NO_NOTES
from tests.learners import naive
from tests.streams import mixed_model, mixed_stream


def trained(task, rows, capacity=1024):
    """The trees, the rows and their answers. Classes are numbered as they first appear."""
    frame, model = mixed_stream(task, rows).drop_nulls("y"), mixed_model(task)
    batch, labels, classes = model.read(frame), frame["y"], []
    if task != "regression":
        classes = labels.unique(maintain_order=True).to_list()
        labels = labels.replace_strict(classes, range(len(classes)))
    trees = BoostedTrees(model.schema.expanded(), capacity, seed=0, class_count=0)
    values, targets = np.ascontiguousarray(batch.values), np.array(labels.cast(pl.Float64))
    answers = trees.process(values, targets, np.arange(len(classes)), batch.names, NO_NOTES)
    return trees, frame, answers


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_reason_is_true_of_its_event_as_printed(task):
    _, frame, answers = trained(task, 3000)
    reasons = answers.reasons()
    assert all(map(naive.holds, reasons, frame.iter_rows(named=True)))
    assert all(any(word in each for each in reasons) for word in (" in {", " > ", "is missing"))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_margins_follow_the_trees_through_replacing_and_thinning(task):
    state = trained(task, 12_000)[0].state()
    assert state["counts.grown"] > forest.TREES
    assert state["counts.size"] <= 1024
    for slot in range(0, state["counts.size"][0], 97):
        expected, event = 0, state["memory.columns"][:, slot]
        for tree in range(forest.TREES):
            node = 1
            while node < forest.LEAVES:
                feature, low, high = (
                    state[f"forest.{key}"][tree, node] for key in ("features", "lows", "highs")
                )
                node = 2 * node + bool(low < event[feature] <= high)
            expected += state["forest.steps"][:, tree, node - forest.LEAVES]
        assert state["memory.margins"][:, slot] == pytest.approx(expected, abs=1e-3)


def test_thinning_prefers_important_examples_and_keeps_each_kinds_weight():
    kept = memory.new_memory(10_000, 1)
    kept.targets[:] = np.random.default_rng(0).random(10_000) < 0.1
    kept.weights[:], kept.columns[0, :10_000], positives = 1, kept.targets, kept.targets.sum()
    memory.thin(kept, (0.01 + kept.targets).astype(np.float32), new_generator(0))
    size = kept.counts[0]["size"]
    assert size <= 8500
    assert (kept.columns[0, :size] == kept.targets[:size]).all()
    assert kept.targets[:size].sum() == positives
    assert kept.weights[:size].sum() == pytest.approx(10_000, rel=0.002)


def test_a_smaller_memory_keeps_the_trees_and_the_newest_examples():
    trees, _, _ = trained("regression", 3000, capacity=4096)
    smaller = BoostedTrees(mixed_model("regression").schema.expanded(), 1024, 0, 0)
    smaller.restore(before := trees.state())
    after = smaller.state()
    assert (after["forest.steps"] == before["forest.steps"]).all()
    assert (after["memory.targets"] == before["memory.targets"][-870:]).all()
