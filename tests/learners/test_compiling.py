import numpy as np
from numba import njit

from driftline.learners.compiling import subkernel, summing_subkernel


def test_a_subkernel_rounds_alike_whichever_caller_is_compiled_first():
    @subkernel
    def in_order(values):
        total = 0.0
        for index in range(len(values)):
            total += values[index]
        return total

    @summing_subkernel
    def reordering(values):
        return in_order(values)

    values = np.random.default_rng(0).normal(size=1000)
    assert njit(lambda values: reordering(values))(values) == values.cumsum()[-1]
