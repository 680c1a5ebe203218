"""Dealing events and labels out to the shards."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.merge import InputRecords
from driftline.consumer.log.batches import Events
from driftline.decoding.events import Decoder, Reject
from driftline.decoding.keys import RECORD_KEY
from driftline.pipeline.sharding import shards_of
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
