"""Reading a config file, in YAML or JSON, with each mistake placed on its line."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from driftline.config.base import KeyPath, Validated, validated
from driftline.errors import ConfigError

MAX_CONFIG_BYTES = 4 * 2**20
# Counted with every alias written out.
MAX_VALUES = 100_000

ParsedYaml = tuple[object, dict[KeyPath, int]]  # the document, and the line of each key

_TAB_INDENT = re.compile(r"^\t[ \t]*+(?=[^\s#])", re.MULTILINE)
_SPACE_INDENT = re.compile(r"^ [ \t]*+[^\s#]", re.MULTILINE)
_TAG = "tag:yaml.org,2002:"
# PyYAML quotes what it found, which may be a part of a password.
_QUOTING = re.compile(r"(alias|tag|handle|character|found) ['\"]")
_TOKENS = {
    "'<block mapping start>'": "a key that is indented unlike its neighbours",
    "'<stream end>'": "the end of the file",
    "'<scalar>'": "a value",
    "<block end>": "the next key",
}


class _ConfigLoader(yaml.SafeLoader):
    """Keeps what was typed, takes tabs, and refuses a key that is given twice.

    YAML 1.1 would change a feature named `on`, the classes `[no, yes]` or the password `0123`.
    Where a number is wanted, pydantic reads it from the text.
    """

    def peek(self, index: int = 0) -> str:
        """A tab or a no-break space separates as a space does. Within a value it stays."""
        character: str = super().peek(index)
        return " " if character in "\t\xa0" else character

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = f"{_TAG}str"
        return super().construct_mapping(node, deep)

    def construct_as_typed(self, node: yaml.ScalarNode) -> object:
        text = self.construct_scalar(node)
        with suppress(ValueError, LookupError, AttributeError):
            value = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
            if isinstance(value, int | float) and str(value).lower() == text:
                return value
        # JSON writes a character beyond U+FFFF as two escapes, which PyYAML leaves apart.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


for _kind in ("bool", "int", "float", "timestamp", "str", "value"):
    _ConfigLoader.add_constructor(f"{_TAG}{_kind}", _ConfigLoader.construct_as_typed)


def read_config(model: type[Validated], path: Path | str) -> Validated:
    document, lines = _read(path)
    return validated(model, document, str(path), line_of=partial(_line_of, lines))


def line_in(path: Path, keys: KeyPath) -> int | None:
    """Where a config has a key. None for a pipe, which cannot be read again."""
    return _line_of(_read(path)[1], keys) if path.is_file() else None


def _read(path: Path | str) -> ParsedYaml:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_CONFIG_BYTES:
        raise ConfigError(f"{path} is larger than {MAX_CONFIG_BYTES >> 20} MiB, so not a config.")
    try:
        document, lines = _parse_at_any_tab_width(yaml.reader.Reader(data).buffer[:-1])
    except yaml.MarkedYAMLError as error:
        raise ConfigError(f"{path}{_syntax_fault(error)}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{path}, line {line}: this is not text. Save it as UTF-8.") from None
    except (RecursionError, OverflowError, ValueError):
        raise ConfigError(f"{path} is nested too deeply, or has a broken escape.") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{path} must hold keys such as name, input, features and target.")
    return document, lines


def _line_of(lines: dict[KeyPath, int], keys: KeyPath) -> int | None:
    """A key that is absent is placed at its section."""
    spellings = (keys, tuple(map(str.lower, keys)))
    places = (each[:depth] for depth in range(len(keys), 0, -1) for each in spellings)
    return next((lines[place] for place in places if place in lines), None)


def _parse_at_any_tab_width(text: str) -> ParsedYaml:
    """Where tabs and spaces meet, what lies within what can depend on a tab's width."""
    if not (tab := _TAB_INDENT.search(text)) or not _SPACE_INDENT.search(text):
        return _parse(text)
    readings = []
    for width in (2, 4, 8):
        with suppress(yaml.MarkedYAMLError):
            readings.append(_parse(_TAB_INDENT.sub(partial(_as_spaces, width), text)))
    if readings and all(reading == readings[0] for reading in readings):
        return readings[0]
    mark = yaml.Mark("", 0, text.count("\n", 0, tab.start()), 0, None, 0)
    problem = "the file is indented with both tabs and spaces; use one"
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _as_spaces(width: int, indent: re.Match[str]) -> str:
    return indent[0].expandtabs(width)


def _parse(text: str) -> ParsedYaml:
    loader, root = _ConfigLoader(text), None
    while loader.check_node():
        # A closing `---` begins an empty document.
        if (node := loader.get_node()) and node.value:
            if root:
                problem = "a second config begins here; give each model its own file"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
            root = node
    if root is None:
        return None, {}
    lines = dict(_key_lines(root, (), count()))
    return loader.construct_document(root), lines


def _key_lines(node: yaml.Node, path: KeyPath, seen: "count[int]") -> Iterator[tuple[KeyPath, int]]:
    if next(seen) > MAX_VALUES:
        raise yaml.MarkedYAMLError(problem=f"it holds more than {MAX_VALUES:,} values")
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _key_lines(item, (*path, ""), seen)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                problem = "a bracket is out of place; put a value that has one in quotes"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            yield (*path, key.value), key.start_mark.line + 1
            yield from _key_lines(value, (*path, key.value.lower()), seen)


def _syntax_fault(error: yaml.MarkedYAMLError) -> str:
    problem = re.sub("|".join(_TOKENS), lambda token: _TOKENS[token[0]], str(error.problem))
    if _QUOTING.search(problem):
        problem = "YAML gives a character here a meaning of its own; put the value in single quotes"
    if "mapping values are not allowed" in problem:
        problem = "a colon is out of place. Check the indent and the line above, or add quotes"
    if "but got '{'" in problem:
        problem = "within { }, a value such as ${NAME} needs quotes"
    mark, begun = error.problem_mark, error.context_mark
    if mark and begun and begun.line != mark.line:
        if "simple key" in str(error.context):
            return f", line {begun.line + 1}: write `key: value`, with a colon and a space"
        problem += f", in what begins on line {begun.line + 1}"
    return f", line {mark.line + 1}: {problem}" if mark else f": {problem}"
