"""Which features history derives from a schema, and their names. This loads no kernel."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from driftline.config.history import MAX_ENTITIES, USUAL_FOLLOWED, HistoryOptions
from driftline.errors import ConfigError, suggestion
from driftline.records.schema import MAX_FEATURES, FeatureType, Schema, Target

MAX_RATED_NOMINALS, MAX_RATED_CLASSES = 32, 8
STREAM = "all events"
_HOUR, _DAY = 3_600_000, 86_400_000


class Statistic(IntEnum):
    """What a derived feature says of a key."""

    COUNT = 0
    GAP = 1
    MEAN = 2
    RATIO = 3
    RATE = 4
    LABEL_MEAN = 5
    LAST_LABEL = 6


class Season(NamedTuple):
    """A cycle of `steps` stretches of time, in UTC."""

    name: str
    step_milliseconds: int
    steps: int


HOUR_OF_DAY = Season("same hour of day", _HOUR, 24)
WEEKDAY = Season("same weekday", _DAY, 7)
HOUR_OF_WEEK = Season("same hour of week", _HOUR, 168)


class Grouping(NamedTuple):
    """What makes an event's key: the values of some features, and perhaps its season."""

    features: tuple[str, ...] = ()
    season: Season | None = None

    @property
    def name(self) -> str:
        key = " & ".join(self.features) or STREAM
        return f"{key}, {self.season.name}" if self.season else key


class DerivedFeature(NamedTuple):
    """One statistic of the key that a grouping gives an event."""

    name: str
    statistic: Statistic
    grouping: Grouping
    window: int = 0  # among the windows, shortest first
    subject: int = 0  # among the followed numbers, or among the outcomes


@dataclass(frozen=True)
class HistoryPlan:
    """The derived features of one schema, and what they are made from."""

    features: list[DerivedFeature]
    windows: dict[str, int]  # milliseconds, shortest first
    followed: list[str]
    outcomes: list[str]  # the numbers that a label is turned into

    @property
    def groupings(self) -> list[Grouping]:
        """The whole stream is the last."""
        return list(dict.fromkeys(feature.grouping for feature in self.features))


def derived_names(
    features: Mapping[str, str], target: Target, options: HistoryOptions
) -> list[str]:
    """The names of the rows of `History.process`. Raises ConfigError if the options do not fit."""
    return [feature.name for feature in plan_history(features, target, options).features]


def learner_schema(schema: Schema) -> Schema:
    """What the model sees: history's features in place of the entities."""
    if not (options := schema.history_options):
        return schema
    plain: dict[str, FeatureType] = {
        name: kind for name, kind in schema.features.items() if kind != "entity"
    }
    derived = derived_names(schema.features, schema.with_target().target, options)
    if (count := len(schema.feature_names) + len(derived)) > MAX_FEATURES:
        raise ConfigError(
            f"With history there are {count:,} features; the limit is {MAX_FEATURES:,}."
        )
    features: dict[str, FeatureType] = {**plain, **dict.fromkeys(derived, "numeric")}
    return Schema(
        features=features, target=schema.target, decision=schema.decision, explain=schema.explain
    )


def plan_history(
    features: Mapping[str, str], target: Target, options: HistoryOptions
) -> HistoryPlan:
    """`features` has each input feature's type. The order of a config's lists changes nothing."""
    entities, nominals, numbers = (
        sorted(name for name in features if features[name] == kind)
        for kind in ("entity", "nominal", "numeric")
    )
    if len(entities) > MAX_ENTITIES:
        raise ConfigError(f"features: {len(entities)} are entities; the limit is {MAX_ENTITIES}.")
    followed = numbers[:USUAL_FOLLOWED] if options.of is None else sorted(options.of)
    pairs = sorted(tuple(sorted(pair)) for pair in options.pairs)
    _require("of", followed, numbers, "a numeric feature")
    for pair in pairs:
        _require("pairs", list(pair), entities + nominals, "an entity or a nominal feature")

    plan = HistoryPlan(
        [], options.window_milliseconds, followed * bool(entities), _outcomes(target)
    )
    catalogue = _Catalogue(plan, rates=target.task == "classification")
    for name in entities:
        plan.features.extend(catalogue.of_entity(Grouping((name,))))
    for pair in pairs:
        plan.features.extend(catalogue.of_pair(Grouping(pair)))
    for name in nominals[:MAX_RATED_NOMINALS]:
        plan.features.extend(catalogue.of_nominal(Grouping((name,))))
    if target.task == "regression":
        for key in [*((name,) for name in entities), ()]:
            plan.features.extend(catalogue.of_seasons(key))
    plan.features.extend(catalogue.of_stream(Grouping()))

    taken = {*features, target.name}
    for feature in plan.features:
        if feature.name in taken:
            raise ConfigError(f"features: history would give a second {feature.name!r}.")
        taken.add(feature.name)
    return plan


def rated_classes(target: Target) -> tuple[str, ...]:
    """The declared classes that get a rate. Of two, one says it all."""
    classes = target.classes or ()
    return classes[1:] if len(classes) == 2 else classes[:MAX_RATED_CLASSES]


def _outcomes(target: Target) -> list[str]:
    if not target.classes:
        return [target.name]
    if target.task == "ordinal":
        return [f"rank({target.name})"]
    return [f"{target.name}={name}" for name in rated_classes(target)]


def _require(key: str, names: list[str], valid: list[str], what: str) -> None:
    for name in names:
        if name not in valid:
            hint = suggestion(name, valid) if valid else "There is none."
            raise ConfigError(f"history.{key}: {name!r} is not {what}. {hint}")


class _Catalogue:
    """The features that each kind of key gets. Every one costs the learners time."""

    def __init__(self, plan: HistoryPlan, rates: bool) -> None:
        self._plan, self._rates = plan, rates
        self._windows = list(plan.windows)
        self._all = range(len(self._windows))
        self._longest = self._all[-1]
        self._shorter = range(self._longest // 2 + 1)
        self._some = sorted({self._shorter[-1], self._longest})

    def of_entity(self, key: Grouping) -> Iterator[DerivedFeature]:
        yield from (self._count(key, window) for window in self._all)
        yield self._gap(key)
        for subject, number in enumerate(self._plan.followed):
            for window in self._some:
                mean = f"decayed_mean({number}, {key.name}, {self._windows[window]})"
                yield DerivedFeature(mean, Statistic.MEAN, key, window, subject)
            yield DerivedFeature(f"{number} / {mean}", Statistic.RATIO, key, window, subject)
        single = len(self._plan.outcomes) == 1
        for window in self._all if single else self._some:
            yield from self._levels(key, window)
        if single:
            yield self._last(key)

    def of_pair(self, key: Grouping) -> Iterator[DerivedFeature]:
        yield self._count(key, self._longest)
        yield self._gap(key)
        yield from self._levels(key, self._longest)

    def of_nominal(self, key: Grouping) -> Iterator[DerivedFeature]:
        return self._levels(key, self._longest)

    def of_seasons(self, features: tuple[str, ...]) -> Iterator[DerivedFeature]:
        for season in (HOUR_OF_DAY, WEEKDAY):
            yield self._last(Grouping(features, season))
            yield from self._levels(Grouping(features, season), self._longest)
        yield self._last(Grouping(features, HOUR_OF_WEEK))

    def of_stream(self, key: Grouping) -> Iterator[DerivedFeature]:
        """Its long windows would move so slowly that a learner could tell the date by them."""
        yield from (self._count(key, window) for window in self._shorter)
        for window in self._shorter:
            yield from self._levels(key, window)
        if not self._rates:
            yield self._last(key)

    def _count(self, key: Grouping, window: int) -> DerivedFeature:
        name = f"decayed_count({key.name}, {self._windows[window]})"
        return DerivedFeature(name, Statistic.COUNT, key, window)

    def _gap(self, key: Grouping) -> DerivedFeature:
        return DerivedFeature(f"seconds_since_last({key.name})", Statistic.GAP, key)

    def _levels(self, key: Grouping, window: int) -> Iterator[DerivedFeature]:
        word, statistic = (
            ("rate", Statistic.RATE) if self._rates else ("mean", Statistic.LABEL_MEAN)
        )
        for subject, outcome in enumerate(self._plan.outcomes):
            name = f"decayed_{word}({outcome}, {key.name}, {self._windows[window]})"
            yield DerivedFeature(name, statistic, key, window, subject)

    def _last(self, key: Grouping) -> DerivedFeature:
        name = f"last({self._plan.outcomes[0]}, {key.name})"
        return DerivedFeature(name, Statistic.LAST_LABEL, key)
