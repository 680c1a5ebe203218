"""The saved form of a model: a signature, a format version, then zlib-compressed MessagePack.

It holds numbers and text only, so loading runs no code. zlib's checksum catches damage. ISA-L
writes the same format several times faster, which counts when a million events are pending.
"""

import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Protocol

import msgspec
import numpy as np
from isal import isal_zlib as zlib
from numpy.typing import NDArray

from driftline.errors import ConfigError, DriftlineError, InputError
from driftline.history.features import learner_schema
from driftline.kernels.types import State
from driftline.learners.registry import LearnerOptions, parse_options
from driftline.model.base import Saved
from driftline.pipeline.join.options import USUAL_PENDING, LabelOptions
from driftline.pipeline.migrations import upgrade
from driftline.records.batch import MAX_BASKET_ITEMS
from driftline.records.schema import Schema

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 4 << 30
# Any model may unpack to this. A larger one must have settings that call for it.
USUAL_UNPACKED_BYTES, USUAL_RATIO = 64 << 20, 32
MAX_SETTINGS_BYTES = 8 << 20

_SIGNATURE = b"driftline model\n"
_HEADER = struct.Struct(f">{len(_SIGNATURE)}sH")
# What stands before and after the settings.
_OPENING, _PARTS = b"\x82\xa8settings", re.compile(b"\xa5parts")


class CheckpointedTable(Protocol):
    """State that is too large to save at once, and that knows what has changed since its mark."""

    def pieces(self, piece_bytes: int) -> Iterator[State]:
        """Set the mark now, and give everything. Batches may be processed between pieces."""

    def changes(self, piece_bytes: int) -> Iterator[State]:
        """What has changed since the mark, which moves here. Take them all before any batch."""

    def mark(self) -> None:
        """Move the mark here, as when another replica has saved the same changes."""

    def changed_bytes(self) -> int:
        """A quick estimate of the size of `changes`."""

    def apply_changes(self, state: State) -> None:
        """Take all `pieces`, and then all `changes` since they began. Damage is a ValueError."""


class _Array(msgspec.Struct, array_like=True):
    dtype: str
    shape: Annotated[list[int], msgspec.Meta(max_length=8)]
    data: memoryview


class _Contents(msgspec.Struct):
    settings: msgspec.Raw
    parts: dict[str, dict[str, _Array]]


def pack(settings: dict[str, Any], parts: dict[str, State]) -> bytes:
    return pack_later(settings, parts)()


def pack_later(settings: dict[str, Any], parts: dict[str, State]) -> Callable[[], bytes]:
    """Copy the arrays now, and leave the slow part, compression, to the function returned."""
    arrays = {
        part: {
            key: _Array(a.dtype.str, list(a.shape), np.ravel(a).view(np.uint8).data)
            for key, a in state.items()
        }
        for part, state in parts.items()
    }
    body = msgspec.msgpack.encode(_Contents(msgspec.Raw(msgspec.msgpack.encode(settings)), arrays))
    return lambda: _HEADER.pack(_SIGNATURE, FORMAT_VERSION) + zlib.compress(body, level=1)


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, State]]:
    """The settings and arrays of a saved model. Call it through `opening`."""
    if len(data) < _HEADER.size or not data.startswith(_SIGNATURE):
        raise InputError("This is not a saved driftline model.")
    _, version = _HEADER.unpack_from(data)
    if not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"The model is saved in format {version}, and this release reads up to format "
            f"{FORMAT_VERSION}. Upgrade driftline."
        )
    contents = msgspec.msgpack.decode(_inflated(data[_HEADER.size :]), type=_Contents)
    if len(contents.settings) > MAX_SETTINGS_BYTES:
        raise ValueError("its settings are too long")
    parts = {
        part: {key: _numbers(array) for key, array in arrays.items()}
        for part, arrays in contents.parts.items()
    }
    upgrade(version, parts)
    return msgspec.msgpack.decode(contents.settings, type=dict[str, Any]), parts


def _inflated(packed: bytes) -> bytes:
    """Decompress within a limit, since a few megabytes could ask for gigabytes."""
    limit = min(MAX_UNPACKED_BYTES, USUAL_UNPACKED_BYTES + USUAL_RATIO * len(packed))
    body, whole = _inflate(packed, limit)
    if not whole and len(body) == limit:
        limit = min(MAX_UNPACKED_BYTES, limit + most_bytes(_leading_settings(body)))
        del body
        body, whole = _inflate(packed, limit)
    if not whole:
        raise ValueError("it is cut short" if len(body) < limit else "it unpacks to too much")
    return body


def _inflate(packed: bytes, limit: int) -> tuple[bytes, bool]:
    inflater = zlib.decompressobj()
    try:
        return inflater.decompress(packed, limit), inflater.eof
    except zlib.error as error:  # type: ignore[misc]  # isal's stubs call it an instance
        raise ValueError("its checksum or compression is wrong") from error


def _leading_settings(body: bytes) -> dict[str, Any]:
    # A feature, the target or a class may be named `parts` too.
    for end in islice(_PARTS.finditer(body, 0, MAX_SETTINGS_BYTES), 16):
        with suppress(msgspec.DecodeError):
            return msgspec.msgpack.decode(body[len(_OPENING) : end.start()], type=dict[str, Any])
    raise ValueError("it does not begin with its settings")


def _numbers(array: _Array) -> NDArray[Any]:
    if not re.fullmatch("[<>|][biuf][1248]", array.dtype):
        raise ValueError("an array does not hold numbers")
    return np.frombuffer(array.data, array.dtype).reshape(array.shape)


@contextmanager
def replacing(path: Path, private: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. A pipe or device is written to.

    A private file is its owner's alone from the start, as anything that quotes events must be.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    final = path.resolve()
    unfinished = final.with_name(f".{final.name}.{os.getpid()}.tmp")
    try:
        unfinished.unlink(missing_ok=True)
        create = partial(os.open, mode=0o600 if private else 0o666)
        with open(unfinished, "xb", opener=create) as file:
            yield file
        unfinished.replace(final)
    finally:
        unfinished.unlink(missing_ok=True)


# Room for a category's name, and for copies of a row.
_KEPT_CELL_BYTES = 256
_PENDING_CELL_BYTES = 16
# For drift samples; and for labels, times and notes.
_OTHER_ROWS, _OTHER_COLUMNS = 4096, 16


def most_bytes(settings: dict[str, Any]) -> int:
    if "challenger" in settings:
        own = {key: value for key, value in settings.items() if key != "challenger"}
        return most_bytes(own) + most_bytes(
            own | {key: settings["challenger"][key] for key in ("schema", "options")}
        )
    schema = learner_schema(given := Schema.model_validate(settings["schema"]))
    options = parse_options(dict(settings["options"]), "The saved model's learner").model_dump()
    learners = [options, *(each for each in options.values() if isinstance(each, dict))]
    rows: int = sum(each.get("window", 0) + each.get("max_cases", 0) for each in learners)
    columns = len(schema.feature_names) + len(given.features) + _OTHER_COLUMNS
    if schema.basket_feature is not None:
        columns += MAX_BASKET_ITEMS
    pending = 0
    if "labels" in settings:
        waiting = LabelOptions.model_validate(settings["labels"])
        pending = max(waiting.max_pending or 0, USUAL_PENDING)
    return columns * ((rows + _OTHER_ROWS) * _KEPT_CELL_BYTES + pending * _PENDING_CELL_BYTES)


@contextmanager
def opening(data: bytes, options: LearnerOptions | None) -> Iterator[Saved]:
    """Unpack a saved model. Whatever the block finds amiss in the data becomes one InputError."""
    with reporting_damage():
        settings, parts = unpack(data)
        stored = parse_options(dict(settings["options"]), "The saved model's learner")
        if options and options.kind != stored.kind:
            raise ConfigError(f"learner.kind was {stored.kind} and is now {options.kind}")
        yield Saved(options or stored, settings, parts)


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except DriftlineError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InputError(f"The saved model is damaged: {error}.") from error
