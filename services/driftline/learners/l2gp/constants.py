"""Fitting an arithmetic leaf's constants, so that evolution only has to find its shape.

Among the examples that the leaf decides, those that the rule should cover form one class and the
rest another, each weighing as much as its error. A few Newton steps of logistic regression on the
leaf's terms then place the boundary between them.
"""

import numpy as np

from driftline.learners.compiling import section, subkernel, summing_subkernel
from driftline.learners.contract import Floats, Singles
from driftline.learners.evolution.algebra import solve
from driftline.learners.evolution.approximate import decay, f32
from driftline.learners.evolution.decimals import shortest_between
from driftline.learners.evolution.genomes import Genome, fill, length
from driftline.learners.evolution.sample import Sample
from driftline.learners.evolution.window import Window
from driftline.learners.l2gp.covers import (
    Scratch,
    Table,
    add_term_values,
    cover_table,
    find_context,
    sample_table,
)
from driftline.learners.l2gp.tree import branch_span, leaf_end, remove

FIT_RIDGE = 0.02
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
def cover_sample(genome: Genome, window: Window, sample: Sample, scratch: Scratch) -> None:
    table = sample_table(genome, window, sample, scratch)
    for head in range(length(genome) - 1, -1, -1):
        if genome[head]["unsettled"]:
            _fit_constants(genome, head, table, sample, scratch)
    cover_table(genome, table, scratch.branch, sample.cover)


@section
def _fit_constants(
    genome: Genome, head: int, table: Table, sample: Sample, scratch: Scratch
) -> None:
    """If the examples cannot settle the constants, the leaf is removed."""
    terms, steps = leaf_end(genome, head) - head, genome[head]["unsettled"]
    genome[head]["unsettled"] = 0
    steps += EXTRA_STEPS * (terms <= 3)
    find_context(genome, head, table, scratch)
    for term in range(terms):
        _standardise(genome, head + term, term, table, scratch)
    fill(scratch.terms[terms], table.size, 1.0)
    start, stop = branch_span(genome, head)
    if stop - start > terms:
        wanted = 1.0  # sharpen what the branch's other leaves favour
    elif length(genome) > terms:
        wanted = -1.0  # add to what the other branches, which cover the rest, favour
    else:
        wanted = 0.0
    _label(sample, scratch, wanted)
    fill(scratch.estimates[_COEFFICIENT], terms + 1, 0.0)
    for _ in range(steps):
        _newton_step(scratch, terms + 1, table.size)
    _write_constants(genome, head, terms, scratch.estimates)


@summing_subkernel
def _standardise(genome: Genome, index: int, term: int, table: Table, scratch: Scratch) -> None:
    """Rows where the term is missing or infinite leave the context."""
    values, context = scratch.terms[term], scratch.context
    fill(values, table.size, 0.0)
    left_out = add_term_values(genome[index], 1.0, table, values)
    count = total = spread = f32(0)
    for row in range(table.size):
        usable = abs(values[row]) < f32(1e30)
        context[row] = context[row] if usable else f32(0)
        values[row] = values[row] if usable else f32(0)
        count += context[row]
        total += context[row] * values[row]
    mean = total / count
    for row in range(table.size):
        spread += context[row] * abs(values[row] - mean)
    deviation = spread / count
    scale = f32(1) / deviation if deviation > 1e-30 else f32(0)
    for row in range(table.size):
        value = (values[row] - mean) * scale
        value = value if value < f32(_CLIP) else f32(_CLIP)
        values[row] = value if value > f32(-_CLIP) else f32(-_CLIP)
    scratch.estimates[_MEAN, term] = mean + left_out
    scratch.estimates[_DEVIATION, term] = deviation if scale else np.inf


@summing_subkernel
def _label(sample: Sample, scratch: Scratch, wanted: float) -> None:
    """Into `pulls[0]`: above zero where the leaf should be true, and by how much that matters."""
    summary, context, labels = sample.summary[0], scratch.context, scratch.pulls[0]
    gradient = hessian = f32(0)
    for row in range(summary["size"]):
        gradient += context[row] * sample.gradients[row]
        hessian += context[row] * sample.hessians[row]
    lean = gradient - hessian * summary["gradient"] / (summary["hessian"] + 1e-9)
    upwards = summary["one_sided"] or wanted * lean >= 0
    sign, usual, weight = f32(1 if upwards else -1), gradient / (hessian + f32(1e-9)), f32(1e-20)
    for row in range(summary["size"]):
        labels[row] = sign * context[row] * (sample.gradients[row] - usual * sample.hessians[row])
        weight += abs(labels[row])
    scale = f32(100) / weight  # so that FIT_RIDGE means the same for any errors
    for row in range(summary["size"]):
        labels[row] *= scale


@summing_subkernel
def _dot(left: Singles, right: Singles, size: int) -> float:
    total = f32(0)
    for row in range(size):
        total += left[row] * right[row]
    return np.float64(total)


@summing_subkernel
def _newton_step(scratch: Scratch, unknowns: int, size: int) -> None:
    coefficients, system, terms = scratch.estimates[_COEFFICIENT], scratch.system, scratch.terms
    pulls = scratch.pulls
    labels, errors, curvatures, spare = pulls[0], pulls[1], pulls[2], pulls[3]
    fill(spare, size, 0.0)
    for term in range(unknowns):
        coefficient, values = f32(coefficients[term]), terms[term]
        for row in range(size):
            spare[row] += coefficient * values[row]
    for row in range(size):
        odds = decay(-abs(spare[row]))
        smaller = odds / (f32(1) + odds)
        wrong = smaller if (spare[row] > 0) == (labels[row] > 0) else f32(1) - smaller
        errors[row] = labels[row] * wrong
        curvatures[row] = abs(labels[row]) * smaller * (f32(1) - smaller)
    for term in range(unknowns):
        values = terms[term]
        system[term, unknowns] = _dot(errors, values, size) - FIT_RIDGE * coefficients[term]
        for row in range(size):
            spare[row] = curvatures[row] * values[row]
        for other in range(term + 1):
            system[term, other] = system[other, term] = _dot(spare, terms[other], size)
        system[term, term] += FIT_RIDGE
    solve(system, unknowns)
    for term in range(unknowns):
        coefficients[term] += system[term, unknowns]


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
