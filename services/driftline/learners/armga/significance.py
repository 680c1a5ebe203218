"""Fisher's exact test, at a level that allows for the number of rules that could be tried."""

import math

import numpy as np

from driftline.kernels.jit import inline_subkernel
from driftline.kernels.types import Floats


def log_factorials(up_to: int) -> Floats:
    return np.append(0, np.log(np.arange(1, up_to + 1)).cumsum())


def log_levels(significance: float, items: int, max_antecedent: int) -> Floats:
    """By antecedent size, the logarithm of the p-value that a rule must reach.

    Each size gets an equal share of `significance`, divided among all rules of that size
    (Webb's layered critical values). So that is the most likely that any false rule passes.
    """
    if significance == 1:
        return np.full(max_antecedent + 1, np.inf)
    rules = [max(1, items * math.comb(max(items - 1, 0), n)) for n in range(max_antecedent + 1)]
    return np.array([math.log(significance / max_antecedent) - math.log(n) for n in rules])


@inline_subkernel
def stands_out(
    hits: int, part: int, all_hits: int, whole: int, log_level: float, factorials: Floats
) -> bool:
    """Whether `part` of `whole` events holds more of `all_hits` than chance would give it."""
    if hits * whole <= all_hits * part:
        return False
    if log_level > 0:
        return True
    misses, other_hits = part - hits, all_hits - hits
    other_misses = whole - part - other_hits
    log_p = (
        factorials[part]
        + factorials[whole - part]
        + factorials[all_hits]
        + factorials[whole - all_hits]
        - factorials[whole]
        - factorials[hits]
        - factorials[misses]
        - factorials[other_hits]
        - factorials[other_misses]
    )
    # That is the tail's first and largest term, of fewer than e**16.
    if log_p > log_level or log_p < log_level - 16:
        return bool(log_p <= log_level)
    term, tail, step = 1.0, 1.0, 0
    while term > 1e-12 and step < min(misses, other_hits):
        term *= (misses - step) * (other_hits - step)
        step += 1
        term /= (hits + step) * (other_misses + step)
        tail += term
    return bool(log_p + np.log(tail) <= log_level)
