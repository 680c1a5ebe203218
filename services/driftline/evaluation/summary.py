"""What `evaluate --json` prints."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean, stdev
from typing import Any

from driftline.evaluation.running import CurvePoint, Trial
from driftline.model.metrics.values import MetricValues


def summarise(
    trial: Trial, overall: MetricValues, protocol: dict[str, Any], seconds: float
) -> dict[str, Any]:
    """A run's summary, without the scores that are undefined or belong to another task."""
    model, scores = trial.model, asdict(overall)
    scores["classes"] = {name: defined(each) for name, each in scores["classes"].items()} or None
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
