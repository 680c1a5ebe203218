"""Which of a rule learner's two memories answers: the one whose answers have lately lost less."""

from typing import Any

import numpy as np

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.learners.stacking.stacker import lateness, memory

SHORT, LONG = range(2)
# In nats, for prompt labels: the most that either can lead by, and what it takes to change over.
MAX_LEAD, CHANGEOVER = 40.0, 4.0
# No one label counts for more.
MAX_STEP = 8.0
# Both limits grow by their own size with every so many labels of delay.
DELAY_SCALE = 100.0

CONTEST = np.dtype(
    [
        ("serving", "i8"),  # SHORT or LONG
        ("trying", "i8"),  # whether the long memory's answers are judged
        ("long_generations", "i8"),
        ("lead", "f8"),  # of the long memory
        ("limit", "f8"),  # of the lead
        ("kept", "f8"),  # of the lead, from one label to the next
        ("unit", "f8"),  # nats for each unit of loss
    ]
)


@inline_subkernel
def compare_losses(contest: Any, short: float, long: float) -> None:
    """Count one label, if both memories had answered its event."""
    step = (short - long) * contest["unit"]
    if not np.isnan(step):
        lead = contest["kept"] * contest["lead"] + max(-MAX_STEP, min(MAX_STEP, step))
        contest["lead"] = max(-contest["limit"], min(contest["limit"], lead))


@subkernel
def choose_memory(contest: Any, short: Any, regression: bool) -> None:
    """`short` is that memory's stacker. The later the labels, the more the long one is favoured."""
    scale = 1 + short["delay"] / DELAY_SCALE
    contest["limit"], contest["kept"] = MAX_LEAD * scale, 1 - 0.25 / memory(short)
    contest["unit"] = 0.5 / short["variance"] if regression and short["variance"] else 1.0
    favour = (1 if contest["serving"] == LONG else -1) + 3 * lateness(short)
    contest["serving"] = (
        contest["long_generations"] > 0 and contest["lead"] + CHANGEOVER * scale * favour > 0
    )


@inline_subkernel
def is_far_behind(contest: Any, which: int) -> bool:
    lead = contest["lead"] if which == SHORT else -contest["lead"]
    return bool(lead > contest["limit"] / 2)
