"""The join's tables: making room in them, and saving them whole, in pieces or by their changes."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import pinned
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import restored
from driftline.pipeline.join import names, table
from driftline.pipeline.join.keys import END, split_texts
from driftline.pipeline.join.layout import SERIAL, TARGET, JoinState
from driftline.records.categories import category_code
from driftline.records.names import Names

EVENTS, EARLY, FINISHED = range(3)
_TABLES = ("events", "early", "finished")
# An entry's key, number and mark.
_ENTRY_BYTES = 17
# Some thousands of the strings in a JSON list. Millions at once would take gigabytes as a dict.
_SOME_NAMES = re.compile(rb'"(?:[^"\\]++|\\.)*+"(?:,"(?:[^"\\]++|\\.)*+"){0,4095}+')


class JoinStore:
    """Owns a JoinState, whose arrays move as they grow. It is a `CheckpointedTable`."""

    def __init__(self, state: JoinState) -> None:
        self.state = state
        self.change()
        # For each table, the first number given out since the mark; and the older entries that
        # were removed since, and whose places were then taken.
        self._marked = [0] * len(_TABLES)
        self._gone: list[list[Integers]] = [[] for _ in _TABLES]

    def change(self, **changes: Any) -> None:
        self.state = self.state._replace(**changes)
        self.pinned, self.pinned_events = pinned(self.state), pinned(self.state.events)

    def make_room(self) -> None:
        for index, each in enumerate(self._tables):
            if table.is_cramped(each):
                self._repack(index, 0)

    def add_names(self, new: Names) -> None:
        """Names that no event or label comes to hold last only until the next call."""
        if new:
            self._add_texts(*names.packed(new))

    def remove(self, index: int, places: Integers) -> None:
        table.remove_all(self._tables[index], places)
        if index == EVENTS:
            names.count_holders(self.state.names, self.state.events.cells, places, -1)

    def whole(self, with_rows: bool) -> State:
        state, codes = State(), [np.array([self.state.default])]
        for index, (name, each) in enumerate(zip(_TABLES, self._tables, strict=True)):
            rows = self._rows(index, table.places(each) if with_rows else np.empty(0, np.intp))
            state |= {f"{name}_{key}": array for key, array in rows.items()}
            codes.append(self._codes(index, rows["cells"]))
        _, text = names.find_texts(self.state.names, np.concatenate(codes))
        return {**state, "names": np.frombuffer(msgspec.json.encode(split_texts(text)), np.uint8)}

    def restore(self, state: State) -> None:
        """Fill an empty store from `whole`."""
        for index, name in enumerate(_TABLES):
            rows = {key: state[f"{name}_{key}"] for key in ("keys", "marks", "cells")}
            self._put(index, np.arange(len(rows["keys"])), rows)
        listed = state["names"].tobytes()
        msgspec.json.decode(listed, type=msgspec.Raw)
        batches = [names.packed(_with_codes(some[0])) for some in _SOME_NAMES.finditer(listed)]
        del listed
        self._make_room_for_names(*(sum(len(each[n]) for each in batches) for n in (0, 1)))
        while batches:
            self._add_texts(*batches.pop())
        events = self.state.events
        names.count_holders(self.state.names, events.cells, table.places(events), 1)

    def pieces(self, piece_bytes: int) -> Iterator[State]:
        for index in range(len(_TABLES)):
            self._mark(index)
        return self._pieces(list(self._marked), piece_bytes)

    def _pieces(self, stops: list[int], piece_bytes: int) -> Iterator[State]:
        for index, stop in enumerate(stops):
            number = 0
            while number < stop:
                # Found by number each time, since places change between pieces.
                each = self._tables[index]
                first, last = table.places_from(each, np.array([number, stop]))
                end = min(last, first + self._rows_in(index, piece_bytes))
                number = each.numbers[end] if end < last else stop
                if len(places := first + np.flatnonzero(each.marks[first:end])):
                    yield self._piece(index, places, np.empty(0, np.int64))

    def changes(self, piece_bytes: int) -> Iterator[State]:
        for index, each in enumerate(self._tables):
            places, step = table.changed_places(each), self._rows_in(index, piece_bytes)
            gone = np.sort(np.concatenate([*self._gone[index], self._removed(index)]))
            places = places[each.marks[places] != table.GONE]
            self._mark(index)
            for start in range(0, max(len(places), bool(len(gone))), step):
                yield self._piece(index, places[start : start + step], gone[: 0 if start else None])

    def mark(self) -> None:
        for index in range(len(self._tables)):
            self._mark(index)

    def changed_bytes(self) -> int:
        return sum(
            min(table.next_number(each) - marked, table.table_size(each)) * self._row_bytes(index)
            for index, (each, marked) in enumerate(zip(self._tables, self._marked, strict=True))
        )

    def apply_changes(self, state: State) -> None:
        index, next_number = restored(state["table"], np.empty(2, np.int64)).tolist()
        codes, text = state["codes"].astype(np.float64), state["text"].astype(np.uint8)
        if index < 0 or codes.shape != (np.count_nonzero(text == END),) or text.ndim != 1:
            raise ValueError("the names of waiting events do not fit their codes")
        text[text != END].tobytes().decode()
        self._add_texts(codes, text)
        places, found = table.find_numbers(self._tables[index], np.unique(state["gone"]))
        self.remove(index, places[found])
        added = self._put(index, state["numbers"].astype(np.int64), state)
        if index == EVENTS:
            names.count_holders(self.state.names, self.state.events.cells, added, 1)
        each = self._tables[index]
        each.ends["next_number"] = max(next_number, table.next_number(each))
        self._mark(index)

    @property
    def _tables(self) -> tuple[table.KeyedQueue, ...]:
        return self.state[: len(_TABLES)]  # type: ignore[return-value]

    def _mark(self, index: int) -> None:
        each = self._tables[index]
        each.changed.fill(False)
        self._marked[index], self._gone[index] = table.next_number(each), []

    def _removed(self, index: int) -> Integers:
        """The numbers of the entries from before the mark that have since left a gap."""
        each = self._tables[index]
        places = table.changed_places(each)
        numbers = each.numbers[places[each.marks[places] == table.GONE]]
        return np.extract(numbers < self._marked[index], numbers)

    def _repack(self, index: int, extra: int) -> None:
        if len(removed := self._removed(index)):
            self._gone[index].append(removed)
        self.change(**{_TABLES[index]: table.repacked(self._tables[index], extra)})

    def _add_texts(self, codes: Floats, text: names.Text) -> None:
        self._make_room_for_names(len(codes), len(text))
        names.add_names(self.state.names, codes, text)

    def _make_room_for_names(self, count: int, length: int) -> None:
        if not names.has_room_for(self.state.names, count, length):
            labels = [each.cells[table.places(each), TARGET] for each in self._tables[:FINISHED]]
            held = np.concatenate([*labels, [self.state.default]])
            # Spare room also for the labels, so that going through them all is rare.
            more = count + len(held) // 4, length + 8 * len(held)
            self.change(names=names.repacked(self.state.names, held, *more))

    def _row_bytes(self, index: int) -> int:
        each = self._tables[index]
        text = int(self.state.names.totals[0]["held_bytes"]) if index == EVENTS else 0
        return _ENTRY_BYTES + 8 * int(each.cells.shape[1]) + text // max(1, table.table_size(each))

    def _rows_in(self, index: int, piece_bytes: int) -> int:
        return max(1, piece_bytes // self._row_bytes(index))

    def _rows(self, index: int, places: NDArray[np.intp]) -> State:
        each = self._tables[index]
        cells = each.cells.take(places, axis=0)
        if index == EVENTS:
            cells[:, SERIAL] = -1
        return {"keys": each.keys[places], "marks": each.marks[places], "cells": cells}

    def _codes(self, index: int, cells: Floats) -> Floats:
        columns = {EVENTS: [TARGET, *self.state.names.columns], EARLY: [TARGET], FINISHED: []}
        return cells[:, columns[index]].ravel()

    def _piece(self, index: int, places: NDArray[np.intp], gone: Integers) -> State:
        each, rows = self._tables[index], self._rows(index, places)
        codes, text = names.find_texts(self.state.names, self._codes(index, rows["cells"]))
        which = np.array([index, table.next_number(each)])
        numbers = {"table": which, "numbers": each.numbers[places], "gone": gone}
        return {**numbers, **rows, "codes": codes, "text": text}

    def _put(self, index: int, numbers: Integers, rows: State) -> Integers:
        """Store saved rows, and return the places of those that were new."""
        size, width = len(numbers), self._tables[index].cells.shape[1]
        keys = restored(rows["keys"], np.empty(size, np.int64))
        marks = restored(rows["marks"], np.empty(size, np.uint8))
        if rows["cells"].shape != (size, width) or numbers.shape != (size,):
            raise ValueError("the waiting events do not fit the model's features")
        if not marks.all() or (numbers[1:] <= numbers[:-1]).any():
            raise ValueError("the waiting events are out of order")
        if table.room(self._tables[index]) < size:
            self._repack(index, size)
        written, added = table.put(self._tables[index], numbers, keys, marks, rows["cells"])
        if index == EVENTS:
            self.state.events.cells[np.append(written, added), SERIAL] = -1
        return added


def _with_codes(strings: bytes) -> Names:
    found: Names = {}
    for name in msgspec.json.decode(b"[%b]" % strings, type=list[str]):
        category_code(name, found)
    return found
