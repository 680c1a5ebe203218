"""The model that has no target: association rules, and recommendations from them."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from driftline.errors import InputError
from driftline.learners.armga.answers import recommendations
from driftline.learners.armga.learner import Armga
from driftline.learners.contract import State
from driftline.learners.options import ArmgaOptions
from driftline.model.base import Saved, StreamModel
from driftline.model.hit_rate import HitRate
from driftline.model.inputs import Rows
from driftline.records.batch import Batch
from driftline.records.predictions import Recommendations
from driftline.records.schema import FeatureType, Fields
from driftline.records.settings import validated
from driftline.records.snapshot import Description


class AssociationModel(StreamModel):
    """Finds what goes together in the newest events, and recommends from it. Not thread-safe.

    Like a Model's, its answers depend on the order of the rows and on nothing else.

    Args:
        features: each feature's name and type. Default: one basket, named `items`.
        **options: armga's options, such as `window` and `max_rules`.
    """

    def __init__(self, features: Mapping[str, FeatureType] | None = None, **options: Any) -> None:
        schema = validated(Fields, {"features": features or {"items": "items"}}, "Model")
        self._start(schema, validated(ArmgaOptions, options, "Model"))

    @classmethod
    def from_schema(cls, schema: Fields, options: ArmgaOptions) -> Self:
        model = cls.__new__(cls)
        model._start(schema, options)
        return model

    def _start(self, schema: Fields, options: ArmgaOptions) -> None:
        options.check_fit(schema.expanded())
        self.schema, self.options = schema, options
        self._learner = Armga(schema.expanded(), options)
        self.quality, self.examples_learned = HitRate(), 0

    @property
    def rule_count(self) -> int:
        return self._learner.rule_count

    def predict(self, rows: Rows) -> Recommendations:
        """Answer without learning.

        `rows` is a list of dicts, a polars frame, a 2-D array whose columns are in the order of
        `features` or, where the one feature is a basket, a list of baskets.
        """
        return self._answer(self.read(rows), learn=False, score=False)

    def learn(self, rows: Rows) -> Recommendations:
        """Answer each row and then learn it, in order. Bad input raises and changes nothing."""
        return self.process(self.read(rows))

    def process(self, batch: Batch) -> Recommendations:
        return self._answer(batch, learn=not self.frozen, score=True)

    def _answer(self, batch: Batch, learn: bool, score: bool) -> Recommendations:
        learned = self.examples_learned + learn * np.arange(len(batch))
        stretches, outcomes = self._learner.process(batch, self.quality.events, learn)
        self.examples_learned = self._learner.learned
        if score:
            self.quality.record(outcomes)
        return recommendations(stretches, learned)

    def _describe(self) -> tuple[list[str], Description]:
        return [], self._learner.describe()

    def _state(self) -> tuple[dict[str, Any], dict[str, State]]:
        return {}, {"learner": self._learner.state(), "quality": self.quality.state()}

    @classmethod
    def from_saved(cls, saved: Saved) -> Self:
        if not isinstance(saved.options, ArmgaOptions):
            raise InputError(f"This model learns with {saved.options.kind}. Load it as a Model.")
        model = cls.from_schema(Fields.model_validate(saved.settings["schema"]), saved.options)
        model._learner.restore(saved.parts["learner"])
        model.quality.restore(saved.parts["quality"])
        model.examples_learned = model._learner.learned
        return model
