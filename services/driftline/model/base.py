"""What a Pipeline asks of a model, whether or not that has a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.types import Floats, State
from driftline.learners.contract import Notes
from driftline.learners.registry import LearnerOptions
from driftline.model.metrics.values import ModelStatus
from driftline.records.batch import Batch
from driftline.records.predictions import Predictions
from driftline.records.schema import Schema
from driftline.records.snapshot import Description, Snapshot

# Hears, when classes leave a model, each old class's new index or NaN.
OnRenumbering = Callable[[Floats], None]


class Saved(NamedTuple):
    """A saved model, unpacked."""

    options: LearnerOptions  # those to go on with
    settings: dict[str, Any]
    parts: dict[str, State]


class ServedAnswers(Protocol):
    """The label join's memory of how events were answered, by which late labels are scored.

    `served`, `confidences` and `recall_figures` take this batch's figures, and put the recalled
    ones in the rows of late labels.
    """

    @property
    def unlearned_rows(self) -> NDArray[np.intp]:
        """The labels that are only scored, since their events were answered while frozen."""

    @property
    def notes(self) -> Notes: ...

    @property
    def is_event(self) -> NDArray[np.bool_]: ...

    @property
    def figures(self) -> Notes:
        """Like the notes, for the figures of a decision or an interval."""

    def keep_notes(self) -> None: ...

    def recall_figures(self, figures: Floats) -> Floats: ...

    def served(self, answers: Floats) -> Floats: ...

    def confidences(self, confidences: Floats) -> Floats: ...

    def head(self, rows: int) -> Self:
        """The first rows."""

    def tail(self, rows: int, renumbered: Floats | None) -> Self:
        """The rest, once the head is answered. `renumbered` is given if classes have left since."""


class OnlineModel(ABC):
    """A learner, with the measures of its answers. It knows nothing of ids, times or waiting."""

    schema: Schema
    options: LearnerOptions
    quality: Any  # a MetricTracker or a HitRate: each reads its own tallies
    # How many figures the label join keeps for the learner with each waiting event.
    note_count = 0
    figure_count = 0  # the same, for a decision or an interval

    @property
    @abstractmethod
    def examples_learned(self) -> int: ...

    @property
    @abstractmethod
    def rule_count(self) -> int: ...

    @property
    @abstractmethod
    def classes(self) -> list[str]:
        """In order of first appearance. Empty unless the target has classes."""

    @abstractmethod
    def predict(self, batch: Batch) -> Predictions:
        """Answer rows that have no labels, and change nothing."""

    @abstractmethod
    def process(
        self,
        batch: Batch,
        learn: bool,
        late: ServedAnswers | None,
        on_renumbering: OnRenumbering | None = None,
    ) -> Predictions:
        """Answer and score each row and then, with `learn`, learn it."""

    @abstractmethod
    def status(self) -> ModelStatus: ...

    @abstractmethod
    def describe(self) -> Description:
        """The learner's part of a snapshot."""

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], dict[str, State]]:
        """Its own settings and parts, for `from_saved`."""

    @classmethod
    @abstractmethod
    def from_saved(cls, schema: Schema, saved: Saved) -> Self:
        """Rebuild a model. Damaged data raises ValueError, TypeError or LookupError."""

    def snapshot(self, name: str = "model", shard: int = 0) -> Snapshot:
        """What is learned so far. A rule set is complete enough for `driftline score`."""
        target = self.schema.target
        return Snapshot(
            model=name,
            shard=shard,
            examples_learned=self.examples_learned,
            learner=self.options.kind,
            features=self.schema.features,
            target=target and target.model_copy(update={"interval": None}),
            classes=self.classes,
            **self.describe(),
        )
