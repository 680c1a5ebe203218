"""When to evolve, and how far back to look.

A new model evolves often, then ever less. A run of mistakes well above the usual rate is taken for
drift: generations come quickly again, and examples from before the run lose their weight.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import subkernel
from driftline.learners.sampling import MAX_HORIZON

MIN_INTERVAL = 8
DRIFT_INTERVAL = 32
MAX_INTERVAL = 320
INTERVAL_GROWTH = 0.06

MIN_HORIZON = 128.0
HORIZON_GROWTH = 0.5

MIN_LONG_INTERVAL = 64

USUAL_MEMORY = 2000.0
# The alarm is a cumulative sum of standard errors, less some slack for each interval.
SLACK = 1.0
ALARM = 4.0

SCHEDULE = np.dtype(
    [
        ("due", "i8"),  # the next generation comes when this many examples have been learned
        ("interval", "f8"),  # examples between generations
        ("horizon", "f8"),  # examples lose weight by a factor of e over this many
        ("mistakes", "i8"),  # since the last generation
        ("usual_rate", "f8"),  # of mistakes
        ("alarm", "f8"),
        ("run", "f8"),  # examples since the alarm began to rise
        ("drifted_at", "i8"),  # where the last run that set it off began
    ]
)


class GenerationPlan(NamedTuple):
    """How much a generation does. Those from `extra` to `strict` are for a long window."""

    searches: int  # for a new rule; -1 skips the generation
    extra: int  # searches, for as long as each adds a rule
    pace: float  # the next comes after this many labels for each example in the window
    caution: float  # evidence counts this many times less, so that only clear rules pay
    strict: bool  # whether rules must go on holding in the newest examples
    stride: int = 1  # one rule in so many is refitted


SKIP = GenerationPlan(-1, 0, 0.5, 1.0, False)
SHORT_PLAN = GenerationPlan(1, 0, 0.0, 1.0, False)
# At the slowest pace the weights hardly move from one generation to the next.
SETTLED_PLAN = SHORT_PLAN._replace(stride=2)
# With late labels a rule must last, and the short memory is no help when it does not.
LATE_PLAN = GenerationPlan(5, 8, 1 / 16, 8.0, True)
SERVING_PLAN = GenerationPlan(2, 8, 1 / 8, 2.0, False)
TRAILING_PLAN = GenerationPlan(2, 0, 0.5, 2.0, False)
REFIT_PLAN = GenerationPlan(0, 0, 0.5, 2.0, False)


def new_schedule(window: int, first: int) -> NDArray[Any]:
    schedule = np.zeros(1, SCHEDULE)
    schedule["due"] = schedule["interval"] = first
    schedule["horizon"] = window
    return schedule


@subkernel
def schedule_next(schedule: Any, window: int) -> None:
    """Set the next generation's time and the horizon. Call it before a due generation runs."""
    examples = int(schedule["interval"])
    rate, usual = schedule["mistakes"] / examples, schedule["usual_rate"]
    schedule["mistakes"] = 0
    schedule["usual_rate"] += (rate - usual) * min(
        1.0, examples / min(schedule["due"] / 2, USUAL_MEMORY)
    )
    if schedule["due"] > MIN_HORIZON:
        surprise = (rate - usual) / np.sqrt((usual * (1 - usual) + 0.002) / examples)
        schedule["alarm"] = max(0.0, schedule["alarm"] + surprise - SLACK)
        schedule["interval"] = min(schedule["interval"] + examples * INTERVAL_GROWTH, MAX_INTERVAL)
    schedule["run"] = schedule["run"] + examples if schedule["alarm"] else 0
    schedule["horizon"] = min(schedule["horizon"] + examples * HORIZON_GROWTH, window)
    if schedule["alarm"] > ALARM:
        schedule["horizon"] = min(schedule["horizon"], max(MIN_HORIZON, schedule["run"] / 2))
        schedule["interval"] = min(schedule["interval"], DRIFT_INTERVAL)
        schedule["usual_rate"], schedule["drifted_at"] = rate, schedule["due"] - schedule["run"]
        schedule["alarm"] = schedule["run"] = 0
    schedule["due"] += int(schedule["interval"])


@subkernel
def schedule_long(
    schedule: Any, plan: GenerationPlan, size: int, capacity: int, behind: bool, window: int
) -> None:
    """The same for a long memory of `size` examples.

    It looks ever further back, but half as far each time that it is far `behind` the short one.
    """
    horizon = schedule["horizon"] + schedule["interval"] / (2 if plan.strict else 1)
    horizon = schedule["horizon"] / 2 if behind else horizon
    schedule["horizon"] = max(window, min(horizon, MAX_HORIZON))
    schedule["interval"] = min(max(MIN_LONG_INTERVAL, int(plan.pace * size)), capacity // 2)
    schedule["due"] += int(schedule["interval"])
