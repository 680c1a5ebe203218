"""Ids as 64-bit keys. Saved models hold these, so the hash can never change."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel
from driftline.kernels.types import Integers

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_MIX, _HALF = np.uint64(0xD6E8FEB86659FD93), np.uint64(32)
END = 0xFF  # never part of UTF-8


def join_texts(texts: Iterable[str]) -> NDArray[np.uint8]:
    """Their UTF-8, each followed by END, which is how this error handler encodes the separator."""
    return np.frombuffer("\udcff".join([*texts, ""]).encode(errors="surrogateescape"), np.uint8)


def split_texts(text: NDArray[np.uint8]) -> list[str]:
    return text.tobytes().decode(errors="surrogateescape").split("\udcff")[:-1]


def id_keys(ids: list[str]) -> Integers:
    keys = np.empty(len(ids), np.int64)
    _hash_each(join_texts(ids), keys.view(np.uint64))
    return keys


@kernel
def _hash_each(text: NDArray[np.uint8], keys: NDArray[np.uint64]) -> None:
    """Hash by FNV-1a, then mix: the low bits choose a slot, and the high bits the sample."""
    row, state = 0, _FNV_START
    for byte in text:
        if byte != END:
            state = (state ^ np.uint64(byte)) * _FNV_PRIME
        elif row < len(keys):
            state = (state ^ state >> _HALF) * _MIX
            state = (state ^ state >> _HALF) * _MIX
            keys[row] = state ^ state >> _HALF
            row, state = row + 1, _FNV_START
