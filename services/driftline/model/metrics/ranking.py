"""Keeps score of how a model ranks one class, far enough back to hold hundreds of a rare one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import restored
from driftline.model.classes import Classes
from driftline.model.metrics.score_counts import BINS, ScoreCounts, bin_of
from driftline.model.metrics.values import ActionScores, ClassScores, MetricValues, ratio
from driftline.records.decision import MAX_ACTIONS, Decision

# Recent measures cover the open block and the full ones before it. A block is full with this many
# labels, of which this many are of the class and this many are not; or else at the limit.
FULL_BLOCKS, BLOCK_LABELS, BLOCK_RARE_LABELS, BLOCK_LIMIT = 4, 1250, 100, 1_000_000
# A target still has two classes while the rarer has this many labels for each of a stray class.
_LABELS_PER_STRAY = 20

_BLOCKS = FULL_BLOCKS + 1
# After the bins, a label is counted by whether the class was predicted, and then by its action.
_PREDICTED, _ACTIONS = BINS, BINS + 2


class RankingTracker:
    """Counts labels by what was served for one class: the decision's, or else the first.

    With two classes, the first one's counts tell the other's.
    """

    def __init__(self, classes: Classes, decision: Decision | None = None) -> None:
        self._classes, self._decision = classes, decision
        # [block, whether the label is of the class, column]. The last block is every label ever.
        self._counts = np.zeros((_BLOCKS + 1, 2, _ACTIONS + MAX_ACTIONS + 1), np.int64)
        self._losses = np.zeros(_BLOCKS)
        self._open = np.zeros(3, np.int64)  # which block, and its negatives and positives

    @property
    def class_name(self) -> str | None:
        return self._decision.class_ if self._decision else next(iter(self._classes.names), None)

    @property
    def class_index(self) -> int:
        """-1 while the model has not met the class."""
        names, name = self._classes.names, self.class_name
        return names.index(name) if name in names else -1

    def record(
        self, labels: Floats, served: Floats, probabilities: Floats, actions: Floats, losses: Floats
    ) -> None:
        """Add a batch. `probabilities` are the class's, and `actions` may have no rows."""
        rows, tallies = (labels, served, probabilities, actions, losses), (self._losses, self._open)
        _record(*rows, self.class_index, self._counts, *tallies)

    def follow(self, decision: Decision | None) -> None:
        """Go on under another decision, with the counts that keep their meaning."""
        name, before, self._decision = self.class_name, self._decision, decision
        if name != self.class_name:
            self._clear()
        elif before != decision:
            self._counts[..., _ACTIONS:] = 0

    def renumber(self, indexes: Floats) -> None:
        if not self._decision and np.isnan(indexes[0]):
            self._clear()

    def _clear(self) -> None:
        for array in (self._counts, self._losses, self._open):
            array.fill(0)

    def counts_for(self, name: str, recent: bool) -> Integers:
        """[whether the label is of this class, column]. Another class is taken for all the rest."""
        counts: Integers = self._counts[:-1].sum(axis=0) if recent else self._counts[-1].copy()
        if name != self.class_name:
            counts = counts[::-1]
            for columns in (slice(BINS), slice(_PREDICTED, _ACTIONS)):
                counts[:, columns] = counts[:, columns][:, ::-1]
        return counts

    @property
    def recent_log_loss(self) -> float | None:
        loss, labels = float(self._losses.sum()), self._counts[:-1, :, _PREDICTED:_ACTIONS].sum()
        return None if np.isnan(loss) else ratio(loss, int(labels))

    def state(self) -> State:
        places = np.flatnonzero(self._counts)
        counts = {"places": places, "counts": self._counts.take(places)}
        return {**counts, "losses": self._losses, "open": self._open}

    def restore(self, state: State) -> None:
        places = state["places"].astype(np.int64)
        self._counts.put(places, restored(state["counts"], places))
        self._losses = restored(state["losses"], self._losses)
        self._open = restored(state["open"], self._open)
        if not 0 <= self._open[0] < _BLOCKS or (state["counts"] < 0).any():
            raise ValueError("the counts of ranked labels are impossible")


class Ranking:
    """The measures of one class, from the trackers of one or more shards.

    The class is the decision's, or else the rarer of two. Without one, there are no measures.
    """

    def __init__(
        self, trackers: Sequence[RankingTracker], overall: MetricValues, recent: bool = False
    ) -> None:
        self._decision = decision = trackers[0]._decision
        self._pair = _two_classes(overall.classes)
        mirrored = all(each.class_name in (*self._pair, None) for each in trackers)
        self.name = decision.class_ if decision else self._pair[1] if self._pair else None
        self.scores: ScoreCounts | None = None
        if self.name is None or not (decision or mirrored):
            self.name = None
            return
        self._counts = np.sum([each.counts_for(self.name, recent) for each in trackers], axis=0)
        if self._counts.any(axis=1).all():
            self.scores = ScoreCounts(*self._counts[:, :BINS])

    def added_to(self, values: MetricValues) -> MetricValues:
        if self.name is None:
            return values
        negatives, positives = self._counts[:, _PREDICTED:_ACTIONS].sum(axis=1).tolist()
        scores = self.scores
        return replace(
            values,
            positive_class=self.name,
            positives=positives,
            negatives=negatives,
            average_precision=scores.average_precision if scores else None,
            auc=scores.auc if scores else None,
            baseline_log_loss=scores.baseline_log_loss if scores and self._pair else None,
            actions=self._action_scores(),
        )

    def with_longer_view(self, values: MetricValues) -> MetricValues:
        """Take the class's precision and recall from these counts, if `values` has few of it."""
        own = values.classes.get(self.name or "")
        if not (own and self.name) or own.labels >= FULL_BLOCKS * BLOCK_RARE_LABELS:
            return values
        (_, false_alarms), (misses, hits) = self._counts[:, _PREDICTED:_ACTIONS].tolist()
        if hits + misses <= own.labels:
            return values
        longer = ClassScores.of(hits, hits + misses, hits + false_alarms)
        return replace(values, classes=values.classes | {self.name: longer})

    def _action_scores(self) -> dict[str, ActionScores]:
        negatives, positives = self._counts[:, _ACTIONS:].tolist()
        names, every = self._decision.names if self._decision else (), sum(negatives + positives)
        return {
            name: ActionScores(
                wrong + hits,
                ratio(wrong + hits, every),
                ratio(hits, wrong + hits),
                ratio(hits, sum(positives)),
            )
            for name, wrong, hits in zip(names, negatives, positives, strict=False)
        }


def _two_classes(classes: dict[str, ClassScores]) -> list[str]:
    """The commoner and the rarer, if any others are strays. Else nothing."""
    names = sorted(classes, key=lambda name: (-classes[name].labels, name))
    strays = sum(classes[name].labels for name in names[2:])
    two = len(names) > 1 and classes[names[1]].labels >= _LABELS_PER_STRAY * strays
    return names[:2] if two else []


@kernel
def _record(
    labels: Floats,
    served: Floats,
    probabilities: Floats,
    actions: Floats,
    losses: Floats,
    index: int,
    counts: Integers,
    block_losses: Floats,
    now: Integers,
) -> None:
    for row in range(len(labels)):
        if np.isnan(labels[row]) or np.isnan(served[row]) or np.isnan(probabilities[row]):
            continue
        size = now[1] + now[2]
        if size >= BLOCK_LABELS and (
            min(now[1], now[2]) >= BLOCK_RARE_LABELS or size >= BLOCK_LIMIT
        ):
            now[0], now[1], now[2] = (now[0] + 1) % _BLOCKS, 0, 0
            counts[now[0]].fill(0)
            block_losses[now[0]] = 0
        positive, place = int(labels[row] == index), bin_of(probabilities[row], BINS)
        now[1 + positive] += 1
        block_losses[now[0]] += losses[row]
        for block in (now[0], _BLOCKS):
            counts[block, positive, place] += 1
            counts[block, positive, _PREDICTED + int(served[row] == index)] += 1
            if len(actions) and 0 <= actions[row] <= MAX_ACTIONS:
                counts[block, positive, _ACTIONS + int(actions[row])] += 1
