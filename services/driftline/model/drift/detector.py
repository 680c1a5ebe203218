"""Turns a model's outcomes into drift events."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np

from driftline.kernels.types import Floats, State, restored
from driftline.learners.contract import Outlines
from driftline.model.drift.cusum import BLOCK, SAMPLE_EVERY, SAMPLES, new_alarm, restart, watch_rows
from driftline.model.drift.episode import Degradation, ending, fall_at_alarm, worst_loss
from driftline.model.drift.rule_history import LazyRules, RuleHistory, rules_lacking
from driftline.model.drift.segments import Segment
from driftline.model.drift.shifts import feature_shifts
from driftline.records.batch import Batch, columns_at
from driftline.records.drift import DriftEvent, EventKind, LazyEvent
from driftline.records.names import NameStore
from driftline.records.schema import SupervisedSchema


@dataclass(frozen=True, slots=True)
class _Episode:
    fall: Degradation
    samples: Floats  # rows from before it
    rules: LazyRules  # likewise


class _Saved(msgspec.Struct):
    episodes: int
    fall: Degradation | None
    rules_before: Outlines
    inspections: list[tuple[int, Outlines]]
    names: list[str]


class DriftDetector:
    """Reports a fall in quality at once, and its end at an inspection of the rules."""

    def __init__(self, schema: SupervisedSchema) -> None:
        self.episodes = 0
        self._schema, self._regression = schema, schema.target.task == "regression"
        self._nominal = [schema.features[name] == "nominal" for name in schema.feature_names]
        self._alarm = new_alarm(len(schema.features))
        self._history = RuleHistory([])
        self._episode: _Episode | None = None
        self._kept = NameStore()

    @property
    def labels(self) -> int:
        return int(self._alarm.status["labels"][0])

    @property
    def active(self) -> bool:
        """Whether quality has fallen, and has neither recovered nor settled."""
        return self._episode is not None

    def follow(self, segments: Iterable[Segment], served: Floats) -> list[LazyEvent]:
        """Watch a batch. `served` holds, for each row, the prediction that its label judges."""
        events, start = [], 0
        for rows, _, rules in segments:
            events += self.record(rows, served[start : start + len(rows)])
            start += len(rows)
            if rules:
                events += self._inspect(rules)
        return events

    def record(self, rows: Batch, predictions: Floats) -> list[LazyEvent]:
        """Watch one part. Arrays are as for `MetricTracker.record`, and must be contiguous."""
        self._kept.names.update(rows.names)
        values, labels = rows.values, rows.targets
        events, row = [], 0
        while row := watch_rows(*self._alarm, self._regression, values, labels, predictions, row):
            events.append(self._fell())
        self._kept.prune(self._codes_held, 8 * SAMPLES)
        return events

    def _inspect(self, rules: LazyRules) -> list[LazyEvent]:
        self._history.add(self.labels, rules)
        if not (episode := self._episode) or not (end := ending(episode.fall, self._alarm)):
            return []
        self._episode = None
        losses = episode.fall.loss, worst_loss(episode.fall, self._alarm), end.loss
        event = self._event(end.kind, episode.fall, losses, episode.samples, self._samples())

        def closing() -> DriftEvent:
            old, new = episode.rules(), rules()
            changes = {"rules_gone": rules_lacking(old, new), "rules_new": rules_lacking(new, old)}
            return event().model_copy(update={"ended": end.block * BLOCK, **changes})

        return [closing]

    def _fell(self) -> LazyEvent:
        fall, samples = fall_at_alarm(self._alarm), self._samples()
        restart(self._alarm)
        since_onset = (self.labels - fall.onset * BLOCK) // SAMPLE_EVERY
        before, after = np.split(samples, [-min(since_onset, 3 * len(samples) // 4)])
        if not self._episode:
            self.episodes += 1
            self._episode = _Episode(fall, before, self._history.before(fall.onset * BLOCK))
        losses = fall.loss, fall.worst_loss, fall.worst_loss
        return self._event("fell", fall, losses, before, after)

    def _event(
        self,
        kind: EventKind,
        fall: Degradation,
        losses: tuple[float, ...],
        old: Floats,
        new: Floats,
    ) -> LazyEvent:
        before, worst, now = losses if self._regression else (1 - loss for loss in losses)
        shifts = partial(feature_shifts, self._schema, old, new, self._kept.names)
        episode, labels = self.episodes, self.labels
        return lambda: DriftEvent(
            kind=kind,
            episode=episode,
            examples_learned=labels,
            began=fall.onset * BLOCK,
            metric="mae" if self._regression else "accuracy",
            before=before,
            worst=worst,
            now=now,
            features=shifts(),
        )

    def _samples(self) -> Floats:
        """A copy of the sampled rows, oldest first."""
        taken = -(-self.labels // SAMPLE_EVERY)
        return self._alarm.samples[np.arange(max(0, taken - SAMPLES), taken) % SAMPLES]

    def _codes_held(self) -> Floats:
        held = [self._samples(), *([self._episode.samples] if self._episode else [])]
        return np.vstack(held)[:, self._nominal]

    def state(self) -> State:
        episode = self._episode
        saved = _Saved(
            self.episodes,
            episode.fall if episode else None,
            episode.rules() if episode else [],
            self._history.saved(),
            self._kept.saved(self._codes_held),
        )
        return {
            **self._alarm._asdict(),
            "status": self._alarm.status.view(np.uint8),
            "samples_before": episode.samples if episode else np.empty(0),
            "rest": np.frombuffer(msgspec.msgpack.encode(saved), np.uint8),
        }

    def state_with_columns(self, places: list[int]) -> State:
        """The state for a detector of other features, whose `places_in` these are given."""
        state = self.state()
        for key in ("samples", "samples_before"):
            state[key] = columns_at(state[key].reshape(-1, len(self._nominal)).T, places).T
        return state

    def restore(self, state: State) -> None:
        alarm, saved = self._alarm, msgspec.msgpack.decode(state["rest"].tobytes(), type=_Saved)
        for key, array in {**alarm._asdict(), "status": alarm.status.view(np.uint8)}.items():
            array[:] = restored(state[key], array)
        status = alarm.status[0]
        marks = [0, status["restart"], status["calibrated"], status["onset"], self.labels // BLOCK]
        if marks != sorted(marks) or not np.isfinite([alarm.losses, alarm.levels]).all():
            raise ValueError("the drift alarm's history makes no sense")
        self.episodes, self._history = saved.episodes, RuleHistory(saved.inspections)
        if saved.fall:
            samples = state["samples_before"].reshape(-1, len(self._nominal))
            self._episode = _Episode(saved.fall, samples, saved.rules_before.copy)
        self._kept.restore(saved.names)
