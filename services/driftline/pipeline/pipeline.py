"""The Pipeline: what `serve`, `evaluate` and Python programs all run."""

from collections.abc import Iterable
from typing import Any, Self

import msgspec
import numpy as np

from driftline.history.features import learner_schema
from driftline.history.status import HistoryStatus
from driftline.kernels.types import Integers, State
from driftline.learners.options import ArmgaOptions
from driftline.learners.registry import LearnerOptions
from driftline.model.base import OnlineModel, Saved
from driftline.model.recommender import RecommenderModel
from driftline.model.supervised import SupervisedModel
from driftline.pipeline import storage
from driftline.pipeline.features import HistoryStage
from driftline.pipeline.join.join import LabelJoin
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.join.status import JoinStatus
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, RecordMetadata
from driftline.records.predictions import Predictions, SplicedPredictions
from driftline.records.schema import Schema


class Pipeline:
    """Takes records through the label join and history, where configured, and then the model.

    Its answers and state depend on the order of the records and on nothing else: not on how they
    are batched, nor on saving and loading in between. Not thread-safe.

    Args:
        schema: that of the input. The model's own has history's features in place of entities.
    """

    def __init__(self, schema: Schema, model: OnlineModel) -> None:
        self.schema, self.model = schema, model
        # While set, events are answered and scored, and never learned. It is not saved.
        self.frozen = False
        # For Python programs, the field of a row that holds its time.
        self.time_field: str | None = None
        self._join: LabelJoin | None = None
        self._history = None
        if schema.history_options:
            self._history = HistoryStage(schema.with_target(), model.schema)

    @classmethod
    def new(cls, schema: Schema, options: LearnerOptions) -> Self:
        if isinstance(options, ArmgaOptions):
            return cls(schema, RecommenderModel(schema, options))
        supervised = schema.with_target()
        return cls(supervised, SupervisedModel(learner_schema(schema).with_target(), options))

    @property
    def has_history(self) -> bool:
        return self._history is not None

    @property
    def label_options(self) -> LabelOptions | None:
        return self._join.options if self._join else None

    def predict(self, batch: Batch, times: Integers | None = None) -> Predictions:
        """Answer rows that have no labels, and change nothing. Times default to the clock's."""
        return self.model.predict(self._history.peek(batch, times) if self._history else batch)

    def process(self, batch: Batch, metadata: RecordMetadata | None = None) -> Predictions:
        """Answer each event, and learn from the labels that are due.

        Rows without `metadata` have no ids, so they are events that cannot wait for a label.
        """
        if not (metadata and self._join):
            if metadata and metadata.roles.any():  # written to the log before `labels` was removed
                events = np.flatnonzero(metadata.roles == EVENT)
                return self.process_now(batch[events], metadata.times[events])
            return self.process_now(batch, metadata.times if metadata else None)
        join, rounds = self._join, list[Predictions]()
        times = self._history.read_times(metadata) if self._history else None
        for joined in join.process(batch, metadata, self.frozen):
            if rounds:
                rounds[-1] = rounds[-1].explained()
            rows = joined.batch
            if self._history and times:
                rows = self._history.process_joined(joined, times, join.default, self.frozen)
            predictions = self.model.process(rows, not self.frozen, joined, join.hand_over)
            rounds.append(predictions[joined.event_rows])
        return SplicedPredictions.of(rounds) if len(rounds) > 1 else rounds[0]

    def process_now(self, batch: Batch, times: Integers | None) -> Predictions:
        """Answer events that do not wait, and learn those that hold their labels."""
        if self._history:
            times = np.full(len(batch), -1) if times is None else times
            batch = self._history.process(batch, times, self.frozen)
        hand_over = self._join.hand_over if self._join else None
        return self.model.process(batch, not self.frozen, None, hand_over)

    def expect_labels(self, options: LabelOptions | None) -> None:
        """Let events wait for labels under these options. None forgets those that are waiting."""
        if options is None:
            self._join = None
        elif self._join:
            self._join.configure(options)
        else:
            derived = self._history.width if self._history else 0
            schema, notes = self.schema.with_target(), self.model.note_count
            self._join = LabelJoin(schema, options, notes, derived)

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

    def take_from(self, other: "Pipeline") -> None:
        """Go on with the model of `other`, and with its history if this one's is empty."""
        self.replace_model(other.model)
        if self._history and other._history and self._history.history.is_empty:
            self._continue_history(other._history)

    def limit_keys(self, schema: Schema) -> None:
        """Go on under a schema that differs in `history.max_keys` alone."""
        assert self._history, "only history has keys"
        self.schema = schema.with_target()
        self._continue_history(self._history)

    def _continue_history(self, before: HistoryStage) -> None:
        """In a new table, which tells a checkpoint to write all of it."""
        self._history = HistoryStage(self.schema.with_target(), self.model.schema)
        self._history.clock = before.clock
        self._history.history.take_over(before.history)

    def retune(self, options: LearnerOptions) -> None:
        """Go on under other learner options, with as much of the model as they have room for."""
        self.model = self.from_bytes(
            Pipeline(self.model.schema, self.model).to_bytes(), options
        ).model

    def join_status(self) -> JoinStatus | None:
        return self._join.status(self.model.quality.classes_seen) if self._join else None

    def history_status(self) -> HistoryStatus | None:
        return self._history.history.status() if self._history else None

    def to_bytes(self, with_tables: bool = True) -> bytes:
        """One whole saved model, or one whose `tables` are empty and are saved apart."""
        return storage.pack(*self._state(with_tables))

    def tables(self) -> dict[str, storage.CheckpointedTable]:
        """The large parts of its state. One that cannot tell its changes is a new object."""
        parts = {
            "history": self._history.history if self._history else None,
            "join": self._join.store if self._join else None,
        }
        return {name: table for name, table in parts.items() if table}

    def restore_tables(self, pieces: Iterable[bytes]) -> None:
        """Fill its empty `tables` from packed pieces and changes."""
        tables = self.tables()
        with storage.reporting_damage():
            for piece in pieces:
                for name, state in storage.unpack(piece)[1].items():
                    tables[name].apply_changes(state)
            if self._join:
                self._join.check_classes(len(self.model.classes))

    @classmethod
    def from_bytes(cls, data: bytes, options: LearnerOptions | None = None) -> Self:
        """Open a saved model. With other `options`, it keeps as much as they have room for."""
        with storage.opening(data, options) as saved:
            return cls._from_saved(saved)

    def _state(self, with_tables: bool) -> tuple[dict[str, Any], dict[str, State]]:
        own, parts = self.model.state()
        schema = self.schema.model_dump(mode="json", include={"features", "target", "history"})
        settings = {"schema": schema, "options": self.model.options.model_dump(mode="json"), **own}
        if self.time_field:
            settings["time"] = self.time_field
        if self._history:
            parts["history"] = self._history.state(with_tables)
        if self._join:
            settings["labels"] = self._join.options.model_dump(mode="json")
            parts["join"] = self._join.state(with_tables)
        return settings, parts

    @classmethod
    def _from_saved(cls, saved: Saved) -> Self:
        schema = Schema.model_validate(saved.settings["schema"])
        if isinstance(saved.options, ArmgaOptions):
            return cls(schema, RecommenderModel.from_saved(schema, saved))
        model = SupervisedModel.from_saved(learner_schema(schema), saved)
        pipeline = cls(schema.with_target(), model)
        pipeline.time_field = msgspec.convert(saved.settings.get("time"), str | None)
        if pipeline._history:
            pipeline._history.restore(saved.parts["history"])
        if "labels" in saved.settings:
            pipeline.expect_labels(LabelOptions.model_validate(saved.settings["labels"]))
        if pipeline._join:
            pipeline._join.restore(saved.parts["join"], len(pipeline.model.classes))
        return pipeline
