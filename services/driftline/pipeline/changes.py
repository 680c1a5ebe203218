"""Carrying a Pipeline's models, history and waiting events over to another spec."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from driftline.history.features import learner_schema
from driftline.model.base import OnlineModel
from driftline.model.warm_start import fits, successor
from driftline.pipeline.challenger import COMPARED_CELLS, Challenger
from driftline.pipeline.features import HistoryStage
from driftline.pipeline.join.join import LabelJoin
from driftline.pipeline.join.joined import SERVED_CELLS, ModelCells
from driftline.pipeline.join.layout import FEATURES, TIME
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.slot import Slot
from driftline.pipeline.spec import ModelSpec, PipelineSpec
from driftline.records.schema import Schema

# The key of the cell that holds an event's own time, among the names of history's features.
_EVENT_TIME = None


class Stages(NamedTuple):
    """All that a change of spec replaces."""

    input_schema: Schema
    slot: Slot
    challenger: Challenger | None
    join: LabelJoin | None

    @property
    def slots(self) -> list[Slot]:
        return [self.slot, *([self.challenger.slot] if self.challenger else [])]

    def cells(self, join: LabelJoin) -> list[ModelCells]:
        return [join.own_cells, *([self.challenger.cells(join)] if self.challenger else [])]

    def new_join(self, options: LabelOptions) -> LabelJoin:
        derived = self.slot.history.width if self.slot.history else 0
        extra = self.challenger.width if self.challenger else 0
        schema, notes = self.input_schema.with_target(), self.slot.model.note_count
        return LabelJoin(schema, options, notes, derived, extra, self.slot.model.figure_count)


def changed(old: Stages, spec: PipelineSpec) -> Stages:
    """The stages under `spec`. They share what is unchanged with `old`, which can still answer."""
    specs = [spec.model, *([spec.challenger] if spec.challenger else [])]
    sources = [_closest(old.slots, each, role) for role, each in enumerate(specs)]
    slots: list[Slot] = []
    for each, source in zip(specs, sources, strict=True):
        model, seen = old.slots[source].model, learner_schema(each.inputs)
        taken = any(model is slot.model for slot in slots)
        if taken or model.schema.outputs != seen.outputs or not _learns_as(model, each):
            model = successor(model, seen, each.learner)
        history = _history(each, model, slots, [old.slots[source], *old.slots])
        schema = each.inputs.with_target() if each.inputs.target else each.inputs
        slots.append(Slot(schema, model, history))
    inputs, challenger, compared = slots[0].schema, None, None
    if spec.challenger:
        inputs, challenger = spec.input_schema, Challenger(slots[1], slots[0])
        same = map(_learns_as, (old.slots[at].model for at in sources), specs)
        if old.challenger and len(set(sources)) == 2 and all(same):
            challenger.comparison.restore(old.challenger.comparison.state())
            compared = sources
            if sources[0]:
                challenger.comparison.swap()
    new = Stages(inputs, slots[0], challenger, None)
    if spec.labels is None:
        return new
    join = new.new_join(spec.labels)
    if old.join:
        columns = _old_columns(old, old.join, new, join, sources, compared)
        join.take_over(old.join, columns)
    return new._replace(join=join)


def _learns_as(model: OnlineModel, spec: ModelSpec) -> bool:
    """Whether it has the features and the learner of `spec`, whatever its outputs."""
    features = learner_schema(spec.inputs).features
    return (model.schema.features, model.options) == (features, spec.learner)


def _reads_as(slot: Slot, spec: ModelSpec) -> bool:
    """Whether it has the input and the history of `spec`, whatever its outputs."""
    own, wanted = slot.schema, spec.inputs
    return (own.features, own.history_options) == (wanted.features, wanted.history_options)


def _closest(slots: list[Slot], spec: ModelSpec, role: int) -> int:
    """The slot to go on from: the one that knows most of the features, and then the most alike."""
    seen = learner_schema(spec.inputs)

    def merit(at: int) -> tuple[int, ...]:
        model = slots[at].model
        known = sum(place >= 0 for place in seen.places_in(model.schema))
        alike = fits(model, seen, spec.learner), model.options == spec.learner
        return known, *alike, _reads_as(slots[at], spec), at == role

    return max(range(len(slots)), key=merit)


def _history(
    spec: ModelSpec, model: OnlineModel, placed: list[Slot], old: list[Slot]
) -> HistoryStage | None:
    for slot in [*placed, *old]:
        if _reads_as(slot, spec):
            return slot.history
    if not spec.inputs.history_options:
        return None
    before = next((slot.history for slot in old if slot.history), None)
    return HistoryStage(spec.inputs.with_target(), model.schema, before)


def _old_columns(
    old: Stages,
    old_join: LabelJoin,
    new: Stages,
    join: LabelJoin,
    sources: list[int],
    compared: list[int] | None,
) -> list[int]:
    """For each cell of a waiting event, the old cell that has its figure, or -1."""
    before, columns = old.cells(old_join), np.full(join.own_cells.notes.stop, -1)

    def put(start: int, places: range | list[int]) -> None:
        columns[start : start + len(places)] = places

    put(0, range(FEATURES))
    inputs = new.input_schema.places_in(old.input_schema)
    put(FEATURES, [FEATURES + place if place >= 0 else -1 for place in inputs])
    for slot, cells, at in zip(new.slots, new.cells(join), sources, strict=True):
        put(cells.served, range(before[at].served, before[at].served + SERVED_CELLS))
        derived: dict[Hashable, int] = {_EVENT_TIME: TIME}
        for other in [*range(len(before)), at]:
            names = _derived_names(old.slots[other])
            derived |= {name: n for n, name in enumerate(names, before[other].derived)}
        put(cells.derived, [derived.get(name, -1) for name in _derived_names(slot)])
        model, notes = old.slots[at].model, before[at].notes
        if model.schema.outputs.share_state_with(slot.model.schema.outputs):
            put(cells.figures.start, range(before[at].figures.start, before[at].figures.stop))
        # Notes mean nothing to a learner that has not taken them.
        alike = model.note_count == slot.model.note_count
        if alike and fits(model, slot.model.schema, slot.model.options):
            put(cells.notes.start, range(notes.start, notes.stop))
    if compared:
        pairs = old_join.first_extra + np.arange(COMPARED_CELLS).reshape(2, -1)
        put(join.first_extra, pairs[compared].ravel().tolist())
    return list(columns.tolist())


def _derived_names(slot: Slot) -> list[str | None]:
    return [_EVENT_TIME, *slot.history.history.names] if slot.history else []
