"""How good a run of predictions was. A score that is undefined is None, never 0."""

from dataclasses import dataclass, field, replace

import numpy as np

from driftline.kernels.types import Floats, Integers

RECENT_LABELS = 5000

# For classes, the sums are the hits of each baseline, and the model's on classes that have left.
_MAJORITY_HITS, _LAST_HITS, DEPARTED_HITS = range(3)


@dataclass(frozen=True, slots=True)
class ClassScores:
    """The measures of one class."""

    labels: int
    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def of(cls, hits: int, due: int, said: int) -> "ClassScores":
        return cls(due, ratio(hits, said), ratio(hits, due), ratio(2 * hits, due + said))


@dataclass(frozen=True, slots=True)
class ActionScores:
    """The measures of one of a decision's actions, over the events that got a label."""

    labels: int
    share: float | None
    precision: float | None  # the share of its events that were of the decision's class
    recall: float | None  # the share of that class that it was taken for


@dataclass(frozen=True, slots=True)
class MetricValues:
    """The measures of a run of predictions."""

    labels: int = 0
    accuracy: float | None = None
    kappa: float | None = None
    majority_accuracy: float | None = None  # of always answering the commonest class so far
    last_label_accuracy: float | None = None  # of repeating the previous label
    classes: dict[str, ClassScores] = field(default_factory=dict)
    log_loss: float | None = None
    baseline_log_loss: float | None = None  # of always answering the shares of two classes
    # The decision's class, or the rarer of two; and the answered labels of it and of the rest.
    positive_class: str | None = None
    positives: int | None = None
    negatives: int | None = None
    average_precision: float | None = None
    auc: float | None = None
    actions: dict[str, ActionScores] = field(default_factory=dict)
    mae: float | None = None  # for ordinal classes, in steps along their order
    rmse: float | None = None
    mean_mae: float | None = None  # of always answering the mean so far
    last_label_mae: float | None = None
    interval: float | None = None  # the coverage that is aimed at
    coverage: float | None = None
    interval_width: float | None = None
    interval_score: float | None = None  # the width, plus a penalty for the distance of each miss
    # For recommendations, a label is an item that was held out of its event.
    hit_rate: float | None = None
    popular_hit_rate: float | None = None  # of recommending equally many popular items
    full_popular_hit_rate: float | None = None  # of always recommending as many as are allowed
    mean_recommendations: float | None = None

    @property
    def positive_share(self) -> float | None:
        """The average precision of a model that knows nothing."""
        return ratio(self.positives or 0, (self.positives or 0) + (self.negatives or 0))


def regression_scores(labels: int, sums: Floats) -> MetricValues:
    answered, error, squared_error, mean_error, last_error = sums.tolist()
    if not answered:
        return MetricValues(labels)
    return MetricValues(
        labels,
        mae=error / answered,
        rmse=(squared_error / answered) ** 0.5,
        mean_mae=mean_error / answered,
        last_label_mae=last_error / answered,
    )


def class_scores(
    confusion: Integers,
    departed: Integers,
    sums: Floats,
    classes: list[str],
    ranking: Integers | None,
) -> MetricValues:
    """The measures of a confusion matrix [label, 1 + prediction], with nulls in column 0.

    `departed` is one more row, for the labels of classes that have left.
    """
    actual, answers = confusion.sum(axis=1), confusion[:, 1:]
    predicted, hits = answers.sum(axis=0) + departed[1:], answers.diagonal()
    if not (labels := int(actual.sum() + departed.sum())):
        return MetricValues()
    accuracy = float(hits.sum() + sums[DEPARTED_HITS]) / labels
    by_chance = float((actual / labels) @ (predicted / labels))
    counts = zip(classes, hits.tolist(), actual.tolist(), predicted.tolist(), strict=True)
    scores = MetricValues(
        labels,
        accuracy=accuracy,
        kappa=ratio(accuracy - by_chance, 1 - by_chance) if np.count_nonzero(actual) > 1 else None,
        majority_accuracy=float(sums[_MAJORITY_HITS]) / labels,
        last_label_accuracy=float(sums[_LAST_HITS]) / labels,
        classes={name: ClassScores.of(*each) for name, *each in counts},
    )
    if ranking is None:
        return scores
    ranks = np.argsort(ranking)
    steps = np.abs(ranks[:, None] - ranks)
    return replace(scores, mae=ratio(int((steps * answers).sum()), int(answers.sum())))


def with_rare_classes(recent: MetricValues, overall: MetricValues) -> MetricValues:
    """The recent measures, with the overall ones for a class that has not been seen lately."""
    classes = {
        name: overall.classes[name] if scores.f1 is None else scores
        for name, scores in recent.classes.items()
    }
    return replace(recent, classes=classes)


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True, slots=True)
class ModelStatus:
    """A model's size and recent quality, for metrics."""

    examples_learned: int
    rules: int
    scores: MetricValues
    labels_dropped: int = 0
    drift_episodes: int = 0
    drifting: bool = False
    sole_class: str | None = None  # if many labels have all been of one


def sole_class_warning(name: str) -> str:
    return (
        f"Every label so far is {name!r}, so the model can give no other answer. If records leave "
        "the other class out, name it in target.default, or in labels.default if none is sent."
    )
