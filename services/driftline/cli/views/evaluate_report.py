"""What `evaluate` prints for people."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from driftline.cli.terminal import plain_console
from driftline.cli.views.rule_table import rule_table
from driftline.cli.views.score_table import action_table, class_table, score_table, threshold_table
from driftline.cli.views.tables import figure_table
from driftline.errors import printable
from driftline.evaluation.job import Evaluation
from driftline.evaluation.summary import has_rare_class

Summary = dict[str, Any]

_RULES_SHOWN = 8
_LONGEST_NAME = 20
_PROTOCOLS = {
    "test-then-train": "each predicted and then learned",
    "late-labels": "each learned {delay} after it was predicted",
    "holdout": "{train_rows:,} learned and {test_rows:,} tested in turn",
    "cross-validation": "in {folds} stratified folds",
}
# Each figure's heading and format.
_FIGURES = {
    "average_precision": ("avg. precision", ".3f"),
    "auc": ("AUC", ".3f"),
    "log_loss": ("log loss", "#.3g"),
    "accuracy": ("accuracy", ".1%"),
    "hit_rate": ("hit rate", ".1%"),
    "kappa": ("kappa", ".3f"),
    "mae": ("MAE", ".4g"),
    "rmse": ("RMSE", ".4g"),
    "coverage": ("coverage", ".1%"),
    "rules": ("size", ",.0f"),
    "drift_episodes": ("falls", ","),
    "rows_per_second": ("rows/s", ",.0f"),
}
# A line has room for one of these sets. A rare class calls for the first.
_RANKING, _HITS = ("average_precision", "auc", "log_loss"), ("accuracy", "kappa")
_BASELINES = {
    "baseline_log_loss": ("always-shares", "log_loss"),
    "majority_accuracy": ("always-majority", "accuracy"),
    "last_label_accuracy": ("same-as-last", "accuracy"),
    "mean_mae": ("always-mean", "mae"),
    "last_label_mae": ("same-as-last", "mae"),
    "full_popular_hit_rate": ("most popular", "hit_rate"),
}


def print_report(job: Evaluation, summaries: Sequence[Summary], inferred: bool) -> None:
    """Print the summaries for people. `job` is that of the first summary."""
    console, summary = plain_console(), summaries[0]
    task = "{task} of {target!r}" if summary["target"] else "association rules"
    delay = summary.get("label_delay")
    words = summary | {"delay": f"{delay:,} rows" if isinstance(delay, int) else delay}
    console.print(
        f"{task} from {{features}} features".format_map(summary)
        + (" (inferred; --task changes it)" if inferred and summary["target"] else ""),
        f"{summary['rows']:,} rows, {_PROTOCOLS[summary['protocol']].format_map(words)}",
        sep="\n",
    )
    if len(summaries) > 1:
        console.print("", _comparison_table(summaries))
        return
    passes = " or ".join(map(str, sorted(set(summary.get("passes", [])))))
    speed = "{learner} at {rows_per_second:,.0f} a second".format_map(summary)
    console.print(f"{speed}, training in {passes} pass(es)" if passes else speed)
    console.print("", score_table(job.scores, rare := has_rare_class(summary)))
    if "calibration_error" in summary:
        console.print(f"Calibration error {summary['calibration_error']:.1%}.")
    if falls := summary.get("drift_episodes"):
        console.print(f"Quality fell {falls:,} time(s); --events and --plot say when.")
    if "spread" in summary:
        console.print("", _spread_table(summary))
    if job.scores.actions:
        console.print("", action_table(job.scores))
    if "thresholds" in summary and (rare or job.scores.actions):
        console.print("", threshold_table(summary["thresholds"]))
    if job.scores.classes:
        console.print("", class_table(job.scores))
    if "shards" in summary:
        whose = "a model of all rows" if job.shard is None else f"shard {job.shard}"
        console.print(f"\nThe scores are of all {summary['shards']} shards, the rules of {whose}.")
    console.print("", rule_table(job.model.snapshot(), _RULES_SHOWN))


def _spread_table(summary: Summary) -> Table:
    over = "{folds} folds" if "folds" in summary else "{blocks:,} blocks"
    statistics = ("mean", "std", "min", "max")
    table = figure_table(f"over {over.format_map(summary)}", statistics)
    for name, spread in summary["spread"].items():
        table.add_row(_FIGURES[name][0], *(_figure(name, spread.get(each)) for each in statistics))
    return table


def _comparison_table(summaries: Sequence[Summary]) -> Table:
    first = summaries[0]
    left_out = _HITS if has_rare_class(first) else _RANKING
    names = [name for name in _FIGURES if name in first and name not in left_out]
    table = figure_table("learner", [_FIGURES[name][0] for name in names])
    notes: list[str] = []
    for summary in summaries:
        learner = printable(summary["learner"])
        if len(learner) > _LONGEST_NAME:
            kind, _, options = learner.partition(":")
            notes.append(f"[{len(notes) + 1}] {options}")
            learner = f"{kind} [{len(notes)}]"
        table.add_row(Text(learner), *(_cell(summary, name) for name in names))
    table.caption, table.caption_justify = Text("\n".join(notes), overflow="fold"), "left"
    for baseline, (title, score) in _BASELINES.items():
        if baseline in first and score in names:
            cells = (_figure(name, first[baseline]) if name == score else "" for name in names)
            table.add_row(title, *cells, style="dim")
    return table


def _cell(summary: Summary, name: str) -> str:
    spread = summary.get("spread", {}).get(name, {})
    mean = _figure(name, spread.get("mean", summary.get(name)))
    if "std" not in spread or name not in ("accuracy", "mae"):  # more would not fit the line
        return mean
    return f"{mean} ± {_figure(name, spread['std'])}"


def _figure(name: str, value: float | None) -> str:
    return "-" if value is None else format(value, _FIGURES[name][1])
