"""Answering and learning a row at a time, without the fixed cost of a batch."""

from math import isnan

import numpy as np

from driftline.kernels.types import Floats, Integers
from driftline.learners.contract import NO_NOTES, Answers, ProcessRow
from driftline.model.supervised import SupervisedModel
from driftline.records.batch import Batch

_MAX_UNSCORED = 512


class RowRunner:
    """Gives each row straight to the learner, and scores the answers later, many at a time.

    The model ends up as if it had processed the rows itself. It must have no outputs, and nothing
    else may use it before `finish`.
    """

    def __init__(self, model: SupervisedModel) -> None:
        self.classes, self._model = model.classes, model
        self._indexes = model.class_indexes
        self._learner, self._ranking = model.learner, model.ranking
        # Not `isinstance`, which takes longer for a Protocol than several rows do.
        self._process: ProcessRow = getattr(self._learner, "process_row", self._as_batch)
        self._room = min(_MAX_UNSCORED, model.labels_until_upkeep - 1)
        self._regression = model.schema.target.task == "regression"
        self._lesson = np.empty(1)
        self._unscored: list[tuple[Batch, tuple[float, list[float]]]] = []

    def predict(self, row: Batch) -> tuple[float, list[float]]:
        """A class index or a number, NaN for no answer, and each class's probability."""
        return self._process(row.values, row.targets, self._ranking, row.names)

    def learn(self, row: Batch) -> bool:
        """False, with nothing done, if the model itself must process this row."""
        label = row.targets.item()
        lesson = label if self._regression else self._indexes.get(label, np.nan)
        if isnan(lesson) or len(self._unscored) >= self._room:
            return False
        self._lesson[0] = lesson
        answer = self._process(row.values, self._lesson, self._ranking, row.names)
        self._unscored.append((row, answer))
        return True

    def finish(self) -> None:
        """Bring the model's counts, measures and drift detector up to date."""
        if not self._unscored:
            return
        rows, answers = zip(*self._unscored, strict=True)
        predictions, probabilities = map(np.array, zip(*answers, strict=True))
        batch = Batch(
            np.concatenate([row.values for row in rows], axis=1),
            np.concatenate([row.targets for row in rows]),
            {code: name for row in rows for code, name in row.names.items()},
        )
        self._model.record(batch, Answers(predictions, probabilities, list))

    def _as_batch(
        self, values: Floats, targets: Floats, ranking: Integers, names: dict[float, str]
    ) -> tuple[float, list[float]]:
        answers = self._learner.process(values, targets, ranking, names, NO_NOTES)
        return answers.predictions.item(), answers.probabilities.tolist()[0]
