"""A model's topics and replicas, driven from outside as a user would."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import compress
from pathlib import Path
from threading import Event, Timer
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

import numpy as np
import yaml
from confluent_kafka import OFFSET_BEGINNING, Message, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from driftline.broker.cluster import Cluster, Topic
from driftline.broker.reading import read_to_end, take
from driftline.consumer.config import ServiceConfig
from driftline.consumer.service import Service
from driftline.decoding.events import Decoder
from driftline.errors import DriftlineError
from driftline.pipeline.pipeline import Pipeline
from driftline.pipeline.sharding import shards_of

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


def wait_until(condition: Callable[[], object]):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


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

    def __init__(self, command: list, log: Path) -> None:
        self._log = log
        with log.open("wb") as errors:
            self.process = subprocess.Popen(command, stderr=errors)

    def logged(self, message: str) -> list[dict]:
        lines = self._log.read_text().split("\n")[:-1]
        assert self.process.poll() in (None, 0, -9), lines
        return [entry for entry in map(json.loads, lines) if entry["message"].startswith(message)]

    def wait_for(self, message: str) -> dict:
        wait_until(lambda: self.logged(message))
        return self.logged(message)[0]

    def shards(self) -> set[int]:
        """Those that it is predicting for."""
        if not (started := self.logged("Starting")):
            return set()
        metrics = get(started[0]["port"], "/metrics")[1]
        return set(map(int, re.findall(r'driftline_examples_learned\{.*shard="(\d+)"', metrics)))

    def terminate(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Deployment:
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
        self.replicas: list[Replica] = []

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

    def send_labels(self, values, partition=0, timestamps=None, keys=None) -> None:
        self._send(self.settings["labels"]["topic"], values, keys, partition, timestamps)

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

    def committed(self, topic: str) -> TopicPartition:
        with closing(self.cluster.consumer(self.name)) as operator:
            return operator.committed([TopicPartition(topic, 0)], PATIENCE_SECONDS)[0]

    def set_offset(self, offset: TopicPartition) -> None:
        with closing(self.cluster.consumer(self.name)) as operator:
            operator.commit(offsets=[offset], asynchronous=False)

    def open_transaction(self, role: str) -> Producer:
        """One that outlasts any test."""
        fixed = {"transactional.id": f"{self.name}.{role}", "transaction.timeout.ms": 900_000}
        producer = self.cluster.producer(fixed=fixed)
        producer.init_transactions(PATIENCE_SECONDS)
        producer.begin_transaction()
        return producer

    def hang_offsets(self) -> Producer:
        """Leave offsets pending, as a transaction does that Kafka has lost track of."""
        config, hanging = self.config, self.open_transaction("lost")
        offsets = [TopicPartition(config.topic("log"), n, 1) for n in range(config.shards)]
        offsets.append(TopicPartition(config.input.topic, 0, 1))
        with closing(self.cluster.consumer(self.name)) as member:
            hanging.send_offsets_to_transaction(offsets, member.consumer_group_metadata(), 60)
        return hanging

    def start_replica(self, program: list = DRIFTLINE) -> Replica:
        config = self.config_file()
        self.replicas.append(Replica([*program, "serve", config], config.with_suffix(".log")))
        return self.replicas[-1]

    def kill_replicas(self) -> None:
        for replica in self.replicas:
            replica.kill()

    def command(self, name: str, *options: str, typed: str = "") -> subprocess.CompletedProcess:
        command = [*DRIFTLINE, *name.split(), self.config_file(), *options]
        return subprocess.run(
            command, input=typed, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )

    def serve(self, predictions: int) -> Service:
        """Run in this process until the topic holds that many predictions, then stop cleanly."""
        service = Service(self.config)
        with service.running():
            self.wait_for_predictions(predictions)
        return service

    @contextmanager
    def starting(self) -> Iterator[Service]:
        """Run in this process, without waiting for the service to be ready."""
        service = Service(self.config, stop=(stop := Event()))
        with ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(service.run)
            try:
                yield service
            finally:
                stop.set()
                outcome.result()

    def refusal(self) -> DriftlineError:
        """Run in this process until the service gives up."""
        stop = Event()
        deadline = Timer(PATIENCE_SECONDS, stop.set)
        deadline.start()
        try:
            Service(self.config, stop=stop).run()
        except DriftlineError as error:
            return error
        finally:
            deadline.cancel()
        raise AssertionError("the service carried on")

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

    def answers_by_shard(self) -> list[list[dict]]:
        predictions = sorted(self.read("predictions"), key=lambda p: p["examples_learned"])
        shards = range(self.config.shards)
        return [answers(p for p in predictions if p["shard"] == shard) for shard in shards]

    def offline_by_shard(self, payloads: list[bytes], keys=None) -> list[list[dict]]:
        keys = keys or [str(json.loads(payload)["id"]) for payload in payloads]
        owners, shards = shards_of(keys, self.config.shards), range(self.config.shards)
        return [self.offline(list(compress(payloads, owners == shard))) for shard in shards]

    def new_model(self) -> Pipeline:
        return Pipeline.new(self.config.to_schema(), self.config.learner)

    def offline(self, payloads: list[bytes], model: Pipeline | None = None) -> list[dict]:
        """The answers of a model that meets `payloads` in one batch, with no Kafka between."""
        decoded = Decoder(self.config.to_schema(), "id").decode(payloads)
        predictions = (model or self.new_model()).process(decoded.batch)
        origin = [0] * len(decoded.ids)
        messages = predictions.to_messages(decoded.ids, self.name, 0, origin, origin)
        return answers(map(json.loads, messages))


class Tail:
    """A read_committed reader that follows the first partition of the predictions."""

    def __init__(self, deployment: Deployment) -> None:
        self.values: list[bytes] = []
        self._deployment, self._topic, self._next = deployment, f"{deployment.name}.predictions", 0
        deployment.cluster.wait_for_topic(self._topic, timeout=PATIENCE_SECONDS)
        self._consumer = deployment.cluster.consumer("tests")
        self._consumer.assign([TopicPartition(self._topic, 0, 0)])

    def wait_for(self, count: int) -> int:
        """Gives up only when nothing at all comes."""
        while len(self.values) < count:
            self._keep(wait_until(lambda: take(self._consumer, 50_000, 1)))
        return len(self.values)

    def drain(self) -> None:
        start = TopicPartition(self._topic, 0, self._next)
        self._keep(read_to_end(self._deployment.cluster, "tests", start, {}))

    def close(self) -> None:
        self._consumer.close()

    def _keep(self, messages) -> None:
        for message in messages:
            if message.error() is None:
                self.values.append(message.value())
                self._next = message.offset() + 1


def answers(predictions) -> list[dict]:
    """Predictions without the fields that say where they came from."""
    origin = ("shard", "partition", "offset", "model_version")
    return [{key: value for key, value in p.items() if key not in origin} for p in predictions]
