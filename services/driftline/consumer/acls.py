"""The ACLs that each command needs. Read, Write and Delete each include Describe."""

from typing import Literal

from driftline.broker.admin_commands import Acl, Operation
from driftline.consumer.config import OwnTopic, ServiceConfig

Command = Literal[
    "serve", "rules", "export", "load", "freeze", "thaw", "accept-silence", "adopt", "reset"
]

_CONTROL: dict[OwnTopic, tuple[Operation, ...]] = {
    "log": ("Write", "DescribeConfigs"),
    "state": ("Describe", "DescribeConfigs"),
}
_ON_TOPICS: dict[Command, dict[OwnTopic, tuple[Operation, ...]]] = {
    "serve": {
        # Delete is for the records that a checkpoint has made needless.
        "log": ("Read", "Write", "Delete", "DescribeConfigs"),
        "state": ("Read", "Write", "DescribeConfigs"),
        **dict.fromkeys(("predictions", "rejected", "drift", "rules"), ("Write",)),
    },
    "rules": {"rules": ("Read",)},
    "export": {"log": ("Read",), "state": ("Read",)},
    "load": _CONTROL,
    "freeze": _CONTROL,
    "thaw": _CONTROL,
    "accept-silence": _CONTROL,
    "adopt": dict.fromkeys(("log", "state"), ("Read", "DescribeConfigs")),
    "reset": dict.fromkeys(("log", "state", "rules"), ("Read", "Delete")),
}
_ON_GROUP: dict[Command, Operation] = {
    "serve": "Read",
    "adopt": "Read",
    "reset": "Delete",
    **dict.fromkeys(("export", "load", "freeze", "thaw", "accept-silence"), "Describe"),
}


def acls_for(config: ServiceConfig, command: Command) -> list[Acl]:
    acls = [
        Acl("topic", config.topic(role), operation)
        for role, operations in _ON_TOPICS[command].items()
        for operation in operations
    ]
    if command in _ON_GROUP:
        acls.append(Acl("group", config.name, _ON_GROUP[command]))
    if command in ("serve", "adopt"):
        acls += [Acl("topic", topic, "Read") for topic in config.source_topics]
    if command == "serve":
        acls.append(Acl("transactional-id", config.shard_transactions, "Write", prefixed=True))
    elif _ON_TOPICS[command] is _CONTROL:
        acls.append(Acl("transactional-id", config.control_transactions, "Write"))
    return acls


def acls_for_new_model(config: ServiceConfig, command: Command) -> list[Acl]:
    """What else it takes, before a model's first commit, to see whose records a topic holds."""
    operations = _ON_TOPICS[command].items()
    return [Acl("topic", config.topic(role), "Read") for role, on in operations if "Read" not in on]
