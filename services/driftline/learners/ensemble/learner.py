"""The ensemble: it runs its members on the rows and blends their answers."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import cast

import numpy as np

from driftline.kernels.types import Floats, Integers, State
from driftline.kernels.voting import REGRESSION, TASK_CODES
from driftline.learners.boosting.learner import BoostedTrees
from driftline.learners.contract import (
    Answers,
    DropsClasses,
    KeepsTerms,
    Learner,
    Notes,
    Outlines,
    all_answers,
    as_part,
    part_of,
    restored,
)
from driftline.learners.ensemble.reasons import with_reasons_from
from driftline.learners.ensemble.rests import PERIOD, Rests
from driftline.learners.iblstreams.learner import IblStreams
from driftline.learners.options import EnsembleOptions, IblStreamsOptions
from driftline.learners.registry import new_learner
from driftline.learners.stacking.blend import Blend
from driftline.learners.stacking.saving import stacker_with_classes
from driftline.records.schema import SupervisedSchema
from driftline.records.snapshot import Description, Member

RULES_PER_MEMBER = 5
# The trees remember this many of OGA's windows.
WINDOWS_REMEMBERED = 24

# For OGA, L2GP, IBLStreams and the trees. OGA never rests: it is cheap, and follows drift.
_PROMPT_WEIGHTS = 0.25, 0.25, 0.25, 0.25
_LATE_WEIGHTS = 0.2, 0.1, 0.05, 0.7
_LEAST_SHARES = 0.0, 0.12, 0.12, 0.0  # below these they rest


class Ensemble:
    """Blends four learners. It is seldom worse than the best, and costs what those at work do."""

    def __init__(
        self, schema: SupervisedSchema, options: EnsembleOptions, class_count: int
    ) -> None:
        self._task = TASK_CODES[schema.target.task]
        self._members: dict[str, Learner] = {
            each.kind: IblStreams(schema, each, class_count, is_member=True)
            if isinstance(each, IblStreamsOptions)
            else new_learner(schema, each, class_count)
            for each in options.members()
        }
        capacity = WINDOWS_REMEMBERED * options.oga.window
        self._members["boosting"] = BoostedTrees(schema, capacity, options.seed, class_count)
        self._blend = Blend(self._task, class_count, _PROMPT_WEIGHTS, _LATE_WEIGHTS)
        self._rests = Rests(_LEAST_SHARES)
        counts = (member.note_count for member in self._members.values())
        bounds = list(accumulate(counts, initial=self._blend.note_count))
        self._note_bounds, self.note_count = list(pairwise(bounds)), bounds[-1]
        self.keep_terms(False)

    @property
    def rule_count(self) -> int:
        return self._members["oga"].rule_count + self._members["l2gp"].rule_count

    def process(
        self,
        values: Floats,
        targets: Floats,
        ranking: Integers,
        names: dict[float, str],
        notes: Notes,
    ) -> Answers:
        stacker, start = self._blend.stacker[0], 0
        parts: list[Answers] = []
        while start < len(targets) or not parts:
            ahead, seen = targets[start:], int(stacker["seen"])
            labels = np.flatnonzero(ahead == ahead)[: PERIOD - seen % PERIOD]
            ends_period = (seen + len(labels)) % PERIOD == 0 and len(labels) > 0
            stop = start + int(labels[-1]) + 1 if ends_period else len(targets)
            if any(self._rests.resting) and len(ranking) > stacker["classes"]:
                # Every member must meet the classes in order.
                new = np.flatnonzero(targets[start:stop] >= stacker["classes"])
                if len(new) and new[0] == 0:
                    self._rests.recall_all()
                elif len(new):
                    stop, ends_period = start + int(new[0]), False
            rows = np.ascontiguousarray(values[:, start:stop]), targets[start:stop]
            parts.append(self._process_part(*rows, ranking, names, notes.from_row(start)))
            if ends_period:
                self._rests.end_period(self._shares(), int(stacker["seen"]) // PERIOD)
            start = stop
        return all_answers(parts)

    def _process_part(
        self,
        values: Floats,
        targets: Floats,
        ranking: Integers,
        names: dict[float, str],
        notes: Notes,
    ) -> Answers:
        each: list[Answers | None] = []
        for member, bounds, resting in zip(
            self._members.values(), self._note_bounds, self._rests.resting, strict=True
        ):
            own = notes.part(*bounds)
            if resting:
                own.table[:, own.first : own.first + len(targets)] = np.nan
            each.append(None if resting else member.process(values, targets, ranking, names, own))
        blended, trees = self._blend.process(each, targets, ranking, notes), each[-1]
        if self._task == REGRESSION or not (trees and trees.terms):
            return blended
        return with_reasons_from(trees.terms, blended, [member for member in each if member])

    def keep_terms(self, wanted: bool) -> None:
        for kind, member in self._members.items():
            # The trees' terms cost nothing until they are asked for, and some reasons need them.
            cast("KeepsTerms", member).keep_terms(wanted or kind == "boosting")

    def _shares(self) -> Floats:
        shares: Floats = self._blend.weights / (self._blend.weights.sum() or 1)
        return shares

    def describe(self, classes: list[str]) -> Description:
        parts = {kind: member.describe(classes) for kind, member in self._members.items()}
        shares, regression = self._shares().tolist(), self._task == REGRESSION
        figures = shares, self._blend.errors.tolist(), self._blend.scored.tolist()
        members = [
            Member(
                learner=kind,
                weight=share,
                accuracy=1 - error if scored and not regression else None,
                mae=error if scored and regression else None,
                rules=part["rules"][:RULES_PER_MEMBER],
                case_base=part.get("case_base"),
            )
            for (kind, part), share, error, scored in zip(parts.items(), *figures, strict=True)
            if kind != "boosting" or share or scored  # a model from before the trees has none yet
        ]
        heavier = "l2gp" if shares[1] > shares[0] and not self._rests.resting[1] else "oga"
        return Description(rules=parts[heavier]["rules"], members=members)

    def outline_rules(self, classes: list[str]) -> Callable[[], Outlines]:
        """OGA's outlines, which are the easiest to compare from one time to another."""
        return self._members["oga"].outline_rules(classes)

    def state(self) -> State:
        state = self._blend.state() | self._rests.state()
        for kind, member in self._members.items():
            state |= as_part(member.state(), kind)
        return state

    def state_with_classes(self, kept: Integers) -> State:
        state = stacker_with_classes(self._blend.state(), kept) | self._rests.state()
        for kind, member in self._members.items():
            assert isinstance(member, DropsClasses)
            state |= as_part(member.state_with_classes(kept), kind)
        return state

    def restore(self, state: State) -> None:
        members, weights = dict(self._members), np.zeros(4)
        if "blend/weights" in state:  # format 1: three members, and one count of labels
            del members["boosting"]
            weights[:3] = restored(state["blend/weights"], weights[:3])
            self._blend.errors[:3] = restored(state["blend/errors"], weights[:3])
            self._blend.scored[:3] = state["blend/counts"][1]
        self._blend.restore(state, weights.tolist())
        self._rests.restore(state)
        for kind, member in members.items():
            member.restore(part_of(state, kind))
