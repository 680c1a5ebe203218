"""Which fields a model reads, and which one it predicts."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from driftline.config.base import Settings, validated
from driftline.config.history import HistoryOptions
from driftline.errors import ConfigError, MistakeAt, printable, suggestion
from driftline.records.decision import Decision
from driftline.records.target import MAX_CLASSES as MAX_CLASSES
from driftline.records.target import Target as Target
from driftline.records.target import Task as Task

MAX_FEATURES = 4096

FeatureType = Literal["numeric", "nominal", "boolean", "timestamp", "items", "entity"]
Explain = Annotated[int, Field(ge=0, le=1000)] | Literal["all"]


def columns_of(name: str, kind: FeatureType) -> dict[str, FeatureType]:
    """What a learner sees of one feature."""
    if kind == "timestamp":
        return {f"{name}.hour": "numeric", f"{name}.weekday": "nominal"}
    return {name: "nominal" if kind in ("boolean", "entity") else kind}


def all_columns(features: Mapping[str, FeatureType]) -> dict[str, FeatureType]:
    return dict(column for feature in features.items() for column in columns_of(*feature).items())


@lru_cache(maxsize=64)
def _sorted_columns(features: tuple[tuple[str, FeatureType], ...]) -> tuple[str, ...]:
    return tuple(sorted(all_columns(dict(features))))


class OutputOptions(NamedTuple):
    """What predictions hold beside the learner's answer. A model can go on under others."""

    decision: Decision | None = None
    interval: float | None = None
    explain: Explain = 0

    def share_state_with(self, other: "OutputOptions") -> bool:
        """Whether they differ at most in `explain`, which keeps no state."""
        return (self.decision, self.interval) == (other.decision, other.interval)


class Schema(Settings):
    """Features, with a target or without one."""

    features: dict[str, FeatureType] = Field(
        min_length=1,
        max_length=MAX_FEATURES,
        description="Each feature's name and type. Dots reach into nested objects.",
    )
    target: Target | None = Field(default=None, description="Every learner but armga needs one.")
    history: HistoryOptions | None = Field(
        default=None,
        description="What is remembered of the past. An `entity` feature turns it on with the "
        "defaults, and without one this block does.",
    )
    decision: Decision | None = Field(default=None, exclude_if=lambda decision: decision is None)
    explain: Explain = Field(
        default=0,
        exclude_if=lambda count: count == 0,
        description="How many `contributions` each prediction has.",
    )

    @field_validator("explain", mode="before")
    @classmethod
    def _check_explain_is_no_switch(cls, count: object) -> object:
        if count is True:
            raise ValueError("must be a number of contributions, or all")
        return count

    @model_validator(mode="after")
    def _check_explain_has_a_target(self) -> Self:
        if self.explain and not self.target:
            raise MistakeAt("explain", "needs a target, and armga has none")
        return self

    @model_validator(mode="after")
    def _check_decision_names_a_class(self) -> Self:
        if not self.decision:
            return self
        if not self.target or self.task == "regression":
            raise ValueError("decision needs a target that has classes")
        if self.target.label_fault(self.decision.class_):
            raise ValueError(self.unknown_class(self.target.classes or ()))
        return self

    def unknown_class(self, classes: Sequence[str]) -> str:
        """The complaint that the decision's class is none of `classes`."""
        assert self.decision, "only a decision names a class"
        name, known = self.decision.class_, list(map(printable, classes))
        hint = suggestion(name, known) if known else "An ordinal class is a number."
        return f"decision.class: {name!r} is no class of the target. {hint}"

    @model_validator(mode="after")
    def _check_target_is_no_feature(self) -> Self:
        if self.target and self.target.name in self.features:
            raise ValueError(f"the target {self.target.name!r} cannot also be a feature")
        return self

    @model_validator(mode="after")
    def _check_timestamps_have_room(self) -> Self:
        for name in (name for name, kind in self.features.items() if kind == "timestamp"):
            for column in columns_of(name, "timestamp").keys() & self.features.keys():
                raise ValueError(f"the timestamp {name!r} already gives the feature {column!r}")
        if (count := len(self.feature_names)) > MAX_FEATURES:
            raise ValueError(
                f"there are {count:,} features, with two for each timestamp; the limit is "
                f"{MAX_FEATURES:,}"
            )
        return self

    @model_validator(mode="after")
    def _check_baskets(self) -> Self:
        baskets = [name for name, kind in self.features.items() if kind == "items"]
        if baskets and self.target:
            raise ValueError(
                f"{baskets[0]!r} is of type items, which only armga reads, and that has no target"
            )
        if len(baskets) > 1:
            raise ValueError(f"one feature may be of type items, not {baskets[1]!r} as well")
        return self

    @model_validator(mode="after")
    def _check_history_has_a_target(self) -> Self:
        if self.history_options and not self.target:
            raise ValueError("entity features and history need a target, and armga has none")
        return self

    @property
    def history_options(self) -> HistoryOptions | None:
        """The options of the history stage, or None if there is to be none."""
        return self.history or (HistoryOptions() if "entity" in self.features.values() else None)

    @property
    def basket_feature(self) -> str | None:
        return next((name for name, kind in self.features.items() if kind == "items"), None)

    @property
    def task(self) -> Task | Literal["association"]:
        return self.target.task if self.target else "association"

    def with_target(self) -> "SupervisedSchema":
        if self.target is None:
            raise ConfigError("target is missing: every learner but armga needs one.")
        return SupervisedSchema.model_construct(
            **{key: getattr(self, key) for key in Schema.model_fields}
        )

    def with_outputs(
        self, decision: object, interval: float | None, explain: Explain
    ) -> "SupervisedSchema":
        """The same features and target, with these Outputs."""
        target = dict(self.with_target().target) | {"interval": interval}
        given = {"features": self.features, "target": target, "history": self.history}
        return validated(
            SupervisedSchema, given | {"decision": decision, "explain": explain}, "Model"
        )

    @property
    def outputs(self) -> OutputOptions:
        return OutputOptions(
            self.decision, self.target.interval if self.target else None, self.explain
        )

    def expanded(self) -> Self:
        """The schema as learners see it: a feature for each of a Batch's columns."""
        return self.model_copy(update={"features": all_columns(self.features)})

    @property
    def feature_names(self) -> list[str]:
        """Column order in a Batch. Sorted, so that reordering a config changes nothing."""
        return list(_sorted_columns(tuple(self.features.items())))

    @property
    def field_names(self) -> tuple[str, ...]:
        """The fields of a record that are read: the features as declared, and any target."""
        return (*self.features, self.target.name) if self.target else tuple(self.features)

    def places_in(self, source: "Schema") -> list[int]:
        """Where a Batch of `source` has each of this one's columns, or -1 if not with its type."""
        own, given = all_columns(self.features), all_columns(source.features)
        places = {
            name: place
            for place, name in enumerate(source.feature_names)
            # An entity's text is not kept, and a category needs its own.
            if given[name] == own.get(name)
            and (source.features.get(name) != "entity" or self.features.get(name) == "entity")
        }
        return [places.get(name, -1) for name in self.feature_names]

    @property
    def fingerprint(self) -> str:
        """A hash that two schemas share when a Batch of one is a Batch of the other."""
        target = (self.target.name, self.target.task) if self.target else ()
        layout = (sorted(self.features.items()), *target)
        return blake2b(ascii(layout).encode(), digest_size=8).hexdigest()

    def difference_from(self, stored: "Schema") -> str | None:
        """The first setting that keeps a model learned under `stored` from continuing."""
        for name in sorted(self.features.keys() | stored.features.keys()):
            was, now = stored.features.get(name, "absent"), self.features.get(name, "absent")
            if was != now:
                return f"features.{name} was {was} and is now {now}"
        if stored.target and (difference := stored.target.change_to(self.target)):
            return difference
        was_kept, kept = stored.history_options, self.history_options
        if bool(was_kept) != bool(kept):
            return f"history was {'on' if was_kept else 'off'} and is now {'on' if kept else 'off'}"
        for key, before in was_kept or ():
            if key != "max_keys" and before != (after := getattr(kept, key)):
                return f"history.{key} was {before!r} and is now {after!r}"
        return None


class SupervisedSchema(Schema):
    """Features and the target that they predict."""

    target: Target
