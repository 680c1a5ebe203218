"""Scores the published predictions against the source's labels, overall and as a rolling curve."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline.demo.survey import SourceProfile
from driftline.demo.watcher import SeenPrediction
from driftline.kernels.types import Floats
from driftline.model.metrics.hit_rate import RECENT_EVENTS
from driftline.model.metrics.tracker import MetricTracker
from driftline.model.metrics.values import MetricValues
from driftline.monitoring.metrics import Metrics
from driftline.records.schema import SupervisedSchema

_POINTS = 512
_STEPS_IN_WINDOW = 8
_MIN_STEP_ROWS = 10


class RollingScore(NamedTuple):
    """The model's score and two baselines', over the window that ends at `row`."""

    row: int
    model: float
    baseline: float
    other_baseline: float


class Scoreboard:
    """The demo's scores and their rolling curve. `names` are those of a point's three scores."""

    def __init__(self, survey: SourceProfile, schema: SupervisedSchema) -> None:
        classes = survey.classes
        assert classes
        self.regression = schema.task == "regression"
        self.names = (
            ("MAE", "same-as-last", "mean")
            if self.regression
            else ("accuracy", "same-as-last", "majority")
        )
        self.quality = MetricTracker(schema, classes)
        self.curve: list[RollingScore] = []
        self._labels = survey.labels
        self._indexes: dict[object, int] = {name: index for index, name in enumerate(classes.names)}
        self._step = max(_MIN_STEP_ROWS, survey.rows // _POINTS)
        self.window = self._step * _STEPS_IN_WINDOW
        self._totals: deque[Floats] = deque([np.zeros(4)], maxlen=_STEPS_IN_WINDOW + 1)

    def record(self, answers: Sequence[SeenPrediction]) -> None:
        values = [answer.prediction for answer in answers]
        numbers = values if self.regression else list(map(self._indexes.get, values))
        places = np.array([answer.offset for answer in answers])
        predictions = np.array(numbers, np.float64)
        steps = np.flatnonzero(np.diff(places // self._step)) + 1
        for piece, said in zip(np.split(places, steps), np.split(predictions, steps), strict=True):
            self.quality.record(self._labels[piece], said)
            done = int(piece[-1]) + 1
            if done % self._step == 0 or done == len(self._labels):
                self._plot(done)

    def overall(self) -> MetricValues:
        return self.quality.overall()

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
            self.curve.append(RollingScore(row, *(max(0, total / labels) for total in sums)))


class HitBoard:
    """The scores of recommendations, from the service's metrics: only it knows what it held out."""

    names = ("hit rate", "as many popular", "most popular")
    regression, setback, window = False, None, RECENT_EVENTS

    def __init__(self, metrics: Metrics) -> None:
        self.curve: list[RollingScore] = []
        self._metrics, self._scores = metrics, MetricValues()

    def record(self, answers: Sequence[SeenPrediction]) -> None:
        status = self._metrics.shards.get(0)
        if status and status.model.scores.labels and status.model.scores != self._scores:
            self._scores = scores = status.model.scores
            rates = scores.hit_rate, scores.popular_hit_rate, scores.full_popular_hit_rate
            self.curve.append(
                RollingScore(status.model.examples_learned, *(rate or 0 for rate in rates))
            )

    def overall(self) -> MetricValues:
        """The measures over the last `window` events."""
        return self._scores


Board = Scoreboard | HitBoard
