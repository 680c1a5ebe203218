"""A draft as commented YAML. Whatever a name holds, it stays one key, value or comment."""

import re
import textwrap
from collections.abc import Iterator, Mapping

import yaml

from driftline.autoconfig.columns import Unusable
from driftline.config.base import KeyPath
from driftline.errors import printable
from driftline.init.draft import Draft

_ORDER = (
    "name",
    "kafka",
    "schema_registry",
    "input",
    "labels",
    "target",
    "features",
    "history",
    "learner",
)
_PLAIN = re.compile(r"[^\W\d_](?:[\w./-]|[: ](?=\w))*|\d+(ms|s|m|h|d)|\d+(\.\d+){3}:\d+")
_OTHER_MEANINGS = {"null", "true", "false", "yes", "no", "on", "off"}
# YAML looks only 1,024 characters ahead for a key's colon.
_LONGEST_PLAIN_KEY = 1000
_COMMENT_COLUMN = 32
_MOST_NAMED = 30
_WRAPPER = textwrap.TextWrapper(100, "  # ", "  #   ", break_on_hyphens=False)


def render(draft: Draft) -> str:
    lines = [f"# Written by `driftline init` from {printable(draft.heading)}."]
    for section in filter(draft.settings.__contains__, _ORDER):
        lines += _entry((section,), draft.settings[section], draft.comments)
        if section == "features":
            lines += _left_out(draft.left_out)
    return "\n".join([*lines, ""])


def _entry(path: KeyPath, value: object, comments: Mapping[KeyPath, str]) -> Iterator[str]:
    indent, key = "  " * (len(path) - 1), _scalar(path[-1])
    if len(key) > _LONGEST_PLAIN_KEY:
        yield f"{indent}? {key}"
        key = ""
    if isinstance(value, dict) and value:
        yield f"{indent}{key}:"
        for name, inner in value.items():
            yield from _entry((*path, name), inner, comments)
    else:
        line = f"{indent}{key}: {_scalar(value)}"
        yield f"{line:{_COMMENT_COLUMN}}  # {comments[path]}" if path in comments else line


def _left_out(left_out: Mapping[str, Unusable]) -> Iterator[str]:
    for cause in Unusable:
        names = [_scalar(name) for name, why in left_out.items() if why is cause]
        if more := names[_MOST_NAMED:]:
            names[_MOST_NAMED:] = [f"and {len(more):,} more"]
        if names:
            yield from _WRAPPER.wrap(f"Left out ({cause}): {', '.join(names)}")


def _scalar(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if not isinstance(value, str):
        return yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]
    if _PLAIN.fullmatch(value) and value.lower() not in _OTHER_MEANINGS:
        return value
    quoted = yaml.safe_dump(
        value, default_style='"', allow_unicode=value.isprintable(), width=2**31
    )
    return quoted.rstrip("\n")
