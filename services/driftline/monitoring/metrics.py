"""The service's Prometheus metrics. The worker reports to them; a scrape reads them."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from threading import Lock
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from driftline.decoding.field_watch import FieldWatch
from driftline.monitoring.challenger import CHALLENGER_GAUGES, SPLIT_CHALLENGER_GAUGES
from driftline.monitoring.histogram import Histogram
from driftline.monitoring.labels import JOIN_METRICS, warn_of_new_problems
from driftline.monitoring.measures import (
    MEASURE_GAUGES,
    SPLIT_MEASURE_GAUGES,
    warn_of_sole_class,
    warn_of_unknown_class,
)
from driftline.monitoring.phrases import RANKS, Phrasebook
from driftline.monitoring.status import FollowerStatus, Lag, ShardStatus
from driftline.records.batch import Batch
from driftline.records.rejection import Rejection, RejectionCause
from driftline.records.schema import Schema
from driftline.records.snapshot import Snapshot

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1, 2.5, 10, 60, 600, 3600)
# Also those that end a line or turn the direction of text.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

# A series' label values, or its only one, and its value. None is undefined, and left out.
Series = Mapping[Any, float | None]

_SHARD_GAUGES: dict[str, tuple[str, Callable[[ShardStatus], float | None]]] = {
    "examples_learned": ("Labelled events learned, ever.", lambda s: s.model.examples_learned),
    "labels_dropped": (
        "Labels not learned because their class was new to a full or frozen model.",
        lambda s: s.model.labels_dropped,
    ),
    "frozen": ("1 while learning is switched off.", lambda s: s.frozen),
    "rules": ("Rules in the model, or cases for IBLStreams.", lambda s: s.model.rules),
    "scored_labels": ("Recent labels that the scores cover.", lambda s: s.model.scores.labels),
    "accuracy_ratio": (
        "Share of recent predictions that were right.",
        lambda s: s.model.scores.accuracy,
    ),
    **MEASURE_GAUGES,
    "kappa": ("Cohen's kappa of recent predictions.", lambda s: s.model.scores.kappa),
    "mean_absolute_error": ("MAE of recent predictions.", lambda s: s.model.scores.mae),
    "root_mean_squared_error": ("RMSE of recent predictions.", lambda s: s.model.scores.rmse),
    "hit_ratio": (
        "Share of recent held-out items that were recommended.",
        lambda s: s.model.scores.hit_rate,
    ),
    "recommended_items": (
        "Mean number of items recommended in those tests.",
        lambda s: s.model.scores.mean_recommendations,
    ),
    "drift_episodes_total": ("Falls in quality, ever.", lambda s: s.model.drift_episodes),
    "drift_active": ("1 from a fall until it recovers or settles.", lambda s: s.model.drifting),
    "history_keys": (
        "Keys that history remembers.",
        lambda s: s.history.keys if s.history else None,
    ),
    "history_max_keys": ("The limit on keys.", lambda s: s.history.max_keys if s.history else None),
    "history_evictions_total": (
        "Keys forgotten to make room, ever.",
        lambda s: s.history.evictions if s.history else None,
    ),
    "history_size_bytes": (
        "Memory that history takes.",
        lambda s: s.history.bytes if s.history else None,
    ),
    **CHALLENGER_GAUGES,
    "checkpoint_size_bytes": ("Size of the newest checkpoint.", lambda s: s.checkpoint_bytes),
    "checkpoint_age_seconds": (
        "Time since the newest checkpoint.",
        lambda s: max(0, time.time() - s.checkpoint_time),
    ),
}
_SPLIT_SHARD_GAUGES: dict[str, tuple[str, str, Callable[[ShardStatus], Series]]] = {
    "precision_ratio": (
        "Share of recent predictions of a class that were right.",
        "class",
        lambda s: {name: scores.precision for name, scores in s.model.scores.classes.items()},
    ),
    "recall_ratio": (
        "Share of recent labels of a class that were predicted.",
        "class",
        lambda s: {name: scores.recall for name, scores in s.model.scores.classes.items()},
    ),
    **SPLIT_MEASURE_GAUGES,
    "baseline_accuracy_ratio": (
        "Recent accuracy of the commonest class (majority), or the previous label (last).",
        "baseline",
        lambda s: {
            "majority": s.model.scores.majority_accuracy,
            "last": s.model.scores.last_label_accuracy,
        },
    ),
    "baseline_hit_ratio": (
        "Recent hit rate of the most popular items: as many (popular), or the most allowed (full).",
        "baseline",
        lambda s: {
            "popular": s.model.scores.popular_hit_rate,
            "full": s.model.scores.full_popular_hit_rate,
        },
    ),
    "baseline_mean_absolute_error": (
        "Recent error of answering the mean (mean), or the previous label (last).",
        "baseline",
        lambda s: {"mean": s.model.scores.mean_mae, "last": s.model.scores.last_label_mae},
    ),
    **SPLIT_CHALLENGER_GAUGES,
}
_MEMBER_GAUGES = {
    "member_weight_ratio": ("weight", "An ensemble member's share of the answers."),
    "member_accuracy_ratio": ("accuracy", "Share of its own recent answers that were right."),
    "member_mean_absolute_error": ("mae", "Of its own recent answers."),
}
_RULE_STATISTICS = {
    "support": "Share of recent examples that a top rule covers.",
    "confidence": "Share of those that have the class that the rule favours, or its consequent.",
    "relative_confidence": "An association rule's fitness: 0 for chance, 1 for certainty.",
    "importance": "A top rule's share of the loss that all rules save.",
}


class Metrics(Collector):
    """The service's collector. Every label is bounded by the config or by a fixed limit."""

    def __init__(self, model: str, schema: Schema, late_labels: bool = False) -> None:
        self.ready = self.config_pending = False
        self.registry_outage: str | None = None
        # Replaced whole, so any thread may read them.
        self.shards: Mapping[int, ShardStatus] = {}
        self.lag: Mapping[str, Lag] = {}
        self.followers: Callable[[], Mapping[int, FollowerStatus]] = dict
        self._model = model
        self._lock = Lock()
        self._phrasebook = Phrasebook()
        self._fields = FieldWatch(schema, late_labels)
        self._records = self._skipped = self._rollbacks = 0
        self._rejected = Counter(dict.fromkeys(get_args(RejectionCause), 0))
        self._predictions = Counter[int]()
        self._latency, self._transactions = Histogram(_SECONDS), Histogram(_SECONDS[:-3])
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector("driftline", registry=self.registry)

    def count_input(
        self, records: int, skipped: int, rejections: Iterable[Rejection], batch: Batch
    ) -> None:
        with self._lock:
            self._records += records
            self._skipped += skipped
            self._rejected.update(rejection.cause for rejection in rejections)
            self._fields.observe(batch)

    def count_predictions(self, shard: int, timestamps: NDArray[np.int64]) -> None:
        # A record may have no timestamp, or one from a clock that runs ahead.
        waits = np.maximum(0, time.time() - timestamps[timestamps > 0] / 1000)
        with self._lock:
            self._predictions[shard] += len(timestamps)
            self._latency.observe(waits)

    def count_transaction(self, seconds: float) -> None:
        with self._lock:
            self._transactions.observe([seconds])

    def count_rollback(self) -> None:
        self._rollbacks += 1

    def set_shard(self, shard: int, status: ShardStatus) -> None:
        before = self.shards.get(shard)
        warn_of_new_problems(shard, before.join if before else None, status.join)
        warn_of_unknown_class(shard, before, status)
        warn_of_sole_class(shard, before, status)
        self.shards = {**self.shards, shard: status}
        with self._lock:
            self._predictions.setdefault(shard, 0)

    def set_lag(self, **hops: Lag | None) -> None:
        self.lag = {hop: lag for hop, lag in hops.items() if lag is not None}

    def forget_assignment(self) -> None:
        """Drop the series of this replica's shards, which another may now report on."""
        self.shards, self.lag, self.registry_outage = {}, {}, None
        self.config_pending = False

    def collect(self) -> list[Metric]:
        with self._lock:
            snapshots = {n: each.snapshot for n, each in self.shards.items() if each.snapshot}
            return [
                *self._traffic(),
                *self._input_quality(),
                *self._models(),
                *self._top_rules(snapshots),
                *self._members(snapshots),
                *self._joins(),
                *self._followers(),
            ]

    def _traffic(self) -> Iterator[Metric]:
        yield self._family("ready", "1 while predicting or standing by.", {(): self.ready})
        meaning = "1 while this replica's shards have other settings than its config."
        yield self._family("config_pending", meaning, {(): self.config_pending})
        yield self._family("input_records_total", "Records ingested.", {(): self._records})
        yield self._family("predictions_total", "Predictions made.", self._predictions, "shard")
        yield self._family("rollbacks_total", "Failures of Kafka calls.", {(): self._rollbacks})
        meaning = "1 while records wait for a schema registry that does not answer."
        yield self._family("schema_registry_outage", meaning, {(): bool(self.registry_outage)})
        events = {hop: lag.events for hop, lag in self.lag.items()}
        yield self._family("lag_events", "Events waiting at each hop.", events, "hop")
        seconds = {hop: lag.seconds for hop, lag in self.lag.items()}
        yield self._family("lag_seconds", "Age of the next event at each hop.", seconds, "hop")
        yield self._latency.family(
            "driftline_prediction_latency_seconds",
            "From an event's Kafka timestamp to the commit of its prediction.",
            self._model,
        )
        yield self._transactions.family(
            "driftline_transaction_duration_seconds",
            "Time to write and commit a transaction.",
            self._model,
        )

    def _input_quality(self) -> Iterator[Metric]:
        yield self._family("rejected_records_total", "Unusable records.", self._rejected, "cause")
        yield self._family("skipped_records_total", "Null or empty records.", {(): self._skipped})
        missing, clipped = map(self._fields.by_field, (self._fields.missing, self._fields.clipped))
        yield self._family("missing_values_total", "Events without a field.", missing, "field")
        yield self._family("clipped_values_total", "Numbers too large to keep.", clipped, "field")
        problems = dict.fromkeys(self._fields.problems, 1)
        yield self._family("field_problem", "1 for a suspect field.", problems, "field", "problem")

    def _models(self) -> Iterator[Metric]:
        shards = self.shards.items()
        for name, (meaning, read) in _SHARD_GAUGES.items():
            yield self._family(name, meaning, {n: read(status) for n, status in shards}, "shard")
        for name, (meaning, label, split) in _SPLIT_SHARD_GAUGES.items():
            series = {(n, k): value for n, status in shards for k, value in split(status).items()}
            yield self._family(name, meaning, series, "shard", label)

    def _top_rules(self, snapshots: Mapping[int, Snapshot]) -> Iterator[Metric]:
        phrases = {
            (n, *place): number
            for n, snapshot in snapshots.items()
            for place, number in self._phrasebook.top_rules(snapshot).items()
        }
        meaning = "Words of a top rule, and the number that follows them."
        yield self._family("rule_phrase", meaning, phrases, "shard", "rank", "position", "words")
        for name, meaning in _RULE_STATISTICS.items():
            series = {
                (n, rank): getattr(rule, name, None)
                for n, snapshot in snapshots.items()
                for rank, rule in enumerate(snapshot.rules[:RANKS], 1)
            }
            yield self._family(f"rule_{name}_ratio", meaning, series, "shard", "rank")

    def _members(self, snapshots: Mapping[int, Snapshot]) -> Iterator[Metric]:
        for name, (field, meaning) in _MEMBER_GAUGES.items():
            figures = {
                (n, member.learner): getattr(member, field)
                for n, snapshot in snapshots.items()
                for member in snapshot.members
            }
            yield self._family(name, meaning, figures, "shard", "member")

    def _joins(self) -> Iterator[Metric]:
        joins = {shard: status.join for shard, status in self.shards.items() if status.join}
        for name, (meaning, labels, read) in JOIN_METRICS.items():
            found = [(n, key, value) for n in joins for key, value in read(joins[n]).items()]
            series = {(n, *key) if key else n: value for n, key, value in found}
            yield self._family(name, meaning, series, "shard", *labels)

    def _followers(self) -> Iterator[Metric]:
        followers = self.followers().items()
        lags = {n: each.lag_seconds for n, each in followers}
        meaning = "Time since a followed shard last had all that its owner had committed."
        yield self._family("follower_lag_seconds", meaning, lags, "shard")
        restores = {n: each.restores for n, each in followers}
        yield self._family("follower_restores_total", "Restores of a copy.", restores, "shard")

    def _family(self, name: str, meaning: str, series: Series, *labels: str) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"driftline_{name}", meaning, labels=["model", *labels])
        # Two names can be escaped alike, and a scrape must not hold a series twice.
        samples = {
            tuple(map(_escaped, (key,) if len(labels) == 1 else key)): value
            for key, value in series.items()
            if value is not None
        }
        for values, value in samples.items():
            family.add_metric([self._model, *values], value)
        return family


def _escaped(label: object) -> str:
    """A label's text, with its control characters spelled as in JSON."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", str(label))
