import json
import signal
import subprocess
import sys
from threading import Event
from types import SimpleNamespace
from uuid import uuid4

import pytest
from confluent_kafka import TopicPartition

from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import BrokerError
from driftline.errors import ConfigError
from driftline.producer import replay as replay_module
from driftline.producer.late_labels import LabelPlan
from driftline.producer.replay import BURST_BYTES, Sent, replay
from driftline.sources.open import open_source


@pytest.fixture
def cluster(kafka):
    return Cluster({"bootstrap.servers": kafka})


@pytest.fixture
def topic():
    return f"replay-{uuid4().hex}"


def ids_on(cluster, topic):
    consumer = cluster.consumer("reader")
    _, end = consumer.get_watermark_offsets(TopicPartition(topic, 0), timeout=30)
    consumer.assign([TopicPartition(topic, 0, 0)])
    messages = consumer.consume(end, timeout=30)
    consumer.close()
    return [json.loads(message.value())["id"] for message in messages]


def test_looped_rows_arrive_in_order_through_a_full_queue(kafka, topic, tmp_path):
    cluster = Cluster({"bootstrap.servers": kafka, "queue.buffering.max.messages": 100})
    (tmp_path / "a.csv").write_text("x,y\n" + "1,a\n" * 300)
    sent = replay(open_source(str(tmp_path / "a.csv")), cluster, topic, rows=1000, loop=True)
    assert sent.rows == 1000
    assert cluster.partition_count(topic) == 1
    assert ids_on(cluster, topic) == list(range(1000))


@pytest.mark.parametrize("loop", [False, True])
def test_a_resumed_replay_goes_on_where_the_topic_ends(cluster, topic, loop):
    source, labels = open_source("sea", rows=40 if loop else 100), LabelPlan(f"{topic}-labels", 5)
    options = {"loop": loop, "resume": True, "labels": labels}
    sent = [replay(source, cluster, topic, rows=n, **options).rows for n in (50, 90, 90, 70)]
    assert sent == [50, 40, 0, 0]
    assert ids_on(cluster, topic) == ids_on(cluster, labels.topic) == list(range(90))


def test_nothing_is_sent_while_held_and_a_stop_delivers_the_rest(cluster, topic):
    stop = Event()
    held = []

    def hold(sent):
        if sent.rows >= 2000:
            held.append(sent)
        if len(held) == 3:
            stop.set()
        return bool(held)

    reports = [Sent()]
    sent = replay(open_source("sea"), cluster, topic, stop=stop, hold=hold, report=reports.append)
    assert held == [sent] * 3
    assert 0 < sent.bytes - reports[-2].bytes <= BURST_BYTES
    assert ids_on(cluster, topic) == list(range(sent.rows))


def test_rate_is_kept_and_a_pause_is_not_made_up(cluster, topic, monkeypatch):
    class Clock(Event):
        now = 0.0

        def wait(self, seconds):
            self.now += seconds
            return False

    clock = Clock()
    monkeypatch.setattr(replay_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    times = {}
    replay(
        open_source("sea", rows=3000),
        cluster,
        topic,
        rate=500,
        stop=clock,
        hold=lambda sent: sent.rows == 1500 and clock.now < times[1500] + 10,
        report=lambda sent: times.update({sent.rows: clock.now}),
    )
    assert times[1500] - times[500] == pytest.approx(2)
    assert times[3000] - times[1510] == pytest.approx(3, abs=0.15)


def test_record_that_the_broker_refuses_is_an_error(cluster, topic):
    cluster.create_topics([Topic(topic, config={"max.message.bytes": "10"})])
    with pytest.raises(BrokerError, match=f"Cannot deliver to topic {topic}: .*too large"):
        replay(open_source("sea", rows=1), cluster, topic)


def test_row_too_large_to_send_is_an_error(cluster, topic, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"x": "a" * 2**21}))
    with pytest.raises(BrokerError, match="too large"):
        replay(open_source(str(tmp_path / "a.jsonl")), cluster, topic)


@pytest.mark.parametrize("rate", [0, -1, float("nan")])
def test_rate_must_be_positive(rate):
    with pytest.raises(ConfigError, match="rate must be a positive number"):
        replay(open_source("sea"), Cluster({}), "t", rate=rate)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_command_stops_cleanly_on_a_signal(kafka, cluster, topic, number):
    options = ["--topic", topic, "--brokers", kafka, "--rate", "1000"]
    command = [sys.executable, "-m", "driftline", "produce", "agrawal", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            cluster.wait_for_topic(topic, timeout=60)
            consumer = cluster.consumer("reader")
            consumer.assign([TopicPartition(topic, 0, 0)])
            assert consumer.poll(60) is not None
            consumer.close()
        finally:
            process.send_signal(number)
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    assert output == f"Sent {len(ids_on(cluster, topic)):,} rows to {topic}.\n"
