"""Reading framed Avro records, within the limits on nesting and size."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from io import BytesIO
from typing import Any

from driftline.decoding.bodies import TOO_LARGE, BareValue, Body, Unreadable, row_type
from driftline.decoding.limits import MAX_VALUE_BYTES
from driftline.serdes.avro_columns import FEWEST_RECORDS, AvroColumns
from driftline.serdes.avro_schema import NeedsBudgetError, SchemaRewriter
from driftline.serdes.fields import (
    MAX_VALUES,
    UNFOLDS,
    VALUES_PER_BYTE,
    SchemaError,
    Wanted,
    as_hex,
)

_LEFT_OVER = Unreadable("malformed_avro", "the record goes on after its schema ends")
# fastavro sets the limit, in its compiled code.
_TOO_DEEP = "the record is nested more than 200 levels deep, counting unions"
_BY_ERROR: dict[type[Exception], Unreadable] = {
    EOFError: Unreadable("malformed_avro", "the record ends before its schema does"),
    UnicodeDecodeError: Unreadable("not_utf8", "a string is not UTF-8"),
    LookupError: Unreadable("malformed_avro", "a union or an enum has no such choice"),
    RecursionError: Unreadable("malformed_avro", _TOO_DEEP),
    MemoryError: UNFOLDS,
    ValueError: Unreadable("malformed_avro", "a count or a decimal is too long"),
    OverflowError: Unreadable("malformed_avro", "a count or a decimal is too long"),
}
_ERRORS = tuple(_BY_ERROR)


class AvroReader:
    """Reads the records of one writer's schema, on one thread at a time.

    The ordinary records of a batch are read together, and fastavro reads or refuses the others.
    It hardly bounds a record's work. So a record is read under a budget of values, which is
    slower, unless its size and its schema show that it cannot pass the limit.

    Args:
        references: the schemas whose named types this one uses.
    """

    def __init__(self, text: str, references: Iterable[str], wanted: Wanted) -> None:
        self._values_left = 0
        try:
            schemas = [*map(json.loads, references), json.loads(text)]
            self._is_bytes = _is_bytes(schemas[-1])
            rewriter = SchemaRewriter(schemas, self._spend)
            self._budgeted, self._fields = rewriter.root(wanted), rewriter.field_count
            self._plain = self._budgeted
            with suppress(NeedsBudgetError, RecursionError):
                self._plain = SchemaRewriter(schemas, None).root(wanted)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            raise SchemaError("it is not a valid Avro schema") from None
        keys = [field["name"] for field in self._plain["fields"] if field["name"] is not None]
        self._is_record = "hook" not in self._plain
        # Rows are for ingest.
        self._row = (
            row_type([*dict.fromkeys(keys)]) if wanted and keys and self._is_record else None
        )

    def read(self, payloads: Sequence[bytes], start: int) -> list[Body]:
        """`start` is the size of their frames."""
        if self._is_bytes:  # Confluent's serializers write these with no length before them.
            return [
                TOO_LARGE if len(each) > MAX_VALUE_BYTES else BareValue(as_hex(each[start:]))
                for each in payloads
            ]
        if self._plain is self._budgeted or len(payloads) < FEWEST_RECORDS:
            return self._one_by_one(payloads, start)
        columns = AvroColumns(payloads, start, MAX_VALUES // VALUES_PER_BYTE)
        bodies, unusual = columns.read(self._plain, self._row)
        if not self._is_record:
            bodies = [each if type(each) is dict else BareValue(each) for each in bodies]
        others = self._one_by_one([payloads[index] for index in unusual], start)
        for index, body in zip(unusual, others, strict=True):
            if self._row and isinstance(body, dict):  # Bodies of one type are decoded faster.
                body = self._row(*map(body.get, self._row.slots))
            bodies[index] = body
        return bodies

    def _one_by_one(self, payloads: Sequence[bytes], start: int) -> list[Body]:
        from fastavro import schemaless_reader

        bodies: list[Body] = []
        for payload in payloads:
            schema, size = self._plain, len(payload)
            if schema is self._budgeted or size * VALUES_PER_BYTE > MAX_VALUES:
                if size > MAX_VALUE_BYTES:
                    bodies.append(TOO_LARGE)
                    continue
                schema = self._budgeted
                self._values_left = min(MAX_VALUES, size * VALUES_PER_BYTE + self._fields)
            stream = BytesIO(payload)
            stream.seek(start)
            try:
                value = schemaless_reader(stream, schema, None)
            except _ERRORS as error:
                bodies.append(next(_BY_ERROR[kind] for kind in _ERRORS if isinstance(error, kind)))
            else:
                body = value if type(value) is dict else BareValue(value)
                bodies.append(body if stream.tell() == size else _LEFT_OVER)
        return bodies

    def _spend(self, count: int, value: Any) -> Any:
        self._values_left -= count
        if self._values_left < 0:
            raise MemoryError
        return value


def _is_bytes(schema: Any) -> bool:
    return bool((schema.get("type") if isinstance(schema, dict) else schema) == "bytes")
