"""A kernel that rewrites Avro records as MessagePack, by running a program made from their schema.

msgspec then makes Python values of them, and every rule for JSON's values holds for Avro's too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.limits import MAX_DEPTH, MAX_VALUE_BYTES
from driftline.kernels.jit import inline_subkernel, kernel, subkernel

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

# An instruction is an operation and two operands, A and B.
(
    LITERAL,  # write literal A
    BOOLEAN,
    FLOAT,  # of A bytes
    CALL,  # the record whose code is at A
    RETURN,
    JUMP,  # to A
    OPEN,  # an array or a map, whose MessagePack marker is A
    NEXT,  # go on if it has another item; else close it and jump to A
    MARK,
    DROP,  # what was written since MARK
    HALT,
    # These take A bytes or, if A is negative, as many as a number says.
    SKIP,
    HEX,
    STRING,
    DECIMAL,  # of scale B
    # These begin with a number.
    LONG,
    TIME,  # of which B make a second; A seconds each
    ENUM,  # write literal A plus that number, which is below B
    UNION,  # skip that many instructions, fewer than A
) = range(19)

WHOLE, CUT_SHORT, LEFT_OVER, BAD_NUMBER, BAD_CHOICE, DEEP, LARGE = range(7)

HEADER_BYTES = 5
MAX_DECIMAL_BYTES, MAX_SCALE = 255, 127
OUT_BYTES = 2 * MAX_VALUE_BYTES

# A null takes no bytes, so a short record could otherwise ask for endless work.
_STEPS_PER_BYTE, _GROWTH = 32, 256
_LONGEST_SCALAR = 32
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # the years 1 to 9999
_NIL, _FALSE, _EXT_8, _FLOAT_32, _FLOAT_64, _INT_64, _STR_32 = b"\xc0\xc2\xc7\xca\xcb\xd3\xdb"


class Program(NamedTuple):
    code: Integers  # [instruction, 3]
    literals: Bytes  # end to end
    bounds: Integers  # of each literal


@kernel
def transcode(
    program: Program,
    data: Bytes,
    sizes: Integers,
    stack: Integers,
    out: Bytes,
    ends: Integers,
    outcomes: Bytes,
) -> int:
    """As many of the records in `data` as surely fit in `out`. Returns how many that was."""
    start = written = 0
    for row in range(len(sizes)):
        room = min(MAX_VALUE_BYTES, _GROWTH * sizes[row] + 2 * len(program.literals))
        if written + room + _LONGEST_SCALAR > len(out):
            return row
        stop = start + sizes[row]
        outcome, end = _run(program, data, start + HEADER_BYTES, stop, stack, out, written, room)
        if outcome == WHOLE:
            written = end
        ends[row], outcomes[row], start = written, outcome, stop
    return len(sizes)


def new_stack() -> Integers:
    """A level holds where to return to; or a header's place, its count and the items to come."""
    return np.empty((MAX_DEPTH, 3), np.int64)


@inline_subkernel
def _run(
    program: Program,
    data: Bytes,
    at: int,
    stop: int,
    stack: Integers,
    out: Bytes,
    end: int,
    room: int,
) -> tuple[int, int]:
    code, limit = program.code, end + room
    here = depth = mark = 0
    for _ in range(_STEPS_PER_BYTE * (stop - at + 8) + 2 * len(code)):
        op, a, b = code[here, 0], code[here, 1], code[here, 2]
        here += 1
        number = a
        if op >= LONG or (op >= SKIP and a < 0):
            number, at = _read_long(data, at, stop)
        if at > stop:
            return CUT_SHORT, 0
        if end > limit:
            return LARGE, 0
        if op in (LITERAL, ENUM):
            if op == ENUM and not 0 <= number < b:
                return BAD_CHOICE, 0
            index = a + number if op == ENUM else a
            first, size = program.bounds[index], program.bounds[index + 1] - program.bounds[index]
            if size > limit - end:
                return LARGE, 0
            end = _copy(program.literals, first, size, out, end)
        elif op == LONG:
            end = _put(out, end, _INT_64, number, 8)
        elif op == FLOAT:
            if a > stop - at:
                return CUT_SHORT, 0
            out[end] = _FLOAT_64 if a == 8 else _FLOAT_32
            for index in range(a):
                out[end + a - index] = data[at + index]
            at, end = at + a, end + a + 1
        elif op == UNION:
            if not 0 <= number < a:
                return BAD_CHOICE, 0
            here += number
        elif op == JUMP:
            here = a
        elif SKIP <= op <= DECIMAL:
            if not 0 <= number <= stop - at:
                return CUT_SHORT, 0
            if op != SKIP and (1 if op == STRING else 2) * number > limit - end:
                return LARGE, 0
            if op == DECIMAL and number > MAX_DECIMAL_BYTES:
                return BAD_NUMBER, 0
            if op == STRING:
                end = _copy(data, at, number, out, _put(out, end, _STR_32, number, 4))
            elif op == HEX:
                end = _put_hex(data, at, number, out, end)
            elif op == DECIMAL:
                end = _put_decimal(data, at, number, b, out, end)
            at += number
        elif op == MARK:
            mark = end
        elif op == DROP:
            end = mark
        elif op == BOOLEAN:
            if at == stop:
                return CUT_SHORT, 0
            if data[at] > 1:
                return BAD_CHOICE, 0
            out[end] = _FALSE + data[at]
            at, end = at + 1, end + 1
        elif op == TIME:
            end = _put_time(number, a, b, out, end)
        elif op in (CALL, OPEN):
            if depth == len(stack):
                return DEEP, 0
            if op == CALL:
                stack[depth, 0], here = here, a
            else:
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = end, 0, 0
                end = _put(out, end, a, 0, 4)
            depth += 1
        elif op == RETURN:
            depth -= 1
            here = stack[depth, 0]
        elif op == NEXT:
            level = depth - 1
            if stack[level, 2] == 0:
                count, at = _read_long(data, at, stop)
                if count < 0:  # The block's size in bytes follows.
                    count, at = -count, _read_long(data, at, stop)[1]
                if not 0 <= count <= MAX_VALUE_BYTES:
                    return BAD_NUMBER, 0
                stack[level, 1] += count
                stack[level, 2] = count
            if stack[level, 2]:
                stack[level, 2] -= 1
            else:
                _put(out, stack[level, 0], out[stack[level, 0]], stack[level, 1], 4)
                here, depth = a, level
        else:
            return (WHOLE if at == stop else LEFT_OVER), end
    return LARGE, 0


@inline_subkernel
def _read_long(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """A zigzag number and where it ends, which is past `stop` if it does not."""
    bits = 0
    for index in range(min(10, stop - at)):
        byte = int(np.int64(data[at + index]))
        bits |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return (bits >> 1 & 0x7FFF_FFFF_FFFF_FFFF) ^ -(bits & 1), at + index + 1
    return 0, stop + 1


@inline_subkernel
def _put(out: Bytes, end: int, marker: int, number: int, size: int) -> int:
    out[end] = marker
    for index in range(size):
        out[end + size - index] = number >> 8 * index & 0xFF
    return end + size + 1


@inline_subkernel
def _copy(source: Bytes, first: int, size: int, out: Bytes, end: int) -> int:
    for index in range(size):
        out[np.uint64(end + index)] = source[np.uint64(first + index)]
    return end + size


@subkernel
def _put_hex(data: Bytes, at: int, size: int, out: Bytes, end: int) -> int:
    """As a binary key is spelled."""
    end = _put(out, end, _STR_32, 2 * size + 2, 4)
    out[end], out[end + 1] = 48, 120  # 0x
    for index in range(2 * size):
        digit = data[at + index // 2] >> 4 * (1 - index % 2) & 0xF
        out[end + 2 + index] = digit + (48 if digit < 10 else 87)
    return end + 2 * size + 2


@subkernel
def _put_decimal(data: Bytes, at: int, size: int, scale: int, out: Bytes, end: int) -> int:
    unscaled = -1 if size and data[at] >= 0x80 else 0
    exact = scale <= 22  # The quotient of two exact floats is rounded correctly.
    for index in range(size):
        exact &= -(2**45) <= unscaled < 2**45
        unscaled = unscaled << 8 | int(np.int64(data[at + index]))
    if not exact:
        end = _put(out, end, _EXT_8, size << 8 | scale, 2)
        return _copy(data, at, size, out, end)
    if not scale:
        return _put(out, end, _INT_64, unscaled, 8)
    bits = np.float64(unscaled / 10.0**scale).view(np.int64)
    return _put(out, end, _FLOAT_64, int(bits), 8)


@subkernel
def _put_time(count: int, seconds_each: int, per_second: int, out: Bytes, end: int) -> int:
    """A time that no calendar shows, such as the largest long for `never`, is missing."""
    whole = count // per_second
    if not _FIRST_SECOND // seconds_each <= whole <= _LAST_SECOND // seconds_each:
        return _put(out, end, _NIL, 0, 0)
    # Whole microseconds, which is all that a datetime holds: msgspec would round the rest up.
    nanoseconds = count % per_second * 10**6 // per_second * 1000
    out[end], out[end + 1] = _EXT_8, 12
    end = _put(out, end + 2, 0xFF, nanoseconds, 4)
    return _put(out, end - 1, out[end - 1], whole * seconds_each, 8)
