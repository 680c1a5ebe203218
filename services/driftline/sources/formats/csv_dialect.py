"""How a delimited file is laid out: its separator, header and decimal mark."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from driftline.decoding.values import DecimalMark, read_number, short_repr
from driftline.errors import InputError
from driftline.sources.cleaning.cells import is_placeholder, shared_unit
from driftline.sources.io.lines import MAX_LINE_BYTES, LineReader, as_text
from driftline.sources.io.origins import Origin
from driftline.sources.source import check_names, check_width

# In order of preference on a tie: commas also turn up inside numbers and text.
_SEPARATORS = "\t;|,"
_HEAD_LINES = 40
_SPREAD_LINES = 16
_SAMPLE_ROWS = 24


@dataclass(frozen=True, slots=True)
class CsvDialect:
    """How one delimited file writes its header and its cells."""

    separator: str
    header: list[str]  # one for each cell of a row; empty if the column has no name
    header_lines: int  # up to the first row, titles included
    decimal_mark: DecimalMark | None  # None if no number has shown it yet
    units: list[str]  # one for each column, mostly empty
    sample: list[list[str]]  # cells of each column, from all over the first block, without units


def split_rows(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, unpadded, after the number of lines read so far."""
    lines = io.StringIO(text, newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    for row in reader:
        yield reader.line_num, list(map(str.strip, row))


def read_dialect(origin: Origin, lines: LineReader) -> CsvDialect:
    """Detect the dialect, and leave `lines` at the first row."""
    # A slow pipe may have given no more than titles and the header so far.
    while origin.live and not _shows_a_row(origin, lines.peek()) and lines.read_more():
        pass
    dialect = _find_dialect(origin, lines.peek())
    lines.skip(dialect.header_lines)
    return dialect


def _shows_a_row(origin: Origin, start: bytes) -> bool:
    if start.count(b"\n") > _HEAD_LINES or len(start) > MAX_LINE_BYTES:
        return True
    try:
        return any(_find_dialect(origin, start).sample)
    except InputError:
        return False


def _find_dialect(origin: Origin, start: bytes) -> CsvDialect:
    """The dialect of a file that begins with `start`."""
    head = as_text(origin, b"\n".join(start.split(b"\n", _HEAD_LINES)[:-1]), 1)
    try:
        separator, width, rows = _split_head(origin, head)
        check_width(str(origin), width)
        header_lines, header = _find_header(rows, width)
        body = _spread_rows(start, len(head), separator)
        body += [row for line, row in rows if line > header_lines][: _SAMPLE_ROWS - len(body)]
    except csv.Error as error:
        raise InputError(f"{origin} is not a delimited table: {error}.") from None
    if len(header) < width:  # Rows end with a separator that the header lacks.
        header = header + [""] * all(not row[-1] for row in body if len(row) == width)
    body = [row for row in body if len(row) == len(header) and row != header]
    sample = [[row[at] for row in body if row[at]] for at in range(len(header))]
    units = list(map(shared_unit, sample))
    for cells, unit in zip(sample, units, strict=True):
        if unit:
            cells[:] = [cell.replace(unit, "") for cell in cells]
    mark = decimal_mark(origin, separator, (cell for cells in sample for cell in cells))
    bare = [name.replace(unit, "") for name, unit in zip(header, units, strict=True)]
    _check_header(f"{origin}, line {header_lines}", bare, sample, mark or ".")
    check_names(f"{origin}, line {header_lines}", filter(None, header))
    return CsvDialect(separator, header, header_lines, mark, units, sample)


def _split_head(origin: Origin, head: str) -> tuple[str, int, list[tuple[int, list[str]]]]:
    """The separator that gives the most rows of one width, that width, and the rows."""
    best = None
    most = 0
    for separator in filter(head.__contains__, _SEPARATORS):
        rows = [(line, row) for line, row in split_rows(head, separator, strict=False) if any(row)]
        widths = Counter(len(row) for _, row in rows if len(row) > 1)
        for width, count in sorted(widths.items(), reverse=True):
            if count > most:
                best, most = (separator, width, rows), count
    if best is None:
        fault = "has no commas, semicolons, tabs or bars between columns"
        raise InputError(f"{origin} {fault if head.strip() else 'is empty'}.")
    return best


def _find_header(rows: list[tuple[int, list[str]]], width: int) -> tuple[int, list[str]]:
    """The first row that is fuller than a title or a `key, value` note."""
    rows = [
        (line, row)
        for line, row in rows
        if len(row) == width or (abs(len(row) - width) == 1 and not row[0].startswith("#"))
    ]
    filled = [len(row) - row.count("") for _, row in rows]
    fullest = max(filled)
    return next(
        (line, row)
        for (line, row), count in zip(rows, filled, strict=True)
        if count > max(2, fullest / 2) or count + (not row[0]) >= fullest
    )


def _spread_rows(start: bytes, offset: int, separator: str) -> list[list[str]]:
    """Rows from far apart, since the first ones are often all alike."""
    rows = []
    begin = 0
    for position in range(offset, len(start), (len(start) - offset) // _SPREAD_LINES + 1):
        begin = start.find(b"\n", max(position, begin)) + 1
        if not begin or (end := start.find(b"\n", begin)) < 0:
            break
        line = start[begin:end].decode(errors="replace")
        rows += [row for _, row in split_rows(line, separator, strict=False)]
    return rows


def decimal_mark(origin: Origin, separator: str, cells: Iterable[str]) -> DecimalMark | None:
    """The decimal mark that the cells show. None if no number has a point or a comma."""
    distinct = dict.fromkeys(cell for cell in cells if "." in cell or "," in cell)
    if not any("," in cell for cell in distinct):
        return "." if any(read_number(cell, ".") is not None for cell in distinct) else None
    votes: Counter[DecimalMark] = Counter()
    doubtful = None
    for cell in distinct:
        with_point, with_comma = read_number(cell, "."), read_number(cell, ",")
        if None not in (with_point, with_comma) and with_point != with_comma:
            doubtful = cell if "," in cell else doubtful
        elif with_point != with_comma:
            votes["." if with_comma is None else ","] += 1
        elif with_point is not None:
            votes["." if "." in cell else ","] += 1
    if votes:
        return votes.most_common(1)[0][0]
    if doubtful and separator != ";":
        raise InputError(
            f"{origin}: the comma in {short_repr(doubtful)} may mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    return "," if doubtful else None


def _check_header(
    where: str, header: list[str], sample: list[list[str]], mark: DecimalMark
) -> None:
    columns = list(zip(header, sample, strict=True))
    numbers = [name for name in header if read_number(name, mark) is not None]
    words = [(name, cells) for name, cells in columns if not is_placeholder(name)]
    words = [(name, cells) for name, cells in words if read_number(name, mark) is None]
    a_word_heads_numbers = any(
        cells and all(is_placeholder(c) or read_number(c, mark) is not None for c in cells)
        for _, cells in words
    )
    recurring = [name for name, cells in words if name in cells]
    like_data = numbers + recurring
    if (like_data and not a_word_heads_numbers) or (numbers and recurring):
        raise InputError(
            f"{where}: there seems to be no header row, as {short_repr(like_data[0])} looks like "
            "data. Add a first line that names the columns."
        )
