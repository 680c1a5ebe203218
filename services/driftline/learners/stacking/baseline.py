"""No model at all: the classes' shares, or the mean and range of the labels."""

from typing import Any

import numpy as np

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.records.schema import MAX_CLASSES

# The mean remembers about this many labels.
MEMORY = 2.0**18
# A label this many ranges away from a whole round of others is taken for a typing mistake.
WILD = 1000.0
# A model that was saved without a range holds its answers to one after this many labels.
RANGE_LABELS = 1024

BASELINE = np.dtype(
    [
        ("scores", "f8", MAX_CLASSES),  # log odds against the first class; or the mean
        ("counts", "f8", MAX_CLASSES),
        ("classes", "i8"),  # met so far
        ("impurity", "f8"),  # the chance that two labels differ
        ("behind_mean", "f8"),  # labels
        ("low", "f8"),
        ("high", "f8"),
        ("unbounded_for", "i8"),  # labels until the range applies
        ("round_sum", "f8"),  # of the labels since the last refresh, less the mean
        ("round_low", "f8"),
        ("round_high", "f8"),
        ("reach", "f8"),  # no label counts as further from the mean
    ]
)


def start_baseline(baseline: Any, class_count: int) -> None:
    baseline["classes"], baseline["impurity"], baseline["unbounded_for"] = class_count, 0.5, 1
    baseline["low"] = baseline["round_low"] = baseline["reach"] = 1e100
    baseline["high"] = baseline["round_high"] = -1e100


@inline_subkernel
def count_label(baseline: Any, label: float, regression: bool) -> None:
    if not regression:
        baseline["counts"][int(label)] += 1
        baseline["classes"] = max(baseline["classes"], int(label) + 1)
        return
    reach = baseline["reach"]
    baseline["round_sum"] += max(-reach, min(reach, label - baseline["scores"][0]))
    baseline["low"], baseline["high"] = min(baseline["low"], label), max(baseline["high"], label)
    baseline["round_low"] = min(baseline["round_low"], label)
    baseline["round_high"] = max(baseline["round_high"], label)
    baseline["unbounded_for"] = max(0, baseline["unbounded_for"] - 1)


@inline_subkernel
def within_range(baseline: Any, number: float) -> float:
    if baseline["unbounded_for"]:
        return number
    return float(max(baseline["low"], min(baseline["high"], number)))


@subkernel
def refresh_shares(baseline: Any, kept: float) -> None:
    """Work out the classes' scores from their counts, and keep this share of the counts."""
    counts, classes, total, squares = baseline["counts"], baseline["classes"], 0.0, 0.0
    for index in range(classes):
        total += counts[index] + 0.5
        squares += (counts[index] + 0.5) ** 2
    baseline["impurity"] = 1 - squares / total**2
    for index in range(classes):
        baseline["scores"][index] = np.log((counts[index] + 0.5) / (counts[0] + 0.5))
    for index in range(classes):
        counts[index] *= kept


@subkernel
def refresh_mean(baseline: Any, labels: int) -> None:
    """Take the last round of `labels` into the mean."""
    low, high, scores = baseline["round_low"], baseline["round_high"], baseline["scores"]
    baseline["behind_mean"] = min(baseline["behind_mean"] + labels, MEMORY)
    scores[0] += baseline["round_sum"] / baseline["behind_mean"]
    if high > low:
        baseline["reach"] = WILD * (high - low)
        if not low - baseline["reach"] < scores[0] < high + baseline["reach"]:
            scores[0], baseline["behind_mean"] = (low + high) / 2, 1
    baseline["round_sum"], baseline["round_low"], baseline["round_high"] = 0, 1e100, -1e100
