"""Predictions from a rule snapshot alone."""

from pkgutil import resolve_name

import numpy as np

from driftline.errors import InputError
from driftline.learners.armga.answers import recommendations
from driftline.learners.armga.formatter import read_rules
from driftline.learners.contract import NO_NOTES
from driftline.learners.evolution.learner import RuleLearner
from driftline.learners.registry import options_type
from driftline.model.classes import Classes
from driftline.records.associations import AssociationRule
from driftline.records.batch import Batch
from driftline.records.predictions import Predictions
from driftline.records.snapshot import Snapshot


def scorer_for(snapshot: Snapshot) -> "RuleScorer | AssociationScorer":
    """A scorer that answers by the snapshot's rules, and learns nothing."""
    if snapshot.rules_omitted:
        raise InputError(
            f"The snapshot lacks {snapshot.rules_omitted} rules that did not fit in a Kafka "
            "message, so it cannot give the model's predictions. Lower max_rules."
        )
    if snapshot.mining:
        return AssociationScorer(snapshot, snapshot.mining.max_recommendations)
    return RuleScorer(snapshot)


class AssociationScorer:
    """Recommends by a snapshot's association rules."""

    def __init__(self, snapshot: Snapshot, most: int) -> None:
        rules = snapshot.rules_of(AssociationRule)
        self._book, self._formatter = read_rules(snapshot.to_fields().expanded(), rules)
        self._most, self._examples_learned = most, snapshot.examples_learned

    def predict(self, batch: Batch) -> Predictions:
        stretch = self._formatter, self._book.recommend(batch, self._most)[0]
        return recommendations([stretch], np.full(len(batch), self._examples_learned))


class RuleScorer:
    """Predicts by a snapshot's weighted rules."""

    def __init__(self, snapshot: Snapshot) -> None:
        implementation = resolve_name(options_type(snapshot.learner).implementation)
        if not issubclass(implementation, RuleLearner):
            raise InputError(
                f"A snapshot of {snapshot.learner} only summarises the cases that it answers from, "
                "so it cannot give predictions. Save the whole model, and load it in Python."
            )
        schema = snapshot.to_schema().expanded()
        self._examples_learned = snapshot.examples_learned
        self._classes = Classes(schema.target, snapshot.classes)
        expanded = snapshot.model_copy(update={"features": schema.features})
        self._learner = implementation.from_snapshot(expanded)

    def predict(self, batch: Batch) -> Predictions:
        rows, classes = len(batch), self._classes
        values, unknown = np.ascontiguousarray(batch.values), np.full(rows, np.nan)
        answers = self._learner.process(values, unknown, classes.ranking, {}, NO_NOTES)
        return Predictions(
            classes.names,
            answers.probabilities,
            answers.predictions,
            np.full(rows, len(classes.names)),
            np.full(rows, self._examples_learned),
            answers.reasons,
        )
