"""Test-then-train with labels that come late, in the order that `produce` would send them."""

from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from driftline.config.durations import Duration, milliseconds
from driftline.decoding.labels import label_code
from driftline.evaluation.protocols import Prequential
from driftline.evaluation.records import EVERY_SHARD, Piece, Records, row_ids
from driftline.evaluation.running import Trial
from driftline.kernels.types import Integers
from driftline.model.metrics.values import MetricValues
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelFeed
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, LABEL, NO_TIME, SHARED_LABEL, RecordMetadata

_HELD = np.dtype([("key", "i8"), ("target", "f8"), ("due", "i8"), ("shard", "i8")])


class Delayed(Prequential):
    """Test-then-train, with each label a number of rows, or a length of time, after its event.

    Without a time column, each row takes one millisecond.
    """

    label_delay: Annotated[int, Field(ge=0, lt=2**62)] | Duration
    labels: LabelFeed = Field(default_factory=LabelFeed)

    @property
    def late_labels(self) -> bool:
        return True

    def run(self, trial: Trial) -> MetricValues:
        trial.to_records = (held := _HeldLabels(trial, self.label_delay, self.labels)).merge
        for pipeline in {trial.pipeline, *trial.shards}:
            pipeline.expect_labels(self.labels.to_options())
        super().run(trial)
        trial.process(held.remaining())
        return trial.quality.overall()

    def describe(self, trial: Trial) -> dict[str, Any]:
        joins = [asdict(status) for shard in trial.shards if (status := shard.join_status())]
        join = {name: _pooled([each[name] for each in joins]) for name in joins[0]}
        late = {"protocol": "late-labels", "label_delay": self.label_delay, "join": join}
        return super().describe(trial) | late


def _pooled(figures: list[Any]) -> Any:
    """One field of the shards' join statuses: counts add up, and shares are averaged."""
    if isinstance(figures[0], dict):
        return {name: sum(each[name] for each in figures) for name in figures[0]}
    if isinstance(figures[0], tuple):
        return tuple(dict.fromkeys(sum(figures, ())))
    return sum(figures) / len(figures) if isinstance(figures[0], float) else sum(figures)


class _HeldLabels:
    """Takes the labels out of the rows, and puts them among later ones."""

    def __init__(self, trial: Trial, delay: int | str, labels: LabelFeed) -> None:
        self._layout, schema = trial.layout, trial.pipeline.schema
        self._in_rows = isinstance(delay, int)
        self._delay = delay if isinstance(delay, int) else milliseconds(delay)
        self._held, self._last_place = np.empty(0, _HELD), 0
        # The classes' names outlive the chunk of the source that they came with.
        self._names: dict[float, str] = {}
        self._only = label_code(
            "value", labels.value, trial.labelled_model.schema.target, self._names
        )
        none = np.empty(0, np.int64)
        nothing = Batch(np.empty((len(schema.feature_names), 0)), np.empty(0), {})
        self._no_events = Records(nothing, RecordMetadata.of_events(none, none), none)

    def merge(self, piece: Piece) -> Records:
        """The piece's events, and the labels that are due before the next piece."""
        batch, events = piece.batch, self._layout.events(piece)
        places = piece.times.timestamps if piece.times and not self._in_rows else piece.numbers
        events.metadata.keys[:] = id_keys(row_ids(piece, self._layout.id_column))
        new = np.empty(len(batch), _HELD)
        new["key"], new["target"] = events.metadata.keys, batch.targets
        new["due"] = places + self._delay
        # A label holds an id and a target, so it cannot name a shard by any other field.
        new["shard"] = EVERY_SHARD if self._layout.shard_column else events.shards
        reported = batch.targets == (batch.targets if np.isnan(self._only) else self._only)
        if batch.names:
            codes = batch.names.keys() & np.unique(batch.targets).tolist()
            self._names |= {code: batch.names[code] for code in codes}
        held, self._last_place = np.append(self._held, new[reported]), int(places[-1])
        # Events go first on a tie, and the next piece may have more of the same time.
        due = held["due"].searchsorted(self._last_place, "right" if self._in_rows else "left")
        labels, self._held = np.split(held, [due])
        return self._interleaved(events, places, labels)

    def remaining(self) -> Records:
        """The labels that are still on their way, right after the last row."""
        self._held["due"] = self._last_place
        return self._interleaved(self._no_events, np.empty(0, np.int64), self._held)

    def _interleaved(self, events: Records, places: Integers, labels: NDArray[Any]) -> Records:
        order, batch = np.append(places, labels["due"]).argsort(kind="stable"), events.batch
        # A label's row has no use for features, so it repeats whichever are at hand.
        spare = batch.values if len(batch) else np.zeros((len(batch.values), 1))
        targets = np.append(np.full(len(batch), np.nan), labels["target"])[order]
        rows = Batch(spare.take(order, axis=1, mode="clip"), targets, batch.names | self._names)
        shards = np.append(events.shards, labels["shard"])[order]
        label = np.where(shards == EVERY_SHARD, SHARED_LABEL, LABEL)
        metadata = RecordMetadata(
            np.append(events.metadata.keys, labels["key"])[order],
            np.append(events.metadata.times, self._label_times(labels["due"]))[order],
            np.where(order < len(batch), EVENT, label).astype(np.uint8),
        )
        return Records(rows, metadata, shards)

    def _label_times(self, due: Integers) -> Integers:
        """Labels move the clock only where it runs on the timestamps that order them."""
        layout = self._layout
        stamped = layout.kafka_time and not self._in_rows if layout.time_column else True
        return due if stamped else np.full(len(due), NO_TIME)
