"""Events waiting for their labels, and labels waiting for their events."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.labels import label_code
from driftline.kernels.types import Floats, Integers, State, restored
from driftline.learners.contract import Notes
from driftline.pipeline.clock import StreamClock
from driftline.pipeline.join import matching, names, table
from driftline.pipeline.join.matching import CONFIDENCE, FEATURES, RANKS, SERIAL, SERVED, TARGET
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
SERVED_CELLS = SERIAL - SERVED


class ModelCells(NamedTuple):
    """Where a waiting event keeps the figures of one model."""

    served: int  # the first of SERVED_CELLS
    derived: int  # the first of history's
    figures: slice  # the decision's or the interval's
    notes: slice  # the learner's

    @property
    def confidence(self) -> int:
        return self.served + CONFIDENCE - SERVED

    @property
    def answers(self) -> slice:
        """The model's and its baselines'."""
        return slice(self.served, self.confidence)


@dataclass(frozen=True, slots=True)
class Joined:
    """The rows for the model: each event, and each label that is due with its event's features."""

    batch: Batch
    kinds: NDArray[np.uint8]  # [row]: EVENT_ROW, LEARNED_ROW, SCORED_ROW or REPORTED_ROW
    records: Integers  # [row]: the input record at which it came about
    cells: Floats  # [column, row], with rows to spare
    own: ModelCells
    first_serial: int
    pending: table.KeyedQueue

    @property
    def event_rows(self) -> NDArray[np.intp]:
        return self.is_event.nonzero()[0]

    @property
    def is_event(self) -> NDArray[np.bool_]:
        return np.equal(self.kinds, matching.EVENT_ROW)

    @property
    def unlearned_rows(self) -> NDArray[np.intp]:
        return np.equal(self.kinds, matching.SCORED_ROW).nonzero()[0]

    @property
    def unsampled(self) -> NDArray[np.bool_]:
        """[row]: whether it is an event that does not wait, so that no report can reach it."""
        return np.not_equal(self.cells[matching.UNSAMPLED, : len(self.kinds)], 0)

    @property
    def notes(self) -> Notes:
        return self._as_notes(self.own.notes)

    @property
    def figures(self) -> Notes:
        return self._as_notes(self.own.figures)

    def recall_figures(self, figures: Floats) -> Floats:
        """For the decision or the interval, the figures that each row's event had."""
        return self.recall(self.own.figures.start, figures).copy()

    def _as_notes(self, columns: slice) -> Notes:
        notes, sources = self.cells[columns], np.empty(len(self.kinds), np.int64)
        matching.find_notes(self.cells[SERIAL], self.first_serial, self.kinds, notes, sources)
        return Notes(notes, sources, 0)

    def keep_notes(self) -> None:
        """Store the learner's notes with the waiting events, once it has written them."""
        self.recall(self.own.notes.start, self.cells[self.own.notes])

    def recall_derived(self, first: int, figures: Floats) -> Floats:
        """For history's columns from `first` on, the figures that each row's event had."""
        return self.recall(self.own.derived + first, figures)

    def confidences(self, confidences: Floats) -> Floats:
        """For each row, the probability that its event's prediction had."""
        recalled: Floats = self.recall(self.own.confidence, confidences[None])[0]
        return recalled

    def served(self, answers: Floats) -> Floats:
        """[model or baseline, row]: the answers that each row's event was given."""
        return self.recall(self.own.served, answers).copy()

    def head(self, rows: int) -> Self:
        """The first rows. `batch` stays whole, so that their figures reach the later labels."""
        return replace(self, kinds=self.kinds[:rows])

    def tail(self, rows: int, renumbered: Floats | None) -> Self:
        """The rest, once the head is answered. `renumbered` is as for `LabelJoin.hand_over`."""
        cells, serial = self.cells[:, rows:].copy(), self.first_serial + rows
        if renumbered is not None:
            cells[self.own.answers] = renumber(cells[self.own.answers], renumbered)
            cells[self.own.notes] = np.nan
        batch, kinds = self.batch[rows:], self.kinds[rows:]
        return replace(self, batch=batch, kinds=kinds, cells=cells, first_serial=serial)

    def recall(self, column: int, figures: Floats) -> Floats:
        """Swap in the figures of each label's event, and store those of the events that wait."""
        count, first = len(self.kinds), self.first_serial
        matching.recall(self.pending, first, count, self.cells, len(self.batch), column, figures)
        return self.cells[column : column + len(figures), :count]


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
        totals, silence = np.zeros(1, matching.TOTALS), np.zeros(1, SILENCE)
        totals["sampled_ranks"] = RANKS
        tables = map(table.empty_table, (notes.stop, TARGET + 1, 0))
        kept, unset = names.empty_names(FEATURES + self._nominal), (0, np.inf, np.inf, np.nan)
        gives_notice = derived + extra > 0
        state = matching.JoinState._make((*tables, kept, totals, silence, gives_notice, *unset))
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
        mark = matching.FROZEN if frozen else matching.WAITING
        records = matching.JoinInput(*columns, *times[:2], _plain(metadata.roles), mark)
        given = batch.names
        if len(given) > _FEW_NAMES:
            given = names_of(np.append(batch.values[self._nominal], batch.targets), given)
        self.store.add_names(given)
        cursor, done = np.zeros(1, matching.CURSOR), False
        while not done:
            cursor[0] = cursor[0]["record"], 0, self._serial
            rows, done = self._match(records, cursor)
            yield self._joined(rows, given)

    @property
    def _store(self) -> matching.JoinState:
        return self.store.state

    def _joined(self, rows: matching.JoinOutput, given: Names) -> Joined:
        count, first_serial = int(rows.cursor[0]["row"]), self._serial
        self._serial += count
        cells, kinds = rows.cells[:, :count], rows.kinds[:count]
        values = cells[FEATURES : FEATURES + len(self._schema.features)]
        if table.table_size(self._store.names.entries) and kinds.any():
            codes = np.vstack([values[self._nominal], cells[TARGET]])[
                :, kinds != matching.EVENT_ROW
            ]
            given = given | names.look_up(self._store.names, codes)
        batch, own = Batch(values, cells[TARGET], given), self.own_cells
        pending = self.store.pinned_events
        return Joined(batch, kinds, rows.records[:count], rows.cells, own, first_serial, pending)

    def _match(
        self, records: matching.JoinInput, cursor: NDArray[Any]
    ) -> tuple[matching.JoinOutput, bool]:
        """One round's rows, and whether they are the last."""
        room = 2 * len(records.keys) + 2
        cells = np.zeros((self._store.events.cells.shape[1], room))
        rows = matching.JoinOutput(
            cells, np.empty(room, np.uint8), np.empty(room, np.int64), cursor
        )
        while (need := matching.match(self.store.pinned, records, rows)) != matching.DONE:
            if need == matching.NEEDS_THINNING:
                self._thin()
            elif cursor[0]["row"] + 2 <= (room := len(rows.kinds)):
                self.store.make_room()
            elif rows.cells.size >= CELLS_AT_ONCE:
                return rows, False
            else:
                kinds, origins = np.pad(rows.kinds, (0, room)), np.pad(rows.records, (0, room))
                cells = np.pad(rows.cells, ((0, 0), (0, room)))
                rows = matching.JoinOutput(cells, kinds, origins, cursor)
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
        labels = {name: int(totals[f"labels_{name}"]) for name in matching.LABEL_OUTCOMES}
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
            events={name: int(totals[f"events_{name}"]) for name in matching.EVENT_OUTCOMES},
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
