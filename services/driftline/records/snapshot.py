"""The message on NAME.rules: what a model has learned, for people and for `driftline score`."""

from collections.abc import Sequence
from typing import Literal, Self, TypedDict, TypeVar

import msgspec
from pydantic import Field, model_validator

from driftline.config.base import validated
from driftline.errors import InputError
from driftline.records.associations import AssociationRule, Mining
from driftline.records.conditions import Condition, SnapshotPart
from driftline.records.schema import (
    MAX_CLASSES,
    FeatureType,
    Schema,
    SupervisedSchema,
    Target,
    all_columns,
)

AnyRule = TypeVar("AnyRule", bound=SnapshotPart)


class Rule(SnapshotPart):
    text: str = Field(description="As a `reason` quotes it.")
    conditions: list[Condition] = Field(min_length=1, description="All must hold.")
    weights: list[float] = Field(
        description="Added to the scores when every condition holds: one per class, in the order "
        "of `classes`, or one for regression."
    )
    prediction: str | float = Field(
        description="The class that the rule favours most, or its weight for regression."
    )
    support: float = Field(description="Share of the window that the rule covers, by weight.")
    confidence: float | None = Field(
        description="Share of those examples that have the favoured class, which can be low for a "
        "rule that corrects others. Null for regression."
    )
    importance: float = Field(
        description="The rule's share of the loss that all rules save. Near zero, it often fits "
        "noise and soon leaves."
    )


class TypicalCase(SnapshotPart):
    """The middle of a group of like cases."""

    text: str = Field(description="Its values of the features that weigh most.")
    values: dict[str, float | str | None] = Field(description="The same, by feature.")
    prediction: str | float = Field(description="Their class, or their median label.")
    support: float = Field(description="Share of the cases that it stands for.")


Finding = Rule | TypicalCase | AssociationRule


class CaseBase(SnapshotPart):
    """What IBLStreams holds. The cases themselves are in its checkpoint only."""

    cases: int = Field(description="How many it holds.")
    k: int = Field(description="How many neighbours vote.")
    sigma: float | None = Field(description="The kernel's width, if the weighting has one.")
    feature_weights: dict[str, float] = Field(
        description="Each feature's share of the distance, heaviest first; at most 32."
    )


class Member(SnapshotPart):
    """One learner of an ensemble."""

    learner: str = Field(description="Its `kind`.")
    weight: float = Field(description="Its share of the ensemble's answers.")
    accuracy: float | None = Field(description="Over about the last 1,000 labels.")
    mae: float | None = Field(description="The same, for regression.")
    rules: Sequence[Finding] = Field(description="Its five most important.")
    case_base: CaseBase | None = Field(description="Only iblstreams has it.")


class Description(TypedDict, total=False):
    """The fields of a Snapshot that a learner fills."""

    default_weights: list[float]
    label_range: list[float] | None
    rules: Sequence[Finding]
    mining: Mining
    case_base: CaseBase
    members: list[Member]


class Snapshot(SnapshotPart):
    """What a model has learned.

    A rule set's scores are `default_weights` plus the weights of each rule that holds.

    Their softmax gives the probabilities; for regression the one score is the prediction, once it
    is clipped to `label_range`.
    """

    format_version: Literal[1] = Field(
        default=1, description="Rises when a field changes its meaning."
    )
    model: str = Field(description="The config's `name`.")
    shard: int = Field(description="The shard, which is also the message's key.")
    examples_learned: int = Field(description="Labels learned so far; for armga, events.")
    learner: str = Field(description="Its `kind`.")
    features: dict[str, FeatureType] = Field(description="As in the config.")
    target: Target | None = Field(description="Null for association rules.")
    classes: list[str] = Field(
        max_length=MAX_CLASSES, description="The classes known so far. Empty for regression."
    )
    default_weights: list[float] = Field(default=[], description="Only a rule learner has them.")
    label_range: list[float] | None = Field(
        default=None,
        min_length=2,
        max_length=2,
        description="A regression rule set's lowest and highest label. No prediction lies outside.",
    )
    rules: Sequence[Finding] = Field(description="Most important first.")
    mining: Mining | None = Field(default=None, description="Only armga has it.")
    case_base: CaseBase | None = Field(default=None, description="Only iblstreams has it.")
    members: list[Member] = Field(
        default=[], description="An ensemble's. Its `rules` are the heavier rule learner's."
    )
    rules_omitted: int = Field(
        default=0, description="Least important rules left out to fit Kafka's size limit."
    )

    @model_validator(mode="after")
    def _check_associations(self) -> Self:
        rules = self.rules_of(AssociationRule)
        mined = self.mining is not None
        if mined == bool(self.target) or len(rules) != mined * len(self.rules):
            raise ValueError("association rules go with mining, and all others with a target")
        columns = all_columns(self.features)
        for item in (item for rule in rules for item in rule.items):
            kind = columns.get(item.feature)
            if kind is None or (kind == "numeric") != (item.value is None):
                raise ValueError(f"a rule cannot test {kind or 'unknown'} {item.feature!r} so")
        return self

    @model_validator(mode="after")
    def _check_parts_agree(self) -> Self:
        if self.target is None:
            return self
        regression = self.target.task == "regression"
        outputs = 1 if regression else len(self.classes)
        if self.examples_learned and regression == bool(self.classes):
            raise ValueError("classes must be empty for regression, and only then")
        self.target.check_known(self.classes)
        rules = self.rules_of(Rule)
        if self.case_base is None and len(rules) < len(self.rules):
            raise ValueError("a typical case needs a case_base")
        defaults = [] if self.case_base or self.members else [self.default_weights]
        for weights in (*defaults, *(rule.weights for rule in rules)):
            if len(weights) != outputs:
                raise ValueError(f"a rule has {len(weights)} weights where {outputs} belong")
        columns = all_columns(self.features)
        for name, needed in (
            use for rule in rules for each in rule.conditions for use in each.uses()
        ):
            if name not in columns or needed not in (None, columns[name]):
                raise ValueError(f"a rule cannot test {columns.get(name, 'unknown')} {name!r} so")
        return self

    def rules_of(self, kind: type[AnyRule]) -> list[AnyRule]:
        return [rule for rule in self.rules if isinstance(rule, kind)]

    def to_schema(self) -> SupervisedSchema:
        return self.to_fields().with_target()

    def to_fields(self) -> Schema:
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
