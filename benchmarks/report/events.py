"""The blocks on event tables."""

from statistics import mean

from benchmarks.report.markdown import means, table
from benchmarks.report.stored import Stored, grid_block

PEER = "lightgbm-history"


def shares(stored: Stored) -> str:
    grid = stored.grid("events", "share")
    return table("Share", grid | {"Mean": means(grid, mean)}, ".0f")


def cpu(stored: Stored) -> str:
    grid = stored.grid("events", "cpu_seconds")
    return table("CPU seconds", grid | {"All": means(grid, sum)}, ".1f")


def headline(stored: Stored) -> str:
    grid = stored.grid("events", "share")
    gains, seconds = means(grid, mean), means(stored.grid("events", "cpu_seconds"), sum)
    rows = {
        model: {
            "Mean gain over the running mean": gains[model] / 100,
            "On its worst table": min(row[model] for row in grid.values()) / 100,
            "CPU time": seconds[model] / seconds[PEER],
        }
        for model in ("ensemble", "oga", PEER, "vowpal-wabbit")
        if model in gains
    }
    return table(f"{len(grid)} event tables", rows, ".0%")


BLOCKS = {
    "event headline": headline,
    "event shares": shares,
    "event precision": grid_block("events", "average_precision", "Average precision", ".3f"),
    "event auc": grid_block("events", "auc", "AUC", ".3f"),
    "event sure": grid_block("events", "right_when_sure", "Positive, if scored above 0.9", ".0%"),
    "event cpu": cpu,
}
