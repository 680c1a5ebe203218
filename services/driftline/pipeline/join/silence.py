"""Noticing that labels have stopped, so that their silence is not learned as `labels.default`.

It counts events and not time, so a stream that pauses as a whole is not silent.
"""

from typing import Any

import numpy as np

from driftline.kernels.jit import inline_subkernel

# Labels are silent once this many are overdue at their usual rate, and at least this many events
# have come. No rate is usual before this many have joined.
MISSED_LABELS, MISSED_EVENTS = 20, 100
# Labels that come in batches may also miss this many batches, as over a weekend.
MISSED_BATCHES = 4
# A pause that has come and gone twice, as nights and weekends do, may then last this many times as
# long. One of over this share of the wait is never usual.
PAUSE_MARGIN, LONGEST_PAUSE_SHARE = 1.5, 0.5
# They count as coming while their rate is above this share of the usual one.
TRICKLE_SHARE = 0.1
# After a silence, the events that waited through it are learned where they hold this share of
# their usual labels.
COMPLETE_SHARE = 0.75
# Labels that have found no event, when none ever has, before that is a problem.
ASTRAY_LABELS = 100
_REMEMBERED_LABELS, _REMEMBERED_WAITS = 2000, 4
_BURST_LEAK, _BATCH_FADE = 4, 0.75

SILENCE = np.dtype(
    [
        ("events", "<f8"),  # these two give the usual rate, and fade together
        ("labels", "<f8"),
        ("lead", "<f8"),  # those of the events that came before the first label
        ("astray", "<f8"),
        ("overdue", "<f8"),  # in labels
        ("burst", "<f8"),  # labels that have just come, well beyond the usual rate
        ("batch", "<f8"),  # the largest burst, fading
        ("silent", "<f8"),
        ("ended_at", "<f8"),  # the clock when a silence was last in force
        ("verdict_left", "<f8"),  # events that `verdict` still holds for
        ("verdict", "<f8"),
        ("pause", "<f8"),  # events since no label was overdue
        ("longest_pause", "<f8"),  # these two fade
        ("usual_pause", "<f8"),  # the second longest
    ]
)


@inline_subkernel
def usual_rate(silence: Any) -> float:
    """Labels for each event."""
    return float(silence["labels"] / max(silence["events"], silence["labels"], 1))


@inline_subkernel
def count_event(silence: Any, pending: int) -> None:
    rate = usual_rate(silence)
    if not silence["silent"]:
        silence["events"] += 1
        silence["lead"] += not silence["labels"]
    # Without the lead, or the first labels of a steady feed would pass for a batch.
    steady_rate = silence["labels"] / max(silence["events"] - silence["lead"], 1)
    silence["burst"] = max(0.0, silence["burst"] - _BURST_LEAK * steady_rate)
    if silence["labels"] < MISSED_LABELS:
        return
    if silence["labels"] > _REMEMBERED_LABELS and silence["events"] > _REMEMBERED_WAITS * pending:
        silence["events"] /= 2
        silence["labels"] /= 2
        silence["lead"] /= 2
        silence["batch"] *= _BATCH_FADE
        silence["longest_pause"] *= _BATCH_FADE
        silence["usual_pause"] *= _BATCH_FADE
    silence["pause"] += 1
    batches = min(MISSED_BATCHES * silence["batch"], rate * pending)
    pause = min(PAUSE_MARGIN * silence["usual_pause"], LONGEST_PAUSE_SHARE * pending)
    allowed = max(MISSED_LABELS, rate * max(MISSED_EVENTS, pause), batches)
    silence["overdue"] = min(silence["overdue"] + rate, 2 * allowed)
    if silence["overdue"] > allowed:
        silence["silent"] = 1


@inline_subkernel
def count_joined(silence: Any, pending: int) -> None:
    silence["overdue"] = max(0.0, silence["overdue"] - 1 / TRICKLE_SHARE)
    if not silence["overdue"]:
        _end_pause(silence, pending)
    if not silence["silent"]:
        silence["labels"] += 1
    silence["burst"] += 1
    silence["batch"] = max(silence["batch"], silence["burst"])


@inline_subkernel
def _end_pause(silence: Any, pending: int) -> None:
    if silence["pause"] <= LONGEST_PAUSE_SHARE * pending:
        repeated = min(silence["pause"], silence["longest_pause"])
        silence["usual_pause"] = max(silence["usual_pause"], repeated)
        silence["longest_pause"] = max(silence["longest_pause"], silence["pause"])
    silence["silent"] = silence["pause"] = 0


@inline_subkernel
def count_astray(silence: Any, ever_joined: bool) -> None:
    silence["astray"] += 1
    if not ever_joined and silence["astray"] >= ASTRAY_LABELS:
        silence["silent"] = 1
