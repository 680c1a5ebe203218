"""The history stage: features from each key's earlier events and labels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.config.history import HistoryOptions
from driftline.errors import ConfigError
from driftline.history import layout, table
from driftline.history.counting import STAMPS_PER_ROW, count_rows
from driftline.history.features import plan_history
from driftline.history.outcomes import Outcomes
from driftline.history.rows import CountingScratch, HistoryRows, hash_keys
from driftline.history.status import HistoryStatus
from driftline.kernels.jit import pinned
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import restored
from driftline.records.categories import OVERLONG
from driftline.records.metadata import EVENT
from driftline.records.schema import Target

PIECE_BYTES = 4 << 20
_NO_NAMES: Mapping[float, str] = MappingProxyType({})


class History:
    """Derives features for each event. They depend on the order of the rows and nothing else.

    `features` has each input feature's type, and `columns` names the rows of `values`.
    """

    def __init__(
        self,
        features: Mapping[str, str],
        columns: Sequence[str],
        target: Target,
        options: HistoryOptions,
    ) -> None:
        self.options, self._arguments = options, (features, columns, target, options)
        self.plan = plan = plan_history(features, target, options)
        self.names = [feature.name for feature in plan.features]
        # The code of `labels.default`, or NaN. It is a setting, and so is not saved.
        self.default_label = math.nan
        self._column_count, self._outcomes = len(columns), Outcomes(target)
        self._layout = pinned(layout.lay_out(plan, columns))
        self._grouping_count, self._fingerprint = len(plan.groupings), layout.fingerprint(plan)
        slots, decays = np.empty(self._grouping_count, np.int64), np.empty((2, len(plan.windows)))
        self._scratch = pinned(CountingScratch(slots, *decays))
        self._rows_counted, self._marked_rows, self._first_label = 0, 0, math.nan
        self._clear()

    @property
    def is_empty(self) -> bool:
        """Whether no row was ever counted."""
        return self._rows_counted == 0

    def status(self) -> HistoryStatus:
        keys, evictions = table.used_slots(self._table) - 1, self._table.counters[0]["evictions"]
        used = table.used_bytes(self._table)
        return HistoryStatus(keys, self.options.max_keys, int(evictions), used)

    def process(
        self,
        values: Floats,
        targets: Floats,
        kinds: NDArray[Any],
        clocks: NDArray[Any],
        event_times: NDArray[Any],
        *,
        frozen: bool = False,
        names: Mapping[float, str] = _NO_NAMES,
        unsampled: NDArray[np.bool_] | None = None,
    ) -> Floats:
        """Count events and labels in their order, and return [feature, row] for the events.

        A kind is EVENT or LABEL. A label has its event's values and time, and gets only NaN. Times
        are in milliseconds. While `frozen`, labels are not counted. `names` is the Batch's: only
        undeclared ordinal labels need it. An `unsampled` event can get no report, so it does not
        count as the default either.
        """
        if frozen:
            targets = np.full(len(targets), np.nan)
        labels = np.append(math.nan if frozen else self.default_label, targets)
        if math.isnan(self._first_label) and len(targets):
            self._first_label = float(labels[np.isnan(labels).argmin()])
        outcomes = self._outcomes.of(labels, self._first_label, names)
        is_event = kinds == EVENT
        defaulted = is_event & ~np.isnan(outcomes[0, 0])
        if unsampled is not None:
            defaulted &= ~unsampled
        derived = self._run(values, outcomes, is_event, defaulted, clocks, event_times, True)
        self._rows_counted += len(targets)
        return derived

    def peek(self, values: Floats, clocks: NDArray[Any], event_times: NDArray[Any]) -> Floats:
        """The [feature, row] that each event would get if it came next. Nothing is counted."""
        outcomes = np.full((len(self.plan.outcomes), 1 + len(clocks)), np.nan)
        is_event = np.ones(len(clocks), np.bool_)
        return self._run(values, outcomes, is_event, ~is_event, clocks, event_times, False)

    def _run(
        self,
        values: Floats,
        outcomes: Floats,  # the default's, and then the rows'
        is_event: NDArray[np.bool_],
        defaulted: NDArray[np.bool_],
        clocks: NDArray[Any],
        event_times: NDArray[Any],
        counting: bool,
    ) -> Floats:
        count = len(is_event)
        lengths = {count, outcomes.shape[1] - 1, len(clocks), len(event_times)}
        if values.shape != (self._column_count, count) or len(lengths) > 1:
            raise ValueError("history's arrays do not fit its columns, or each other")
        rows = HistoryRows(
            _plain(values, np.float64),
            outcomes[:, 1:].copy(),
            outcomes[:, 0].copy(),
            is_event,
            defaulted,
            _plain(clocks, np.float64),
            _plain(event_times, np.float64),
            np.empty((count, self._grouping_count - 1), np.int64),
            np.empty((len(self.names), count)),
            self._rows_counted,
        )
        hash_keys(self._layout, rows, OVERLONG)
        row = 0
        while True:
            row = count_rows(self._layout, self._pinned_table, rows, self._scratch, row, counting)
            if row == count:
                return rows.derived
            self._set_table(table.with_room(self._table))

    def state(self, with_rows: bool = True) -> State:
        """Everything, as views that hold until the next batch. It leaves the mark where it is."""
        size, until = (table.used_slots(self._table), self._rows_counted) if with_rows else (1, 0)
        return self._saved(slice(0, size), size, 0, until)

    def pieces(self, piece_bytes: int = PIECE_BYTES) -> Iterator[State]:
        """Set the mark, and give everything in pieces that hold until the next batch.

        Batches may be processed between pieces. Then the pieces are only whole with the `changes`
        that are taken after the last one.
        """
        self.mark()
        size, step = table.used_slots(self._table), -(-piece_bytes // self._table.blank.nbytes)
        parts, mark = pairwise([*range(0, size, step), size]), self._marked_rows
        return (self._saved(slice(start, stop), stop, 0, mark) for start, stop in parts)

    def changes(self, piece_bytes: int = PIECE_BYTES) -> Iterator[State]:
        """The records seen since the mark, which then moves here. They imply the evictions."""
        size, since = table.used_slots(self._table), self._marked_rows
        changed = self._table.stamps[:size] >= (since + 1) * STAMPS_PER_ROW
        changed[layout.STREAM_SLOT] = True
        slots, step = np.flatnonzero(changed), -(-piece_bytes // self._table.blank.nbytes)
        *first, last = np.split(slots, range(step, len(slots), step))
        for part in first:
            yield self._saved(part, max(self._marked_size, part[-1] + 1), since, since)
        self.mark()
        yield self._saved(last, size, since, self._rows_counted)

    def changed_bytes(self) -> int:
        """At least the size of `changes`."""
        seen = (self._rows_counted - self._marked_rows) * (self._grouping_count - 1)
        return min(seen, table.used_slots(self._table)) * self._table.blank.nbytes

    def mark(self) -> None:
        """Make `changes` start from here."""
        self._marked_rows, self._marked_size = self._rows_counted, table.used_slots(self._table)

    def restore(self, state: State) -> None:
        """Continue from a `state` of the same features, windows and followed numbers."""
        self._clear()
        self.apply_changes(state)

    def apply_changes(self, state: State) -> None:
        """Take the next of `pieces` or `changes`, and set the mark. Damage is a ValueError."""
        totals = restored(state["totals"], np.empty(6, np.int64)).tolist()
        fingerprint, size, since, until, rows_counted, evictions = totals
        if fingerprint != self._fingerprint:
            raise ValueError("history was saved with other settings")
        if not 0 <= since <= self._marked_rows <= until <= rows_counted < 2**54 or evictions < 0:
            raise ValueError("a part of history is missing, or out of order")
        first_label = float(restored(state["first_label"], np.empty(1))[0])
        slots, words, stamps = (
            _plain(state[key], np.int64) for key in ("slots", "words", "stamps")
        )
        shapes = (slots.size,), (slots.size, len(self._table.blank)), (slots.size,)
        if (slots.shape, words.shape, stamps.shape) != shapes:
            raise ValueError("history's arrays do not fit its settings, or each other")
        if not layout.are_sound(words) or (stamps >= (rows_counted + 1) * STAMPS_PER_ROW).any():
            raise ValueError("history holds impossible figures")
        self._set_table(table.overwritten(self._table, slots, words, stamps))
        if table.used_slots(self._table) != size:
            raise ValueError("a part of history is missing")
        self._table.counters["evictions"], self._marked_size = evictions, size
        self._rows_counted, self._marked_rows, self._first_label = rows_counted, until, first_label

    def take_over(self, previous: "History") -> None:
        """Continue from a history of the same target with other features or options.

        What both keep carries on, and the rest starts from nothing. Slots change, so earlier
        `pieces` and `changes` cannot be continued.
        """
        self._clear()
        old, size = previous._table, table.used_slots(previous._table)
        newest = np.argsort(old.stamps[1:size])[-self.options.max_keys :] + 1
        kept, step = np.append(0, np.sort(newest)), PIECE_BYTES // old.blank.nbytes
        for at in range(0, len(kept), step):
            part = kept[at : at + step]
            words = layout.converted(old.words[part], previous.plan, self.plan)
            slots = np.arange(at, at + len(part))
            self._set_table(table.overwritten(self._table, slots, words, old.stamps[part]))
        self._table.counters["evictions"] = old.counters["evictions"] + size - len(kept)
        self._rows_counted, self._first_label = previous._rows_counted, previous._first_label

    def __reduce__(self) -> tuple[Any, ...]:
        """Copying the table itself would part its views, and fill all that it has reserved."""
        return History, self._arguments, (self.state(), self.default_label)

    def __setstate__(self, saved: tuple[State, float]) -> None:
        state, self.default_label = saved
        self.restore(state)

    def _saved(self, slots: slice | Integers, size: int, since: int, until: int) -> State:
        """It takes a history that is whole up to row `since` to row `until` and `size` slots."""
        evictions = self._table.counters[0]["evictions"]
        totals = self._fingerprint, size, since, until, self._rows_counted, evictions
        return {
            "totals": np.array(totals, np.int64),
            "first_label": np.array([self._first_label]),
            "slots": np.arange(slots.start, slots.stop) if isinstance(slots, slice) else slots,
            "words": self._table.words[slots],
            "stamps": self._table.stamps[slots],
        }

    def _clear(self) -> None:
        self._rows_counted, self._marked_rows, self._first_label = 0, 0, math.nan
        self._marked_size = 1
        try:
            self._set_table(table.new_table(self.options.max_keys, layout.blank_record(self.plan)))
        except MemoryError:
            raise ConfigError("history.max_keys needs more memory than this machine has.") from None

    def _set_table(self, new: table.KeyTable) -> None:
        self._table, self._pinned_table = new, pinned(new)


def _plain(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """A kernel would be compiled again for a strided or read-only array."""
    return np.require(array, dtype, ["C", "A", "W"])
