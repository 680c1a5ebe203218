"""Which shard a key belongs to, as Kafka's Java client would partition it."""

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel

_SEED, _MIX, _LOW_32 = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def shards_of(ids: list[str], shards: int) -> NDArray[np.int64]:
    encoded = list(map(str.encode, ids))
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    hashes = np.empty_like(lengths)
    _murmur2(np.frombuffer(b"".join(encoded), np.uint8), lengths, hashes)
    return (hashes & 0x7FFFFFFF) % shards


@kernel
def _murmur2(
    joined: NDArray[np.uint8], lengths: NDArray[np.int64], hashes: NDArray[np.int64]
) -> None:
    start = 0
    for row in range(len(lengths)):
        state, word = _SEED ^ lengths[row], 0
        for index in range(lengths[row]):
            word |= int(joined[start + index]) << 8 * (index % 4)
            if index % 4 == 3:
                word = word * _MIX & _LOW_32
                word = (word ^ word >> 24) * _MIX & _LOW_32
                state, word = (state * _MIX & _LOW_32) ^ word, 0
        if lengths[row] % 4:
            state = (state ^ word) * _MIX & _LOW_32
        state = (state ^ state >> 13) * _MIX & _LOW_32
        hashes[row] = state ^ state >> 15
        start += lengths[row]
