"""Framed Avro records of one schema, as bodies."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from driftline.decoding.bodies import TOO_DEEP, Body, Packed, Unreadable
from driftline.decoding.limits import MAX_VALUE_BYTES
from driftline.serdes import avro_machine as machine
from driftline.serdes.avro_schema import compile_schema

_FAULTS = {
    machine.CUT_SHORT: Unreadable("malformed_avro", "the record ends before its schema does"),
    machine.LEFT_OVER: Unreadable("malformed_avro", "the record goes on after its schema ends"),
    machine.BAD_NUMBER: Unreadable("malformed_avro", "a count or a decimal is too long"),
    machine.BAD_CHOICE: Unreadable("malformed_avro", "a union, enum or boolean has no such choice"),
    machine.DEEP: Unreadable("malformed_avro", TOO_DEEP),
    machine.LARGE: Unreadable(
        "too_large",
        f"the record unfolds to over {MAX_VALUE_BYTES >> 20} MiB, or 256 times its size",
    ),
}


class AvroReader:
    """Holds the kernel's buffers, so one thread uses it. Only the pages in use take memory."""

    def __init__(self) -> None:
        self._out, self._stack = np.empty(machine.OUT_BYTES, np.uint8), machine.new_stack()

    def read(self, program: machine.Program, payloads: Sequence[bytes]) -> list[Body]:
        data = np.frombuffer(b"".join(payloads), np.uint8)
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        ends, outcomes = np.empty_like(sizes), np.empty(len(sizes), np.uint8)
        bodies: list[Body] = []
        while len(sizes):
            done = machine.transcode(program, data, sizes, self._stack, self._out, ends, outcomes)
            packed, first = Packed(self._out[: ends[done - 1]]), len(bodies)
            bodies += [packed[start:end] for start, end in pairwise([0, *ends[:done].tolist()])]
            for row in np.flatnonzero(outcomes[:done]).tolist():
                bodies[first + row] = _FAULTS[int(outcomes[row])]
            data, sizes = data[sizes[:done].sum() :], sizes[done:]
        return bodies


def warm_up() -> None:
    """Compile or load the kernel now, rather than in the middle of a stream."""
    AvroReader().read(compile_schema('"null"', (), None), [bytes(machine.HEADER_BYTES)])
