"""The metrics that set a challenger beside its model."""

from collections.abc import Callable, Mapping

from driftline.monitoring.status import ShardStatus

_Gauges = Mapping[str, tuple[str, Callable[[ShardStatus], float | None]]]
_SplitGauges = Mapping[str, tuple[str, str, Callable[[ShardStatus], Mapping[str, float | None]]]]


def _losses(status: ShardStatus) -> Mapping[str, float | None]:
    paired = status.comparison
    return {"model": paired.model, "challenger": paired.challenger} if paired else {}


def _difference(status: ShardStatus) -> Mapping[str, float | None]:
    if not (paired := status.comparison):
        return {}
    low, high = paired.interval or (None, None)
    return {"mean": paired.difference, "low": low, "high": high}


CHALLENGER_GAUGES: _Gauges = {
    "model_version": ("The model_version of its predictions.", lambda s: s.version),
    "challenger_accuracy_ratio": (
        "Share of the challenger's recent answers that were right.",
        lambda s: s.challenger.scores.accuracy if s.challenger else None,
    ),
    "challenger_mean_absolute_error": (
        "Of the challenger's recent answers.",
        lambda s: s.challenger.scores.mae if s.challenger else None,
    ),
    "compared_labels": (
        "Recent labels whose events both the model and its challenger answered.",
        lambda s: s.comparison.labels if s.comparison else None,
    ),
}
SPLIT_CHALLENGER_GAUGES: _SplitGauges = {
    "compared_loss": ("Log loss or squared error of model and challenger.", "role", _losses),
    "compared_loss_difference": (
        "The challenger's loss less the model's (mean), and its 99% interval (low, high).",
        "estimate",
        _difference,
    ),
}
