"""JSON Lines and JSON arrays, with nested objects flattened to dotted columns."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from driftline.decoding.bodies import Unreadable, whole_object
from driftline.decoding.changes import is_deletion
from driftline.decoding.frames import nameless
from driftline.decoding.nesting import Columns, paths_of
from driftline.decoding.values import warn_once
from driftline.decoding.wrappers import (
    PAYLOAD,
    SCHEMA,
    is_connect_envelope,
    object_in_text,
    unwrapped,
    with_logical_types,
)
from driftline.errors import InputError
from driftline.records.categories import category_text
from driftline.sources.cleaning.cells import MAX_STRAY_SHARE, read_as_numbers
from driftline.sources.formats.column_types import ColumnTypes
from driftline.sources.io.lines import MAX_LINE_BYTES, UNICODE, LineReader, TextBlock, opened
from driftline.sources.io.origins import Origin
from driftline.sources.source import SourceChunk, check_width, type_of

MAX_FLATTENED_DEPTH = 32
# Records with few keys in common make a table far larger than their text.
MAX_BLOCK_CELLS = 2**24
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD]")
_INNER_ROWS = re.compile(rb'\[\s*+[{\[]|\{\s*+"0"')
_DOCUMENT = re.compile(rb"\s*(\[|\{[ \t\r]*\n)")
_BETWEEN_OBJECTS = re.compile(r"[ \t\r\n,\[\]]*+")
_ONE_OBJECT = "Each row must be one JSON object."
_TOMBSTONE = {SCHEMA: None, PAYLOAD: None}

# A block, its objects, and how many of its lines were skipped.
_Parsed = tuple[TextBlock, list[dict[str, Any]], int]


def read_json(
    origin: Origin, rows: int | None, text_columns: Collection[str]
) -> Iterator[SourceChunk]:
    """Read objects that stand one on each line, indented one after another, or in an array."""
    table = _Tabulator(str(origin), text_columns, origin.live)
    count, wraps_rows = 0, False
    with opened(origin) as stream:
        # JSON is Unicode, so a bad byte is one broken record and no sign of another encoding.
        lines = LineReader(origin, stream, encodings=UNICODE)
        parse = _parse_document if _DOCUMENT.match(lines.start()) else _parse_lines
        for block, objects, skipped in parse(origin, lines, rows):
            events = _events(objects)
            chunk = table.chunk(f"{origin}, from line {block.first_line}", events)
            deletions = len(objects) - len(events)
            yield replace(chunk, share_read=block.share_read, skipped=skipped, deletions=deletions)
            count += len(objects) + skipped
            wraps_rows = count == 1 != rows and bool(
                _INNER_ROWS.search(block.data.lstrip(b"[ \t\r\n"))
            )
    if wraps_rows:
        warn_once(
            f"{origin} is one JSON object, and so one row. If the rows lie inside it, pick them "
            "out first, as with jq .data, or save them with orient='records' in pandas."
        )


def table_of(
    name: str, objects: list[dict[str, Any]], text_columns: Collection[str]
) -> SourceChunk:
    """The table that a file of these objects would give."""
    return _Tabulator(name, text_columns, live=False).chunk(name, _events(objects))


def _events(objects: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The records but for deletions, with each Connect schema applied to its payload."""
    if set().union(*objects).isdisjoint(("op", "OP", PAYLOAD)):
        return objects
    return [
        {PAYLOAD: with_logical_types(each[SCHEMA], each[PAYLOAD])}
        if is_connect_envelope(each)
        else each
        for each in objects
        if not is_deletion(each)
    ]


def _parse_lines(origin: Origin, lines: LineReader, rows: int | None) -> Iterator[_Parsed]:
    """Broken lines are skipped, as `serve` would reject them, unless the file starts so."""
    share, first_error = MAX_STRAY_SHARE, ""
    while block := lines.take(rows):
        texts = block.data.split(b"\n")
        count, objects, broken = len(list(filter(bytes.strip, texts))), [], 0
        parse = _unicode_object if _SURROGATE_ESCAPE.search(block.data) else whole_object
        for line, text in enumerate(map(bytes.strip, texts), block.first_line):
            if not text:
                continue
            if isinstance(found := parse(text), dict):
                objects.append(found)
                continue
            if text == b"null":  # as Kafka's console consumer prints a tombstone
                objects.append(_TOMBSTONE)
                continue
            first_error = first_error or f"{origin}, line {line}: {found.detail}."
            if (broken := broken + 1) > share * count:
                raise InputError(f"{first_error} {_ONE_OBJECT}")
        if broken:
            warn_once(f"{first_error} Such lines are skipped.")
        yield block, objects, broken
        rows, share = rows and rows - count, 1


def _parse_document(origin: Origin, lines: LineReader, rows: int | None) -> Iterator[_Parsed]:
    """Goes from object to object and not by line, since an array may be one line of any length."""
    decode, open_arrays = json.JSONDecoder().raw_decode, 0
    while rows != 0:
        text = lines.start().decode(errors="surrogateescape")
        objects, end = list[dict[str, Any]](), 0
        # The buffer's last object is often cut short, so an error counts only when no more comes.
        with suppress(ValueError, RecursionError):
            while len(objects) != rows:
                gap = between[0] if (between := _BETWEEN_OBJECTS.match(text, end)) else ""
                open_arrays += gap.count("[") - gap.count("]")
                if not text.startswith("{", end := end + len(gap)):
                    break
                found, end = decode(text, end)
                objects.append(found)
        block = lines.take_bytes(len(text[:end].encode(errors="surrogateescape")))
        if objects:
            yield block, objects, 0
            rows = rows and rows - len(objects)
        elif len(lines.start()) > MAX_LINE_BYTES:
            raise InputError(
                f"{origin}, line {lines.line}: no JSON object ends within "
                f"{MAX_LINE_BYTES >> 20} MiB. The file must hold one for each row."
            )
        if rows != 0 and not lines.read_more() and not objects:
            if text[end:]:
                raise InputError(f"{origin}, line {lines.line}: broken JSON. {_ONE_OBJECT}")
            if open_arrays:
                raise InputError(f"{origin}: the JSON array is cut short, or closed twice.")
            return


class _Tabulator:
    """Turns each block's objects into typed columns, which keep their order and their types."""

    def __init__(self, name: str, text_columns: Collection[str], live: bool) -> None:
        self._name, self._types = name, ColumnTypes(text_columns, live)
        self._texts = {column.casefold() for column in text_columns}
        self._columns: dict[str, None] = {}

    def chunk(self, where: str, objects: list[dict[str, Any]]) -> SourceChunk:
        values = _flatten(where, objects, self._texts) if objects else {}
        self._columns |= dict.fromkeys(values)
        check_width(self._name, len(self._columns))
        _check_cells(where, len(self._columns) * len(objects))
        self._types.declare(self._columns)
        columns, strays = [], {}
        for name in self._columns:
            column = _series(self._name, name, values.get(name) or [None] * len(objects))
            if column.dtype == pl.String and self._types.get(name) != "nominal":
                reading = read_as_numbers(nameless(column), ".")
                if self._types.takes_numbers(column, reading):
                    column = reading.column.alias(name)
                    if reading.unreadable:
                        strays[name] = reading
            self._types.settle(column, type_of(column.dtype))
            columns.append(column)
        kinds = {name: self._types[name] for name in self._columns}
        return SourceChunk(pl.DataFrame(columns), kinds, ordered=False, strays=strays)


def _unicode_object(text: bytes) -> dict[str, Any] | Unreadable:
    try:
        msgspec.json.encode(found := whole_object(text))
    except (UnicodeEncodeError, RecursionError):
        return Unreadable("not_utf8", "its text is not valid Unicode")
    return found


def _flatten(where: str, records: list[dict[str, Any]], texts: Collection[str]) -> Columns:
    """Each dotted name's values. As in Kafka records, a literal key wins over a nested one.

    Args:
        texts: the columns, in lower case, that stay text even if it is JSON.
    """
    columns: dict[str, list[Any]] = {}

    def add(objects: list[dict[str, Any]], prefix: str, depth: int) -> None:
        if depth > MAX_FLATTENED_DEPTH:
            raise InputError(f"{where}: objects are nested more than {MAX_FLATTENED_DEPTH} deep.")
        keys = _keys_in_order(objects)
        _check_cells(where, (len(columns) + len(keys)) * len(objects))
        for key, values in _in_one_case(objects, keys):
            if (nested := dict in set(map(type, values))) and (inner := _unwrapped(values)):
                values, nested = inner, dict in set(map(type, inner))
            if (prefix + key).casefold() not in texts and object_in_text(
                next(filter(None, values), None)
            ):
                values, nested = [object_in_text(value) or value for value in values], True
                values = [None if value == "{}" else value for value in values]
            if nested:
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


def _unwrapped(values: list[Any]) -> list[Any] | None:
    """What the wrappers hold. None unless every object is one."""
    inner = []
    for value in values:
        inner.append(held := unwrapped(value))
        if held is value and type(value) is dict and value:
            return None
    return inner


def _check_cells(where: str, cells: int) -> None:
    if cells > MAX_BLOCK_CELLS:
        raise InputError(f"{where}: the records have too few keys in common to form a table.")


def _in_one_case(objects: list[dict[str, Any]], keys: list[str]) -> Iterator[tuple[str, list[Any]]]:
    """Each key's values. Keys that differ in letter case, and share no record, are one."""
    spellings: dict[str, list[str]] = {}
    for key in keys:
        spellings.setdefault(key.casefold(), []).append(key)
    for alike in spellings.values():
        if len(alike) > 1 and all(len(record.keys() & alike) < 2 for record in objects):
            yield alike[0], paths_of((alike[0],)).pick(objects)[alike[0]]
        else:
            yield from ((key, [record.get(key) for record in objects]) for key in alike)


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
