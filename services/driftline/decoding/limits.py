"""How large and how deep a record may be."""

from collections.abc import Sequence, Sized

import numpy as np

MAX_VALUE_BYTES = 8 * 2**20
MAX_DEPTH = 500

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_CURLY = 0x20  # the bit that makes [ and ] into { and }


def beyond_limits(bodies: Sequence[Sized | None]) -> tuple[list[int], list[int]]:
    """The indexes of those that are too large, and of the JSON that is nested too deeply."""
    if max(map(len, filter(None, bodies)), default=0) <= 2 * MAX_DEPTH:
        return [], []
    large, long = [], {}
    for index, body in enumerate(bodies):
        if body and len(body) > MAX_VALUE_BYTES:
            large.append(index)
        elif type(body) is bytes and len(body) > 2 * MAX_DEPTH and _may_nest(body):
            long[index] = body
    # Counting all their brackets at once clears nearly every record.
    openings = np.flatnonzero(np.frombuffer(b"".join(long.values()), np.uint8) | _CURLY == ord("{"))
    counts = np.diff(openings.searchsorted(np.cumsum([0, *map(len, long.values())])))
    suspects = np.fromiter(long, np.intp)[counts > MAX_DEPTH].tolist()
    return large, [index for index in suspects if _depth(long[index]) > MAX_DEPTH]


def _may_nest(json: bytes) -> bool:
    return json.find(b"{", 1) >= 0 or json.find(b"[") >= 0


def _depth(json: bytes) -> int:
    unescaped = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))] | _CURLY
    steps = np.where(brackets == ord("{"), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))
