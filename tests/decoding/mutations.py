"""Seeded damage to bytes, documents and arrays, and a bound on what reading them may allocate."""

import math
import tracemalloc
from contextlib import contextmanager

import numpy as np

ODD_NUMBERS = [0, 1, -1, 2, 255, 256, 0.5, -0.0, 2**24 + 1, 2**31, 2**62, -(2**63), 1e37, 1e308]
ODD_VALUES = [*ODD_NUMBERS, None, True, "", "x", "1", "é\n", "x" * 300, [], [[]], [1], {}, {"a": 1}]
_ODD_BYTES = [b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\xff" * 9 + b"\1", b"\xdd\xff\xff\xff\xff"]


def mutated_bytes(random, data: bytes) -> bytes:
    """One time in ten, any bytes at all."""
    if random.random() < 0.1:
        return random.randbytes(random.choice([0, 1, 5, 40, 1000]))
    for _ in range(random.choice([1, 1, 2, 5])):
        at, other = random.randrange(len(data) + 1), random.randrange(len(data) + 1)
        piece = random.choice(
            [b"", random.randbytes(1), random.choice(_ODD_BYTES), data[other : other + 9]]
        )
        data = data[:at] + piece + data[at + random.choice([0, 1, len(piece), len(piece)]) :]
    return data[: random.randrange(len(data) + 1)] if random.random() < 0.1 else data


def mutated_document(random, value):
    """A copy in which one value, at any depth, is changed, gone, doubled or another's."""
    if not isinstance(value, dict | list) or not value or random.random() < 0.05:
        return random.choice(ODD_NUMBERS if type(value) in (int, float) else ODD_VALUES)
    copy, keys = value.copy(), list(value) if isinstance(value, dict) else range(len(value))
    key = random.choices(keys, [len(repr(value[each])) ** 0.7 for each in keys])[0]
    chance = random.random()
    if chance < 0.05:
        del copy[key]
    elif chance < 0.1:
        copy[key] = value[random.choice(keys)]
    elif chance < 0.15 and isinstance(copy, list):
        copy *= random.choice([2, 9])
    else:
        copy[key] = mutated_document(random, value[key])
    return copy


def mutated_array(random, array):
    """Mostly of the right shape and type, which only a check of its values can refuse."""
    chance = random.random()
    if chance < 0.1 or not array.size:
        return random.choice([array[..., None], array.ravel()[1:], np.append(array, array)])
    odd = random.choice([*ODD_NUMBERS, math.nan, math.inf, -math.inf])
    with np.errstate(all="ignore"):
        if chance < 0.15:
            return array.astype(random.choice(["i1", "u8", "f4", ">f8", "?"]))
        cells = array.ravel().copy()
        place = slice(None) if chance < 0.3 else random.randrange(len(cells))
        cells[place] = np.array(random.choice([odd, odd, random.choice(cells)])).astype(cells.dtype)
    return cells.reshape(array.shape)


@contextmanager
def allocating_under(megabytes: int):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()
