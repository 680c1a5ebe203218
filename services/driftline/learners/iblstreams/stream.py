"""The loop over rows, and the revisions that punctuate it."""

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.iblstreams.answering import answer_from, count_voters, gather, note_support
from driftline.learners.iblstreams.case_base.axes import encode, fit_scales
from driftline.learners.iblstreams.case_base.cases import admit, is_rare, thin_out
from driftline.learners.iblstreams.case_base.space import arrange, locate, settle
from driftline.learners.iblstreams.case_base.tuning import apply, descend
from driftline.learners.iblstreams.engine import WEIGHTED_MEAN, CaseEngine, CaseOutputBuffers
from driftline.learners.iblstreams.learning import learn

# A revision comes each time this share of the cases is new, within these limits.
REVISION_SHARE = 0.05
MIN_INTERVAL, MAX_INTERVAL = 16, 250
# And a survey of the scales, at the first revision after this share is.
SURVEY_SHARE = 0.5


@kernel
def process_rows(
    engine: CaseEngine,
    ranking: Integers,
    values: Floats,
    targets: Floats,
    unseen: Integers,
    buffers: CaseOutputBuffers,
    start: int,
) -> tuple[int, float]:
    """Predict and learn rows up to a drift. Returns the next row, and the stale share of cases.

    `unseen` is as `LateLabelFilter` gives it. A rare class's labels are all learned.
    """
    cases, axes, space, plan = engine.cases, engine.axes, engine.space, engine.plan[0]
    totals, regression = cases.totals[0], plan["prediction"] >= WEIGHTED_MEAN
    for row in range(start, len(targets)):
        size, label, stale = totals["size"], targets[row], 0.0
        if unseen[row] < 0 and (regression or not is_rare(cases, int(label))):
            buffers.predictions[row] = np.nan
            continue
        slot, searched = cases.slots[size], size - min(abs(unseen[row]), size // 2)
        for feature in range(len(values)):
            cases.rows[slot, feature] = values[feature, row]
        encode(axes, cases.rows, slot)
        locate(space, axes.scores[slot * axes.counts[0]["stride"] :])
        answer = np.nan
        if size:
            found = gather(engine, searched)
            voters = count_voters(engine.near, found, engine.tuning.status[0]["k"])
            probabilities = buffers.probabilities[row, : totals["classes"]]
            answer = answer_from(engine, voters, ranking, buffers.probabilities[row])
            note_support(engine, voters, answer, buffers.support[row])
            if not np.isnan(label):
                stale = learn(
                    engine, found, voters, searched, ranking, probabilities, answer, label
                )
        buffers.predictions[row] = answer
        if not np.isnan(label):
            settle(space, size)
            admit(cases, label, regression)
            if totals["seen"] >= engine.schedule[0]["revision"]:
                revise(engine)
            if stale:
                return row + 1, stale
    return len(targets), 0.0


@kernel
def revise(engine: CaseEngine) -> None:
    """Retune, let marked and surplus cases go, and lay out the rest."""
    cases, axes, tuning, schedule = engine.cases, engine.axes, engine.tuning, engine.schedule[0]
    totals, relevance, status = cases.totals[0], engine.plan[0]["relevance"], tuning.status[0]
    if schedule["spacing"] > 0:
        status["reach"] = np.log(max(schedule["spacing"], 1e-5))
    descend(tuning, axes, relevance)
    interval = min(max(int(REVISION_SHARE * totals["size"]), MIN_INTERVAL), MAX_INTERVAL)
    interval = min(interval, totals["seen"])
    thin_out(cases, len(cases.slots) - interval)
    schedule["revision"] = totals["seen"] + interval
    if totals["seen"] >= schedule["survey"]:
        fit_scales(axes, cases)
        schedule["survey"] = totals["seen"] + int(SURVEY_SHARE * totals["size"])
    apply(tuning, axes, relevance)
    arrange(engine.space, axes, tuning, cases)


def start_over(engine: CaseEngine) -> None:
    """Take new scales and lay the cases out, after they have been changed from outside."""
    engine.tuning.gradients[:] = engine.tuning.squares[:] = 0
    engine.schedule["survey"] = 0
    revise(engine)
