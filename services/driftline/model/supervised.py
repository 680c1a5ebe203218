"""The model that predicts a target: a class, a rank or a number."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import (
    MAX_EXPLAINED_ROWS,
    NO_NOTES,
    Answers,
    DropsClasses,
    KeepsTerms,
    Learner,
    all_answers,
)
from driftline.learners.registry import LearnerOptions, new_learner
from driftline.model.base import OnlineModel, OnRenumbering, Saved, ServedAnswers
from driftline.model.classes import Classes
from driftline.model.drift.detector import DriftDetector
from driftline.model.drift.segments import INSPECT_EVERY, Segment, process_in_segments
from driftline.model.explainer import Explainer
from driftline.model.intervals import HIGH, LOW, Intervals
from driftline.model.metrics.calibration import confidences_of
from driftline.model.metrics.coverage import Coverage
from driftline.model.metrics.tracker import MetricTracker
from driftline.model.metrics.values import ModelStatus, with_rare_classes
from driftline.model.outputs import ACTION, OutputStage
from driftline.model.sightings import Sightings
from driftline.records.batch import Batch
from driftline.records.predictions import Predictions, SplicedPredictions
from driftline.records.schema import OutputOptions, Schema, SupervisedSchema
from driftline.records.snapshot import Description

LABELS_BEFORE_SOLE_CLASS = 100

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class _Counts(msgspec.Struct):
    """A SupervisedModel's share of the saved settings."""

    classes: list[str]
    examples_learned: _Count
    labels_dropped: _Count


class SupervisedModel(OnlineModel):
    """A learner with a target: its classes, the measures of its answers, and drift detection."""

    schema: SupervisedSchema
    quality: MetricTracker

    def __init__(
        self, schema: SupervisedSchema, options: LearnerOptions, classes: Iterable[str] = ()
    ) -> None:
        self.schema, self.options = schema, options
        self._examples_learned = 0
        self.labels_dropped = 0  # new classes past the limit: predicted, but not learned
        acted_on = schema.decision.class_ if schema.decision else None
        self._classes = Classes(schema.target, list(schema.target.classes or classes), acted_on)
        self._learner = new_learner(schema.expanded(), options, len(self._classes.names))
        self._ask_for_terms()
        self.note_count = self._learner.note_count
        open_ended = schema.target.task != "regression" and schema.target.classes is None
        self._sightings = Sightings() if open_ended else None
        self._drops_classes = isinstance(self._learner, DropsClasses)
        self.quality = MetricTracker(schema, self._classes)
        self._outputs = OutputStage(schema)
        self.figure_count = self._outputs.figure_count
        self.drift = DriftDetector(schema)

    @property
    def examples_learned(self) -> int:
        return self._examples_learned

    @property
    def classes(self) -> list[str]:
        return list(self._classes.names)

    @property
    def sole_class(self) -> str | None:
        """The class of every label so far, once they are too many for that to be usual."""
        alone = self.quality.classes_seen == 1 and self.examples_learned >= LABELS_BEFORE_SOLE_CLASS
        return self.quality.commonest_class if alone else None

    @property
    def rule_count(self) -> int:
        return self._learner.rule_count

    @property
    def class_indexes(self) -> Mapping[float, int]:
        """The class of each label's code."""
        return self._classes.by_code

    @property
    def learner(self) -> Learner:
        return self._learner

    @property
    def intervals(self) -> Intervals | None:
        return self._outputs.intervals

    @property
    def ranking(self) -> Integers:
        return self._classes.ranking

    @property
    def labels_until_upkeep(self) -> int:
        """After so many more labels, its rules are inspected or its classes reviewed."""
        due = INSPECT_EVERY - self.drift.labels % INSPECT_EVERY
        sightings = self._sightings if self._drops_classes else None
        return min(due, sightings.labels_until_review) if sightings else due

    def record(self, batch: Batch, answers: Answers) -> None:
        """Count and score rows that the learner has processed, short of any upkeep."""
        self._process(batch, batch.targets.copy(), True, None, given=answers)

    def predict(self, batch: Batch) -> Predictions:
        step = MAX_EXPLAINED_ROWS
        if self._explains and len(batch) > step:
            starts = range(0, len(batch), step)
            return SplicedPredictions.of([self.predict(batch[at : at + step]) for at in starts])
        return self._process(batch, batch.targets.copy(), True, None, count_events=False)

    def change_outputs(self, outputs: OutputOptions) -> None:
        """Start another decision or interval afresh. The learner goes on as it is."""
        before, self.schema = self.schema.outputs, self.schema.with_outputs(*outputs)
        self._ask_for_terms()
        if outputs.share_state_with(before):
            return
        self._outputs = OutputStage(self.schema)
        self.figure_count = self._outputs.figure_count
        self.quality.ranking.follow(outputs.decision)
        self.quality.coverage = Coverage(outputs.interval) if outputs.interval else None

    def _ask_for_terms(self) -> None:
        self._explains = bool(self.schema.explain or self.schema.decision)
        if isinstance(self._learner, KeepsTerms):
            self._learner.keep_terms(self._explains)

    def process(
        self,
        batch: Batch,
        learn: bool,
        late: ServedAnswers | None,
        on_renumbering: OnRenumbering | None = None,
    ) -> Predictions:
        lessons = batch.targets.copy() if learn else np.full(len(batch), np.nan)
        all_learned = learn
        if late and len(unlearned := late.unlearned_rows):
            lessons[unlearned], all_learned = np.nan, False
        parts, sightings = [], self._sightings if self._drops_classes else None
        most = MAX_EXPLAINED_ROWS if self._explains else len(batch)
        while (review := sightings and sightings.rows_until_review(lessons[:most])) or len(
            batch
        ) > most:
            rows, renumbered = review or most, None
            head = late.head(rows) if late else None
            parts.append(self._process(batch[:rows], lessons[:rows], all_learned, head))
            if sightings and review:
                renumbered = self._keep_classes(sightings.review(len(self._classes.names)))
            if on_renumbering and renumbered is not None:
                on_renumbering(renumbered)
            batch, lessons = batch[rows:], lessons[rows:]
            late = late.tail(rows, renumbered) if late else None
        last = self._process(batch, lessons, all_learned, late)
        return SplicedPredictions.of([*parts, last]) if parts else last

    def _keep_classes(self, kept: Integers) -> Floats | None:
        """Drop any other classes, and then return each old class's new index, or NaN."""
        if len(kept) == len(self._classes.names):
            return None
        assert isinstance(self._learner, DropsClasses)
        state = self._learner.state_with_classes(kept)
        self._learner = new_learner(self.schema.expanded(), self.options, len(kept))
        self._learner.restore(state)
        self._ask_for_terms()
        renumbered = self._classes.keep(kept)
        self.quality.renumber(renumbered)
        self.drift.renumber(renumbered)
        return renumbered

    def _process(
        self,
        batch: Batch,
        lessons: Floats,
        all_learned: bool,
        late: ServedAnswers | None,
        count_events: bool = True,
        given: Answers | None = None,
    ) -> Predictions:
        """Process rows among which no class leaves. `lessons` are the targets to learn."""
        known = len(self._classes.names)
        if self.schema.target.task == "regression":
            labels = lessons if all_learned else batch.targets.copy()
        else:
            labels, dropped = self._classes.number(lessons, batch.names)
            if self._sightings:
                self._sightings.record(lessons, labels)
            lessons = labels
            if not all_learned:
                labels, dropped = self._classes.number_known(batch.targets, lessons, known)
            self.labels_dropped += dropped
        learned, classes_known = np.empty(len(labels), np.int64), np.empty(len(labels), np.int64)
        met = len(self._classes.names)
        count = _count_up(lessons, self.examples_learned, learned, known, met, classes_known)
        numbered, notes = Batch(batch.values, labels, batch.names), late.notes if late else NO_NOTES
        if given:
            segments = [Segment(numbered, given, None)]
        else:
            segments = process_in_segments(
                self._learner, numbered, lessons, self._classes, self.drift.labels, notes
            )
        answers, events = all_answers([each.answers for each in segments]), []
        acted_on, served = self.quality.ranking.class_index, answers.predictions
        decided = self._outputs.decide(
            batch.values, answers, acted_on, classes_known, late, count_events
        )
        if scored := late or count or not all_learned:
            served, confidences = self._score(labels, answers, classes_known, late, decided)
            events = self.drift.follow(segments, served, confidences, batch.context)
        bounds = self._outputs.bound(batch.values, served, lessons, late)
        if scored and bounds is not None and self.quality.coverage:
            self.quality.coverage.record(labels, bounds[LOW], bounds[HIGH])
        self._examples_learned += count
        reasons, contribute = answers.reasons, None
        if self._explains:
            explainer = Explainer(
                answers, classes_known, self._outputs.acted(decided), acted_on, self.schema.explain
            )
            reasons = explainer.reasons()
            contribute = explainer.contributions(self._classes.names)
        return Predictions(
            self._classes.names,
            answers.probabilities,
            answers.predictions,
            classes_known,
            learned,
            reasons,
            events,
            decision=self.schema.decision,
            actions=None if decided is None else decided[ACTION],
            intervals=None if bounds is None else bounds[LOW : HIGH + 1].T,
            contribute=contribute,
        )

    def _score(
        self,
        labels: Floats,
        answers: Answers,
        classes_known: Integers,
        late: ServedAnswers | None,
        decided: Floats | None,
    ) -> tuple[Floats, Floats | None]:
        """Update the measures. Returns the predictions that were judged, and their confidences."""
        if late:
            late.keep_notes()
        served = self.quality.record(labels, answers.predictions, late.served if late else None)
        confidences = None
        if self._classes.names:
            shares, recalled = answers.probabilities, None
            confidences = confidences_of(answers.predictions, shares)
            if late:
                confidences = recalled = late.confidences(confidences)
            self.quality.record_probabilities(
                labels, served, shares, classes_known, recalled, decided
            )
        return served, confidences

    def status(self) -> ModelStatus:
        return ModelStatus(
            self.examples_learned,
            self.rule_count,
            with_rare_classes(self.quality.recent(), self.quality.overall()),
            self.labels_dropped,
            self.drift.episodes,
            self.drift.active,
            self.sole_class,
        )

    def describe(self) -> Description:
        return self._learner.describe(self._classes.names)

    def state(self) -> tuple[dict[str, Any], dict[str, State]]:
        settings: dict[str, Any] = {
            "classes": self._classes.names,
            "examples_learned": self.examples_learned,
            "labels_dropped": self.labels_dropped,
        }
        parts = {
            "learner": self._learner.state(),
            "quality": self.quality.state(),
            "calibration": self.quality.calibration.state(),
            "ranking": self.quality.ranking.state(),
            "drift": self.drift.state(),
        }
        if self.figure_count:
            parts["outputs"] = self._outputs.state()
        if self.quality.coverage:
            parts["coverage"] = self.quality.coverage.state()
        if self._sightings:
            parts["sightings"] = self._sightings.state(len(self._classes.names))
        return settings, parts

    @classmethod
    def from_saved(cls, schema: Schema, saved: Saved) -> Self:
        options, settings, parts = saved
        schema, own = schema.with_target(), msgspec.convert(settings, _Counts)
        schema.target.check_known(own.classes)
        model = cls(schema, options, own.classes)
        model._examples_learned, model.labels_dropped = own.examples_learned, own.labels_dropped
        model._learner.restore(parts["learner"])
        model.quality.restore(parts["quality"])
        model.quality.calibration.restore(parts["calibration"])
        model.quality.ranking.restore(parts["ranking"])
        model.drift.restore(parts["drift"])
        if model.figure_count:
            model._outputs.restore(parts["outputs"])
        if model.quality.coverage:
            model.quality.coverage.restore(parts["coverage"])
        if model._sightings:
            model._sightings.restore(parts["sightings"], len(own.classes))
        return model


@kernel
def _count_up(
    labels: Floats,
    examples: int,
    examples_before: Integers,
    classes: int,
    most_classes: int,
    classes_before: Integers,
) -> int:
    """How many examples and classes the model had as it answered each row. Counts the labels."""
    labelled = 0
    for row, label in enumerate(labels):
        examples_before[row], classes_before[row] = examples + labelled, classes
        labelled += not np.isnan(label)
        classes += classes < most_classes and label == classes
    return labelled
