"""Weka's ARFF, dense or sparse, a block at a time. Declared types win over how cells look."""

import re
from collections.abc import Collection, Iterator

import polars as pl

from driftline.errors import InputError
from driftline.records.columns import shown
from driftline.records.frames import nameless
from driftline.records.schema import FeatureType
from driftline.sources.arff_header import QUOTED, Attribute, read_header, unquoted
from driftline.sources.cells import UNKNOWN, read_as_numbers, tidy_text
from driftline.sources.files import Block, LineReader, as_text, opened, rows_at_once
from driftline.sources.origins import Origin
from driftline.sources.source import Chunk, same_names
from driftline.sources.tidy import DECIMAL, TEXT, WHOLE, Dtypes, read_tidy

_Row = list[str | None]
_BEFORE_COMMENT = re.compile(rf"""(?:{QUOTED}|[^%'"](?:[^%,'"]|(?<![\s,{{])['"])*+)*+""")
_CELL = re.compile(rf"\s*+({QUOTED}|[^,]*+)\s*+(?:,|(.))")
_SPACED_CELL = re.compile(rf"{QUOTED}|\S++")
_SPARSE_CELL = re.compile(rf"""\s*+([0-9]{{1,9}})\s++({QUOTED}|[^,]*+)\s*+,|[\s,]++|(.)""")
_SPECIAL = re.compile(r"""[%'"]""")


class _BadRowError(Exception):
    pass


def read_arff(origin: Origin, rows: int | None, text_columns: Collection[str]) -> Iterator[Chunk]:
    with opened(origin) as stream:
        lines = LineReader(origin, stream)
        attributes = read_header(origin, lines)
        parser = _Parser(origin, attributes, text_columns)
        while block := lines.take(rows_at_once(len(attributes), rows)):
            chunk = parser.parse(block)
            yield chunk
            rows = rows and rows - chunk.frame.height


class _Parser:
    def __init__(
        self, origin: Origin, attributes: list[Attribute], text_columns: Collection[str]
    ) -> None:
        self._origin, self._attributes = origin, attributes
        as_text = same_names([attribute.name for attribute in attributes], text_columns)
        self._columns: dict[str, FeatureType] = {
            each.name: "numeric"
            if each.kind == "numeric" and each.name not in as_text
            else "nominal"
            for each in attributes
        }
        self._texts: Dtypes = dict.fromkeys(self._columns, TEXT)
        self._dtypes = dict(self._texts)  # those that read the last block, and so likely the next
        self._omitted: _Row = [attribute.omitted for attribute in attributes]

    def parse(self, block: Block) -> Chunk:
        frame = self._read_tidy(block.data)
        if frame is None:
            frame = pl.DataFrame(list(self._split_untidy(block)), schema=self._texts, orient="row")
        unreadable: dict[str, int] = {}
        columns = []
        for attribute, column in zip(self._attributes, frame.get_columns(), strict=True):
            if column.dtype == TEXT:
                column, count = self._from_text(attribute, nameless(column))
                if count:
                    unreadable[attribute.name] = count
            columns.append(column.alias(attribute.name))
        return Chunk(pl.DataFrame(columns), self._columns, block.share_read, unreadable)

    def _read_tidy(self, data: bytes) -> pl.DataFrame | None:
        """polars knows one kind of quote, and neither escapes, comments nor sparse rows."""
        quote = '"' if b'"' in data else "'"
        if any(mark in data for mark in b"%{\\") or (quote == '"' and b"'" in data):
            return None
        if len(self._texts) == 1:  # A blank line would be a row.
            return None
        frame = read_tidy(data, self._dtypes, ",", quote, missing=UNKNOWN)
        if frame is None and self._dtypes != self._texts:
            frame = read_tidy(data, self._texts, ",", quote, missing=UNKNOWN)
        return frame

    def _from_text(self, attribute: Attribute, cells: pl.Series) -> tuple[pl.Series, int]:
        """The values, and how many cells were not of the declared type."""
        if self._columns[attribute.name] == "numeric":
            reading = read_as_numbers(cells.str.strip_chars().replace(UNKNOWN, None), ".")
            dtype = WHOLE if reading.numbers.dtype == WHOLE else DECIMAL
            self._dtypes[attribute.name] = TEXT if reading.unreadable else dtype
            return reading.numbers, reading.unreadable
        cells = tidy_text(cells, lambda text: text in ("", UNKNOWN))
        if attribute.kind == "date":
            dates = self._iso_dates(attribute, cells)
            return dates, dates.null_count() - cells.null_count()
        return cells, 0

    def _iso_dates(self, attribute: Attribute, cells: pl.Series) -> pl.Series:
        stated = attribute.date_format
        timed = "%H" in stated or "%I" in stated
        if timed and "%M" not in stated:  # polars takes no hour without its minute.
            cells, stated = cells + " 0", stated + " %M"
        try:
            moments = cells.str.strptime(pl.Datetime if timed else pl.Date, stated, strict=False)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{self._origin}: the date format of {shown(attribute.name)} is not supported. "
                "Declare the attribute as a string."
            ) from None
        zone = "Z" if "%#z" in stated else ""
        day = ["%Y-%m-%d"] if "%y" in stated.lower() or not timed else []
        return moments.dt.to_string("T".join([*day, f"%H:%M:%S%.f{zone}"] if timed else day))

    def _split_untidy(self, block: Block) -> Iterator[_Row]:
        text = as_text(self._origin, block.data, block.first_line)
        for number, line in enumerate(text.split("\n"), block.first_line):
            try:
                if row := self._split(line):
                    yield row
            except _BadRowError as error:
                raise InputError(f"{self._origin}, line {number}: {error}.") from None

    def _split(self, line: str) -> _Row | None:
        special = _SPECIAL.search(line)
        if special:
            kept = next(_BEFORE_COMMENT.finditer(line))[0]
            if line[len(kept) :].startswith(("'", '"')):
                raise _BadRowError("a quote is not closed")
            line = kept
        if not (line := line.strip()):
            return None
        if line.endswith("}") and re.search(r",\s*+\{[\d.\s]++\}$", line):
            raise _BadRowError("the row has a weight, but rows count equally. Remove the weights")
        if line.startswith("{"):
            return self._split_sparse(line)
        cells = _quoted_cells(line) if special else line.split(",")
        width = len(self._omitted)
        if len(cells) > width:  # As in Weka, commas in a row count as one.
            cells = [cell for cell in cells if cell and not cell.isspace()]
        elif len(cells) == 1 < width:
            cells = _SPACED_CELL.findall(line)
        if len(cells) != width:
            raise _BadRowError(
                f"there are {width} attributes, but this row has {len(cells)} values"
            )
        return list(map(unquoted, cells)) if special else list(cells)

    def _split_sparse(self, line: str) -> _Row:
        row = self._omitted.copy()
        for index, value, stray in _SPARSE_CELL.findall(line[1:-1] + ","):
            if stray or not line.endswith("}"):
                raise _BadRowError("a sparse row must look like {0 value, 3 value}")
            if index and int(index) >= len(row):
                raise _BadRowError(f"attributes are numbered 0 to {len(row) - 1}, not {index}")
            if index:
                row[int(index)] = unquoted(value)
        return row


def _quoted_cells(line: str) -> list[str]:
    """Still in their quotes. A line with more after a quote than a comma is split at spaces."""
    cells = []
    for cell in _CELL.finditer(line + ","):
        if cell[2]:
            return _SPACED_CELL.findall(line)
        cells.append(cell[1])
    return cells
