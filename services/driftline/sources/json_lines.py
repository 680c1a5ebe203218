"""JSON Lines, with nested objects flattened to dotted columns."""

import json
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from driftline.errors import InputError
from driftline.records.categories import category_text
from driftline.records.frames import nameless
from driftline.records.json_objects import UnreadableJsonError, parse_object
from driftline.records.schema import FeatureType
from driftline.sources.cells import read_as_numbers
from driftline.sources.files import Block, LineReader, opened
from driftline.sources.source import Chunk, check_width

MAX_DEPTH = 32
# Records with few keys in common make a table far larger than their text.
MAX_BLOCK_CELLS = 2**24


def read_json_lines(path: Path, rows: int | None, text_columns: Collection[str]) -> Iterator[Chunk]:
    types: dict[str, FeatureType] = {}
    with opened(path) as stream:
        lines = LineReader(path, stream)
        while block := lines.take(rows):
            if not (records := _records(path, block)):
                continue
            values = _flatten(f"{path}, from line {block.first_line}", records)
            columns, unreadable = [], {}
            for name in dict.fromkeys(chain(types, values)):
                column = _series(path, name, values.get(name) or [None] * len(records))
                if name in text_columns:
                    types[name] = "nominal"
                if column.dtype == pl.String and types.get(name) != "nominal":
                    reading = read_as_numbers(nameless(column), ".")
                    types.setdefault(name, "numeric" if reading.is_numeric else "nominal")
                    if types[name] == "numeric":
                        column = reading.column.alias(name)
                        if reading.unreadable:
                            unreadable[name] = reading.unreadable
                types.setdefault(name, "numeric" if column.dtype.is_numeric() else "nominal")
                columns.append(column)
            check_width(str(path), len(types))
            yield Chunk(pl.DataFrame(columns), types, block.share_read, unreadable)
            rows = rows and rows - len(records)


def _records(path: Path, block: Block) -> list[dict[str, Any]]:
    records = []
    for number, line in enumerate(block.data.split(b"\n"), block.first_line):
        if line and not line.isspace():
            try:
                records.append(parse_object(line))
            except UnreadableJsonError as error:
                raise InputError(
                    f"{path}, line {number}: {error}. Each line must be one JSON object, in UTF-8."
                ) from None
    return records


def _flatten(where: str, records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Each dotted name's values. As in Kafka records, a literal key wins over a nested one."""
    columns: dict[str, list[Any]] = {}

    def add(objects: list[dict[str, Any]], prefix: str, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: objects are nested more than {MAX_DEPTH} deep.")
        keys = _keys_in_order(objects)
        if (len(columns) + len(keys)) * len(objects) > MAX_BLOCK_CELLS:
            raise InputError(f"{where}: the records have too few keys in common to form a table.")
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


def _keys_in_order(objects: list[dict[str, Any]]) -> list[str]:
    """In the order of the fullest record, so that a gap in the first one moves nothing."""
    fullest = max(objects, key=len)
    return list(dict.fromkeys(chain(fullest, chain.from_iterable(objects))))


def _series(path: Path, name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds == {bool}:
            return pl.Series(name, values, pl.Boolean)
        if kinds and kinds <= {int, float}:
            wholes = [value for value in values if type(value) is int] if int in kinds else []
            exact_up_to = 2**53 if float in kinds else 2**63 - 1
            if max(map(abs, wholes), default=0) <= exact_up_to:
                return pl.Series(name, values, pl.Float64 if float in kinds else pl.Int64)
        return pl.Series(name, values if kinds <= {str} else list(map(_text, values)), pl.String)
    except UnicodeEncodeError:
        raise InputError(f"{path}: {name!r} holds text that is not valid Unicode.") from None


def _text(value: Any) -> str | None:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return value if isinstance(value, str) else category_text(value)
