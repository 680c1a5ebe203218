"""The shared engine's kernels against naive twins. `jit` makes a subkernel callable here."""

import numba
import numpy as np
import pytest

from driftline.kernels import math as approximate
from driftline.kernels.math import shortest_between
from driftline.kernels.random import new_generator
from driftline.kernels.simd import BIT_OF_ROW, WORD, padded
from driftline.learners.evolution.fitting import loss as fit
from driftline.learners.evolution.fitting import newton, sample, window
from driftline.learners.evolution.fitting.covers import new_covers
from driftline.learners.evolution.genetic import selection
from tests.learners import naive


def jit(subkernel):
    return numba.njit(lambda *arguments: subkernel(*arguments))


add_example, measure_fit = jit(window.add_example), jit(fit.measure_fit)
store_values = jit(window.store_values)
plan_newton_step, make_move = jit(newton.plan_newton_step), jit(newton.make_move)


def filled_window(labels, capacity, regression=False):
    queues = 1 if regression else max(labels) + 1
    filled = window.new_window(capacity, np.array([False]), queues)
    generator, slots = new_generator(0), []
    for row, label in enumerate(labels):
        met = 1 if regression else max(labels[: row + 1]) + 1
        queue = 0 if regression else label
        slots.append(add_example(filled, float(label), queue, met, 0.0, generator))
    store_values(filled, np.arange(len(labels), dtype=float)[None], np.array(slots))
    return filled


def packed(holds):
    covers = new_covers(*holds.shape)
    for rule, row in zip(*holds.nonzero(), strict=True):
        covers.view(np.uint32)[rule, row // WORD] |= 1 << int(BIT_OF_ROW[row % WORD])
    return covers


def skewed_labels(count, seed=0):
    return [0, 1, 2, *np.random.default_rng(seed).choice(3, count, p=[0.93, 0.06, 0.01]).tolist()]


def test_decay_matches_exp():
    decay = jit(approximate.decay)
    for exponent in np.linspace(-24, 0, 50, dtype=np.float32):
        assert decay(exponent) == pytest.approx(np.exp(exponent), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_window_evicts_as_a_naive_list_does(seed):
    labels = skewed_labels(1500, seed)
    kept = sorted(filled_window(labels, 64).rows[:, 0])
    assert kept == naive.kept_by_window(labels, 64, window.RESERVED_SHARE)


def test_weights_give_each_class_its_true_share():
    labels = [0, 1, 2] + (([0] * 15 + [1]) * 3 + [2, 0, 0, 0] + ([0] * 15 + [1]) * 3) * 40
    filled, weights = filled_window(labels, 400), padded(1, 400)[0]
    jit(window.weigh_examples)(filled, 3, 400.0, weights, np.ones(3))
    assert np.bincount(filled.queue_of)[2] >= 16
    shares = np.bincount(filled.queue_of, weights[:400]) / weights.sum()
    assert shares == pytest.approx([0.93, 0.06, 0.01], rel=0.15)


def fitted_problem(outputs):
    """Three overlapping rules and the default, refitted until nothing moves."""
    rng, regression = np.random.default_rng(outputs), outputs == 1
    covers = np.vstack([np.ones(400), rng.random((3, 400)) < 0.4]).astype(np.float32)
    scores = covers.T @ rng.normal(size=(4, outputs)) + rng.normal(size=(400, outputs))
    labels = (scores[:, 0] if regression else scores.argmax(axis=1)).tolist()
    filled, weights = filled_window(labels, 400, regression), np.zeros((4, outputs))
    state = fit.new_fit(400, 4, outputs)
    bits = packed(covers)
    state.example_weights[:400] = rng.uniform(0.5, 1, 400)
    for _ in range(60):
        scope = measure_fit(state, filled, bits, weights, outputs, regression)
        for rule in (1, 2, 3):
            plan_newton_step(state, scope, bits[rule], weights[rule])
            make_move(state, scope, bits[rule], weights, rule)
    return state, scope, covers, weights, np.array(labels)


@pytest.mark.parametrize("outputs", [1, 2, 4])
def test_newton_steps_end_where_the_penalised_loss_is_flat(outputs):
    state, scope, covers, weights, labels = fitted_problem(outputs)
    scores = covers.T.astype(float) @ weights
    if outputs == 1:
        errors = (labels[:, None] - scores) / scope.unit
    else:
        probabilities = np.array([naive.softmax(row) for row in scores])
        errors = np.eye(outputs)[labels] - probabilities
        fitted = (state.fitted[:, :400] * state.scales[:400]).T
        assert fitted[:, scope.first :] == pytest.approx(probabilities[:, scope.first :], abs=1e-3)
    sizes = weights / scope.unit
    pull = state.ridges * sizes / (1 + (sizes / newton.RIDGE_REACH) ** 2)
    pull[0] = 0
    slopes = (covers * state.example_weights[:400]) @ errors - pull
    assert np.abs(weights[1:]).max() > 0.3
    assert slopes[:, scope.first :] == pytest.approx(0, abs=0.1)


def test_a_sample_estimates_a_rules_gradient_without_bias():
    state, scope, covers, _, _ = fitted_problem(2)
    errors = state.truth[:400] - state.fitted[1, :400]
    cover = (errors > 0.2) | (covers[1] > 0)
    drawn, generator, estimates = sample.new_sample(400, 1), new_generator(0), []
    draw_sample = jit(sample.draw_sample)
    for _ in range(200):
        draw_sample(drawn, state, scope, 1, generator)
        size = drawn.summary[0]["size"]
        estimates.append(drawn.gradients[:size] @ cover[drawn.slots[:size]])
    assert size < 400
    exact = (state.example_weights[:400] * errors) @ cover
    assert np.mean(estimates) == pytest.approx(exact, rel=0.02)


def test_standings_hold_the_best_distinct_fitness_ever_offered():
    offers = np.random.default_rng(0).integers(0, 60, 200).astype(float)
    ranks, admit, holds = selection.new_ranks(8), jit(selection.admit), {}
    jit(selection.clear)(ranks)
    for offer in offers:
        holds[admit(ranks, offer)] = offer
    assert [holds[member] for member in ranks.members] == sorted(set(offers))[::-1][:8]


def test_a_threshold_is_the_shortest_decimal_in_its_gap():
    shortest = jit(shortest_between)
    gaps = {(912.42, 912.57): 912.5, (0.0441, 0.0468): 0.045, (-3, 2): 0, (1.7e9, 2.2e9): 2e9}
    assert {gap: shortest(*map(float, gap)) for gap in gaps} == gaps
    rng = np.random.default_rng(1)
    for low in rng.normal(size=300) * 10.0 ** rng.integers(-15, 15, 300):
        found = shortest(low, low + abs(low) * 1e-3)
        assert low <= found <= low + abs(low) * 1e-3
        assert found == float(f"{found:.4g}")
