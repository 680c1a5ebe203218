"""Runs the real service on the test's own thread, with Kafka in memory and a clock that it moves.

    def test_something(driver):
        driver.settings["labels"] = {"topic": "labels", "wait": "1h"}
        driver.send(payments(100))              # bytes or dicts, stamped with the clock's time
        driver.run()                            # starts a replica if need be, and runs until idle
        driver.run(seconds=3600)                # the same, an hour later
        driver.replica.fail("commit_transaction", crash=True, after=True)
        driver.control("freeze")
        assert driver.read("predictions") == ...
        assert driver.replica.metric("examples_learned", shard="0") == ...

No time passes unless the test or a sleep moves it. Sending, reading and the expected answers
(`offline`) are `Deployment`'s, so a test moves easily between here and real Kafka.
"""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from threading import Event
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, Message

from driftline.admin import export  # noqa: F401 (imported now, to be given the clock)
from driftline.admin.control import send_control
from driftline.broker.cluster import Topic
from driftline.consumer.log.controls import Control
from driftline.consumer.predictor import Predictor
from driftline.consumer.service import Service
from tests.consumer.deployment import Deployment, metric
from tests.memory_kafka import MemoryCluster, MemoryConsumer, MemoryKafka, failure

START = 1_800_000_000.0
_CLOCKED = ("driftline.admin.", "driftline.broker.", "driftline.consumer.")
# Passes in a row that write and fetch nothing. A rebalance takes a few.
_IDLE_PASSES = 6
_MAX_PASSES = 10_000


class Clock:
    """Stands in for the module `time`."""

    def __init__(self) -> None:
        self.now = START

    def time(self) -> float:
        return self.now

    monotonic = perf_counter = thread_time = time

    def sleep(self, seconds: float) -> None:
        self.now += seconds


class Crash(BaseException):
    """The replica's process is gone."""


@dataclass
class _Fault:
    call: str
    skip: int
    after: bool
    error: BaseException


class _Stop(Event):
    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock, self._waits = clock, 0

    def wait(self, timeout=None) -> bool:
        self._waits += 1
        assert self._waits < _MAX_PASSES, "the service waits for ever"
        self._clock.sleep(timeout)
        return self.is_set()


class _Watched:
    """A client whose every call passes through `intercept`."""

    def __init__(self, client, intercept) -> None:
        self._client, self._intercept = client, intercept

    def __getattr__(self, name):
        return partial(self._intercept, self._client, name)

    def __len__(self) -> int:
        return len(self._client)


class Replica:
    """One `driftline serve`. An error that would end it is raised from `step`."""

    def __init__(self, kafka: MemoryKafka, config) -> None:
        # The name and arguments of each call to a Kafka client.
        self.calls: list[tuple] = []
        self.faults: list[_Fault] = []
        self.running, self.activity = True, 0
        # Clear it to stall the standby's thread.
        self.following = True
        self._kafka, self._stop, self._member = kafka, _Stop(kafka.clock), None
        cluster = MemoryCluster(kafka, config.kafka, lambda made: _Watched(made, self._intercept))
        self.service = Service(config, cluster, self._stop)
        self._loop = self.service.iterations()

    @property
    def readiness(self) -> str:
        """What /readyz says."""
        return self.service._unready or "ok"

    def pipeline(self, shard: int = 0):
        return self.service.standby.owned[shard].pipeline

    def ask(self, events, keys=None) -> list:
        """What POST /predict has for each event: a prediction as a dict, or a Refusal."""
        events = [json.dumps(each).encode() if isinstance(each, dict) else each for each in events]
        predictor = Predictor(self.service.config, self.service.standby.find)
        outcomes = predictor.predict(events, keys or [None] * len(events))
        return [json.loads(each) if isinstance(each, bytes) else each for each in outcomes]

    def metric(self, name: str, **labels: str) -> float | None:
        return metric(self.service, name, **labels)

    def step(self) -> None:
        """One pass of the main loop, and so at most one transaction."""
        try:
            next(self._loop)
            if self.following:
                self.service.standby.step()
        except (StopIteration, Crash):
            self.running = False
        except Exception:
            self.running = False
            raise

    def fail(self, call, code=KafkaError._TIMED_OUT, *, crash=False, after=False, skip=0) -> None:
        """Fail the next `call` to a client but `skip`, before or `after` it has taken effect."""
        self.faults.append(_Fault(call, skip, after, Crash() if crash else failure(code)))

    def stop(self) -> None:
        """As SIGTERM does."""
        self._stop.set()
        while self.running:
            self.step()

    def crash(self) -> None:
        """As kill -9 does, and then the end of its session. A transaction stays open."""
        self._die()
        with suppress(Crash):
            self._loop.close()

    def expel(self) -> None:
        """End its session in the group, without its knowledge."""
        if self._member:
            self._member.close()

    def _die(self) -> None:
        self.running = False
        self.expel()

    def _intercept(self, client, name, *arguments, **options):
        if not self.running:
            raise Crash
        self.calls.append((name, *arguments))
        if name == "subscribe":
            self._member = client
        fault = next((each for each in self.faults if each.call == name), None)
        if fault:
            fault.skip -= 1
        due = fault and fault.skip < 0
        if not due or fault.after:
            result = getattr(client, name)(*arguments, **options)
        if due:
            self.faults.remove(fault)
            self.activity += 1
            if isinstance(fault.error, Crash):
                self._die()
            raise fault.error
        fetched = isinstance(client, MemoryConsumer) and name == "consume" and result
        self.activity += bool(fetched) or name == "produce"
        return result


class Driver(Deployment):
    def __init__(self, monkeypatch: pytest.MonkeyPatch, folder) -> None:
        self.clock = Clock()
        self.kafka = MemoryKafka(self.clock)
        super().__init__(MemoryCluster(self.kafka, {"bootstrap.servers": "memory"}), folder)
        # While a command waits for the service, the service runs.
        waiting = SimpleNamespace(monotonic=self.clock.time, sleep=self._run_replicas)
        for name, module in list(sys.modules.items()):
            if name.startswith(_CLOCKED) and hasattr(module, "time"):
                monkeypatch.setattr(module, "time", waiting if ".admin." in name else self.clock)

    @property
    def replica(self) -> Replica:
        """The newest one that runs. One is started if there is none."""
        return next((r for r in reversed(self.replicas) if r.running), None) or self.start_replica()

    def start_replica(self) -> Replica:
        """Under the settings as they are now. It does nothing until it is stepped or `run`."""
        self.cluster.create_topics(map(Topic, self.config.source_topics))
        self.replicas.append(Replica(self.kafka, self.config))
        return self.replicas[-1]

    def run(self, seconds: float = 0) -> None:
        """Move the clock, then run every replica until none has anything to do."""
        assert self.replica.running
        self._run_replicas(seconds)

    def control(self, action: str, model: bytes = b"", shard: int | None = None) -> bool:
        """As `driftline model` does."""
        return send_control(self.cluster, self.config, Control(action, model), shard)

    def messages(self, role: str) -> list[Message]:
        """What a read_committed reader sees."""
        topic = self.kafka.topics.get(f"{self.name}.{role}")
        partitions = topic.partitions if topic else []
        return [message for each in partitions for message in each.read(each.first, True)]

    def kill_replicas(self) -> None:
        for replica in self.replicas:
            replica.crash()

    def _send(self, topic, values, keys, partition, timestamps) -> None:
        self.kafka.create(Topic(topic))
        for row, value in enumerate(values):
            data = json.dumps(value).encode() if isinstance(value, dict) else value
            timestamp = timestamps[row] if timestamps else None
            self.kafka.append(topic, data, keys and keys[row], partition, timestamp)

    def _run_replicas(self, seconds: float) -> None:
        self.clock.sleep(seconds)
        idle = 0
        for _ in range(_MAX_PASSES):
            before = sum(replica.activity for replica in self.replicas)
            for replica in self.replicas:
                if replica.running:
                    replica.step()
            idle = idle + 1 if before == sum(each.activity for each in self.replicas) else 0
            if idle == _IDLE_PASSES:
                return
        raise AssertionError("the service never came to rest")
