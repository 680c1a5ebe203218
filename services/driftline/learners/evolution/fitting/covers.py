"""Covers: the rows that a rule holds for, as bits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.simd import BIT_OF_ROW, WORD, Lanes
from driftline.kernels.types import Floats

Cover = NDArray[np.int32]  # [word]: a bit for each row, and zeros for those after the last
Covers = NDArray[np.int32]  # [rule, word]

_FIRST_ROWS = np.cumsum(1 << BIT_OF_ROW).astype(np.int32)


class ColumnView(NamedTuple):
    """The first rows of some columns, whose values lie `origins` lower than they should."""

    columns: Any
    size: int
    origins: Floats


def new_covers(count: int, rows: int) -> Covers:
    return np.zeros((count, -(-rows // WORD)), np.int32)


def unpacked(covers: Covers, rows: int) -> NDArray[np.int64]:
    """The covers as a 0 or 1 for each row."""
    words, places = np.divmod(np.arange(rows), WORD)
    return covers[..., words] >> BIT_OF_ROW[places] & 1


@inline_subkernel
def word_count(rows: int) -> int:
    return (rows + WORD - 1) // WORD


@subkernel
def cover_all(cover: Cover, rows: int) -> None:
    for word in range(rows // WORD):
        cover[word] = -1
    if rows % WORD:
        cover[rows // WORD] = _FIRST_ROWS[rows % WORD - 1]


@inline_subkernel
def present(values: Lanes) -> int:
    """The bits of the lanes that are not NaN."""
    return int(values <= np.inf)
