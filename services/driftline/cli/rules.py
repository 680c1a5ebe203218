"""driftline rules"""

from typing import Annotated

import typer

from driftline.cli.arguments import ConfigFile


def rules(
    config: ConfigFile,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each shard's message, as `score` reads it.")
    ] = False,
) -> None:
    """Print a model's newest rules."""
    from driftline.admin.rules import newest_snapshots
    from driftline.broker.cluster import Cluster
    from driftline.cli.terminal import plain_console
    from driftline.cli.views.rule_table import rule_table
    from driftline.consumer.config import load_config
    from driftline.records.snapshot import parse_snapshot

    settings = load_config(config)
    for message in newest_snapshots(Cluster(settings.kafka), settings):
        if as_json:
            typer.echo(message)
        else:
            plain_console().print(rule_table(parse_snapshot(message)))
