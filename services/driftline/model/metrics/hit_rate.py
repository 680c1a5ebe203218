"""Keeps score of recommendations: how often they name an item that was held out of the event."""

import numpy as np

from driftline.kernels.types import Integers, State
from driftline.learners.armga.rulebook import OUTCOME_WIDTH, TRIED
from driftline.learners.contract import restored
from driftline.model.metrics.values import MetricValues

RECENT_EVENTS = 2000


class HitRate:
    """How often recommendations name a held-out item, overall and lately."""

    def __init__(self) -> None:
        self.events = 0  # also those with too few items to hold one out
        self._totals = np.zeros(OUTCOME_WIDTH, np.int64)
        self._recent = np.zeros((RECENT_EVENTS, OUTCOME_WIDTH), np.int64)  # a ring

    def record(self, outcomes: Integers) -> None:
        self.events += len(outcomes)
        self._totals += outcomes.sum(axis=0)
        newest = outcomes[-RECENT_EVENTS:]
        self._recent[np.arange(self.events - len(newest), self.events) % RECENT_EVENTS] = newest

    def overall(self) -> MetricValues:
        return hit_scores(self._totals)

    def recent(self) -> MetricValues:
        """The measures over the last `RECENT_EVENTS` events."""
        return hit_scores(self._recent.sum(axis=0))

    def tally(self) -> Integers:
        return self._totals.copy()

    def since(self, earlier: Integers) -> MetricValues:
        return hit_scores(self._totals - earlier)

    def state(self) -> State:
        return {"events": np.array(self.events), "totals": self._totals, "recent": self._recent}

    def restore(self, state: State) -> None:
        self.events = int(state["events"])
        self._totals = restored(state["totals"], self._totals)
        self._recent = restored(state["recent"], self._recent)


def hit_scores(sums: Integers) -> MetricValues:
    if not (tried := int(sums[TRIED])):
        return MetricValues()
    _, hits, popular, full_popular, offered = (sums / tried).tolist()
    return MetricValues(
        tried,
        hit_rate=hits,
        popular_hit_rate=popular,
        full_popular_hit_rate=full_popular,
        mean_recommendations=offered,
    )
