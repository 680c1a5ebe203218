"""driftline reset"""

from typing import Annotated

import typer

from driftline.cli.arguments import ConfigFile


def reset(
    config: ConfigFile,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Forget a stopped model, so that `serve` starts afresh."""
    from driftline.admin.reset import forget_model
    from driftline.broker.cluster import Cluster
    from driftline.consumer.config import load_config

    settings = load_config(config)
    if not yes:
        typer.echo(
            f"This deletes all that {settings.name} has learned: its consumer group and its log, "
            f"state and rules topics.\nIt will then read {settings.input.topic} from the "
            f"{settings.input.start} record. Published predictions and rejections stay."
        )
        typer.confirm("Forget the model?", abort=True)
    if forget_model(Cluster(settings.kafka), settings):
        typer.echo(f"Forgot {settings.name}.")
    else:
        typer.echo(f"There is no model named {settings.name}, so nothing was deleted.")
