"""One event's neighbours, its answer and the support for it."""

import numpy as np

from driftline.kernels.jit import inline_subkernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.iblstreams.case_base.editing import REGION
from driftline.learners.iblstreams.case_base.search import find_nearest
from driftline.learners.iblstreams.case_base.tuning import WIDTH
from driftline.learners.iblstreams.engine import (
    ADAPT_K,
    AGREEING,
    DECIDING,
    HIGHS,
    LEADERS,
    LOCAL_LINEAR,
    LOWS,
    SHARES,
    WEIGHTED_MEAN,
    WEIGHTED_MODE,
    CaseEngine,
)
from driftline.learners.iblstreams.regression import clip_extremes, estimate
from driftline.learners.iblstreams.voting import (
    NeighbourScratch,
    deciding,
    take_distances,
    vote,
    weigh,
    weighted_median,
)
from driftline.learners.ranges import NO_VALUE


@inline_subkernel
def gather(engine: CaseEngine, size: int) -> int:
    """Fill `engine.near` from the `size` oldest cases. Returns how many neighbours there are."""
    cases, near, search = engine.cases, engine.near, engine.search
    wanted = max(REGION, engine.tuning.status[0]["k"] + (engine.plan[0]["adaptation"] == ADAPT_K))
    found = find_nearest(search, engine.space, size, wanted)
    stride = engine.axes.counts[0]["stride"]
    for index in range(found):
        place = np.uint64(search.places[index])
        near.labels[index], near.offsets[index] = cases.labels[place], cases.slots[place] * stride
    take_distances(near, search.distances, found)
    if engine.plan[0]["prediction"] >= WEIGHTED_MEAN:
        clip_extremes(near, found, engine.axes.spreads[-1], engine.axes.sample)
    return found


@inline_subkernel
def count_voters(near: NeighbourScratch, found: int, k: int) -> int:
    voters = min(k, found)
    while voters < found and near.squares[voters] == 0:
        voters += 1
    return voters


@inline_subkernel
def count_regressors(engine: CaseEngine) -> int:
    count = 0
    if engine.plan[0]["prediction"] == LOCAL_LINEAR:
        for column in engine.tuning.regressors:
            count += column >= 0
    return count


@inline_subkernel
def answer_from(engine: CaseEngine, voters: int, ranking: Integers, probabilities: Floats) -> float:
    plan, near, tuning, totals = engine.plan[0], engine.near, engine.tuning, engine.cases.totals[0]
    scale = plan["scale"] or 1 / near.summary[0]["yardstick"]
    weigh(near, voters, plan["weighting"], tuning.hyperparameters[WIDTH], scale)
    if plan["prediction"] >= WEIGHTED_MEAN:
        event = engine.cases.slots[totals["size"]] * engine.axes.counts[0]["stride"]
        scores = engine.axes.scores
        number = estimate(engine.fit, near, voters, tuning, scores, event, count_regressors(engine))
        return float(min(max(number, totals["lowest"]), totals["highest"]))
    mode = vote(near, voters, tuning.hyperparameters, probabilities[: totals["classes"]])
    return mode if plan["prediction"] == WEIGHTED_MODE else weighted_median(near, ranking)


@inline_subkernel
def note_support(engine: CaseEngine, voters: int, answer: float, support: Floats) -> None:
    near, leaders = engine.near, engine.tuning.leaders
    count = deciding(near, voters)
    support[0], support[1], support[2] = leaders[0], leaders[1], leaders[2]
    agreeing = 0
    for index in range(count):
        agreeing += near.labels[index] == answer
    support[DECIDING], support[AGREEING] = count, agreeing
    for rank in range(LEADERS if len(support) > SHARES else 0):
        if leaders[rank] >= 0:
            support[SHARES + rank] = engine.tuning.shares[leaders[rank]]
            support[LOWS + rank], support[HIGHS + rank] = _span(engine, leaders[rank], count)


@inline_subkernel
def _span(engine: CaseEngine, feature: int, count: int) -> tuple[float, float]:
    """A feature's lowest and highest number in the event and its nearest cases, or its category."""
    cases = engine.cases
    low = high = cases.rows[cases.slots[cases.totals[0]["size"]], feature]
    if np.isnan(low):
        return NO_VALUE, NO_VALUE
    for index in range(count if engine.axes.tables[feature] < 0 else 0):
        slot = np.uint64(cases.slots[np.uint64(engine.search.places[index])])
        value = cases.rows[slot, np.uint64(feature)]
        low, high = value if value < low else low, value if value > high else high
    return low, high
