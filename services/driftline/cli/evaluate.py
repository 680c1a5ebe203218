"""driftline evaluate"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from driftline.cli.arguments import (
    LABEL_DELAY_HELP,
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
    comma_separated,
    rows_or_duration,
)
from driftline.errors import ConfigError

if TYPE_CHECKING:
    from driftline.consumer.config import ServiceConfig
    from driftline.evaluation.records import InputLayout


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
    time: Annotated[
        str | None, Option(metavar="COL", help="When each row happened. Default: input.time.")
    ] = None,
    entity: Annotated[
        str, Option(metavar="A,B", help="Columns whose past matters, such as a card. Needs --time.")
    ] = "",
    label_delay: Annotated[str | None, Option(metavar="N|7d", help=LABEL_DELAY_HELP)] = None,
    interval: Annotated[
        float | None,
        Option(
            min=0.5, max=0.999, help="For regression: intervals that hold this share of labels."
        ),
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
    shard: Annotated[
        int | None, Option(min=0, help="Of a config's shards, the one to show and save.")
    ] = None,
    events: Annotated[Path | None, Option(help="Write drift events here as JSON Lines.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Score learners on a file or generator. By default each row is predicted, then learned."""
    from driftline.autoconfig.sample import ColumnChoices
    from driftline.cli.terminal import (
        explain_inference,
        warn_of_lookalikes,
        warn_of_unlearned_rows,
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

    if folds and events:
        raise ConfigError("--folds shuffles the rows, so there is no drift for --events.")
    if folds and time:
        raise ConfigError("--folds shuffles the rows, so there is no use for --time.")
    choices = column_choices(target, task, nominal, numeric, ignore, classes)
    choices = replace(choices, entities=comma_separated(entity))
    service = load_config(config) if config else None
    if folds and (entity or (service and service.history_options)):
        raise ConfigError("--folds shuffles the rows, so entities can have no history.")
    if entity and not time and not service:
        raise ConfigError("--entity needs --time, the column that says when each row happened.")
    if service and service.history_options and not (time or service.input.time):
        raise ConfigError(
            "History needs each row's time, and the config takes it from Kafka. Name the column "
            "with --time."
        )
    if service and choices != ColumnChoices():
        raise ConfigError(
            "--config already gives the features and the target. Leave out --target, --task, "
            "--nominal, --numeric, --entity, --ignore and --classes."
        )
    columns = service.to_schema() if service else replace(choices, time=time)
    layout = _layout(service, time, shuffled=bool(folds))
    if shard is not None and shard >= layout.shards:
        raise ConfigError(f"There is no shard {shard}: this run has {layout.shards}, from 0.")
    shown = shard if save or snapshot else shard or 0
    serving = service.name if service else "model", layout, shown, interval
    delay = None if label_delay is None else rows_or_duration(label_delay, layout.time_column)
    if service and service.labels and layout.time_column and delay is None and holdout is None:
        raise ConfigError(
            "The config's labels come late, and a backtest that knew them at once would look too "
            "good. Say how long they take, as in --label-delay 2d."
        )
    base = service.learner if service else default_options(source)
    chosen = choose_learners(base, learners, assignments or [])
    if len(chosen) > 1:
        allow_rereading(source)
    jobs = {
        name: Evaluation(source, columns, each, rows, *serving) for name, each in chosen.items()
    }
    first = next(iter(jobs.values()))
    late = delay, service.labels if service else None
    curves = bool(curve or plot), curve_rows
    asked = ProtocolChoices(holdout, folds, passes, fold_seed, *curves, *late)
    explain_inference(first.inference)
    warn_of_useless_columns(first.source, first.trial.pipeline.schema)
    with row_progress() as show, _naming_the_line(config):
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
    warn_of_unlearned_rows(first.trial)
    if as_json:
        print(json.dumps({"learners": summaries} if len(jobs) > 1 else summaries[0]))
    else:
        from driftline.cli.views.evaluate_report import print_report

        print_report(first, summaries, inferred=not (task or config))


@contextmanager
def _naming_the_line(config: Path | None) -> Iterator[None]:
    """Place a mistake in `decision.class` that only the source's labels could show."""
    from driftline.config.loader import line_in
    from driftline.evaluation.job import UnknownClassError

    try:
        yield
    except UnknownClassError as error:
        assert config, "only a config has a decision"
        line = line_in(config, ("decision", "class"))
        raise ConfigError(f"{config}{f', line {line}' if line else ''}: {error}") from None


def _layout(service: "ServiceConfig | None", time: str | None, shuffled: bool) -> "InputLayout":
    """Shuffled rows are a table and no stream, so they have neither times nor shards."""
    from driftline.evaluation.records import InputLayout

    if service is None:
        return InputLayout(time_column=time)
    if shuffled:
        return InputLayout(service.input.id)
    own = service.input.time
    if own and time and own.casefold() != time.casefold():
        raise ConfigError(f"--config already gives the time, as {own!r}. Leave out --time.")
    return InputLayout(service.input.id, own or time, not own, service.shards, service.shard_by)
