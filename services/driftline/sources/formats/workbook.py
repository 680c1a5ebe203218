"""A workbook's first sheet, which is read as its CSV would be."""

import csv
import io
from collections.abc import Collection, Iterator

from driftline.errors import InputError
from driftline.sources.formats.csv import read_delimited
from driftline.sources.io.lines import opened
from driftline.sources.io.origins import Origin
from driftline.sources.source import SourceChunk


class _Sheet(Origin):
    def __init__(self, name: str, text: bytes) -> None:
        self.name, self.size, self._text = name, len(text), text

    def open(self) -> io.BytesIO:
        return io.BytesIO(self._text)


def read_workbook(
    origin: Origin, rows: int | None, text_columns: Collection[str]
) -> Iterator[SourceChunk]:
    """The whole sheet is held in memory."""
    from python_calamine import CalamineError, load_workbook

    with opened(origin) as stream:
        file = io.BytesIO(stream.read(-1))
    try:
        cells = load_workbook(file).get_sheet_by_index(0, load_merged_cells=False).to_python()
    except CalamineError:
        raise InputError(
            f"{origin} is a ZIP archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save it as CSV."
        ) from None
    if not cells:
        raise InputError(f"The first sheet of {origin} is empty, so it has no rows.")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_shown, row) for row in cells)
    return read_delimited(_Sheet(origin.name, text.getvalue().encode()), rows, text_columns)


def _as_shown(cell: object) -> object:
    """A workbook stores every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
