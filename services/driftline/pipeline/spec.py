"""The part of a config that decides what a Pipeline answers. Importing this loads no kernel."""

import json
from collections.abc import Mapping
from hashlib import blake2b
from typing import Self

from pydantic import ValidationError

from driftline.config.base import Settings
from driftline.errors import ConfigError, InputError
from driftline.history.features import learner_schema
from driftline.learners.registry import LearnerOptions
from driftline.pipeline.join.options import LabelOptions
from driftline.records.schema import FeatureType, OutputOptions, Schema

# Only a nominal feature's text is kept, so a field that serves as both is read as that.
_READ_ALIKE = {"entity", "nominal"}


class ModelSpec(Settings):
    """What one model reads, and how it learns."""

    inputs: Schema
    learner: LearnerOptions

    @classmethod
    def of(cls, schema: Schema, learner: LearnerOptions) -> Self:
        """In one spelling, so that two specs with the same meaning are equal."""
        inputs = Schema.model_construct(
            features=schema.features,
            target=schema.target,
            history=schema.history_options,
            decision=schema.decision,
            explain=schema.explain,
        )
        return cls.model_construct(inputs=inputs, learner=learner)


class PipelineSpec(Settings):
    """A model, its challenger, and how their events wait for labels."""

    model: ModelSpec
    challenger: ModelSpec | None = None
    labels: LabelOptions | None = None

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        try:
            return cls.model_validate_json(data)
        except ValidationError:
            raise InputError("This release cannot read the settings in the log.") from None

    @property
    def input_schema(self) -> Schema:
        """The fields that either model reads."""
        own = self.model.inputs
        return with_features_of(own, self.challenger.inputs.features) if self.challenger else own

    def with_outputs(self, outputs: OutputOptions) -> Self:
        """The same, with these outputs for both models."""
        models = {
            role: ModelSpec.of(each.inputs.with_outputs(*outputs), each.learner)
            for role, each in (("model", self.model), ("challenger", self.challenger))
            if each
        }
        return self.model_copy(update=models)

    def check_challenger(self) -> None:
        """Refuse a challenger that cannot run beside the model."""
        if rival := self.challenger:
            rival.learner.check_fit(learner_schema(rival.inputs).expanded())
            own = self.model.inputs.features
            for name, kind in rival.inputs.features.items():
                if own.get(name, kind) != kind and {own[name], kind} != _READ_ALIKE:
                    raise ConfigError(f"{name!r} is {kind}, but {own[name]} for the model")
            with_features_of(self.model.inputs, rival.inputs.features)

    @property
    def digest(self) -> str:
        text = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        if decision := self.model.inputs.decision:
            text += json.dumps(decision.names)  # their order counts
        return blake2b(text.encode(), digest_size=8).hexdigest()


def with_features_of(schema: Schema, other: Mapping[str, FeatureType]) -> Schema:
    """A schema to decode events for two readers. Where their types clash, `schema` has its way."""
    features = {**other, **schema.features}
    features |= {n: "nominal" for n in other if {other[n], features[n]} == _READ_ALIKE}
    return Schema(features=features, target=schema.target)
