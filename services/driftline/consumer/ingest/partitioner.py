"""Dealing events and labels out to the shards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.merge import InputRecords
from driftline.consumer.log.batches import Events
from driftline.decoding.bodies import Body
from driftline.decoding.events import Decoder, Reject
from driftline.decoding.keys import RECORD_KEY, KeyFormat
from driftline.pipeline.sharding import shards_of
from driftline.records.metadata import EVENT, SHARED_LABEL
from driftline.records.schema import Schema

_NO_SHARD = -1


class Partitioner:
    """Chooses each row's shard by its id or `shard_by`."""

    def __init__(self, config: ServiceConfig, key_format: KeyFormat | None = None) -> None:
        self._shards = config.shards
        # A labels topic has keys of its own, and a label's id names its event.
        self._labels_tell_shard = config.shard_by not in (RECORD_KEY, config.label_id)
        self._key_decoder = None
        if config.shard_by not in (None, config.input.id):
            featureless = Schema.model_construct(features={})
            self._key_decoder = Decoder(
                featureless, config.shard_by, False, key_format or config.input.key_format
            )

    def split(self, rows: Events, records: InputRecords) -> tuple[dict[int, Events], list[Reject]]:
        """Each shard's rows, and the events that have no usable `shard_by`.

        A label without one goes to every shard.
        """
        if self._shards == 1:
            return {0: rows}, []
        owners, unroutable = self._owners_of_rows(rows, records)
        shared = np.zeros(len(rows), np.bool_)
        if rows.roles is not None:
            shared = (owners == _NO_SHARD) & (rows.roles != EVENT)
            rows = replace(rows, roles=np.where(shared, np.uint8(SHARED_LABEL), rows.roles))
        present = range(self._shards) if shared.any() else np.unique(owners[owners >= 0]).tolist()
        shares = {shard: rows[np.flatnonzero((owners == shard) | shared)] for shard in present}
        return shares, [reject for reject in unroutable if not shared[reject.index]]

    def owners(
        self, ids: list[str], contents: tuple[Sequence[Body], Sequence[Body]]
    ) -> tuple[NDArray[np.int64], list[Reject]]:
        """The shard of each record with these payloads and keys. Negative for a rejected one."""
        if self._key_decoder is None:
            return shards_of(ids, self._shards), []
        keys = self._key_decoder.decode(*contents)
        owners = np.full(len(contents[0]), _NO_SHARD)
        owners[keys.kept] = shards_of(keys.ids or [], self._shards)
        return owners, [replace(r, detail=_of_a_shard_key(r.detail)) for r in keys.rejects]

    def _owners_of_rows(
        self, rows: Events, records: InputRecords
    ) -> tuple[NDArray[np.int64], list[Reject]]:
        if self._key_decoder is None:
            return self.owners(rows.ids, ((), ()))
        asked = np.arange(len(rows))[slice(None) if self._labels_tell_shard else rows.event_rows]
        owners = np.full(len(rows), _NO_SHARD)
        owners[asked], unroutable = self.owners([], records[asked].contents())
        return owners, [replace(reject, index=int(asked[reject.index])) for reject in unroutable]


def _of_a_shard_key(fault_of_an_id: str) -> str:
    return fault_of_an_id.replace("the id", "it").replace("an id", "a key")
