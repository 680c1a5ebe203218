"""The things that go wrong in a chaos run. Each one is over, or mending, when it returns."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from copy import copy, deepcopy
from random import Random

from confluent_kafka import KafkaException

from driftline.broker.cluster import Topic
from driftline.consumer.transaction import unmasking_fatal_errors
from tests.consumer.deployment import Deployment, Replica, wait_until
from tests.kafka.launcher import Node

SESSION_SECONDS = 4


class Faults:
    def __init__(
        self,
        deployment: Deployment,
        nodes: list[Node],
        start: Callable[[], Replica],
        random: Random,
    ) -> None:
        self._deployment, self._nodes, self._start, self._random = deployment, nodes, start, random
        self.replicas = [start() for _ in range(deployment.config.shards + 1)]
        self.kinds = {
            "kill -9": self._kill,
            "SIGSTOP, then SIGCONT": self._freeze,
            "rebalance": self._rebalance,
            "broker restart": self._restart_broker,
            "aborted transaction": self._abort,
            "replica with a wrong config": self._intrude,
            "hanging transaction": self._hang,
        }

    def wait_until_mended(self) -> None:
        """Kafka promises nothing with two of three nodes away."""
        wait_until(self._brokers_in_sync)
        wait_until(self._at_work)

    def _kill(self) -> None:
        victim = self._victim()
        victim.kill()
        self._replace(victim)

    def _freeze(self) -> None:
        """Mostly until its shards have gone to another, and otherwise for about a session."""
        victim = self._victim()
        victim.process.send_signal(signal.SIGSTOP)
        if self._random.random() < 0.7:
            others = [replica for replica in self.replicas if replica is not victim]
            shards = self._deployment.config.shards
            wait_until(lambda: len(set().union(*map(Replica.shards, others))) == shards)
        else:
            time.sleep(self._random.uniform(0.5, 1.2) * SESSION_SECONDS)
        victim.process.send_signal(signal.SIGCONT)

    def _rebalance(self) -> None:
        """Down to one replica at times, so that it has to give shards up when the others join."""
        victims = [self._victim()]
        if self._random.random() < 0.5:
            victims.append(self._random.choice([r for r in self.replicas if r not in victims]))
        for victim in victims:
            victim.wait_for("Starting")  # Only then does it handle signals.
            assert victim.terminate() == 0
        for victim in victims:
            self._replace(victim)

    def _restart_broker(self) -> None:
        node = self._random.choice(self._nodes)
        node.stop(self._random.choice([signal.SIGKILL, signal.SIGTERM]))
        node.start()

    def _abort(self) -> None:
        """Takes a shard's transactional id, which aborts its owner's work, and writes rubbish."""
        config = self._deployment.config
        shard = self._random.randrange(config.shards)
        identity = {"transactional.id": f"{config.name}.shard-{shard}"}
        usurper = self._deployment.cluster.producer({"transaction.timeout.ms": 10_000}, identity)
        # The owner may take its id back at any point.
        with suppress(KafkaException), unmasking_fatal_errors():
            usurper.init_transactions(60)
            usurper.begin_transaction()
            for role, partition in (("log", shard), ("state", shard), ("predictions", 0)):
                usurper.produce(config.topic(role), b"rubbish", b"rubbish", partition)
            usurper.flush(10)
            usurper.abort_transaction(10)

    def _intrude(self) -> None:
        """Staging under production's name, or a rollout of settings that cannot commit."""
        intruder = copy(self._deployment)
        settings = intruder.settings = deepcopy(intruder.settings)
        if self._random.random() < 0.5:
            settings["input"]["topic"] += "-staging"
            intruder.cluster.create_topics([Topic(settings["input"]["topic"])])
        else:
            settings["kafka"]["acks"] = 1
        assert intruder.command("serve").returncode == 2

    def _hang(self) -> None:
        """Offsets stay pending while a shard changes hands."""
        hanging = self._deployment.hang_offsets()
        self._kill()
        shards = self._deployment.config.shards
        wait_until(lambda: len(set().union(*map(Replica.shards, self.replicas))) == shards)
        hanging.abort_transaction(60)

    def _at_work(self) -> list[Replica]:
        return [replica for replica in self.replicas if replica.shards()]

    def _victim(self) -> Replica:
        draw = self._random.random()
        at_work = wait_until(self._at_work)
        return at_work[int(draw * len(at_work))]

    def _replace(self, replica: Replica) -> None:
        self.replicas[self.replicas.index(replica)] = self._start()

    def _brokers_in_sync(self) -> bool:
        assert all(node.process.poll() is None for node in self._nodes), "a broker has exited"
        with suppress(KafkaException):
            topics = self._deployment.cluster.admin.list_topics(timeout=5).topics.values()
            partitions = [p for topic in topics for p in topic.partitions.values()]
            return all(len(partition.isrs) == len(self._nodes) for partition in partitions)
        return False
