"""Predictions from a rule snapshot alone."""

from pkgutil import resolve_name

import numpy as np

from driftline.errors import InputError
from driftline.learners.contract import NO_NOTES
from driftline.learners.evolution.learner import RuleLearner
from driftline.learners.registry import options_type
from driftline.model.classes import Classes
from driftline.records.batch import Batch
from driftline.records.predictions import Predictions
from driftline.records.snapshot import Snapshot


class Scorer:
    """Answers as the model did at the moment of its snapshot, and learns nothing."""

    def __init__(self, snapshot: Snapshot) -> None:
        implementation = resolve_name(options_type(snapshot.learner).implementation)
        if not issubclass(implementation, RuleLearner):
            raise InputError(
                f"A snapshot of {snapshot.learner} only summarises the cases that it answers from, "
                "so it cannot give predictions. Save the whole model, and load it in Python."
            )
        if snapshot.rules_omitted:
            raise InputError(
                f"The snapshot lacks {snapshot.rules_omitted} rules that did not fit in a Kafka "
                "message, so it cannot give the model's predictions. Lower max_rules."
            )
        self._examples_learned = snapshot.examples_learned
        self._classes = Classes(snapshot.target, snapshot.classes)
        expanded = {"features": snapshot.to_schema().expanded().features}
        self._learner = implementation.from_snapshot(snapshot.model_copy(update=expanded))

    def predict(self, batch: Batch) -> Predictions:
        rows, classes = len(batch), self._classes
        answers = self._learner.process(
            batch.values, np.full(rows, np.nan), classes.ranking, {}, NO_NOTES
        )
        return Predictions(
            classes.names,
            answers.probabilities,
            answers.predictions,
            np.full(rows, len(classes.names)),
            np.full(rows, self._examples_learned),
            answers.reasons,
        )
