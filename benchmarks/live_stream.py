"""A steady stream into a model with default settings, timed as a read_committed reader sees it."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count, cycle
from threading import Event

import msgspec
import numpy as np
from confluent_kafka import TopicPartition

from driftline.broker.reading import take
from tests.consumer.deployment import Deployment, payments

RATE, TICK_SECONDS = 5000, 0.002


class _Prediction(msgspec.Struct):
    id: str


class LiveStream:
    """Event n is due at `started + n / RATE`, and is timed from then, however late it is sent."""

    def __init__(self, deployment: Deployment, event: Callable[[], dict] | None = None) -> None:
        self._event = event or cycle(list(map(json.loads, payments(50_000)))).__next__
        self._deployment, self._stop = deployment, Event()
        # For each event, when its prediction was read.
        self.answered: list[float] = []

    @contextmanager
    def flowing(self) -> Iterator[None]:
        topic = self._deployment.config.topic("predictions")
        reader = self._deployment.cluster.consumer("benchmark")
        with closing(reader), ThreadPoolExecutor(2) as threads:
            end = reader.get_watermark_offsets(TopicPartition(topic, 0), 60)[1]
            reader.assign([TopicPartition(topic, 0, end)])
            self.started = time.monotonic()
            running = [threads.submit(self._send), threads.submit(self._read, reader)]
            try:
                yield
            finally:
                self._stop.set()
                for thread in running:
                    thread.result()

    def first_due_after(self, moment: float) -> int:
        return int((moment - self.started) * RATE) + 1

    def latencies(self) -> np.ndarray:
        answered = np.array(self.answered)
        return answered - self.started - np.arange(len(answered)) / RATE

    def _send(self) -> None:
        producer, sent = self._deployment.cluster.producer(), 0
        while not self._stop.wait(TICK_SECONDS):
            for number in range(sent, sent := self.first_due_after(time.monotonic())):
                event = {**self._event(), "id": f"live-{number}"}
                producer.produce(self._deployment.input, msgspec.json.encode(event))
            producer.poll(0)

    def _read(self, reader) -> None:
        decode, numbers = msgspec.json.Decoder(_Prediction).decode, count()
        while not self._stop.is_set():
            messages = take(reader, 10_000, 0.1)
            now = time.monotonic()
            for message in messages:
                assert decode(message.value()).id == f"live-{next(numbers)}", "lost or doubled"
            self.answered += [now] * len(messages)
