"""Events waiting for their labels, and labels waiting for their events."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.labels import label_code
from driftline.kernels.types import Floats, State
from driftline.learners.contract import restored
from driftline.pipeline.clock import StreamClock
from driftline.pipeline.join import layout, matching, names, table
from driftline.pipeline.join.joined import Joined, ModelCells
from driftline.pipeline.join.layout import FEATURES, RANKS, SERVED, TARGET
from driftline.pipeline.join.options import USUAL_NAME_BYTES, LabelOptions
from driftline.pipeline.join.silence import SILENCE
from driftline.pipeline.join.status import JoinStatus, Problem
from driftline.pipeline.join.store import EVENTS, JoinStore
from driftline.records.batch import Batch, columns_at
from driftline.records.metadata import LABEL, RecordMetadata
from driftline.records.names import Names, names_of
from driftline.records.predictions import renumber
from driftline.records.schema import SupervisedSchema

# A full store keeps this share of its events, so that thinning is rare.
KEPT_SHARE = 7 / 8
LABELS_BEFORE_PROBLEM = 100
# The clock takes a step forward of up to this share of the wait without further evidence.
TOLERANCE_SHARE = 0.01
_HORIZON_WITHOUT_WAIT = 86_400_000.0
# When many waits end at once, the model is given about this many cells at a time.
CELLS_AT_ONCE = 1 << 20
_FEW_NAMES = 256  # are copied sooner than picked out


class LabelJoin:
    """Keeps events until their labels come, and labels until their events come.

    With each event it keeps `derived` figures for history, `extra` for a challenger,
    `figure_count` for a decision or an interval, and `note_count` for the learner.
    """

    def __init__(
        self,
        schema: SupervisedSchema,
        options: LabelOptions,
        note_count: int,
        derived: int = 0,
        extra: int = 0,
        figure_count: int = 0,
    ) -> None:
        # A key of history needs no name.
        entities = {name for name, kind in schema.features.items() if kind == "entity"}
        self._schema = schema = schema.expanded()
        self._width = len(schema.features) + derived
        self.first_extra = FEATURES + self._width
        figures = slice(self.first_extra + extra, self.first_extra + extra + figure_count)
        notes = slice(figures.stop, figures.stop + note_count)
        self.own_cells = ModelCells(SERVED, self.first_extra - derived, figures, notes)
        self._serial = 0
        named = {name for name, kind in schema.features.items() if kind == "nominal"} - entities
        self._nominal = np.flatnonzero([name in named for name in schema.feature_names])
        totals, silence = np.zeros(1, layout.TOTALS), np.zeros(1, SILENCE)
        totals["sampled_ranks"] = RANKS
        tables = map(table.empty_table, (notes.stop, TARGET + 1, 0))
        kept, unset = names.empty_names(FEATURES + self._nominal), (0, np.inf, np.inf, np.nan)
        gives_notice = derived + extra > 0
        state = layout.JoinState._make((*tables, kept, totals, silence, gives_notice, *unset))
        self.store = JoinStore(state)
        self._clock = StreamClock()
        self.configure(options)

    def configure(self, options: LabelOptions) -> None:
        """Apply `options`, also to whatever is waiting."""
        default_name: Names = {}
        self.store.change(
            limit=options.pending_limit(self._width),
            name_bytes=np.inf if options.max_pending else float(USUAL_NAME_BYTES),
            wait=float(options.wait_milliseconds or np.inf),
            default=label_code("default", options.default, self._schema.target, default_name),
        )
        self.store.add_names(default_name)
        self.options = options
        if options.wait is None:
            self._store.totals["sampled_ranks"] = RANKS

    @property
    def default(self) -> float:
        """The default label as a Batch's target, or NaN."""
        return self._store.default

    def take_over(self, previous: "LabelJoin", columns: list[int]) -> None:
        """Fill a new join from another. `columns` has the old place of each cell, or -1."""
        state = previous.state(with_rows=False)
        self.restore(state | {"events_cells": np.empty((0, len(columns)))}, 0)
        for piece in previous.store.pieces(8 * CELLS_AT_ONCE):  # or memory would treble
            if piece["table"][0] == EVENTS:
                piece["cells"] = columns_at(piece["cells"].T, columns).T
            self.store.apply_changes(piece)
        self.configure(self.options)

    def hand_over(self, renumbered: Floats, own: ModelCells | None = None) -> None:
        """Prepare for another model, or fewer classes. `renumbered` has new indexes, or NaN."""
        own = own or self.own_cells
        self.forget(own.notes)
        cells, places = self._store.events.cells, table.places(self._store.events)
        if self._schema.target.task != "regression":
            cells[places, own.answers] = renumber(cells[places, own.answers], renumbered)

    def forget(self, columns: slice) -> None:
        """Clear these cells of every waiting event."""
        places = table.places(self._store.events)
        self._store.events.cells[places, columns] = np.nan
        self._store.events.changed[places] = True

    def accept_silence(self) -> None:
        """Take silence for the default again, and learn the labels' usual rate afresh."""
        self._store.silence.fill(0)

    def process(
        self, batch: Batch, metadata: RecordMetadata, frozen: bool = False
    ) -> Iterator[Joined]:
        """Join one batch, as a rule in one round. Call each round's methods before the next."""
        wait = self._store.wait if self.options.wait else _HORIZON_WITHOUT_WAIT
        times = self._clock.read(_plain(metadata.times), wait, max(1.0, TOLERANCE_SHARE * wait))
        columns = _plain(batch.values), _plain(batch.targets), _plain(metadata.keys)
        mark = layout.FROZEN if frozen else layout.WAITING
        records = layout.JoinInput(*columns, *times[:2], _plain(metadata.roles), mark)
        given = batch.names
        if len(given) > _FEW_NAMES:
            given = names_of(np.append(batch.values[self._nominal], batch.targets), given)
        self.store.add_names(given)
        cursor, done = np.zeros(1, layout.CURSOR), False
        while not done:
            cursor[0] = cursor[0]["record"], 0, self._serial
            rows, done = self._match(records, cursor)
            yield self._joined(rows, given)

    @property
    def _store(self) -> layout.JoinState:
        return self.store.state

    def _joined(self, rows: layout.JoinOutput, given: Names) -> Joined:
        count, first_serial = int(rows.cursor[0]["row"]), self._serial
        self._serial += count
        cells, kinds = rows.cells[:, :count], rows.kinds[:count]
        values = cells[FEATURES : FEATURES + len(self._schema.features)]
        if table.table_size(self._store.names.entries) and kinds.any():
            codes = np.vstack([values[self._nominal], cells[TARGET]])[:, kinds != layout.EVENT_ROW]
            given = given | names.look_up(self._store.names, codes)
        batch, own = Batch(values, cells[TARGET], given), self.own_cells
        pending = self.store.pinned_events
        return Joined(batch, kinds, rows.records[:count], rows.cells, own, first_serial, pending)

    def _match(
        self, records: layout.JoinInput, cursor: NDArray[Any]
    ) -> tuple[layout.JoinOutput, bool]:
        """One round's rows, and whether they are the last."""
        room = 2 * len(records.keys) + 2
        cells = np.zeros((self._store.events.cells.shape[1], room))
        rows = layout.JoinOutput(cells, np.empty(room, np.uint8), np.empty(room, np.int64), cursor)
        while (need := matching.match(self.store.pinned, records, rows)) != layout.DONE:
            if need == layout.NEEDS_THINNING:
                self._thin()
            elif cursor[0]["row"] + 2 <= (room := len(rows.kinds)):
                self.store.make_room()
            elif rows.cells.size >= CELLS_AT_ONCE:
                return rows, False
            else:
                kinds, origins = np.pad(rows.kinds, (0, room)), np.pad(rows.records, (0, room))
                cells = np.pad(rows.cells, ((0, 0), (0, room)))
                rows = layout.JoinOutput(cells, kinds, origins, cursor)
        return rows, True

    def _thin(self) -> None:
        """Drop the highest ranks. They say nothing of labels, so the rest are a fair sample."""
        events, totals = self._store.events, self._store.totals
        places = table.places(events)
        ranks = (events.keys[places] >> 11) + RANKS // 2
        kept = int(np.ceil(KEPT_SHARE * matching.event_limit(self.store.pinned)))
        totals["sampled_ranks"] = cut = np.partition(ranks, kept)[kept]
        self.store.remove(EVENTS, dropped := places[ranks >= cut])
        totals["events_unsampled"] += len(dropped)

    def status(self, classes_learned: int) -> JoinStatus:
        totals, early = self._store.totals[0], self._store.early
        labels = {name: int(totals[f"labels_{name}"]) for name in layout.LABEL_OUTCOMES}
        share = int(totals["sampled_ranks"]) / RANKS
        waiting = int(np.count_nonzero(early.marks[: early.ends[0]["stop"]] == LABEL))
        astray = labels["expired"] + labels["unknown"] + waiting
        one_class = classes_learned == 1 and self.options.default is None
        problems: dict[Problem, bool] = {
            "one_class": one_class and labels["joined"] >= LABELS_BEFORE_PROBLEM,
            "none_joined": not labels["joined"] and astray >= LABELS_BEFORE_PROBLEM,
            "silent": self.options.default is not None and bool(self._store.silence[0]["silent"]),
            "sampling": share < 1,
        }
        return JoinStatus(
            pending_events=table.table_size(self._store.events),
            early_labels=waiting,
            sampled_share=share,
            stray_times=self._clock.strays,
            labels=labels,
            events={name: int(totals[f"events_{name}"]) for name in layout.EVENT_OUTCOMES},
            problems=tuple(problem for problem, found in problems.items() if found),
        )

    def state(self, with_rows: bool = True) -> State:
        return {
            "totals": self._store.totals.view(np.uint8),
            "silence": self._store.silence.view(np.float64),
            "clock": self._clock.state(),
            **self.store.whole(with_rows),
        }

    def restore(self, state: State, class_count: int) -> None:
        totals = self._store.totals.view(np.uint8)
        totals[:] = restored(state["totals"], totals)
        silence = self._store.silence.view(np.float64)
        silence[:] = restored(state["silence"], silence)
        self._clock.restore(state["clock"])
        self.store.restore(state | {"events_cells": self._with_all_notes(state["events_cells"])})
        self.check_classes(class_count)

    def _with_all_notes(self, cells: Floats) -> Floats:
        """Learners of format 1 took fewer notes, which say nothing to today's: leave them blank."""
        first, width = self.own_cells.notes.start, self.own_cells.notes.stop
        if cells.ndim != 2 or not first <= cells.shape[1] < width:
            return cells
        return np.pad(cells[:, :first], ((0, 0), (0, width - first)), constant_values=np.nan)

    def check_classes(self, class_count: int, own: ModelCells | None = None) -> None:
        events = self._store.events
        served = events.cells[table.places(events), (own or self.own_cells).answers]
        if class_count and ((served < 0) | (served >= class_count)).any():
            raise ValueError("a pending event refers to an unknown class")


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous, writable array: a kernel would be compiled again for any other."""
    return array if array.flags.carray else array.copy()
