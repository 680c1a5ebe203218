"""Which field, or the record's key, tells one event from another, and which names it in a label."""

from collections.abc import Mapping, Sequence
from itertools import compress

from driftline.autoconfig.columns import ColumnRole, Unusable
from driftline.autoconfig.names import names_an_id, words
from driftline.autoconfig.sample import TableSample
from driftline.decoding.events import read_ids
from driftline.decoding.keys import RECORD_KEY
from driftline.sources.source import ID_COLUMN

# For each field that might be the id, and for RECORD_KEY: each row's id, or "" if it has none.
Candidates = dict[str, list[str]]

# The service rejects an event without its id, and a producer that retries repeats a few.
_LEAST_PRESENT = 0.99
_LEAST_DISTINCT = 0.95
_EVENT_WORDS = {"event", "message", "record", "request"}


def id_spelling(sample: TableSample, typed: str) -> str:
    return typed if typed == RECORD_KEY else sample.spelling(typed)


def ids_of(sample: TableSample, name: str, keys: Sequence[str | None]) -> list[str]:
    """The sample's ids, as the service reads them."""
    values = list(keys) if name == RECORD_KEY else sample.frame[name].to_list()
    ids, faults = read_ids(values)
    return ["" if row in faults else text for row, text in enumerate(ids)]


def id_candidates(
    sample: TableSample, readings: Mapping[str, ColumnRole], keys: Sequence[str | None], topic: str
) -> Candidates:
    """The fields that could be the id, likeliest first.

    `topic` is that of the events.
    """
    unique = (Unusable.IDENTIFIER, Unusable.COUNTER)
    own = (item for item in readings.items() if item[1] is not Unusable.ENVELOPE)
    names = [name for name, reading in own if reading in unique or names_an_id(name)]
    names += [RECORD_KEY] if keys else []
    names.sort(key=lambda name: (-id_likeness(sample.own_name(name), topic), name.count(".")))
    found = {name: ids_of(sample, name, keys) for name in names}
    return {n: ids for n, ids in found.items() if ids.count("") <= (1 - _LEAST_PRESENT) * len(ids)}


def distinct_ones(candidates: Candidates, sample: TableSample) -> Candidates:
    """Those that hardly repeat. An update has its row's id, so it does not count."""

    def are_distinct(ids: list[str]) -> bool:
        ids = ids if sample.updates is None else list(compress(ids, ~sample.updates))
        return len(set(ids)) >= _LEAST_DISTINCT * len(ids)

    return {name: ids for name, ids in candidates.items() if are_distinct(ids)}


def id_likeness(name: str, topic: str) -> int:
    """Ranks a name as an id. On `payments`: `payment_id`, `id`, `event_id`, the key, others."""
    if name == RECORD_KEY:
        return 2
    if not names_an_id(name):
        return 0
    owner = words(name)[-2:-1]
    if owner and any(word in (owner[0], f"{owner[0]}s") for word in words(topic)):
        return 5
    if name == ID_COLUMN or not owner:
        return 4
    return 3 if owner[0] in _EVENT_WORDS else 1


def joining_pair(events: Candidates, labels: Candidates) -> tuple[str, str, int] | None:
    """The event's id, its name in a label, and how many ids both samples hold.

    Values that are shared decide, then the same name. Samples of long topics may share none.
    """
    in_events = {name: set(ids) - {""} for name, ids in events.items()}
    shared = {
        (own, theirs): len(in_events[own].intersection(ids))
        for theirs, ids in labels.items()
        for own in events
    }
    most = max(shared.values(), default=0)
    # Two counters overlap by chance, so the order of likelihood decides among good matches.
    pairs = [pair for pair, count in shared.items() if 2 * count >= most]
    if not most:
        pairs.sort(key=lambda pair: pair[0] != pair[1] or pair[0] in (ID_COLUMN, RECORD_KEY))
    return (*pairs[0], shared[pairs[0]]) if pairs else None
