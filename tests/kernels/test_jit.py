import gc
import re
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba import njit

from driftline.kernels.jit import bound, kernel, pinned, subkernel, summing_subkernel
from driftline.kernels.numba_internals import is_cached
from driftline.kernels.progress import CompileProgress


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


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


def test_a_kernel_calls_no_copy_of_a_subkernel_but_its_own(private_cache):
    """A shared symbol would make the run that compiles round unlike those that load the cache."""

    @summing_subkernel
    def halvings(number):
        return 1 + halvings(number // 2) + halvings(number // 3) if number else 0

    compiled = kernel(lambda number: halvings(number))
    assert compiled(4) == 4
    (code,) = compiled.inspect_llvm().values()
    assert re.findall(r"define (\w+) .*halvings", code) == ["internal"]


class Inner(NamedTuple):
    table: np.ndarray
    flag: bool


class Outer(NamedTuple):
    scale: float
    pair: tuple[Inner, Inner]
    totals: np.ndarray


def weighted_sum(outer):
    total = outer.totals[0]["count"] + 0.0
    for inner in outer.pair:
        for row in range(len(inner.table)):
            total += inner.flag * inner.table[row, -1] + inner.table.size
    return outer.scale * total


def outer_of(table):
    totals = np.array([(1.5, 7)], [("mean", "f8"), ("count", "i8")])
    return Outer(0.5, (Inner(table, True), Inner(table, False)), totals)


def test_a_kernel_reads_pinned_tuples_as_python_reads_the_plain_ones(private_cache):
    compiled, table = kernel(weighted_sum), np.arange(24.0).reshape(4, 6)
    for each in (table, table[::-1, ::2], table.astype(np.int16)):
        assert compiled(pinned(outer_of(each))) == weighted_sum(outer_of(each))
    assert len(compiled.signatures) == 3


def test_a_pinned_array_may_be_resized_in_place(private_cache):
    compiled, outer = kernel(weighted_sum), outer_of(np.ones((1, 2)))
    call = bound(compiled, pinned(outer))
    before = call()
    outer.pair[0].table.resize((10_000, 2), refcheck=False)
    assert call() == weighted_sum(outer) != before


def test_asking_whether_a_kernel_is_cached_compiles_nothing(private_cache):
    def task():
        kernel(weighted_sum)(pinned(outer_of(np.ones((1, 1)))))

    assert not is_cached(task)
    assert not is_cached(task)
    task()
    assert is_cached(task)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_a_line_that_is_cleared_and_only_on_a_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    progress, thresholds = CompileProgress(), gc.get_threshold()
    progress.start(kernel)
    progress.start(weighted_sum)
    progress.end()
    progress.end()
    lines = [line.rstrip() for line in capsys.readouterr().err.split("\r")[1::2]]
    expected = ["Compiling kernels.jit: 1 functions", "Compiling kernels.jit: 2 functions", ""]
    assert [line.partition(",")[0] for line in lines] == expected * terminal
    assert gc.get_threshold() == thresholds
