"""A run's scores, for people."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from driftline.cli.terminal import percent
from driftline.cli.views.tables import figure_table
from driftline.errors import printable
from driftline.model.metrics.values import MetricValues

_MOST_CLASSES = 12


def score_table(scores: MetricValues, rare_class: bool = False) -> Table:
    """With a rare class, the measures that can see it come first."""
    table = Table.grid(padding=(0, 3))
    if rare_class:
        _add_ranking(table, scores)
    if scores.accuracy is not None:
        baselines = f"always-majority {percent(scores.majority_accuracy)}"
        if scores.last_label_accuracy is not None:
            baselines += f", same-as-last {percent(scores.last_label_accuracy)}"
        table.add_row("accuracy", percent(scores.accuracy), baselines)
    if scores.kappa is not None:
        table.add_row("kappa", f"{scores.kappa:.3f}")
    if not rare_class:
        _add_ranking(table, scores)
    if scores.mean_mae is not None:
        baselines = f"always-mean {scores.mean_mae:.4g}"
        if scores.last_label_mae is not None:
            baselines += f", same-as-last {scores.last_label_mae:.4g}"
        table.add_row("MAE", f"{scores.mae:.4g}", baselines)
        table.add_row("RMSE", f"{scores.rmse:.4g}")
    elif scores.mae is not None:
        table.add_row("MAE", f"{scores.mae:.3f}", "in steps along the classes")
    if scores.coverage is not None:
        sizes = (
            f"mean width {scores.interval_width:.4g}, interval score {scores.interval_score:.4g}"
        )
        table.add_row(
            "coverage", percent(scores.coverage), f"aim {percent(scores.interval)}, {sizes}"
        )
    if scores.hit_rate is not None:
        baselines = (
            f"equally many popular items {percent(scores.popular_hit_rate)}, "
            f"a full list of them {percent(scores.full_popular_hit_rate)}"
        )
        table.add_row("hit rate", percent(scores.hit_rate), baselines)
        table.add_row("items", f"{scores.mean_recommendations:.2f}", "recommended on average")
    if not table.row_count:
        table.add_row("There are too few labels to score.")
    return table


def _add_ranking(table: Table, scores: MetricValues) -> None:
    if scores.auc is not None:
        chance = f"of class {printable(scores.positive_class or '')}, by chance "
        chance += f"{scores.positive_share:.3f}"
        table.add_row("average precision", f"{scores.average_precision:.3f}", Text(chance))
        table.add_row("AUC", f"{scores.auc:.3f}", "by chance 0.500")
    if scores.log_loss is not None:
        baseline = scores.baseline_log_loss
        constant = f"always the classes' shares {baseline:#.3g}" if baseline else ""
        table.add_row("log loss", f"{scores.log_loss:#.3g}", constant)


def threshold_table(thresholds: Sequence[dict[str, Any]]) -> Table:
    table = figure_table("acting on", ("from probability", "events", "precision", "recall"))
    for each in thresholds:
        condition = f"{each['by']}: {each['share' if each['by'] == 'top' else 'probability']}"
        shares = percent(each["precision"]), percent(each["recall"])
        table.add_row(condition, f"{each['probability']:.3g}", f"{each['share']:.2%}", *shares)
    return table


def action_table(scores: MetricValues) -> Table:
    table = figure_table("decision", ("labels", "events", "precision", "recall"))
    for name, each in scores.actions.items():
        shares = f"{each.share or 0:.2%}", percent(each.precision), percent(each.recall)
        table.add_row(Text(printable(name)), f"{each.labels:,}", *shares)
    return table


def class_table(scores: MetricValues) -> Table:
    table = figure_table("class", ("labels", "precision", "recall", "F1"))
    commonest = sorted(scores.classes.items(), key=lambda item: -item[1].labels)
    for name, each in commonest[:_MOST_CLASSES]:
        shares = map(percent, (each.precision, each.recall, each.f1))
        table.add_row(Text(printable(name)), f"{each.labels:,}", *shares)
    if len(commonest) > _MOST_CLASSES:
        table.caption = f"and {len(commonest) - _MOST_CLASSES} more; --json lists all"
    return table
