"""A record's body, once any framing is off, and the fields in it."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter, length_hint
from typing import Any, ClassVar, NamedTuple, NoReturn, cast

import msgspec
from msgspec.structs import astuple

from driftline.decoding.limits import MAX_DEPTH, MAX_VALUE_BYTES, beyond_limits
from driftline.decoding.nesting import Columns, FieldPaths, respelled, same_names
from driftline.decoding.wrappers import SCHEMA, object_in_text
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
_MISSES_A_STRUCT, _MOST_KEYS = 256, 8192
_parse = msgspec.json.decode
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class ParsedFields(NamedTuple):
    """The fields of the readable records, and the indexes of the others."""

    columns: Columns  # by key
    unreadable: dict[int, Unreadable]
    empty: list[int]


class FieldParser:
    """Picks the keys of `paths` out of each body, skipping other fields.

    JSON is read into a struct that lists the keys of earlier records, and refuses any other. So
    only a record with a new key is searched for one in another letter case. Both ways agree.
    """

    def __init__(self, paths: FieldPaths) -> None:
        self._paths, self._keys = paths, paths.keys
        self._unparsed = {SCHEMA} if paths.reads_connect_schema else set()
        self._decode: Callable[[bytes], Any] = _refuse
        self._cells: Callable[[Any], Iterable[Any]] = astuple
        self._misses, self._seen = 0, Counter[str]()  # records that did not fit, and their keys

    def parse(self, bodies: Sequence[Body]) -> ParsedFields:
        kinds = set(map(type, bodies))
        read = kinds - {Unreadable, type(None)}
        if len(read) == 1 and issubclass(kind := read.pop(), dict | Row):
            if len(kinds) == 1:
                return ParsedFields(self._by_column(bodies), {}, [])
            return ParsedFields(
                self._by_column([body for body in bodies if type(body) is kind]),
                {index: body for index, body in enumerate(bodies) if type(body) is Unreadable},
                [index for index, body in enumerate(bodies) if body is None],
            )
        limited: Sequence[Any] = within_limits(bodies)
        plain = kinds == {bytes} and limited is bodies and _are_utf8(limited)
        cells, unreadable, empty, rest = list[Any](), {}, [], iter(limited)
        while True:
            try:
                # One loop in C, as far as the next record that does not fit.
                structs = map(self._decode, rest if plain else map(_checked, rest))
                cells.extend(chain.from_iterable(map(self._cells, structs)))
                break
            except (ValueError, RecursionError):
                index = len(limited) - length_hint(rest) - 1
            if (body := limited[index]) is None or body == b"":
                empty.append(index)
            elif isinstance(found := self._read_slowly(body), Unreadable):
                unreadable[index] = found
            else:
                cells += found
        columns = {key: cells[at :: len(self._keys)] for at, key in enumerate(self._keys)}
        return ParsedFields(columns, unreadable, empty)

    def _read_slowly(self, body: Any) -> Iterable[Any] | Unreadable:
        # Where this fails, whole_object reads more, and says what is wrong with the rest.
        with suppress(ValueError, RecursionError):
            if (strict := _without_nans(_checked(body))) != body:
                with suppress(msgspec.DecodeError):
                    return self._cells(self._decode(strict))
            try:
                fields = _split(body)
            except msgspec.DecodeError:
                fields = _split(strict)
            self._learn_keys(fields.keys())
            raws = zip(self._keys, map(respelled(fields, self._keys).get, self._keys), strict=True)
            return [raw if key in self._unparsed else raw and _parse(raw) for key, raw in raws]
        if isinstance(whole := whole_object(body), Unreadable):
            return whole
        return map(respelled(whole, self._keys).get, self._keys)

    def _learn_keys(self, latest: Collection[str]) -> None:
        """Now and then, make a struct anew. msgspec looks for its fields in their order."""
        if len(self._seen) > _MOST_KEYS:
            self._seen.clear()
        self._seen.update(latest)
        self._misses += 1
        if self._misses % _MISSES_A_STRUCT != 1:
            return
        spelled = {key: own for own, key in same_names(latest, self._keys).items()}
        wanted = {spelled.get(key, key): key for key in self._keys}
        usual = chain(latest, (key for key, count in self._seen.items() if count > 1), wanted)
        listed = dict.fromkeys(k for k in usual if k in wanted or not self._paths.resembles(k))
        if any(map(_UNFIT_FOR_STRUCT.search, listed)):
            return
        slots = {key: f"field{at}" for at, key in enumerate(listed)}
        parsed = {own for own, key in wanted.items() if key not in self._unparsed}
        struct = msgspec.defstruct(
            "Record",
            [(slot, Any if key in parsed else msgspec.Raw, None) for key, slot in slots.items()],
            rename={slot: key for key, slot in slots.items()},
            gc=False,
            forbid_unknown_fields=True,
        )
        self._decode = msgspec.json.Decoder(struct).decode
        self._cells = _getter([slots[own] for own in wanted])

    def _by_column(self, bodies: Sequence[Any]) -> Columns:
        """The columns of bodies that are already read, and all of one type."""
        if not isinstance(bodies[0], Row):
            return self._paths.pick(bodies)
        slots = respelled(bodies[0].slots, self._keys)
        return {
            key: list(map(attrgetter(slots[key]), bodies)) if key in slots else [None] * len(bodies)
            for key in self._keys
        }


def _getter(slots: list[str]) -> Callable[[Any], Iterable[Any]]:
    """As `attrgetter`, which gives no tuple for fewer than two."""
    if len(slots) > 1:
        return attrgetter(*slots)
    return lambda struct: [getattr(struct, slot) for slot in slots]


def _refuse(body: bytes) -> NoReturn:
    raise msgspec.DecodeError


def _are_utf8(bodies: Sequence[bytes]) -> bool:
    try:
        return all(map(bytes.isascii, bodies)) or bool(b"\n".join(bodies).decode())
    except UnicodeDecodeError:
        return False


def _checked(body: Body) -> bytes:
    """Raises ValueError unless it is UTF-8. msgspec checks only the fields that it parses."""
    if type(body) is not bytes:
        raise ValueError
    if not body.isascii():
        body.decode()
    return body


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
    # Some producers encode twice.
    inner = object_in_text(value)
    return inner or Unreadable("not_an_object", "the record is JSON, but not an object")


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
