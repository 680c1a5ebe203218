"""docs/reference.md: every config key, learner option, message field and metric."""

import json
from collections.abc import Iterator
from typing import Any

from schemas.markdown import table
from schemas.metrics import metrics_section

Node = dict[str, Any]

_INTRODUCTION = """\
# Reference

<!-- `make schemas` writes this page from the pydantic models and the metrics. Edit those. -->

Every [config key](#config), [learner option](#learner-options), [message field](#messages) and \
[metric](#metrics). A config is YAML or JSON, such as:

```yaml
name: fraud
kafka: {bootstrap.servers: localhost:9092}
input: {topic: payments, id: payment_id}
features: {amount: numeric, card.country: nominal}
target: {name: is_fraud}
learner: {kind: oga, max_rules: 16}
```

Keys are read in any letter case, but the names of fields, topics and classes are not. \
[config.schema.json](../schemas/config.schema.json) describes the config for editors."""
_OPTIONS = """\
## Learner options

They go under `learner` in a config, after `--set` as `KEY=VALUE`, or to `Model` as arguments."""
_MESSAGES = """\
## Messages

Each is one JSON object. [asyncapi.yaml](../schemas/asyncapi.yaml) describes their topics."""
_TOPICS = {"prediction": "predictions", "rejection": "rejected", "snapshot": "rules"}
_TYPES = {"string": "text", "integer": "whole number"}
_SETTING_COLUMNS = ("Key", "Values", "Default", "Meaning")
# Described under another heading than their own.
_ANCHORS = {"Target": "config"}


def reference_page(config: Node, messages: dict[str, Node]) -> str:
    sections = [
        _INTRODUCTION,
        "## Config",
        table(_SETTING_COLUMNS, _config_rows(config, config["$defs"], {})),
        _OPTIONS,
        *_learner_sections(config),
        _MESSAGES,
        *_message_sections(messages),
        metrics_section(),
    ]
    return "\n\n".join(sections) + "\n"


def _config_rows(
    model: Node, parts: Node, shown: dict[str, str], prefix: str = ""
) -> Iterator[tuple[str, ...]]:
    """`shown` has the key under which each block was first listed, so that it stands once."""
    fields, required = model["properties"], model.get("required", ())
    for name in sorted(fields, key=lambda name: (name != "name", name not in required)):
        field, inner = fields[name], _parts_in(fields[name])
        default = "required" if name in required else _default(field)
        if len(inner) == 1 and inner[0] in shown:
            meaning = _meaning(parts[inner[0]] | field)
            yield f"`{prefix}{name}`", f"as `{shown[inner[0]]}`", default, meaning
        elif len(inner) == 1:
            section, shown[inner[0]] = parts[inner[0]], prefix + name
            yield f"`{prefix}{name}`", "", default, _meaning(section | field)
            each = "NAME." if field.get("type") == "object" else ""
            yield from _config_rows(section, parts, shown, f"{prefix}{name}.{each}")
        else:
            values = "[options](#learner-options)" if inner else _values(field, nullable=False)
            yield f"`{prefix}{name}`", values, default, _meaning(field)


def _learner_sections(config: Node) -> Iterator[str]:
    """An option that several learners share stands once, under all of their names."""
    learners = {name: config["$defs"][name] for name in _parts_in(config["properties"]["learner"])}
    kinds = {name: each["properties"]["kind"]["const"] for name, each in learners.items()}
    yield table(("`kind`", "Is"), [(f"`{kinds[n]}`", _meaning(learners[n])) for n in learners])
    takers: dict[tuple[str, ...], list[str]] = {}
    for name, learner in learners.items():
        for key, field in learner["properties"].items():
            if key != "kind":
                values = "options" if _parts_in(field) else _values(field, nullable=False)
                row = f"`{key}`", values, _default(field), _meaning(field)
                takers.setdefault(row, []).append(kinds[name])
    for group in dict.fromkeys(map(tuple, takers.values())):
        yield f"### {'Every learner' if len(group) == len(kinds) else ' and '.join(group)}"
        yield table(_SETTING_COLUMNS, (row for row in takers if tuple(takers[row]) == group))


def _message_sections(messages: dict[str, Node]) -> Iterator[str]:
    shown = set(_ANCHORS)

    def described(model: Node, parts: Node, heading: str, place: str = "") -> Iterator[str]:
        yield f"{heading} {model['title']}"
        if text := f"{place}{_meaning(model)}":
            yield text
        rows = [(f"`{k}`", _values(f), _meaning(f)) for k, f in model["properties"].items()]
        if any(meaning for *_, meaning in rows):
            yield table(("Field", "Values", "Meaning"), rows)
        else:
            yield "; ".join(f"{key}: {values}" for key, values, _ in rows) + "."
        for name in _parts_in(model["properties"]):
            if name not in shown:
                shown.add(name)
                yield from described(parts[name], parts, "####")

    for name, message in messages.items():
        place = f"On `NAME.{_TOPICS.get(name, name)}` ([schema](../schemas/{name}.schema.json)). "
        yield from described(message, message.get("$defs", {}), "###", place)


def _parts_in(node: object) -> list[str]:
    """The names of the models that it refers to."""
    if isinstance(node, dict):
        if "$ref" in node:
            return [node["$ref"].rpartition("/")[2]]
        node = list(node.values())
    return [name for each in node for name in _parts_in(each)] if isinstance(node, list) else []


def _values(field: Node, nullable: bool = True) -> str:
    if "$ref" in field:
        [name] = _parts_in(field)
        return f"[{name}](#{_ANCHORS.get(name, name.lower())})"
    if choices := field.get("anyOf") or field.get("oneOf"):
        return ", ".join(_values(each) for each in choices if nullable or each != {"type": "null"})
    if "enum" in field or "const" in field:
        return ", ".join(f"`{each}`" for each in field.get("enum") or [field["const"]])
    if field["type"] == "array":
        return f"list of {_values(field['items'])}"
    if field["type"] == "object":
        return f"map to {_values(field['additionalProperties'])}"
    kind = _TYPES.get(field["type"], field["type"])
    if "maximum" not in field:
        return kind
    least = f"{field['minimum']:,}" if "minimum" in field else f"over {field['exclusiveMinimum']}"
    return f"{least} to {field['maximum']:,}".removesuffix(".0")


def _default(field: Node) -> str:
    default = field.get("default")
    return "" if default is None else f"`{json.dumps(default)}`".replace('"', "")


def _meaning(node: Node) -> str:
    return " ".join(node.get("description", "").split())
