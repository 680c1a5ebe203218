"""CSV and its relatives, a block at a time.

polars parses a tidy block straight into typed columns. Where a cell does not fit its type it
reads text instead, and where rows are untidy the csv module splits them. All three agree.
"""

import csv
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from driftline.errors import InputError
from driftline.records.frames import nameless
from driftline.records.schema import FeatureType
from driftline.sources.cells import MISSING, UNKNOWN, read_as_numbers
from driftline.sources.files import Block, LineReader, as_text, opened
from driftline.sources.layout import Layout, find_layout, split_rows
from driftline.sources.source import Chunk

_Dtypes = dict[str, pl.DataType]
_TEXT, _WHOLE, _DECIMAL = pl.String(), pl.Int64(), pl.Float64()


def read_delimited(path: Path, rows: int | None, text_columns: Collection[str]) -> Iterator[Chunk]:
    with opened(path) as stream:
        lines = LineReader(path, stream, quote=b'"')
        layout = find_layout(path, lines.peek())
        lines.skip(layout.header_lines)
        parser = _Parser(path, layout, text_columns)
        while block := lines.take(rows):
            chunk = parser.parse(block)
            yield chunk
            rows = rows and rows - chunk.frame.height


class _Parser:
    """Settles each column's type on the first block, and learns which dtype reads it fastest."""

    def __init__(self, path: Path, layout: Layout, text_columns: Collection[str]) -> None:
        self._path = path
        self._layout = layout
        names = _column_names(layout.header)
        self._types: dict[str, FeatureType] = {n: "nominal" for n in names if n in text_columns}
        self._units = dict(zip(names, layout.units, strict=True))
        self._dtypes: _Dtypes = {}
        for name, cells in zip(names, layout.sample, strict=True):
            dtype = _TEXT if self._units[name] else _likely_dtype(cells, layout)
            self._dtypes[name] = _TEXT if name in self._types and dtype is _DECIMAL else dtype
        self._unnamed = set(names) - set(layout.header)
        self._columns: dict[str, FeatureType] = {}

    def parse(self, block: Block) -> Chunk:
        frame = self._typed_cells(block.data)
        if frame is None:
            frame = self._text_cells(block)
        if frame.height == 0:
            return Chunk(frame, self._columns, block.share_read)
        unreadable: dict[str, int] = {}
        columns = [self._tidy(column, unreadable) for column in frame.get_columns()]
        if not self._columns:
            unused = self._unnamed & {c.name for c in columns if c.null_count() == len(c)}
            self._columns = {n: self._types[n] for n in self._dtypes if n not in unused}
        frame = pl.DataFrame([column for column in columns if column.name in self._columns])
        if all(column.has_nulls() for column in columns):
            frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        return Chunk(frame, self._columns, block.share_read, unreadable)

    def _typed_cells(self, data: bytes) -> pl.DataFrame | None:
        dtypes = self._dtypes
        if self._layout.decimal_mark == "," and b"." in data:  # The point may group thousands.
            dtypes = {name: _TEXT if dtype is _DECIMAL else dtype for name, dtype in dtypes.items()}
        wholes = [name for name, dtype in dtypes.items() if dtype is _WHOLE]
        if wholes and _has_padded_numbers(data):
            dtypes = dtypes | dict.fromkeys(wholes, _TEXT)
        if all(dtype is _TEXT for dtype in dtypes.values()):
            return None
        return self._read_tidy(data, dtypes)

    def _text_cells(self, block: Block) -> pl.DataFrame:
        """Every cell as text, without the rows that repeat the header."""
        dtypes: _Dtypes = dict.fromkeys(self._dtypes, _TEXT)
        frame = self._read_tidy(block.data, dtypes)
        if frame is None:
            frame = pl.DataFrame(list(self._split_untidy(block)), schema=dtypes, orient="row")
        named = [(at, name) for at, name in enumerate(self._layout.header) if name]
        repeats = [pl.nth(at).str.strip_chars().eq_missing(name) for at, name in named[:3]]
        return frame.filter(~pl.all_horizontal(repeats))

    def _read_tidy(self, data: bytes, dtypes: _Dtypes) -> pl.DataFrame | None:
        """None if polars cannot read the block, or might misread it."""
        separator = self._layout.separator
        if b'"' in data and f'{separator} "'.encode() in data:
            return None
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                schema=dtypes,
                separator=separator,
                decimal_comma=self._layout.decimal_mark == ",",
            )
        except pl.exceptions.PolarsError:
            return None
        # polars fills up short rows, which would hide a lost separator.
        if frame.to_series(-1).has_nulls():
            separators = (frame.width - 1) * frame.height
            if data.count(separator.encode()) != separators + _count_in_cells(frame, separator):
                return None
        return frame

    def _split_untidy(self, block: Block) -> Iterator[list[str]]:
        width = len(self._dtypes)
        needed = max(at for at, name in enumerate(self._layout.header, 1) if name)
        text = as_text(self._path, block.data, block.first_line)
        line = block.first_line
        try:
            for lines_read, row in split_rows(text, self._layout.separator, strict=True):
                if len(row) >= needed and not any(row[width:]):
                    yield row[:width] + [""] * (width - len(row))
                elif any(row) and not row[0].startswith("#"):
                    raise InputError(
                        f"{self._path}, line {line}: the header has {needed} cells, but this row "
                        f"has {len(row)}. Look for a lost or unquoted {self._layout.separator!r}."
                    )
                line = block.first_line + lines_read
        except csv.Error as error:
            raise InputError(
                f"{self._path}, line {line}: {error}. Look for a stray or unclosed quote."
            ) from None

    def _tidy(self, column: pl.Series, unreadable: dict[str, int]) -> pl.Series:
        name = column.name
        if column.dtype != _TEXT:
            self._types.setdefault(name, "numeric")
            return column
        column = nameless(column)
        if self._types.get(name) != "nominal":
            reading = read_as_numbers(column, self._layout.decimal_mark, self._units[name])
            if name not in self._types:
                self._types[name] = "numeric" if reading.is_numeric else "nominal"
            if self._types[name] == "numeric":
                if reading.unreadable:
                    unreadable[name] = reading.unreadable
                if reading.numbers.null_count() > column.null_count():
                    self._dtypes[name] = _TEXT
                elif self._dtypes[name] is _WHOLE and reading.numbers.dtype != _WHOLE:
                    self._dtypes[name] = _DECIMAL
                return reading.column.alias(name)
        self._dtypes[name] = _TEXT
        return _tidy_text(column).alias(name)


def _column_names(header: list[str]) -> list[str]:
    names, taken = [], set(header)
    for position, name in enumerate(header, 1):
        if not name:
            name = f"column_{position}"
            while name in taken:
                name += "_"
        names.append(name)
    return names


def _likely_dtype(cells: list[str], layout: Layout) -> pl.DataType:
    """A wrong guess costs only time."""
    try:
        numbers = [float(cell.replace(layout.decimal_mark, ".")) for cell in cells]
    except ValueError:
        return _TEXT
    if not numbers:
        return _TEXT
    return _WHOLE if "".join(cells).replace("-", "").isdecimal() else _DECIMAL


def _has_padded_numbers(data: bytes) -> bool:
    """Whether some number is spelled like `007` or `+7`, which parsing would not keep."""
    text = np.frombuffer(b"\n" + data, np.uint8)
    digit = text - np.uint8(ord("0")) < 10
    inside_number = digit[:-2] | (text[:-2] == ord("."))
    return b"+" in data or bool(((text[1:-1] == ord("0")) & digit[2:] & ~inside_number).any())


def _count_in_cells(frame: pl.DataFrame, separator: str) -> int:
    texts = (nameless(column) for column in frame.get_columns() if column.dtype == _TEXT)
    return sum(int(text.str.count_matches(separator, literal=True).sum()) for text in texts)


def _tidy_text(column: pl.Series) -> pl.Series:
    """Without padding, and null where a value is marked as missing."""
    changes: dict[str, str | None] = {}
    for cell in column.unique().to_list():
        if cell is not None:
            text = cell.strip()
            if text in MISSING or text == UNKNOWN:
                changes[cell] = None
            elif text != cell:
                changes[cell] = text
    return column.replace(changes) if changes else column
