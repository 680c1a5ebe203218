"""`Model` and `AssociationModel`: a Pipeline for Python programs."""

from collections.abc import Iterable, Mapping
from math import isnan
from typing import Any, cast

from driftline.api.base import PipelineWrapper
from driftline.api.inputs import Labels, Rows, labelled_batch
from driftline.config.base import validated
from driftline.decoding.rows import DictReader, read_targets
from driftline.decoding.values import warn_once
from driftline.errors import ConfigError, InputError
from driftline.learners.options import ArmgaOptions
from driftline.learners.registry import DEFAULT_KIND, parse_options
from driftline.model.drift.detector import DriftDetector
from driftline.model.metrics.calibration import Calibration
from driftline.model.metrics.hit_rate import HitRate
from driftline.model.metrics.tracker import MetricTracker
from driftline.model.metrics.values import sole_class_warning
from driftline.model.one_row import RowRunner
from driftline.model.recommender import RecommenderModel
from driftline.model.supervised import SupervisedModel
from driftline.pipeline.pipeline import Pipeline
from driftline.records.categories import Label
from driftline.records.predictions import Predictions
from driftline.records.schema import Explain, FeatureType, Schema, SupervisedSchema, Task


class Model(PipelineWrapper):
    """Predicts, explains and keeps learning. Not thread-safe.

    Its answers depend on the order of the rows and on nothing else: not on how they are batched,
    nor on saving and loading in between.

    Args:
        features: each feature's name and type, or just the names if all are numeric.
        target: the name of the label.
        task: `classification`, `ordinal` or `regression`.
        classes: the only valid labels, lowest first if ordinal. Default: whichever come.
        default: the label of a row that has none. Without it, such a row is not learned.
        time: the field that says when each row happened, which `entity` features need.
        history: the keys of a config's `history`, such as `windows` and `max_keys`.
        decision: the keys of a config's `decision`: `class`, `actions` and `otherwise`.
        interval: for regression, the share of labels that each interval is to hold.
        explain: how many contributions each prediction has, or "all".
        learner: which learner.
        **options: that learner's options, such as `window` and `max_rules`.
    """

    _has_target = True

    def __init__(
        self,
        features: Mapping[str, FeatureType] | Iterable[str],
        target: str,
        *,
        task: Task = "classification",
        classes: Iterable[str | int | bool] | None = None,
        default: Label | None = None,
        time: str | None = None,
        history: Mapping[str, Any] | None = None,
        decision: Mapping[str, Any] | None = None,
        interval: float | None = None,
        explain: Explain = 0,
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
            "default": default,
        }
        schema = validated(
            SupervisedSchema, {"features": types, "target": labels, "history": history}, "Model"
        ).with_outputs(decision, interval, explain)
        super().__init__(Pipeline.new(schema, parse_options({"kind": learner, **options}, "Model")))
        self.pipeline.time_field = time

    @property
    def _model(self) -> SupervisedModel:
        return cast("SupervisedModel", self.pipeline.model)

    @property
    def schema(self) -> SupervisedSchema:
        return cast("SupervisedSchema", self.pipeline.schema)

    @property
    def classes(self) -> list[str]:
        return self._model.classes

    @property
    def quality(self) -> MetricTracker:
        return self._model.quality

    @property
    def calibration(self) -> Calibration:
        return self._model.quality.calibration

    @property
    def drift(self) -> DriftDetector:
        return self._model.drift

    def change_outputs(
        self,
        *,
        decision: Mapping[str, Any] | None = None,
        interval: float | None = None,
        explain: Explain = 0,
    ) -> None:
        """Go on with these, and without any that is not given. What is learned stays."""
        self.pipeline.change_outputs(self.schema.with_outputs(decision, interval, explain).outputs)

    def learn(self, rows: Rows, labels: "Labels | None" = None) -> Predictions:
        """Predict each row and then learn it, in order. Bad input raises and changes nothing.

        Without `labels`, the rows' target field gives them. A missing label is not learned.
        """
        batch = labelled_batch(rows := self.adopt(rows), labels, self.schema)
        times = self.times_of(rows)
        if self.pipeline.has_history and len(batch) and (times is None or times.max() < 0):
            field = self.pipeline.time_field
            cure = f"Give the rows their {field!r}." if field else "Name its field with time=."
            raise InputError(f"History needs each row's time. {cure}")
        self._absent_features.observe(rows)
        if labels is None:
            self._absent_target.observe(rows)
        predictions = self.pipeline.process_now(batch, times)
        if name := self._model.sole_class:
            warn_once(sole_class_warning(name))
        return predictions

    def predict_one(self, row: dict[str, Any]) -> str | float | None:
        """`predict([row]).values[0]`, several times faster."""
        if not (runner := self._runner_for(row)):
            return cast("str | float | None", self.predict([row]).values[0])
        answer, _ = runner.predict(self._reader.read(row))
        return None if isnan(answer) else runner.classes[int(answer)] if runner.classes else answer

    def predict_proba_one(self, row: dict[str, Any]) -> dict[str, float]:
        """Each class's probability. Empty until the model has seen a label."""
        if runner := self._runner_for(row):
            classes, (answer, shares) = runner.classes, runner.predict(self._reader.read(row))
        else:
            answers = self.predict([row])
            classes, answer, shares = (
                self.classes,
                answers.raw[0],
                answers.probabilities[0].tolist(),
            )
        return {} if isnan(answer) else dict(zip(classes, shares, strict=True))

    def learn_one(self, row: dict[str, Any], label: object) -> None:
        """`learn([row], [label])`, several times faster.

        `quality`, `calibration` and `drift` catch up when they are asked for, so ask each time.
        """
        if runner := self._runner_for(row):
            batch = self._reader.read(row)
            read_targets([label], self._target, batch)
            if runner.learn(batch):
                self._absent_features.observe([row])
                return
        self.learn([row], [label])

    def _runner_for(self, row: dict[str, Any]) -> RowRunner | None:
        """None if a row has more to go through than the learner."""
        if not isinstance(row, dict):
            raise InputError(f"A row is a dict, not {type(row).__name__}.")
        if not self._runner:
            pipeline, schema = self._pipeline, self.schema
            staged = pipeline.has_history or pipeline.time_field or pipeline.challenger
            if not (staged or pipeline.frozen or any(schema.outputs)):
                self._runner = RowRunner(self._model)
                self._reader, self._target = DictReader(schema), schema.target
        return self._runner


class AssociationModel(PipelineWrapper):
    """Finds what goes together in the newest events, and recommends from it. Not thread-safe.

    Like a Model's, its answers depend on the order of the rows and on nothing else.

    Args:
        features: each feature's name and type. Default: one basket, named `items`.
        **options: armga's options, such as `window` and `max_rules`.
    """

    _has_target = False

    def __init__(self, features: Mapping[str, FeatureType] | None = None, **options: Any) -> None:
        schema = validated(Schema, {"features": features or {"items": "items"}}, "Model")
        super().__init__(Pipeline.new(schema, validated(ArmgaOptions, options, "Model")))

    @property
    def quality(self) -> HitRate:
        return cast("RecommenderModel", self.pipeline.model).quality

    def learn(self, rows: Rows) -> Predictions:
        """Answer each row and then learn it, in order. Bad input raises and changes nothing."""
        return self.pipeline.process(self.read(rows))
