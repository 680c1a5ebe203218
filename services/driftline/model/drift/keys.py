"""Each entity's own CUSUM test, and a test of whether more of them fail than usual."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Floats

MAX_KEYS = 16_384
_WAYS = 4  # the places that one key can take
_STALE = 8 * MAX_KEYS  # labels without it, after which a key gives way to a new one

# Evidence is a log likelihood ratio. A key is suspect from the first level, and sure at the second.
SUSPECT, _SURE = 5.0, 18.0
_RISE, _MOST_DEVIATIONS = 3.0, 5.0  # in the key's own standard deviations
_LEAST_LABELS, _LEAST_ERRORS = 16, 8  # of a key, and of each of its forecasts
_LEAST_SPREAD = 0.02  # a share of the label
_LEAST_MISS_RATE = 0.05
_BIAS_MEMORY, _MEMORY = 12, 48  # labels of a key, or reviews

_SHORTEST_ROUND, _LONGEST_ROUND = 8, 2048  # labels
_LEAST_REVIEWS = 6
_FOLLOW_UPS = 2  # reviews after an alarm at which any suspect joins the others
_MARGIN = 6.0  # standard deviations of a count

ABOVE, BELOW = range(2)  # where the labels lie; for classes, only the first is used
_MODEL, _HABIT = range(2)

KEY = np.dtype(
    [
        ("code", "f8"),
        ("seen", "f8"),  # the position of its last row; 0 in a free place
        ("labels", "f8"),
        ("usual_loss", "f8"),
        ("recent_loss", "f8"),
        ("evidence", "f8", 2),  # [side]
        ("onset", "f8"),  # the position where the evidence last started from zero
        ("named", "f8"),  # 1 while an episode is open on it
        ("forecasts", "f8", (2, 3)),  # [model or habit]: labels, bias, spread
    ]
)
REVIEWS = np.dtype(
    [
        ("keys", "f8"),
        ("miss_rate", "f8"),  # of all keys
        ("labels", "f8"),  # since the last review
        ("scored", "f8"),  # of those, the ones whose key had enough labels
        ("usually_scored", "f8"),
        ("reviews", "f8"),
        ("counts", "f8", (2, 2, 3)),  # [side, level]: keys that reached it since, mean, variance
        ("follow_ups", "f8", 2),  # [side]: how many are left
        ("alarms", "f8", 2),  # [side]: the lowest level that too many keys reached, or 0
    ]
)


@kernel
def watch_keys(
    table: NDArray[Any],
    statuses: NDArray[Any],
    regression: bool,
    codes: Floats,
    habits: Floats,
    labels: Floats,
    served: Floats,
    positions: Floats,
    spelled: NDArray[np.bool_],
    admitted: NDArray[np.bool_],
    first_row: int,
) -> int:
    """Feed outcomes to their keys' tests. Returns the row after an alarm, or 0.

    A key enters the table only on a row where it is `spelled` out, which is then marked `admitted`.
    """
    status = statuses[0]
    for row in range(first_row, len(labels)):
        label, prediction = labels[row], served[row]
        if np.isnan(codes[row]) or (np.isnan(label) and not spelled[row]):
            continue
        keys, position = status["keys"], max(1.0, positions[row])
        place, admitted[row] = _place(table, status, codes[row], position, spelled[row])
        if np.isnan(label):
            continue
        loss = abs(label - prediction) if regression else 1.0 * (label != prediction)
        if place >= 0 and not np.isnan(prediction):
            key = table[place]
            if key["evidence"][ABOVE] == key["evidence"][BELOW] == key["named"] == 0:
                key["onset"], key["recent_loss"] = positions[row] - 1, loss
            if regression:
                deviations = _deviations(key, label, prediction, habits[row])
                above, below = _ratio(deviations), _ratio(-deviations)
            else:
                rate = max(key["usual_loss"], status["miss_rate"], _LEAST_MISS_RATE)
                above, below = math.log((1 + rate) / (2 * rate) if loss else 0.5), 0.0
            if key["labels"] >= _LEAST_LABELS:
                status["scored"] += 1
                _add_evidence(key, status, ABOVE, above)
                _add_evidence(key, status, BELOW, below)
            _note_loss(key, loss)
        if not regression:
            status["miss_rate"] += (loss - status["miss_rate"]) / min(positions[row], 1024)
        status["labels"] += 1
        # A new key ends no round. So where all keys report in turn, rounds end with the turns.
        length = min(max(status["keys"], _SHORTEST_ROUND), _LONGEST_ROUND)
        if status["labels"] >= (_LONGEST_ROUND if status["keys"] > keys else length):
            status["labels"] %= length
            if _review(status):
                return row + 1
    return 0


@subkernel
def _place(
    table: NDArray[Any], status: Any, code: float, position: float, may_enter: bool
) -> tuple[int, bool]:
    """Where the key is kept, or -1, and whether it has just entered."""
    first = _WAYS * int((np.int64(code) * 0x2545F4914F6CDD1D >> 40) % (MAX_KEYS // _WAYS))
    oldest = first
    for place in range(first, first + _WAYS):
        if table[place]["seen"] and table[place]["code"] == code:
            table[place]["seen"] = position
            return place, False
        if table[place]["seen"] < table[oldest]["seen"]:
            oldest = place
    key = table[oldest]
    if not may_enter or (key["seen"] and position - key["seen"] < _STALE):
        return -1, False
    status["keys"] += not key["seen"]
    key["code"], key["seen"], key["labels"], key["named"] = code, position, 0, 0
    key["usual_loss"] = 0
    for side in range(2):
        key["evidence"][side] = 0
        for figure in range(3):
            key["forecasts"][side, figure] = 0
    return oldest, True


@subkernel
def _deviations(key: Any, label: float, prediction: float, habit: float) -> float:
    """How far the label is from the better of two forecasts, but no further than from the model.

    A model that is rough for this key would hide a change that the key's own habit shows.
    """
    unit = max(key["usual_loss"] / 4, 1e-3 * (abs(label) + abs(prediction)), 1e-30)
    own = math.asinh(label / unit)  # a logarithm, except near zero
    miss = own - math.asinh(prediction / unit)
    deviations, spread = _standardised(key["forecasts"][_MODEL], miss)
    if not np.isnan(habit):
        unusual, usually = _standardised(key["forecasts"][_HABIT], own - math.asinh(habit / unit))
        if usually < spread:
            # The model has to miss only once, since it may follow the last label.
            missed = key["evidence"][ABOVE if unusual > 0 else BELOW] > 0
            most = math.inf if missed else abs(miss) / usually
            return math.copysign(min(abs(unusual), most), unusual)
    return deviations


@subkernel
def _standardised(forecast: Floats, error: float) -> tuple[float, float]:
    """The error in standard deviations, and their size. Then the error is learned."""
    count, bias, spread = forecast[0], forecast[1], forecast[2]
    error -= bias
    size = math.inf
    if count >= _LEAST_ERRORS:
        size = max(_LEAST_SPREAD, spread * math.sqrt(math.pi / 2) * (1 + 4 / count))
    learned = min(max(error, -2.5 * size), 2.5 * size)
    forecast[0] = count + 1
    forecast[1] += learned / min(count + 1, _BIAS_MEMORY)
    if count:
        forecast[2] += (abs(learned) - spread) / min(count, _MEMORY)
    return error / size, size


@subkernel
def _ratio(deviations: float) -> float:
    return _RISE * (min(deviations, _MOST_DEVIATIONS) - _RISE / 2)


@subkernel
def _add_evidence(key: Any, status: Any, side: int, ratio: float) -> None:
    before = key["evidence"][side]
    key["evidence"][side] = after = min(max(0.0, before + ratio), 2 * _SURE)
    if not key["named"]:
        status["counts"][side, 0, 0] += before < SUSPECT <= after
        status["counts"][side, 1, 0] += before < _SURE <= after


@subkernel
def _note_loss(key: Any, loss: float) -> None:
    key["labels"] += 1
    key["recent_loss"] += (loss - key["recent_loss"]) / 3
    if max(key["evidence"][ABOVE], key["evidence"][BELOW]) < SUSPECT and not key["named"]:
        key["usual_loss"] += (loss - key["usual_loss"]) / min(key["labels"], _MEMORY)


@subkernel
def _review(status: Any) -> bool:
    """Whether far more keys have reached a level than usually do between two reviews."""
    scored, ready = status["scored"], status["reviews"] >= _LEAST_REVIEWS
    status["scored"] = 0
    if not scored:
        return False
    growth = max(1.0, scored / max(1.0, status["usually_scored"]))
    status["reviews"] += 1
    memory = min(status["reviews"], _MEMORY)
    status["usually_scored"] += (scored - status["usually_scored"]) / memory
    for side in range(2):
        joining = status["follow_ups"][side] > 0 and status["counts"][side, 0, 0] > 0
        status["alarms"][side] = SUSPECT if joining else 0.0
        status["follow_ups"][side] = max(0.0, status["follow_ups"][side] - 1)
        for level in (1, 0):
            figures = status["counts"][side, level]
            count, mean, variance = figures[0], figures[1], figures[2]
            # Where none is usual, it takes one key that is sure, or four suspects.
            least = 0.02 if level else 0.3
            limit = growth * (mean + _MARGIN * math.sqrt(max(mean, variance) + least))
            if ready and count > limit:
                status["follow_ups"][side], count = _FOLLOW_UPS, limit
                status["alarms"][side] = _SURE if level and not joining else SUSPECT
            figures[0] = 0
            figures[1] += (count - mean) / memory
            figures[2] += ((count - mean) * (count - figures[1]) - variance) / memory
    return bool(status["alarms"][ABOVE] or status["alarms"][BELOW])
