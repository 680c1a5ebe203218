"""A record's body, once any framing is off, and the fields in it."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, cast

import msgspec
from msgspec.structs import astuple

from driftline.decoding.limits import MAX_DEPTH, MAX_VALUE_BYTES, beyond_limits
from driftline.records.rejection import RejectionCause


class Unreadable(NamedTuple):
    """The reason that a record has no fields to read."""

    cause: RejectionCause
    detail: str


class BareValue(NamedTuple):
    """An Avro or Protobuf value that is not an object, as a key often is."""

    value: Any


class Row(msgspec.Struct, gc=False):
    """A record's fields, which cost far less to make than a dict. See `row_type`."""

    slots: ClassVar[dict[str, str]]  # the attribute for each key

    def __len__(self) -> int:
        return 1  # Even with no fields, it is not an empty record.


def row_type(keys: Sequence[str]) -> type[Row]:
    """A Row that is made from the values of `keys`, in their order."""
    slots = {key: f"field{at}" for at, key in enumerate(keys)}
    made = msgspec.defstruct("Row", slots.values(), bases=(Row,), namespace={"slots": slots})
    return cast(type[Row], made)


# JSON is still bytes, and Avro and Protobuf are already read.
Body = bytes | dict[str, Any] | Row | BareValue | Unreadable | None

TOO_LARGE = Unreadable("too_large", f"the record is larger than {MAX_VALUE_BYTES >> 20} MiB")
_TOO_DEEP = Unreadable("malformed_json", f"the record is nested more than {MAX_DEPTH} levels deep")
# msgspec cannot name a struct's field with these.
_UNFIT_FOR_STRUCT = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')


class ParsedFields(NamedTuple):
    """The fields of the readable records, and the indexes of the others."""

    cells: list[Any]  # the values of the keys, record after record
    unreadable: dict[int, Unreadable]
    empty: list[int]


class FieldParser:
    """Picks `keys` out of each body, skipping other fields."""

    def __init__(self, keys: list[str]) -> None:
        self._keys = keys
        self._from_json: Callable[[bytes], msgspec.Struct] | None = None
        if not any(map(_UNFIT_FOR_STRUCT.search, keys)):
            renames = {f"field{at}": key for at, key in enumerate(keys)}
            fields = [(field, Any, None) for field in renames]
            record = msgspec.defstruct("Record", fields, rename=renames, gc=False)
            self._from_json = msgspec.json.Decoder(record).decode

    def parse(self, bodies: Sequence[Body]) -> ParsedFields:
        kinds = set(map(type, bodies)) if bodies and type(bodies[0]) is not bytes else set()
        read = kinds - {Unreadable, type(None)}
        if len(read) == 1 and issubclass(kind := read.pop(), dict | Row):
            if len(kinds) == 1:
                return ParsedFields(self._by_column(bodies), {}, [])
            return ParsedFields(
                self._by_column([body for body in bodies if type(body) is kind]),
                {index: body for index, body in enumerate(bodies) if type(body) is Unreadable},
                [index for index, body in enumerate(bodies) if body is None],
            )
        cells, unreadable, empty = parsed = ParsedFields([], {}, [])
        from_json = self._from_json
        for index, body in enumerate(within_limits(bodies)):
            if isinstance(body, dict):
                cells += map(body.get, self._keys)
                continue
            if not body:
                empty.append(index)
                continue
            try:
                if from_json and type(body) is bytes:
                    # msgspec checks the encoding of bytes only in the fields that it keeps.
                    if not body.isascii():
                        body.decode()
                    try:
                        cells += astuple(from_json(body))
                    except msgspec.DecodeError:
                        cells += astuple(from_json(_without_nans(body)))
                    continue
            except (ValueError, RecursionError):
                pass  # whole_object reads more, and says what is wrong with the rest.
            if isinstance(found := whole_object(body), Unreadable):
                unreadable[index] = found
            else:
                cells += map(found.get, self._keys)
        return parsed

    def _by_column(self, bodies: Sequence[Any]) -> list[Any]:
        """The cells of bodies that are already read, and all of one type."""
        width = len(self._keys)
        cells: list[Any] = [None] * (width * len(bodies))
        for at, key in enumerate(self._keys):
            if not isinstance(bodies[0], Row):
                cells[at::width] = map(dict.get, bodies, repeat(key))
            elif slot := bodies[0].slots.get(key):
                cells[at::width] = map(attrgetter(slot), bodies)
        return cells


def within_limits(bodies: Sequence[Body]) -> Sequence[Body]:
    large, deep = beyond_limits(bodies)
    if not large and not deep:
        return bodies
    refused = dict.fromkeys(deep, _TOO_DEEP) | dict.fromkeys(large, TOO_LARGE)
    return [refused.get(index, body) for index, body in enumerate(bodies)]


def whole_object(
    body: bytes | dict[str, Any] | Row | BareValue | Unreadable,
) -> dict[str, Any] | Unreadable:
    """All of a body's fields, or why it has none."""
    if isinstance(body, dict | Unreadable):
        return body
    if isinstance(body, Row):
        return dict(zip(body.slots, astuple(body), strict=True))
    if isinstance(body, BareValue):
        return Unreadable("not_an_object", "the value fits its schema, but is not an object")
    try:
        value = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        value = parse_leniently(body)
    if isinstance(value, dict | Unreadable):
        return value
    return Unreadable("not_an_object", "the record is JSON, but not an object")


def _without_nans(payload: bytes) -> bytes:
    """`NaN` and `Infinity` as nulls, which msgspec can read.

    JSON forbids a raw tab in a string, so a replacement inside one fails instead of misreading.
    """
    for word in (b"NaN", b"-Infinity", b"Infinity"):
        payload = payload.replace(word, b"null\t")
    return payload


def parse_leniently(payload: bytes) -> object:
    """Accepts `NaN` and `Infinity`, which Python writes although JSON has no such values."""
    try:
        return json.loads(payload.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        return Unreadable("not_utf8", f"byte {error.start} is not UTF-8")
    except json.JSONDecodeError as error:
        detail = f"broken JSON at character {error.pos}: {error.msg}"
    except ValueError:
        detail = "an integer has too many digits"
    except RecursionError:
        detail = "the JSON is nested too deeply"
    return Unreadable("malformed_json", detail)
