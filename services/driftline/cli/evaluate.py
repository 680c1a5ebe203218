"""driftline evaluate"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from driftline.cli.arguments import (
    LEARNER_KINDS,
    SOURCE_HELP,
    ClassesOption,
    IgnoreOption,
    NominalOption,
    NumericOption,
    PredictionsOption,
    RowsOption,
    SetOption,
    TargetOption,
    TaskOption,
    column_choices,
)
from driftline.errors import ConfigError


def evaluate(
    source: Annotated[str, Argument(help=SOURCE_HELP)],
    learners: Annotated[
        list[str] | None,
        Option(
            "--learner",
            metavar="KIND[:KEY=VALUE,...]",
            help=f"{LEARNER_KINDS} Repeat it to compare learners or settings.",
        ),
    ] = None,
    config: Annotated[
        Path | None, Option(help="Take features, target and learner from a service config.")
    ] = None,
    target: TargetOption = None,
    task: TaskOption = None,
    nominal: NominalOption = "",
    numeric: NumericOption = "",
    ignore: IgnoreOption = "",
    classes: ClassesOption = "",
    assignments: SetOption = None,
    rows: RowsOption = None,
    label_delay: Annotated[
        int | None, Option(min=0, help="Learn each label only this many rows after its event.")
    ] = None,
    holdout: Annotated[
        str | None, Option(metavar="TRAIN,TEST", help="Learn and test blocks of rows in turn.")
    ] = None,
    folds: Annotated[int | None, Option(min=2, help="Cross-validate a static table.")] = None,
    passes: Annotated[
        int | None, Option(min=1, help="Over each fold's training rows. Default: 1 or 5, by trial.")
    ] = None,
    fold_seed: Annotated[int | None, Option(min=0, help="Shuffles the folds. Default: 0.")] = None,
    curve: Annotated[Path | None, Option(help="Write the learning curve here as CSV.")] = None,
    plot: Annotated[Path | None, Option(help="Draw it here as PNG, SVG or PDF.")] = None,
    curve_rows: Annotated[
        int | None, Option(min=1, help="Rows per point of the curve. Default: by their number.")
    ] = None,
    predictions: PredictionsOption = None,
    snapshot: Annotated[Path | None, Option(help="Write the final rules here.")] = None,
    save: Annotated[Path | None, Option(help="Write the final model here.")] = None,
    events: Annotated[Path | None, Option(help="Write drift events here as JSON Lines.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Score learners on a file or generator. By default each row is predicted, then learned."""
    from driftline.autoconfig.sample import ColumnChoices
    from driftline.cli.terminal import (
        explain_inference,
        warn_of_label_problems,
        warn_of_lookalikes,
        warn_of_unreadable_cells,
        warn_of_useless_columns,
    )
    from driftline.cli.views.progress import row_progress
    from driftline.consumer.config import load_config
    from driftline.evaluation.choices import ProtocolChoices, choose_learners
    from driftline.evaluation.comparison import compare
    from driftline.evaluation.job import Evaluation, Outputs
    from driftline.evaluation.setup import default_options
    from driftline.sources.open import allow_rereading
    from driftline.sources.source import ID_COLUMN

    if folds and events:
        raise ConfigError("--folds shuffles the rows, so there is no drift for --events.")
    choices = column_choices(target, task, nominal, numeric, ignore, classes)
    service = load_config(config) if config else None
    if service and choices != ColumnChoices():
        raise ConfigError(
            "--config already gives the features and the target. Leave out --target, --task, "
            "--nominal, --numeric, --ignore and --classes."
        )
    columns = service.to_schema() if service else choices
    naming = (service.name, service.input.id) if service else ("model", ID_COLUMN)
    base = service.learner if service else default_options(source)
    chosen = choose_learners(base, learners, assignments or [])
    if len(chosen) > 1:
        allow_rereading(source)
    jobs = {name: Evaluation(source, columns, each, rows, *naming) for name, each in chosen.items()}
    first = next(iter(jobs.values()))
    late = label_delay, service.labels if service else None
    curves = bool(curve or plot), curve_rows
    asked = ProtocolChoices(holdout, folds, passes, fold_seed, *curves, *late)
    explain_inference(first.inference)
    warn_of_useless_columns(first.source, first.model.schema)
    with row_progress() as show:
        summaries = compare(
            jobs,
            asked.protocol(first.source),
            Outputs(predictions, snapshot, save, events),
            curve,
            plot,
            lambda job, done: show(done, job.source.expected_rows),
        )
    warn_of_unreadable_cells(first.source)
    warn_of_lookalikes(first.source)
    warn_of_label_problems(first.trial.pipeline)
    if as_json:
        print(json.dumps({"learners": summaries} if len(jobs) > 1 else summaries[0]))
    else:
        from driftline.cli.views.evaluate_report import print_report

        print_report(first, summaries, inferred=not (task or config))
