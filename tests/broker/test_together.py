from threading import Barrier

import pytest

from driftline.broker.together import MAX_CALLS, map_together


def test_calls_wait_together_and_answer_in_order():
    all_there = Barrier(MAX_CALLS, timeout=60)

    def double(number):
        all_there.wait()
        return 2 * number

    assert map_together(double, range(2 * MAX_CALLS)) == list(range(0, 4 * MAX_CALLS, 2))


def test_the_first_failure_in_order_is_raised():
    with pytest.raises(ValueError, match="'a'"):
        map_together(int, ["1", "a", "b"])
