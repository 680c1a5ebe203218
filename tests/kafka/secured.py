"""Real Apache Kafka with SASL, TLS and its authorizer, which denies whatever no ACL allows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import trustme
from confluent_kafka.admin import (
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization

from driftline.broker.cluster import Cluster
from tests.kafka.launcher import QUICK_TIMERS, Node, running_nodes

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
"""
_SECURITY = "org.apache.kafka.common.security"
_LOGINS = {
    "plain": f'{_SECURITY}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
    "scram-sha-256": f"{_SECURITY}.scram.ScramLoginModule required;",
    "scram-sha-512": f"{_SECURITY}.scram.ScramLoginModule required;",
}
_PROTOCOLS = ("SSL", "SASL_PLAINTEXT", "SASL_SSL")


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


@contextmanager
def running_secured_kafka(folder: Path) -> Iterator[SecuredKafka]:
    _write_credentials(folder)
    protocol_map = ",".join(f"{each}:{each}" for each in ("PLAINTEXT", *_PROTOCOLS))
    properties = _PROPERTIES.format(
        folder=folder, protocol_map=f"{protocol_map},CONTROLLER:PLAINTEXT"
    )
    for listener in ("sasl_plaintext", "sasl_ssl"):
        for mechanism, login in _LOGINS.items():
            properties += f"listener.name.{listener}.{mechanism}.sasl.jaas.config={login}\n"
    with running_nodes([None], QUICK_TIMERS + properties, _PROTOCOLS) as (node,):
        kafka = SecuredKafka(node, folder)
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            account = UserScramCredentialUpsertion(USER, info, PASSWORD.encode())
            kafka.administrator.admin.alter_user_scram_credentials([account])[USER].result()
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
