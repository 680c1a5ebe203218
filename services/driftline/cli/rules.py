"""driftline rules"""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from driftline.errors import InputError

# A config may be JSON too, so the file's name does not tell.
_SNAPSHOT = re.compile(rb'"examples_learned"\s*:\s*\d')


def rules(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="CONFIG.yaml|SNAPSHOT.json", help="The service's config, or saved rules."
        ),
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each shard's message, as `score` reads it.")
    ] = False,
    sql: Annotated[
        Literal["sqlite", "duckdb", "postgres"] | None,
        typer.Option(case_sensitive=False, help="Print a SELECT that scores the table `events`."),
    ] = None,
    shard: Annotated[int | None, typer.Option(min=0, help="Default: all.")] = None,
) -> None:
    """Print a model's newest rules."""
    from driftline.cli.terminal import plain_console
    from driftline.cli.views.rule_table import rule_table
    from driftline.records.snapshot import parse_snapshot

    if sql and as_json:
        raise InputError("Give --sql or --json, not both.")
    messages, shards, where = _read(file)
    snapshots = {message: parse_snapshot(message, where) for message in messages}
    if shard is not None:
        snapshots = {message: each for message, each in snapshots.items() if each.shard == shard}
        if not snapshots:
            raise InputError(f"There are no rules of shard {shard}.")
    elif sql and shards > 1:
        raise InputError(
            f"The model has {shards} shards, each with rules of its own, and SQL cannot tell a "
            "row's shard. Choose one with --shard."
        )
    for message, snapshot in snapshots.items():
        if sql:
            from driftline.sql.query import rules_as_sql

            typer.echo(rules_as_sql(snapshot, sql).encode())  # text would lose escape codes
        elif as_json:
            typer.echo(message)
        else:
            plain_console().print(rule_table(snapshot))


def _read(file: Path) -> tuple[list[bytes], int, str]:
    """Each shard's snapshot, how many shards there are, and what to call a snapshot in an error."""
    if file.is_file() and _SNAPSHOT.search(content := file.read_bytes().strip()):
        lines = content.splitlines()
        messages = lines if all(map(_SNAPSHOT.search, lines)) else [content]
        return messages, len(messages), str(file)

    from driftline.admin.rules import newest_snapshots
    from driftline.broker.cluster import Cluster
    from driftline.consumer.config import load_config

    config = load_config(file)
    messages = newest_snapshots(Cluster(config.kafka), config)
    return messages, config.shards, "The newest message of rules"
