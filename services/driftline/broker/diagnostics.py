"""Telling a broker that refuses this client from one that is only away.

librdkafka retries both for ever, and its log is the one place that shows the difference.
"""

import re
from collections.abc import Iterable

from driftline.broker.msk_iam import security_protocol, uses_msk_iam
from driftline.broker.settings import ClientSettings

_WRONG_LOGIN = (
    "it does not accept these credentials. Check sasl.username, sasl.password and sasl.mechanism."
)
_WRONG_ROLE = (
    "it does not accept these AWS credentials. Check that their policy allows "
    "kafka-cluster:Connect on this cluster, and that the region is the cluster's."
)
# "Local:" marks a connection that broke before the broker had answered.
_REFUSALS = {
    r"SASL authentication error: (?!.*Local:)": _WRONG_LOGIN,
    r"Unsupported SASL mechanism.*mechanisms: ([\w,-]*)": r"it takes only the sasl.mechanism \1.",
    r"not valid in current SASL state": "this port does not use SASL. Check the port, and "
    "security.protocol.",
    r"certificate verify failed": "its certificate is not trusted, has expired or is for another "
    "host name. Check ssl.ca.location, and the names in bootstrap.servers.",
    r"alert (bad certificate|certificate \w+|unknown ca)": "it wants a client certificate that it "
    "trusts. Check ssl.certificate.location and ssl.key.location.",
}
_SETUP_FAULTS = {
    r"(ssl\.key\.\w+) failed": r"kafka.\1 must be a readable private key in PEM, which "
    "ssl.key.password opens if it is encrypted.",
    r"(ssl\.(?:ca|certificate)\.\w+) failed": r"kafka.\1 must be a readable certificate in PEM.",
    r"`message.timeout.ms` must be set <=": "kafka.delivery.timeout.ms, also called "
    "message.timeout.ms, cannot exceed transaction.timeout.ms, which is 30000 unless you set it.",
    r"No provider for SASL mechanism GSSAPI": "kafka.sasl.mechanism must be PLAIN, SCRAM-SHA-256, "
    "SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM. Its default, GSSAPI, is not in this build of "
    "librdkafka.",
}
_HUNG_UP_WHEN_ASKED = re.compile(r"Disconnected.* in state UP")
_HUNG_UP_AT_ONCE = re.compile(r" in state (APIVERSION_QUERY|SSL_HANDSHAKE)")


def setup_advice(error: str) -> str | None:
    """Explain why a client cannot be made, where librdkafka's own words do not help."""
    return _advice(_SETUP_FAULTS, [error])


def stated_refusal(failures: Iterable[str]) -> str | None:
    return _advice(_REFUSALS, failures)


def refusal(failures: list[str], settings: ClientSettings) -> str | None:
    """Why waiting is no use, given the `failures` of a client that has had no answer."""
    if stated := stated_refusal(failures):
        return _WRONG_ROLE if stated == _WRONG_LOGIN and uses_msk_iam(settings) else stated
    protocol = security_protocol(settings)
    if "sasl" not in protocol and sum(map(bool, map(_HUNG_UP_WHEN_ASKED.search, failures))) > 1:
        return (
            "it hangs up at the first request, as a port that needs SASL does. Set "
            f"security.protocol to sasl_{protocol}, with sasl.mechanism, sasl.username and "
            "sasl.password."
        )
    return None


def tls_hint(failures: Iterable[str]) -> str:
    """A sentence for a broker that hangs up at once, as does a proxy whose broker is starting."""
    hint = "It hangs up at once: check whether this port uses TLS, and security.protocol."
    return f" {hint}" if any(map(_HUNG_UP_AT_ONCE.search, failures)) else ""


def _advice(by_sign: dict[str, str], lines: Iterable[str]) -> str | None:
    for line in lines:
        for sign, advice in by_sign.items():
            if found := re.search(sign, line):
                return found.expand(advice)
    return None
