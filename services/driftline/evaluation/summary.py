"""What `evaluate --json` prints."""

from dataclasses import asdict
from typing import Any

from driftline.model.model import Model
from driftline.sources.source import Source


def summarise(model: Model, source: Source, rows: int, seconds: float) -> dict[str, Any]:
    """Scores that are undefined, or belong to another task, are left out."""
    scores = asdict(model.quality.overall())
    scores["classes"] = {name: _defined(each) for name, each in scores["classes"].items()} or None
    return {
        "source": source.name,
        "learner": model.options.kind,
        "target": model.schema.target.name,
        "task": model.schema.target.task,
        "features": len(model.schema.features),
        "rows": rows,
        **_defined(scores),
        "rules": model.rule_count,
        "unreadable_cells": dict(+source.unreadable),
        "seconds": seconds,
        "rows_per_second": rows / seconds,
    }


def _defined(scores: dict[str, Any]) -> dict[str, Any]:
    return {name: score for name, score in scores.items() if score is not None}
