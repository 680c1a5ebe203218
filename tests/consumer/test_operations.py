"""`driftline model`, on real Kafka."""

import numpy as np
import pytest

from driftline.admin.control import send_control
from driftline.admin.export import export_model
from driftline.api.model import Model
from driftline.consumer.log import controls
from driftline.consumer.log.controls import CONTROL_KEY, Control
from driftline.consumer.service import Service
from driftline.errors import ConfigError, DriftlineError
from tests.consumer.deployment import answers, metric, payments, wait_until


def model_command(deployment, action, *options) -> str:
    done = deployment.command(f"model {action}", *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_model_trained_offline_seeds_one_that_has_never_run(deployment, tmp_path):
    history, saved = tmp_path / "history.jsonl", tmp_path / "trained.model"
    history.write_bytes(b"\n".join(payments(2000)))
    assert not deployment.command(f"evaluate {history} --config", "--save", saved).returncode

    assert "takes effect when it starts" in model_command(deployment, "load", saved)
    deployment.send(events := payments(500, first=2000))
    deployment.serve(500)
    assert answers(deployment.read("predictions")) == deployment.offline(
        events, Model.load(saved).pipeline
    )
    assert deployment.read("predictions")[0]["examples_learned"] == 2000


def test_a_running_model_is_exported_and_later_goes_back_to_that(deployment, tmp_path):
    events, model, saved = payments(3000), deployment.new_model(), tmp_path / "good.model"
    deployment.send(events[:1000])
    with Service(deployment.config).running():
        deployment.wait_for_predictions(1000)
        model_command(deployment, "export", saved)
        deployment.offline(events[:1000], model)
        assert saved.read_bytes() == model.to_bytes()

        deployment.send(events[1000:2000])
        deployment.wait_for_predictions(2000)
        assert "has loaded" in model_command(deployment, "load", saved)
        assert deployment.read("rules")[-1]["examples_learned"] == 1000
        deployment.send(events[2000:])
        deployment.wait_for_predictions(3000)
    assert answers(deployment.read("predictions")[2000:]) == deployment.offline(
        events[2000:], model
    )


@pytest.mark.usefixtures("unsaved_stops")
def test_a_frozen_model_predicts_and_stays_frozen_through_a_crash(deployment):
    events, model = payments(4000), deployment.new_model()
    deployment.send(events[:1000])
    service = Service(deployment.config)
    with service.running():
        deployment.wait_for_predictions(1000)
        assert "is frozen" in model_command(deployment, "freeze")
        deployment.send(events[1000:2000])
        wait_until(lambda: metric(service, "scored_labels", shard="0") > 1000)
        assert metric(service, "frozen", shard="0") == 1
    deployment.send(events[2000:3000])
    with Service(deployment.config).running():
        deployment.wait_for_predictions(3000)
        assert "is learning" in model_command(deployment, "thaw")
        deployment.send(events[3000:])
        deployment.wait_for_predictions(4000)

    unlabelled = [event.replace(b"fraud", b"other") for event in events[1000:3000]]
    expected = deployment.offline([*events[:1000], *unlabelled, *events[3000:]], model)
    assert answers(deployment.read("predictions")) == expected


@pytest.mark.usefixtures("unsaved_stops")
def test_events_between_the_parts_of_a_load_meet_the_loaded_model(deployment, monkeypatch):
    monkeypatch.setattr(controls, "MAX_RECORD_BYTES", 200)
    events, trained = payments(300), deployment.new_model()
    deployment.offline(payments(1000, first=300), trained)
    parts, log = Control("load", trained.to_bytes()).to_log_records(), f"{deployment.name}.log"
    assert len(parts) > 100
    deployment.create_input()
    service = Service(deployment.config)
    with service.running():
        command = deployment.open_transaction("control")
        command.produce(log, parts[0], CONTROL_KEY)
        command.flush()
        deployment.send(events[:100])
        wait_until(lambda: metric(service, "input_records_total") == 100)
        for part in parts[1:]:
            command.produce(log, part, CONTROL_KEY)
        command.commit_transaction(60)
        deployment.wait_for_predictions(100)
    for end in (200, 300):
        deployment.send(events[end - 100 : end])
        deployment.serve(end)
    assert answers(deployment.read("predictions")) == deployment.offline(events, trained)


def test_a_model_that_does_not_fit_is_refused_and_the_service_carries_on(deployment, tmp_path):
    other, saved = Model(["amount"], "churn"), tmp_path / "other.model"
    other.save(saved)
    refusal = deployment.command("model load", saved)
    assert refusal.returncode == 2
    assert "target.name was 'churn' and is now 'fraud'" in refusal.stderr

    deployment.send((events := payments(200))[:100])
    with Service(deployment.config).running():
        # As from a command with another config, or from a newer release.
        for unfit, cause in ((other.to_bytes(), "does not fit"), (b"junk", "not a saved")):
            with pytest.raises(ConfigError, match=f"keeps the model that it had.*{cause}"):
                send_control(deployment.cluster, deployment.config, Control("load", unfit), None)
        assert send_control(deployment.cluster, deployment.config, Control("thaw"), None)
        deployment.send(events[100:])
        deployment.wait_for_predictions(200)
    assert answers(deployment.read("predictions")) == deployment.offline(events)


def test_events_that_wait_for_labels_outlive_a_load(deployment):
    deployment.settings["labels"] = {"topic": f"{deployment.name}-labels"}
    trained, events = deployment.new_model(), payments(300)
    deployment.offline(payments(1000, first=300), trained)
    deployment.send(event.replace(b"fraud", b"other") for event in events)
    deployment.send_labels([])
    service = Service(deployment.config)
    with service.running():
        deployment.wait_for_predictions(300)
        send_control(
            deployment.cluster, deployment.config, Control("load", trained.to_bytes()), None
        )
        deployment.send_labels(events)
        wait_until(lambda: metric(service, "examples_learned", shard="0") == 1300)
    assert export_model(deployment.cluster, deployment.config, None).join_status() is None


def test_one_shard_of_several_is_chosen(deployment):
    deployment.settings["shards"] = 2
    cluster, config = deployment.cluster, deployment.config
    for absent in (
        lambda: export_model(cluster, config, 0),
        lambda: send_control(cluster, config, Control("freeze"), None),
    ):
        with pytest.raises(DriftlineError, match="no model named"):
            absent()
    deployment.create_input()
    with Service(config).running():
        assert send_control(cluster, config, Control("freeze"), 1)
        deployment.send(payments(500))
        deployment.wait_for_predictions(500)

    shards = np.array([prediction["shard"] for prediction in deployment.read("predictions")])
    learned = [export_model(cluster, config, shard).model.examples_learned for shard in (0, 1)]
    assert learned == [np.count_nonzero(shards == 0), 0]
    for shard, cause in ((None, "Choose one with --shard"), (2, "numbered 0 to 1")):
        with pytest.raises(ConfigError, match=cause):
            export_model(cluster, config, shard)


def test_the_checkpoint_is_rescued_when_the_log_is_lost(deployment, tmp_path):
    deployment.send(payments(1000))
    deployment.serve(1000)
    deployment.cluster.delete_topics([log := f"{deployment.name}.log"])
    wait_until(lambda: not deployment.cluster.partition_count(log))
    assert "model export --checkpoint" in str(deployment.refusal())

    model_command(deployment, "export", saved := tmp_path / "rescued.model", "--checkpoint")
    assert Model.load(saved).examples_learned == 1000
