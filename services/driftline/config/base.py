"""The base of every config model, and validation errors in the user's terms."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from driftline.errors import ConfigError, DriftlineError, MistakeAt, nearest, printable, suggestion

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

Validated = TypeVar("Validated", bound=BaseModel)
KeyPath = tuple[str, ...]

MAX_FAULTS = 5

_PLAIN_KEY = re.compile(r"[\w.-]{1,64}")
_QUOTED = re.compile(r"'([^']*)'")
_HOLDS_KEYS = "must hold keys, indented below it or written as {key: value}"
_WORDING = {
    "missing": "is required",
    "model_type": _HOLDS_KEYS,
    "dict_type": _HOLDS_KEYS,
    "tuple_type": "must be a list, such as [a, b]",
    "string_type": "must be text",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "int_type": "must be a whole number",
    "float_parsing": "must be a number, such as 0.5",
    "float_type": "must be a number, such as 0.5",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
}
# What pydantic adds to an error's place for a member of a union, and then the error's type.
_UNION_MEMBER = re.compile(
    r"(str|bool|int|float) \w+_type|(\[key|constrained-|literal\[|function-).*"
)


@dataclass(frozen=True, slots=True)
class _Stray:
    """Stands in for an unknown key's value, and so brings the valid keys to the error."""

    valid: Collection[str]
    has_value: bool
    section: str | None  # one level down, where the key would be valid


class Settings(BaseModel):
    """The base of config models. Keys and enumerated values are read in any letter case."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, given: object) -> object:
        if not isinstance(given, Mapping):
            return given
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        respelled: dict[object, object] = {}
        for typed, value in given.items():
            if (key := str(typed).lower()) not in fields:
                homes = (name for name in fields if _has_key(fields[name].annotation, key))
                respelled[typed] = _Stray(fields.keys(), value is not None, next(homes, None))
            elif key in respelled:
                raise MistakeAt(typed, "is given twice")
            # A section with nothing below it has its defaults.
            elif value is not None or fields[key].default_factory is None:
                respelled[key] = _as_listed(value, fields[key].annotation)
        return respelled


def _has_key(annotation: object, key: str) -> bool:
    members = (annotation, *get_args(annotation))
    return any(key in getattr(member, "model_fields", ()) for member in members)


def _as_listed(value: object, annotation: object) -> object:
    """`value`, spelled as in any `Literal` of `annotation` that it matches but for letter case."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal and isinstance(value, str):
        return next((each for each in arguments if each == value.strip().lower()), value)
    if origin is dict and isinstance(value, Mapping):
        return {key: _as_listed(each, arguments[1]) for key, each in value.items()}
    if origin in (Annotated, Union, UnionType):
        for member in arguments:
            value = _as_listed(value, member)
    return value


def validated(
    model: type[Validated],
    data: object,
    where: str,
    error: type[DriftlineError] = ConfigError,
    line_of: Callable[[KeyPath], int | None] = lambda path: None,
) -> Validated:
    """Build `model` from `data`. The error names keys but never values, which may be secret."""
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        faults: dict[KeyPath, str] = {}
        for path, message in _faults(invalid.errors(include_url=False)):
            line = line_of(path)
            faults.setdefault(path, f"{where}{f', line {line}' if line else ''}: {message}")
        raise error("\n".join(list(faults.values())[:MAX_FAULTS])) from None


def shown_key(key: str, has_value: bool) -> str:
    """A key for a message, unless a stray comma or a lost space may have made it of a password."""
    return key if has_value and _PLAIN_KEY.fullmatch(key) else "(not shown)"


def _faults(errors: "list[ErrorDetails]") -> Iterator[tuple[KeyPath, str]]:
    meant = {
        (*each["loc"][:-1], nearest(str(each["loc"][-1]), each["input"].valid))
        for each in errors
        if isinstance(each["input"], _Stray)
    }
    # Unknown keys come first, since they explain the missing ones.
    for each in sorted(errors, key=lambda each: not isinstance(each["input"], _Stray)):
        if each["type"] != "missing" or each["loc"] not in meant:
            yield _fault(each)


def _fault(error: "ErrorDetails") -> tuple[KeyPath, str]:
    path, given, context = tuple(map(str, error["loc"])), error["input"], error.get("ctx", {})
    if isinstance(given, _Stray):
        key = shown_key(path[-1], given.has_value or bool(nearest(path[-1], given.valid)))
        hint = suggestion(path[-1], given.valid)
        if given.section:
            hint = f"It belongs under {given.section}."
        return path, f"{'.'.join((*path[:-1], key))}: unknown key. {hint}"
    if isinstance(mistake := context.get("error"), MistakeAt):
        name = ".".join((*path, mistake.shown))
        return (*path, mistake.key), f"{name}: {mistake}"
    if path and _UNION_MEMBER.fullmatch(f"{path[-1]} {error['type']}"):
        path = path[:-1]
    message = _WORDING.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    if error["type"] == "literal_error" and isinstance(given, str):
        message = f"unknown value. {suggestion(given, re.findall(_QUOTED, context['expected']))}"
    elif given is None:
        message = "has no value"
    elif error["type"] == "too_short":
        message = f"must list at least {context['min_length']}"
    elif error["type"] == "too_long":
        message = f"lists {len(given):,}; the limit is {context['max_length']:,}"
    elif error["type"] == "string_pattern_mismatch":
        listed = re.fullmatch(r"\^\[(.*)\]\+\$", pattern := context["pattern"])
        message = (
            f"must be one or more of the characters {listed[1]}"
            if listed
            else f"must match {pattern}"
        )
    message = message.replace("Input should", "must")
    if not path:
        # A check across keys starts its message with the key to change.
        return tuple(re.split(r"[ :]", message)[0].split(".")), message
    return path, f"{'.'.join(map(printable, path))}: {message}"
