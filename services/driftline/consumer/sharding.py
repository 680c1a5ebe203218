"""Dealing events and labels out to the shards."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftline.consumer.config import ServiceConfig
from driftline.consumer.events import Events
from driftline.consumer.merge import InputRecords
from driftline.consumer.routing import shards_of
from driftline.records.decoding import Decoder, Reject
from driftline.records.labels import EVENT, SHARED_LABEL
from driftline.records.schema import Fields

_NO_SHARD = -1


class Sharding:
    def __init__(self, config: ServiceConfig) -> None:
        self._shards = config.shards
        self._key_decoder = None
        if config.shard_by not in (None, config.input.id):
            featureless = Fields.model_construct(features={})
            self._key_decoder = Decoder(
                featureless, config.shard_by, False, config.input.key_format
            )

    def split(self, rows: Events, records: InputRecords) -> tuple[dict[int, Events], list[Reject]]:
        """Each shard's rows, and the events that have no usable `shard_by`.

        A label without one goes to every shard.
        """
        if self._shards == 1:
            return {0: rows}, []
        owners, strays = self._owners(rows.ids, records)
        shared = np.zeros(len(rows), np.bool_)
        if rows.roles is not None:
            shared = (owners == _NO_SHARD) & (rows.roles != EVENT)
            rows = replace(rows, roles=np.where(shared, np.uint8(SHARED_LABEL), rows.roles))
        present = range(self._shards) if shared.any() else np.unique(owners[owners >= 0]).tolist()
        shares = {shard: rows[np.flatnonzero((owners == shard) | shared)] for shard in present}
        return shares, [stray for stray in strays if not shared[stray.index]]

    def _owners(
        self, ids: list[str], records: InputRecords
    ) -> tuple[NDArray[np.int64], list[Reject]]:
        if self._key_decoder is None:
            return shards_of(ids, self._shards), []
        keys, owners = self._key_decoder.decode(*records.contents()), np.full(len(ids), _NO_SHARD)
        owners[keys.kept] = shards_of(keys.ids or [], self._shards)
        strays = [
            replace(stray, detail=stray.detail.replace("the id", "it").replace("an id", "a key"))
            for stray in keys.rejects
        ]
        return owners, strays
