import json
import re
import shlex
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from driftline.admin.reset import forget_model
from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import BrokerError
from driftline.consumer.service import Service
from driftline.consumer.state import checkpointer
from driftline.consumer.topics import create_own_topics
from driftline.errors import ConfigError
from tests.consumer.deployment import metric, payments, wait_until
from tests.kafka.secured import acls_in


def unlabelled(events):
    records = list(map(json.loads, events))
    labels = [json.dumps({"id": each["id"], "fraud": each.pop("fraud")}) for each in records]
    return [json.dumps(each).encode() for each in records], labels


@pytest.fixture
def labelled(deployment):
    deployment.settings["labels"] = {"topic": f"{deployment.name}-labels"}
    deployment.send([])
    deployment.send_labels([])
    return deployment


def access(driftline, *arguments) -> str:
    """The script, less what only a new model on used topics needs."""
    return driftline("access", *arguments)[1].partition("# Only for a new model")[0]


def first_offset(deployment):
    with closing(deployment.cluster.consumer("tests")) as reader:
        return reader.get_watermark_offsets(TopicPartition(f"{deployment.name}.log", 0), 60)[0]


def test_a_model_lives_on_just_what_the_first_error_asks_for(
    secured, labelled, driftline, monkeypatch, caplog
):
    asked = str(labelled.refusal())
    assert set(acls_in(asked)) == set(acls_in(access(driftline, labelled.config_file())))
    secured.run(asked)

    monkeypatch.setattr(checkpointer, "MAX_REPLAY_SECONDS", 0)
    for lives in (1, 2, 3):
        events, labels = unlabelled(payments(500, first=500 * lives))
        labelled.send([*events, b"broken"])
        labelled.send_labels(labels)
        service, learned = Service(labelled.config), 500 * lives
        with service.running():
            wait_until(lambda s=service, n=learned: metric(s, "examples_learned", shard="0") == n)
    wait_until(lambda: first_offset(labelled) > 0)
    assert [p["id"] for p in labelled.read("predictions")] == list(map(str, range(500, 2000)))
    assert len(labelled.read("rejected")) == 3
    assert labelled.read("rules")
    warnings = [record.message for record in caplog.records if record.levelno > 20]
    assert [each for each in warnings if not re.search("ompil|Waiting for Kafka", each)] == []


def test_any_one_missing_right_is_named_with_its_command(secured, labelled, driftline, caplog):
    secured.run(script := access(driftline, labelled.config_file()))
    for acl in acls_in(script):
        secured.revoke(acl)
        fault, _, commands = str(labelled.refusal()).partition("# Also needed")[0].partition("\n")
        assert acls_in(commands) == [acl]
        assert acl.name in fault
        secured.allow([acl])
    assert [r.message for r in caplog.records if r.name == "driftline.librdkafka"] == []


def test_kafka_itself_refuses_the_work_without_any_one_right(
    secured, labelled, driftline, monkeypatch, caplog
):
    """The service is kept from asking first, so this shows that no right is listed for nothing."""
    monkeypatch.setattr(Cluster, "allowed_operations", lambda cluster, resources: {})
    secured.run(script := access(driftline, labelled.config_file()))
    labelled.send([*unlabelled(payments(10))[0], b"broken"])
    labelled.serve(10)
    # So that no refusal is only for the Describe that a right includes.
    secured.run(re.sub(r"(--operation \w+ )+", "--operation Describe ", script))
    account = Cluster(labelled.config.kafka)
    for number, acl in enumerate(acls_in(script)):
        secured.revoke(acl)
        if acl.operation.name == "DESCRIBE_CONFIGS":
            assert account.topic_settings(acl.name) == {}
        elif acl.operation.name == "DELETE":
            account.trim(acl.name, 0, 1)
            wait_until(lambda: "Cannot trim" in caplog.text)
        elif acl.name.endswith(".drift"):
            # The service would write there only on a drift.
            producer, errors = account.producer(), []
            producer.produce(
                acl.name, b"", on_delivery=lambda error, _, to=errors: to.append(error)
            )
            producer.flush()
            assert errors[0].name() == "TOPIC_AUTHORIZATION_FAILED"
        else:
            # Whether or not the attempt before has committed them, there is work to do.
            labelled.send([*payments(300, first=300 * number), b"broken"])
            refusal = labelled.refusal()
            assert "authorization failed" in str(refusal) or "lacks Write on trans" in str(refusal)
        secured.allow([acl])


@pytest.mark.parametrize("command", ["rules", "export", "load", "freeze", "thaw", "adopt", "reset"])
def test_each_command_runs_on_just_its_rights_and_names_a_missing_one(
    secured, deployment, driftline, tmp_path, command
):
    account, deployment.settings["kafka"] = (
        deployment.settings["kafka"],
        deployment.cluster.settings,
    )
    deployment.send(payments(300))
    deployment.serve(300)
    deployment.settings["kafka"] = account
    config, file = deployment.config_file(), tmp_path / "model"
    deployment.offline(payments(10), trained := deployment.new_model())
    file.write_bytes(trained.to_bytes())
    arguments = {
        "rules": ["rules", config],
        "export": ["model", "export", config, file],
        "load": ["model", "load", config, file],
        "reset": ["reset", config, "--yes"],
    }.get(command, ["model", command, config])

    secured.run(script := access(driftline, config, "--for", command))
    for acl in acls_in(script):
        secured.revoke(acl)
        code, printed = driftline(*arguments)
        assert (code, acl in acls_in(printed)) == (1, True)
        secured.allow([acl])
    code, printed = driftline(*arguments)
    assert code == 0, printed


def test_an_account_that_may_not_create_topics_is_told_which_are_missing(
    secured, deployment, driftline
):
    deployment.settings["shards"] = 2
    deployment.create_input(3)
    secured.allow(acls_in(access(driftline, deployment.config_file())))
    deployment.cluster.create_topics([Topic(f"{deployment.name}.drift")])
    asked = str(deployment.refusal())
    assert asked.startswith("This Kafka account may not create topics, and needs")
    assert asked.count("kafka-topics.sh") == 5
    assert f"{deployment.name}.predictions --partitions 3 --replication-factor 1" in asked
    secured.run(asked)
    deployment.send(payments(10))
    deployment.serve(10)


def test_a_new_model_on_used_topics_asks_to_read_them(secured, deployment, driftline):
    config = deployment.config_file()
    secured.run(script := access(driftline, config))
    deployment.send(payments(10))
    deployment.serve(10)
    forget_model(deployment.cluster, deployment.config)
    wait_until(lambda: not deployment.cluster.partition_count(f"{deployment.name}.rules"))
    secured.run(script)
    assert f"lacks Read on topic {deployment.name}.predictions" in str(deployment.refusal())
    secured.run(driftline("access", config)[1])
    deployment.serve(20)


def test_a_standby_without_its_transactional_ids_is_refused(secured, deployment, driftline):
    secured.run(script := access(driftline, deployment.config_file()))
    secured.revoke(*(acl for acl in acls_in(script) if acl.name.endswith(".shard-")))
    deployment.create_input()
    owner = deployment.config.model_copy(update={"kafka": deployment.cluster.settings})
    with Service(owner).running():
        assert "lacks Write on transactional-id" in str(deployment.refusal())


def test_a_right_that_is_withdrawn_stops_a_running_service(secured, deployment, driftline):
    secured.run(script := access(driftline, deployment.config_file()))
    (acl,) = (acl for acl in acls_in(script) if acl.name.endswith("predictions"))
    deployment.create_input()
    service = Service(deployment.config)
    with pytest.raises(BrokerError, match=f"lacks Write on topic {acl.name}"):  # noqa: PT012, SIM117
        with service.running():
            deployment.send(payments(10))
            deployment.wait_for_predictions(10)
            secured.revoke(acl)
            deployment.send(payments(10))
            wait_until(service._stop.is_set)


@pytest.mark.parametrize(
    ("role", "key", "value"),
    [
        ("predictions", "cleanup.policy", "compact"),
        ("rules", "cleanup.policy", "delete"),
        ("state", "max.message.bytes", "100000"),
        ("log", "unclean.leader.election.enable", "true"),
    ],
)
def test_a_harmful_setting_of_a_topic_is_named(deployment, caplog, role, key, value):
    deployment.create_input()
    create_own_topics(deployment.cluster, deployment.config)
    deployment.configure(topic := f"{deployment.name}.{role}", key, value)
    create_own_topics(deployment.cluster, deployment.config)
    (warning,) = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert warning.startswith(f"{topic} has {key}={value}, under which")
    assert f"--alter --topic {topic} --add-config {key}=" in warning


def test_a_log_with_the_brokers_retention_is_refused_on_the_listed_rights(
    secured, deployment, driftline
):
    deployment.cluster.create_topics([Topic(deployment.input), Topic(f"{deployment.name}.log")])
    secured.run(access(driftline, deployment.config_file()))
    refusal = deployment.refusal()
    assert isinstance(refusal, ConfigError)
    assert f"{deployment.name}.log has retention.ms=604800000" in str(refusal)


def test_the_script_needs_no_cluster_or_secret_and_quotes_for_the_shell(driftline, tmp_path):
    (config := tmp_path / "c.yaml").write_text(
        "name: m\ninput: {topic: t}\nfeatures: {x: numeric}\ntarget: {name: y}\n"
        "kafka: {bootstrap.servers: '${UNSET_BROKERS}', sasl.password: '${UNSET_PASSWORD}'}"
    )
    principal = 'User:CN=it\'s $(me); O="x"'
    code, script = driftline("access", config, "--principal", principal, "--replicas", 3)
    assert code == 0
    assert {acl.principal for acl in acls_in(script)} == {principal}
    assert shlex.quote(principal) in script
    assert script.count("--replication-factor 3") == script.count("min.insync.replicas=2") == 6
    assert "Did you mean 'export'?" in driftline("access", config, "--for", "serve,exprot")[1]
