"""The protocols that keep a stream's order."""

from abc import abstractmethod
from itertools import groupby
from operator import attrgetter
from typing import Any

from pydantic import Field

from driftline.config.base import Settings
from driftline.errors import InputError
from driftline.evaluation.running import Trial
from driftline.evaluation.scorekeeper import Scorekeeper
from driftline.evaluation.summary import defined, spread
from driftline.model.metrics.values import MetricValues
from driftline.model.supervised import SupervisedModel
from driftline.sources.source import MAX_ROW


class Protocol(Settings):
    """A way to train and test a model on a source."""

    @property
    def late_labels(self) -> bool:
        return False

    @abstractmethod
    def run(self, trial: Trial) -> MetricValues:
        """The scores of all tested rows together."""

    @abstractmethod
    def describe(self, trial: Trial) -> dict[str, Any]:
        """The protocol's part of the summary."""


class Prequential(Protocol):
    """Test-then-train: every row is predicted, and then learned."""

    curve_rows: int | None = Field(default=None, ge=1)  # None: no curve

    def run(self, trial: Trial) -> MetricValues:
        quality = trial.model.quality
        every = trial.pieces([self.curve_rows or MAX_ROW])
        for _, stretch in groupby(every, attrgetter("stretch")):
            first_row, before = trial.rows, quality.tally()
            for piece in stretch:
                trial.answer(piece, learn=True)
            if self.curve_rows:
                trial.add_point(first_row, quality.since(before))
        overall: MetricValues = quality.overall()
        return overall

    def describe(self, trial: Trial) -> dict[str, Any]:
        if not isinstance(model := trial.model, SupervisedModel):
            return {"protocol": "test-then-train"}
        calibration = {
            "log_loss": model.calibration.log_loss,
            "calibration_error": model.calibration.error,
        }
        return {
            "protocol": "test-then-train",
            "drift_episodes": model.drift.episodes,
            **defined(calibration),
        }


class Holdout(Protocol):
    """Learn a block of rows, test on the next without learning it, and so on."""

    train_rows: int = Field(ge=1)
    test_rows: int = Field(ge=1)

    def run(self, trial: Trial) -> MetricValues:
        keeper = Scorekeeper(trial.labelled_model.schema)
        every = trial.pieces([self.train_rows, self.test_rows])
        for number, stretch in groupby(every, attrgetter("stretch")):
            first_row, before, testing = trial.rows, keeper.quality.tally(), number % 2 == 1
            for piece in stretch:
                predictions = trial.answer(piece, learn=not testing)
                if testing:
                    keeper.record(piece.batch, predictions)
            if testing:
                trial.add_point(first_row, keeper.quality.since(before))
        if not trial.points:
            raise InputError(
                f"{trial.source.name} ends after {trial.rows:,} rows, before the first test block. "
                "Give --holdout fewer rows to train on."
            )
        return keeper.quality.overall()

    def describe(self, trial: Trial) -> dict[str, Any]:
        blocks = {"blocks": len(trial.points), "spread": spread(trial.points)}
        blocks["drift_episodes"] = trial.labelled_model.drift.episodes
        return {"protocol": "holdout", **self.model_dump(), **blocks}
