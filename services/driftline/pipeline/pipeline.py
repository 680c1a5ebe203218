"""The Pipeline: what `serve`, `evaluate` and Python programs all run."""

from typing import Any, Self

import numpy as np

from driftline.kernels.types import State
from driftline.learners.options import ArmgaOptions
from driftline.learners.registry import LearnerOptions
from driftline.model.base import OnlineModel, Saved
from driftline.model.recommender import RecommenderModel
from driftline.model.supervised import SupervisedModel
from driftline.pipeline import storage
from driftline.pipeline.join.join import LabelJoin
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.join.status import JoinStatus
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, RecordMetadata
from driftline.records.predictions import Predictions
from driftline.records.schema import Schema


class Pipeline:
    """Takes records through the label join, if there is one, and then through the model.

    Its answers and state depend on the order of the records and on nothing else: not on how they
    are batched, nor on saving and loading in between. Not thread-safe.
    """

    def __init__(self, model: OnlineModel) -> None:
        self.model = model
        # While set, events are answered and scored, and never learned. It is not saved.
        self.frozen = False
        self._join: LabelJoin | None = None

    @classmethod
    def new(cls, schema: Schema, options: LearnerOptions) -> Self:
        if isinstance(options, ArmgaOptions):
            return cls(RecommenderModel(schema, options))
        return cls(SupervisedModel(schema.with_target(), options))

    @property
    def schema(self) -> Schema:
        return self.model.schema

    @property
    def label_options(self) -> LabelOptions | None:
        return self._join.options if self._join else None

    def predict(self, batch: Batch) -> Predictions:
        """Answer rows that have no labels, and change nothing."""
        return self.model.predict(batch)

    def process(self, batch: Batch, metadata: RecordMetadata | None = None) -> Predictions:
        """Answer each event, and learn from the labels that are due.

        Rows without `metadata` have no ids, so they are events that cannot wait for a label.
        """
        if metadata and self._join:
            joined = self._join.process(batch, metadata, self.frozen)
            predictions = self.model.process(joined.batch, not self.frozen, joined)
            return predictions[joined.event_rows]
        if metadata and metadata.roles.any():  # written to the log before `labels` was removed
            batch = batch[np.flatnonzero(metadata.roles == EVENT)]
        return self.model.process(batch, not self.frozen, None)

    def expect_labels(self, options: LabelOptions | None) -> None:
        """Let events wait for labels under these options. None forgets those that are waiting."""
        if options is None:
            self._join = None
        elif self._join:
            self._join.configure(options)
        else:
            self._join = LabelJoin(self.schema.with_target(), options, self.model.note_count)

    def accept_silence(self) -> None:
        """Learn events that get no label as the default again, though labels have stopped."""
        if self._join:
            self._join.accept_silence()

    def replace_model(self, model: OnlineModel) -> None:
        """Go on with another model of the same schema. Waiting events stay, and will teach it."""
        if self._join:
            index = {name: number for number, name in enumerate(model.classes)}
            renumbered = np.array([index.get(name, np.nan) for name in self.model.classes], float)
            self._join.hand_over(renumbered)
        self.model = model

    def retune(self, options: LearnerOptions) -> None:
        """Go on under other learner options, with as much of the model as they have room for."""
        self.model = self.from_bytes(Pipeline(self.model).to_bytes(), options).model

    def join_status(self) -> JoinStatus | None:
        return self._join.status(self.model.quality.classes_seen) if self._join else None

    def to_bytes(self) -> bytes:
        return storage.pack(*self._state())

    @classmethod
    def from_bytes(cls, data: bytes, options: LearnerOptions | None = None) -> Self:
        """Open a saved model. With other `options`, it keeps as much as they have room for."""
        with storage.opening(data, options) as saved:
            return cls._from_saved(saved)

    def _state(self) -> tuple[dict[str, Any], dict[str, State]]:
        own, parts = self.model.state()
        schema, options = (x.model_dump(mode="json") for x in (self.schema, self.model.options))
        settings = {"schema": schema, "options": options, **own}
        if self._join:
            settings["labels"] = self._join.options.model_dump(mode="json")
            parts["join"] = self._join.state()
        return settings, parts

    @classmethod
    def _from_saved(cls, saved: Saved) -> Self:
        kind = RecommenderModel if isinstance(saved.options, ArmgaOptions) else SupervisedModel
        pipeline = cls(kind.from_saved(saved))
        if "labels" in saved.settings:
            pipeline.expect_labels(LabelOptions.model_validate(saved.settings["labels"]))
        if pipeline._join:
            pipeline._join.restore(saved.parts["join"], len(pipeline.model.classes))
        return pipeline
