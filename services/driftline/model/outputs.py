"""What a prediction holds beside the learner's answer: a decision, or an interval."""

import numpy as np

from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import NO_NOTES, Answers, Notes
from driftline.model import intervals
from driftline.model.base import ServedAnswers
from driftline.model.decider import Decider
from driftline.model.metrics.calibration import probabilities_of
from driftline.records.schema import SupervisedSchema

# The figures of a decision: its class's probability, and the index of the action.
ACTION, _DECISION_FIGURES = 1, 2


class OutputStage:
    """Runs the decider or the intervals, whichever the schema asks for.

    Both give figures as [figure, row]. Those wait with an event, and its late label's row has them.
    """

    def __init__(self, schema: SupervisedSchema) -> None:
        decision, level = schema.decision, schema.target.interval
        self.decider = Decider(decision) if decision else None
        self._action_count = len(decision.actions) if decision else 0
        self.intervals = intervals.Intervals(schema.expanded(), level) if level else None
        self.figure_count = _DECISION_FIGURES if decision else intervals.FIGURES if level else 0

    def decide(
        self,
        values: Floats,
        answers: Answers,
        index: int,
        classes_known: Integers,
        late: ServedAnswers | None,
        count: bool,
    ) -> Floats | None:
        """`index` is the decision's class, or -1. No action is taken until that has been met."""
        if not self.decider:
            return None
        probabilities = probabilities_of(index, answers.probabilities)
        eligible = (classes_known > index) & (index >= 0) & ~np.isnan(answers.predictions)
        if late:
            eligible &= late.is_event
        actions = self.decider.decide(probabilities, eligible, values, count)
        figures = np.array([probabilities, actions])
        return late.recall_figures(figures) if late else figures

    def acted(self, decided: Floats | None) -> Integers:
        """The rows for which `decide` took an action."""
        return np.flatnonzero([] if decided is None else decided[ACTION] < self._action_count)

    def bound(
        self, values: Floats, served: Floats, lessons: Floats, late: ServedAnswers | None
    ) -> Floats | None:
        """`served` has each event's prediction, also in the row of its late label."""
        if not self.intervals:
            return None
        rows = len(served)
        figures = (
            late.figures if late else Notes(np.empty((intervals.FIGURES, rows)), *NO_NOTES[1:])
        )
        is_event = late.is_event if late else np.ones(rows, bool)
        self.intervals.process(values, served, lessons, is_event, figures)
        return late.recall_figures(figures.table) if late else figures.table

    def state(self) -> State:
        stage = self.decider or self.intervals
        return stage.state() if stage else {}

    def restore(self, state: State) -> None:
        if stage := self.decider or self.intervals:
            stage.restore(state)
