"""The Pipeline: what `serve`, `evaluate` and Python programs all run."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from driftline.history.features import learner_schema
from driftline.history.status import HistoryStatus
from driftline.kernels.types import Integers, State
from driftline.learners.options import ArmgaOptions
from driftline.learners.registry import LearnerOptions
from driftline.model.base import OnlineModel, Saved
from driftline.model.metrics.comparison import PairedScores
from driftline.model.metrics.values import ModelStatus
from driftline.model.recommender import RecommenderModel
from driftline.model.supervised import SupervisedModel
from driftline.pipeline import storage
from driftline.pipeline.challenger import Challenger
from driftline.pipeline.changes import Stages, changed
from driftline.pipeline.features import HistoryStage
from driftline.pipeline.join.join import LabelJoin
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.join.status import JoinStatus
from driftline.pipeline.slot import Slot
from driftline.pipeline.spec import PipelineSpec
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, RecordMetadata
from driftline.records.predictions import Predictions, SplicedPredictions
from driftline.records.schema import OutputOptions, Schema

_Version = Annotated[int, msgspec.Meta(ge=1, lt=2**62)]


class Pipeline:
    """Takes records through the label join and history, where configured, and then the model.

    Its answers and state depend on the order of the records and on nothing else: not on how they
    are batched, nor on saving and loading in between. Not thread-safe.

    Args:
        schema: that of the input. The model's own has history's features in place of entities.
    """

    def __init__(self, schema: Schema, model: OnlineModel) -> None:
        self.schema, self.model = schema, model
        # That of the batches which it takes: with a challenger, the features of both.
        self.input_schema = schema
        self.challenger: Challenger | None = None
        # Rises whenever the model that answers is replaced or reconfigured.
        self.version = 1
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

    @classmethod
    def of(cls, spec: PipelineSpec) -> Self:
        pipeline = cls.new(spec.model.inputs, spec.model.learner)
        if rival := spec.challenger:
            slot = cls.new(rival.inputs, rival.learner)._stages.slot
            pipeline.challenger = Challenger(slot, pipeline._stages.slot)
            pipeline.input_schema = spec.input_schema
        pipeline.expect_labels(spec.labels)
        return pipeline

    @property
    def spec(self) -> PipelineSpec:
        model, rival = self._stages.slot.spec, self.challenger and self.challenger.slot.spec
        return PipelineSpec.model_construct(
            model=model, challenger=rival, labels=self.label_options
        )

    @property
    def has_history(self) -> bool:
        return self._history is not None

    @property
    def label_options(self) -> LabelOptions | None:
        return self._join.options if self._join else None

    def predict(self, batch: Batch, times: Integers | None = None) -> Predictions:
        """Answer rows that have no labels, and change nothing. Times default to the clock's."""
        batch = self.challenger.rivals_batch(batch) if self.challenger else batch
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
        if challenger := self.challenger:
            challenger.read_times(metadata)
        for joined in join.process(batch, metadata, self.frozen):
            if rounds:
                rounds[-1] = rounds[-1].explained()
            own = challenger.rivals_rows(joined) if challenger else joined
            rows = own.batch
            if self._history and times:
                rows = self._history.process_joined(
                    own, times, join.default, self.frozen, batch.names
                )
            predictions = self.model.process(rows, not self.frozen, own, join.hand_over)
            if challenger:
                challenger.process_joined(
                    joined, (rows, predictions), self.frozen, join, batch.names
                )
            rounds.append(predictions[joined.event_rows])
        return SplicedPredictions.of(rounds) if len(rounds) > 1 else rounds[0]

    def process_now(self, batch: Batch, times: Integers | None) -> Predictions:
        """Answer events that do not wait, and learn those that hold their labels."""
        rows = self.challenger.rivals_batch(batch) if self.challenger else batch
        if self._history:
            rows = self._history.process(rows, times, self.frozen)
        hand_over = self._join.hand_over if self._join else None
        predictions = self.model.process(rows, not self.frozen, None, hand_over)
        if self.challenger:
            self.challenger.process_now(batch, times, (rows, predictions), self.frozen, self._join)
        return predictions

    def expect_labels(self, options: LabelOptions | None) -> None:
        """Let events wait for labels under these options. None forgets those that are waiting."""
        if options is None:
            self._join = None
        elif self._join:
            self._join.configure(options)
        else:
            self._join = self._stages.new_join(options)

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
        """Go on with the model and spec of `other`, and with its history if this one's is empty."""
        other.change_outputs(self.schema.outputs)
        if (own := self.spec).model != other.spec.model:
            self._set_stages(self.stages_under(own.model_copy(update={"model": other.spec.model})))
        self.replace_model(other.model)
        self.version += 1
        if self._history and other._history and self._history.history.is_empty:
            # In a new table, which tells a checkpoint to write all of it.
            schema = self.schema.with_target()
            self._history = HistoryStage(schema, self.model.schema, other._history)
        if self.challenger:
            self.challenger.meet(self._stages.slot, self._join)

    def keep_only_model(self) -> None:
        """Forget the challenger and the waiting events, which belong to a stream."""
        self._set_stages(Stages(self.schema, self._stages.slot, None, None))

    def stages_under(self, spec: PipelineSpec) -> Stages:
        """The slow half of `reconfigure`. It changes nothing, so `predict` may run meanwhile."""
        return changed(self._stages, spec)

    def reconfigure(self, spec: PipelineSpec, stages: Stages | None = None) -> None:
        """Go on under another spec of the same target, with all that can be carried over."""
        before = self.spec
        self._set_stages(stages or self.stages_under(spec))
        self.version += (before.model, before.labels) != (spec.model, spec.labels)

    def change_outputs(self, outputs: OutputOptions) -> None:
        """Go on with these outputs, and with all that is learned or waiting."""
        if outputs != self.schema.outputs:
            self.reconfigure(self.spec.with_outputs(outputs))

    @property
    def _stages(self) -> Stages:
        slot = Slot(self.schema, self.model, self._history)
        return Stages(self.input_schema, slot, self.challenger, self._join)

    def _set_stages(self, stages: Stages) -> None:
        self.input_schema, slot, self.challenger, self._join = stages
        self.schema, self.model, self._history = slot

    def challenger_status(self) -> ModelStatus | None:
        return self.challenger.slot.model.status() if self.challenger else None

    def comparison(self) -> PairedScores | None:
        return self.challenger.comparison.scores() if self.challenger else None

    def join_status(self) -> JoinStatus | None:
        return self._join.status(self.model.quality.classes_seen) if self._join else None

    def history_status(self) -> HistoryStatus | None:
        return self._history.history.status() if self._history else None

    def to_bytes(self, with_tables: bool = True) -> bytes:
        """One whole saved model, or one whose `tables` are empty and are saved apart."""
        return storage.pack(*self._state(with_tables))

    def capture(self) -> Callable[[], bytes]:
        """`to_bytes` without tables, in two steps. The second is slow, and needs no lock."""
        return storage.pack_later(*self._state(with_tables=False))

    def tables(self) -> dict[str, storage.CheckpointedTable]:
        """The large parts of its state. One that cannot tell its changes is a new object."""
        rivals = self.challenger.own_history if self.challenger else None
        parts = {
            "history": self._history.history if self._history else None,
            "challenger": rivals.history if rivals else None,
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
            self._check_classes()

    def _check_classes(self) -> None:
        if join := self._join:
            for slot, cells in zip(self._stages.slots, self._stages.cells(join), strict=True):
                join.check_classes(len(slot.model.classes), cells)

    @classmethod
    def from_bytes(cls, data: bytes, options: LearnerOptions | None = None) -> Self:
        """Open a saved model. With other `options`, it keeps as much as they have room for."""
        with storage.opening(data, options) as saved:
            return cls._from_saved(saved)

    def _state(self, with_tables: bool) -> tuple[dict[str, Any], dict[str, State]]:
        settings, parts = self._stages.slot.state(with_tables)
        if self.time_field:
            settings["time"] = self.time_field
        if self.version > 1:
            settings["version"] = self.version
        if self.challenger:
            settings["challenger"], own = self.challenger.state(with_tables)
            parts |= own
        if self._join:
            settings["labels"] = self._join.options.model_dump(mode="json")
            parts["join"] = self._join.state(with_tables)
        return settings, parts

    @classmethod
    def _from_saved(cls, saved: Saved) -> Self:
        slot = Slot.from_saved(saved)
        pipeline = cls(slot.schema, slot.model)
        pipeline._history = slot.history
        pipeline.version = msgspec.convert(saved.settings.get("version", 1), _Version)
        if not slot.schema.target:
            return pipeline
        pipeline.time_field = msgspec.convert(saved.settings.get("time"), str | None)
        if "challenger" in saved.settings:
            pipeline.challenger = Challenger.from_saved(saved, slot)
            pipeline.input_schema = pipeline.spec.input_schema
        if "labels" in saved.settings:
            pipeline.expect_labels(LabelOptions.model_validate(saved.settings["labels"]))
        if pipeline._join:
            pipeline._join.restore(saved.parts["join"], len(pipeline.model.classes))
        pipeline._check_classes()
        return pipeline
