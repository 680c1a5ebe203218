"""Telling a broker that refuses this client from one that is only away.

librdkafka retries both for ever, and its log is the one place that shows the difference.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from driftline.broker.client_log import ClientLog
from driftline.broker.settings import ClientSettings

_PROBE_SECONDS = 1.5

# "Local:" marks a connection that broke before the broker had answered.
_REFUSALS = {
    r"SASL authentication error: (?!.*Local:)": "it does not accept these credentials. Check "
    "sasl.username, sasl.password and sasl.mechanism.",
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
    r"No provider for SASL mechanism GSSAPI": "kafka.sasl.mechanism must be PLAIN, SCRAM-SHA-256, "
    "SCRAM-SHA-512 or OAUTHBEARER. Its default, GSSAPI, is not in this build of librdkafka.",
}
_HUNG_UP_WHEN_ASKED = re.compile(r"Disconnected.* in state UP")
_HUNG_UP_AT_ONCE = re.compile(r" in state (APIVERSION_QUERY|SSL_HANDSHAKE)")


def setup_advice(error: str) -> str | None:
    """For a client that cannot be made, where librdkafka gives only OpenSSL's codes."""
    return _advice(_SETUP_FAULTS, [error])


def stated_refusal(failures: Iterable[str]) -> str | None:
    return _advice(_REFUSALS, failures)


def refusal(failures: list[str], settings: ClientSettings) -> str | None:
    """Why waiting is no use, given the `failures` of a client that has had no answer."""
    if stated := stated_refusal(failures):
        return stated
    protocol = str(settings.get("security.protocol", "plaintext"))
    if "sasl" not in protocol and sum(map(bool, map(_HUNG_UP_WHEN_ASKED.search, failures))) > 1:
        return (
            "it hangs up at the first request, as a port that needs SASL does. Set "
            f"security.protocol to sasl_{protocol}, with sasl.mechanism, sasl.username and "
            "sasl.password."
        )
    # So does a proxy whose broker is still starting.
    if failures and _HUNG_UP_AT_ONCE.search(failures[-1]):
        used, other = ("ssl", "plaintext") if "ssl" in protocol else ("plaintext", "ssl")
        if _answers_to(other, settings):
            return (
                f"this port {'uses' if other == 'ssl' else 'does not use'} TLS. Check the port, or "
                f"set security.protocol to {protocol.replace(used, other)}."
            )
    return None


def _answers_to(protocol: str, settings: ClientSettings) -> bool:
    """Asks the same brokers, and sends no credentials."""
    log = ClientLog({})
    log.holding = True
    address = settings.get("bootstrap.servers", "")
    probe = AdminClient(
        {"bootstrap.servers": address, "security.protocol": protocol, "logger": log}  # type: ignore[dict-item]
    )
    with suppress(KafkaException):
        return bool(probe.list_topics(timeout=_PROBE_SECONDS).brokers)
    probe.poll(0)
    return bool(stated_refusal(log.failures)) or any(map(_HUNG_UP_WHEN_ASKED.search, log.failures))


def _advice(by_sign: dict[str, str], lines: Iterable[str]) -> str | None:
    for line in lines:
        for sign, advice in by_sign.items():
            if found := re.search(sign, line):
                return found.expand(advice)
    return None
