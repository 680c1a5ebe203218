"""driftline init"""

import sys
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from driftline.cli.arguments import (
    SOURCE_HELP,
    BrokersOption,
    ClassesOption,
    IgnoreOption,
    KafkaConfigOption,
    KafkaOption,
    NominalOption,
    NumericOption,
    SetOption,
    TargetOption,
    TaskOption,
    column_choices,
    comma_separated,
)
from driftline.errors import ConfigError


def init(
    source: Annotated[str | None, Argument(help=SOURCE_HELP)] = None,
    topic: Annotated[
        str | None, Option(help="The topic to sample. With SOURCE, it is only put in the config.")
    ] = None,
    brokers: BrokersOption = None,
    kafka_config: KafkaConfigOption = None,
    kafka: KafkaOption = None,
    registry: Annotated[
        str | None,
        Option(metavar="URL", help="The topic's schema registry, if it has one."),
    ] = None,
    registry_settings: Annotated[
        list[str] | None,
        Option(
            "--registry-set", metavar="KEY=VALUE", help="A setting of its client, as with --kafka."
        ),
    ] = None,
    descriptor_set: Annotated[
        str | None, Option(metavar="FILE", help="Protobuf's types, for a topic with no registry.")
    ] = None,
    message: Annotated[
        str | None, Option(metavar="TYPE", help="The events' type in the descriptor set.")
    ] = None,
    labels_message: Annotated[
        str | None, Option(metavar="TYPE", help="The labels' type in the descriptor set.")
    ] = None,
    target: TargetOption = None,
    task: TaskOption = None,
    nominal: NominalOption = "",
    numeric: NumericOption = "",
    ignore: IgnoreOption = "",
    classes: ClassesOption = "",
    time: Annotated[
        str | None, Option(metavar="COL", help="When each event happened. Default: inferred.")
    ] = None,
    entity: Annotated[
        str, Option(metavar="A,B", help="Fields whose past matters. Default: inferred.")
    ] = "",
    id_field: Annotated[
        str | None, Option("--id", metavar="COL", help="An event's id, or $key. Default: inferred.")
    ] = None,
    labels_topic: Annotated[
        str | None, Option(help="Where labels come, after their events.")
    ] = None,
    labels_id: Annotated[
        str | None, Option(metavar="COL", help="The event's id in a label. Default: inferred.")
    ] = None,
    label_value: Annotated[
        str | None, Option(help="What every label means, if only one class is reported.")
    ] = None,
    learner: Annotated[
        str | None, Option(metavar="KIND", help="Default: ensemble, or oga with --set.")
    ] = None,
    assignments: SetOption = None,
    name: Annotated[str | None, Option(help="The model's name. Default: TOPIC-TARGET.")] = None,
    rows: Annotated[
        int | None, Option(min=1, help="The most to sample. Default: 10,000 from a topic.")
    ] = None,
) -> None:
    """Print a config for `serve`, inferred from a sample of SOURCE or of a topic."""
    if not source and not topic:
        raise ConfigError("Name what to sample: a file, or a topic with --topic.")
    if not labels_topic and (labels_id or label_value or labels_message):
        raise ConfigError("--labels-id, --label-value and --labels-message need --labels-topic.")
    if (registry and source) or (registry_settings and not registry):
        raise ConfigError("--registry is for sampling a topic, and --registry-set needs it.")
    if bool(descriptor_set) != bool(message or labels_message) or (descriptor_set and source):
        raise ConfigError("--descriptor-set and --message go together, for sampling a topic.")

    from driftline.broker.settings import command_line_settings
    from driftline.init.draft import InitOptions
    from driftline.init.rendering import render
    from driftline.serdes.settings import ProtobufConfig, command_line_registry

    options = InitOptions(
        kafka=command_line_settings(brokers, kafka_config, kafka),
        registry=command_line_registry(registry, registry_settings or []),
        columns=replace(
            column_choices(target, task, nominal, numeric, ignore, classes),
            time=time,
            entities=comma_separated(entity),
        ),
        learner_kind=learner,
        assignments=assignments or [],
        rows=rows,
        name=name,
        topic=topic,
        id=id_field,
        labels_topic=labels_topic,
        labels_id=labels_id,
        label_value=label_value,
        protobuf={
            section: ProtobufConfig(descriptor_set=descriptor_set, message=name)
            for section, name in (("input", message), ("labels", labels_message))
            if descriptor_set and name
        },
    )
    if labels_topic and not options.learner.takes_target:
        raise ConfigError("armga has no target, so it takes no --labels-topic.")
    if source:
        from driftline.init.from_source import draft_from_source

        draft = draft_from_source(source, options)
    elif topic:
        from driftline.init.from_topic import draft_from_topic

        draft = draft_from_topic(topic, options)
    # A config is UTF-8, whatever the terminal's encoding.
    sys.stdout.buffer.write(render(draft).encode())
    sys.stdout.flush()
    print(*draft.notes, sep="\n", file=sys.stderr)
