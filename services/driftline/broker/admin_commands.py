"""What to hand to a cluster's administrator: commands for Kafka's own tools, quoted for a shell."""

import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from driftline.broker.cluster import Topic, replication_settings
from driftline.broker.msk_iam import security_protocol
from driftline.broker.secrets import expand
from driftline.broker.settings import ClientSettings
from driftline.errors import ConfigError

UNKNOWN_PRINCIPAL = "User:YOUR_ACCOUNT"
PRINCIPAL_NOTE = f"# Replace {UNKNOWN_PRINCIPAL} by the name that Kafka gives the account."

Operation = Literal["Read", "Write", "Delete", "Describe", "DescribeConfigs"]


@dataclass(frozen=True, order=True, slots=True)
class Acl:
    """Permission for one operation on one resource."""

    kind: Literal["topic", "group", "transactional-id"]
    name: str
    operation: Operation
    prefixed: bool = False


class AdminCommands:
    """Writes command lines for the cluster and account of some client settings."""

    def __init__(self, settings: ClientSettings, principal: str | None = None) -> None:
        self._brokers = _spelled_out(settings, "bootstrap.servers") or "BROKER"
        self._secured = security_protocol(settings) != "plaintext"
        user = _spelled_out(settings, "sasl.username")
        # What a certificate's holder is called depends on the brokers' mapping rules.
        self.principal = principal or (f"User:{user}" if user else UNKNOWN_PRINCIPAL)

    def create(self, topics: Iterable[Topic], replicas: int | None) -> list[str]:
        """Commands that create topics. Without `replicas`, the cluster's default applies."""
        commands, optional = [], dict[str, str]()
        for topic in topics:
            words = ["--create", "--if-not-exists", "--topic", topic.name]
            words += ["--partitions", str(topic.partitions)]
            tuning = dict(topic.tuning)
            if replicas:
                words += ["--replication-factor", str(replicas)]
                tuning |= replication_settings(replicas)
            optional |= tuning
            for key, value in {**topic.config, **tuning}.items():
                words += ["--config", f"{key}={value}"]
            commands.append(self._command("kafka-topics.sh", words))
        note = f"# Leave out any of these that the cluster refuses: {', '.join(sorted(optional))}."
        return [note, *commands] if optional else commands

    def allow(self, acls: Iterable[Acl]) -> list[str]:
        commands = []
        by_resource = groupby(sorted(set(acls)), lambda r: (r.kind, r.name, r.prefixed))
        for (kind, name, prefixed), needed in by_resource:
            words = ["--add", "--allow-principal", self.principal]
            for acl in needed:
                words += ["--operation", acl.operation]
            words += [f"--{kind}", name, *["--resource-pattern-type", "prefixed"] * prefixed]
            commands.append(self._command("kafka-acls.sh", words))
        return commands

    def configure(self, topic: str, settings: Mapping[str, str]) -> str:
        changes = ",".join(f"{key}={value}" for key, value in settings.items())
        words = ["--alter", "--topic", topic, "--add-config", changes]
        return self._command("kafka-configs.sh", words)

    def end_hanging_transaction(self, topic: str) -> str:
        """Advice on a transaction that Kafka has left open."""
        words = ["find-hanging", "--topic", topic, "--max-transaction-timeout", "1"]
        find = self._command("kafka-transactions.sh", words)
        abort = self._command("kafka-transactions.sh", ["abort", "--topic", topic])
        return (
            f"If it lasts, find it with `{find}`, and end it with "
            f"`{abort} --partition PARTITION --start-offset OFFSET`."
        )

    def _command(self, tool: str, words: list[str]) -> str:
        login = ["--command-config", "admin.properties"] * self._secured
        return shlex.join([tool, "--bootstrap-server", self._brokers, *login, *words])


def _spelled_out(settings: ClientSettings, key: str) -> str:
    """Empty if it is in a variable or a file that is not at hand."""
    with suppress(ConfigError):
        return expand(str(settings.get(key, "")), key)
    return ""


def rewind_command(group: str, topic: str) -> str:
    """What an operator runs to move a stopped model to the first record that `topic` holds."""
    return (
        f"kafka-consumer-groups.sh --bootstrap-server BROKER --group {group} --topic {topic} "
        "--reset-offsets --to-earliest --execute"
    )
