"""The ensemble: it runs its members on every row and blends their answers."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from math import isnan

import numpy as np

from driftline.kernels.jit import pinned
from driftline.kernels.types import Floats, Integers, State, restored
from driftline.kernels.voting import REGRESSION, TASK_CODES
from driftline.learners.contract import Answers, DropsClasses, Notes, Outlines
from driftline.learners.ensemble.blending import NOTE_COUNT, blend_rows, new_blend, new_scratch
from driftline.learners.options import EnsembleOptions
from driftline.learners.registry import new_learner
from driftline.records.schema import SupervisedSchema
from driftline.records.snapshot import Description, Member

RULES_PER_MEMBER = 5


class Ensemble:
    """Blends three learners. It costs as much as they do, and is seldom worse than the best."""

    def __init__(
        self, schema: SupervisedSchema, options: EnsembleOptions, class_count: int
    ) -> None:
        self._task = TASK_CODES[schema.target.task]
        self._members = {
            each.kind: new_learner(schema, each, class_count) for each in options.members()
        }
        self._blend = new_blend(class_count)
        self._scratch, self._scratch_classes = pinned(new_scratch(class_count)), class_count
        counts = (member.note_count for member in self._members.values())
        self._note_bounds = list(accumulate(counts, initial=NOTE_COUNT))
        self.note_count = self._note_bounds[-1]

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
        each = [
            member.process(values, targets, ranking, names, notes.part(*bounds))
            for member, bounds in zip(
                self._members.values(), pairwise(self._note_bounds), strict=True
            )
        ]
        if self._scratch_classes != len(ranking):
            self._scratch, self._scratch_classes = pinned(new_scratch(len(ranking))), len(ranking)
        predictions, explainers = np.empty(len(targets)), np.empty(len(targets), np.int64)
        probabilities = np.zeros((len(targets), len(ranking)))
        blend_rows(
            self._blend,
            self._scratch,
            self._task,
            ranking,
            tuple(answers.predictions for answers in each),
            tuple(answers.probabilities for answers in each),
            np.ascontiguousarray(targets),
            notes,
            predictions,
            probabilities,
            explainers,
        )
        return Answers(predictions, probabilities, partial(_reasons, each, explainers, predictions))

    def describe(self, classes: list[str]) -> Description:
        parts = {kind: member.describe(classes) for kind, member in self._members.items()}
        weights, errors = self._blend.weights, self._blend.errors.tolist()
        shares = (weights / (weights.sum() or 1)).tolist()
        scored, regression = bool(self._blend.counts[1]), self._task == REGRESSION
        members = [
            Member(
                learner=kind,
                weight=share,
                accuracy=1 - error if scored and not regression else None,
                mae=error if scored and regression else None,
                rules=part["rules"][:RULES_PER_MEMBER],
                case_base=part.get("case_base"),
            )
            for (kind, part), share, error in zip(parts.items(), shares, errors, strict=True)
        ]
        return Description(
            rules=parts["l2gp" if shares[1] > shares[0] else "oga"]["rules"], members=members
        )

    def outline_rules(self, classes: list[str]) -> Callable[[], Outlines]:
        """OGA's rules, which are the easiest to compare from one time to another."""
        return self._members["oga"].outline_rules(classes)

    def state(self) -> State:
        state: State = {f"blend/{key}": array for key, array in self._blend._asdict().items()}
        for kind, member in self._members.items():
            state |= {f"{kind}/{key}": array for key, array in member.state().items()}
        return state

    def state_with_classes(self, kept: Integers) -> State:
        state = self.state() | {"blend/counts": np.array([len(kept), self._blend.counts[1]])}
        for kind, member in self._members.items():
            assert isinstance(member, DropsClasses)
            own = member.state_with_classes(kept)
            state |= {f"{kind}/{key}": array for key, array in own.items()}
        return state

    def restore(self, state: State) -> None:
        classes = self._blend.counts[0]
        for key, array in self._blend._asdict().items():
            array[:] = restored(state[f"blend/{key}"], array)
        if self._blend.counts[0] != classes or self._blend.counts[1] < 0:
            raise ValueError("the ensemble's counts are impossible")
        for kind, member in self._members.items():
            own = (key for key in state if key.startswith(f"{kind}/"))
            member.restore({key.removeprefix(f"{kind}/"): state[key] for key in own})


def _reasons(members: list[Answers], explainers: Integers, predictions: Floats) -> list[str | None]:
    chosen = explainers.tolist()
    texts = {explainer: members[explainer].reasons() for explainer in set(chosen) - {-1}}
    if -1 in chosen:
        texts[-1] = [None if isnan(each) else "default" for each in predictions.tolist()]
    return [texts[explainer][row] for row, explainer in enumerate(chosen)]
