"""The loop over rows: find the neighbours, answer, and learn from the label."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.learners.compiling import inline_subkernel, kernel, subkernel, summing_subkernel
from driftline.learners.contract import Floats, Integers, Singles
from driftline.learners.evolution.voting import median_class
from driftline.learners.iblstreams.alarm import Alarm, stale_share
from driftline.learners.iblstreams.axes import Axes, encode, survey
from driftline.learners.iblstreams.cases import Cases, admit, thin_out
from driftline.learners.iblstreams.editing import CANDIDATES, REGION, edit
from driftline.learners.iblstreams.regression import Fit, blame_estimate, estimate, tame_labels
from driftline.learners.iblstreams.search import Search, find_nearest
from driftline.learners.iblstreams.simd import LANES, sum_differences
from driftline.learners.iblstreams.space import Space, arrange, locate, settle
from driftline.learners.iblstreams.tuning import (
    AGES,
    DIALS,
    WIDTH,
    Tuning,
    add_slope,
    apply,
    descend,
)
from driftline.learners.iblstreams.voting import (
    YARDSTICK,
    Poll,
    blame_votes,
    deciding,
    take_distances,
    vote,
    weigh,
)

WEIGHTED_MODE, WEIGHTED_MEDIAN, WEIGHTED_MEAN, LOCAL_LINEAR = range(4)
ADAPT_K, ADAPT_SIGMA, ADAPT_NONE = range(3)

# A revision comes each time this share of the cases is new, and a survey likewise.
REVISION_SHARE = 0.05
MIN_INTERVAL = 16
SURVEY_SHARE = 0.5
K_TRIALS = 100
SURE = 0.995
PROJECT = 1.0
WIDEN = 0.0

PLAN = np.dtype(
    [
        *((name, "i8") for name in ("prediction", "adaptation", "weighting", "initial_width")),
        *((name, "i8") for name in ("min_k", "max_k")),
        ("relevance", "?"),
        ("scale", "f8"),  # from a squared distance to sigma's units; 0 if sigma is relative
    ]
)
SCHEDULE = np.dtype([("revision", "i8"), ("survey", "i8"), ("spacing", "f8")])


class Engine(NamedTuple):
    plan: NDArray[Any]
    schedule: NDArray[Any]  # when each is due; and the usual distance of the last candidate
    cases: Cases
    axes: Axes
    tuning: Tuning
    space: Space
    alarm: Alarm
    search: Search
    poll: Poll
    fit: Fit
    sums: Singles  # [column]: scratch


class Replies(NamedTuple):
    predictions: Floats
    probabilities: Floats
    # [row]: the three leading features, the deciding neighbours, and how many of them agree with
    # the answer or, for regression, their lowest and highest label
    grounds: Floats


@kernel
def process_rows(
    engine: Engine, ranking: Integers, values: Floats, targets: Floats, replies: Replies, start: int
) -> tuple[int, float]:
    """Stops early at a drift. Returns the next row, and the share of the cases that is stale."""
    cases, axes, space, plan = engine.cases, engine.axes, engine.space, engine.plan[0]
    totals, regression = cases.totals[0], plan["prediction"] >= WEIGHTED_MEAN
    for row in range(start, len(targets)):
        size, label, stale = totals["size"], targets[row], 0.0
        slot = cases.slots[size]
        for feature in range(len(values)):
            cases.rows[slot, feature] = values[feature, row]
        encode(axes, cases.rows, slot)
        locate(space, axes.scores[slot * axes.counts[0]["stride"] :])
        answer = np.nan
        if size:
            found = _gather(engine)
            voters = _voters(engine.poll, found, engine.tuning.status[0]["k"])
            probabilities = replies.probabilities[row, : totals["classes"]]
            answer = _answer(engine, voters, ranking, replies.probabilities[row])
            _note_grounds(engine, voters, answer, replies.grounds[row])
            if not np.isnan(label):
                stale = _learn(engine, found, voters, ranking, probabilities, answer, label)
        replies.predictions[row] = answer
        if not np.isnan(label):
            settle(space, size)
            admit(cases, label, regression)
            if totals["seen"] >= engine.schedule[0]["revision"]:
                revise(engine)
            if stale:
                return row + 1, stale
    return len(targets), 0.0


@inline_subkernel
def _gather(engine: Engine) -> int:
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
def _voters(poll: Poll, found: int, k: int) -> int:
    voters = min(k, found)
    while voters < found and poll.squares[voters] == 0:
        voters += 1
    return voters


@inline_subkernel
def _regressors(engine: Engine) -> int:
    count = 0
    if engine.plan[0]["prediction"] == LOCAL_LINEAR:
        for column in engine.tuning.regressors:
            count += column >= 0
    return count


@subkernel
def _answer(engine: Engine, voters: int, ranking: Integers, probabilities: Floats) -> float:
    plan, poll, tuning, totals = engine.plan[0], engine.poll, engine.tuning, engine.cases.totals[0]
    scale = plan["scale"] or 1 / poll.summary[0]["yardstick"]
    weigh(poll, voters, plan["weighting"], tuning.dials[WIDTH], scale)
    if plan["prediction"] >= WEIGHTED_MEAN:
        event = engine.cases.slots[totals["size"]] * engine.axes.counts[0]["stride"]
        scores = engine.axes.scores
        return estimate(engine.fit, poll, voters, tuning, scores, event, _regressors(engine))
    mode = vote(poll, voters, tuning.dials, probabilities[: totals["classes"]])
    return mode if plan["prediction"] == WEIGHTED_MODE else median_class(probabilities, ranking)


@inline_subkernel
def _note_grounds(engine: Engine, voters: int, answer: float, grounds: Floats) -> None:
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


@inline_subkernel
def _learn(
    engine: Engine,
    found: int,
    voters: int,
    ranking: Integers,
    probabilities: Floats,
    answer: float,
    label: float,
) -> float:
    plan, poll, tuning, totals = engine.plan[0], engine.poll, engine.tuning, engine.cases.totals[0]
    status, schedule = tuning.status[0], engine.schedule[0]
    regression = plan["prediction"] >= WEIGHTED_MEAN
    status["settled"] += 1
    if regression:
        push = np.sign(answer - label) / engine.axes.spreads[-1]
        blame_estimate(engine.fit, poll, voters, tuning, _regressors(engine), push)
        _trace_blame(engine, voters)
    elif label < len(probabilities):
        blame_votes(poll, voters, tuning, probabilities, int(label))
        if probabilities[int(label)] < SURE:
            _trace_blame(engine, voters)
    if plan["adaptation"] == ADAPT_K:
        _try_other_k(engine, found, ranking, label)
    if found < REGION:
        return 0.0
    spacing = poll.squares[CANDIDATES - 1]
    schedule["spacing"] += (spacing - schedule["spacing"]) / 100
    if totals["seen"] < plan["initial_width"]:
        return 0.0
    edit(engine.cases, engine.search.places, poll.labels, label, spacing <= schedule["spacing"])
    error = abs(answer - label) if regression else 1.0 * (answer != label)
    return stale_share(engine.alarm, error, totals["classes"])


@summing_subkernel
def _trace_blame(engine: Engine, voters: int) -> None:
    """From each neighbour's blame to the slopes along the kernel's width and the axes' weights."""
    plan, poll, tuning, axes = engine.plan[0], engine.poll, engine.tuning, engine.axes
    blame, yardstick = poll.blame, poll.summary[0]["yardstick"]
    widening = stretch = np.float32(0)
    for index in range(voters):
        widening += blame[index] * poll.exponents[index]
        stretch += blame[index] * (poll.squares[index] - poll.squares[0])
    if plan["adaptation"] == ADAPT_SIGMA:
        add_slope(tuning, WIDTH, widening - WIDEN * abs(widening))
    if not plan["relevance"]:
        return
    # More weight on an axis takes votes from the neighbours that differ on it, but it lengthens
    # the yardstick too, which gives some back.
    nearest = min(voters, YARDSTICK)
    for index in range(voters):
        blame[index] *= np.float32(-1 / yardstick)
    for index in range(nearest):
        blame[index] += PROJECT * stretch / (yardstick**2 * nearest)

    size, counts, curves = engine.cases.totals[0]["size"], axes.counts[0], engine.space.age_curves
    brief = fading = steady = np.float32(0)
    for index in range(voters):
        age = np.uint64(size - 1 - engine.search.places[index])
        brief += blame[index] * curves[0, age]
        fading += blame[index] * curves[1, age]
        steady += blame[index] * curves[2, age]
    add_slope(tuning, AGES, brief)
    add_slope(tuning, AGES + 1, fading)
    add_slope(tuning, AGES + 2, steady)
    event = engine.cases.slots[size] * counts["stride"]
    for first in range(0, counts["columns"], LANES):
        scores, sums = axes.scores[first:], engine.sums[first:]
        sum_differences(
            scores, poll.offsets, blame, voters, scores[event:], axes.caps[first:], sums
        )
    for column in range(counts["columns"]):
        add_slope(tuning, DIALS + column, np.float64(engine.sums[column]))


@subkernel
def _try_other_k(engine: Engine, found: int, ranking: Integers, label: float) -> None:
    """Score k - 1, k and k + 1 on this example, and after K_TRIALS of them take the best."""
    plan, status, trial = engine.plan[0], engine.tuning.status[0], engine.poll.trial
    losses, k = status["k_losses"], status["k"]
    for step in range(3):
        voters = _voters(engine.poll, found, max(1, k + step - 1))
        answer = _answer(engine, voters, ranking[:0], trial)
        if plan["prediction"] >= WEIGHTED_MEAN:
            losses[step] += abs(answer - label)
        elif label < engine.cases.totals[0]["classes"]:
            losses[step] -= np.log(trial[int(label)])
    status["k_trials"] += 1
    if status["k_trials"] >= K_TRIALS:
        if losses[0] < min(losses[1], losses[2]) and k > plan["min_k"]:
            status["k"] -= 1
        elif losses[2] < losses[1] and k < plan["max_k"]:
            status["k"] += 1
        status["k_trials"], losses[0], losses[1], losses[2] = 0, 0, 0, 0


@kernel
def revise(engine: Engine) -> None:
    """Retune, let marked and surplus cases go, and lay out the rest."""
    cases, axes, tuning, schedule = engine.cases, engine.axes, engine.tuning, engine.schedule[0]
    totals, relevance, status = cases.totals[0], engine.plan[0]["relevance"], tuning.status[0]
    if schedule["spacing"] > 0:
        status["reach"] = np.log(max(schedule["spacing"], 1e-5))
    descend(tuning, axes, relevance)
    interval = min(
        totals["seen"], max(MIN_INTERVAL, int(REVISION_SHARE * min(totals["size"], 5000)))
    )
    thin_out(cases, len(cases.slots) - interval)
    schedule["revision"] = totals["seen"] + interval
    if totals["seen"] >= schedule["survey"]:
        survey(axes, cases)
        schedule["survey"] = totals["seen"] + int(SURVEY_SHARE * totals["size"])
    apply(tuning, axes, relevance)
    arrange(engine.space, axes, tuning, cases)
