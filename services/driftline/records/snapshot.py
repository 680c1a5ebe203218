"""The message on NAME.rules: a rule set complete enough to predict from."""

from typing import Annotated, Literal, Self

import msgspec
from pydantic import BaseModel, ConfigDict, Field, model_validator

from driftline.errors import InputError
from driftline.records.schema import MAX_CLASSES, FeatureType, Schema, Target
from driftline.records.settings import validated

_TESTS = {"numeric": (">", "<=", "is missing"), "nominal": ("in", "is missing")}


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Comparison(_Part):
    """False when the feature is missing."""

    feature: str
    op: Literal[">", "<="]
    value: float


class Membership(_Part):
    """False when the feature is missing."""

    feature: str
    op: Literal["in"]
    values: list[str] = Field(min_length=1)


class Absence(_Part):
    feature: str
    op: Literal["is missing"]


Condition = Annotated[Comparison | Membership | Absence, Field(discriminator="op")]


class Rule(_Part):
    text: str = Field(description="The conditions joined by ` and `, as a `reason` quotes them.")
    conditions: list[Condition] = Field(min_length=1)
    weights: list[float] = Field(
        description="Added to the scores when every condition holds: one per class, in the order "
        "of `classes`, or one for regression."
    )
    prediction: str | float = Field(
        description="The class that the rule favours most, or its weight for regression."
    )
    support: float = Field(description="Share of the window that the rule covers, by weight.")
    confidence: float | None = Field(
        description="Share of those examples that have the favoured class. Null for regression."
    )
    importance: float = Field(description="The rule's share of the loss that all rules save.")


class Snapshot(_Part):
    """Scores are `default_weights` plus the weights of every rule that holds.

    Their softmax gives the probabilities; for regression the one score is the prediction.
    """

    format_version: Literal[1] = 1
    model: str
    shard: int
    examples_learned: int
    learner: str
    features: dict[str, FeatureType]
    target: Target
    classes: list[str] = Field(
        max_length=MAX_CLASSES, description="The classes known so far. Empty for regression."
    )
    default_weights: list[float]
    rules: list[Rule] = Field(description="Most important first.")
    rules_omitted: int = Field(
        default=0, description="Least important rules left out to fit Kafka's size limit."
    )

    @model_validator(mode="after")
    def _check_parts_agree(self) -> Self:
        regression = self.target.task == "regression"
        outputs = 1 if regression else len(self.classes)
        if self.examples_learned and regression == bool(self.classes):
            raise ValueError("classes must be empty for regression, and only then")
        if fault := next(filter(None, map(self.target.label_fault, self.classes)), None):
            raise ValueError(fault)
        for weights in (self.default_weights, *(rule.weights for rule in self.rules)):
            if len(weights) != outputs:
                raise ValueError(f"a rule has {len(weights)} weights where {outputs} belong")
        for condition in (each for rule in self.rules for each in rule.conditions):
            kind = self.features.get(condition.feature, "unknown")
            if condition.op not in _TESTS.get(kind, ()):
                raise ValueError(f"{condition.op!r} cannot test {kind} {condition.feature!r}")
        return self

    def to_schema(self) -> Schema:
        return validated(Schema, {"features": self.features, "target": self.target}, "Snapshot")

    def to_json(self, max_bytes: int | None = None) -> bytes:
        """The message, with as many rules as fit in `max_bytes`."""
        message = self.model_dump_json().encode()
        if max_bytes is None or len(message) <= max_bytes or not self.rules:
            return message
        kept = len(self.rules) * max_bytes // len(message)
        omitted = self.rules_omitted + len(self.rules) - kept
        shorter = self.model_copy(update={"rules": self.rules[:kept], "rules_omitted": omitted})
        return shorter.to_json(max_bytes)


def parse_snapshot(message: bytes, where: str = "The newest message of rules") -> Snapshot:
    try:
        document = msgspec.json.decode(message)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not one JSON snapshot: {error}.") from None
    return validated(Snapshot, document, f"{where} is not a rule snapshot", InputError)
