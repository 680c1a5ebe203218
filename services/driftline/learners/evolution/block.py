"""A few rows of a batch, copied so that their words are whole and their columns close together."""

from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.kernels.simd import padded
from driftline.kernels.types import Floats, Integers
from driftline.learners.evolution.fitting.covers import Covers, new_covers

BLOCK = 128


class RowBlock(NamedTuple):
    """The rows that are answered together, and the rules that hold for them."""

    columns: Floats  # [feature, row]: float64, so that a reason is true of its event as printed
    origins: Floats  # [feature]: zeros
    covers: Covers
    slots: Integers  # [row]: where the window keeps it, or -1


def new_block(features: int, places: int) -> RowBlock:
    columns = padded(features, BLOCK, np.float64)
    return RowBlock(
        columns, np.zeros(features), new_covers(places, BLOCK), np.zeros(BLOCK, np.int64)
    )


@subkernel
def fill_block(block: RowBlock, values: Floats, start: int, size: int) -> None:
    for feature in range(len(values)):
        source, column = values[feature][start:], block.columns[feature]
        for row in range(size):
            column[row] = source[row]
