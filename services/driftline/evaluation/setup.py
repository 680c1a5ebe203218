"""From a source's columns and the user's choices to a schema and learner options."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from driftline.errors import ConfigError, InputError, suggestion
from driftline.learners.registry import (
    DEFAULT_KIND,
    OPTIONS_BY_KIND,
    LearnerOptions,
    options_type,
    parse_options,
)
from driftline.records.schema import MAX_FEATURES, Schema, Task
from driftline.records.settings import validated
from driftline.sources.source import Source

ID_COLUMN = "id"
# A numeric target with more distinct values than this is taken for a quantity.
FEW_WHOLE_NUMBERS = 20


@dataclass(frozen=True, slots=True)
class ColumnChoices:
    target: str | None = None  # default: the last column
    task: Task | None = None
    nominal: Collection[str] = ()
    ignore: Collection[str] = ()
    classes: Sequence[str] = ()


def infer_schema(source: Source, choices: ColumnChoices) -> Schema:
    """Every column is a feature, but for the target, `id` and those ignored."""
    named = [*choices.nominal, *choices.ignore, *filter(None, [choices.target])]
    source.require_columns(named)
    columns = [name for name in source.columns if name not in {ID_COLUMN, *choices.ignore}]
    target = choices.target or (columns or list(source.columns))[-1]
    features = {name: source.columns[name] for name in columns if name != target}
    if not features:
        raise InputError(f"{source.name} has no column to learn from, beside {target!r}.")
    if len(features) > MAX_FEATURES:
        raise InputError(
            f"{source.name} has {len(features):,} features; the limit is {MAX_FEATURES:,}."
        )
    task = choices.task or ("classification" if choices.classes else _infer_task(source, target))
    labels = {"name": target, "task": task, "classes": choices.classes or None}
    return validated(Schema, {"features": features, "target": labels}, source.name)


def _infer_task(source: Source, target: str) -> Task:
    if source.columns[target] == "nominal":
        return "classification"
    labels = next(source.frames())[target].cast(pl.Float64, strict=False)
    distinct = labels.filter(labels.is_finite()).unique().to_list()
    few = len(distinct) <= FEW_WHOLE_NUMBERS and all(label.is_integer() for label in distinct)
    return "classification" if few else "regression"


def learner_options(
    base: LearnerOptions | None, kind: str | None, assignments: Sequence[str]
) -> LearnerOptions:
    """`base`, changed by each `--set KEY=VALUE`. Another `--learner` starts from its defaults."""
    kind = kind.lower() if kind else base.kind if base else DEFAULT_KIND
    keys = options_type(kind).model_fields.keys() - {"kind"}
    options: dict[str, Any] = {"kind": kind}
    if base and base.kind == kind:
        options |= base.model_dump(exclude_unset=True)
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ConfigError(f"--set takes KEY=VALUE, such as window=4096, not {assignment!r}.")
        key = key.lower()
        member, dot, inner = key.partition(".")
        if dot and member in keys & OPTIONS_BY_KIND.keys():
            own = parse_options({"kind": member, **options.get(member, {})}, "Learner")
            changed = learner_options(own, None, [f"{inner}={value}"])
            options[member] = changed.model_dump(exclude_unset=True)
            continue
        if key not in keys:
            raise ConfigError(f"{kind} has no option {key!r}. {suggestion(key, sorted(keys))}")
        options[key] = value
    return parse_options(options, "Learner")
