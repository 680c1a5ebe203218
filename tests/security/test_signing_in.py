import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Thread

import pytest

from driftline.broker.cluster import Cluster
from driftline.broker.connection import BrokerError
from driftline.consumer.config import load_config
from driftline.consumer.service import Service
from driftline.errors import ConfigError
from tests.consumer.deployment import DRIFTLINE, PATIENCE_SECONDS, get, payments
from tests.kafka.secured import KEY_PASSWORD, PASSWORD, USER, acls_in


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [
        ("SASL_PLAINTEXT", "PLAIN"),
        ("SASL_SSL", "plain"),
        ("SASL_SSL", "SCRAM-SHA-256"),
        ("SASL_PLAINTEXT", "SCRAM-SHA-512"),
        ("SSL", None),
    ],
)
def test_produce_signs_in_from_a_file_and_is_told_what_it_needs(
    secured, deployment, driftline, tmp_path, protocol, mechanism
):
    settings = secured.settings(protocol, mechanism)
    if mechanism:
        settings["sasl.password"] = PASSWORD
    file = tmp_path / "client.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    command = (
        "produce",
        "sea",
        "--rows",
        5,
        "--topic",
        f"{deployment.name}.in",
        "--kafka-config",
        file,
    )

    code, printed = driftline(*command)
    assert code == 1
    assert printed.startswith(
        f"Error: This Kafka account lacks Write on topic {deployment.name}.in."
    )
    secured.run(printed if mechanism else printed.replace("YOUR_ACCOUNT", USER))
    assert driftline(*command)[0] == 0
    assert len(deployment.read("in")) == 5


def test_init_reads_on_one_right_and_its_config_signs_in(secured, deployment, driftline, tmp_path):
    deployment.send(payments(300))
    file, settings = tmp_path / "client.properties", secured.settings()
    settings["sasl.password"] = PASSWORD
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    command = [*DRIFTLINE, "init", "--topic", deployment.input, "--kafka-config", file]

    _, refusal = driftline(*command[len(DRIFTLINE) :])
    assert [acl.operation.name for acl in acls_in(refusal)] == ["READ"]
    secured.run(refusal)
    (config := tmp_path / "drafted.yaml").write_bytes(subprocess.check_output(command))
    assert PASSWORD not in config.read_text()
    assert Cluster(load_config(config).kafka).wait_until_up()


def test_each_wrong_way_in_gets_its_own_error_and_no_log_lines(secured, caplog):
    def at(port, protocol):
        return secured.settings(protocol) | {"bootstrap.servers": secured.addresses[port]}

    right, folder = secured.settings(), secured.folder
    stranger = {
        "ssl.certificate.location": f"{folder}/stranger.crt",
        "ssl.key.location": f"{folder}/stranger.key",
    }
    token = {
        "sasl.mechanism": "OAUTHBEARER",
        "enable.sasl.oauthbearer.unsecure.jwt": True,
        "sasl.oauthbearer.config": "principal=a",
    }
    by_name = right["bootstrap.servers"].replace("127.0.0.1", "localhost")
    cases = [
        (right | {"sasl.password": "wrong"}, "does not accept these credentials"),
        (right | {"sasl.password": "x", "sasl.mechanism": "PLAIN"}, "does not accept these"),
        (right | token, "takes only the sasl.mechanism PLAIN,"),
        (right | {"ssl.ca.location": f"{folder}/stranger-ca.crt"}, "is not trusted"),
        (right | {"bootstrap.servers": by_name}, "for another host name"),
        (secured.settings("SSL") | stranger, "wants a client certificate"),
        (at("SSL", "SASL_SSL"), "wants a client certificate"),
        (at("SASL_PLAINTEXT", "PLAINTEXT"), "needs SASL does. Set security.protocol to sasl_plain"),
        (at("SASL_SSL", "SSL"), "needs SASL does. Set security.protocol to sasl_ssl"),
        (at("PLAINTEXT", "SASL_PLAINTEXT"), "does not use SASL"),
    ]

    def attempt(settings, cause):
        with pytest.raises(BrokerError, match=f"Cannot connect to Kafka at .*{cause}"):
            Cluster(settings).wait_until_up(timeout=PATIENCE_SECONDS)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(attempt, *zip(*cases, strict=True)))
    # On a slow machine the first attempt can end before the broker has said anything.
    assert len(caplog.records) < len(cases)


@pytest.mark.parametrize(("port", "protocol"), [("SSL", "PLAINTEXT"), ("PLAINTEXT", "SSL")])
def test_a_port_with_tls_the_other_way_gets_a_hint(secured, caplog, port, protocol):
    cluster = Cluster(secured.settings(protocol) | {"bootstrap.servers": secured.addresses[port]})
    with pytest.raises(BrokerError, match="whether this port uses TLS"):
        cluster.wait_until_up(timeout=3)
    assert "whether this port uses TLS" in caplog.text


def test_a_proxy_whose_broker_is_not_up_yet_is_waited_for():
    def hang_up(listener):
        with suppress(OSError):
            while True:
                listener.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        Thread(target=hang_up, args=[proxy], daemon=True).start()
        cluster = Cluster({"bootstrap.servers": f"127.0.0.1:{proxy.getsockname()[1]}"})
        with pytest.raises(BrokerError, match="Cannot reach"):
            cluster.wait_until_up(timeout=0)
        proxy.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ssl.key.password": "wrong"}, r"ssl\.key\.location .* ssl\.key\.password opens"),
        ({"ssl.ca.location": "absent.crt"}, r"ssl\.ca\.location must be a readable certificate"),
        ({"security.protocol": "sasl_ssl"}, r"sasl\.mechanism must be PLAIN"),
    ],
)
def test_unusable_credentials_are_named(secured, change, cause):
    with pytest.raises(ConfigError, match=cause):
        Cluster(secured.settings("SSL") | change).wait_until_up()


def test_serve_with_a_wrong_password_says_so_once_and_exits(deployment):
    deployment.settings["kafka"]["sasl.password"] = "letmein"
    done = deployment.command("serve")
    *logged, error = done.stderr.splitlines()
    assert done.returncode == 1
    assert [json.loads(line)["message"] for line in logged] == ["Starting"]
    assert "does not accept these credentials" in error
    assert "letmein" not in done.stderr


def test_no_secret_reaches_a_debug_log_or_the_metrics(secured, deployment, driftline, caplog):
    caplog.set_level("DEBUG")
    keys = {k: v for k, v in secured.settings("SSL").items() if k.startswith("ssl.")}
    deployment.settings["kafka"] |= keys | {"sasl.mechanism": "PLAIN", "debug": "all"}
    secured.run(driftline("access", deployment.config_file())[1])
    deployment.send(payments(10))
    service = Service(deployment.config)
    with service.running():
        deployment.wait_for_predictions(10)
        seen = get(service.port, "/metrics")[1] + repr(service.config)
    assert "sasl.password = [redacted]" in caplog.text
    assert not any(secret in seen + caplog.text for secret in (PASSWORD, KEY_PASSWORD))


def test_a_running_service_stops_when_its_password_is_withdrawn(secured, deployment, driftline):
    user = deployment.settings["kafka"]["sasl.username"] = deployment.name
    secured.set_password(user, PASSWORD)
    secured.run(driftline("access", deployment.config_file())[1])
    deployment.send(payments(10))
    # An idle connection is closed, so the service has to sign in again.
    deployment.settings["kafka"]["connections.max.idle.ms"] = 1000
    service = Service(deployment.config, stop=(stop := Event()))
    with pytest.raises(BrokerError, match="does not accept these credentials"):  # noqa: PT012, SIM117
        with service.running():
            secured.set_password(user, "rotated")
            stop.wait(PATIENCE_SECONDS)
