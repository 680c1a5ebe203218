"""A checkpoint's large tables on the state topic: a base, and the changes since it was begun.

Their records are numbered, and each has a key of its own, so compaction removes only those that a
whole new base has replaced with tombstones. A base is written a piece at a time while events flow.
Its pieces are then of different ages, which the changes put right, so a reader takes them first.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from copy import deepcopy
from uuid import uuid4

import msgspec

from driftline.consumer.formats import (
    MAX_RECORD_BYTES,
    KeyAndValue,
    TableChain,
    TableChunk,
    damaged,
    from_msgpack,
)
from driftline.kernels.types import State
from driftline.pipeline import storage
from driftline.pipeline.storage import CheckpointedTable

TABLE_KEY = b"/chunk/table/"
# Before compression. The loop stands still while a piece is made and sent.
PIECE_BYTES = 2 << 20
# A new base is begun once a reader has this much to go through besides the base, and as much as it.
MIN_STALE_BYTES = 8 << 20
# A new base ends with a checkpoint of its own, which must not double those of a large model.
_MIN_STALE_MODELS = 4
# What passing over one small record costs a reader. Every transaction leaves some.
_OFFSET_BYTES = 512
# However fast changes come, a new base is written this many times as fast.
_BASE_TO_CHANGES_RATIO = 2

Tables = Mapping[str, CheckpointedTable]
Records = list[KeyAndValue]


class TableWriter:
    """Makes the records of one shard's tables. If any fails to commit, drop it with the shard.

    Args:
        stored: the chain that `tables` were restored from.
        written: how many records were ever committed.
    """

    def __init__(
        self, shard: int, tables: Tables, stored: TableChain | None = None, written: int = 0
    ) -> None:
        self.written = written
        self._shard, self._id = shard, uuid4().hex[:16]
        self._tables, self._chain = dict(tables if stored else {}), deepcopy(stored)
        if self._chain:
            self._chain.writers[written] = self._id
        # The chain of the base that is being written, and the pieces that it still lacks.
        self._next: TableChain | None = None
        self._pieces: Iterator[tuple[str, State]] | None = None
        self._owed_bytes = 0

    @property
    def chain(self) -> TableChain | None:
        """What the manifest says of the records, once `save` has given them all."""
        return deepcopy(self._chain)

    @property
    def base_is_ready(self) -> bool:
        """Whether a new base only waits for the next `save`."""
        return self._next is not None and self._pieces is None

    @property
    def has_a_piece_of_changes(self) -> bool:
        return sum(table.changed_bytes() for table in self._tables.values()) >= PIECE_BYTES

    def save(self, tables: Tables, offset: int, model_bytes: int) -> Iterator[Records]:
        """What a checkpoint writes. `offset` is any on the state topic that these will follow."""
        if tables != self._tables:
            self._tables = dict(tables)
            self._begin_base(offset)
            while self._pieces:
                yield self._next_piece()
        for name, table in tables.items():
            for state in table.changes(PIECE_BYTES):
                yield self._records(name, state, of_base=False)
        if self.base_is_ready:
            replaced = (
                range(self._chain.first, self._next.first) if self._chain and self._next else ()
            )
            self._chain, self._next = self._next if tables else None, None
            yield [(self._key(number), None) for number in replaced]
        for each in filter(None, (self._chain, self._next)):
            each.stop = self.written
            each.model_bytes += model_bytes
        if (current := self._chain) and not self._next:
            passed = current.model_bytes + _OFFSET_BYTES * (offset - current.offset)
            least = max(current.base_bytes, MIN_STALE_BYTES, _MIN_STALE_MODELS * model_bytes)
            if current.later_bytes + passed > least:
                self._begin_base(offset)

    def continue_base(self) -> Records:
        """This transaction's share of a new base, if one is being written."""
        records = self._next_piece()
        while self._pieces and self._owed_bytes > 0:
            records += self._next_piece()
        return records

    def _begin_base(self, offset: int) -> None:
        first = self.written
        self._next = TableChain(
            offset=offset, first=first, base_stop=first, stop=first, writers={first: self._id}
        )
        # All at once, since each table's changes count from this call.
        pieces = {name: table.pieces(PIECE_BYTES) for name, table in self._tables.items()}
        self._pieces = ((name, state) for name, each in pieces.items() for state in each)
        self._owed_bytes = 0

    def _next_piece(self) -> Records:
        if self._pieces and (piece := next(self._pieces, None)):
            return self._records(*piece, of_base=True)
        self._pieces = None
        return []

    def _records(self, name: str, state: State, of_base: bool) -> Records:
        data, records = storage.pack({}, {name: state}), Records()
        for start in range(0, len(data), MAX_RECORD_BYTES):
            stop = start + MAX_RECORD_BYTES
            chunk = TableChunk(
                number=self.written,
                writer=self._id,
                of_base=of_base,
                last=stop >= len(data),
                data=data[start:stop],
            )
            records.append((self._key(self.written), msgspec.msgpack.encode(chunk)))
            self.written += 1
        if self._chain:
            self._chain.later_bytes += len(data)
        if self._next and of_base:
            self._next.base_bytes += len(data)
            self._next.base_stop = self.written
            self._owed_bytes = max(0, self._owed_bytes - len(data))
        elif self._next:
            self._next.later_bytes += len(data)
            self._owed_bytes += _BASE_TO_CHANGES_RATIO * len(data)
        return records

    def _key(self, number: int) -> bytes:
        return b"%d%b%d" % (self._shard, TABLE_KEY, number)


def read_tables(
    stored: TableChain,
    records_from: Callable[[int], Generator[KeyAndValue, None, None]],
    where: str,
) -> Iterator[bytes]:
    """The packed pieces of the base, and then those of the changes, one in memory at a time."""
    for of_base, stop in ((True, stored.base_stop), (False, stored.stop)):
        with closing(records_from(stored.offset)) as records:
            parts = []
            for chunk in _chunks(stored, stop, records, where):
                if chunk.of_base == of_base:
                    parts.append(chunk.data)
                    if chunk.last:
                        yield b"".join(parts)
                        parts = []
            if parts:
                raise damaged(where, "a piece of its tables is cut short")


def _chunks(
    stored: TableChain, stop: int, records: Iterable[KeyAndValue], where: str
) -> Iterator[TableChunk]:
    """Each number once. An aborted record has another writer, or was sent again unchanged."""
    values = (value for key, value in records if value and TABLE_KEY in key)
    chunks, writer = (from_msgpack(value, TableChunk, where) for value in values), None
    for number in range(stored.first, stop):
        writer = stored.writers.get(number, writer)
        found = next((c for c in chunks if (c.number, c.writer) == (number, writer)), None)
        if found is None:
            raise damaged(where, f"record {number} of its tables is missing")
        yield found
