"""Events waiting for their labels, and labels waiting for their events."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.labels import label_code
from driftline.kernels.jit import pinned
from driftline.kernels.types import Floats, Integers, State, restored
from driftline.learners.contract import Notes
from driftline.pipeline.clock import StreamClock
from driftline.pipeline.join import matching, table
from driftline.pipeline.join.matching import CONFIDENCE, FEATURES, RANKS, SERIAL, SERVED, TARGET
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.join.silence import SILENCE
from driftline.pipeline.join.status import JoinStatus, Problem
from driftline.records.batch import Batch
from driftline.records.metadata import LABEL, RecordMetadata
from driftline.records.names import NameStore, names_of
from driftline.records.predictions import renumber
from driftline.records.schema import SupervisedSchema

# A full store keeps this share of its events, so that thinning is rare.
KEPT_SHARE = 7 / 8
LABELS_BEFORE_PROBLEM = 100
# The clock takes a step forward of up to this share of the wait without further evidence.
TOLERANCE_SHARE = 0.01
_HORIZON_WITHOUT_WAIT = 86_400_000.0
_TABLES = ("events", "early", "finished")
_SPARE_NAMES = 4096
_FEW_NAMES = 256  # are copied sooner than picked out


@dataclass(frozen=True, slots=True)
class Joined:
    """The rows for the model: each event, and each label that is due with its event's features."""

    batch: Batch
    kinds: NDArray[np.uint8]  # [row]: EVENT_ROW, LEARNED_ROW, SCORED_ROW or REPORTED_ROW
    records: Integers  # [row]: the input record at which it came about
    cells: Floats  # [column, row], with rows to spare
    first_note: int  # the last columns hold the learner's notes
    first_serial: int
    pending: table.KeyedQueue

    @property
    def event_rows(self) -> NDArray[np.intp]:
        return np.equal(self.kinds, matching.EVENT_ROW).nonzero()[0]

    @property
    def unlearned_rows(self) -> NDArray[np.intp]:
        return np.equal(self.kinds, matching.SCORED_ROW).nonzero()[0]

    @property
    def notes(self) -> Notes:
        notes, sources = self.cells[self.first_note :], np.empty(len(self.kinds), np.int64)
        matching.find_notes(self.cells[SERIAL], self.first_serial, self.kinds, notes, sources)
        return Notes(notes, sources, 0)

    def keep_notes(self) -> None:
        """Store the learner's notes with the waiting events, once it has written them."""
        self._recall(self.first_note, self.cells[self.first_note :])

    def recall_derived(self, first: int, figures: Floats) -> Floats:
        """For history's columns from `first` on, the figures that each row's event had."""
        return self._recall(FEATURES + len(self.batch.values) + first, figures)

    def confidences(self, confidences: Floats) -> Floats:
        """For each row, the probability that its event's prediction had."""
        recalled: Floats = self._recall(CONFIDENCE, confidences[None])[0]
        return recalled

    def served(self, answers: Floats) -> Floats:
        """[model or baseline, row]: the answers that each row's event was given."""
        return self._recall(SERVED, answers).copy()

    def head(self, rows: int) -> Self:
        """The first rows. `batch` stays whole, so that their figures reach the later labels."""
        return replace(self, kinds=self.kinds[:rows])

    def tail(self, rows: int, renumbered: Floats | None) -> Self:
        """The rest, once the head is answered. `renumbered` is as for `LabelJoin.hand_over`."""
        cells, serial = self.cells[:, rows:].copy(), self.first_serial + rows
        if renumbered is not None:
            cells[SERVED:CONFIDENCE] = renumber(cells[SERVED:CONFIDENCE], renumbered)
            cells[self.first_note :] = np.nan
        batch, kinds = self.batch[rows:], self.kinds[rows:]
        return replace(self, batch=batch, kinds=kinds, cells=cells, first_serial=serial)

    def _recall(self, column: int, figures: Floats) -> Floats:
        """Swap in the figures of each label's event, and store those of the events that wait."""
        count, first = len(self.kinds), self.first_serial
        matching.recall(self.pending, first, count, self.cells, len(self.batch), column, figures)
        return self.cells[column : column + len(figures), :count]


class LabelJoin:
    """Keeps events until their labels come, and labels until their events come.

    With each event it keeps `derived` figures for history, and `note_count` for the learner.
    """

    def __init__(
        self, schema: SupervisedSchema, options: LabelOptions, note_count: int, derived: int = 0
    ) -> None:
        self._schema = schema = schema.expanded()
        self._width = len(schema.features) + derived
        self._kept, self._serial = NameStore(), 0
        kinds = [schema.features[name] for name in schema.feature_names]
        self._coded = np.append(TARGET, FEATURES + np.flatnonzero(np.array(kinds) == "nominal"))
        totals, silence = np.zeros(1, matching.TOTALS), np.zeros(1, SILENCE)
        totals["sampled_ranks"] = RANKS
        tables = map(table.empty_table, (FEATURES + self._width + note_count, TARGET + 1, 0))
        self._store = matching.JoinState._make(
            (*tables, totals, silence, derived > 0, 0, np.inf, np.nan)
        )
        self._clock = StreamClock()
        self.configure(options)

    def configure(self, options: LabelOptions) -> None:
        """Apply `options`, also to whatever is waiting."""
        self._change_store(
            limit=options.pending_limit(self._width),
            wait=float(options.wait_milliseconds or np.inf),
            default=label_code("default", options.default, self._schema.target, self._kept.names),
        )
        self.options = options
        if options.wait is None:
            self._store.totals["sampled_ranks"] = RANKS

    @property
    def default(self) -> float:
        """The default label as a Batch's target, or NaN."""
        return self._store.default

    def hand_over(self, renumbered: Floats) -> None:
        """Prepare for another model, or fewer classes. `renumbered` has new indexes, or NaN."""
        cells, places = self._store.events.cells, table.places(self._store.events)
        cells[places, FEATURES + self._width :] = np.nan
        if self._schema.target.task != "regression":
            served = cells[places, SERVED:CONFIDENCE]
            cells[places, SERVED:CONFIDENCE] = renumber(served, renumbered)

    def accept_silence(self) -> None:
        """Take silence for the default again, and learn the labels' usual rate afresh."""
        self._store.silence.fill(0)

    def process(self, batch: Batch, metadata: RecordMetadata, frozen: bool = False) -> Joined:
        """Join one batch. Call each of the result's methods before the next."""
        wait = self._store.wait if self.options.wait else _HORIZON_WITHOUT_WAIT
        times = self._clock.read(_plain(metadata.times), wait, max(1.0, TOLERANCE_SHARE * wait))
        columns = _plain(batch.values), _plain(batch.targets), _plain(metadata.keys)
        mark = matching.FROZEN if frozen else matching.WAITING
        rows = self._match(matching.JoinInput(*columns, *times[:2], _plain(metadata.roles), mark))
        count, first_serial = int(rows.cursor[0]["row"]), self._serial
        self._serial += count
        cells = rows.cells[:, :count]

        self._kept.names.update(batch.names)
        few = len(self._kept.names) <= max(count, _FEW_NAMES)
        names = dict(self._kept.names) if few else names_of(cells[self._coded], self._kept.names)
        self._kept.prune(self._codes_held, _SPARE_NAMES + table.table_size(self._store.events) // 4)
        assembled = Batch(cells[FEATURES : FEATURES + len(batch.values)], cells[TARGET], names)
        origins, notes = (rows.kinds[:count], rows.records[:count]), FEATURES + self._width
        return Joined(assembled, *origins, rows.cells, notes, first_serial, self._pending)

    def _match(self, records: matching.JoinInput) -> matching.JoinOutput:
        room = 2 * len(records.keys) + 2
        cursor = np.array([(0, 0, self._serial)], matching.CURSOR)
        cells = np.zeros((self._store.events.cells.shape[1], room))
        rows = matching.JoinOutput(
            cells, np.empty(room, np.uint8), np.empty(room, np.int64), cursor
        )
        while (need := matching.match(self._pinned, records, rows)) != matching.DONE:
            if need == matching.NEEDS_THINNING:
                self._thin()
            elif cursor[0]["row"] + 2 > (room := len(rows.kinds)):
                kinds, origins = np.pad(rows.kinds, (0, room)), np.pad(rows.records, (0, room))
                cells = np.pad(rows.cells, ((0, 0), (0, room)))
                rows = matching.JoinOutput(cells, kinds, origins, cursor)
            else:
                for name, each in self._tables().items():
                    if table.is_cramped(each):
                        self._set_table(name, table.repacked(each))
        return rows

    def _thin(self) -> None:
        """Drop the highest ranks. They say nothing of labels, so the rest are a fair sample."""
        events, totals = self._store.events, self._store.totals
        places = table.places(events)
        ranks = (events.keys[places] >> 11) + RANKS // 2
        kept = int(np.ceil(KEPT_SHARE * self._store.limit))
        totals["sampled_ranks"] = cut = np.partition(ranks, kept)[kept]
        table.remove_all(events, dropped := places[ranks >= cut])
        totals["events_unsampled"] += len(dropped)

    def _tables(self) -> dict[str, table.KeyedQueue]:
        return dict(zip(_TABLES, self._store[:3], strict=True))

    def _set_table(self, name: str, new: table.KeyedQueue) -> None:
        events, early, finished = (self._tables() | {name: new}).values()
        self._change_store(events=events, early=early, finished=finished)

    def _change_store(self, **changes: Any) -> None:
        self._store = self._store._replace(**changes)
        self._pinned, self._pending = pinned(self._store), pinned(self._store.events)

    def _codes_held(self) -> Floats:
        events, early = self._store.events, self._store.early
        pending = events.cells[np.ix_(table.places(events), self._coded)]
        labels = np.append(early.cells[table.places(early), TARGET], self._store.default)
        return np.append(pending, labels)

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

    def state(self) -> State:
        state: State = {
            "totals": self._store.totals.view(np.uint8),
            "names": self._kept.state(self._codes_held),
            "silence": self._store.silence.view(np.float64),
            "clock": self._clock.state(),
        }
        for name, each in self._tables().items():
            places = table.places(each)
            state[f"{name}_keys"], state[f"{name}_marks"] = each.keys[places], each.marks[places]
            state[f"{name}_cells"] = each.cells.take(places, axis=0)
        state["events_cells"][:, SERIAL] = -1
        return state

    def restore(self, state: State, class_count: int) -> None:
        totals = self._store.totals.view(np.uint8)
        totals[:] = restored(state["totals"], totals)
        silence = self._store.silence.view(np.float64)
        silence[:] = restored(state["silence"], silence)
        self._clock.restore(state["clock"])
        for name, each in self._tables().items():
            size = len(state[f"{name}_keys"])
            keys = restored(state[f"{name}_keys"], np.empty(size, np.int64))
            marks = restored(state[f"{name}_marks"], np.empty(size, np.uint8))
            cells = restored(state[f"{name}_cells"], np.empty((size, each.cells.shape[1])))
            if name == "events":
                cells[:, SERIAL], served = -1, cells[:, SERVED:CONFIDENCE].copy()
                if class_count and ((served < 0) | (served >= class_count)).any():
                    raise ValueError("a pending event refers to an unknown class")
            self._set_table(name, table.new_table(keys, marks, cells))
        self._kept.restore_state(state["names"])


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous, writable array: a kernel would be compiled again for any other."""
    return array if array.flags.carray else array.copy()
