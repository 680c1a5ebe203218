"""The panels on decisions and intervals."""

from dashboard.panels import Panel, graph
from dashboard.queries import EACH_SHARD, by_shard


def outputs() -> list[Panel]:
    def by_action(title: str, description: str, metric: str) -> Panel:
        lines = {EACH_SHARD + " {{action}}": by_shard(metric, "action")}
        return graph(title, description, "percentunit", lines).no_value("For a decision")

    def of_intervals(title: str, description: str, unit: str, metric: str) -> Panel:
        lines = {EACH_SHARD: by_shard(metric)}
        return graph(title, description, unit, lines, width=12).no_value("For target.interval")

    return [
        by_action("Actions taken", "As a share of the events that got a label.", "action_ratio"),
        by_action(
            "Precision of each action",
            "Share of its events that were of the decision's class.",
            "action_precision_ratio",
        ),
        by_action(
            "Recall of each action",
            "Share of the decision's class that it was taken for. `otherwise` has the rest.",
            "action_recall_ratio",
        ),
        of_intervals(
            "Coverage",
            "Share of the last 5,000 labels that their interval held. It aims at target.interval.",
            "percentunit",
            "coverage_ratio",
        ),
        of_intervals(
            "Interval width",
            "The mean, in the target's unit. It grows when the model is less sure.",
            "short",
            "interval_width",
        ),
    ]
