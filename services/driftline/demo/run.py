"""One demo, from the first event sent to the last answer read."""

import time
from abc import ABC, abstractmethod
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
from driftline.demo.scoreboard import Board, HitBoard, Scoreboard
from driftline.demo.survey import survey_source
from driftline.demo.watcher import Recorder, Watcher
from driftline.evaluation.job import Evaluation
from driftline.monitoring.metrics import Metrics
from driftline.pipeline.warm_up import warm_up
from driftline.producer.late_labels import LabelPlan
from driftline.producer.replay import Sent, replay
from driftline.records.snapshot import parse_snapshot
from driftline.sources.source import ID_COLUMN, Source

SENDING_SECONDS = 48.0
# For the answers to what was sent by then.
DRAINING_SECONDS = 8.0

_POLL_SECONDS = 0.01


class Demo(ABC):
    """Sends a source through a service on an embedded broker, and reads back. It runs once."""

    def __init__(
        self, source: Source, config: ServiceConfig, labels: LabelPlan | None = None
    ) -> None:
        self.source, self.config, self._labels = source, config, labels
        self.survey = survey_source(source, config.to_schema())
        self.rate = rate_for(self.survey)
        self.seconds = 0.0  # since the stream started
        self._stop_sending, self._stop_service = Event(), Event()
        # Here, since Ctrl-C cannot end the compiler once the stream's handlers are in place.
        stages = labels is not None, config.history_options is not None, any(config.outputs)
        warm_up(config.learner.kind, *stages)

    @abstractmethod
    def _recorder(self, metrics: Metrics) -> Recorder:
        """What scores the answers of the service that has these metrics."""

    @property
    def complete(self) -> bool:
        """Whether every row of the source was answered."""
        return self.survey.whole and self.watcher.answered == self.survey.rows

    @contextmanager
    def running(self, predictions: BinaryIO | None = None) -> Iterator[None]:
        """The stream flows while the block calls `advance`. Leaving reads the last answers."""
        with ExitStack() as stack:
            cluster = stack.enter_context(EmbeddedCluster())
            cluster.create_topics(map(Topic, self.config.source_topics))
            service = stack.enter_context(ExitStack())
            running = Service(self.config, cluster, self._stop_service)
            service.enter_context(running.running())
            record = self._recorder(running.metrics)
            self.watcher = Watcher(cluster, self.config, record, predictions)
            stack.enter_context(closing(self.watcher))
            self._throttle = Throttle(self.survey)
            self._started = time.monotonic()
            self._sending: Future[Sent] = stack.enter_context(ThreadPoolExecutor(1)).submit(
                replay,
                self.source,
                cluster,
                self.config.input.topic,
                rate=self.rate,
                rows=self.survey.rows,
                labels=self._labels,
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


class SourceDemo(Demo):
    """Sends what `job` would evaluate through Kafka instead."""

    def __init__(self, job: Evaluation) -> None:
        config = ServiceConfig(
            name="demo",
            input=InputConfig(topic="events", id=ID_COLUMN),
            features=job.model.schema.features,
            target=job.model.schema.target,
            learner=job.model.options,
            metrics=MetricsConfig(port=0),
        )
        super().__init__(job.source, config)

    def _recorder(self, metrics: Metrics) -> Recorder:
        config = self.config
        self.scores: Board = (
            Scoreboard(self.survey, config.with_target()) if config.target else HitBoard(metrics)
        )
        return self.scores.record
