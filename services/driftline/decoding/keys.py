"""A Kafka record's key as an id."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec

from driftline.decoding.bodies import BareValue
from driftline.decoding.wrappers import PAYLOAD, is_connect_envelope, object_in_text, unwrapped

# Where a config names the field of an id, this stands for the key.
RECORD_KEY = "$key"

KeyFormat = Literal["auto", "text", "integer", "binary", "registry"]
EXPECTED_KEYS: dict[KeyFormat, str] = {
    "auto": "readable",
    "text": "UTF-8 text",
    "integer": "an integer of 4 or 8 bytes",
    "binary": "binary",
    "registry": "a string, a whole number or a record with one of them, under a known schema",
}

_CONTROL = re.compile(rb"[\x00-\x1f\x7f]")
_UNUSUAL = re.compile(rb'[\x00-\x1f\x7f{"]')
# How Connect's StringConverter writes a key of one field.
_PRINTED_STRUCT = re.compile(rb"Struct\{\w+=([^,{}]+)\}")
_LONGEST_JSON, _MOST_WRAPPINGS = 2**16, 8


def key_values(keys: Sequence[Any], key_format: KeyFormat) -> list[str | None]:
    """Each key as a field would hold it. Empty text if it is not in `key_format`.

    Keys are bytes, but for the format `registry` they are bodies.
    """
    if key_format in ("auto", "text"):
        joined = b"".join(filter(None, keys))
        if joined.isascii() and not _UNUSUAL.search(joined):
            return [key.decode() if key else None for key in keys]
    read = _READERS[key_format]
    return [read(key) if key else None for key in keys]


def _text(key: bytes) -> str:
    try:
        return key.decode()
    except UnicodeDecodeError:
        return ""


def _integer(key: bytes) -> str:
    """As Java's IntegerSerializer and LongSerializer write it."""
    return str(int.from_bytes(key, signed=True)) if len(key) in (4, 8) else ""


def _binary(key: bytes) -> str:
    return f"0x{key.hex()}"


def _guessed(key: bytes) -> str:
    if key.startswith((b"{", b'"')) and len(key) <= _LONGEST_JSON and (inner := _unframed(key)):
        return inner
    if printed := _PRINTED_STRUCT.fullmatch(key):
        key = printed[1]
    return ("" if _CONTROL.search(key) else _text(key)) or _integer(key) or _binary(key)


def _unframed(body: Any) -> str:
    """The string or whole number that a key is, or that is the only field in it."""
    try:
        value = msgspec.json.decode(body) if isinstance(body, bytes) else body
    except (ValueError, RecursionError):
        return ""
    value = value.value if isinstance(value, BareValue) else value
    for _ in range(_MOST_WRAPPINGS):
        value = unwrapped(object_in_text(value) or value)
        if isinstance(value, dict) and is_connect_envelope(value):
            value = value[PAYLOAD]
        elif isinstance(value, dict) and len(value) == 1:
            (value,) = value.values()
        else:
            break
    return str(value) if type(value) in (str, int) else ""


_READERS: dict[KeyFormat, Callable[[Any], str]] = {
    "auto": _guessed,
    "text": _text,
    "integer": _integer,
    "binary": _binary,
    "registry": _unframed,
}
