"""From a sample and the user's choices to a schema, with the reason for each decision."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from driftline.autoconfig.columns import ColumnRole, InferredFeature, Unusable, read_column
from driftline.autoconfig.sample import ColumnChoices, TableSample
from driftline.autoconfig.target import (
    ChosenTarget,
    choose_target,
    default_label,
    flag_classes,
    infer_task,
)
from driftline.config.base import validated
from driftline.errors import ConfigError, InputError
from driftline.records.categories import category_text
from driftline.records.schema import MAX_FEATURES, Schema, SupervisedSchema, Task
from driftline.sources.source import ID_COLUMN

_LAST_RESORTS = (Unusable.COUNTER, Unusable.IDENTIFIER, Unusable.TEXT, Unusable.DATE)


@dataclass(frozen=True, slots=True)
class InferredSchema:
    """A schema that was inferred from a sample, with the reason for each choice."""

    sample: TableSample
    schema: Schema
    readings: dict[str, ColumnRole]  # of every column but the target, in the sample's order
    target: ChosenTarget | None = None
    task_why: str = ""

    @property
    def left_out(self) -> dict[str, Unusable]:
        return _left_out(self.readings)


def infer(sample: TableSample, choices: ColumnChoices, labelled: bool = True) -> InferredSchema:
    """Infer a schema for rows that hold their own labels or, unless `labelled`, need none."""
    readings = read_columns(sample, choices)
    if not labelled:
        return _without_target(sample, readings, choices)
    if choices.target:
        target: ChosenTarget | None = ChosenTarget(sample.spelling(choices.target), "")
    else:
        target = choose_target(sample, readings)
    if target is None:
        raise InputError(
            f"{sample.name} has no column that can be predicted{_causes(readings)}. "
            "Name one with --target, or find association rules with --learner armga."
        )
    if not choices.classes and not choices.task and (classes := flag_classes(sample, target.name)):
        choices = replace(choices, classes=classes)
    default = default_label(sample, target.name)
    return conclude(sample, readings, target, chosen_task(choices), choices, default)


def holds_only_baskets(sample: TableSample, choices: ColumnChoices) -> bool:
    readings = read_columns(sample, choices)
    return Unusable.LIST in readings.values() and choose_target(sample, readings) is None


def _without_target(
    sample: TableSample, readings: dict[str, ColumnRole], choices: ColumnChoices
) -> InferredSchema:
    if choices.target or chosen_task(choices):
        raise ConfigError("armga has no target. Leave out --target, --task and --classes.")
    if lists := [name for name, reading in readings.items() if reading is Unusable.LIST]:
        readings[lists[0]] = InferredFeature("items")
    features = {
        name: each.type for name, each in readings.items() if isinstance(each, InferredFeature)
    }
    if not features:
        raise InputError(f"{sample.name} has no column to learn from{_causes(readings)}.")
    return InferredSchema(sample, validated(Schema, {"features": features}, sample.name), readings)


def read_columns(sample: TableSample, choices: ColumnChoices) -> dict[str, ColumnRole]:
    if both := sorted({*choices.nominal} & {*choices.numeric}):
        raise ConfigError(f"{both[0]!r} cannot be both --nominal and --numeric.")
    if both := sorted({*choices.entities} & {*choices.nominal, *choices.numeric, *choices.ignore}):
        raise ConfigError(f"{both[0]!r} cannot be an --entity and also be retyped or ignored.")
    chosen: dict[str, ColumnRole] = {
        **({sample.spelling(choices.time): InferredFeature("timestamp")} if choices.time else {}),
        **{sample.spelling(name): InferredFeature("nominal") for name in choices.nominal},
        **{sample.spelling(name): InferredFeature("numeric") for name in choices.numeric},
        **{sample.spelling(name): InferredFeature("entity") for name in choices.entities},
        **{sample.spelling(name): Unusable.IGNORED for name in choices.ignore},
    }
    return {name: chosen.get(name) or read_column(sample, name) for name in sample.columns}


def chosen_task(choices: ColumnChoices) -> tuple[Task, str] | None:
    if choices.task or choices.classes:
        return choices.task or "classification", ""
    return None


def conclude(
    sample: TableSample,
    readings: dict[str, ColumnRole],
    target: ChosenTarget,
    task: tuple[Task, str] | None,
    choices: ColumnChoices,
    default: str | None,
) -> InferredSchema:
    """Make the schema for a chosen target. Without `task`, the sample must hold the target."""
    readings = {name: reading for name, reading in readings.items() if name != target.name}
    if not any(isinstance(reading, InferredFeature) for reading in readings.values()):
        readings |= {
            name: InferredFeature(sample.columns[name], f"{why}, kept for want of another feature")
            for name, why in readings.items()
            if why in _LAST_RESORTS and sample.own_name(name).lower() != ID_COLUMN
        }
    features = {name: each for name, each in readings.items() if isinstance(each, InferredFeature)}
    if not features:
        raise InputError(
            f"{sample.name} has no column to learn from, beside {target.name!r}{_causes(readings)}."
        )
    if len(features) > MAX_FEATURES:
        raise InputError(
            f"{sample.name} has {len(features):,} features; the limit is {MAX_FEATURES:,}."
        )
    kind, why = task or infer_task(sample, target.name, features)
    if choices.classes and default not in map(category_text, choices.classes):
        default = None
    settings = {
        "features": {name: feature.type for name, feature in features.items()},
        "target": {
            "name": target.name,
            "task": kind,
            "classes": choices.classes or None,
            "default": default,
        },
        "history": {} if choices.time and not choices.entities else None,
    }
    return InferredSchema(
        sample, validated(SupervisedSchema, settings, sample.name), readings, target, why
    )


def listed(remarks: Mapping[str, str], most: int = 10) -> str:
    named = [f"{name!r} ({why})" for name, why in remarks.items()]
    return ", ".join(named[:most]) + (f" and {len(named) - most:,} more" if named[most:] else "")


def _left_out(readings: dict[str, ColumnRole]) -> dict[str, Unusable]:
    return {name: why for name, why in readings.items() if isinstance(why, Unusable)}


def _causes(readings: dict[str, ColumnRole]) -> str:
    left_out = _left_out(readings)
    return f". Left out: {listed(left_out)}" if left_out else ""
