"""A model's topics and replicas, driven from outside as a user would."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

import numpy as np
import yaml
from confluent_kafka import OFFSET_BEGINNING, Message, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from driftline.broker.cluster import Cluster, Topic
from driftline.broker.reading import read_to_end
from driftline.consumer.config import ServiceConfig
from driftline.consumer.service import Service
from driftline.model.model import Model
from driftline.records.decoding import Decoder

# Only a failing test waits this long. The first run also compiles kernels.
PATIENCE_SECONDS = 240
DRIFTLINE = [sys.executable, "-m", "driftline"]


def payments(count: int, first: int = 0) -> list[bytes]:
    """Labelled events with the ids `first` and up, the same on every call."""
    events = []
    for number, (amount, hour, draw) in enumerate(
        np.random.default_rng(first).random((count, 3)).tolist(), first
    ):
        country = ("FR", "ES", "DE", "JP")[int(draw * 4)]
        fraud = (amount > 0.6 and country != "JP") or hour < 0.1
        event = {"id": number, "amount": amount, "hour": hour, "card": {"country": country}}
        events.append(json.dumps({**event, "fraud": int(fraud)}).encode())
    return events


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def get(port: int, path: str) -> tuple[int, str]:
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as response:
            return response.status, response.read().decode()
    except HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read().decode()


def metric(service: Service, name: str, **labels: str) -> float | None:
    labels = {"model": service.config.name, **labels}
    return service.metrics.registry.get_sample_value(f"driftline_{name}", labels)


class Replica:
    """A `driftline serve` process."""

    def __init__(self, config: Path, log: Path) -> None:
        self._log = log
        with log.open("wb") as errors:
            self.process = subprocess.Popen([*DRIFTLINE, "serve", config], stderr=errors)

    def logged(self, message: str) -> list[dict]:
        lines = self._log.read_text().split("\n")[:-1]
        assert self.process.poll() in (None, 0, -9), lines
        return [entry for entry in map(json.loads, lines) if entry["message"].startswith(message)]

    def wait_for(self, message: str) -> dict:
        wait_until(lambda: self.logged(message))
        return self.logged(message)[0]

    def terminate(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Pipeline:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster, self._folder = cluster, folder
        self.name = f"m{uuid4().hex[:8]}"
        self.input = f"{self.name}-events"
        quick_takeover = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300}
        self.settings = {
            "name": self.name,
            "kafka": {**cluster.settings, **quick_takeover},
            "input": {"topic": self.input, "id": "id"},
            "features": {"amount": "numeric", "hour": "numeric", "card.country": "nominal"},
            "target": {"name": "fraud"},
            "metrics": {"port": 0},
        }
        self._replicas: list[Replica] = []

    @property
    def config(self) -> ServiceConfig:
        return ServiceConfig.model_validate(self.settings)

    def config_file(self) -> Path:
        path = self._folder / f"{uuid4().hex}.yaml"
        path.write_text(yaml.safe_dump(self.settings))
        return path

    def create_input(self, partitions: int = 1) -> None:
        self.cluster.create_topics([Topic(self.input, partitions)])

    def send(self, values, keys=None, partition=0, timestamps=None) -> None:
        self._send(self.input, values, keys, partition, timestamps)

    def send_labels(self, values, partition=0, timestamps=None) -> None:
        self._send(self.settings["labels"]["topic"], values, None, partition, timestamps)

    def _send(self, topic, values, keys, partition, timestamps) -> None:
        self.cluster.create_topics([Topic(topic)])
        producer = self.cluster.producer({"queue.buffering.max.messages": 0})
        for row, value in enumerate(values):
            key, timestamp = keys and keys[row], timestamps[row] if timestamps else 0
            producer.produce(topic, value, key, partition, timestamp=timestamp)
        assert producer.flush(PATIENCE_SECONDS) == 0

    def configure(self, topic: str, key: str, value: str) -> None:
        entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        self.cluster.admin.incremental_alter_configs([resource])[resource].result()
        wait_until(lambda: self.cluster.topic_settings(topic)[key] == value)

    def delete_records(self, topic: str, below: int) -> None:
        """As retention does, even on a compacted topic."""
        policy = self.cluster.topic_settings(topic)["cleanup.policy"]
        self.configure(topic, "cleanup.policy", "delete")
        delete, where = self.cluster.admin.delete_records, TopicPartition(topic, 0, below)
        wait_until(lambda: not delete([where])[where].exception())
        self.configure(topic, "cleanup.policy", policy)

    def start_replica(self) -> Replica:
        config = self.config_file()
        self._replicas.append(Replica(config, config.with_suffix(".log")))
        return self._replicas[-1]

    def kill_replicas(self) -> None:
        for replica in self._replicas:
            replica.kill()

    def command(self, name: str, *options: str, typed: str = "") -> subprocess.CompletedProcess:
        command = [*DRIFTLINE, name, self.config_file(), *options]
        return subprocess.run(
            command, input=typed, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )

    def serve(self, predictions: int) -> Service:
        """Run in this process until the topic holds that many predictions, then stop cleanly."""
        service = Service(self.config)
        with service.running():
            self.wait_for_predictions(predictions)
        return service

    def messages(self, role: str) -> list[Message]:
        """What a read_committed reader sees."""
        topic = f"{self.name}.{role}"
        return [
            message
            for partition in range(self.cluster.partition_count(topic))
            for message in read_to_end(
                self.cluster, "tests", TopicPartition(topic, partition, OFFSET_BEGINNING), {}
            )
        ]

    def read(self, role: str) -> list[dict]:
        return [json.loads(message.value()) for message in self.messages(role)]

    def wait_for_predictions(self, count: int) -> None:
        wait_until(lambda: len(self.messages("predictions")) >= count)

    def new_model(self) -> Model:
        return Model.from_schema(self.config.to_schema(), self.config.learner)

    def offline(self, payloads: list[bytes], model: Model | None = None) -> list[dict]:
        """The answers of a model that meets `payloads` in one batch, with no Kafka between."""
        decoded = Decoder(self.config.to_schema(), "id").decode(payloads)
        predictions = (model or self.new_model()).process(decoded.batch)
        origin = [0] * len(decoded.ids)
        messages = predictions.to_messages(decoded.ids, self.name, 0, origin, origin)
        return answers(map(json.loads, messages))


def answers(predictions) -> list[dict]:
    """Predictions without the fields that say where they came from."""
    origin = ("shard", "partition", "offset")
    return [{key: value for key, value in p.items() if key not in origin} for p in predictions]
