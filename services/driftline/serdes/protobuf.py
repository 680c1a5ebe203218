"""Reading Protobuf records: a frame is followed by the indexes of the message's type."""

from collections.abc import Sequence
from functools import partial

from driftline.decoding.bodies import TOO_LARGE, Body, Unreadable
from driftline.decoding.limits import MAX_VALUE_BYTES
from driftline.serdes.fields import SchemaError, Wanted
from driftline.serdes.framing import all_begin_with, read_grouped
from driftline.serdes.protobuf_message import MAX_DEPTH, MessageReader
from driftline.serdes.protobuf_schema import Indexes, MessageTypes

_NO_SUCH_TYPE = Unreadable(
    "malformed_protobuf", "the record's frame names a message type that is not expected"
)
_MAX_INDEX_BYTES = 3 * MAX_DEPTH

# A message's type, and the byte at which it begins. Or why it cannot be read.
_Place = tuple[Indexes, int] | Unreadable


class ProtobufReader:
    """Reads the records of one schema's message types."""

    def __init__(self, types: MessageTypes, wanted: Wanted) -> None:
        self._types, self._wanted = types, wanted
        self._readers: dict[Indexes, MessageReader | Unreadable] = {}

    def read(self, payloads: Sequence[bytes], start: int) -> list[Body]:
        """`start` is the size of their frames. Records with none are of the first type."""
        place = partial(self._place, start)
        # Nearly always, all are of one type.
        if not isinstance(first := place(payloads[0]), Unreadable):
            alike = all_begin_with(payloads, payloads[0][: first[1]])
            if alike and max(map(len, payloads)) <= MAX_VALUE_BYTES:
                return self._read_at(first, payloads)
        return read_grouped(list(map(place, payloads)), payloads, self._read_at)

    def _place(self, start: int, payload: bytes) -> _Place:
        if len(payload) > MAX_VALUE_BYTES:
            return TOO_LARGE
        if not start:
            return next(iter(self._types)), 0
        # A count and then the indexes, as zigzag varints. A count of 0 stands for the first type.
        numbers, number, shift = list[int](), 0, 0
        for end, byte in enumerate(payload[start : start + _MAX_INDEX_BYTES], start + 1):
            number, shift = number | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                numbers.append(number >> 1 ^ -(number & 1))
                number = shift = 0
                if len(numbers) > numbers[0]:
                    indexes = tuple(numbers[1:]) if numbers[0] else (0,)
                    return (indexes, end) if indexes in self._types else _NO_SUCH_TYPE
        return _NO_SUCH_TYPE

    def _read_at(self, place: _Place, payloads: Sequence[bytes]) -> list[Body]:
        if isinstance(place, Unreadable):
            return [place] * len(payloads)
        indexes, start = place
        if indexes not in self._readers:
            try:
                self._readers[indexes] = MessageReader(self._types[indexes], self._wanted)
            except SchemaError as error:
                detail = f"the message type is not usable: {error}"
                self._readers[indexes] = Unreadable("unusable_schema", detail)
        if isinstance(reader := self._readers[indexes], Unreadable):
            return [reader] * len(payloads)
        return reader.read([payload[start:] for payload in payloads])
