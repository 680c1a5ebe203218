"""ARFF rows that polars cannot split: sparse ones, and those with comments, escapes or faults."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftline.errors import InputError
from driftline.sources.formats.arff_header import QUOTED, Attribute, unquoted
from driftline.sources.io.lines import TextBlock, as_text
from driftline.sources.io.origins import Origin

_BEFORE_COMMENT = re.compile(rf"""(?:{QUOTED}|[^%'"](?:[^%,'"]|(?<![\s,{{])['"])*+)*+""")
_CELL = re.compile(rf"\s*+({QUOTED}|[^,]*+)\s*+(?:,|(.))")
_SPACED_CELL = re.compile(rf"{QUOTED}|\S++")
_SPARSE_CELL = re.compile(rf"""\s*+([0-9]{{1,9}})\s++({QUOTED}|[^,]*+)\s*+,|[\s,]++|(.)""")
_SPECIAL = re.compile(r"""[%'"]""")
_WEIGHT = re.compile(r",\s*+\{[\d.\s]++\}$")


class _BadRowError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class ArffCells:
    """A block's cells in one series, so that a wide, sparse table is converted in a few steps."""

    texts: pl.Series
    attributes: NDArray[np.intp]  # whose each text is
    places: NDArray[np.intp]  # for each attribute and row, its place in `texts`


def split_block(origin: Origin, block: TextBlock, attributes: list[Attribute]) -> ArffCells:
    width = len(attributes)
    texts = [attribute.omitted for attribute in attributes]
    owners = list(range(width))
    everyone, lengths = owners.copy(), []
    lines = as_text(origin, block.data, block.first_line).split("\n")
    for number, line in enumerate(lines, block.first_line):
        try:
            if line := _without_comment(line):
                sparse = line.startswith("{")
                named, cells = _sparse(line, width) if sparse else (everyone, _dense(line, width))
                owners += named
                texts += cells
                lengths.append(len(cells))
        except _BadRowError as error:
            raise InputError(f"{origin}, line {number}: {error}.") from None
    owned = np.array(owners)
    places = np.repeat(owned[:width, None], len(lengths), axis=1)
    places[owned[width:], np.repeat(np.arange(len(lengths)), np.array(lengths, np.intp))] = (
        np.arange(width, len(texts))
    )
    return ArffCells(pl.Series(texts, dtype=pl.String), owned, places)


def _without_comment(line: str) -> str:
    if _SPECIAL.search(line):
        kept = next(_BEFORE_COMMENT.finditer(line))[0]
        if line.startswith(("'", '"'), len(kept)):
            raise _BadRowError("a quote is not closed")
        line = kept
    line = line.strip()
    if line.endswith("}") and _WEIGHT.search(line):
        raise _BadRowError("the row has a weight, but rows count equally. Remove the weights")
    return line


def _dense(line: str, width: int) -> list[str]:
    quoted = _SPECIAL.search(line)
    cells = _quoted_cells(line) if quoted else line.split(",")
    if len(cells) > width:  # As in Weka, commas in a row count as one.
        cells = list(filter(str.strip, cells))
    elif len(cells) == 1 < width:
        cells = _SPACED_CELL.findall(line)
    if len(cells) != width:
        raise _BadRowError(f"there are {width} attributes, but this row has {len(cells)} value(s)")
    return list(map(unquoted, cells)) if quoted else cells


def _quoted_cells(line: str) -> list[str]:
    """Still in their quotes. A line with more after a quote than a comma is split at spaces."""
    cells = []
    for cell in _CELL.finditer(line + ","):
        if cell[2]:
            return _SPACED_CELL.findall(line)
        cells.append(cell[1])
    return cells


def _sparse(line: str, width: int) -> tuple[list[int], list[str]]:
    """The attributes that the row names, and their values."""
    found = _SPARSE_CELL.findall(line[1:-1] + ",")
    if not line.endswith("}") or any(stray for _, _, stray in found):
        raise _BadRowError("a sparse row must look like {0 value, 3 value}")
    cells = {int(index): unquoted(value) for index, value, _ in found if index}
    if (last := max(cells, default=0)) >= width:
        raise _BadRowError(f"attributes are numbered 0 to {width - 1}, not {last}")
    return list(cells), list(cells.values())
