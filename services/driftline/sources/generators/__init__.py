"""Seeded synthetic streams, named by specs such as `agrawal:seed=3,noise=0.05`."""

from driftline.errors import ConfigError, suggestion
from driftline.records.settings import validated
from driftline.sources.generators.agrawal import Agrawal
from driftline.sources.generators.generator import Generator
from driftline.sources.generators.sea import Sea

GENERATORS: dict[str, type[Generator]] = {"agrawal": Agrawal, "sea": Sea}


def generator_from_spec(spec: str) -> Generator:
    name, _, listed = spec.partition(":")
    kind = GENERATORS[name]
    options = {}
    for option in filter(str.strip, listed.split(",")):
        key, equals, value = map(str.strip, option.partition("="))
        if key not in kind.model_fields:
            raise ConfigError(f"{name} has no option {key!r}. {suggestion(key, kind.model_fields)}")
        if not equals:
            raise ConfigError(f"{name}: write the option as {key}=VALUE.")
        options[key] = value
    return validated(kind, options, name)
