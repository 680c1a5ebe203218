"""A run's scores, for people."""

from rich.table import Table
from rich.text import Text

from driftline.cli.terminal import percent
from driftline.cli.views.tables import plain_table
from driftline.errors import printable
from driftline.model.metrics.values import MetricValues

_MOST_CLASSES = 12


def score_table(scores: MetricValues) -> Table:
    table = Table.grid(padding=(0, 3))
    if scores.accuracy is not None:
        baselines = f"always-majority {percent(scores.majority_accuracy)}"
        if scores.last_label_accuracy is not None:
            baselines += f", same-as-last {percent(scores.last_label_accuracy)}"
        table.add_row("accuracy", percent(scores.accuracy), baselines)
    if scores.kappa is not None:
        table.add_row("kappa", f"{scores.kappa:.3f}")
    if scores.mean_mae is not None:
        baselines = f"always-mean {scores.mean_mae:.4g}"
        if scores.last_label_mae is not None:
            baselines += f", same-as-last {scores.last_label_mae:.4g}"
        table.add_row("MAE", f"{scores.mae:.4g}", baselines)
        table.add_row("RMSE", f"{scores.rmse:.4g}")
    elif scores.mae is not None:
        table.add_row("MAE", f"{scores.mae:.3f}", "in steps along the classes")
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


def class_table(scores: MetricValues) -> Table:
    table = plain_table()
    table.add_column("class")
    for heading in ("labels", "precision", "recall", "F1"):
        table.add_column(heading, justify="right")
    commonest = sorted(scores.classes.items(), key=lambda item: -item[1].labels)
    for name, each in commonest[:_MOST_CLASSES]:
        shares = map(percent, (each.precision, each.recall, each.f1))
        table.add_row(Text(printable(name)), f"{each.labels:,}", *shares)
    if len(commonest) > _MOST_CLASSES:
        table.caption = f"and {len(commonest) - _MOST_CLASSES} more; --json lists all"
    return table
