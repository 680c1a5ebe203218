"""A fall in quality: what the alarm's history says of it, and whether it is over."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from driftline.kernels.types import Floats
from driftline.model.drift.cusum import HISTORY, LossTest
from driftline.model.drift.rule_history import LazyRules

# In blocks.
_SHORT, _RECENT, _PLATEAU = 8, 16, 64
# In standard deviations of a block's level. A fall of 1.2 is what the alarm is tuned to.
_NEARLY_BACK = 0.4
_STILL_IMPROVING = 0.2


class Degradation(msgspec.Struct, frozen=True):
    """Where quality began to fall, and from what level to what."""

    onset: int  # a block
    level: float  # before it
    noise: float
    loss: float  # before it
    worst_loss: float


class Causes(msgspec.Struct):
    """The tests that have raised an alarm in an episode."""

    overall: bool = False
    rare: Degradation | None = None  # in blocks of rare labels
    entities: dict[str, int] = {}  # each feature, and the position of its last alarm


@dataclass(slots=True)
class Episode:
    """A fall that has not ended."""

    fall: Degradation
    samples: Floats  # rows from before it
    rules: LazyRules  # likewise
    causes: Causes


@dataclass(frozen=True, slots=True)
class Ending:
    """How a fall in quality ended."""

    kind: Literal["recovered", "settled"]
    block: int
    loss: float


def fall_at_alarm(alarm: LossTest) -> Degradation:
    status = alarm.status[0]
    onset, now = int(status["onset"]), _blocks_done(alarm)
    end = max(int(status["calibrated"]), now - HISTORY + _SHORT)
    before = _span(alarm.losses, max(end - status["reference_blocks"], now - HISTORY), end)
    level, noise = float(status["reference"]), float(status["noise"])
    return Degradation(
        onset, level, noise, float(before.mean()), float(_since(alarm, onset).mean())
    )


def fall_since(alarm: LossTest, onset: int) -> Degradation:
    """What became of the loss since a block that another test points to."""
    now = _blocks_done(alarm)
    onset = max(0, min(onset, now - 1))
    turn = max(onset, now - HISTORY + _PLATEAU, 1)
    before = float(_span(alarm.losses, max(0, turn - _PLATEAU), turn).mean())
    status, since = alarm.status[0], float(_since(alarm, onset).mean())
    return Degradation(onset, float(status["reference"]), float(status["noise"]), before, since)


def recent_loss(alarm: LossTest) -> float:
    return float(_since(alarm, max(0, _blocks_done(alarm) - _RECENT)).mean())


def worst_loss(fall: Degradation, alarm: LossTest) -> float:
    losses = _since(alarm, fall.onset)
    return max(fall.worst_loss, float(_running_means(losses).max()))


def ending(fall: Degradation, alarm: LossTest) -> Ending | None:
    """How the fall has ended, if it has, judged only by what came after the last alarm."""
    now = _blocks_done(alarm)
    start = max(int(alarm.status[0]["restart"]), now - HISTORY)
    if now - start < _RECENT:
        return None
    levels, losses = _span(alarm.levels, start, now), _span(alarm.losses, start, now)
    good = fall.level + _NEARLY_BACK * fall.noise
    recent = max(_RECENT, min(len(levels) // 2, _PLATEAU))
    if levels[-recent:].mean() <= good:
        first = int((_running_means(levels) <= good).argmax())
        return Ending("recovered", start + first + _SHORT // 2, float(losses[-recent:].mean()))
    if len(levels) >= 2 * _PLATEAU:
        earlier, later = levels[-2 * _PLATEAU :].reshape(2, -1).mean(axis=1)
        if earlier - later < _STILL_IMPROVING * fall.noise:
            return Ending("settled", now - 2 * _PLATEAU, float(losses[-_PLATEAU:].mean()))
    return None


def _blocks_done(alarm: LossTest) -> int:
    return alarm.labels // alarm.block


def _since(alarm: LossTest, block: int) -> Floats:
    now = _blocks_done(alarm)
    return _span(alarm.losses, max(block, now - HISTORY), now)


def _span(ring: Floats, start: int, stop: int) -> Floats:
    return ring.take(np.arange(start, stop), mode="wrap")


def _running_means(values: Floats) -> Floats:
    return np.convolve(values, np.ones(_SHORT), "valid") / _SHORT
