"""One demo, from the first event sent to the last answer read."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from threading import Event
from typing import BinaryIO

from driftline.admin.rules import newest_snapshots
from driftline.broker.cluster import Topic
from driftline.broker.embedded import EmbeddedCluster
from driftline.consumer.config import InputConfig, MetricsConfig, ServiceConfig
from driftline.consumer.service import Service
from driftline.demo.pacing import Throttle, rate_for
from driftline.demo.scoreboard import HitBoard, Scoreboard
from driftline.demo.survey import survey_source
from driftline.demo.watcher import Watcher
from driftline.evaluation.job import Evaluation
from driftline.pipeline.warm_up import warm_up
from driftline.producer.replay import Sent, replay
from driftline.records.snapshot import parse_snapshot
from driftline.sources.source import ID_COLUMN

DRIFT_EVERY = 8000
DEFAULT_SOURCE = f"agrawal:drift_every={DRIFT_EVERY}"
DEFAULT_ROWS = 4 * DRIFT_EVERY

SENDING_SECONDS = 48.0
# For the answers to what was sent by then.
DRAINING_SECONDS = 8.0

_POLL_SECONDS = 0.01


class Demo:
    """Sends what `job` would evaluate through Kafka instead. It runs once."""

    def __init__(self, job: Evaluation) -> None:
        self.source = job.source
        self.survey = survey_source(job.source, job.model.schema)
        self.rate = rate_for(self.survey)
        self.config = ServiceConfig(
            name="demo",
            input=InputConfig(topic="events", id=ID_COLUMN),
            features=job.model.schema.features,
            target=job.model.schema.target,
            learner=job.model.options,
            metrics=MetricsConfig(port=0),
        )
        self.seconds = 0.0  # since the stream started
        self._stop_sending, self._stop_service = Event(), Event()
        warm_up(self.config.learner.kind)

    @property
    def complete(self) -> bool:
        """Whether every row of the source was answered."""
        return self.survey.whole and self.watcher.answered == self.survey.rows

    @contextmanager
    def running(self, predictions: BinaryIO | None = None) -> Iterator[None]:
        """The stream flows while the block calls `advance`. Leaving reads the last answers."""
        with ExitStack() as stack:
            cluster = stack.enter_context(EmbeddedCluster())
            topic = self.config.input.topic
            cluster.create_topics([Topic(topic)])
            service = stack.enter_context(ExitStack())
            running = Service(self.config, cluster, self._stop_service)
            service.enter_context(running.running())
            target = self.config.target
            scores = (
                Scoreboard(self.survey, self.config.with_target())
                if target
                else HitBoard(running.metrics)
            )
            self.watcher = Watcher(cluster, self.config, scores, predictions)
            stack.enter_context(closing(self.watcher))
            self._throttle = Throttle(self.survey)
            self._started = time.monotonic()
            self._sending: Future[Sent] = stack.enter_context(ThreadPoolExecutor(1)).submit(
                replay,
                self.source,
                cluster,
                topic,
                rate=self.rate,
                rows=self.survey.rows,
                stop=self._stop_sending,
                hold=self._throttle.holds,
            )
            stack.callback(self._stop_sending.set)
            yield
            self._stop_sending.set()
            while self.advance():
                pass
            service.close()  # It publishes its last rules as it stops.
            self.final_rules = parse_snapshot(newest_snapshots(cluster, self.config)[0])

    def advance(self) -> bool:
        """Read what has arrived, waiting a moment for it. False once the stream is over."""
        self.watcher.poll(_POLL_SECONDS)
        self._throttle.answered = self.watcher.answered
        self.seconds = time.monotonic() - self._started
        if self._sending.done() and self._sending.result().rows == self.watcher.answered:
            return False
        if self.seconds > SENDING_SECONDS:
            self._stop_sending.set()
        return not self._stop_service.is_set() and self.seconds < SENDING_SECONDS + DRAINING_SECONDS
