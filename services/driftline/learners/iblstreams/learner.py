"""IBLStreams, the instance-based learner of Shaker, Hüllermeier and Beringer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from driftline.kernels.jit import pinned
from driftline.kernels.types import Floats, Integers, State
from driftline.kernels.voting import TASK_CODES
from driftline.learners.contract import Answers, Notes, Outlines, examples_of
from driftline.learners.iblstreams.case_base.cases import USEFUL
from driftline.learners.iblstreams.concepts import ConceptStore
from driftline.learners.iblstreams.engine import CaseOutputBuffers, new_buffers, new_engine
from driftline.learners.iblstreams.late_labels import LateLabelFilter
from driftline.learners.iblstreams.reasons import (
    every_reason,
    leave_out_hidden,
    neighbour_terms,
    range_reasons,
    vote_reasons,
)
from driftline.learners.iblstreams.report import describe_cases
from driftline.learners.iblstreams.saving import engine_state, restore_engine
from driftline.learners.iblstreams.stream import process_rows
from driftline.learners.options import IblStreamsOptions
from driftline.learners.ranges import RangeFormatter
from driftline.learners.stacking.blend import Blend
from driftline.learners.stacking.saving import stacker_with_classes
from driftline.records.names import Names, NameStore
from driftline.records.schema import SupervisedSchema
from driftline.records.snapshot import Description


class IblStreams:
    """Answers from the nearest stored cases. It owns the arrays that the kernels work on.

    An answer costs time in proportion to cases x features that matter. It follows blobs and curves
    that rules cannot, but needs many cases where many features matter.
    """

    def __init__(
        self,
        schema: SupervisedSchema,
        options: IblStreamsOptions,
        class_count: int,
        is_member: bool = False,
    ) -> None:
        """A member of the ensemble quotes ranges, and leaves its calibration to the ensemble."""
        self._options, self._features = options, tuple(schema.feature_names)
        # Whether a reason is a condition on the event, and not a count of votes.
        self._quotes_ranges = is_member or schema.target.task == "regression"
        self._formatter, self._keeps_terms = RangeFormatter(schema), False
        self._engine = new_engine(schema, options, class_count)
        self._pinned = pinned(self._engine)
        self._concepts = ConceptStore(
            lambda room: new_engine(schema, options.model_copy(update={"max_cases": room}), 0)
        )
        self._kept = NameStore()
        self._calibrates = not is_member and options.adapted != "none"
        task, late = TASK_CODES[schema.target.task], [0.1 if self._calibrates else 1]
        self._blend = Blend(task, class_count, [1], late, fits=self._calibrates)
        self._late = LateLabelFilter(self._engine.axes.tables >= 0, options.max_cases)
        self.note_count = self._blend.note_count + self._late.note_count

    @property
    def rule_count(self) -> int:
        return int(self._engine.cases.totals[0]["size"])

    def process(
        self,
        values: Floats,
        targets: Floats,
        ranking: Integers,
        names: dict[float, str],
        notes: Notes,
    ) -> Answers:
        ranges = self._quotes_ranges or self._keeps_terms
        buffers, row = new_buffers(len(targets), ranking, ranges), 0
        given, targets = np.ascontiguousarray(values), np.ascontiguousarray(targets)
        values, unseen = self._late.apply(
            given, targets, notes.part(self._blend.note_count, self.note_count)
        )
        while row < len(targets):
            row, stale_share = process_rows(
                self._pinned, ranking, values, targets, unseen, buffers, row
            )
            if stale_share:
                self._concepts.handle_drift(self._engine, stale_share, ranking)
        self._kept.names.update(names)
        self._kept.prune(self._codes_held, self._options.max_cases)
        if ranges and values is not given:
            leave_out_hidden(buffers.support, given)
        return self._calibrated(buffers, targets, ranking, names, notes)

    def _calibrated(
        self,
        buffers: CaseOutputBuffers,
        targets: Floats,
        ranking: Integers,
        names: Names,
        notes: Notes,
    ) -> Answers:
        neighbours = self._formatter, names, buffers.support
        reasons, reasons_of = partial(vote_reasons, self._features, buffers.support), None
        if self._quotes_ranges:
            reasons_of = partial(range_reasons, *neighbours)
            reasons = partial(every_reason, reasons_of, buffers.predictions)
        voted = Answers(buffers.predictions, buffers.probabilities, reasons, None, reasons_of)
        lifts = np.zeros((len(targets) * self._keeps_terms, max(1, len(ranking))))
        stacked = self._blend.process([voted], targets, ranking, notes, lifts)
        answers = stacked if self._calibrates else voted
        terms = (lambda _: [neighbour_terms(*neighbours, lifts)]) if self._keeps_terms else None
        return replace(answers, terms=terms, reasons_of=reasons_of)

    def keep_terms(self, wanted: bool) -> None:
        self._keeps_terms = wanted

    def _codes_held(self) -> Floats:
        cases, nominal = self._engine.cases, self._engine.axes.tables >= 0
        tables = [cases.rows[cases.slots[: self.rule_count]]]
        tables += [concept.rows for concept in self._concepts.concepts]
        return np.vstack([rows[:, nominal] for rows in tables])

    def describe(self, classes: list[str]) -> Description:
        return describe_cases(self._engine, self._features, classes, self._kept.names)

    def outline_rules(self, classes: list[str]) -> Callable[[], Outlines]:
        """No outlines: a case base has no rules to come and go."""
        return list

    def _starting_points(self) -> dict[str, str]:
        """The options that adaptation starts from. If one changes, it starts again."""
        options = self._options
        return {
            "k": f"{options.k} {options.adapted}",
            "sigma": f"{options.sigma} {options.adapted} {options.weighting}",
        }

    def state(self) -> State:
        texts = self._kept.saved(self._codes_held), self._starting_points()
        return {
            **engine_state(self._engine),
            **self._concepts.state(),
            **self._blend.state(),
            **self._late.state(),
            "texts": np.frombuffer(msgspec.json.encode(texts), np.uint8),
        }

    def state_with_classes(self, kept: Integers) -> State:
        state = self.state()
        for prefix in [key.removesuffix("labels") for key in state if key.endswith("labels")]:
            places, state[f"{prefix}labels"] = examples_of(kept, state[f"{prefix}labels"])
            for key in {f"{prefix}rows", f"{prefix}marks"} & state.keys():
                state[key] = state[key][places]
        state["marks"][-1:] = USEFUL  # or the next revision might leave no case
        return stacker_with_classes(state, kept)

    def restore(self, state: State) -> None:
        texts = state["texts"].tobytes()
        names, before = msgspec.json.decode(texts, type=tuple[list[str], dict[str, str]])
        retuned = {key for key, now in self._starting_points().items() if before[key] != now}
        restore_engine(self._engine, state, retuned)
        self._concepts.restore(state, self._engine, retuned)
        self._kept.restore(names)
        self._blend.restore(state, weights=[1])
        self._late.restore(state)
