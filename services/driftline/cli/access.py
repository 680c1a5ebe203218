"""driftline access"""

from typing import Annotated, get_args

import typer

from driftline.cli.arguments import ConfigFile, comma_separated
from driftline.errors import ConfigError, suggestion


def access(
    config: ConfigFile,
    commands: Annotated[
        str,
        typer.Option(
            "--for",
            metavar="A,B",
            help="Any of serve, rules, export, load, freeze, thaw, accept-silence, adopt, reset.",
        ),
    ] = "serve",
    principal: Annotated[
        str | None, typer.Option(metavar="User:NAME", help="Default: from sasl.username.")
    ] = None,
    partitions: Annotated[int, typer.Option(min=1, help="Of the predictions topic.")] = 1,
    replicas: Annotated[
        int | None, typer.Option(min=1, help="Of each topic. Default: the cluster's.")
    ] = None,
) -> None:
    """Print the topics and ACLs that a model needs, for Kafka's administrator."""
    from driftline.admin.acl_script import access_script
    from driftline.consumer.acls import Command
    from driftline.consumer.config import load_config

    known: dict[str, Command] = {name: name for name in get_args(Command)}
    names = comma_separated(commands.lower()) or ("",)
    for name in names:
        if name not in known:
            raise ConfigError(f"--for has no command {name!r}. {suggestion(name, known)}")
    chosen = [known[name] for name in names]
    typer.echo(access_script(load_config(config), chosen, principal, partitions, replicas))
