"""A shell script with which an administrator prepares a locked-down cluster for a model."""

from collections.abc import Collection

from driftline.broker.admin_commands import PRINCIPAL_NOTE, UNKNOWN_PRINCIPAL, AdminCommands
from driftline.consumer.acls import Command, acls_for, acls_for_new_model
from driftline.consumer.config import ServiceConfig
from driftline.consumer.topics import own_topics
from driftline.errors import ConfigError


def access_script(
    config: ServiceConfig,
    commands: Collection[Command],
    principal: str | None,
    partitions: int,
    replicas: int | None,
) -> str:
    """Write the script. Needs neither Kafka nor the account's secrets."""
    if principal is not None and ":" not in principal:
        raise ConfigError("--principal takes Kafka's name for the account, such as User:alice.")
    tools = AdminCommands(config.kafka, principal)
    lines = [
        f"# What the driftline model {config.name} needs for: {', '.join(commands)}.",
        "set -e",
    ]
    if "serve" in commands:
        if not replicas:
            lines.append("# Topics get the cluster's default replication. Three replicas are safe.")
        lines += tools.create(own_topics(config, partitions).values(), replicas)
    if tools.principal == UNKNOWN_PRINCIPAL:
        lines.append(PRINCIPAL_NOTE)
    needed = {acl for each in commands for acl in acls_for(config, each)}
    lines += tools.allow(needed)
    if further := {acl for each in commands for acl in acls_for_new_model(config, each)} - needed:
        lines.append("# Only for a new model whose topics hold records already, as after a reset:")
        lines += tools.allow(further)
    return "\n".join(lines)
