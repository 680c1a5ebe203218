"""driftline evaluate"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from driftline.cli.arguments import (
    ClassesOption,
    IgnoreOption,
    LearnerOption,
    NominalOption,
    PredictionsOption,
    RowsOption,
    SetOption,
    TargetOption,
    TaskOption,
    comma_separated,
)
from driftline.errors import ConfigError

if TYPE_CHECKING:
    from driftline.model.model import Model

_RULES_SHOWN = 8


def evaluate(
    source: Annotated[str, Argument(help="A CSV, JSON Lines or Parquet file, or a generator.")],
    learner: LearnerOption = None,
    config: Annotated[
        Path | None, Option(help="Take features, target and learner from a service config.")
    ] = None,
    target: TargetOption = None,
    task: TaskOption = None,
    nominal: NominalOption = "",
    ignore: IgnoreOption = "",
    classes: ClassesOption = "",
    assignments: SetOption = None,
    rows: RowsOption = None,
    predictions: PredictionsOption = None,
    snapshot: Annotated[Path | None, Option(help="Write the final rules here.")] = None,
    save: Annotated[Path | None, Option(help="Write the final model here.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Score a learner on a file or generator: each row is predicted, then learned."""
    from driftline.cli.progress import row_progress
    from driftline.cli.terminal import warn_of_unreadable_cells
    from driftline.consumer.config import load_config
    from driftline.evaluation.job import Evaluation, Outputs
    from driftline.evaluation.setup import ColumnChoices, learner_options

    choices = ColumnChoices(target, task, *map(comma_separated, (nominal, ignore, classes)))
    service = load_config(config) if config else None
    options = learner_options(service.learner if service else None, learner, assignments or [])
    if service is None:
        job = Evaluation(source, choices, options, rows)
    elif choices == ColumnChoices():
        job = Evaluation(source, service.to_schema(), options, rows, service.name, service.input.id)
    else:
        raise ConfigError(
            "--config already gives the features and the target. Leave out --target, --task, "
            "--nominal, --ignore and --classes."
        )
    outputs = Outputs(predictions, snapshot, save)
    with row_progress() as show:
        summary = job.run(outputs, lambda done: show(done, job.source.expected_rows))
    warn_of_unreadable_cells(job.source)
    if as_json:
        print(json.dumps(summary))
    else:
        _print_report(job.model, summary, task_inferred=not (task or config))


def _print_report(model: "Model", summary: dict[str, Any], task_inferred: bool) -> None:
    from driftline.cli.rule_table import rule_table
    from driftline.cli.score_table import class_table, score_table
    from driftline.cli.terminal import plain_console

    console, scores = plain_console(), model.quality.overall()
    console.print(
        "{task} of {target!r} from {features} features".format_map(summary)
        + (" (inferred; --task changes it)" if task_inferred else ""),
        "{rows:,} rows through {learner} at {rows_per_second:,.0f} a second\n".format_map(summary),
        sep="\n",
    )
    console.print(score_table(scores))
    if scores.classes:
        console.print("", class_table(scores))
    console.print("", rule_table(model.snapshot(), _RULES_SHOWN))
