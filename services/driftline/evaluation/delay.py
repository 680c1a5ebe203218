"""Test-then-train with labels that come late, in the order that `produce` would send them."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from driftline.decoding.labels import label_code
from driftline.evaluation.protocols import Prequential
from driftline.evaluation.running import Piece, Trial, row_ids
from driftline.model.metrics.values import MetricValues
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelFeed
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, LABEL, RecordMetadata
from driftline.records.predictions import Predictions

_HELD = np.dtype([("key", "i8"), ("target", "f8"), ("due", "i8")])


class Delayed(Prequential):
    """Test-then-train, with row i's label just after row i + `label_delay`.

    Each row takes one millisecond.
    """

    label_delay: int = Field(ge=0, lt=2**62)
    labels: LabelFeed = Field(default_factory=LabelFeed)

    @property
    def late_labels(self) -> bool:
        return True

    def run(self, trial: Trial) -> MetricValues:
        trial.teach = (delay := _Delay(trial, self.label_delay, self.labels)).teach
        trial.pipeline.expect_labels(self.labels.to_options())
        super().run(trial)
        delay.finish()
        return trial.labelled_model.quality.overall()

    def describe(self, trial: Trial) -> dict[str, Any]:
        status = trial.pipeline.join_status()
        assert status, "the run has expected labels"
        late = {"protocol": "late-labels", "label_delay": self.label_delay, "join": asdict(status)}
        return super().describe(trial) | late


class _Delay:
    def __init__(self, trial: Trial, rows: int, labels: LabelFeed) -> None:
        self._trial, self._rows = trial, rows
        self._held = np.empty(0, _HELD)
        # The classes' names outlive the chunk of the source that they came with.
        self._names: dict[float, str] = {}
        self._only = label_code(
            "value", labels.value, trial.labelled_model.schema.target, self._names
        )

    def teach(self, piece: Piece) -> Predictions:
        batch, times = piece.batch, np.arange(piece.rows.start, piece.rows.stop)
        keys = id_keys(row_ids(piece, self._trial.id_column))
        new = np.empty(len(batch), _HELD)
        new["key"], new["target"], new["due"] = keys, batch.targets, times + self._rows
        reported = batch.targets == (batch.targets if np.isnan(self._only) else self._only)
        if batch.names:
            codes = batch.names.keys() & np.unique(batch.targets).tolist()
            self._names |= {code: batch.names[code] for code in codes}
        held = np.append(self._held, new[reported])
        labels, self._held = np.split(held, [held["due"].searchsorted(piece.rows.stop)])
        return self._process(batch, keys, times, labels)

    def finish(self) -> None:
        """Deliver the labels that are still on their way, right after the last row."""
        self._held["due"] = self._trial.rows - 1
        nothing = Batch(
            np.empty((len(self._trial.labelled_model.schema.feature_names), 0)), np.empty(0), {}
        )
        none = np.empty(0, np.int64)
        self._trial.take_note(self._process(nothing, none, none, self._held))

    def _process(
        self, events: Batch, keys: NDArray[np.int64], times: NDArray[np.int64], labels: NDArray[Any]
    ) -> Predictions:
        times = np.append(times, labels["due"])
        order = times.argsort(kind="stable")
        # A label's row has no use for features, so it repeats whichever are at hand.
        spare = events.values if len(events) else np.zeros((len(events.values), 1))
        targets = np.append(np.full(len(events), np.nan), labels["target"])[order]
        batch = Batch(spare.take(order, axis=1, mode="clip"), targets, events.names | self._names)
        roles = np.where(order < len(events), EVENT, LABEL).astype(np.uint8)
        metadata = RecordMetadata(np.append(keys, labels["key"])[order], times[order], roles)
        return self._trial.pipeline.process(batch, metadata)
