"""The demo without a source: card payments, late chargebacks, and an attack that is new."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline.consumer.config import ServiceConfig
from driftline.demo.run import Demo
from driftline.demo.watcher import Recorder, SeenPrediction, rule_shape
from driftline.kernels.types import Integers
from driftline.learners.registry import LearnerOptions
from driftline.monitoring.metrics import Metrics
from driftline.producer.late_labels import LabelPlan
from driftline.sources.generators.payments import ATTACKS, Payments
from driftline.sources.open import open_source, settings_from_spec

# Three times the generator's usual fraud, so that a few days hold enough of each attack to measure.
SOURCE = "payments:fraud=0.03"
STREAM = settings_from_spec(Payments, SOURCE)
REVIEWED = 0.04
WINDOW_DAYS = 4

_CHARGEBACKS = LabelPlan("chargebacks", delay=STREAM.per_day, only="1")
_MODEL = {
    "name": "demo",
    "input": {"topic": "payments", "id": "id", "time": "time"},
    "labels": {"topic": _CHARGEBACKS.topic, "value": 1, "default": 0, "wait": "2d"},
    "features": {
        "card_id": "entity",
        "merchant_id": "entity",
        "category": "nominal",
        "channel": "nominal",
        "amount": "numeric",
    },
    "target": {"name": "is_fraud"},
    "decision": {"class": 1, "actions": {"review": {"top": REVIEWED}}, "otherwise": "allow"},
    "metrics": {"port": 0},
}
_POINTS_A_DAY = 4


class ReviewCount(NamedTuple):
    """What became of the payments of one kind."""

    payments: int
    reviewed: int

    @property
    def share(self) -> float:
        return self.reviewed / self.payments if self.payments else np.nan


class CatchBoard:
    """Sets the published decisions against the attack behind each payment.

    Only the generator knows those attacks. A kind is 0 for honest, or a place in `ATTACKS` from 1.
    """

    def __init__(self, kinds: Integers) -> None:
        self.rows = 0  # answered so far
        # By row, the share of each kind that was reviewed in the window that ends there.
        self.curve: dict[int, list[float]] = {}
        self._kinds, self._reviewed = kinds, np.zeros(len(kinds), bool)
        self._reasons: dict[int, str] = {}  # by row, of the frauds that were reviewed

    def record(self, answers: Sequence[SeenPrediction]) -> None:
        for answer in answers:
            row, self.rows = answer.offset, answer.offset + 1
            if answer.decision == "review":
                self._reviewed[row] = True
                if self._kinds[row] and answer.reason:
                    self._reasons[row] = answer.reason
            if self.rows % (STREAM.per_day // _POINTS_A_DAY) == 0:
                self.curve[self.rows] = [tally.share for tally in self.recent()]

    def recent(self) -> list[ReviewCount]:
        """By kind, over the last `WINDOW_DAYS`."""
        kinds, reviewed = (each[self._window] for each in (self._kinds, self._reviewed))
        counts = (
            np.bincount(each, minlength=len(ATTACKS) + 1) for each in (kinds, kinds[reviewed])
        )
        return list(map(ReviewCount, *(each.tolist() for each in counts)))

    def best_rule(self, kind: int) -> tuple[str, int] | None:
        """The commonest reason for reviewing this kind lately, and how often it was given.

        A rule whose thresholds have moved counts as the same, and is quoted as it was last.
        """
        rows = self._window.start + np.flatnonzero(self._kinds[self._window] == kind)
        reasons = [self._reasons[row] for row in rows.tolist() if row in self._reasons]
        if not reasons:
            return None
        [(shape, count)] = Counter(map(rule_shape, reasons)).most_common(1)
        return next(each for each in reversed(reasons) if rule_shape(each) == shape), count

    def newest_attack(self) -> tuple[int, int] | None:
        """The last kind to appear that the stream did not begin with, and its first row."""
        kinds, firsts = np.unique(self._kinds[: self.rows], return_index=True)
        latest = int(firsts.argmax()) if len(firsts) else None
        if latest is None or firsts[latest] < STREAM.attack_days * STREAM.per_day:
            return None
        return int(kinds[latest]), int(firsts[latest])

    @property
    def _window(self) -> slice:
        return slice(max(0, self.rows - WINDOW_DAYS * STREAM.per_day), self.rows)


class FraudDemo(Demo):
    """By default it ends when the new attack has gone on as long as the time before it."""

    def __init__(self, learner: LearnerOptions, rows: int | None = None) -> None:
        source = open_source(SOURCE, rows=rows or 2 * STREAM.attack_days * STREAM.per_day)
        super().__init__(
            source, ServiceConfig.model_validate(_MODEL | {"learner": learner}), _CHARGEBACKS
        )
        self.catches = CatchBoard(STREAM.attacks(self.survey.rows))

    def _recorder(self, metrics: Metrics) -> Recorder:
        return self.catches.record
