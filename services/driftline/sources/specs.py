"""The notation `name:key=value,key=value`."""

from driftline.errors import ConfigError, suggestion
from driftline.records.settings import Validated, validated


def settings_from_spec(kind: type[Validated], spec: str) -> Validated:
    name, _, listed = spec.partition(":")
    options = {}
    for option in filter(str.strip, listed.split(",")):
        key, equals, value = map(str.strip, option.partition("="))
        if key.lower() not in kind.model_fields:
            raise ConfigError(f"{name} has no option {key!r}. {suggestion(key, kind.model_fields)}")
        if not equals:
            raise ConfigError(f"{name}: write the option as {key}=VALUE.")
        options[key] = value
    return validated(kind, options, name)
