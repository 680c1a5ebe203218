"""Dealing events and labels out to the shards, as Kafka's Java client partitions keys."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.merge import InputRecords
from driftline.consumer.log.batches import Events
from driftline.decoding.events import Decoder, Reject
from driftline.decoding.keys import RECORD_KEY
from driftline.kernels.jit import kernel
from driftline.records.metadata import EVENT, SHARED_LABEL
from driftline.records.schema import Schema

_NO_SHARD = -1


class Partitioner:
    """Chooses each row's shard by its id or `shard_by`."""

    def __init__(self, config: ServiceConfig) -> None:
        self._shards = config.shards
        # A labels topic has keys of its own, and a label's id names its event.
        self._labels_tell_shard = config.shard_by not in (RECORD_KEY, config.label_id)
        self._key_decoder = None
        if config.shard_by not in (None, config.input.id):
            featureless = Schema.model_construct(features={})
            self._key_decoder = Decoder(
                featureless, config.shard_by, False, config.input.key_format
            )

    def split(self, rows: Events, records: InputRecords) -> tuple[dict[int, Events], list[Reject]]:
        """Each shard's rows, and the events that have no usable `shard_by`.

        A label without one goes to every shard.
        """
        if self._shards == 1:
            return {0: rows}, []
        owners, unroutable = self._owners(rows, records)
        shared = np.zeros(len(rows), np.bool_)
        if rows.roles is not None:
            shared = (owners == _NO_SHARD) & (rows.roles != EVENT)
            rows = replace(rows, roles=np.where(shared, np.uint8(SHARED_LABEL), rows.roles))
        present = range(self._shards) if shared.any() else np.unique(owners[owners >= 0]).tolist()
        shares = {shard: rows[np.flatnonzero((owners == shard) | shared)] for shard in present}
        return shares, [reject for reject in unroutable if not shared[reject.index]]

    def _owners(
        self, rows: Events, records: InputRecords
    ) -> tuple[NDArray[np.int64], list[Reject]]:
        if self._key_decoder is None:
            return shards_of(rows.ids, self._shards), []
        asked = np.arange(len(rows))[slice(None) if self._labels_tell_shard else rows.event_rows]
        keys = self._key_decoder.decode(*records[asked].contents())
        owners = np.full(len(rows), _NO_SHARD)
        owners[asked[keys.kept]] = shards_of(keys.ids or [], self._shards)
        unroutable = [
            Reject(int(asked[reject.index]), reject.cause, _of_a_shard_key(reject.detail))
            for reject in keys.rejects
        ]
        return owners, unroutable


def _of_a_shard_key(fault_of_an_id: str) -> str:
    return fault_of_an_id.replace("the id", "it").replace("an id", "a key")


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
