"""Real Kafka with the policies and the sign-in of vendors. See the Java files in tests/kafka."""

import os
import sys
import time
from base64 import urlsafe_b64decode

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from confluent_kafka import Uuid

from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import BrokerError
from driftline.broker.msk_iam import MskSigner
from driftline.consumer.topics import create_own_topics
from driftline.errors import ConfigError
from tests.consumer.deployment import PATIENCE_SECONDS, answers, payments

KEY, SECRET = "MADEUPKEY", "made-up-secret"
TUNING = {"segment.bytes": "52428800", "delete.retention.ms": "600000"}


@pytest.fixture(autouse=True)
def made_up_credentials(monkeypatch):
    """AWS's libraries find only these, and ask no service for others."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")


@pytest.fixture
def iam(secured):
    return {
        "bootstrap.servers": secured.addresses["SASL_PLAINTEXT"],
        "security.protocol": "sasl_plaintext",
        "sasl.mechanism": "aws_msk_iam",
    }


def at_vendor(vendor, deployment):
    deployment.name = deployment.settings["name"] = f"{vendor}-{deployment.name}"
    deployment.settings["kafka"] = dict(deployment.cluster.settings)
    deployment.create_input()


@pytest.mark.parametrize(
    ("vendor", "allowed"),
    [("confluent", {*TUNING}), ("express", {"delete.retention.ms"}), ("serverless", set())],
)
def test_topics_get_all_that_they_need_and_the_tuning_that_is_allowed(deployment, vendor, allowed):
    at_vendor(vendor, deployment)
    create_own_topics(deployment.cluster, deployment.config)
    state, log, rules = (
        deployment.cluster.topic_settings(f"{deployment.name}.{role}")
        for role in ("state", "log", "rules")
    )
    assert state["cleanup.policy"] == rules["cleanup.policy"] == "compact"
    assert log["retention.ms"] == log["retention.bytes"] == "-1"
    assert {key for key, value in TUNING.items() if state[key] == value} == allowed
    assert rules["segment.bytes"] == log["segment.bytes"] == state["segment.bytes"]


def test_a_cluster_that_refuses_to_keep_the_log_is_refused(deployment):
    at_vendor("capped", deployment)
    with pytest.raises(BrokerError, match=r"\.log, which needs .*retention\.ms=-1.*on this plan"):
        create_own_topics(deployment.cluster, deployment.config)


def test_a_cluster_that_quietly_shortens_the_logs_retention_is_refused(deployment, monkeypatch):
    create = Cluster._create

    def capped(cluster, topic):
        return create(cluster, Topic(topic.name, 1, {**topic.config, "retention.ms": "9000000"}))

    deployment.create_input()
    monkeypatch.setattr(Cluster, "_create", capped)
    with pytest.raises(ConfigError, match=r"\.log has retention\.ms=9000000"):
        create_own_topics(deployment.cluster, deployment.config)


def test_a_model_is_served_as_on_msk_serverless(secured, deployment, driftline, iam, caplog):
    caplog.set_level("DEBUG")
    at_vendor("serverless", deployment)
    create_own_topics(deployment.cluster, deployment.config)
    deployment.settings["kafka"] = iam | {"debug": "security,conf"}
    secured.run(driftline("access", deployment.config_file(), "--principal", f"User:{KEY}")[1])
    deployment.send(events := payments(100))
    deployment.serve(len(events))
    assert answers(deployment.read("predictions")) == deployment.offline(events)
    assert SECRET not in caplog.text
    assert "aHR0cHM6Ly9rYWZrYS" not in caplog.text, "how each token begins"
    assert "Signature" not in caplog.text


def test_a_client_that_is_never_polled_outlives_its_token(iam, monkeypatch):
    monkeypatch.setattr(MSKAuthTokenProvider, "DEFAULT_TOKEN_EXPIRY_SECONDS", 3)
    cluster = Cluster(iam)
    cluster.wait_until_up(timeout=PATIENCE_SECONDS)
    time.sleep(4)
    assert cluster.admin.list_topics(timeout=30).brokers


def test_a_refused_token_points_at_the_policy_and_the_region(iam, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    with pytest.raises(BrokerError, match=r"kafka-cluster:Connect .* region"):
        Cluster(iam).wait_until_up(timeout=PATIENCE_SECONDS)


@pytest.mark.parametrize(
    ("brokers", "region"),
    [
        ("b-1.shop.abc123.c2.kafka.us-east-2.amazonaws.com:9098", "us-east-2"),
        ("boot-abc.c1.kafka-serverless.ap-south-1.amazonaws.com:9098", "ap-south-1"),
        ("kafka.internal:9098", "eu-west-1"),
    ],
)
def test_a_token_is_for_the_region_in_the_brokers_name(brokers, region):
    """No client is made, and signing is arithmetic."""
    settings = MskSigner(brokers).client_settings({"sasl.mechanisms": "AWS_MSK_IAM"})
    token, expires = settings.pop("oauth_cb")(None)
    assert f"%2F{region}%2Fkafka-cluster" in urlsafe_b64decode(f"{token}==").decode()
    assert expires == pytest.approx(time.time() + 900, abs=300)
    assert settings == {"security.protocol": "sasl_ssl", "sasl.mechanism": "OAUTHBEARER"}


@pytest.mark.parametrize(
    ("unset", "cause"),
    [
        ("AWS_REGION", "Set the environment variable AWS_REGION"),
        ("AWS_ACCESS_KEY_ID", "finds no AWS credentials"),
        ("AWS_SECRET_ACCESS_KEY", "cannot get AWS credentials: .*AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_what_the_signer_lacks_is_named(monkeypatch, unset, cause):
    monkeypatch.delenv(unset)
    with pytest.raises(ConfigError, match=cause):
        MskSigner("").client_settings({})


def test_a_renewal_that_fails_is_logged_with_its_cause(monkeypatch, caplog):
    def expired(*_):
        raise RuntimeError("the session is over")

    renew = MskSigner("").client_settings({})["oauth_cb"]
    monkeypatch.setattr("botocore.credentials.Credentials.get_frozen_credentials", expired)
    with pytest.raises(ConfigError):
        renew(None)
    assert "the session is over" in caplog.text


@pytest.mark.parametrize("low_bits", [0, 1])
def test_a_cluster_without_topic_ids_is_warned_of(driver, caplog, low_bits):
    driver.send(payments(1))
    driver.kafka.topics[driver.input].topic_id = Uuid(0, low_bits)
    driver.run()
    assert caplog.text.count("has no topic ids") == 1 - low_bits


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(ConfigError, match=r"driftline\[msk\]"):
        MskSigner("").client_settings({})
