"""What `evaluate --json` prints."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean, stdev
from typing import Any

from driftline.evaluation.running import CurvePoint, Trial
from driftline.model.metrics.score_counts import ScoreCounts
from driftline.model.metrics.values import MetricValues

# A class is rare below this share of the labels, where accuracy says little about it.
_RARE_SHARE = 0.1
_TOP_SHARES, _PROBABILITIES = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25), (0.9, 0.5)


def summarise(
    trial: Trial, overall: MetricValues, protocol: dict[str, Any], seconds: float
) -> dict[str, Any]:
    """A run's summary, without the scores that are undefined or belong to another task."""
    model, scores = trial.model, asdict(overall)
    for key in ("classes", "actions"):
        scores[key] = {name: defined(each) for name, each in scores[key].items()} or None
    scores["thresholds"] = _thresholds(trial.quality.score_counts())
    sharding = {"shards": len(trial.shards), "unroutable_rows": trial.unroutable_rows}
    return {
        "source": trial.source.name,
        "learner": model.options.kind,
        "target": model.schema.target and model.schema.target.name,
        "task": model.schema.task,
        "features": len(trial.pipeline.schema.features),
        "rows": trial.rows,
        **defined({"time": trial.layout.time_column}),
        **(sharding if len(trial.shards) > 1 else {}),
        **protocol,
        **defined(scores),
        "rules": trial.rule_count,
        "unreadable_cells": dict(+trial.source.unreadable),
        "skipped_lines": trial.source.skipped,
        "missing_values": dict(+Counter(trial.fields.by_field(trial.fields.missing))),
        "clipped_values": dict(+Counter(trial.fields.by_field(trial.fields.clipped))),
        "seconds": seconds,
        "rows_per_second": trial.rows / seconds,
    }


def has_rare_class(summary: dict[str, Any]) -> bool:
    return "auc" in summary and bool(positive_share(summary) < _RARE_SHARE)


def positive_share(summary: dict[str, Any]) -> float:
    return float(summary["positives"] / (summary["positives"] + summary["negatives"]))


def _thresholds(counts: ScoreCounts | None) -> list[dict[str, Any]] | None:
    """What some usual conditions of an action would have caught, narrowest first."""
    if counts is None:
        return None
    labels = counts.negatives.sum() + counts.positives.sum()
    found = [("top", counts.top(share)) for share in _TOP_SHARES if share * labels >= 1]
    found += [("probability", each) for each in map(counts.above, _PROBABILITIES) if each]
    return [{"by": by, **each._asdict()} for by, each in sorted(found, key=lambda p: p[1].share)]


def spread(points: Sequence[CurvePoint]) -> dict[str, dict[str, float]]:
    """How each score, and the number of rules, varies over test blocks or folds."""
    series = {
        name: [score for point in points if (score := getattr(point.scores, name)) is not None]
        for name in ("accuracy", "mae", "rmse")
    }
    series["rules"] = [point.rules for point in points]
    return {name: _statistics(values) for name, values in series.items() if values}


def _statistics(values: list[float]) -> dict[str, float]:
    deviation = stdev(values) if len(values) > 1 else None
    return defined(
        {"mean": fmean(values), "std": deviation, "min": min(values), "max": max(values)}
    )


def defined(scores: dict[str, Any]) -> dict[str, Any]:
    return {name: score for name, score in scores.items() if score is not None}
