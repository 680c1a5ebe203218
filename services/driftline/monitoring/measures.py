"""The gauges of a model's probabilities, and of the decisions and intervals that it serves."""

import logging
from collections.abc import Callable, Mapping
from operator import attrgetter

from driftline.model.metrics.values import sole_class_warning
from driftline.monitoring.status import ShardStatus

log = logging.getLogger(__name__)


def _score(name: str) -> Callable[[ShardStatus], float | None]:
    return attrgetter(f"model.scores.{name}")


def _of_class(name: str) -> Callable[[ShardStatus], Mapping[str | None, float | None]]:
    return lambda status: {status.model.scores.positive_class: _score(name)(status)}


def _by_action(name: str) -> Callable[[ShardStatus], Mapping[str | None, float | None]]:
    return lambda s: {key: getattr(each, name) for key, each in s.model.scores.actions.items()}


def warn_of_unknown_class(shard: int, before: ShardStatus | None, now: ShardStatus) -> None:
    if _lacks_its_class(now) and not (before and _lacks_its_class(before)):
        advice = (
            "decision.class is none of the classes that the model has met, so no action is taken"
        )
        log.warning(advice, extra={"shard": shard})


def warn_of_sole_class(shard: int, before: ShardStatus | None, now: ShardStatus) -> None:
    if (name := now.model.sole_class) and not (before and before.model.sole_class):
        log.warning(sole_class_warning(name), extra={"shard": shard})


def _lacks_its_class(status: ShardStatus) -> bool:
    scores = status.model.scores
    several = bool(scores.actions) and len(scores.classes) > 1
    return several and scores.positive_class not in scores.classes


MEASURE_GAUGES = {
    "coverage_ratio": ("Share of recent labels that their interval held.", _score("coverage")),
    "interval_width": ("Mean width of those intervals.", _score("interval_width")),
    "log_loss": ("Log loss of recent probabilities, in nats.", _score("log_loss")),
    "baseline_log_loss": (
        "That of always answering the recent shares of two classes.",
        _score("baseline_log_loss"),
    ),
}
SPLIT_MEASURE_GAUGES = {
    "action_ratio": (
        "Share of recent labels whose event got an action.",
        "action",
        _by_action("share"),
    ),
    "action_precision_ratio": (
        "Share of an action's events that were of the decision's class.",
        "action",
        _by_action("precision"),
    ),
    "action_recall_ratio": (
        "Share of that class that got an action.",
        "action",
        _by_action("recall"),
    ),
    "average_precision_ratio": (
        "Average precision of the decision's class, or of the rarer of two.",
        "class",
        _of_class("average_precision"),
    ),
    "auc_ratio": ("Area under that class's ROC curve.", "class", _of_class("auc")),
    "positive_labels": ("Labels of that class that those cover.", "class", _of_class("positives")),
    "negative_labels": ("Other labels that those cover.", "class", _of_class("negatives")),
}
