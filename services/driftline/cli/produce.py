"""driftline produce"""

from typing import Annotated

import typer

from driftline.cli.arguments import (
    LABEL_DELAY_HELP,
    SOURCE_HELP,
    BrokersOption,
    KafkaConfigOption,
    KafkaOption,
    comma_separated,
    rows_or_duration,
)
from driftline.errors import ConfigError


def produce(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help=SOURCE_HELP,
        ),
    ],
    topic: Annotated[str, typer.Option(help="Created with one partition if it is absent.")],
    brokers: BrokersOption = None,
    kafka_config: KafkaConfigOption = None,
    kafka: KafkaOption = None,
    rate: Annotated[float | None, typer.Option(help="Rows a second; else at full speed.")] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Stop after this many rows.")] = None,
    loop: Annotated[bool, typer.Option("--loop", help="Start again when the file ends.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip as many rows as the topic has had records.")
    ] = False,
    nominal: Annotated[
        str, typer.Option(metavar="A,B", help="Columns to send as spelled: 1.50, not 1.5.")
    ] = "",
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Stamp each record with its row's own time.")
    ] = None,
    labels_topic: Annotated[
        str | None, typer.Option(help="Send each row's id and target here, and not with its event.")
    ] = None,
    label_delay: Annotated[
        str | None, typer.Option(metavar="N|7d", help=f"{LABEL_DELAY_HELP} Default: 0.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="Default: the last column.")] = None,
    label_value: Annotated[
        str | None, typer.Option(help="Report only this label, as with chargebacks.")
    ] = None,
) -> None:
    """Send each row of SOURCE to a topic, as one JSON object."""
    from driftline.broker.cluster import Cluster
    from driftline.broker.settings import command_line_settings
    from driftline.cli.signals import stop_on_signals
    from driftline.cli.terminal import warn_of_lookalikes, warn_of_unreadable_cells
    from driftline.cli.views.progress import row_progress
    from driftline.producer.late_labels import LabelPlan
    from driftline.producer.replay import replay
    from driftline.sources.open import allow_rereading, open_source
    from driftline.sources.source import ID_COLUMN

    if not labels_topic and (label_delay, target, label_value) != (None, None, None):
        raise ConfigError("--label-delay, --target and --label-value need --labels-topic.")
    delay = rows_or_duration(label_delay or "0", time)
    if time and isinstance(delay, int) and delay:
        raise ConfigError(
            "With --time, --label-delay needs a unit, as in 7d: rows may share a timestamp."
        )
    if time and loop:
        raise ConfigError("--loop would turn time back: leave out it or --time.")
    plan = LabelPlan(labels_topic, delay, target, label_value) if labels_topic else None
    text_columns = comma_separated(nominal)
    if loop:
        allow_rereading(source)
    with stop_on_signals() as stop, row_progress() as show:
        opened = open_source(
            source,
            rows=rows,
            text_columns=[*text_columns, ID_COLUMN],
            follow_until=None if loop else stop,
        )
        opened.require_columns(text_columns)
        warn_of_lookalikes(opened)
        sent = replay(
            opened,
            Cluster(command_line_settings(brokers, kafka_config, kafka)),
            topic,
            rate=rate,
            rows=rows,
            loop=loop,
            resume=resume,
            labels=plan,
            time_column=time,
            stop=stop,
            report=lambda sent: show(sent.rows, rows if loop else opened.expected_rows),
        )
    warn_of_unreadable_cells(opened)
    apart = f", and their labels to {plan.topic}" if plan else ""
    print(f"Sent {sent.rows:,} rows to {topic}{apart}.")
