"""One event's neighbours, its answer and the grounds for it."""

import numpy as np

from driftline.kernels.jit import inline_subkernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.iblstreams.editing import (
    REGION,
)
from driftline.learners.iblstreams.engine import (
    ADAPT_K,
    LOCAL_LINEAR,
    WEIGHTED_MEAN,
    WEIGHTED_MODE,
    Engine,
)
from driftline.learners.iblstreams.regression import (
    estimate,
    tame_labels,
)
from driftline.learners.iblstreams.search import find_nearest
from driftline.learners.iblstreams.tuning import (
    WIDTH,
)
from driftline.learners.iblstreams.voting import (
    Poll,
    deciding,
    take_distances,
    vote,
    weigh,
    weighted_median,
)


@inline_subkernel
def gather(engine: Engine) -> int:
    """Find the neighbours and fill the poll. Returns how many there are."""
    cases, poll, search = engine.cases, engine.poll, engine.search
    wanted = max(REGION, engine.tuning.status[0]["k"] + (engine.plan[0]["adaptation"] == ADAPT_K))
    found = find_nearest(search, engine.space, cases.totals[0]["size"], wanted)
    stride = engine.axes.counts[0]["stride"]
    for index in range(found):
        place = np.uint64(search.places[index])
        poll.labels[index], poll.offsets[index] = cases.labels[place], cases.slots[place] * stride
    take_distances(poll, search.distances, found)
    if engine.plan[0]["prediction"] >= WEIGHTED_MEAN:
        tame_labels(poll, found, engine.axes.spreads[-1], engine.axes.sample)
    return found


@inline_subkernel
def count_voters(poll: Poll, found: int, k: int) -> int:
    voters = min(k, found)
    while voters < found and poll.squares[voters] == 0:
        voters += 1
    return voters


@inline_subkernel
def count_regressors(engine: Engine) -> int:
    count = 0
    if engine.plan[0]["prediction"] == LOCAL_LINEAR:
        for column in engine.tuning.regressors:
            count += column >= 0
    return count


@inline_subkernel
def answer_from(engine: Engine, voters: int, ranking: Integers, probabilities: Floats) -> float:
    plan, poll, tuning, totals = engine.plan[0], engine.poll, engine.tuning, engine.cases.totals[0]
    scale = plan["scale"] or 1 / poll.summary[0]["yardstick"]
    weigh(poll, voters, plan["weighting"], tuning.dials[WIDTH], scale)
    if plan["prediction"] >= WEIGHTED_MEAN:
        event = engine.cases.slots[totals["size"]] * engine.axes.counts[0]["stride"]
        scores = engine.axes.scores
        number = estimate(engine.fit, poll, voters, tuning, scores, event, count_regressors(engine))
        return float(min(max(number, totals["lowest"]), totals["highest"]))
    mode = vote(poll, voters, tuning.dials, probabilities[: totals["classes"]])
    return mode if plan["prediction"] == WEIGHTED_MODE else weighted_median(poll, ranking)


@inline_subkernel
def note_grounds(engine: Engine, voters: int, answer: float, grounds: Floats) -> None:
    poll, leaders = engine.poll, engine.tuning.leaders
    count = deciding(poll, voters)
    grounds[0], grounds[1], grounds[2], grounds[3] = leaders[0], leaders[1], leaders[2], count
    if engine.plan[0]["prediction"] < WEIGHTED_MEAN:
        agreeing = 0
        for index in range(count):
            agreeing += poll.labels[index] == answer
        grounds[4] = grounds[5] = agreeing
        return
    low, high = np.inf, -np.inf
    for index in range(count):
        label = engine.cases.labels[np.uint64(engine.search.places[index])]
        low, high = min(low, label), max(high, label)
    grounds[4], grounds[5] = low, high
