"""Answering events that come over HTTP, from the shards in this replica's memory."""

from collections.abc import Callable, Sequence
from itertools import repeat

from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.partitioner import Partitioner
from driftline.consumer.shard import Shard
from driftline.decoding.events import Decoded, Decoder
from driftline.decoding.keys import KeyFormat
from driftline.http.messages import Refusal
from driftline.records.schema import Schema

# How long a request waits for a model that is learning or being saved.
LOCK_SECONDS = 1.0
# A request gives its key as a prediction's id would show it.
_KEY_FORMAT: KeyFormat = "text"
_NO_EVENT = Refusal(cause="not_an_object", detail="the record is a delete or a tombstone")

Outcome = bytes | Refusal


class Predictor:
    """Reads events as ingest does, and answers each as if it came next in its shard's log.

    Args:
        find: gives a shard, or the reason that it cannot answer now.
    """

    def __init__(self, config: ServiceConfig, find: Callable[[int], Shard | str]) -> None:
        self._config, self._find = config, find
        self._partitioner = Partitioner(config, _KEY_FORMAT)
        self._id_decoder = self._new_decoder(Schema.model_construct(features={}))
        # By shard, since a shard reads its own features until an edited config reaches it.
        self._decoders: dict[int, tuple[Schema, Decoder]] = {}

    def predict(self, events: Sequence[bytes], keys: Sequence[bytes | None]) -> list[Outcome]:
        if self._config.shards == 1:
            return self._answer(0, events, keys)
        named = self._id_decoder.decode(events, keys)
        outcomes, kept = _refusals(named), named.kept.tolist()
        owners, unroutable = self._partitioner.owners(
            named.ids or [""] * len(kept), _some(events, keys, kept)
        )
        for reject in unroutable:
            outcomes[kept[reject.index]] = Refusal(cause="bad_shard_key", detail=reject.detail)
        for number in set(owners[owners >= 0].tolist()):
            rows = named.kept[owners == number].tolist()
            outcomes.update(
                zip(rows, self._answer(number, *_some(events, keys, rows)), strict=True)
            )
        return [outcomes.get(index, _NO_EVENT) for index in range(len(events))]

    def _answer(
        self, number: int, events: Sequence[bytes], keys: Sequence[bytes | None]
    ) -> list[Outcome]:
        while isinstance(shard := self._find(number), Shard):
            schema = shard.pipeline.input_schema
            decoded = self._decoder(number, schema).decode(events, keys)
            if not shard.lock.acquire(timeout=LOCK_SECONDS):
                shard = f"shard {number} is busy"
                break
            try:
                if shard.discarded or shard.pipeline.input_schema is not schema:
                    continue
                messages = self._messages(shard, decoded) if len(decoded.kept) else []
            finally:
                shard.lock.release()
            outcomes = _refusals(decoded) | dict(zip(decoded.kept.tolist(), messages, strict=True))
            return [outcomes.get(index, _NO_EVENT) for index in range(len(events))]
        return [Refusal(cause="unavailable", detail=shard)] * len(events)

    def _messages(self, shard: Shard, events: Decoded) -> list[bytes]:
        """Under the shard's lock, since reasons are worked out as they are encoded."""
        predictions = shard.pipeline.predict(events.batch, events.times)
        name, version, nothing = self._config.name, shard.pipeline.version, repeat(None)
        ids = events.ids or nothing
        return predictions.to_messages(ids, name, shard.number, nothing, nothing, version)

    def _decoder(self, number: int, schema: Schema) -> Decoder:
        if number not in self._decoders or self._decoders[number][0] is not schema:
            self._decoders[number] = schema, self._new_decoder(schema)
        return self._decoders[number][1]

    def _new_decoder(self, schema: Schema) -> Decoder:
        return Decoder(schema, self._config.input.id, False, _KEY_FORMAT, self._config.input.time)


def _refusals(decoded: Decoded) -> dict[int, Outcome]:
    return {each.index: Refusal(cause=each.cause, detail=each.detail) for each in decoded.rejects}


def _some(
    events: Sequence[bytes], keys: Sequence[bytes | None], rows: list[int]
) -> tuple[list[bytes], list[bytes | None]]:
    return [events[row] for row in rows], [keys[row] for row in rows]
