"""One answer from those of up to four learners, row by row."""

from collections.abc import Sequence
from functools import partial
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel, pinned
from driftline.kernels.types import Floats, Integers, State
from driftline.kernels.voting import ORDINAL, REGRESSION, median_class, runner_up, softmax
from driftline.learners.contract import Answers, Notes, Terms, restored
from driftline.learners.stacking.baseline import within_range
from driftline.learners.stacking.doubt import (
    DOUBT_FIELDS,
    SHARE,
    is_possible,
    learn_doubt,
    mix_in_shares,
)
from driftline.learners.stacking.saving import restore_stacker, stacker_state
from driftline.learners.stacking.stacker import (
    MEMORY,
    SLOPES,
    exchange_notes,
    is_late_label,
    lateness,
    learn_label,
    new_stacker,
    new_system,
    note_no_answer,
    stack,
    take_notes,
)
from driftline.records.schema import MAX_CLASSES

# No member's probability counts as lower than this, so that none has a veto.
FLOOR = 1e-5

NO_LIFTS = np.zeros((0, 0))


class BlendArrays(NamedTuple):
    """A blend's state, and scratch space for one row."""

    task: int
    fits: bool
    stacker: NDArray[Any]  # one STACKER
    doubt: Floats  # empty, unless one member is calibrated
    errors: Floats  # [member]: recent share of wrong classes, or recent absolute error
    scored: Integers  # [member]: labels behind that figure
    jotted: Floats  # the stacker's notes, then each member's answer
    scores: Floats  # [member, output]
    stacked: Floats  # [output]
    system: Floats


class Blend:
    """Stacks the members' log probabilities or numbers. With one member, that calibrates it.

    Unless it `fits`, the weights keep their defaults.
    """

    def __init__(
        self,
        task: int,
        class_count: int,
        prompt: Sequence[float],
        late: Sequence[float],
        fits: bool = True,
    ) -> None:
        members = len(prompt)
        self.note_count = SLOPES + 2 * members
        self.stacker = new_stacker(prompt, late, class_count)
        self.errors, self.scored = np.zeros(members), np.zeros(members, np.int64)
        # Several members temper one another's confident mistakes.
        self._doubt = np.zeros(DOUBT_FIELDS * (fits and members == 1 and task != REGRESSION))
        own = self.stacker, self._doubt, self.errors, self.scored
        scratch = np.zeros(self.note_count), np.zeros((members, MAX_CLASSES)), np.zeros(MAX_CLASSES)
        self._pinned = pinned(BlendArrays(task, fits, *own, *scratch, new_system()))

    @property
    def weights(self) -> Floats:
        weights: Floats = self.stacker["weights"][0, : len(self.errors)]
        return weights

    def process(
        self,
        members: Sequence[Answers | None],
        targets: Floats,
        ranking: Integers,
        notes: Notes,
        lifts: Floats = NO_LIFTS,
    ) -> Answers:
        """Blend each row, then learn from its label. A member that rests is None.

        `lifts`, [row, output], receives how far each served score lies above the baseline's.
        """
        rows = len(targets)
        answers, shares = (
            np.empty((len(members), rows)),
            np.empty((len(members), rows, len(ranking))),
        )
        for index, member in enumerate(members):
            answers[index] = member.predictions if member else np.nan
            if member:
                shares[index] = member.probabilities
        predictions, speakers = np.empty(rows), np.empty(rows, np.int64)
        probabilities = np.zeros((rows, len(ranking)))
        has_terms = any(member and member.terms for member in members)
        trust = np.zeros((rows * has_terms, len(members)))
        outputs = predictions, probabilities, speakers, trust, lifts
        _blend_rows(self._pinned, ranking, answers, shares, targets, notes, *outputs)
        spoken = [(member.reasons, member.reasons_of) if member else None for member in members]
        reasons = partial(_reasons, spoken, speakers, predictions)
        terms = partial(_weighted_terms, members, trust) if has_terms else None
        return Answers(predictions, probabilities, reasons, terms)

    def state(self) -> State:
        own: State = {"blend.errors": self.errors, "blend.scored": self.scored}
        if len(self._doubt):
            own["blend.doubt"] = self._doubt
        return stacker_state(self.stacker) | own

    def restore(self, state: State, weights: Sequence[float]) -> None:
        """A model that was saved without a blend starts from `weights`."""
        restore_stacker(self.stacker, state, weights)
        for key, array in (("blend.errors", self.errors), ("blend.scored", self.scored)):
            array[:] = restored(state.get(key, array), array)
        if len(self._doubt) and "blend.doubt" in state:
            self._doubt[:] = restored(state["blend.doubt"], self._doubt)
            if not is_possible(self._doubt):
                raise ValueError("the share of doubt is impossible")
        if (self.scored < 0).any():
            raise ValueError("a member's count of labels is impossible")


def _weighted_terms(
    members: Sequence[Answers | None], trust: Floats, wanted: NDArray[np.bool_]
) -> list[Terms]:
    return [
        terms._replace(weights=terms.weights * own[terms.rows, None])
        for member, own in zip(members, trust.T, strict=True)
        for terms in (member.terms(wanted) if member and member.terms else ())
        if not terms.is_default
    ]


def _reasons(members: list[Any], speakers: Integers, predictions: Floats) -> list[str | None]:
    spoken = speakers.tolist()
    texts: dict[int, Any] = {}
    for speaker in set(spoken) - {-1}:
        reasons, reasons_of = members[speaker]
        if reasons_of:
            rows = np.flatnonzero(speakers == speaker)
            texts[speaker] = dict(zip(rows.tolist(), reasons_of(rows), strict=True))
        else:
            texts[speaker] = reasons()
    if -1 in spoken:
        texts[-1] = [None if isnan(each) else "default" for each in predictions.tolist()]
    return [texts[speaker][row] for row, speaker in enumerate(spoken)]


@kernel
def _blend_rows(
    blend: BlendArrays,
    ranking: Integers,
    answers: Floats,
    shares: Floats,
    targets: Floats,
    notes: Notes,
    predictions: Floats,
    probabilities: Floats,
    speakers: Integers,
    trust: Floats,
    lifts: Floats,
) -> None:
    """`speakers` receives the member whose reason stands for each row, or -1.

    `trust`, if it has rows, receives each member's weight in each.
    """
    stacker, jotted, regression = blend.stacker[0], blend.jotted, blend.task == REGRESSION
    given = jotted[SLOPES + len(answers) :]
    for row in range(len(targets)):
        predictions[row], speakers[row] = np.nan, -1
        for member in range(len(answers)):
            given[member] = answers[member, row]
        if is_late_label(notes, row) or np.isnan(given[0]):
            note_no_answer(stacker, jotted)
        else:
            stacked = blend.stacked[: 1 if regression else stacker["classes"]]
            _read_scores(blend, given, shares, row, len(stacked))
            take_notes(stacker, blend.scores, len(stacked), stacked, jotted)
            stack(stacker, blend.scores, stacked)
            if len(blend.doubt) and blend.doubt[SHARE]:
                mix_in_shares(blend.doubt, stacker, stacked)
            if len(trust):
                _note_trust(stacker["weights"], given, trust[row])
            for output in range(len(stacked) if len(lifts) else 0):
                lifts[row, output] = stacked[output] - stacker["scores"][output]
            if regression:
                predictions[row] = within_range(stacker, stacked[0])
            else:
                predictions[row] = softmax(stacked, probabilities[row])
            if blend.task == ORDINAL:
                predictions[row] = median_class(probabilities[row], ranking)
            speakers[row] = _speaker(blend, given, stacked, predictions[row])
        exchange_notes(notes, row, 0, jotted)
        if not np.isnan(targets[row]):
            weight = 1.0 * blend.fits
            if len(blend.doubt):
                weight = learn_doubt(blend.doubt, stacker, jotted, targets[row])
                # A lone member's default weight is a mere guess. Where a class is rare, labels say
                # so little that it would take far too many of them to correct it.
                rarity = 0.5 / max(1e-3, min(0.5, stacker["impurity"]))
                weight *= 1 + lateness(stacker) * (rarity - 1)
            learn_label(stacker, jotted, targets[row], regression, blend.system, weight)
            _score_members(blend, given, targets[row])


@inline_subkernel
def _read_scores(blend: BlendArrays, given: Floats, shares: Floats, row: int, outputs: int) -> None:
    """A member without an answer repeats the others', so they take over its weight."""
    scores, weights = blend.scores, blend.stacker[0]["weights"]
    for output in range(outputs):
        mean = total = 0.0
        for member in range(len(given)):
            if np.isnan(given[member]):
                continue
            if blend.task == REGRESSION:
                scores[member, 0] = given[member]
            else:
                odds = (shares[member, row, output] + FLOOR) / (shares[member, row, 0] + FLOOR)
                scores[member, output] = np.log(odds) if output else 0.0
            total += weights[member] + 1e-9
            mean += (weights[member] + 1e-9) / total * (scores[member, output] - mean)
        for member in range(len(given)):
            if np.isnan(given[member]):
                scores[member, output] = mean


@inline_subkernel
def _note_trust(weights: Floats, given: Floats, trust: Floats) -> None:
    """Each weight, with its part of those that `_read_scores` hands over."""
    total = answering = 0.0
    for member in range(len(given)):
        trust[member] = 0.0 if np.isnan(given[member]) else weights[member] + 1e-9
        total, answering = total + weights[member], answering + trust[member]
    for member in range(len(given)):
        trust[member] *= total / answering


@inline_subkernel
def _speaker(blend: BlendArrays, given: Floats, stacked: Floats, answer: float) -> int:
    """Of the members that gave this class, the one that put it furthest ahead; or the heaviest."""
    speaker, strongest = -1, -np.inf
    for member in range(len(given)):
        support = blend.stacker[0]["weights"][member]
        if blend.task != REGRESSION:
            rival = runner_up(stacked, int(answer))
            support *= blend.scores[member, int(answer)] - blend.scores[member, rival]
        agrees = (
            not np.isnan(given[member]) if blend.task == REGRESSION else given[member] == answer
        )
        if agrees and support > strongest:
            speaker, strongest = member, support
    return speaker


@inline_subkernel
def _score_members(blend: BlendArrays, given: Floats, target: float) -> None:
    for member in range(len(given)):
        if not np.isnan(given[member]):
            blend.scored[member] += 1
            error = (
                abs(given[member] - target) if blend.task == REGRESSION else given[member] != target
            )
            blend.errors[member] += (error - blend.errors[member]) / min(
                blend.scored[member], MEMORY
            )
