"""driftline status"""

from typing import Annotated

import typer

from driftline.cli.arguments import ConfigFile


def status(
    config: ConfigFile,
    shard: Annotated[int | None, typer.Option(min=0, help="Default: every shard.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show a served model, and how its challenger compares."""
    from driftline.admin.status import read_status
    from driftline.broker.cluster import Cluster
    from driftline.cli.views.status_report import status_lines
    from driftline.consumer.config import load_config

    settings = load_config(config)
    report = read_status(Cluster(settings.kafka), settings, shard)
    typer.echo(report.model_dump_json() if as_json else "\n".join(status_lines(report)))
