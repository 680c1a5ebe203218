"""Stream time: the latest time of any record, except that a jump forward needs evidence.

A record that is more than `tolerance` ahead of the clock starts a run, and the records after it
that are also ahead lengthen that run. One that is back at the clock ends it: the run was strays.
Older records say nothing either way. The clock follows a run that is long enough, and the longer
the jump and the busier the stream, the longer the run must be.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.contract import restored

# A run needs this share of the records that the stream would have sent during the jump.
RUN_SHARE = 0.1
MIN_RUN, MAX_RUN = 2, 10_000
# A jump of over a day and over the horizon is taken back if the stream resumes where it left off,
# and stays there for this many times as many records as the jump needed.
REWIND_FACTOR = 10
_PAUSE_MARGIN, _PAUSE_FADE = 2.5, 1 / 16
_DAY = 86_400_000.0

_STATUS = np.dtype(
    [
        ("time", "<f8"),
        ("arrival", "<f8"),  # that of the last record
        ("likely", "<f8"),
        ("recent", "<f8"),  # records in about the last horizon
        ("run", "<f8"),
        ("run_start", "<f8"),  # its earliest time
        ("run_strays", "<f8"),  # those of its records that are already counted
        ("pause", "<f8"),  # the longest jump that was followed, fading
        ("jump_from", "<f8"),  # of the last long jump, while it can be taken back
        ("jump_to", "<f8"),
        ("rewind_needs", "<f8"),
        ("rewind_run", "<f8"),
        ("strays", "<f8"),
    ]
)


class ClockReadings(NamedTuple):
    """The time at each record of a batch, in milliseconds."""

    clocks: Floats  # falls only where a jump is taken back
    # The same, but during a run the time that the run claims. It falls when that proves wrong.
    arrivals: Floats
    # The claim, if the stream has paused for about that long before; else the clock.
    likely: Floats


class StreamClock:
    """Follows the records' times. Its readings depend on their order, and on nothing else."""

    def __init__(self) -> None:
        self._status = np.zeros(1, _STATUS)

    @property
    def strays(self) -> int:
        """How many records have had a time that later ones showed to be in the future."""
        return int(self._status[0]["strays"])

    @property
    def latest(self) -> float:
        """The likely time at the last record."""
        return float(self._status[0]["likely"])

    def start(self, time: float, recent: int) -> None:
        """Begin at `time`, as if `recent` records had come in the last horizon."""
        self._status["time"] = self._status["arrival"] = time
        self._status["recent"] = recent

    def read(self, times: Integers, horizon: float, tolerance: float) -> ClockReadings:
        """Take the next records' times, of which a negative one means none.

        A jump beyond `horizon` needs no more evidence than one of that length.
        """
        readings = ClockReadings(*np.empty((3, len(times))))
        _read(times, horizon, tolerance, self._status, *readings)
        return readings

    def state(self) -> Floats:
        return self._status.view(np.float64)

    def restore(self, state: Floats) -> None:
        figures = self._status.view(np.float64)
        figures[:] = restored(state, figures)
        if not np.isfinite(figures).all() or figures.min() < 0:
            raise ValueError("the clock makes no sense")


@kernel
def _read(
    times: Integers,
    horizon: float,
    tolerance: float,
    statuses: NDArray[Any],
    clocks: Floats,
    arrivals: Floats,
    likely: Floats,
) -> None:
    status = statuses[0]
    for record in range(len(times)):
        time = float(times[record])
        if time >= 0:
            status["recent"] += 1
            _consider_rewinding(status, time)
            if time > status["time"] + tolerance:
                _lengthen_run(status, time, horizon, tolerance)
            elif time >= status["time"] - tolerance:
                status["strays"] += status["run"] - status["run_strays"]
                _move(status, max(time, status["time"]), horizon)
        clocks[record], arrivals[record] = status["time"], status["arrival"]
        usual = status["arrival"] - status["time"] <= _PAUSE_MARGIN * status["pause"]
        status["likely"] = status["arrival"] if usual or not status["time"] else status["time"]
        likely[record] = status["likely"]


@inline_subkernel
def _lengthen_run(status: Any, time: float, horizon: float, tolerance: float) -> None:
    if status["run"] and time < status["arrival"] - tolerance:
        status["strays"] += 1
        status["run_strays"] += 1
    if not status["run"] or time < status["run_start"]:
        status["run_start"] = time
    status["run"] += 1
    jump = status["run_start"] - status["time"]
    skipped = status["recent"] * min(1.0, jump / horizon)
    needed = min(max(RUN_SHARE * skipped, MIN_RUN), MAX_RUN)
    if status["run"] >= needed:
        if status["time"] and jump > max(horizon, _DAY):
            status["jump_from"], status["jump_to"] = status["time"], status["run_start"]
            status["rewind_needs"] = REWIND_FACTOR * needed
        pause = jump if status["time"] else 0.0
        _move(status, status["run_start"], horizon)
        status["pause"] = max(status["pause"], pause)
        if time > status["time"] + tolerance:
            status["run"], status["run_start"] = 1, time
        else:
            _move(status, time, horizon)
    status["arrival"] = time


@inline_subkernel
def _consider_rewinding(status: Any, time: float) -> None:
    if status["jump_from"] < time < (status["jump_from"] + status["jump_to"]) / 2:
        status["rewind_run"] += 1
        if status["rewind_run"] >= status["rewind_needs"]:
            status["time"] = status["jump_from"]
            status["jump_from"] = status["jump_to"] = status["rewind_run"] = status["pause"] = 0
    elif time > status["jump_from"]:
        status["rewind_run"] = 0


@inline_subkernel
def _move(status: Any, time: float, horizon: float) -> None:
    """Set the clock forward, which ends any run."""
    if status["time"]:
        status["recent"] /= 1 + (time - status["time"]) / horizon
        status["pause"] = max(0.0, status["pause"] - _PAUSE_FADE * (time - status["time"]))
    status["time"] = status["arrival"] = time
    status["run"] = status["run_strays"] = 0
