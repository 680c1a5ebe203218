"""A record's body, once any framing is off, and the fields in it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from driftline.decoding.json_objects import (
    UNFIT_FOR_STRUCT,
    UnreadableJsonError,
    parse_object,
    without_nans,
)
from driftline.decoding.limits import MAX_DEPTH, MAX_VALUE_BYTES, beyond_limits
from driftline.records.rejection import RejectionCause


class Unreadable(NamedTuple):
    cause: RejectionCause
    detail: str


# MessagePack, which is what an Avro record becomes. Its type tells it from JSON.
Packed = bytearray
Body = bytes | Packed | Unreadable | None

TOO_LARGE = Unreadable("too_large", f"the record is larger than {MAX_VALUE_BYTES >> 20} MiB")
TOO_DEEP = f"the record is nested more than {MAX_DEPTH} levels deep"


class Parsed(NamedTuple):
    cells: list[Any]  # the values of the keys, record after record
    unreadable: dict[int, Unreadable]
    empty: list[int]


class FieldParser:
    """Picks `keys` out of each body, skipping other fields."""

    def __init__(self, keys: list[str]) -> None:
        self._keys = keys
        self._from_json: Callable[[bytes], msgspec.Struct] | None = None
        self._from_packed: Callable[[Packed], msgspec.Struct] | None = None
        if not any(map(UNFIT_FOR_STRUCT.search, keys)):
            renames = {f"field{at}": key for at, key in enumerate(keys)}
            fields = [(field, Any, None) for field in renames]
            record = msgspec.defstruct("Record", fields, rename=renames, gc=False)
            self._from_json = msgspec.json.Decoder(record).decode
            self._from_packed = msgspec.msgpack.Decoder(record, ext_hook=_decimal).decode

    def parse(self, bodies: Sequence[Body]) -> Parsed:
        cells, unreadable, empty = parsed = Parsed([], {}, [])
        from_json, from_packed = self._from_json, self._from_packed
        for index, body in enumerate(within_limits(bodies)):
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
                        cells += astuple(from_json(without_nans(body)))
                    continue
                if from_packed and type(body) is Packed:
                    cells += astuple(from_packed(body))
                    continue
            except (ValueError, RecursionError):
                pass  # whole_object reads more, and says what is wrong with the rest.
            if isinstance(found := whole_object(body), Unreadable):
                unreadable[index] = found
            else:
                cells += map(found.get, self._keys)
        return parsed


def within_limits(bodies: Sequence[Body]) -> Sequence[Body]:
    large, deep = beyond_limits(bodies)
    if not large and not deep:
        return bodies
    refused = dict.fromkeys(deep, Unreadable("malformed_json", TOO_DEEP))
    refused |= dict.fromkeys(large, TOO_LARGE)
    return [refused.get(index, body) for index, body in enumerate(bodies)]


def whole_object(body: bytes | Packed | Unreadable) -> dict[str, Any] | Unreadable:
    if isinstance(body, Unreadable):
        return body
    if isinstance(body, Packed):
        value = unpacked(body)
        if isinstance(value, dict | Unreadable):
            return value
        return Unreadable("not_an_object", "the value is Avro, but not a record or a map")
    try:
        return parse_object(body)
    except UnreadableJsonError as error:
        return Unreadable(error.cause, str(error))


def unpacked(body: Packed) -> Any:
    try:
        return msgspec.msgpack.decode(body, ext_hook=_decimal)
    except ValueError:  # The kernel has checked all else.
        return Unreadable("not_utf8", "a string is not UTF-8")


def _decimal(scale: int, digits: memoryview) -> int | float:
    """The one extension: a decimal too long for a kernel's integers, with its scale as the code."""
    unscaled = int.from_bytes(digits, signed=True)
    return unscaled / int(10**scale) if scale else unscaled
