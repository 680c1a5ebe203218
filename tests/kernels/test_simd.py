"""Words of rows and their bits, against numpy."""

import numba
import numpy as np
import pytest

from driftline.kernels import simd
from driftline.kernels.intrinsics import popcount
from driftline.kernels.simd import WORD, load, padded, store
from driftline.learners.evolution.fitting.covers import (
    cover_all,
    new_covers,
    present,
    unpacked,
    word_count,
)

ROWS = 3 * WORD


@numba.njit(error_model="numpy")
def work(columns, covers, results):
    counted, summed = 0, simd.fold(simd.spread(columns.dtype.type(0)))
    for word in range(ROWS // WORD):
        a, b = load(columns[0], word), load(columns[1], word)
        covers[0, word], covers[1, word] = a > b, a <= 1
        covers[2, word], covers[3, word] = a == b, present(a)
        store(results[0], word, (2 - a) * b + a / b)
        store(results[1], word, simd.where(a > b, a, 7))
        store(results[2], word, simd.at_most(simd.at_least(simd.magnitude(a), 1), 2))
        counted += popcount(np.uint32(a > b))
        summed += simd.fold(simd.where(a <= 1, b, 0))
    return counted, simd.total(summed)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lanes_compute_what_numpy_does(dtype):
    rng = np.random.default_rng(0)
    columns, results, covers = padded(2, ROWS, dtype), padded(3, ROWS, dtype), new_covers(4, ROWS)
    a, b = columns[:, :ROWS]
    a[:], b[:] = rng.choice([-3, 0, 1, 1.5, np.inf, np.nan], ROWS), rng.choice([-1, 0, 1], ROWS)
    assert work(columns, covers, results) == ((a > b).sum(), b[a <= 1].sum())
    np.testing.assert_array_equal(unpacked(covers, ROWS), [a > b, a <= 1, a == b, ~np.isnan(a)])
    with np.errstate(all="ignore"):
        expected = [(2 - a) * b + a / b, np.where(a > b, a, 7), np.fmin(np.fmax(abs(a), 1), 2)]
    np.testing.assert_array_equal(results[:, :ROWS], expected)


def test_a_full_cover_has_no_bit_after_its_last_row():
    @numba.njit
    def fill(cover, rows):
        cover_all(cover, rows)
        return word_count(rows)

    for rows in range(ROWS + 1):
        (cover,) = new_covers(1, rows)
        assert fill(cover, rows) == len(cover)
        assert unpacked(cover, rows).sum() == np.bitwise_count(cover.view(np.uint32)).sum() == rows


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [0, 1, 32, 33, 100])
def test_padded_rows_hold_whole_words_and_start_cache_lines(width, dtype):
    table = padded(3, width, dtype)
    assert table.shape[1] >= new_covers(1, width).shape[1] * WORD
    assert [row.ctypes.data % 64 for row in table] == [0, 0, 0]
