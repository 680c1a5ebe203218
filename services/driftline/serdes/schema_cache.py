"""What each schema id means, looked up on another thread so that an outage stalls no loop."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from threading import Thread
from typing import NamedTuple

from driftline.decoding.bodies import Body, Unreadable
from driftline.errors import needing_extra
from driftline.serdes.avro import AvroReader
from driftline.serdes.fields import SchemaError, Wanted
from driftline.serdes.framing import SchemaId
from driftline.serdes.registry import DoubtfulError, OutageError, Registry, WriterSchema

MAX_KEPT, MAX_AT_ONCE = 4096, 1024
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 5.0
# A registry's follower may not have heard of a new schema yet, so a denial counts the second time.
DOUBT_SECONDS = 2.0
UNKNOWN_SECONDS = 60.0

# Reads records, given the size of their frames. Or says why none can be read.
RecordFormat = Callable[[Sequence[bytes], int], list[Body]] | Unreadable

log = logging.getLogger(__name__)


class _Round(NamedTuple):
    found: dict[SchemaId, RecordFormat | None]  # None: the registry has no such schema
    outage: str | None


class SchemaCache:
    """The format of each schema id. Only the thread that calls `look_up` changes it."""

    def __init__(self, registry: Registry, wanted: Wanted) -> None:
        self.known: dict[SchemaId, RecordFormat] = {}
        # Why the latest lookup failed, until one succeeds.
        self.outage: str | None = None
        self._registry, self._wanted = registry, wanted
        self._denied: dict[SchemaId, float] = {}  # when each id was last said to be unknown
        self._round: Future[_Round] | None = None
        self._next_round, self._pause = 0.0, FIRST_PAUSE_SECONDS

    def look_up(self, ids: Sequence[SchemaId], seconds: float) -> None:
        """Wait at most so long for those that are not `known`. Raises ConfigError if refused."""
        now = time.monotonic()
        if self._round is None:
            for each in ids:
                if now - self._denied.get(each, math.inf) > UNKNOWN_SECONDS:
                    self.known.pop(each, None)
        if not (missing := [each for each in ids if each not in self.known]):
            self.outage = None
            return
        if self._round is None:
            if now < self._next_round:
                time.sleep(min(seconds, self._next_round - now))
                return
            self._round = Future()
            # A daemon, so that a registry that never answers cannot hold up the exit.
            work = self._round, missing[:MAX_AT_ONCE]
            Thread(target=self._fetch, args=work, name="driftline-registry", daemon=True).start()
        if wait([self._round], seconds).done:
            finished, self._round = self._round, None
            self._take(finished.result())

    def _fetch(self, outcome: Future[_Round], ids: list[SchemaId]) -> None:
        found: dict[SchemaId, RecordFormat | None] = {}
        doubtful: dict[SchemaId, DoubtfulError] = {}
        try:
            for each in ids:
                try:
                    schema = self._registry.fetch(each)
                except DoubtfulError as doubt:
                    doubtful[each] = doubt
                else:
                    found[each] = _record_format(each, schema, self._wanted) if schema else None
            if doubtful and not self._registry.still_answers():
                raise next(iter(doubtful.values())).failure
            found |= dict.fromkeys(doubtful)
        except OutageError as outage:
            outcome.set_result(_Round(found, str(outage)))
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(_Round(found, None))

    def _take(self, finished: _Round) -> None:
        now, unusable = time.monotonic(), []
        for each, record_format in finished.found.items():
            doubted = self._denied.pop(each, None) is not None
            if record_format is None:
                self._denied[each] = now
                if not doubted:
                    self._next_round = now + DOUBT_SECONDS
                    continue
                detail = f"the schema registry has no schema {each} that this account may read"
                record_format = Unreadable("unknown_schema", detail)
            self.known[each] = record_format
            if isinstance(record_format, Unreadable):
                unusable.append(record_format)
        if unusable:
            log.error(
                "Records cannot be read: %s", unusable[0].detail, extra={"ids": len(unusable)}
            )
        for each in list(self.known)[:-MAX_KEPT]:
            del self.known[each]
        for each in list(self._denied)[:-MAX_KEPT]:
            del self._denied[each]
            self.known.pop(each, None)
        self._note_outage(finished.outage, now)

    def _note_outage(self, outage: str | None, now: float) -> None:
        if outage and outage != self.outage:
            log.warning("Waiting for the schema registry: %s", outage)
        elif self.outage and not outage:
            log.info("The schema registry answers again")
        self.outage = outage
        if outage:
            self._next_round = max(self._next_round, now + self._pause)
        self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS) if outage else FIRST_PAUSE_SECONDS


def _record_format(schema_id: SchemaId, schema: WriterSchema, wanted: Wanted) -> RecordFormat:
    try:
        if schema.kind == "JSON":
            return lambda payloads, start: [payload[start:] for payload in payloads]
        if schema.kind == "AVRO":
            with needing_extra("avro", "A topic of Avro"):
                return AvroReader(schema.text, schema.references.values(), wanted).read
        if schema.kind != "PROTOBUF":
            raise SchemaError("it is of an unknown type")
        with needing_extra("protobuf", "A topic of Protobuf"):
            from driftline.serdes.protobuf import ProtobufReader
            from driftline.serdes.protobuf_schema import registered_types
        return ProtobufReader(registered_types(schema.text, schema.references), wanted).read
    except SchemaError as error:
        return Unreadable("unusable_schema", f"schema {schema_id} is not usable: {error}")
