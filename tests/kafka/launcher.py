"""Real Apache Kafka on loopback: one KRaft node, run from jars that Maven resolves.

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
from contextlib import contextmanager, suppress
from pathlib import Path

from confluent_kafka import KafkaException, Producer

POM = Path(__file__).with_name("pom.xml")
STARTUP_SECONDS = 180

PROPERTIES = """\
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller_port}
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners=PLAINTEXT://127.0.0.1:{port}
controller.listener.names=CONTROLLER
log.dirs={folder}/data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.dedupe.buffer.size=8388608
"""


class LaunchError(Exception):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running_kafka(port: int | None = None) -> Iterator[str]:
    """Yields the bootstrap address. The broker and its data are gone afterwards."""
    port = port or free_port()
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise LaunchError(f"Cannot listen on 127.0.0.1:{port}: {error.strerror}") from None
    java = [_program("java"), "-Xmx768m", "-XX:+UseSerialGC", "-cp", f"{_jars()}/*"]
    with tempfile.TemporaryDirectory(prefix="driftline-kafka-") as folder:
        properties, log = Path(folder, "server.properties"), Path(folder, "kafka.log")
        properties.write_text(
            PROPERTIES.format(port=port, controller_port=free_port(), folder=folder)
        )
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        storage_tool = [*java, "kafka.tools.StorageTool"]
        _run([*storage_tool, "format", f"--cluster-id={cluster_id}", f"--config={properties}"])
        with log.open("wb") as output:
            command = [*java, "-Dlog4j2.level=WARN", "kafka.Kafka", properties]
            broker = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder)
        try:
            address = f"127.0.0.1:{port}"
            _wait_for_transactions(address, broker, log)
            yield address
        finally:
            broker.kill()
            broker.wait()


def _jars() -> Path:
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


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise LaunchError(f"Real Kafka needs Java 17 or later and Maven, and {name} is not on PATH.")


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise LaunchError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def _wait_for_transactions(address: str, broker: subprocess.Popen, log: Path) -> None:
    settings = {"transactional.id": "launcher", "log_level": 0, "reconnect.backoff.max.ms": 200}
    probe = Producer({"bootstrap.servers": address, **settings})
    deadline = time.monotonic() + STARTUP_SECONDS
    while broker.poll() is None and time.monotonic() < deadline:
        with suppress(KafkaException):
            return probe.init_transactions(1)
    raise LaunchError(f"Kafka did not start:\n{log.read_text()[-4000:]}")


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
