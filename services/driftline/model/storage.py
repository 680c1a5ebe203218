"""The saved form of a model: a signature, a format version, then zlib-compressed MessagePack.

It holds numbers and text only, so loading runs no code. zlib's checksum catches damage. ISA-L
writes the same format several times faster, which counts when a million events are pending.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from isal import isal_zlib as zlib

from driftline.errors import InputError
from driftline.learners.contract import State

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 4 << 30

_SIGNATURE = b"driftline model\n"
_HEADER = struct.Struct(f">{len(_SIGNATURE)}sH")


class _Array(msgspec.Struct, array_like=True):
    dtype: str
    shape: list[int]
    data: memoryview


class _Contents(msgspec.Struct):
    settings: dict[str, Any]
    parts: dict[str, dict[str, _Array]]


def pack(settings: dict[str, Any], parts: dict[str, State]) -> bytes:
    arrays = {
        part: {
            key: _Array(a.dtype.str, list(a.shape), np.ravel(a).view(np.uint8).data)
            for key, a in state.items()
        }
        for part, state in parts.items()
    }
    body = msgspec.msgpack.encode(_Contents(settings, arrays))
    return _HEADER.pack(_SIGNATURE, FORMAT_VERSION) + zlib.compress(body, level=1)


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, State]]:
    """Raises InputError for another kind of file, and ValueError or TypeError for a damaged one."""
    if len(data) < _HEADER.size or not data.startswith(_SIGNATURE):
        raise InputError("This is not a saved driftline model.")
    _, version = _HEADER.unpack_from(data)
    if version != FORMAT_VERSION:
        raise InputError(
            f"The model is saved in format {version}, and this release reads format "
            f"{FORMAT_VERSION}. Upgrade driftline."
        )
    inflater = zlib.decompressobj()
    try:
        body = inflater.decompress(data[_HEADER.size :], MAX_UNPACKED_BYTES)
    except zlib.error as error:  # type: ignore[misc]  # isal's stubs call it an instance
        raise ValueError("its checksum or compression is wrong") from error
    if not inflater.eof:
        raise ValueError("it is cut short")
    contents = msgspec.msgpack.decode(body, type=_Contents)
    parts = {
        part: {key: np.frombuffer(a.data, a.dtype).reshape(a.shape) for key, a in arrays.items()}
        for part, arrays in contents.parts.items()
    }
    return contents.settings, parts


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. A pipe or device is written to."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    final = path.resolve()
    unfinished = final.with_name(f".{final.name}.{os.getpid()}.tmp")
    try:
        with unfinished.open("wb") as file:
            yield file
        unfinished.replace(final)
    finally:
        unfinished.unlink(missing_ok=True)
