"""Everything the service stores in Kafka and reads back. Every later release must open these.

Each record is a map with a `version`. A reader ignores keys that it does not know, so an optional
key can be added within a version. A change that an older reader would misread needs a new version,
or for the log a new `kind`; the older reader then stops instead of guessing.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, TypeVar

import msgspec

from driftline.errors import InputError

VERSION = 1
# Half of Kafka's default limit on a record.
MAX_RECORD_BYTES = 512 * 1024

KeyAndValue = tuple[bytes, bytes | None]


class Stored(msgspec.Struct, kw_only=True, frozen=True):
    """A versioned record in Kafka."""

    readable_versions: ClassVar[tuple[int, ...]] = (VERSION,)
    version: int = VERSION


class LogEvents(Stored, tag_field="kind", tag="events", kw_only=True, frozen=True):
    """MessagePack, on NAME.log: events as columns. Numbers are packed little-endian."""

    fingerprint: str
    ids: list[str]
    keys: list[bytes | None]
    values: bytes  # float64, feature by feature, in the order of their sorted names
    targets: bytes  # float64
    names: dict[float, str]  # the text of each hashed category code
    timestamps: bytes  # int64, Kafka's milliseconds
    partitions: bytes  # int32, in the input topic
    offsets: bytes  # int64, likewise
    # uint8, if some rows are labels: 0 for an event, 1 for a label, 2 for one that every shard
    # gets. A label's row is left out of `values`, and its position is in the labels topic.
    roles: bytes | msgspec.UnsetType = msgspec.UNSET
    # float64, if a feature is of type `items`: their codes, row by row. `values` has how many.
    items: bytes | msgspec.UnsetType = msgspec.UNSET
    # int64, with `input.time`: its milliseconds, or -1 for a label or an event that has none.
    times: bytes | msgspec.UnsetType = msgspec.UNSET
    # The name and type of each feature. 0.2.0 wrote only for the features that its model had.
    features: dict[str, str] | msgspec.UnsetType = msgspec.UNSET


Action = Literal["freeze", "thaw", "load", "accept-silence", "reconfigure"]


class LogControl(Stored, tag_field="kind", tag="control", kw_only=True, frozen=True):
    """MessagePack, on NAME.log under the key `control`: a part of a command to a shard."""

    action: Action
    index: int
    count: int
    data: bytes  # a piece of the model to load, or of the spec as JSON


class CheckpointChunk(Stored, kw_only=True, frozen=True):
    """MessagePack, on NAME.state under the key `SHARD/chunk/INDEX`: a piece of a saved model."""

    checkpoint: str
    index: int
    data: bytes


class TableChunk(Stored, kw_only=True, frozen=True):
    """MessagePack, on NAME.state under the key `SHARD/chunk/table/NUMBER`: some rows of a table."""

    readable_versions = (2,)
    version: int = 2
    number: int
    writer: str
    of_base: bool  # or else of the changes
    last: bool  # of the chunks whose data make one piece, which is packed as a saved model is
    data: bytes


class TableChain(msgspec.Struct, kw_only=True):
    """The part of a manifest that says which TableChunks make the checkpoint's tables."""

    offset: int  # none of them lies below it
    first: int
    base_stop: int  # pieces from this number on are of a base that is not whole
    stop: int
    writers: dict[int, str]  # by the number from which each wrote
    base_bytes: int = 0
    later_bytes: int = 0  # of the other TableChunks
    model_bytes: int = 0  # of all the saved models that lie between them


class Manifest(Stored, kw_only=True, frozen=True):
    """JSON, on NAME.state under the key `SHARD/manifest`, written after its chunks.

    In version 1 the saved model holds its tables itself.
    """

    readable_versions = (1, 2)
    version: int = 2
    checkpoint: str
    chunks: int
    size: int
    sha256: str
    release: str
    written_at: float  # seconds since 1970
    learner: str
    shards: int
    log_offset: int  # the first log record that the model has not seen
    input_topic: str
    labels_topic: str | msgspec.UnsetType = msgspec.UNSET
    shard_by: str | None = None
    frozen: bool = False
    tables: TableChain | None = None

    @property
    def stored_bytes(self) -> int:
        return self.size + (self.tables.base_bytes + self.tables.later_bytes if self.tables else 0)

    @property
    def source_topics(self) -> list[str]:
        return [self.input_topic, *([self.labels_topic] if self.labels_topic else [])]


class CommitMetadata(Stored, kw_only=True, frozen=True):
    """JSON: how to rebuild a shard's model.

    It is the metadata of the shard's committed log offset, and on NAME.state as `SHARD/bookmark`.
    """

    checkpoint: str
    state_offset: int  # where the checkpoint's first chunk is
    log_offset: int  # where a replay from the checkpoint ends
    events_since: int  # how many events it must find
    table_chunks: int = 0  # how many were ever committed
    refusal: str | None = None  # why the latest control was not obeyed
    source_topics: list[str] = []  # what the model may read; if empty, what its manifest says


class InputOffsets(Stored, kw_only=True, frozen=True):
    """JSON, on NAME.state under the key `SHARD/input/TOPIC`: what the shard's owner has read."""

    topic: str
    topic_id: str
    offsets: dict[int, int]  # the next record of each partition


AnyStored = TypeVar("AnyStored", bound=Stored)


class _Envelope(msgspec.Struct):
    version: int
    kind: str | None = None


def from_msgpack(data: bytes, expected: type[AnyStored], where: str) -> AnyStored:
    return _read(msgspec.msgpack.decode, data, expected, where)


def from_json(data: bytes | str, expected: type[AnyStored], where: str) -> AnyStored:
    return _read(msgspec.json.decode, data, expected, where)


def damaged(where: str, cause: object) -> InputError:
    return InputError(
        f"{where} is damaged ({cause}), so the model cannot be rebuilt. "
        "If its checkpoint is whole, `driftline model export --checkpoint` rescues that. Then "
        "`driftline reset` forgets the model, and `driftline model load` brings back any export."
    )


def _read(
    decode: Callable[..., Any], data: bytes | str, expected: type[AnyStored], where: str
) -> AnyStored:
    try:
        found = decode(data, type=_Envelope)
        known = found.version in expected.readable_versions
        if not known or found.kind != expected.__struct_config__.tag:
            kind = f", kind {found.kind!r}" if found.kind else ""
            raise InputError(
                f"{where} has a format that this release does not know "
                f"(version {found.version}{kind}). Run the newer release that wrote it."
            )
        record: AnyStored = decode(data, type=expected)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise damaged(where, error) from None
    return record
