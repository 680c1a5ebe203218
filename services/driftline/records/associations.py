"""Association rules in a snapshot."""

from typing import Self

from pydantic import Field, model_validator

from driftline.records.conditions import Category, SnapshotPart


class Item(SnapshotPart):
    """An entry of a basket, a category, or an interval of a numeric feature."""

    feature: str = Field(description="The feature that it comes from.")
    value: Category | None = Field(default=None, description="Null for an interval.")
    above: float | None = Field(default=None, description="Null if the interval has no lower end.")
    up_to: float | None = Field(default=None, description="Included. Null if it has no upper end.")


class AssociationRule(SnapshotPart):
    """A rule with its statistics, which are exact over the window at the snapshot."""

    text: str = Field(description="As a `reason` quotes it.")
    antecedent: list[str] = Field(min_length=1, description="The items on the left side.")
    consequent: list[str] = Field(
        min_length=1, max_length=1, description="The one item on the right side."
    )
    items: list[Item] = Field(description="What those are: the antecedent's, then the consequent.")
    count: int = Field(description="Events that hold both sides.")
    support: float = Field(description="Their share of the window.")
    confidence: float = Field(description="Their share of the events that hold the antecedent.")
    lift: float = Field(description="Confidence over the consequent's own support.")
    relative_confidence: float = Field(
        description="How far confidence goes from the consequent's own support (0) to 1."
    )

    @model_validator(mode="after")
    def _check_items(self) -> Self:
        if len(self.items) != len(self.antecedent) + 1:
            raise ValueError("items must describe the antecedent and the consequent")
        return self


class Mining(SnapshotPart):
    """What association rules were counted over, and how they are used."""

    events: int = Field(description="How many the window holds.")
    frequent_items: int = Field(description="Items that reach `min_count` there.")
    max_recommendations: int = Field(
        ge=1, le=100, description="The learner's option, for `driftline score`."
    )
