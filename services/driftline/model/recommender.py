"""The model that has no target: association rules, and recommendations from them."""

from typing import Any, Self

import numpy as np

from driftline.kernels.types import State
from driftline.learners.armga.answers import recommendations
from driftline.learners.armga.learner import Armga
from driftline.learners.options import ArmgaOptions
from driftline.model.base import OnlineModel, OnRenumbering, Saved, ServedAnswers
from driftline.model.metrics.hit_rate import HitRate
from driftline.model.metrics.values import ModelStatus
from driftline.records.batch import Batch
from driftline.records.predictions import Recommendations
from driftline.records.schema import Schema
from driftline.records.snapshot import Description


class RecommenderModel(OnlineModel):
    """ARMGA, with the hit rate of its recommendations."""

    quality: HitRate

    def __init__(self, schema: Schema, options: ArmgaOptions) -> None:
        options.check_fit(schema.expanded())
        self.schema, self.options, self.quality = schema, options, HitRate()
        self._learner = Armga(schema.expanded(), options)

    @property
    def examples_learned(self) -> int:
        return self._learner.learned

    @property
    def rule_count(self) -> int:
        return self._learner.rule_count

    @property
    def classes(self) -> list[str]:
        return []

    def predict(self, batch: Batch) -> Recommendations:
        learned = np.full(len(batch), self.examples_learned)
        return recommendations([self._learner.predict(batch)], learned)

    def process(
        self,
        batch: Batch,
        learn: bool,
        late: ServedAnswers | None,
        on_renumbering: OnRenumbering | None = None,
    ) -> Recommendations:
        learned = self.examples_learned + learn * np.arange(len(batch))
        stretches, outcomes = self._learner.process(batch, self.quality.events, learn)
        self.quality.record(outcomes)
        return recommendations(stretches, learned)

    def status(self) -> ModelStatus:
        return ModelStatus(self.examples_learned, self.rule_count, self.quality.recent())

    def describe(self) -> Description:
        return self._learner.describe()

    def state(self) -> tuple[dict[str, Any], dict[str, State]]:
        return {}, {"learner": self._learner.state(), "quality": self.quality.state()}

    @classmethod
    def from_saved(cls, schema: Schema, saved: Saved) -> Self:
        assert isinstance(saved.options, ArmgaOptions)
        model = cls(schema, saved.options)
        model._learner.restore(saved.parts["learner"])
        model.quality.restore(saved.parts["quality"])
        return model
