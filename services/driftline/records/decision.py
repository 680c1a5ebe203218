"""A config's `decision`: the actions that a class's probability leads to."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from driftline.config.base import Settings
from driftline.errors import MistakeAt
from driftline.records.categories import MAX_CATEGORY_LENGTH, Label, spelled_as_label

MAX_ACTIONS = 16

ActionName = Annotated[str, Field(min_length=1, max_length=64)]


class ActionCondition(Settings):
    """When an action is taken. Give one of the two."""

    probability: float | None = Field(
        default=None, gt=0, le=1, description="Holds from this probability of the class up."
    )
    top: float | None = Field(
        default=None,
        ge=0.0001,
        le=0.99,
        description="Holds for this share of a shard's events: those likeliest to be of the class, "
        "including any that an earlier action takes.",
    )

    @model_validator(mode="after")
    def _check_one_is_given(self) -> Self:
        if (self.probability is None) == (self.top is None):
            raise ValueError("needs either probability or top, such as {top: 0.01}")
        return self

    def hides(self, later: "ActionCondition") -> bool:
        """Whether this holds whenever `later` does."""
        if self.top and later.top:
            return self.top >= later.top
        return (self.probability or 2) <= (later.probability or 0)


class Decision(Settings):
    """What to do about each event, by the probability of one class."""

    model_config = ConfigDict(serialize_by_alias=True)

    class_: str = Field(
        alias="class", max_length=MAX_CATEGORY_LENGTH, description="The class that is acted on."
    )
    actions: dict[ActionName, ActionCondition] = Field(
        min_length=1,
        max_length=MAX_ACTIONS,
        description="Each action's name and condition. The first that holds is taken.",
    )
    otherwise: ActionName = Field(
        default="none", description="The decision when no action holds, or there is no prediction."
    )

    _spell_class = field_validator("class_", mode="before", json_schema_input_type=Label)(
        spelled_as_label
    )

    @model_validator(mode="after")
    def _check_actions_can_be_told_apart(self) -> Self:
        if self.otherwise in self.actions:
            raise MistakeAt("otherwise", "is also the name of an action")
        listed = list(self.actions.items())
        for place, (name, action) in enumerate(listed):
            if first := next((key for key, each in listed[:place] if each.hides(action)), None):
                problem = f"{name!r} can never be taken, since {first!r} holds first. Swap them"
                raise MistakeAt("actions", problem)
        return self

    def __eq__(self, other: object) -> bool:
        """The order of the actions counts, unlike that of a dict."""
        return isinstance(other, Decision) and self.model_dump_json() == other.model_dump_json()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def names(self) -> list[str]:
        """The actions in order, and then `otherwise`."""
        return [*self.actions, self.otherwise]
