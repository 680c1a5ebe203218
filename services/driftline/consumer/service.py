"""The life of the service: start, keep a worker for the shards it owns, survive failures, stop."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from threading import Event

from confluent_kafka import KafkaError, KafkaException

from driftline.broker.acls import explaining_denials
from driftline.broker.cluster import Cluster
from driftline.broker.connection import REQUEST_SECONDS, BrokerError
from driftline.broker.reading import OpenTransactionError
from driftline.consumer.acls import acls_for
from driftline.consumer.config import OWN_TOPICS, ServiceConfig
from driftline.consumer.ingest.merge import Merge
from driftline.consumer.ingest.task import IngestTask
from driftline.consumer.log.rollout import Rollout
from driftline.consumer.membership import GroupMembership
from driftline.consumer.ownership import require_ownership
from driftline.consumer.predictor import Predictor
from driftline.consumer.recovery import read_latest, require_fit
from driftline.consumer.standby import Standby
from driftline.consumer.topics import create_own_topics, require_access
from driftline.consumer.transaction import transactional_producer
from driftline.consumer.worker import Worker
from driftline.errors import ConfigError
from driftline.monitoring.metrics import Metrics
from driftline.monitoring.server import serving
from driftline.pipeline.join.status import ADVICE
from driftline.pipeline.sharding import shards_of
from driftline.pipeline.warm_up import warm_up

RETRY_SECONDS = 0.5
# A poll that brings shards still waits this out.
STANDBY_POLL_SECONDS = 0.02
STUCK_SECONDS = 120.0

# Refusals that trying again cannot cure.
_PERMANENT = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
}
# Those that mean a setting is outside the brokers' limits.
_REFUSED_SETTINGS = {
    KafkaError.INVALID_SESSION_TIMEOUT: "session.timeout.ms",
    KafkaError.INVALID_TRANSACTION_TIMEOUT: "transaction.timeout.ms",
}

log = logging.getLogger(__name__)


class Service:
    """One replica of a model. It runs once.

    Args:
        cluster: used in place of the config's `kafka` settings.
        stop: set it, from any thread, to make `run` save and return.
    """

    def __init__(
        self, config: ServiceConfig, cluster: Cluster | None = None, stop: Event | None = None
    ) -> None:
        self.config = config
        self.metrics = Metrics(config.name, config.to_schema(), config.labels is not None)
        # Where the HTTP endpoints are, once they are served.
        self.port: int | None = None
        self._cluster = cluster or Cluster(config.kafka)
        self._acls = acls_for(config, "serve")
        self._stop = stop or Event()
        # It outlives workers, so that known schemas survive a rebalance during a registry outage.
        self._ingest = IngestTask(config)
        self._rollout = Rollout(self._cluster, config)
        self._unready: str | None = "starting"
        # The open transaction that it waits for, as /readyz puts it.
        self._blocked: str | None = None
        self._polled_at: float | None = None
        self.standby = Standby(self._cluster, config)
        self.metrics.followers = self.standby.statuses

    @property
    def ready(self) -> bool:
        """Whether it is predicting, or standing by in the group."""
        return self._unready is None

    def run(self) -> None:
        """Serve until `stop`. Raises DriftlineError for what only a person can put right."""
        probes = {
            "/healthz": self._stuck,
            "/readyz": lambda: self._unready or self.standby.problem(),
        }
        where = self.config.metrics
        with serving(where.host, where.port, self.metrics.registry, probes) as self.port:
            log.info("Starting", extra={"host": where.host, "port": self.port})
            with self.standby.running(self._stop), self._answering_requests():
                deque(self.iterations(), maxlen=0)
        log.info("Stopped")

    def iterations(self) -> Iterator[None]:
        """The main loop, without servers or the standby's thread. It yields after each pass."""
        if self._prepare():
            with closing(GroupMembership(self._cluster, self.config)) as membership:
                while not self._stop.is_set():
                    with self._surviving_failures():
                        yield from self._serve_assignment(membership)
                    yield

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run on a thread for the length of a `with` block, which begins once it is ready.

        If the service fails meanwhile, `stop` is set and the error is raised as the block ends.
        """
        with ThreadPoolExecutor(1, "driftline") as thread:
            outcome = thread.submit(self.run)
            outcome.add_done_callback(lambda _: self._stop.set())
            try:
                while not self.ready and not self._stop.wait(0.01):
                    pass
                if outcome.done():
                    outcome.result()
                yield
            finally:
                self._stop.set()
                outcome.result()

    @contextmanager
    def _answering_requests(self) -> Iterator[None]:
        with ExitStack() as started:
            if http := self.config.http:
                # Only now, since the server's library is slow to import.
                from driftline.http.metrics import HttpMetrics
                from driftline.http.server import serving_predictions

                predict = Predictor(self.config, self.standby.find).predict
                metrics = HttpMetrics(self.config.name, self.metrics.registry)
                port = started.enter_context(serving_predictions(http, predict, metrics))
                log.info("Answering requests", extra={"host": http.host, "port": port})
            yield

    def _prepare(self) -> bool:
        """Do all that is slow before the group depends on us. False if stopped first."""
        checked = False
        while not self._stop.is_set():
            with self._surviving_failures():
                self._set_unready("waiting for Kafka")
                if not self._cluster.wait_until_up(self._stop):
                    break
                # Only once: librdkafka can abort if a broker restarts while it describes a group.
                if checked := checked or self._check_topics():
                    self._warm_up()
                    self._rehearse_takeover()
                    return True
        return False

    def _check_topics(self) -> bool:
        """Check rights and ownership, and create the model's topics. False if stopped first."""
        require_access(self._cluster, self.config, "serve")
        self._set_unready("waiting for the input topic")
        topics = self.config.source_topics
        if not all(self._cluster.wait_for_topic(topic, self._stop) for topic in topics):
            return False
        require_ownership(self._cluster, self.config, OWN_TOPICS)
        create_own_topics(self._cluster, self.config)
        # Kafka tells of the rights to a topic only once it exists.
        require_access(self._cluster, self.config, "serve")
        return True

    def _rehearse_takeover(self) -> None:
        """Or a standby that cannot take over would look ready, and a rollout would go on."""
        cluster, config = self._cluster, self.config
        producer = transactional_producer(cluster, f"{config.shard_transactions}check")
        # Without other members this replica takes every shard, and finds out before it is ready.
        if cluster.has_members(config.name):
            self._rollout.had_company = True
            producer.init_transactions(REQUEST_SECONDS)
            read_latest(cluster, config, 0, partial(require_fit, config))
            self._set_unready("restoring")
            self.standby.prepare()

    def _warm_up(self) -> None:
        """After the checks with Kafka, so that their errors do not wait for the compiler."""
        self._set_unready("compiling kernels")
        labels = self.config.labels
        for model in filter(None, (self.config.spec.model, self.config.spec.challenger)):
            history, outputs = model.inputs.history is not None, any(model.inputs.outputs)
            warm_up(model.learner.kind, labels is not None, history, outputs)
        if labels and labels.value is not None and labels.default is None:
            log.warning(ADVICE["one_class"], extra={"problem": "one_class"})
        Merge.warm_up()
        if self.config.shards > 1:
            shards_of(["any id"], self.config.shards)

    def _serve_assignment(self, membership: GroupMembership) -> Iterator[None]:
        """Run a worker until this replica's shards or input partitions change, or `stop`."""
        membership.poll(0)
        changes, owned = membership.changes, membership.shards
        if owned is not None:
            self.standby.assign(owned)
        if not owned:
            self._set_unready("joining the consumer group" if owned is None else None)
            self._poll(membership, STANDBY_POLL_SECONDS)
            return
        self._set_unready(self._blocked or "restoring")
        log.info("Taking over shards", extra={"shards": sorted(owned)})
        for role in OWN_TOPICS:
            self._cluster.require_topic(self.config.topic(role))
        worker = Worker(
            self._cluster,
            membership,
            self.config,
            self.metrics,
            self._ingest,
            self._rollout,
            self.standby.owned,
        )
        self.standby.owned, self._blocked = worker.shards, None
        with closing(worker):
            while self._poll(membership, 0) == changes and not worker.input_has_changed():
                if self._stop.is_set():
                    self._set_unready("stopping")
                    worker.finish()
                    return
                worker.run_once()
                if (hanging := worker.hanging_transaction()) and not self._blocked:
                    log.error("%s", hanging.args[0].str())
                self._blocked = hanging.waiting_for if hanging else None
                outage = self.metrics.registry_outage
                waiting = outage and f"waiting for the schema registry: {outage}"
                self._set_unready("restoring" if worker.replaying else self._blocked or waiting)
                yield

    def _poll(self, membership: GroupMembership, wait: float) -> int:
        """Let the group and librdkafka's logs be heard. Returns the count of changes so far."""
        self._polled_at = time.monotonic()
        self._cluster.admin.poll(0)
        self._cluster.check_credentials()
        membership.poll(wait)
        return membership.changes

    @contextmanager
    def _surviving_failures(self) -> Iterator[None]:
        try:
            with explaining_denials(self._cluster, self._acls):
                yield
        except KafkaException as failure:
            error: KafkaError = failure.args[0]
            if key := _REFUSED_SETTINGS.get(error.code()):
                raise ConfigError(f"The brokers refuse kafka.{key}: {error.str()}") from None
            # Records for a topic that the account may no longer see fail without a cause.
            if error.code() in (*_PERMANENT, KafkaError._INCONSISTENT, KafkaError._STATE):
                require_access(self._cluster, self.config, "serve")
            if error.code() in _PERMANENT:
                raise BrokerError(
                    f"Kafka refused a request: {error.str()}. Nothing was skipped, and the "
                    "service carries on from its last commit when it is started again."
                ) from None
            self._cluster.check_credentials(suspect=error.code() == KafkaError._TIMED_OUT)
            log.warning("Rolling back: %s", error.str(), extra={"code": error.name()})
            self.metrics.count_rollback()
            self._blocked = (
                failure.waiting_for if isinstance(failure, OpenTransactionError) else None
            )
            self._set_unready(self._blocked or f"recovering from {error.name()}")
            if self._polled_at is not None:
                self._polled_at = time.monotonic()
            self._stop.wait(RETRY_SECONDS)

    def _set_unready(self, reason: str | None) -> None:
        reason = reason or self.standby.problem()
        if reason is None and not self.ready:
            log.info("Ready")
        self._unready = reason
        self.metrics.ready = self.ready

    def _stuck(self) -> str | None:
        """Waiting for Kafka is healthy: a restart would not bring it back."""
        silent = time.monotonic() - self._polled_at if self._polled_at else 0
        return f"the loop has not run for {silent:.0f} s" if silent > STUCK_SECONDS else None
