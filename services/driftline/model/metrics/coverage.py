"""Keeps score of intervals: how often they held the label, and how wide they were."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, State
from driftline.learners.contract import is_moderate, restored
from driftline.model.metrics.values import RECENT_LABELS, MetricValues

# The columns of an outcome.
_LABELS, _COVERED, _WIDTH, _DISTANCE = range(4)


class Coverage:
    """The measures of served intervals, overall and lately."""

    def __init__(self, level: float) -> None:
        self._level, self._totals = level, np.zeros(4)
        self._outcomes = np.zeros((RECENT_LABELS, 4))  # a ring

    def record(self, labels: Floats, lows: Floats, highs: Floats) -> None:
        _record(labels, lows, highs, self._totals, self._outcomes)

    def added_to(self, values: MetricValues, shards: Sequence["Coverage"] = ()) -> MetricValues:
        """With the recent measures or, given `shards`, with their overall ones."""
        sums = np.sum([each._totals for each in shards] or self._outcomes, axis=0)
        if not sums[_LABELS]:
            return values
        _, covered, width, distance = (sums / sums[_LABELS]).tolist()
        score = width + distance * 2 / (1 - self._level)
        measures = {"coverage": covered, "interval_width": width, "interval_score": score}
        return replace(values, interval=self._level, **measures)

    def state(self) -> State:
        return {"totals": self._totals, "outcomes": self._outcomes}

    def restore(self, state: State) -> None:
        self._totals = restored(state["totals"], self._totals)
        self._outcomes = restored(state["outcomes"], self._outcomes)
        if not (is_moderate(self._totals) and 0 <= self._totals[_LABELS] < 2**62):
            raise ValueError("the intervals' scores are impossible")


@kernel
def _record(labels: Floats, lows: Floats, highs: Floats, totals: Floats, outcomes: Floats) -> None:
    for row, label in enumerate(labels):
        if np.isnan(label) or np.isnan(lows[row]):
            continue
        outcome = outcomes[int(totals[_LABELS]) % RECENT_LABELS]
        outcome[_DISTANCE] = max(lows[row] - label, label - highs[row], 0)
        outcome[_LABELS], outcome[_COVERED] = 1, outcome[_DISTANCE] == 0
        outcome[_WIDTH] = highs[row] - lows[row]
        for column in range(len(totals)):
            totals[column] += outcome[column]
