"""From a source's columns and the user's choices to a schema and learner options."""

from collections.abc import Sequence
from typing import Any

from driftline.autoconfig.sample import ColumnChoices, TableSample
from driftline.autoconfig.schema import InferredSchema, infer
from driftline.errors import ConfigError, suggestion
from driftline.learners.options import ArmgaOptions
from driftline.learners.registry import (
    DEFAULT_KIND,
    OPTIONS_BY_KIND,
    LearnerOptions,
    options_type,
    parse_options,
)
from driftline.sources.formats.baskets import holds_baskets
from driftline.sources.source import Source


def infer_schema(source: Source, choices: ColumnChoices, labelled: bool = True) -> InferredSchema:
    single = filter(None, [choices.target, choices.time])
    named = [*choices.nominal, *choices.numeric, *choices.ignore, *choices.entities, *single]
    # A name without its envelope's root keeps the source's spelling. The time must be named whole.
    sample = TableSample.of(source)
    source.require_columns(
        name for name in named if name == choices.time or len(sample.spelling(name)) == len(name)
    )
    return infer(TableSample.of(source), choices, labelled)


def default_options(spec: str) -> LearnerOptions | None:
    """The learner that the source itself calls for: only one can read baskets."""
    return ArmgaOptions() if holds_baskets(spec) else None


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
