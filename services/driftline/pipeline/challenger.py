"""The challenger: a second model that sees the same records, and is only scored."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from driftline.kernels.types import Floats, Integers, State
from driftline.learners.registry import parse_options
from driftline.model.base import Saved
from driftline.model.metrics.comparison import PairedLoss, answer_figures
from driftline.pipeline.join.join import LabelJoin
from driftline.pipeline.join.joined import SERVED_CELLS, Joined, ModelCells
from driftline.pipeline.join.layout import REPORTED_ROW
from driftline.pipeline.slot import Slot
from driftline.pipeline.spec import with_features_of
from driftline.records.batch import Batch
from driftline.records.metadata import RecordMetadata
from driftline.records.names import Names
from driftline.records.predictions import Predictions

# A waiting event keeps both models' `answer_figures`.
COMPARED_CELLS = 4
_PREFIX = "challenger/"


class Challenger:
    """Runs a second Slot after the pipeline's own, and compares their answers.

    With the same features and history options, it takes the very rows that the model took.
    Otherwise it has a history of its own.
    """

    def __init__(self, slot: Slot, rival: Slot) -> None:
        input_schema = with_features_of(rival.schema, slot.schema.features)
        self.slot, self._shares_rows = slot, slot.spec.inputs == rival.spec.inputs
        self.meet(rival, None)
        self.own_history = None if self._shares_rows else slot.history
        self._rival_lacks_history = rival.history is None
        self._derived = self.own_history.width if self.own_history else 0
        self._places, self._rival_places = (s.schema.places_in(input_schema) for s in (slot, rival))

    @property
    def width(self) -> int:
        """The cells that it takes in a waiting event."""
        model = self.slot.model
        return COMPARED_CELLS + SERVED_CELLS + self._derived + model.figure_count + model.note_count

    def cells(self, join: LabelJoin) -> ModelCells:
        served = join.first_extra + COMPARED_CELLS
        derived = join.own_cells.derived if self._shares_rows else served + SERVED_CELLS
        start = served + SERVED_CELLS + self._derived
        figures = slice(start, start + self.slot.model.figure_count)
        return ModelCells(
            served, derived, figures, slice(figures.stop, join.first_extra + self.width)
        )

    def meet(self, rival: Slot, join: LabelJoin | None) -> None:
        """Compare afresh with this model, which has the inputs of any that it replaces."""
        self.comparison = PairedLoss(rival.schema.task == "regression")
        if self._shares_rows:
            self.slot = self.slot._replace(history=rival.history)
        if join:
            join.forget(slice(join.first_extra, join.first_extra + COMPARED_CELLS))

    def rivals_batch(self, batch: Batch) -> Batch:
        """The columns that the pipeline's own model reads."""
        return batch.with_columns(self._rival_places)

    def rivals_rows(self, joined: Joined) -> Joined:
        return _with_columns(joined, self._rival_places, self._rival_lacks_history)

    def process_now(
        self,
        batch: Batch,
        times: Integers | None,
        rival: tuple[Batch, Predictions],
        frozen: bool,
        join: LabelJoin | None,
    ) -> None:
        """As `Pipeline.process_now`. `rival` has the rows that the model took, and its answers."""
        rows = rival[0] if self._shares_rows else batch.with_columns(self._places)
        if self.own_history:
            rows = self.own_history.process(rows, times, frozen)
        hand_over = partial(join.hand_over, own=self.cells(join)) if join else None
        answers = self.slot.model.process(rows, not frozen, None, hand_over)
        self._compare(rows.targets, rival[1], answers, lambda figures: figures)

    def read_times(self, metadata: RecordMetadata) -> None:
        """Move its history's clock through a batch, for `process_joined`."""
        if self.own_history:
            self._times = self.own_history.read_times(metadata)

    def process_joined(
        self,
        joined: Joined,
        rival: tuple[Batch, Predictions],
        frozen: bool,
        join: LabelJoin,
        names: Names,
    ) -> None:
        own, rows = replace(joined, own=self.cells(join)), rival[0]
        if not self._shares_rows:
            own = _with_columns(own, self._places, not self.own_history)
            rows = own.batch
        if self.own_history:
            rows = self.own_history.process_joined(own, self._times, join.default, frozen, names)
        hand_over = partial(join.hand_over, own=own.own)
        answers = self.slot.model.process(rows, not frozen, own, hand_over)
        self._compare(rows.targets, rival[1], answers, partial(joined.recall, join.first_extra))

    def state(self, with_tables: bool) -> tuple[dict[str, Any], dict[str, State]]:
        """Its settings, and parts that can stand beside the pipeline's own."""
        settings, parts = self.slot._replace(history=self.own_history).state(with_tables)
        parts["comparison"] = self.comparison.state()
        return settings, {_PREFIX + name: part for name, part in parts.items()}

    @classmethod
    def from_saved(cls, saved: Saved, rival: Slot) -> Self:
        """From a whole saved pipeline."""
        settings = dict(saved.settings["challenger"])
        options = parse_options(dict(settings["options"]), "The saved challenger's learner")
        names = (name for name in saved.parts if name.startswith(_PREFIX))
        parts = {name.removeprefix(_PREFIX): saved.parts[name] for name in names}
        slot = Slot.from_saved(Saved(options, settings, parts), rival)
        if slot.schema.target != rival.schema.target:
            raise ValueError("the challenger has another target")
        challenger = cls(slot, rival)
        challenger.comparison.restore(parts["comparison"])
        return challenger

    def _compare(
        self,
        labels: Floats,
        rivals: Predictions,
        own: Predictions,
        recall: Callable[[Floats], Floats],
    ) -> None:
        figures = recall(np.vstack([answer_figures(rivals), answer_figures(own)]))
        self.comparison.record(labels, figures, np.maximum(rivals.classes_known, own.classes_known))


def _with_columns(joined: Joined, places: list[int], without_history: bool) -> Joined:
    """The rows of one model. Only history takes notice of a label that is not yet due."""
    batch = joined.batch.with_columns(places)
    if without_history:
        batch = replace(
            batch, targets=np.where(joined.kinds == REPORTED_ROW, np.nan, batch.targets)
        )
    return replace(joined, batch=batch)
