"""CSV and its relatives, a block at a time.

polars parses a tidy block straight into typed columns. Where a cell does not fit its type it
reads text instead, and where rows are untidy the csv module splits them. All three agree.
"""

import csv
import re
from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from driftline.decoding.frames import nameless
from driftline.decoding.values import warn_once
from driftline.errors import InputError
from driftline.records.schema import FeatureType
from driftline.sources.cleaning.cells import NumberReading, read_as_numbers, tidy_text
from driftline.sources.formats.column_types import ColumnTypes
from driftline.sources.formats.csv_dialect import CsvDialect, decimal_mark, read_dialect, split_rows
from driftline.sources.formats.dates import with_iso_dates
from driftline.sources.formats.typed_csv import DECIMAL, TEXT, WHOLE, Dtypes, read_tidy
from driftline.sources.io.lines import LineReader, TextBlock, as_text, opened, rows_at_once
from driftline.sources.io.origins import Origin
from driftline.sources.source import SourceChunk

_MARKED_CELLS = 200
# polars reads these as missing itself, which spares their columns the way through text.
_USUAL_MISSING = ("NA", "N/A", "NULL", "\\N")
_TOTALS = re.compile(rb'[\s,;|"]*+(grand )?(totals?|sum):?"? *[\t,;|]', re.IGNORECASE)


def read_delimited(
    origin: Origin, rows: int | None, text_columns: Collection[str]
) -> Iterator[SourceChunk]:
    return with_iso_dates(_chunks(origin, rows, text_columns))


def _chunks(
    origin: Origin, rows: int | None, text_columns: Collection[str]
) -> Iterator[SourceChunk]:
    with opened(origin) as stream:
        lines = LineReader(origin, stream, quote=b'"')
        dialect = read_dialect(origin, lines)
        parser = _CsvParser(origin, dialect, text_columns)
        last_row = b""
        while block := lines.take(rows_at_once(len(dialect.header), rows)):
            chunk = parser.parse(block)
            yield chunk
            rows = rows and rows - chunk.frame.height
            last_row = block.data.rstrip(b"\r\n\t ,;|").rpartition(b"\n")[2] or last_row
        if rows != 0 and _TOTALS.match(last_row):
            warn_once(f"{origin}: the last row looks like totals, but is read as data. Remove it.")


class _CsvParser:
    """Settles each column's type on the first block, and learns which dtype reads it fastest."""

    def __init__(self, origin: Origin, dialect: CsvDialect, text_columns: Collection[str]) -> None:
        self._origin = origin
        self._dialect = dialect
        names = _column_names(dialect.header)
        self._types = ColumnTypes(text_columns, origin.live)
        self._types.declare(names)
        self._mark = dialect.decimal_mark
        self._units = dict(zip(names, dialect.units, strict=True))
        self._dtypes: Dtypes = {}
        for name, cells in zip(names, dialect.sample, strict=True):
            dtype = TEXT if self._units[name] else _likely_dtype(cells, dialect)
            self._dtypes[name] = TEXT if name in self._types and dtype is DECIMAL else dtype
        self._unnamed = set(names) - set(dialect.header)
        self._columns: dict[str, FeatureType] = {}

    def parse(self, block: TextBlock) -> SourceChunk:
        frame = self._typed_cells(block.data)
        if frame is None:
            frame = self._text_cells(block)
        if frame.height == 0:
            return SourceChunk(frame, self._columns, block.share_read)
        strays: dict[str, NumberReading] = {}
        columns = [self._tidy(column, strays) for column in frame.get_columns()]
        if not self._columns:
            unused = self._unnamed & {c.name for c in columns if c.null_count() == len(c)}
            self._columns = {n: self._types[n] for n in self._dtypes if n not in unused}
        frame = pl.DataFrame([column for column in columns if column.name in self._columns])
        if all(column.has_nulls() for column in columns):
            frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        return SourceChunk(frame, self._columns, block.share_read, strays=strays)

    def _typed_cells(self, data: bytes) -> pl.DataFrame | None:
        dtypes = self._dtypes
        if self._mark != "." and b"." in data:  # The point may group thousands.
            dtypes = {name: TEXT if dtype is DECIMAL else dtype for name, dtype in dtypes.items()}
        wholes = [name for name, dtype in dtypes.items() if dtype is WHOLE]
        if wholes and _has_padded_numbers(data):
            dtypes = dtypes | dict.fromkeys(wholes, TEXT)
        if all(dtype is TEXT for dtype in dtypes.values()):
            return None
        return self._read_tidy(data, dtypes, list(_USUAL_MISSING) if b"N" in data else [])

    def _text_cells(self, block: TextBlock) -> pl.DataFrame:
        """Every cell as text, without the rows that repeat the header or are titles above those."""
        dtypes: Dtypes = dict.fromkeys(self._dtypes, TEXT)
        frame = self._read_tidy(block.data, dtypes, [])
        if frame is None:
            frame = pl.DataFrame(list(self._split_untidy(block)), schema=dtypes, orient="row")
        named = [(at, name) for at, name in enumerate(self._dialect.header) if name]
        repeats = [pl.nth(at).str.strip_chars().eq_missing(name) for at, name in named[:3]]
        header = frame.select(pl.all_horizontal(repeats)).to_series()
        if not header.any():
            return frame
        lone = pl.all_horizontal(pl.nth(range(1, frame.width)).fill_null("") == "")
        title = frame.select(lone).to_series() & header.shift(-1, fill_value=False)
        return frame.filter(~(header | title))

    def _read_tidy(self, data: bytes, dtypes: Dtypes, missing: list[str]) -> pl.DataFrame | None:
        return read_tidy(
            data, dtypes, self._dialect.separator, decimal_comma=self._mark == ",", missing=missing
        )

    def _split_untidy(self, block: TextBlock) -> Iterator[list[str]]:
        header, separator = self._dialect.header, self._dialect.separator
        width = len(header)
        needed = max(at for at, name in enumerate(header, 1) if name)
        text = as_text(self._origin, block.data, block.first_line)
        line = block.first_line
        misfit = None  # is a title, if the header follows it
        try:
            for lines_read, row in split_rows(text, separator, strict=True):
                if len(row) >= needed and not any(row[width:]) and any(row):
                    if misfit and row[:needed] != header[:needed]:
                        raise misfit
                    misfit = None
                    yield row[:width] + [""] * (width - len(row))
                elif any(row) and not row[0].startswith("#"):
                    misfit = misfit or InputError(
                        f"{self._origin}, line {line}: the header has {needed} cells, but this row "
                        f"has {len(row)}. Look for a lost or unquoted {separator!r}."
                    )
                    if any(row[1:]):
                        raise misfit
                line = block.first_line + lines_read
        except csv.Error as error:
            raise InputError(
                f"{self._origin}, line {line}: {error}. Look for a stray or unclosed quote."
            ) from None
        if misfit:
            raise misfit

    def _tidy(self, column: pl.Series, strays: dict[str, NumberReading]) -> pl.Series:
        name = column.name
        if column.dtype != TEXT:
            self._types.settle(column, "numeric")
            return column
        cells = nameless(column)
        if self._types.get(name) != "nominal":
            if self._mark is None:
                marked = cells.filter(cells.str.contains("^[^A-Za-z]*[0-9][.,][0-9][^A-Za-z]*$"))
                self._mark = decimal_mark(
                    self._origin, self._dialect.separator, marked[:_MARKED_CELLS]
                )
            reading = read_as_numbers(cells, self._mark or ".", self._units[name])
            if self._types.takes_numbers(column, reading):
                if reading.unreadable:
                    strays[name] = reading
                if reading.numbers.null_count() > column.null_count():
                    self._dtypes[name] = TEXT
                elif self._dtypes[name] is WHOLE and reading.numbers.dtype != WHOLE:
                    self._dtypes[name] = DECIMAL
                return reading.column.alias(name)
        self._dtypes[name] = TEXT
        return tidy_text(cells).alias(name)


def _column_names(header: list[str]) -> list[str]:
    names, taken = [], set(header)
    for position, name in enumerate(header, 1):
        if not name:
            name = f"column_{position}"
            while name in taken:
                name += "_"
        names.append(name)
    return names


def _likely_dtype(cells: list[str], dialect: CsvDialect) -> pl.DataType:
    """A wrong guess costs only time."""
    cells = [cell for cell in cells if cell not in _USUAL_MISSING]
    try:
        numbers = [float(cell.replace(dialect.decimal_mark or ".", ".")) for cell in cells]
    except ValueError:
        return TEXT
    if not numbers:
        return TEXT
    return WHOLE if "".join(cells).replace("-", "").isdecimal() else DECIMAL


def _has_padded_numbers(data: bytes) -> bool:
    """Whether some number is spelled like `007` or `+7`, which parsing would not keep."""
    text = np.frombuffer(b"\n" + data, np.uint8)
    digit = text - np.uint8(ord("0")) < 10
    inside_number = digit[:-2] | (text[:-2] == ord("."))
    return b"+" in data or bool(((text[1:-1] == ord("0")) & digit[2:] & ~inside_number).any())
