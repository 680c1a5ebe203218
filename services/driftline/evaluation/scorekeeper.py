"""Scores for rows that a model answers without ever seeing their labels."""

import numpy as np

from driftline.evaluation.running import too_many_classes
from driftline.kernels.types import Floats
from driftline.model.classes import Classes
from driftline.model.metrics.calibration import probabilities_of
from driftline.model.metrics.tracker import MetricTracker
from driftline.records.batch import Batch
from driftline.records.categories import category_code
from driftline.records.predictions import Predictions, renumber
from driftline.records.schema import SupervisedSchema


class Scorekeeper:
    """Scores held-out rows. It numbers classes itself, since the model may not know them all."""

    def __init__(self, schema: SupervisedSchema) -> None:
        self._schema = schema
        acted_on = schema.decision.class_ if schema.decision else None
        self._classes = Classes(schema.target, list(schema.target.classes or ()), acted_on)
        self.quality = MetricTracker(schema, self._classes)

    @property
    def classes(self) -> list[str]:
        return self._classes.names

    def record(self, batch: Batch, predictions: Predictions) -> Floats:
        """Score a batch. Returns each row's loss: 0 or 1, or for regression the absolute error."""
        labels, answers = batch.targets, predictions.raw
        regression = self._schema.target.task == "regression"
        if not regression:
            names = dict(batch.names)
            codes = [category_code(name, names) for name in predictions.classes]
            answers = renumber(answers, np.array(codes))
            indexes, dropped = self._classes.number(np.append(labels, answers), names)
            if dropped:
                raise too_many_classes(self._schema)
            labels, answers = np.split(indexes, 2)
        self.quality.record(labels, answers)
        if self.quality.coverage and predictions.intervals is not None:
            self.quality.coverage.record(labels, *predictions.intervals.T.copy())
        if regression:
            errors: Floats = np.abs(labels - answers)
            return errors
        shares = np.zeros((len(labels), len(self.classes)))
        for name, column in zip(predictions.classes, predictions.probabilities.T, strict=True):
            if (index := self._classes.index_of(name)) is not None:
                shares[:, index] += column
        decided, known = None, predictions.classes_known
        if predictions.actions is not None:
            own = probabilities_of(self.quality.ranking.class_index, shares)
            decided = np.array([own, predictions.actions])
        self.quality.record_probabilities(labels, answers, shares, known, decided=decided)
        return np.where(labels != answers, 1.0, 0.0)
