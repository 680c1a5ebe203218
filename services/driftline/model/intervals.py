"""Prediction intervals, by conformalised quantile regression on a model's served errors.

An additive model of the features and the prediction gives the logarithm of the gap below it, and of
that above. It learns by pinball loss, from each label and from some earlier ones. One more factor
then widens or narrows both, to the size that the served gaps would have needed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel, pinned, subkernel
from driftline.kernels.random import Generator, below, new_generator, uniform
from driftline.kernels.types import Floats, State
from driftline.learners.contract import Notes, is_moderate, restored
from driftline.records.schema import Schema

# What an event is served: its bounds, its two gaps before the conformal factor, and both factors.
LOW, HIGH, _GAPS, _FACTORS, FIGURES = 0, 1, 2, 4, 6
# There is no interval until this many labels have differed from their predictions.
FIRST_ERRORS = 20

# Consecutive events are alike, so each label is followed by this many from the memory.
_REPLAYS, _MEMORY, _MEMORY_CELLS, _LEAST_KEPT_SHARE = 3, 16_384, 1 << 22, 0.25
# A number is coded as one of _LEVELS around its mean, and shares a weight with its neighbours.
# All else has a slot of its own, and the code _OWN_SLOT + slot.
_LEVELS, _LEVELS_PER_SLOT, _SLOTS, _OWN_SLOT = 160, 16, 64, 192
_LAST, _CODES = _SLOTS - 1, np.arange(256)  # the last slot is for a missing value
_SLOT_OF = np.where(_CODES < _OWN_SLOT, _CODES // _LEVELS_PER_SLOT, _CODES - _OWN_SLOT).astype("u1")
_POSITION_OF = np.where(_CODES < _LEVELS, (2 * _CODES + 1) / _LEVELS - 1, 0)
# After the features come three terms: a constant, and the prediction's size, coarse and fine.
_OWN_TERMS = 3
# Steps shrink with the root of their number, down to a floor. The features share theirs.
_SLOT_RATE, _SLOPE_RATE, _OWN_RATE, _FIRST_STEP, _LEAST_STEP = 0.07, 4.0, 0.09, 0.3, 0.002
_SLOWEST_MEAN, _WIDEST_LOG, _TYPICAL_RATE, _HEAVIEST = 1e-5, 40.0, 0.001, 5.0
# The steps of the two conformal factors, and the weight of a label in choosing between them.
_SLOW_FACTOR, _FAST_FACTOR, _LEAD_RATE = 0.0005, 0.015, 0.0005
# The fast one is served while its mean loss is lower by this, times the root of the miss rate.
_CLEAR_LEAD = 0.04

# `negative` is 1 once a label was. `judged` counts the labels whose event had an interval.
_TOTAL_NAMES = "errors", "log_unit", "negative", "judged", "fast_lead"
_TOTALS = np.dtype([(name, "<f8") for name in _TOTAL_NAMES])


class _IntervalState(NamedTuple):
    """The intervals' settings and state, as kernels take them."""

    miss_rate: float
    first_gap: float  # the logarithm of Laplace's quantile, over the errors' geometric mean
    nominal: NDArray[np.bool_]  # [feature]
    totals: NDArray[Any]  # one _TOTALS
    factors: Floats  # logarithms: the slow and the fast
    typical_gaps: Floats  # [side]
    moments: Floats  # [feature]: count, mean, mean absolute deviation
    weights: Floats  # [term, slot]: for the gap below, for that above, and the next step
    slopes: Floats  # [term, side]
    # The memory. Its last place holds the row at hand.
    codes: NDArray[np.uint8]  # [place, term]
    errors: Floats  # [place]: label less prediction
    generator: Generator


class Intervals:
    """Gives each prediction an interval that holds the label with probability `level`.

    It sees only features, predictions and labels, so it serves any learner.
    """

    def __init__(self, schema: Schema, level: float) -> None:
        nominal = np.array([schema.features[name] == "nominal" for name in schema.feature_names])
        terms = len(nominal) + _OWN_TERMS
        places = _memory_size(terms) + 1
        self._model = _IntervalState(
            1 - level,
            math.log(-math.log(1 - level)) + np.euler_gamma,
            nominal,
            np.zeros(1, _TOTALS),
            np.zeros(2),
            np.zeros(2),
            np.zeros((len(nominal), 3)),
            np.tile([0, 0, _FIRST_STEP], (terms, _SLOTS, 1)),
            np.zeros((terms, 2)),
            np.zeros((places, terms), np.uint8),
            np.zeros(places),
            new_generator(0),
        )
        self._pinned = pinned(self._model)

    def process(
        self,
        values: Floats,
        served: Floats,
        lessons: Floats,
        is_event: NDArray[np.bool_],
        figures: Notes,
    ) -> None:
        """Write each event's `figures`, and learn each lesson against its event's `served`."""
        rows = np.ascontiguousarray(values), served, lessons, is_event
        _process(self._pinned, *rows, figures.table, figures.sources)

    def state(self) -> State:
        model = self._model
        held = _held.py_func(model)  # type: ignore[attr-defined]
        return {
            "totals": model.totals.view(np.float64),
            **{
                name: getattr(model, name)
                for name in ("factors", "typical_gaps", "moments", "weights", "slopes")
            },
            "codes": model.codes[:held],
            "errors": model.errors[:held],
            "generator": model.generator,
        }

    def state_with_columns(self, places: list[int]) -> State:
        """The state for a successor of the model, whose `places_in` these features are given."""
        state, features = self.state(), len(self._model.nominal)
        weights, slopes, codes = state["weights"].copy(), state["slopes"], state["codes"]
        # The constant takes on what a removed feature added on average.
        for gone in np.setdiff1d(range(features), places) if len(codes) else ():
            usual = weights[gone, _SLOT_OF[codes[:, gone]], :2].mean(axis=0)
            weights[features, 0, :2] += usual + _POSITION_OF[codes[:, gone]].mean() * slopes[gone]
        terms, totals = np.append(places, range(features, len(weights))), self._model.totals.copy()
        totals["judged"] = 0  # Its errors may differ, so the factors take large steps again.
        held = np.clip(int(totals[0]["errors"]) - FIRST_ERRORS, 0, _memory_size(len(terms)))
        rows, moments = np.resize(np.arange(len(codes)), held), state["moments"][places]
        weights, slopes, codes, new = (
            weights[terms],
            slopes[terms],
            codes[rows][:, terms],
            terms < 0,
        )
        weights[new], slopes[new], codes[:, new] = (0, 0, _FIRST_STEP), 0, _OWN_SLOT + _LAST
        moments[new[: len(places)]] = 0
        own = {"moments": moments, "weights": weights, "slopes": slopes, "codes": codes}
        return state | own | {"totals": totals.view(np.float64), "errors": state["errors"][rows]}

    def restore(self, state: State) -> None:
        totals = self._model.totals.view(np.float64)
        if not is_moderate(state["totals"]):
            raise ValueError("the intervals' totals are impossible")
        totals[:] = restored(state["totals"], totals)
        for key, array in self.state().items():
            array[...] = restored(state[key], array)
            if not is_moderate(array):
                raise ValueError("the intervals' weights are impossible")


def _memory_size(terms: int) -> int:
    return min(_MEMORY, _MEMORY_CELLS // terms)


@kernel
def _process(
    model: _IntervalState,
    values: Floats,
    served: Floats,
    lessons: Floats,
    is_event: NDArray[np.bool_],
    figures: Floats,
    sources: NDArray[np.int64],
) -> None:
    totals, at_hand = model.totals[0], len(model.errors) - 1
    for row, prediction in enumerate(served):
        error, ready = lessons[row] - prediction, totals["errors"] >= FIRST_ERRORS
        if is_event[row]:
            figures[:, row] = np.nan
        if ready and not np.isnan(prediction if is_event[row] else error):
            _encode(model, values, row, prediction, not np.isnan(error))
            if is_event[row]:
                _serve(model, prediction, figures, row)
        if lessons[row] < 0:
            totals["negative"] = 1
        if np.isnan(error) or not (ready or error):
            continue
        if not ready:
            totals["errors"] += 1
            totals["log_unit"] += (np.log(abs(error)) - totals["log_unit"]) / totals["errors"]
            continue
        source = row if is_event[row] else sources[row]
        if source >= 0 and figures[_GAPS, source] > 0 and figures[_GAPS + 1, source] > 0:
            _conform(model, error, figures, source)
        model.errors[at_hand], held = error, _held(model)
        _step(model, at_hand)
        for _ in range(_REPLAYS if held else 0):
            _step(model, below(model.generator, held))
        totals["errors"] += 1
        if held == at_hand:
            if uniform(model.generator) >= max(_LEAST_KEPT_SHARE, held / totals["errors"]):
                continue
            held = below(model.generator, held)
        model.errors[held] = error
        for term in range(len(model.weights)):
            model.codes[held, term] = model.codes[at_hand, term]


@subkernel
def _held(model: _IntervalState) -> int:
    return int(min(max(model.totals[0]["errors"] - FIRST_ERRORS, 0), len(model.errors) - 1))


@subkernel
def _encode(
    model: _IntervalState, values: Floats, row: int, prediction: float, learn: bool
) -> None:
    """Put a row at hand. With `learn`, its numbers then move their means and deviations."""
    codes, features = model.codes[len(model.errors) - 1], len(values)
    for feature in range(features):
        value, moments = values[feature, row], model.moments[feature]
        if np.isnan(value):
            codes[feature] = _OWN_SLOT + _LAST
        elif model.nominal[feature]:
            codes[feature] = _OWN_SLOT + int(min(abs(value), 2.0**62)) % _LAST
        else:
            # Clipped, so that one wild value does not squeeze all others into one level.
            offset, spread = value - moments[1], 1.5 * moments[2]
            if spread > 0 and moments[0] >= FIRST_ERRORS:
                offset = min(max(offset, -100 * spread), 100 * spread)
            squashed = offset / (abs(offset) + spread + 1e-300)
            codes[feature] = min(int((squashed + 1) * _LEVELS / 2), _LEVELS - 1)
            if learn:
                moments[0] += 1
                rate = max(1 / max(moments[0], 1), _SLOWEST_MEAN)
                moments[1] += rate * offset
                moments[2] += rate * (abs(offset) * (1 - rate) - moments[2])
    octaves = math.log2(abs(prediction) / np.exp(model.totals[0]["log_unit"]) + 0.1) + 4
    codes[features], codes[features + 1] = _OWN_SLOT, _OWN_SLOT + int(min(_LAST, octaves / 1.5))
    codes[features + 2] = _OWN_SLOT + int(min(_LAST, 2 * octaves))


@inline_subkernel
def _gaps(model: _IntervalState, place: int) -> tuple[float, float]:
    down = up = 0.0
    for term in range(len(model.weights)):
        code = model.codes[place, term]
        slot, position = _SLOT_OF[code], _POSITION_OF[code]
        down += model.weights[term, slot, 0] + position * model.slopes[term, 0]
        up += model.weights[term, slot, 1] + position * model.slopes[term, 1]
    start = model.totals[0]["log_unit"] + model.first_gap
    return np.exp(start + _bounded(down)), np.exp(start + _bounded(up))


@subkernel
def _serve(model: _IntervalState, prediction: float, figures: Floats, row: int) -> None:
    down, up = _gaps(model, len(model.errors) - 1)
    figures[_FACTORS, row], figures[_FACTORS + 1, row] = model.factors[0], model.factors[1]
    fast = model.totals[0]["fast_lead"] > _CLEAR_LEAD * np.sqrt(model.miss_rate)
    factor = np.exp(_bounded(model.factors[int(fast)]))
    low = prediction - factor * down
    figures[LOW, row] = low if model.totals[0]["negative"] else max(low, min(prediction, 0))
    figures[HIGH, row] = prediction + factor * up
    figures[_GAPS, row], figures[_GAPS + 1, row] = down, up


@subkernel
def _step(model: _IntervalState, place: int) -> None:
    """Move each gap towards the quantile that leaves half of the misses on its side."""
    (down, up), error, features = _gaps(model, place), model.errors[place], len(model.nominal)
    lower, own_lower = _pull(model, 0, down, -error)
    upper, own_upper = _pull(model, 1, up, error)
    slot_rate = _SLOT_RATE / features
    slope_step = model.weights[features, 0, 2] * _SLOPE_RATE / features
    for term in range(features):
        code = model.codes[place, term]
        _move(model, term, _SLOT_OF[code], slot_rate * lower, slot_rate * upper)
        model.slopes[term, 0] += slope_step * lower * _POSITION_OF[code]
        model.slopes[term, 1] += slope_step * upper * _POSITION_OF[code]
    for term in range(features, len(model.weights)):
        slot = _SLOT_OF[model.codes[place, term]]
        _move(model, term, slot, _OWN_RATE * own_lower, _OWN_RATE * own_upper)


@inline_subkernel
def _move(model: _IntervalState, term: int, slot: int, lower: float, upper: float) -> None:
    step = model.weights[term, slot, 2]
    model.weights[term, slot, 0] += step * lower
    model.weights[term, slot, 1] += step * upper
    model.weights[term, slot, 2] = max(_LEAST_STEP, step - 0.5 * step * step * step)


@inline_subkernel
def _pull(model: _IntervalState, side: int, gap: float, distance: float) -> tuple[float, float]:
    """Which way a gap should go, and how strongly, for the features' terms and for the others.

    Pinball loss weighs an event by its gap. The terms of the prediction's size do so less, which
    keeps small predictions as well covered as large ones.
    """
    aim, typical = model.miss_rate / 2, abs(model.typical_gaps[side]) or gap
    model.typical_gaps[side] = typical + _TYPICAL_RATE * (min(gap, 100 * typical) - typical)
    pull, weight = (
        ((distance > gap) - aim) / np.sqrt(aim * (1 - aim)),
        min(gap / typical, _HEAVIEST),
    )
    return pull * weight, pull * np.sqrt(weight)


@subkernel
def _conform(model: _IntervalState, error: float, figures: Floats, source: int) -> None:
    """Track the quantile of the factor that served gaps needed, once slowly and once fast.

    What was needed does not depend on the factor served, so late labels cannot make these swing.
    Whether the fast one leads is judged by pinball loss, as both stood when the event came.
    """
    totals, aim = model.totals[0], model.miss_rate
    needed = max(-error / figures[_GAPS, source], error / figures[_GAPS + 1, source])
    needed, loss = _bounded(np.log(needed)), 0.0
    totals["judged"] += 1
    for fast, least_step in enumerate((_SLOW_FACTOR, _FAST_FACTOR)):
        short = needed - figures[_FACTORS + fast, source]
        loss += (1 - 2 * fast) * max(-aim * short, (1 - aim) * short)
        excess = ((needed > model.factors[fast]) - aim) / np.sqrt(aim * (1 - aim))
        step = max(least_step, 1 / (abs(totals["judged"]) + 25))
        model.factors[fast] = _bounded(model.factors[fast] + step * excess)
    totals["fast_lead"] += _LEAD_RATE * (loss - totals["fast_lead"])


@inline_subkernel
def _bounded(logarithm: float) -> float:
    return min(max(logarithm, -_WIDEST_LOG), _WIDEST_LOG)
