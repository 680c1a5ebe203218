"""Scores the published predictions against the source's labels, overall and as a rolling curve."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline.demo.survey import Survey
from driftline.learners.contract import Floats
from driftline.model.quality import Quality
from driftline.records.schema import Task

_POINTS = 512
_STEPS_IN_WINDOW = 8
_MIN_STEP_ROWS = 10


class Point(NamedTuple):
    """Accuracy, or for regression the mean absolute error, over the window that ends at `row`."""

    row: int
    model: float
    same_as_last: float
    usual: float  # of always answering the majority class, or the mean


class Scoreboard:
    def __init__(self, survey: Survey, task: Task) -> None:
        self.regression = task == "regression"
        self.quality = Quality(task, survey.classes)
        self.curve: list[Point] = []
        self._labels = survey.labels
        self._indexes: dict[object, int] = {
            name: index for index, name in enumerate(survey.classes.names)
        }
        self._step = max(_MIN_STEP_ROWS, survey.rows // _POINTS)
        self.window = self._step * _STEPS_IN_WINDOW
        self._totals: deque[Floats] = deque([np.zeros(4)], maxlen=_STEPS_IN_WINDOW + 1)

    def record(self, rows: Sequence[int], answers: Sequence[str | float | None]) -> None:
        """`rows` ascend, and each comes once."""
        numbers = answers if self.regression else list(map(self._indexes.get, answers))
        places, predictions = np.array(rows), np.array(numbers, np.float64)
        steps = np.flatnonzero(np.diff(places // self._step)) + 1
        for piece, said in zip(np.split(places, steps), np.split(predictions, steps), strict=True):
            self.quality.record(self._labels[piece], said)
            done = int(piece[-1]) + 1
            if done % self._step == 0 or done == len(self._labels):
                self._plot(done)

    @property
    def setback(self) -> float | None:
        """The recent best, if the model now errs over twice as much as it did then."""
        recent = [point.model for point in self.curve[-3 * _STEPS_IN_WINDOW :]]
        if len(self.curve) < 2 * _STEPS_IN_WINDOW:
            return None
        if self.regression:
            return min(recent) if recent[-1] > 2 * min(recent) else None
        best = max(recent)
        return best if 1 - recent[-1] > max(2 * (1 - best), 1.05 - best) else None

    def _plot(self, row: int) -> None:
        scores = self.quality.overall()
        if self.regression:  # The first label has no prediction to be measured against.
            count, means = scores.labels - 1, [scores.mae, scores.last_label_mae, scores.mean_mae]
        else:
            count = scores.labels
            means = [scores.accuracy, scores.last_label_accuracy, scores.majority_accuracy]
        if count <= 0:
            return
        self._totals.append(count * np.array([1, *means]))
        labels, *sums = (self._totals[-1] - self._totals[0]).tolist()
        if labels:
            self.curve.append(Point(row, *(max(0, total / labels) for total in sums)))
