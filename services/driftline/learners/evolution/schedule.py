"""When to evolve, and how far back to look.

A new model evolves often, then ever less. A run of mistakes well above the usual rate is taken for
drift: generations come quickly again, and examples from before the run lose their weight.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import subkernel

MIN_INTERVAL = 8
DRIFT_INTERVAL = 32
MAX_INTERVAL = 256
INTERVAL_GROWTH = 0.05

MIN_HORIZON = 128.0
HORIZON_GROWTH = 0.5

USUAL_MEMORY = 2000.0
# The alarm is a cumulative sum of standard errors, less some slack for each interval.
SLACK = 1.0
ALARM = 4.0

PACE = np.dtype(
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


def new_pace(window: int) -> NDArray[Any]:
    pace = np.zeros(1, PACE)
    pace["due"] = pace["interval"] = MIN_INTERVAL
    pace["horizon"] = window
    return pace


@subkernel
def schedule_next(pace: Any, window: int) -> None:
    """Call when a generation falls due, before it runs."""
    examples = int(pace["interval"])
    rate, usual = pace["mistakes"] / examples, pace["usual_rate"]
    pace["mistakes"] = 0
    pace["usual_rate"] += (rate - usual) * min(1.0, examples / min(pace["due"] / 2, USUAL_MEMORY))
    if pace["due"] > MIN_HORIZON:
        surprise = (rate - usual) / np.sqrt((usual * (1 - usual) + 0.002) / examples)
        pace["alarm"] = max(0.0, pace["alarm"] + surprise - SLACK)
        pace["interval"] = min(pace["interval"] + examples * INTERVAL_GROWTH, MAX_INTERVAL)
    pace["run"] = pace["run"] + examples if pace["alarm"] else 0
    pace["horizon"] = min(pace["horizon"] + examples * HORIZON_GROWTH, window)
    if pace["alarm"] > ALARM:
        pace["horizon"] = min(pace["horizon"], max(MIN_HORIZON, pace["run"] / 2))
        pace["interval"] = min(pace["interval"], DRIFT_INTERVAL)
        pace["usual_rate"], pace["drifted_at"] = rate, pace["due"] - pace["run"]
        pace["alarm"] = pace["run"] = 0
    pace["due"] += int(pace["interval"])
