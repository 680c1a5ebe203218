"""Turns a model's outcomes into drift events."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from driftline.kernels.types import Floats, State
from driftline.learners.contract import Outlines
from driftline.model.drift.cusum import BLOCK, SAMPLE_EVERY, SAMPLES, LossTest
from driftline.model.drift.entities import EntityWatch
from driftline.model.drift.episode import (
    Causes,
    Degradation,
    Ending,
    Episode,
    ending,
    fall_at_alarm,
    fall_since,
    recent_loss,
    worst_loss,
)
from driftline.model.drift.rare import RareClassWatch
from driftline.model.drift.rhythm import FIRST_HOUR, hours_of
from driftline.model.drift.rule_history import LazyRules, RuleHistory, rules_lacking
from driftline.model.drift.segments import Segment
from driftline.model.drift.shifts import feature_shifts
from driftline.records.batch import Batch, RowContext, columns_at
from driftline.records.drift import DriftEvent, EntityFall, EventKind, LazyEvent, RareClassFall
from driftline.records.names import NameStore
from driftline.records.schema import SupervisedSchema, columns_of


class _Alarm(NamedTuple):
    """An alarm about a part of the stream."""

    row: int  # the one after it
    began: int
    cause: Degradation | EntityFall  # the former of the rare classes


class _Saved(msgspec.Struct):
    episodes: int
    fall: Degradation | None
    rules_before: Outlines
    inspections: list[tuple[int, Outlines]]
    names: list[str]
    causes: Causes = msgspec.field(default_factory=lambda: Causes(overall=True))
    entities: list[str] = []
    last_hour: float = FIRST_HOUR


class DriftDetector:
    """Reports a fall in quality at once, and its end at an inspection of the rules.

    It watches all labels, the rare classes, and each entity. Their falls share one episode.
    """

    def __init__(self, schema: SupervisedSchema) -> None:
        self.episodes = 0
        self._schema, self._regression = schema.expanded(), schema.target.task == "regression"
        columns = self._schema.feature_names
        self._nominal = [self._schema.features[name] == "nominal" for name in columns]
        stamps = sorted(name for name, kind in schema.features.items() if kind == "timestamp")
        self._clock_features = [part for name in stamps for part in columns_of(name, "timestamp")]
        self._clock_columns = [columns.index(name) for name in self._clock_features[:2]]
        self._last_hour = np.array([FIRST_HOUR])
        self._overall = LossTest(len(columns), regression=self._regression)
        self._rare = None if self._regression else RareClassWatch()
        self._entities: dict[str, EntityWatch] = {}
        self._history = RuleHistory([])
        self._episode: Episode | None = None
        self._kept = NameStore()

    @property
    def labels(self) -> int:
        return self._overall.labels

    @property
    def active(self) -> bool:
        """Whether quality has fallen, and has neither recovered nor settled."""
        return self._episode is not None

    def follow(
        self,
        segments: Iterable[Segment],
        served: Floats,
        confidences: Floats | None,
        context: RowContext | None,
    ) -> list[LazyEvent]:
        """Watch a batch, given the prediction that each label judges, and its probability."""
        events, start = [], 0
        for rows, _, rules in segments:
            part = slice(start, start := start + len(rows))
            own = None if confidences is None else confidences[part]
            events += self.record(rows, served[part], own, context and context[part])
            if rules:
                events += self._inspect(rules, context)
        return events

    def record(
        self,
        rows: Batch,
        served: Floats,
        confidences: Floats | None = None,
        context: RowContext | None = None,
    ) -> list[LazyEvent]:
        """Watch one part. Arrays are as for `MetricTracker.record`, and must be contiguous."""
        self._kept.names.update(rows.names)
        values, labels, test = rows.values, rows.targets, self._overall
        hours = context.hours if context else None
        if hours is None and (clock := self._clock_columns):
            hours = hours_of(values[clock[0]], values[clock[1]], labels, self._last_hour)
        alarms = self._entity_alarms(labels, served, context) if context else []
        if self._rare and confidences is not None:
            falls = self._rare.falls(labels, served, confidences, hours, self.labels)
            alarms += map(_Alarm._make, falls)
        losses, terms = test.losses_of(labels, served)
        usual, events, start = test.usual(terms, hours), [], 0
        # The overall test stops at each other alarm, so that its event knows nothing later.
        for alarm in [*sorted(alarms, key=lambda alarm: alarm.row), None]:
            stop = alarm.row if alarm else len(labels)
            while start := test.watch(values, losses, terms, usual, start, stop):
                events.append(self._fell(None, context))
            if alarm:
                events.append(self._fell(alarm, context))
            start = stop
        self._kept.prune(self._codes_held, 8 * SAMPLES)
        return events

    def renumber(self, indexes: Floats) -> None:
        if self._rare:
            self._rare.renumber(indexes)

    def _entity_alarms(self, labels: Floats, served: Floats, context: RowContext) -> list[_Alarm]:
        positions, alarms = self.labels + np.cumsum(labels == labels, dtype=float), []
        for feature in context.entities:
            if feature not in self._entities:
                self._entities[feature] = EntityWatch(feature, self._regression)
            falls = self._entities[feature].falls(context, labels, served, positions)
            alarms += list(map(_Alarm._make, falls))
        return alarms

    def _fell(self, alarm: _Alarm | None, context: RowContext | None) -> LazyEvent:
        """Open an episode or deepen it, on an alarm about a part or else on the overall one."""
        test, samples = self._overall, self._overall.sampled()
        fall = fall_since(test, alarm.began // BLOCK) if alarm else fall_at_alarm(test)
        since_onset = max(1, (self.labels - fall.onset * BLOCK) // SAMPLE_EVERY)
        before, after = np.split(samples, [-min(since_onset, 3 * len(samples) // 4)])
        if not self._episode:
            self.episodes += 1
            rules = self._history.before(fall.onset * BLOCK)
            self._episode = Episode(fall, before, rules, Causes())
        causes = self._episode.causes
        losses = fall.loss, fall.worst_loss, fall.worst_loss
        event = self._event("fell", fall, losses, before, after, context)
        if not alarm:
            test.restart()
            if not causes.overall:  # the test's own reference is the better one
                self._episode.fall = msgspec.structs.replace(fall, onset=self._episode.fall.onset)
            causes.overall = True
            return event
        if isinstance(cause := alarm.cause, EntityFall):
            causes.entities[cause.feature] = self.labels
            return lambda: event().model_copy(update={"entities": cause})
        causes.rare = causes.rare or cause
        rare = RareClassFall(before=1 - cause.loss, now=1 - cause.worst_loss)
        return lambda: event().model_copy(update={"rare_auc": rare})

    def _inspect(self, rules: LazyRules, context: RowContext | None) -> list[LazyEvent]:
        self._history.add(self.labels, rules)
        if not (episode := self._episode):
            return []
        test, causes, rare = self._overall, episode.causes, None
        end: Ending | None = Ending("recovered", self.labels // BLOCK, recent_loss(test))
        if causes.overall:
            end = ending(episode.fall, test)
        kinds = [self._entities[f].ending(self.labels - at) for f, at in causes.entities.items()]
        if causes.rare and self._rare:
            rare_end = self._rare.ending(causes.rare, self.labels)
            kinds.append(rare_end.kind if rare_end else None)
            rare = rare_end and RareClassFall(before=1 - causes.rare.loss, now=1 - rare_end.loss)
        if not end or None in kinds:
            return []
        self._episode = None
        for feature in causes.entities:
            self._entities[feature].close()
        kind: EventKind = "settled" if "settled" in kinds else end.kind
        losses = episode.fall.loss, worst_loss(episode.fall, test), end.loss
        event = self._event(kind, episode.fall, losses, episode.samples, test.sampled(), context)
        ended = (self.labels // BLOCK if kinds else end.block) * BLOCK

        def closing() -> DriftEvent:
            old, new = episode.rules(), rules()
            changes = {"rules_gone": rules_lacking(old, new), "rules_new": rules_lacking(new, old)}
            return event().model_copy(update={"ended": ended, "rare_auc": rare, **changes})

        return [closing]

    def _event(
        self,
        kind: EventKind,
        fall: Degradation,
        losses: tuple[float, ...],
        old: Floats,
        new: Floats,
        context: RowContext | None,
    ) -> LazyEvent:
        before, worst, now = losses if self._regression else (1 - loss for loss in losses)
        skipped = {*self._clock_features, *(context.clock_features if context else ())}
        shifts = partial(feature_shifts, self._schema, old, new, self._kept.names, skipped)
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

    def _codes_held(self) -> Floats:
        held = [self._overall.sampled(), *([self._episode.samples] if self._episode else [])]
        return np.vstack(held)[:, self._nominal]

    def _parts(self) -> dict[str, EntityWatch | RareClassWatch]:
        entities = {f"entity{at}.": watch for at, watch in enumerate(self._entities.values())}
        return {**entities, **({"rare.": self._rare} if self._rare else {})}

    def state(self) -> State:
        episode = self._episode
        saved = _Saved(
            self.episodes,
            episode.fall if episode else None,
            episode.rules() if episode else [],
            self._history.saved(),
            self._kept.saved(self._codes_held),
            episode.causes if episode else Causes(),
            list(self._entities),
            float(self._last_hour[0]),
        )
        parts = self._parts().items()
        return {
            **self._overall.state(),
            **{name + key: array for name, part in parts for key, array in part.state().items()},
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
        saved = msgspec.msgpack.decode(state["rest"].tobytes(), type=_Saved)
        self._overall.restore(state)
        self._entities = {name: EntityWatch(name, self._regression) for name in saved.entities}
        for name, part in self._parts().items():
            part.restore({key.removeprefix(name): state[key] for key in state if name in key})
        if not saved.causes.entities.keys() <= self._entities.keys():
            raise ValueError("a drift episode is about an unknown entity")
        self.episodes, self._history = saved.episodes, RuleHistory(saved.inspections)
        self._last_hour[0] = saved.last_hour
        if saved.fall:
            samples = state["samples_before"].reshape(-1, len(self._nominal))
            self._episode = Episode(saved.fall, samples, saved.rules_before.copy, saved.causes)
        self._kept.restore(saved.names)
