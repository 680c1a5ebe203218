"""docs/cli.md: every command and option, from the command line's own help."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from typer.main import get_command

from driftline.cli import app
from schemas.markdown import table

_INTRODUCTION = """\
# Commands

<!-- `make schemas` writes this page from the commands' help. Edit that. -->

`driftline COMMAND --help` prints the same, and `driftline --version` the release. `CONFIG.yaml` \
is the service's [config](reference.md#config). `SOURCE` is [a file, URL or generator]\
(sources.md)."""
_COLUMNS = ("Option", "Meaning")


def commands_page() -> str:
    """An option that several commands share stands once, at the end."""
    commands = dict(_leaves(get_command(app)))
    options = {name: _options(command) for name, command in commands.items()}
    uses = Counter(row for rows in options.values() for row in rows)
    spellings = Counter(option for option, _ in (row for row in uses if uses[row] > 1))
    shared = [row for row in uses if uses[row] > 1 and spellings[row[0]] == 1]
    sections = [_INTRODUCTION]
    for name, command in commands.items():
        sections += [f"## {name}", f"`{_usage(name, command)}`", " ".join(command.help.split())]
        if own := [row for row in options[name] if row not in shared]:
            sections.append(table(_COLUMNS, own))
        if common := [row[0] for row in options[name] if row in shared]:
            sections.append(f"Shared options: {', '.join(map(_bare, common))}.")
    return "\n\n".join([*sections, "## Shared options", table(_COLUMNS, shared)]) + "\n"


def _leaves(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _leaves(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def _usage(name: str, command: Any) -> str:
    words = ["driftline", name]
    for each in command.params:
        if each.param_type_name == "argument":
            word = each.metavar or each.name.upper()
            words.append(word if each.required else f"[{word}]")
        elif each.required:
            words.append(f"{each.opts[0]} {_value(each)}")
    return " ".join(words)


def _options(command: Any) -> list[tuple[str, str]]:
    return [
        (f"`{each.opts[0]}`" if each.is_flag else f"`{each.opts[0]} {_value(each)}`", _help(each))
        for each in command.params
        if each.param_type_name == "option"
    ]


def _value(option: Any) -> str:
    """What stands for its value, such as COL, or its choices."""
    kind = option.type_descriptor.annotation
    if option.metavar:
        return option.metavar.replace("|", r"\|")
    if get_origin(kind) is Literal:
        return r"\|".join(get_args(kind))
    return {int: "N", float: "X", Path: "FILE"}.get(kind, "TEXT")


def _help(option: Any) -> str:
    default = f" Default: {option.default}." if option.default else ""
    variable = f" Also `{option.envvar}`." if option.envvar else ""
    return option.help + default + variable


def _bare(option: str) -> str:
    return f"`{option.strip('`').split()[0]}`"
