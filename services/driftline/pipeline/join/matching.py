"""The join's kernel: from events and labels in their order to the rows that a learner takes."""

import numpy as np

from driftline.kernels.jit import inline_subkernel, kernel
from driftline.pipeline.join.layout import (
    DONE,
    EVENT_ROW,
    EXPIRED,
    FEATURES,
    FROZEN,
    LABELLED,
    LEARNED_ROW,
    NEEDS_ROOM,
    NEEDS_THINNING,
    RANKS,
    REPORTED_ROW,
    SCORED_ROW,
    SERIAL,
    SERVED,
    TARGET,
    TIME,
    UNSAMPLED,
    UNTIMED,
    JoinInput,
    JoinOutput,
    JoinState,
)
from driftline.pipeline.join.names import count_holder
from driftline.pipeline.join.silence import (
    COMPLETE_SHARE,
    MISSED_LABELS,
    count_astray,
    count_event,
    count_joined,
    usual_rate,
)
from driftline.pipeline.join.table import (
    ABSENT,
    GONE,
    KeyedQueue,
    add,
    find,
    has_room,
    oldest,
    remove,
)
from driftline.records.metadata import EVENT, LABEL

# Finished ids are remembered to tell a duplicate from an expired or unknown label: this many, or
# as many as there are pending events.
MIN_REMEMBERED = 50_000
# The sample grows again while the store is emptier than this.
ROOMY_SHARE = 0.75


@kernel
def match(store: JoinState, records: JoinInput, rows: JoinOutput) -> int:
    """Join records from the cursor on. Returns DONE, or what it needs before it can go on."""
    cursor, finished = rows.cursor[0], store.finished
    while True:
        roomy = has_room(store.events) and has_room(store.early) and has_room(finished)
        if not roomy or cursor["row"] + 2 > len(rows.kinds):
            return NEEDS_ROOM
        record = cursor["record"]
        overfull = store.events.ends[0]["size"] > _event_limit(store)
        if overfull and np.isfinite(store.wait):
            return NEEDS_THINNING
        if not overfull and record == len(records.keys):
            return DONE
        if not overfull:
            _follow_clock(store, records.clocks[record], records.arrivals[record])
        if overfull or _is_over(store, store.events, records.clocks[record]):
            _end_oldest_event(store, rows, overfull)
        elif _is_over(store, store.early, records.clocks[record]):
            _give_up_oldest_label(store)
        else:
            if records.roles[record] == EVENT:
                _take_event(store, records, record, rows)
            else:
                _take_label(store, records, record, rows)
            cursor["record"] += 1
        while finished.ends[0]["size"] > max(MIN_REMEMBERED, store.events.ends[0]["size"]):
            remove(finished, oldest(finished))


@kernel
def event_limit(store: JoinState) -> int:
    return _event_limit(store)


@inline_subkernel
def _event_limit(store: JoinState) -> int:
    """How many events may wait, if their categories take as much room as those that do."""
    held, size = store.names.totals[0]["held_bytes"], store.events.ends[0]["size"]
    if held * store.limit <= store.name_bytes * max(1, size):
        return store.limit
    return max(1, int(store.name_bytes * size / held))


@inline_subkernel
def _is_over(store: JoinState, table: KeyedQueue, clock: float) -> bool:
    return bool(table.ends[0]["size"] > 0 and clock - table.cells[oldest(table), TIME] > store.wait)


@inline_subkernel
def _follow_clock(store: JoinState, clock: float, arrival: float) -> None:
    """Nothing arrived later than the newest record did, whatever it claimed."""
    totals, silence = store.totals[0], store.silence[0]
    rewound, totals["clock"] = clock < totals["clock"], clock
    silence["ended_at"] = arrival if silence["silent"] else min(arrival, silence["ended_at"])
    _backdate(store.events, arrival, rewound)
    _backdate(store.early, arrival, False)


@inline_subkernel
def _backdate(table: KeyedQueue, time: float, untimed: bool) -> None:
    place = table.ends[0]["stop"] - 1
    while place >= table.ends[0]["first"] and table.cells[place, TIME] > time:
        table.cells[place, TIME] = time
        table.changed[place] |= table.marks[place] != GONE
        if untimed and table.marks[place] != GONE:
            table.marks[place] = UNTIMED
        place -= 1


@inline_subkernel
def _end_oldest_event(store: JoinState, rows: JoinOutput, evicted: bool) -> None:
    totals, place = store.totals[0], oldest(store.events)
    reported = store.events.cells[place, TARGET]
    if not np.isnan(store.default) and _may_lack_its_label(store, place):
        # Reported ones too, or the model would learn from them alone.
        totals["events_withheld"] += 1
    elif not np.isnan(reported):
        _release(store, place, reported, rows)
    elif not np.isnan(store.default):
        totals["events_defaulted"] += 1
        _release(store, place, store.default, rows)
    elif evicted:
        totals["events_evicted"] += 1
    else:
        totals["events_expired"] += 1
    _finish(store, place, EXPIRED if np.isnan(reported) else LABELLED)


@inline_subkernel
def _may_lack_its_label(store: JoinState, place: int) -> bool:
    silence, events = store.silence[0], store.events
    if silence["silent"] or events.marks[place] == UNTIMED:
        silence["verdict_left"] = 0
        return True
    if not silence["ended_at"] or events.cells[place, TIME] > silence["ended_at"]:
        return False
    # It waited through a silence, whose labels may have come since, or be lost.
    if silence["verdict_left"] <= 0:
        rate, seen, reported = usual_rate(silence), 0, 0
        for ahead in range(place, events.ends[0]["stop"]):
            if rate * seen >= MISSED_LABELS:
                break
            if events.marks[ahead] != GONE:
                seen += 1
                reported += not np.isnan(events.cells[ahead, TARGET])
        silence["verdict_left"] = seen
        silence["verdict"] = reported < COMPLETE_SHARE * MISSED_LABELS
    silence["verdict_left"] -= 1
    return bool(silence["verdict"])


@inline_subkernel
def _give_up_oldest_label(store: JoinState) -> None:
    place = oldest(store.early)
    store.totals[0]["labels_unknown"] += store.early.marks[place] == LABEL
    remove(store.early, place)


@inline_subkernel
def _take_event(store: JoinState, records: JoinInput, record: int, rows: JoinOutput) -> None:
    totals, events, key = store.totals[0], store.events, records.keys[record]
    own, held = records.targets[record], np.nan
    if not np.isnan(store.default):
        # The default is a placeholder, and any other class is held like a reported one.
        own, held = np.nan, np.nan if own == store.default else own
    row = _next_row(rows, own, EVENT_ROW)
    serial = rows.cursor[0]["first_serial"] + row
    rows.cells[SERIAL, row] = serial
    for feature in range(len(records.values)):
        rows.cells[FEATURES + feature, row] = records.values[feature, record]

    limit = _event_limit(store)
    if events.ends[0]["size"] < ROOMY_SHARE * limit:
        totals["sampled_ranks"] = min(RANKS, totals["sampled_ranks"] + RANKS // limit)
    place, early, label = find(events, key), find(store.early, key), np.nan
    if early != ABSENT:
        label = store.early.cells[early, TARGET]
        remove(store.early, early)
    totals["events_repeated"] += place != ABSENT
    if not np.isnan(own):
        totals["labels_duplicate"] += early != ABSENT
        if place != ABSENT:
            _remove_event(store, place)
        add(store.finished, key, LABELLED)
    elif place == ABSENT and not _is_sampled(store, key):
        totals["events_unsampled"] += 1
        rows.cells[UNSAMPLED, row] = 1
        totals["labels_unsampled"] += early != ABSENT
    elif place == ABSENT:
        place = add(events, key, records.mark)
        events.cells[place, TIME], events.cells[place, TARGET] = records.arrivals[record], np.nan
        events.cells[place, SERIAL] = serial
        for feature in range(len(records.values)):
            events.cells[place, FEATURES + feature] = records.values[feature, record]
        count_holder(store.names, events.cells, place, 1)
        count_event(store.silence[0], events.ends[0]["size"])
        if not np.isnan(held):
            totals["labels_duplicate"] += early != ABSENT
            _hold(store, place, held, rows)
        elif early != ABSENT:
            _join(store, place, label, rows)
    elif not np.isnan(held) and np.isnan(events.cells[place, TARGET]):
        _hold(store, place, held, rows)


@inline_subkernel
def _take_label(store: JoinState, records: JoinInput, record: int, rows: JoinOutput) -> None:
    totals, key, role = store.totals[0], records.keys[record], records.roles[record]
    place = find(store.events, key)
    finished = find(store.finished, key) if place == ABSENT else ABSENT
    if place == ABSENT:  # also a shared label: a shard of many soon gets one of its own
        count_astray(store.silence[0], totals["labels_joined"] > 0)
    if place != ABSENT:
        if np.isnan(store.events.cells[place, TARGET]):
            _join(store, place, records.targets[record], rows)
        else:
            totals["labels_duplicate"] += 1
    elif finished != ABSENT:
        totals["labels_duplicate"] += store.finished.marks[finished] == LABELLED
        totals["labels_expired"] += store.finished.marks[finished] == EXPIRED
    elif find(store.early, key) != ABSENT:
        totals["labels_duplicate"] += role == LABEL
    elif not _is_sampled(store, key):
        totals["labels_unsampled"] += role == LABEL
    else:
        while store.early.ends[0]["size"] >= store.limit:
            _give_up_oldest_label(store)
        place = add(store.early, key, role)
        store.early.cells[place, TIME] = records.arrivals[record]
        store.early.cells[place, TARGET] = records.targets[record]


@inline_subkernel
def _join(store: JoinState, place: int, label: float, rows: JoinOutput) -> None:
    store.totals[0]["labels_joined"] += 1
    count_joined(store.silence[0], store.events.ends[0]["size"])
    if np.isnan(store.default):
        _release(store, place, label, rows)
        _finish(store, place, LABELLED)
    else:
        _hold(store, place, label, rows)


@inline_subkernel
def _hold(store: JoinState, place: int, label: float, rows: JoinOutput) -> None:
    store.events.cells[place, TARGET], store.events.changed[place] = label, True
    if store.gives_notice and store.events.marks[place] != FROZEN:
        _release(store, place, label, rows)
        rows.kinds[rows.cursor[0]["row"] - 1] = REPORTED_ROW


@inline_subkernel
def _release(store: JoinState, place: int, label: float, rows: JoinOutput) -> None:
    row = _next_row(rows, label, SCORED_ROW if store.events.marks[place] == FROZEN else LEARNED_ROW)
    for column in range(SERVED, len(rows.cells)):
        rows.cells[column, row] = store.events.cells[place, column]


@inline_subkernel
def _finish(store: JoinState, place: int, mark: int) -> None:
    add(store.finished, store.events.keys[place], mark)
    _remove_event(store, place)


@inline_subkernel
def _remove_event(store: JoinState, place: int) -> None:
    count_holder(store.names, store.events.cells, place, -1)
    remove(store.events, place)


@inline_subkernel
def _next_row(rows: JoinOutput, target: float, kind: int) -> int:
    row: int = rows.cursor[0]["row"]
    rows.cursor[0]["row"] += 1
    rows.cells[TARGET, row], rows.kinds[row] = target, kind
    rows.records[row] = rows.cursor[0]["record"]
    return row


@inline_subkernel
def _is_sampled(store: JoinState, key: int) -> bool:
    return bool(key >> 11 < store.totals[0]["sampled_ranks"] - RANKS // 2)
