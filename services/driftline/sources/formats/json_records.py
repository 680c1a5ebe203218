"""JSON text cut into records: one on each line, or else indented or in one array."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from driftline.errors import InputError
from driftline.sources.io.lines import MAX_LINE_BYTES, Block, LineReader, positions
from driftline.sources.io.origins import Origin

_DOCUMENT = re.compile(rb"\s*(\[|\{[ \t\r]*\n)")
_MARKS = bytes(byte in b'"{}[],' for byte in range(256))


@dataclass(frozen=True, slots=True)
class Records:
    block: Block
    texts: list[bytes]  # together as long as the block; some may be blank
    by_line: bool = False  # so that a broken one cannot have swallowed or split its neighbours

    def line_of(self, position: int) -> int:
        text = self.texts[position]
        start = sum(map(len, self.texts[:position])) + len(text) - len(text.lstrip())
        return self.block.first_line + self.block.data.count(b"\n", 0, start)


def json_records(origin: Origin, lines: LineReader, rows: int | None) -> Iterator[Records]:
    if _DOCUMENT.match(lines.start()):
        yield from _document_records(origin, lines, rows)
        return
    while block := lines.take(rows):
        texts = io.BytesIO(block.data).readlines()
        yield Records(block, texts, by_line=True)
        rows = rows and rows - len(list(filter(bytes.strip, texts)))


def _document_records(origin: Origin, lines: LineReader, rows: int | None) -> Iterator[Records]:
    """Cuts at braces and not at line ends, since an array may be one line of any length."""
    open_arrays, more = 0, True
    while rows != 0:
        data = lines.start()
        ends, between = _outline(data)
        if len(ends) or not more:
            ends = ends[:rows]
            block = lines.take_bytes(int(ends[-1]) if len(ends) else len(data))
            text = np.frombuffer(block.data, np.uint8).copy()
            between = between[between < len(text)]
            marks = text[between].tobytes()
            open_arrays += marks.count(b"[") - marks.count(b"]")
            text[between] = ord(" ")
            blanked = text.tobytes()
            cuts = [0, *ends.tolist()] if len(ends) else [0, len(blanked)]
            yield Records(block, [blanked[start:end] for start, end in pairwise(cuts)])
            rows = rows and rows - len(ends)
            if not len(ends):
                if open_arrays:
                    raise InputError(f"{origin}: the JSON array is cut short, or closed twice.")
                return
        elif len(data) > MAX_LINE_BYTES:
            raise InputError(
                f"{origin}, line {lines.line}: no JSON object ends within "
                f"{MAX_LINE_BYTES >> 20} MiB. The file must hold one for each row."
            )
        if rows != 0:
            more = lines.read_more()


def _outline(data: bytes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where the outermost objects end, and where brackets and commas lie between them."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    marks = positions(data.translate(_MARKS), b"\1")
    kinds = np.frombuffer(data, np.uint8)[marks]
    unquoted = ~np.logical_xor.accumulate(kinds == ord('"')) & (kinds != ord('"'))
    marks, kinds = marks[unquoted], kinds[unquoted]
    closes = kinds == ord("}")
    outside = np.cumsum((kinds == ord("{")).astype(np.int8) - closes, dtype=np.int32) <= 0
    return marks[outside & closes] + 1, marks[outside & ~closes & (kinds != ord("{"))]
