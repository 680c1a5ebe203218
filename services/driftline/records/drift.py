"""The message on NAME.drift: a model's quality fell, or the fall is over."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

EventKind = Literal["fell", "recovered", "settled"]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class FeatureShift(_Part):
    """A feature whose values changed by more than chance explains."""

    feature: str
    distance: float = Field(description="The share of rows that changed, from 0 to 1.")
    statistic: Literal["median", "share", "missing"] = Field(
        description="What `before` and `after` are: the median, the share of rows that have "
        "`category`, or the share with no value."
    )
    category: str | None = None
    before: float
    after: float


class RuleOutline(_Part):
    text: str
    prediction: str | float = Field(
        description="The class that the rule favours most, or its weight for regression."
    )


class DriftEvent(_Part):
    """Positions count labels, as `examples_learned` does in a prediction."""

    format_version: Literal[1] = 1
    model: str = "model"
    shard: int = 0
    kind: EventKind = Field(
        description="`fell` opens an episode, or deepens the open one. It closes as `recovered`, "
        "or as `settled` at a worse level."
    )
    episode: int = Field(description="Counts from 1 in each shard.")
    examples_learned: int = Field(description="Where the event was raised.")
    began: int = Field(description="About where the fall began.")
    ended: int | None = Field(default=None, description="About where quality was back.")
    metric: Literal["accuracy", "mae"]
    before: float = Field(description="The metric before the fall.")
    worst: float = Field(description="The metric at its worst.")
    now: float = Field(description="The metric since the fall began or, at the close, of late.")
    features: list[FeatureShift] = Field(
        description="The features that moved most. If none did, the labels' meaning has changed."
    )
    rules_gone: list[RuleOutline] = Field(
        default=[], description="At the close: the most important rules that were dropped."
    )
    rules_new: list[RuleOutline] = Field(
        default=[], description="At the close: the most important rules that came."
    )

    def to_json(self, model: str, shard: int) -> bytes:
        return self.model_copy(update={"model": model, "shard": shard}).model_dump_json().encode()


# Comparing features and wording rules take a millisecond, which scoring a file need not spend.
LazyEvent = Callable[[], DriftEvent]
