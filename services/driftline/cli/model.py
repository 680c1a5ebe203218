"""driftline model"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from driftline.cli.arguments import ConfigFile

if TYPE_CHECKING:
    from driftline.consumer.config import ServiceConfig
    from driftline.consumer.log.controls import Control

model = typer.Typer(
    help="Export, load, freeze, thaw or adopt a served model.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

ModelFile = Annotated[Path, typer.Argument(metavar="FILE", help="A saved model.")]
ShardOption = Annotated[int | None, typer.Option(min=0, help="Default: every shard.")]


@model.command()
def export(
    config: ConfigFile,
    file: ModelFile,
    shard: Annotated[int | None, typer.Option(min=0, help="Needed if there are several.")] = None,
    checkpoint: Annotated[
        bool, typer.Option("--checkpoint", help="As last saved, for when the log is damaged.")
    ] = False,
) -> None:
    """Write the model to a file, as of its last committed prediction."""
    from driftline.admin.export import export_model
    from driftline.broker.cluster import Cluster
    from driftline.consumer.config import load_config
    from driftline.evaluation.outputs import output_files

    settings = load_config(config)
    with output_files([file], [config]) as (output,):
        assert output
        exported = export_model(Cluster(settings.kafka), settings, shard, replay=not checkpoint)
        output.write(exported.to_bytes())
    typer.echo(f"Wrote {file}: {exported.model.examples_learned:,} examples learned.", err=True)


@model.command()
def load(config: ConfigFile, file: ModelFile, shard: ShardOption = None) -> None:
    """Replace the model by one from `export` or `evaluate --save`, or seed a new one."""
    from driftline.admin.control import load_control
    from driftline.consumer.config import load_config

    settings = load_config(config)
    _send(settings, load_control(settings, file), shard, f"has loaded {file}")


@model.command()
def freeze(config: ConfigFile, shard: ShardOption = None) -> None:
    """Stop learning. Events are still predicted, and labels still scored."""
    from driftline.consumer.config import load_config
    from driftline.consumer.log.controls import Control

    _send(load_config(config), Control("freeze"), shard, "is frozen")


@model.command()
def thaw(config: ConfigFile, shard: ShardOption = None) -> None:
    """Learn again, but not from the events that were answered while frozen."""
    from driftline.consumer.config import load_config
    from driftline.consumer.log.controls import Control

    _send(load_config(config), Control("thaw"), shard, "is learning")


@model.command()
def accept_silence(config: ConfigFile, shard: ShardOption = None) -> None:
    """Learn events that get no label as labels.default again, though labels have stopped."""
    from driftline.consumer.config import load_config
    from driftline.consumer.log.controls import Control

    _send(load_config(config), Control("accept-silence"), shard, "takes silence for the default")


@model.command()
def adopt(config: ConfigFile) -> None:
    """Accept offsets that you set, or move a stopped model to the config's topics."""
    from driftline.admin.adopt import adopt_model
    from driftline.broker.cluster import Cluster
    from driftline.consumer.config import load_config

    settings = load_config(config)
    adopt_model(Cluster(settings.kafka), settings)
    topics = " and ".join(settings.source_topics)
    typer.echo(f"{settings.name} will read {topics}, from its group's offsets where it has any.")


def _send(settings: "ServiceConfig", control: "Control", shard: int | None, done: str) -> None:
    from driftline.admin.control import send_control
    from driftline.broker.cluster import Cluster

    who = settings.name if shard is None else f"Shard {shard} of {settings.name}"
    if send_control(Cluster(settings.kafka), settings, control, shard):
        typer.echo(f"{who} {done}.")
    else:
        typer.echo(f"{who} is not running. The {control.action} takes effect when it starts.")
