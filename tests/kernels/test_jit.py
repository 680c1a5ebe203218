import re

import numpy as np
from numba import njit

from driftline.kernels.jit import kernel, subkernel, summing_subkernel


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


def test_a_kernel_calls_no_copy_of_a_subkernel_but_its_own(tmp_path, monkeypatch):
    """A shared symbol would make the run that compiles round unlike those that load the cache."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    @summing_subkernel
    def halvings(number):
        return 1 + halvings(number // 2) + halvings(number // 3) if number else 0

    compiled = kernel(lambda number: halvings(number))
    assert compiled(4) == 4
    (code,) = compiled.inspect_llvm().values()
    assert re.findall(r"define (\w+) .*halvings", code) == ["internal"]
