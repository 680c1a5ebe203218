"""The message on NAME.drift: a model's quality fell, or the fall is over."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

EventKind = Literal["fell", "recovered", "settled"]


class _DriftPart(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class FeatureShift(_DriftPart):
    """A feature whose values changed by more than chance explains."""

    feature: str = Field(description="Its name.")
    distance: float = Field(description="The share of rows that changed, from 0 to 1.")
    statistic: Literal["median", "share", "missing"] = Field(
        description="What `before` and `after` are: the median, the share of rows that have "
        "`category`, or the share with no value."
    )
    category: str | None = Field(default=None, description="Set if `statistic` is `share`.")
    before: float = Field(description="The statistic before the fall.")
    after: float = Field(description="The statistic since.")


class RuleOutline(_DriftPart):
    text: str = Field(description="As a `reason` quotes it.")
    prediction: str | float = Field(
        description="The class that the rule favours most, or its weight for regression."
    )


class RareClassFall(_DriftPart):
    """The chance that a label of a rare class was thought likelier to be one than another label."""

    before: float = Field(description="This AUC before the fall. At 0.5 the model is blind.")
    now: float = Field(description="The AUC since the fall began or, at the close, of late.")


class KeyFall(_DriftPart):
    """One entity that went wrong."""

    key: str = Field(description="Its value of the feature.")
    before: float = Field(description="The event's `metric` over its own earlier labels.")
    now: float = Field(description="The same over its last few.")


class EntityFall(_DriftPart):
    """The keys of an `entity` feature whose labels the model now misses."""

    feature: str = Field(description="Its name.")
    wrong: int = Field(description="How many keys are wrong now, earlier events' included.")
    watched: int = Field(description="How many keys are watched.")
    keys: list[KeyFall] = Field(
        description="Up to 50, surest first. Empty if over a quarter of those watched are wrong."
    )


class DriftEvent(_DriftPart):
    """A fall in quality, or its end. Positions count labels, as `examples_learned` does."""

    format_version: Literal[1] = Field(
        default=1, description="Rises when a field changes its meaning."
    )
    model: str = Field(default="model", description="The config's `name`.")
    shard: int = Field(default=0, description="The shard, from 0.")
    kind: EventKind = Field(
        description="`fell` opens an episode, or deepens the open one. It closes as `recovered`, "
        "or as `settled` at a worse level, which becomes the new normal."
    )
    episode: int = Field(description="Counts from 1 in each shard.")
    examples_learned: int = Field(description="Where the event was raised.")
    began: int = Field(description="About where the fall began.")
    ended: int | None = Field(
        default=None, description="About where quality was back, or had levelled off."
    )
    metric: Literal["accuracy", "mae"] = Field(
        description="`accuracy` for classes, ordinal ones too; `mae` for regression."
    )
    before: float = Field(description="The metric before the fall.")
    worst: float = Field(description="The metric at its worst.")
    now: float = Field(description="The metric since the fall began or, at the close, of late.")
    features: list[FeatureShift] = Field(
        description="Up to five that moved, furthest first. None suggests that the labels' "
        "meaning has changed. Features that follow the clock are left out."
    )
    rare_auc: RareClassFall | None = Field(
        default=None,
        description="Set if the rare classes raised the event, and at the close of its episode. "
        "`metric`, which covers all labels, may then have hardly moved.",
    )
    entities: EntityFall | None = Field(
        default=None, description="Set if some entities raised the event. Likewise."
    )
    rules_gone: list[RuleOutline] = Field(
        default=[],
        description="At the close: up to five of the most important rules that went. "
        "A moved threshold counts as one gone and one new.",
    )
    rules_new: list[RuleOutline] = Field(
        default=[], description="At the close: the most important rules that came."
    )

    def to_json(self, model: str, shard: int) -> bytes:
        return self.model_copy(update={"model": model, "shard": shard}).model_dump_json().encode()


# Comparing features and wording rules take a millisecond, which scoring a file need not spend.
LazyEvent = Callable[[], DriftEvent]
