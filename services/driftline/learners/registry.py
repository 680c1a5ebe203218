"""Every learner, by kind. To add one, add its options to the union. This loads no kernel."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, cast, get_args

from pydantic import BeforeValidator

from driftline.config.base import validated
from driftline.errors import ConfigError, MistakeAt, suggestion
from driftline.learners.options import (
    ArmgaOptions,
    EnsembleOptions,
    IblStreamsOptions,
    L2gpOptions,
    OgaOptions,
    Options,
)
from driftline.records.schema import SupervisedSchema

if TYPE_CHECKING:
    from driftline.learners.contract import Learner

AnyOptions = OgaOptions | IblStreamsOptions | L2gpOptions | EnsembleOptions | ArmgaOptions
DEFAULT_KIND = "oga"
OPTIONS_BY_KIND: dict[str, type[AnyOptions]] = {
    options.model_fields["kind"].default: options for options in get_args(AnyOptions)
}


def options_type(kind: object) -> type[AnyOptions]:
    if (name := str(kind).strip().lower()) not in OPTIONS_BY_KIND:
        raise ConfigError(f"No learner is of that kind. {suggestion(name, OPTIONS_BY_KIND)}")
    return OPTIONS_BY_KIND[name]


def _of_its_kind(given: object) -> object:
    """Unlike pydantic's tagged union, this has a default kind and keeps the tag out of errors."""
    if isinstance(given, Options):
        return given
    if not isinstance(given, Mapping):
        raise ValueError(f"must hold keys, such as {{kind: {DEFAULT_KIND}}}")
    kind = next((given[key] for key in given if str(key).lower() == "kind"), DEFAULT_KIND)
    try:
        options = options_type(kind)
    except ConfigError as unknown:
        raise MistakeAt("kind", str(unknown)) from None
    return options.model_validate(given)


LearnerOptions = Annotated[AnyOptions, BeforeValidator(_of_its_kind)]


def parse_options(given: Mapping[str, object], where: str) -> LearnerOptions:
    return validated(options_type(given.get("kind", DEFAULT_KIND)), given, where)


def new_learner(schema: SupervisedSchema, options: Options, class_count: int) -> "Learner":
    options.check_fit(schema)
    return cast("Learner", resolve_name(options.implementation)(schema, options, class_count))
