"""Reading messages of one Protobuf type with Google's library, a field at a time for a batch."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, repeat
from operator import attrgetter, methodcaller, setitem
from typing import Any

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from driftline.decoding.bodies import BareValue, Body, Unreadable, row_type
from driftline.decoding.values import short_repr
from driftline.serdes import fields
from driftline.serdes.fields import UNFOLDS, SchemaError, Wanted, as_hex, wanted_as
from driftline.serdes.protobuf_values import WELL_KNOWN

# As in Google's parsers.
MAX_DEPTH = 100
# A message that is parsed apart is first copied. So many of its bytes count as a value.
_BYTES_PER_VALUE = 64
# So many parsed messages stay in the processor's cache while their fields are read.
_AT_ONCE = 256

_BY_ERROR: dict[type[Exception], Unreadable] = {
    DecodeError: Unreadable(
        "malformed_protobuf", "the record is not Protobuf, or a string in it is not UTF-8"
    ),
    RecursionError: Unreadable(
        "malformed_protobuf", f"the record is nested more than {MAX_DEPTH} levels deep"
    ),
    OverflowError: Unreadable("malformed_protobuf", "a decimal is too long"),
    MemoryError: UNFOLDS,
}
_ERRORS = tuple(_BY_ERROR)

# Gives a value for each of its items.
Column = Callable[[Sequence[Any]], Iterable[Any]]


@dataclass(slots=True)
class _Projection:
    """A message type, cut down to the fields that are wanted."""

    name: str
    combine: Callable[..., Any] | None  # makes its value of its fields; by default, a dict
    columns: dict[str, Column] = field(default_factory=dict)
    kind: Any = None  # the class of its messages

    def values(self, messages: Sequence[Any]) -> list[Any]:
        if self.combine:
            return list(map(self.combine, *(column(messages) for column in self.columns.values())))
        rows = list(map(dict.copy, repeat(dict.fromkeys(self.columns), len(messages))))
        for key, column in self.columns.items():
            deque(map(setitem, rows, repeat(key), column(messages)), 0)
        return rows


class MessageReader:
    """Reads the wanted fields of one message type, on one thread at a time.

    Google's parser does not bound memory: two bytes can make a message of thousands of fields. So
    it gets a copy of the type with only the wanted fields, in which a message that may repeat or
    recur is plain bytes. Those are parsed apart, under a budget of values for each record.
    """

    def __init__(self, descriptor: Any, wanted: Wanted) -> None:
        self._file = FileDescriptorProto(name="projections.proto", syntax="proto3")
        self._projections: dict[tuple[str, Wanted], _Projection] = {}
        self._budgeted, self._values_left, self._depth = False, 0, 0
        pool = DescriptorPool()
        try:
            self._root = self._project(descriptor, wanted)
            pool.Add(self._file)
        except (TypeError, KeyError, RecursionError):
            raise SchemaError("its types are nested too deeply, or are not valid") from None
        for each in self._projections.values():
            each.kind = GetMessageClass(pool.FindMessageTypeByName(each.name))
        self._well_known = self._root.combine is not None
        # Rows are for ingest. The root is inside itself only where all of it is wanted.
        if wanted and self._root.columns and not self._well_known:
            self._root.combine = row_type(list(self._root.columns))
        self._fields = sum(2 * len(each.columns) + 1 for each in self._projections.values())

    def read(self, messages: Sequence[bytes]) -> list[Body]:
        return self._in_pieces(messages, 1 if self._budgeted else _AT_ONCE)

    def _in_pieces(self, messages: Sequence[bytes], size: int) -> list[Body]:
        bodies: list[Body] = []
        # Parsing into these again is quicker than making more. They free nothing until they go.
        holders = [self._root.kind() for _ in messages[:size]]
        for first in range(0, len(messages), size):
            piece = messages[first : first + size]
            bodies += self._read_piece(piece, holders[: len(piece)])
        return bodies

    def _read_piece(self, messages: Sequence[bytes], holders: list[Any]) -> list[Body]:
        allowed = len(messages[0]) * fields.VALUES_PER_BYTE + self._fields
        self._values_left, self._depth = min(fields.MAX_VALUES, allowed), 1
        try:
            deque(map(self._root.kind.ParseFromString, holders, messages), 0)
            values = self._root.values(holders)
        except _ERRORS as error:
            if len(messages) > 1:
                return self._in_pieces(messages, 1)
            return [next(_BY_ERROR[kind] for kind in _ERRORS if isinstance(error, kind))]
        if self._well_known:
            return [value if type(value) is dict else BareValue(value) for value in values]
        return values

    def _project(self, descriptor: Any, wanted: Wanted) -> _Projection:
        """Made once for all its uses, which lets it contain itself."""
        names, combine = WELL_KNOWN.get(descriptor.full_name, ((), None))
        if descriptor.GetOptions().map_entry:
            names, combine = ("key", "value"), _map_entry
        if (key := (descriptor.full_name, None if combine else wanted)) in self._projections:
            return self._projections[key]
        copy = self._file.message_type.add(name=f"M{len(self._projections)}")
        projection = self._projections[key] = _Projection(copy.name, combine)
        for each in [descriptor.fields_by_name[name] for name in names] or descriptor.fields:
            name, inner = wanted_as((each.name, each.json_name), key[1])
            if name and each.type != Field.TYPE_GROUP:
                projection.columns[name] = self._column(each, inner, copy)
            elif name and wanted:
                raise SchemaError(f"{short_repr(name)} is a group, which is not supported")
        return projection

    def _column(self, original: Any, wanted: Wanted, into: DescriptorProto) -> Column:
        """Add a field to the copy of its message, and give the function that reads it."""
        name = f"f{original.number}"
        label = Field.LABEL_REPEATED if original.is_repeated else Field.LABEL_OPTIONAL
        copy = into.field.add(name=name, number=original.number, type=original.type, label=label)
        convert: Column = _unchanged
        if original.enum_type:
            copy.type = Field.TYPE_INT32
            symbols = {each.number: each.name for each in reversed(original.enum_type.values)}
            convert = partial(_symbols, symbols)
        elif original.type == Field.TYPE_BYTES:
            convert = partial(map, as_hex)
        elif inner := original.message_type:
            projection = self._project(inner, None if original.is_repeated else wanted)
            if projection.combine:
                bounded = not any(each.message_type for each in inner.fields)
            else:
                bounded = wanted is not None
            if bounded and not original.is_repeated:
                copy.type_name, convert = f".{projection.name}", projection.values
            else:
                self._budgeted, copy.type = True, Field.TYPE_BYTES
                convert = partial(self._parse_apart, projection)
                if not original.is_repeated and not original.containing_oneof:
                    copy.label = Field.LABEL_REPEATED
                    return partial(_merged, attrgetter(name), convert)
        get = attrgetter(name)
        if original.is_repeated:
            is_map = original.message_type and original.message_type.GetOptions().map_entry
            collect: Any = dict if is_map else list
            return lambda messages: [collect(convert(get(message))) for message in messages]
        if not original.has_presence or (
            original.containing_type.GetOptions().map_entry and not original.message_type
        ):
            if convert is _unchanged:
                return partial(map, get)
            return lambda messages: convert(list(map(get, messages)))
        # In the copy, a field tells whether it is set by being in a oneof.
        oneof = f"o_{original.containing_oneof.name}" if original.containing_oneof else f"p{name}"
        if oneof not in (declared := [each.name for each in into.oneof_decl]):
            into.oneof_decl.add(name=oneof)
        copy.oneof_index = [*declared, oneof].index(oneof)
        (unset,) = convert([original.default_value]) if original.has_default_value else [None]
        return partial(_optional, name, convert, unset)

    def _parse_apart(self, projection: _Projection, messages: Sequence[bytes]) -> list[Any]:
        if not messages:
            return []
        self._values_left -= len(messages) * (1 + len(projection.columns))
        if self._values_left >= 0:
            self._values_left -= sum(map(len, messages)) // _BYTES_PER_VALUE
        if self._values_left < 0:
            raise MemoryError
        if self._depth == MAX_DEPTH:
            raise RecursionError
        self._depth += 1
        values = projection.values(list(map(projection.kind.FromString, messages)))
        self._depth -= 1
        return values


def _unchanged(values: Sequence[Any]) -> Sequence[Any]:
    return values


def _symbols(symbols: dict[int, str], numbers: Sequence[int]) -> Iterable[Any]:
    return map(symbols.get, numbers, numbers)


def _map_entry(key: object, value: Any) -> tuple[str, Any]:
    return str(key).lower() if type(key) is bool else str(key), value


def _optional(name: str, convert: Column, unset: Any, messages: Sequence[Any]) -> Iterable[Any]:
    present = list(map(methodcaller("HasField", name), messages))
    values = convert(list(map(attrgetter(name), compress(messages, present))))
    return values if all(present) else _spread(values, present, unset)


def _merged(get: Callable[[Any], Any], convert: Column, messages: Sequence[Any]) -> list[Any]:
    """A message may come in several parts, which are read as one."""
    parts = list(map(get, messages))
    return _spread(convert([b"".join(each) for each in parts if each]), parts, None)


def _spread(values: Iterable[Any], present: Sequence[Any], unset: Any) -> list[Any]:
    given = iter(values)
    return [next(given) if is_set else unset for is_set in present]
