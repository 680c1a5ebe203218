"""Asking Kafka what an account may do, before it tries."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from confluent_kafka import KafkaError, KafkaException

from driftline.broker.admin_commands import PRINCIPAL_NOTE, UNKNOWN_PRINCIPAL, Acl, AdminCommands
from driftline.broker.cluster import Cluster, CreationDeniedError, Topic
from driftline.broker.connection import BrokerError, attempting


def require_acls(cluster: Cluster, acls: Collection[Acl], own_topics: Sequence[Topic] = ()) -> None:
    """Refuse an account that lacks an ACL. Kafka tells only of groups and existing topics.

    Args:
        own_topics: the error gives commands for those that may not exist.
    """
    allowed = cluster.allowed_operations({(acl.kind, acl.name) for acl in acls})
    lacking = [
        acl
        for acl in acls
        if (granted := allowed.get((acl.kind, acl.name))) is not None
        and acl.operation not in granted
    ]
    if lacking:
        unknown = [acl for acl in acls if (acl.kind, acl.name) not in allowed]
        unseen = [topic for topic in own_topics if not allowed.get(("topic", topic.name))]
        raise _denial(cluster, _lacks(lacking), lacking, unknown, unseen)


def prepare_for_writing(cluster: Cluster, topics: Sequence[Topic]) -> None:
    acls = [Acl("topic", topic.name, "Write") for topic in topics]
    with attempting("reach the topics"), explaining_denials(cluster, acls):
        require_acls(cluster, acls, topics)
        cluster.create_topics(topics)


@contextmanager
def explaining_denials(cluster: Cluster, acls: Collection[Acl]) -> Iterator[None]:
    """Turn a denial that shows only in the attempt into the commands that grant the ACL."""
    by_trial = [acl for acl in acls if acl.kind == "transactional-id"]
    try:
        yield
    except CreationDeniedError as denied:
        names = {topic.name for topic in denied.topics}
        needed = [acl for acl in acls if acl.name in names]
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


def _lacks(acls: Collection[Acl]) -> str:
    by_resource = groupby(sorted(acls), lambda r: f"{r.kind} {r.name}{'*' * r.prefixed}")
    parts = [f"{', '.join(r.operation for r in needed)} on {on}" for on, needed in by_resource]
    return f"This Kafka account lacks {'; '.join(parts)}."
