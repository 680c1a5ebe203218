"""The Model: what `serve`, `evaluate` and Python programs all run."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from driftline.errors import ConfigError, InputError
from driftline.learners.compiling import kernel
from driftline.learners.contract import NO_NOTES, Answers, Floats, Integers, State
from driftline.learners.options import ArmgaOptions
from driftline.learners.registry import DEFAULT_KIND, LearnerOptions, new_learner, parse_options
from driftline.model.base import Saved, StreamModel
from driftline.model.calibration import Calibration, confidences_of
from driftline.model.classes import Classes
from driftline.model.drift.cutting import all_answers, process_in_parts
from driftline.model.drift.watch import DriftWatch
from driftline.model.inputs import AbsenceWatch, Labels, Rows, labelled_batch
from driftline.model.join.join import Join, Joined
from driftline.model.join.status import JoinStatus
from driftline.model.quality import Quality
from driftline.records.batch import Batch
from driftline.records.labels import EVENT, Arrivals, LabelOptions
from driftline.records.predictions import Predictions
from driftline.records.schema import FeatureType, Schema, Task
from driftline.records.settings import validated
from driftline.records.snapshot import Description

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class _Own(msgspec.Struct):
    """A Model's share of the saved settings."""

    classes: list[str]
    examples_learned: _Count
    labels_dropped: _Count


class Model(StreamModel):
    """Predicts, explains and keeps learning. Not thread-safe.

    Its answers depend on the order of the rows and on nothing else: not on how they are batched,
    nor on saving and loading in between.

    Args:
        features: each feature's name and type, or just the names if all are numeric.
        target: the name of the label.
        task: `classification`, `ordinal` or `regression`.
        classes: the only valid labels, lowest first if ordinal. Default: whichever come.
        learner: which learner.
        **options: that learner's options, such as `window` and `max_rules`.
    """

    schema: Schema

    def __init__(
        self,
        features: Mapping[str, FeatureType] | Iterable[str],
        target: str,
        *,
        task: Task = "classification",
        classes: Iterable[str | int | bool] | None = None,
        learner: str = DEFAULT_KIND,
        **options: Any,
    ) -> None:
        if learner == "armga":
            raise ConfigError("Model: armga has no target. Use driftline.AssociationModel.")
        if isinstance(features, str) or isinstance(classes, str):
            raise ConfigError("Model: features and classes are lists, not one string.")
        types = features if isinstance(features, Mapping) else dict.fromkeys(features, "numeric")
        labels = {
            "name": target,
            "task": task,
            "classes": None if classes is None else list(classes),
        }
        schema = validated(Schema, {"features": types, "target": labels}, "Model")
        self._start(schema, parse_options({"kind": learner, **options}, "Model"))

    @classmethod
    def from_schema(cls, schema: Schema, options: LearnerOptions) -> Self:
        model = cls.__new__(cls)
        model._start(schema, options)
        return model

    def _start(self, schema: Schema, options: LearnerOptions, classes: Iterable[str] = ()) -> None:
        self.schema, self.options = schema, options
        self.examples_learned = 0
        self.labels_dropped = 0  # new classes past the limit: predicted, but not learned
        self._classes = Classes(schema.target, list(schema.target.classes or classes))
        self._learner = new_learner(schema.expanded(), options, len(self._classes.names))
        self.quality = Quality(schema.target.task, self._classes)
        self.calibration = Calibration()
        self.drift = DriftWatch(schema.expanded())
        self._join: Join | None = None
        self._absent_target = AbsenceWatch([schema.target.name])

    @property
    def classes(self) -> list[str]:
        return list(self._classes.names)

    @property
    def rule_count(self) -> int:
        return self._learner.rule_count

    def predict(self, rows: Rows) -> Predictions:
        """Answer without learning.

        `rows` is a list of dicts, a polars frame, or a 2-D array whose columns are in the order of
        `features`.
        """
        return self._answer(self.read(rows))

    def learn(self, rows: Rows, labels: "Labels | None" = None) -> Predictions:
        """Predict each row and then learn it, in order. Bad input raises and changes nothing.

        Without `labels`, the rows' target field gives them. A missing label is not learned.
        """
        batch = labelled_batch(rows, labels, self.schema)
        self._absent_features.observe(rows)
        if labels is None:
            self._absent_target.observe(rows)
        return self._answer(batch)

    @property
    def label_options(self) -> LabelOptions | None:
        return self._join.options if self._join else None

    def expect_labels(self, options: LabelOptions | None) -> None:
        """Let events that come with `Arrivals` wait for labels. None forgets those waiting."""
        if options and self._join:
            self._join.configure(options)
        else:
            self._join = Join(self.schema, options, self._learner.note_count) if options else None

    def take_over_from(self, previous: "Model") -> None:
        """Stand in for `previous`: with its events that wait for labels."""
        self._join = previous._join
        if self._join:
            index = {name: number for number, name in enumerate(self.classes)}
            renumbered = np.array([index.get(name, np.nan) for name in previous.classes], float)
            self._join.hand_over(renumbered)

    def join_status(self) -> JoinStatus | None:
        return self._join.status(self.quality.classes_seen) if self._join else None

    def process(self, batch: Batch, arrivals: Arrivals | None = None) -> Predictions:
        """One answer for each event. With `arrivals`, some rows are labels of other rows."""
        if arrivals is None:
            return self._answer(batch)
        if self._join is None:
            return self._answer(batch[np.flatnonzero(arrivals.roles == EVENT)])
        joined = self._join.process(batch, arrivals)
        return self._answer(joined.batch, joined)[(~joined.late).nonzero()[0]]

    def _answer(self, batch: Batch, joined: Joined | None = None) -> Predictions:
        known, labels = len(self._classes.names), batch.targets
        if self.schema.target.task == "regression":
            labels = labels.copy()  # as kernels take it: contiguous and writable
        else:
            labels, dropped = self._classes.number(labels, batch.names, self.frozen)
            self.labels_dropped += dropped
        learned, classes_known = np.empty(len(labels), np.int64), np.empty(len(labels), np.int64)
        examples, step, met = self.examples_learned, int(not self.frozen), len(self._classes.names)
        labelled = _count_up(labels, examples, step, learned, known, met, classes_known)
        numbered = Batch(batch.values, labels, batch.names)
        notes = joined.notes if joined else NO_NOTES
        parts = process_in_parts(
            self._learner, numbered, self._classes, self.drift.labels, notes, self.frozen
        )
        answers, events = all_answers(parts), []
        if joined or labelled:
            served = self._score(labels, answers, classes_known, joined)
            events = self.drift.follow(parts, served)
        self.examples_learned += step * labelled
        return Predictions(
            self._classes.names,
            answers.probabilities,
            answers.predictions,
            classes_known,
            learned,
            answers.reasons,
            events,
        )

    def _score(
        self, labels: Floats, answers: Answers, classes_known: Integers, joined: Joined | None
    ) -> Floats:
        """Returns the predictions that the labels judged."""
        if joined:
            joined.keep_notes()
        served = self.quality.record(labels, answers.predictions, joined.served if joined else None)
        if self._classes.names:
            confidences, shares = confidences_of(answers), answers.probabilities
            if joined:
                confidences, shares = joined.confidences(confidences), shares[:0]
            self.calibration.record(labels, served, confidences, shares, classes_known)
        return served

    def _describe(self) -> tuple[list[str], Description]:
        return self._classes.names, self._learner.describe(self._classes.names)

    def _state(self) -> tuple[dict[str, Any], dict[str, State]]:
        settings: dict[str, Any] = {
            "classes": self._classes.names,
            "examples_learned": self.examples_learned,
            "labels_dropped": self.labels_dropped,
        }
        parts = {
            "learner": self._learner.state(),
            "quality": self.quality.state(),
            "calibration": self.calibration.state(),
            "drift": self.drift.state(),
        }
        if self._join:
            settings["labels"] = self._join.options.model_dump(mode="json")
            parts["join"] = self._join.state()
        return settings, parts

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        options, settings, parts = saved
        if isinstance(options, ArmgaOptions):
            raise InputError("This model holds association rules. Load it as an AssociationModel.")
        model = cls.__new__(cls)
        schema, own = Schema.model_validate(settings["schema"]), msgspec.convert(settings, _Own)
        schema.target.check_known(own.classes)
        model._start(schema, options, own.classes)
        model.examples_learned, model.labels_dropped = own.examples_learned, own.labels_dropped
        model._learner.restore(parts["learner"])
        model.quality.restore(parts["quality"])
        model.calibration.restore(parts["calibration"])
        model.drift.restore(parts["drift"])
        if "labels" in settings:
            waiting = LabelOptions.model_validate(settings["labels"])
            model._join = Join(model.schema, waiting, model._learner.note_count)
            model._join.restore(parts["join"], len(model.classes))
        return model


@kernel
def _count_up(
    labels: Floats,
    examples: int,
    step: int,
    examples_before: Integers,
    classes: int,
    most_classes: int,
    classes_before: Integers,
) -> int:
    """How many examples and classes the model had as it answered each row. Counts the labels."""
    labelled = 0
    for row, label in enumerate(labels):
        examples_before[row], classes_before[row] = examples + step * labelled, classes
        labelled += not np.isnan(label)
        classes += classes < most_classes and label == classes
    return labelled
