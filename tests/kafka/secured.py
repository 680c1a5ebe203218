"""Real Apache Kafka with SASL, TLS and its authorizer, which denies whatever no ACL allows."""

import shlex
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization

from driftline.broker.cluster import Cluster, Topic
from tests.kafka.launcher import QUICK_TIMERS, Node, compile_plugins, running_nodes

USER = "alice"
PASSWORD = "hunter2-$x,= #"
KEY_PASSWORD = "swordfish"

# The plain listener is the administrator's.
_PROPERTIES = """\
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
listener.security.protocol.map={protocol_map}
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/ca.crt
ssl.principal.mapping.rules=RULE:.*CN=([^,]*).*/$1/
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
create.topic.policy.class.name=VendorPolicy
{plain}.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
{plain}.oauthbearer.sasl.server.callback.handler.class=IamTokens
{plain}.oauthbearer.connections.max.reauth.ms=3600000
{plain}.oauthbearer.sasl.jaas.config={security}.oauthbearer.OAuthBearerLoginModule required \
unsecuredLoginStringClaim_sub=broker;
"""
_SECURITY = "org.apache.kafka.common.security"
_LOGINS = {
    "plain": f'{_SECURITY}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
    "scram-sha-256": f"{_SECURITY}.scram.ScramLoginModule required;",
    "scram-sha-512": f"{_SECURITY}.scram.ScramLoginModule required;",
}
_PROTOCOLS = ("SSL", "SASL_PLAINTEXT", "SASL_SSL")
_RESOURCES = ("topic", "group", "transactional_id")


def _parser(flags: str, values: str, lists: str) -> ArgumentParser:
    parser = ArgumentParser(allow_abbrev=False)
    for name in flags.split():
        parser.add_argument(f"--{name}", action="store_true", required=True)
    for name in f"bootstrap-server command-config {values}".split():
        parser.add_argument(f"--{name}", type=int if name == "partitions" else str)
    parser.add_argument(f"--{lists}", action="append", default=[])
    parser.set_defaults(resource_pattern_type="literal")
    return parser


_TOPICS = _parser("create if-not-exists", "topic partitions replication-factor", "config")
_ACLS = _parser(
    "add", "allow-principal topic group transactional-id resource-pattern-type", "operation"
)


class SecuredKafka:
    """`USER` signs in by password or by certificate, and at first has no rights."""

    def __init__(self, node: Node, folder: Path) -> None:
        self.addresses, self.folder = node.addresses, folder
        self.administrator = Cluster({"bootstrap.servers": node.address})

    def settings(self, protocol: str = "SASL_SSL", mechanism: str = "SCRAM-SHA-512") -> dict:
        settings = {"bootstrap.servers": self.addresses[protocol], "security.protocol": protocol}
        if "SSL" in protocol:
            settings["ssl.ca.location"] = f"{self.folder}/ca.crt"
        if protocol == "SSL":
            settings["ssl.certificate.location"] = f"{self.folder}/client.crt"
            settings["ssl.key.location"] = f"{self.folder}/client.key"
            settings["ssl.key.password"] = f"${{file:{self.folder}/key-password}}"
        if "SASL" in protocol:
            settings["sasl.mechanism"], settings["sasl.username"] = mechanism, USER
            settings["sasl.password"] = f"${{file:{self.folder}/password}}"
        return settings

    def run(self, script: str) -> None:
        """Obeys its kafka-topics and kafka-acls commands, without a JVM for each."""
        for line in script.splitlines():
            if line.startswith("kafka-topics.sh"):
                asked = _TOPICS.parse_args(shlex.split(line)[1:])
                settings = dict(each.split("=") for each in asked.config)
                self.administrator.create_topics([Topic(asked.topic, asked.partitions, settings)])
        self.allow(acls_in(script))

    def allow(self, acls: list[AclBinding]) -> None:
        for created in self.administrator.admin.create_acls(acls).values() if acls else ():
            created.result()
        self._wait_until_listed(acls, True)

    def revoke(self, acl: AclBinding) -> None:
        (deleted,) = self.administrator.admin.delete_acls([_filter(acl)]).values()
        assert deleted.result()
        self._wait_until_listed([acl], False)

    def set_password(self, user: str, password: str) -> None:
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            account = UserScramCredentialUpsertion(user, info, password.encode())
            self.administrator.admin.alter_user_scram_credentials([account])[user].result()
        # The broker applies changes in order, so once it knows of this topic, it has the password.
        self.administrator.create_topics([Topic(uuid4().hex)])

    def _wait_until_listed(self, acls: list[AclBinding], listed: bool) -> None:
        for acl in acls:
            while bool(self.administrator.admin.describe_acls(_filter(acl)).result()) != listed:
                time.sleep(0.01)


def acls_in(script: str) -> list[AclBinding]:
    acls = []
    for line in script.splitlines():
        if line.startswith("kafka-acls.sh"):
            asked = _ACLS.parse_args(shlex.split(line)[1:])
            (kind,) = (kind for kind in _RESOURCES if getattr(asked, kind))
            where = kind.upper(), getattr(asked, kind), asked.resource_pattern_type.upper()
            for operation in asked.operation:
                spelled = operation.replace("Configs", "_Configs").upper()
                acls.append(AclBinding(*where, asked.allow_principal, "*", spelled, "ALLOW"))
    return acls


def _filter(acl: AclBinding) -> AclBindingFilter:
    where = acl.restype, acl.name, acl.resource_pattern_type
    return AclBindingFilter(*where, acl.principal, acl.host, acl.operation, acl.permission_type)


@contextmanager
def running_secured_kafka(folder: Path) -> Iterator[SecuredKafka]:
    _write_credentials(folder)
    protocol_map = ",".join(f"{each}:{each}" for each in ("PLAINTEXT", *_PROTOCOLS))
    properties = _PROPERTIES.format(
        folder=folder,
        protocol_map=f"{protocol_map},CONTROLLER:PLAINTEXT",
        plain="listener.name.sasl_plaintext",
        security=_SECURITY,
    )
    for listener in ("sasl_plaintext", "sasl_ssl"):
        for mechanism, login in _LOGINS.items():
            properties += f"listener.name.{listener}.{mechanism}.sasl.jaas.config={login}\n"
    plugins = compile_plugins(folder / "plugins")
    with running_nodes([None], QUICK_TIMERS + properties, _PROTOCOLS, plugins) as (node,):
        kafka = SecuredKafka(node, folder)
        kafka.set_password(USER, PASSWORD)
        yield kafka


def _write_credentials(folder: Path) -> None:
    authority, stranger = trustme.CA(), trustme.CA()
    broker = authority.issue_cert("127.0.0.1")
    (folder / "broker.pem").write_bytes(_key(broker) + broker.cert_chain_pems[0].bytes())
    authority.cert_pem.write_to_path(folder / "ca.crt")
    stranger.cert_pem.write_to_path(folder / "stranger-ca.crt")
    for name, issuer in {"client": authority, "stranger": stranger}.items():
        client = issuer.issue_cert(f"{USER}.test", common_name=USER)
        client.cert_chain_pems[0].write_to_path(folder / f"{name}.crt")
        (folder / f"{name}.key").write_bytes(_key(client, KEY_PASSWORD))
    (folder / "password").write_text(f"{PASSWORD}\n", encoding="utf-8")
    (folder / "key-password").write_text(KEY_PASSWORD)


def _key(certificate: trustme.LeafCert, password: str = "") -> bytes:
    """As PKCS #8, the only form that Kafka reads."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    encryption = (
        serialization.BestAvailableEncryption(password.encode())
        if password
        else serialization.NoEncryption()
    )
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
    )
