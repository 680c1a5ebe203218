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
from driftline.model.metrics.calibration import Calibration
from driftline.model.metrics.values import MetricValues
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
        quality = trial.quality
        every = trial.pieces([self.curve_rows or MAX_ROW])
        for _, stretch in groupby(every, attrgetter("stretch")):
            first_row, before = trial.rows, quality.tally()
            for piece in stretch:
                trial.answer(piece, learn=True)
            if self.curve_rows:
                trial.add_point(first_row, quality.since(before))
        return quality.overall()

    def describe(self, trial: Trial) -> dict[str, Any]:
        if not (models := trial.labelled_shards):
            return {"protocol": "test-then-train"}
        pooled = Calibration.pooled([model.quality.calibration for model in models])
        return {
            "protocol": "test-then-train",
            "drift_episodes": sum(model.drift.episodes for model in models),
            **defined({"calibration_error": pooled.error}),
        }


class Holdout(Protocol):
    """Learn a block of rows, test on the next without learning it, and so on."""

    train_rows: int = Field(ge=1)
    test_rows: int = Field(ge=1)

    def run(self, trial: Trial) -> MetricValues:
        schema = trial.labelled_model.schema
        trial.keepers = keepers = [Scorekeeper(schema) for _ in trial.shards]
        quality = trial.quality
        every = trial.pieces([self.train_rows, self.test_rows])
        for number, stretch in groupby(every, attrgetter("stretch")):
            first_row, before, testing = trial.rows, quality.tally(), number % 2 == 1
            for piece in stretch:
                for shard, rows, predictions in trial.answer(piece, learn=not testing):
                    if testing:
                        keepers[shard].record(piece.batch[rows], predictions)
            if testing:
                trial.add_point(first_row, quality.since(before))
        if not trial.points:
            raise InputError(
                f"{trial.source.name} ends after {trial.rows:,} rows, before the first test block. "
                "Give --holdout fewer rows to train on."
            )
        return quality.overall()

    def describe(self, trial: Trial) -> dict[str, Any]:
        blocks = {"blocks": len(trial.points), "spread": spread(trial.points)}
        blocks["drift_episodes"] = sum(model.drift.episodes for model in trial.labelled_shards)
        return {"protocol": "holdout", **self.model_dump(), **blocks}
