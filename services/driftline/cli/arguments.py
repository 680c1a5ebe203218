"""Options that commands share, and reading what people type as their values."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from driftline.errors import ConfigError

if TYPE_CHECKING:
    from driftline.autoconfig.sample import ColumnChoices
    from driftline.records.schema import Task

SOURCE_HELP = (
    "A CSV, ARFF, JSON, Parquet or basket file or URL; - for standard input; or a generator."
)
LEARNER_KINDS = "oga (the default), iblstreams, l2gp, ensemble or armga."
ConfigFile = Annotated[Path, Argument(metavar="CONFIG.yaml", help="The service's config.")]
LearnerOption = Annotated[str | None, Option(metavar="KIND", help=LEARNER_KINDS)]
SetOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A learner option.")
]
TargetOption = Annotated[
    str | None,
    Option(metavar="COL", help="Default: the last column or, in JSON, a field named like a label."),
]
TaskOption = Annotated[
    Literal["classification", "ordinal", "regression"] | None,
    Option(case_sensitive=False, help="Default: inferred from the target."),
]
NominalOption = Annotated[str, Option(metavar="A,B", help="Numbers that are categories.")]
NumericOption = Annotated[str, Option(metavar="A,B", help="Numbers that are quantities.")]
IgnoreOption = Annotated[str, Option(metavar="A,B", help="Columns to leave out.")]
ClassesOption = Annotated[str, Option(metavar="A,B", help="The valid labels, lowest first.")]
RowsOption = Annotated[int | None, Option(min=1, help="Default: all, or 100,000 from a generator.")]
LABEL_DELAY_HELP = "From an event to its label: rows or, with a unit as in 7d, event time."
PredictionsOption = Annotated[Path | None, Option(help="Write them here as JSON Lines.")]

# For commands without a config. `broker.settings.command_line_settings` combines the three.
BrokersOption = Annotated[str | None, Option(help="Bootstrap servers. Default: localhost:9092.")]
KafkaConfigOption = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        envvar="DRIFTLINE_KAFKA_CONFIG",
        help="librdkafka settings, a key=value a line. The place for passwords.",
    ),
]
KafkaOption = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="A librdkafka setting. ${NAME} reads the environment, and ${file:PATH} a file.",
    ),
]


def comma_separated(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(",") if name.strip())


def rows_or_duration(label_delay: str, time: str | None) -> int | str:
    """Read `--label-delay`, whose unit needs a time column."""
    from driftline.config.durations import milliseconds

    if re.fullmatch("[0-9]{1,18}", label_delay):
        return int(label_delay)
    try:
        milliseconds(label_delay)
    except ValueError as error:
        raise ConfigError(f"--label-delay takes a number of rows. For a time, {error}.") from None
    if not time:
        raise ConfigError(f"--label-delay {label_delay} needs --time, the column of event times.")
    return label_delay


def column_choices(
    target: str | None, task: "Task | None", nominal: str, numeric: str, ignore: str, classes: str
) -> "ColumnChoices":
    from driftline.autoconfig.sample import ColumnChoices

    return ColumnChoices(
        target,
        task,
        nominal=comma_separated(nominal),
        numeric=comma_separated(numeric),
        ignore=comma_separated(ignore),
        classes=comma_separated(classes),
    )
