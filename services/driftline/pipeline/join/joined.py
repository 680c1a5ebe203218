"""The join's output for one batch, and recalling how each label's event was answered."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.contract import Notes
from driftline.pipeline.join import layout, table
from driftline.pipeline.join.layout import (
    CONFIDENCE,
    EVENT_ROW,
    SERIAL,
    SERVED,
)
from driftline.pipeline.join.table import (
    KeyedQueue,
)
from driftline.records.batch import Batch
from driftline.records.predictions import renumber


@kernel
def recall(
    events: KeyedQueue,
    first: int,
    answered: int,
    cells: Floats,
    count: int,
    first_column: int,
    figures: Floats,
) -> None:
    """Hand the figures of the `answered` rows to their labels' rows, and to events that wait."""
    serials = cells[SERIAL]
    for index in range(len(figures)):
        own, recalled = figures[index], cells[first_column + index]
        for row in range(count):
            if first <= serials[row] < first + answered:
                recalled[row] = own[int(serials[row]) - first]
    place = events.ends[0]["stop"] - 1
    while place >= 0 and events.cells[place, SERIAL] >= first:
        row = int(events.cells[place, SERIAL]) - first
        for index in range(len(figures) if row < answered else 0):
            events.cells[place, first_column + index] = figures[index, row]
        place -= 1


@kernel
def find_notes(
    serials: Floats, first: int, kinds: NDArray[np.uint8], notes: Floats, sources: Integers
) -> None:
    """Point each late label at its event's notes. After a hand-over there are none."""
    for row in range(len(sources)):
        sources[row] = -1
        if kinds[row] != EVENT_ROW and serials[row] >= first:
            sources[row] = int(serials[row]) - first
        elif kinds[row] != EVENT_ROW:
            for note in range(len(notes)):
                if not np.isnan(notes[note, row]):
                    sources[row] = row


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
        return np.equal(self.kinds, layout.EVENT_ROW)

    @property
    def unlearned_rows(self) -> NDArray[np.intp]:
        return np.equal(self.kinds, layout.SCORED_ROW).nonzero()[0]

    @property
    def unsampled(self) -> NDArray[np.bool_]:
        """[row]: whether it is an event that does not wait, so that no report can reach it."""
        return np.not_equal(self.cells[layout.UNSAMPLED, : len(self.kinds)], 0)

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
        find_notes(self.cells[SERIAL], self.first_serial, self.kinds, notes, sources)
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
        recall(self.pending, first, count, self.cells, len(self.batch), column, figures)
        return self.cells[column : column + len(figures), :count]
