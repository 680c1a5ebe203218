"""A model with its history, in either of a Pipeline's two roles."""

from typing import Any, NamedTuple, Self

from driftline.history.features import learner_schema
from driftline.kernels.types import State
from driftline.learners.options import ArmgaOptions
from driftline.model.base import OnlineModel, Saved
from driftline.model.recommender import RecommenderModel
from driftline.model.supervised import SupervisedModel
from driftline.pipeline.features import HistoryStage
from driftline.pipeline.spec import ModelSpec
from driftline.records.schema import Schema


class Slot(NamedTuple):
    """A model with the schema of its input, and the history that lies between the two."""

    schema: Schema
    model: OnlineModel
    history: HistoryStage | None

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec.of(self.schema, self.model.options)

    def state(self, with_tables: bool) -> tuple[dict[str, Any], dict[str, State]]:
        own, parts = self.model.state()
        schema = self.schema.model_dump(mode="json", include=set(Schema.model_fields))
        settings = {"schema": schema, "options": self.model.options.model_dump(mode="json"), **own}
        if self.history:
            parts["history"] = self.history.state(with_tables)
        return settings, parts

    @classmethod
    def from_saved(cls, saved: Saved, other: "Slot | None" = None) -> Self:
        """Rebuild a slot. It shares the history of an `other` with the same inputs."""
        schema = Schema.model_validate(saved.settings["schema"])
        if isinstance(saved.options, ArmgaOptions):
            return cls(schema, RecommenderModel.from_saved(schema, saved), None)
        model = SupervisedModel.from_saved(learner_schema(schema), saved)
        slot = cls(schema.with_target(), model, None)
        if other and other.spec.inputs == slot.spec.inputs:
            return slot._replace(history=other.history)
        if schema.history_options:
            history = HistoryStage(schema.with_target(), model.schema)
            history.restore(saved.parts["history"])
            return slot._replace(history=history)
        return slot
