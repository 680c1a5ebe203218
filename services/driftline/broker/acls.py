"""Asking Kafka what an account may do, before it tries."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from confluent_kafka import KafkaError, KafkaException

from driftline.broker.admin_commands import PRINCIPAL_NOTE, UNKNOWN_PRINCIPAL, Acl, AdminCommands
from driftline.broker.cluster import Cluster, CreationDeniedError, Topic
from driftline.broker.connection import BrokerError, attempting


def require_rights(
    cluster: Cluster, rights: Collection[Acl], own_topics: Sequence[Topic] = ()
) -> None:
    """Kafka does not tell of rights to a transactional id, or to a topic that does not exist.

    Args:
        own_topics: the error gives commands for those that may not exist.
    """
    allowed = cluster.allowed_operations({(right.kind, right.name) for right in rights})
    lacking = [
        right
        for right in rights
        if (granted := allowed.get((right.kind, right.name))) is not None
        and right.operation not in granted
    ]
    if lacking:
        unknown = [right for right in rights if (right.kind, right.name) not in allowed]
        unseen = [topic for topic in own_topics if not allowed.get(("topic", topic.name))]
        raise _denial(cluster, _lacks(lacking), lacking, unknown, unseen)


def prepare_for_writing(cluster: Cluster, topics: Sequence[Topic]) -> None:
    rights = [Acl("topic", topic.name, "Write") for topic in topics]
    with attempting("reach the topics"), explaining_denials(cluster, rights):
        require_rights(cluster, rights, topics)
        cluster.create_topics(topics)


@contextmanager
def explaining_denials(cluster: Cluster, rights: Collection[Acl]) -> Iterator[None]:
    """For the missing rights that show only in the attempt."""
    by_trial = [right for right in rights if right.kind == "transactional-id"]
    try:
        yield
    except CreationDeniedError as denied:
        names = {topic.name for topic in denied.topics}
        needed = [right for right in rights if right.name in names]
        raise _denial(cluster, str(denied), [], needed + by_trial, denied.topics) from None
    except KafkaException as failure:
        if failure.args[0].code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
            raise _denial(cluster, _lacks(by_trial), by_trial) from None
        raise


def _denial(
    cluster: Cluster,
    fault: str,
    lacking: Collection[Acl],
    unknown: Collection[Acl] = (),
    topics: Sequence[Topic] = (),
) -> BrokerError:
    commands = AdminCommands(cluster.settings)
    lines = [f"{fault} Ask an administrator to run:", ""]
    if commands.principal == UNKNOWN_PRINCIPAL:
        lines.append(PRINCIPAL_NOTE)
    if topics:
        lines += commands.create(topics, cluster.replicas())
    lines += commands.allow(lacking)
    if unknown:
        lines += ["# Also needed, and perhaps granted already:", *commands.allow(unknown)]
    return BrokerError("\n".join(lines))


def _lacks(rights: Collection[Acl]) -> str:
    by_resource = groupby(sorted(rights), lambda r: f"{r.kind} {r.name}{'*' * r.prefixed}")
    parts = [f"{', '.join(r.operation for r in needed)} on {on}" for on, needed in by_resource]
    return f"This Kafka account lacks {'; '.join(parts)}."
