"""An ordinary consumer of the model's public topics, and what it has seen."""

import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import BinaryIO

import msgspec
from confluent_kafka import TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.reading import is_end, take
from driftline.consumer.config import OwnTopic, ServiceConfig
from driftline.records.rejection import Rejection
from driftline.records.snapshot import Snapshot, parse_snapshot

_TOPICS: tuple[OwnTopic, ...] = ("predictions", "rules", "rejected")
_MESSAGES_AT_ONCE = 8192
_THROUGHPUT_SECONDS = 2.0
# Snapshots come once a second.
_SNAPSHOTS_NEW = 3
_THRESHOLD = re.compile(r"( > | <= )\S+")


class SeenPrediction(msgspec.Struct, gc=False):
    """The part of a prediction message that the demo shows."""

    offset: int
    prediction: str | float | list[str] | None
    probabilities: dict[str, float] | None
    reason: str | None
    decision: str | None = None


# Takes each event's answer once, in the order of their rows.
Recorder = Callable[[Sequence[SeenPrediction]], None]


class Watcher:
    """Follows the predictions, rules and drift topics."""

    def __init__(
        self, cluster: Cluster, config: ServiceConfig, record: Recorder, copy: BinaryIO | None
    ) -> None:
        self._record = record
        self.predicted = 0
        self.latest: SeenPrediction | None = None
        self.rejections: dict[int, str] = {}  # why, by row
        self._copy = copy
        self._roles = {config.topic(role): role for role in _TOPICS}
        self._snapshots: deque[Snapshot] = deque(maxlen=_SNAPSHOTS_NEW + 1)
        self._counts = deque([(time.monotonic(), 0)])
        self._decode = msgspec.json.Decoder(SeenPrediction).decode
        self._consumer = cluster.consumer("watcher")
        self._consumer.assign([TopicPartition(topic, 0, 0) for topic in self._roles])

    @property
    def answered(self) -> int:
        return self.predicted + len(self.rejections)

    @property
    def snapshot(self) -> Snapshot | None:
        return self._snapshots[-1] if self._snapshots else None

    @property
    def new_rules(self) -> set[str]:
        """The text of each rule of the last few seconds. A moved threshold makes none new."""
        if not self._snapshots:
            return set()
        before, now = self._snapshots[0], self._snapshots[-1]
        known = {rule_shape(rule.text) for rule in before.rules}
        return {rule.text for rule in now.rules if rule_shape(rule.text) not in known}

    @property
    def throughput(self) -> float:
        """Predictions a second, lately."""
        (start, before), (end, after) = self._counts[0], self._counts[-1]
        return (after - before) / (end - start) if after > before else 0

    def poll(self, wait: float) -> None:
        found: dict[OwnTopic, list[bytes]] = {role: [] for role in _TOPICS}
        for message in take(self._consumer, _MESSAGES_AT_ONCE, wait):
            if not is_end(message):
                found[self._roles[message.topic() or ""]].append(message.value() or b"")
        self._take_predictions(found["predictions"])
        self._snapshots.extend(map(parse_snapshot, found["rules"]))
        for rejection in map(Rejection.model_validate_json, found["rejected"]):
            self.rejections[rejection.offset] = rejection.detail
        now = time.monotonic()
        self._counts.append((now, self.predicted))
        while self._counts[1][0] < now - _THROUGHPUT_SECONDS:
            self._counts.popleft()

    def close(self) -> None:
        self._consumer.close()

    def _take_predictions(self, messages: list[bytes]) -> None:
        answers, kept = [], []
        for message in messages:
            answer = self._decode(message)
            # This broker is at-least-once: an event may be answered again.
            if self.latest is None or answer.offset > self.latest.offset:
                self.latest = answer
                answers.append(answer)
                kept.append(message)
        if answers:
            self.predicted += len(answers)
            self._record(answers)
            if self._copy:
                self._copy.write(b"\n".join([*kept, b""]))


def rule_shape(rule: str) -> str:
    """A rule without its thresholds."""
    return _THRESHOLD.sub(r"\1", rule)
