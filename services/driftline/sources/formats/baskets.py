"""Basket files: a line of comma-separated items for each event, and no header."""

import re
from collections.abc import Collection, Iterator

import polars as pl

from driftline.sources.io.lines import LineReader, as_text, opened
from driftline.sources.io.origins import Origin
from driftline.sources.source import SourceChunk

BASKET_COLUMN = "items"

_BASKET_SPEC = re.compile(r"^baskets([:+]|$)|\.basket(\.gz)?$", re.IGNORECASE)
_QUOTED = r'"(?:[^"]|"")*"'


def holds_baskets(spec: str) -> bool:
    return bool(_BASKET_SPEC.search(spec))


def read_basket_file(origin: Origin, rows: int | None, _: Collection[str]) -> Iterator[SourceChunk]:
    with opened(origin) as stream:
        lines = LineReader(origin, stream)
        separator = _separator(lines.start())
        item = pl.element().str.strip_chars()
        inside = item.str.slice(1, item.str.len_chars() - 2).str.replace_all('""', '"')
        item = pl.when(item.str.contains(f"^{_QUOTED}$")).then(inside).otherwise(item)
        cells = pl.col(BASKET_COLUMN).str.extract_all(f" *{_QUOTED} *|[^{separator}]+")
        items = cells.list.eval(item).list.filter(pl.element() != "")
        while block := lines.take(None):
            text = as_text(origin, block.data, block.first_line).split("\n")
            frame = pl.DataFrame({BASKET_COLUMN: text}).select(items)
            filled = frame.filter(pl.col(BASKET_COLUMN).list.len() > 0)
            yield SourceChunk(filled, {BASKET_COLUMN: "items"}, block.share_read)


def _separator(start: bytes) -> str:
    """The commonest that spreadsheets use. Lines of numbers alone may have spaces instead."""
    if re.fullmatch(rb"[\d \r\n]*", start):
        return " ,"
    return max(",;\t", key=re.sub(_QUOTED, "", start.decode(errors="replace")).count)
