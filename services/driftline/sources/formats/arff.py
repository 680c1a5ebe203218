"""Weka's ARFF, dense or sparse, a block at a time. Declared types win over how cells look."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from driftline.decoding.frames import nameless
from driftline.decoding.values import short_repr
from driftline.errors import InputError
from driftline.records.schema import FeatureType
from driftline.sources.cleaning.cells import UNKNOWN, tidy_text
from driftline.sources.formats.arff_header import Attribute, read_header
from driftline.sources.formats.arff_rows import ArffCells, split_block
from driftline.sources.formats.typed_csv import DECIMAL, TEXT, WHOLE, Dtypes, read_tidy
from driftline.sources.io.lines import LineReader, TextBlock, opened, rows_at_once
from driftline.sources.io.origins import Origin
from driftline.sources.source import SourceChunk, same_columns

_MISSING = ("", UNKNOWN)


def read_arff(
    origin: Origin, rows: int | None, text_columns: Collection[str]
) -> Iterator[SourceChunk]:
    with opened(origin) as stream:
        lines = LineReader(origin, stream)
        attributes = read_header(origin, lines)
        parser = _ArffParser(origin, attributes, text_columns)
        while block := lines.take(rows_at_once(len(attributes), rows)):
            chunk = parser.parse(block)
            yield chunk
            rows = rows and rows - chunk.frame.height


class _ArffParser:
    """Numbers are float64, as in Weka. A block's column of whole numbers becomes Int64."""

    def __init__(
        self, origin: Origin, attributes: list[Attribute], text_columns: Collection[str]
    ) -> None:
        self._origin, self._attributes = origin, attributes
        as_text = same_columns([attribute.name for attribute in attributes], text_columns)
        self._dtypes: Dtypes = {
            each.name: DECIMAL if each.kind == "numeric" and each.name not in as_text else TEXT
            for each in attributes
        }
        self._numeric = np.array([dtype is DECIMAL for dtype in self._dtypes.values()])
        self._columns: dict[str, FeatureType] = {
            name: "nominal" if dtype is TEXT else "numeric" for name, dtype in self._dtypes.items()
        }

    def parse(self, block: TextBlock) -> SourceChunk:
        unreadable: dict[str, int] = {}
        found = self._read_tidy(block.data)
        if found is None:
            found = self._convert(split_block(self._origin, block, self._attributes), unreadable)
        columns = []
        for attribute, column in zip(self._attributes, found, strict=True):
            if attribute.kind == "date":
                dates = self._iso_dates(attribute, column)
                if count := dates.null_count() - column.null_count():
                    unreadable[attribute.name] = count
                column = dates
            elif column.dtype == DECIMAL and _is_whole(column):
                column = column.cast(WHOLE, strict=False)
            columns.append(column.alias(attribute.name))
        return SourceChunk(pl.DataFrame(columns), self._columns, block.share_read, unreadable)

    def _read_tidy(self, data: bytes) -> list[pl.Series] | None:
        """polars knows one kind of quote, and neither escapes, comments nor sparse rows."""
        quote = '"' if b'"' in data else "'"
        if any(mark in data for mark in b"%{\\") or (quote == '"' and b"'" in data):
            return None
        if len(self._dtypes) == 1:  # A blank line would be a row.
            return None
        frame = read_tidy(data, self._dtypes, ",", quote, missing=[UNKNOWN])
        # An apostrophe that seems to open a quote would join lines.
        if frame is None or frame.height != data.count(b"\n"):
            return None
        return [
            tidy_text(nameless(column), _MISSING.__contains__) if column.dtype == TEXT else column
            for column in frame
        ]

    def _convert(self, cells: ArffCells, unreadable: dict[str, int]) -> list[pl.Series]:
        texts = cells.texts.str.strip_chars()
        texts = texts.set(texts.is_in(_MISSING).fill_null(False), None)
        numbers = texts.cast(DECIMAL, strict=False)
        failed = (numbers.is_null() & texts.is_not_null()).to_numpy()
        counts = np.bincount(cells.attributes[failed & self._numeric[cells.attributes]])
        unreadable |= {self._attributes[at].name: int(counts[at]) for at in counts.nonzero()[0]}
        columns = {}
        rows = cells.places.shape[1]
        for values, chosen in (numbers, self._numeric), (texts, ~self._numeric):
            stacked = values.gather(cells.places[chosen].ravel())
            for position, at in enumerate(chosen.nonzero()[0].tolist()):
                columns[at] = stacked.slice(position * rows, rows)
        return [columns[at] for at in range(len(columns))]

    def _iso_dates(self, attribute: Attribute, cells: pl.Series) -> pl.Series:
        stated = attribute.date_format
        timed = "%H" in stated or "%I" in stated
        if timed and "%M" not in stated:  # polars takes no hour without its minute.
            cells, stated = cells + " 0", stated + " %M"
        try:
            moments = cells.str.strptime(pl.Datetime if timed else pl.Date, stated, strict=False)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{self._origin}: the date format of {short_repr(attribute.name)} is not "
                "supported. Declare the attribute as a string."
            ) from None
        zone = "Z" if "%#z" in stated else ""
        day = ["%Y-%m-%d"] if "%y" in stated.lower() or not timed else []
        return moments.dt.to_string("T".join([*day, f"%H:%M:%S%.f{zone}"] if timed else day))


def _is_whole(column: pl.Series) -> bool:
    numbers = column.to_numpy()
    return not ((np.floor(numbers) < numbers) | (abs(numbers) >= 2**53)).any()
