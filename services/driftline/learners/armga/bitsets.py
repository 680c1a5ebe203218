"""Sets of the window's events, 64 to a word, oldest first."""

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.intrinsics import popcount
from driftline.kernels.jit import inline_subkernel, kernel, subkernel
from driftline.kernels.types import Integers
from driftline.learners.armga.items import Transactions

Bits = NDArray[np.int64]


def words_for(events: int) -> int:
    return (events + 63) // 64


def item_bitsets(window: Transactions, items: int) -> Bits:
    """The events that hold each item, as [item, word]."""
    bits = np.zeros((items, words_for(len(window.starts) - 1)), np.int64)
    _mark(*window, bits)
    return bits


@kernel
def _mark(starts: Integers, items: Integers, bits: Bits) -> None:
    for event in range(len(starts) - 1):
        for item in items[starts[event] : starts[event + 1]]:
            if 0 <= item < len(bits):
                bits[item, event >> 6] |= 1 << (event & 63)


@inline_subkernel
def has(bits: Bits, event: int) -> bool:
    return bool(bits[event >> 6] >> (event & 63) & 1)


@subkernel
def count_both(first: Bits, second: Bits) -> int:
    count = 0
    for word in range(len(first)):
        count += popcount(first[word] & second[word])
    return count


@subkernel
def intersect(first: Bits, second: Bits, both: Bits) -> None:
    for word in range(len(both)):
        both[word] = first[word] & second[word]


@subkernel
def narrow(cover: Bits, other: Bits) -> None:
    for word in range(len(cover)):
        cover[word] &= other[word]
