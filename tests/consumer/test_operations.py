"""`driftline model`, on real Kafka."""

import numpy as np
import pytest

from driftline.consumer import controls
from driftline.consumer.controls import CONTROL_KEY, Control
from driftline.consumer.exporting import export_model
from driftline.consumer.service import Service
from driftline.consumer.steering import steer
from driftline.errors import ConfigError, DriftlineError
from driftline.model.model import Model
from tests.consumer.pipeline import answers, metric, payments, wait_until


def model_command(pipeline, action, *options) -> str:
    done = pipeline.command(f"model {action}", *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_model_trained_offline_seeds_one_that_has_never_run(pipeline, tmp_path):
    history, saved = tmp_path / "history.jsonl", tmp_path / "trained.model"
    history.write_bytes(b"\n".join(payments(2000)))
    assert not pipeline.command(f"evaluate {history} --config", "--save", saved).returncode

    assert "takes effect when it starts" in model_command(pipeline, "load", saved)
    pipeline.send(events := payments(500, first=2000))
    pipeline.serve(500)
    assert answers(pipeline.read("predictions")) == pipeline.offline(events, Model.load(saved))
    assert pipeline.read("predictions")[0]["examples_learned"] == 2000


def test_a_running_model_is_exported_and_later_goes_back_to_that(pipeline, tmp_path):
    events, model, saved = payments(3000), pipeline.new_model(), tmp_path / "good.model"
    pipeline.send(events[:1000])
    with Service(pipeline.config).running():
        pipeline.wait_for_predictions(1000)
        model_command(pipeline, "export", saved)
        pipeline.offline(events[:1000], model)
        assert saved.read_bytes() == model.to_bytes()

        pipeline.send(events[1000:2000])
        pipeline.wait_for_predictions(2000)
        assert "has loaded" in model_command(pipeline, "load", saved)
        assert pipeline.read("rules")[-1]["examples_learned"] == 1000
        pipeline.send(events[2000:])
        pipeline.wait_for_predictions(3000)
    assert answers(pipeline.read("predictions")[2000:]) == pipeline.offline(events[2000:], model)


@pytest.mark.usefixtures("unsaved_stops")
def test_a_frozen_model_predicts_and_stays_frozen_through_a_crash(pipeline):
    events, model = payments(4000), pipeline.new_model()
    pipeline.send(events[:1000])
    service = Service(pipeline.config)
    with service.running():
        pipeline.wait_for_predictions(1000)
        assert "is frozen" in model_command(pipeline, "freeze")
        pipeline.send(events[1000:2000])
        wait_until(lambda: metric(service, "scored_labels", shard="0") > 1000)
        assert metric(service, "frozen", shard="0") == 1
    pipeline.send(events[2000:3000])
    with Service(pipeline.config).running():
        pipeline.wait_for_predictions(3000)
        assert "is learning" in model_command(pipeline, "thaw")
        pipeline.send(events[3000:])
        pipeline.wait_for_predictions(4000)

    unlabelled = [event.replace(b"fraud", b"other") for event in events[1000:3000]]
    expected = pipeline.offline([*events[:1000], *unlabelled, *events[3000:]], model)
    assert answers(pipeline.read("predictions")) == expected


@pytest.mark.usefixtures("unsaved_stops")
def test_events_between_the_parts_of_a_load_meet_the_loaded_model(pipeline, monkeypatch):
    monkeypatch.setattr(controls, "MAX_RECORD_BYTES", 200)
    events, trained = payments(300), pipeline.new_model()
    pipeline.offline(payments(1000, first=300), trained)
    parts, log = Control("load", trained.to_bytes()).to_log_records(), f"{pipeline.name}.log"
    assert len(parts) > 100
    pipeline.create_input()
    service = Service(pipeline.config)
    with service.running():
        command = pipeline.open_transaction("control")
        command.produce(log, parts[0], CONTROL_KEY)
        command.flush()
        pipeline.send(events[:100])
        wait_until(lambda: metric(service, "input_records_total") == 100)
        for part in parts[1:]:
            command.produce(log, part, CONTROL_KEY)
        command.commit_transaction(60)
        pipeline.wait_for_predictions(100)
    for end in (200, 300):
        pipeline.send(events[end - 100 : end])
        pipeline.serve(end)
    assert answers(pipeline.read("predictions")) == pipeline.offline(events, trained)


def test_a_model_that_does_not_fit_is_refused_and_the_service_carries_on(pipeline, tmp_path):
    other, saved = Model(["amount"], "fraud"), tmp_path / "other.model"
    other.save(saved)
    refusal = pipeline.command("model load", saved)
    assert refusal.returncode == 2
    assert "features.card.country was absent and is now nominal" in refusal.stderr

    pipeline.send((events := payments(200))[:100])
    with Service(pipeline.config).running():
        # As from a command with another config, or from a newer release.
        for unfit, cause in ((other.to_bytes(), "does not fit"), (b"junk", "not a saved")):
            with pytest.raises(ConfigError, match=f"keeps the model that it had.*{cause}"):
                steer(pipeline.cluster, pipeline.config, Control("load", unfit), None)
        assert steer(pipeline.cluster, pipeline.config, Control("thaw"), None)
        pipeline.send(events[100:])
        pipeline.wait_for_predictions(200)
    assert answers(pipeline.read("predictions")) == pipeline.offline(events)


def test_events_that_wait_for_labels_outlive_a_load(pipeline):
    pipeline.settings["labels"] = {"topic": f"{pipeline.name}-labels"}
    trained, events = pipeline.new_model(), payments(300)
    pipeline.offline(payments(1000, first=300), trained)
    pipeline.send(event.replace(b"fraud", b"other") for event in events)
    pipeline.send_labels([])
    service = Service(pipeline.config)
    with service.running():
        pipeline.wait_for_predictions(300)
        steer(pipeline.cluster, pipeline.config, Control("load", trained.to_bytes()), None)
        pipeline.send_labels(events)
        wait_until(lambda: metric(service, "examples_learned", shard="0") == 1300)
    assert export_model(pipeline.cluster, pipeline.config, None).join_status() is None


def test_one_shard_of_several_is_chosen(pipeline):
    pipeline.settings["shards"] = 2
    cluster, config = pipeline.cluster, pipeline.config
    for absent in (
        lambda: export_model(cluster, config, 0),
        lambda: steer(cluster, config, Control("freeze"), None),
    ):
        with pytest.raises(DriftlineError, match="no model named"):
            absent()
    pipeline.create_input()
    with Service(config).running():
        assert steer(cluster, config, Control("freeze"), 1)
        pipeline.send(payments(500))
        pipeline.wait_for_predictions(500)

    shards = np.array([prediction["shard"] for prediction in pipeline.read("predictions")])
    learned = [export_model(cluster, config, shard).examples_learned for shard in (0, 1)]
    assert learned == [np.count_nonzero(shards == 0), 0]
    for shard, cause in ((None, "Choose one with --shard"), (2, "numbered 0 to 1")):
        with pytest.raises(ConfigError, match=cause):
            export_model(cluster, config, shard)


def test_the_checkpoint_is_rescued_when_the_log_is_lost(pipeline, tmp_path):
    pipeline.send(payments(1000))
    pipeline.serve(1000)
    pipeline.cluster.delete_topics([log := f"{pipeline.name}.log"])
    wait_until(lambda: not pipeline.cluster.partition_count(log))
    assert "model export --checkpoint" in str(pipeline.refusal())

    model_command(pipeline, "export", saved := tmp_path / "rescued.model", "--checkpoint")
    assert Model.load(saved).examples_learned == 1000
