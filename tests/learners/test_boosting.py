"""The ensemble's trees, on their own, and their kernels against naive twins."""

import numpy as np
import polars as pl
import pytest

from driftline import Model
from driftline.kernels.random import new_generator
from driftline.learners.boosting import forest, leaves, memory, splits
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


def test_each_split_takes_a_newton_step_shrunk_by_the_spread_between_blocks():
    rng, edges = np.random.default_rng(0), np.array([0, 0, 300, 1000, 1400, 2500, 3000])
    places = rng.integers(forest.LEAVES, size=3000).astype(np.uint8)
    gradients, hessians, weights = rng.random((3, 3000), np.float32)
    gradients -= places % 5 / np.float32(5)
    steps, nodes = np.zeros(forest.LEAVES, np.float32), 2 * forest.LEAVES
    scratch = np.empty((6, nodes, 2)), np.empty((nodes, leaves.NODE_FIELDS))
    leaves.fit_leaves(places, gradients, hessians, weights, edges, 3.0, *scratch, steps)

    blocks = np.repeat(range(6), np.diff(edges))
    weights = weights * np.where(blocks % 2, leaves.CHOOSERS_WEIGHT, 1)
    gradients, hessians = gradients * weights, hessians * weights
    for leaf in range(0, forest.LEAVES, 7):
        value = 0
        for level in range(forest.DEPTH):
            parent, child = (places >> shift == leaf >> shift for shift in (level + 1, level))
            errors = parent * (gradients - hessians * (gradients @ parent) / (hessians @ parent))
            share = (hessians @ child) / (hessians @ parent)
            effects = np.bincount(blocks, errors * (child - share))
            kept = 1 / (1 + leaves.HALVED_AT * (effects @ effects) / effects.sum() ** 2)
            value += kept * (errors @ child) / (hessians @ child + splits.RIDGE)
        assert steps[leaf] == pytest.approx(3 * leaves.RATE * value, abs=1e-5)


def test_features_that_only_name_a_spell_lose_trust():
    """The label is two features' product, plus weather that lasts for 100 rows."""
    rng, spells = np.random.default_rng(1), np.arange(20_000) // 100
    values = np.vstack([rng.normal(size=(2, 20_000)), rng.random((10, 200))[:, spells]])
    labels = values[0] * values[1] + rng.normal(size=200)[spells]
    schema = Model(list("abcdefghijkl"), "y", task="regression").schema.expanded()
    trees = BoostedTrees(schema, 16_384, seed=0, class_count=0)
    trees.process(np.ascontiguousarray(values), labels, np.arange(0), {}, NO_NOTES)
    trust = trees._trainer._trust()
    assert (trust[:2] == 1).all()
    assert trust[2:].mean() < 0.85
