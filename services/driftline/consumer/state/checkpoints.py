"""Saved models on the state topic: a manifest after its chunks, under keys that compact away."""

import time
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from uuid import uuid4

import msgspec
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.reading import OffsetGoneError, read_to_end
from driftline.broker.settings import UNCOMMITTED, ClientSettings
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import (
    MAX_RECORD_BYTES,
    CheckpointChunk,
    CommitMetadata,
    KeyAndValue,
    Manifest,
    TableChain,
    damaged,
    from_json,
    from_msgpack,
)
from driftline.consumer.state.tables import TABLE_KEY, read_tables

RELEASE = version("driftline")
# The client would otherwise fetch a hundred megabytes ahead, on top of the restored tables.
_LITTLE_AHEAD: ClientSettings = {
    "queued.max.messages.kbytes": 16 << 10,
    "max.partition.fetch.bytes": 8 << 20,
    "fetch.queue.backoff.ms": 1,
    "fetch.wait.max.ms": 10,
}


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A saved pipeline with its manifest."""

    manifest: Manifest
    model: bytes
    # The pieces of its tables. They are fetched as they are taken, and can be taken once.
    pieces: Iterable[bytes] = ()

    @classmethod
    def of(
        cls,
        model: bytes,
        config: ServiceConfig,
        log_offset: int,
        frozen: bool = False,
        tables: TableChain | None = None,
    ) -> "Checkpoint":
        manifest = Manifest(
            checkpoint=uuid4().hex,
            chunks=-(-len(model) // MAX_RECORD_BYTES),
            size=len(model),
            sha256=sha256(model).hexdigest(),
            release=RELEASE,
            written_at=time.time(),
            learner=config.learner.kind,
            shards=config.shards,
            log_offset=log_offset,
            input_topic=config.input.topic,
            labels_topic=config.labels.topic if config.labels else msgspec.UNSET,
            shard_by=config.shard_by,
            frozen=frozen,
            tables=tables,
        )
        return cls(manifest, model)

    @classmethod
    def from_records(
        cls, records: Iterable[KeyAndValue], checkpoint: str, where: str
    ) -> "Checkpoint":
        """Pick out one checkpoint. Records of others, from aborted writers, may lie in between."""
        chunks: dict[int, bytes] = {}
        for key, value in records:
            if value is None or TABLE_KEY in key:
                continue
            if b"/chunk/" in key:
                chunk = from_msgpack(value, CheckpointChunk, where)
                if chunk.checkpoint == checkpoint:
                    chunks[chunk.index] = chunk.data
            elif key.endswith(b"/manifest"):
                manifest = from_json(value, Manifest, where)
                if manifest.checkpoint == checkpoint:
                    model = b"".join(chunks[index] for index in sorted(chunks))
                    if sha256(model).hexdigest() != manifest.sha256:
                        raise damaged(where, "its chunks do not match its hash")
                    return cls(manifest, model)
        raise damaged(where, "its manifest is missing")

    def to_records(self, shard: int, previous_chunks: int) -> list[KeyAndValue]:
        """The chunks, tombstones for those of a larger predecessor, and the manifest."""
        records: list[KeyAndValue] = []
        for index in range(max(self.manifest.chunks, previous_chunks)):
            data = self.model[index * MAX_RECORD_BYTES : (index + 1) * MAX_RECORD_BYTES]
            chunk = CheckpointChunk(checkpoint=self.manifest.checkpoint, index=index, data=data)
            value = msgspec.msgpack.encode(chunk) if data else None
            records.append((f"{shard}/chunk/{index}".encode(), value))
        return [*records, (f"{shard}/manifest".encode(), msgspec.json.encode(self.manifest))]


def read_checkpoint(
    cluster: Cluster, config: ServiceConfig, shard: int, commit: CommitMetadata
) -> Checkpoint:
    where = f"The checkpoint of shard {shard} on {config.topic('state')}"
    records_from = partial(_records_from, cluster, config, shard, where)
    with closing(records_from(commit.state_offset)) as records:
        found = Checkpoint.from_records(records, commit.checkpoint, where)
    tables = found.manifest.tables
    return replace(found, pieces=read_tables(tables, records_from, where)) if tables else found


def _records_from(
    cluster: Cluster, config: ServiceConfig, shard: int, where: str, offset: int
) -> Generator[KeyAndValue, None, None]:
    start = TopicPartition(config.topic("state"), shard, offset or OFFSET_BEGINNING)
    # The metadata proves that this checkpoint was committed. Reading uncommitted keeps anyone's
    # open transaction from hiding it.
    messages = read_to_end(cluster, config.name, start, {**UNCOMMITTED, **_LITTLE_AHEAD})
    try:
        yield from ((message.key() or b"", message.value()) for message in messages)
    except OffsetGoneError:
        raise damaged(where, "its records were deleted") from None
    finally:
        messages.close()
