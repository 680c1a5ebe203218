"""Keeps score of a model's predictions, beside two baselines that learn nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import restored
from driftline.model.classes import Classes
from driftline.model.metrics.calibration import Calibration, confidences_of, probabilities_of
from driftline.model.metrics.coverage import Coverage
from driftline.model.metrics.ranking import Ranking, RankingTracker
from driftline.model.metrics.values import (
    DEPARTED_HITS,
    RECENT_LABELS,
    MetricValues,
    class_scores,
    regression_scores,
)
from driftline.records.predictions import renumber
from driftline.records.schema import SupervisedSchema

# The columns of an outcome. The usual label is the commonest class so far, or the mean.
_LABEL, _PREDICTION, _USUAL, _LAST = range(4)


class Tally(NamedTuple):
    """The running sums at one moment."""

    labels: int
    confusion: Integers
    sums: Floats
    departed: Integers
    renumberings: int  # how many came before
    stretch: int  # the one that begins here

    def renumbered(self, indexes: Floats) -> "Tally":
        """The same sums once classes have left. `indexes` has each one's new index, or NaN.

        To have predicted a class that has left counts as a miss, unless it was a hit.
        """
        stays = ~np.isnan(indexes[: len(self.confusion)])
        table, columns = np.vstack([self.confusion, self.departed]), np.append(True, stays)
        table[:, 0] += table[:, ~columns].sum(axis=1)
        table, rows, sums = table[:, columns], np.append(stays, False), self.sums.copy()
        sums[DEPARTED_HITS] += self.confusion[:, 1:].diagonal()[~stays].sum()
        confusion, departed = np.ascontiguousarray(table[rows]), table[~rows].sum(axis=0)
        return Tally(self.labels, confusion, sums, departed, self.renumberings + 1, self.stretch)


class MetricTracker:
    """The measures of a model and two baselines, overall and lately."""

    def __init__(self, schema: SupervisedSchema, classes: Classes) -> None:
        self._task, self._classes, level = schema.target.task, classes, schema.target.interval
        self.calibration, self.ranking = Calibration(), RankingTracker(classes, schema.decision)
        self.coverage = Coverage(level) if level else None
        self._outcomes = np.zeros((RECENT_LABELS, 4))  # a ring
        self._baselines = np.full(2, np.nan)  # what each will answer next
        self._class_counts = np.zeros(len(classes.names), np.int64)
        self._confusion = np.zeros((len(classes.names), len(classes.names) + 1), np.int64)
        # One more row of the confusion matrix, for the labels of all classes that have left.
        self._departed = np.zeros(len(classes.names) + 1, np.int64)
        self._renumberings: list[Floats] = []  # for `since`, from the first `tally` on
        # The sums from each `tally` to the next. After one huge error, a difference of two running
        # sums would round to nothing.
        self._stretches: list[Floats] = []
        self._sums = np.zeros(5)
        self._labels = 0

    def record(
        self, labels: Floats, predictions: Floats, served: Callable[[Floats], Floats] | None = None
    ) -> Floats:
        """Score a batch, and return the predictions that were scored.

        For late labels, `served` exchanges each row's answers for those that its event was given.
        The baselines' are among them, or they would know labels that the model could not.
        """
        if new := len(self._classes.names) - len(self._class_counts):
            self._class_counts = np.pad(self._class_counts, (0, new))
            self._confusion = np.pad(self._confusion, (0, new))
            self._departed = np.pad(self._departed, (0, new))
        answers = np.empty((3, len(labels)))
        answers[0] = predictions
        _guess(labels, self._labels, self._baselines, self._class_counts, answers[1:])
        answers = served(answers) if served else answers
        tallies = self._outcomes, self._confusion, self._sums
        self._labels = _record(labels, answers, self._labels, *tallies)
        if self._stretches and self._task == "regression":
            outcomes = np.column_stack([labels, answers.T])[~np.isnan(labels)]
            _tally_all(np.ascontiguousarray(outcomes), self._confusion, self._stretches[-1])
        scored: Floats = answers[0]
        return scored

    def record_probabilities(
        self,
        labels: Floats,
        served: Floats,
        probabilities: Floats,
        known: Integers,
        late_confidences: Floats | None = None,
        decided: Floats | None = None,
    ) -> None:
        """Score a batch's probabilities. `served` is what `record` returned.

        Args:
            known: how many classes the model had at each row.
            late_confidences: if labels are late, the probability that `served` had. It takes the
                place of `probabilities`.
            decided: with a decision, a row of its class's probabilities and one of its actions.
        """
        index, confidences = self.ranking.class_index, late_confidences
        if confidences is None:
            confidences = confidences_of(served, probabilities)
            own = probabilities_of(index, probabilities)
        else:
            probabilities = probabilities[:0]
            own = np.where(served == index, confidences, 1 - confidences)
        losses = self.calibration.record(labels, served, confidences, probabilities, known)
        actions = own[:0]
        if decided is not None:
            # An event from before the decision has no figures, but two classes need none.
            own, actions = (
                np.where(np.isnan(decided[0]) & (known <= 2), own, decided[0]),
                decided[1],
            )
        self.ranking.record(labels, served, own, actions, losses)

    def renumber(self, indexes: Floats) -> None:
        """Follow classes that have left. Their labels still count overall, but not as recent."""
        self.ranking.renumber(indexes)
        _, self._confusion, self._sums, self._departed, *_ = self._totals().renumbered(indexes)
        self._class_counts = self._confusion.sum(axis=1)
        self._outcomes[: self._labels] = renumber(self._outcomes[: self._labels], indexes)
        self._baselines = renumber(self._baselines, indexes)
        if np.isnan(self._baselines[0]):
            self._baselines[0] = self._class_counts.argmax()
        if self._stretches:
            self._renumberings.append(indexes)

    @property
    def classes_seen(self) -> int:
        return int(np.count_nonzero(self._class_counts))

    @property
    def commonest_class(self) -> str:
        return self._classes.names[int(self._class_counts.argmax())]

    def overall(self) -> MetricValues:
        """The measures over every label so far."""
        return with_parts(self._counted(), [self])

    def _counted(self) -> MetricValues:
        return self._scores(self._labels, self._confusion, self._sums, self._departed)

    def recent(self) -> MetricValues:
        """The measures over the last `RECENT_LABELS` labels, or more for a rare class."""
        outcomes = self._outcomes[: self._labels]
        outcomes = outcomes[~np.isnan(outcomes[:, _LABEL])]
        confusion, sums = np.zeros_like(self._confusion), np.zeros_like(self._sums)
        _tally_all(outcomes, confusion, sums)
        values = self._scores(len(outcomes), confusion, sums, np.zeros_like(self._departed))
        ranking = Ranking([self.ranking], self._counted(), recent=True)
        values = ranking.with_longer_view(ranking.added_to(values))
        values = self.coverage.added_to(values) if self.coverage else values
        return replace(values, log_loss=self.ranking.recent_log_loss)

    def tally(self) -> Tally:
        self._stretches.append(np.zeros_like(self._sums))
        return self._totals()

    def _totals(self) -> Tally:
        arrays = self._confusion.copy(), self._sums.copy(), self._departed.copy()
        return Tally(self._labels, *arrays, len(self._renumberings), len(self._stretches) - 1)

    def in_present_classes(self, earlier: Tally) -> Tally:
        """An earlier tally, renumbered for the classes that have left since."""
        for indexes in self._renumberings[earlier.renumberings :]:
            earlier = earlier.renumbered(indexes)
        return earlier

    def sums_since(self, earlier: Tally) -> Floats:
        """What has been added to the sums of a tally that is `in_present_classes`."""
        if self._task != "regression":
            return self._sums - earlier.sums
        return sum(self._stretches[earlier.stretch :], np.zeros_like(self._sums))

    def since(self, earlier: Tally) -> MetricValues:
        """Accuracy or error over the labels that came after `earlier` was taken."""
        earlier = self.in_present_classes(earlier)
        labels, confusion, _, departed, *_ = self._totals()
        classes = len(earlier.confusion)
        confusion[:classes, : classes + 1] -= earlier.confusion
        departed[: classes + 1] -= earlier.departed
        return self._scores(labels - earlier.labels, confusion, self.sums_since(earlier), departed)

    def _scores(
        self, labels: int, confusion: Integers, sums: Floats, departed: Integers
    ) -> MetricValues:
        if self._task == "regression":
            return regression_scores(labels, sums)
        ranking = self._classes.ranking if self._task == "ordinal" else None
        return class_scores(
            confusion, departed, sums, self._classes.names[: len(confusion)], ranking
        )

    def state(self) -> State:
        return {
            "labels": np.array(self._labels),
            "outcomes": self._outcomes[: self._labels],
            "baselines": self._baselines,
            "confusion": self._confusion,
            "departed": self._departed,
            "sums": self._sums,
        }

    def restore(self, state: State) -> None:
        self._labels = int(state["labels"])
        classes = len(self._classes.names)
        outcomes = state["outcomes"]
        self._outcomes[: self._labels] = outcomes
        self._baselines = restored(state["baselines"], self._baselines)
        self._confusion = restored(state["confusion"], self._confusion)
        self._class_counts = self._confusion.sum(axis=1)
        self._departed = restored(state["departed"], self._departed)
        self._sums = restored(state["sums"], self._sums)
        indexes = np.append(outcomes, self._baselines)
        if classes and ((indexes < 0) | (indexes >= classes)).any():
            raise ValueError("a score refers to an unknown class")


def with_parts(counted: MetricValues, trackers: Sequence[MetricTracker]) -> MetricValues:
    """Overall accuracy or error, joined by the other measures of one or more shards."""
    values = Ranking([each.ranking for each in trackers], counted).added_to(counted)
    calibration = Calibration.pooled([each.calibration for each in trackers])
    if coverages := [each.coverage for each in trackers if each.coverage]:
        values = coverages[0].added_to(values, coverages)
    return replace(values, log_loss=calibration.log_loss)


@kernel
def _guess(
    labels: Floats, count: int, baselines: Floats, class_counts: Integers, guesses: Floats
) -> None:
    """What each baseline answers for each row."""
    usual, last = baselines
    for row in range(len(labels)):
        guesses[0, row], guesses[1, row], label = usual, last, labels[row]
        if np.isnan(label):
            continue
        count += 1
        last = label
        if len(class_counts):
            class_counts[int(label)] += 1
        if np.isnan(usual):
            usual = label
        elif len(class_counts) == 0:
            usual += (label - usual) / count
        elif class_counts[int(label)] > class_counts[int(usual)]:
            usual = label
    baselines[0], baselines[1] = usual, last


@kernel
def _record(
    labels: Floats,
    answers: Floats,
    count: int,
    outcomes: Floats,
    confusion: Integers,
    sums: Floats,
) -> int:
    for row in range(len(labels)):
        if not np.isnan(labels[row]):
            outcome = outcomes[count % RECENT_LABELS]
            outcome[_LABEL], outcome[_PREDICTION] = labels[row], answers[0, row]
            outcome[_USUAL], outcome[_LAST] = answers[1, row], answers[2, row]
            _tally(outcome, confusion, sums)
            count += 1
    return count


@kernel
def _tally_all(outcomes: Floats, confusion: Integers, sums: Floats) -> None:
    for index in range(len(outcomes)):
        _tally(outcomes[index], confusion, sums)


@subkernel
def _tally(outcome: Floats, confusion: Integers, sums: Floats) -> None:
    label, prediction = outcome[_LABEL], outcome[_PREDICTION]
    if len(confusion):
        confusion[int(label), 0 if np.isnan(prediction) else 1 + int(prediction)] += 1
        sums[0] += outcome[_USUAL] == label
        sums[1] += outcome[_LAST] == label
    elif not np.isnan(prediction):
        sums[0] += 1
        sums[1] += abs(prediction - label)
        sums[2] += (prediction - label) ** 2
        if not np.isnan(outcome[_LAST]):  # held-out rows are answered from the first on
            sums[3] += abs(outcome[_USUAL] - label)
            sums[4] += abs(outcome[_LAST] - label)
