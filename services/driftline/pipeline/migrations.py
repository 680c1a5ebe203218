"""Bringing a saved model of an earlier format up to the present one."""

import numpy as np

from driftline.kernels.types import State
from driftline.learners.contract import restored
from driftline.model.classes import Classes
from driftline.model.drift.cusum import LossTest
from driftline.model.drift.rare import RareClassWatch
from driftline.model.metrics.ranking import RankingTracker
from driftline.pipeline.clock import StreamClock
from driftline.pipeline.join.layout import TIME, TOTALS
from driftline.pipeline.join.silence import SILENCE
from driftline.records.schema import Target

_V1_TOTALS = np.dtype(
    [("counts", "<i8", 10), ("clock", "<f8"), ("skew", "<f8"), ("_", "<i8"), ("ranks", "<i8")]
)


def upgrade(version: int, parts: dict[str, State]) -> None:
    """Change `parts` in place. Damaged ones raise ValueError or LookupError."""
    if version < 2 and "join" in parts:
        _add_clock_and_silence(parts["join"])
    if version < 2 and "confusion" in parts["quality"]:
        _add_sightings(parts)
        parts["ranking"] = RankingTracker(Classes(Target(name="any"), [])).state()
    if version < 2 and "drift" in parts:
        _add_rhythm_and_rare_classes(parts["drift"])


def _add_rhythm_and_rare_classes(drift: State) -> None:
    """Format 1 watched neither, so both start afresh."""
    drift.update({key: LossTest(0).state()[key] for key in ("surprises", "rhythm", "usual")})
    drift.update({f"rare.{key}": array for key, array in RareClassWatch().state().items()})


def _add_sightings(parts: dict[str, State]) -> None:
    """Format 1 did not say when a class was last seen, so each counts as seen just now."""
    counts = parts["quality"]["confusion"].sum(axis=1)
    parts["quality"]["departed"] = np.zeros(len(counts) + 1, np.int64)
    parts["sightings"] = {"labels": np.array(0), "counts": counts, "last_seen": 0 * counts}


def _add_clock_and_silence(join: State) -> None:
    """Format 1 kept the clock among the totals, and added a skew to every time."""
    like = np.empty(_V1_TOTALS.itemsize, np.uint8)
    (old,) = restored(join["totals"], like).view(_V1_TOTALS)
    now, clock, silence = max(0.0, old["clock"] - old["skew"]), StreamClock(), np.zeros(1, SILENCE)
    totals = np.array([(*old["counts"], 0, now, old["ranks"])], TOTALS)
    for name in ("events_cells", "early_cells"):
        join[name] = cells = join[name].astype(np.float64)
        cells[:, TIME] -= old["skew"]
    clock.start(now, recent=len(join["events_keys"]))
    silence["labels"] = totals["labels_joined"]
    silence["events"] = (
        totals["labels_joined"] + totals["events_defaulted"] + len(join["events_keys"])
    )
    join["totals"], join["clock"] = totals.view(np.uint8), clock.state()
    join["silence"] = silence.view(np.float64)
