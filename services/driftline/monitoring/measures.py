"""The gauges of a model's probabilities, and of the decisions and intervals that it serves."""

from collections.abc import Callable, Mapping
from operator import attrgetter

from driftline.monitoring.status import ShardStatus


def _score(name: str) -> Callable[[ShardStatus], float | None]:
    return attrgetter(f"model.scores.{name}")


def _of_class(name: str) -> Callable[[ShardStatus], Mapping[str | None, float | None]]:
    return lambda status: {status.model.scores.positive_class: _score(name)(status)}


MEASURE_GAUGES = {
    "log_loss": ("Of recent probabilities, in nats.", _score("log_loss")),
    "baseline_log_loss": (
        "That of always answering the recent shares of two classes.",
        _score("baseline_log_loss"),
    ),
}
SPLIT_MEASURE_GAUGES = {
    "average_precision_ratio": (
        "Of the decision's class, or of the rarer of two.",
        "class",
        _of_class("average_precision"),
    ),
    "auc_ratio": ("Area under that class's ROC curve.", "class", _of_class("auc")),
    "positive_labels": ("Labels of that class that those cover.", "class", _of_class("positives")),
    "negative_labels": ("Other labels that those cover.", "class", _of_class("negatives")),
}
