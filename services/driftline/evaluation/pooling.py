"""The scores of several shards as one."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from driftline.model.classes import Classes
from driftline.model.metrics.hit_rate import hit_scores
from driftline.model.metrics.ranking import Ranking
from driftline.model.metrics.score_counts import ScoreCounts
from driftline.model.metrics.tracker import with_parts
from driftline.model.metrics.values import MetricValues, class_scores, regression_scores
from driftline.records.schema import Target


class Scored(Protocol):
    """A model, or whatever else keeps score of one."""

    quality: Any

    @property
    def classes(self) -> list[str]: ...


class PooledQuality:
    """Adds up the shards' tallies, each of which numbers the classes in its own way."""

    def __init__(self, target: Target | None, shards: Sequence[Scored]) -> None:
        self._target, self._shards = target, shards

    def tally(self) -> list[Any]:
        return [shard.quality.tally() for shard in self._shards]

    def overall(self) -> MetricValues:
        counted = self.since([])
        return with_parts(counted, [s.quality for s in self._shards]) if self._target else counted

    def score_counts(self) -> ScoreCounts | None:
        """What was served for the overall measures' `positive_class`."""
        if self._target is None:
            return None
        return Ranking([shard.quality.ranking for shard in self._shards], self.since([])).scores

    def since(self, earlier: list[Any]) -> MetricValues:
        """Accuracy, error or hit rate over the labels that came after the tally `earlier`."""
        now, target = self.tally(), self._target
        if target is None:
            return hit_scores(np.sum(now, axis=0) - sum(earlier))
        pairs = zip(self._shards, earlier, strict=False)
        earlier = [shard.quality.in_present_classes(tally) for shard, tally in pairs]
        gains = [
            shard.quality.sums_since(tally)
            for shard, tally in zip(self._shards, earlier, strict=False)
        ]
        sums = np.sum(gains or [tally.sums for tally in now], axis=0)
        if target.task == "regression":
            labels = sum(tally.labels for tally in now) - sum(tally.labels for tally in earlier)
            return regression_scores(labels, sums)
        # Shards may have met a flag in different spellings.
        first, *others = (shard.classes for shard in self._shards)
        known = Classes(target, first)
        index = {name: number for number, name in enumerate(first)}
        names = list(first)
        for name in (name for classes in others for name in classes if name not in index):
            if (number := known.index_of(name)) is None:
                number, names = len(names), [*names, name]
                known = Classes(target, names)
            index[name] = number
        confusion = np.zeros((len(names), len(names) + 1), np.int64)
        departed = np.zeros(len(names) + 1, np.int64)
        for sign, tallies in ((1, now), (-1, earlier)):
            for shard, tally in zip(self._shards, tallies, strict=False):
                at = np.array([index[name] for name in shard.classes[: len(tally.confusion)]], int)
                np.add.at(confusion, np.ix_(at, np.append(0, at + 1)), sign * tally.confusion)
                np.add.at(departed, np.append(0, at + 1), sign * tally.departed)
        ranking = known.ranking if target.task == "ordinal" else None
        return class_scores(confusion, departed, sums, names, ranking)
