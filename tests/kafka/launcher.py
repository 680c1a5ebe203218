"""Real Apache Kafka on loopback: KRaft nodes, run from jars that Maven resolves.

`make kafka` runs this file. Tests get their own broker from the `kafka` fixture.
"""

import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from confluent_kafka import KafkaException, Producer

POM = Path(__file__).with_name("pom.xml")
STARTUP_SECONDS = 180

PROPERTIES = """\
process.roles=broker,controller
node.id={number}
controller.quorum.voters={voters}
listeners={listeners},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners={listeners}
controller.listener.names=CONTROLLER
log.dirs={folder}/data
auto.create.topics.enable=false
offsets.topic.replication.factor={nodes}
offsets.topic.num.partitions={nodes}
transaction.state.log.replication.factor={nodes}
transaction.state.log.min.isr={majority}
transaction.state.log.num.partitions={nodes}
log.cleaner.dedupe.buffer.size=8388608
"""
QUICK_TIMERS = """\
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.consumer.min.heartbeat.interval.ms=200
group.consumer.heartbeat.interval.ms=500
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
log.cleaner.backoff.ms=500
"""


class LaunchError(Exception):
    pass


def free_port() -> int:
    return _available([None])[0]


class Node:
    """A broker and controller that can be stopped, and started again on its data."""

    def __init__(
        self, folder: Path, addresses: dict[str, str], properties: str, java: list[str]
    ) -> None:
        self.addresses, self.address = addresses, addresses["PLAINTEXT"]
        self.log = folder / "kafka.log"
        self._folder, self._java = folder, java
        (folder / "server.properties").write_text(properties)

    def format(self, cluster_id: str) -> None:
        options = f"--cluster-id={cluster_id}", f"--config={self._folder}/server.properties"
        _run([*self._java, "kafka.tools.StorageTool", "format", *options])

    def start(self) -> None:
        command = [*self._java, "-Dlog4j2.level=WARN", "kafka.Kafka", "server.properties"]
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self._folder)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.process.send_signal(how)
        self.process.wait()


def bootstrap_servers(nodes: list[Node]) -> str:
    return ",".join(node.address for node in nodes)


@contextmanager
def running_kafka(port: int | None = None, timers: str = QUICK_TIMERS) -> Iterator[str]:
    """Yields the address of one broker. With `timers=""`, they are all Kafka's own."""
    with running_nodes([port], timers) as nodes:
        yield bootstrap_servers(nodes)


@contextmanager
def running_nodes(
    ports: list[int | None],
    settings: str = QUICK_TIMERS,
    protocols: tuple[str, ...] = (),
    plugins: Path | None = None,
) -> Iterator[list[Node]]:
    """A node on each port, where None is any. They and their data are gone afterwards.

    Each also listens for `protocols`, such as SASL_SSL, on ports of their own. `plugins` is a
    folder that `compile_plugins` has filled.
    """
    count, java = len(ports), [_program("java"), "-Xmx768m", "-XX:+UseSerialGC"]
    # Several nodes, or a second broker, would keep a small machine busy optimising their code.
    java += ["-XX:TieredStopAtLevel=1"] * (count > 1 or bool(protocols)) + [
        "-cp",
        os.pathsep.join(map(str, filter(None, [kafka_jars() / "*", plugins]))),
    ]
    ports = _available([*ports, *[None] * count * (1 + len(protocols))])
    voters = ",".join(f"{n}@127.0.0.1:{ports[count + n]}" for n in range(count))
    shared = {"voters": voters, "nodes": count, "majority": count // 2 + 1}
    cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    with ExitStack() as stack:
        nodes = []
        for number, port in enumerate(ports[:count]):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="driftline-kafka-"))
            further = zip(protocols, ports[2 * count + number :: count], strict=True)
            addresses = {name: f"127.0.0.1:{at}" for name, at in [("PLAINTEXT", port), *further]}
            own = {
                "number": number,
                "controller_port": ports[count + number],
                "listeners": ",".join(map("://".join, addresses.items())),
            }
            properties = PROPERTIES.format(folder=folder, **own, **shared) + settings
            nodes.append(Node(Path(folder), addresses, properties, java))
            nodes[-1].format(cluster_id)
        for node in nodes:
            node.start()
            stack.callback(node.stop)
        _wait_for_transactions(nodes)
        yield nodes


def _available(ports: list[int | None]) -> list[int]:
    """Holds them all at once, so that none is chosen twice."""
    with ExitStack() as held:
        listeners = []
        for port in ports:
            try:
                listeners.append(held.enter_context(socket.create_server(("127.0.0.1", port or 0))))
            except OSError as error:
                raise LaunchError(f"Cannot listen on 127.0.0.1:{port}: {error.strerror}") from None
        return [listener.getsockname()[1] for listener in listeners]


def kafka_jars() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "driftline")
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        print(f"Fetching Apache Kafka with Maven into {jars}", file=sys.stderr)
        cache.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interrupted download is never taken for the cache.
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            fetched = Path(folder, "jars")
            maven = [_program("mvn"), "--batch-mode", "--quiet", f"--file={POM}"]
            _run([*maven, "dependency:copy-dependencies", f"-DoutputDirectory={fetched}"])
            fetched.rename(jars)
    return jars


def compile_plugins(folder: Path) -> Path:
    """The Java classes beside this file, with which a broker acts as a vendor's does."""
    sources = map(str, POM.parent.glob("*.java"))
    options = "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", f"{kafka_jars()}/*"
    _run([_program("javac"), *options, "-d", str(folder), *sources])
    return folder


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise LaunchError(f"Real Kafka needs a JDK, 17 or later, and Maven, and {name} is not on PATH.")


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise LaunchError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def _wait_for_transactions(nodes: list[Node]) -> None:
    settings = {"transactional.id": "launcher", "log_level": 0, "reconnect.backoff.max.ms": 200}
    probe = Producer({"bootstrap.servers": bootstrap_servers(nodes), **settings})
    deadline = time.monotonic() + STARTUP_SECONDS
    while all(node.process.poll() is None for node in nodes) and time.monotonic() < deadline:
        with suppress(KafkaException):
            return probe.init_transactions(1)
    logs = "\n".join(node.log.read_text()[-4000:] for node in nodes)
    raise LaunchError(f"Kafka did not start:\n{logs}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), running_kafka(9092) as bootstrap:
            print(
                f"Kafka is ready on {bootstrap}. Ctrl-C stops it and deletes its data.", flush=True
            )
            signal.pause()
    except LaunchError as failure:
        sys.exit(f"Error: {failure}")
