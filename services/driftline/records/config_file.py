"""Reading a config file, with each mistake placed on its line."""

import re
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from driftline.errors import ConfigError
from driftline.records.settings import AnyModel, validated


class _ConfigLoader(yaml.SafeLoader):
    """Keeps what was typed, and refuses a key that is given twice.

    YAML 1.1 would change a feature named `on`, the classes `[no, yes]` or the password `0123`.
    Where a number is wanted, pydantic reads it from the text.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != "tag:yaml.org,2002:merge":
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)

    def construct_as_typed(self, node: yaml.ScalarNode) -> object:
        with suppress(ValueError, KeyError):
            value = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
            if isinstance(value, int | float) and str(value).lower() == node.value:
                return value
        return node.value


for _kind in ("bool", "int", "float", "timestamp"):
    _ConfigLoader.add_constructor(f"tag:yaml.org,2002:{_kind}", _ConfigLoader.construct_as_typed)


def read_config(model: type[AnyModel], path: Path | str) -> AnyModel:
    try:
        document = yaml.load(Path(path).read_bytes(), _ConfigLoader)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML quotes the line, and any alias or tag on it, which may be a password.
        problem = re.sub(
            r"(?<=alias|..tag) ['\"].*", "; put the value in quotes", str(error.problem)
        )
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: {problem}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path} is not text. Save it as UTF-8.") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{path} must hold keys such as name, input, features and target.")
    return validated(model, document, str(path))
