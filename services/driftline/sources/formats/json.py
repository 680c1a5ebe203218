"""JSON Lines and JSON arrays, with nested objects flattened to dotted columns."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from driftline.decoding.frames import nameless
from driftline.decoding.json_objects import UnreadableJsonError, parse_object
from driftline.errors import InputError
from driftline.records.categories import category_text
from driftline.sources.cleaning.cells import MAX_STRAY_SHARE, read_as_numbers
from driftline.sources.formats.column_types import ColumnTypes
from driftline.sources.formats.json_records import Records, json_records
from driftline.sources.formats.json_shape import Shape
from driftline.sources.io.lines import UNICODE, LineReader, opened, warn_once
from driftline.sources.io.origins import Origin
from driftline.sources.source import Chunk, check_width, type_of

MAX_FLATTENED_DEPTH = 32
# Records with few keys in common make a table far larger than their text.
MAX_BLOCK_CELLS = 2**24
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD]")
_INNER_ROWS = re.compile(rb'\[\s*+[{\[]|\{\s*+"0"')


def read_json_lines(
    origin: Origin, rows: int | None, text_columns: Collection[str]
) -> Iterator[Chunk]:
    parser = _Parser(str(origin), ColumnTypes(text_columns, origin.live))
    count, wraps_rows = 0, False
    with opened(origin) as stream:
        # JSON is Unicode, so a bad byte is one broken record and no sign of another encoding.
        for records in json_records(origin, LineReader(origin, stream, encodings=UNICODE), rows):
            if texts := list(filter(bytes.strip, records.texts)):
                yield parser.parse(records, texts)
                count += len(texts)
                wraps_rows = count == 1 != rows and _INNER_ROWS.search(texts[0]) is not None
    if wraps_rows:
        warn_once(
            f"{origin} is one JSON object, and so one row. If the rows lie inside it, pick them "
            "out first, as with jq .data, or save them with orient='records' in pandas."
        )


def table_of(name: str, objects: list[dict[str, Any]], text_columns: Collection[str]) -> Chunk:
    """As a file of these objects would be read."""
    parser = _Parser(name, ColumnTypes(text_columns, live=False))
    return parser.typed(parser.read_any_shape(name, objects), len(objects), None)


class _Parser:
    """Tries the shape of the records so far, and learns a new one from a block that has another."""

    def __init__(self, name: str, types: ColumnTypes) -> None:
        self._name, self._types = name, types
        self._dtypes: dict[str, pl.DataType] = {}  # as decoded, in the order of the columns
        self._nested: set[str] = set()
        self._shape: Shape | None = None
        self._warned = False

    def parse(self, records: Records, texts: list[bytes]) -> Chunk:
        """`texts` are those of the records that are not blank."""
        where = f"{self._name}, from line {records.block.first_line}"
        _check_cells(where, len(self._dtypes) * len(texts))
        rows, decoded = len(texts), self._shape and self._shape.read(texts)
        if not decoded:
            rows = len(objects := self._objects(records, rows))
            decoded = self.read_any_shape(where, objects) if objects else {}
        _check_cells(where, len(self._dtypes) * rows)
        chunk = self.typed(decoded, rows, records.block.share_read)
        return replace(chunk, skipped=len(texts) - rows)

    def _objects(self, records: Records, count: int) -> list[dict[str, Any]]:
        """Broken lines are skipped, as `serve` would reject them, unless the file starts so."""
        spare = 0 if not records.by_line else count if self._dtypes else MAX_STRAY_SHARE * count
        objects, broken, fault = [], 0, ""
        for position, text in enumerate(records.texts):
            try:
                if text.strip():
                    objects.append(_object(text))
            except UnreadableJsonError as error:
                fault = fault or f"{self._name}, line {records.line_of(position)}: {error}."
                if (broken := broken + 1) > spare:
                    raise InputError(f"{fault} Each row must be one JSON object.") from None
        if fault and not self._warned:
            self._warned = True
            warn_once(f"{fault} Such lines are skipped.")
        return objects

    def typed(self, decoded: dict[str, pl.Series], rows: int, share_read: float | None) -> Chunk:
        columns, strays = [], {}
        for name in self._dtypes:
            column = decoded.get(name)
            if column is None:
                column = _series(self._name, name, [None] * rows)
            if column.dtype == pl.String and self._types.get(name) != "nominal":
                reading = read_as_numbers(nameless(column), ".")
                if self._types.takes_numbers(column, reading):
                    column = reading.column.alias(name)
                    if reading.unreadable:
                        strays[name] = reading
            self._types.settle(column, type_of(column.dtype))
            columns.append(column)
        kinds = {name: self._types[name] for name in self._dtypes}
        return Chunk(pl.DataFrame(columns), kinds, share_read, ordered=False, strays=strays)

    def read_any_shape(self, where: str, objects: list[dict[str, Any]]) -> dict[str, pl.Series]:
        values = _flatten(where, objects, self._nested)
        check_width(self._name, len(self._dtypes.keys() | values.keys()))
        columns = {name: _series(self._name, name, each) for name, each in values.items()}
        for name, column in columns.items():
            if name not in self._dtypes or column.null_count() < len(column):
                self._dtypes[name] = column.dtype
        self._types.declare(self._dtypes)
        self._shape = Shape(self._dtypes, self._nested)
        return columns


def _object(text: bytes) -> dict[str, Any]:
    found = parse_object(text.strip())
    if _SURROGATE_ESCAPE.search(text):
        try:
            msgspec.json.encode(found)
        except (UnicodeEncodeError, RecursionError):
            raise UnreadableJsonError("not_utf8", "its text is not valid Unicode") from None
    return found


def _flatten(where: str, records: list[dict[str, Any]], nested: set[str]) -> dict[str, list[Any]]:
    """Each dotted name's values. As in Kafka records, a literal key wins over a nested one.

    The names of nested objects are added to `nested`, each with a final dot.
    """
    columns: dict[str, list[Any]] = {}

    def add(objects: list[dict[str, Any]], prefix: str, depth: int) -> None:
        if depth > MAX_FLATTENED_DEPTH:
            raise InputError(f"{where}: objects are nested more than {MAX_FLATTENED_DEPTH} deep.")
        keys = _keys_in_order(objects)
        _check_cells(where, (len(columns) + len(keys)) * len(objects))
        nested.add(prefix)
        for key in keys:
            values = [record.get(key) for record in objects]
            if dict in set(map(type, values)):
                add([v if type(v) is dict else {} for v in values], f"{prefix}{key}.", depth + 1)
                values = [None if type(value) is dict else value for value in values]
                if values.count(None) == len(values):
                    continue
            if earlier := columns.get(prefix + key):
                first, second = (values, earlier) if "." in key else (earlier, values)
                values = [b if a is None else a for a, b in zip(first, second, strict=True)]
            columns[prefix + key] = values

    add(records, "", 1)
    return columns


def _check_cells(where: str, cells: int) -> None:
    if cells > MAX_BLOCK_CELLS:
        raise InputError(f"{where}: the records have too few keys in common to form a table.")


def _keys_in_order(objects: list[dict[str, Any]]) -> list[str]:
    """In the order of the fullest record, so that a gap in the first one moves nothing."""
    fullest = max(objects, key=len)
    return list(dict.fromkeys(chain(fullest, chain.from_iterable(objects))))


def _series(source: str, name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds == {bool}:
            return pl.Series(name, values, pl.Boolean)
        if kinds == {list}:
            items = list(chain.from_iterable(filter(None, values)))
            if set(map(type, items)) <= {str}:
                return pl.Series(name, values, pl.List(pl.String))
            if set(map(type, items)) == {int} and max(map(abs, items)) < 2**63:
                return pl.Series(name, values, pl.List(pl.Int64))
        if kinds and kinds <= {int, float}:
            wholes = [value for value in values if type(value) is int] if int in kinds else []
            exact_up_to = 2**53 if float in kinds else 2**63 - 1
            if max(map(abs, wholes), default=0) <= exact_up_to:
                return pl.Series(name, values, pl.Float64 if float in kinds else pl.Int64)
        return pl.Series(name, values if kinds <= {str} else list(map(_text, values)), pl.String)
    except UnicodeEncodeError:
        raise InputError(f"{source}: {name!r} holds text that is not valid Unicode.") from None


def _text(value: Any) -> str | None:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return value if isinstance(value, str) else category_text(value)
