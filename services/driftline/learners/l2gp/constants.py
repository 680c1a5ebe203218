"""Fitting an arithmetic leaf's constants, so that evolution only has to find its shape.

Among the examples that the leaf decides, those that the rule should cover form one class and the
rest another, each weighing as much as its error. A few Newton steps of logistic regression on the
leaf's terms then place the boundary between them.
"""

from typing import Any

import numpy as np

from driftline.kernels.intrinsics import popcount
from driftline.kernels.jit import subkernel, summing_subkernel
from driftline.kernels.math import f32, shortest_between, solve
from driftline.kernels.simd import (
    SUM_LANES,
    WORD,
    Lanes,
    at_least,
    at_most,
    fold,
    load,
    load_sum,
    magnitude,
    spread,
    store,
    total,
    where,
)
from driftline.kernels.types import Floats, Singles
from driftline.learners.evolution.fitting.covers import ColumnView, Cover
from driftline.learners.evolution.fitting.sample import FitnessSample, sums_under
from driftline.learners.evolution.fitting.window import Window
from driftline.learners.evolution.genetic.genomes import Genome, fill, length
from driftline.learners.l2gp.covers import (
    BRANCH,
    CONTEXT,
    TreeScratch,
    cover_columns,
    find_context,
    origin_left_out,
    sample_table,
    term_values,
)
from driftline.learners.l2gp.tree import branch_span, leaf_end, remove

FIT_RIDGE = 0.02
# From this many words up, only the last step looks at all of them, and the others at half.
MANY_WORDS = 8
# A short sum is cheap to fit, and must be fitted well to displace a longer one.
EXTRA_STEPS = 2
# A term that moves the sum less than this, relative to the strongest, is dropped.
NEGLIGIBLE = 0.04
# Constants are rounded as far as moves the sum by this share of its strongest term's deviation.
ROUNDING = 0.01
# Standardised terms are clipped here, since a quotient can have wild values.
_CLIP = 6.0

_MEAN, _DEVIATION, _COEFFICIENT = range(3)


@subkernel
def cover_sample(
    genome: Genome, window: Window, sample: FitnessSample, scratch: TreeScratch
) -> None:
    table = sample_table(genome, window, sample)
    for head in range(length(genome) - 1, -1, -1):
        if genome[head]["unsettled"]:
            _fit_constants(genome, head, table, sample, scratch)
    cover_columns(genome, table, scratch, sample.cover)


@subkernel
def _fit_constants(
    genome: Genome, head: int, table: ColumnView, sample: FitnessSample, scratch: TreeScratch
) -> None:
    """If the examples cannot settle the constants, the leaf is removed."""
    terms, steps = leaf_end(genome, head) - head, genome[head]["unsettled"]
    genome[head]["unsettled"] = 0
    steps += EXTRA_STEPS * (terms <= 3)
    context, estimates = scratch.covers[CONTEXT], scratch.estimates
    find_context(genome, head, table, scratch.covers[BRANCH], context)
    for term in range(terms):
        mean, deviation = _standardise(genome[head + term], table, context, scratch.terms[term])
        estimates[_MEAN, term], estimates[_DEVIATION, term] = mean, deviation
    fill(scratch.terms[terms], table.size, 1.0)
    start, stop = branch_span(genome, head)
    if stop - start > terms:
        wanted = 1.0  # sharpen what the branch's other leaves favour
    elif length(genome) > terms:
        wanted = -1.0  # add to what the other branches, which cover the rest, favour
    else:
        wanted = 0.0
    _label(sample, context, wanted, scratch.labels)
    fill(estimates[_COEFFICIENT], terms + 1, 0.0)
    words = table.size // WORD
    for step in range(steps):
        stride = 2 if step < steps - 1 and words >= MANY_WORDS else 1
        _newton_step(scratch, terms + 1, words, stride)
    _write_constants(genome, head, terms, estimates)


@summing_subkernel
def _standardise(
    term: Any, table: ColumnView, context: Cover, values: Singles
) -> tuple[float, float]:
    """Returns the mean and the deviation. Rows where the term is not finite leave the context."""
    words, count = table.size // WORD, 0
    summed = distance = fold(spread(f32(0)))
    for word in range(words):
        raw = term_values(term, 1.0, table, word)
        context[word] &= magnitude(raw) <= 1e30
        store(values, word, raw)
        count += popcount(np.uint32(context[word]))
        summed += fold(where(context[word], raw, 0))
    mean = total(summed) / count
    for word in range(words):
        distance += fold(where(context[word], magnitude(load(values, word) - mean), 0))
    deviation = total(distance) / count
    if not deviation > 1e-30:
        fill(values, table.size, 0.0)
        return mean + origin_left_out(term, table), np.inf
    scale = 1 / deviation
    for word in range(words):
        store(values, word, at_least(at_most((load(values, word) - mean) * scale, _CLIP), -_CLIP))
    return mean + origin_left_out(term, table), deviation


@summing_subkernel
def _label(sample: FitnessSample, context: Cover, wanted: float, labels: Singles) -> None:
    """Above zero where the leaf should be true, and by how much that matters."""
    summary = sample.summary[0]
    gradient, hessian = sums_under(sample, context)
    lean = gradient - hessian * summary["gradient"] / (summary["hessian"] + 1e-9)
    sign = 1 if summary["one_sided"] or wanted * lean >= 0 else -1
    usual, weight = gradient / (hessian + 1e-9), fold(spread(f32(0)))
    for word in range(summary["size"] // WORD):
        errors = load(sample.gradients, word) - usual * load(sample.hessians, word)
        store(labels, word, where(context[word], errors, 0))
        weight += fold(magnitude(load(labels, word)))
    scale = sign * 100 / (total(weight) + 1e-20)  # so that FIT_RIDGE means the same for any errors
    for word in range(summary["size"] // WORD):
        store(labels, word, load(labels, word) * scale)


@summing_subkernel
def _newton_step(scratch: TreeScratch, unknowns: int, words: int, stride: int) -> None:
    """Over every `stride`th word, in one pass."""
    coefficients, system, terms = scratch.estimates[_COEFFICIENT], scratch.system, scratch.terms
    sums = scratch.sums
    fill(sums, unknowns * (unknowns + 3) // 2 * SUM_LANES, 0.0)
    for word in range(0, words, stride):
        scores = spread(f32(0))
        for term in range(unknowns):
            scores += coefficients[term] * load(terms[term], word)
        labels, chances = load(scratch.labels, word), _logistic(scores)
        weighted = magnitude(labels) * chances
        errors, curvatures = at_least(labels, 0) - weighted, weighted - weighted * chances
        cell = 0
        for term in range(unknowns):
            values = load(terms[term], word)
            store(sums, cell, load_sum(sums, cell) + fold(errors * values))
            values = values * curvatures
            for other in range(term + 1):
                cell += 1
                store(sums, cell, load_sum(sums, cell) + fold(values * load(terms[other], word)))
            cell += 1
    cell, ridge = 0, FIT_RIDGE / stride
    for term in range(unknowns):
        system[term, unknowns] = total(load_sum(sums, cell)) - ridge * coefficients[term]
        for other in range(term + 1):
            cell += 1
            system[term, other] = system[other, term] = total(load_sum(sums, cell))
        cell += 1
        system[term, term] += ridge
    solve(system, unknowns)
    for term in range(unknowns):
        coefficients[term] += system[term, unknowns]


@summing_subkernel
def _logistic(scores: Lanes) -> Lanes:
    """Within 0.002, from e**x being near ((1 + x/16) / (1 - x/16))**8."""
    sixteenths = at_least(at_most(scores * (1 / 16), 0.9), -0.9)
    up, down = 1 + sixteenths, 1 - sixteenths
    for _ in range(3):
        up, down = up * up, down * down
    return up / (up + down)


@subkernel
def _write_constants(genome: Genome, head: int, terms: int, estimates: Floats) -> None:
    """In the features' own units, scaled so that the strongest term's constant is 1 or -1."""
    means, deviations, coefficients = (
        estimates[_MEAN],
        estimates[_DEVIATION],
        estimates[_COEFFICIENT],
    )
    strongest = 0
    for term in range(terms):
        if abs(coefficients[term]) > abs(coefficients[strongest]):
            strongest = term
    unit = deviations[strongest] / abs(coefficients[strongest])
    threshold, tolerance = -coefficients[terms] * unit, ROUNDING * deviations[strongest]
    if not (np.isfinite(threshold) and np.isfinite(unit)):
        remove(genome, head, head + terms)
        return
    for term in range(terms - 1, -1, -1):
        if not abs(coefficients[term]) >= NEGLIGIBLE * abs(coefficients[strongest]):
            remove(genome, head + term, head + term + 1)
            continue
        constant, slack = coefficients[term] * unit / deviations[term], tolerance / deviations[term]
        rounded = shortest_between(constant - slack, constant + slack)
        genome[head + term]["values"] = rounded
        threshold += rounded * means[term]
    genome[head]["threshold"] = shortest_between(threshold - tolerance, threshold + tolerance)
